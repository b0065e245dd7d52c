"""What the compiled solver knows of one problem, and how it brings gradients up to date."""

from enum import IntEnum

import numpy as np

from mercer._runtime.compiler import leaf, subroutine
from mercer._runtime.memory import address, at, call, keep_alive, layout, on_stack
from mercer._runtime.team import GO, WIND_UP
from mercer._runtime.types import Array, Record
from mercer._tiles.sweep import TASK_BYTES, new_task, submit
from mercer.gram.row_cache import CACHE, can_serve


class Status(IntEnum):
    RUNNING = 0
    CONVERGED = 1
    ROUNDING = 2  # the working precision cannot resolve the tolerance
    STEP_LIMIT = 3
    STOPPED = 4


VARIABLE = layout("row group", "linear low high beta gradient noise error")
"""`noise` is the Gram's r for this row; `error` bounds the distance of `gradient` from its float64 value."""

RUN = layout(
    "team thread fast exact cache space smo walk usual groups shrinking seeded primed "
    "step_limit steps last_walk last_shrink status",
    "tol aim unit noise drift floor gap bias0 bias1 total0 total1",
)
"""
`fast` and `exact` are the sources in the working precision and in float64, and `unit` is the former's rounding unit.
`smo` and `walk` are the routines that improve a BLOCK, and `space` is room for its matrix.
`drift` is the sum of (change in beta times noise) squared since gradients were last checked. `floor` is the gap that
float64 itself cannot resolve. `gap` is the KKT violation: in the worst group, the largest gradient that could rise
less the smallest that could fall.
The solver works towards `aim`, and has converged if it reaches `tol`. A `seeded` run starts from a thinned problem;
a `primed` one is given K beta for its start. The totals are what each group's beta must sum to.
"""

BLOCK = layout("team matrix stride size split values steps", "stop flat")
"""
A working set. `values` has a line of `size` numbers for each of BETA, LOW, HIGH and GRADIENT, the last centred on
the bias. Variables from `split` on are the second group. `steps` goes in as a limit and comes out as a count.
"""
BLOCK_BYTES = BLOCK.itemsize
BETA, LOW, HIGH, GRADIENT = range(4)

RISE, FALL = 1, 2
SAFETY = 16.0
"""The bound on a gradient's rounding error, in multiples of its usual size."""


@leaf
def room_of(variable: Record) -> int:
    """The ways that a variable can move, as two bits for each group."""
    return int((RISE * (variable.beta < variable.high) + FALL * (variable.beta > variable.low)) << 2 * variable.group)


@leaf
def is_free(room: int) -> bool:
    return bool(room & room >> 1 & 5)


@leaf
def distinct_rows(v: Array, members: Array, rows: Array, where: Array) -> int:
    """List the members' Gram rows and each member's place among them. Twins, which share a row, are neighbours."""
    count = 0
    for t in range(len(members)):
        row = v[members[t]].row
        if count == 0 or rows[count - 1] != row:
            rows[count] = row
            count += 1
        where[t] = count - 1
    return count


@leaf
def _serve(run: Record, task: Record, n_rows: int, cached: bool) -> None:
    if cached and can_serve(at(run.cache, CACHE), task.n_centres):
        call(at(run.cache, CACHE).serve, (run.cache, address(task), run.team, run.thread))
    else:
        # A block is finished even when time is up, so that every problem gets a step.
        submit(run.team, run.thread, task, n_rows, GO if task.weights else WIND_UP)


@leaf
def fill_block(run: Record, source: int, rows: Array, out: int, stride: int) -> None:
    task = new_task(on_stack(TASK_BYTES), source, address(rows), len(rows), address(rows), out, stride)
    _serve(run, task, len(rows), run.cache != 0 and source == run.fast)


@subroutine
def subtract(
    run: Record, source: int, v: Array, moved: Array, change: Array, targets: Array, out: Array, cached: bool
) -> None:
    """out -= K(targets, rows of the moved variables) @ change."""
    centres, weights = np.empty(len(moved), np.int64), np.empty(len(moved))
    count = 0
    for t in range(len(moved)):
        if change[t] != 0:
            if count == 0 or centres[count - 1] != v[moved[t]].row:
                centres[count], weights[count] = v[moved[t]].row, 0
                count += 1
            weights[count - 1] -= change[t]
    task = new_task(on_stack(TASK_BYTES), source, address(centres), count, address(targets), address(out), 0)
    task.weights = address(weights)
    _serve(run, task, len(targets), cached)
    keep_alive((centres, weights))


@subroutine
def shift(run: Record, source: int, v: Array, members: Array, moved: Array, change: Array) -> None:
    """Bring the members' gradients up to date with a change in other variables."""
    rows, where = np.empty(len(members), np.int64), np.empty(len(members), np.int64)
    count = distinct_rows(v, members, rows, where)
    pull = np.zeros(count)
    subtract(run, source, v, moved, change, rows[:count], pull, False)
    for t in range(len(members)):
        v[members[t]].gradient += pull[where[t]]


@subroutine
def recompute(run: Record, source: int, v: Array, members: Array) -> None:
    """Set the members' gradients afresh."""
    support, beta = np.empty(len(v), np.int64), np.empty(len(v))
    count = 0
    for i in range(len(v)):
        support[count], beta[count] = i, v[i].beta
        count += v[i].beta != 0
    for t in range(len(members)):
        v[members[t]].gradient = v[members[t]].linear
    if count:
        shift(run, source, v, members, support[:count], beta[:count])
