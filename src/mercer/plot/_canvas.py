"""The look that all the pictures share, and the only import of Matplotlib."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from mercer._runtime.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    type Axes = Any

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, ORANGE, INK = "#0072b2", "#d55e00", "#222222"
_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777", "#f0e442")
_MARKS = {
    "ring": {"marker": "o", "facecolors": "none", "edgecolors": INK, "linewidths": 1.2},
    "square": {"marker": "s", "facecolors": "none", "edgecolors": "#666666", "linewidths": 0.7},
    "cross": {"marker": "x", "color": INK, "linewidths": 1.1},
}


def matplotlib(module: str) -> Any:
    try:
        return import_module(f"matplotlib.{module}")
    except ModuleNotFoundError as error:
        raise ImportError("mercer.plot needs Matplotlib. Install it with: pip install matplotlib") from error


def axes(ax: Axes | None) -> Axes:
    return matplotlib("pyplot").subplots(layout="constrained")[1] if ax is None else ax


def colours(count: int) -> list[Any]:
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    return list(matplotlib("cm").turbo(np.linspace(0.05, 0.95, count)))


def literal(name: Any) -> str:
    """A name that shows as it is: a dollar would start mathtext, and a legend drops what starts with an underscore."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def dot_size(count: int) -> float:
    return float(np.clip(4000 / count, 3, 18))


def dots(ax: Axes, points: Array, colour: Any, label: str, size: float) -> None:
    ax.scatter(points[:, 0], points[:, 1], s=size, color=colour, linewidths=0, label=label, zorder=3)


def mark(ax: Axes, points: Array, style: str, label: str, size: float) -> None:
    """Draw attention to dots of that size, if there are any."""
    if len(points):
        area, options = 3.5 * size, dict[str, Any](_MARKS[style])
        ax.scatter(points[:, 0], points[:, 1], s=area, label=label, zorder=2.9, **options)


def finish(ax: Axes, xlabel: Any, ylabel: Any, place: Any = "best", *, columns: int = 1) -> Axes:
    ax.set(xlabel=literal(xlabel), ylabel=literal(ylabel))
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=place, ncols=columns, fontsize="small", framealpha=0.9, edgecolor="#cccccc")
    return ax
