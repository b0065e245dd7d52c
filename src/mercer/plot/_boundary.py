"""A classifier's or a one-class model's regions in the plane."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from mercer._estimator.classifier import MarginClassifier
from mercer._runtime.types import Array
from mercer.diagnostics import margins
from mercer.diagnostics._sampling import predictions, task_of
from mercer.diagnostics._unwrap import Inside
from mercer.plot._canvas import INK, Axes, axes, colours, dot_size, dots, finish, literal, mark
from mercer.plot._samples import Drawn, span_of

_MOST_NAMED_CLASSES = 12


def boundary(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None, resolution: int = 300) -> Axes:
    """The decision boundary over two features, with the margins dashed, on a grid of `resolution` points a side.

    Given its training set, a kernel SVM's support vectors are marked: on the margin, inside it, or misclassified.
    """
    inside = Inside.of(model)
    task = task_of(inside.core)
    if task == "regression":
        raise TypeError("boundary needs a classifier or a one-class model. For a regressor, use tube.")
    if task == "classification" and y is None:
        raise ValueError("boundary needs y to draw a classifier's samples.")
    drawn = Drawn.of(inside, X, y)
    if (points := drawn.points(2)) is None or (inside.precomputed and not inside.steps):
        raise ValueError("boundary needs two numeric features. Fit a model to two columns, or to two from PCA.")
    ax = axes(ax)
    grid = np.meshgrid(*(np.linspace(*span_of(values, 0.08), resolution) for values in points.T))
    cells = drawn.like(np.column_stack([side.ravel() for side in grid]))
    (_classes if task == "classification" else _one_class)(ax, model, drawn, points, grid, cells)
    ax.set(xlim=(grid[0].min(), grid[0].max()), ylim=(grid[1].min(), grid[1].max()))
    return finish(ax, *drawn.names)


def _classes(ax: Axes, model: Any, drawn: Drawn, points: Array, grid: Any, cells: Any) -> None:
    core, y, size = Inside.of(model).core, drawn.sample.y, dot_size(len(points))
    classes, has_margins = core.classes_.tolist(), isinstance(core, MarginClassifier)
    palette = colours(len(classes))
    if len(classes) == 2 and hasattr(model, "decision_function"):
        _two_sides(ax, grid, model.decision_function(cells), palette)
    else:
        _regions(ax, grid, predictions(model, cells), palette)
    if len(classes) == 2 and has_margins:  # with probabilities, decision_function is not the margin
        raw = margins(model, cells, core.classes_.take(np.ones(grid[0].size, int))).functional
        _lines(ax, grid, raw, [-1, 1], linewidths=0.8, linestyles="dashed")
    for number, (label, colour) in enumerate(zip(classes, palette, strict=True)):
        dots(ax, points[y == number], colour, literal(label) if len(classes) <= _MOST_NAMED_CLASSES else "", size)
    if (unknown := y == len(classes)).any():
        dots(ax, points[unknown], "#aaaaaa", "other classes", size)
    wrong = predictions(model, drawn.sample.X) != y
    if drawn.support is not None and has_margins:
        functional = margins(model, drawn.sample.X, core.classes_.take(y, mode="clip")).functional
        within = functional.reshape(len(y), -1).min(axis=1) < 1 - 2 * core.tol
        mark(ax, points[drawn.support & ~within & ~wrong], "ring", "on the margin", size)
        mark(ax, points[drawn.support & within & ~wrong], "square", "inside the margin", size)
    elif drawn.support is not None:
        mark(ax, points[drawn.support & ~wrong], "ring", "support vector", size)
    mark(ax, points[wrong], "cross", "misclassified", size)


def _one_class(ax: Axes, model: Any, drawn: Drawn, points: Array, grid: Any, cells: Any) -> None:
    (ordinary, odd), size = colours(2), dot_size(len(points))
    _two_sides(ax, grid, model.decision_function(cells), ["white", ordinary])
    accepted = model.predict(drawn.sample.X) == 1
    dots(ax, points[accepted], ordinary, "inlier", size)
    dots(ax, points[~accepted], odd, "outlier", size)
    if drawn.support is not None:
        mark(ax, points[drawn.support & accepted], "ring", "on the boundary", size)


def _two_sides(ax: Axes, grid: Any, scores: Array, palette: list[Any]) -> None:
    reach = float(np.abs(scores).max()) + 1
    ax.contourf(*grid, scores.reshape(grid[0].shape), [-reach, 0, reach], colors=palette, alpha=0.13)
    _lines(ax, grid, scores, [0], linewidths=1.5, linestyles="solid")


def _regions(ax: Axes, grid: Any, winners: Array, palette: list[Any]) -> None:
    for number in np.unique(winners):
        # Blurring the region's cells keeps its outline from being a staircase.
        own = gaussian_filter(1.0 * (winners == number).reshape(grid[0].shape), 1.2)
        ax.contourf(*grid, own, [0.5, 2], colors=[palette[number]], alpha=0.13)
        _lines(ax, grid, own, [0.5], linewidths=1.0)


def _lines(ax: Axes, grid: Any, values: Array, levels: list[float], **style: Any) -> None:
    if crossed := [level for level in levels if values.min() < level < values.max()]:
        ax.contour(*grid, values.reshape(grid[0].shape), crossed, colors=INK, **style)
