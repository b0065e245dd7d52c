"""A table sorted into inputs, a target and the ties between its rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from mercer._estimator.parameters import ParameterError
from mercer._runtime.types import Array
from mercer.tables import TableEncoder, find_column
from mercer.tables._libsvm import is_sparse_column
from mercer.tables._options import note
from mercer.tables._values import interpreted
from mercer.tuning._folds import Split
from mercer.workflow._metrics import Metric, choose_metric
from mercer.workflow._recipe import Recipe
from mercer.workflow._splits import Ties, copies, joined, must_repeat
from mercer.workflow._targets import check_learnable, find_class, infer_task, target_values


@dataclass(frozen=True)
class Problem:
    """`inputs` is indexed by position in the caller's table, and `encoder` has been fitted to all of it."""

    inputs: pd.DataFrame
    y: Array
    target: str | None
    task: str
    reason: str
    metric: Metric
    encoder: TableEncoder
    ties: Ties
    duplicates: int

    @property
    def kinds(self) -> dict[str, str]:
        return {name: decision.kind for name, decision in self.encoder.decisions_.items()}

    def splits(self, rows: Array, folds: int, seed: int) -> list[Split]:
        """Splits of these rows, as positions among them, on which a model can be both fitted and scored."""
        y = self.y[rows]
        to_fit, to_score = self.task != "novelty", self.metric.ranking or self.metric.name == "r2"
        return [
            (train, test)
            for train, test in self.ties.take(rows).splits(folds, seed)
            if (not to_fit or _varies(y[train])) and (not to_score or _varies(y[test]))
        ]


def pose(table: pd.DataFrame, recipe: Recipe) -> Problem:
    table = table.rename(columns=str).reset_index(drop=True)
    libsvm = list(table.columns) == ["label", "features"] and is_sparse_column(table["features"])
    target, group, time = (
        None if name is None else find_column(table, name)
        for name in (recipe.target or ("label" if libsvm else None), recipe.group, recipe.time)
    )
    if target is not None and target in (group, time):
        raise ParameterError(f"The target {target!r} cannot also be the group or the time.")
    if recipe.task == "novelty":
        table, target = table.drop(columns=[target] if target else []), None
    elif target is None:
        raise ParameterError(
            f"Name the column to predict with target=, or pass task='novelty'. The columns are {list(table)[:20]}."
        )
    table = rows_with(rows_with(table, target, "target"), time, "time")
    task, reason, y = _aim(table, target, recipe.task, libsvm)
    positive = None if recipe.positive is None else find_class(recipe.positive, np.unique(y))
    metric = choose_metric(recipe.metric, task, y, positive)
    inputs = table.drop(columns=[name for name in (target, group) if name])
    encoder = TableEncoder(columns=_overrides(table, recipe, target, group), scale=recipe.scale).fit(inputs)
    groups, duplicates = _groups(inputs, encoder, table[group] if group else None)
    strata = pd.factorize(y, sort=True)[0] if task == "classification" else np.zeros(len(y), int)
    ties = Ties(groups, strata, _moments(table[time]) if time else None)
    return Problem(inputs, y, target, task, reason, metric, encoder, ties, duplicates)


def rows_with(table: pd.DataFrame, name: str | None, role: str) -> pd.DataFrame:
    """Without the rows that lack a value in this column, which are counted in a warning."""
    if name is None or not (lacking := int(table[name].isna().sum())):
        return table
    if lacking == len(table):
        raise ValueError(f"The {role} {name!r} is empty in every row.")
    note(f"Skipped {lacking:,} of {len(table):,} rows, which have no {role} in {name!r}.")
    return table[table[name].notna()]


def _aim(table: pd.DataFrame, target: str | None, asked: str | None, libsvm: bool) -> tuple[str, str, Array]:
    if target is None:
        return "novelty", "as asked", np.ones(len(table), int)
    task, reason = (asked, "as asked") if asked else infer_task(table[target], libsvm)
    check_learnable(table[target], task)
    return task, reason, target_values(table[target], task)


def _overrides(table: pd.DataFrame, recipe: Recipe, target: str | None, group: str | None) -> dict[str, str] | None:
    """The kinds that were asked for. The group is no input, so it needs no dropping."""
    kinds = {find_column(table, name): kind for name, kind in recipe.columns.items()}
    if target in kinds:
        raise ParameterError(f"{target!r} is the target, not an input. To say what it holds, pass task=.")
    if group and kinds.pop(group, "drop") != "drop":
        raise ParameterError(f"{group!r} is the group, which is never an input.")
    return kinds or None


def _groups(inputs: pd.DataFrame, encoder: TableEncoder, given: pd.Series | None) -> tuple[Array, int]:
    """Rows are copies if the model cannot tell them apart, whatever their identifiers say."""
    used = inputs[[name for name, decision in encoder.decisions_.items() if decision.kind != "drop"]]
    groups = copies(used)
    if groups.max() + 1 < len(used) and must_repeat(used, groups.max() + 1):
        note("The columns allow so few combinations that rows must repeat, so equal rows are split like any others.")
        groups = np.arange(len(used))
    duplicates = len(used) - int(groups.max()) - 1
    return groups if given is None else joined(groups, _given_groups(given)), duplicates


def _given_groups(column: pd.Series) -> Array:
    numbers = pd.factorize(column)[0]
    if lacking := int(np.sum(numbers < 0)):
        note(f"{lacking:,} rows have no group in {column.name!r}, so each counts as a group of its own.")
        numbers[numbers < 0] = numbers.max() + 1 + np.arange(lacking)
    return np.asarray(numbers)


def _moments(column: pd.Series) -> Array:
    column = interpreted(column, None, None)[0]
    if not (types.is_numeric_dtype(column) or types.is_datetime64_any_dtype(column)):
        raise ValueError(f"The time {column.name!r} must hold dates or numbers, not {str(column.iloc[0])[:40]!r}.")
    return np.asarray(pd.factorize(column, sort=True)[0])


def _varies(values: Any) -> bool:
    return bool((values != values[0]).any())
