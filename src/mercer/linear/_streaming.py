"""StreamingSVC."""

from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mercer._estimator.base import estimator, fitting
from mercer._estimator.classifier import MarginClassifier, class_factors
from mercer._estimator.expansion import Hyperplanes
from mercer._estimator.parameters import FLAG, NONE, POSITIVE, Rule, whole
from mercer._estimator.validation import class_labels, sample_weights
from mercer._runtime.threads import map_parts
from mercer._runtime.types import Array, Rows
from mercer.kernels._samples import as_rows
from mercer.solvers.primal.coordinates import average, averaged_steps
from mercer.solvers.primal.features import far_centre, flat_rows

_USUAL_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 80_000, 3, 200
_INTERCEPT_SHARE = 0.25
_UNMAPPED_BATCH = 2**20
_THREADED_VALUES = 1e6


@estimator
class StreamingSVC(MarginClassifier):
    """Minimise `alpha` |w|^2 / 2 plus the mean hinge loss, by averaged stochastic gradient descent.

    `alpha` is 1 / (C n). `feature_map` is a transformer that is applied to `batch_size` samples at a time; if it is
    not fitted, a copy is fitted to the first samples seen. `max_iter` is the number of passes that `fit` makes, and by
    default falls from 200 to 3 as the samples grow.
    """

    alpha: float = 1e-4
    feature_map: Any = None
    batch_size: int = 4096
    max_iter: int | None = None
    fit_intercept: bool = True
    shuffle: bool = True
    random_state: int | np.random.RandomState | None = None

    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": POSITIVE,
        "feature_map": NONE | Rule("a transformer", lambda value: hasattr(value, "transform")),
        "batch_size": whole(1),
        "max_iter": NONE | whole(1),
        "shuffle": FLAG,
    }

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and pass over the samples `max_iter` times."""
        X = self._samples(X, reset=True)
        labels, _, weights = self._classes(y, sample_weight, X.shape[0])
        self._start(X, weights)
        self.n_iter_ = self.max_iter or int(np.clip(_USUAL_STEPS // len(labels), _FEWEST_EPOCHS, _MOST_EPOCHS))
        self._learn(X, labels, weights, self.n_iter_)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Pass over these samples once. The first call must list all the `classes` that will ever come."""
        first = not hasattr(self, "classes_")
        X = self._samples(X, reset=first)
        if classes is not None or first:
            self._declare(classes, first)
        seen, labels = class_labels(y, X.shape[0])
        if not np.isin(seen, self.classes_).all():
            raise ValueError(f"y holds {seen.tolist()}, but the classes are {self.classes_.tolist()}.")
        labels = self.classes_.searchsorted(seen)[labels]
        weights = sample_weights(sample_weight, len(labels)) * self.class_weight_[labels]
        if first:
            self._start(X, weights)
        self.n_iter_ = 1
        self._learn(X, labels, weights, 1)
        return self

    def _declare(self, classes: Any, first: bool) -> None:
        if classes is None or len(classes := np.unique(classes)) < 2:
            raise ValueError("classes must be passed on the first call to partial_fit, and list at least two.")
        if not first and not np.array_equal(classes, self.classes_):
            raise ValueError(
                f"classes={classes.tolist()} is not the same as on the first call: {self.classes_.tolist()}."
            )
        if self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all the data. Give partial_fit the weights as a dict.")
        self.classes_, self.class_weight_ = classes, class_factors(self.class_weight, classes, np.ones(len(classes)))

    def _start(self, X: Rows, weights: Array) -> None:
        """The step sizes come from the scale of the first samples."""
        self._pairwise, self._curves, self.feature_map_ = False, None, self.feature_map
        if self.feature_map is not None:
            try:
                check_is_fitted(self.feature_map)
            except NotFittedError:
                self.feature_map_ = clone(self.feature_map).fit(X)
        sample = self._mapped(X[:: X.shape[0] // 1000 + 1])
        self._centre = far_centre(sample) if self.fit_intercept else None
        values = flat_rows(sample if self._centre is None else sample - self._centre)[0]
        self._square = float(np.einsum("i,i", values, values)) / sample.shape[0] or 1.0
        self._mean_weight = float(weights.mean()) or 1.0
        self._sums = np.zeros((2, len(self._scheme.positive), sample.shape[1] + 1))
        self.t_ = 0

    def _mapped(self, X: Rows) -> Rows:
        X = X if self.feature_map_ is None else self.feature_map_.transform(X)
        return as_rows(X.tocsr() if sp.issparse(X) else np.asarray(X))

    def _learn(self, X: Rows, labels: Array, weights: Array, epochs: int) -> None:
        rng = np.random.default_rng([self.t_, check_random_state(self.random_state or 0).randint(2**31)])
        n, size = len(labels), _UNMAPPED_BATCH if self.feature_map_ is None else self.batch_size
        self._sums, weights = self._sums.copy(), weights / self._mean_weight
        if n <= size:
            self._steps(X, labels, weights, self._order(rng, n, epochs))
        for _ in range(epochs if n > size else 0):
            for rows in map(np.sort, np.array_split(self._order(rng, n), -(-n // size))):
                self._steps(X[rows], labels[rows], weights[rows], self._order(rng, len(rows)))
        W = average(self._sums[0], self._sums[1], self.t_, self._square / self.alpha)
        if not np.isfinite(W).all():
            raise ValueError("The features are so large that the weights overflow float64. Scale them.")
        self.coef_ = np.asfortranarray(W[:, :-1])
        self.intercept_ = W[:, -1] - (0 if self._centre is None else self.coef_ @ self._centre)

    def _order(self, rng: np.random.Generator, n: int, epochs: int = 1) -> Array:
        orders = np.tile(np.arange(n), (epochs, 1))
        return (rng.permuted(orders, axis=1, out=orders) if self.shuffle else orders).ravel()

    def _steps(self, X: Rows, labels: Array, weights: Array, order: Array) -> None:
        X = self._mapped(X)
        rows, positive = flat_rows(X if self._centre is None else X - self._centre), self._scheme.positive
        rates = float(self.alpha), self._square / self.alpha, _INTERCEPT_SHARE * self._square * self.fit_intercept

        def run(p: int) -> None:
            signs = np.where(labels == positive[p], 1.0, -1.0)
            averaged_steps(*rows, signs, weights, order, *rates, self.t_, self._sums[0, p], self._sums[1, p])

        map_parts(
            run,
            range(len(positive)),
            self._threads if len(rows[0]) * len(order) > _THREADED_VALUES * len(labels) else 1,
        )
        self.t_ += len(order)

    @property
    def _predictor(self) -> Hyperplanes:
        self._check_fitted()
        return Hyperplanes(self.coef_, self.intercept_, None if self.feature_map_ is None else self._mapped)

    def _norms(self) -> Array:
        return np.asarray(np.linalg.norm(self.coef_, axis=1))
