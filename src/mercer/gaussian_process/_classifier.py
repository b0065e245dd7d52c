"""Gaussian process classification."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from mercer._estimator.base import estimator, fitting
from mercer._estimator.collections import rowwise
from mercer._estimator.expansion import Expansion, blocks
from mercer._estimator.multiclass import Scheme, scheme_for
from mercer._estimator.parameters import Rule, one_of, whole
from mercer._estimator.validation import class_labels
from mercer._runtime.blas import blas_threads
from mercer._runtime.capacity import require_memory
from mercer._runtime.types import Array, Rows
from mercer._tiles.source import Weights
from mercer.gaussian_process._base import GaussianProcess
from mercer.gaussian_process._laplace import Laplace, Posterior, mean_logistic
from mercer.kernels import Kernel
from mercer.kernels._samples import as_rows

_LATENT_VARIANCE = 4.0


@dataclass(frozen=True)
class Kernels:
    """The fitted kernels of several binary problems."""

    kernels: tuple[Kernel, ...]

    @property
    def theta(self) -> Array:
        return np.concatenate([kernel.theta for kernel in self.kernels])

    @property
    def numeric(self) -> bool:
        return self.kernels[0].numeric


@estimator
class GaussianProcessClassifier(ClassifierMixin, GaussianProcess):
    """Classification with a latent Gaussian process, by the Laplace approximation.

    It takes the parameters of scikit-learn's class, and its kernels too. With more than two classes each binary
    problem tunes its own kernel, and `kernel_.kernels` lists them. The mode always starts warm during a fit.
    """

    max_iter_predict: int = 100
    warm_start: bool = False
    multi_class: str = "one_vs_rest"

    _rules: ClassVar[dict[str, Rule]] = GaussianProcess._rules | {
        "max_iter_predict": whole(1),
        "multi_class": one_of("one_vs_rest", "one_vs_one"),
    }

    def _default_kernel(self) -> Kernel:
        return super()._default_kernel().fixed()

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Tune the kernel on samples and their labels, and condition on them."""
        X = self._begin(X, matrices=3)
        self.classes_, labels = class_labels(y, n := X.shape[0])
        self.n_classes_, self._pairwise = len(self.classes_), self.multi_class == "one_vs_one"
        if self.n_classes_ < 2:
            raise ValueError(f"A classifier needs at least two classes, but y has one class: {self.classes_.tolist()}.")
        if not self._pairwise:
            require_memory((len(self._scheme.positive) + 2) * n * n, "A process for each class", "Use ApproxSVC.")
        self._posteriors: list[Posterior] = []
        with blas_threads(self._threads):
            for positive, negative in zip(self._scheme.positive, self._scheme.negative, strict=True):
                rows = np.flatnonzero((labels == positive) | (labels == negative) | (negative < 0))
                laplace = self._laplace(rows, np.where(labels[rows] == positive, 1.0, -1.0))
                tuned = self._optimise(self.kernel_, laplace.likelihood, laplace.X, _LATENT_VARIANCE)
                self._posteriors.append(laplace.posterior(tuned))
        kernels = tuple(each.kernel for each in self._posteriors)
        self.kernel_ = kernels[0] if len(kernels) == 1 else Kernels(kernels)  # type: ignore[assignment]
        self.log_marginal_likelihood_value_ = np.mean([each.evidence for each in self._posteriors])
        return self

    def log_marginal_likelihood(self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True) -> Any:
        """The mean over the binary problems at `theta`, shared or one for each, and perhaps its gradient."""
        self._check_fitted()
        theta, count = self.kernel_.theta if theta is None else np.asarray(theta), len(self._posteriors)
        shared = len(theta) == len(self._posteriors[0].kernel.theta)
        with blas_threads(self._threads):
            found = [
                self._laplace(each.rows, each.signs).likelihood(each.kernel.with_theta(part), eval_gradient)
                for each, part in zip(
                    self._posteriors, [theta] * count if shared else np.array_split(theta, count), strict=True
                )
            ]
        value, gradients = np.mean([value for value, _ in found]), np.array([gradient for _, gradient in found])
        return (value, (gradients.sum(axis=0) if shared else gradients.ravel()) / count) if eval_gradient else value

    def latent_mean_and_variance(self, X: Any) -> tuple[Array, Array]:
        """For two classes, the latent function's mean and variance at each sample."""
        X = self._samples(X)
        if self.n_classes_ > 2:
            raise ValueError(f"The latent function is returned only for two classes, and there are {self.n_classes_}.")
        return self._mean(0, X), self._variance(0, X)

    @rowwise
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, averaged over the uncertainty in the latent function."""
        X = self._samples(X)
        problems = range(len(self._posteriors))
        chances = [
            [mean_logistic(self._mean(p, part), self._variance(p, part)) for p in problems] for part in blocks(X, 400)
        ]
        return self._scheme.probabilities(np.hstack(chances).clip(1e-15, 1 - 1e-15))

    @rowwise
    def predict(self, X: Any) -> Array:
        """The most probable class."""
        self._check_fitted()
        winners = self.predict_proba(X).argmax(axis=1) if self.n_classes_ > 2 else self._mean(0, self._samples(X)) > 0
        return np.asarray(self.classes_[winners.astype(int)])

    @property
    def _scheme(self) -> Scheme:
        return scheme_for(self.n_classes_, self._pairwise)

    def _laplace(self, rows: Array, signs: Array) -> Laplace:
        return Laplace(self.X_train_, rows, signs, self.max_iter_predict, self._threads)

    def _mean(self, problem: int, X: Rows) -> Array:
        each = self._posteriors[problem]

        def build() -> Expansion:
            weights = Weights.full(each.coef[None])
            return Expansion(each.kernel, self.X_train_[each.rows], weights, np.zeros(1), self._threads)

        return self._keep(f"predictor {problem}", build).values(X, self._threads)[:, 0]

    def _variance(self, problem: int, X: Rows) -> Array:
        each = self._posteriors[problem]
        with blas_threads(self._threads):
            parts = [each.variance(self.X_train_, as_rows(part), self._threads) for part in blocks(X, len(each.rows))]
        return np.concatenate(parts)
