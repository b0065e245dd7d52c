"""Sums over the linear kernel, which collapse: sum_j a_j (x . z_j) = x . (sum_j a_j z_j)."""

from functools import cache
from typing import Any

import numpy as np

from mercer._runtime.compiler import inlined, routine, summing
from mercer._runtime.memory import at, call, offset
from mercer._runtime.types import Pointer, Record
from mercer._tiles.operand import OPERAND
from mercer._tiles.sweep import SOURCE, TASK


@inlined
def _span(operand: Record, row: int, width: int) -> tuple[int, int]:
    starts = at(operand.starts, np.int64)
    return (starts[row], starts[row + 1] - starts[row]) if operand.starts else (row * width, width)


@inlined
def from_both_ends(k: int, count: int) -> int:
    """An order that alternates between two sorted classes, whose terms then cancel before they pile up and round."""
    return count - 1 - k // 2 if k % 2 else k // 2


@summing
def _dot(x: Pointer, features: Pointer, sparse: int, count: int, w: Pointer) -> float:
    total = 0.0
    for k in range(count if sparse else 0):
        total += x[k] * w[features[k]]
    for k in range(0 if sparse else count):
        total += x[k] * w[k]
    return total


@cache
def collapser(real: Any) -> int:
    """The `run` of a source whose `collapsed` is a line of zeros, `width` long, for each thread."""

    def run(task_at: int, start: int, stop: int, thread: int) -> None:
        task = at(task_at, TASK)
        source = at(task.source, SOURCE)
        if not task.weights or task.n_outputs > 1 or task.n_segments > 1:
            call(source.sweep, (task_at, start, stop, thread))
            return
        centres, rows = at(source.centres, OPERAND), at(source.rows, OPERAND)
        w, level, total = offset(at(source.collapsed, np.float64), thread * source.width), 0.0, 0.0
        for turn in range(task.n_centres):
            j = from_both_ends(turn, task.n_centres)
            centre, weight = at(task.centres, np.int64)[j], at(task.weights, np.float64)[j]
            first, count = _span(centres, centre, source.width)
            z, features = offset(at(centres.values, real), first), offset(at(centres.features, np.int32), first)
            for k in range(count if centres.starts else 0):
                w[features[k]] += weight * z[k]
            for k in range(0 if centres.starts else count):
                w[k] += weight * z[k]
            level, total = level + weight * at(centres.offsets, real)[centre], total + weight
        for i in range(start, stop):
            row = at(task.rows, np.int64)[i]
            first, count = _span(rows, row, source.width)
            x, features = offset(at(rows.values, real), first), offset(at(rows.features, np.int32), first)
            at(task.out, np.float64)[i] += (
                _dot(x, features, rows.starts, count, w) + level + total * at(rows.offsets, real)[row]
            )
        for k in range(source.width):
            w[k] = 0

    return routine(run, real)
