"""A DataFrame's column as the values that it stands for, whichever reader or program made it."""

import numpy as np
import pandas as pd
from pandas.api import types

from mercer.tables._interpreter import Interpreter
from mercer.tables._libsvm import is_sparse_column
from mercer.tables._notation import AS_WRITTEN, Notation
from mercer.tables._options import Options


def interpreted(column: pd.Series, kind: str | None, written: Notation | None) -> tuple[pd.Series, Notation]:
    """A training column's values and notation. Text that no reader of ours has seen may hold numbers or dates."""
    column = _plain(column)
    held = _held(column)
    if held != "text":
        return column, written if written and written.kind == held else Notation(held)
    if kind in ("number", "date"):
        return _read(column, Notation(kind))
    if written and written.kind == "text":
        return column, written
    if kind or is_sparse_column(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return column, AS_WRITTEN
    try:
        return _read(column, None)
    except ValueError as error:
        raise ValueError(f"{error} That is for read_table. The encoder takes the column's kind in columns=.") from None


def conformed(column: pd.Series, kind: str, notation: Notation) -> pd.Series:
    """A column as the kind of values that it had in training."""
    if is_sparse_column(column) != (kind == "sparse"):
        what = "must hold" if kind == "sparse" else f"cannot be read as {kind}: it holds"
        raise ValueError(f"Column {column.name!r} {what} the features of a LIBSVM file.")
    if kind == "sparse":
        return column
    column = _plain(column)
    held = _held(column)
    if held == notation.kind != "text" or (held, notation.kind) == ("flag", "number"):
        return column
    if held == "number":
        column = column.map(lambda value: np.format_float_positional(value, trim="-"), na_action="ignore")
    return _read(column, notation)[0]


def _plain(column: pd.Series) -> pd.Series:
    """With one of the dtypes that the encoder knows."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {column.name!r}.")
    if column.dtype.kind == "M" and isinstance(column.dtype, pd.ArrowDtype):
        return pd.to_datetime(column.astype("str"), utc=True, format="ISO8601")
    if column.dtype != object or is_sparse_column(column):
        return column
    if types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal"):
        return pd.to_numeric(column)
    return column.astype("str")


def _held(column: pd.Series) -> str:
    return {"M": "date", "b": "flag", "i": "number", "u": "number", "f": "number"}.get(column.dtype.kind, "text")


def _read(column: pd.Series, notation: Notation | None) -> tuple[pd.Series, Notation]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return conformed(column.astype(object), "category", notation or AS_WRITTEN), notation or AS_WRITTEN
    known = {column.name: notation} if notation else {}
    # With no separator to go by, 1.234 is as in training, or else has a decimal point.
    interpreter = Interpreter(Options(), known, separator="")
    values = interpreter.read(column.astype("str").to_frame(column.name))[column.name]
    return values, interpreter.notations.get(column.name, notation or Notation("text"))
