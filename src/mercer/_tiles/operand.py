"""Samples made ready for the tiles: centred, scaled, in the working precision, and without their zeros if many.

With u = scale (x - centre), the offset of a sample is `curve` |u|^2 + `slope` . u + `level`. That gives a distance
its half-norm, and gives a dot product back what centring took away.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime import threads as threading
from mercer._runtime.compiler import compiled, inlined, summing
from mercer._runtime.memory import address, keep_alive, layout, offset, read_only
from mercer._runtime.team import even_part
from mercer._runtime.types import Array, Pointer, Rows
from mercer._tiles.formula import DOT, Formula

OPERAND = layout("values offsets starts features")

_OVERREAD = 16  # packing reads whole registers, past the last value
_SAMPLE_ROWS = 31
_SPARSE_DENSITY = 0.4
_FEWEST_SPARSE_FEATURES = 16
_WIDEST_WITHOUT_VOCABULARY = 2**20
_BRIEF_VALUES = 3e7


class Operand:
    """`values` by precision, and `offsets`. Sparse samples also have CSR's `starts` and `features`."""

    def __init__(self, size: int, width: int, reals: tuple[Any, ...], starts: Array | None = None) -> None:
        self.width, self.starts = width, starts
        count = size * width if starts is None else int(starts[-1])
        self.features = np.empty(0 if starts is None else count, np.int32)
        self.norms = np.empty(size)
        self.values = {real: np.empty((count + _OVERREAD) * (real in reals), real) for real in (np.float32, np.float64)}
        self.offsets = np.empty(size)
        self._records: dict[Any, tuple[int, Array, Array]] = {}
        self.mean_length = count / max(size, 1)

    def record(self, real: Any) -> int:
        """The address of an OPERAND that lasts as long as this object."""
        if real not in self._records:
            offsets = self.offsets if real is np.float64 else _narrowed(self.offsets)
            sparse = (0, 0) if self.starts is None else (address(self.starts), address(self.features))
            record = np.array([address(self.values[real]), address(offsets), *sparse], np.int64)
            self._records.setdefault(real, (address(record), record, offsets))  # another thread may have been first
        return self._records[real][0]


@np.errstate(over="ignore")
def _narrowed(values: Array) -> Array:
    return values.astype(np.float32)


@dataclass(frozen=True)
class Frame:
    """The coordinates in which centres and rows meet."""

    width: int
    sparse: bool
    affine: Array  # three rows: centre, scale, slope. Empty for samples that arrived sparse.
    scale: float | Array
    curve: float
    level: float
    vocabulary: Array | None = None  # of very wide data, the features in use

    @classmethod
    def around(cls, formula: Formula, X: Rows) -> Frame:
        """Centre on a median: it resists outliers, and it turns standardised one-hot columns back into zeros."""
        n, d = X.shape
        curve, level = (0.0, formula.shift / 2) if formula.metric is DOT else (0.5, 0.0)
        if sp.issparse(X) and X.nnz < _SPARSE_DENSITY * n * d and d >= _FEWEST_SPARSE_FEATURES:
            vocabulary = np.unique(X.indices) if d > _WIDEST_WITHOUT_VOCABULARY else None
            return cls(d, True, np.empty((3, 0)), formula.scale, curve, level, vocabulary)
        sample = X[:: n // _SAMPLE_ROWS + 1]
        sample = sample.toarray() if sp.issparse(sample) else sample
        affine = np.zeros((3, d))
        affine[1] = formula.scale
        if not n:
            return cls(d, False, affine, formula.scale, curve, level)
        median = np.sort(sample, axis=0)[len(sample) // 2]
        sparse = False
        if formula.metric.product and d >= _FEWEST_SPARSE_FEATURES:
            at_median, at_zero = (sample == median).sum(axis=0), (sample == 0).sum(axis=0)
            sparse = np.maximum(at_median, at_zero).sum() > (1 - _SPARSE_DENSITY) * sample.size
        if sparse:
            affine[0] = np.where(at_zero >= at_median, 0, median)
        elif formula.metric.shift_invariant:
            affine[0] = median
        if sparse and formula.metric is DOT:
            affine[2] = affine[0] * formula.scale
            level += float(affine[2] @ affine[2]) / 2
        return cls(d, bool(sparse), affine, formula.scale, curve, level)

    def lift(self, X: Rows, reals: tuple[Any, ...], threads: int) -> Operand:
        if not self.affine.size:
            return self._lift_sparse(X if sp.issparse(X) else sp.csr_array(X), reals)
        X = read_only(X.toarray() if sp.issparse(X) else X)

        def run(function: Any, *args: Any) -> None:
            team = threading.team_for(X.size, threads)
            threading.run(team, function, X, self.affine, *args, brief=X.size < _BRIEF_VALUES)

        starts = None
        if self.sparse:
            starts = np.zeros(len(X) + 1, np.int64)
            run(_count_nonzeros, starts[1:])
            np.cumsum(starts, out=starts)
        out = Operand(len(X), self.width, reals, starts)
        pattern = (np.empty(0, np.int64) if starts is None else starts, out.features)
        run(_lift_dense, self.curve, self.level, *pattern, *out.values.values(), out.norms, out.offsets)
        return out

    def _lift_sparse(self, X: Rows, reals: tuple[Any, ...]) -> Operand:
        features, width = X.indices, self.width
        if self.vocabulary is not None:
            known = np.isin(features, self.vocabulary)
            features = np.searchsorted(self.vocabulary, features)
            others, numbers = np.unique(X.indices[~known], return_inverse=True)
            features[~known] = len(self.vocabulary) + numbers
            width = len(self.vocabulary) + len(others)
        starts = X.indptr.astype(np.int64)
        out = Operand(X.shape[0], width, reals, starts)
        out.features[:] = features
        with np.errstate(over="ignore", invalid="ignore"):
            values = X.data * (self.scale if np.ndim(self.scale) == 0 else np.asarray(self.scale)[X.indices])
            for real in reals:
                out.values[real][: len(values)] = values
            out.norms[:] = np.add.reduceat(np.append(values * values, 0.0), starts[:-1])
            out.norms[starts[1:] == starts[:-1]] = 0
            out.offsets[:] = self.curve * out.norms + self.level
        return out


@compiled
def _count_nonzeros(team: int, thread: int, X: Array, affine: Array, counts: Array) -> None:
    for i in even_part(team, thread, len(X)):
        count = 0
        for k in range(X.shape[1]):
            count += (X[i, k] - affine[0, k]) * affine[1, k] != 0
        counts[i] = count


@summing
def _transform(x: Pointer, centre: Pointer, scale: Pointer, slope: Pointer, u: Pointer, d: int) -> tuple[float, float]:
    norm = lean = 0.0
    for k in range(d):
        u[k] = value = _shifted(x[k], centre[k]) * scale[k]
        norm += value * value
        lean += value * slope[k]
    return norm, lean


@inlined
def _shifted(x: float, centre: float) -> float:
    """On its own, so that the reordering of the caller's sums cannot reach it."""
    return x - centre


@compiled
def _lift_dense(
    team: int,
    thread: int,
    X: Array,
    affine: Array,
    curve: float,
    level: float,
    starts: Array,
    features: Array,
    singles: Array,
    doubles: Array,
    norms: Array,
    offsets: Array,
) -> None:
    d = X.shape[1]
    space = np.empty((2, d))
    u, packed = offset(space, 0), offset(space, d)
    centre, scale, slope = offset(affine, 0), offset(affine, d), offset(affine, 2 * d)
    for i in even_part(team, thread, len(X)):
        norms[i], lean = _transform(offset(X, i * d), centre, scale, slope, u, d)
        offsets[i] = curve * norms[i] + lean + level
        start, stop, values = i * d, (i + 1) * d, u
        if len(starts):
            start, stop, values = starts[i], starts[i + 1], packed
            used, k, kept = offset(features, start), 0, 0
            while kept < stop - start:  # no branch on the value: it would be mispredicted
                packed[kept], used[kept] = u[k], k
                kept += u[k] != 0
                k += 1
        single, double = offset(singles, start), offset(doubles, start)
        for k in range(stop - start if len(singles) else 0):
            single[k] = values[k]
        for k in range(stop - start if len(doubles) else 0):
            double[k] = values[k]
    keep_alive(space)
