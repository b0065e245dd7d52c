"""Kernels whose values the user supplies, as a matrix or as a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime.types import Array, Rows
from mercer._tiles.foreign import BoundFunction
from mercer._tiles.source import Bound
from mercer._tiles.stored import BoundMatrix
from mercer.kernels._base import Kernel

_CHECKED_ROWS = 64


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Each sample is its own line of kernel values. The centres are training samples, known by their `columns`."""

    def bind(self, X: Rows, threads: int) -> Bound:
        if X.ndim == 1:
            return BoundMatrix(np.empty((0, 0)), X.astype(np.int64))
        step = len(X) // _CHECKED_ROWS + 1
        lines, columns = X[::step], X[:, ::step].T
        if np.abs(lines - columns).max() > 1e-5 * np.abs(lines).max():
            raise ValueError("A precomputed kernel matrix must be symmetric, and this one is not.")
        return BoundMatrix(X)


@dataclass(frozen=True)
class Function(Kernel):
    """`function(A, B)` returns the matrix of kernel values between the samples of A and those of B."""

    function: Callable[[Any, Any], Any]
    numeric = False

    def bind(self, X: Rows, threads: int) -> Bound:
        return BoundFunction(self._values, X)

    def _values(self, A: Rows, B: Rows) -> Array:
        values = self.function(A, B)
        values = np.asarray(values.toarray() if sp.issparse(values) else values, np.float64)
        if values.shape != (wanted := (A.shape[0], B.shape[0])):
            raise ValueError(
                f"The kernel function must return a matrix with a value for each pair of samples, here of shape "
                f"{wanted}, but it returned shape {values.shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError("The kernel function returned NaN or infinity.")
        return values
