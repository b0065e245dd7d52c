"""Several classes from binary problems: one for each pair of classes, or one for each class against the rest."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from mercer._runtime.compiler import compiled
from mercer._runtime.types import Array
from mercer._tiles.source import Weights


@dataclass(frozen=True)
class Scheme:
    """Problem p favours class `positive[p]` over `negative[p]`, which is -1 for all the rest.

    Two classes make one problem, which favours the second. Methods take margins as problems by rows.
    """

    n_classes: int
    pairwise: bool
    positive: Array
    negative: Array

    @cached_property
    def places(self) -> Array:
        """For each class, the problems that its samples take part in, in the order of the rows of `dual_coef_`."""
        k, problems = self.n_classes, np.arange(len(self.positive))
        if not self.pairwise:
            return np.tile(problems, (k, 1))
        table = np.empty((k, k), np.int64)
        table[self.positive, self.negative] = table[self.negative, self.positive] = problems
        return table[~np.eye(k, dtype=bool)].reshape(k, k - 1)

    def weights(self, coef: Array, counts: Array) -> Weights:
        """From `dual_coef_`, whose columns are in order of class, with this many of each."""
        if not self.pairwise:
            return Weights.full(coef)
        segments = np.append(0, np.cumsum(counts, dtype=np.int64))
        return Weights(np.ascontiguousarray(coef), segments, self.places, len(self.positive))

    def scores(self, margins: Array) -> Array:
        """A score for each row and class: its votes, plus less than a half that grows with its summed margins."""
        if not self.pairwise:
            return margins.T
        votes, sums = self._tally(margins)
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1))).T

    def winners(self, margins: Array, error: Array | None, break_ties: bool = True) -> tuple[Array, Array]:
        """Each row's class, and the rows where margins that are off by `error` might have changed it."""
        if self.n_classes == 2:
            doubtful = np.empty(0, int) if error is None else np.flatnonzero(np.abs(margins[0]) <= error[0])
            return (margins[0] > 0 if break_ties else margins[0] >= 0).view(np.uint8), doubtful
        if error is None:
            scores = self.scores(margins) if break_ties or not self.pairwise else self._tally(margins)[0].T
            return scores.argmax(axis=1), np.empty(0, int)
        if not self.pairwise:
            best, rows = margins.argmax(axis=0), np.arange(margins.shape[1])
            return best, np.flatnonzero((margins + error >= margins[best, rows] - error[best, rows]).sum(axis=0) > 1)
        sure = np.zeros((self.n_classes, margins.shape[1]), np.int32)
        _count_sure_wins(margins, error, self.positive, self.negative, sure)
        return sure.argmax(axis=0), np.flatnonzero(sure.max(axis=0) < self.n_classes - 1)

    def _tally(self, margins: Array) -> Array:
        tally = np.zeros((2, self.n_classes, margins.shape[1]))
        _count_votes(np.ascontiguousarray(margins), self.positive, self.negative, tally[0], tally[1])
        return tally

    def probabilities(self, chances: Array) -> Array:
        """Rows by classes, from each problem's chance of its positive side."""
        if self.n_classes == 2:
            return np.column_stack([1 - chances[0], chances[0]])
        if not self.pairwise:
            return np.asarray(chances / chances.sum(axis=0)).T
        step = 2**20 // self.n_classes**2 + 1
        return np.concatenate([self._couple(chances[:, at : at + step].T) for at in range(0, chances.shape[1], step)])

    def _couple(self, chances: Array) -> Array:
        """The p that minimises the sum of (r_ji p_i - r_ij p_j)^2 (Wu, Lin and Weng, JMLR 5, 2004, method 2)."""
        k = self.n_classes
        r = np.zeros((len(chances), k, k))
        r[:, self.positive, self.negative], r[:, self.negative, self.positive] = chances, 1 - chances
        # Adding 11' makes the form definite and changes nothing where p sums to one.
        Q = 1 - r * r.transpose(0, 2, 1)
        Q[:, range(k), range(k)] += np.square(r).sum(axis=1)
        p = np.maximum(np.linalg.solve(Q, np.ones((len(r), k, 1)))[:, :, 0], 1e-16)
        return np.asarray(p / p.sum(axis=1, keepdims=True))


@cache
def scheme_for(n_classes: int, pairwise: bool) -> Scheme:
    if n_classes == 2:
        return Scheme(2, False, np.array([1]), np.array([0]))
    if pairwise:
        return Scheme(n_classes, True, *map(np.ascontiguousarray, np.triu_indices(n_classes, 1)))
    return Scheme(n_classes, False, np.arange(n_classes), np.full(n_classes, -1))


@compiled
def _count_votes(margins: Array, positive: Array, negative: Array, votes: Array, sums: Array) -> None:
    for p in range(len(margins)):
        first, second = positive[p], negative[p]
        for i in range(margins.shape[1]):
            votes[first, i] += margins[p, i] > 0
            votes[second, i] += margins[p, i] <= 0
            sums[first, i] += margins[p, i]
            sums[second, i] -= margins[p, i]


@compiled
def _count_sure_wins(margins: Array, error: Array, positive: Array, negative: Array, wins: Array) -> None:
    for p in range(len(margins)):
        first, second = wins[positive[p]], wins[negative[p]]
        for i in range(margins.shape[1]):
            first[i] += margins[p, i] > error[p, i]
        for i in range(margins.shape[1]):
            second[i] += margins[p, i] < -error[p, i]
