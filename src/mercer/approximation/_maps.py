"""Nystroem and RBFSampler."""

from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from mercer._estimator.base import Estimator, estimator, fitting
from mercer._estimator.collections import rowwise
from mercer._estimator.pairwise_model import PairwiseModel
from mercer._estimator.parameters import FLAG, NOT_NEGATIVE, Rule, one_of, whole
from mercer._estimator.training import Survey
from mercer._runtime.blas import blas_threads
from mercer._runtime.capacity import require_memory
from mercer._runtime.threads import map_parts
from mercer._runtime.types import Array, Rows
from mercer.approximation._landmarks import LandmarkModel
from mercer.kernels import RBF
from mercer.kernels._samples import as_rows
from mercer.solvers.primal.features import KernelValues

_BLOCK_VALUES = 2**18
_ERROR_SAMPLES = 1000
_TRUNCATION = 1e-12


@estimator
class FeatureMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fill(self, X: Rows, out: Array) -> None:
        raise NotImplementedError

    @rowwise
    def transform(self, X: Any) -> Array:
        """The features of each sample."""
        X = self._samples(X)
        n, width = X.shape[0], self._n_features_out
        require_memory(n * width, f"{width:,} features for {n:,} samples", "ApproxSVC and its kin make them in blocks.")
        out, step = (
            np.empty((n, width), X.dtype if X.dtype == np.float32 else np.float64),
            max(256, _BLOCK_VALUES // width),
        )
        if n <= step:
            self._fill(X, out)
        else:
            map_parts(
                lambda first: self._fill(X[first : first + step], out[first : first + step]),
                range(0, n, step),
                self._threads,
            )
        return out

    def kernel_error(self, X: Any) -> float:
        """|K - Z Z'| / |K| in the Frobenius norm, on up to 1,000 of these samples."""
        X = self._samples(X)
        step = X.shape[0] // _ERROR_SAMPLES + 1
        Z, sample = np.empty((X[::step].shape[0], self._n_features_out)), X[::step]
        self._fill(sample, Z)
        K = (
            sample[:, ::step]
            if getattr(self, "_precomputed", False)
            else self.kernel_._matrix(as_rows(sample), as_rows(sample))
        )
        return float(np.linalg.norm(K - Z @ Z.T) / np.linalg.norm(K))


@estimator
class Nystroem(FeatureMap, LandmarkModel, PairwiseModel):
    """Features for any kernel, from its values against `n_components` landmarks.

    It takes the parameters of `sklearn.kernel_approximation.Nystroem` and has its attributes.
    """

    kernel: Any = field(default="rbf", kw_only=False)
    degree: Any = None
    coef0: Any = None

    _rules: ClassVar[dict[str, Rule]] = LandmarkModel._rules | PairwiseModel._rules

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the landmarks; `y` is ignored. With more landmarks than samples, every sample is one."""
        if (callable(self.kernel) or self._precomputed) and (self.gamma, self.degree, self.coef0) != (None,) * 3:
            raise ValueError("Don't pass gamma, coef0 or degree to Nystroem unless its kernel is a named one.")
        X, rng = self._samples(X, reset=True), self._rng()
        rows = rng.permutation(X.shape[0])[: self._pool_size(X.shape[0])]
        pool = as_rows(X[np.ix_(rows, rows)] if self._precomputed else X[rows])
        with blas_threads(self._threads):
            self.components_, chosen = self._choose_landmarks(pool, np.ones(len(rows)), rng)
            self.component_indices_ = None if chosen is None else rows[chosen]
            K = (
                self.components_
                if self._precomputed
                else self.kernel_._matrix(self.components_, self.components_, self._threads)
            )
            values, vectors = np.linalg.eigh(K)
            kept = np.abs(values) > _TRUNCATION * np.abs(values).max()
            self.normalization_ = vectors[:, kept] / np.sqrt(np.abs(values[kept])) @ vectors[:, kept].T
        return self

    def _fill(self, X: Rows, out: Array) -> None:
        if self._precomputed:
            K = X[:, self.component_indices_]
        else:
            landmarks = self._keep("landmarks", lambda: self._placed_kernel.bind(self.components_, 1))
            K = KernelValues(X, landmarks).take(np.arange(X.shape[0]))
        np.matmul(K, self.normalization_, out=out)

    @property
    def _n_features_out(self) -> int:
        return len(self.normalization_)


@estimator
class RBFSampler(FeatureMap):
    """Random Fourier features for exp(-gamma |x - z|^2) (Rahimi and Recht, 2007).

    It takes the parameters of `sklearn.kernel_approximation.RBFSampler` and has its attributes. `orthogonal` draws the
    directions in orthogonal sets, each with a cosine and a sine, which lowers the error (Yu and others, 2016).
    """

    gamma: float | str = 1.0
    n_components: int = 100
    orthogonal: bool = False
    random_state: int | np.random.RandomState | None = None

    _rules: ClassVar[dict[str, Rule]] = {
        "gamma": one_of("scale") | NOT_NEGATIVE,
        "n_components": whole(1),
        "orthogonal": FLAG,
    }

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the frequencies; `y` is ignored."""
        X = self._samples(X, reset=True)
        (n, d), count, rng = X.shape, self.n_components, check_random_state(self.random_state)
        require_memory(2 * d * count, f"{count:,} frequencies for {d:,} features", "Use Nystroem.")
        variance = Survey(as_rows(X), self._threads).variance(np.ones(n)) if self.gamma == "scale" else 0
        self.kernel_ = RBF(gamma=self.gamma if self.gamma != "scale" else 1 / (d * variance) if variance else 1.0)
        frequencies, phases = rng.normal(size=(d, count)), rng.uniform(0, 2 * np.pi, count)
        if self.orthogonal:
            sets = np.split(frequencies[:, : (count + 1) // 2], range(d, (count + 1) // 2, d), axis=1)
            directions = np.hstack([np.linalg.qr(each)[0] * np.linalg.norm(each, axis=0) for each in sets])
            frequencies = np.repeat(directions, 2, axis=1)[:, :count]
            phases[1::2] = phases[: count - 1 : 2] + np.pi / 2
        real = np.float32 if X.dtype == np.float32 else np.float64
        self.random_weights_ = (np.sqrt(2 * self.kernel_.gamma) * frequencies).astype(real)
        self.random_offset_ = phases.astype(real)
        return self

    def _fill(self, X: Rows, out: Array) -> None:
        np.cos(X @ self.random_weights_ + self.random_offset_, out=out)
        out *= (2 / len(self.random_offset_)) ** 0.5

    @property
    def _n_features_out(self) -> int:
        return len(self.random_offset_)
