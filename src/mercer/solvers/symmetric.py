"""Dense symmetric positive definite matrices, worked on in place."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from mercer._runtime.types import Array

_JITTERS = 0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6


def cholesky(build: Callable[[], Array], lower_in: bool = False) -> Array:
    """The lower factor, in Fortran order, of a matrix that `build` makes afresh.

    Only its upper triangle is read; or with `lower_in` its lower one, and then the factor is the upper one. If rounding
    has left it singular, its diagonal is raised by the least share that cures that.
    """
    for jitter in _JITTERS:
        matrix = build()
        matrix.flat[:: len(matrix) + 1] += jitter * np.where(matrix.diagonal() > 0, matrix.diagonal(), 1)
        factor, failed = lapack.dpotrf(matrix.T, lower=not lower_in, overwrite_a=True)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("The kernel's matrix is not positive semi-definite. Try it with kernels.check_kernel.")


def solve(factor: Array, B: Array, lower_in: bool = False) -> Array:
    return np.asarray(lapack.dpotrs(factor, B, lower=not lower_in)[0])


def upper_inverse(factor: Array) -> Array:
    """The upper triangle of the inverse, in C order, with zeros below it. It overwrites the factor."""
    return np.asarray(lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T)
