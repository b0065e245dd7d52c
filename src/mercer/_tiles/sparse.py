"""Tiles over sparse samples: a strip of rows is spread out, and each centre visits only its own nonzeros.

Only the features that the strip uses get a line, so text is never densified. A thread's scratch space holds
    int32[1 + width]   the number of lines in use, then each feature's line; the unused ones share a line of zeros
    int32[1 + width]   each line's feature
    real[2 + width]    one centre, spread over the lines
    lines              zeros, the rows' offsets, then the features
"""

from functools import cache
from typing import Any

import numpy as np

from mercer._runtime.compiler import inlined, routine
from mercer._runtime.memory import CACHE_LINE, at, offset, on_stack
from mercer._runtime.types import Record
from mercer._runtime.vectors import REGISTER_BYTES, load, store
from mercer._tiles.formula import Metric
from mercer._tiles.operand import OPERAND
from mercer._tiles.sweep import DEPTH, SOURCE, STRIP_BYTES, STRIP_REGISTERS, finish

_ZEROS, _OFFSETS, _FIRST_FEATURE = range(3)
_LINE_BYTES = STRIP_BYTES + CACHE_LINE  # at a power of two, all lines would compete for the same few cache sets
_BAND, _SHORTEST_RUN = 80 * 64 // max(REGISTER_BYTES, 40), 6
_CURSORS_BYTES = 8 * DEPTH


@inlined
def _table_bytes(width: int) -> int:
    return (width + 32) // 16 * 64


def scratch_bytes(width: int, longest_row: int) -> int:
    return 4 * _table_bytes(width) + (_FIRST_FEATURE + min(width, longest_row * STRIP_BYTES // 4)) * _LINE_BYTES


def crowded(width: int, mean_length: float) -> bool:
    """Whether a strip uses so many of the features that it is quicker to give a line to all than to look."""
    return width <= STRIP_BYTES // 16 * mean_length


def band(width: int, mean_length: float) -> int:
    """How many features to take at a time: few enough to stay in the first-level cache, if that leaves long runs."""
    return _BAND if mean_length * _BAND > _SHORTEST_RUN * width > _SHORTEST_RUN * 2 * _BAND else max(width, 1)


@inlined
def _scratch(source: Record, thread: int, part: int) -> int:
    return int(source.scratch + thread * source.scratch_bytes + part * _table_bytes(source.width))


@cache
def packer(real: Any) -> int:
    stride = _LINE_BYTES // np.dtype(real).itemsize

    def pack(source_at: int, rows_at: int, n_rows: int, thread: int) -> None:
        source = at(source_at, SOURCE)
        operand, lines = at(source.rows, OPERAND), at(_scratch(source, thread, 4), real)
        starts, features, values = (
            at(operand.starts, np.int64),
            at(operand.features, np.int32),
            at(operand.values, real),
        )
        header, feature_of = at(_scratch(source, thread, 0), np.int32), at(_scratch(source, thread, 1), np.int32)
        line_of = offset(header, 1)
        for line in range(_FIRST_FEATURE, 0 if source.crowded else header[0]):
            line_of[feature_of[line]] = _ZEROS
        used = _FIRST_FEATURE
        for feature in range(source.width if source.crowded else 0):
            line_of[feature] = used
            store(lines, used * stride, load(lines, _ZEROS, STRIP_REGISTERS))
            used += 1
        for lane in range(n_rows):
            row = at(rows_at, np.int64)[lane]
            lines[_OFFSETS * stride + lane] = at(operand.offsets, real)[row]
            if source.crowded:
                column = offset(lines, _FIRST_FEATURE * stride + lane)
                for p in range(starts[row], starts[row + 1]):
                    column[features[p] * stride] = values[p]
                continue
            for p in range(starts[row], starts[row + 1]):
                feature = features[p]
                if line_of[feature] == _ZEROS:
                    line_of[feature], feature_of[used] = used, feature
                    store(lines, used * stride, load(lines, _ZEROS, STRIP_REGISTERS))
                    used += 1
                lines[line_of[feature] * stride + lane] = values[p]
        header[0] = used

    return routine(pack, real)


@cache
def filler(real: Any, metric: Metric, profile: Any) -> int:
    strip, stride = STRIP_BYTES // np.dtype(real).itemsize, _LINE_BYTES // np.dtype(real).itemsize
    add, product, factor = metric.add, metric.product, metric.factor

    def fill(source_at: int, centres_at: int, count: int, rows_at: int, n_rows: int, tile_at: int, thread: int) -> None:
        source = at(source_at, SOURCE)
        operand, lines = at(source.centres, OPERAND), at(_scratch(source, thread, 4), real)
        starts, features, values = (
            at(operand.starts, np.int64),
            at(operand.features, np.int32),
            at(operand.values, real),
        )
        header, spread = at(_scratch(source, thread, 0), np.int32), at(_scratch(source, thread, 2), real)
        line_of = offset(header, 1)
        centres, tile, cursors = at(centres_at, np.int64), at(tile_at, real), at(on_stack(_CURSORS_BYTES), np.int64)
        direct = source.crowded and source.band >= source.width  # one band, and every feature's line in its place
        for first in range(0, source.width if product else 0, source.band):
            limit = first + source.band
            for j in range(count):
                if first:
                    t, p = load(tile, j * strip, STRIP_REGISTERS), cursors[j]
                else:
                    t = load(lines, _OFFSETS * stride, STRIP_REGISTERS) + at(operand.offsets, real)[centres[j]]
                    p = starts[centres[j]]
                end = starts[centres[j] + 1]
                if direct:
                    for q in range(p, end):
                        t = add(t, load(lines, (_FIRST_FEATURE + features[q]) * stride, STRIP_REGISTERS), values[q])
                else:
                    while p < end and features[p] < limit:
                        t = add(t, load(lines, line_of[features[p]] * stride, STRIP_REGISTERS), values[p])
                        p += 1
                cursors[j] = p
                store(tile, j * strip, t)
        for j in range(0 if product else count):  # a feature counts when either side has it
            t = zeros = load(lines, _ZEROS, STRIP_REGISTERS)
            for p in range(starts[centres[j]], starts[centres[j] + 1]):
                spread[line_of[features[p]]] = values[p]
                if line_of[features[p]] == _ZEROS:
                    t = add(t, zeros, values[p])
            for line in range(_FIRST_FEATURE, header[0]):
                t = add(t, load(lines, line * stride, STRIP_REGISTERS), spread[line])
                spread[line] = 0
            store(tile, j * strip, t)
        finish(tile, count, n_rows, factor, profile, source.shape)

    return routine(fill, real, add, profile)
