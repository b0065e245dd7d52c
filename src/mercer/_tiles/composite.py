"""Kernels made of other kernels: on transformed samples, or combined tile by tile."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from mercer._runtime.compiler import routine
from mercer._runtime.memory import at, call, on_stack
from mercer._runtime.types import Array, Rows
from mercer._runtime.vectors import REGISTER_BYTES, load, store
from mercer._tiles.bound import check_range
from mercer._tiles.foreign import Blockwise, ForeignSource
from mercer._tiles.source import Block, Bound, Leaf, Source
from mercer._tiles.sweep import DEPTH, SOURCE, STRIP_BYTES, TILE_BYTES

Operation = Callable[[Any, Any, float], Any]
"""An `inlined` function of two kernels' values and a constant. With one kernel, it gets those values twice."""

_STEP = 1e-4


class BoundMapped(Bound):
    """`inner` is bound to transformed samples, and `transform` takes other samples to the same space."""

    def __init__(self, inner: Bound, transform: Callable[[Rows], Rows]) -> None:
        self.inner, self.transform = inner, transform
        self.size, self.native = inner.size, inner.native

    def to(self, rows: Rows, real: Any, threads: int) -> Bound:
        return BoundMapped(self.inner.to(self.transform(rows), real, threads), self.transform)

    def source(self, rows: Bound, real: Any, threads: int) -> Source:
        assert isinstance(rows, BoundMapped)
        return self.inner.source(rows.inner, real, threads)

    def blocks(self, rows: Bound, leaf: Leaf) -> Block:
        assert isinstance(rows, BoundMapped)
        return self.inner.blocks(rows.inner, leaf)

    def noise(self, real: Any) -> Array:
        return self.inner.noise(real)

    def magnitude(self) -> Array:
        return self.inner.magnitude()

    def allows_float32(self) -> bool:
        return self.inner.allows_float32()


class BoundComposite(Bound):
    def __init__(self, name: str, operation: Operation, shape: float, parts: list[Bound]) -> None:
        self.name, self.operation, self.shape, self.parts = name, operation, shape, parts
        self.size, self.native = parts[0].size, all(part.native for part in parts)
        self._noise: dict[Any, Array] = {}
        check_range(name, self.noise(np.float64))

    def to(self, rows: Rows, real: Any, threads: int) -> Bound:
        parts = [part.to(rows, real, threads) for part in self.parts]
        return BoundComposite(self.name, self.operation, self.shape, parts)

    def source(self, rows: Bound, real: Any, threads: int) -> Source:
        assert isinstance(rows, BoundComposite)
        if not self.native:
            block = self.blocks(rows, lambda mine, theirs: mine.source(theirs, real, threads).block)
            return ForeignSource(Blockwise(block), real)
        parts = [mine.source(theirs, real, threads) for mine, theirs in zip(self.parts, rows.parts, strict=True)]
        fields: dict[str, Any] = {
            "centres": parts[0].address,
            "rows": parts[1].address if parts[1:] else 0,
            "shape": self.shape,
        }
        cost = sum(part.cost for part in parts) + np.dtype(real).itemsize / REGISTER_BYTES
        source = Source(real, threads, cost, parts, pack=_packer(), fill=_filler(real, self.operation), **fields)
        source.leaves = sum(part.leaves for part in parts)
        return source

    def blocks(self, rows: Bound, leaf: Leaf) -> Block:
        assert isinstance(rows, BoundComposite)
        parts = [mine.blocks(theirs, leaf) for mine, theirs in zip(self.parts, rows.parts, strict=True)]
        return lambda centres, chosen: self._apply([part(centres, chosen) for part in parts])

    def noise(self, real: Any) -> Array:
        """The parts' errors, carried through the operation, and its own rounding."""
        if real not in self._noise:
            with np.errstate(all="ignore"):
                nudged = self._apply([part.magnitude() ** 2 + _STEP * part.noise(real) ** 2 for part in self.parts])
                size = self.magnitude() ** 2
                self._noise[real] = np.sqrt(size + np.abs(nudged - size) / _STEP)
        return self._noise[real]

    def magnitude(self) -> Array:
        return np.asarray(np.sqrt(self._apply([part.magnitude() ** 2 for part in self.parts])))

    def allows_float32(self) -> bool:
        return (
            self.native and super().allows_float32() and all(part.noise(np.float32).max() < 1e9 for part in self.parts)
        )

    def _apply(self, values: list[Any]) -> Any:
        return self.operation(values[0], values[-1], self.shape)


@cache
def _packer() -> int:
    """A composite's `centres` and `rows` are the sources of its first part and of its second, if any."""

    def pack(source_at: int, rows_at: int, n_rows: int, thread: int) -> None:
        source = at(source_at, SOURCE)
        call(at(source.centres, SOURCE).pack, (source.centres, rows_at, n_rows, thread))
        if source.rows:
            call(at(source.rows, SOURCE).pack, (source.rows, rows_at, n_rows, thread))

    return routine(pack)


@cache
def _filler(real: Any, operation: Operation) -> int:
    strip, lanes = (size // np.dtype(real).itemsize for size in (STRIP_BYTES, REGISTER_BYTES))

    def fill(source_at: int, centres_at: int, count: int, rows_at: int, n_rows: int, tile_at: int, thread: int) -> None:
        source = at(source_at, SOURCE)
        other_at = on_stack(TILE_BYTES) if source.rows else tile_at
        call(at(source.centres, SOURCE).fill, (source.centres, centres_at, count, rows_at, n_rows, tile_at, thread))
        if source.rows:
            call(at(source.rows, SOURCE).fill, (source.rows, centres_at, count, rows_at, n_rows, other_at, thread))
        tile, other, shape = at(tile_at, real), at(other_at, real), source.shape
        for j in range(min(count, DEPTH)):
            for k in range(j * strip, j * strip + n_rows, lanes):
                store(tile, k, operation(load(tile, k, 1), load(other, k, 1), shape))

    return routine(fill, real, operation)
