"""Kernels that are a profile of a dot product, perhaps of features made from the samples."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from mercer._runtime.compiler import inlined
from mercer._runtime.elementary import maximum, power, tanh
from mercer._runtime.types import Array, Rows
from mercer._tiles.bound import BoundFormula
from mercer._tiles.composite import BoundMapped
from mercer._tiles.formula import DOT, EXACT_HALF_SQUARE, Formula
from mercer._tiles.source import Bound
from mercer.kernels._base import Kernel, ProfileKernel
from mercer.kernels._samples import as_numbers, dense

_MOST_FEATURE_VALUES = 2**30
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _power(t: Any, degree: float) -> Any:
    return power(t, degree)


@inlined
def _power_slope(t: Any, degree: float) -> Any:
    return degree * power(t, max(degree - 1, 0))


@inlined
def _tanh(t: Any, shape: float) -> Any:
    return tanh(t)


@inlined
def _tanh_slope(t: Any, shape: float) -> Any:
    return 1.0 - tanh(t) * tanh(t)


@inlined
def _spike(t: Any, height: float) -> Any:
    return height * maximum(1.0 - 4.0 * t, 0.0)


@dataclass(frozen=True, repr=False)
class DotKernel(ProfileKernel):
    """The dot product of the embedded samples."""

    def _formula(self) -> Formula:
        return Formula(type(self).__name__.lower(), DOT, _power, shape=1, linear=True)


@dataclass(frozen=True, repr=False)
class Linear(DotKernel):
    """x . z"""

    def features(self, X: Any) -> Rows:
        """The explicit feature map, which is the identity."""
        return as_numbers(X)

    def n_features(self, n_inputs: int) -> int:
        """The width of `features`."""
        return n_inputs


@dataclass(frozen=True, repr=False)
class Cosine(DotKernel):
    """x . z / (|x| |z|), or 0 where either is zero."""

    def _embed(self, X: Rows) -> Rows:
        return normalize(X)


@dataclass(frozen=True, repr=False)
class Substring(DotKernel):
    """The k-spectrum kernel on strings: the dot product of their counts of each run of `k` characters."""

    k: int = 3

    numeric = False

    def __post_init__(self) -> None:
        self._require_whole("k", 1)

    def _embed(self, X: Rows) -> Rows:
        """Each run is known by a 62-bit hash, so that no vocabulary need be kept."""
        texts = [] if sp.issparse(X) or X.size != len(X) else X.ravel().tolist()
        if not texts or not all(isinstance(text, str) for text in texts):
            raise ValueError("Substring takes one string for each sample. For a table, choose its column with .on().")
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
        lengths = np.array([len(text) for text in texts])
        owners = np.repeat(np.arange(len(texts)), lengths)
        starts = np.flatnonzero(np.arange(len(codes)) + self.k <= np.cumsum(lengths)[owners])
        keys = np.zeros(len(starts), np.uint64)
        for shift in range(self.k if len(starts) else 0):
            keys = ((keys ^ keys >> np.uint64(31)) + codes[starts + shift]) * _HASH_BASE
        entries = np.ones(len(keys)), (owners[starts], (keys >> np.uint64(2)).astype(np.int64))
        return sp.csr_array(entries, shape=(len(texts), 2**62))


@dataclass(frozen=True, repr=False, kw_only=True)
class _AffineKernel(ProfileKernel):
    hyperparameters = ("coef0", "gamma")

    gamma: float = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        self._require("gamma")
        self._require("coef0", -math.inf)

    def _affine_gradient(self, slope: Any, W: Array, A: Rows, B: Rows | None) -> Array:
        M = W * self._profiled(slope, A, B)
        gamma = self.gamma * np.sum(dense(A) * (M @ (A if B is None else B)))
        return self._collect(gamma=gamma, coef0=self.coef0 * M.sum())


@dataclass(frozen=True, repr=False)
class Polynomial(_AffineKernel):
    """(gamma x . z + coef0) ** degree"""

    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_whole("degree", 0)

    def n_features(self, n_inputs: int) -> int:
        """The width of `features`: the number of monomials."""
        return math.comb(n_inputs + (self.coef0 != 0) + self.degree - 1, self.degree)

    def features(self, X: Any) -> Array:
        """The explicit feature map: monomials, scaled so that their dot product is the kernel."""
        X = dense(as_numbers(X))
        if self.coef0 < 0:
            raise ValueError("With coef0 below 0, the polynomial kernel has no real feature map.")
        if (width := self.n_features(X.shape[1])) * (len(X) + 100) > _MOST_FEATURE_VALUES:
            raise ValueError(f"The feature map has {width:,} columns, too many to build. Use the kernel itself.")
        base = np.column_stack([math.sqrt(self.gamma) * X, np.full((len(X), int(self.coef0 != 0)), self.coef0**0.5)])
        out = np.empty((width, len(X)))
        for line, chosen in zip(out, combinations_with_replacement(range(base.shape[1]), self.degree), strict=True):
            orders = math.factorial(self.degree) // math.prod(math.factorial(chosen.count(k)) for k in set(chosen))
            line[:] = math.sqrt(orders) * base[:, chosen].prod(axis=1)
        return out.T

    def _formula(self) -> Formula:
        return Formula("polynomial", DOT, _power, math.sqrt(self.gamma), self.coef0, self.degree)

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        return self._affine_gradient(_power_slope, W, A, B)


@dataclass(frozen=True, repr=False)
class Sigmoid(_AffineKernel):
    """tanh(gamma x . z + coef0), which is not positive semi-definite for most parameters."""

    def _formula(self) -> Formula:
        return Formula("sigmoid", DOT, _tanh, math.sqrt(self.gamma), self.coef0)

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        return self._affine_gradient(_tanh_slope, W, A, B)


@dataclass(frozen=True, repr=False)
class Constant(ProfileKernel):
    """The same value for every pair. A number times a kernel is a product with this."""

    constant_value: float = 1.0

    hyperparameters = ("constant_value",)

    def __post_init__(self) -> None:
        if np.ndim(self.constant_value) == 0 and np.isreal(self.constant_value) and self.constant_value < 0:
            raise ValueError(f"A negative weight or constant, here {self.constant_value}, can make a kernel invalid.")
        self._require("constant_value")

    def _embed(self, X: Rows) -> Rows:
        return np.zeros((X.shape[0], 1))

    def _formula(self) -> Formula:
        return Formula("constant", DOT, _power, shift=self.constant_value, shape=1)

    def _matrix(self, A: Rows, B: Rows | None, threads: int = 1) -> Array:
        return np.full((A.shape[0], (A if B is None else B).shape[0]), self.constant_value)

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        return self._collect(constant_value=self.constant_value * W.sum())

    def _at_scale(self, X: Rows, variance: float) -> Self:
        return self.replace(constant_value=variance) if len(self.theta) else self


@dataclass(frozen=True, repr=False)
class White(Kernel):
    """Independent noise: `noise_level` between a training sample and itself, and 0 for any other pair."""

    noise_level: float = 1.0

    hyperparameters = ("noise_level",)
    repeatable = False

    def __post_init__(self) -> None:
        self._require("noise_level")

    def bind(self, X: Rows, threads: int) -> Bound:
        """A spike in the distance between the samples' numbers, written as two digits that float32 holds exactly."""
        formula = Formula("white", EXACT_HALF_SQUARE, _spike, shape=self.noise_level, exact_inputs=True)
        numbers = np.column_stack(np.divmod(np.arange(X.shape[0], dtype=float), 2**20))
        return BoundMapped(BoundFormula.of(formula, numbers, threads), lambda rows: np.full((rows.shape[0], 2), -1.0))

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        return self._collect(noise_level=self.noise_level * np.trace(W) if B is None else 0.0)

    def _at_scale(self, X: Rows, variance: float) -> Self:
        return self.replace(noise_level=variance / 10) if len(self.theta) else self
