"""A search's scores over two of its parameters."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mercer._runtime.types import Array
from mercer.plot._canvas import BLUE, INK, ORANGE, Axes, axes, finish, literal, matplotlib

_MOST_TICKS = 9
_MOST_NUMBERED_CELLS = 64


def response_surface(search: Any, *, ax: Axes | None = None, x: str | None = None, y: str | None = None) -> Axes:
    """The mean held-out score over `x` and `y`, by default gamma and C, with the best point and its plateau.

    The plateau is every setting within one standard error of the best. Other parameters stay at their best values.
    If only one parameter varies, the picture is a curve.
    """
    check_is_fitted(search)
    if not hasattr(search, "cv_results_") or not hasattr(search, "best_index_"):
        raise TypeError(f"response_surface needs a search that chose a best setting, not {type(search).__name__}.")
    results, best = search.cv_results_, int(search.best_index_)
    metric = "score" if "mean_test_score" in results else search.refit
    scores, settings = np.asarray(results[f"mean_test_{metric}"], float), results["params"]
    errors = np.asarray(results[f"std_test_{metric}"]) / np.sqrt(max(search.n_splits_ - 1, 1))
    # A search that rechecks its leaders may end on a setting outside its first plateau.
    plateau = getattr(search, "plateau_", scores >= scores[best] - errors[best]) | (np.arange(len(scores)) == best)
    names = _chosen_names(settings, best, x, y)
    rows = np.flatnonzero([_others(each, names) == _others(settings[best], names) for each in settings])
    rows = rows[[all(name in settings[row] for name in names) for row in rows]]
    ax = axes(ax)
    places = [
        _lay_out(axis, [settings[row][name] for row in rows])
        for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=False)
    ]
    label, peak = f"mean held-out {metric}", int(np.flatnonzero(rows == best)[0])
    if len(names) == 1:
        _curve(ax, places[0], scores[rows], errors[rows], plateau[rows], peak)
        return finish(ax, names[0], label)
    _cells(ax, places[0], places[1], scores[rows], plateau[rows], peak, label)
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize="small", frameon=False, borderaxespad=0.1)
    return ax


def _chosen_names(settings: list[dict[str, Any]], best: int, x: str | None, y: str | None) -> list[str]:
    """A short name finds a pipeline's long one. Unless given, gamma runs across, and C up."""
    searched = list(settings[best])

    def matches(wanted: str) -> list[str]:
        return [name for name in searched if name == wanted or name.endswith(f"__{wanted}")][:1]

    for wanted in (x, y):
        if wanted is not None and not matches(wanted):
            raise ValueError(f"The search has no parameter {wanted!r}. It has {searched}.")
    given = [matches(wanted)[0] if wanted else None for wanted in (x, y)]
    spare = [
        name
        for name in dict.fromkeys(matches("gamma") + matches("C") + searched)
        if name not in given and len({repr(each[name]) for each in settings if name in each}) > 1
    ]
    names = [name or (spare.pop(0) if spare else None) for name in given]
    if not any(names):
        raise ValueError("The search tried only one setting, so there is no surface to draw.")
    return [name for name in names if name]


def _others(setting: dict[str, Any], names: list[str]) -> dict[str, str]:
    return {name: repr(value) for name, value in setting.items() if name not in names}


def _lay_out(axis: Any, values: list[Any]) -> Array:
    """Label the axis with the distinct values, one step apart, and give each value's place."""
    ordered = sorted(values, key=lambda value: (0, value) if isinstance(value, Real) else (1, repr(value)))
    distinct = {repr(value): value for value in ordered}
    labels = [
        f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else literal(value) for value in distinct.values()
    ]
    step = -(-len(labels) // _MOST_TICKS)
    axis.set_ticks(range(0, len(labels), step), labels[::step], fontsize="small")
    return np.array([list(distinct).index(repr(value)) for value in values])


def _curve(ax: Axes, place: Array, scores: Array, errors: Array, plateau: Array, peak: int) -> None:
    order = place.argsort()
    ax.errorbar(place[order], scores[order], errors[order], fmt="o-", color=BLUE, markersize=4, elinewidth=0.8)
    ax.plot(place[plateau], scores[plateau], "o", color=ORANGE, label="within one standard error", zorder=3)
    _star(ax, place[peak], scores[peak])


def _cells(ax: Axes, across: Array, up: Array, scores: Array, plateau: Array, peak: int, label: str) -> None:
    table, flat = np.full((up.max() + 1, across.max() + 1), np.nan), np.zeros((up.max() + 1, across.max() + 1), bool)
    table[up, across], flat[up, across] = scores, plateau
    # A few hopeless settings would otherwise take up the colours that tell the good ones apart.
    low = float(np.nanquantile(scores, 0.25))
    low = low if low < np.nanmax(scores) else float(np.nanmin(scores))
    image = ax.imshow(table, origin="lower", aspect="auto", cmap="Blues", vmin=low, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=literal(label), extend="min" if np.nanmin(scores) < low else "neither")
    outline = matplotlib("collections").LineCollection(_outline(flat), colors=ORANGE, linewidths=2.2, capstyle="round")
    outline.set(label="within one standard error", clip_on=False, zorder=3)
    ax.add_collection(outline, autolim=False)
    numbered = table.size <= _MOST_NUMBERED_CELLS
    _star(ax, across[peak], up[peak] + 0.27 * numbered)
    for column, line, score in zip(across, up, scores, strict=True) if numbered else ():
        colour = "white" if np.isfinite(score) and score > low + 0.6 * (np.nanmax(scores) - low) else INK
        text = f"{score:.3f}" if abs(score) < 10 else f"{score:.3g}"
        ax.text(column, line, text, ha="center", va="center", fontsize="x-small", color=colour)


def _outline(mask: Array) -> list[Any]:
    """The edges between cells that are in the mask and cells that are not."""
    upright = np.argwhere(np.diff(np.pad(mask, ((0, 0), (1, 1))), axis=1)) - 0.5
    level = np.argwhere(np.diff(np.pad(mask, ((1, 1), (0, 0))), axis=0)) - 0.5
    return [[(x, y), (x, y + 1)] for y, x in upright] + [[(x, y), (x + 1, y)] for y, x in level]


def _star(ax: Axes, x: float, y: float) -> None:
    ax.plot(x, y, "*", markersize=12, color="white", markeredgecolor=INK, label="best", zorder=4)
