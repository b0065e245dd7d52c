"""What every classifier does with its binary problems' margins."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from mercer._estimator.base import Estimator, estimator
from mercer._estimator.calibration import Curve, chances
from mercer._estimator.collections import rowwise
from mercer._estimator.multiclass import Scheme, scheme_for
from mercer._estimator.validation import class_labels, sample_weights
from mercer._runtime.types import Array


def _has_probabilities(model: Any) -> bool:
    if not getattr(model, "probability", False):
        raise AttributeError("predict_proba is available only when fitted with probability=True or 'isotonic'")
    return True


@estimator
class MarginClassifier(ClassifierMixin, Estimator):
    """A subclass provides `_predictor`, and sets `_pairwise` and `_curves` when it fits."""

    class_weight: dict[Any, float] | str | None = None

    def _classes(self, y: Any, sample_weight: Any, n: int) -> tuple[Array, Array, Array]:
        """Each sample's class number, weight, and weight times class weight. Classes of no weight are left out."""
        classes, labels = class_labels(y, n)
        counts = weights = sample_weights(sample_weight, n)
        factors = np.ones(len(classes))
        if self.class_weight is not None or sample_weight is not None:
            totals = np.bincount(labels, counts)
            factors = class_factors(self.class_weight, classes, totals)
            weights, present = counts * factors[labels], totals * factors > 0
            counts = counts * present[labels]
            classes, factors, labels = classes[present], factors[present], (np.cumsum(present) - 1).clip(0)[labels]
        if len(classes) < 2:
            raise ValueError(
                f"A classifier needs samples of at least two classes with weight above zero, but y has "
                f"{'one class' if len(classes) else 'no class'} of that kind: {classes.tolist()}."
            )
        self.classes_, self.class_weight_ = classes, factors
        return labels, counts, weights

    @property
    def _scheme(self) -> Scheme:
        return scheme_for(len(self.classes_), self._pairwise)

    def _from_margins(self, X: Any, then: Callable[[Array], Array]) -> Array:
        X = self._samples(X)
        return np.asarray(self._predictor.values(X, self._threads, then))

    @rowwise
    def decision_function(self, X: Any) -> Array:
        """A score for each class, or one for the second of two. With probabilities, their weighted log-odds."""
        return self._from_margins(X, self._decisions)

    @rowwise
    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        if getattr(self, "_curves", None) is not None:
            winners = self._from_margins(X, self._weighted_winners)
        else:
            X = self._samples(X)
            decide = partial(self._scheme.winners, break_ties=getattr(self, "break_ties", True))
            winners = self._predictor.verdicts(X, self._threads, decide)
        return np.asarray(self.classes_.take(winners))

    @available_if(_has_probabilities)
    @rowwise
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, for samples with the training set's class shares."""
        if getattr(self, "_curves", True) is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False. Fit again.")
        return self._from_margins(X, self._probabilities)

    @available_if(_has_probabilities)
    @rowwise
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))

    def _probabilities(self, margins: Array) -> Array:
        return self._scheme.probabilities(chances(self._curves, margins))

    def _weighted_winners(self, margins: Array) -> Array:
        scores = self._decisions(margins, by_pair=False)
        return np.asarray(scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int))

    def _decisions(self, margins: Array, by_pair: bool = True) -> Array:
        scheme = self._scheme
        by_pair = by_pair and scheme.pairwise and self.decision_function_shape == "ovo"
        curves: list[Curve] | None = self._curves
        if curves is None:
            return margins[0] if scheme.n_classes == 2 else margins.T if by_pair else scheme.scores(margins)
        if scheme.n_classes == 2:
            return np.asarray(curves[0](margins[0]) + np.log(self.class_weight_[1] / self.class_weight_[0]))
        weighted = self._probabilities(margins) * self.class_weight_
        if by_pair:
            return np.asarray(np.log(weighted[:, scheme.positive] / weighted[:, scheme.negative]))
        return np.asarray(np.log(weighted / np.maximum(weighted.sum(axis=1, keepdims=True) - weighted, 1e-300)))


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))
    unknown = [label for label in class_weight if label not in classes.tolist()]
    if unknown and len(class_weight) - len(unknown) < len(classes):  # a fold may lack a class; a typo leaves one out
        raise ValueError(f"class_weight names {unknown}, but the classes are {classes.tolist()}.")
    factors = np.array([class_weight.get(label, 1.0) for label in classes.tolist()], float)
    if not np.all((factors >= 0) & (factors < np.inf)):
        raise ValueError(f"class_weight must be finite and not negative, but is {class_weight}.")
    return factors
