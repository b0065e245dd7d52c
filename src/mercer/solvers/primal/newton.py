"""Newton's method for the smooth losses, which are piecewise quadratic (Keerthi and DeCoste, JMLR 6, 2005).

With few features the Hessian is kept, and updated only for the samples that change piece. With many, each step comes
from conjugate gradients. Under the L1 penalty it comes from coordinate descent on the quadratic model.
"""

import math
from contextlib import nullcontext
from functools import partial

import numpy as np

from mercer._runtime.blas import blas_threads
from mercer._runtime.compiler import compiled
from mercer._runtime.types import Array
from mercer.solvers import symmetric
from mercer.solvers.primal.blocks import RowBlocks, along, curve, expand
from mercer.solvers.primal.objective import Limits, Loss, Minimum, Penalty
from mercer.solvers.shifted import conjugate_gradients

WIDEST_HESSIAN = 4096
_HESSIAN_VALUES = 2**23
_WIDEST_ON_ONE_THREAD = 1500
_THINNING, _THINNED_PER_FEATURE, _FEWEST_THINNED = 8, 8, 2000
_LENGTHS = 0.4 ** np.arange(8)
_SHORTEST = 1e-14
_DIAGONAL_SHARE = 0.01  # the whole diagonal would scatter the penalty's many equal eigenvalues
_INNER_TOL, _INNER_STEPS = 0.05, 500


def newton(blocks: RowBlocks, loss: Loss, penalty: Penalty, limits: Limits, start: Array | None = None) -> Minimum:
    matrices = blocks.width <= WIDEST_HESSIAN or penalty.matrix is not None or penalty.sparse
    quadratic = loss.boost is None and loss.cap == math.inf and not loss.epsilon
    count = len(loss.problems)
    group = max(1, _HESSIAN_VALUES // (blocks.width + 1) ** (2 if matrices and not quadratic else 1))
    if count > group:
        parts = [slice(first, first + group) for first in range(0, count, group)]
        starts = [None if start is None else start[part] for part in parts]
        return Minimum.join(
            [newton(blocks, loss.part(part), penalty, limits, at) for part, at in zip(parts, starts, strict=True)]
        )
    if (
        start is None
        and not quadratic
        and blocks.size > _THINNING * max(_THINNED_PER_FEATURE * blocks.width, _FEWEST_THINNED)
    ):
        start = newton(blocks.thinned(_THINNING), loss, penalty, Limits(0.05, limits.steps)).W
    start = np.zeros((count, blocks.width + 1)) if start is None else start
    # After each call, BLAS's threads spin on the cores that the next pass needs. Only a large factor repays that.
    with nullcontext() if matrices and blocks.width > _WIDEST_ON_ONE_THREAD else blas_threads(1):
        return _Descent(blocks, loss, penalty, matrices).run(start, limits)


class _Descent:
    def __init__(self, blocks: RowBlocks, loss: Loss, penalty: Penalty, matrices: bool) -> None:
        self.blocks, self.loss, self.penalty, self.matrices = blocks, loss, penalty, matrices
        self.movable = np.append(np.ones(blocks.width), penalty.intercept < math.inf)
        self._factored = self._factor = np.empty(0)

    def run(self, W: Array, limits: Limits) -> Minimum:
        value, G, H = self._expand(W, None)
        live, whole = np.ones(len(W), bool), True
        for step in range(limits.steps + 1):
            D = self._direction(W, G, H, live) if self.matrices else self._conjugate_direction(W, G * live[:, None], H)
            gain = -np.sum(G * D, axis=1) + self.penalty.sparse * (self.penalty.value(W) - self.penalty.value(W + D))
            live &= gain > max(limits.tol**2, 1e-15) * value
            if not live.any() or step == limits.steps:
                break
            D *= live[:, None]
            found = self._expand(W + D, W) if whole else None
            if found is None or np.any(found[0] > value - 1e-4 * gain * live + 1e-14 * value):
                lengths = self._search(W, D, value, live)
                D *= lengths[:, None]
                whole, live = bool(lengths[live].min() == 1), live & (lengths > 0)
                found = self._expand(W + D, W)
            W, (value, G, change) = W + D, found
            H = change if not self.matrices else H + change if change.any() else H
        return Minimum(W, max(step, 1), not live.any())

    def _expand(self, W: Array, before: Array | None) -> tuple[Array, Array, Array]:
        losses, descent, H = self.blocks.total(expand, self.loss, W, before, self.matrices)
        if not (np.isfinite(descent).all() and np.isfinite(H).all()):
            raise ValueError(
                "The features or the targets are so large that their squares overflow float64. Scale them."
            )
        return losses + self.penalty.value(W), (self.penalty.gradient(W) - descent) * self.movable, H

    def _search(self, W: Array, D: Array, value: Array, live: Array) -> Array:
        """For each problem the best of some step lengths, or 0 if rounding hides any gain."""
        best, lengths = np.zeros(len(W)), _LENGTHS
        while (live & (best == 0)).any() and lengths[0] > _SHORTEST:
            (values,) = self.blocks.total(along, self.loss, W, D, lengths)
            values += [self.penalty.value(W + t * D) for t in lengths]
            best = np.where((best == 0) & (values.min(axis=0) < value), lengths[values.argmin(axis=0)], best)
            lengths = lengths * _LENGTHS[-1] * _LENGTHS[1]
        return best

    def _direction(self, W: Array, G: Array, H: Array, live: Array) -> Array:
        D = np.zeros(W.shape)
        for p in np.flatnonzero(live):
            build = partial(self._hessian, H[p % len(H)])
            if self.penalty.sparse:
                lower = np.tril(build())
                _descend_coordinates(
                    lower + np.tril(lower, -1).T, G[p].copy(), W[p], self.penalty.diagonal(self.blocks.width), D[p]
                )
            else:
                if len(H) > 1 or self._factored is not H:
                    self._factored, self._factor = H, symmetric.cholesky(build, lower_in=True)
                D[p] = -symmetric.solve(self._factor, G[p], lower_in=True)
        return D

    def _hessian(self, bend: Array) -> Array:
        """The lower triangle."""
        size, penalty = self.blocks.width + 1, self.penalty
        H = np.broadcast_to(bend, (size, size)).copy()
        if penalty.matrix is not None:
            H[:-1, :-1] += penalty.matrix
        elif not penalty.sparse:
            H.flat[:: size + 1] += penalty.diagonal(size - 1)
        H[-1] *= self.movable[-1]
        H[-1, -1] = max(H[-1, -1], 0) + (1e-9 * self.loss.slope if H[-1, -1] < 1e-9 * self.loss.slope else 0)
        return H

    def _conjugate_direction(self, W: Array, G: Array, diagonals: Array) -> Array:
        scale = self.movable / np.sqrt(
            _DIAGONAL_SHARE * diagonals + self.penalty.diagonal(self.blocks.width) + 1e-9 * self.loss.slope
        )

        def multiply(V: Array) -> Array:
            V = V * scale
            return np.asarray(
                (self.blocks.total(curve, self.loss, W, V)[0] + self.penalty.gradient(V)) * scale + 1e-12 * V
            )

        return np.asarray(scale * conjugate_gradients(multiply, lambda R: R, -G * scale, _INNER_TOL, _INNER_STEPS)[0])


@compiled
def _descend_coordinates(H: Array, g: Array, w: Array, strengths: Array, d: Array) -> None:
    """Minimise g'd + d'Hd / 2 + the sum of strengths |w + d|, over d."""
    total = 0.0
    for _ in range(max(50, int(2e8) // H.size)):
        gain = 0.0
        for j in range(len(w)):
            bend = H[j, j] * (1 + 1e-10) + 1e-12
            free = w[j] + d[j] - g[j] / bend
            move = np.sign(free) * max(abs(free) - strengths[j] / bend, 0.0) - w[j] - d[j]
            if move != 0:
                d[j] = -w[j] if abs(free) <= strengths[j] / bend else d[j] + move
                gain += bend * move * move
                for k in range(len(w)):
                    g[k] += move * H[j, k]
        total += gain
        if gain <= 1e-4 * total:
            break
