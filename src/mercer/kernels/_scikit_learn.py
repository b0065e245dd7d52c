"""scikit-learn's kernel objects: converted where mercer has the same kernel, and otherwise called as they are."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mercer._runtime.types import Array, Rows
from mercer._tiles.foreign import Blockwise, BoundFunction, ForeignSource
from mercer._tiles.source import Bound, Source
from mercer.kernels._base import Kernel
from mercer.kernels._distance import RBF, Matern, Periodic, RationalQuadratic
from mercer.kernels._product import Constant, Linear, White
from mercer.kernels._samples import dense

_COUNTERPARTS: dict[str, Any] = {
    "ConstantKernel": Constant,
    "ExpSineSquared": Periodic,
    "Matern": Matern,
    "RationalQuadratic": RationalQuadratic,
    "RBF": RBF,
    "WhiteKernel": White,
}


@dataclass(frozen=True, repr=False)
class Borrowed(Kernel):
    """A scikit-learn kernel with no counterpart here, such as a user's subclass. `original` has the parameters."""

    original: Any

    repeatable = False

    def __repr__(self) -> str:
        return repr(self.original)

    @property
    def numeric(self) -> bool:
        return bool(self.original.requires_vector_input)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self.original.get_params(deep))

    def replace(self, **params: Any) -> Self:
        params |= {name: np.array(params[name]) for name, old, _ in self._tuned() if name in params and np.ndim(old)}
        return type(self)(deepcopy(self.original).set_params(**params))

    def fixed(self, *names: str) -> Self:
        return self._limited(dict.fromkeys(names or [name for name, _, _ in self._tuned()]))

    def block(self, A: Rows, B: Rows) -> Any:
        return self.original(dense(A), dense(B))

    def bind(self, X: Rows, threads: int) -> Bound:
        return _BoundBorrowed(self, X)

    def _tuned(self) -> Iterator[tuple[str, Any, Any]]:
        params = self.get_params()
        return ((each.name, params[each.name], each.bounds) for each in self.original.hyperparameters if not each.fixed)

    def _limited(self, limits: dict[str, Any]) -> Self:
        bounds = {name: "fixed" if pairs is None else np.reshape(pairs, (-1, 2)) for name, pairs in limits.items()}
        return self.replace(**{f"{name}_bounds": value for name, value in bounds.items()})

    def _gradient(self, W: Array, A: Rows, B: Rows | None) -> Array:
        """scikit-learn's kernels know their gradient only for a set against itself."""
        if B is not None or not len(self.theta):
            return super()._gradient(W, A, B)
        return np.asarray(np.einsum("ij,ijk", W, self.original(dense(A), eval_gradient=True)[1]))


class _BoundBorrowed(BoundFunction):
    """A sample's value with itself comes from `kernel(X)`, which may hold noise that `kernel(X, X)` does not."""

    def __init__(self, kernel: Borrowed, X: Rows) -> None:
        super().__init__(kernel._checked_block, X)
        self.original = kernel.original

    def source(self, rows: Bound, real: Any, threads: int) -> Source:
        return ForeignSource(Blockwise(self._among), real) if rows is self else super().source(rows, real, threads)

    def _among(self, centres: Array, rows: Array) -> Array:
        if np.array_equal(centres, rows):
            return np.asarray(self.original(dense(self.X[rows])))
        values = self.function(self.X[centres], self.X[rows])
        lines, columns = np.nonzero(centres[:, None] == rows)
        if len(lines):
            values[lines, columns] = self.original(dense(self.X[rows[columns]])).diagonal()
        return values


def from_scikit_learn(kernel: Any, n_features: int) -> Kernel:
    """The same kernel, with the same bounds, from an instance of `sklearn.gaussian_process.kernels.Kernel`."""
    name = type(kernel).__name__ if type(kernel).__module__ == "sklearn.gaussian_process.kernels" else None
    if name in ("Sum", "Product"):
        first, second = (from_scikit_learn(part, n_features) for part in (kernel.k1, kernel.k2))
        return first + second if name == "Sum" else first * second
    if name == "Exponentiation" and kernel.exponent >= 0 and kernel.exponent % 1 == 0:
        return from_scikit_learn(kernel.kernel, n_features).__pow__(kernel.exponent)
    if name == "DotProduct":
        bounds = kernel.sigma_0_bounds
        offset = Constant(kernel.sigma_0**2)
        return (
            offset.fixed() if isinstance(bounds, str) else offset.bounded(constant_value=np.square(bounds))
        ) + Linear()
    if name == "ExpSineSquared" and n_features > 1:
        raise ValueError(
            "ExpSineSquared is not a valid kernel on more than one feature. Use mercer.kernels.Periodic, which is a "
            "product over the features, and choose them with .on()."
        )
    if name == "CompoundKernel":
        raise ValueError("The kernel cannot be a CompoundKernel, which is a list of kernels. Pass one of them.")
    if name not in _COUNTERPARTS:
        return Borrowed(deepcopy(kernel))
    params = kernel.get_params()
    converted: Kernel = _COUNTERPARTS[name](**{key: params[key] for key in params if not key.endswith("_bounds")})
    for each in kernel.hyperparameters:
        bounds = {each.name: np.maximum(each.bounds, 1e-300)} if not each.fixed else {}
        converted = converted.fixed(each.name) if each.fixed else converted.bounded(**bounds)
    return converted
