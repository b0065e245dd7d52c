"""Scores from held-out values, and the threshold that does best on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from mercer._estimator.multiclass import scheme_for
from mercer._runtime.types import Array

_CANDIDATES = 200
COSTS = {"false_positive", "false_negative"}


@dataclass(frozen=True)
class Trial:
    """One setting on one split. `margins` is the decision function on the held-out samples, for two classes."""

    score: float
    seconds: float
    margins: Array | None = None


class _Values(BaseEstimator):
    """Stands in for a fitted model whose values on the held-out samples are known."""

    def __init__(self, values: Array, classes_: Any = None) -> None:
        self.values, self.classes_ = values, classes_

    def predict(self, X: Any) -> Array:
        return np.asarray(self.values[0])


class _Margins(ClassifierMixin, _Values):
    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[scheme_for(len(self.classes_), True).winners(self.values, None)[0]])

    def decision_function(self, X: Any) -> Array:
        return self.values[0] if len(self.classes_) == 2 else scheme_for(len(self.classes_), True).scores(self.values)


class Scoring:
    """`classes` is None for regression. Weights, if `weighted`, count in the scores too."""

    def __init__(self, scoring: Any, classes: Array | None, weighted: bool) -> None:
        self.scoring = scoring or ("r2" if classes is None else "accuracy")
        self.scorer, self.classes, self.weighted = get_scorer(self.scoring), classes, weighted

    @property
    def needs_a_model(self) -> bool:
        """Whether it might want more than predictions and decision values."""
        return not type(self.scorer).__module__.startswith("sklearn.metrics") or self.needs_probabilities

    @property
    def needs_probabilities(self) -> bool:
        return "predict_proba" in repr(self.scorer) and "decision_function" not in repr(self.scorer)

    def of_model(self, model: Any, X: Any, y: Array, weight: Array) -> float:
        return float(self.scorer(model, X, y, **({"sample_weight": weight} if self.weighted else {})))

    def of_values(self, values: Array, y: Array, weight: Array) -> float:
        """The two usual scores skip scikit-learn's checks, which take longer than a warm fit."""
        model = _Values(values) if self.classes is None else _Margins(values, self.classes)
        if self.scoring == "accuracy":
            return float(np.average(model.predict(None) == y, weights=weight))
        if self.scoring == "r2" and (spread := np.sum(weight * (y - np.average(y, weights=weight)) ** 2)):
            return float(1 - np.sum(weight * (y - values[0]) ** 2) / spread)
        return self.of_model(model, values.T, y, weight)


def best_threshold(aim: Any, classes: Array, margins: Array, y: Array, weight: Array) -> float:
    """The cut with the best score, or the least cost for a dict of costs. Among equals, the nearest to 0."""
    levels = np.unique(margins)
    cuts = np.concatenate([[0, levels[0] - 1, levels[-1] + 1], (levels[1:] + levels[:-1]) / 2])
    if isinstance(aim, dict):
        order = margins.argsort()
        change = np.where(y == classes[1], aim["false_negative"], -aim["false_positive"]) * weight
        gains = -np.append(0, np.cumsum(change[order]))[margins[order].searchsorted(cuts, "right")]
    else:
        scoring = Scoring(aim, classes, True)
        for _ in range(2):  # coarsely, then finely around the best
            step = len(cuts) // (_CANDIDATES // 4) + 1
            every, cuts = np.sort(cuts), np.append(0, np.sort(cuts)[::step])
            gains = np.array([scoring.of_values(margins[None] - cut, y, weight) for cut in cuts])
            at = every.searchsorted(cuts[gains.argmax()])
            tried, cuts = cuts, np.append(every[max(at - step, 0) : at + step], every[min(at, len(every) - 1)])
            if step == 1:
                break
        cuts = tried
    best = cuts[gains == gains.max()]
    return float(best[np.abs(best).argmin()])
