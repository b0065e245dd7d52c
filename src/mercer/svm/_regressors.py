"""SVR and NuSVR."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from mercer._estimator.base import estimator, fitting
from mercer._estimator.collections import rowwise
from mercer._estimator.parameters import POSITIVE_OR_INFINITE, Rule
from mercer._estimator.validation import real_targets
from mercer._runtime.types import Array
from mercer.solvers.dual import Start
from mercer.svm._base import KernelSVM
from mercer.svm._formulations import Fit, Problems, Solver, nu_tube, tube

_LARGEST_C = 1e10  # in units of the target over the kernel; beyond it, rounding swamps the fitted values


@estimator
class KernelRegressor(RegressorMixin, KernelSVM):
    C: float = 1.0

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to samples and their targets. A weight counts as that many copies of its sample."""
        X = self._samples(X, reset=True)
        self._fit_single(X, real_targets(y, X.shape[0]), sample_weight)
        return self

    @rowwise
    def predict(self, X: Any) -> Array:
        """The fitted function at each sample, to float64 accuracy."""
        X = self._samples(X)
        return self._predictor.values(X, self._threads)[:, 0]


@estimator
class SVR(KernelRegressor):
    """Support vector regression: minimise |w|^2 / 2 + C times the summed errors beyond `epsilon`.

    It takes the parameters of `sklearn.svm.SVR` and has its attributes. `C=inf` allows no such error.
    """

    epsilon: float = 0.1

    _rules: ClassVar[dict[str, Rule]] = {"C": POSITIVE_OR_INFINITE}

    def _formulate(self, solver: Solver, problems: Problems, guess: Start | None) -> Fit:
        if math.inf > self.C:
            return tube(solver, problems, guess, self.C, self.epsilon)
        unit = (np.ptp(problems.target) or 1) / (np.mean(solver.gram.bound.noise(np.float64) ** 2) or 1)
        # A bound that no coefficient reaches gives the same solution as none.
        fit = tube(solver, problems, guess, C := _LARGEST_C * unit / problems.weight.max(), self.epsilon)
        if np.any(np.abs(fit.coef) >= C * problems.weight):
            raise ValueError(
                "With this kernel, no function that float64 resolves is within epsilon of every target. Use a finite C."
            )
        return fit


@estimator
class NuSVR(KernelRegressor):
    """Regression that chooses its tube so that at most a share `nu` of the samples lie outside.

    It takes the parameters of `sklearn.svm.NuSVR` and has its attributes.
    """

    nu: float = 0.5

    def _formulate(self, solver: Solver, problems: Problems, guess: Start | None) -> Fit:
        return nu_tube(solver, problems, guess, self.C, self.nu)
