"""A cache of kernel rows for one solver thread, for kernels whose values are costly.

A cached row holds one centre's values against the current `targets`. Changing the targets empties the cache. When
it is full, slots are reused in turn, passing over those that the current working set uses.
"""

from functools import cache
from typing import Any

import numpy as np

from mercer._runtime.compiler import leaf, routine
from mercer._runtime.memory import CACHE_LINE, address, aligned, at, layout, offset, on_stack
from mercer._runtime.team import GO, WIND_UP, share
from mercer._runtime.types import Array, Record
from mercer._runtime.vectors import REGISTER_BYTES, TAG_LIMIT, lanes, load, multiply_add, splat, store
from mercer._tiles.sweep import DEPTH, TASK, TASK_BYTES, new_task, submit

CACHE = layout(
    "serve gather weigh values capacity slot_of column_of owners stamps lists task "
    "targets n_targets stride slots filled hand clock after_block"
)
_PAD = 16
_COLUMNS_PER_CHUNK = 1024
_SUMS_BYTES = 8 * _COLUMNS_PER_CHUNK
_ROWS_PER_CHUNK = 32


def bytes_to_hold(n: int, real: Any) -> int:
    """The space in which no row of a problem with n samples is ever evicted."""
    return n * (n + 2 * _PAD) * int(np.dtype(real).itemsize)


class RowCache:
    """`size` bytes for rows of a Gram of `n` samples. Pages that are never used are never touched."""

    def __init__(self, n: int, size: int, real: Any) -> None:
        values = np.empty(size + CACHE_LINE, np.uint8)
        tables = np.full((4, n), -1)
        lists = np.empty((3, TAG_LIMIT), np.int64)
        self._record = record = np.zeros(1, CACHE)
        record["serve"], record["gather"], record["weigh"] = _routines(real)
        record["values"] = aligned(values)
        record["capacity"], record["lists"] = size // np.dtype(real).itemsize, address(lists)
        record["slot_of"], record["column_of"], record["owners"], record["stamps"] = map(address, tables)
        self._owns = values, tables, lists
        self.address = address(record)


@leaf
def retarget(rows: Record, targets: Array) -> None:
    slot_of, column_of = at(rows.slot_of, np.int64), at(rows.column_of, np.int64)
    for slot in range(rows.filled):
        slot_of[at(rows.owners, np.int64)[slot]] = -1
    for column in range(len(targets)):
        column_of[targets[column]] = column
    rows.targets, rows.n_targets = address(targets), len(targets)
    rows.stride = (len(targets) + _PAD - 1) // _PAD * _PAD | _PAD  # an odd multiple spreads over the cache sets
    rows.slots = min(len(targets), rows.capacity // rows.stride)
    rows.filled = rows.hand = 0


@leaf
def can_serve(rows: Record, n_centres: int) -> bool:
    return bool(rows.slots == rows.n_targets or rows.slots >= 2 * n_centres)


@leaf
def _claim_slot(rows: Record, centre: int) -> int:
    slot_of, owners, stamps = at(rows.slot_of, np.int64), at(rows.owners, np.int64), at(rows.stamps, np.int64)
    slot = rows.filled
    if slot < rows.slots:
        rows.filled += 1
    else:
        while stamps[rows.hand] == rows.clock:
            rows.hand = (rows.hand + 1) % rows.slots
        slot = rows.hand
        slot_of[owners[slot]] = -1
    slot_of[centre], owners[slot], stamps[slot] = slot, centre, rows.clock
    return int(slot)


@cache
def _routines(real: Any) -> tuple[int, int, int]:
    registers = _PAD * np.dtype(real).itemsize // REGISTER_BYTES

    def serve(cache_at: int, task_at: int, team: int, thread: int) -> None:
        """Do a task: the square block of a working set, or one weighted sum on all targets."""
        rows, task = at(cache_at, CACHE), at(task_at, TASK)
        centres, slot_of = at(task.centres, np.int64), at(rows.slot_of, np.int64)
        missing = at(rows.lists, np.int64)
        places, columns = offset(missing, TAG_LIMIT), offset(missing, 2 * TAG_LIMIT)
        rows.task = task_at
        # Only a block and the sum that follows it share a stamp, so there is always a slot without it.
        rows.clock += not (task.weights and rows.after_block)
        rows.after_block = not task.weights
        n_missing = 0
        for j in range(task.n_centres):
            columns[j] = at(rows.column_of, np.int64)[centres[j]]
            if slot_of[centres[j]] >= 0:
                at(rows.stamps, np.int64)[slot_of[centres[j]]] = rows.clock
        for j in range(task.n_centres):
            if slot_of[centres[j]] < 0:
                missing[n_missing] = centres[j]
                places[n_missing] = _claim_slot(rows, centres[j]) if task.weights else j
                n_missing += 1
        part = new_task(on_stack(TASK_BYTES), task.source, rows.lists, n_missing, task.rows, task.out, task.stride)
        part.places = address(places)
        if task.weights:
            part.out, part.stride = rows.values, rows.stride
            submit(team, thread, part, rows.n_targets, GO)
            share(team, thread, rows.weigh, cache_at, rows.n_targets, _COLUMNS_PER_CHUNK, GO)
        else:
            submit(team, thread, part, task.n_centres, WIND_UP)
            share(team, thread, rows.gather, cache_at, task.n_centres, _ROWS_PER_CHUNK, WIND_UP)

    def gather(cache_at: int, start: int, stop: int, thread: int) -> None:
        rows = at(cache_at, CACHE)
        task, columns = at(rows.task, TASK), offset(at(rows.lists, np.int64), 2 * TAG_LIMIT)
        for j in range(start, stop):
            slot = at(rows.slot_of, np.int64)[at(task.centres, np.int64)[j]]
            row, out = offset(at(rows.values, real), slot * rows.stride), offset(at(task.out, real), j * task.stride)
            for i in range(task.n_centres if slot >= 0 else 0):
                out[i] = row[columns[i]]

    def weigh(cache_at: int, start: int, stop: int, thread: int) -> None:
        rows = at(cache_at, CACHE)
        task, sums = at(rows.task, TASK), at(on_stack(_SUMS_BYTES), real)
        out, zero = offset(at(task.out, np.float64), start), splat(load(sums, 0, registers), 0)
        for first in range(0, task.n_centres, DEPTH):
            for i in range(0, stop - start, lanes(zero)):
                store(sums, i, zero)
            for j in range(first, min(first + DEPTH, task.n_centres)):
                slot = at(rows.slot_of, np.int64)[at(task.centres, np.int64)[j]]
                row = offset(at(rows.values, real), slot * rows.stride + start)
                weight = splat(zero, at(task.weights, np.float64)[j])
                for i in range(0, stop - start, lanes(zero)):
                    store(sums, i, multiply_add(load(row, i, registers), weight, load(sums, i, registers)))
            for i in range(stop - start):
                out[i] += sums[i]

    return routine(serve), routine(gather, real), routine(weigh, real)
