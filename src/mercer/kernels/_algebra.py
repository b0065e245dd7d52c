"""The rules that make a valid kernel from valid kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mercer._runtime.compiler import inlined
from mercer._runtime.elementary import LOG2_E, exp2, power
from mercer._runtime.types import Array, Rows
from mercer._tiles.composite import BoundComposite, BoundMapped
from mercer._tiles.source import Bound
from mercer.kernels._base import Kernel
from mercer.kernels._product import Constant, Linear, White
from mercer.kernels._samples import as_numbers, as_rows, dense

_DIAGONAL_BLOCK = 128


@inlined
def _add(x: Any, y: Any, shape: float) -> Any:
    return x + y


@inlined
def _multiply(x: Any, y: Any, shape: float) -> Any:
    return x * y


@inlined
def _scale(x: Any, y: Any, factor: float) -> Any:
    return x * factor


@inlined
def _raise(x: Any, y: Any, exponent: float) -> Any:
    return power(x, exponent)


@inlined
def _exp(x: Any, y: Any, shape: float) -> Any:
    return exp2(x * LOG2_E)


def _bound(kernel: Kernel, X: Rows, threads: int) -> Bound:
    """Where one part takes text and another numbers, the samples arrive as objects."""
    if X.dtype.kind == "O" and kernel.numeric and not isinstance(kernel, Constant | White):
        return BoundMapped(kernel.bind(as_numbers(X), threads), as_numbers)
    return kernel.bind(X, threads)


def _tight(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, Sum | Product | Power) else repr(kernel)


@dataclass(frozen=True, repr=False)
class Sum(Kernel):
    k1: Kernel
    k2: Kernel

    def __repr__(self) -> str:
        return f"{self.k1!r} + {self.k2!r}"

    def bind(self, X: Rows, threads: int) -> Bound:
        return BoundComposite("sum", _add, 0, [_bound(self.k1, X, threads), _bound(self.k2, X, threads)])

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        return np.concatenate([self.k1._gradient(W, A, B), self.k2._gradient(W, A, B)])


@dataclass(frozen=True, repr=False)
class Product(Kernel):
    k1: Kernel
    k2: Kernel

    def __repr__(self) -> str:
        def factor(kernel: Kernel) -> str:
            if isinstance(kernel, Constant):
                return f"{kernel.constant_value:.4g}"
            return _tight(kernel) if isinstance(kernel, Sum) else repr(kernel)

        return f"{factor(self.k1)} * {factor(self.k2)}"

    def bind(self, X: Rows, threads: int) -> Bound:
        for first, second in ((self.k1, self.k2), (self.k2, self.k1)):
            if isinstance(first, Constant):
                return BoundComposite("product", _scale, first.constant_value, [_bound(second, X, threads)])
        return BoundComposite("product", _multiply, 0, [_bound(self.k1, X, threads), _bound(self.k2, X, threads)])

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        def part(kernel: Kernel, other: Kernel) -> Array:
            if isinstance(other, Constant):
                return other.constant_value * kernel._gradient(W, A, B)
            return kernel._gradient(W * other._matrix(A, B), A, B) if len(kernel.theta) else np.empty(0)

        return np.concatenate([part(self.k1, self.k2), part(self.k2, self.k1)])


@dataclass(frozen=True, repr=False)
class Power(Kernel):
    kernel: Kernel
    exponent: int

    def __post_init__(self) -> None:
        self._require_whole("exponent", 0)

    def __repr__(self) -> str:
        return f"{_tight(self.kernel)} ** {self.exponent}"

    def bind(self, X: Rows, threads: int) -> Bound:
        return BoundComposite("power", _raise, self.exponent, [self.kernel.bind(X, threads)])

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        slopes = self.exponent * self.kernel._matrix(A, B) ** max(self.exponent - 1, 0)
        return self.kernel._gradient(W * slopes, A, B)


@dataclass(frozen=True, repr=False)
class Exp(Kernel):
    kernel: Kernel

    def __repr__(self) -> str:
        return f"{_tight(self.kernel)}.exp()"

    def bind(self, X: Rows, threads: int) -> Bound:
        return BoundComposite("exponential", _exp, 0, [self.kernel.bind(X, threads)])

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        return self.kernel._gradient(W * self._matrix(A, B), A, B)

    def _at_scale(self, X: Rows, variance: float) -> Self:
        return super()._at_scale(X, 1.0)


@dataclass(frozen=True, repr=False)
class _Rescaled(Kernel):
    """f(x) K(x, z) f(z): a product with the linear kernel on the one feature f."""

    kernel: Kernel

    def _factors(self, X: Rows) -> Array:
        raise NotImplementedError

    def bind(self, X: Rows, threads: int) -> Bound:
        outer = BoundMapped(Linear().bind(self._factors(X), threads), self._factors)
        return BoundComposite("weighted", _multiply, 0, [self.kernel.bind(X, threads), outer])

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        return self.kernel._gradient(W * self._factors(A) * self._factors(A if B is None else B).T, A, B)


@dataclass(frozen=True, repr=False)
class Weighted(_Rescaled):
    function: Callable[[Any], Any]

    def __repr__(self) -> str:
        return f"{_tight(self.kernel)}.weighted({getattr(self.function, '__name__', self.function)})"

    def _factors(self, X: Rows) -> Array:
        factors = dense(self.function(X)).astype(np.float64).reshape(-1, 1)
        if len(factors) != X.shape[0] or not np.isfinite(factors).all():
            raise ValueError(f"The function in {self!r} must return one finite number for each sample.")
        return factors


@dataclass(frozen=True, repr=False)
class Normalized(_Rescaled):
    def __repr__(self) -> str:
        return f"{_tight(self.kernel)}.normalized()"

    def _factors(self, X: Rows) -> Array:
        diagonal = self.kernel.bind(X, 1).diagonal()[:, None]
        if diagonal.min() < 0:
            raise ValueError(f"{self.kernel!r} is negative between a sample and itself, so it cannot be normalised.")
        return np.asarray((diagonal > 0) / np.sqrt(np.where(diagonal > 0, diagonal, 1)))

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        M, total = W * self._matrix(A, B), super()._gradient(W, A, B)
        for X, sums in ((A, M.sum(axis=1)), (A if B is None else B, M.sum(axis=0))):
            pull = sums * self._factors(X)[:, 0] ** 2 / 2
            for first in range(0, X.shape[0], _DIAGONAL_BLOCK):
                part = slice(first, first + _DIAGONAL_BLOCK)
                total -= self.kernel._gradient(np.diag(pull[part]), X[part], None)
        return total


@dataclass(frozen=True, repr=False)
class Columns(Kernel):
    kernel: Kernel
    columns: Any

    numeric = False

    def __post_init__(self) -> None:
        if not isinstance(self.columns, slice):
            columns = np.ravel(self.columns)
            columns = np.flatnonzero(columns) if columns.dtype.kind == "b" else columns
            if not len(columns) or columns.dtype.kind not in "iuUO":
                raise ValueError(f"on() needs the positions or the names of some columns, not {self.columns!r}.")
            object.__setattr__(self, "columns", tuple(columns.tolist()))

    def __repr__(self) -> str:
        return f"{_tight(self.kernel)}.on({self.columns if isinstance(self.columns, slice) else list(self.columns)})"

    def bind(self, X: Rows, threads: int) -> Bound:
        return BoundMapped(self.kernel.bind(self._take(X), threads), self._take)

    def _take(self, X: Rows) -> Rows:
        X = X[:, None] if X.ndim == 1 else X
        try:
            part = X[:, self.columns if isinstance(self.columns, slice) else list(self.columns)]
        except IndexError:
            raise ValueError(f"{self!r} asks for a column that X, with its {X.shape[1]}, does not have.") from None
        return (
            as_numbers(part) if self.kernel.numeric and (part.dtype.kind == "O" or not part.shape[1]) else as_rows(part)
        )

    def _for_features(self, names: Sequence[str] | None) -> Self:
        columns = self.columns
        if not isinstance(columns, slice) and isinstance(columns[0], str):
            positions = {name: position for position, name in enumerate(() if names is None else names)}
            if missing := [name for name in columns if name not in positions]:
                given = "X is not a data frame with named columns" if names is None else f"X has only {list(names)}"
                raise ValueError(f"The kernel asks for the column {missing[0]!r}, but {given}.")
            columns = tuple(positions[name] for name in columns)
        kept = None if names is None else self._names(names, columns)
        return replace(self, kernel=self.kernel._for_features(kept), columns=columns)

    def _names(self, names: Sequence[str], columns: Any) -> list[str]:
        if isinstance(columns, slice):
            return list(names[columns])
        return [names[column] for column in columns if -len(names) <= column < len(names)]

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        return self.kernel._gradient(W, self._take(A), None if B is None else self._take(B))

    def _at_scale(self, X: Rows, variance: float) -> Self:
        return super()._at_scale(self._take(X), variance)
