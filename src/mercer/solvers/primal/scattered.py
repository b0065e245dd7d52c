"""The row-block operator on Dask. Rows stay on the workers; only weights and sums travel.

No block is held by this code, so data may exceed the cluster's memory, and Dask can redo what a lost worker had.
"""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime.types import Array, Rows
from mercer.solvers.primal.blocks import Block, LocalBlocks, Pass, RowBlocks, summed
from mercer.solvers.primal.features import FeatureMap

_FAN_IN = 8


@dataclass(frozen=True)
class Scattered:
    """`chunks` are delayed `Block`s with `sizes` samples. The methods are those of `Block`."""

    chunks: list[Any]
    sizes: Array
    offset: float = 0.0

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    def blocks(self, features: FeatureMap, width: int, threads: int) -> RowBlocks:
        return _DaskBlocks(self, features, width, 1)

    def sample(self, count: int, rng: np.random.RandomState) -> tuple[Rows, Array]:
        """Samples, and their weights, drawn evenly from all chunks and shuffled."""
        dask, seed = import_module("dask"), rng.randint(2**31)
        shares = self.sizes if count >= self.size else rng.multinomial(count, self.sizes / self.size)
        draw = dask.delayed(_draw, pure=False)
        parts = dask.compute(
            *(
                draw(chunk, share, seed + k)
                for k, (chunk, share) in enumerate(zip(self.chunks, shares, strict=True))
                if share
            )
        )
        X = (
            sp.vstack([X for X, _ in parts], format="csr")
            if sp.issparse(parts[0][0])
            else np.concatenate([X for X, _ in parts])
        )
        order = rng.permutation(X.shape[0])
        return X[order], np.concatenate([weight for _, weight in parts])[order]


def _draw(block: Block, count: int, seed: int) -> tuple[Rows, Array]:
    return block.sample(count, np.random.RandomState(seed % 2**32))


@dataclass(frozen=True)
class _Job:
    """Sent to the workers once for each pass."""

    function: Pass
    args: tuple[Any, ...]
    features: FeatureMap
    width: int
    stride: int
    offset: float


def _run(job: _Job, block: Block) -> tuple[Array, ...]:
    block = replace(block if job.stride == 1 else block.thinned(job.stride), offset=job.offset)
    return LocalBlocks(block, job.features, job.width, 1).total(job.function, *job.args)


class _DaskBlocks(RowBlocks):
    def __init__(self, data: Scattered, features: FeatureMap, width: int, stride: int) -> None:
        self.data, self.features, self.width, self.stride = data, features, width, stride
        self.size = data.size // stride

    def total(self, function: Pass, *args: Any) -> tuple[Array, ...]:
        delayed = import_module("dask").delayed
        job = delayed(_Job(function, args, self.features, self.width, self.stride, self.data.offset), traverse=False)
        results = [delayed(_run)(job, chunk) for chunk in self.data.chunks]
        while len(results) > 1:
            results = [delayed(summed)(results[first : first + _FAN_IN]) for first in range(0, len(results), _FAN_IN)]
        return tuple(results[0].compute())

    def thinned(self, stride: int) -> RowBlocks:
        return _DaskBlocks(self.data, self.features, self.width, self.stride * stride)
