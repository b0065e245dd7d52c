"""Working-set rounds on one set of active variables."""

from typing import Any

import numpy as np

from mercer._runtime.compiler import leaf, subroutine
from mercer._runtime.memory import address, aligned, at, keep_alive, offset
from mercer._runtime.team import GO, signal
from mercer._runtime.types import Array, Record
from mercer.gram.row_cache import CACHE, can_serve, retarget
from mercer.solvers.dual.newton import LARGEST_FREE_SET, walk
from mercer.solvers.dual.selection import choose, survey
from mercer.solvers.dual.smo import BETA, GRADIENT, GROUP_ALIGNMENT, HIGH, LOW, WORK_LINES, smo
from mercer.solvers.dual.state import FALL, RISE, Status, distinct_rows, fill_block, is_free, room_of, subtract

SAFETY = 16.0


@leaf
def target(run: Record, aim: float) -> float:
    """The gap to stop at: low enough that rounding leaves few rows in doubt, but not lost in that rounding."""
    error = run.unit * np.sqrt(run.drift) * run.lead
    return float(max(aim - 2 * SAFETY * error if 8 * SAFETY * error < aim else 0.9 * aim, run.x3 * error))


@subroutine
def _smo_round(run: Record, v: Array, ids: Array, pull: Array, beta: Array, stop: float, space: Array) -> None:
    """Lay the working set out group by group, compute its block, and run SMO on it."""
    second = 0
    for i in ids:
        second += v[i].group
    split = (len(ids) - second + GROUP_ALIGNMENT - 1) // GROUP_ALIGNMENT * GROUP_ALIGNMENT
    size = split + (second + GROUP_ALIGNMENT - 1) // GROUP_ALIGNMENT * GROUP_ALIGNMENT
    stride = size + 16
    work, K = offset(space, 0), offset(space, WORK_LINES * stride)
    box, rows, places = np.zeros((3, size)), np.empty(size, np.int64), np.empty(len(ids), np.int64)
    for place in range(size):
        rows[place], work[GRADIENT * stride + place] = v[ids[0]].row, 0
    first, second, largest = 0, split, 0.0
    for t in range(len(ids)):
        variable = v[ids[t]]
        places[t] = place = second if variable.group else first
        first, second = first + 1 - variable.group, second + variable.group
        rows[place], work[GRADIENT * stride + place] = variable.row, pull[t]
        box[BETA, place], box[LOW, place], box[HIGH, place] = variable.beta, variable.low, variable.high
    fill_block(run, run.fast, rows, address(K), stride)
    most = min(run.k2 * len(ids) + 100, run.step_limit - run.steps)
    run.steps += smo(K, stride, work, box, split, run.unit * run.lead**2, stop, most)
    for t in range(len(ids)):
        beta[t] = box[BETA, places[t]]


@leaf
def _mark_useful(room: Array, gradient: Array, edges: Array, slack: float, useful: Array) -> int:
    """Mark the variables that are free or could join a violating pair, and count them."""
    top0, bottom0, top1, bottom1 = edges[0, 0] - slack, edges[0, 1] + slack, edges[1, 0] - slack, edges[1, 1] + slack
    count = 0
    for t in range(len(room)):
        g = gradient[t]
        ways = RISE * (g >= bottom0) | FALL * (g <= top0) | (RISE * (g >= bottom1) | FALL * (g <= top1)) << 2
        useful[t] = (room[t] & ways != 0) | is_free(room[t])
        count += useful[t]
    return count


@subroutine
def improve(run: Record, v: Array, members: Array, aim: float, useful: Array, like: Any) -> bool:
    """Run rounds until the members reach the aim, the run must stop, or many of them could be set aside.

    In the last case it returns True, with the others marked in `useful`.
    """
    n = len(members)
    gradient, room, age = np.empty(n), np.empty(n, np.uint8), np.zeros(n, np.uint8)
    for t in range(n):
        gradient[t], room[t] = v[members[t]].gradient, room_of(v[members[t]])
    rows, where = np.empty(n, np.int64), np.empty(n, np.int64)
    targets = rows[: distinct_rows(v, members, rows, where)]
    if run.cache:
        retarget(at(run.cache, CACHE), targets)
    edges, chosen, space = np.zeros((2, 3)), where[:0], like
    base = min(max(n // run.k0, run.k3), run.k1)
    size, shrink, rounds = base, False, 0
    while True:
        survey(run, gradient, room, edges)
        stop = target(run, aim)
        if run.steps >= run.step_limit:
            run.status = Status.STEP_LIMIT.value
        if run.steps and signal(run.team) != GO:
            run.status = Status.STOPPED.value
        if not run.gap > stop or run.status != Status.RUNNING.value:
            break
        holding = run.cache and can_serve(at(run.cache, CACHE), size) and not at(run.cache, CACHE).hand
        if run.shrinking and rounds and n > base and not holding:
            shrink = _mark_useful(room, gradient, edges, run.x1 * run.gap, useful) < run.x2 * n
            if shrink:
                break

        n_free = 0
        for t in range(n):
            n_free += is_free(room[t])
        size = base
        if run.steps - run.k4 > run.x5 * n_free:
            size = max(base, min(2048, n_free + n_free // 4))
        newton = 1 < n_free <= LARGEST_FREE_SET and run.steps - run.newtons > max(4 * n_free + 200, n_free**3 / run.x4)
        if newton:
            run.newtons = run.steps
            picked = np.empty(n_free + 1, np.int64)
            n_free = 0
            for t in range(n):
                picked[n_free] = t
                n_free += is_free(room[t])
            picked = picked[:n_free]
        else:
            picked = chosen = choose(run, gradient, room, age, chosen, size)
        ids, pull, beta = np.empty(len(picked), np.int64), np.empty(len(picked)), np.empty(len(picked))
        for t in range(len(picked)):
            ids[t] = members[picked[t]]
            pull[t] = gradient[picked[t]] - edges[v[ids[t]].group, 2]
        if newton:
            if not walk(run, v, ids, pull, beta):
                continue
        else:
            needed = (len(ids) + 2 * GROUP_ALIGNMENT + 16) ** 2
            if len(space) < needed:
                space = aligned(needed, like.dtype)
            _smo_round(run, v, ids, pull, beta, max(0.9 * stop, (0.1 if n > size else 1e-3) * run.gap), space)

        moved = False
        for t in range(len(picked)):
            variable = v[ids[t]]
            beta[t], variable.beta = beta[t] - variable.beta, beta[t]
            room[picked[t]] = room_of(variable)
            run.drift += (beta[t] * variable.noise) ** 2
            moved |= beta[t] != 0
        if not moved and not newton:
            break
        change = gradient if len(targets) == n else np.zeros(len(targets))
        subtract(run, run.fast, v, ids, beta, targets, change, True)
        for t in range(n if len(targets) < n else 0):
            gradient[t] += change[where[t]]
        rounds += 1
        run.rounds += 1
        if signal(run.team) != GO:  # the update may be incomplete
            run.status = Status.STOPPED.value
            break
    for t in range(n):
        v[members[t]].gradient = gradient[t]
    keep_alive((rows, space))
    return shrink
