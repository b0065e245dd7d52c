"""Models whose kernel parameters follow `sklearn.metrics.pairwise_kernels`."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from mercer._estimator.base import estimator
from mercer._estimator.kernel_model import KernelModel
from mercer._estimator.parameters import FINITE, NONE, NOT_NEGATIVE, RULES, Rule, instance_of, one_of
from mercer._runtime.types import Rows
from mercer.kernels import Kernel
from mercer.kernels._given import Function


def _pairwise(A: Rows, B: Rows, /, **params: Any) -> Any:
    """A set against itself needs only half the calls."""
    return pairwise_kernels(A, None if isinstance(A, np.ndarray) and np.array_equal(A, B) else B, **params)


@estimator
class PairwiseModel(KernelModel):
    """`gamma=None` is 1 / n_features. A plain function takes two single samples and `kernel_params`."""

    gamma: float | str | None = None
    degree: Any = 3
    coef0: Any = 1
    kernel_params: dict[str, Any] | None = None
    device: str = "cpu"

    _rules: ClassVar[dict[str, Rule]] = {
        "kernel": one_of("additive_chi2") | RULES["kernel"],
        "gamma": NONE | RULES["gamma"],
        "degree": NONE | NOT_NEGATIVE,
        "coef0": NONE | FINITE,
        "kernel_params": NONE | instance_of(dict, "a dict"),
    }

    def _from_callable(self) -> Kernel:
        return Function(partial(_pairwise, metric=self.kernel, **(self.kernel_params or {})))

    def _shape(self) -> tuple[Any, Any, Any]:
        given = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        defaults = {"gamma": 1.0 if self.kernel == "chi2" else "auto", "degree": 3, "coef0": 1.0}
        params = (
            defaults | (self.kernel_params or {}) | {name: value for name, value in given.items() if value is not None}
        )
        return params["gamma"], params["degree"], params["coef0"]
