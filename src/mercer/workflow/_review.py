"""A saved model's diagnosis, on the files that it was trained and is to be judged on."""

from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import is_outlier_detector

from mercer._estimator.parameters import ParameterError
from mercer._runtime.types import Array
from mercer.diagnostics import Diagnosis, Explanation, diagnose, explain
from mercer.tables import find_column
from mercer.tables._names import Names
from mercer.workflow._files import Source, table_of
from mercer.workflow._problem import rows_with
from mercer.workflow._targets import class_numbers, target_values
from mercer.workflow._training import Trained


def review(
    trained: Trained,
    training: Source,
    validation: Source | None = None,
    *,
    target: str | None = None,
    prevalence: float | None = None,
    **reading: Any,
) -> tuple[Diagnosis, Explanation]:
    """The model's faults and its most important columns. Findings number a file's rows of data from 1."""
    target = target or trained.facts.get("target")
    if target is None and not is_outlier_detector(trained.model):
        raise ParameterError("The model file does not name its target. Pass target=.")
    X, y = _labelled(trained, training, target, reading)
    X_valid, y_valid = (None, None) if validation is None else _labelled(trained, validation, target, reading)
    diagnosis = diagnose(trained.model, X, y, X_valid, y_valid, prevalence=prevalence)
    findings = []
    for finding in diagnosis:
        table = X_valid if X_valid is not None and "duplicate" in finding.code else X
        findings.append(replace(finding, rows=tuple(int(table.index[row]) + 1 for row in finding.rows)))
    explanation = explain(trained.model, X, y) if X_valid is None else explain(trained.model, X_valid, y_valid)
    return replace(diagnosis, findings=tuple(findings)), explanation


def _labelled(
    trained: Trained, source: Source, target: str | None, reading: dict[str, Any]
) -> tuple[pd.DataFrame, Array | None]:
    table, y = table_of(source, like=trained.encoder, **reading), None
    if target is not None:
        table = rows_with(table, target := find_column(table, target), "target")
        column = table.pop(target)
        classes = getattr(trained.model, "classes_", None)
        y = target_values(column, "regression") if classes is None else _known_classes(column, classes)
    names = Names(table.columns)
    own = {found: name for name in trained.encoder.decisions_ for found in names.matches(name)}
    return table[list(own)].rename(columns=own), y


def _known_classes(column: pd.Series, classes: Array) -> Array:
    numbers = class_numbers(column, classes)
    if (unknown := (numbers < 0) | (numbers == len(classes))).any():
        row = column.index[unknown.argmax()]
        raise ValueError(f"Row {row + 1} has the class {str(column[row])!r}, which the model was not trained on.")
    return classes[numbers]
