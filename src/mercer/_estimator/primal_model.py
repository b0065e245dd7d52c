"""What the linear and the approximate models share: limits, classes, calibration and the report of convergence."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from mercer._estimator.base import Estimator, estimator, fitting
from mercer._estimator.calibration import FOLDS, Curve, assign_folds
from mercer._estimator.classifier import MarginClassifier
from mercer._estimator.collections import Chunked, rowwise
from mercer._estimator.parameters import Rule, whole
from mercer._estimator.validation import real_targets, sample_weights
from mercer._runtime.blas import blas_threads
from mercer._runtime.cluster import is_collection
from mercer._runtime.progress import progress
from mercer._runtime.types import Array
from mercer.solvers.primal.blocks import Block
from mercer.solvers.primal.objective import Limits, Minimum
from mercer.solvers.primal.scattered import Scattered

Data = Block | Scattered


@estimator
class PrimalModel(Estimator):
    tol: float = 1e-4
    max_iter: int = 1000
    fit_intercept: bool = True
    verbose: bool | int = False
    random_state: int | np.random.RandomState | None = None

    _rules: ClassVar[dict[str, Rule]] = {"max_iter": whole(0)}

    @property
    def _limits(self) -> Limits:
        return Limits(self.tol, max(self.max_iter, 1))

    def _minimise(self, data: Data) -> Minimum:
        """Fit to the data, and set the fitted attributes that `_predictor` reads."""
        raise NotImplementedError

    def _fit_to(self, data: Data) -> None:
        with blas_threads(self._threads):
            found = self._minimise(data)
        self._derived.clear()
        self.n_iter_, self.fit_status_ = found.steps, int(not found.converged)
        if self.fit_status_:
            warnings.warn(
                f"{type(self).__name__} has not reached tol={self.tol:g} after {found.steps} steps. Raise max_iter or "
                "tol, or scale the features.",
                ConvergenceWarning,
                stacklevel=4,
            )


@estimator
class PrimalClassifier(MarginClassifier, PrimalModel):
    """One class against the rest."""

    C: float = 1.0
    probability: bool | str = False

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to samples and their labels. A weight counts as that many copies of its sample."""
        self._pairwise, self._curves = False, None
        if is_collection(X):
            self._fit_to(self._scatter(Chunked(self, X, y, sample_weight)))
            return self
        X = self._samples(X, reset=True)
        labels, counts, weights = self._classes(y, sample_weight, X.shape[0])
        data = Block(X, labels[None], counts if self._boosted else weights)
        with progress(type(self).__name__, bool(self.verbose)) as watch:
            curves = self._calibrate(data, counts, watch) if self.probability else None
            self._fit_to(data)
        self._curves = curves
        return self

    @property
    def _boosted(self) -> bool:
        """Whether class weights go into the loss, and not into the samples' weights."""
        return False

    def _scatter(self, chunked: Chunked) -> Scattered:
        if self.probability:
            raise ValueError("probability is not available on a Dask collection. Calibrate on samples held in memory.")
        classes, totals = chunked.class_totals()
        self._classes(classes, totals, len(totals))
        return chunked.scattered(self.classes_, np.ones(len(self.classes_)) if self._boosted else self.class_weight_)

    def _calibrate(self, data: Block, counts: Array, watch: Callable[[float], None] | None) -> list[Curve]:
        labels, used = data.target[0], np.flatnonzero(counts)
        folds, margins = np.full(len(labels), -2), np.zeros((len(self._scheme.positive), len(labels)))
        folds[used] = assign_folds(labels[used], self.random_state)
        for fold in range(FOLDS):
            self._fit_to(replace(data, weight=data.weight * (folds != fold)))
            if len(rows := np.flatnonzero((folds == fold) | (folds == -1))):
                margins[:, rows] = self._predictor.values(data.X[rows], self._threads).T
            if watch:
                watch((fold + 1) / (FOLDS + 1))
        sides = zip(margins[:, used], self._scheme.positive, strict=True)
        return [Curve.fit(self.probability, line, labels[used] == label, counts[used]) for line, label in sides]


@estimator
class PrimalRegressor(RegressorMixin, PrimalModel):
    _several_targets: ClassVar[bool] = False

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to samples and their targets. A weight counts as that many copies of its sample."""
        if is_collection(X):
            data = Chunked(self, X, y, sample_weight).scattered()
            self._target_shape = np.shape(y)[1:] if self._several_targets else ()
            if not self._several_targets and np.shape(y)[1:] not in ((), (1,)):
                raise ValueError(f"y should be a 1d array, but has {np.shape(y)[1]} columns.")
            self._fit_to(data)
            return self
        X = self._samples(X, reset=True)
        y = real_targets(y, X.shape[0], several=self._several_targets)
        self._target_shape = y.shape[1:]
        with progress(type(self).__name__, bool(self.verbose)):
            self._fit_to(Block(X, np.atleast_2d(y.T), sample_weights(sample_weight, len(y))))
        return self

    @rowwise
    def predict(self, X: Any) -> Array:
        """The fitted function at each sample."""
        X = self._samples(X)
        return np.asarray(self._predictor.values(X, self._threads)).reshape(-1, *self._target_shape)
