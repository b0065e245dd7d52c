"""The training set that a solver sees: no samples of zero weight, and identical ones merged into weights."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import scipy.sparse as sp

from mercer._runtime import threads as threading
from mercer._runtime.compiler import compiled, summing
from mercer._runtime.memory import read_only
from mercer._runtime.team import even_part
from mercer._runtime.types import Array, Rows

_BRIEF_VALUES = 3e7
_PROBE_PERIOD = 4099


@cache
def _probe() -> Array:
    return np.random.default_rng(0).uniform(1, 2, _PROBE_PERIOD)


@summing
def _moments(x: Array, pivot: float, probe: Array) -> tuple[float, float, float]:
    total = squares = key = 0.0
    for k in range(len(x)):
        total += x[k] - pivot
        squares += (x[k] - pivot) ** 2
        key += x[k] * probe[k]
    return total, squares, key


@compiled
def _survey_dense(team: int, thread: int, X: Array, probe: Array, out: Array) -> None:
    for i in even_part(team, thread, len(X)):
        out[0, i], out[1, i], out[2, i] = _moments(X[i], X[0, 0], probe)


class Survey:
    """One pass over the samples, made when first needed, that gives their variance and finds the identical ones."""

    def __init__(self, X: Rows, threads: int) -> None:
        self.X, self.threads = X, threads

    @cached_property
    def _sums(self) -> Array:
        """For each sample: the sum and the sum of squares about a common pivot, and a random projection."""
        X = self.X
        if sp.issparse(X):
            filled, out = np.flatnonzero(np.diff(X.indptr)), np.zeros((3, X.shape[0]))
            with np.errstate(over="ignore", invalid="ignore"):
                terms = X.data, X.data * X.data, X.data * _probe()[X.indices % _PROBE_PERIOD]
                out[:, filled] = [np.add.reduceat(term, X.indptr[filled]) for term in terms]
            return out
        out = np.empty((3, len(X)))
        probe = _probe() if X.shape[1] <= _PROBE_PERIOD else np.resize(_probe(), X.shape[1])
        team = threading.team_for(X.size / 2, self.threads)
        threading.run(team, _survey_dense, read_only(X), probe, out, brief=X.size < _BRIEF_VALUES)
        return out

    def variance(self, weights: Array) -> float:
        """The variance of all the values, with each sample counted by its weight."""
        count = float(weights.sum()) * self.X.shape[1]
        total, squares = np.einsum("ij,j", self._sums[:2], weights).tolist()
        return max(squares / count - (total / count) * (total / count), 0.0)

    def originals(self, target: Array | None) -> Array | None:
        """For each sample, the first that equals it and has its target. None if all differ."""
        key = self._sums[2]
        ordered = np.sort(key)
        if not np.count_nonzero(ordered[1:] == ordered[:-1]):
            return None
        everyone, target = np.arange(len(key)), np.zeros(len(key)) if target is None else target
        with np.errstate(all="ignore"):
            key = key + target / max(np.abs(target).max(), 1e-300) * (np.abs(key).mean() / np.pi or 1.0)
        order = key.argsort()
        ordered = key[order]
        runs = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        originals = np.empty_like(order)
        originals[order] = np.repeat(np.minimum.reduceat(order, runs), np.diff(runs, append=len(key)))
        copies = np.flatnonzero(originals != everyone)
        firsts = originals[copies]
        differ = (np.ravel((self.X[copies] != self.X[firsts]).sum(axis=1)) > 0) | (target[copies] != target[firsts])
        originals[copies[differ]] = copies[differ]
        return None if differ.all() else originals


@dataclass(frozen=True)
class Distinct:
    """The caller's `rows` that stand for all the others, and their merged `weights`.

    `place` is the position among them of each of the caller's rows, or is None if nothing was dropped or merged.
    """

    rows: Array
    weights: Array
    given: Array
    place: Array | None

    @classmethod
    def of(cls, weights: Array, originals: Array | None) -> Distinct:
        everyone = np.arange(len(weights))
        if originals is None and np.count_nonzero(weights) == len(weights):
            return cls(everyone, weights, weights, None)
        originals = everyone if originals is None else originals
        merged = np.bincount(originals, weights, len(weights))
        rows = np.flatnonzero(merged)
        return cls(rows, merged[rows], weights, (np.cumsum(merged > 0) - 1)[originals].clip(0))

    def take(self, values: Rows) -> Rows:
        return values if self.place is None else values[self.rows]

    def gather(self, values: Array) -> Array:
        """Sum a value of each of the caller's rows over those that were merged."""
        return values if self.place is None else np.bincount(self.place, values * (self.given > 0), len(self.rows))

    def spread(self, coef: Array, C: Array) -> Array:
        """Share each column of coefficients among its copies. Each fills up to C times its weight before the next."""
        if self.place is None:
            return coef
        out = coef.take(self.place, axis=1)
        out[:, self.given == 0] = 0
        shared = np.flatnonzero(self.given < self.weights[self.place])
        shared = shared[out[:, shared].any(axis=0)]
        shared = shared[self.place[shared].argsort(kind="stable")]
        place, weight = self.place[shared], self.given[shared]
        before = np.cumsum(weight) - weight
        before -= before[place.searchsorted(place)]
        C, amount = np.broadcast_to(C, coef.shape)[:, place], np.abs(out[:, shared])
        share = np.where(amount >= C * self.weights[place], C * weight, np.clip(amount - C * before, 0, C * weight))
        share *= share > 1e-13 * amount
        # The running sum rounds. The one copy that is partly filled makes up for that.
        filled = np.array([np.bincount(place, line)[place] for line in share])
        share += (amount - filled) * ((share > 0) & (share < C * weight))
        out[:, shared] = np.copysign(share.clip(0, C * weight), out[:, shared])
        return out
