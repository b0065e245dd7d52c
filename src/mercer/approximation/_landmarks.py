"""Choosing the samples whose kernel values become the features."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from mercer._estimator.base import estimator
from mercer._estimator.kernel_model import KernelModel
from mercer._estimator.parameters import Rule, one_of, whole
from mercer._estimator.training import Survey
from mercer._runtime.capacity import require_memory
from mercer._runtime.types import Array, Rows
from mercer.kernels._samples import as_rows
from mercer.solvers.low_rank import pivoted_cholesky

_POOL_VALUES = 2**25
_KMEANS_PER_LANDMARK = 30


@estimator
class LandmarkModel(KernelModel):
    """`landmarks` is "uniform", "kmeans", "cholesky", or the landmarks themselves."""

    n_components: int = 100
    landmarks: Any = "uniform"
    random_state: int | np.random.RandomState | None = None

    _rules: ClassVar[dict[str, Rule]] = {
        "n_components": whole(1),
        "landmarks": one_of("uniform", "kmeans", "cholesky") | Rule("samples", lambda value: hasattr(value, "shape")),
    }

    def _pool_size(self, n: int) -> int:
        """How many random samples the landmarks are chosen from, and gamma="scale" is measured on."""
        count = min(self.n_components, n)
        require_memory(4 * count**2, f"The kernel matrix of {count:,} landmarks", "Lower n_components.")
        scaled = self._given_kernel() is None and self._shape()[0] == "scale"
        if not scaled and self._method in ("uniform", None):
            return count
        return min(n, max(2 * count, _POOL_VALUES // max(count, self.n_features_in_)))

    @property
    def _method(self) -> str | None:
        return self.landmarks if isinstance(self.landmarks, str) else None

    def _choose_landmarks(self, pool: Rows, weights: Array, rng: np.random.RandomState) -> tuple[Rows, Array | None]:
        """Set the kernel from a shuffled pool. Returns the landmarks, and their positions if they are in the pool."""
        self._choose_kernel(Survey(pool, self._threads), weights)
        count = min(self.n_components, len(weights))
        if self._method is None:
            return as_rows(self._samples(self.landmarks)).copy(), None
        if self._method == "kmeans":
            return self._centroids(pool[: _KMEANS_PER_LANDMARK * count], weights, count, rng), None
        chosen = np.arange(count)
        if self._method == "cholesky":
            pivots = pivoted_cholesky(self._gram(pool, 0), count, np.random.default_rng(rng.randint(2**31))).pivots
            chosen = pivots if len(pivots) else chosen[:1]
        return pool[np.ix_(chosen, chosen)] if self._precomputed else pool[chosen], chosen

    def _centroids(self, pool: Rows, weights: Array, count: int, rng: np.random.RandomState) -> Array:
        from sklearn.cluster import KMeans

        if self._precomputed or pool.dtype.kind == "O":
            raise ValueError("landmarks='kmeans' needs samples that are vectors of numbers. Use 'cholesky'.")
        means = KMeans(count, max_iter=10, random_state=rng).fit(pool, sample_weight=weights[: pool.shape[0]])
        return np.ascontiguousarray(means.cluster_centers_)

    def _rng(self) -> np.random.RandomState:
        rng: np.random.RandomState = check_random_state(self.random_state)
        return rng
