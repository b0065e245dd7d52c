"""What one column of text holds, and each way in which it can be read."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mercer.tables._cells import MISSING_TEXT, Cells
from mercer.tables._dates import ORDERS, parse_date, parse_known_date
from mercer.tables._numbers import MARKS, is_code, is_currency, parse_number, usual_unit
from mercer.tables._options import Options, note

STYLES: dict[str, tuple[str, ...]] = {"flag": ("",), "date": ORDERS, "number": MARKS}
_WANTED = {"flag": "true or false", "date": "a date", "number": "a number"}
_FLAGS = {"true": True, "false": False}
_ATTRIBUTE = "mercer.notations"
_SAMPLE = 500
_USUAL_SHARE = 0.8
_MOST_SLIPS = 3
_MOST_LEVELS = 12


@dataclass(frozen=True)
class Notation:
    """How a column is written: its kind (number, date, flag or text), and the decimal mark or order of dates."""

    kind: str
    style: str | None = None
    unit: str = ""
    missing: tuple[str, ...] | None = None


AS_WRITTEN = Notation("text", missing=())


@dataclass(frozen=True)
class Draft:
    """`readings` has a value for each spelling, in each style that fits them all."""

    cells: Cells
    notation: Notation
    readings: dict[str, list[Any]]


def attach(table: pd.DataFrame, notations: dict[str, Notation]) -> None:
    # One string, because pandas deep-copies `attrs` in every operation and writes them to Parquet as JSON.
    table.attrs[_ATTRIBUTE] = json.dumps({name: astuple(notation) for name, notation in notations.items()})


def attached(table: pd.DataFrame) -> dict[str, Notation]:
    return {
        name: Notation(kind, style, unit, None if missing is None else tuple(missing))
        for name, (kind, style, unit, missing) in json.loads(table.attrs.get(_ATTRIBUTE, "{}")).items()
    }


def allowed_styles(kind: str, options: Options) -> tuple[str, ...]:
    if kind == "number" and options.decimal:
        return (options.decimal,)
    if kind == "date" and options.dayfirst is not None:
        return (ORDERS[not options.dayfirst],)
    return STYLES.get(kind, ())


def draft_as(cells: Cells, notation: Notation, styles: Sequence[str]) -> Draft:
    """Read a column whose kind is known, or say which cell does not fit."""
    if notation.kind == "text":
        return Draft(cells.present(MISSING_TEXT if notation.missing is None else notation.missing), notation, {})
    cells = cells.present(notation.missing)
    found = usual_unit(cells.spellings) if notation.kind == "number" else ""
    unit = found and (notation.unit or (found if is_currency(found) else ""))
    parsers = _parsers(notation.kind, unit, styles, known=True)
    if readings := _readings(cells.spellings, parsers):
        return Draft(cells, notation, readings)
    style, misfits = _misfits(cells.spellings, parsers)
    manner = f" with the decimal mark {style!r}" if style in MARKS else f" ({style})" if style else ""
    measure = f" in {unit}" if unit else " without a unit" if found else ""
    raise ValueError(
        f"{cells.cite(misfits[0])}, but the column needs {_WANTED[notation.kind]}{measure}"
        f"{manner if len(styles) == 1 else ''}. Correct the cell, or leave it empty."
    )


def draft(cells: Cells, options: Options) -> Draft:
    """Read a column as the first kind that all its cells fit."""
    missing = None if options.missing is None else tuple(options.missing)
    present = cells.present(missing)
    if not present.spellings:
        return Draft(present, Notation("number", missing=missing), {".": []})
    units = {"number": usual_unit(present.spellings)}
    parsers = {kind: _parsers(kind, units.get(kind, ""), allowed_styles(kind, options)) for kind in STYLES}
    if _are_codes(present.spellings):
        del parsers["number"]
    for kind in parsers:
        if readings := _readings(present.spellings, parsers[kind]):
            return Draft(present, Notation(kind, None, units.get(kind, ""), missing), readings)
    for kind in sorted(parsers.keys() - {"flag"}, reverse=True):
        _report_slips(present, kind, parsers[kind])
    if missing is None and all(re.fullmatch("[A-Z]{2}", cell) for cell in present.spellings):
        missing = tuple(word for word in MISSING_TEXT if word != "NA")  # Namibia, or North America
    return draft_as(cells, Notation("text", missing=missing), ())


Parsers = dict[str, Callable[[str], Any]]


def _parsers(kind: str, unit: str, styles: Sequence[str], *, known: bool = False) -> Parsers:
    """A column that is `known` to be of this kind may use forms that would otherwise be numbers."""
    if kind == "number":
        return {style: partial(parse_number, mark=style, unit=unit) for style in styles}
    if kind == "date":
        return {style: partial(parse_known_date if known else parse_date, order=style) for style in styles}
    flags = _FLAGS | {"1": True, "0": False} if known else _FLAGS
    return {"": lambda cell: flags.get(cell.lower())}


def _readings(spellings: list[str], parsers: Parsers) -> dict[str, list[Any]]:
    readings = {}
    for style, parse in parsers.items():
        values = []
        for cell in spellings:
            if (value := parse(cell)) is None:
                break
            values.append(value)
        else:
            readings[style] = values
    return readings


def _misfits(spellings: list[str], parsers: Parsers) -> tuple[str, list[int]]:
    """The style that fits best, and the spellings that it does not fit."""
    misfits = {
        style: [k for k, cell in enumerate(spellings) if parse(cell) is None] for style, parse in parsers.items()
    }
    return min(misfits.items(), key=lambda item: len(item[1]))


def _are_codes(spellings: list[str]) -> bool:
    """Postcodes and card numbers. Beside fractions or signs, such digits are only padded or large numbers."""
    return any(map(is_code, spellings)) and not any(re.fullmatch(r"-\d+|-?\d*[.,]\d+(e.*)?", s) for s in spellings)


def _report_slips(cells: Cells, kind: str, parsers: Parsers) -> None:
    """A few odd cells must not quietly turn a measurement into categories. Levels such as 0, 1, 2, 3+ are fine."""
    sample = cells.spellings[:_SAMPLE]
    if 2 * len(_misfits(sample, parsers)[1]) > len(sample):
        return
    style, misfits = _misfits(cells.spellings, parsers)
    odd, total = cells.counts[misfits].sum(), cells.counts.sum()
    if odd > max((1 - _USUAL_SHARE) * total, total > 2):
        return
    fitting = [value for value in map(parsers[style], cells.spellings) if value is not None]
    measured = kind == "date" or len(fitting) > _MOST_LEVELS or np.any(np.mod(fitting, 1))
    fault = f"{cells.cite(misfits[0])}, where most cells have {_WANTED[kind]}."
    if measured and len(misfits) <= _MOST_SLIPS:
        raise ValueError(
            f"{fault} Correct the cell, or pass missing={[cells.spellings[k] for k in misfits]} to leave it out, or "
            f"text={[cells.name]} to read the column as text."
        )
    note(f"{fault} The column is read as text.")
