"""Parquet, through Arrow. Its columns have types already."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mercer.tables._names import Names
from mercer.tables._notation import AS_WRITTEN, attach
from mercer.tables._options import Chunk, Options

_BUFFER_BYTES = 2**20


def parquet_chunks(path: Path, options: Options, rows: int, keep: list[str]) -> Generator[Chunk]:
    import pyarrow.parquet as pq

    with path.open("rb") as source:
        try:
            file = pq.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            names = Names(name for name in file.schema_arrow.names if not name.startswith("__index_level_"))
            text, kept = ([names.find(name) for name in wanted] for wanted in (options.text, keep))
            for batch in file.iter_batches(rows):
                batch.validate(full=True)
                values = {name: _text(batch[name]) if name in text else _values(batch[name]) for name in names.exact}
                table = pd.DataFrame(values)
                attach(table, dict.fromkeys(text, AS_WRITTEN))
                yield Chunk(table, pd.DataFrame({name: _text(batch[name]).fillna("") for name in kept}))
        except (pa.ArrowException, OSError, KeyError, UnicodeError) as error:
            raise ValueError(f"This is not a Parquet table, or it is damaged: {error}") from None


def _values(column: Any) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    return column.to_pandas(date_as_object=False)


def _text(column: Any) -> pd.Series:
    return column.cast(pa.string()).to_pandas()
