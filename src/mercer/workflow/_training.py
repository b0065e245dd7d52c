"""`train` and `tune`."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

import mercer
from mercer.tables import TableEncoder, read_chunks
from mercer.tables._options import note
from mercer.workflow._evaluation import Evaluation, evaluate
from mercer.workflow._files import FilePath, Source, table_of
from mercer.workflow._fitting import Procedure
from mercer.workflow._plan import make_plan
from mercer.workflow._problem import Problem, pose
from mercer.workflow._recipe import Recipe
from mercer.workflow._response import Response, response_of

_KEY = "workflow"


@dataclass(frozen=True)
class Report:
    """What was chosen, why, and how well it does. `classes` are spelled as in the training file."""

    target: str | None
    task: str
    task_reason: str
    classes: list[str]
    positive: Any
    rows: int
    skipped: int
    duplicates: int
    group: str | None
    time: str | None
    columns: dict[str, dict[str, str]]
    model: str
    model_reason: str
    estimator: str
    params: dict[str, Any]
    threshold: float | None
    search: Response | None
    evaluation: Evaluation | None


@dataclass(frozen=True)
class Trained:
    """A pipeline that starts with a `TableEncoder`, and its `Report` as the plain dict that a model file holds."""

    model: Pipeline
    facts: dict[str, Any]

    def save(self, path: FilePath) -> None:
        mercer.save(self.model, path, metadata={_KEY: self.facts})

    @classmethod
    def load(cls, path: FilePath) -> Trained:
        """A model that was saved from Python will do too, if it takes a table."""
        trained = cls(mercer.load(path), (mercer.io.read_metadata(path) or {}).get(_KEY, {}))
        if not isinstance(trained.encoder, TableEncoder) or not hasattr(trained.model, "predict"):
            raise ValueError(f"The model in {path} must start with a TableEncoder and predict, to be used on a file.")
        return trained

    @property
    def encoder(self) -> Any:
        model = getattr(self.model, "best_estimator_", self.model)
        return model[0] if isinstance(model, Pipeline) else None


class Training(NamedTuple):
    """`search` is the `TunedSVC` or `TunedSVR` that chose the parameters, if one did."""

    trained: Trained
    report: Report
    search: Any


def train(
    source: Source,
    recipe: Recipe,
    *,
    always_search: bool = False,
    watch: Callable[[float], None] | None = None,
    **reading: Any,
) -> Training:
    """Score the whole procedure on held-out rows, then apply it to all rows.

    `watch` is told the share of the work that is done. `reading` is for `read_table`. Notes are `TableWarning`s.
    """
    table = table_of(source, **reading)
    procedure = _procedure(table, recipe, always_search)
    problem, plan = procedure.problem, procedure.plan
    evaluation = evaluate(procedure, recipe.folds, watch or (lambda share: None))
    classes = _spellings(source, problem, reading) if problem.task == "classification" else []
    _comment_on(evaluation, problem, classes)
    fitted = procedure.fit(np.arange(len(problem.y)))
    fixed = {name: plan.params[name] for name in ("kernel", "nu", "n_components") if plan.params[name]}
    report = Report(
        target=problem.target,
        task=problem.task,
        task_reason=problem.reason,
        classes=classes,
        positive=problem.metric.positive,
        rows=len(problem.y),
        skipped=len(table) - len(problem.y),
        duplicates=problem.duplicates,
        group=recipe.group,
        time=recipe.time,
        columns={name: asdict(decision) for name, decision in problem.encoder.decisions_.items()},
        model=plan.model,
        model_reason=plan.reason,
        estimator=plan.estimator.__name__,
        params=fixed | fitted.params,
        threshold=getattr(fitted.pipeline[-1], "threshold_", None),
        search=response_of(fitted, problem.metric),
        evaluation=evaluation,
    )
    return Training(Trained(fitted.pipeline, asdict(report)), report, fitted.search)


def tune(source: Source, recipe: Recipe, **reading: Any) -> tuple[Response, Any]:
    """Search once, over every parameter that is not given: the response table, and the search for `mercer.plot`."""
    procedure = _procedure(table_of(source, **reading), recipe, always_search=True)
    fitted = procedure.fit(np.arange(len(procedure.problem.y)))
    if (response := response_of(fitted, procedure.problem.metric)) is None:
        raise ValueError("There are too few rows, groups or times to compare settings on.")
    return response, fitted.search


def _procedure(table: pd.DataFrame, recipe: Recipe, always_search: bool) -> Procedure:
    problem = pose(table, recipe)
    dates = [name for name, kind in problem.kinds.items() if kind == "date"]
    if dates and recipe.time is None:
        note(
            f"{dates[0]!r} holds dates, and a random split lets the model see the future. If it is to predict later "
            f"rows, score it with time={dates[0]!r}."
        )
    return Procedure(problem, make_plan(problem, recipe, always_search=always_search), recipe.seed)


def _comment_on(evaluation: Evaluation | None, problem: Problem, classes: list[str]) -> None:
    if evaluation is None:
        note("There are too few rows, groups or times to hold any out, so the model has no score.")
    elif problem.task == "novelty":
        if 1 - evaluation.score > 2 * (1 - evaluation.baseline):
            note("The model rejects over twice the share of new rows that nu aims for. A smaller gamma rejects fewer.")
    elif problem.metric.sign * (evaluation.score - evaluation.baseline) <= 0:
        note("On held-out rows the model does no better than the baseline, which ignores the inputs.")
    elif problem.metric.name == "accuracy":
        recalls = zip(classes, (each.recall for each in evaluation.classes), strict=True)
        if missed := [repr(label) for label, recall in recalls if recall is not None and recall < 0.5]:
            note(f"The model misses most rows of {', '.join(missed[:10])}. If they matter, try metric='f1_macro'.")


def _spellings(source: Source, problem: Problem, reading: dict[str, Any]) -> list[str]:
    """A class that the file writes as +1, 1.0 or TRUE is written so in predictions. A pipe cannot be read again."""
    classes, first = np.unique(problem.y, return_index=True)
    if isinstance(source, pd.DataFrame) or not Path(source).is_file() or classes.dtype == object:
        return [str(label) for label in classes.tolist()]
    rows, found = problem.inputs.index[first], dict[int, Any]()
    with closing(read_chunks(source, like=problem.encoder, keep=[str(problem.target)], **reading)) as chunks:
        for _, written in chunks:
            found |= written.iloc[:, 0][written.index.isin(rows)].to_dict()
            if len(found) == len(rows):
                break
    return [str(found[row]).strip() for row in rows]
