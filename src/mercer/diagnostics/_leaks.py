"""Features that give the target away."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime.types import Array
from mercer.diagnostics._columns import column
from mercer.diagnostics._findings import Finding
from mercer.diagnostics._statistics import losses

_FEWEST_ROWS = 30
_MOST_COLUMNS = 2000
_SKILL = {1: 0.95, 2: 0.99}  # for class numbers, and for a table of real targets


def leaks(X: Any, y: Array, names: list[str]) -> Iterator[Finding]:
    """The rows must be in random order, so that ties in a column say nothing."""
    shares = np.bincount(y) / len(y) if y.ndim == 1 else None
    by_chance = 2 * y.var(axis=0).sum() if shares is None else 1 - shares @ shares
    if len(y) < _FEWEST_ROWS or X.shape[1] < 2 or not np.ptp(y, axis=0).any():
        return
    if shares is not None and len(y) * (1 - shares.max()) < _FEWEST_ROWS / 3:
        return
    borders = 0 if shares is None else np.count_nonzero(shares) - 1
    candidates = np.arange(min(X.shape[1], _MOST_COLUMNS))
    if sp.issparse(X):
        X = X.tocsc()
        candidates = np.argsort(-np.diff(X.indptr), kind="stable")[: _MOST_COLUMNS // 4]
    for position in candidates:
        # In the column's order, each target predicts the next: a nearest neighbour that is never the row itself.
        ordered = y[_order(column(X, int(position)))]
        skill = 1 - max(losses(ordered[1:], ordered[:-1]).sum() - borders, 0) / (len(y) - 1) / by_chance
        if skill >= _SKILL[y.ndim]:
            yield Finding(
                "likely-leak",
                f"{names[position]!r} alone predicts the target: it removes {skill:.1%} of the error of guessing.",
                "Check that it is known at the time of prediction, and is not derived from the target or from the "
                "order of the rows. If it is not sound, drop it and refit.",
                {"feature": names[position], "skill": float(skill)},
            )


def _order(values: Array) -> Array:
    try:
        keys = values if values.dtype.kind != "O" else values.astype(float)
    except TypeError, ValueError:
        keys = np.array([hash(str(value)) for value in values])
    return np.argsort(keys, kind="stable")
