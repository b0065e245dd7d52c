"""The bytes of a model file: a preamble, a JSON document, the arrays that it lists, and a SHA-256 of all that.

Nothing is compressed and no two arrays overlap, so a file's arrays take as much memory as they take disk.
"""

import hashlib
import json
import math
import re
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from mercer._runtime.capacity import require_memory
from mercer._runtime.types import Array

FORMAT = 1
_MAGIC = b"\x89MERCER\n"
_PREAMBLE = struct.Struct("<8sQQQ")  # the magic, the format, and the bytes of JSON and of arrays
_CHECKSUM_BYTES = 32
_ALIGNMENT = 16
_MOST_JSON_BYTES = 2**28
_PLAIN_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|[SU][1-9]\d{0,7}|[Mm]8(\[[A-Za-z]+\])?)")


@dataclass(frozen=True)
class Contents:
    document: dict[str, Any]
    arrays: list[Array]


def is_storable(dtype: np.dtype[Any]) -> bool:
    return bool(_PLAIN_DTYPE.fullmatch(dtype.str.replace(">", "<")))


def pack(document: dict[str, Any], arrays: list[Array]) -> Iterator[Any]:
    """The file, in pieces. Anything that is refused is refused before the first is asked for."""
    listed = [
        {"dtype": array.dtype.newbyteorder("<").str, "shape": array.shape, "order": _order(array)} for array in arrays
    ]
    text = json.dumps(document | {"arrays": listed}, allow_nan=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % _ALIGNMENT)
    _check_json_size(len(text))
    size = sum(_padded(array.nbytes) for array in arrays)

    def pieces() -> Iterator[Any]:
        yield _PREAMBLE.pack(_MAGIC, FORMAT, len(text), size) + text
        for array in arrays:
            yield array.astype(array.dtype.newbyteorder("<"), copy=False).ravel(_order(array)).view(np.uint8)
            yield bytes(-array.nbytes % _ALIGNMENT)

    return _with_checksum(pieces())


def unpack(file: BinaryIO) -> Contents:
    """Nothing past the preamble is interpreted until the checksum has been found right."""
    preamble = file.read(_PREAMBLE.size)
    text_size, array_size = _read_preamble(preamble)
    body = _read_rest(file, text_size + array_size + _CHECKSUM_BYTES)
    checksum = hashlib.sha256(preamble)
    checksum.update(body[:-_CHECKSUM_BYTES].data)
    if checksum.digest() != body[-_CHECKSUM_BYTES:].tobytes():
        raise ValueError("The file has been altered or damaged: its checksum does not match its contents.")
    document = json.loads(body[:text_size].tobytes().decode())
    return Contents(document, _arrays(document["arrays"], body[text_size:-_CHECKSUM_BYTES]))


def _order(array: Array) -> Any:
    """BLAS sums in an order that follows the layout, so the layout is kept."""
    return "F" if not array.flags.c_contiguous and abs(array.strides[0]) < abs(array.strides[-1]) else "C"


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT


def _with_checksum(pieces: Iterator[Any]) -> Iterator[Any]:
    checksum = hashlib.sha256()
    for piece in pieces:
        checksum.update(piece)
        yield piece
    yield checksum.digest()


def _check_json_size(size: int) -> None:
    if size > _MOST_JSON_BYTES:
        raise ValueError(f"The file is oversized: its JSON takes {size:,} bytes, and {_MOST_JSON_BYTES:,} are allowed.")


def _read_preamble(preamble: bytes) -> tuple[int, int]:
    if not _MAGIC.startswith(preamble[: len(_MAGIC)]):
        hint = " Open a LIBSVM model with mercer.io.read_libsvm_model." * preamble.startswith(b"svm_type")
        raise ValueError(f"This is not a file that mercer.save wrote.{hint}")
    if len(preamble) < _PREAMBLE.size:
        raise ValueError(f"The file is truncated: it has only {len(preamble)} bytes.")
    _, version, text_size, array_size = _PREAMBLE.unpack(preamble)
    if version > FORMAT:
        raise ValueError(f"The file has format {version}, which is newer than this release's {FORMAT}. Upgrade mercer.")
    if not version or text_size % _ALIGNMENT:
        raise ValueError("The file is damaged: no release writes such a preamble.")
    _check_json_size(text_size)
    return text_size, array_size


def _read_rest(file: Any, size: int) -> Array:
    require_memory(size / 8, "The file is oversized: by its preamble it", "It may be damaged.")
    body = np.empty(size, np.uint8)
    found, whole = _PREAMBLE.size + file.readinto(body), _PREAMBLE.size + size
    if found < whole:
        raise ValueError(f"The file is truncated: it has {found:,} of its {whole:,} bytes.")
    if file.read(1):
        raise ValueError(f"The file is oversized: it goes on after its {whole:,} bytes.")
    return body


def _arrays(listed: list[dict[str, Any]], data: Array) -> list[Array]:
    arrays, start = [], 0
    for number, entry in enumerate(listed):
        dtype, shape, order = entry["dtype"], entry["shape"], entry["order"]
        if not _PLAIN_DTYPE.fullmatch(dtype) or not all(type(n) is int and n >= 0 for n in shape):
            raise ValueError(f"Array {number} is not a plain array: {entry}.")
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if start + size > len(data):
            raise ValueError(f"Array {number} is oversized: its shape {shape} reaches past the end of the file.")
        part = data[start : start + size]
        if dtype[1] == "U" and part.view("<u4").max(initial=0) > sys.maxunicode:
            raise ValueError(f"Array {number} holds text that is not Unicode.")
        array = part.view(dtype).reshape(shape, order=order)
        arrays.append(array.astype(array.dtype.newbyteorder("="), copy=False))
        start += _padded(size)
    if start != len(data):
        raise ValueError(f"The file has {len(data):,} bytes of arrays, but lists {start:,}.")
    return arrays
