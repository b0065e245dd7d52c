"""Models in files.

Names load on first use, so that opening a saved model does not import the table readers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mercer.io._libsvm import read_libsvm_model, write_libsvm_model
    from mercer.io._saving import load, read_metadata, save

__all__ = ["load", "read_libsvm_model", "read_metadata", "save", "write_libsvm_model"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'mercer.io' has no attribute {name!r}")
    return getattr(import_module("mercer.io._libsvm" if "libsvm" in name else "mercer.io._saving"), name)


def __dir__() -> list[str]:
    return __all__
