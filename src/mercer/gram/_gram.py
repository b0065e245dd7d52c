"""The Gram matrix of a training set, as the solvers see it."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mercer._runtime.blas import blas_threads
from mercer._runtime.types import Array
from mercer._tiles.source import Bound, Source, Weights
from mercer._tiles.stored import stored_source

# A value that takes fewer cycles than this is as quick to compute again as to keep and fetch.
_WORTH_KEEPING_CYCLES = 3.0


class Gram:
    """K(i, j) for the samples of `bound`, computed on demand by `threads` threads, keeping at most `budget` bytes."""

    def __init__(self, bound: Bound, threads: int, budget: float) -> None:
        self.bound, self.threads, self.budget = bound, threads if bound.native else 1, budget
        self._stored = False
        self.size = bound.size
        self.fastest: Any = np.float32 if bound.allows_float32() else np.float64
        self._sources: dict[Any, Source] = {}
        self._spaces: dict[int, Array] = {}

    def share(self, threads: int, users: int) -> Gram:
        """A Gram for one of several users that work at once. What is stored whole is shared; the budget is divided."""
        gram = Gram(self.bound, threads, self.budget / users)
        if self._stored and self.threads >= threads:
            gram._sources[self.fastest], gram._stored = self._sources[self.fastest], True
        return gram

    def source(self, real: Any) -> Source:
        if real not in self._sources:
            self._sources[real] = self.bound.source(self.bound, real, self.threads)
        return self._sources[real]

    def space(self, number: int, size: int) -> Array:
        """A solver thread's working memory. It is kept, because touching new pages costs a small fit much time."""
        if number not in self._spaces or len(self._spaces[number]) < size:
            self._spaces[number] = np.empty(size, np.uint8)
        return self._spaces[number]

    def costly(self, real: Any) -> bool:
        """Whether keeping values beats computing them again."""
        source = self.source(real)
        # Cheap parts mean few features, where a seeded start and shrinking save more than a cache does.
        worth = _WORTH_KEEPING_CYCLES * math.sqrt(source.leaves) * int(np.dtype(real).itemsize) / 4
        return not source.collapsed and source.cost > worth

    def block(self, first: Array, second: Array, real: Any = np.float64) -> Array:
        return self.source(real).block(first, second)

    def matmul(self, weights: Array, real: Any = np.float64) -> Array:
        """K @ weights, for a vector or a matrix, without storing K. Rows of zero weight cost nothing."""
        lines = np.atleast_2d(weights.T)
        used = np.flatnonzero(lines.any(axis=0))
        sums = self.source(real).combine(Weights.full(lines[:, used]), used, np.arange(self.size))
        return sums.T.reshape(weights.shape)

    def matrix(self) -> Array:
        """All of K in float64, in a new array."""
        return self.block(np.arange(self.size), np.arange(self.size))

    @contextmanager
    def operator(self, reserved: int = 0) -> Iterator[Callable[..., Array]]:
        """`multiply(lines, real)`, for many uses. K is stored if it is costly and fits beside the `reserved` bytes."""
        if self.costly(np.float64) and 8 * self.size**2 + reserved <= self.budget:
            K = self.matrix()
            yield lambda lines, real=None: lines @ K
        else:
            with blas_threads(1):  # between its calls, its threads would spin on the cores that the tiles need
                yield lambda lines, real=np.float64: self.matmul(lines.T, real).T

    def keep_all(self) -> None:
        """Store every value, if they take at most half the budget."""
        self.keep_blocks([np.arange(self.size)])

    def keep_blocks(self, members: list[Array]) -> None:
        """Store the values within each of these disjoint groups of samples, if they take at most half the budget."""
        real = self.fastest
        count = sum(len(group) ** 2 for group in members)
        if self._stored or count * np.dtype(real).itemsize > self.budget / 2:
            return
        if len(members) > 1 and not self.bound.native:
            return
        self._stored = True
        source = self.source(real)
        values = np.empty(count, real)
        starts, places = np.zeros((2, self.size), np.int64)
        labels = np.arange(self.size) + len(members)  # a sample in no group is never asked for
        used = 0
        for label, group in enumerate(members):
            size = len(group)
            source.block(group, group, out=values[used : used + size * size])
            labels[group], places[group] = label, np.arange(size)
            starts[group] = used + size * places[group]
            used += size * size
        split = (labels, source) if len(members) > 1 else None
        self._sources[real] = stored_source(values, starts, places, real, self.threads, split)
        self.budget -= values.nbytes
