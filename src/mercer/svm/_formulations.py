"""Each SVM as an instance of the dual problem in `solvers.dual`.

A model is f = K coef + intercept. All functions take many problems at once, and a guess at their coefficients.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mercer._runtime.types import Array, Rows
from mercer.gram import Gram
from mercer.solvers.dual import Batch, Settings, Solution, Start, Status, solve
from mercer.svm._linear_start import solve_linear

_MOST_TIGHTENINGS = 12
_TIGHTENING = 1e-3
_RESOLUTION = 1e-13
_IMBALANCE = 1e-10


@dataclass(frozen=True)
class Problems:
    """Laid end to end: the samples' Gram rows, targets (signs for classes) and weights. Weight 0 holds one out."""

    starts: Array
    rows: Array
    target: Array
    weight: Array

    @classmethod
    def single(cls, target: Array, weight: Array) -> Problems:
        return cls(np.array([0, len(weight)]), np.arange(len(weight)), target, weight)

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(self.starts[1:] - self.starts[:-1])

    def total(self, values: Array) -> Array:
        """Sum a value of each sample within each problem."""
        return np.add.reduceat(values, self.starts[:-1])

    def each(self, values: Array) -> Array:
        """Give each sample its problem's value."""
        return values.repeat(self.sizes)

    def held_out(self, masks: Array) -> Problems:
        """A copy of all the problems for each mask, whose samples are held out of that copy."""
        starts = np.append(0, np.cumsum(np.tile(self.sizes, len(masks))))
        weight = np.where(masks, 0.0, self.weight).ravel()
        return Problems(starts, np.tile(self.rows, len(masks)), np.tile(self.target, len(masks)), weight)


@dataclass(frozen=True)
class Solver:
    """For the linear kernel, `samples` are those of the Gram, which are the true ones less any `centre`."""

    gram: Gram
    tol: float
    settings: Settings
    samples: Rows | None = None
    centre: Array | None = None

    def __call__(self, batch: Batch, scale: Array, guess: Start | None) -> Solution:
        """The tolerance shrinks with a problem's own scale, where that is below 1."""
        return self.solve(batch, self.tol * np.minimum(scale, 1), guess)

    def solve(self, batch: Batch, tol: Array, guess: Start | None) -> Solution:
        if self.samples is None:
            return solve(self.gram, batch, tol, self.settings, guess)
        if self.centre is None:
            return solve_linear(self.gram, self.samples, batch, tol, self.settings, guess)
        found = solve_linear(self.gram, self.samples, batch, tol, self.settings, guess and Start(guess.beta))
        shift = np.add.reduceat(
            found.beta * np.einsum("ij,j", self.samples, self.centre)[batch.rows], batch.starts[:-1]
        )
        pull = found.pull + np.repeat(shift, np.diff(batch.starts))
        return replace(found, pull=pull, bias=(found.bias[0] - shift, found.bias[1] - shift))


@dataclass(frozen=True)
class Fit:
    """`coef` and `pull`, which is K coef, have an entry for each sample, and the rest have one for each problem.

    `C` is the bound on a coefficient of unit weight; for a classifier, the soft margin with that C has this solution.
    """

    coef: Array
    pull: Array
    intercept: Array
    C: Array
    solution: Solution

    def summary(self) -> Fit:
        """Without the arrays that grow with the samples."""
        nothing = np.empty(0)
        found = self.solution
        brief = Solution(nothing, nothing, found.bias, found.violation, found.steps, found.status)
        return Fit(nothing, nothing, self.intercept, self.C, brief)


def soft_margin(solver: Solver, problems: Problems, guess: Start | None, C: float | Array) -> Fit:
    """0 <= y coef <= C w, with the linear term y."""
    size = problems.weight * (problems.each(C) if isinstance(C, np.ndarray) else C)
    box = size * problems.target
    batch = Batch(problems.starts, problems.rows, problems.target, np.minimum(box, 0), np.maximum(box, 0))
    found = solver(batch, problems.total(size), guess)
    return Fit(found.beta, found.pull, found.bias[0], np.zeros(len(found.steps)) + C, found)


def nu_margin(solver: Solver, problems: Problems, guess: Start | None, nu: float) -> Fit:
    """0 <= y coef <= w, each class sums to nu W / 2, and there is no linear term."""
    return _nearest_points(solver, problems, guess, problems.weight, nu * problems.total(problems.weight) / 2, 1.0)


def hard_margin(solver: Solver, problems: Problems, guess: Start | None) -> Fit:
    """Each class sums to 1, so the upper bound never binds."""
    fit = _nearest_points(solver, problems, guess, 2.0 * (problems.weight > 0), np.ones(len(problems.sizes)), np.inf)
    return replace(fit, C=2 * np.maximum.reduceat(np.abs(fit.coef) / problems.weight, problems.starts[:-1]))


def _nearest_points(
    solver: Solver, problems: Problems, guess: Start | None, size: Array, total: Array, largest_scale: float
) -> Fit:
    """The nearest points of the classes' (reduced) convex hulls, rescaled so that the margin is at f = +-1.

    Before that it is at +-r. The tolerance is relative to r, which is known only as the solution nears. Where
    the hulls touch, as far as float64 can tell, C is 0 and the model is a constant that favours the heavier class.
    """
    box, groups = size * problems.target, (problems.target < 0).astype(np.int64)
    limits = np.minimum(box, 0), np.maximum(box, 0)
    batch = Batch(problems.starts, problems.rows, np.zeros(len(box)), *limits, groups, np.outer(total, [1, -1]))
    if guess is not None:
        guess = Start(guess.beta * problems.each(2 * total / np.maximum(problems.total(np.abs(guess.beta)), 1e-300)))
    noise = solver.gram.bound.noise(np.float64)[problems.rows]
    tol = solver.tol * np.minimum(total * problems.total(noise**2) / problems.sizes, largest_scale)
    settings, steps = solver.settings, np.zeros(len(total), np.int64)
    for _ in range(_MOST_TIGHTENINGS):
        found = replace(solver, settings=settings).solve(batch, np.maximum(tol, 1e-300), guess)
        steps += found.steps
        r = (found.bias[1] - found.bias[0]) / 2
        floor = (
            _RESOLUTION * np.sqrt(problems.total((found.beta * noise) ** 2)) * problems.total(noise) / problems.sizes
        )
        wanted = solver.tol * np.minimum(r, largest_scale)
        if not np.any((found.violation > wanted) & (found.status == Status.CONVERGED) & (tol > floor)):
            break
        tol, guess = np.minimum(tol, np.maximum(0.8 * wanted, _TIGHTENING * tol)), Start(found.beta)
        if settings.max_steps is not None:
            settings = replace(settings, max_steps=max(0, settings.max_steps - int(found.steps.max())))
    cut_short = (found.status == Status.STOPPED) | (
        (found.status == Status.STEP_LIMIT) & (settings.max_steps is not None)
    )
    r = np.where(cut_short, np.maximum(r, problems.total(found.beta * found.pull) / (2 * total)), r)
    r = np.where(cut_short & ~(r > floor), total, r)  # too early to know, so any scale will do
    apart = cut_short | (r > np.maximum(floor, found.violation))
    C = apart / np.where(apart, r, 1)
    converged = (found.violation * C <= solver.tol) & (found.status != Status.STOPPED)
    status = np.where(converged, Status.CONVERGED, np.maximum(found.status, Status.ROUNDING))
    found = replace(found, violation=found.violation * C, steps=steps, status=status)
    majority = problems.total(problems.weight * problems.target) / problems.total(problems.weight)
    intercept = np.where(apart, C * (found.bias[0] + found.bias[1]) / 2, majority)
    return Fit(found.beta * problems.each(C), found.pull * problems.each(C), intercept, C, found)


def one_class(solver: Solver, problems: Problems, guess: Start | None, nu: float) -> Fit:
    """0 <= coef <= w, summing to nu W. The intercept is raised by the tolerance, so the margin counts as inside."""
    total, zeros = nu * problems.total(problems.weight), np.zeros(len(problems.rows))
    scale = total * np.mean(solver.gram.bound.noise(np.float64) ** 2).clip(1e-200, 1)
    found = solver(
        Batch(problems.starts, problems.rows, zeros, zeros, problems.weight, None, total[:, None]), scale, guess
    )
    return Fit(found.beta, found.pull, found.bias[0] + solver.tol * np.minimum(scale, 1), np.ones(len(total)), found)


def tube(solver: Solver, problems: Problems, guess: Start | None, C: float | Array, epsilon: float) -> Fit:
    """coef is the sum of a variable in [0, C w] with the linear term y - epsilon, and its negative twin."""
    return _twins(solver, problems, guess, C, epsilon, None)


def nu_tube(solver: Solver, problems: Problems, guess: Start | None, C: float | Array, nu: float) -> Fit:
    """Each sign's variables sum to C nu W / 2, and the tube's width is the gap between their biases."""
    return _twins(solver, problems, guess, C, 0.0, np.outer(C * nu * problems.total(problems.weight) / 2, [1, -1]))


def _twins(
    solver: Solver, problems: Problems, guess: Start | None, C: float | Array, epsilon: float, totals: Array | None
) -> Fit:
    def interleave(first: Array | float, second: Array | float) -> Array:
        both = np.empty(2 * len(problems.rows), np.result_type(first, second))
        both[::2], both[1::2] = first, second
        return both

    C, weight = np.full(len(problems.sizes), C, float), problems.weight
    mean = problems.total(weight * problems.target) / problems.total(weight)
    y, box = problems.target - problems.each(mean), weight * problems.each(C)
    spread = np.sqrt(problems.total(weight * y * y) / problems.total(weight))
    rows, groups = np.repeat(problems.rows, 2), None if totals is None else interleave(0, 1)
    linear = interleave(y - epsilon, y + epsilon)
    batch = Batch(2 * problems.starts, rows, linear, interleave(0.0, -box), interleave(box, 0.0), groups, totals)
    if guess is not None:
        beta = interleave(np.maximum(guess.beta, 0), np.minimum(guess.beta, 0))
        guess = Start(beta, None if guess.pull is None else np.repeat(guess.pull, 2))
    found = solver(batch, np.where(spread > 1e-12 * np.abs(mean), spread, 1), guess)
    coef = found.beta[::2] + found.beta[1::2]
    if totals is not None:  # twins far larger than their sum leave their rounding in it
        free, excess = np.abs(coef) * (np.abs(coef) < box / 2), problems.total(coef)
        excess *= np.abs(excess) > _IMBALANCE * problems.total(np.abs(coef))
        coef -= free * problems.each(excess / np.maximum(problems.total(free), 1e3 * np.abs(excess) + 1e-300))
    return Fit(coef, found.pull[::2], (found.bias[0] + found.bias[1]) / 2 + mean, C, found)
