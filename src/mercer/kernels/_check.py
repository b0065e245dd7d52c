"""Looking for evidence that a kernel is not valid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from mercer._runtime.types import Array
from mercer.kernels._base import Kernel
from mercer.kernels._given import Function
from mercer.kernels._samples import dense

_MOST_SAMPLES = 3000


@dataclass(frozen=True, repr=False)
class KernelCheck:
    """True if no fault was found. `asymmetry` is the largest |K(x, z) - K(z, x)|.

    On failure, `witness` has an entry for each sample. It is a v with v' K v < 0 or, for an asymmetric matrix, the
    difference of the two unit vectors at which it is worst.
    """

    n_samples: int
    symmetric: bool
    asymmetry: float
    smallest_eigenvalue: float
    witness: Array | None

    def __bool__(self) -> bool:
        return self.witness is None

    def __repr__(self) -> str:
        if not self.symmetric:
            return f"Not a valid kernel: K(x, z) and K(z, x) differ by up to {self.asymmetry:.3g}."
        if self.witness is not None:
            return f"Not a valid kernel: v' K v = {self.smallest_eigenvalue:.3g} for the unit vector v in `witness`."
        return (
            f"No fault on these {self.n_samples:,} samples: symmetric, with smallest eigenvalue "
            f"{self.smallest_eigenvalue:.3g}. That is no proof: the kernel may still fail on other samples."
        )


def check_kernel(kernel: Any, X: Any = None) -> KernelCheck:
    """Test a kernel or a function of two sets of samples on `X`, or test a matrix of kernel values.

    Of more than 3,000 samples, that many are taken, evenly spaced.
    """
    if callable(kernel):
        if X is None:
            raise ValueError("check_kernel needs samples X to try the kernel on.")
        kernel, X, _ = (kernel if isinstance(kernel, Kernel) else Function(kernel))._checked(X, None)
    else:
        X = dense(kernel)
        if X.ndim != 2 or X.shape[0] != X.shape[1] or not X.size or not np.isfinite(X).all():
            raise ValueError(f"A matrix of kernel values must be square and finite; this one has shape {X.shape}.")
    rows = np.linspace(0, X.shape[0] - 1, min(X.shape[0], _MOST_SAMPLES)).round().astype(int)
    K = kernel._matrix(X[rows], None) if callable(kernel) else X[np.ix_(rows, rows)]
    rounding = 100 * np.finfo(np.float32 if K.dtype == np.float32 else np.float64).eps
    K = K.astype(np.float64)
    values, vectors = scipy.linalg.eigh((K + K.T) / 2, subset_by_index=(0, 0))
    differences, witness = np.abs(K - K.T), np.zeros(X.shape[0])
    symmetric = bool(differences.max() <= max(rounding, 1e-10) * np.abs(K).max())
    if symmetric:
        witness[rows] = vectors[:, 0]
    else:
        witness[rows[list(np.unravel_index(differences.argmax(), K.shape))]] = 1, -1
    valid = symmetric and values[0] >= -rounding * np.abs(K).sum(axis=1).max()
    return KernelCheck(len(rows), symmetric, float(differences.max()), float(values[0]), None if valid else witness)
