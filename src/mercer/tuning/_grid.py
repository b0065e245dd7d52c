"""The settings to try: given, or chosen from the data and extended while the best is on an edge."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances

from mercer._runtime.types import Rows
from mercer.kernels import Kernel

_RATIO = 4.0
_C_STEPS, _GAMMA_STEPS = range(-1, 5), range(-3, 2)
_EPSILON_SHARES = 0.025, 0.1, 0.4
_MOST_EXTENSIONS = 3
_DISTANCE_SAMPLES = 400


class Point(NamedTuple):
    """In the order in which `GridSearchCV` would vary them. None is an axis that the model does not have."""

    C: Any = None
    epsilon: Any = None
    gamma: Any = None
    n_components: Any = None

    def params(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


def configured(model: Any, point: Point) -> Any:
    """The model, changed in place to this setting."""
    params = point.params()
    if "gamma" in params and isinstance(model.kernel, Kernel):
        params["kernel"] = model.kernel.replace(gamma=params.pop("gamma"))
    vars(model).update(params)
    return model


@dataclass(frozen=True)
class Grid:
    """`room` is how many more times each axis may grow."""

    axes: dict[str, list[Any]]
    room: dict[str, int]

    def points(self) -> list[Point]:
        return [Point(*values) for values in product(*(self.axes.get(name, [None]) for name in Point._fields))]

    def neighbours(self, point: Point) -> list[Point]:
        """The settings one step away along C or gamma, diagonals included."""
        near = {}
        for name in {"C", "gamma"} & self.axes.keys():
            values = sorted(set(self.axes[name]))
            at = values.index(getattr(point, name))
            near[name] = values[max(at - 1, 0) : at + 2]
        others = (point._replace(**dict(zip(near, values, strict=True))) for values in product(*near.values()))
        return [other for other in others if other != point]

    def extended(self, best: Point, means: dict[Point, float]) -> Grid | None:
        """One step further on each axis where the best is on the edge, and better than the setting inside it."""
        axes, room = dict(self.axes), dict(self.room)
        for name in [name for name in room if room[name]]:
            values, here = axes[name], getattr(best, name)
            if here == values[-1] and means[best] > means[best._replace(**{name: values[-2]})]:
                axes[name], room[name] = [*values, here * _RATIO], room[name] - 1
            elif here == values[0] and means[best] > means[best._replace(**{name: values[1]})]:
                axes[name], room[name] = [here / _RATIO, *values], room[name] - 1
        return None if room == self.room else replace(self, axes=axes, room=room)


def make_grid(given: dict[str, Any], gamma: float | None, spread: float | None) -> Grid:
    """Fill in what is not `given`, around a natural `gamma`, if any, and a regression target's `spread`."""
    axes = {name: np.ravel(values).tolist() for name, values in given.items() if values is not None}
    chosen = {"C": [(spread or 1.0) * _RATIO**step for step in _C_STEPS]}
    if gamma is not None:
        chosen["gamma"] = [gamma * _RATIO**step for step in _GAMMA_STEPS]
    room = dict.fromkeys(chosen.keys() - axes.keys(), _MOST_EXTENSIONS)
    if spread is not None:
        chosen["epsilon"] = [0.1] if "C" in axes else [spread * share for share in _EPSILON_SHARES]
    return Grid(chosen | axes, room)


def natural_gamma(X: Rows, kernel: str) -> float:
    """Two over the median of what gamma multiplies, between distinct samples."""
    sample = X[:: X.shape[0] // _DISTANCE_SAMPLES + 1]
    if kernel in ("laplacian", "chi2"):
        distances = pairwise_distances(sample, metric="manhattan")
    else:
        distances = pairwise_distances(sample - sample[0] if isinstance(sample, np.ndarray) else sample) ** 2
    distances = distances[distances > 1e-12 * distances.max()]
    return float(2 / np.median(distances)) if len(distances) else 1.0
