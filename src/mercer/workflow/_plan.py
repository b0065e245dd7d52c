"""Which model suits a problem, and whether to search for its parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer._estimator.parameters import ParameterError
from mercer.approximation import ApproxSVC, ApproxSVR
from mercer.linear import LinearSVC, LinearSVR
from mercer.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mercer.workflow._problem import Problem
from mercer.workflow._recipe import Recipe
from mercer.workflow._targets import find_class

MOST_EXACT_ROWS = 100_000
_WIDE = 1000
_FEWEST_TO_CALIBRATE = 30
_NOVELTY_NU = 0.05
_MODELS: dict[str, dict[str, Any]] = {
    "classification": {"exact": SVC, "nu": NuSVC, "approximate": ApproxSVC, "linear": LinearSVC},
    "regression": {"exact": SVR, "nu": NuSVR, "approximate": ApproxSVR, "linear": LinearSVR},
    "novelty": {"nu": OneClassSVM},
}


@dataclass(frozen=True)
class Plan:
    """`params` are for whichever of the `estimator` and its search takes them. `axes` are the values given."""

    model: str
    reason: str
    estimator: Any
    params: dict[str, Any]
    axes: dict[str, list[Any]]
    searches: bool

    @property
    def has_gamma(self) -> bool:
        return self.params["kernel"] not in ("linear", "cosine")

    def make(self, kind: Any, **params: Any) -> Any:
        taken = kind().get_params()
        return kind(**{name: value for name, value in (self.params | params).items() if name in taken})


def make_plan(problem: Problem, recipe: Recipe, *, always_search: bool) -> Plan:
    nu = recipe.nu or (_NOVELTY_NU if problem.task == "novelty" else None)
    model, reason = _family(problem, recipe, nu)
    estimator, axes = _MODELS[problem.task]["nu" if nu else model], recipe.axes
    searches = always_search or any(len(values) > 1 for values in axes.values()) or not (axes or nu)
    # Probabilities move the boundary a little, so a model that is spelled out gets none unasked. Nor does the
    # approximate model, for which they cost five more whole fits.
    calibrates = searches and model != "approximate" and len(problem.y) >= _FEWEST_TO_CALIBRATE
    params = {
        "kernel": "linear" if model == "linear" else recipe.kernel or "rbf",
        "degree": recipe.degree,
        "coef0": recipe.coef0,
        "nu": nu,
        "n_components": recipe.components if model == "approximate" else None,
        "class_weight": _class_weight(recipe.class_weight, problem),
        "probability": calibrates if recipe.proba is None else recipe.proba,
        "random_state": recipe.seed,
        "n_jobs": recipe.n_jobs,
    }
    plan = Plan(model, reason, estimator, params, axes, searches)
    _check(plan, recipe)
    return plan


def _family(problem: Problem, recipe: Recipe, nu: float | None) -> tuple[str, str]:
    kinds, rows = set(problem.kinds.values()) - {"drop"}, len(problem.y)
    if nu:
        if recipe.model not in (None, "exact"):
            raise ParameterError("Novelty detection and nu need the exact model.")
        return "exact", "the only kind with nu"
    if recipe.model:
        return recipe.model, "as asked"
    if recipe.kernel == "linear":
        return "linear", "the kernel is linear"
    if recipe.kernel is None and recipe.gamma is None:
        if kinds == {"text"}:
            return "linear", "free text is the only input"
        if kinds == {"sparse"} and problem.encoder.sparse_output_:
            width = len(problem.encoder.get_feature_names_out())
            if width >= _WIDE:
                return "linear", f"{width:,} sparse features"
    if rows > MOST_EXACT_ROWS:
        return "approximate", f"more than {MOST_EXACT_ROWS:,} rows"
    return "exact", f"at most {MOST_EXACT_ROWS:,} rows"


def _class_weight(given: Any, problem: Problem) -> Any:
    if not isinstance(given, dict) or problem.task != "classification":
        return given
    return {find_class(label, np.unique(problem.y)): weight for label, weight in given.items()}


def _check(plan: Plan, recipe: Recipe) -> None:
    """Refuse what would otherwise be ignored."""
    taken, name = plan.estimator().get_params(), plan.estimator.__name__
    asked = {"class_weight": recipe.class_weight, "probability": recipe.proba} | plan.axes
    if unused := [each for each, value in asked.items() if value and each not in taken]:
        raise ParameterError(f"The model is {name}, which has no {unused[0]}.")
    if plan.model == "linear" and recipe.kernel not in (None, "linear"):
        raise ParameterError(f"The linear model cannot have the kernel {recipe.kernel}.")
    if "gamma" in plan.axes and not plan.has_gamma:
        raise ParameterError(f"The kernel {plan.params['kernel']} has no gamma.")
    if plan.searches and plan.params["nu"]:
        raise ParameterError(f"{name} cannot be tuned. Train it with one value for each parameter.")
    if plan.searches and any(isinstance(gamma, str) for gamma in plan.axes.get("gamma", ())):
        raise ParameterError("A search takes only numbers for gamma.")
