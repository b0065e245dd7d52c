"""Tiles over dense samples: a panel of rows against four centres, all in registers.

A thread's scratch space holds a strip's panels. Each has a line of offsets, then a line for each feature.
"""

from functools import cache
from typing import Any

import numpy as np

from mercer._runtime.compiler import routine
from mercer._runtime.memory import at, offset, on_stack
from mercer._runtime.vectors import REGISTER_BYTES, load, splat, store, transpose
from mercer._tiles.formula import Metric
from mercer._tiles.operand import OPERAND
from mercer._tiles.sweep import PANEL_REGISTERS, SOURCE, STRIP_BYTES, finish

_SPARE_LINES = 17  # the offsets, and what whole-register transposes write past the last feature
_STARTS_BYTES = 128


def scratch_bytes(width: int) -> int:
    return (width + _SPARE_LINES) * STRIP_BYTES


@cache
def packer(real: Any) -> int:
    square = REGISTER_BYTES // np.dtype(real).itemsize
    line = PANEL_REGISTERS * square

    def pack(source_at: int, rows_at: int, n_rows: int, thread: int) -> None:
        source, rows = at(source_at, SOURCE), at(rows_at, np.int64)
        operand, d = at(source.rows, OPERAND), source.width
        scratch = at(source.scratch + thread * source.scratch_bytes, real)
        starts = at(on_stack(_STARTS_BYTES), np.int64)
        for first in range(0, n_rows, square):
            panel = offset(scratch, first // line * line * (d + _SPARE_LINES) + first % line)
            for lane in range(square):
                row = rows[min(first + lane, n_rows - 1)]
                starts[lane] = row * d
                panel[lane] = at(operand.offsets, real)[row]
            for k in range(0, d, square):
                transpose(offset(at(operand.values, real), k), starts, offset(panel, (k + 1) * line), line)

    return routine(pack, real)


@cache
def filler(real: Any, metric: Metric, profile: Any) -> int:
    line = PANEL_REGISTERS * REGISTER_BYTES // np.dtype(real).itemsize
    strip = STRIP_BYTES // np.dtype(real).itemsize
    add, product, factor = metric.add, metric.product, metric.factor

    def fill(source_at: int, centres_at: int, count: int, rows_at: int, n_rows: int, tile_at: int, thread: int) -> None:
        source, centres = at(source_at, SOURCE), at(centres_at, np.int64)
        operand, d = at(source.centres, OPERAND), source.width
        values, offsets = at(operand.values, real), at(operand.offsets, real)
        panels, tile = at(source.scratch + thread * source.scratch_bytes, real), at(tile_at, real)
        for j in range(0, count, 4):
            c0, c1 = centres[j], centres[min(j + 1, count - 1)]
            c2, c3 = centres[min(j + 2, count - 1)], centres[min(j + 3, count - 1)]
            x0, x1 = offset(values, c0 * d), offset(values, c1 * d)
            x2, x3 = offset(values, c2 * d), offset(values, c3 * d)
            for first in range(0, n_rows, line):
                panel = offset(panels, first * (d + _SPARE_LINES))
                own = load(panel, 0, PANEL_REGISTERS)
                t0 = t1 = t2 = t3 = splat(own, 0)
                if product:
                    t0, t1, t2, t3 = own + offsets[c0], own + offsets[c1], own + offsets[c2], own + offsets[c3]
                for k in range(d):
                    u = load(panel, (k + 1) * line, PANEL_REGISTERS)
                    t0, t1, t2, t3 = add(t0, u, x0[k]), add(t1, u, x1[k]), add(t2, u, x2[k]), add(t3, u, x3[k])
                out = offset(tile, j * strip + first)
                store(out, 0, t0)
                store(out, strip, t1)
                store(out, 2 * strip, t2)
                store(out, 3 * strip, t3)
        finish(tile, count, n_rows, factor, profile, source.shape)

    return routine(fill, real, add, profile)
