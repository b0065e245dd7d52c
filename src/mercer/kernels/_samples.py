"""The forms of samples that kernels take."""

from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from mercer._runtime.types import Array, Rows


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix)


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


def as_numbers(X: Any) -> Rows:
    return as_rows(check_array(X, accept_sparse="csr", dtype=np.float64))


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
