"""Numbers as people write them: 1,234.5 or 1.234,5 or (20.25) or 12 kg."""

import re
import unicodedata
from collections import Counter

import numpy as np

from mercer._runtime.types import Array

MARKS = ".", ","
_CURRENCIES = "$€£¥₹₩₽"
_LONGEST = 64
_SAMPLE = 50
_PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_CODE = re.compile(r"0\d+|\d{16,}")
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_DRESSED = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<currency>[{_CURRENCIES}]?) ?(?P<digits>[+-]?[.,]?\d(?:[\d.,']| (?=\d))*(?:[eE][+-]?\d+)?)"
    rf"(?P<minus>-?) ?(?P<unit>[%°{_CURRENCIES}]|°?[^\W\d_]{{1,10}}[23]?(?:/[^\W\d_]{{1,4}}[23]?)?|)"
)
_GROUPED = {
    mark: re.compile(
        rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?P<gap>[{other} '])(?:\d{{3}}(?P=gap))*\d{{3}}"
        rf"|[1-9]\d?(?:{lakh}\d\d)+{lakh}\d{{3}})(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, other, lakh in [(".", ",", ","), (",", ".", " ")]
}


def parse_number(cell: str, mark: str, unit: str = "") -> float | None:
    """The value of a cell that has this decimal mark and this unit. A percentage is a fraction, as in a spreadsheet."""
    if len(cell) > _LONGEST:
        return None
    if not unit and _PLAIN.fullmatch(cell) and (mark == "." or "." not in cell):
        return float(cell)
    digits, own_unit = _undressed(cell)
    if not digits or not _GROUPED[mark].fullmatch(digits):
        return None
    value = float(re.sub(rf"[^\d{mark}eE+-]", "", digits).replace(",", "."))
    if own_unit != unit and (own_unit or (value and not is_currency(unit))):
        return None
    return value / 100 if unit == "%" else value


def usual_unit(cells: list[str]) -> str:
    units = Counter(_undressed(cell)[1] for cell in cells[:_SAMPLE] if len(cell) <= _LONGEST)
    return max(units, key=lambda unit: (is_currency(unit), units[unit]), default="")


def is_currency(unit: str) -> bool:
    return len(unit) == 1 and unit in _CURRENCIES


def is_number(cell: str) -> bool:
    return any(parse_number(cell, mark, usual_unit([cell])) is not None for mark in MARKS)


def is_code(cell: str) -> bool:
    """Digits that a number would not keep: a leading zero, or more than float64 holds."""
    return _CODE.fullmatch(cell) is not None


def whole_if_possible(values: Array) -> Array:
    return values.astype(np.int64) if np.all((values == np.rint(values)) & (np.abs(values) <= 2**53)) else values


def _undressed(cell: str) -> tuple[str, str]:
    """The signed digits and the unit, or two empty strings."""
    cell = unicodedata.normalize("NFKC", cell).translate(_SIGNS)
    bracketed = re.fullmatch(rf"([{_CURRENCIES}]?) ?\((.*)\)", cell)
    parts = _DRESSED.fullmatch(f"-{bracketed[1]}{bracketed[2]}" if bracketed else cell)
    if parts is None or (parts["currency"] and parts["unit"]):
        return "", ""
    return parts["sign"] + parts["minus"] + parts["digits"], parts["currency"] or parts["unit"]
