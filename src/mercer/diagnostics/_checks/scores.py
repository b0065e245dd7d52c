"""The validation score, against the training score and against simpler models."""

import math
from collections.abc import Iterator

import numpy as np

from mercer._runtime.types import Array
from mercer.diagnostics._case import Case, Split
from mercer.diagnostics._findings import Finding
from mercer.diagnostics._statistics import balancing_weights, loss_unit, losses, mean_and_error, score

_LEAST_GAP = 0.1
_LEAST_GAP_IN_SKILL = {"classification": 0.4, "regression": 0.25}
_WORTHWHILE = 0.1
_NEGLIGIBLE = 0.005


def gap(case: Case, valid: Split) -> Iterator[Finding]:
    train = case.train
    # Both in the training set's unit: R^2 on a narrow stretch of the target is low even for small errors.
    unit = loss_unit(train.y)
    (seen, _), (unseen, error) = (mean_and_error(losses(part.y, part.predicted) / unit) for part in (train, valid))
    constant = float(losses(valid.y, case.constant_baseline).mean()) / unit
    if unseen - seen - 2 * error > max(_LEAST_GAP, _LEAST_GAP_IN_SKILL[case.task] * constant):
        on_train, on_valid = score(train.y, train.predicted), score(valid.y, valid.predicted)
        yield Finding(
            "overfit",
            f"The score is {on_train:.3f} on the training rows, but {on_valid:.3f} on the validation rows.",
            "Lower gamma or C (or raise alpha), choosing them by cross-validation, or get more rows.",
            {"train": on_train, "validation": on_valid},
        )


def rejections(case: Case, valid: Split) -> Iterator[Finding]:
    """A one-class model's gap: it turns away far more new ordinary rows than training rows."""
    ordinary = valid.predicted if valid.y is None else valid.predicted[valid.y == 1]
    if not len(ordinary):
        return
    seen, (unseen, error) = float(np.mean(case.train.predicted == -1)), mean_and_error(ordinary == -1)
    if unseen - seen - 2 * error > 2 * _LEAST_GAP:
        yield Finding(
            "overfit",
            f"The model rejects {seen:.1%} of the training rows, but {unseen:.1%} of the validation rows that are "
            "not marked as outliers.",
            "Lower gamma. If the validation rows hold outliers, mark them with -1 in y_valid.",
            {"train": 1 - seen, "validation": 1 - unseen},
        )


def baselines(case: Case, valid: Split) -> Iterator[Finding]:
    own = score(valid.y, valid.predicted)
    if all(
        gain <= min(2 * error + 0.02 * loss, 0.25 * loss) for gain, error, loss in _gains(valid, case.constant_baseline)
    ):
        constant = score(valid.y, case.constant_baseline)
        yield Finding(
            "no-gain-over-constant",
            f"The validation score is {own:.3f}, and always giving the same answer scores {constant:.3f}.",
            "Fix any other finding first, then tune C and gamma over a wide grid. If nothing helps, these features "
            "do not predict this target.",
            {"validation": own, "baseline": constant},
        )
    elif case.linear_baseline is not None:
        yield from _against_linear(valid, case.linear_baseline)


def _against_linear(valid: Split, baseline: Array) -> Iterator[Finding]:
    gains, own, linear = _gains(valid, baseline), score(valid.y, valid.predicted), score(valid.y, baseline)
    floor = _NEGLIGIBLE if valid.y.ndim == 1 else 0
    if all(gain + error <= max(_WORTHWHILE * loss, floor) and gain <= error for gain, error, loss in gains):
        worse = all(gain + 3 * error < -_WORTHWHILE * loss for gain, error, loss in gains)
        yield Finding(
            "no-gain-over-linear",
            f"The validation score is {own:.3f}, and an untuned linear model scores {linear:.3f}.",
            "Tune C and gamma: a tuned RBF kernel can match any linear model."
            if worse
            else "If the model is tuned, use LinearSVC or LinearSVR instead: they are faster and easier to read.",
            {"validation": own, "baseline": linear},
            "warning" if worse else "note",
        )


def _gains(valid: Split, baseline: Array) -> list[tuple[float, float, float]]:
    """The fall in loss from the baseline's, its standard error, and the baseline's loss.

    Classifiers get a second line, with the classes weighted equally, since a model may be aiming at either.
    """
    theirs, ours = losses(valid.y, baseline), losses(valid.y, valid.predicted)
    if not theirs.any() and valid.y.ndim == 1 and not np.ptp(valid.y):  # one class only, which says nothing
        return [(math.inf, 0.0, 0.0)]
    weightings = [np.ones(len(ours)), *([balancing_weights(valid.y)] if valid.y.ndim == 1 else [])]
    return [(*mean_and_error(weights * (theirs - ours)), float(np.mean(weights * theirs))) for weights in weightings]
