"""Where the table is among a file's rows: below any title, under its header, and above its totals."""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from mercer.tables._cells import is_missing_value
from mercer.tables._dates import is_date
from mercer.tables._names import tidy
from mercer.tables._numbers import is_number
from mercer.tables._options import Record, note

MOST_COLUMNS = 20_000
_HEAD_ROWS = 100
_BODY_ROWS = 15
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal|average|mean):?", re.IGNORECASE)


class Layout:
    """`names` has a name for each column, made up for those in `unnamed`. Sheets omit trailing empty cells."""

    def __init__(self, records: Iterator[Record], header: int | None, *, sheet: bool) -> None:
        filled = (record for record in records if _has_content(record.cells))
        head = list(islice((record for record in filled if record.line >= (header or 0)), _HEAD_ROWS))
        if not head:
            raise ValueError(f"There is nothing on line {header} or below." if header else "The file is empty.")
        if (width := max(len(record.cells) for record in head)) > MOST_COLUMNS:
            raise ValueError(f"There are {width:,} columns, and the limit is {MOST_COLUMNS:,}. Use LIBSVM's format.")
        at, start = _Head(head).header() if header is None else (0, 1) if header else (None, 0)
        self.header = [""] * len(head[start].cells) if at is None else head[at].cells
        self.header = self.header + [""] * (width - len(self.header) if sheet else 0)
        self.names = _names(self.header)
        self.unnamed = [name for name, cell in zip(self.names, self.header, strict=True) if not tidy(cell)]
        named = _filled(self.header)
        self._fewest = 0 if sheet else named[-1] + 1 if named else len(self.header)
        self._labels = {cell for record in head[start:-1] for cell in record.cells}
        self._records = chain(head[start:], filled)

    def rows(self) -> Iterator[Record]:
        """The rows of data, each with a cell for every name."""
        last = None
        for record in self._records:
            if record.cells != self.header:  # files that were joined repeat it
                if last:
                    yield self._fitted(last)
                last = record
        if last and self._is_total(last.cells):
            note(f"Skipped line {last.line}, a row of totals.")
        elif last:
            yield self._fitted(last)

    def _fitted(self, record: Record) -> Record:
        cells, width = record.cells, len(self.names)
        if len(cells) == width:
            return record
        if len(cells) < self._fewest or _filled(cells[width:]):
            cure = "Put quotes round a cell that holds the separator" if len(cells) > width else "Is it cut short"
            raise ValueError(
                f"Line {record.line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has {width} "
                f"column{'s' * (width > 1)}. It starts {cells[0][:40]!r}. {cure}{'.' if len(cells) > width else '?'}"
            )
        return Record(record.line, (cells + [""] * width)[:width])

    def _is_total(self, cells: list[str]) -> bool:
        label, *others = (cells[j] for j in _filled(cells))
        is_label = _TOTAL.fullmatch(label.strip()) and label not in self._labels
        return bool(is_label and others and self._labels and all(is_number(tidy(cell)) for cell in others))


class _Head:
    """The first rows. The last of them show which columns are usually `filled`, and which hold numbers or dates."""

    def __init__(self, records: list[Record]) -> None:
        width = max(len(record.cells) for record in records)
        self.lines = [record.line for record in records]
        self.rows = [[tidy(cell) for cell in cells] + [""] * (width - len(cells)) for _, cells in records]
        body = self.rows[len(records) // 2 :][-_BODY_ROWS:]
        self.filled = [j for j in range(width) if 2 * sum(bool(row[j]) for row in body) > len(body)]
        self.typed = [j for j in self.filled if 2 * sum(_is_value(row[j]) for row in body) > len(body)]
        several = [len(_filled(row)) > 1 for row in self.rows]
        self.several = several[-1] or 2 * sum(several) >= len(several)

    def header(self) -> tuple[int | None, int]:
        """The position of the header, if there is one, and that of the first row of data."""
        at = self._below_title()
        if at:
            note(f"Skipped what is above line {self.lines[at]} as a title. Pass header= if the table starts elsewhere.")
        if self._values(at) and not self._words(at):
            if not _are_labels(self._values(at)):
                note(
                    f"Line {self.lines[at]} looks like data, so the columns are called 'column 1', 'column 2' and so "
                    f"on. If it is the header, pass header={self.lines[at]}."
                )
                return None, at
            note(f"Took the numbers on line {self.lines[at]} as column names. If they are data, pass header=0.")
        if not self._continues_header(at + 1):
            return at, at + 1
        names, other = (at + 1, at) if self._variety(at + 1) > self._variety(at) else (at, at + 1)
        took, skipped = self.lines[names], self.lines[other]
        cure = f" If the names are on line {skipped}, pass header={skipped}." * (other > names)
        note(f"Took the column names from line {took}, and skipped line {skipped} beside it.{cure}")
        return names, at + 2

    def _below_title(self) -> int:
        first = next((at for at in range(len(self.rows)) if self._spans(at)), 0)
        # Pairs such as "Exported by, Ann" span a narrow table too, but an empty line sets them off.
        for at in range(first + 1, len(self.rows) // 2 + 1):
            if len(_filled(self.rows[at - 1])) > 2 or at == len(self.rows):
                break
            set_off = self.lines[at] > self.lines[at - 1] + 1 and self.rows[at] != self.rows[first]
            if set_off and self._spans(at) and 0 < len(self.typed) == self._words(at):
                return at
        return first

    def _spans(self, at: int) -> bool:
        own = _filled(self.rows[at])
        if len(own) == 1 and self.several:
            return own == self.filled[1:]  # pandas leaves its index unnamed
        absent = set(self.filled).difference(own)
        return absent <= set(self.filled[:1]) or 4 * len(absent) <= len(self.filled) or len(self._values(at)) > 2

    def _continues_header(self, at: int) -> bool:
        """Whether a row holds units, a rule of dashes, or the names under a row of groups."""
        if at + 1 >= len(self.rows) or self._values(at):
            return False
        if not self._words(at):
            return not "".join(self.rows[at]).strip("-=")
        beside = [self.rows[at][j] for j in self.filled if j not in self.typed]
        repeats = self._variety(at - 1) < len(_filled(self.rows[at - 1]))
        return self._words(at) > 1 or repeats or all(re.fullmatch(r"|-|[(\[].*", cell) for cell in beside)

    def _values(self, at: int) -> list[str]:
        return [cell for j in self.typed if _is_value(cell := self.rows[at][j])]

    def _words(self, at: int) -> int:
        return sum(not is_missing_value(self.rows[at][j]) for j in self.typed) - len(self._values(at))

    def _variety(self, at: int) -> int:
        return len(set(self.rows[at]) - {""})


def _has_content(cells: list[str]) -> bool:
    text = "".join(cells).strip()
    return bool(text.strip("\x1a\0")) and not (len(cells) == 1 and re.fullmatch(r"```\w*", text))


def _filled(cells: list[str]) -> list[int]:
    return [j for j, cell in enumerate(cells) if cell.strip()]


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _are_labels(cells: list[str]) -> bool:
    """Positions or years, one after another."""
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return min(steps) > 0 and ((cells[0] == "0" and steps == {1}) or all(1900 <= int(cell) <= 2100 for cell in cells))


def _names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for j, cell in enumerate(header, 1):
        name = tidy(cell) or f"column {j}"
        while name in names:
            note(f"Two columns are called {name!r}. The second is now '{name} ({j})'.")
            name = f"{name} ({j})"
        names[name] = None
    return list(names)
