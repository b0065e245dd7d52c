"""The linear kernel with few features: an interior point finds the optimum, and the dual solver checks it."""

import time
from dataclasses import replace

import numpy as np

from mercer._runtime.threads import map_parts
from mercer._runtime.types import Array, Rows
from mercer.gram import Gram
from mercer.solvers.dual import Batch, Settings, Solution, Start, Status, solve
from mercer.solvers.primal.features import Plain
from mercer.solvers.primal.interior import Boxed, interior_point

_MOST_FEATURES = 1000
_SMALL = 2500
_TRIAL_STEPS_PER_VARIABLE = 12
_GAP = 1e-11


def solve_linear(gram: Gram, X: Rows, batch: Batch, tol: Array, settings: Settings, guess: Start | None) -> Solution:
    """Small or wide problems try SMO first, since it often needs less time than the interior point's fixed cost."""
    sizes, width = np.diff(batch.starts), X.shape[1]
    if width > _MOST_FEATURES or settings.max_steps is not None:
        return solve(gram, batch, tol, settings, guess)
    beta, steps, hard = np.zeros(len(batch.rows)), np.zeros(len(sizes), np.int64), np.arange(len(sizes))
    if sizes.max() < _SMALL or width**2 > 2 * sizes.max() or guess is not None:
        trial = solve(
            gram, batch, tol, replace(settings, max_steps=_TRIAL_STEPS_PER_VARIABLE * int(sizes.max())), guess
        )
        beta, steps, hard = (
            trial.beta,
            trial.steps,
            np.flatnonzero(np.isin(trial.status, [Status.STEP_LIMIT, Status.ROUNDING])),
        )
        if not len(hard):
            return trial

    def improve(p: int) -> None:
        own = np.arange(batch.starts[p], batch.starts[p + 1])
        own = own[batch.low[own] < batch.high[own]]
        if len(own) > 1 and time.monotonic() < settings.deadline:
            beta[own] = _optimum(X, batch, p, own)

    map_parts(improve, hard.tolist(), gram.threads)
    gram.fastest = np.float64
    found = solve(gram, batch, tol, settings, Start(beta))
    return replace(found, steps=found.steps + steps)


def _optimum(X: Rows, batch: Batch, problem: int, own: Array) -> Array:
    rows = batch.rows[own]
    copies = 1 + int(rows[0] == rows[1])
    rows = rows[::copies]
    totals = (0.0,) if batch.totals is None else tuple(batch.totals[problem].tolist())
    second = None if batch.groups is None else batch.groups[own].astype(float)
    boxed = Boxed(batch.linear[own], batch.low[own], batch.high[own], copies, totals, second)
    with np.errstate(all="ignore"):
        whole = len(rows) == X.shape[0] and (np.diff(rows) > 0).all()
        return np.nan_to_num(interior_point(Plain(X if whole else X[rows]), boxed, _GAP).beta)
