"""What is wrong with a fitted model, its data or its split."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mercer.diagnostics._case import Case, Split
from mercer.diagnostics._checks import decisions, rows, scores, settings, split
from mercer.diagnostics._findings import Diagnosis, Finding
from mercer.diagnostics._statistics import deployment_weights, score

_METRICS = {"classification": "Accuracy", "regression": "R^2", "one-class": "Share accepted"}
_FEWEST_VALIDATION_ROWS = 20


def diagnose(
    model: Any,
    X: Any,
    y: Any = None,
    X_valid: Any = None,
    y_valid: Any = None,
    *,
    prevalence: float | Mapping[Any, float] | None = None,
    feature_names: Sequence[str] | None = None,
) -> Diagnosis:
    """Look for the usual faults in a model fitted to `X` and `y`, with validation rows that it has not seen.

    The model may be in a pipeline or a search, and is not refitted. `prevalence` is the share of `classes_[1]` among
    the rows met in use, or a dict of every class's share. A one-class model needs no targets, and takes -1 for a known
    outlier and 1 otherwise. Large inputs are sampled, with a fixed seed.
    """
    if X_valid is None and y_valid is not None:
        raise ValueError("y_valid was given without X_valid.")
    case = Case(model, X, y, X_valid, y_valid, feature_names)
    if prevalence is not None and (case.task != "classification" or case.valid is None):
        raise ValueError("prevalence needs a classifier, and validation rows to measure it on.")
    valid = case.valid if case.valid and len(case.valid.rows) >= _FEWEST_VALIDATION_ROWS else None
    findings = [*_on_training(case), *(_on_validation(case, valid, prevalence) if valid else ())]
    return Diagnosis(
        model=type(case.core).__name__,
        metric=_METRICS[case.task],
        scores=_scores(case),
        findings=tuple(sorted(findings, key=lambda finding: finding.severity == "note")),
        limits=tuple(_limits(case, valid, prevalence)),
    )


def _on_training(case: Case) -> Iterator[Finding]:
    """Causes come before their symptoms."""
    for check in (settings.convergence, settings.scales, settings.gram, settings.tube, settings.support):
        yield from check(case)
    if case.task == "classification":
        yield from rows.mislabelled(case)
    elif case.task == "one-class":
        yield from rows.contamination(case)


def _on_validation(case: Case, valid: Split, prevalence: Any) -> Iterator[Finding]:
    yield from split.duplicates(case, valid)
    yield from split.shift(case, valid)
    if case.task == "one-class":
        yield from scores.rejections(case, valid)
        return
    yield from scores.gap(case, valid)
    yield from scores.baselines(case, valid)
    if case.task == "classification":
        weights = deployment_weights(case.classes, valid.y, prevalence)
        yield from split.class_shift(case, valid)
        yield from decisions.minorities(case, valid, weights)
        yield from decisions.threshold(case, valid)
        yield from decisions.calibration(case, valid, weights)


def _scores(case: Case) -> dict[str, float]:
    parts = {"train": case.train} | ({"validation": case.valid} if case.valid else {})
    if case.task == "one-class":
        return {name: float(np.mean(part.predicted == 1)) for name, part in parts.items()}
    found = {name: score(part.y, part.predicted) for name, part in parts.items()}
    if case.valid:
        baselines = {"linear": case.linear_baseline, "constant": case.constant_baseline}
        found |= {name: score(case.valid.y, each) for name, each in baselines.items() if each is not None}
    return found


def _limits(case: Case, valid: Split | None, prevalence: Any) -> Iterator[str]:
    if valid is None:
        yield (
            f"Without at least {_FEWEST_VALIDATION_ROWS} validation rows, nothing was checked about how the model "
            "does on new rows."
        )
    for name, part in (("training", case.train), ("validation", valid)):
        if part and len(part.rows) < part.total:
            yield f"Measured on a random {len(part.rows):,} of the {part.total:,} {name} rows."
    if case.task != "regression" and len(case.train.rows) > rows.NEIGHBOURHOOD_ROWS:
        yield f"Rows that do not belong were sought among a random {rows.NEIGHBOURHOOD_ROWS:,} training rows."
    if not case.tabular:
        yield "The model's input is not a table of numbers, so feature scales and a linear baseline were not checked."
    if prevalence is not None and not hasattr(case.model, "predict_proba"):
        yield "The model gives no probabilities, so prevalence was used only for precision."
