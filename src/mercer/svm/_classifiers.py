"""SVC and NuSVC."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mercer._estimator.base import estimator, fitting
from mercer._estimator.calibration import FOLDS, Curve, assign_folds
from mercer._estimator.classifier import MarginClassifier
from mercer._estimator.expansion import joined
from mercer._estimator.parameters import POSITIVE_OR_INFINITE, Rule
from mercer._runtime.cluster import cluster_threads, on_cluster
from mercer._runtime.progress import Watch, part_of, progress
from mercer._runtime.types import Array, Rows
from mercer._tiles.source import Weights
from mercer.kernels._samples import dense
from mercer.solvers.dual import Start
from mercer.svm._base import KernelSVM
from mercer.svm._class_problems import Part, class_problems, share_values
from mercer.svm._formulations import Fit, Problems, Solver, hard_margin, nu_margin, soft_margin

_BATCHES_PER_TASK = 2
_FOLD_SLACK = 10  # margins that only place a sigmoid need less precision than the model


@estimator
class KernelClassifier(MarginClassifier, KernelSVM):
    probability: bool | str = False
    multiclass: str = "ovo"
    decision_function_shape: str = "ovr"
    break_ties: bool = True
    random_state: int | np.random.RandomState | None = None

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to samples and their labels. A weight counts as that many copies of its sample."""
        X = self._samples(X, reset=True)
        labels, counts, weights = self._classes(y, sample_weight, X.shape[0])
        self._pairwise = self.multiclass == "ovo"
        self._check_feasible(labels, weights)
        samples, distinct = self._training_set(X, labels, weights, counts)
        last = self._last_coefficients(distinct, self._scheme.places.shape[1])
        with progress(type(self).__name__, bool(self.verbose)) as watch:
            coef, fits = self._solve(samples, distinct.take(labels), distinct.weights, last, watch)
        C = joined([fit.C for fit in fits])
        if np.count_nonzero(C) < len(C):
            self._report_no_margin(np.flatnonzero(C == 0))
        if distinct.place is not None:
            coef = distinct.spread(coef, C[self._scheme.places[labels[distinct.rows]].T] if np.ptp(C) else C[0])
        support = (coef[0] if len(coef) == 1 else coef.any(axis=0)).nonzero()[0]
        support = support[labels[support].astype(np.int16).argsort(kind="stable")]
        self.n_support_ = np.bincount(labels[support], minlength=len(self.classes_)).astype(np.int32)
        self.n_iter_ = joined([fit.solution.steps for fit in fits]).copy()
        self._store(X, coef, support, joined([fit.intercept for fit in fits]), [fit.solution for fit in fits])
        return self

    def _check_feasible(self, labels: Array, weights: Array) -> None:
        """Refuse what no kernel could make solvable."""

    def _report_no_margin(self, problems: Array) -> None:
        raise NotImplementedError

    def _solve(
        self, X: Rows, labels: Array, weights: Array, last: Array | None, watch: Watch | None
    ) -> tuple[Array, list[Fit]]:
        """The coefficients over the distinct samples, and each batch's results by problem. Also sets the curves."""
        scheme, copies = self._scheme, FOLDS if self.probability else 1
        folds = assign_folds(labels, self.random_state) if self.probability else None
        tasks = cluster_threads() if scheme.n_classes > 2 else 0
        parts = class_problems(scheme, labels, weights, copies, _BATCHES_PER_TASK * tasks)
        if tasks:
            batches = list(parts)
            calls = ((self, X, part, labels, folds, last) for part in batches)
            results: Iterable[Any] = zip(batches, on_cluster(_solve_remotely, calls), strict=True)
        else:
            solver = self._solver(X, watch)
            share_values(solver.gram, scheme, labels, copies)
            results = ((part, self._solve_part(solver, part, labels, folds, last)) for part in parts)
        coef, fits, curves = np.zeros((scheme.places.shape[1], len(labels))), [], []
        for part, (fit, more) in results:
            part.scatter(fit.coef, coef)
            fits.append(fit.summary())
            curves += more
        self._curves = curves or None
        return coef, fits

    def _solve_part(
        self, solver: Solver, part: Part, labels: Array, folds: Array | None, last: Array | None
    ) -> tuple[Fit, list[Curve]]:
        problems, count = part.problems, len(self._scheme.positive)
        start, share = part.first / count, len(problems.sizes) / count
        middle = start + (share if folds is None else share / 3)
        guess = None if last is None else Start(last[part.lines, problems.rows])
        fit = self._formulate(_reporting(solver, start, middle), problems, guess)
        return fit, [] if folds is None else self._calibrate(
            _reporting(solver, middle, start + share), part, fit, folds, labels
        )

    def _calibrate(self, solver: Solver, part: Part, fit: Fit, folds: Array, labels: Array) -> list[Curve]:
        """Refit without each fold, as the soft margin that has the full solution, and start from that solution."""
        problems = part.problems
        masks = folds[problems.rows] == np.arange(FOLDS)[:, None]
        copies, guess = problems.held_out(masks), Start(np.tile(fit.coef, FOLDS), np.tile(fit.pull, FOLDS))
        refits = soft_margin(replace(solver, tol=_FOLD_SLACK * solver.tol), copies, guess, np.tile(fit.C, FOLDS))
        unseen = (refits.pull + copies.each(refits.intercept)).reshape(masks.shape)
        margins = np.where(masks.any(axis=0), (unseen * masks).sum(axis=0), fit.pull + problems.each(fit.intercept))
        counts = problems.weight / self.class_weight_[labels[problems.rows]]
        pieces = (np.split(values, problems.starts[1:-1]) for values in (margins, problems.target > 0, counts))
        return [Curve.fit(self.probability, *piece) for piece in zip(*pieces, strict=True)]

    def _sides(self, problem: int) -> str:
        names = self.classes_.tolist()
        first, second = self._scheme.positive[problem], self._scheme.negative[problem]
        return f"class {names[first]!r} and " + (f"class {names[second]!r}" if second >= 0 else "the rest")

    def _weights(self) -> Weights:
        return self._scheme.weights(dense(self.dual_coef_), self.n_support_)

    @property
    def probA_(self) -> Array:
        """With Platt's method, a pair's first class has the probability 1 / (1 + exp(A f + B)), for LIBSVM's f."""
        return np.array([-curve.slope for curve in self._curves or () if curve.knots is None])

    @property
    def probB_(self) -> Array:
        """See `probA_`."""
        sign = 1 if len(self.classes_) == 2 else -1
        return np.array([sign * curve.offset for curve in self._curves or () if curve.knots is None])


def _solve_remotely(model: KernelClassifier, X: Rows, *args: Any) -> tuple[Fit, list[Curve]]:
    return model._solve_part(model._solver(X, None), *args)


def _reporting(solver: Solver, start: float, stop: float) -> Solver:
    if solver.settings.watch is None:
        return solver
    return replace(solver, settings=replace(solver.settings, watch=part_of(solver.settings.watch, start, stop)))


@estimator
class SVC(KernelClassifier):
    """The support vector classifier: minimise |w|^2 / 2 + C times the summed hinge loss.

    It takes the parameters of `sklearn.svm.SVC` and has its attributes. `C=inf` asks for the hard margin.
    """

    C: float = 1.0

    _rules: ClassVar[dict[str, Rule]] = {"C": POSITIVE_OR_INFINITE}

    def _report_no_margin(self, problems: Array) -> None:
        raise ValueError(
            f"With this kernel, {self._sides(problems[0])} are not separable, or their margin is below what float64 "
            "resolves. Use a finite C."
        )

    def _formulate(self, solver: Solver, problems: Problems, guess: Start | None) -> Fit:
        return (
            hard_margin(solver, problems, guess) if math.inf == self.C else soft_margin(solver, problems, guess, self.C)
        )


@estimator
class NuSVC(KernelClassifier):
    """The classifier with at most a share `nu` of margin errors and at least that share of support vectors.

    It takes the parameters of `sklearn.svm.NuSVC` and has its attributes.
    """

    nu: float = 0.5

    def _report_no_margin(self, problems: Array) -> None:
        message = (
            f"The margin between {self._sides(problems[0])} is zero: they overlap in more than a share nu of their "
            "samples. Raise nu, or use SVC."
        )
        if len(problems) == len(self._scheme.positive):
            raise ValueError(message)
        warnings.warn(f"{message} For now, the heavier side gets their vote.", ConvergenceWarning, stacklevel=4)

    def _check_feasible(self, labels: Array, weights: Array) -> None:
        scheme, totals = self._scheme, np.bincount(labels, weights)
        ours = totals[scheme.positive]
        theirs = np.where(scheme.negative < 0, totals.sum() - ours, totals[scheme.negative])
        largest = 2 * np.minimum(ours, theirs) / (ours + theirs)
        if self.nu > largest.min() * (1 + 1e-12):
            step = 10 ** (math.floor(math.log10(largest.min())) - 3)
            raise ValueError(
                f"The specified nu is infeasible: for {self._sides(int(largest.argmin()))}, the largest feasible nu "
                f"is {math.floor(largest.min() / step + 1e-9) * step:.4g}, twice the lighter side's share."
            )

    def _formulate(self, solver: Solver, problems: Problems, guess: Start | None) -> Fit:
        return nu_margin(solver, problems, guess, self.nu)
