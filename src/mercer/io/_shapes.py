"""A small language for saying what an object's arrays must look like."""

from typing import Any

import numpy as np
import scipy.sparse as sp

Size = int | str
"""A number, or a name that takes the first size it meets and must then meet no other."""

_DTYPES = {"real": ("float64", "float32"), "float64": ("float64",), "integer": ("int64", "int32")}


class Shapes:
    def __init__(self, owner: Any) -> None:
        self.owner = owner
        self.sizes: dict[str, int] = {}

    def require(self, holds: Any, name: str, fault: str) -> None:
        if not holds:
            raise ValueError(f"The parts of a {type(self.owner).__name__} do not fit together: {name} {fault}.")

    def get(self, name: str, kind: Any = object) -> Any:
        self.require(name in vars(self.owner), name, "is missing")
        value = vars(self.owner)[name]
        self.require(isinstance(value, kind), name, f"cannot be a {type(value).__name__}")
        return value

    def each(self, name: str, kind: Any, count: int) -> Any:
        """A list or a tuple of `count` objects of one kind."""
        items = self.get(name, list | tuple)
        fits = len(items) == count and all(isinstance(item, kind) for item in items)
        self.require(fits, name, f"must hold {count} of {kind.__name__}")
        return items

    def shaped(self, name: str, *shape: Size, kind: Any = np.ndarray) -> Any:
        value = self.get(name, kind)
        found = np.shape(value)
        for size, length in zip(shape, found, strict=False):
            if isinstance(size, str):
                self.sizes.setdefault(size, length)
        wanted = tuple(self.sizes.get(size, size) if isinstance(size, str) else size for size in shape)
        self.require(found == wanted, name, f"has the shape {found}, not {wanted}")
        return value

    def numbers(self, name: str, *shape: Size, of: str = "float64", sparse: bool = False) -> Any:
        """Finite numbers. With no shape, a single one."""
        kind: Any = np.ndarray | sp.csr_matrix | sp.csr_array if sparse else np.ndarray
        value = self.shaped(name, *shape, kind=kind if shape else kind | float | np.number)
        values = value.data if sp.issparse(value) else np.asarray(value)
        self.require(values.dtype.name in _DTYPES[of], name, f"cannot be of {values.dtype}")
        self.require(np.isfinite([values.min(initial=0), values.max(initial=0)]).all(), name, "is not finite")
        return value

    def text(self, name: str, count: Size) -> None:
        self.require(all(isinstance(item, str) for item in self.shaped(name, count)), name, "must be text")

    def positions(self, name: str, count: Size, below: int) -> Any:
        values = self.numbers(name, count, of="integer")
        self.require(((values >= 0) & (values < below)).all(), name, f"must lie between 0 and {below - 1}")
        return values

    def features(self) -> None:
        """Give the size "features" its value."""
        self.sizes["features"] = self.count("n_features_in_", 1)
        if "feature_names_in_" in vars(self.owner):
            self.text("feature_names_in_", "features")

    def count(self, name: str, least: int) -> int:
        value = self.get(name, int | np.integer)
        self.require(least <= value < 2**62, name, f"cannot be {value}")
        return int(value)
