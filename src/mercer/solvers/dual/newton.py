"""An active-set Newton walk on the free variables, for when SMO crawls.

With K = U'U on the free set, the step d maximises g'd - |Ud|^2 / 2. In the coordinates z = Ud that is the projection
of U^-T g away from U^-T a, for each constraint a'd = 0. The walk follows d to the first bound, adds the constraint
that this variable stays there, and goes on until a full step fits. One factorisation serves the whole walk.
"""

import numpy as np

from mercer._runtime.compiler import leaf, subroutine, summing
from mercer._runtime.memory import address, aligned, keep_alive, offset
from mercer._runtime.team import GO, signal
from mercer._runtime.types import Array, Pointer, Record
from mercer._runtime.vectors import REGISTER_BYTES, REGISTER_COUNT, load, multiply_add, store
from mercer.solvers.dual.state import fill_block

LARGEST_FREE_SET = 3000
_RIDGE = 1e-10
_REGISTERS = REGISTER_COUNT // 8
_LANES = _REGISTERS * REGISTER_BYTES // 8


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


@subroutine
def walk(run: Record, v: Array, free: Array, pull: Array, beta: Array) -> bool:
    """Find better values `beta` for the `free` variables, whose centred gradients are `pull`. False if there are none."""
    size = len(free)
    stride = (size + _LANES - 1) // _LANES * _LANES + 8
    matrix, lines = aligned((size + 3) * stride, np.float64), aligned((size + 5) * stride, np.float64)
    matrix[:] = 0
    U, z, step, normals = offset(matrix, 0), offset(lines, 0), offset(lines, stride), offset(lines, 2 * stride)
    rows, groups = np.empty(size, np.int64), np.empty(size, np.int64)  # a variable that is held has group -1
    for t in range(size):
        rows[t], groups[t], beta[t], z[t] = v[free[t]].row, v[free[t]].group, v[free[t]].beta, pull[t]
    fill_block(run, run.exact, rows, address(matrix), stride)
    for t in range(size):
        U[t * stride + t] += _RIDGE * max(U[t * stride + t], U[0], 1e-100)
    if not _factor(run.team, U, stride, size):
        return False
    _forward(U, stride, size, z)
    for group in range(run.groups):
        for t in range(size):
            normals[group * stride + t] = groups[t] == group
        _constrain(U, stride, size, normals, group, z)

    for count in range(run.groups, size + 1):
        for i in range(size - 1, -1, -1):
            row = offset(U, i * stride + i)
            step[i] = 0 if groups[i] < 0 else (z[i] - _dot(offset(row, 1), offset(step, i + 1), size - i - 1)) / row[0]
        length, blocker = _advance(v, free, groups, step, beta)
        if blocker < 0 or signal(run.team) != GO:
            break
        groups[blocker] = -1
        run.k5 += 1
        for t in range(size):
            z[t] *= 1 - length
            normals[count * stride + t] = t == blocker
        _constrain(U, stride, size, normals, count, z)

    for t in range(size):
        step[t] = beta[t] - v[free[t]].beta
    gain = _dot(step, offset(pull, 0), size)
    for i in range(size):
        gain -= _dot(offset(U, i * stride + i), offset(step, i), size - i) ** 2 / 2
    keep_alive((matrix, lines))
    return gain > 0


@leaf
def _advance(v: Array, free: Array, groups: Array, step: Pointer, beta: Array) -> tuple[float, int]:
    """Go along the step until a bound stops it. Returns the share of it taken and the variable stopped, or -1."""
    for group in range(2):  # rounding must not change a group's sum
        excess, count = 0.0, 0
        for t in range(len(free)):
            excess += step[t] * (groups[t] == group)
            count += groups[t] == group
        for t in range(len(free) if count else 0):
            step[t] -= excess / count * (groups[t] == group)
    length, blocker = 1.0, -1
    for t in range(len(free)):
        distance = v[free[t]].high - beta[t] if step[t] > 0 else beta[t] - v[free[t]].low
        if distance < length * abs(step[t]):
            length, blocker = distance / abs(step[t]), t
    for t in range(len(free)):
        beta[t] = min(max(beta[t] + length * step[t], v[free[t]].low), v[free[t]].high)
    if blocker >= 0:
        beta[blocker] = v[free[blocker]].high if step[blocker] > 0 else v[free[blocker]].low
    return length, blocker
