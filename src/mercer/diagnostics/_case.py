"""A model with its data: what the checks share, worked out once."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from mercer._runtime.types import Array, Rows
from mercer.diagnostics._sampling import (
    Sample,
    affordable_rows,
    as_features,
    column_names,
    indexable,
    is_numeric,
    predictions,
    take,
    task_of,
)
from mercer.diagnostics._unwrap import Inside
from mercer.kernels import Kernel
from mercer.kernels._samples import dense

MOST_ROWS = 20_000
_PILOT_ROWS = 16
_MOST_BASELINE_WEIGHTS = 2**18
_MOST_BASELINE_WORK = 2**24


@dataclass(frozen=True)
class Split(Sample):
    """`features` are the samples as the kernel or the linear model sees them."""

    features: Rows
    predicted: Array


class Case:
    """`inside` stops short of a feature map such as `Nystroem`, which counts as a part of the model."""

    def __init__(self, model: Any, X: Any, y: Any, X_valid: Any, y_valid: Any, feature_names: Any) -> None:
        self.inside = Inside.of(model)
        self.model, self.core, self.X = model, self.inside.core, indexable(X)
        self.task = task_of(self.core)
        if self.task != "one-class" and (y is None or (X_valid is not None and y_valid is None)):
            raise ValueError(f"{type(self.core).__name__} needs targets: y with X, and y_valid with X_valid.")
        if self.inside.feature_map is not None:
            self.inside = replace(self.inside, core=self.inside.feature_map, steps=self.inside.steps[:-1])
        kernel = getattr(self.inside.core, "kernel_", None)
        self.kernel = kernel if isinstance(kernel, Kernel) else None
        self.precomputed = self.inside.precomputed
        self.train = self._split(X, y)
        if self.precomputed and self.train.features.shape[1] != self.train.total:
            raise ValueError("With a precomputed kernel, X must be the square matrix that the model was fitted to.")
        self.valid = None if X_valid is None else self._split(X_valid, y_valid)
        self._given_names = column_names(X, feature_names)

    def _split(self, X: Any, y: Any) -> Split:
        pilot = as_features(self.inside.features(Sample.of(self.core, X, None, _PILOT_ROWS).X))
        sample = Sample.of(self.core, X, y, affordable_rows(pilot, MOST_ROWS))
        features, predicted = as_features(self.inside.features(sample.X)), predictions(self.model, sample.X)
        return Split(sample.rows, sample.total, sample.X, sample.y, features, predicted)

    @cached_property
    def tabular(self) -> bool:
        """Whether the features are columns of numbers."""
        return not self.precomputed and all(is_numeric(part.features) for part in (self.train, self.valid) if part)

    @cached_property
    def names(self) -> list[str]:
        return self.inside.feature_names(self._given_names, self.train.features.shape[1])

    @cached_property
    def classes(self) -> list[Any]:
        return list(self.core.classes_.tolist())

    def class_shares(self, split: Split) -> Array:
        return np.bincount(split.y, minlength=len(self.classes))[: len(self.classes)] / len(split.y)

    @property
    def has_kernel(self) -> bool:
        return self.precomputed or self.kernel is not None

    def similarities(self, split: Split, rows: Array, centres: Array) -> Array:
        """The kernel between some of a split's samples and some training samples, without any white noise."""
        if self.precomputed:
            return np.asarray(split.features[np.ix_(rows, self.train.rows[centres])])
        assert self.kernel is not None
        return self.kernel(take(split.features, rows), take(self.train.features, centres))

    def self_similarities(self, rows: Array) -> Array:
        parts = np.array_split(rows, len(rows) // 128 + 1)
        return np.concatenate([self.similarities(self.train, part, part).diagonal() for part in parts])

    def distances(self, count: int, *, by_kernel: bool) -> Array:
        """Between the first `count` training samples: in the kernel's feature space, or the features' own."""
        rows = np.arange(min(count, len(self.train.rows)))
        if not by_kernel:
            features = self.train.features[rows]
            return np.asarray(euclidean_distances(features if sp.issparse(features) else features - features[0]))
        values = self.similarities(self.train, rows, rows)
        halves = values.diagonal() / 2
        values -= halves
        values -= halves[:, None]
        values *= -2
        return np.asarray(np.sqrt(values.clip(0, out=values), out=values))

    @cached_property
    def constant_baseline(self) -> Array:
        """The best constant's prediction for the validation samples."""
        assert self.valid is not None
        y = self.train.y
        return np.full(self.valid.y.shape, y.mean(axis=0) if y.ndim == 2 else np.bincount(y).argmax())

    @cached_property
    def linear_baseline(self) -> Array | None:
        """An untuned linear model's, unless the model is linear itself or has no features to give one."""
        assert self.valid is not None
        if not self.tabular or self.inside.linear:
            return None
        outputs = 1 if self.task == "regression" else len(self.classes)
        X, X_valid, y = self.train.features, self.valid.features, self.train.y
        if not sp.issparse(X):
            X_valid = dense(X_valid)
        elif X.shape[1] * outputs > _MOST_BASELINE_WEIGHTS:
            commonest = np.argsort(-np.bincount(X.indices))[: _MOST_BASELINE_WEIGHTS // outputs]
            X, X_valid = X[:, commonest], X_valid[:, commonest]
        count = max(500, _MOST_BASELINE_WORK * len(y) // (max(X.size, 1) * outputs))
        if self.task != "regression" and np.ptp(y[:count]) == 0:
            return None
        linear = Ridge() if self.task == "regression" else LogisticRegression()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a rough baseline only flatters the model
            baseline = make_pipeline(MaxAbsScaler() if sp.issparse(X) else StandardScaler(), linear)
            return np.reshape(baseline.fit(X[:count], y[:count]).predict(X_valid), self.valid.y.shape)
