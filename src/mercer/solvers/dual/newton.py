"""An active-set Newton walk on the free variables, for when SMO crawls.

With K = U'U on the free set, the step d maximises g'd - |Ud|^2 / 2. In the coordinates z = Ud that is the projection
of U^-T g away from U^-T a, for each constraint a'd = 0. The walk follows d to the first bound, adds the constraint
that this variable stays there, and goes on until a full step fits. One factorisation serves the whole walk.
"""

from functools import cache

import numpy as np

from mercer._runtime.compiler import leaf, routine, summing
from mercer._runtime.memory import at, offset
from mercer._runtime.team import GO, signal
from mercer._runtime.types import Pointer, Record
from mercer._runtime.vectors import REGISTER_BYTES, REGISTER_COUNT, load, multiply_add, store
from mercer.solvers.dual.state import BETA, BLOCK, GRADIENT, HIGH, LOW

LARGEST_FREE_SET = 3000
_MOST_CONSTRAINTS = 600
_RIDGE = 1e-10
_REGISTERS = REGISTER_COUNT // 8
_LANES = _REGISTERS * REGISTER_BYTES // 8


@leaf
def stride_for_walk(size: int) -> int:
    return (size + _LANES - 1) // _LANES * _LANES + 8


def space_for_walk(n: int) -> int:
    """The bytes for a block and the lines after it, in a problem of n variables."""
    size = min(n, LARGEST_FREE_SET)
    return 8 * stride_for_walk(size) * (size + min(size, _MOST_CONSTRAINTS) + 10)


@summing
def _dot(x: Pointer, y: Pointer, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += x[k] * y[k]
    return total


@leaf
def _add(x: Pointer, factor: float, y: Pointer, count: int) -> None:
    for k in range(count):
        x[k] += factor * y[k]


@leaf
def _factor(team: int, U: Pointer, stride: int, size: int) -> bool:
    """Cholesky in place, in the upper triangle, four rows at a time. False if the matrix is not positive definite."""
    for j in range(0, size, 4):
        for column in range(j - j % _LANES, size, _LANES):
            out = offset(U, j * stride + column)
            t0, t1 = load(out, 0, _REGISTERS), load(out, stride, _REGISTERS)
            t2, t3 = load(out, 2 * stride, _REGISTERS), load(out, 3 * stride, _REGISTERS)
            for k in range(j):
                u, pivots = -load(U, k * stride + column, _REGISTERS), offset(U, k * stride + j)
                t0, t1 = multiply_add(u, pivots[0], t0), multiply_add(u, pivots[1], t1)
                t2, t3 = multiply_add(u, pivots[2], t2), multiply_add(u, pivots[3], t3)
            store(out, 0, t0)
            store(out, stride, t1)
            store(out, 2 * stride, t2)
            store(out, 3 * stride, t3)
        for i in range(j, min(j + 4, size)):
            row = offset(U, i * stride + i)
            for k in range(j, i):
                _add(row, -U[k * stride + i], offset(U, k * stride + i), size - i)
            if not row[0] > 0 or signal(team) != GO:
                return False
            scale = 1 / np.sqrt(row[0])
            for k in range(size - i):
                row[k] *= scale
    return True


@leaf
def _forward(U: Pointer, stride: int, size: int, x: Pointer) -> None:
    """x = U^-T x"""
    for i in range(size):
        if x[i] != 0:
            x[i] /= U[i * stride + i]
            _add(offset(x, i + 1), -x[i], offset(U, i * stride + i + 1), size - i - 1)


@leaf
def _constrain(U: Pointer, stride: int, size: int, normals: Pointer, count: int, z: Pointer) -> None:
    """Turn the constraint in line `count` of `normals` into a unit normal, and project z away from it."""
    normal = offset(normals, count * stride)
    _forward(U, stride, size, normal)
    for k in range(count):
        _add(normal, -_dot(normal, offset(normals, k * stride), size), offset(normals, k * stride), size)
    scale = 1 / max(np.sqrt(_dot(normal, normal, size)), 1e-300)
    for k in range(size):
        normal[k] *= scale
    _add(z, -_dot(z, normal, size), normal, size)


@leaf
def _advance(block: Record, beta: Pointer, loose: Pointer, step: Pointer) -> tuple[float, int]:
    """Go along the step until a bound stops it. Returns the share of it taken and the variable stopped, or -1."""
    size, values = block.size, at(block.values, np.float64)
    low, high = offset(values, LOW * size), offset(values, HIGH * size)
    for group in range(2):  # rounding must not change a group's sum
        first, count = block.split * group, size - block.split if group else block.split
        part, mask = offset(step, first), offset(loose, first)
        _add(part, -_dot(part, mask, count) / max(_dot(mask, mask, count), 1.0), mask, count)
    length, blocker = 1.0, -1
    for t in range(size):
        distance = high[t] - beta[t] if step[t] > 0 else beta[t] - low[t]
        if distance < length * abs(step[t]):
            length, blocker = distance / abs(step[t]), t
    for t in range(size):
        beta[t] = min(max(beta[t] + length * step[t], low[t]), high[t])
    if blocker >= 0:
        beta[blocker], loose[blocker] = high[blocker] if step[blocker] > 0 else low[blocker], 0
    return length, blocker


def _walk(block_at: int) -> None:
    """Improve a block of free variables, whose matrix is in float64, or leave it as it is."""
    block = at(block_at, BLOCK)
    size, stride, U, values = block.size, block.stride, at(block.matrix, np.float64), at(block.values, np.float64)
    start, gradient = offset(values, BETA * size), offset(values, GRADIENT * size)
    z, step = offset(U, (size + 3) * stride), offset(U, (size + 4) * stride)
    beta, loose = offset(U, (size + 5) * stride), offset(U, (size + 6) * stride)
    normals = offset(U, (size + 7) * stride)
    for i in range(size + 3):  # the factorisation's vectors reach past the matrix
        for t in range(size if i < size else 0, stride):
            U[i * stride + t] = 0
    for t in range(size):
        z[t], beta[t], loose[t] = gradient[t], start[t], 1
        U[t * stride + t] += _RIDGE * max(U[t * stride + t], block.flat)
    if not _factor(block.team, U, stride, size):
        return
    _forward(U, stride, size, z)
    groups = 2 if 0 < block.split < size else 1
    for group in range(groups):
        for t in range(size):
            normals[group * stride + t] = groups == 1 or (t >= block.split) == group
        _constrain(U, stride, size, normals, group, z)

    for count in range(groups, min(size, _MOST_CONSTRAINTS) + 1):
        for i in range(size - 1, -1, -1):
            row = offset(U, i * stride + i)
            step[i] = (z[i] - _dot(offset(row, 1), offset(step, i + 1), size - i - 1)) / row[0] if loose[i] else 0.0
        length, blocker = _advance(block, beta, loose, step)
        if blocker < 0 or signal(block.team) != GO:
            break
        for t in range(size):
            z[t] *= 1 - length
            normals[count * stride + t] = t == blocker
        _constrain(U, stride, size, normals, count, z)

    for t in range(size):
        step[t] = beta[t] - start[t]
    gain = _dot(step, gradient, size)
    for i in range(size):
        gain -= _dot(offset(U, i * stride + i), offset(step, i), size - i) ** 2 / 2
    for t in range(size if gain > 0 else 0):
        start[t] = beta[t]


@cache
def walk_routine() -> int:
    return routine(_walk)
