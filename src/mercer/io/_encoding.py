"""From a model to JSON and a list of arrays. `_decoding` goes back."""

import datetime
import decimal
import math
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime.types import Array
from mercer.io._consistency import check
from mercer.io._container import is_storable
from mercer.io._types import Fields, name_of, taken_apart

_DEEPEST = 200  # well within Python's recursion limit, so that what is saved can be loaded
_AS_TEXT = {float: "float", datetime.date: "date", datetime.datetime: "datetime", decimal.Decimal: "decimal"}


class Encoder:
    """Each value comes with its `path` from the model, by which a refusal names it."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any, path: tuple[str, ...]) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if len(path) > _DEEPEST:
            raise ValueError(f"Cannot save {''.join(path[:4])}...: it contains itself, or nests over {_DEEPEST} deep.")
        if kind is list:
            return self._items(value, path)
        if name := name_of(kind):
            params, state = taken_apart(name, value)
            node: Fields = {"type": name, "params": self._fields(params, path)}
            node |= {"state": self._fields(state, path)} if state else {}
            check(name, value)  # better no file than one that `load` would refuse
            return node
        found = self._builtin(value, path) or self._numeric(value, path) or self._from_pandas(value, path)
        if found is None:
            raise ValueError(
                f"Cannot save {''.join(path)}, which is {_described(value)}. A model file holds data and no code: "
                "mercer's own estimators and kernels, and scikit-learn's pipelines, scalers, splitters and kernels."
            )
        return found

    def _items(self, values: Iterable[Any], path: tuple[str, ...]) -> list[Any]:
        return [self.encode(value, (*path, f"[{position}]")) for position, value in enumerate(values)]

    def _fields(self, fields: Fields, path: tuple[str, ...]) -> Fields:
        return {key: self.encode(value, (*path, f".{key}")) for key, value in fields.items()}

    def _builtin(self, value: Any, path: tuple[str, ...]) -> Fields | None:
        kind = type(value)
        if kind in _AS_TEXT:
            return {"type": _AS_TEXT[kind], "text": str(value)}
        if kind is bytes:
            return {"type": "bytes", "text": value.hex()}
        if kind is tuple:
            return {"type": "tuple", "items": self._items(value, path)}
        if kind in (slice, range):
            return {"type": kind.__name__, "items": self._items((value.start, value.stop, value.step), path)}
        if isinstance(value, dict):
            pairs = [[self.encode(part, (*path, f"[{pair[0]!r}]")) for part in pair] for pair in value.items()]
            return {"type": "dict", "items": pairs}
        return None

    def _numeric(self, value: Any, path: tuple[str, ...]) -> Fields | None:
        if type(value) is np.random.RandomState and value.get_state(legacy=False)["bit_generator"] == "MT19937":
            return {"type": "RandomState", "items": self._items(list(value.get_state())[1:], path)}
        if sp.issparse(value):
            rows = value.tocsr()
            parts = self._items((rows.data, rows.indices, rows.indptr), path)
            kind = "csr_matrix" if sp.isspmatrix(rows) else "csr_array"
            return {"type": kind, "shape": [int(n) for n in rows.shape], "items": parts}
        if not isinstance(value, np.ndarray | np.generic) or isinstance(value, np.ma.MaskedArray):
            return None
        array = np.asarray(value)
        if array.dtype.kind in "OT":
            kind = "objects" if array.dtype.kind == "O" else "strings"
            return {"type": kind, "shape": array.shape, "items": self._items(array.flat, path)}
        if not is_storable(array.dtype):
            return None
        if id(array) not in self._numbers:
            self._numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"type": "array" if isinstance(value, np.ndarray) else "scalar", "number": self._numbers[id(array)]}

    def _from_pandas(self, value: Any, path: tuple[str, ...]) -> Any:
        """Parameters may be columns or tables, and samples that are objects may hold any cell of a table."""
        pd = sys.modules.get("pandas")
        if pd is None:
            return None
        if value is pd.NA or value is pd.NaT:
            return {"type": "NA"} if value is pd.NA else {"type": "Timestamp", "text": "NaT"}
        if isinstance(value, pd.Timestamp):
            return {"type": "Timestamp", "text": value.isoformat()}
        if isinstance(value, pd.Series | pd.Index):
            return self.encode(value.to_numpy(), path)
        if isinstance(value, pd.DataFrame):
            return {"type": "DataFrame", "items": self._items((value.to_numpy(), list(value.columns)), path)}
        return None


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"a {type(value).__name__} of {value.dtype}"
    if callable(value) and hasattr(value, "__name__"):
        return f"the {'class' if isinstance(value, type) else 'function'} {value.__name__}"
    return f"an object of the class {type(value).__module__}.{type(value).__qualname__}"
