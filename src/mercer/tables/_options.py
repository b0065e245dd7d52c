"""What a caller may say about a file, and what the readers hand back."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mercer._estimator.parameters import FLAG, NONE, ParameterError, Rule, instance_of, one_of, whole

_STRING = instance_of(str, "a string")
_STRINGS = Rule("a list of strings", lambda v: isinstance(v, list | tuple) and all(isinstance(s, str) for s in v))
_RULES = {
    "format": one_of(None, "csv", "parquet", "xlsx", "libsvm"),
    "encoding": _STRING,
    "separator": NONE | Rule("one character", lambda v: isinstance(v, str) and len(v) == 1 and v not in '"\r\n'),
    "quotes": NONE | FLAG,
    "header": NONE | whole(0),
    "sheet": NONE | _STRING,
    "decimal": one_of(None, ".", ","),
    "dayfirst": NONE | FLAG,
    "missing": NONE | _STRINGS,
    "text": _STRINGS,
}


class TableWarning(UserWarning):
    """A reader made a choice that the file's owner should know of."""


def note(message: str) -> None:
    warnings.warn(message, TableWarning, stacklevel=2)


@dataclass(frozen=True, kw_only=True)
class Options:
    """None leaves the choice to the file's contents. The manual's page on tables describes each."""

    format: str | None = None
    encoding: str = "utf-8-sig"
    separator: str | None = None
    quotes: bool | None = None
    header: int | None = None
    sheet: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    missing: Sequence[str] | None = None
    text: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, rule in _RULES.items():
            if not rule.allows(value := getattr(self, name)):
                raise ParameterError(f"The option {name!r} must be {rule.wanted}. Got {value!r} instead.")


class Record(NamedTuple):
    """A row's cells as text, and the line where it starts."""

    line: int
    cells: list[str]


class Chunk(NamedTuple):
    """Consecutive rows: their values, and the kept columns as the file spells them."""

    table: pd.DataFrame
    written: pd.DataFrame


def extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
