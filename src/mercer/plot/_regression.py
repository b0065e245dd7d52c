"""A regressor's curve, with its tube or its uncertainty."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from mercer._runtime.types import Array
from mercer.diagnostics._sampling import predictions, task_of
from mercer.diagnostics._unwrap import Inside
from mercer.plot._canvas import BLUE, INK, ORANGE, Axes, axes, dot_size, dots, finish, mark
from mercer.plot._samples import Drawn, span_of

_CURVE_POINTS = 500


def tube(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The fitted curve in its epsilon tube. With several features, the residuals against the predictions.

    Given its training set, a kernel SVM's support vectors are marked: on the tube, or off it.
    """
    inside = Inside.of(model)
    if task_of(inside.core) != "regression" or not (hasattr(inside.core, "epsilon") or hasattr(inside.core, "nu")):
        raise TypeError(f"tube needs a support vector regressor, not {type(inside.core).__name__}.")
    drawn = Drawn.of(inside, X, np.ravel(y))
    targets, predicted = drawn.sample.y, predictions(model, drawn.sample.X)
    misses = np.abs(inside.targets(targets) - inside.targets(predicted))[:, 0]
    epsilon, x = _epsilon(inside.core, drawn, misses), drawn.points(1)
    if x is None:
        along = centre = np.linspace(*span_of(predicted, 0.03), _CURVE_POINTS)
        points, level, labels = np.hstack([predicted, targets - predicted]), centre, ("prediction", "residual")
    else:
        along = np.linspace(*span_of(x, 0.03), _CURVE_POINTS)
        centre = np.ravel(model.predict(drawn.like(along[:, None])))
        points, level, labels = np.hstack([x, targets]), 0 * centre, (drawn.names[0], _name_of(y))
    low, high = (inside.original_targets(inside.targets(centre) + side * epsilon) - level for side in (-1, 1))
    ax, size = axes(ax), dot_size(len(points))
    ax.plot(along, centre - level, color=BLUE, label="prediction")
    ax.fill_between(along, low, high, color=BLUE, alpha=0.18, linewidth=0, label=f"tube, epsilon = {epsilon:.3g}")
    off = misses > epsilon + 2 * inside.core.tol
    dots(ax, points[~off], BLUE, "in the tube", size)
    dots(ax, points[off], ORANGE, "off the tube", size)
    if drawn.support is not None:
        mark(ax, points[drawn.support & ~off], "ring", "on the tube", size)
    ax.margins(x=0)
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.17 * (top - bottom))  # a tube often leaves no corner free for the legend
    return finish(ax, *labels, "upper center", columns=3)


def _epsilon(core: Any, drawn: Drawn, misses: Array) -> float:
    """A nu model chooses its own, and no support vector lies within it."""
    if not hasattr(core, "nu"):
        return float(core.epsilon)
    if drawn.support is None:
        raise ValueError("NuSVR's tube can be worked out only from its training samples.")
    return float(misses[drawn.support].min(initial=misses.max()))


def _name_of(y: Any) -> Any:
    return getattr(y, "name", None) or "y"


def posterior(
    model: Any,
    X: Any,
    y: Any,
    *,
    ax: Axes | None = None,
    span: tuple[float, float] | None = None,
    level: float = 0.95,
    draws: int = 3,
) -> Axes:
    """A Gaussian process over one feature: the samples, the mean, an interval at `level`, and some `draws` from it.

    `span` is the stretch of the feature to show, by default a little more than the samples cover.
    """
    inside = Inside.of(model)
    if not hasattr(inside.core, "sample_y"):
        raise TypeError(f"posterior needs a GaussianProcessRegressor, not {type(inside.core).__name__}.")
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, not {level!r}.")
    drawn = Drawn.of(inside, X, y)
    if (x := drawn.points(1)) is None or drawn.sample.y.shape[1] > 1:
        raise ValueError("posterior needs one numeric feature and one target.")
    along = np.linspace(*(span_of(x, 0.15) if span is None else span), _CURVE_POINTS)
    features = inside.features(drawn.like(along[:, None]))
    mean, deviation = map(np.ravel, inside.core.predict(features, return_std=True))
    low, centre, high = (
        inside.original_targets(mean + side * ndtri(0.5 + level / 2) * deviation) for side in (-1, 0, 1)
    )
    ax = axes(ax)
    ax.plot(along, centre, color=BLUE, label="mean", zorder=2.5)
    ax.fill_between(along, low, high, color=BLUE, alpha=0.18, linewidth=0, label=f"{100 * level:g}% interval")
    paths = np.reshape(inside.core.sample_y(features, draws, random_state=0), (len(along), draws)).T if draws else ()
    for number, path in enumerate(paths):
        label = "" if number else "draws"
        ax.plot(along, inside.original_targets(path), color=ORANGE, linewidth=0.7, alpha=0.6, label=label)
    shown = np.hstack([x, drawn.sample.y])[(along.min() <= x[:, 0]) & (x[:, 0] <= along.max())]
    dots(ax, shown, INK, "samples", dot_size(len(x)))
    ax.set_xlim(along[0], along[-1])
    return finish(ax, drawn.names[0], _name_of(y))
