"""Kernels that fall with a distance. Each `gamma` or `length_scale` may have a value for each feature."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from mercer._runtime.compiler import inlined
from mercer._runtime.elementary import LOG2_E, exp2, log2_1p, maximum, sqrt
from mercer._runtime.types import Array, Rows
from mercer._tiles.formula import ABSOLUTE, CHI_SQUARE, EXACT_HALF_SQUARE, HALF_SQUARE, Formula
from mercer._tiles.source import Bound
from mercer.kernels._base import Kernel, ProfileKernel
from mercer.kernels._samples import dense

_LN2 = math.log(2)


@inlined
def _decay(t: Any, shape: float) -> Any:
    return exp2(-t)


@inlined
def _matern(t: Any, nu: float) -> Any:
    """For nu of 1/2, 3/2 or 5/2, and t = r^2 / 2."""
    r = sqrt(maximum(2.0 * t, 0.0))
    return (1.0 + r * (1.0 * (nu > 1) + r * ((nu > 2) / 3))) * exp2(r * -LOG2_E)


@inlined
def _matern_slope(t: Any, nu: float) -> Any:
    r = sqrt(maximum(2.0 * t, 0.0))
    pole = r / maximum(r * r, 1e-14)  # 1 / r, except where it would only be multiplied by zero
    return -(1.0 * (nu < 1) * pole + 1.0 * (nu == 1.5) + (nu > 2) / 3 * (1.0 + r)) * exp2(r * -LOG2_E)


@inlined
def _rational(t: Any, alpha: float) -> Any:
    return exp2(log2_1p(maximum(t, 0.0) / alpha) * -alpha)


@inlined
def _exponent(t: Any, shape: float) -> Any:
    return maximum(t, 0.0)


def decay_exponents(kernel: Kernel, X: Rows, threads: int) -> Array | None:
    """The matrix t for which K = 2 ** -t, if the kernel is one whose t is proportional to gamma."""
    return kernel._profiled(_exponent, X, None, threads) if isinstance(kernel, RBF | Laplacian | Chi2) else None


def _squared_differences(M: Array, A: Rows, B: Rows | None) -> Array:
    """For each feature, the sum over pairs of M (a - b)^2."""
    A, B = dense(A), dense(A if B is None else B)
    centre = np.median(A[:: len(A) // 15 + 1], axis=0)
    A, B = A - centre, B - centre
    sums = M @ np.column_stack([B, B * B, np.ones(len(B))])
    return np.asarray(np.sum(A * (A * sums[:, -1:] - 2 * sums[:, : A.shape[1]]) + sums[:, A.shape[1] : -1], axis=0))


def _lengths_of(X: Rows, like: Any) -> Any:
    """Length scales at which two typical samples are about one apart."""
    variances = dense(X[:: X.shape[0] // 1000 + 1]).var(axis=0)
    typical = np.sqrt(variances * len(variances) if np.ndim(like) else variances.sum())
    return np.where(typical > 0, typical, like)


@dataclass(frozen=True, repr=False, kw_only=True)
class RBF(ProfileKernel):
    """exp(-gamma |x - z|^2), or exp(-|x - z|^2 / (2 length_scale^2)). With neither given, `length_scale` is 1."""

    gamma: Any = None
    length_scale: Any = None

    hyperparameters = ("gamma", "length_scale")

    def __post_init__(self) -> None:
        if self.gamma is None:
            object.__setattr__(self, "length_scale", 1.0 if self.length_scale is None else self.length_scale)
            self._require("length_scale", strict=True, each=True)
        elif self.length_scale is None:
            self._require("gamma", each=True)
        else:
            raise ValueError("RBF takes gamma or length_scale, not both: gamma = 1 / (2 length_scale^2).")

    def replace(self, **params: Any) -> Self:
        return super().replace(**(dict.fromkeys(self.hyperparameters) | params if params else {}))

    @property
    def _root_gamma(self) -> Any:
        return math.sqrt(0.5) / np.asarray(self.length_scale) if self.gamma is None else np.sqrt(self.gamma)

    def _formula(self) -> Formula:
        return Formula("RBF", HALF_SQUARE, _decay, math.sqrt(2 * LOG2_E) * self._root_gamma)

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        by_gamma = -(self._root_gamma**2) * _squared_differences(W * self._matrix(A, B), A, B)
        return self._collect(gamma=by_gamma, length_scale=-2 * by_gamma)

    def _at_scale(self, X: Rows, variance: float) -> Self:
        if not len(self.theta):
            return self
        lengths = _lengths_of(X, math.sqrt(0.5) / self._root_gamma)
        return self.replace(length_scale=lengths) if self.gamma is None else self.replace(gamma=0.5 / lengths**2)


@dataclass(frozen=True, repr=False, kw_only=True)
class _LengthKernel(ProfileKernel):
    length_scale: Any = 1.0

    def __post_init__(self) -> None:
        self._require("length_scale", strict=True, each=True)

    def _by_length(self, slopes: Array, A: Rows, B: Rows | None) -> Array:
        """The gradient for the length scales, from W times the profile's slope."""
        return np.asarray(-np.square(self._formula().scale) * _squared_differences(slopes, A, B))

    def _at_scale(self, X: Rows, variance: float) -> Self:
        tuned = any(name == "length_scale" for name, _, _ in self._tuned())
        return self.replace(length_scale=_lengths_of(X, self.length_scale)) if tuned else self


@dataclass(frozen=True, repr=False, kw_only=True)
class Matern(_LengthKernel):
    """2^(1 - nu) / Gamma(nu) r^nu K_nu(r), with r = sqrt(2 nu) |x - z| / length_scale.

    `nu` of 0.5, 1.5, 2.5 or infinity has a closed form. Others need the Bessel function, which is far slower.
    """

    nu: float = 1.5

    hyperparameters = ("length_scale",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu != math.inf:
            self._require("nu", strict=True)

    def bind(self, X: Rows, threads: int) -> Bound:
        return (ProfileKernel if self.nu in (0.5, 1.5, 2.5, math.inf) else Kernel).bind(self, X, threads)

    def block(self, A: Rows, B: Rows) -> Array:
        return self._bessel(self.nu, A, B, 1.0)

    def _bessel(self, order: float, A: Rows, B: Rows, at_zero: float) -> Array:
        """2^(1 - nu) / Gamma(nu) r^order K_order(r)"""
        from scipy.spatial.distance import cdist
        from scipy.special import kve

        r: Array = cdist(*(dense(X) * self._formula().scale for X in (A, B)))
        with np.errstate(all="ignore"):
            values = np.exp((1 - self.nu) * _LN2 - math.lgamma(self.nu) + order * np.log(r) - r) * kve(order, r)
        return np.asarray(np.where(np.isfinite(values), values, at_zero * (r < self.nu)))

    def _formula(self) -> Formula:
        if self.nu == math.inf:
            return RBF(length_scale=self.length_scale)._formula()
        metric = HALF_SQUARE if self.nu > 1 else EXACT_HALF_SQUARE  # a cusp would magnify the rounding near zero
        return Formula("Matern", metric, _matern, math.sqrt(2 * self.nu) / np.asarray(self.length_scale), shape=self.nu)

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        if self.nu == math.inf:
            slopes = -_LN2 * self._matrix(A, B)
        elif self.nu in (0.5, 1.5, 2.5):
            slopes = self._profiled(_matern_slope, A, B)
        else:
            slopes = -self._bessel(self.nu - 1, A, A if B is None else B, 0.0)
        return self._collect(length_scale=self._by_length(W * slopes, A, B))


@dataclass(frozen=True, repr=False, kw_only=True)
class RationalQuadratic(_LengthKernel):
    """(1 + |x - z|^2 / (2 alpha length_scale^2)) ** -alpha"""

    alpha: float = 1.0

    hyperparameters = ("alpha", "length_scale")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("alpha", strict=True)

    def _formula(self) -> Formula:
        return Formula(
            "rational quadratic", HALF_SQUARE, _rational, 1 / np.asarray(self.length_scale), shape=self.alpha
        )

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        K = self._matrix(A, B)
        M, logs = W * K, np.log(K)
        shortfall = np.expm1(logs / self.alpha)  # 1 / (1 + t / alpha) - 1
        by_alpha = np.einsum("ij,ij", M, logs - self.alpha * shortfall)
        return self._collect(alpha=by_alpha, length_scale=self._by_length(-M * (1 + shortfall), A, B))


@dataclass(frozen=True, repr=False, kw_only=True)
class Periodic(ProfileKernel):
    """The product over features of exp(-2 sin^2(pi (x - z) / periodicity) / length_scale^2)."""

    length_scale: Any = 1.0
    periodicity: Any = 1.0

    hyperparameters = ("length_scale", "periodicity")

    def __post_init__(self) -> None:
        self._require("length_scale", strict=True, each=True)
        self._require("periodicity", strict=True, each=True)

    def _embed(self, X: Rows) -> Rows:
        """Each feature goes round a circle, where this is the RBF kernel."""
        if {np.size(self.length_scale), np.size(self.periodicity)} - {1, X.shape[1]}:
            raise ValueError(f"{self!r} needs one value, or one for each of the {X.shape[1]} features.")
        angles = 2 * np.pi * np.mod(dense(X), self.periodicity) / self.periodicity
        return np.hstack([np.cos(angles) / self.length_scale, np.sin(angles) / self.length_scale])

    def _formula(self) -> Formula:
        return Formula("periodic", HALF_SQUARE, _decay, math.sqrt(LOG2_E))

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        M, A, B = W * self._matrix(A, B), dense(A), dense(A if B is None else B)
        U, V = self._embed(A), self._embed(B)
        (cos_a, sin_a), (cos_b, sin_b), a, b = np.hsplit(U, 2), np.hsplit(V, 2), A - A[0], B - A[0]
        # The sum over pairs of M (a - b) sin(angle a - angle b) / length_scale^2, by the addition formula.
        sines = a * (sin_a * (M @ cos_b) - cos_a * (M @ sin_b)) - sin_a * (M @ (b * cos_b)) + cos_a * (M @ (b * sin_b))
        by_length = _squared_differences(M, U, V).reshape(2, -1).sum(axis=0)
        return self._collect(length_scale=by_length, periodicity=2 * np.pi * sines.sum(axis=0) / self.periodicity)


@dataclass(frozen=True, repr=False, kw_only=True)
class _AdditiveKernel(ProfileKernel):
    """exp(-gamma times a sum over features)"""

    gamma: Any = 1.0

    hyperparameters = ("gamma",)

    def __post_init__(self) -> None:
        self._require("gamma", each=True)

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        M, A, B = W * self._matrix(A, B), dense(A), dense(A if B is None else B)
        term = self._formula().metric.add
        sums = [np.einsum("ij,ij", M, term(0.0, a[:, None], b)) for a, b in zip(A.T, B.T, strict=True)]
        return self._collect(gamma=-np.multiply(self.gamma, sums))

    def _at_scale(self, X: Rows, variance: float) -> Self:
        return self.replace(gamma=1 / _lengths_of(X, 1 / np.asarray(self.gamma))) if len(self.theta) else self


@dataclass(frozen=True, repr=False)
class Laplacian(_AdditiveKernel):
    """exp(-gamma |x - z|_1)"""

    def _formula(self) -> Formula:
        return Formula("Laplacian", ABSOLUTE, _decay, LOG2_E * np.asarray(self.gamma))


@dataclass(frozen=True, repr=False)
class Chi2(_AdditiveKernel):
    """exp(-gamma sum((x - z)^2 / (x + z))), for histograms."""

    def _embed(self, X: Rows) -> Rows:
        if (X.data if sp.issparse(X) else X).min(initial=0) < 0:
            raise ValueError("Negative values in data passed to the Chi2 kernel, which compares counts or shares.")
        return X

    def _formula(self) -> Formula:
        return Formula("Chi2", CHI_SQUARE, _decay, LOG2_E * np.asarray(self.gamma))
