"""Gaussian process regression (Rasmussen and Williams, algorithm 2.1 and equation 5.9)."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.base import MultiOutputMixin, RegressorMixin, clone
from sklearn.utils import check_random_state

from mercer._estimator.base import estimator, fitting
from mercer._estimator.collections import rowwise
from mercer._estimator.expansion import blocks
from mercer._estimator.parameters import NONE, NOT_NEGATIVE, Rule, several, whole
from mercer._estimator.validation import real_targets
from mercer._runtime.blas import blas_threads
from mercer._runtime.capacity import require_memory
from mercer._runtime.types import Array, Rows
from mercer.gaussian_process._base import GaussianProcess, contract
from mercer.kernels import Kernel
from mercer.kernels._samples import as_rows
from mercer.solvers import symmetric


@estimator
class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, GaussianProcess):
    """Regression with error bars, and a kernel whose hyperparameters are learned from the data.

    It takes the parameters of scikit-learn's class, and its kernels too, and has its attributes. `alpha` is the
    variance of known noise, for all samples or for each.
    """

    alpha: Any = 1e-10
    normalize_y: bool = False
    n_targets: int | None = None

    _rules: ClassVar[dict[str, Rule]] = GaussianProcess._rules | {
        "alpha": NOT_NEGATIVE | several(NOT_NEGATIVE),
        "n_targets": NONE | whole(1),
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Tune the kernel on samples and one or several targets, and condition on them."""
        X = self._begin(X, matrices=2)
        y = real_targets(y, X.shape[0], several=True)
        if np.size(self.alpha) not in (1, len(y)):
            raise ValueError(f"alpha must be a scalar or an array with an entry for each of the {len(y)} samples.")
        if self.n_targets not in (None, y[0].size):
            raise ValueError(f"The number of targets seen in y is {y[0].size}, but n_targets is {self.n_targets}.")
        self._y_mean, spread = y.mean(axis=0) * self.normalize_y, y.std(axis=0)
        self._y_std = np.where(self.normalize_y & (spread > 1e-14 * np.abs(self._y_mean)), spread, 1.0)
        self.y_train_ = (y - self._y_mean) / self._y_std
        with blas_threads(self._threads):
            self.kernel_ = self._optimise(self.kernel_, self._likelihood, X, float(np.mean(self.y_train_**2)) or 1.0)
            self.L_, self.alpha_, self.log_marginal_likelihood_value_ = self._condition(self.kernel_)
        return self

    def _condition(self, kernel: Kernel) -> tuple[Array, Array, float]:
        def covariance() -> Array:
            K = kernel._matrix(self.X_train_, None, self._threads)
            K.flat[:: len(K) + 1] += np.ravel(self.alpha)
            return K

        y, factor = self.y_train_, symmetric.cholesky(covariance)
        coef = symmetric.solve(factor, y)
        volume = np.log(factor.diagonal()).sum() + len(y) / 2 * np.log(2 * np.pi)
        return factor, coef, np.float64(-np.sum(y * coef) / 2 - y[0].size * volume)

    def _likelihood(self, kernel: Kernel, with_gradient: bool) -> tuple[float, Array]:
        try:
            factor, coef, value = self._condition(kernel)
        except np.linalg.LinAlgError:
            return -np.inf, np.zeros(len(kernel.theta))
        if not with_gradient:
            return value, np.empty(0)
        inverse, coef = symmetric.upper_inverse(factor), coef.reshape(len(coef), -1)
        targets = coef.shape[1]

        def weights(rows: slice, columns: slice) -> Array:
            W: Array = np.dot(coef[rows] / targets, coef[columns].T)
            W -= inverse[rows, columns]
            return W

        return value, targets / 2 * contract(kernel, self.X_train_, weights, self._threads)

    def log_marginal_likelihood(self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True) -> Any:
        """The value at `theta`, or at `kernel_.theta`, and perhaps its gradient. Kernels never change in place."""
        self._check_fitted()
        with blas_threads(self._threads):
            found = self._likelihood(self.kernel_ if theta is None else self.kernel_.with_theta(theta), eval_gradient)
        return found if eval_gradient else found[0]

    @rowwise
    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean, and perhaps the standard deviation or the covariance. Before `fit`, those of the prior.

        They include the noise of a `White` term in the kernel, and not that of `alpha`.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        model = self if self.__sklearn_is_fitted__() else self._prior(X)
        X = model._samples(X)
        predictor = model._keep("predictor", lambda: model._expansion(model.X_train_, model.alpha_.T, 0.0))
        mean = predictor.values(X, self._threads) * model._y_std + model._y_mean
        if not (return_std or return_cov):
            return _squeezed(mean)
        with blas_threads(self._threads):
            spread = np.multiply.outer(
                model._covariance(X) if return_cov else model._variance(X), np.ravel(model._y_std) ** 2
            )
        return _squeezed(mean), _squeezed(spread if return_cov else np.sqrt(spread))

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Functions drawn from the process, at these samples. The draws are the last axis."""
        mean, covariance = self.predict(X, return_cov=True)
        rng, n = check_random_state(random_state), len(mean)
        draws = []
        for each in covariance.reshape(n, n, -1).transpose(2, 0, 1):
            values, vectors = np.linalg.eigh(each)
            draws.append(vectors * np.sqrt(values.clip(0)) @ rng.standard_normal((n, n_samples)))
        return np.asarray(mean[..., None] + np.stack(draws, axis=1).reshape(*mean.shape, n_samples))

    def _prior(self, X: Any) -> Self:
        """A copy that is conditioned on nothing."""
        model: Self = clone(self)
        model._derived = {}
        model.X_train_, targets = model._begin(X, matrices=0)[:0], self.n_targets or 1
        model.L_, model.alpha_, model._y_mean, model._y_std = (
            np.empty((0, 0)),
            np.empty((0, targets)),
            0,
            np.ones(targets),
        )
        return model

    def _explained(self, X: Rows) -> Array:
        """V, such that conditioning takes V'V from the covariance."""
        if not len(self.L_):
            return np.empty((0, X.shape[0]))
        cross = self.kernel_._matrix(as_rows(X), self.X_train_, self._threads).T
        return np.asarray(solve_triangular(self.L_, cross, lower=True, overwrite_b=True, check_finite=False))

    def _variance(self, X: Rows) -> Array:
        parts = [
            self.kernel_.bind(as_rows(block), 1).diagonal() - np.square(self._explained(block)).sum(axis=0)
            for block in blocks(X, len(self.L_))
        ]
        return np.concatenate(parts).clip(0)

    def _covariance(self, X: Rows) -> Array:
        n = X.shape[0]
        require_memory(3 * n * n, f"The covariance of {n:,} samples", "Use return_std, or fewer samples.")
        V = self._explained(X)
        return np.asarray(self.kernel_._matrix(as_rows(X), None, self._threads) - V.T @ V)


def _squeezed(values: Array) -> Array:
    return values[..., 0] if values.shape[-1] == 1 else values
