"""The Gram on a PyTorch device. Samples stay there; only indices, weights, blocks and sums cross.

Each kernel's own metric, profile and operations run on tensors, so no kernel is written twice.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from mercer._runtime.types import Array, Rows
from mercer._tiles.bound import BoundFormula
from mercer._tiles.foreign import ForeignSource
from mercer._tiles.formula import DOT
from mercer._tiles.operand import Operand
from mercer._tiles.source import Block, Bound, Source
from mercer.kernels import Kernel

Tensor = Any

_TILE_VALUES = 2**26
_HOST_TILE_VALUES = 2**20
_TEMPORARIES = 12  # tiles that a composite kernel may hold at once
_CENTRES_PER_SUM = 2048  # sums move to float64 after this many terms
_VALUES_PER_TASK = 2**33
_WORKING_SET = 2048  # a round costs a fixed few launches and transfers, so there should be few
_SUM_NOISE = 2.0


def _torch(device: str) -> tuple[Any, Any]:
    try:
        torch = import_module("torch")
    except ImportError:
        raise ImportError(
            f"device={device!r} needs PyTorch: pip install 'mercer[gpu]'. Or use set_params(device='cpu')."
        ) from None
    place = torch.device(device.removeprefix("torch:"))
    if place.type == "cuda" and (place.index or 0) >= torch.cuda.device_count():
        raise RuntimeError(
            f"device={device!r}, but PyTorch {torch.__version__} sees {torch.cuda.device_count()} CUDA GPUs. Install "
            "an NVIDIA driver and a CUDA build of PyTorch, or use set_params(device='cpu')."
        )
    return torch, place


@dataclass(frozen=True, repr=False)
class OnDevice(Kernel):
    kernel: Kernel
    device: str

    def bind(self, X: Rows, threads: int) -> Bound:
        return BoundOnDevice(_Device(self.device), self.kernel.bind(X, threads))


class _Device:
    def __init__(self, name: str) -> None:
        self.torch, self.place = _torch(name)
        self._uploaded: WeakKeyDictionary[Operand, dict[Any, Any]] = WeakKeyDictionary()

    def put(self, array: Array, real: Any = None) -> Tensor:
        return self.torch.from_numpy(np.array(array, real)).to(self.place)

    def tile_values(self) -> int:
        if self.place.type != "cuda":
            return _HOST_TILE_VALUES
        cuda = self.torch.cuda
        free = cuda.mem_get_info(self.place)[0] + cuda.memory_reserved(self.place) - cuda.memory_allocated(self.place)
        return int(max(2**16, min(_TILE_VALUES, free // (8 * _TEMPORARIES))))

    def float32_is_whole(self) -> bool:
        """TF32 and its kin, which a program may switch on for all of PyTorch, would lose this last bit."""
        almost_one = self.put(np.full((256, 256), 1 + 2.0**-20), np.float32)
        return bool((almost_one @ self.put(np.eye(256), np.float32) == almost_one).all())

    def samples(self, operand: Operand, real: Any) -> tuple[Tensor, ...]:
        """The offsets, then the dense values or CSR's three arrays."""
        kept = self._uploaded.setdefault(operand, {})
        if real not in kept:
            offsets, n = self.put(operand.offsets[np.float64], real), len(operand.norms)
            if operand.starts is None:
                kept[real] = offsets, self.put(operand.values[real][: n * operand.width].reshape(n, -1))
            else:
                pattern = self.put(operand.starts), self.put(operand.features, np.int64)
                kept[real] = offsets, self.put(operand.values[real]), *pattern
        return tuple(kept[real])

    def leaf(self, mine: Bound, theirs: Bound, real: Any) -> Block:
        if not (isinstance(mine, BoundFormula) and isinstance(theirs, BoundFormula)):
            source = mine.source(theirs, real, 1)  # a matrix or a function of the user's, which lives on the host
            return lambda centres, rows: self.put(source.block(centres.cpu().numpy(), rows.cpu().numpy()))
        (own, *first), (other, *second) = self.samples(mine.operand, real), self.samples(theirs.operand, real)
        metric, formula = mine.metric, mine.formula

        def block(centres: Tensor, rows: Tensor) -> Tensor:
            U, V = (
                (first[0][centres], second[0][rows]) if len(first) == 1 else self._spread(first, centres, second, rows)
            )
            if metric.product:
                t = (own[centres, None] + other[rows]).addmm_(U, V.T, alpha=1 if metric is DOT else -1)
            else:
                t = U.new_zeros((len(U), len(V)))
                for u, v in zip(U.T, V.T, strict=True):
                    t = metric.add(t, u[:, None], v)
                t *= metric.factor
            return formula.profile(t, formula.shape)

        return block

    def _spread(
        self, first: list[Tensor], centres: Tensor, second: list[Tensor], rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Both sides' sparse samples as dense tiles, over only the features that they use."""
        torch, entries = self.torch, []
        for (values, starts, features), chosen in ((first, centres), (second, rows)):
            counts = starts[chosen + 1] - starts[chosen]
            lines = torch.repeat_interleave(counts)
            at = torch.arange(len(lines), device=self.place) + (starts[chosen] - counts.cumsum(0) + counts)[lines]
            entries.append((len(chosen), lines, features[at], values[at]))
        used = torch.unique(torch.cat([features for _, _, features, _ in entries]))
        U, V = (
            values.new_zeros((count, len(used))).index_put_((lines, torch.searchsorted(used, features)), values)
            for count, lines, features, values in entries
        )
        return U, V


class DeviceSource(ForeignSource):
    working_set = _WORKING_SET

    def __init__(self, device: _Device, mine: Bound, theirs: Bound, real: Any) -> None:
        widths = [1]

        def leaf(first: Bound, second: Bound) -> Block:
            widths.append(first.operand.width if isinstance(first, BoundFormula) else 1)
            return device.leaf(first, second, real)

        self._tiles = tiles = _Tiles(device, mine.blocks(theirs, leaf), real, max(widths))
        super().__init__(tiles.values, real, tiles.sums, cost=0.1, chunk=_VALUES_PER_TASK)

    def products(self, weights: Array, centres: Array, rows: Array) -> tuple[Array, Array]:
        """With Z the block of centres by rows, Z' diag(weights) Z and weights Z."""
        return self._tiles.products(weights, centres, rows)


@dataclass(frozen=True)
class _Tiles:
    device: _Device
    block: Block
    real: Any
    width: int

    def _cut(self, centres: Array, rows: Array) -> Any:
        """Tiles that fit the device's free memory, each with its slices of the centres and of the rows."""
        room, first, second = self.device.tile_values(), self.device.put(centres), self.device.put(rows)
        depth = max(1, min(_CENTRES_PER_SUM, len(centres), room // self.width))
        span = max(1, room // max(depth, self.width))
        for i in range(0, len(rows), span):
            for j in range(0, len(centres), depth):
                yield slice(j, j + depth), slice(i, i + span), self.block(first[j : j + depth], second[i : i + span])

    def values(self, centres: Array, rows: Array) -> Array:
        out = np.empty((len(centres), len(rows)), self.real)
        for some, others, tile in self._cut(centres, rows):
            out[some, others] = tile.cpu().numpy()
        return out

    def sums(self, weights: Array, centres: Array, rows: Array) -> Array:
        W = self.device.put(weights, self.real)
        out = W.new_zeros((len(weights), len(rows)), dtype=self.device.torch.float64)
        for some, others, tile in self._cut(centres, rows):
            out[:, others] += W[:, some] @ tile
        return np.asarray(out.cpu().numpy())

    def products(self, weights: Array, centres: Array, rows: Array) -> tuple[Array, Array]:
        w, first, second = self.device.put(weights), self.device.put(centres), self.device.put(rows)
        square, line = w.new_zeros((len(rows), len(rows))), w.new_zeros(len(rows))
        depth = max(1, self.device.tile_values() // max(len(rows), self.width))
        for j in range(0, len(centres), depth):
            Z = self.block(first[j : j + depth], second)
            square.addmm_(Z.T * w[j : j + depth], Z)
            line += w[j : j + depth] @ Z
        return square.cpu().numpy(), line.cpu().numpy()


class BoundOnDevice(Bound):
    native = False

    def __init__(self, device: _Device, inner: Bound) -> None:
        self.device, self.inner, self.size = device, inner, inner.size

    def to(self, rows: Rows, real: Any, threads: int) -> Bound:
        return BoundOnDevice(self.device, self.inner.to(rows, real, threads))

    def source(self, rows: Bound, real: Any, threads: int) -> Source:
        assert isinstance(rows, BoundOnDevice)
        return DeviceSource(self.device, self.inner, rows.inner, real)

    def noise(self, real: Any) -> Array:
        return self.inner.noise(real) * (_SUM_NOISE if real is np.float32 else 1)

    def magnitude(self) -> Array:
        return self.inner.magnitude()

    def allows_float32(self) -> bool:
        return self.inner.allows_float32() and self.device.float32_is_whole()

    def diagonal(self, rows: Bound | None = None) -> Array:
        return self.inner.diagonal(rows.inner if isinstance(rows, BoundOnDevice) else None)
