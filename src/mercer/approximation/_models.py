"""Models of the form f = K(x, landmarks) a + b, with the penalty a' K(landmarks, landmarks) a / 2.

That is a linear model on Nystroem's features, but they are never whitened and need never be stored.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import lapack
from sklearn.base import MultiOutputMixin

from mercer._estimator.base import estimator
from mercer._estimator.expansion import Expansion
from mercer._estimator.parameters import POSITIVE, RULES, Rule
from mercer._estimator.primal_model import Data, PrimalClassifier, PrimalModel, PrimalRegressor
from mercer._runtime.threads import map_parts
from mercer._runtime.types import Array
from mercer.approximation._landmarks import LandmarkModel
from mercer.solvers.primal.blocks import Block, LocalBlocks, ResidentBlock, RowBlocks, deviations
from mercer.solvers.primal.features import Landmarks, Plain
from mercer.solvers.primal.newton import newton
from mercer.solvers.primal.objective import Loss, Minimum, Penalty

_REDUNDANT = 1e-8  # a landmark that the others explain to within this share adds only rounding
_WORTH_STORING_CYCLES = 12
_CORNER = 0.1


def _no_features(X: Any) -> Any:
    """For a pass that reads only the targets."""


@estimator
class ApproxModel(LandmarkModel, PrimalModel):
    """`components_` are the landmarks, and `dual_coef_` has a line of their coefficients for each output.

    Costly kernel values are kept if they fit in `cache_size` MB. Without a `random_state` the seed is 0.
    """

    n_components: int = 1000
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-3
    cache_size: float = 500
    device: str = "cpu"

    _rules: ClassVar[dict[str, Rule]] = (
        PrimalModel._rules
        | LandmarkModel._rules
        | {
            "kernel": Rule(
                "the name of a kernel other than 'precomputed', a Kernel or a callable",
                lambda value: RULES["kernel"].allows(value) and value != "precomputed",
            )
        }
    )

    def _solve(self, data: Data, loss: Loss) -> Minimum:
        rng = np.random.RandomState(0) if self.random_state is None else self._rng()
        landmarks = self._choose_landmarks(*data.sample(self._pool_size(data.size), rng), rng)[0]
        K = self.kernel_._matrix(landmarks, landmarks, self._threads)
        scale = 1 / np.sqrt(np.maximum(K.diagonal(), 1e-300))
        _, order, rank, _ = lapack.dpstrf((K * scale * scale[:, None]).T, tol=_REDUNDANT, overwrite_a=True)
        kept = np.sort(order[: max(rank, 1)] - 1)
        self.components_ = landmarks[kept]
        penalty = Penalty(0.0 if self.fit_intercept else math.inf, K if len(kept) == len(K) else K[np.ix_(kept, kept)])
        found = newton(self._blocks(data), loss, penalty, self._limits)
        self.dual_coef_, self.intercept_ = found.W[:, :-1].copy(), found.W[:, -1].copy()
        return found

    def _blocks(self, data: Data) -> RowBlocks:
        features, threads = Landmarks(self._placed_kernel, self.components_), self._threads
        n, width, bound = data.size, features.bound.size, features.bound
        if not self._on_host and isinstance(data, Block):
            return ResidentBlock(data, partial(features, threads=threads), width)
        costly = bound.source(bound, np.float64, 1).cost >= _WORTH_STORING_CYCLES
        if not (isinstance(data, Block) and costly and 8 * n * width <= self.cache_size * 2**20):
            return data.blocks(features, width, threads)
        stored = np.empty((n, width))

        def store(first: int) -> None:
            part = features(data.X[first : first + 512])
            stored[first : first + 512] = part.take(np.arange(part.X.shape[0]))

        map_parts(store, range(0, n, 512), threads)
        return LocalBlocks(replace(data, X=stored), Plain, width, threads)

    @property
    def _predictor(self) -> Expansion:
        return self._keep("predictor", lambda: self._expansion(self.components_, self.dual_coef_, self.intercept_))


@estimator
class ApproxSVC(PrimalClassifier, ApproxModel):
    """A kernel classifier in time linear in the samples: the squared hinge, on `n_components` landmarks."""

    def _minimise(self, data: Data) -> Minimum:
        problems = self._scheme.positive
        return self._solve(data, Loss(2.0 * self.C, math.inf, problems, np.ones(len(problems))))

    def _norms(self) -> Array:
        K = self.kernel_._matrix(self.components_, self.components_, self._threads)
        return np.asarray(np.sqrt(np.sum(self.dual_coef_ @ K * self.dual_coef_, axis=1)))


@estimator
class ApproxSVR(PrimalRegressor, ApproxModel):
    """`SVR` on `n_components` landmarks, with the loss's corners rounded over a tenth of the target's spread."""

    C: float = 1.0
    epsilon: float = 0.1

    def _minimise(self, data: Data) -> Minimum:
        plain = data.blocks(_no_features, 1, self._threads)
        weight, total, _ = plain.total(deviations, 0.0)[0]
        level = float(total / weight)
        spread = float(plain.total(deviations, level)[0][2] / weight) or 1.0
        loss = Loss(self.C / (_CORNER * spread), float(self.C), np.arange(1), None, float(self.epsilon))
        found = self._solve(replace(data, offset=level * self.fit_intercept), loss)
        self.intercept_ += level * self.fit_intercept
        return found


@estimator
class ApproxKernelRidge(MultiOutputMixin, PrimalRegressor, ApproxModel):
    """`KernelRidge` on `n_components` landmarks, with an intercept unless `fit_intercept` is False."""

    alpha: float = 1.0

    _several_targets = True
    _rules: ClassVar[dict[str, Rule]] = ApproxModel._rules | {"alpha": POSITIVE}

    def _minimise(self, data: Data) -> Minimum:
        return self._solve(data, Loss(1 / self.alpha, math.inf, np.arange(math.prod(self._target_shape))))
