"""Kernel principal component analysis."""

import warnings
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from mercer._estimator.base import estimator, fitting
from mercer._estimator.collections import rowwise
from mercer._estimator.expansion import Expansion
from mercer._estimator.pairwise_model import PairwiseModel
from mercer._estimator.parameters import NONE, NOT_NEGATIVE, Rule, one_of, whole
from mercer._runtime.blas import blas_threads
from mercer._runtime.capacity import require_memory
from mercer._runtime.types import Array, Rows
from mercer._tiles.source import Weights
from mercer.gram import Gram
from mercer.kernels import RBF, Kernel
from mercer.kernels._samples import as_numbers, dense
from mercer.solvers.eigen import Eigenpairs, dense_eigenpairs, krylov_eigenpairs
from mercer.solvers.shifted import solve_shifted

__all__ = ["KernelPCA"]

_USUAL_TOL = 1e-8
_USUAL_STEPS = 500
_DENSE_SIZE, _SAMPLES_PER_COMPONENT = 400, 30
_NEGATIVE = 1e-5  # relative to the largest eigenvalue, more than rounding could explain


@estimator
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PairwiseModel):
    """The directions of greatest variance in the kernel's feature space.

    It takes the parameters of `sklearn.decomposition.KernelPCA` and has its attributes. Every `eigen_solver` but
    "dense" leaves the choice to mercer, and the result is exact and does not depend on `random_state`.
    """

    n_components: int | None = field(default=None, kw_only=False)
    kernel: Any = "linear"
    alpha: float = 1.0
    fit_inverse_transform: bool = False
    eigen_solver: str = "auto"
    tol: float = 0
    max_iter: int | None = None
    iterated_power: int | str = "auto"
    remove_zero_eig: bool = False
    random_state: int | np.random.RandomState | None = None
    copy_X: bool = True
    cache_size: float = 1000

    _rules: ClassVar[dict[str, Rule]] = PairwiseModel._rules | {
        "n_components": NONE | whole(1),
        "eigen_solver": one_of("auto", "dense", "arpack", "randomized"),
        "tol": NOT_NEGATIVE,
        "max_iter": NONE | whole(1),
    }

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of these samples; `y` is ignored."""
        if self.fit_inverse_transform and self._precomputed:
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")
        X = self._samples(X, reset=True)
        ones = np.ones(X.shape[0])
        gram = self._gram(self._training_set(X, None, ones, ones, merge=False)[0], self.cache_size)
        with blas_threads(self._threads):
            found = self._decompose(gram)
            values = _without_rounding(gram, found)
            kept = (values > 0) | (self.n_components is not None and not self.remove_zero_eig)
            vectors = found.vectors[kept]
            vectors *= np.sign(np.take_along_axis(vectors, np.abs(vectors).round(12).argmax(axis=1)[:, None], axis=1))
            self.eigenvalues_, self.eigenvectors_, self._means = values[kept], vectors.T, found.means
            self.X_fit_ = X.copy() if self.copy_X and not self._precomputed else X
            self.gamma_ = getattr(self.kernel_, "gamma", None) or 1 / self.n_features_in_
            self._mean = self._fit_inverse(dense(as_numbers(X))) if self.fit_inverse_transform else None
        return self

    def _decompose(self, gram: Gram) -> Eigenpairs:
        n = gram.size
        count = min(n, self.n_components or n)
        if self.eigen_solver == "dense" or n <= max(_DENSE_SIZE, _SAMPLES_PER_COMPONENT * count):
            require_memory(3 * n * n, f"Decomposing the kernel matrix of {n:,} samples", "Ask for few n_components.")
            return dense_eigenpairs(gram, count)
        require_memory(32 * n * (count + 8), f"Finding {count:,} components", "Use Nystroem and then PCA.")
        found = krylov_eigenpairs(gram, count, self.tol or _USUAL_TOL, self.max_iter or _USUAL_STEPS)
        if not found.converged:
            warnings.warn(
                "KernelPCA's components have not converged. Raise max_iter.", ConvergenceWarning, stacklevel=5
            )
        return found

    def _fit_inverse(self, X: Array) -> Array:
        """Ridge regression from the components back to the samples, about their mean, which is returned."""
        Z = self.X_transformed_fit_ = np.ascontiguousarray(self._scores())
        gram = Gram(self._inverse_kernel().bind(Z, self._threads), self._threads, self.cache_size * 2**20)
        self.dual_coef_ = solve_shifted(gram, np.ones(len(Z)), self.alpha, (X - X.mean(axis=0)).T, _USUAL_TOL).U.T
        return np.asarray(X.mean(axis=0))

    def _inverse_kernel(self) -> Kernel:
        """A named kernel is used again, as in scikit-learn. Others may be tied to the original features."""
        if isinstance(self.kernel, str) and not self.kernel.endswith("chi2"):
            return self.kernel_
        return RBF(gamma=len(self._means) / (self.eigenvalues_.sum() or 1))

    def _scores(self) -> Array:
        return np.asarray(self.eigenvectors_ * np.sqrt(self.eigenvalues_))

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and give the training samples' components."""
        return self.fit(X)._scores()

    @rowwise
    def transform(self, X: Any) -> Array:
        """Each sample's components, centred with the training means."""

        def build() -> Expansion:
            roots = np.sqrt(np.where(self.eigenvalues_ > 0, self.eigenvalues_, np.inf))
            axes = (self.eigenvectors_ - self.eigenvectors_.mean(axis=0)) / roots
            return self._expansion(self.X_fit_, axes.T, -np.einsum("i,ij", self._means, axes))

        X = self._samples(X)
        return self._keep("predictor", build).values(X, self._threads)

    @rowwise
    def inverse_transform(self, X: Any) -> Array:
        """Samples that have about these components."""

        def build() -> Expansion:
            assert self._mean is not None
            weights = Weights.full(self.dual_coef_.T)
            return Expansion(self._inverse_kernel(), self.X_transformed_fit_, weights, self._mean, self._threads)

        if getattr(self, "_mean", None) is None:
            raise NotFittedError("The inverse transform is not available. Fit with fit_inverse_transform=True.")
        Z: Rows = as_numbers(X)
        if Z.shape[1] != len(self.eigenvalues_):
            raise ValueError(f"X has {Z.shape[1]} columns, but there are {len(self.eigenvalues_)} components.")
        return self._keep("inverse", build).values(Z, self._threads)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)


def _without_rounding(gram: Gram, found: Eigenpairs) -> Array:
    """The eigenvalues, with zeros for those that are lost in rounding."""
    trace = gram.bound.diagonal().sum()
    rounding = max(1e-12 * found.values[0], 1e-14 * abs(trace))
    least = min(found.values[-1], trace - found.means.sum())
    if least < -max(_NEGATIVE * found.values[0], 100 * rounding, 1e-300):
        raise ValueError(
            f"The kernel is indefinite: its centred matrix has significant negative eigenvalues, such as {least:.3g}. "
            "Kernel PCA needs a positive semi-definite kernel."
        )
    return np.where(found.values > rounding, found.values, 0)
