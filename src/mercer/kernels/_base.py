"""What every kernel can do."""

from abc import ABC, abstractmethod
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from mercer._runtime.threads import thread_count
from mercer._runtime.types import Array, Rows
from mercer._tiles.bound import BoundFormula
from mercer._tiles.formula import Formula
from mercer._tiles.source import Bound


def as_rows(X: Rows) -> Rows:
    """Validated samples in the layout that the tiles read. The caller's data is never changed."""
    if not sp.issparse(X):
        return X if X.dtype.kind == "O" else np.ascontiguousarray(X, np.float64)
    # Asking a matrix whether it is canonical writes to it, so ask a shallow copy.
    rows = type(X)((X.data.astype(np.float64, copy=False), X.indices, X.indptr), shape=X.shape)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def as_objects(X: Any) -> Array | None:
    """The samples as an array of objects, if they are anything but numbers in a table."""
    if sp.issparse(X):
        return None
    if isinstance(X, list | tuple) and not all(isinstance(x, list | tuple | np.ndarray | Number) for x in X):
        return np.fromiter(X, object, len(X))
    try:
        return None if np.asarray(X).dtype.kind in "biufc" else np.asarray(X, object)
    except ValueError:  # sequences of different lengths
        return np.fromiter(X, object, len(X))


class Kernel(ABC):
    """A similarity K(x, z) between samples."""

    numeric = True
    """Whether samples must be vectors of numbers, and equal vectors are the same sample."""

    @abstractmethod
    def bind(self, X: Rows, threads: int) -> Bound:
        """Tie the kernel to validated samples."""

    def __call__(self, A: Any, B: Any = None) -> Array:
        """The float64 matrix of K(a, b) for each row of `A` and of `B`, or of `A` again."""
        threads = thread_count(None)
        A = as_rows(check_array(A, accept_sparse="csr"))
        centres = rows = self.bind(A, threads)
        if B is not None:
            B = as_rows(check_array(B, accept_sparse="csr"))
            rows = centres.to(B, np.float64, threads)
        return centres.source(rows, np.float64, threads).block(np.arange(centres.size), np.arange(rows.size))


class ProfileKernel(Kernel):
    """A kernel that is a scalar profile of a distance or of a dot product."""

    @abstractmethod
    def formula(self) -> Formula: ...

    def bind(self, X: Rows, threads: int) -> Bound:
        return BoundFormula.of(self.formula(), X, threads)
