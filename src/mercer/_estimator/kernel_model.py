"""Estimators that have a kernel: from their parameters to a `Kernel`, and the input that it takes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import additive_chi2_kernel, polynomial_kernel
from sklearn.utils.validation import validate_data

from mercer._estimator.base import Estimator, estimator
from mercer._estimator.expansion import Expansion
from mercer._estimator.training import Distinct, Survey
from mercer._runtime.cluster import is_collection
from mercer._runtime.types import Array, Rows
from mercer._tiles.source import Weights
from mercer.gram import Gram
from mercer.gram.device import OnDevice
from mercer.kernels import RBF, Chi2, Cosine, Kernel, Laplacian, Linear, Polynomial, Sigmoid
from mercer.kernels._given import Function, Precomputed
from mercer.kernels._samples import as_objects, as_rows
from mercer.kernels._scikit_learn import from_scikit_learn


def _polynomial(gamma: float, degree: float, coef0: float) -> Kernel:
    """The tiles raise only to whole powers."""
    if degree % 1:
        return Function(partial(polynomial_kernel, degree=degree, gamma=gamma, coef0=coef0))
    return Polynomial(degree=int(degree), gamma=gamma, coef0=coef0)


_NAMED: dict[str, Callable[..., Kernel]] = {
    "rbf": lambda gamma, degree, coef0: RBF(gamma=gamma),
    "poly": _polynomial,
    "laplacian": lambda gamma, degree, coef0: Laplacian(gamma=gamma),
    "chi2": lambda gamma, degree, coef0: Chi2(gamma=gamma),
    "sigmoid": lambda gamma, degree, coef0: Sigmoid(gamma=gamma, coef0=coef0),
}
_NAMED["polynomial"] = _NAMED["poly"]
_FIXED = {
    "linear": Linear(),
    "cosine": Cosine(),
    "additive_chi2": Function(additive_chi2_kernel),
    "precomputed": Precomputed(),
}


@estimator
class KernelModel(Estimator):
    """`kernel_` is the kernel as fitted."""

    kernel: Any = "rbf"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.sparse = not self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    @property
    def _on_host(self) -> bool:
        return getattr(self, "device", "cpu") == "cpu"

    @property
    def _placed_kernel(self) -> Kernel:
        """The fitted kernel, on the device that is asked for now."""
        return self.kernel_ if self._on_host else OnDevice(self.kernel_, self.device)

    def _given_kernel(self) -> Kernel | None:
        """The kernel, unless it depends on the data."""
        if isinstance(self.kernel, str):
            return _FIXED.get(self.kernel)
        return self.kernel if isinstance(self.kernel, Kernel) else self._from_callable()

    def _from_callable(self) -> Kernel:
        return Function(self.kernel)

    def _samples(self, X: Any, *, reset: bool = False) -> Rows:
        if not reset:
            self._check_fitted()
        kernel = self._given_kernel() if reset else self.kernel_
        if is_collection(X):
            return super()._samples(X, reset=reset)
        if isinstance(kernel, Precomputed):
            _check_matrix(X, None if reset else self.n_features_in_)
        elif kernel is not None and not kernel.numeric and (objects := as_objects(X)) is not None:
            validate_data(self, X if objects.ndim == 2 else objects[:, None], reset=reset, skip_check_array=True)
            return objects
        return super()._samples(X, reset=reset)

    def _shape(self) -> tuple[Any, Any, Any]:
        """A named kernel's gamma, degree and coef0."""
        return self.gamma, self.degree, self.coef0

    def _choose_kernel(self, survey: Survey, weights: Array) -> None:
        kernel = self._given_kernel()
        if kernel is None:
            gamma, degree, coef0 = self._shape()
            if isinstance(gamma, str):
                variance = survey.variance(weights) if gamma == "scale" else 1.0
                if not variance < math.inf:
                    raise ValueError("The variance of X overflows float64, so gamma='scale' has no value. Scale X.")
                gamma = 1 / (self.n_features_in_ * variance) if variance > 1e-300 else 1.0
            kernel = _NAMED[self.kernel](float(gamma), degree, float(coef0))
        elif hasattr(self.kernel, "clone_with_theta"):
            kernel = from_scikit_learn(self.kernel, self.n_features_in_)
        elif kernel is self.kernel:
            kernel = kernel._for_features(getattr(self, "feature_names_in_", None))
        self.kernel_: Kernel = kernel

    def _training_set(
        self, X: Rows, target: Array | None, weights: Array, counts: Array, merge: bool = True
    ) -> tuple[Rows, Distinct]:
        """Choose the kernel, with `counts` copies of each sample, and reduce the samples to the distinct ones."""
        if self._precomputed:
            self.kernel_ = Precomputed()
            distinct = Distinct.of(weights, None)
            return np.ascontiguousarray(
                X if distinct.place is None else X[np.ix_(distinct.rows, distinct.rows)]
            ), distinct
        survey = Survey(as_rows(X), self._threads)
        self._choose_kernel(survey, counts)
        distinct = Distinct.of(
            weights, survey.originals(target) if merge and self.kernel_.repeatable and X.dtype.kind != "O" else None
        )
        return distinct.take(survey.X), distinct

    def _gram(self, X: Rows, megabytes: float) -> Gram:
        threads = self._threads
        return Gram(self._placed_kernel.bind(X, threads), threads, megabytes * 2**20)

    def _expansion(self, centres: Rows, coef: Array, bias: Any) -> Expansion:
        """The predictor with a line of `coef` for each output, on all the training samples."""
        weights = Weights.full(np.atleast_2d(coef))
        centres = np.arange(len(centres)) if isinstance(self.kernel_, Precomputed) else centres
        return Expansion(self._placed_kernel, centres, weights, np.full(weights.n_outputs, bias, float), self._threads)


def _check_matrix(X: Any, n_train: int | None) -> None:
    if sp.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported. Pass a dense matrix.")
    shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
    if len(shape) != 2 or not all(shape):
        return
    if n_train is None and shape[0] != shape[1]:
        raise ValueError(f"A precomputed kernel must be square, of shape (n_train, n_train), not {shape}.")
    if n_train is not None and shape[1] != n_train:
        raise ValueError(
            f"X has {shape[1]} features, but a precomputed kernel is expecting {n_train} features as input: its shape "
            f"must be (n_test, n_train) = {(shape[0], n_train)}, not {shape}."
        )
