"""Choosing the method for a linear model on samples in memory."""

import math
from dataclasses import replace

import numpy as np

from mercer._runtime.capacity import require_memory
from mercer._runtime.threads import map_parts
from mercer._runtime.types import Array
from mercer.kernels._samples import as_rows
from mercer.solvers.primal.blocks import Block, LocalBlocks, expand
from mercer.solvers.primal.coordinates import Visits, dual_descent
from mercer.solvers.primal.crammer_singer import crammer_singer
from mercer.solvers.primal.features import Plain, RowSpace
from mercer.solvers.primal.interior import Boxed, interior_point
from mercer.solvers.primal.joint_descent import joint_descent
from mercer.solvers.primal.newton import WIDEST_HESSIAN, newton
from mercer.solvers.primal.objective import Limits, Loss, Minimum, Penalty

_FEW_FEATURES = 128
_SAMPLES_PER_FEATURE = 50
_SMALL_VALUES = 20_000
_DESCENT_EPOCHS, _JOINT_EPOCHS = 150, 1000
_FIRST_COLUMNS = 400


def minimise(data: Block, centre: Array | None, loss: Loss, penalty: Penalty, limits: Limits, threads: int) -> Minimum:
    """The model for the samples less `centre`.

    Second-order methods do not mind the features' scales, but cost their number squared. So where features are many,
    coordinate descent goes first, and they finish only the problems that it finds hard.
    """
    n, width = data.X.shape
    if n * width <= _SMALL_VALUES:
        limits = replace(limits, tol=min(limits.tol, 1e-8))
    few = width <= _FEW_FEATURES or (width <= 8 * _FEW_FEATURES and n >= _SAMPLES_PER_FEATURE * width and loss.smooth)
    if loss.smooth and (few or (penalty.sparse and width <= 2 * _FIRST_COLUMNS)):
        return newton(LocalBlocks(data, lambda X: Plain(X, centre), width, threads), loss, penalty, limits)
    data = replace(data, X=as_rows(data.X if centre is None else data.X - centre))
    problems = [loss.part(slice(p, p + 1)) for p in range(len(loss.problems))]
    if penalty.sparse:
        return Minimum.join(map_parts(lambda one: _by_columns(data, one, penalty, limits), problems, threads))
    found = [None] * len(problems) if few else _by_samples(data, problems, penalty, limits, threads)
    hard = [p for p, each in enumerate(found) if each is None or not each.converged]
    inner = max(1, threads // max(len(hard), 1))
    if hard and not few and n < min(width, WIDEST_HESSIAN // 2):
        space = RowSpace(data.X)
        data = replace(data, X=space.coordinates)
        finished = map_parts(lambda p: _second_order(data, problems[p], penalty, limits, inner, None), hard, threads)
        finished = [replace(each, W=space.lift(each.W)) for each in finished]
    else:
        finished = map_parts(
            lambda p: _second_order(data, problems[p], penalty, limits, inner, found[p]), hard, threads
        )
    results = dict(enumerate(found)) | dict(zip(hard, finished, strict=True))
    return Minimum.join([each for each in results.values() if each is not None])


def minimise_jointly(data: Block, centre: Array | None, C: float, penalty: Penalty, limits: Limits) -> Minimum:
    """Crammer and Singer's problem: by coordinate descent or, if that finds it hard, by Newton's method."""
    features, labels, weights = Plain(as_rows(data.X), centre), data.target[0], C * data.weight
    budget = min(_JOINT_EPOCHS, limits.steps)
    found = joint_descent(features.X, labels, weights, penalty.intercept, limits.tol / 10, budget)
    found = found if found.converged else crammer_singer(features, labels, weights, penalty, limits)
    found.W[:, -1] -= found.W[:, -1].mean()
    return found


def _by_samples(data: Block, problems: list[Loss], penalty: Penalty, limits: Limits, threads: int) -> list[Minimum]:
    visits, budget = Visits.of(data.X, penalty.intercept), min(_DESCENT_EPOCHS, limits.steps)

    def solve(one: Loss) -> Minimum:
        sides = tuple(np.array(side, np.float64) for side in one.sides(0, data.target, data.weight))
        return dual_descent(visits, one, sides, limits.tol / 10, budget)

    return map_parts(solve, problems, threads)


def _second_order(
    data: Block, loss: Loss, penalty: Penalty, limits: Limits, threads: int, guess: Minimum | None
) -> Minimum:
    width, start = data.X.shape[1], None if guess is None or not np.isfinite(guess.W).all() else guess.W
    if loss.smooth:
        return newton(LocalBlocks(data, Plain, width, threads), loss, penalty, limits, start)
    if width > WIDEST_HESSIAN // 2:
        return _by_multipliers(data, loss, penalty, limits, threads, start)
    kept = slice(None) if data.weight.all() else np.flatnonzero(data.weight)
    target, below, above = (side[kept] for side in loss.sides(0, data.target, data.weight * loss.cap))
    problem = Boxed(target, -below, above, intercept=penalty.intercept)
    if loss.epsilon:
        linear = np.column_stack([target - loss.epsilon, target + loss.epsilon]).ravel()
        problem = Boxed(
            linear, np.outer(below, [0, -1]).ravel(), np.outer(above, [1, 0]).ravel(), 2, intercept=penalty.intercept
        )
    features = Plain(data.X if isinstance(kept, slice) else data.X[kept])
    vertex = interior_point(features, problem, max(limits.tol**2 * 100, 1e-14), limits.steps)
    return Minimum(vertex.u[None], max(vertex.steps, 1), vertex.gap <= max(limits.tol, 1e-8))


def _by_multipliers(
    data: Block, loss: Loss, penalty: Penalty, limits: Limits, threads: int, W: Array | None
) -> Minimum:
    """The method of multipliers: round off the loss's corner, shifted by the last multipliers, ever more tightly."""
    target, below, above = loss.sides(0, data.target, data.weight)
    band, pull, steps, features = float(np.std(target)) or 1.0, np.zeros((1, len(target))), 0, Plain(data.X)
    while steps < limits.steps:
        rounded = replace(loss, slope=loss.cap / band)
        shifted = replace(
            data, offset=-pull / rounded.slope / np.maximum(below + above * (loss.boost is not None), 1e-300)
        )
        found = newton(
            LocalBlocks(shifted, Plain, features.width, threads), rounded, penalty, replace(limits, tol=1e-3), W
        )
        W, steps = found.W, steps + found.steps
        f = data.values(features, W)
        pull, residual = (
            rounded.respond(f + shifted.offset, np.array(data.target, float), data.weight)[1],
            target - f[0],
        )
        paid = loss.cap * np.sum(above * (residual - loss.epsilon).clip(0) + below * (-residual - loss.epsilon).clip(0))
        gap = paid - np.sum(pull * residual - loss.epsilon * np.abs(pull))
        if gap <= limits.tol * (paid + penalty.value(W)[0]):
            return Minimum(W, steps, True)
        band = max(band / 2, 1e-4 * float(np.std(target)))
    assert W is not None
    return Minimum(W, steps, False)


def _by_columns(data: Block, loss: Loss, penalty: Penalty, limits: Limits) -> Minimum:
    """The L1 penalty with many features: solve on those in use and the keenest others, until no other would move."""
    whole, width = LocalBlocks(data, Plain, data.X.shape[1], 1), data.X.shape[1]
    W, steps, converged = np.zeros((1, width + 1)), 0, False
    roughly = True  # until a rough solve makes no move
    while steps < limits.steps:
        pull = np.where(W[0, :-1] == 0, np.abs(whole.total(expand, loss, W, None, False)[1][0, :-1]), math.inf)
        used = int(np.count_nonzero(W[0, :-1]))
        keen = int(np.count_nonzero(pull > 1 + limits.tol)) - used
        if converged and not keen:
            break
        chosen = np.sort(np.argsort(-pull)[: max(1, used + min(keen, max(_FIRST_COLUMNS, used // 2)))])
        require_memory(5 * len(chosen) ** 2, f"An L1 model with {len(chosen):,} features in use", "Lower C.")
        columns, last = np.append(chosen, width), keen <= used // 20 or not roughly
        part = LocalBlocks(replace(data, X=as_rows(data.X[:, chosen])), Plain, len(chosen), 1)
        found = newton(part, loss, penalty, limits if last else replace(limits, tol=0.03), W[:, columns])
        moved = not np.array_equal(found.W, W[:, columns])
        stuck, roughly = converged and not moved, roughly and moved
        W[:, columns], steps, converged = found.W, steps + found.steps, last and found.converged
        if stuck:
            break
    return Minimum(W, steps, converged)
