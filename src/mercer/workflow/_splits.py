"""Splits that keep related rows on one side, and the future out of training."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from mercer._runtime.types import Array
from mercer.tuning._folds import Split

_FEW_VALUES = 20


@dataclass(frozen=True)
class Ties:
    """For each row: its `group`, which is never split; its `stratum`, which folds share evenly; and any `time`."""

    group: Array
    stratum: Array
    time: Array | None

    def take(self, rows: Array) -> Ties:
        return Ties(self.group[rows], self.stratum[rows], None if self.time is None else self.time[rows])

    def splits(self, folds: int, seed: int) -> list[Split]:
        """At most `folds` of them, fewer where there are too few rows, groups or times."""
        folds = max(1, min(folds, len(self.group) // 2))
        if self.time is not None:
            found = self._forward(self.time, folds)
        else:
            fold = self._deal(folds, seed)
            found = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds)]
        return [(train, test) for train, test in found if len(train) and len(test)]

    def sample(self, rows: int, seed: int) -> Array:
        """About so many random rows, with a few of even the rarest stratum."""
        order = np.random.default_rng(seed).permutation(len(self.group))
        place = pd.Series(order).groupby(self.stratum[order]).cumcount().to_numpy()
        quota = np.maximum(np.bincount(self.stratum) * rows / len(order), 10)
        return np.asarray(np.sort(order[place < quota[self.stratum[order]]]))

    def _deal(self, folds: int, seed: int) -> Array:
        """Each group, the largest first, goes to the fold with the least of its stratum."""
        _, first, group, sizes = np.unique_all(self.group)
        order = np.random.default_rng(seed).permutation(len(sizes))
        order = order[np.argsort(-sizes[order], kind="stable")]
        totals, held = [0] * folds, [[0] * folds for _ in range(self.stratum.max() + 1)]
        fold = np.empty(len(sizes), int)
        for each, size, stratum in zip(order, sizes[order].tolist(), self.stratum[first[order]].tolist(), strict=True):
            fold[each] = lightest = min(zip(held[stratum], totals, range(folds), strict=True))[2]
            held[stratum][lightest] += size
            totals[lightest] += size
        return np.asarray(fold[group])

    def _forward(self, time: Array, folds: int) -> list[Split]:
        """Each period but the first is predicted from those before it. Equal times share a period."""
        starts = np.unique(np.sort(time)[np.arange(1, folds + 1) * len(time) // (folds + 1)])
        tests = [(start, (time >= start) & (time < stop)) for start, stop in pairwise([*starts, math.inf])]
        return [
            (np.flatnonzero((time < start) & ~np.isin(self.group, self.group[test])), np.flatnonzero(test))
            for start, test in tests
        ]


def copies(inputs: pd.DataFrame) -> Array:
    """A number for each row, equal for rows with equal inputs."""
    numbers = np.zeros(len(inputs), np.int64)
    for _, column in inputs.items():
        numbers = pd.factorize(numbers * (len(inputs) + 1) + pd.factorize(column)[0] + 1)[0]
    return numbers


def must_repeat(inputs: pd.DataFrame, distinct: int) -> bool:
    """Whether the columns allow so few combinations that new rows will repeat the old ones too."""
    values = [column.nunique(dropna=False) for _, column in inputs.items()]
    return max(values) <= _FEW_VALUES and math.prod(values) <= 2 * distinct


def joined(first: Array, second: Array) -> Array:
    """The finest grouping that splits no group of either."""
    size = 2 * len(first)
    links = sp.coo_array((np.ones(len(first)), (first, len(first) + second)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][first])
