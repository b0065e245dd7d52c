"""Predictions as CSV that is safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd
from pandas.api import types

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_HARMLESS = re.compile(r"\s*[-+][$£€]?[\d.,]*([eE][-+]?\d+)?%?\s*")


def csv_text(table: pd.DataFrame, *, header: bool) -> str:
    """Comma-separated lines. Text that would run as a formula gets an apostrophe in front, and numbers keep signs."""
    cells = [_cells(column) for _, column in table.items()]
    lines = [[_cell(str(name)) for name in table.columns]] * header
    return "".join(f"{','.join(line)}\n" for part in (lines, zip(*cells, strict=True)) for line in part)


def _cells(column: pd.Series) -> list[str]:
    codes, values = pd.factorize(column)
    write: Any = str if types.is_numeric_dtype(column) else lambda value: _cell(str(value))
    texts = [*map(write, values.tolist()), ""]
    return [texts[code] for code in codes.tolist()]


def _cell(text: str) -> str:
    if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        text = f"'{text}"
    # Where a spreadsheet splits at semicolons or tabs, an unquoted one would start a new cell, and maybe a formula.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]', text) else text
