"""Kernel values that Python computes: a user's function, or a device."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mercer._runtime.types import Array, Rows
from mercer._tiles.source import Block, Bound, Source
from mercer._tiles.sweep import TASK

_ROUTINE = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
_VALUES_PER_CALL = 2**21
_CYCLES_PER_VALUE = 50.0


def _view(where: int, dtype: Any, *shape: int) -> Array:
    memory = (ctypes.c_char * (int(np.prod(shape)) * np.dtype(dtype).itemsize)).from_address(int(where))
    return np.frombuffer(memory, dtype).reshape(shape)


class Tiles(ABC):
    """What answers a foreign source's tasks. Centres and rows are indices."""

    @abstractmethod
    def fill(self, centres: Array, rows: Array, out: Array) -> None:
        """out = K(centres, rows)"""

    @abstractmethod
    def add(self, weights: Array, centres: Array, rows: Array, out: Array) -> None:
        """out += weights K(centres, rows)"""


class Blockwise(Tiles):
    def __init__(self, block: Block) -> None:
        self.block = block

    def fill(self, centres: Array, rows: Array, out: Array) -> None:
        out[:] = self.block(centres, rows)

    def add(self, weights: Array, centres: Array, rows: Array, out: Array) -> None:
        out += weights @ self.block(centres, rows)


class ForeignSource(Source):
    """Answers the solver's tasks by calling back into Python."""

    def __init__(self, tiles: Tiles, real: Any, cost: float = _CYCLES_PER_VALUE, chunk: int = _VALUES_PER_CALL) -> None:
        errors: list[BaseException] = []

        def run(task_at: int, start: int, stop: int, thread: int) -> None:
            try:
                if not errors:
                    _serve(_view(task_at, TASK, 1)[0], start, stop, real, tiles)
            except BaseException as error:  # it cannot cross compiled code; `check` raises it
                errors.append(error)

        routine = _ROUTINE(run)
        super().__init__(real, 1, cost, routine, run=ctypes.cast(routine, ctypes.c_void_p).value, chunk=chunk)
        self._errors = errors

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]

    @property
    def native(self) -> bool:
        return False


def _serve(task: Any, start: int, stop: int, real: Any, tiles: Tiles) -> None:
    centres = _view(task["centres"], np.int64, task["n_centres"])
    rows = _view(task["rows"], np.int64, stop)[start:]
    segments = _view(task["segments"], np.int64, task["n_segments"] + 1) if task["segments"] else [0, len(centres)]
    lines = task["n_outputs"] * (len(segments) - 1) if task["weights"] else len(centres)
    places = _view(task["places"], np.int64, lines) if task["places"] else np.arange(lines)
    flat = _view(task["out"], np.float64 if task["weights"] else real, places.max() * task["stride"] + stop)
    shape, strides = (places.max() + 1, len(rows)), (task["stride"] * flat.itemsize, flat.itemsize)
    out = np.lib.stride_tricks.as_strided(flat[start:], shape, strides)
    if not task["weights"]:
        with _lines(out, places) as chosen:
            tiles.fill(centres, rows, chosen)
        return
    weights = _view(task["weights"], np.float64, task["n_outputs"], len(centres))
    for first, last, outputs in zip(segments, segments[1:], places.reshape(-1, len(weights)), strict=False):
        if last > first:
            with _lines(out, outputs) as chosen:
                tiles.add(weights[:, first:last], centres[first:last], rows, chosen)


@contextmanager
def _lines(out: Array, places: Array) -> Iterator[Array]:
    """These lines, to be changed: in place if they are neighbours."""
    if (np.diff(places) == 1).all():
        yield out[places[0] : places[-1] + 1]
    else:
        yield (lines := out[places])
        out[places] = lines


class BoundFunction(Bound):
    """`function(rows, centres)` returns the float64 matrix of rows by centres."""

    native = False

    def __init__(self, function: Callable[[Rows, Rows], Array], X: Rows) -> None:
        self.function, self.X, self.size = function, X, X.shape[0]
        self._noise: Array | None = None

    def to(self, rows: Rows, real: Any, threads: int) -> Bound:
        return BoundFunction(self.function, rows)

    def source(self, rows: Bound, real: Any, threads: int) -> Source:
        assert isinstance(rows, BoundFunction)
        return ForeignSource(Blockwise(lambda centres, chosen: self.function(rows.X[chosen], self.X[centres]).T), real)

    def noise(self, real: Any) -> Array:
        if self._noise is None:
            sample = self.X[:: self.size // 32 + 1]
            self._noise = np.full(self.size, np.sqrt(np.abs(self.function(sample, sample)).max()))
        return self._noise
