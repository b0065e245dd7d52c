"""Shrinking: spending kernel values only on the variables that are still undecided."""

import numpy as np

from mercer._runtime.compiler import subroutine
from mercer._runtime.types import Array, Record
from mercer.solvers.dual.rounds import SHRINK_RATIO, improve
from mercer.solvers.dual.state import Status, shift

_DEEPEST = 128


@subroutine
def descend(run: Record, v: Array, members: Array, aim: float) -> None:
    """Optimise the members, whose gradients must be current, and leave them current.

    Variables that cannot help are set aside in nested levels. When a level is solved, those that its parent had set
    aside catch up with its net change, and the parent carries on.
    """
    capacity = int(len(members) / (1 - SHRINK_RATIO))
    stack, before = np.empty(capacity, np.int64), np.empty(capacity)
    useful, starts = np.empty(len(members), np.uint8), np.empty(_DEEPEST + 2, np.int64)
    for t in range(len(members)):
        stack[t] = members[t]
    depth, starts[0], starts[1] = 0, 0, len(members)
    while True:
        start, end = starts[depth], starts[depth + 1]
        if improve(run, v, stack[start:end], aim, useful):
            top = end
            for t in range(end - start):
                if useful[t]:
                    stack[top], before[top] = stack[start + t], v[stack[start + t]].beta
                    top += 1
            depth += 1
            starts[depth + 1] = top
        elif depth == 0 or run.status != Status.RUNNING.value:
            return
        else:
            depth -= 1
            aside, count, kept = np.empty(start - starts[depth], np.int64), 0, start
            for t in range(starts[depth], start):
                if kept < end and stack[kept] == stack[t]:
                    before[kept] = v[stack[t]].beta - before[kept]
                    kept += 1
                else:
                    aside[count] = stack[t]
                    count += 1
            shift(run, run.fast, v, aside[:count], stack[start:end], before[start:end])
