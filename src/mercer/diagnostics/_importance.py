"""Which features a model leans on: by its weights, or by what shuffling each one does."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from mercer._runtime.types import Array, Rows
from mercer.diagnostics._columns import shuffled
from mercer.diagnostics._explanation import Importance
from mercer.diagnostics._sampling import as_features, is_numeric, predictions
from mercer.diagnostics._statistics import balancing_weights, deviations, loss_unit, losses, mean_and_error
from mercer.ridge import KernelRidge
from mercer.svm._base import KernelSVM

_SHUFFLES = 3
_MOST_SHUFFLED = 100


def is_pairwise(core: Any) -> bool:
    """Whether the model has a binary problem for each pair of more than two classes."""
    return len(getattr(core, "classes_", ())) > 2 and getattr(core, "_pairwise", hasattr(core, "n_support_"))


def by_weights(core: Any, features: Rows, names: list[str], top: int) -> Iterator[Importance]:
    """Dense features may be in any units, so they rank by weight times spread. Sparse ones, as words, by weight."""
    spreads = 1.0 if sp.issparse(features) else deviations(features)
    for label, weights in _weight_lines(core):
        effects = weights * spreads if is_classifier(core) else np.abs(weights) * spreads
        for position in np.argsort(-effects, kind="stable")[:top]:
            if effects[position] > 0:
                yield Importance(names[position], float(weights[position]), label=label)


def _weight_lines(core: Any) -> Iterator[tuple[Any, Array]]:
    """Each class with the weights in its favour, or each target's number with its own."""
    mix, vectors = _factored_weights(core)
    for label, side in zip(*_sides(core, mix.shape[0]), strict=True):
        yield label, np.ravel(vectors.T @ (mix.T @ side))


def _factored_weights(core: Any) -> tuple[Any, Rows]:
    """Two matrices whose product is outputs by features. For every pair of many classes, that would be large."""
    if isinstance(core, KernelSVM):
        return core._weights().matrix(), core.support_vectors_
    if isinstance(core, KernelRidge):
        return np.atleast_2d(core.dual_coef_.T), core.X_fit_
    coef = core.coef_ if sp.issparse(core.coef_) else np.atleast_2d(core.coef_)
    return sp.eye_array(coef.shape[0]), coef


def _sides(core: Any, outputs: int) -> tuple[list[Any], Array]:
    """The labels, and for each the mix of outputs that speaks for it."""
    if not is_classifier(core):
        return [f"target {k}" if outputs > 1 else None for k in range(outputs)], np.eye(outputs)
    labels = core.classes_.tolist()
    sides = np.array([[-1.0], [1.0]]) if outputs == 1 else np.eye(len(labels))
    if is_pairwise(core):
        first, second = np.triu_indices(len(labels), 1)
        sides = (sides[:, first] - sides[:, second]) / (len(labels) - 1)
    return labels, sides


def by_shuffling(model: Any, X: Any, y: Array | None, names: list[str], top: int) -> list[Importance]:
    damage, rng, found = _damage(model, X, y), np.random.default_rng(0), []
    for position in _candidates(X, y):
        orders = (rng.permutation(X.shape[0]) for _ in range(_SHUFFLES))
        by_row = np.mean([damage(shuffled(X, int(position), order)) for order in orders], axis=0)
        found.append(Importance(names[position], *mean_and_error(by_row)))
    return sorted(found, key=lambda importance: -importance.value)[:top]


def _damage(model: Any, X: Any, y: Array | None) -> Callable[[Any], Array]:
    """For altered samples, each row's part in the fall of R^2 or balanced accuracy, or in the change of output."""
    if y is None:
        method = next(name for name in ("decision_function", "predict_proba", "predict") if hasattr(model, name))
        output = getattr(model, method)
        before = np.reshape(output(X), (X.shape[0], -1))
        unit = np.sqrt(loss_unit(before))
        return lambda altered: np.linalg.norm(np.reshape(output(altered), before.shape) - before, axis=1) / unit
    weights = 1 / loss_unit(y) if y.ndim == 2 else balancing_weights(np.unique(y, return_inverse=True)[1])
    base = losses(y, predictions(model, X))
    return lambda altered: weights * (losses(y, predictions(model, altered)) - base)


def _candidates(X: Any, y: Array | None) -> Array:
    """Every column, or among many, those whose covariance with the target is largest."""
    if X.shape[1] <= _MOST_SHUFFLED or not is_numeric(features := as_features(X)):
        return np.arange(X.shape[1])
    if y is None:
        strength = deviations(features)
    else:
        targets = y if y.ndim == 2 else 1.0 * (y[:, None] == np.unique(y)[:20])
        strength = np.linalg.norm(features.T @ (targets - targets.mean(axis=0)), axis=1)
        if not sp.issparse(features):
            strength /= np.maximum(deviations(features), 1e-12 * np.abs(features).max())
    return np.argsort(-strength, kind="stable")[:_MOST_SHUFFLED]
