"""What every kernel can do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from numbers import Real
from typing import Any, Self

import numpy as np

from mercer._runtime.threads import thread_count
from mercer._runtime.types import Array, Rows
from mercer._tiles.bound import BoundFormula
from mercer._tiles.composite import BoundMapped
from mercer._tiles.foreign import BoundFunction
from mercer._tiles.formula import Formula
from mercer._tiles.source import Bound
from mercer.kernels._parameters import Parameterised
from mercer.kernels._samples import as_numbers, as_objects, dense

_DIFFERENCE_STEP = 1e-5


def _algebra() -> Any:
    return import_module("mercer.kernels._algebra")


@dataclass(frozen=True, repr=False)
class Kernel(Parameterised):
    """A similarity K(x, z) between samples. A kernel of your own is a frozen dataclass that defines `block`."""

    __array_ufunc__ = None  # so that a NumPy number times a kernel is a kernel

    def block(self, A: Rows, B: Rows) -> Any:
        """The matrix of K(a, b) for each sample of `A` and of `B`. Only your own kernels need define it."""
        raise NotImplementedError(f"{type(self).__name__} must define block(A, B).")

    def __call__(self, A: Any, B: Any = None) -> Array:
        """The float64 matrix of K(a, b) for each sample of `A` and of `B`, or of `A` again."""
        kernel, A, B = self._checked(A, B)
        return kernel._matrix(A, B, thread_count(None))

    def diagonal(self, X: Any) -> Array:
        """The diagonal of `self(X)`."""
        kernel, X, _ = self._checked(X, None)
        return kernel.bind(X, 1).diagonal()

    def gradient(self, W: Any, A: Any, B: Any = None) -> Array:
        """The gradient of `sum(W * self(A, B))` with respect to `theta`."""
        kernel, A, B = self._checked(A, B)
        return kernel._gradient(np.asarray(W, float), A, B)

    def __add__(self, other: Kernel | float) -> Kernel:
        return self._join("Sum", self, other)

    def __radd__(self, other: float) -> Kernel:
        return self if other == 0 else self._join("Sum", other, self)

    def __mul__(self, other: Kernel | float) -> Kernel:
        return self._join("Product", self, other)

    def __rmul__(self, other: float) -> Kernel:
        return self._join("Product", other, self)

    def __truediv__(self, other: float) -> Kernel:
        if isinstance(other, Kernel):
            raise ValueError("A quotient of kernels need not be a valid kernel, so it is refused.")
        return 1 / other * self

    def __sub__(self, other: Any = None) -> Kernel:
        raise ValueError("A negative or a difference of kernels need not be a valid kernel, so it is refused.")

    __rsub__ = __neg__ = __sub__

    def __pow__(self, exponent: int) -> Kernel:
        return self._wrap("Power", exponent)

    def exp(self) -> Kernel:
        """exp(K(x, z))"""
        return self._wrap("Exp")

    def normalized(self) -> Kernel:
        """K(x, z) / sqrt(K(x, x) K(z, z)), or 0 where that is 0 / 0."""
        return self._wrap("Normalized")

    def weighted(self, function: Callable[[Any], Any]) -> Kernel:
        """f(x) K(x, z) f(z). The function takes many samples and returns a number for each."""
        return self._wrap("Weighted", function)

    def on(self, columns: int | str | slice | Sequence[int] | Sequence[str]) -> Kernel:
        """This kernel on some of the columns, by position, by mask or by their names in a data frame."""
        return self._wrap("Columns", columns)

    @property
    def numeric(self) -> bool:
        """Whether every column of a sample must be a number."""
        return all(part.numeric for part in self._parts().values())

    @property
    def repeatable(self) -> bool:
        """Whether a training sample and its copy have the same values. With white noise they do not."""
        return all(part.repeatable for part in self._parts().values())

    def bind(self, X: Rows, threads: int) -> Bound:
        """Tie the kernel to validated samples."""
        return BoundFunction(self._checked_block, X)

    def _for_features(self, names: Sequence[str] | None) -> Self:
        """With positions in place of the names of columns."""
        return self._with_parts(lambda part: part._for_features(names))

    def _at_scale(self, X: Rows, variance: float) -> Self:
        """With hyperparameters at the scale of these samples, and of a target with this variance."""
        return self._with_parts(lambda part: part._at_scale(X, variance))

    def _matrix(self, A: Rows, B: Rows | None, threads: int = 1) -> Array:
        centres = self.bind(A, threads)
        rows = centres if B is None else centres.to(B, np.float64, threads)
        return centres.source(rows, np.float64, threads).block(np.arange(centres.size), np.arange(rows.size))

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        """By central differences, for kernels that know no better."""

        def total(step: Array) -> float:
            return float(np.einsum("ij,ij", W, self.with_theta(self.theta + step)._matrix(A, B)))

        steps = _DIFFERENCE_STEP * np.eye(len(self.theta))
        return np.array([(total(step) - total(-step)) / (2 * _DIFFERENCE_STEP) for step in steps])

    def _collect(self, **gradients: Any) -> Array:
        """Lay out as in `theta`. A hyperparameter that all features share gets the sum of theirs."""
        tuned = [gradients[name] if np.ndim(value) else [np.sum(gradients[name])] for name, value, _ in self._tuned()]
        return np.concatenate([[], *tuned])

    def _checked(self, A: Any, B: Any) -> tuple[Self, Rows, Rows]:
        def samples(X: Any) -> Rows:
            objects = None if self.numeric else as_objects(X)
            return as_numbers(X) if objects is None else objects

        names, others = (list(X.columns) if hasattr(X, "columns") else None for X in (A, B))
        A, B = samples(A), None if B is None else samples(B)
        if B is not None and (A.shape[1:] != B.shape[1:] or (names and others and names != others)):
            raise ValueError(
                f"A and B must have the same features, but have {names or A.shape} and {others or B.shape}."
            )
        return self._for_features(names), A, B

    def _checked_block(self, A: Rows, B: Rows) -> Array:
        values = dense(self.block(A, B)).astype(np.float64, copy=False)
        if values.shape != (wanted := (A.shape[0], B.shape[0])):
            raise ValueError(
                f"The kernel {self!r} must return a matrix with a value for each pair of samples, here of shape "
                f"{wanted}, but it returned shape {values.shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError(f"The kernel {self!r} returned NaN or infinity.")
        return values

    def _wrap(self, rule: str, *args: Any) -> Kernel:
        wrapped: Kernel = getattr(_algebra(), rule)(self, *args)
        return wrapped

    @staticmethod
    def _join(rule: str, *sides: Any) -> Kernel:
        if not all(isinstance(side, Kernel | Real) for side in sides):
            return NotImplemented  # type: ignore[no-any-return]
        first, second = (side if isinstance(side, Kernel) else _algebra().Constant(side) for side in sides)
        return first._wrap(rule, second)


@dataclass(frozen=True, repr=False)
class ProfileKernel(Kernel):
    """A scalar profile of a distance or of a dot product, between samples that `_embed` may first transform."""

    def _formula(self) -> Formula:
        raise NotImplementedError

    def _embed(self, X: Rows) -> Rows:
        return X

    def bind(self, X: Rows, threads: int) -> Bound:
        if type(self)._embed is ProfileKernel._embed:
            return BoundFormula.of(self._formula(), X, threads)
        return BoundMapped(BoundFormula.of(self._formula(), self._embed(X), threads), self._embed)

    def _profiled(self, profile: Callable[[Any, float], Any], A: Rows, B: Rows | None, threads: int = 1) -> Array:
        """The matrix that another profile, such as this one's slope, gives."""
        return _Raw(replace(self._formula(), profile=profile))._matrix(A, B, threads)


@dataclass(frozen=True, repr=False)
class _Raw(ProfileKernel):
    formula: Formula

    def _formula(self) -> Formula:
        return self.formula
