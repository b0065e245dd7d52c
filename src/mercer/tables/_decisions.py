"""What the encoder takes a column for, and why."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from mercer.tables._codes import IDEOGRAPHS, category_keys
from mercer.tables._dates import is_date
from mercer.tables._libsvm import is_sparse_column

KINDS = "number", "category", "date", "text", "sparse", "drop"
_FEW = 20
_MANY = 100
_SAMPLE = 1000
_FEWEST_WORDS = 2.5
_WORD = re.compile(rf"[{IDEOGRAPHS}]|[^\s{IDEOGRAPHS}]+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(row|user|customer|item|order)id$)|[a-z]I[dD]$")
_SERIAL_NAME = re.compile(r"^(index|row|#|unnamed: \d+)$|(^|[\W_])(no|nr|number|key|code)\.?$", re.IGNORECASE)
_AXIS_NAME = re.compile(r"^[xt]\d*$|year|month|week|day|hour|time|age|step|period", re.IGNORECASE)


@dataclass(frozen=True)
class Decision:
    """`kind` is number, category, date, text, sparse or drop."""

    kind: str
    reason: str

    def __str__(self) -> str:
        return f"{self.kind} ({self.reason})"


def decide(column: pd.Series, *, leads: bool) -> Decision:
    """`leads` says that this is the first of several columns, where a table's row numbers go."""
    if is_sparse_column(column):
        return Decision("sparse", "LIBSVM features")
    present = column.dropna()
    if present.empty:
        return Decision("drop", "empty")
    if len(present) == len(column) and present.nunique() == 1:
        return Decision("drop", "constant")
    if types.is_datetime64_any_dtype(column):
        return Decision("date", f"{present.min().date()} to {present.max().date()}")
    if types.is_bool_dtype(column):
        return Decision("category", "true or false")
    if types.is_numeric_dtype(column):
        return _for_numbers(present.to_numpy(float), str(column.name), len(column) - len(present), leads)
    return _for_words(column)


def _for_numbers(values: np.ndarray, name: str, missing: int, leads: bool) -> Decision:
    distinct = np.unique(values)
    if np.isfinite(distinct).all() and (distinct == np.rint(distinct)).all():
        if all(is_date(f"{value:.0f}") for value in distinct):
            return Decision("date", "written as YYYYMMDD")
        if _ID_NAME.search(name):
            return _for_identifiers(len(distinct), len(values))
        if len(distinct) == len(values) and _SERIAL_NAME.search(name):
            return Decision("drop", "an identifier: a different whole number in every row")
        # A fold of a table keeps most of its row numbers, not all.
        counts = len(distinct) == len(values) >= _FEW and distinct[0] >= 0 and distinct[-1] <= 2 * len(values)
        if counts and leads and not _AXIS_NAME.search(name):
            return Decision("drop", "an identifier: it numbers the rows")
    return Decision("number", f"{distinct[0]:g} to {distinct[-1]:g}" + (f", {missing:,} missing" if missing else ""))


def _for_identifiers(distinct: int, rows: int) -> Decision:
    if 2 * distinct > rows:
        return Decision("drop", f"an identifier: {distinct:,} different values in {rows:,} rows")
    return Decision("category", f"{distinct:,} values")


def _for_words(column: pd.Series) -> Decision:
    distinct = list(dict.fromkeys(key for key in category_keys(column)[1] if key))
    count, rows = len(distinct), len(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Decision("category", f"{count:,} values")
    words = np.mean([len(_WORD.findall(text)) for text in distinct[:_SAMPLE]] or 0)
    if words >= _FEWEST_WORDS and (2 * count > column.count() or count > max(_MANY, rows / 20)):
        return Decision("text", f"{count:,} different values of about {words:.0f} words")
    if count <= _FEW and count < rows and not _ID_NAME.search(str(column.name)):
        return Decision("category", f"{count:,} values")
    return _for_identifiers(count, rows)
