"""The records through which compiled code asks for kernel values, and the loop over tiles that answers."""

from functools import cache
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from mercer._runtime.compiler import inlined, leaf, routine
from mercer._runtime.memory import address, at, call, layout, offset, on_stack
from mercer._runtime.team import share
from mercer._runtime.types import Pointer, Record
from mercer._runtime.vectors import REGISTER_BYTES, REGISTER_COUNT, lanes, load, multiply_add, splat, store

STRIP_REGISTERS = 8
PANEL_REGISTERS = REGISTER_COUNT // 8  # four centres' sums then take half of the registers
STRIP_BYTES = STRIP_REGISTERS * REGISTER_BYTES
DEPTH = 32
"""The centres in a tile. Sums move to float64 after this many terms."""
TILE_BYTES = (DEPTH + 4) * STRIP_BYTES  # `fill` may overrun to a multiple of four centres
_ROW_GRAIN, _COLLAPSED_GRAIN = 128, 2048

SOURCE = layout("run sweep pack fill centres rows width band crowded scratch scratch_bytes chunk collapsed", "shape")
"""
run(task, start, stop, thread) does rows start to stop of a TASK, about `chunk` kernel values a call.
pack(source, rows, n_rows, thread) prepares a strip of rows in the thread's scratch space.
fill(source, centres, n_centres, rows, n_rows, tile, thread) writes a line of STRIP_BYTES for each centre.
`centres`, `rows`, `width`, `band`, `crowded` and `shape` mean what these three want them to.
`run` is usually `sweep`. If the source is `collapsed`, one sum visits each centre and row, not each pair.
"""

TASK = layout("source centres n_centres rows out stride places weights n_outputs segments n_segments")
"""
With no `weights`, a block: out[places[j], i] = K(centres[j], rows[i]), in the source's precision.
With them, sums: out[places[s, o], i] += the sum over j in segment s of weights[o, j] K(centres[j], rows[i]), in
float64. Without `places`, results go in order; without `segments`, all centres make one segment.
"""
TASK_BYTES = TASK.itemsize


@leaf
def grain_for(chunk: int, n_centres: int, collapsed: bool) -> int:
    """The rows in one chunk of a task."""
    if collapsed:
        return 4 * n_centres + _COLLAPSED_GRAIN
    return _ROW_GRAIN * max(1, chunk // (_ROW_GRAIN * max(1, n_centres)))


@leaf
def submit(team: int, thread: int, task: Record, n_rows: int, patience: int) -> None:
    """Do a task from compiled code, with the help of the team."""
    source = at(task.source, SOURCE)
    if task.n_centres:
        grain = grain_for(source.chunk, task.n_centres, source.collapsed != 0 and task.weights != 0)
        share(team, thread, source.run, address(task), n_rows, grain, patience)


@inlined
def new_task(space: int, source: int, centres: int, n_centres: int, rows: int, out: int, stride: int) -> Record:
    """A task for a block, in TASK_BYTES of space. Setting `weights` turns it into a task for one weighted sum."""
    task = at(space, TASK)
    task.source, task.centres, task.n_centres, task.rows = source, centres, n_centres, rows
    task.out, task.stride, task.n_outputs = out, stride, 1
    task.places = task.weights = task.segments = task.n_segments = 0
    return task


@inlined
def _place(task: Record, index: int) -> int:
    return int(at(task.places, np.int64)[index] if task.places else index)


@inlined
def finish(tile: Pointer, count: int, n_rows: int, factor: float, profile: Any, shape: float) -> None:
    """Turn a tile of sums into kernel values. In a loop of its own, a profile's constants stay in registers."""
    width = lanes(load(tile, 0, PANEL_REGISTERS))
    for first in range(0, n_rows, width):
        for j in range(count):
            out = offset(tile, j * (width * STRIP_REGISTERS // PANEL_REGISTERS) + first)
            values = load(out, 0, PANEL_REGISTERS)
            store(out, 0, profile(values * factor, shape))


@inlined
def _weigh(tile: Pointer, count: int, weights: Pointer, alone: bool, sums: Pointer) -> None:
    total = splat(load(tile, 0, STRIP_REGISTERS), 0)
    # With many classes most weights are zero, and a branch on each would be mispredicted.
    used = (1 << count) - 1 if alone else 0
    for j in range(0 if alone else count):
        used |= (weights[j] != 0) << j
    while used:
        j, used = trailing_zeros(used), used & (used - 1)
        total = multiply_add(load(tile, j * lanes(total), STRIP_REGISTERS), weights[j], total)
    store(sums, 0, total)


@cache
def sweep(real: Any) -> int:
    """The `run` routine of every source that has `pack` and `fill`."""
    strip = STRIP_BYTES // np.dtype(real).itemsize

    def run(task_at: int, start: int, stop: int, thread: int) -> None:
        task = at(task_at, TASK)
        source, segments = at(task.source, SOURCE), at(task.segments, np.int64)
        tile_at = on_stack(TILE_BYTES)
        tile, sums = at(tile_at, real), at(on_stack(STRIP_BYTES), real)
        if stop - start < strip:  # lanes that are never filled must not hold slow subnormals
            for lane in range(DEPTH * strip):
                tile[lane] = 0
        for first in range(start, stop, strip):
            rows_at, n_rows = task.rows + 8 * first, min(strip, stop - first)
            call(source.pack, (task.source, rows_at, n_rows, thread))
            for segment in range(max(1, task.n_segments)):
                end = segments[segment + 1] if task.segments else task.n_centres
                for j in range(segments[segment] if task.segments else 0, end, DEPTH):
                    count = min(DEPTH, end - j)
                    call(source.fill, (task.source, task.centres + 8 * j, count, rows_at, n_rows, tile_at, thread))
                    for line in range(0 if task.weights else count):
                        block = offset(at(task.out, real), _place(task, j + line) * task.stride + first)
                        if n_rows == strip:
                            store(block, 0, load(tile, line * strip, STRIP_REGISTERS))
                        else:
                            for lane in range(n_rows):
                                block[lane] = tile[line * strip + lane]
                    for output in range(task.n_outputs if task.weights else 0):
                        weights = offset(at(task.weights, np.float64), output * task.n_centres + j)
                        _weigh(tile, count, weights, task.n_outputs == 1, sums)
                        place = _place(task, segment * task.n_outputs + output)
                        out = offset(at(task.out, np.float64), place * task.stride + first)
                        for lane in range(n_rows):
                            out[lane] += sums[lane]

    return routine(run, real)
