"""(S K S + alpha I) U = B, for a diagonal S: the system behind kernel ridge regression.

Small systems are factored. Large ones take conjugate gradients, preconditioned by a low-rank Cholesky factor
(Diaz, Epperly, Frangella, Tropp and Webber, arXiv:2304.12465), and never store K. Arrays have a line for each
right-hand side.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from mercer._runtime.types import Array
from mercer.gram import Gram
from mercer.solvers.low_rank import pivoted_cholesky

_DIRECT_SIZE = 2000
_RANK_PER_ROOT = 8
_MOST_STEPS = 1000
_MOST_BLUR = 0.01  # the norm of the rounding errors in K, as a share of alpha


@dataclass(frozen=True)
class Solved:
    """`residual` is the largest |B - (S K S + alpha I) U| / |B|. A factorisation counts as one step and no residual."""

    U: Array
    steps: int = 1
    residual: float = 0.0


def solve_shifted(gram: Gram, scale: Array, alpha: float, B: Array, tol: float) -> Solved:
    n = gram.size
    fits = 8 * n * n <= gram.budget
    affordable = n // (200 + 4 * len(B))  # the steps that cost as much as a factorisation
    if not fits or (n > _DIRECT_SIZE and affordable >= 10):
        found = _iterate(gram, scale, alpha, B, tol, affordable if fits else _MOST_STEPS)
        if found.residual <= tol or not fits:
            return found
    try:
        factor = scipy.linalg.cho_factor(_matrix(gram, scale, alpha).T, overwrite_a=True, check_finite=False)
        pivots = factor[0].diagonal() ** 2
        if pivots.min() > n * 1e-16 * pivots.max():
            return Solved(scipy.linalg.cho_solve(factor, B.T, check_finite=False).T)
    except np.linalg.LinAlgError:
        pass
    return Solved(scipy.linalg.lstsq(_matrix(gram, scale, alpha).T, B.T, cond=n * 1e-16, overwrite_a=True)[0].T)


def _matrix(gram: Gram, scale: Array, alpha: float) -> Array:
    K = gram.matrix()
    if (scale != 1).any():
        K *= scale
        K *= scale[:, None]
    K.flat[:: len(K) + 1] += alpha
    return K


def _rank(gram: Gram, per_root: float) -> int:
    return max(1, min(gram.size, int(per_root * math.sqrt(gram.size)), int(gram.budget / (9 * gram.size))))


def _iterate(gram: Gram, scale: Array, alpha: float, B: Array, tol: float, most_steps: int) -> Solved:
    low = pivoted_cholesky(gram, _rank(gram, _RANK_PER_ROOT), np.random.default_rng(0), scale, enough=alpha)
    F = low.factor
    root = np.sqrt(np.maximum(alpha + low.residual, 1e-13 * np.einsum("ij,ij", F, F) + 1e-300))
    F /= root
    inner = scipy.linalg.cho_factor(F @ F.T + np.eye(len(F)), check_finite=False)

    def precondition(R: Array) -> Array:
        R = R / root
        return np.asarray((R - scipy.linalg.cho_solve(inner, F @ R.T, check_finite=False).T @ F) / root)

    def shifted(P: Array, real: Any) -> Array:
        return np.asarray(multiply(P * scale, real) * scale + alpha * P)

    # Each round solves for the true residual, in float32 for as long as that gains digits.
    blur = 2.0**-24 * math.sqrt(gram.size) * float(np.mean((gram.bound.noise(gram.fastest) * scale) ** 2))
    real = gram.fastest if blur < _MOST_BLUR * alpha else np.float64
    sizes = np.maximum(np.linalg.norm(B, axis=1), 1e-300)
    U, R, steps, residual = np.zeros(B.shape), B, 0, 1.0
    with gram.operator(F.nbytes) as multiply:
        while residual > tol and steps < most_steps:
            aim = max(0.9 * tol / residual, 0 if real is np.float64 else blur / alpha)
            change, more = conjugate_gradients(partial(shifted, real=real), precondition, R, aim, most_steps - steps)
            U, steps = U + change, steps + more
            R = B - shifted(U, np.float64)
            last, residual = residual, float(np.max(np.linalg.norm(R, axis=1) / sizes))
            if not residual < last / 10:
                if real is np.float64:
                    break
                real = np.float64
    return Solved(U, steps, residual)


def conjugate_gradients(
    multiply: Callable[[Array], Array], precondition: Callable[[Array], Array], B: Array, tol: float, most_steps: int
) -> tuple[Array, int]:
    """The solutions and the steps taken. All right-hand sides share each pass over the matrix."""

    def dot(X: Array, Y: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->i", X, Y)[:, None])

    U, R, P = np.zeros(B.shape), np.array(B), np.zeros(B.shape)
    sizes, last, steps = np.maximum(dot(B, B), 1e-300), np.ones((len(B), 1)), 0
    while steps < most_steps and (live := dot(R, R) > tol**2 * sizes).any():
        Z = precondition(R)
        now = np.where(live, dot(R, Z), 1)
        P = live * (Z + now / last * P)
        Q = multiply(P)
        bend = np.where(live, dot(P, Q), 1)
        if bend.min() <= 0:  # the matrix is not positive definite
            break
        U += now / bend * P
        R -= now / bend * Q
        last, steps = now, steps + 1
    return U, steps


def leave_one_out(gram: Gram, scale: Array, alphas: Array, B: Array, intercept: bool) -> tuple[Array, Array | None]:
    """Each alpha's summed squared leave-one-out residual of B, and the solutions at the best if they came free.

    With G = (S K S + alpha I)^-1, residual i is (G b)_i / G_ii. If K is too large to decompose, its low-rank factor
    stands in for it. With `intercept`, the last line of B is the direction that is not penalised.
    """
    exact = 24 * gram.size**2 <= gram.budget
    if exact:
        values, V = scipy.linalg.eigh(_matrix(gram, scale, 0.0).T, overwrite_a=True, check_finite=False, driver="evd")
    else:
        F = pivoted_cholesky(gram, max(1, _rank(gram, 40) // 3), np.random.default_rng(0), scale).factor
        values, V = np.linalg.eigh(F @ F.T)
        kept = values > 1e-12 * values.max(initial=0)
        values, V = values[kept], F.T @ (V[:, kept] / np.sqrt(values[kept]))
    inverses, rest, along = 1 / np.add.outer(alphas, values), (not exact) / alphas[:, None], B @ V
    diagonals = (inverses - rest) @ np.square(V).T + rest
    errors, best = np.empty(len(alphas)), None
    for k, diagonal in enumerate(diagonals):
        U = moved = (along * (inverses[k] - rest[k])) @ V.T + rest[k] * B
        if intercept:
            size = U[-1] @ B[-1]
            moved, diagonal = U[:-1] - np.outer(U[:-1] @ B[-1] / size, U[-1]), diagonal - U[-1] ** 2 / size
        errors[k] = np.square(moved / np.maximum(np.abs(diagonal), 1e-100)).sum()
        best = U if errors[: k + 1].argmin() == k else best
    return errors, best if exact else None
