"""A PyTorch device: finding it, moving arrays to and from it, and what it has room for."""

import os
import shutil
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from mercer._runtime.types import Array
from mercer._tiles.operand import Operand

Tensor = Any

FEATURE_ALIGNMENT = 16
"""Dense samples are padded with zeros to a multiple of this many features, which the matrix units need."""
_TILE_VALUES = 2**26
_HOST_TILE_VALUES = 2**20
_TEMPORARIES = 12  # tiles that a composite kernel may hold at once
_STAGED_VALUES = 2**22
_DENSE_GAIN = 200  # a GPU multiplies this many zeros in the time that it takes to skip one


@dataclass(frozen=True)
class Samples:
    """An operand on the device. `values` is a matrix, unless there are CSR's `starts` and `features`."""

    offsets: Tensor
    values: Tensor
    starts: Tensor = None
    features: Tensor = None

    def entries(self, chosen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The line, feature and value of each nonzero entry of the chosen samples."""
        if self.starts is None:
            dense = self.values[chosen]
            lines, features = dense.nonzero(as_tuple=True)
            return lines, features, dense[lines, features]
        counts = self.starts[chosen + 1] - self.starts[chosen]
        lines = import_module("torch").repeat_interleave(counts)
        at = lines.new_ones(len(lines)).cumsum(0) - 1 + (self.starts[chosen] - counts.cumsum(0) + counts)[lines]
        return lines, self.features[at], self.values[at]


class Device:
    def __init__(self, name: str) -> None:
        try:
            self.torch = torch = import_module("torch")
        except ImportError:
            raise ImportError(
                f"device={name!r} needs PyTorch: pip install torch. Or use set_params(device='cpu')."
            ) from None
        self.place = torch.device(name.removeprefix("torch:"))
        self.is_gpu = self.place.type == "cuda"
        if self.is_gpu and (self.place.index or 0) >= torch.cuda.device_count():
            raise RuntimeError(
                f"device={name!r}, but PyTorch {torch.__version__} sees {torch.cuda.device_count()} CUDA GPUs. Install "
                "an NVIDIA driver and a CUDA build of PyTorch, or use set_params(device='cpu')."
            )
        if self.is_gpu and self.place.index is None:  # the solver's thread has a current device of its own
            self.place = torch.device("cuda", torch.cuda.current_device())
        self._uploaded: WeakKeyDictionary[Operand, dict[Any, Samples]] = WeakKeyDictionary()

    @cached_property
    def fuses(self) -> bool:
        """Whether Triton runs here. Its interpreter lets a machine without a GPU test the fused kernels."""
        if not self.is_gpu:
            return os.environ.get("TRITON_INTERPRET") == "1"
        return _has_triton() and self.torch.cuda.get_device_capability(self.place) >= (8, 0)

    def put(self, array: Array, real: Any = None) -> Tensor:
        """A copy, by way of pinned memory, which crosses several times as fast."""
        source = self.torch.from_numpy(np.require(array, real, ["C", "W"]))
        if self.is_gpu and array.size <= _STAGED_VALUES:
            return source.pin_memory().to(self.place, non_blocking=True)
        return source.to(self.place, copy=True)

    def get(self, tensor: Tensor) -> Tensor:
        """The tensor on the host."""
        host = tensor.to("cpu", non_blocking=True)
        if self.is_gpu:
            self.torch.cuda.current_stream(self.place).synchronize()
        return host

    @cached_property
    def tile_values(self) -> int:
        return int(max(2**16, min(_TILE_VALUES, self._free_values() // _TEMPORARIES)))

    def _free_values(self) -> int:
        if not self.is_gpu:
            return _HOST_TILE_VALUES * _TEMPORARIES
        cuda = self.torch.cuda
        free = cuda.mem_get_info(self.place)[0] + cuda.memory_reserved(self.place) - cuda.memory_allocated(self.place)
        return int(free // 8)

    def float32_is_whole(self) -> bool:
        """TF32 and its kin, which a program may switch on for all of PyTorch, would lose this last bit."""
        one = self.torch.eye(256, dtype=self.torch.float32, device=self.place)
        almost_one = self.torch.full_like(one, 1 + 2.0**-20)
        return bool((almost_one @ one == almost_one).all())

    def samples(self, operand: Operand, real: Any) -> Samples:
        kept = self._uploaded.setdefault(operand, {})
        if real not in kept:
            kept[real] = self._upload(operand, real)
        return kept[real]

    def _upload(self, operand: Operand, real: Any) -> Samples:
        offsets, values = self.put(operand.offsets, real), operand.values[real]
        n, width = len(offsets), operand.width
        padded = width + -width % FEATURE_ALIGNMENT
        if operand.starts is None:
            dense, step = offsets.new_zeros((n, padded)), _STAGED_VALUES // width or 1
            for first in range(0, n, step):
                part = values[first * width : min(first + step, n) * width]
                dense[first : first + step, :width] = self.put(part.reshape(-1, width))
            return Samples(offsets, dense)
        sparse = Samples(offsets, self.put(values), self.put(operand.starts), self.put(operand.features, np.int64))
        if width > _DENSE_GAIN * operand.mean_length or 4 * n * padded > self._free_values():
            return sparse
        lines, features, values = sparse.entries(self.put(np.arange(n)))
        return Samples(offsets, offsets.new_zeros((n, padded)).index_put_((lines, features), values))


@cache
def _has_triton() -> bool:
    """It comes with PyTorch's CUDA builds for Linux, and builds its launchers with a C compiler."""
    return find_spec("triton") is not None and any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))
