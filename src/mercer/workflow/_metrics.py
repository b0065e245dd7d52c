"""The scores that can select and judge a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import metrics

from mercer._estimator.parameters import ParameterError
from mercer._runtime.types import Array


@dataclass(frozen=True)
class Metric:
    """A `ranking` judges decision values, a `binary` one is about the `positive` class, and `sign` -1 marks an error.

    One that `moves_threshold` is best served by a cut other than 0.
    """

    name: str
    task: str
    function: Callable[..., float]
    sign: int = 1
    binary: bool = False
    ranking: bool = False
    moves_threshold: bool = False
    positive: Any = None

    @property
    def _options(self) -> dict[str, Any]:
        return {"pos_label": self.positive} if self.binary else {}

    def __call__(self, truth: Array, values: Array) -> float:
        return float(self.function(truth, values, **self._options))

    def scorer(self) -> Any:
        """As a search takes it. The two usual ones go by name, for which the search has a short cut."""
        if self.name in ("accuracy", "r2"):
            return self.name
        method = "decision_function" if self.ranking else "predict"
        return metrics.make_scorer(
            self.function, response_method=method, greater_is_better=self.sign > 0, **self._options
        )


def _f1(truth: Array, predicted: Array, pos_label: Any, sample_weight: Array | None = None) -> float:
    actual, called = truth == pos_label, predicted == pos_label
    hits, both = (np.average(each, weights=sample_weight) for each in (actual & called, 1.0 * actual + called))
    return float(2 * hits / both) if both else 0.0


def _f1_macro(truth: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    return float(np.mean([_f1(truth, predicted, label, sample_weight) for label in {*truth, *predicted}]))


def _balanced_accuracy(truth: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    weight, classes = np.ones(len(truth)) if sample_weight is None else sample_weight, np.unique_inverse(truth)[1]
    return float(np.mean(np.bincount(classes, weight * (truth == predicted)) / np.bincount(classes, weight)))


def _roc_auc(truth: Array, values: Array, pos_label: Any) -> float:
    return float(metrics.roc_auc_score(truth == pos_label, values))


def _share_accepted(truth: Array, predicted: Array) -> float:
    return float(np.mean(predicted == 1))


# A search scores hundreds of fits, and scikit-learn's checks of labels take longer than a warm fit.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "classification", metrics.accuracy_score),
        Metric("balanced_accuracy", "classification", _balanced_accuracy, moves_threshold=True),
        Metric("f1", "classification", _f1, binary=True, moves_threshold=True),
        Metric("f1_macro", "classification", _f1_macro, moves_threshold=True),
        Metric("roc_auc", "classification", _roc_auc, binary=True, ranking=True),
        Metric("average_precision", "classification", metrics.average_precision_score, binary=True, ranking=True),
        Metric("r2", "regression", metrics.r2_score),
        Metric("rmse", "regression", metrics.root_mean_squared_error, sign=-1),
        Metric("mae", "regression", metrics.mean_absolute_error, sign=-1),
        Metric("accepted", "novelty", _share_accepted),
    )
}


def choose_metric(name: str | None, task: str, y: Array, positive: Any) -> Metric:
    """The task's first metric unless one is named. The positive class is the rarer one unless it is given."""
    suitable = [each for each, metric in METRICS.items() if metric.task == task]
    metric = METRICS[name or suitable[0]]
    if metric.task != task:
        raise ParameterError(f"{name} is a metric for {metric.task}. For {task}, choose from {', '.join(suitable)}.")
    if not metric.binary:
        if positive is not None:
            raise ParameterError(f"{metric.name} has no positive class. Name a metric that has, such as metric='f1'.")
        return metric
    classes, counts = np.unique(y, return_counts=True)
    if len(classes) > 2:
        raise ValueError(f"{name} needs two classes, but there are {len(classes)}. Try f1_macro or balanced_accuracy.")
    return replace(metric, positive=classes.tolist()[int(counts[1] <= counts[0])] if positive is None else positive)
