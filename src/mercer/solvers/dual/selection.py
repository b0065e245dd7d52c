"""Finding the variables that violate the KKT conditions most, without sorting."""

import numpy as np

from mercer._runtime.compiler import leaf, subroutine
from mercer._runtime.memory import at, offset, on_stack
from mercer._runtime.types import Array, Pointer, Record
from mercer.solvers.dual.state import FALL, RISE, is_free

TOP, BOTTOM, BIAS = range(3)
_SURVEY_BUCKETS = 64
_SURVEY_BYTES = 8 * _SURVEY_BUCKETS
_BUCKETS_PER_PICK = 4


@leaf
def _bucket_maxima(gradient: Array, room: Array, way: int, buckets: int, best: Pointer, where: Pointer) -> None:
    """Deal the variables that can move this `way` into buckets, and find the keenest in each. This vectorises."""
    sign = 1.0 if way & (RISE | RISE << 2) else -1.0
    for t in range(buckets):
        best[t], where[t] = -np.inf, 0
    for first in range(0, len(gradient), buckets):
        pull, ways = offset(gradient, first), offset(room, first)
        for t in range(min(buckets, len(gradient) - first)):
            value = sign * pull[t]
            better = (ways[t] & way != 0) & (value > best[t])
            best[t], where[t] = value if better else best[t], first + t if better else where[t]


@leaf
def survey(run: Record, gradient: Array, room: Array, edges: Array) -> None:
    """Set the gap, the biases, and for each group the largest gradient that can rise and the smallest that can fall."""
    best, where = at(on_stack(_SURVEY_BYTES), np.float64), at(on_stack(_SURVEY_BYTES), np.int64)
    run.gap = -np.inf
    edges[1, TOP] = edges[1, BOTTOM] = 0
    for group in range(run.groups):
        for side in range(2):
            _bucket_maxima(gradient, room, (RISE if side == 0 else FALL) << 2 * group, _SURVEY_BUCKETS, best, where)
            keenest = -np.inf
            for t in range(_SURVEY_BUCKETS):
                keenest = max(keenest, best[t])
            edges[group, side] = keenest if side == 0 else -keenest
        top, bottom = edges[group, TOP], edges[group, BOTTOM]
        run.gap = max(run.gap, top - bottom)
        middle = (top + bottom) / 2 if np.isfinite(top - bottom) else top if np.isfinite(top) else bottom
        edges[group, BIAS] = middle if np.isfinite(middle) else 0.0
    run.bias0, run.bias1 = edges[0, BIAS], edges[run.groups - 1, BIAS]


@leaf
def cut_off(values: Array, count: int) -> float:
    """A threshold that at most `count` values exceed, and nearly that many unless they tie."""
    low, high = np.inf, -np.inf
    for t in range(len(values)):
        low, high = min(low, values[t] if values[t] > -np.inf else np.inf), max(high, values[t])
    for _ in range(40):
        middle, above = (low + high) / 2, 0
        for t in range(len(values)):
            above += values[t] > middle
        if above > count:
            low = middle
        else:
            high = middle
        if count - count // 16 <= above <= count or not low < high:
            break
    return high


@subroutine
def take_keenest(gradient: Array, room: Array, way: int, count: int) -> int:
    """Clear the `room` of about the `count` variables keenest to move this way, the very keenest among them."""
    buckets = min(len(gradient), _BUCKETS_PER_PICK * count)
    if buckets <= 0:
        return 0
    best, where = np.empty(buckets), np.empty(buckets, np.int64)
    _bucket_maxima(gradient, room, way, buckets, offset(best, 0), offset(where, 0))
    threshold = cut_off(best, count)
    taken = 0
    for t in range(buckets):
        if best[t] > threshold:
            room[where[t]] = 0
            taken += 1
    runner_up = -np.inf  # ties and stragglers make up the number
    for t in range(buckets):
        runner_up = max(runner_up, best[t] if best[t] <= threshold else -np.inf)
    for t in range(buckets):
        if taken < count and best[t] == runner_up > -np.inf:
            room[where[t]] = 0
            taken += 1
    return taken


@subroutine
def free_ones(room: Array) -> Array:
    found, count = np.empty(len(room) + 1, np.int64), 0
    for t in range(len(room)):
        found[count] = t
        count += is_free(room[t])
    return found[:count]


@subroutine
def choose(run: Record, gradient: Array, room: Array, age: Array, last: Array, size: int) -> Array:
    """The next working set, in order: free members of the last one, then the worst violators on each side."""
    chosen = np.empty(min(size, len(room)) + 1, np.int64)
    left = np.empty(len(room), np.uint8)
    for t in range(len(room)):
        left[t] = room[t] if len(room) > size else 0
    if len(room) > size:
        taken = 0
        for rounds in range(1, 3):  # newcomers first, so that the kept places change hands
            for t in last:
                if taken < size // 2 and is_free(left[t]) and age[t] == rounds:
                    left[t] = 0
                    taken += 1
        for way in range(2 * run.groups):
            taken += take_keenest(gradient, left, 1 << way, (size - taken) // (2 * run.groups - way))
    count = 0
    for t in last:
        age[t] = age[t] if left[t] == 0 else 0
    for t in range(len(room)):
        chosen[count] = t
        count += left[t] != room[t]
    for t in chosen[:count]:
        age[t] = min(age[t] + 1, 2)
    return chosen[:count]
