"""What a classifier makes of its scores: the rare classes, the threshold and the probabilities."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit
from sklearn.metrics import precision_recall_curve, roc_auc_score

from mercer._runtime.types import Array
from mercer.diagnostics._case import Case, Split
from mercer.diagnostics._findings import Finding
from mercer.diagnostics._statistics import Reliability, balancing_weights, share_interval

_MINORITY = 0.6  # of an equal share
_POOR = {"recall": 0.5, "precision": 0.3}
_CURES = {
    "recall": "Use class_weight='balanced', or move the threshold, and tune by F1 or average precision, not accuracy.",
    "precision": "Lower this class's weight, or move the threshold, and tune by F1 or average precision.",
}
_GOOD_AUC = 0.8
_LEAST_F1_GAIN = 0.1
_FEWEST_OF_A_CLASS = 10
_CALIBRATION_ERROR = 0.05
_ODDS_FACTOR = 1.5


def minorities(case: Case, valid: Split, weights: Array) -> Iterator[Finding]:
    """`weights` bring the validation rows to the class shares met in use, on which precision depends."""
    in_use = np.bincount(valid.y, weights, len(case.classes))[: len(case.classes)] / weights.sum()
    shares = (
        case.class_shares(case.train) if np.ptp(weights) == 0 else np.minimum(case.class_shares(case.train), in_use)
    )
    rare = np.flatnonzero(shares < _MINORITY / len(case.classes))
    right = valid.y == valid.predicted
    for measure, groups in (("recall", valid.y), ("precision", valid.predicted)):
        poor = []
        for label in rare:
            if (own := weights * (groups == label)).any():
                value = float(np.average(right, weights=own))
                if share_interval(value, own.sum() ** 2 / (own**2).sum())[1] < _POOR[measure]:
                    poor.append((value, int(label)))
        if poor:
            value, worst = min(poor)
            others = f" It is as poor for {len(poor) - 1} more of the rare classes." if len(poor) > 1 else ""
            what = "of its rows are found" if measure == "recall" else "of the rows given that label belong to it"
            yield Finding(
                f"poor-minority-{measure}",
                f"Class {case.classes[worst]!r} is {shares[worst]:.1%} of the rows, and {value:.0%} {what}.{others}",
                _CURES[measure],
                {"class": case.classes[worst], measure: value, "share": shares[worst]},
            )


def threshold(case: Case, valid: Split) -> Iterator[Finding]:
    if len(case.classes) != 2 or (case.class_shares(valid) * len(valid.y)).min() < _FEWEST_OF_A_CLASS:
        return
    method = next((name for name in ("decision_function", "predict_proba") if hasattr(case.model, name)), None)
    if method is None:
        return
    rare = int(np.argmin(case.class_shares(case.train)[::-1]) == 0)
    sign = 1 if rare else -1
    scores = sign * np.reshape(getattr(case.model, method)(valid.X), (len(valid.y), -1))[:, -1]
    truth, now = valid.y == rare, valid.predicted == rare
    auc, moved = float(roc_auc_score(truth, scores)), _moved_out_of_fold(truth, scores)
    # A threshold set by class weights gives up F1 for balanced accuracy on purpose, so both must gain.
    balanced_gain = np.mean(balancing_weights(truth.astype(int)) * (1.0 * (moved == truth) - (now == truth)))
    if auc >= _GOOD_AUC and _f1(truth, moved) - _f1(truth, now) >= _LEAST_F1_GAIN and balanced_gain > 0:
        best = sign * _best_threshold(truth, scores)
        yield Finding(
            "poor-threshold",
            f"The scores rank well (AUC {auc:.3f}), but F1 for class {case.classes[rare]!r} is {_f1(truth, now):.2f}. "
            f"With the threshold moved, it is {_f1(truth, moved):.2f} on rows that did not choose it.",
            f"Predict {case.classes[1]!r} where {method} gives it more than {best:.6g}, or have TunedSVC fit the "
            "threshold out of fold.",
            {"auc": auc, "f1": _f1(truth, now), "f1_moved": _f1(truth, moved), "threshold": best},
        )


def _f1(truth: Array, chosen: Array) -> float:
    return float(2 * (truth & chosen).sum() / (truth.sum() + chosen.sum()))


def _best_threshold(truth: Array, scores: Array) -> float:
    precision, recall, thresholds = precision_recall_curve(truth, scores)
    best = int(np.argmax((precision * recall / np.maximum(precision + recall, 1e-300))[:-1]))
    return float(thresholds[max(best - 1, 0) : best + 1].mean())


def _moved_out_of_fold(truth: Array, scores: Array) -> Array:
    order, chosen = truth.argsort(kind="stable"), np.empty(len(truth), bool)
    for own, other in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        chosen[own] = scores[own] > _best_threshold(truth[other], scores[other])
    return chosen


def calibration(case: Case, valid: Split, weights: Array) -> Iterator[Finding]:
    if not hasattr(case.model, "predict_proba"):
        return
    probabilities = case.model.predict_proba(valid.X)
    curve = Reliability.of(probabilities, valid.y, np.ones(len(valid.y)))
    if _is_off(curve):
        worst = np.argmax(np.abs(curve.stated - curve.observed) * curve.mass)
        yield Finding(
            "poor-calibration",
            f"The probabilities are off by {curve.error:.3f} on average. Where the model says "
            f"{curve.stated[worst]:.0%}, it happens {curve.observed[worst]:.0%} of the time.",
            "Recalibrate on held-out rows like those met in use, with CalibratedClassifierCV. Or refit with "
            "probability='isotonic', on rows whose classes were not resampled.",
            {"error": curve.error, "error_by_chance": curve.error_by_chance()},
        )
    if np.ptp(weights):
        yield from _in_deployment(case, valid, weights, probabilities)


def _is_off(curve: Reliability) -> bool:
    return curve.error > max(_CALIBRATION_ERROR, _CALIBRATION_ERROR / 2 + curve.error_by_chance())


def _in_deployment(case: Case, valid: Split, weights: Array, probabilities: Array) -> Iterator[Finding]:
    curve = Reliability.of(probabilities, valid.y, weights)
    true = np.bincount(valid.y, weights)[: len(case.classes)] / weights.sum()
    stated = np.average(probabilities, axis=0, weights=weights)
    # For a rare class, a small error in probability can still be a large factor.
    excess = np.abs(logit(stated.clip(1e-12, 1 - 1e-12)) - logit(true))
    if _is_off(curve) or excess.max() > np.log(_ODDS_FACTOR):
        worst = 1 if len(true) == 2 else int(excess.argmax())
        factors = true / np.maximum(case.class_shares(case.train), 1 / len(case.train.y))
        listed = ", ".join(f"{label!r}: {factor:.3g}" for label, factor in zip(case.classes, factors, strict=True))
        yield Finding(
            "poor-calibration-in-use",
            f"Where class {case.classes[worst]!r} is {true[worst]:.2%} of the rows, its mean probability is "
            f"{stated[worst]:.2%}, and the probabilities are off by {curve.error:.3f} on average.",
            f"Multiply each class's probability by its share in use over its share in training ({listed}), then "
            "divide by the sum.",
            {
                "error": curve.error,
                "prevalence": true[worst],
                "mean_probability": stated[worst],
                "factors": list(factors),
            },
        )
