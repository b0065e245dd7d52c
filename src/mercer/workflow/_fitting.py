"""The whole procedure that turns rows into a model. Each fold of an evaluation repeats it from the start."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from mercer._runtime.types import Array, Rows
from mercer.kernels import Linear
from mercer.tables import TableEncoder
from mercer.tuning import TunedSVC, TunedSVR
from mercer.workflow._plan import Plan
from mercer.workflow._problem import Problem
from mercer.workflow._recipe import AXES

_SEARCHED_ROWS = {"exact": 5000, "approximate": 5000, "linear": 50_000}
_SMALL = 500
_FEW_LANDMARKS = 200


@dataclass(frozen=True)
class Fitted:
    """`params` are those given or found. `search`, if there was one, saw `searched` rows."""

    pipeline: Pipeline
    params: dict[str, Any]
    search: Any
    searched: int


@dataclass(frozen=True)
class Procedure:
    problem: Problem
    plan: Plan
    seed: int

    def fit(self, rows: Array) -> Fitted:
        """The encoder never sees a target, so the search's folds share one, and with it their kernel values."""
        encoder = self._encoder(rows)
        X = encoder.transform(self.problem.inputs.iloc[rows])
        search, searched, params = None, 0, {name: values[0] for name, values in self.plan.axes.items()}
        if self.plan.searches:
            sample = self.problem.ties.take(rows).sample(_SEARCHED_ROWS[self.plan.model], self.seed)
            # On so few rows many landmarks come close to the exact model, whose search is far quicker.
            landmarks = self.plan.params["n_components"]
            options = {"probability": False} | ({"n_components": None} if (landmarks or 0) > _FEW_LANDMARKS else {})
            if search := self._search(X[sample], rows[sample], self._axes(rows), **options):
                searched = len(sample)
                params = {name: value for name, value in search.best_params_.items() if name in AXES}
        model = self._with_threshold(X, rows, params)
        if model is None:
            model = self.plan.make(self.plan.estimator, **params).fit(X, self.problem.y[rows])
        return Fitted(Pipeline([("encoder", encoder), ("model", model)]), params, search, searched)

    def _encoder(self, rows: Array) -> TableEncoder:
        whole = self.problem.encoder
        if len(rows) == len(self.problem.y):
            return whole
        return TableEncoder(columns=self.problem.kinds, scale=whole.scale).fit(self.problem.inputs.iloc[rows])

    def _axes(self, rows: Array) -> dict[str, list[Any]]:
        """Epsilon matters least, and would triple the cost of a large search."""
        if self.problem.task == "regression" and (len(self.problem.y) > _SMALL or "C" in self.plan.axes):
            return {"epsilon": [0.1 * float(self.problem.y[rows].std())]} | self.plan.axes
        return self.plan.axes

    def _search(self, X: Rows, rows: Array, axes: dict[str, list[Any]], **options: Any) -> Any:
        """None if these rows are too few to split."""
        problem = self.problem
        if not (splits := problem.splits(rows, 5 if len(problem.y) <= _SMALL else 3, self.seed)):
            return None
        options |= {f"{name}s": values for name, values in axes.items()}
        if self.plan.params["n_components"]:
            options.setdefault("n_components", min(self.plan.params["n_components"], len(rows)))
        if self.plan.model == "exact" and self.plan.params["kernel"] == "linear":
            options["kernel"] = Linear()  # by name, it would make the search try the linear model instead
        kind = TunedSVC if problem.task == "classification" else TunedSVR
        return self.plan.make(kind, cv=splits, scoring=problem.metric.scorer(), **options).fit(X, problem.y[rows])

    def _with_threshold(self, X: Rows, rows: Array, params: dict[str, Any]) -> Any:
        """A search of one setting, for the threshold that it fits out of fold. None if the metric needs none."""
        metric, plan = self.problem.metric, self.plan
        if not metric.moves_threshold or len(np.unique(self.problem.y[rows])) != 2 or plan.params["nu"]:
            return None
        axes = {name: [value] for name, value in ({"C": 1.0} | params).items()}
        if plan.has_gamma and isinstance(params.get("gamma", "scale"), str):
            axes["gamma"] = [plan.make(plan.estimator, **params).fit(X, self.problem.y[rows]).kernel_.gamma]
        model = self._search(X, rows, axes, threshold=metric.scorer())
        # Splits of these rows mean nothing later, and a model file cannot hold a function.
        return model and model.set_params(cv=model.n_splits_ + (model.n_splits_ == 1), scoring=None, threshold=None)
