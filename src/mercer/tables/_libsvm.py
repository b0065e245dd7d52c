"""LIBSVM's text format, through scikit-learn's reader.

A table holds each line's features in one cell. Selecting rows then costs the same with 50,000 features as with 5,
and a file with more or fewer features still has the same columns.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mercer._runtime.types import Array, Rows
from mercer.tables._names import Names
from mercer.tables._numbers import whole_if_possible
from mercer.tables._options import Chunk

HIGHEST_INDEX = 2**26
_CHUNK_CHARACTERS = 2**24
_ENTRY = np.dtype([("index", np.int32), ("value", np.float64)])
_START = re.compile(r"\s*([-+.,\deE]+\s+)?(qid:\d+\s+)?\d+:[-+.\deE]+(\s|$)")

Line = tuple[int, str]


@dataclass(frozen=True, order=True, slots=True, repr=False)
class SparseRow:
    """The non-zero features of a line. Equal rows compare and hash alike, so pandas can find duplicates."""

    packed: bytes

    def __repr__(self) -> str:
        return " ".join(f"{index}:{value:g}" for index, value in np.frombuffer(self.packed, _ENTRY).tolist())


def is_sparse_column(column: pd.Series) -> bool:
    return bool(column.dtype == object and len(column) and isinstance(column.iloc[0], SparseRow))


def feature_matrix(features: Iterable[SparseRow], n_features: int | None = None, *, first: int = 1) -> Rows:
    """A LIBSVM table's `features` as a CSR matrix whose first column has the index `first`.

    It ends at the highest index in use, or is padded or cut to `n_features`.
    """
    packed = [row.packed for row in features]
    entries = np.frombuffer(b"".join(packed), _ENTRY)
    indices = entries["index"] - first
    if indices.min(initial=0) < 0:
        raise ValueError(f"The features start at index {indices.min() + first}: pass first={indices.min() + first}.")
    starts = np.cumsum([0, *map(len, packed)]) // _ENTRY.itemsize
    X = sp.csr_matrix((entries["value"].copy(), indices, starts), shape=(len(packed), indices.max(initial=0) + 1))
    if n_features is not None:
        X.resize(len(packed), n_features)
    return X


def looks_like_libsvm(lines: Iterable[str]) -> bool:
    contents = [text for _, text in _contents(lines)]
    # A line with no features is a bare label. Anything else before the first features is some table's header.
    telling = next((text for text in contents if not re.fullmatch(r"[-+.\deE]+", text)), "")
    return bool(_START.match(telling))


def libsvm_chunks(lines: Iterable[str], rows: int, keep: list[str]) -> Iterator[Chunk]:
    kept = [Names(["label", "features"]).find(name) for name in keep]
    for batch in _batches(_contents(lines), rows):
        X, labels = parse_lines(batch)
        entries = np.empty(X.nnz, _ENTRY)
        entries["index"], entries["value"] = X.indices, X.data
        features = [SparseRow(entries[start:stop].tobytes()) for start, stop in pairwise(X.indptr.tolist())]
        words = [[*text.split(None, 1), ""][:2] for _, text in batch] if kept else []
        written = pd.DataFrame(words, columns=["label", "features"], dtype="str")[kept]
        yield Chunk(pd.DataFrame({"label": whole_if_possible(labels), "features": features}), written)


def parse_lines(lines: Sequence[Line]) -> tuple[Rows, Array]:
    """The features, with index j in column j, and the labels. A fault is traced to its line by bisection."""
    try:
        return _parse(text for _, text in lines)
    except (ValueError, OverflowError) as error:
        if len(lines) == 1:
            number, text = lines[0]
            raise ValueError(
                f"Line {number} is not of the form 'label index:value ...' with rising indices: "
                f"{str(error).rstrip('.')}. It starts {text[:40]!r}."
            ) from None
    parse_lines(lines[: len(lines) // 2])
    parse_lines(lines[len(lines) // 2 :])
    raise AssertionError("one half must fail")


def _parse(texts: Iterable[str]) -> tuple[Any, Array]:
    from sklearn.datasets import load_svmlight_file

    X, labels = load_svmlight_file(BytesIO("\n".join(texts).encode()), zero_based=True)
    if not (np.isfinite(X.data).all() and np.isfinite(labels).all()):
        raise ValueError("a number is not finite")
    if X.shape[1] > HIGHEST_INDEX + 1:
        raise ValueError(f"an index is above the limit of {HIGHEST_INDEX:,}")
    X.eliminate_zeros()
    return sp.csr_matrix(X), labels


def _contents(lines: Iterable[str]) -> Iterator[Line]:
    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip():
            yield number, text


def _batches(lines: Iterable[Line], rows: int) -> Iterator[list[Line]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line[1])
        if len(batch) == rows or size > _CHUNK_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
