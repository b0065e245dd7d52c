"""K ~ F'F by randomly pivoted Cholesky, in blocks (Chen, Epperly, Tropp and Webber, arXiv:2207.06503).

Pivots are drawn in proportion to the diagonal that is still unexplained, so a small, distant region is not missed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from mercer._runtime.types import Array
from mercer.gram import Gram

_BLOCK = 96
_EXHAUSTED = 1e-13


@dataclass(frozen=True)
class LowRank:
    """`factor` is F, with a line for each of the `pivots`. `residual` is the diagonal of K - F'F."""

    factor: Array
    pivots: Array
    residual: Array


def pivoted_cholesky(
    gram: Gram, rank: int, rng: np.random.Generator, scale: Array | None = None, enough: float = 0.0
) -> LowRank:
    """Factor K, or S K S for the diagonal `scale`, up to this rank or until the residual's trace is small `enough`."""
    everyone = np.arange(gram.size)
    scale = np.ones(gram.size) if scale is None else scale
    residual = gram.bound.diagonal().clip(0) * scale**2
    floor = _EXHAUSTED * residual
    F, pivots, done = np.empty((rank, gram.size)), np.empty(rank, np.int64), 0
    while done < rank and residual.sum() > enough:
        drawn = np.unique(rng.choice(gram.size, min(_BLOCK, rank - done, 8 + done), p=residual / residual.sum()))
        known = F[:done, drawn]
        corner = gram.block(drawn, drawn) * np.outer(scale[drawn], scale[drawn]) - known.T @ known
        # A pivot that the others in its block nearly explain would add little but rounding.
        U, order, count, _ = lapack.dpstrf(corner, tol=max(1e-4 * corner.diagonal().max(), floor[drawn].max()))
        kept = order[: count * (corner.diagonal().max() > 0)] - 1
        if not len(kept):
            residual[drawn] = 0
            if done and corner.diagonal().max() <= floor.max():
                break
            continue
        inverse = np.triu(lapack.dtrtri(U[:count, :count])[0]).T
        lines = gram.block(drawn[kept], everyone)
        lines *= scale
        new = np.matmul(inverse * scale[drawn[kept]], lines, out=F[done : done + count])
        new -= np.matmul(inverse @ known[:, kept].T, F[:done], out=lines)
        residual -= np.einsum("ij,ij->j", new, new)
        residual[drawn[kept]] = 0
        residual *= residual > floor
        pivots[done : done + count] = drawn[kept]
        done += count
    return LowRank(F[:done], pivots[:done], residual)
