"""Dense symmetric positive definite matrices, worked on in place."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from mercer._runtime.types import Array

_JITTERS = 0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6


def cholesky(build: Callable[[], Array]) -> Array:
    """The lower factor, in Fortran order, of a matrix that `build` makes afresh.

    If rounding has left it singular, the least jitter that cures that is added to its diagonal.
    """
    for jitter in _JITTERS:
        matrix = build()
        matrix.flat[:: len(matrix) + 1] += jitter * (matrix.diagonal().mean() or 1)
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("The kernel's matrix is not positive semi-definite. Try it with kernels.check_kernel.")


def solve(factor: Array, B: Array) -> Array:
    return np.asarray(lapack.dpotrs(factor, B, lower=True)[0])


def upper_inverse(factor: Array) -> Array:
    """The upper triangle of the inverse, in C order, with zeros below it. It overwrites the factor."""
    return np.asarray(lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T)
