"""Sharing work between threads from inside compiled code.

Waking a Python thread takes longer than a whole round of the solver, so a team's threads stay in compiled code.
Each has a board. A leader posts a job there, cut into chunks, and works on it; idle threads claim chunks too. The
leader waits only for chunks that were claimed, so a helper that the system is not running delays nobody. Chunks
write to separate places, so results do not depend on who ran them.

A job is a `compiler.routine` taking (argument, start, stop, thread).
"""

import numpy as np

from mercer._runtime.compiler import compiled, leaf
from mercer._runtime.memory import at, atomic_add, atomic_read, atomic_replace, call, pause, yield_core
from mercer._runtime.types import Array

GO, WIND_UP, ABORT = range(3)

# A team is an array of words: a header, then a board for each thread, each on cache lines of its own.
_WORDS = 16
SIGNAL, SIZE, _TICKETS, _FINISHED = range(4)
_UNCLAIMED, _UNFINISHED, _CODE, _ARGUMENT, _COUNT, _GRAIN, _PATIENCE = range(7)
_SPINS_BEFORE_YIELDING = 64


def new_team(size: int) -> Array:
    team = np.zeros((size + 1) * _WORDS, np.int64)
    team[SIZE] = size
    return team


@leaf
def signal(team: int) -> int:
    return int(atomic_read(at(team, np.int64), SIGNAL))


@leaf
def even_part(team: int, thread: int, count: int) -> range:
    """This thread's part of range(count)."""
    size = at(team, np.int64)[SIZE]
    return range(count * thread // size, count * (thread + 1) // size)


@leaf
def take_ticket(team: int) -> int:
    """The next of 0, 1, 2, ...: each goes to one thread only."""
    return int(atomic_add(at(team, np.int64), _TICKETS, 1))


@leaf
def finish_ticket(team: int) -> None:
    atomic_add(at(team, np.int64), _FINISHED, 1)


@leaf
def _work_at(team: int, owner: int, thread: int) -> bool:
    """Run chunks from one board until none is unclaimed. Says whether there were any."""
    board = at(team + 8 * _WORDS * (owner + 1), np.int64)
    worked = False
    while True:
        left = atomic_read(board, _UNCLAIMED)
        if left == 0:
            return worked
        # The job is read only after the claim: its owner cannot post another until this chunk is finished.
        if atomic_replace(board, _UNCLAIMED, left, left - 1):
            start = (left - 1) * board[_GRAIN]
            if atomic_read(at(team, np.int64), SIGNAL) <= board[_PATIENCE]:
                call(board[_CODE], (board[_ARGUMENT], start, min(start + board[_GRAIN], board[_COUNT]), thread))
            atomic_add(board, _UNFINISHED, -1)
            worked = True


@leaf
def share(team: int, thread: int, code: int, argument: int, count: int, grain: int, patience: int) -> None:
    """Run a job over range(count), `grain` at a time. Chunks are skipped once the signal exceeds `patience`."""
    board = at(team + 8 * _WORDS * (thread + 1), np.int64)
    board[_CODE], board[_ARGUMENT], board[_COUNT], board[_GRAIN] = code, argument, count, grain
    board[_PATIENCE] = patience
    board[_UNFINISHED] = (count + grain - 1) // grain
    atomic_add(board, _UNCLAIMED, board[_UNFINISHED])
    _work_at(team, thread, thread)
    spins = 0
    while atomic_read(board, _UNFINISHED) > 0:
        spins = _idle(spins)


@leaf
def assist(team: int, thread: int, tickets: int) -> None:
    """Help the other threads until this many tickets are finished."""
    header = at(team, np.int64)
    spins = 0
    while atomic_read(header, _FINISHED) < tickets and atomic_read(header, SIGNAL) != ABORT:
        for owner in range(header[SIZE]):
            if _work_at(team, owner, thread):
                spins = 0
        spins = _idle(spins)


@leaf
def _idle(spins: int) -> int:
    if spins < _SPINS_BEFORE_YIELDING:
        pause()
    else:
        yield_core()
    return spins + 1


@compiled
def run_job(team: int, thread: int, code: int, argument: int, count: int, grain: int) -> None:
    """What each thread runs when the team has a single job. The first thread returns only when all of it is done."""
    while signal(team) != ABORT:
        start = take_ticket(team) * grain
        if start >= count:
            break
        call(code, (argument, start, min(start + grain, count), thread))
        finish_ticket(team)
    assist(team, thread, 0 if thread else (count + grain - 1) // grain)
