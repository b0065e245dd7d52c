"""The base of every estimator."""

import dataclasses
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ClassVar, Self, cast, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from mercer._estimator.parameters import RULES, ParameterError, Rule
from mercer._estimator.validation import is_plain
from mercer._runtime.cluster import is_collection
from mercer._runtime.threads import thread_count
from mercer._runtime.types import Rows
from mercer.kernels import Kernel


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def estimator[T](cls: type[T]) -> type[T]:
    """Write the `__init__` that scikit-learn expects from the annotated parameters, inherited ones too."""
    return dataclasses.dataclass(eq=False, repr=False, kw_only=True)(cls)


def fitting[F: Callable[..., Any]](fit: F) -> F:
    """Check the parameters first, and leave the estimator as it was if anything goes wrong."""

    @wraps(fit)
    def careful_fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = self.__dict__.copy()
        try:
            for name, default, rule in _rules_of(self.__class__):
                if (value := getattr(self, name)) is not default and not rule.allows(value):
                    raise ParameterError(
                        f"The {name!r} parameter of {type(self).__name__} must be {rule.wanted}. Got {value!r} instead."
                    )
            self._derived = {}
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(F, careful_fit)


@cache
def _rules_of(cls: Any) -> list[tuple[str, Any, Rule]]:
    rules = RULES | cls._rules
    return [(field.name, field.default, rules[field.name]) for field in dataclasses.fields(cls) if field.name in rules]


@estimator
class Estimator(BaseEstimator):
    """Fitted state is plain arrays. What is quicker to keep than to work out again goes in `_derived`."""

    n_jobs: int | None = None

    _rules: ClassVar[dict[str, Rule]] = {}

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"_derived": {}} if "_derived" in state else state

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. Kernels are immutable, so a name such as `kernel__gamma` replaces the kernel."""
        kernel: Any = params.get("kernel", getattr(self, "kernel", None))
        inner = [name for name in params if name.startswith("kernel__") and isinstance(kernel, Kernel)]
        if inner:
            params["kernel"] = kernel.replace(**{name.removeprefix("kernel__"): params.pop(name) for name in inner})
        super().set_params(**params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_derived" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def _keep[T](self, name: str, derive: Callable[[], T]) -> T:
        self._check_fitted()
        name += getattr(self, "device", "")
        if name not in self._derived:
            self._derived[name] = derive()
        return cast(T, self._derived[name])

    def _samples(self, X: Any, *, reset: bool = False) -> Rows:
        """Finite floats, dense or CSR, with the training features. `as_rows` readies them, or a block, for use."""
        if not reset:
            self._check_fitted()
        if is_plain(X) and "feature_names_in_" not in self.__dict__ and (reset or X.shape[1] == self.n_features_in_):
            if reset:
                self.n_features_in_: int = X.shape[1]
            return X
        if reset and is_collection(X):
            raise TypeError(
                f"{type(self).__name__} needs all its samples in one process, and X is a Dask collection. Call "
                "X.compute() if it fits. ApproxSVC, ApproxSVR, ApproxKernelRidge, LinearSVC and LinearSVR fit on Dask."
            )
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])
