"""The data of a cross-validation, with any preprocessor fitted inside each fold."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing

from mercer._runtime.types import Array

Split = tuple[Array, Array]


def make_splits(cv: Any, X: Any, y: Array, groups: Any, classes: bool, seed: Any) -> list[Split]:
    """An integer shuffles, stratifies classes, and keeps groups whole. It gives way where there are too few samples."""
    if isinstance(cv, Integral):
        most = np.unique(y, return_counts=True)[1].max() if classes else len(y)
        most = most if groups is None else min(most, len(np.unique(groups)))
        if most < 2:
            raise ValueError(f"Cross-validation needs more data than n_samples={len(y)}, or more groups.")
        kinds = (KFold, StratifiedKFold) if groups is None else (GroupKFold, StratifiedGroupKFold)
        cv = kinds[classes](int(min(cv, most)), shuffle=True, random_state=seed)
    everyone = np.arange(len(y))
    splits = [(everyone[train], everyone[test]) for train, test in check_cv(cv).split(X, y, groups)]
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise ValueError("cv must give at least one split, each with samples for training and for testing.")
    return splits


@dataclass(frozen=True)
class Sheet:
    """Samples as the model takes them, and the splits that can share them, by their numbers."""

    X: Any
    y: Array
    weight: Array
    splits: dict[int, Split]

    def by_class(self) -> Sheet:
        order = self.y.argsort(kind="stable")
        place = order.argsort()
        splits = {number: (place[train], place[test]) for number, (train, test) in self.splits.items()}
        return Sheet(self.X[order], self.y[order], self.weight[order], splits)


@dataclass(frozen=True)
class Folds:
    X: Any
    y: Array
    weight: Array
    splits: list[Split]
    preprocessor: Any

    def sheets(self) -> Iterator[Sheet]:
        """One sheet for all splits or, with a preprocessor, one for each, made when it is needed."""
        if self.preprocessor is None:
            yield Sheet(self.X, self.y, self.weight, dict(enumerate(self.splits)))
            return
        for number, (train, test) in enumerate(self.splits):
            step, rows = clone(self.preprocessor), np.concatenate([train, test])
            parts = step.fit_transform(take(self.X, train), self.y[train]), step.transform(take(self.X, test))
            split = np.arange(len(train)), np.arange(len(train), len(rows))
            yield Sheet(_stacked(*parts), self.y[rows], self.weight[rows], {number: split})


def take(X: Any, rows: Array) -> Any:
    return _safe_indexing(X, rows)


def _stacked(first: Any, second: Any) -> Any:
    if sp.issparse(first) or sp.issparse(second):
        return sp.vstack([sp.csr_array(first), sp.csr_array(second)], format="csr")
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat([first, second], ignore_index=True)
    return np.concatenate([first, second])
