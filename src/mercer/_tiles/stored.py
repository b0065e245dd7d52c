"""Kernel values that are already in memory."""

from functools import cache
from typing import Any

import numpy as np

from mercer._runtime.compiler import routine
from mercer._runtime.memory import address, at, call, layout, offset, on_stack
from mercer._runtime.types import Array, Rows
from mercer._tiles.source import Bound, Source
from mercer._tiles.sweep import SOURCE, STRIP_BYTES

_STORE = layout("values starts places groups rest")
"""
K(j, i) = values[starts[j] + places[i]]. With `groups`, that holds only within a group, and the source `rest` works
out the values between groups.
"""
_LOOKUP_CYCLES = 1.0
_COLUMNS_BYTES = 2 * STRIP_BYTES


def stored_source(
    values: Array, starts: Array, places: Array, real: Any, threads: int, split: tuple[Array, Source] | None = None
) -> Source:
    """A source that looks its values up. `split` is the samples' groups, and the source for the other values."""
    links = (address(split[0]), split[1].address) if split else (0, 0)
    record = np.array([(address(values), address(starts), address(places), *links)], _STORE)
    cost = split[1].cost if split else _LOOKUP_CYCLES
    owns = (values, starts, places, split, record)
    kept: Any = values.dtype.type
    fill = _filler(real, kept)
    return Source(real, threads, cost, owns, pack=_packer(), fill=fill, centres=address(record))


class BoundMatrix(Bound):
    """A precomputed matrix. The centres are some of its columns, and the rows are its rows."""

    def __init__(self, matrix: Array, columns: Array | None = None) -> None:
        self.matrix, self.columns = matrix, columns
        self.size = len(matrix if columns is None else columns)

    def to(self, rows: Rows, real: Any, threads: int) -> Bound:
        return BoundMatrix(rows)

    def source(self, rows: Bound, real: Any, threads: int) -> Source:
        assert isinstance(rows, BoundMatrix)
        n, m = rows.matrix.shape
        if self.columns is None:  # symmetric, so a centre's values can be read along its row
            return stored_source(rows.matrix, np.arange(n) * m, np.arange(m), real, threads)
        return stored_source(rows.matrix, self.columns, np.arange(n) * m, real, threads)

    def noise(self, real: Any) -> Array:
        return np.sqrt(np.maximum(np.abs(self.matrix.diagonal()), np.abs(self.matrix[:, 0]) / 4))

    def allows_float32(self) -> bool:
        return self.columns is None and super().allows_float32()


@cache
def _packer() -> int:
    def pack(source_at: int, rows_at: int, n_rows: int, thread: int) -> None:
        rest = at(at(source_at, SOURCE).centres, _STORE).rest
        if rest:
            call(at(rest, SOURCE).pack, (rest, rows_at, n_rows, thread))

    return routine(pack)


@cache
def _filler(real: Any, kept: Any) -> int:
    strip = STRIP_BYTES // np.dtype(real).itemsize

    def fill(source_at: int, centres_at: int, count: int, rows_at: int, n_rows: int, tile_at: int, thread: int) -> None:
        store = at(at(source_at, SOURCE).centres, _STORE)
        centres, rows = at(centres_at, np.int64), at(rows_at, np.int64)
        groups, places = at(store.groups, np.int64), at(store.places, np.int64)
        group = groups[rows[0]] if store.rest else 0
        for lane in range(n_rows if store.rest else 0):
            if groups[rows[lane]] != group:
                group = -1
        first, scattered, columns = places[rows[0]], 0, at(on_stack(_COLUMNS_BYTES), np.int64)
        for lane in range(n_rows):
            columns[lane] = places[rows[lane]]
            scattered |= columns[lane] - first - lane
        j = 0
        while j < count:
            stop = j
            while store.rest and stop < count and groups[centres[stop]] != group:
                stop += 1
            if stop > j:
                part = (store.rest, centres_at + 8 * j, stop - j, rows_at, n_rows, tile_at + j * STRIP_BYTES, thread)
                call(at(store.rest, SOURCE).fill, part)
                j = stop
                continue
            line = offset(at(tile_at, real), j * strip)
            values = offset(at(store.values, kept), at(store.starts, np.int64)[centres[j]])
            if scattered:
                for lane in range(n_rows):
                    line[lane] = values[columns[lane]]
            else:
                for lane in range(n_rows):
                    line[lane] = values[first + lane]
            j += 1

    return routine(fill, real, kept)
