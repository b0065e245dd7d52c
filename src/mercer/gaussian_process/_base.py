"""What the regressor and the classifier share: choosing hyperparameters by the marginal likelihood."""

import warnings
from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from mercer._estimator.base import estimator
from mercer._estimator.kernel_model import KernelModel
from mercer._estimator.parameters import CALLABLE, NONE, Rule, one_of, whole
from mercer._runtime.capacity import require_memory
from mercer._runtime.threads import map_parts
from mercer._runtime.types import Array, Rows
from mercer.kernels import RBF, Constant, Kernel

Likelihood = Callable[[Kernel, bool], tuple[float, Array]]
"""The log marginal likelihood with a kernel and, if asked for, its gradient with respect to `theta`."""

_STRIP = 256
_FAR = np.log(10)


def contract(kernel: Kernel, X: Rows, weights: Callable[[slice, slice], Array], threads: int) -> Array:
    """The gradient of sum(W * K) for a symmetric W, of which `weights(rows, columns)` gives parts of the upper half."""

    def strip(first: int) -> Array:
        rows, rest = slice(first, first + _STRIP), slice(first + _STRIP, None)
        corner = np.triu(weights(rows, rows))
        gradient = kernel._gradient(corner + np.triu(corner, 1).T, X[rows], None)
        if rest.start < X.shape[0]:
            gradient += 2 * kernel._gradient(weights(rows, rest), X[rows], X[rest])
        return gradient

    return np.asarray(np.sum(map_parts(strip, range(0, X.shape[0], _STRIP), threads), axis=0))


@estimator
class GaussianProcess(KernelModel):
    kernel: Any = field(default=None, kw_only=False)
    optimizer: Any = "fmin_l_bfgs_b"
    n_restarts_optimizer: int = 0
    copy_X_train: bool = True
    random_state: int | np.random.RandomState | None = None

    _rules: ClassVar[dict[str, Rule]] = {
        "kernel": NONE | Rule("a kernel object", callable),
        "optimizer": one_of("fmin_l_bfgs_b", None) | CALLABLE,
        "n_restarts_optimizer": whole(0),
    }

    def _given_kernel(self) -> Kernel | None:
        return self._default_kernel() if self.kernel is None else super()._given_kernel()

    def _default_kernel(self) -> Kernel:
        return Constant() * RBF()

    def _begin(self, X: Any, matrices: int) -> Rows:
        """Check the samples and the memory for this many of their matrices, and set the starting kernel."""
        X = self._samples(X, reset=True)
        n = X.shape[0]
        cure = "Use ApproxKernelRidge or ApproxSVC, or fewer samples."
        require_memory(matrices * n * n, f"A Gaussian process on {n:,} samples", cure)
        ones = np.ones(n)
        X = self._training_set(X, None, ones, ones, merge=False)[0]
        self.X_train_ = X.copy() if self.copy_X_train else X
        return self.X_train_

    def _optimise(self, kernel: Kernel, likelihood: Likelihood, X: Rows, variance: float) -> Kernel:
        """The best of the optima from the given start, from the data's own scale, and from random restarts."""
        if self.optimizer is None or not len(kernel.theta):
            return kernel
        low, high = (bounds := kernel.bounds).T

        def loss(theta: Array, eval_gradient: bool = True) -> Any:
            value, gradient = likelihood(kernel.with_theta(theta), eval_gradient)
            return (-value, -gradient) if eval_gradient else -value

        given = kernel.theta.clip(low, high)
        optima = [self._descend(loss, given, bounds)]
        natural = kernel._at_scale(X, variance).theta.clip(low, high)
        # From a start near the data's scale the first descent has covered that ground, unless it lost its way.
        if isinstance(self.optimizer, str) and (
            np.abs(natural - given).max() > _FAR or loss(natural, False) < optima[0][1]
        ):
            optima.append(self._descend(loss, natural, bounds))
        if self.n_restarts_optimizer and not np.isfinite(bounds).all():
            raise ValueError("Random restarts (n_restarts_optimizer > 0) require that all bounds are finite.")
        rng = check_random_state(self.random_state)
        optima += [self._descend(loss, rng.uniform(low, high), bounds) for _ in range(self.n_restarts_optimizer)]
        return kernel.with_theta(min(optima, key=lambda optimum: optimum[1])[0])

    def _descend(self, loss: Any, start: Array, bounds: Array) -> tuple[Array, float]:
        if callable(self.optimizer):
            theta, value = self.optimizer(loss, start, bounds=bounds)
            return np.asarray(theta), float(value)
        found = minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds)
        if found.status == 1:
            warnings.warn("The hyperparameters have not converged. Scale the data.", ConvergenceWarning, stacklevel=6)
        return found.x, float(found.fun)
