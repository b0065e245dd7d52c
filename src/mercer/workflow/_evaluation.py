"""How well a procedure does on rows that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer._runtime.types import Array
from mercer.tuning._folds import Split
from mercer.workflow._fitting import Procedure
from mercer.workflow._metrics import Metric

LARGE = 20_000


@dataclass(frozen=True)
class ClassScore:
    """Over all held-out rows. None where no row has the class, or none was given it."""

    label: Any
    rows: int
    recall: float | None
    precision: float | None


@dataclass(frozen=True)
class Evaluation:
    """`score` is the mean of `scores`, and `spread` the standard deviation of several.

    `baseline` ignores the inputs.
    """

    metric: str
    score: float
    spread: float | None
    scores: list[float]
    baseline: float
    baseline_rule: str
    scheme: str
    rows: int
    classes: list[ClassScore]


@dataclass(frozen=True)
class _HeldOut:
    """`values` are what the metric judges, and `constant` is the best that one value does on the training rows."""

    truth: Array
    predicted: Array
    values: Array
    constant: Any


def outer_splits(procedure: Procedure, folds: int) -> tuple[list[tuple[Array, list[Array]]], str]:
    """Training rows, each with the parts that score them, and the scheme in words.

    A large table needs no more than one fold for a precise score. Parts of that fold then give the spread.
    """
    problem, seed = procedure.problem, procedure.seed
    splits: list[Split] = problem.splits(np.arange(len(problem.y)), folds, seed)
    whole, count, plural = [(train, [test]) for train, test in splits], len(splits), "s" * (len(splits) > 1)
    if problem.ties.time is not None:
        return whole, f"{count} period{plural}, predicted from the past"
    if splits and len(problem.y) > LARGE:
        train, test = splits[0]
        if parts := [test[part] for _, part in problem.splits(test, folds, seed)]:
            return [(train, parts)], f"{len(parts)} parts of one held-out fold"
    return whole, f"{count} fold{plural}"


def evaluate(procedure: Procedure, folds: int, done: Callable[[float], None]) -> Evaluation | None:
    """None if the rows cannot be split. `done` is told the share of all fits made, counting a final one."""
    (splits, scheme), problem, metric = outer_splits(procedure, folds), procedure.problem, procedure.problem.metric
    parts: list[_HeldOut] = []
    for number, (train, tests) in enumerate(splits, 1):
        model, constant = procedure.fit(train).pipeline, _constant(metric, problem.y[train])
        for test in tests:
            X = model[0].transform(problem.inputs.iloc[test])
            values = predicted = model[-1].predict(X)
            if metric.ranking:
                values = model[-1].decision_function(X) * (1 if metric.positive == model.classes_[1] else -1)
            parts.append(_HeldOut(problem.y[test], predicted, values, constant))
        done(number / (len(splits) + 1))
    if not parts:
        return None
    scores = [metric(part.truth, part.values) for part in parts]
    truth, predicted = (np.concatenate([getattr(part, name) for part in parts]) for name in ("truth", "predicted"))
    baseline, rule = _baseline(procedure, parts)
    labels = np.unique(problem.y).tolist() if problem.task == "classification" else []
    return Evaluation(
        metric=metric.name,
        score=float(np.mean(scores)),
        spread=float(np.std(scores, ddof=1)) if len(scores) > 1 else None,
        scores=scores,
        baseline=baseline,
        baseline_rule=rule,
        scheme=scheme,
        rows=len(truth),
        classes=[_class_score(label, truth == label, predicted == label) for label in labels],
    )


def _constant(metric: Metric, y: Array) -> Any:
    if metric.task == "regression":
        return np.median(y) if metric.name == "mae" else y.mean()
    if metric.binary:
        return 0.0 if metric.ranking else metric.positive
    labels, counts = np.unique(y, return_counts=True)
    return labels[counts.argmax()]


def _baseline(procedure: Procedure, parts: list[_HeldOut]) -> tuple[float, str]:
    metric = procedure.problem.metric
    if metric.task == "novelty":
        return 1 - procedure.plan.params["nu"], "1 - nu, the share aimed for"
    scores = [metric(part.truth, np.full(len(part.truth), part.constant, part.values.dtype)) for part in parts]
    if metric.task == "regression":
        rule = f"always the {'median' if metric.name == 'mae' else 'mean'}"
    else:
        rule = "chance" if metric.ranking else f"always {metric.positive if metric.binary else 'the commonest class'}"
    return float(np.mean(scores)), rule


def _class_score(label: Any, actual: Array, called: Array) -> ClassScore:
    recall, precision = (float((actual & called).sum() / n) if (n := each.sum()) else None for each in (actual, called))
    return ClassScore(label, int(actual.sum()), recall, precision)
