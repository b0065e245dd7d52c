"""Elementary functions that take NumPy arrays or PyTorch tensors in Python, and vectors in compiled code.

Numba's own `exp` is scalar. These let a kernel's formula be written once for all three.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba.extending import overload

from mercer._runtime.compiler import inlined
from mercer._runtime.vectors import bit_width, constant, elementwise, integers_like, larger, llvm, splat

LOG2_E = math.log2(math.e)

_MANTISSA_BITS = {32: 23, 64: 52}
_EXP2_DEGREE = {32: 5, 64: 11}
_LOG2_TERMS = {32: 5, 64: 11}
# Results below 2 ** this are raised to it, which keeps their products with weights clear of slow subnormals.
_EXP2_FLOOR = {32: -80.0, 64: -900.0}


def maximum(x: Any, y: Any) -> Any:
    """In Python, `y` is a number."""
    return x.clip(y)


def sqrt(x: Any) -> Any:
    return x**0.5


def log2(x: Any) -> Any:
    """In compiled code, `x` must be a positive normal number."""
    return x.log2() if hasattr(x, "log2") else np.log2(x)


def exp2(x: Any) -> Any:
    """2 ** x. In compiled code the result must not overflow."""
    return x.exp2() if hasattr(x, "exp2") else np.exp2(x)


def power(x: Any, degree: float) -> Any:
    """x ** degree, for a whole degree that is not negative."""
    return x ** int(degree)


@cache
def _exp2_series(bits: int) -> list[float]:
    """The coefficients of a polynomial for 2 ** x on [-1/2, 1/2] that is exactly 1 at 0."""
    taylor = np.polynomial.Polynomial([math.log(2) ** k / math.factorial(k) for k in range(1, 20)])
    economised = taylor.convert(domain=[-0.5, 0.5], kind=np.polynomial.Chebyshev).cutdeg(_EXP2_DEGREE[bits] - 1)
    return [1.0, *economised.convert(kind=np.polynomial.Polynomial).coef.astype(f"float{bits}").tolist()]


def _emit_exp2(builder: Any, x: Any) -> Any:
    bits, kind, words = bit_width(x), x.type, integers_like(x)
    # Most kernels pass -t, and working on t saves them the negation.
    t, most = builder.fneg(x), constant(kind, -_EXP2_FLOOR[bits])
    t = builder.select(builder.fcmp_ordered("<", t, most), t, most)
    # Adding 1.5 * 2 ** mantissa rounds to an integer and leaves it in the low bits, one shift from the exponent.
    rounder = constant(kind, 1.5 * 2.0 ** _MANTISSA_BITS[bits])
    whole = builder.fsub(rounder, t)
    fraction = builder.fsub(builder.fsub(rounder, whole), t)
    *lower, series = (constant(kind, coefficient) for coefficient in _exp2_series(bits))
    for coefficient in reversed(lower):
        series = llvm(builder, "fmuladd", series, fraction, coefficient)
    exponent = builder.shl(builder.bitcast(whole, words), constant(words, _MANTISSA_BITS[bits]))
    return builder.bitcast(builder.add(builder.bitcast(series, words), exponent), kind)


def _emit_log2(builder: Any, x: Any) -> Any:
    """x = m 2^e with m within a factor sqrt(2) of 1, and log m = 2 artanh((m - 1) / (m + 1))."""
    bits, kind, words = bit_width(x), x.type, integers_like(x)
    shift, word = constant(words, _MANTISSA_BITS[bits]), builder.bitcast(x, words)
    exponent = builder.ashr(
        builder.sub(word, builder.bitcast(constant(kind, float(np.float32(0.5**0.5))), words)), shift
    )
    m = builder.bitcast(builder.sub(word, builder.shl(exponent, shift)), kind)
    s = builder.fdiv(builder.fsub(m, constant(kind, 1.0)), builder.fadd(m, constant(kind, 1.0)))
    terms = (2 * LOG2_E / np.arange(1, 2 * _LOG2_TERMS[bits], 2)).astype(f"float{bits}").tolist()
    *lower, series = (constant(kind, term) for term in terms)
    for coefficient in reversed(lower):
        series = llvm(builder, "fmuladd", series, builder.fmul(s, s), coefficient)
    return llvm(builder, "fmuladd", series, s, builder.sitofp(exponent, kind))


elementwise(maximum, 2, larger)
elementwise(sqrt, 1, lambda builder, x: llvm(builder, "sqrt", x))
elementwise(log2, 1, _emit_log2)
elementwise(exp2, 1, _emit_exp2)


@overload(power, jit_options={"forceinline": True})
def _power(x: Any, degree: Any) -> Any:
    def by_squaring(x: Any, degree: Any) -> Any:
        remaining = int(degree)
        result = x if remaining & 1 else splat(x, 1)
        while remaining > 1:
            x = x * x
            remaining >>= 1
            if remaining & 1:
                result = result * x
        return result

    return by_squaring


@inlined
def tanh(x: Any) -> Any:
    saturated = -maximum(-maximum(x, -20.0), -20.0)
    return 1.0 - 2.0 / (exp2(saturated * (2 * LOG2_E)) + 1.0)


@inlined
def log2_1p(x: Any) -> Any:
    """log2(1 + x), with what the sum lost to rounding put back."""
    total = 1.0 + x
    return log2(total) + LOG2_E * (x - (total - 1.0)) / total
