"""The Python face of a source of kernel values."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime import threads as threading
from mercer._runtime.memory import CACHE_LINE, address, aligned
from mercer._runtime.team import run_job
from mercer._runtime.types import Array, Rows
from mercer._tiles.sweep import SOURCE, TASK, grain_for, sweep

_CHUNK_CYCLES = 3e4
_BRIEF_CYCLES = 2e8
_DIAGONAL_BLOCK = 128
_FLOAT32_NOISE_RANGE = 1e-5, 1e4
_FLOAT32_ERROR = 16 * 2.0**-24  # the bound on an error, for each unit of a sum's usual noise

Block = Callable[[Any, Any], Any]
"""Takes the indices of centres and of rows, and returns their matrix of values."""
Leaf = Callable[["Bound", "Bound"], Block]


@dataclass(frozen=True)
class Weights:
    """Weights on centres that come in segments, such as classes, each feeding only a few of the outputs.

    In segment s, which is centres `segments[s]` to `segments[s + 1]`, row o of `values` feeds output `places[s, o]`.
    """

    values: Array
    segments: Array
    places: Array
    n_outputs: int

    @classmethod
    def full(cls, values: Array) -> Weights:
        """Every centre feeds every output; `values` is outputs by centres."""
        outputs, centres = values.shape
        return cls(np.ascontiguousarray(values, float), np.array([0, centres]), np.arange(outputs)[None], outputs)

    def matrix(self) -> Any:
        """The sparse matrix of outputs by centres."""
        lines, centres = self.values.shape
        outputs = np.repeat(self.places, np.diff(self.segments), axis=0).ravel()
        columns = (self.values.T.ravel(), outputs, lines * np.arange(centres + 1))
        return sp.csc_array(columns, shape=(self.n_outputs, centres))

    def norms(self, scale: Array) -> Array:
        """The Euclidean norm of each output's weights, each times its centre's `scale`."""
        squares = np.zeros(self.n_outputs)
        for start, stop, places in zip(self.segments, self.segments[1:], self.places, strict=False):
            squares[places] += np.square(self.values[:, start:stop] * scale[start:stop]).sum(axis=1)
        return np.sqrt(squares)


class Source:
    """Kernel values K(centre, row) in one precision, for use by up to `threads` threads in one call at a time.

    `cost` is the rough number of CPU cycles that a value takes. `owns` keeps alive what the fields point to.
    """

    working_set = 512
    """The size of working set at which this source's fixed costs and its wasted values balance."""
    leaves = 1
    """The number of simple kernels in this one."""

    def __init__(self, real: Any, threads: int, cost: float, owns: Any, scratch_bytes: int = 0, **fields: Any) -> None:
        self.real, self.threads, self.cost = real, threads, cost
        scratch_bytes += -scratch_bytes % CACHE_LINE
        scratch = np.zeros(threads * scratch_bytes + CACHE_LINE, np.uint8)
        fields = {
            "scratch": aligned(scratch),
            "scratch_bytes": scratch_bytes,
            "chunk": int(_CHUNK_CYCLES / cost),
            **dict.fromkeys(["run", "sweep"], sweep(real) if "fill" in fields else 0),
        } | fields
        record = _record(SOURCE, fields)
        self.address, self.collapsed = address(record), "collapsed" in fields
        self._fields, self._owns = fields, (owns, scratch, record)

    def block(self, centres: Array, rows: Array, out: Array | None = None) -> Array:
        """The matrix of centres by rows, both given as int64 indices."""
        out = np.empty((len(centres), len(rows)), self.real) if out is None else out
        self._run(centres, rows, out, self.cost)
        return out

    def combine(self, weights: Weights, centres: Array, rows: Array) -> Array:
        """The weighted sums over the centres, as outputs by rows, in float64."""
        out = np.zeros((weights.n_outputs, len(rows)))
        self._run(
            centres,
            rows,
            out,
            self.cost + len(weights.values) * np.dtype(self.real).itemsize / 100,
            weights=address(weights.values),
            n_outputs=len(weights.values),
            places=address(weights.places),
            segments=address(weights.segments),
            n_segments=len(weights.places),
        )
        return out

    def check(self) -> None:
        """Raise what went wrong inside a task, where nothing can be raised."""

    @property
    def native(self) -> bool:
        """Whether tasks run without Python."""
        return True

    def _run(self, centres: Array, rows: Array, out: Array, cost: float, **fields: int) -> None:
        fields |= {"centres": address(centres), "n_centres": len(centres), "rows": address(rows)}
        task = _record(TASK, fields | {"source": self.address, "out": address(out), "stride": len(rows)})
        cycles = cost * len(centres) * len(rows)
        grain = grain_for(self._fields["chunk"], len(centres), self.collapsed and fields.get("n_outputs") == 1)
        job = (self._fields["run"], address(task), len(rows), grain)
        team = threading.team_for(cycles, self.threads)
        if self.native and cycles < _BRIEF_CYCLES:
            threading.run_briefly(team, *job)
        else:
            threading.run(team, run_job, *job, watch=self.check)
        self.check()


def _record(layout: Any, fields: dict[str, Any]) -> Array:
    return np.array(tuple(map(fields.get, layout.names, repeat(0))), layout, ndmin=1)


class Bound(ABC):
    """A kernel tied to a set of samples, with whatever can be worked out for them once."""

    size: int
    """The number of samples."""
    native = True
    """Whether values are computed without Python."""

    @abstractmethod
    def to(self, rows: Rows, real: Any, threads: int) -> Bound:
        """Other samples, prepared in precision `real` to be the rows against these centres."""

    @abstractmethod
    def source(self, rows: Bound, real: Any, threads: int) -> Source:
        """The values between these samples and `rows`, which is this object or came from its `to`."""

    @abstractmethod
    def noise(self, real: Any) -> Array:
        """For each sample, r such that the error of K(i, j) is about r_i r_j times the rounding unit of `real`."""

    def magnitude(self) -> Array:
        """For each sample, m such that |K(i, j)| is at most about m_i m_j."""
        return self.noise(np.float64)

    def allows_float32(self) -> bool:
        """Whether float32 has the range, and enough of the precision, to be worth using."""
        low, high = _FLOAT32_NOISE_RANGE
        return self.native and bool(low < self.noise(np.float32).max(initial=1e-30) < high)

    def float32_errors(self, weights: Weights) -> Array | None:
        """A bound on each weighted sum's float32 error, for a row of unit noise. None if float32 is of no use."""
        if not self.allows_float32():
            return None
        norms = weights.norms(self.noise(np.float32))
        return (_FLOAT32_ERROR * norms).astype(np.float32) if norms.min() > 1e-12 and norms.max() < 1e12 else None

    def rough_sums(self, weights: Weights, errors: Array, X: Rows, threads: int) -> tuple[Array, Array] | None:
        """The sums at other samples from float32 values, and bounds on their errors, given `float32_errors`."""
        rows = self.to(X, np.float32, threads)
        if not rows.allows_float32():
            return None
        sums = self.source(rows, np.float32, threads).combine(weights, np.arange(self.size), np.arange(rows.size))
        return sums, np.multiply.outer(errors, rows.noise(np.float32).astype(np.float32))

    def blocks(self, rows: Bound, leaf: Leaf) -> Block:
        """Whole blocks by array operations, given a way to get those of each simple kernel in this one."""
        return leaf(self, rows)

    def diagonal(self, rows: Bound | None = None) -> Array:
        """K(i, i) in float64, against these samples or against as many `rows`."""
        source = self.source(rows or self, np.float64, 1)
        parts = np.array_split(np.arange(self.size), self.size // _DIAGONAL_BLOCK + 1)
        return np.concatenate([source.block(part, part).diagonal() for part in parts])
