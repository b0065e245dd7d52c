"""Checks on samples, targets and weights. Plain arrays skip scikit-learn's, which take longer than a small fit."""

import math
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mercer._runtime.types import Array

MOST_CLASSES = 1000


def is_plain(X: Any, ndim: int = 2) -> bool:
    """Whether this is a float64 array with something in it, all finite."""
    if type(X) is not np.ndarray or X.ndim != ndim or X.dtype != np.float64 or not X.size:
        return False
    return math.isfinite(np.einsum(X, range(ndim), ()))


def _check_given(y: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def _check_length(values: Array, n: int, name: str) -> None:
    if len(values) != n:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n}, {name} has {len(values)}."
        )


def real_targets(y: Any, n: int, *, several: bool = False) -> Array:
    """A finite float64 target for each of n samples, or with `several` perhaps a line of them."""
    _check_given(y)
    if not is_plain(y, 1):
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        y = y if several else column_or_1d(y, warn=True)
    _check_length(y, n, "y")
    return np.ascontiguousarray(y)


def class_labels(y: Any, n: int) -> tuple[Array, Array]:
    """The sorted classes, and each sample's position among them."""
    _check_given(y)
    if type(y) is np.ndarray and y.dtype.kind == "T":  # scikit-learn's checks do not know NumPy's StringDType
        y = y.astype(object)
    if type(y) is not np.ndarray or y.ndim != 1:
        y = column_or_1d(y, warn=True)
    _check_length(y, n, "y")
    try:
        classes = np.sort(y if y.dtype.kind != "O" else np.array(list(set(y)), object))
    except TypeError:
        kinds = sorted({type(label).__name__ for label in y})
        raise ValueError(f"The labels in y are missing or of mixed types: {', '.join(kinds)}.") from None
    classes = np.concatenate([classes[:1], classes[1:][classes[1:] != classes[:-1]]])
    if y.dtype.kind not in "biuU" and not (y.dtype == np.float64 and all(map(float.is_integer, classes.tolist()))):
        assert_all_finite(classes, input_name="y")
        check_classification_targets(np.repeat(classes, 3))
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. If y is a quantity, use a regressor."
        )
    return classes, (y == classes[1]).astype(np.int64) if len(classes) == 2 else classes.searchsorted(y)


def sample_weights(weights: Any, n: int) -> Array:
    if weights is None:
        return np.ones(n)
    weights = np.full(n, weights) if np.isscalar(weights) else weights
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight")
    if weights.shape != (n,):
        raise ValueError(f"sample_weight must have shape {(n,)}, one weight for each sample, not {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, and sample {weights.argmin()} has {weights.min()}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero, so there is nothing to fit.")
    return np.asarray(weights)
