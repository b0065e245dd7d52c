"""A kernel bound to samples on a device, and the tiles in which it answers the solvers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer._runtime.types import Array, Rows
from mercer._tiles.bound import BoundFormula
from mercer._tiles.foreign import ForeignSource, Tiles
from mercer._tiles.source import Block, Bound, Source
from mercer.gram.device._leaf import Leaf
from mercer.gram.device._place import Device, Tensor
from mercer.kernels import Kernel

_CENTRES_PER_SUM = 2048  # sums move to float64 after this many terms
_VALUES_PER_TASK = 2**33
_WORKING_SET = 2048  # a round costs a fixed few launches and transfers, so there should be few
_SUM_NOISE = 2.0


@dataclass(frozen=True, repr=False)
class OnDevice(Kernel):
    kernel: Kernel
    device: str

    def bind(self, X: Rows, threads: int) -> Bound:
        return BoundOnDevice(Device(self.device), self.kernel.bind(X, threads))


class BoundOnDevice(Bound):
    native = False

    def __init__(self, device: Device, inner: Bound) -> None:
        self.device, self.inner, self.size = device, inner, inner.size

    def to(self, rows: Rows, real: Any, threads: int) -> Bound:
        return BoundOnDevice(self.device, self.inner.to(rows, real, threads))

    def source(self, rows: Bound, real: Any, threads: int) -> Source:
        assert isinstance(rows, BoundOnDevice)
        return DeviceSource(_DeviceTiles(self.device, self.inner, rows.inner, real))

    def noise(self, real: Any) -> Array:
        return self.inner.noise(real) * (_SUM_NOISE if real is np.float32 else 1)

    def magnitude(self) -> Array:
        return self.inner.magnitude()

    def allows_float32(self) -> bool:
        return self.inner.allows_float32() and self.device.float32_is_whole()

    def diagonal(self, rows: Bound | None = None) -> Array:
        return self.inner.diagonal(rows.inner if isinstance(rows, BoundOnDevice) else None)


class _DeviceTiles(Tiles):
    def __init__(self, device: Device, mine: Bound, theirs: Bound, real: Any) -> None:
        self.device, self.real, self.width = device, real, 1
        self.block = mine.blocks(theirs, self._leaf)

    def _leaf(self, mine: Bound, theirs: Bound) -> Block:
        put = self.device.put
        if not (isinstance(mine, BoundFormula) and isinstance(theirs, BoundFormula)):
            source = mine.source(theirs, self.real, 1)  # a matrix or a function of the user's, which lives on the host
            return lambda centres, rows: put(source.block(centres.cpu().numpy(), rows.cpu().numpy()))
        self.width = max(self.width, mine.operand.width)
        return Leaf(self.device, mine, theirs, self.real)

    def _cut(self, centres: Array, rows: Array) -> Iterator[tuple[slice, slice, Tensor]]:
        """Tiles that fit the device's free memory, each with its slices of the centres and of the rows."""
        room, first, second = self.device.tile_values, self.device.put(centres), self.device.put(rows)
        depth = max(1, min(_CENTRES_PER_SUM, len(centres), room // self.width))
        span = max(1, room // max(depth, self.width))
        for i in range(0, len(rows), span):
            for j in range(0, len(centres), depth):
                yield slice(j, j + depth), slice(i, i + span), self.block(first[j : j + depth], second[i : i + span])

    def fill(self, centres: Array, rows: Array, out: Array) -> None:
        host = self.device.torch.from_numpy(out)
        for some, others, tile in self._cut(centres, rows):
            host[some, others] = self.device.get(tile)

    def add(self, weights: Array, centres: Array, rows: Array, out: Array) -> None:
        device, W = self.device, self.device.put(weights, self.real)
        sums = W.new_zeros(out.shape, dtype=device.torch.float64)
        if len(W) == 1 and isinstance(self.block, Leaf) and self.block.fused:
            first, second, depth = device.put(centres), device.put(rows), device.tile_values // self.width or 1
            for j in range(0, len(centres), depth):
                sums += self.block.sweep(first[j : j + depth], second, W[0, j : j + depth])
        else:
            for some, others, tile in self._cut(centres, rows):
                sums[:, others] += W[:, some] @ tile
        device.torch.from_numpy(out).add_(device.get(sums))

    def products(self, weights: Array, centres: Array, rows: Array) -> tuple[Array, Array]:
        """With Z the block of centres by rows, Z' diag(weights) Z and weights Z."""
        w, first, second = self.device.put(weights), self.device.put(centres), self.device.put(rows)
        square, line = w.new_zeros((len(rows), len(rows))), w.new_zeros(len(rows))
        depth = max(1, self.device.tile_values // max(len(rows), self.width))
        for j in range(0, len(centres), depth):
            Z = self.block(first[j : j + depth], second)
            square.addmm_(Z.T * w[j : j + depth], Z)
            line += w[j : j + depth] @ Z
        return self.device.get(square).numpy(), self.device.get(line).numpy()


class DeviceSource(ForeignSource):
    working_set = _WORKING_SET

    def __init__(self, tiles: _DeviceTiles) -> None:
        super().__init__(tiles, tiles.real, cost=0.1, chunk=_VALUES_PER_TASK)
        self.products = tiles.products
