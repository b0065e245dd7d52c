"""The rows of an Excel sheet as text, streamed by openpyxl."""

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Generator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from mercer.tables._options import Options, Record, note

MOST_UNPACKED_BYTES = 2**30
_SAMPLE_ROWS = 50
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError)


def workbook_records(path: Path, options: Options) -> Generator[Record]:
    with path.open("rb") as file, path.open("rb") as again:
        try:
            _check_size(file)
            sheet = _choose(_open(file, results=False), options.sheet)
            results = None
            for line, row in enumerate(_rows(sheet), 1):
                # openpyxl shows formulas or their results, never both, so the first formula starts a second pass.
                if results is None and any(cell.data_type == "f" for cell in row):
                    results = islice(_rows(_open(again, results=True)[sheet.title]), line - 1, None)
                cells = row if results is None else _calculated(row, next(results))
                yield Record(line, [_text(cell, options.decimal or ".") for cell in cells])
        except _DAMAGE as error:
            raise ValueError(f"This is not an xlsx workbook, or it is damaged or has a password: {error}.") from None


def _check_size(file: BinaryIO) -> None:
    with zipfile.ZipFile(file) as archive:
        if (size := sum(part.file_size for part in archive.infolist())) > MOST_UNPACKED_BYTES:
            raise ValueError(
                f"The workbook unpacks to {size:,} bytes, and the limit is {MOST_UNPACKED_BYTES:,}. Save it as CSV."
            )


def _open(file: BinaryIO, *, results: bool) -> Any:
    from openpyxl import load_workbook

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which do not matter here
        return load_workbook(file, read_only=True, data_only=results)


def _rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    return sheet.iter_rows()


def _choose(book: Any, name: str | None) -> Any:
    if name is not None:
        if name not in book.sheetnames:
            raise ValueError(f"There is no sheet {name!r}. The sheets are {book.sheetnames}.")
        return book[name]
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    tables = [sheet for sheet in visible if _holds_table(sheet)] or visible[:1]
    if len(tables) > 1:
        note(f"Read the sheet {tables[0].title!r}. Pass sheet= for one of {[sheet.title for sheet in tables[1:]]}.")
    return tables[0]


def _holds_table(sheet: Any) -> bool:
    return sum(sum(cell.value is not None for cell in row) > 1 for row in islice(_rows(sheet), _SAMPLE_ROWS)) > 1


def _calculated(formulas: Any, results: Any) -> Any:
    for formula, result in zip(formulas, results, strict=True):
        if formula.data_type == "f" and result.value is None and result.data_type == "n":
            raise ValueError(
                f"Cell {formula.coordinate} has a formula that was never calculated. Open the workbook in a "
                "spreadsheet program and save it."
            )
    return results


def _text(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return "" if value is None else str(value)
