"""What a caller may ask of training."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mercer._estimator.parameters import FLAG, NONE, RULES, ParameterError, one_of, whole
from mercer.workflow._metrics import METRICS

AXES = "C", "gamma", "epsilon"
_RULES = {
    "task": one_of(None, "classification", "regression", "novelty"),
    "model": one_of(None, "exact", "approximate", "linear"),
    "metric": one_of(None, *METRICS),
    "kernel": one_of(None, "rbf", "linear", "poly", "sigmoid", "laplacian", "chi2", "cosine"),
    "nu": NONE | RULES["nu"],
    "proba": NONE | FLAG,
    "components": whole(1),
    "folds": whole(2),
    "seed": whole(0),
} | {name: RULES[name] for name in ("degree", "coef0", "class_weight", "n_jobs")}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """None leaves a choice to the data. The manual's page on the command describes each.

    `C`, `gamma` and `epsilon` take one value, or several to search among.
    """

    target: str | None = None
    task: str | None = None
    metric: str | None = None
    positive: str | None = None
    group: str | None = None
    time: str | None = None
    folds: int = 5
    columns: dict[str, str] = field(default_factory=dict)
    scale: str | None = "standard"
    model: str | None = None
    kernel: str | None = None
    C: float | Sequence[float] | None = None
    gamma: float | str | Sequence[float] | None = None
    epsilon: float | Sequence[float] | None = None
    nu: float | None = None
    degree: int = 3
    coef0: float = 0.0
    components: int = 1000
    class_weight: str | dict[Any, float] | None = None
    proba: bool | None = None
    seed: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        checks = [(name, rule, getattr(self, name)) for name, rule in _RULES.items()]
        checks += [(name, RULES[name], value) for name, values in self.axes.items() for value in values]
        for name, rule, value in checks:
            if not rule.allows(value):
                raise ParameterError(f"{name} must be {rule.wanted}, not {value!r}.")

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The values that were given for each parameter that a search can vary."""
        given = {name: getattr(self, name) for name in AXES}
        return {name: list(v) if np.ndim(v) else [v] for name, v in given.items() if v is not None}
