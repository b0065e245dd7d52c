"""CSV and its relatives, through the standard library's reader.

That reader is the one that reports short rows and unclosed quotes, with their lines, instead of padding them.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Literal

from mercer.tables._numbers import parse_number
from mercer.tables._options import Options, Record

_SAMPLE_LINES = 200
_SEPARATORS = "\t;|,"  # a tie goes to the one that is least likely to be part of the values


def delimited_records(lines: Iterator[str], options: Options) -> tuple[str, Iterator[Record]]:
    """The separator, and the file's rows."""
    head = list(islice(lines, _SAMPLE_LINES))
    declared = re.fullmatch(r'"?sep=(.)"?[\r\n]*', head[0], re.IGNORECASE) if head else None
    if declared:
        head[0] = "\n"
    separator = options.separator or (declared[1] if declared else _separator(head))
    quotes = options.quotes if options.quotes is not None else separator != "\t" or _quotes_pair_up(head)
    return separator, _records(chain(head, lines), separator, quotes)


def _separator(lines: list[str]) -> str:
    best = max(_SEPARATORS, key=lambda separator: _agreement(lines, separator))
    if _agreement(lines, best):
        return best
    words = next((line.split() for line in reversed(lines) if line.strip()), [])
    return " " if len(words) > 1 and all(parse_number(word, ".") is not None for word in words) else ","


def _agreement(lines: list[str], separator: str) -> float:
    """The share of rows that have the usual number of fields, if that is more than one."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):  # the real pass reports it
        widths.update(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row)
    count, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
    is_exception = widths[1] > 2 * count and len(lines[-1].split(separator)) != width if count else True
    return 0.0 if is_exception else count / widths.total()


def _quotes_pair_up(lines: list[str]) -> bool:
    """Spreadsheets quote the fields of a TSV file, but other programs write quotation marks as they come."""
    try:
        list(csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True))
    except csv.Error as error:
        return "end of data" in str(error) and len(lines) == _SAMPLE_LINES
    return True


def _records(lines: Iterable[str], separator: str, quotes: bool) -> Iterator[Record]:
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield Record(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell of more than {csv.field_size_limit():,} characters, which is the limit, or an open quote"
        else:
            cause = "a quote that is not closed at the end of its cell"
        raise ValueError(
            f'Line {start} has {cause}. Inside quotes, write a quotation mark twice (""). If the file does not quote '
            "its cells, pass quotes=False."
        ) from None
