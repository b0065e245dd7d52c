"""A kernel's parameters: by name, and as the vector of logarithms that an optimiser moves."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from mercer._runtime.types import Array

_USUAL_BOUNDS = 1e-5, 1e5


@dataclass(frozen=True, repr=False)
class Parameterised:
    limits: tuple[tuple[str, Any], ...] = field(default=(), kw_only=True, repr=False)
    """What `bounded` and `fixed` have set."""

    hyperparameters: ClassVar[tuple[str, ...]] = ()
    """The positive, continuous parameters, which a Gaussian process may tune."""

    def __repr__(self) -> str:
        shown = (f"{name}={_brief(value)}" for name, value in self.get_params(False).items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_clone__(self) -> Self:
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name; with `deep`, those of the parts too, as in `k1__gamma`."""
        params = {each.name: getattr(self, each.name) for each in dataclasses.fields(self) if each.name != "limits"}
        for name, part in self._parts().items() if deep else ():
            params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def replace(self, **params: Any) -> Self:
        """A copy with other values for some of the names in `get_params`."""
        own = {name: value for name, value in params.items() if "__" not in name}
        if unknown := [name for name in params if name.partition("__")[0] not in self.get_params(False)]:
            raise ValueError(f"{self!r} has no parameter {unknown[0]!r}. It has {sorted(self.get_params())}.")
        for key in params.keys() - own.keys():
            name, _, rest = key.partition("__")
            own[name] = own.get(name, getattr(self, name)).replace(**{rest: params[key]})
        return dataclasses.replace(self, **own)

    def bounded(self, **bounds: Any) -> Self:
        """A copy whose named hyperparameters are tuned between (low, high), or a pair for each feature."""
        for name, pairs in bounds.items():
            low, high = np.reshape(pairs, (-1, 2)).T
            if not np.all((low > 0) & (low <= high)):
                raise ValueError(f"The bounds of {name} must be (low, high) with 0 < low <= high, not {pairs}.")
        return self._limited({name: tuple(np.ravel(pairs).astype(float).tolist()) for name, pairs in bounds.items()})

    def fixed(self, *names: str) -> Self:
        """A copy whose named hyperparameters are not tuned. With no names, none is, in any of its parts."""
        if names:
            return self._limited(dict.fromkeys(names))
        return self._with_parts(lambda part: part.fixed())._limited(dict.fromkeys(self.hyperparameters))

    @property
    def theta(self) -> Array:
        """The logarithms of the hyperparameters that are tuned."""
        return np.array([entry for _, value, _ in self._tuned() for entry in np.log(np.ravel(value))])

    @property
    def bounds(self) -> Array:
        """The least and the greatest value of each entry of `theta`."""
        pairs = [np.broadcast_to(np.reshape(pair, (-1, 2)), (np.size(value), 2)) for _, value, pair in self._tuned()]
        return np.asarray(np.log(np.concatenate([np.empty((0, 2)), *pairs])))

    def with_theta(self, theta: Any) -> Self:
        """A copy with this `theta`."""
        if np.shape(theta) != self.theta.shape:
            raise ValueError(f"theta must have {len(self.theta)} entries for {self!r}, not shape {np.shape(theta)}.")
        values = iter(np.exp(theta).tolist())
        return self.replace(
            **{
                name: tuple(next(values) for _ in old) if np.ndim(old) else next(values)
                for name, old, _ in self._tuned()
            }
        )

    def _tuned(self) -> Iterator[tuple[str, Any, Any]]:
        """The full name, value and bounds of each hyperparameter that is tuned, the parts' first."""
        for prefix, part in self._parts().items():
            yield from ((f"{prefix}__{name}", value, pair) for name, value, pair in part._tuned())
        limits = dict(self.limits)
        for name in self.hyperparameters:
            value = getattr(self, name)
            if value is not None and np.min(value) > 0 and limits.get(name, ()) is not None:
                usual = min(_USUAL_BOUNDS[0], np.min(value)), max(_USUAL_BOUNDS[1], np.max(value))
                yield name, value, limits.get(name, usual)

    def _parts(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Parameterised)}

    def _with_parts(self, change: Callable[[Any], Any]) -> Self:
        parts = self._parts()
        return dataclasses.replace(self, **{name: change(part) for name, part in parts.items()}) if parts else self

    def _limited(self, limits: dict[str, Any]) -> Self:
        if unknown := limits.keys() - set(self.hyperparameters):
            raise ValueError(f"{self!r} has no hyperparameter {min(unknown)!r}. It has {list(self.hyperparameters)}.")
        return dataclasses.replace(self, limits=tuple(sorted((dict(self.limits) | limits).items())))

    def _require(self, name: str, least: float = 0.0, *, strict: bool = False, each: bool = False) -> None:
        """Check that a parameter is a finite number or, if `each`, perhaps one for each feature; and freeze it."""
        value = getattr(self, name)
        if type(value) is float and least < value < np.inf:
            return
        values = np.asarray(value)
        if not (
            values.dtype.kind in "iuf"
            and values.size
            and values.ndim <= each
            and np.all(np.isfinite(values) & (values > least if strict else values >= least))
        ):
            limit = "" if least == -np.inf else f" {'above' if strict else 'of at least'} {least:g}"
            raise ValueError(f"The {name} of {type(self).__name__} must be a finite number{limit}, not {value!r}.")
        object.__setattr__(
            self, name, tuple(values.astype(float).tolist()) if values.size > 1 else float(values.item())
        )

    def _require_whole(self, name: str, least: int) -> None:
        value = getattr(self, name)
        if not (np.isreal(value) and np.ndim(value) == 0 and least <= value < 2**31 and value == int(value)):
            raise ValueError(
                f"The {name} of {type(self).__name__} must be an integer of at least {least}, not {value!r}."
            )
        object.__setattr__(self, name, int(value))


def _brief(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_brief, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else getattr(value, "__name__", None) or repr(value)
