"""A kernel as the tiles see it: a scalar profile of a sum over features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mercer._runtime.compiler import inlined
from mercer._runtime.elementary import maximum
from mercer._runtime.types import Array, Vector
from mercer._runtime.vectors import multiply_add


@dataclass(frozen=True)
class Metric:
    """t(u, v) = factor * (the sum over features of a term), built up by `add(sum, u_k, v_k)`.

    A `product` metric's term is zero when either value is, so zeros can be skipped; its sum starts from the two
    samples' offsets. The others start from zero.
    """

    add: Callable[[Vector, Vector, Any], Vector]
    product: bool = False
    shift_invariant: bool = True
    factor: float = 1.0


@inlined
def _add_product(total: Vector, u: Vector, v: Any) -> Vector:
    return multiply_add(u, v, total)


@inlined
def _subtract_product(total: Vector, u: Vector, v: Any) -> Vector:
    return multiply_add(-u, v, total)


@inlined
def _add_squared_difference(total: Vector, u: Vector, v: Any) -> Vector:
    difference = u - v
    return multiply_add(difference, difference, total)


@inlined
def _add_absolute_difference(total: Vector, u: Vector, v: Any) -> Vector:
    return total + abs(u - v)


@inlined
def _add_chi_square(total: Vector, u: Vector, v: Any) -> Vector:
    return multiply_add(u - v, (u - v) / maximum(u + v, 1e-30), total)


DOT = Metric(_add_product, product=True, shift_invariant=False)
"""u . v + shift"""
HALF_SQUARE = Metric(_subtract_product, product=True)
"""|u - v|^2 / 2 as |u|^2 / 2 + |v|^2 / 2 - u . v. It gives way to the next where that would cancel."""
EXACT_HALF_SQUARE = Metric(_add_squared_difference, factor=0.5)
"""|u - v|^2 / 2 from differences."""
ABSOLUTE = Metric(_add_absolute_difference)
"""|u - v|_1"""
CHI_SQUARE = Metric(_add_chi_square, shift_invariant=False)
"""The sum of (u - v)^2 / (u + v)."""


@dataclass(frozen=True)
class Formula:
    """K(x, z) = profile(metric(scale * x, scale * z), shape).

    `profile` is an `inlined` function that takes NumPy arrays and vectors alike. `name` goes into error messages.
    `exact_inputs` says that float32 holds the scaled samples without rounding, and `linear` that the profile
    is the identity on a dot product.
    """

    name: str
    metric: Metric
    profile: Callable[[Any, float], Any]
    scale: float | Array = 1.0
    shift: float = 0.0
    shape: float = 0.0
    exact_inputs: bool = False
    linear: bool = False
