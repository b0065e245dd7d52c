"""LinearSVC and LinearSVR."""

import math
from dataclasses import field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from mercer._estimator.base import estimator
from mercer._estimator.expansion import Hyperplanes
from mercer._estimator.parameters import FLAG, NONE, POSITIVE, Rule, one_of
from mercer._estimator.primal_model import Data, PrimalClassifier, PrimalModel, PrimalRegressor
from mercer._runtime.capacity import require_memory
from mercer._runtime.types import Array
from mercer.kernels._samples import as_rows, dense
from mercer.solvers.primal.blocks import Block
from mercer.solvers.primal.choice import minimise, minimise_jointly
from mercer.solvers.primal.features import Plain, far_centre
from mercer.solvers.primal.newton import WIDEST_HESSIAN, newton
from mercer.solvers.primal.objective import Loss, Minimum, Penalty

_CENTRE_SAMPLES = 31


@estimator
class LinearModel(PrimalModel):
    dual: bool | str = "auto"
    intercept_scaling: float | None = None

    _rules: ClassVar[dict[str, Rule]] = PrimalModel._rules | {
        "dual": FLAG | one_of("auto"),
        "intercept_scaling": NONE | POSITIVE,
    }

    def _solve(self, data: Data, loss: Loss, sparse: bool = False, together: bool = False) -> Minimum:
        strength = math.inf if not self.fit_intercept else (self.intercept_scaling or math.inf) ** -2
        require_memory(3 * len(loss.problems) * self.n_features_in_, "The table of weights", "Use fewer features.")
        sample = data.X if isinstance(data, Block) else data.sample(_CENTRE_SAMPLES, np.random.RandomState(0))[0]
        penalty, centre = Penalty(strength, sparse=sparse), far_centre(sample) if strength == 0 else None
        if not isinstance(data, Block):
            if not loss.smooth or (sparse and self.n_features_in_ > WIDEST_HESSIAN):
                raise ValueError(
                    "On a Dask collection the loss must be a squared one, without multi_class='crammer_singer', and "
                    f"penalty='l1' takes at most {WIDEST_HESSIAN:,} features."
                )
            found = newton(
                data.blocks(partial(Plain, centre=centre), self.n_features_in_, 1), loss, penalty, self._limits
            )
        elif together:
            found = minimise_jointly(data, centre, loss.cap, penalty, self._limits)
        else:
            data = replace(data, X=as_rows(data.X)) if sp.issparse(data.X) else data
            found = minimise(data, centre, loss, penalty, self._limits, self._threads)
        if centre is not None:
            found.W[:, -1] -= found.W[:, :-1] @ centre
        return found

    @property
    def _predictor(self) -> Hyperplanes:
        self._check_fitted()
        coef = self.coef_ if sp.issparse(self.coef_) else np.atleast_2d(self.coef_)
        return Hyperplanes(coef, np.atleast_1d(self.intercept_))


@estimator
class LinearSVC(PrimalClassifier, LinearModel):
    """Minimise a penalty on w plus C times the summed hinge or squared hinge loss.

    It takes the parameters of `sklearn.svm.LinearSVC` and has its attributes. It chooses its own solver, whatever
    `dual` says, and the intercept is not penalised unless `intercept_scaling` is a number.
    """

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    multi_class: str = "ovr"

    _rules: ClassVar[dict[str, Rule]] = LinearModel._rules | {
        "penalty": one_of("l2", "l1"),
        "loss": one_of("squared_hinge", "hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
    }

    @property
    def _boosted(self) -> bool:
        """As in LIBLINEAR, a class's weight counts only in its own problem against the rest."""
        return len(self.classes_) > 2 and self.multi_class == "ovr"

    def _minimise(self, data: Data) -> Minimum:
        together, C = self.multi_class == "crammer_singer", float(self.C)
        if (self.penalty, self.loss, together) == ("l1", "hinge", False):
            raise ValueError(
                "The combination of penalty='l1' and loss='hinge' is not supported. Use the squared hinge."
            )
        shape = (math.inf, C) if together or self.loss == "hinge" else (2 * C, math.inf)
        problems = self._scheme.positive
        loss = Loss(*shape, problems, self.class_weight_ if self._boosted else np.ones(len(problems)))
        found = self._solve(data, loss, self.penalty == "l1" and not together, together)
        W = found.W[1:] - found.W[:1] if len(found.W) > len(problems) else found.W
        self.coef_, self.intercept_ = np.asfortranarray(W[:, :-1]), W[:, -1].copy() if self.fit_intercept else 0.0
        return found

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which saves memory when most weights are zero."""
        self._check_fitted()
        self.coef_ = sp.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        self._check_fitted()
        self.coef_ = np.asfortranarray(dense(self.coef_))
        return self

    def _norms(self) -> Array:
        return np.asarray(np.linalg.norm(dense(self.coef_), axis=1))


@estimator
class LinearSVR(PrimalRegressor, LinearModel):
    """Minimise |w|^2 / 2 plus C times the summed errors beyond `epsilon`, or their squares.

    It takes the parameters of `sklearn.svm.LinearSVR` and has its attributes. It chooses its own solver, whatever
    `dual` says, and the intercept is not penalised unless `intercept_scaling` is a number.
    """

    epsilon: float = 0.0
    C: float = 1.0
    loss: str = "epsilon_insensitive"

    _rules: ClassVar[dict[str, Rule]] = LinearModel._rules | {
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive")
    }

    def _minimise(self, data: Data) -> Minimum:
        C = float(self.C)
        shape = (math.inf, C) if self.loss == "epsilon_insensitive" else (2 * C, math.inf)
        level = 0.0
        if isinstance(data, Block) and self.fit_intercept and not self.intercept_scaling:
            level = float(np.average(data.target[0], weights=data.weight))
            data = replace(data, target=data.target - level)
        found = self._solve(data, Loss(*shape, np.arange(1), None, float(self.epsilon)))
        self.coef_ = found.W[0, :-1].copy()
        self.intercept_: Any = found.W[:, -1] + level if self.fit_intercept else 0.0
        return found
