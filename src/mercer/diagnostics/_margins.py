"""How far samples lie from the decision boundary."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from mercer._estimator.classifier import MarginClassifier
from mercer._estimator.expansion import blocks
from mercer._estimator.validation import class_labels
from mercer._runtime.types import Array, Rows
from mercer.diagnostics._unwrap import unwrap
from mercer.kernels._samples import dense
from mercer.losses import signed_margin
from mercer.svm._base import KernelSVM


@dataclass(frozen=True, repr=False)
class Margins:
    """`functional` is y f(x), and `geometric` is that over |w|: the signed distance from the boundary.

    With more than two classes there is a column for each problem that a sample is in, as in the rows of `dual_coef_`.
    """

    functional: Array
    geometric: Array

    def __repr__(self) -> str:
        wrong = np.reshape(self.functional, (len(self.functional), -1)).min(axis=1) < 0
        lines = [f"Margins of {len(wrong):,} samples, {wrong.sum():,} of them on the wrong side"]
        for name, values in (("functional", self.functional), ("geometric", self.geometric)):
            lines.append(
                f"  {name:11} least {values.min():.4g}, median {np.median(values):.4g}, most {values.max():.4g}"
            )
        return "\n".join(lines)


def margins(model: Any, X: Any, y: Any) -> Margins:
    """The raw margins of a fitted classifier, or of a hyperplane given as `(w, b)` with `y` in -1 and 1."""
    if isinstance(model, tuple):
        w, b = np.ravel(model[0]).astype(float), float(model[1])
        X = check_array(X if hasattr(X, "tocsr") else np.atleast_2d(X), accept_sparse="csr")
        functional, norms = signed_margin(np.ravel(y), X @ w + b), np.asarray(np.linalg.norm(w))
    else:
        model, X = unwrap(model, X)
        if not isinstance(model, MarginClassifier):
            raise TypeError(f"margins needs one of mercer's classifiers or a pair (w, b), not {type(model).__name__}.")
        X = model._samples(X)
        labels = known_labels(model, y, X.shape[0])
        places = model._scheme.places[labels]
        signs = np.where(model._scheme.positive[places] == labels[:, None], 1.0, -1.0)
        functional, norms = by_row(signs * own_values(model, X, places)), by_row(_norms(model, X)[places])
    with np.errstate(divide="ignore", invalid="ignore"):
        return Margins(functional, functional / norms)


def by_row(values: Array) -> Array:
    return values[:, 0] if values.shape[1] == 1 else values


def known_labels(model: Any, y: Any, n: int, counted: Array | None = None) -> Array:
    """Each sample's position in `classes_`. Samples that are not `counted` may have any label."""
    classes, labels = class_labels(y, n)
    numbers = {label: number for number, label in enumerate(model.classes_.tolist())}
    found = np.array([numbers.get(label, -1) for label in classes.tolist()])[labels]
    if (unknown := (found < 0) & (True if counted is None else counted)).any():
        raise ValueError(
            f"y holds {classes.tolist()[labels[unknown][0]]!r}, but the model's classes are {list(numbers)}."
        )
    return np.asarray(found.clip(0))


def own_values(model: Any, X: Rows, places: Array) -> Array:
    """f in float64 at each sample, for the problems listed in its line of `places`."""
    out, done = np.empty(places.shape), 0
    for block in blocks(X, int(places.max())):
        part = slice(done, done := done + block.shape[0])
        out[part] = np.take_along_axis(model._predictor.values(block, model._threads), places[part], axis=1)
    return out


def _norms(model: Any, X: Rows) -> Array:
    if not isinstance(model, KernelSVM):
        return np.asarray(model._norms())
    if model._precomputed and X.shape[0] != X.shape[1]:
        raise ValueError("With a precomputed kernel, |w| can be worked out only from the training matrix.")
    places = np.repeat(model._scheme.places, model.n_support_, axis=0)
    pull = own_values(model, X[model.support_] if model._precomputed else model.support_vectors_, places)
    squares = np.bincount(places.ravel(), (dense(model.dual_coef_).T * (pull - model.intercept_[places])).ravel())
    return np.asarray(np.sqrt(squares.clip(0)))
