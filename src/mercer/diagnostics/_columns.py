"""The columns of an array, a sparse matrix or a data frame, one at a time."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing

from mercer._runtime.types import Array
from mercer.diagnostics._sampling import take


def is_table(X: Any) -> bool:
    return len(getattr(X, "shape", ())) == 2


def column(X: Any, position: int) -> Array:
    return np.ravel(X[:, [position]].toarray()) if sp.issparse(X) else np.asarray(_safe_indexing(X, position, axis=1))


def shuffled(X: Any, position: int, order: Array) -> Any:
    """A copy with one column's values in another order, and every type as it was."""
    if sp.issparse(X):
        own = X.multiply(sp.csr_array(np.arange(X.shape[1])[None] == position)).tocsr()
        return X - own + own[order]
    if hasattr(X, "with_columns"):
        return X.with_columns(take(X[:, position], order))
    X = X.copy()
    if hasattr(X, "iloc"):
        X.isetitem(position, X.iloc[order, position].array)
    else:
        X[:, position] = X[order, position]
    return X
