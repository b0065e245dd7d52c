"""Kernels that the user supplies in another form: as a matrix or as a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer._runtime.types import Rows
from mercer._tiles.source import Bound
from mercer._tiles.stored import BoundMatrix
from mercer.kernels._base import Kernel

_CHECKED_ROWS = 64


@dataclass(frozen=True, repr=False)
class Precomputed(Kernel):
    """Each sample is its own line of kernel values. Centres are given as the numbers of training samples."""

    def bind(self, X: Rows, threads: int) -> Bound:
        if X.ndim == 1:
            return BoundMatrix(np.empty((0, 0)), X.astype(np.int64))
        step = len(X) // _CHECKED_ROWS + 1
        lines, columns = X[::step], X[:, ::step].T
        if np.abs(lines - columns).max() > 1e-5 * np.abs(lines).max():
            raise ValueError("A precomputed kernel matrix must be symmetric, and this one is not.")
        return BoundMatrix(X)


@dataclass(frozen=True, repr=False)
class Function(Kernel):
    """`function(A, B)` returns the matrix of kernel values between the samples of A and those of B."""

    function: Callable[[Any, Any], Any]

    numeric = False

    def block(self, A: Rows, B: Rows) -> Any:
        return self.function(A, B)
