"""save and load."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import mercer
from mercer.io._atomic import atomic_write
from mercer.io._container import Contents, pack, unpack
from mercer.io._decoding import decode
from mercer.io._encoding import Encoder
from mercer.io._types import name_of


def save(model: Any, path: str | PathLike[str], metadata: dict[str, Any] | None = None) -> None:
    """Write an estimator, a pipeline or a kernel to one file of JSON and plain arrays, atomically.

    What is code, such as a lambda or a class of your own, raises ValueError before anything is written. `metadata` is
    anything that JSON can hold, for `mercer.io.read_metadata`.
    """
    if isinstance(model, str | PathLike):
        raise ValueError("The model comes first and the path second: save(model, path).")
    encoder = Encoder()
    node = encoder.encode(model, (type(model).__name__,))
    if name_of(type(model)) is None:
        raise ValueError(f"Only an estimator, a pipeline or a kernel can be saved, not a {type(model).__name__}.")
    document = {"mercer": mercer.__version__, "metadata": _as_json(metadata), "model": node}
    pieces = pack(document, encoder.arrays)
    with atomic_write(path) as file:
        file.writelines(pieces)


def load(path: str | PathLike[str]) -> Any:
    """What `save` wrote, in this release or an earlier one. No code is run from the file.

    A file that is truncated, altered, oversized or from a newer format raises ValueError.
    """
    with _opened(path) as contents:
        model = decode(contents.document["model"], contents.arrays)
        if name_of(type(model)) is None:
            raise ValueError(f"The file holds a {type(model).__name__}, not a model.")
        return model


def read_metadata(path: str | PathLike[str]) -> dict[str, Any]:
    """The `metadata` that was given to `save`, or an empty dict. The file is checked, but no model is built."""
    with _opened(path) as contents:
        return {**contents.document["metadata"]}


@contextmanager
def _opened(path: str | PathLike[str]) -> Iterator[Contents]:
    """Wrong contents can fail in any constructor and in any way. All of those become ValueError."""
    with Path(path).open("rb") as file:
        try:
            yield unpack(file)
        except ValueError as error:
            raise ValueError(f"{Path(path).name}: {error}") from None
        except OSError:
            raise
        except Exception as error:
            raise ValueError(f"{Path(path).name}: The file does not describe a model: {error!r}.") from error


def _as_json(metadata: dict[str, Any] | None) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise TypeError(f"it has a {type(value).__name__}")

    if not isinstance(metadata, dict | None):
        raise ValueError(f"metadata must be a dict, not a {type(metadata).__name__}.")
    try:
        # JSON has no NaN or infinity, and an undefined score is no reason to lose a fitted model.
        return json.loads(json.dumps(metadata or {}, default=plain), parse_constant=lambda _: None)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"Cannot save the metadata as JSON: {error}.") from None
