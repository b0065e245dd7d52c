"""Working-set rounds on one set of active variables."""

import numpy as np

from mercer._runtime.compiler import leaf, subroutine
from mercer._runtime.memory import address, at, call, keep_alive, on_stack
from mercer._runtime.team import GO, signal
from mercer._runtime.types import Array, Record
from mercer.gram.row_cache import CACHE, can_serve, retarget
from mercer.solvers.dual.newton import LARGEST_FREE_SET, stride_for_walk
from mercer.solvers.dual.selection import BIAS, BOTTOM, TOP, choose, free_ones, survey
from mercer.solvers.dual.smo import GROUP_ALIGNMENT, LARGEST_BLOCK
from mercer.solvers.dual.state import (
    BETA,
    BLOCK,
    BLOCK_BYTES,
    FALL,
    GRADIENT,
    HIGH,
    LOW,
    RISE,
    SAFETY,
    Status,
    distinct_rows,
    fill_block,
    is_free,
    room_of,
    subtract,
)

SHRINK_RATIO = 0.75
"""Variables are set aside when at most this share would remain."""
_WALK, _SMO, _SMO_AGAIN = range(3)
_ROUNDS_PER_PASS, _SMALL_SHARE = 10, 9
_STEPS_PER_MEMBER = 30
_NOISE_FLOOR = 8.0  # a gap within this many rounding errors is not worth chasing
_CRAWLING_STEPS_PER_FREE = 8
_WALK_STEPS_PER_FREE, _WALK_FLOPS_PER_STEP = 20, 6000  # a walk's cost, in SMO steps


@leaf
def _stopping_gap(run: Record, aim: float) -> float:
    """Low enough that rounding leaves few rows in doubt, but not so low as to be lost in that rounding."""
    error = run.unit * np.sqrt(run.drift) * run.noise
    return float(
        max(aim - 2 * SAFETY * error if 8 * SAFETY * error < aim else 0.9 * aim, _NOISE_FLOOR * error, run.floor)
    )


@subroutine
def _optimise(run: Record, v: Array, ids: Array, change: Array, method: int, stop: float) -> bool:
    """Improve a working set, and say whether anything moved. `change` goes in as its centred gradients."""
    block, unit = at(on_stack(BLOCK_BYTES), BLOCK), 1 if method == _WALK else GROUP_ALIGNMENT
    second = 0
    for i in ids:
        second += v[i].group
    split = (len(ids) - second + unit - 1) // unit * unit
    size = split + (second + unit - 1) // unit * unit
    values, rows, places = np.empty((4, size)), np.empty(size, np.int64), np.empty(len(ids), np.int64)
    for place in range(size):  # padding is a variable that cannot move
        rows[place] = v[ids[-1]].row
        values[BETA, place] = values[LOW, place] = values[HIGH, place] = values[GRADIENT, place] = 0
    first, second = 0, split
    for t in range(len(ids)):
        x = v[ids[t]]
        places[t] = place = second if x.group else first
        first, second = first + 1 - x.group, second + x.group
        rows[place], values[GRADIENT, place] = x.row, change[t]
        values[BETA, place], values[LOW, place], values[HIGH, place] = x.beta, x.low, x.high

    block.team, block.matrix, block.values, block.size, block.split = run.team, run.space, address(values), size, split
    block.stride = stride_for_walk(size) if method == _WALK else size + 16
    block.steps = 0 if method == _WALK else min(_STEPS_PER_MEMBER * len(ids) + 100, run.step_limit - run.steps)
    block.stop, block.flat = stop, max(run.unit * run.noise**2, 1e-200)
    if method != _SMO_AGAIN:
        fill_block(run, run.exact if method == _WALK else run.fast, rows, run.space, block.stride)
    call(run.walk if method == _WALK else run.smo, (address(block),))
    run.steps += block.steps

    moved = False
    for t in range(len(ids)):
        x, beta = v[ids[t]], values[BETA, places[t]]
        change[t], x.beta = beta - x.beta, beta
        run.drift += (change[t] * x.noise) ** 2
        moved |= change[t] != 0
    return moved


@leaf
def _mark_useful(room: Array, gradient: Array, edges: Array, useful: Array) -> int:
    """Mark the variables that are free or could join a violating pair, and count them."""
    top0, bottom0, top1, bottom1 = edges[0, TOP], edges[0, BOTTOM], edges[1, TOP], edges[1, BOTTOM]
    count = 0
    for t in range(len(room)):
        g = gradient[t]
        ways = RISE * (g >= bottom0) | FALL * (g <= top0) | (RISE * (g >= bottom1) | FALL * (g <= top1)) << 2
        useful[t] = (room[t] & ways != 0) | is_free(room[t])
        count += useful[t]
    return count


@leaf
def _plan(run: Record, room: Array, usual: int) -> int:
    """The size of the next working set, or 0 for a Newton walk.

    Many steps for each free variable mean a badly conditioned problem. The working set then grows to hold them all,
    and a walk is taken whenever SMO has spent about what one costs.
    """
    free = 0
    for t in range(len(room)):
        free += is_free(room[t])
    walk_cost = max(_WALK_STEPS_PER_FREE * free + 200, free**3 / _WALK_FLOPS_PER_STEP)
    if 1 < free <= LARGEST_FREE_SET and run.steps - run.last_walk > walk_cost:
        run.last_walk = run.steps
        return 0
    if run.steps <= _CRAWLING_STEPS_PER_FREE * free:
        return usual
    return max(usual, min(LARGEST_BLOCK, len(room) if len(room) < 1.5 * free else free + free // 4))


@leaf
def _must_stop(run: Record) -> bool:
    if run.steps >= run.step_limit:
        run.status = Status.STEP_LIMIT.value
    if run.steps and signal(run.team) != GO:
        run.status = Status.STOPPED.value
    return bool(run.status != Status.RUNNING.value)


@subroutine
def improve(run: Record, v: Array, members: Array, aim: float, useful: Array) -> bool:
    """Run rounds until the members reach the aim, the run must stop, or many of them could be set aside.

    In the last case it returns True, with the others marked in `useful`.
    """
    n = len(members)
    gradient, room, age = np.empty(n), np.empty(n, np.uint8), np.empty(n, np.uint8)
    for t in range(n):
        gradient[t], room[t], age[t] = v[members[t]].gradient, room_of(v[members[t]]), 0
    rows, where, edges = np.empty(n, np.int64), np.empty(n, np.int64), np.empty((2, 3))
    targets, cache = rows[: distinct_rows(v, members, rows, where)], at(run.cache, CACHE)
    if run.cache:
        retarget(cache, targets)
    usual = min(max(n // _ROUNDS_PER_PASS, 5 * run.usual // 16), run.usual)
    chosen, shrink, whole = rows[:0], False, False
    while not shrink:
        survey(run, gradient, room, edges)
        stop = _stopping_gap(run, aim)
        if not run.gap > stop or _must_stop(run):
            break
        # Shrinking would empty the cache, so it waits until the cache is too small.
        holding = run.cache and can_serve(cache, usual) and not cache.hand
        # A level that took no step must not be entered again before a round here has had its turn.
        if run.shrinking and (len(chosen) or run.steps > run.last_shrink) and n > usual and not holding:
            shrink = _mark_useful(room, gradient, edges, useful) < SHRINK_RATIO * n
            if shrink:
                run.last_shrink = run.steps
                break
        size = _plan(run, room, usual)
        method = _WALK if size == 0 else _SMO_AGAIN if whole and n <= size else _SMO
        whole = n <= size
        if size and method != _SMO_AGAIN:
            chosen = choose(run, gradient, room, age, chosen, size)
        picked = chosen if size else free_ones(room)
        ids, change = np.empty(len(picked), np.int64), np.empty(len(picked))
        for t in range(len(picked)):
            ids[t] = members[picked[t]]
            change[t] = gradient[picked[t]] - edges[v[ids[t]].group, BIAS]
        # The smaller a share of the members it is, the less it pays to solve a working set well.
        share = 1e-3 if whole else 0.1 if run.cache or n < max(_SMALL_SHARE * size, 4 * run.usual) else 0.25
        if not _optimise(run, v, ids, change, method, max(0.9 * stop, share * run.gap)) and size:
            break
        for t in range(len(picked)):
            room[picked[t]] = room_of(v[ids[t]])
        pull = gradient if len(targets) == n else np.zeros(len(targets))
        subtract(run, run.fast, v, ids, change, targets, pull, run.cache != 0)
        for t in range(n if len(targets) < n else 0):
            gradient[t] += pull[where[t]]
        if signal(run.team) != GO:  # the update may be incomplete
            run.status = Status.STOPPED.value
            break
    for t in range(n):
        v[members[t]].gradient = gradient[t]
    keep_alive(rows)
    return shrink
