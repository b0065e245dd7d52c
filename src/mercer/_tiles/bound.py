"""A formula tied to samples: the choice of tile, and what rounding will do to its values."""

from functools import cached_property
from typing import Any

import numpy as np

from mercer._runtime.memory import address
from mercer._runtime.types import Array, Rows
from mercer._runtime.vectors import REGISTER_BYTES
from mercer._tiles import dense, sparse
from mercer._tiles.formula import DOT, EXACT_HALF_SQUARE, HALF_SQUARE, Formula, Metric
from mercer._tiles.linear import collapser
from mercer._tiles.operand import Frame, Operand
from mercer._tiles.source import Bound, Source

# Expanding |u - v|^2 loses digits in proportion to |u|^2. Differences cost dense tiles little and sparse ones much.
_LARGEST_EXPANDED_NORM = 2e5
_LARGEST_MEAN_DENSE_NORM = 200
_LARGEST_NOISE = 1e140
_PROFILE_CYCLES = 5


def check_range(name: str, noise: Array) -> None:
    if not noise.max(initial=0) < _LARGEST_NOISE:
        raise ValueError(
            f"The {name} kernel overflows float64 on these samples. Scale the features, or lower its parameters."
        )


class BoundFormula(Bound):
    def __init__(self, formula: Formula, frame: Frame, operand: Operand, metric: Metric) -> None:
        self.formula, self.frame, self.operand, self.metric = formula, frame, operand, metric
        self.size = len(operand.norms)
        if metric is DOT:
            check_range(formula.name, self._dot_noise)

    @classmethod
    def of(cls, formula: Formula, X: Rows, threads: int) -> BoundFormula:
        if np.ndim(formula.scale) and np.size(formula.scale) != X.shape[1]:
            raise ValueError(
                f"The {formula.name} kernel has {np.size(formula.scale)} scales, but X has {X.shape[1]} features."
            )
        frame = Frame.around(formula, X)
        operand = frame.lift(X, (np.float32, np.float64), threads)
        norms, metric = operand.norms, formula.metric
        if metric is HALF_SQUARE and not (
            norms.max(initial=0) < _LARGEST_EXPANDED_NORM
            and (frame.sparse or norms.sum() <= _LARGEST_MEAN_DENSE_NORM * len(norms))
        ):
            metric = EXACT_HALF_SQUARE
        return cls(formula, frame, operand, metric)

    def to(self, rows: Rows, real: Any, threads: int) -> Bound:
        return BoundFormula(self.formula, self.frame, self.frame.lift(rows, (real,), threads), self.metric)

    def source(self, rows: Bound, real: Any, threads: int) -> Source:
        assert isinstance(rows, BoundFormula)
        mine, theirs = self.operand, rows.operand
        width = max(mine.width, theirs.width)
        storage: Any
        if theirs.starts is None:
            storage, scratch, cycles = dense, dense.scratch_bytes(width), width / 2
        else:
            longest = int(np.diff(theirs.starts).max(initial=0))
            storage, scratch = sparse, sparse.scratch_bytes(width, longest)
            cycles = mine.mean_length if self.metric.product else min(width, 64 * theirs.mean_length)
        lines = np.zeros(threads * width) if self.formula.linear else None
        collapsed = {} if lines is None else {"run": collapser(real), "collapsed": address(lines)}
        return Source(
            real,
            threads,
            (cycles + _PROFILE_CYCLES) * np.dtype(real).itemsize / REGISTER_BYTES,
            (mine, theirs, lines),
            scratch,
            pack=storage.packer(real),
            fill=storage.filler(real, self.metric, self.formula.profile),
            centres=mine.record(real),
            rows=theirs.record(real),
            width=width,
            band=sparse.band(width, mine.mean_length),
            crowded=sparse.crowded(width, theirs.mean_length),
            shape=self.formula.shape,
            **collapsed,
        )

    def noise(self, real: Any) -> Array:
        if self.metric is DOT:
            return self._dot_noise
        if self.metric is HALF_SQUARE:
            return self._expanded_noise
        if real is np.float64 or self.formula.exact_inputs:
            return self.magnitude()
        return np.asarray(np.sqrt(1 + np.sqrt(self.operand.norms)))

    def magnitude(self) -> Array:
        if self.metric is DOT:
            with np.errstate(all="ignore"):
                return np.asarray(np.sqrt(np.abs(self.formula.profile(self._reach, self.formula.shape))))
        return np.full(self.size, np.sqrt(np.abs(self.formula.profile(np.zeros(1), self.formula.shape))))

    @property
    def _reach(self) -> Array:
        """A bound on each sample's dot product with itself."""
        return np.asarray(self.operand.norms + 2 * np.abs(self.operand.offsets))

    @cached_property
    def _expanded_noise(self) -> Array:
        return np.sqrt(1 + 1.5 * self.operand.norms)

    @cached_property
    def _dot_noise(self) -> Array:
        """The profile's size at a sample's own dot product t, plus t times its slope there and at zero."""
        with np.errstate(all="ignore"):
            t, step = self._reach, 0.01
            values = self.formula.profile(np.concatenate([t, t * (1 + step), [0, step]]), self.formula.shape)
            here, beyond = values[: len(t)], values[len(t) : -2]
            slopes = (np.abs(beyond - here) + t * abs(values[-1] - values[-2])) / step
            return np.asarray(np.sqrt(np.abs(here) + slopes))
