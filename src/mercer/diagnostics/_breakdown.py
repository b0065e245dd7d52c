"""One prediction as a sum: over the support vectors of a kernel model, or the features of a linear one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from mercer._runtime.types import Array, Rows
from mercer.diagnostics._explanation import Breakdown, Term
from mercer.diagnostics._importance import is_pairwise
from mercer.diagnostics._sampling import as_features
from mercer.diagnostics._unwrap import Inside
from mercer.gaussian_process import GaussianProcessRegressor
from mercer.kernels._samples import dense
from mercer.ridge import KernelRidge
from mercer.svm._base import KernelSVM


def breakdown(model: Any, sample: Any, row: int, names: list[str], top: int) -> Breakdown:
    """`sample` is the one row, in the form that the model takes."""
    inside = Inside.of(model)
    core, features = inside.core, inside.features(sample)
    predicted = np.asarray(model.predict(sample)).ravel().tolist()
    if len(predicted) > 1:
        raise ValueError("A prediction can be broken down only for a model with one target.")
    weights, intercepts, basis, term = _expansion(inside, as_features(features), names)
    rival, mix = _contest(core, predicted[0], weights @ basis + intercepts)
    parts, intercept = (mix @ weights) * basis, float(mix @ intercepts)
    largest = [int(k) for k in np.argsort(-np.abs(parts), kind="stable")[:top] if parts[k]]
    terms = tuple(term(k, float(parts[k])) for k in largest)
    rest = float(np.delete(parts, largest).sum())
    return Breakdown(row, predicted[0], rival, float(parts.sum()) + intercept, terms, rest, intercept)


def _expansion(inside: Inside, x: Rows, names: list[str]) -> tuple[Any, Array, Array, Callable[[int, float], Term]]:
    """The outputs are weights @ basis + intercepts. Also how to name an entry of the basis."""
    core = inside.core
    if inside.linear and not hasattr(core, "kernel_"):
        weights = np.atleast_2d(dense(core.coef_))
        intercepts = np.broadcast_to(core.intercept_, len(weights))
        return weights, intercepts, dense(x)[0], lambda k, value: Term(names[k], value)
    if hasattr(core, "components_") and hasattr(core, "dual_coef_"):
        near = core.kernel_(x, core.components_)[0]
        return core.dual_coef_, core.intercept_, near, lambda k, value: Term(f"landmark {k}", value, None, near[k])
    weights, intercepts, rows, centres = _centres(core)
    labels = np.repeat(core.classes_, core.n_support_).tolist() if is_classifier(core) else [None] * len(rows)
    values = x[0, rows] if core._precomputed else core.kernel_(x, centres)[0] if len(rows) else np.empty(0)

    def term(k: int, value: float) -> Term:
        return Term(f"training row {rows[k]}", value, int(rows[k]), float(values[k]), labels[k])

    return weights, intercepts, values, term


def _centres(core: Any) -> tuple[Any, Array, Array, Rows]:
    """The weights and the intercepts, and the training rows that they belong to, by position and by value."""
    if isinstance(core, KernelSVM):
        return core._weights().matrix(), core.intercept_, core.support_, core.support_vectors_
    if isinstance(core, KernelRidge):
        weights, intercept, centres = core.dual_coef_, core.intercept_, core.X_fit_
    elif isinstance(core, GaussianProcessRegressor):
        weights, intercept, centres = core.alpha_ * core._y_std, core._y_mean, core.X_train_
    else:
        raise TypeError(
            "row needs a linear model without a feature map of its own, or one of mercer's kernel SVMs, approximate "
            f"models or kernel regressors. This {type(core).__name__} is none of them."
        )
    return weights.reshape(1, -1), np.ravel(intercept), np.arange(len(weights)), centres


def _contest(core: Any, predicted: Any, outputs: Array) -> tuple[Any, Array]:
    """The closest rival class, and the mix of outputs that is the predicted class's lead over it."""
    if not is_classifier(core):
        return None, np.ones(1)
    classes = core.classes_.tolist()
    own, k = classes.index(predicted), len(classes)
    others = np.delete(np.arange(k), own)
    if len(outputs) == 1:
        mixes = np.array([[2.0 * own - 1]])
    elif is_pairwise(core):
        first, second = np.triu_indices(k, 1)
        pairs = np.flatnonzero((first == own) | (second == own))
        mixes = np.where(first == own, 1.0, -1.0) * (pairs[:, None] == np.arange(len(outputs)))
    else:
        mixes = np.eye(k)[own] - np.eye(k)[others]
    closest = int(np.argmin(mixes @ outputs))
    return classes[others[closest]], mixes[closest]
