"""Finding the model inside whatever holds it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from mercer._runtime.types import Array
from mercer.kernels import Linear
from mercer.ridge import KernelRidge
from mercer.svm._base import KernelSVM


@dataclass(frozen=True)
class Inside:
    """The model at the `core` of pipelines and searches, with the fitted transformers of its samples and targets."""

    core: Any
    steps: tuple[Any, ...] = ()
    target_steps: tuple[Any, ...] = ()

    @classmethod
    def of(cls, model: Any) -> Inside:
        check_is_fitted(model)
        steps, target_steps = [], []
        while True:
            if hasattr(model, "best_estimator_"):
                model = model.best_estimator_
            elif isinstance(model, Pipeline):
                steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
                model = model[-1]
            elif isinstance(model, TransformedTargetRegressor):
                target_steps.append(model.transformer_)
                model = model.regressor_
            else:
                return cls(model, tuple(steps), tuple(target_steps))

    @property
    def precomputed(self) -> bool:
        return bool(get_tags(self.core).input_tags.pairwise)

    @property
    def feature_map(self) -> Any:
        """The last step, if its features stand for a kernel, as those of `Nystroem` and `RBFSampler` do."""
        last = self.steps[-1] if self.steps else None
        return last if hasattr(last, "kernel") or hasattr(last, "random_weights_") else None

    @property
    def linear(self) -> bool:
        """Whether the core has a weight for each of its features. Asking an SVM for `coef_` would work them all out."""
        if hasattr(self.core, "kernel_"):
            return isinstance(self.core.kernel_, Linear) and isinstance(self.core, KernelSVM | KernelRidge)
        return hasattr(self.core, "coef_") and getattr(self.core, "feature_map_", None) is None

    def features(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def targets(self, y: Array) -> Array:
        for step in self.target_steps:
            y = np.reshape(step.transform(y.reshape(len(y), -1)), y.shape)
        return y

    def original_targets(self, y: Array) -> Array:
        for step in reversed(self.target_steps):
            y = np.reshape(step.inverse_transform(y.reshape(len(y), -1)), y.shape)
        return y

    def feature_names(self, names: list[str] | None, width: int) -> list[str]:
        """What the core's features are called, given the names of the columns that go in. Positions if unknown."""
        for step in self.steps:
            try:
                names = list(step.get_feature_names_out(None if hasattr(step, "feature_names_in_") else names))
            except AttributeError, ValueError:
                names = None
        known = names is not None and len(names) == width
        return [str(name) for name in names or ()] if known else [f"x{column}" for column in range(width)]


def unwrap(model: Any, X: Any) -> tuple[Any, Any]:
    """The last step of any pipelines and searches, and the samples as that step sees them."""
    inside = Inside.of(model)
    return (model, X) if inside.target_steps else (inside.core, inside.features(X))
