"""`read_table` and `read_chunks`: one way in for every format."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mercer._estimator.parameters import ParameterError
from mercer.tables._delimited import delimited_records
from mercer.tables._encoder import TableEncoder
from mercer.tables._interpreter import Interpreter
from mercer.tables._layout import Layout
from mercer.tables._libsvm import libsvm_chunks, looks_like_libsvm
from mercer.tables._lines import text_lines
from mercer.tables._names import Names
from mercer.tables._notation import AS_WRITTEN, Notation
from mercer.tables._options import Chunk, Options, extension
from mercer.tables._parquet import parquet_chunks
from mercer.tables._workbook import workbook_records

MOST_BYTES = 2**31
MOST_CELLS = 200_000_000
_CHUNK_ROWS = 20_000
_CHUNK_CELLS = 2_000_000
_SAMPLE_LINES = 50
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx"}
_FOREIGN = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".zip", ".bz2", ".xz", ".arff", ".feather"}
_NO_ROWS = "There are no rows of data."


def read_table(path: str | PathLike[str], *, like: TableEncoder | None = None, **options: Any) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, xlsx or LIBSVM file, with its numbers as numbers and its dates as dates.

    With `like`, a fitted encoder, each column is read as the kind that it was in training. The options are `format`,
    `encoding`, `separator`, `quotes`, `header`, `sheet`, `decimal`, `dayfirst`, `missing` and `text`. A fault in the
    file is a `ValueError` that gives its place, and a choice worth knowing of is a `TableWarning`.
    """
    with _opened(Path(path), Options(**options), _CHUNK_ROWS, []) as source:
        if (size := Path(path).stat().st_size) > MOST_BYTES:
            raise ValueError(f"The file has {size:,} bytes, and the limit is {MOST_BYTES:,}. Use read_chunks.")
        parts, cells = [], 0
        for chunk in source.chunks:
            parts.append(chunk.table)
            if (cells := cells + chunk.table.size) > MOST_CELLS:
                raise ValueError(f"The table has more than {MOST_CELLS:,} cells, which is the limit. Use read_chunks.")
        if not parts:
            raise ValueError(_NO_ROWS)
        table = pd.concat(parts)
        if source.layout:
            table = table.drop(
                columns=[name for name in source.layout.unnamed if (table[name].str.strip() == "").all()]
            )
            table = source.interpreter(like, None).read(table)
        return table.reset_index(drop=True)


def read_chunks(
    path: str | PathLike[str],
    *,
    like: TableEncoder | None = None,
    keep: Sequence[str] = (),
    rows: int = _CHUNK_ROWS,
    **options: Any,
) -> Generator[Chunk]:
    """Read a file of any length, at most `rows` rows at a time, with the options of `read_table`.

    A chunk's `table` has the values and `written` has the columns in `keep` as the file spells them. With `like`, the
    columns that the encoder uses are read as in training and the others stay text. Without, the first chunk decides.
    """
    if rows < 1:
        raise ValueError(f"rows must be at least 1, not {rows}.")
    with _opened(Path(path), Options(**options), rows, [keep] if isinstance(keep, str) else list(keep)) as source:
        interpreter = source.interpreter(like, AS_WRITTEN if like else None) if source.layout else None
        start = 0
        for cells, written in source.chunks:
            table = interpreter.read(cells) if interpreter else cells
            table.index = pd.RangeIndex(start, start := start + len(table))
            yield Chunk(table, written.set_axis(table.index) if keep else table[[]])
        if not start:
            raise ValueError(_NO_ROWS)


class _Source:
    """A file's chunks. If it has a `layout`, their cells are still text, and their index is the line number."""

    def __init__(self, path: Path, options: Options, rows: int, keep: list[str], stack: ExitStack) -> None:
        self.options, self.separator = options, ","
        self.layout: Layout | None = None
        self.chunks: Iterator[Chunk]
        kind = options.format or _FORMATS.get(extension(path))
        if kind is None and extension(path) in _FOREIGN:
            raise ValueError(f"{extension(path)} files are not read. Save the table as CSV, xlsx or Parquet.")
        if kind == "parquet":
            self.chunks = stack.enter_context(closing(parquet_chunks(path, options, rows, keep)))
            return
        if kind == "xlsx":
            records: Any = stack.enter_context(closing(workbook_records(path, options)))
        else:
            lines = stack.enter_context(closing(text_lines(path, options.encoding)))
            head = list(islice(lines, _SAMPLE_LINES))
            if kind == "libsvm" or (kind is None and looks_like_libsvm(head)):
                self.chunks = libsvm_chunks(chain(head, lines), rows, keep)
                return
            self.separator, records = delimited_records(chain(head, lines), options)
        self.layout = Layout(records, options.header, sheet=kind == "xlsx")
        self.chunks = _cell_chunks(self.layout, rows, keep)

    def interpreter(self, like: TableEncoder | None, others: Notation | None) -> Interpreter:
        assert self.layout is not None
        names = Names(self.layout.names)
        notations = dict.fromkeys(self.layout.names, others) if others else {}
        if like is not None:
            notations |= like._notations_for(names)
        notations |= {names.find(name): AS_WRITTEN for name in self.options.text}
        return Interpreter(self.options, notations, self.separator)


@contextmanager
def _opened(path: Path, options: Options, rows: int, keep: list[str]) -> Iterator[_Source]:
    try:
        with ExitStack() as stack:
            yield _Source(path, options, rows, keep, stack)
    except ParameterError:
        raise
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


def _cell_chunks(layout: Layout, rows: int, keep: list[str]) -> Iterator[Chunk]:
    kept, records = [Names(layout.names).find(name) for name in keep], layout.rows()
    while batch := list(islice(records, min(rows, _CHUNK_CELLS // len(layout.names)))):
        lines, cells = zip(*batch, strict=True)
        table = pd.DataFrame(np.array(cells, object), pd.Index(lines, name="line"), layout.names, dtype="str")
        yield Chunk(table, table[kept])
