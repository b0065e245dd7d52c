"""What each parameter may be. A name means the same in every estimator, unless its class says otherwise."""

import math
import re
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    wanted: str
    allows: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        return Rule(f"{self.wanted} or {other.wanted}", lambda value: self.allows(value) or other.allows(value))


class ParameterError(ValueError, TypeError):
    """A parameter has a value or a type that it cannot have."""


def number(wanted: str, holds: Callable[[Any], bool]) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, (float, int, Real)) and holds(value))


def whole(least: int) -> Rule:
    return Rule(
        f"an integer of at least {least}", lambda value: isinstance(value, (int, Integral)) and int(value) >= least
    )


def one_of(*choices: str | None) -> Rule:
    return Rule(" or ".join(map(repr, choices)), lambda value: isinstance(value, str | None) and value in choices)


def instance_of(kind: Any, wanted: str) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, kind))


def several(rule: Rule) -> Rule:
    def allows(values: Any) -> bool:
        return (
            not isinstance(values, str) and np.ndim(values) == 1 and len(values) > 0 and all(map(rule.allows, values))
        )

    return Rule("a list of such", allows)


NONE = one_of(None)
FLAG = instance_of((bool, np.bool_), "True or False")
FINITE = number("a finite number", math.isfinite)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = number("a finite number of at least 0", lambda value: 0 <= value < math.inf)
POSITIVE_OR_INFINITE = number("a number above 0", lambda value: value > 0)
CALLABLE = Rule("a callable", callable)

RULES = {
    "C": POSITIVE,
    "alpha": NOT_NEGATIVE,
    "break_ties": FLAG,
    "cache_size": POSITIVE,
    "class_weight": NONE | one_of("balanced") | instance_of(dict, "a dict"),
    "coef0": FINITE,
    "decision_function_shape": one_of("ovr", "ovo"),
    "degree": number("a whole number of at least 0", lambda value: value >= 0 and value % 1 == 0),
    "device": Rule(
        "'cpu', 'cuda', 'cuda:N' or 'torch:cpu'",
        lambda value: isinstance(value, str) and bool(re.fullmatch(r"cpu|torch:cpu|cuda(:\d+)?", value)),
    ),
    "epsilon": NOT_NEGATIVE,
    "fit_intercept": FLAG,
    "gamma": one_of("scale", "auto") | NOT_NEGATIVE,
    "kernel": one_of("rbf", "linear", "poly", "polynomial", "sigmoid", "laplacian", "chi2", "cosine", "precomputed")
    | Rule("a Kernel or a callable", callable),
    "max_iter": whole(-1),
    "max_time": NONE | POSITIVE_OR_INFINITE,
    "multiclass": one_of("ovo", "ovr"),
    "n_jobs": NONE | Rule("an integer other than 0", lambda value: isinstance(value, Integral) and value != 0),
    "nu": number("a number in (0, 1]", lambda value: 0 < value <= 1),
    "probability": FLAG | one_of("platt", "isotonic"),
    "random_state": NONE | whole(0) | instance_of(np.random.RandomState, "a RandomState"),
    "shrinking": FLAG | whole(0),
    "tol": POSITIVE,
    "verbose": FLAG | whole(0),
    "warm_start": FLAG,
}
