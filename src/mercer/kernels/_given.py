"""Kernels that the user supplies in another form: as a matrix, as a function, or as scikit-learn's objects."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer._runtime.types import Rows
from mercer._tiles.source import Bound
from mercer._tiles.stored import BoundMatrix
from mercer.kernels._base import Kernel
from mercer.kernels._distance import RBF, Matern, Periodic, RationalQuadratic
from mercer.kernels._product import Constant, Linear, White

_CHECKED_ROWS = 64
_COUNTERPARTS: dict[str, Any] = {
    "ConstantKernel": Constant,
    "ExpSineSquared": Periodic,
    "Matern": Matern,
    "RationalQuadratic": RationalQuadratic,
    "RBF": RBF,
    "WhiteKernel": White,
}


@dataclass(frozen=True, repr=False)
class Precomputed(Kernel):
    """Each sample is its own line of kernel values. Centres are given as the numbers of training samples."""

    def bind(self, X: Rows, threads: int) -> Bound:
        if X.ndim == 1:
            return BoundMatrix(np.empty((0, 0)), X.astype(np.int64))
        step = len(X) // _CHECKED_ROWS + 1
        lines, columns = X[::step], X[:, ::step].T
        if np.abs(lines - columns).max() > 1e-5 * np.abs(lines).max():
            raise ValueError("A precomputed kernel matrix must be symmetric, and this one is not.")
        return BoundMatrix(X)


@dataclass(frozen=True, repr=False)
class Function(Kernel):
    """`function(A, B)` returns the matrix of kernel values between the samples of A and those of B."""

    function: Callable[[Any, Any], Any]

    numeric = False

    def block(self, A: Rows, B: Rows) -> Any:
        return self.function(A, B)


def from_scikit_learn(kernel: Any, n_features: int) -> Kernel:
    """The same kernel, with the same bounds, from a member of `sklearn.gaussian_process.kernels`."""
    name = type(kernel).__name__ if type(kernel).__module__ == "sklearn.gaussian_process.kernels" else None
    if name in ("Sum", "Product"):
        first, second = (from_scikit_learn(part, n_features) for part in (kernel.k1, kernel.k2))
        return first + second if name == "Sum" else first * second
    if name == "Exponentiation":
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
    if name not in _COUNTERPARTS:
        raise ValueError(f"{type(kernel).__name__} has no counterpart here. Write it as a mercer.kernels.Kernel.")
    params = kernel.get_params()
    converted: Kernel = _COUNTERPARTS[name](**{key: params[key] for key in params if not key.endswith("_bounds")})
    for each in kernel.hyperparameters:
        bounds = {each.name: np.maximum(each.bounds, 1e-300)} if not each.fixed else {}
        converted = converted.fixed(each.name) if each.fixed else converted.bounded(**bounds)
    return converted
