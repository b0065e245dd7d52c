"""The search itself: try a grid on folds, extend it, judge the result, and refit."""

import time
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, indexable

from mercer._estimator.base import Estimator, estimator, fitting
from mercer._estimator.collections import rowwise
from mercer._estimator.parameters import CALLABLE, NONE, POSITIVE, Rule, instance_of, several, whole
from mercer._estimator.validation import sample_weights
from mercer._runtime.cluster import cluster_threads, is_collection, on_cluster
from mercer._runtime.progress import progress
from mercer._runtime.types import Array
from mercer.kernels import Kernel
from mercer.svm._base import KernelSVM
from mercer.tuning._folds import Folds, Sheet, make_splits, take
from mercer.tuning._grid import Grid, Point, configured, make_grid, natural_gamma
from mercer.tuning._paths import SharedSearch, Trials
from mercer.tuning._scoring import Scoring, Trial

_RIVALS, _REPEATS = 5, 2
_WITHOUT_GAMMA = "linear", "cosine", "precomputed"


@estimator
class Search(Estimator):
    Cs: Any = None
    gammas: Any = None
    cv: Any = 5
    scoring: Any = None
    preprocessor: Any = None
    kernel: Any = "rbf"
    degree: int = 3
    coef0: float = 0.0
    n_components: Any = None
    device: str = "cpu"
    tol: float = 1e-3
    cache_size: float = 1000
    verbose: bool | int = False
    random_state: int | np.random.RandomState | None = 0

    _models: ClassVar[dict[str, Any]]
    _rules: ClassVar[dict[str, Rule]] = {
        "Cs": NONE | several(POSITIVE),
        "gammas": NONE | several(POSITIVE),
        "cv": whole(2)
        | Rule("a splitter or a list of splits", lambda cv: hasattr(cv, "split") or hasattr(cv, "__iter__")),
        "scoring": NONE | instance_of(str, "the name of a score") | CALLABLE,
        "preprocessor": NONE | Rule("a transformer", lambda step: hasattr(step, "transform")),
        "n_components": NONE | whole(1) | several(whole(1)),
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _targets(self, y: Any, weight: Array) -> tuple[Array, Array | None]:
        """The checked targets, and the classes if they are labels."""
        raise NotImplementedError

    def _finish(self, folds: Folds, trials: list[Trial]) -> None:
        """Learn what else the best setting's held-out values can tell."""

    def _template(self) -> Any:
        kind = self._models[
            "approximate" if self.n_components is not None else "linear" if self.kernel == "linear" else "exact"
        ]
        own = self.get_params(deep=False)
        model = kind(
            **{name: own[name] for name in kind().get_params() if name in own.keys() - {"verbose", "n_components"}}
        )
        return model if isinstance(model, KernelSVM) else model.set_params(tol=kind.tol)

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then refit the best setting to all the samples. Samples of one group stay on one side of a split."""
        (X,), template = indexable(self._samples(X, reset=True) if is_collection(X) else X), self._template()
        if self.preprocessor is None:
            checked = clone(template)._samples(X, reset=True)
        weight = sample_weights(sample_weight, X.shape[0] if hasattr(X, "shape") else len(X))
        y, classes = self._targets(y, weight)
        scoring, rng = Scoring(self.scoring, classes, sample_weight is not None), check_random_state(self.random_state)
        seed = self.random_state if isinstance(self.random_state, Integral) else rng
        samples = X if self.preprocessor is not None or hasattr(X, "columns") else checked
        folds = Folds(
            samples, y, weight, make_splits(self.cv, X, y, groups, classes is not None, seed), self.preprocessor
        )
        grid, trials = self._explore(self._first_grid(template, folds, classes is None), template, folds, scoring)
        points = grid.points()
        self._tabulate(points, trials, len(folds.splits))
        self.recheck_: dict[str, Any] | None = None
        near = [points.index(other) for other in grid.neighbours(points[self.best_index_])]
        if near and not self.plateau_[near].any() and isinstance(self.cv, Integral):
            again = [
                split
                for _ in range(_REPEATS)
                for split in make_splits(self.cv, X, y, groups, classes is not None, rng.randint(2**31))
            ]
            self._recheck(points, template, replace(folds, splits=again), scoring)
        best = points[self.best_index_]
        self.best_params_, self.best_score_ = (
            best.params(),
            float(self.cv_results_["mean_test_score"][self.best_index_]),
        )
        self._refit(configured(template, best), X, y, sample_weight)
        self._finish(folds, [trials[best, split] for split in range(self.n_splits_)])
        return self

    def _first_grid(self, template: Any, folds: Folds, regression: bool) -> Grid:
        named = isinstance(self.kernel, str) and self.kernel not in _WITHOUT_GAMMA
        if (
            self.gammas is not None
            and not named
            and not (isinstance(self.kernel, Kernel) and hasattr(self.kernel, "gamma"))
        ):
            raise ValueError(f"gammas were given, but the kernel {self.kernel!r} has no gamma of its own.")
        gamma = None
        if named and self.gammas is None:
            gamma = natural_gamma(clone(template)._samples(next(folds.sheets()).X, reset=True), self.kernel)
        spread = (float(np.sqrt(np.cov(folds.y, aweights=folds.weight, ddof=0))) or 1.0) if regression else None
        given = {
            "C": self.Cs,
            "gamma": self.gammas,
            "epsilon": getattr(self, "epsilons", None),
            "n_components": self.n_components,
        }
        return make_grid(given, gamma, spread)

    def _explore(self, grid: Grid, template: Any, folds: Folds, scoring: Scoring) -> tuple[Grid, Trials]:
        trials: Trials = {}
        while True:
            trials |= self._try(
                [point for point in grid.points() if (point, 0) not in trials], template, folds, scoring
            )
            means = {point: _mean(trials, point, len(folds.splits)) for point in grid.points()}
            if (larger := grid.extended(max(means, key=means.__getitem__), means)) is None:
                return grid, trials
            grid = larger

    def _try(self, points: list[Point], template: Any, folds: Folds, scoring: Scoring) -> Trials:
        template, points, count = clone(template), list(dict.fromkeys(points)), [0]
        if hasattr(template, "probability"):
            template.probability = scoring.needs_a_model and (template.probability or scoring.needs_probabilities)
        with progress(f"{type(self).__name__}: {len(points)} settings", bool(self.verbose)) as watch:

            def done(trials: int) -> None:
                count[0] += trials
                if watch:
                    watch(count[0] / len(points) / len(folds.splits))

            if not cluster_threads():
                return _run(template, folds, points, scoring, done)
            # One task keeps together the settings that share a kernel.
            gammas = dict.fromkeys(point.gamma for point in points)
            calls = ((template, folds, [each for each in points if each.gamma == gamma], scoring) for gamma in gammas)
            return {key: trial for trials in on_cluster(_run, calls) for key, trial in trials.items()}

    def _tabulate(self, points: list[Point], trials: Trials, n_splits: int) -> None:
        table = [[trials[point, split] for split in range(n_splits)] for point in points]
        scores, seconds = (
            np.array([[getattr(trial, name) for trial in line] for line in table]) for name in ("score", "seconds")
        )
        means, params = scores.mean(axis=1), [point.params() for point in points]
        if np.isnan(means).all():
            raise ValueError("The score is undefined on some fold, which may have too few samples or lack a class.")
        self.cv_results_: dict[str, Any] = {
            "params": params,
            **{f"param_{name}": np.array([each[name] for each in params]) for name in params[0]},
            **{f"split{split}_test_score": scores[:, split] for split in range(n_splits)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": rankdata(-np.nan_to_num(means, nan=-np.inf), "min").astype(np.int32),
            "mean_fit_time": seconds.mean(axis=1),
            "std_fit_time": seconds.std(axis=1),
        }
        self.n_splits_, self.best_index_ = n_splits, int(np.nanargmax(means))
        self.standard_error_ = float(scores[self.best_index_].std() / np.sqrt(max(n_splits - 1, 1)))
        self.plateau_ = means >= means[self.best_index_] - self.standard_error_

    def _recheck(self, points: list[Point], template: Any, folds: Folds, scoring: Scoring) -> None:
        """A maximum that stands alone may be luck. The leaders meet again on fresh splits, and all splits count."""
        leaders = np.argsort(self.cv_results_["rank_test_score"], kind="stable")[:_RIVALS]
        trials = self._try([points[k] for k in leaders], template, folds, scoring)
        again = np.array([_mean(trials, points[k], len(folds.splits)) for k in leaders])
        means = (self.cv_results_["mean_test_score"][leaders] + _REPEATS * again) / (1 + _REPEATS)
        self.recheck_ = {"params": [points[k].params() for k in leaders], "mean_test_score": means}
        self.best_index_ = int(leaders[np.nan_to_num(means, nan=-np.inf).argmax()])
        first_means = self.cv_results_["mean_test_score"]
        self.plateau_ = first_means >= first_means[self.best_index_] - self.standard_error_

    def _refit(self, model: Any, X: Any, y: Array, sample_weight: Any) -> None:
        self.best_estimator_, weights = model, {"sample_weight": sample_weight}
        if self.preprocessor is not None:
            step = clone(self.preprocessor)
            self.best_estimator_, X = Pipeline([("preprocessor", step), ("model", model)]), step.fit_transform(X, y)
        model.fit(X, y, **weights)

    def _best(self) -> Any:
        self._check_fitted()
        return self.best_estimator_

    @property
    def n_features_in_(self) -> int:  # type: ignore[override]
        return int(self._best().n_features_in_)

    @property
    def feature_names_in_(self) -> Array:
        return np.asarray(self._best().feature_names_in_)

    @rowwise
    def predict(self, X: Any) -> Array:
        """What the refitted model predicts."""
        return np.asarray(self._best().predict(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The search's own `scoring` on these samples."""
        scoring = Scoring(self.scoring, getattr(self._best(), "classes_", None), sample_weight is not None)
        return scoring.of_model(self, X, y, sample_weight)


def _mean(trials: Trials, point: Point, n_splits: int) -> float:
    return float(np.nan_to_num(np.mean([trials[point, split].score for split in range(n_splits)]), nan=-np.inf))


def _run(
    template: Any, folds: Folds, points: list[Point], scoring: Scoring, done: Callable[[int], Any] = int
) -> Trials:
    if isinstance(template, KernelSVM) and not scoring.needs_a_model:
        return SharedSearch(template, scoring, done).run(folds.sheets(), points)
    found = (_one_by_one(template, sheet, points, scoring, done) for sheet in folds.sheets())
    return {key: trial for trials in found for key, trial in trials.items()}


def _one_by_one(
    template: Any, sheet: Sheet, points: list[Point], scoring: Scoring, done: Callable[[int], None]
) -> Trials:
    """Whole fits, for the models that share nothing and the scores that need a model."""
    trials: Trials = {}
    for split, (train, test) in sheet.splits.items():
        X, T = take(sheet.X, train), take(sheet.X, test)
        if getattr(template, "_precomputed", False):
            X, T = np.asarray(X)[:, train], np.asarray(T)[:, train]
        for point in points:
            start = time.perf_counter()
            model = configured(clone(template), point).fit(X, sheet.y[train], sheet.weight[train])
            seconds, score = time.perf_counter() - start, scoring.of_model(model, T, sheet.y[test], sheet.weight[test])
            margins = model._from_margins(T, np.transpose)[:, 0] if len(getattr(model, "classes_", ())) == 2 else None
            trials[point, split] = Trial(score, seconds, margins)
            done(1)
    return trials
