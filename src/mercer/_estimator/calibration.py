"""From a binary problem's margin to a probability, learned on margins of samples that were held out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from sklearn.utils import check_random_state

from mercer._runtime.types import Array

FOLDS = 5
_LEAST_CHANCE = 1e-12
_LEAST_SLOPE = 1e-6
_NEWTON_STEPS = 100
_PRIOR_SAMPLES = 10


def assign_folds(labels: Array, random_state: int | np.random.RandomState | None) -> Array:
    """A stratified fold for each sample. The only sample of a class gets -1: it is never held out."""
    shuffled = check_random_state(0 if random_state is None else random_state).permutation(len(labels))
    folds = np.empty(len(labels), np.int64)
    folds[shuffled[labels[shuffled].argsort(kind="stable")]] = np.arange(len(labels)) % FOLDS
    return np.where(np.bincount(labels)[labels] > 1, folds, -1)


@dataclass(frozen=True)
class Curve:
    """The log-odds are `slope` times the margin plus `offset`, plus what is interpolated between any `knots`."""

    slope: float
    offset: float
    knots: Array | None = None
    log_odds: Array | None = None

    @classmethod
    def fit(cls, method: bool | str, margins: Array, positive: Array, weights: Array) -> Curve:
        """Both methods aim at Platt's targets, which stop short of 0 and 1 by what the class counts can support."""
        count, others = float(weights[positive].sum()), float(weights[~positive].sum())
        prior = 1 / max(1.0, len(weights) / (count + others))  # weights below one are shares, not counts
        targets = np.where(positive, (count + prior) / (count + 2 * prior), prior / (others + 2 * prior))
        centre = float(np.average(margins, weights=weights))
        spread = float(np.sqrt(np.average((margins - centre) ** 2, weights=weights))) or 1.0
        slope, offset = _platt((margins - centre) / spread, targets, weights / (count + others))
        platt = cls(slope / spread, offset - slope * centre / spread)
        if method != "isotonic":
            return platt
        tilt = _LEAST_SLOPE / spread  # keeps the margins' order within a level
        return cls(tilt, -tilt * centre, *_isotonic(margins, targets, weights, platt))

    def __call__(self, margins: Array) -> Array:
        log_odds = self.slope * margins + self.offset
        if self.knots is not None and self.log_odds is not None:
            log_odds += np.interp(margins, self.knots, self.log_odds)
        return np.asarray(log_odds)


def chances(curves: list[Curve], margins: Array) -> Array:
    log_odds = np.array([curve(line) for curve, line in zip(curves, margins, strict=True)])
    return np.asarray(np.clip(expit(log_odds), _LEAST_CHANCE, 1 - _LEAST_CHANCE))


def _platt(z: Array, targets: Array, weights: Array) -> tuple[float, float]:
    """Newton's method with backtracking (Lin, Lin and Weng, 2007). The slope stays positive, so ranks are kept."""

    def total(values: Array) -> float:
        return float(np.einsum("i,i", weights, values))

    def loss(slope: float, offset: float) -> float:
        t = slope * z + offset
        return total(np.maximum(t, 0) + np.log1p(np.exp(-np.abs(t))) - targets * t)

    share = total(targets)
    point = np.array([_LEAST_SLOPE, np.log(share / (1 - share))])
    if total((targets - share) * z) <= _LEAST_SLOPE:
        return float(point[0]), float(point[1])
    value = loss(*point)
    for _ in range(_NEWTON_STEPS):
        p = expit(point[0] * z + point[1])
        gradient, bend = np.array([total((p - targets) * z), total(p - targets)]), p * (1 - p)
        mixed = total(bend * z)
        step = -np.linalg.solve([[total(bend * z * z) + 1e-12, mixed], [mixed, total(bend) + 1e-12]], gradient)
        if -gradient @ step < 1e-13:
            break
        while (trial := loss(*point + step)) > value + 1e-4 * gradient @ step and np.abs(step).max() > 1e-12:
            step /= 2
        point, value = point + step, trial
    return max(float(point[0]), _LEAST_SLOPE), float(point[1])


def _isotonic(margins: Array, targets: Array, weights: Array, prior: Curve) -> tuple[Array, Array]:
    """The centre and the log-odds of each level of the best increasing fit."""
    from scipy.optimize import isotonic_regression

    knots, place = np.unique(margins, return_inverse=True)
    mass = np.bincount(place, weights)
    steps = isotonic_regression(np.bincount(place, weights * targets) / mass, weights=mass)
    firsts = steps.blocks[:-1]
    centres = np.add.reduceat(knots * mass, firsts) / steps.weights
    # The levels at the ends are chosen for being extreme, and may rest on a few samples. So each leans on the prior.
    extra = _PRIOR_SAMPLES * min(1.0, weights.mean())
    levels = (steps.x[firsts] * steps.weights + extra * expit(prior(centres))) / (steps.weights + extra)
    return centres, logit(isotonic_regression(levels, weights=steps.weights).x)
