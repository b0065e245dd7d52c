"""The largest eigenpairs of the centred Gram matrix H K H, where H = I - 11' / n.

For few of them, a block Krylov method with thick restarts: the basis grows by the residuals of the pairs that have
not converged. It starts from a low-rank Cholesky factor's, and only multiplies by K. Vectors are lines.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from mercer._runtime.types import Array
from mercer.gram import Gram
from mercer.solvers.low_rank import pivoted_cholesky

_SPARE = 4
_BLOCKS_BEFORE_RESTART = 10


@dataclass(frozen=True)
class Eigenpairs:
    """Largest first. `means` is K 1 / n, and `converged` says whether every residual met the tolerance."""

    values: Array
    vectors: Array
    means: Array
    converged: bool = True


def dense_eigenpairs(gram: Gram, count: int) -> Eigenpairs:
    K, n = gram.matrix(), gram.size
    means = K.mean(axis=0)
    K -= means
    K -= means[:, None] - means.mean()
    part = {"subset_by_index": (n - count, n - 1)} if 4 * count < n else {"driver": "evd"}
    values, vectors = scipy.linalg.eigh(K.T, overwrite_a=True, check_finite=False, **part)
    return Eigenpairs(values[::-1][:count], vectors.T[::-1][:count], means)


def krylov_eigenpairs(gram: Gram, count: int, tol: float, most_steps: int) -> Eigenpairs:
    """Each residual is brought below `tol` times its eigenvalue, or to rounding."""
    with gram.operator() as multiply:
        return _iterate(gram, multiply, count, tol, most_steps)


def _iterate(gram: Gram, multiply: Callable[[Array], Array], count: int, tol: float, most_steps: int) -> Eigenpairs:
    n, size = gram.size, count + _SPARE
    room = min(n, _BLOCKS_BEFORE_RESTART * size + 1)
    basis, images, small = np.empty((room, n)), np.empty((room, n)), np.zeros((room, room))
    basis[0], used = 1 / np.sqrt(n), 1  # everything else stays orthogonal to this, which is the centring
    block = np.vstack([basis[:1], _orthonormal(_first_guess(gram, size), basis[:1])])
    images[: len(block)], basis[: len(block)], new = multiply(block), block, len(block) - 1
    means, floor = images[0] / np.sqrt(n), 1e-14 * np.sum(gram.bound.magnitude() ** 2)
    for _ in range(most_steps):
        used += new
        small[used - new : used, :used] = images[used - new : used] @ basis[:used].T
        values, turn = np.linalg.eigh(small[1:used, 1:used])
        values, turn = values[::-1], turn.T[::-1]
        vectors, residuals = turn[:size] @ basis[1:used], turn[:size] @ images[1:used]
        residuals -= residuals.mean(axis=1, keepdims=True) + values[:size, None] * vectors
        unsettled = np.sqrt(np.einsum("ij,ij->i", residuals, residuals)) > tol * np.abs(values[:size]) + floor
        if not unsettled[:count].any():
            break
        if used + size > room:
            kept = min(3 * size, room - size - 1)
            basis[1 : kept + 1], images[1 : kept + 1] = turn[:kept] @ basis[1:used], turn[:kept] @ images[1:used]
            small[1 : kept + 1, 1 : kept + 1], used = np.diag(values[:kept]), kept + 1
        block = _orthonormal(residuals[unsettled], basis[:used])
        new = len(block)
        basis[used : used + new], images[used : used + new] = block, multiply(block)
    return Eigenpairs(values[:count], vectors[:count], means, not unsettled[:count].any())


def _first_guess(gram: Gram, size: int) -> Array:
    rng = np.random.default_rng(0)
    F = pivoted_cholesky(gram, min(gram.size, 8 * size + 50), rng).factor
    F -= F.mean(axis=1, keepdims=True)
    values, turn = np.linalg.eigh(F @ F.T)
    guess = turn.T[values > 1e-10 * values.max(initial=0)][-size:] @ F
    guess = np.vstack([guess / np.linalg.norm(guess, axis=1, keepdims=True), np.zeros((size - len(guess), gram.size))])
    return np.asarray(guess + 1e-5 / np.sqrt(gram.size) * rng.uniform(-1, 1, guess.shape))  # to reach every direction


def _orthonormal(block: Array, basis: Array) -> Array:
    """Orthonormal lines that span what the block adds to the basis."""
    for _ in range(2):
        block = block / np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
        block -= block @ basis.T @ basis
        values, turn = np.linalg.eigh(block @ block.T)
        kept = values > 1e-13
        block = (turn[:, kept] / np.sqrt(values[kept])).T @ block
    return block
