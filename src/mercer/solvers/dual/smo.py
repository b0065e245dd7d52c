"""Second-order SMO on one block of the Gram matrix (Fan, Chen and Lin, JMLR 6, 2005).

Each step takes the variable i that most wants to rise, pairs it with the j of its group whose fall promises the
largest gain (g_i - g_j)^2 / eta, where eta = K_ii + K_jj - 2 K_ij, and moves both as far as the box allows.
"""

from typing import Any

from mercer._runtime.compiler import leaf
from mercer._runtime.elementary import maximum
from mercer._runtime.memory import offset
from mercer._runtime.types import Array
from mercer._runtime.vectors import REGISTER_BYTES, lanes, load, multiply_add, splat, store, tagged, winning_tag

_REGISTERS = 2
GROUP_ALIGNMENT = _REGISTERS * REGISTER_BYTES // 4
"""Each group of a block is padded to a multiple of this many variables."""
BETA, LOW, HIGH = range(3)
GRADIENT, _RISE, _FALL, _DIAGONAL, WORK_LINES = range(5)
_BARRED = -1e30
_TINY = 1e-20  # keeps a tagged zero from being a slow subnormal


@leaf
def smo(K: Any, stride: int, work: Any, box: Array, split: int, flat: float, stop: float, most_steps: int) -> int:
    """Step until the block's gap is below `stop`, and return the number of steps.

    `box` holds beta and its bounds; variables from `split` on are the second group. `work` has WORK_LINES lines, and
    the first holds the gradients, which must be centred: tagging rounds them. Curvature below `flat` counts as that.
    """
    size = box.shape[1]
    g, diagonal = offset(work, GRADIENT * stride), offset(work, _DIAGONAL * stride)
    rise, fall = offset(work, _RISE * stride), offset(work, _FALL * stride)  # zero, or enough to lose any contest
    for t in range(size):
        rise[t] = 0 if box[BETA, t] < box[HIGH, t] else _BARRED
        fall[t] = 0 if box[BETA, t] > box[LOW, t] else _BARRED
        diagonal[t] = K[t * stride + t] / 2
    zero = splat(load(g, 0, _REGISTERS), 0)
    i = j = 0
    step = 0.0
    for steps in range(most_steps):
        row_i, row_j, length = offset(K, i * stride), offset(K, j * stride), splat(zero, step)
        gap, first, last = 0.0, 0, 0
        for start, end in ((0, split), (split, size)):
            if start == end:
                continue
            top = bottom = splat(zero, 2 * _BARRED)
            for t in range(start, end, lanes(zero)):
                difference = load(row_j, t, _REGISTERS) - load(row_i, t, _REGISTERS)
                x = multiply_add(length, difference, load(g, t, _REGISTERS))
                store(g, t, x)
                top = maximum(top, tagged(x + load(rise, t, _REGISTERS), t))
                bottom = maximum(bottom, tagged(load(fall, t, _REGISTERS) - x, t))
            up, down = winning_tag(top), winning_tag(bottom)
            if max(up, down) >= size:  # only NaN does this
                return steps
            if (g[up] + rise[up]) + (fall[down] - g[down]) > gap:
                gap, first, last, i = g[up] - g[down], start, end, up
        if gap <= stop:
            return steps

        row_i, best, scale = offset(K, i * stride), zero, splat(zero, 1 / gap)
        gradient_i, diagonal_i = splat(zero, g[i]), splat(zero, diagonal[i])
        for t in range(first, last, lanes(zero)):
            slope = maximum(multiply_add(gradient_i - load(g, t, _REGISTERS), scale, load(fall, t, _REGISTERS)), zero)
            curvature = maximum(diagonal_i + load(diagonal, t, _REGISTERS) - load(row_i, t, _REGISTERS), flat)
            best = maximum(best, tagged(multiply_add(slope, slope, _TINY) / curvature, t))
        j = winning_tag(best)
        if j >= size or fall[j] < 0 or not g[i] > g[j]:
            return steps

        ceiling, floor = box[HIGH, i] - box[BETA, i], box[BETA, j] - box[LOW, j]
        step = min((g[i] - g[j]) / (2 * max(diagonal[i] + diagonal[j] - row_i[j], flat)), ceiling, floor)
        box[BETA, i] = box[HIGH, i] if step == ceiling else min(box[BETA, i] + step, box[HIGH, i])
        box[BETA, j] = box[LOW, j] if step == floor else max(box[BETA, j] - step, box[LOW, j])
        rise[i], fall[i] = 0 if box[BETA, i] < box[HIGH, i] else _BARRED, 0
        fall[j], rise[j] = 0 if box[BETA, j] > box[LOW, j] else _BARRED, 0
    return most_steps
