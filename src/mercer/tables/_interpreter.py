"""From columns of text to columns of values. What one column leaves open, the rest of the file may settle."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mercer.tables._cells import Cells
from mercer.tables._names import category_key
from mercer.tables._notation import AS_WRITTEN, STYLES, Draft, Notation, allowed_styles, attach, draft, draft_as
from mercer.tables._numbers import whole_if_possible
from mercer.tables._options import Options, note

_MOST_LABELS = 100
_CURES = {"number": "decimal='.' or decimal=','", "date": "dayfirst=True or dayfirst=False"}


class Interpreter:
    """Reads the chunks of one file alike: a kind or a style, once found, holds for the rows that follow.

    `notations` gives the kinds that are known beforehand. Their styles count only where this file shows none.
    """

    def __init__(self, options: Options, notations: dict[str, Notation], separator: str = ",") -> None:
        self.options, self.notations, self.separator = options, dict(notations), separator
        self.settled: dict[str, str] = {}

    def read(self, table: pd.DataFrame) -> pd.DataFrame:
        drafts = {name: self._draft(Cells.of(column)) for name, column in table.items()}
        shown = {style for each in drafts.values() if (style := _shown_style(each))}
        values = pd.DataFrame({name: self._values(each, shown) for name, each in drafts.items()}, index=table.index)
        attach(values, self.notations)
        return values

    def _draft(self, cells: Cells) -> Draft:
        if known := self.notations.get(cells.name):
            if self.options.missing is not None and known != AS_WRITTEN:
                known = replace(known, missing=tuple(self.options.missing))
            settled = self.settled.get(cells.name)
            return draft_as(cells, known, [settled] if settled else allowed_styles(known.kind, self.options))
        found = draft(cells, self.options)
        return replace(found, cells=_respelled(found.cells)) if found.notation.kind == "text" else found

    def _values(self, found: Draft, shown: set[str]) -> Any:
        cells, notation = found.cells, found.notation
        style = _shown_style(found) or self._choose(found, shown)
        if style:
            self.settled[cells.name] = style
        if cells.spellings:
            self.notations[cells.name] = replace(notation, style=style or notation.style)
        if notation.kind == "text":
            return cells.spread(cells.spellings, "str")
        values = found.readings[style] if style else next(iter(found.readings.values()))
        if notation.kind == "number":
            return whole_if_possible(np.append(values, np.nan)[cells.codes])
        if notation.kind == "date":
            return cells.spread(values, "datetime64[us]")
        return cells.spread(values, "bool" if cells.codes.min(initial=0) >= 0 else "boolean")

    def _choose(self, found: Draft, shown: set[str]) -> str | None:
        """The style of a column that both fit, if it matters."""
        if len(found.readings) < 2:
            return None
        kind, (first, second) = found.notation.kind, found.readings.values()
        if first == second:
            return None
        at = next(k for k, pair in enumerate(zip(first, second, strict=True)) if pair[0] != pair[1])
        votes = shown.intersection(STYLES[kind])
        if kind == "number" and self.separator == ",":
            votes.add(".")
        if not votes and found.notation.style:
            votes.add(found.notation.style)
        if not votes and kind == "number" and self.separator != ";" and "." in found.cells.spellings[at]:
            votes.add(".")
        if len(votes) == 1:
            return votes.pop()
        one, other = (str(value).removesuffix(" 00:00:00").removesuffix(".0") for value in (first[at], second[at]))
        raise ValueError(
            f"{found.cells.cite(at)}, which may mean {one} or {other}, and the rest of the table does not settle it. "
            f"Pass {_CURES[kind]} when reading the file."
        )


def _shown_style(found: Draft) -> str | None:
    return next(iter(found.readings)) if len(found.readings) == 1 and found.cells.spellings else None


def _respelled(cells: Cells) -> Cells:
    """Give each label its commonest spelling, so that Yes and yes are not two classes."""
    if len(cells.spellings) > _MOST_LABELS:
        return cells
    keys, usual = [category_key(cell) for cell in cells.spellings], dict[str, str]()
    if 2 * len(set(keys)) > cells.counts.sum():
        return cells
    for k in np.argsort(-cells.counts, kind="stable"):
        if (spelling := usual.setdefault(keys[k], cells.spellings[k])) != cells.spellings[k]:
            note(f"{cells.cite(k)}, which is read as {spelling!r}. To keep them apart, pass text={[cells.name]}.")
    return replace(cells, spellings=[usual[key] for key in keys])
