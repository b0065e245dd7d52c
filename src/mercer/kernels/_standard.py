"""The four kernels that scikit-learn's SVMs name with a string."""

import math
from dataclasses import dataclass
from typing import Any

from mercer._runtime.compiler import inlined
from mercer._runtime.elementary import LOG2_E, exp2, power, tanh
from mercer._tiles.formula import DOT, HALF_SQUARE, Formula
from mercer.kernels._base import ProfileKernel


@inlined
def _decay(t: Any, shape: float) -> Any:
    return exp2(-t)


@inlined
def _power(t: Any, degree: float) -> Any:
    return power(t, degree)


@inlined
def _tanh(t: Any, shape: float) -> Any:
    return tanh(t)


@dataclass(frozen=True, kw_only=True)
class Linear(ProfileKernel):
    """x . z"""

    def formula(self) -> Formula:
        return Formula("linear", DOT, _power, shape=1)


@dataclass(frozen=True, kw_only=True)
class Polynomial(ProfileKernel):
    """(gamma x . z + coef0) ** degree"""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 1.0

    def formula(self) -> Formula:
        return Formula("polynomial", DOT, _power, math.sqrt(self.gamma), self.coef0, self.degree)


@dataclass(frozen=True, kw_only=True)
class RBF(ProfileKernel):
    """exp(-gamma |x - z|^2)"""

    gamma: float = 1.0

    def formula(self) -> Formula:
        return Formula("RBF", HALF_SQUARE, _decay, math.sqrt(2 * LOG2_E) * math.sqrt(self.gamma))


@dataclass(frozen=True, kw_only=True)
class Sigmoid(ProfileKernel):
    """tanh(gamma x . z + coef0), which is not positive semi-definite for most parameters."""

    gamma: float = 1.0
    coef0: float = 1.0

    def formula(self) -> Formula:
        return Formula("sigmoid", DOT, _tanh, math.sqrt(self.gamma), self.coef0)
