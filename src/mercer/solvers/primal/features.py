"""The features of a block of samples, which need never exist as a matrix."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numba.extending import get_cython_function_address
from scipy.linalg import lapack, solve_triangular

from mercer._runtime.compiler import compiled
from mercer._runtime.memory import address
from mercer._runtime.types import Array, Rows
from mercer._tiles.source import Bound, Source, Weights
from mercer.gram.device import DeviceSource
from mercer.kernels import Kernel
from mercer.kernels._samples import as_rows, dense

_TAKEN_VALUES = 2**15
_FEWEST_TAKEN_ROWS = 384


class Features(ABC):
    """Phi, with a row for each sample."""

    width: int

    @abstractmethod
    def times(self, W: Array) -> Array:
        """W Phi'"""

    @abstractmethod
    def back(self, B: Array) -> Array:
        """B Phi"""

    @abstractmethod
    def take(self, rows: Array) -> Rows:
        """A copy of these rows of Phi."""

    def roughly(self, W: Array, rows: slice) -> tuple[Array, Array] | None:
        """W Phi' on these rows and bounds on its errors, if that is much quicker than `times`."""
        return None

    def part(self, rows: Array) -> Features:
        return Plain(self.take(rows))

    def add_squares(self, H: Array, weights: Array) -> None:
        """With Z = [Phi, 1], add Z' diag(weights) Z to the lower triangle of H. Weights of zero cost nothing."""
        step = max(_FEWEST_TAKEN_ROWS, _TAKEN_VALUES // self.width)
        for sign in (1.0, -1.0):
            chosen = np.flatnonzero(sign * weights > 0)
            for first in range(0, len(chosen), step):
                roots = np.sqrt(sign * weights[rows := chosen[first : first + step]])
                Z = self.take(rows)
                Z *= roots[:, None]
                _add_product(H, sign, Z)
                H[-1, :-1] += sign * (roots @ Z)
        H[-1, -1] += weights.sum()

    def squares(self, B: Array) -> Array:
        """B times the squares of Phi."""
        out, used = np.zeros((len(B), self.width)), np.flatnonzero(B.any(axis=0))
        for rows in np.array_split(used, len(used) // _FEWEST_TAKEN_ROWS + 1):
            out += B[:, rows] @ np.square(self.take(rows))
        return out


class Plain(Features):
    """The samples themselves, less any `centre`."""

    def __init__(self, X: Rows, centre: Array | None = None) -> None:
        self.X = X.astype(np.float64, copy=False) if centre is None else X - centre
        self.width = X.shape[1]

    def times(self, W: Array) -> Array:
        if sp.issparse(self.X) or len(W) < 4:
            return np.ascontiguousarray((self.X @ W.T).T) if len(W) >= 4 else np.array([self.X @ w for w in W])
        return np.asarray(W @ self.X.T)

    def back(self, B: Array) -> Array:
        return np.asarray(B @ self.X)

    def take(self, rows: Array) -> Rows:
        return self.X.take(rows, axis=0) if self.X.flags.c_contiguous else np.ascontiguousarray(self.X[rows])

    def add_squares(self, H: Array, weights: Array) -> None:
        if sp.issparse(self.X):
            _add_sparse_squares(H, weights, *flat_rows(self.X))
        else:
            super().add_squares(H, weights)

    def squares(self, B: Array) -> Array:
        return np.asarray(B @ self.X.power(2)) if sp.issparse(self.X) else super().squares(B)


class KernelValues(Features):
    """Phi = K(X, landmarks), through tiles."""

    def __init__(self, X: Rows, landmarks: Bound, threads: int = 1) -> None:
        self.X, self.landmarks, self.threads, self.width = as_rows(X), landmarks, threads, landmarks.size
        self._all = np.arange(self.width)

    @cached_property
    def _rows(self) -> Bound:
        return self.landmarks.to(self.X, np.float64, self.threads)

    @cached_property
    def _backward(self) -> Source:
        return self._rows.source(self.landmarks, np.float64, 1)

    def times(self, W: Array) -> Array:
        if not W.any():
            return np.zeros((len(W), self._rows.size))
        source = self.landmarks.source(self._rows, np.float64, 1)
        return source.combine(Weights.full(W), self._all, np.arange(self._rows.size))

    def roughly(self, W: Array, rows: slice) -> tuple[Array, Array] | None:
        errors = self.landmarks.float32_errors(weights := Weights.full(W)) if self.landmarks.native else None
        return None if errors is None else self.landmarks.rough_sums(weights, errors, as_rows(self.X[rows]), 1)

    def part(self, rows: Array) -> Features:
        return KernelValues(self.X[rows], self.landmarks)

    def back(self, B: Array) -> Array:
        used = np.flatnonzero(B.any(axis=0))
        return self._backward.combine(Weights.full(B[:, used]), used, self._all)

    def take(self, rows: Array) -> Rows:
        return self._backward.block(rows, self._all)

    def add_squares(self, H: Array, weights: Array) -> None:
        if not isinstance(self._backward, DeviceSource):
            super().add_squares(H, weights)
            return
        used = np.flatnonzero(weights)
        square, line = self._backward.products(weights[used], used, self._all)
        H[:-1, :-1] += square
        H[-1] += np.append(line, weights.sum())


class Landmarks:
    """The feature map of kernel values. It can be sent to another process, which binds the kernel again."""

    def __init__(self, kernel: Kernel, samples: Rows) -> None:
        self.kernel, self.samples, self.bound = kernel, samples, kernel.bind(samples, 1)

    def __call__(self, X: Rows, threads: int = 1) -> KernelValues:
        return KernelValues(X, self.bound, threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return Landmarks, (self.kernel, self.samples)


FeatureMap = Callable[[Rows], Features]


class RowSpace:
    """Few samples of many features, in the `coordinates` of their own span, where every L2-penalised model lies."""

    def __init__(self, X: Rows) -> None:
        K = dense(X @ X.T)
        norms = np.sqrt(np.maximum(K.diagonal(), 1e-300))
        U, order, rank, _ = lapack.dpstrf(K / norms / norms[:, None], tol=1e-14)
        U, rank = np.triu(U) * norms[order - 1], max(rank, 1)
        self.coordinates = np.ascontiguousarray(U[:rank, np.argsort(order)].T)
        self._corner, self._basis = U[:rank, :rank], X[order[:rank] - 1]

    def lift(self, W: Array) -> Array:
        """Models in the coordinates, as models in the features."""
        return np.column_stack([solve_triangular(self._corner, W[:, :-1].T).T @ self._basis, W[:, -1]])


def far_centre(X: Rows) -> Array | None:
    """The median of each dense column that is far from zero for its spread, and 0 for the rest. None if all are 0."""
    if sp.issparse(X):
        return None
    low, middle, high = np.sort(X[:: len(X) // 31 + 1], axis=0)[[0, min(len(X), 31) // 4, -1]].astype(np.float64)
    far = (np.abs(middle) > 8 * (high - low)) & ((high > low) | (np.abs(middle) > 100))
    return middle * far if far.any() else None


def flat_rows(X: Rows) -> tuple[Array, Array, Array]:
    """The values, row starts and features of canonical CSR, in one set of types. A dense array has no features."""
    if sp.issparse(X):
        parts = X.data, X.indptr.astype(np.int64), X.indices.astype(np.int32, copy=False)
    else:
        parts = X.reshape(-1), X.shape[1] * np.arange(len(X) + 1), np.empty(0, np.int32)
    views = [np.asarray(part).view() for part in parts]
    for view in views:
        view.flags.writeable = False
    return views[0], views[1], views[2]


@compiled
def _add_sparse_squares(H: Array, weights: Array, values: Array, starts: Array, features: Array) -> None:
    for i in range(len(weights)):
        H[-1, -1] += weights[i]
        for p in range(starts[i], starts[i + 1] if weights[i] else 0):
            line, scaled = H[np.uint32(features[p])], weights[i] * values[p]
            H[-1, features[p]] += scaled
            for q in range(np.uint64(starts[i]), np.uint64(p + 1)):
                line[np.uint32(features[q])] += scaled * values[q]


@cache
def _syrk() -> Any:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)(
        get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
    )


def _add_product(H: Array, factor: float, Z: Array) -> None:
    """Add factor Z'Z to the lower triangle of H's corner. SciPy's wrapper would hold the GIL, and copy."""
    width, count, stride = (ctypes.byref(ctypes.c_int(size)) for size in (Z.shape[1], len(Z), len(H)))
    alpha, beta = ctypes.byref(ctypes.c_double(factor)), ctypes.byref(ctypes.c_double(1))
    _syrk()(b"U", b"N", width, count, alpha, address(Z), width, beta, address(H), stride)
