"""From a file's JSON and arrays to a model. Nothing that the file says is trusted."""

import datetime
import decimal
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime.types import Array
from mercer.io._consistency import check
from mercer.io._types import Fields, put_together

_TWISTER_WORDS = 624

_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "decimal": decimal.Decimal,
    "Timestamp": lambda text: import_module("pandas").Timestamp(text),
}
_FROM_ITEMS: dict[str, Callable[[list[Any], Any], Any]] = {
    "tuple": lambda items, shape: tuple(items),
    "dict": lambda items, shape: dict(items),
    "slice": lambda items, shape: slice(*items),
    "range": lambda items, shape: range(*items),
    "objects": lambda items, shape: np.fromiter(items, object, len(items)).reshape(shape),
    "strings": lambda items, shape: np.fromiter(items, object, len(items)).astype("T").reshape(shape),
    "csr_matrix": lambda items, shape: sp.csr_matrix(_checked_rows(shape, *items), tuple(shape)),
    "csr_array": lambda items, shape: sp.csr_array(_checked_rows(shape, *items), tuple(shape)),
    "RandomState": lambda items, shape: _random_state(*items),
    "DataFrame": lambda items, shape: import_module("pandas").DataFrame(items[0], columns=items[1]),
}


def decode(node: Any, arrays: list[Array]) -> Any:
    if isinstance(node, list):
        return [decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    name = node["type"]
    if name in ("array", "scalar"):
        return _array(node["number"], arrays, scalar=name == "scalar")
    if name in _FROM_TEXT:
        return _FROM_TEXT[name](str(node["text"]))
    if name in _FROM_ITEMS:
        return _FROM_ITEMS[name]([decode(item, arrays) for item in node["items"]], node.get("shape"))
    if name == "NA":
        return import_module("pandas").NA
    value = put_together(name, _fields(node.get("params", {}), arrays), _fields(node.get("state", {}), arrays))
    check(name, value)
    return value


def _fields(nodes: Fields, arrays: list[Array]) -> Fields:
    return {key: decode(node, arrays) for key, node in nodes.items()}


def _array(number: Any, arrays: list[Array], *, scalar: bool) -> Any:
    if type(number) is not int or not 0 <= number < len(arrays):
        raise ValueError(f"The model uses array {number!r}, but the file has {len(arrays)}.")
    return arrays[number].reshape(())[()] if scalar else arrays[number]


def _checked_rows(shape: list[int], data: Array, indices: Array, starts: Array) -> tuple[Array, Array, Array]:
    """SciPy's compiled code trusts all this, and its own check passes any `starts` that end at zero."""
    rows, columns = shape
    if not (
        data.dtype.kind in "biuf"
        and indices.dtype.kind == starts.dtype.kind == "i"
        and starts.shape == (rows + 1,)
        and starts[0] == 0
        and (starts[:-1] <= starts[1:]).all()
        and data.shape == indices.shape == (starts[-1],)
        and ((indices >= 0) & (indices < columns)).all()
    ):
        raise ValueError(f"The indices of a sparse matrix do not fit its shape {shape} and its {data.size} values.")
    # SciPy sorts indices in place, which must not reach another use of the same array.
    return data.copy(), indices.copy(), starts.copy()


def _random_state(key: Array, position: int, has_gauss: int, gauss: float) -> np.random.RandomState:
    """NumPy reads at any `position`, and with a key of zeros some draws never end."""
    if key.shape != (_TWISTER_WORDS,) or key.dtype != np.uint32 or not key[1:].any() or not 0 <= position <= len(key):
        raise ValueError("A RandomState has a state that the Mersenne Twister cannot be in.")
    rng = np.random.RandomState(0)
    rng.set_state(("MT19937", key, position, has_gauss, gauss))
    return rng
