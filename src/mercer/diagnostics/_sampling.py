"""Bounded, seeded samples of the caller's data, in whatever form it came."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_outlier_detector, is_regressor
from sklearn.utils import _safe_indexing, column_or_1d

from mercer._estimator.validation import class_labels, real_targets
from mercer._runtime.types import Array, Rows
from mercer.kernels._samples import as_objects, as_rows

_MOST_VALUES = 2**23
_FEWEST_ROWS = 200


@dataclass(frozen=True)
class Sample:
    """Some `rows` of the `total` that were given, in random order. For a classifier, `y` holds class numbers."""

    rows: Array
    total: int
    X: Any
    y: Any

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, most: int) -> Sample:
        X = indexable(X)
        total = row_count(X)
        if not total:
            raise ValueError("X has no samples.")
        rows = np.random.default_rng(0).choice(total, min(total, affordable_rows(X, most)), replace=False)
        return cls(rows, total, take(X, rows), None if y is None else checked_targets(model, y, total)[rows])


def task_of(model: Any) -> str:
    tests = {"classification": is_classifier, "regression": is_regressor, "one-class": is_outlier_detector}
    for task, test in tests.items():
        if test(model):
            return task
    raise TypeError(f"This needs a classifier, a regressor or a one-class model, not {type(model).__name__}.")


def indexable(X: Any) -> Any:
    """CSR for any sparse format, and an array for nested lists of numbers."""
    if isinstance(X, list | tuple) and as_objects(X) is None:
        return np.asarray(X)
    return X.tocsr() if sp.issparse(X) else X


def row_count(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def take(X: Any, rows: Array) -> Any:
    return _safe_indexing(X, rows)


def affordable_rows(X: Any, most: int) -> int:
    shape: Any = getattr(X, "shape", ())
    width = X.nnz / shape[0] if sp.issparse(X) else shape[1] if len(shape) == 2 else 1
    return min(most, max(_FEWEST_ROWS, int(_MOST_VALUES / max(width, 1))))


def column_names(X: Any, given: Any = None) -> list[str] | None:
    names = getattr(X, "columns", None) if given is None else given
    if given is not None and len(getattr(X, "shape", ())) == 2 and len(given) != X.shape[1]:
        raise ValueError(f"feature_names has {len(given)} names, but X has {X.shape[1]} columns.")
    return None if names is None else [str(name) for name in names]


def as_features(X: Any) -> Rows:
    """Float64 rows, dense or CSR, or else an array of objects."""
    if sp.issparse(X):
        return as_rows(sp.csr_array(X))
    objects = as_objects(X)
    if objects is None or objects.ndim == 2:
        try:
            return as_rows(np.asarray(X, np.float64))
        except TypeError, ValueError:
            pass
    return objects


def is_numeric(X: Rows) -> bool:
    """Whether `as_features` found a table of finite numbers."""
    return X.dtype.kind == "f" and X.ndim == 2 and bool(np.isfinite(X.data if sp.issparse(X) else X).all())


def class_numbers(model: Any, y: Any) -> Array:
    """Each label's position in `classes_`, or one past the last for a class that the model never saw."""
    classes, labels = class_labels(y, row_count(y))
    numbers = {label: number for number, label in enumerate(model.classes_.tolist())}
    if not any(label in numbers for label in classes.tolist()):
        raise ValueError(f"y holds {classes[:5].tolist()}, but the model's classes are {list(numbers)}.")
    return np.asarray(np.array([numbers.get(label, len(numbers)) for label in classes.tolist()])[labels])


def checked_targets(model: Any, y: Any, n: int) -> Array:
    if row_count(y) != n:
        raise ValueError(f"X has {n:,} samples, but y has {row_count(y):,}.")
    if is_classifier(model):
        return class_numbers(model, y)
    if is_regressor(model):
        return real_targets(y, n, several=True).reshape(n, -1)
    if not np.isin(y := column_or_1d(y), (-1, 1)).all():
        raise ValueError("For a one-class model, y must be 1 for an ordinary sample and -1 for an outlier, or None.")
    return np.asarray(y)


def predictions(model: Any, X: Any) -> Array:
    """In the form that `checked_targets` gives."""
    predicted = np.asarray(model.predict(X))
    if is_classifier(model):
        return class_numbers(model, predicted)
    return predicted.reshape(len(predicted), -1) if is_regressor(model) else predicted
