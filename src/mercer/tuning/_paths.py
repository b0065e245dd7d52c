"""Trying settings of an exact SVM on splits, sharing what can be shared.

Kernel values that are costly are stored once for all folds, classes and Cs, from one matrix of distances for all
gammas. Each fit along C starts from the last one, with its gradient.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer._estimator.classifier import class_factors
from mercer._estimator.multiclass import scheme_for
from mercer._estimator.training import Survey
from mercer._runtime.threads import map_parts
from mercer._runtime.types import Array
from mercer._tiles.source import Weights
from mercer._tiles.stored import BoundMatrix
from mercer.gram import Gram
from mercer.kernels._distance import decay_exponents
from mercer.kernels._samples import as_rows
from mercer.solvers.dual import Settings, Start
from mercer.svm._class_problems import class_problems
from mercer.svm._formulations import Problems, Solver, soft_margin, tube
from mercer.tuning._folds import Sheet
from mercer.tuning._grid import Point, configured
from mercer.tuning._scoring import Scoring, Trial

Trials = dict[tuple[Point, int], Trial]
_BYTES_PER_VALUE = 12


@dataclass(frozen=True)
class _Path:
    """Settings that differ only in C, in rising order, on one split."""

    sheet: _Prepared
    gram: Gram
    points: list[Point]
    split: int


class _Prepared:
    """A sheet with its samples checked and its duplicates found."""

    def __init__(self, template: Any, sheet: Sheet, classes: Array | None) -> None:
        self.model = clone(template)
        sheet = replace(sheet, X=as_rows(self.model._samples(sheet.X, reset=True)))
        if classes is not None and len(classes) > 2 and not self.model._precomputed:
            sheet = sheet.by_class()  # a pair's stored kernel values are then neighbours
        self.y, self.weight, self.splits = sheet.y, sheet.weight, sheet.splits
        self.survey = Survey(sheet.X, self.model._threads)
        self.target = sheet.y if classes is None else classes.searchsorted(sheet.y)
        self.model._choose_kernel(self.survey, sheet.weight)
        merge = self.model.kernel_.repeatable and self.survey.X.dtype.kind != "O" and not self.model._precomputed
        originals = self.survey.originals(self.target) if merge else None
        self.originals = np.arange(len(sheet.y)) if originals is None else originals
        self._exponents: Array | None = None

    def gram(self, gamma: float | None) -> tuple[Gram, int]:
        """The Gram at this gamma, and the bytes that it holds."""
        model, X = self.model, self.survey.X
        configured(model, Point(gamma=gamma))._choose_kernel(self.survey, self.weight)
        gram, size = model._gram(X, model.cache_size), _BYTES_PER_VALUE * len(self.y) ** 2
        if not (gram.costly(gram.fastest) and 2 * size <= gram.budget and model.kernel_.repeatable and model._on_host):
            return gram, 16 * X.size
        if gamma and self._exponents is None and isinstance(model.kernel, str):
            exponents = decay_exponents(model.kernel_, X, gram.threads)
            self._exponents = None if exponents is None else np.divide(exponents, -gamma, out=exponents)
        K = gram.matrix() if self._exponents is None or gamma is None else self._exponents * gamma
        gram = Gram(
            BoundMatrix(K if self._exponents is None or gamma is None else np.exp2(K, out=K)), gram.threads, gram.budget
        )
        gram.keep_all()
        return gram, size


class SharedSearch:
    def __init__(self, template: Any, scoring: Scoring, done: Callable[[int], None]) -> None:
        self.template, self.scoring, self.done = template, scoring, done
        self._stopping = False

    def run(self, sheets: Iterator[Sheet], points: list[Point]) -> Trials:
        trials: Trials = {}
        threads = self.template._threads if self.template._on_host else 1
        for wave in self._waves(sheets, points):
            share = max(1, threads // len(wave))
            for found in map_parts(partial(self._follow, share, min(threads, len(wave))), wave, threads):
                trials |= found
        return trials

    def _waves(self, sheets: Iterator[Sheet], points: list[Point]) -> Iterator[list[_Path]]:
        """Paths, in groups whose Grams fit in memory together. Those with the largest gamma, the slowest, go first."""
        ordered = sorted(points, key=lambda point: (-(point.gamma or 0), point.epsilon or 0, point.C))
        wave, held = [], 0
        for sheet in sheets:
            prepared = _Prepared(self.template, sheet, self.scoring.classes)
            for gamma, same_kernel in groupby(ordered, lambda point: point.gamma):
                gram, size = prepared.gram(gamma)
                for _, along_C in groupby(same_kernel, lambda point: point.epsilon):
                    chain = list(along_C)
                    wave += [_Path(prepared, gram, chain, split) for split in sheet.splits]
                if (held := held + size) + size > gram.budget / 2:
                    yield wave
                    wave, held = [], 0
        if wave:
            yield wave

    def _follow(self, threads: int, users: int, path: _Path) -> Trials:
        """Ctrl-C reaches only one thread, which then stops the others."""
        try:
            return dict(self._trials(replace(path, gram=path.gram.share(threads, users))))
        except CancelledError:
            return {}
        except BaseException:
            self._stopping = True
            raise

    def _check(self, share: float = 0) -> None:
        if self._stopping:
            raise CancelledError

    def _trials(self, path: _Path) -> Iterator[tuple[tuple[Point, int], Trial]]:
        sheet, classes = path.sheet, self.scoring.classes
        train, test = sheet.splits[path.split]
        weight = np.bincount(sheet.originals[train], sheet.weight[train], len(sheet.y))
        if classes is not None:
            totals = np.bincount(sheet.target, weight, len(classes))
            weight *= class_factors(self.template.class_weight, classes, totals)[sheet.target]
        rows = np.flatnonzero(weight)
        if not len(rows):
            raise ValueError("Every training sample of one fold has the weight zero.")
        solver = Solver(path.gram, self.template.tol, Settings(watch=self._check))
        fitter = (
            _Regression(solver, rows, sheet.target, weight)
            if classes is None
            else _Classes(solver, rows, sheet.target, weight, len(classes))
        )
        for point in path.points:
            self._check()
            start = time.perf_counter()
            values = fitter.held_out(point, test)
            seconds, score = (
                time.perf_counter() - start,
                self.scoring.of_values(values, sheet.y[test], sheet.weight[test]),
            )
            yield (
                (point, path.split),
                Trial(score, seconds, values[0] if classes is not None and len(classes) == 2 else None),
            )
            self.done(1)


class _Fitter:
    solver: Solver
    rows: Array

    def __init__(self) -> None:
        self._last: dict[int, tuple[float, Start]] = {}

    def _fit(self, key: int, formulation: Any, problems: Problems, C: float, *args: Any) -> Any:
        guess = None
        if key in self._last:
            before, start = self._last[key]
            assert start.pull is not None
            guess = Start(start.beta * (C / before), start.pull * (C / before))
        fit = formulation(self.solver, problems, guess, C, *args)
        self._last[key] = C, Start(fit.coef, fit.pull)
        return fit

    def _values(self, weights: Weights, centres: Array, intercept: Array, test: Array) -> Array:
        """In float32 only where its rounding is far below what the tolerance leaves open."""
        gram = self.solver.gram
        error = (
            2.0**-24
            * weights.norms(gram.bound.noise(gram.fastest)[centres]).max()
            * gram.bound.noise(gram.fastest)[test].mean()
        )
        real = gram.fastest if error < self.solver.tol / 100 else np.float64
        return np.asarray(gram.source(real).combine(weights, centres, test) + intercept[:, None])


class _Regression(_Fitter):
    def __init__(self, solver: Solver, rows: Array, y: Array, weight: Array) -> None:
        super().__init__()
        self.solver, self.rows = solver, rows
        self.problems = Problems(np.array([0, len(rows)]), rows, y[rows], weight[rows])

    def held_out(self, point: Point, test: Array) -> Array:
        fit = self._fit(0, tube, self.problems, point.C, point.epsilon)
        used = np.flatnonzero(fit.coef)
        return self._values(Weights.full(fit.coef[None, used]), self.rows[used], fit.intercept, test)


class _Classes(_Fitter):
    """A class that the fold lacks gets one sample of no weight, so that it loses every vote."""

    def __init__(self, solver: Solver, rows: Array, labels: Array, weight: Array, n_classes: int) -> None:
        super().__init__()
        missing = np.setdiff1d(np.arange(n_classes), labels[rows])
        labels, weight = np.append(labels[rows], missing), np.append(weight[rows], np.zeros(len(missing)))
        order = labels.argsort(kind="stable") if n_classes > 2 else np.arange(len(labels))
        self.solver, self.rows, self.labels = (
            solver,
            np.append(rows, rows[:1].repeat(len(missing)))[order],
            labels[order],
        )
        self.scheme = scheme_for(n_classes, True)
        parts = class_problems(self.scheme, self.labels, weight[order])
        self.parts = [(part, replace(part.problems, rows=self.rows[part.problems.rows])) for part in parts]

    def held_out(self, point: Point, test: Array) -> Array:
        coef, intercepts = np.zeros((self.scheme.places.shape[1], len(self.rows))), []
        for part, problems in self.parts:
            fit = self._fit(part.first, soft_margin, problems, point.C)
            part.scatter(fit.coef, coef)
            intercepts.append(fit.intercept)
        used = np.flatnonzero(coef.any(axis=0))
        weights = self.scheme.weights(
            coef.take(used, axis=1), np.bincount(self.labels[used], minlength=self.scheme.n_classes)
        )
        return self._values(weights, self.rows[used], np.concatenate(intercepts), test)
