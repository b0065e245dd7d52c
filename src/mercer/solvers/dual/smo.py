"""Second-order SMO on one block of the Gram matrix (Fan, Chen and Lin, JMLR 6, 2005).

Each step takes the variable i that most wants to rise, pairs it with the j of its group whose fall promises the
largest gain (g_i - g_j)^2 / eta, where eta = K_ii + K_jj - 2 K_ij, and moves both as far as the box allows.
"""

from functools import cache
from typing import Any

import numpy as np

from mercer._runtime.compiler import inlined, routine
from mercer._runtime.elementary import maximum
from mercer._runtime.memory import at, offset
from mercer._runtime.types import Pointer, Vector
from mercer._runtime.vectors import REGISTER_BYTES, lanes, load, multiply_add, splat, store, tagged, winning_tag
from mercer.solvers.dual.state import BETA, BLOCK, GRADIENT, HIGH, LOW

LARGEST_BLOCK = 2048
_REGISTERS = 2
GROUP_ALIGNMENT = _REGISTERS * REGISTER_BYTES // 4
"""Each group of a block is padded to a multiple of this many variables."""
_BARRED = -1e30  # added to a variable's score when it cannot move that way
_TINY = 1e-20  # keeps a tagged zero from being a slow subnormal


def space_for_smo(n: int, real: Any) -> int:
    """The bytes for a block and the four lines after it, in a problem of n variables."""
    return (min(n, LARGEST_BLOCK) + 2 * GROUP_ALIGNMENT + 16) ** 2 * int(np.dtype(real).itemsize)


@inlined
def _update(
    g: Pointer, rise: Pointer, fall: Pointer, row_i: Pointer, row_j: Pointer, step: Vector, start: int, end: int
) -> tuple[int, int]:
    """Apply the last step to a group's gradients, and find the variables keenest to rise and to fall."""
    top = bottom = splat(step, 2 * _BARRED)
    for t in range(start, end, lanes(step)):
        x = multiply_add(step, load(row_j, t, _REGISTERS) - load(row_i, t, _REGISTERS), load(g, t, _REGISTERS))
        store(g, t, x)
        top = maximum(tagged(x + load(rise, t, _REGISTERS), t), top)
        bottom = maximum(tagged(load(fall, t, _REGISTERS) - x, t), bottom)
    return min(winning_tag(top), end - 1), min(winning_tag(bottom), end - 1)


@inlined
def _partner(
    g: Pointer, fall: Pointer, half: Pointer, row_i: Pointer, i: int, gap: float, flat: float, start: int, end: int
) -> int:
    best = zero = splat(load(g, 0, _REGISTERS), 0)
    gradient_i, half_i, scale, least = splat(zero, g[i]), splat(zero, half[i]), splat(zero, 1 / gap), splat(zero, flat)
    for t in range(start, end, lanes(zero)):
        slope = maximum(multiply_add(gradient_i - load(g, t, _REGISTERS), scale, load(fall, t, _REGISTERS)), zero)
        curvature = maximum(half_i + load(half, t, _REGISTERS) - load(row_i, t, _REGISTERS), least)
        best = maximum(tagged(multiply_add(slope, slope, _TINY) / curvature, t), best)
    return int(min(max(winning_tag(best), start), end - 1))


@cache
def smo_routine(real: Any) -> int:
    def smo(block_at: int) -> None:
        """Step until the block's gap is at most `stop`. Half a curvature below `flat` counts as that."""
        block = at(block_at, BLOCK)
        size, stride, flat = block.size, block.stride, block.flat
        K, values = at(block.matrix, real), at(block.values, np.float64)
        beta, low, high = offset(values, BETA * size), offset(values, LOW * size), offset(values, HIGH * size)
        g, half = offset(K, size * stride), offset(K, (size + 1) * stride)
        rise, fall = offset(K, (size + 2) * stride), offset(K, (size + 3) * stride)
        for t in range(size):
            g[t], half[t] = values[GRADIENT * size + t], K[t * stride + t] / 2
            rise[t], fall[t] = 0 if beta[t] < high[t] else _BARRED, 0 if beta[t] > low[t] else _BARRED
        i = j = steps = 0
        step = 0.0
        while steps < block.steps:
            row_i, row_j, length = offset(K, i * stride), offset(K, j * stride), splat(load(g, 0, _REGISTERS), step)
            gap, first, last = 0.0, 0, 0
            for group in range(0 if block.split else 1, 2 if block.split < size else 1):
                start, end = block.split if group else 0, size if group else block.split
                up, down = _update(g, rise, fall, row_i, row_j, length, start, end)
                if (g[up] + rise[up]) + (fall[down] - g[down]) > gap:
                    gap, first, last, i = g[up] - g[down], start, end, up
            if gap <= block.stop:
                break
            row_i = offset(K, i * stride)
            j = _partner(g, fall, half, row_i, i, gap, flat, first, last)
            if fall[j] < 0 or not g[i] > g[j]:
                break
            ceiling, floor = high[i] - beta[i], beta[j] - low[j]
            step = min((g[i] - g[j]) / (2 * max(half[i] + half[j] - row_i[j], flat)), ceiling, floor)
            beta[i] = high[i] if step == ceiling else min(beta[i] + step, high[i])
            beta[j] = low[j] if step == floor else max(beta[j] - step, low[j])
            rise[i], fall[i] = 0 if beta[i] < high[i] else _BARRED, 0 if beta[i] > low[i] else _BARRED
            rise[j], fall[j] = 0 if beta[j] < high[j] else _BARRED, 0 if beta[j] > low[j] else _BARRED
            steps += 1
        block.steps = steps

    return routine(smo, real)
