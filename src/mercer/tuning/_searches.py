"""TunedSVC and TunedSVR."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from mercer._estimator.base import estimator
from mercer._estimator.collections import rowwise
from mercer._estimator.parameters import CALLABLE, NONE, NOT_NEGATIVE, POSITIVE, Rule, instance_of, several
from mercer._estimator.validation import class_labels, real_targets
from mercer._runtime.types import Array
from mercer.approximation import ApproxSVC, ApproxSVR
from mercer.linear import LinearSVC, LinearSVR
from mercer.svm import SVC, SVR
from mercer.tuning._folds import Folds
from mercer.tuning._scoring import COSTS, Trial, best_threshold
from mercer.tuning._search import Search

_COSTS = Rule(
    f"a dict of positive costs for {sorted(COSTS)}",
    lambda costs: isinstance(costs, dict) and costs.keys() == COSTS and all(map(POSITIVE.allows, costs.values())),
)


@estimator
class TunedSVC(ClassifierMixin, Search):
    """An `SVC` whose C and gamma are chosen by cross-validation, with the attributes of a `GridSearchCV`.

    An axis that is not given is chosen from the data, and grows while the best setting is on its edge. `plateau_` marks
    the settings within `standard_error_` of the best. `preprocessor` is fitted inside each fold. `n_components`
    searches `ApproxSVC` instead, and `kernel="linear"` searches `LinearSVC`. For two classes, `threshold` is a score
    such as "f1", or the costs of a "false_positive" and a "false_negative"; `threshold_` is then fitted out of fold.
    """

    class_weight: dict[Any, float] | str | None = None
    probability: bool | str = False
    threshold: Any = None

    _models: ClassVar[dict[str, Any]] = {"exact": SVC, "approximate": ApproxSVC, "linear": LinearSVC}
    _rules: ClassVar[dict[str, Rule]] = Search._rules | {
        "threshold": NONE | instance_of(str, "the name of a score") | CALLABLE | _COSTS
    }

    score = Search.score

    def _targets(self, y: Any, weight: Array) -> tuple[Array, Array | None]:
        classes, labels = class_labels(y, len(weight))
        if len(np.unique(labels[weight > 0])) < 2:
            raise ValueError("A classifier needs samples of at least two classes, but y has one class.")
        if self.threshold is not None and len(classes) > 2:
            raise ValueError(f"A threshold needs two classes, but y has {len(classes)}.")
        return classes[labels], classes

    def _finish(self, folds: Folds, trials: list[Trial]) -> None:
        self.classes_, self.threshold_ = self.best_estimator_.classes_, None
        if self.threshold is not None:
            rows = np.concatenate([test for _, test in folds.splits])
            margins = np.concatenate([trial.margins for trial in trials if trial.margins is not None])
            cut = best_threshold(self.threshold, self.classes_, margins, folds.y[rows], folds.weight[rows])
            model = self.best_estimator_[-1] if isinstance(self.best_estimator_, Pipeline) else self.best_estimator_
            self.threshold_ = float(model._decisions(np.array([[cut]]))[0])

    @rowwise
    def decision_function(self, X: Any) -> Array:
        """The refitted model's, less any `threshold_`."""
        return np.asarray(self._best().decision_function(X) - (self.threshold_ or 0))

    @rowwise
    def predict(self, X: Any) -> Array:
        """What the refitted model predicts, with any `threshold_` in place of 0."""
        self._check_fitted()
        if self.threshold_ is None:
            return super().predict(X)
        return np.asarray(self.classes_[(self.decision_function(X) > 0).astype(int)])

    @available_if(lambda self: bool(self.probability))
    @rowwise
    def predict_proba(self, X: Any) -> Array:
        """The refitted model's probabilities, which no threshold changes."""
        return np.asarray(self._best().predict_proba(X))


@estimator
class TunedSVR(RegressorMixin, Search):
    """An `SVR` whose C, gamma and epsilon are chosen by cross-validation. See `TunedSVC`.

    If `Cs` is given and `epsilons` is not, epsilon is 0.1. Otherwise both follow the target's spread.
    """

    epsilons: Any = None

    _models: ClassVar[dict[str, Any]] = {"exact": SVR, "approximate": ApproxSVR, "linear": LinearSVR}
    _rules: ClassVar[dict[str, Rule]] = Search._rules | {"epsilons": NONE | several(NOT_NEGATIVE)}

    score = Search.score

    def _targets(self, y: Any, weight: Array) -> tuple[Array, Array | None]:
        return real_targets(y, len(weight)), None
