"""A column of text cells, reduced to its distinct spellings so that each is parsed once."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mercer._runtime.types import Array
from mercer.tables._names import tidy

_SPREADSHEET_ERRORS = "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"
MISSING_TEXT = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?", *_SPREADSHEET_ERRORS)
_DASHES = "-", "--", "\N{EN DASH}", "\N{EM DASH}"
_MISSING_VALUE = {word.lower() for word in (*MISSING_TEXT, *_DASHES, "", ".", "..", "n.a.", "none", "nat", "missing")}


def is_missing_value(cell: str) -> bool:
    """Among numbers or dates, more spellings mean nothing than among words, where None or - may be an answer."""
    return cell.lower() in _MISSING_VALUE


@dataclass(frozen=True)
class Cells:
    """Row r holds `spellings[codes[r]]`, or nothing if its code is -1. `rows` labels the rows for messages."""

    name: str
    spellings: list[str]
    codes: Array
    rows: pd.Index

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        codes, spellings = pd.factorize(column)
        return cls(str(column.name), [tidy(cell) for cell in spellings.tolist()], codes, column.index)

    def present(self, missing: Collection[str] | None) -> Self:
        """Without the empty cells and those in `missing`, which by default has every usual spelling."""
        is_missing: Callable[[str], bool] = is_missing_value if missing is None else {"", *missing}.__contains__
        kept = np.array([not is_missing(cell) for cell in self.spellings], bool)
        places = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        spellings = [cell for cell, keep in zip(self.spellings, kept.tolist(), strict=True) if keep]
        return replace(self, spellings=spellings, codes=places[self.codes])

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.spellings) + 1)[1:]

    def spread(self, values: Any, dtype: str) -> Any:
        """A value for each row, from one for each spelling."""
        return pd.array(values, dtype=dtype).take(self.codes, allow_fill=True)

    def cite(self, spelling: int) -> str:
        """The start of a message about the first cell with this spelling."""
        row = self.rows[int(np.argmax(self.codes == spelling))]
        return f"{'Line' if self.rows.name == 'line' else 'Row'} {row}, column {self.name!r}, has " + repr(
            self.spellings[spelling][:60]
        )
