"""What every kernel can do."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.utils import check_array

from mercer._runtime.threads import thread_count
from mercer._runtime.types import Array, Rows
from mercer._tiles.bound import BoundFormula
from mercer._tiles.formula import Formula
from mercer._tiles.source import Bound


class Kernel(ABC):
    """A similarity K(x, z) between samples."""

    @abstractmethod
    def bind(self, X: Rows, threads: int) -> Bound:
        """Tie the kernel to validated samples."""

    def __call__(self, A: Any, B: Any = None) -> Array:
        """The float64 matrix of K(a, b) for each row of `A` and of `B`, or of `A` again."""
        threads = thread_count(None)
        A = check_array(A, accept_sparse="csr", dtype=np.float64, order="C")
        centres = rows = self.bind(A, threads)
        if B is not None:
            B = check_array(B, accept_sparse="csr", dtype=np.float64, order="C")
            rows = centres.to(B, np.float64, threads)
        return centres.source(rows, np.float64, threads).block(np.arange(centres.size), np.arange(rows.size))


class ProfileKernel(Kernel):
    """A kernel that is a scalar profile of a distance or of a dot product."""

    @abstractmethod
    def formula(self) -> Formula: ...

    def bind(self, X: Rows, threads: int) -> Bound:
        return BoundFormula.of(self.formula(), X, threads)
