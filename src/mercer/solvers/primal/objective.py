"""The losses and penalties of the linear models."""

import math
from dataclasses import dataclass

import numpy as np

from mercer._runtime.compiler import compiled, summing
from mercer._runtime.types import Array


@dataclass(frozen=True)
class Loss:
    """A function of e, by which the residual exceeds `epsilon`, that has the derivative min(`slope` e, `cap`).

    So C e^2 has slope 2 C and no cap, and C e has the cap C and an infinite slope. Problem p is class `problems[p]`
    against the rest, where only a residual short of the margin counts and that class's weights are times `boost[p]`;
    or, without `boost`, it is regression on line `problems[p]` of the targets.
    """

    slope: float
    cap: float
    problems: Array
    boost: Array | None = None
    epsilon: float = 0.0

    @property
    def smooth(self) -> bool:
        return self.slope < math.inf

    def part(self, chosen: slice) -> Loss:
        boost = None if self.boost is None else self.boost[chosen]
        return Loss(self.slope, self.cap, self.problems[chosen], boost, self.epsilon)

    def sides(self, problem: int, target: Array, weight: Array) -> tuple[Array, Array, Array]:
        """One problem's targets, and each sample's weight for a residual below and above zero."""
        if self.boost is None:
            return target[self.problems[problem]], weight, weight
        positive = target[0] == self.problems[problem]
        return np.where(positive, 1.0, -1.0), weight * ~positive, weight * positive * self.boost[problem]

    def felt(self, F: Array, errors: Array, target: Array) -> Array:
        """The samples that might have a loss. The lines of F, known to within `errors`, go round the problems."""
        problems = np.resize(self.problems, len(F))
        if self.boost is None:
            excess = np.abs(target[problems] - F)
        else:
            excess = 1 - np.where(target[0] == problems[:, None], F, -F)
        return np.flatnonzero((excess + errors >= self.epsilon).any(axis=0))

    def respond(self, F: Array, target: Array, weight: Array) -> tuple[Array, Array, Array]:
        """For a smooth loss at the values F: each problem's total, and minus its first and its second derivatives."""
        totals, (pull, bend) = np.empty(len(F)), np.empty((2, *F.shape))
        for p, f in enumerate(F):
            goal, boost = (target[self.problems[p]], 0.0) if self.boost is None else (target[0], self.boost[p])
            label = -1.0 if self.boost is None else float(self.problems[p])
            totals[p] = _respond(f, goal, weight, label, boost, self.slope, self.cap, self.epsilon, pull[p], bend[p])
        return totals, pull, bend


@summing
def _respond_all(
    f: Array,
    y: Array,
    w: Array,
    label: float,
    boost: float,
    slope: float,
    cap: float,
    tube: float,
    pull: Array,
    bend: Array,
) -> float:
    total = 0.0
    for i in range(len(f)):
        side = (1.0 if y[i] > f[i] else -1.0) if label < 0 else 1.0 if y[i] == label else -1.0
        excess = side * ((y[i] if label < 0 else side) - f[i]) - tube
        weight = w[i] * boost if y[i] == label and label >= 0 else w[i]
        force = min(max(slope * excess, 0.0), cap)
        total += weight * force * (excess - force / (2 * slope))
        pull[i] = weight * force * side
        bend[i] = weight * slope if (excess >= 0) & (force < cap) else 0.0
    return total


@compiled
def _respond(
    f: Array,
    y: Array,
    w: Array,
    label: float,
    boost: float,
    slope: float,
    cap: float,
    tube: float,
    pull: Array,
    bend: Array,
) -> float:
    return _respond_all(f, y, w, label, boost, slope, cap, tube, pull, bend)


@dataclass(frozen=True)
class Penalty:
    """w' `matrix` w / 2, or |w|^2 / 2 without one, plus `intercept` b^2 / 2. If `sparse`, the L1 form of the same.

    An `intercept` of 0 leaves b free, and infinity holds it at 0.
    """

    intercept: float = 0.0
    matrix: Array | None = None
    sparse: bool = False

    def diagonal(self, width: int) -> Array:
        """Each coefficient's strength, where there is no matrix."""
        last = 0.0 if self.intercept == math.inf else self.intercept
        return np.append(np.ones(width), math.sqrt(last) if self.sparse else last)

    def gradient(self, W: Array) -> Array:
        """Of the smooth part."""
        G = W * self.diagonal(W.shape[1] - 1) * (not self.sparse)
        if self.matrix is not None:
            G[:, :-1] = W[:, :-1] @ self.matrix
        return np.asarray(G)

    def value(self, W: Array) -> Array:
        terms = np.abs(W) * self.diagonal(W.shape[1] - 1) if self.sparse else W * self.gradient(W) / 2
        return np.asarray(terms.sum(axis=1))


@dataclass(frozen=True)
class Minimum:
    """`W` has a line for each problem, and `steps` is the most that any of them took."""

    W: Array
    steps: int
    converged: bool

    @classmethod
    def join(cls, parts: list[Minimum]) -> Minimum:
        return cls(
            np.vstack([part.W for part in parts]),
            max(part.steps for part in parts),
            all(part.converged for part in parts),
        )


@dataclass(frozen=True)
class Limits:
    """A solver ends when the objective is within `tol` squared of its least, relatively, or after `steps`."""

    tol: float
    steps: int
