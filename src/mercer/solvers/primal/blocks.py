"""The row-block operator: all that Newton's method sees of the data.

A pass is a function of one block that returns arrays, which are summed over the blocks. Blocks keep no state between
passes, so they may be in memory, made on the fly, or on other machines.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime.threads import map_parts
from mercer._runtime.types import Array, Rows
from mercer.kernels._samples import as_rows
from mercer.solvers.primal.features import FeatureMap, Features
from mercer.solvers.primal.objective import Loss

Pass = Callable[..., tuple[Array, ...]]

_FEWEST_VALUES, _MOST_VALUES = 2**17, 2**23
_USUAL_BLOCKS = 8
_ROWS_PER_FEATURE, _WIDEST = 8, 2048  # a block must outweigh the Hessian that it returns
_FEWEST_SCREENED, _PROBE_STRIDE = 2**20, 32


@dataclass(frozen=True)
class Block:
    """`target` has a line for each regression target, or one of class numbers. `offset` is added to the values."""

    X: Rows
    target: Array
    weight: Array
    offset: Array | float = 0.0

    @property
    def size(self) -> int:
        return len(self.weight)

    def part(self, rows: slice | Array) -> Block:
        whole_rows = sp.issparse(self.X) and isinstance(rows, slice) and not rows.step
        X = _row_range(self.X, rows) if whole_rows else self.X[rows]
        offset = self.offset if isinstance(self.offset, float) else self.offset[:, rows]
        return Block(X, np.array(self.target[:, rows], np.float64), np.array(self.weight[rows]), offset)

    def blocks(self, features: FeatureMap, width: int, threads: int) -> RowBlocks:
        return LocalBlocks(self, features, width, threads)

    def sample(self, count: int, rng: np.random.RandomState) -> tuple[Rows, Array]:
        """Up to this many random samples of weight above zero, and their weights."""
        rows = np.flatnonzero(self.weight)
        rows = rows[rng.permutation(len(rows))[:count]]
        return as_rows(self.X[rows]), self.weight[rows]

    def thinned(self, stride: int) -> Block:
        """Every so many samples, each standing in for those that are skipped."""
        block = self.part(slice(0, None, stride))
        return replace(block, weight=block.weight * stride)

    def split(self, width: int, least: int = 1) -> list[Block]:
        """Blocks whose features, at this many values a sample, are a short task. They do not depend on the threads."""
        n, most = len(self.weight), max(_MOST_VALUES, _ROWS_PER_FEATURE * min(width, _WIDEST) ** 2)
        count = max(-(-n * width // most), min(least, 2 ** (n * width // _FEWEST_VALUES).bit_length() // 2), 1)
        count = min(n, count + count % 2 * (count > 1))
        return [self.part(slice(n * k // count, n * (k + 1) // count)) for k in range(count)]

    def values(self, features: Features, W: Array) -> Array:
        return np.asarray(features.times(W[:, :-1]) + W[:, -1:] + self.offset)

    def respond(self, loss: Loss, F: Array) -> tuple[Array, Array, Array]:
        return loss.respond(F, self.target, self.weight)


def _row_range(X: Any, rows: Any) -> Any:
    start, stop = rows.start, rows.stop
    first, last = X.indptr[start], X.indptr[stop]
    parts = X.data[first:last], X.indices[first:last], X.indptr[start : stop + 1] - first
    return sp.csr_array(parts, shape=(stop - start, X.shape[1]))


def summed(results: Iterable[tuple[Array, ...]]) -> tuple[Array, ...]:
    total: tuple[Array, ...] = ()
    for result in results:
        total = tuple(np.add(a, b) for a, b in zip(total, result, strict=True)) if total else result
    return total


class RowBlocks(ABC):
    size: int
    width: int

    @abstractmethod
    def total(self, function: Pass, *args: Any) -> tuple[Array, ...]:
        """The sum over the blocks of `function(block, its features, *args)`."""

    @abstractmethod
    def thinned(self, stride: int) -> RowBlocks: ...


class LocalBlocks(RowBlocks):
    def __init__(self, data: Block, features: FeatureMap, width: int, threads: int) -> None:
        self.data, self.features, self.width, self.threads = data, features, width, threads
        self.size = len(data.weight)
        stored = data.X.nnz // self.size + 8 if sp.issparse(data.X) and width == data.X.shape[1] else width + 8
        self._blocks = data.split(stored, _USUAL_BLOCKS)

    def total(self, function: Pass, *args: Any) -> tuple[Array, ...]:
        def run(block: Block) -> tuple[Array, ...]:
            return function(block, self.features(block.X), *args)

        # A few at a time, so that results that hold matrices do not pile up.
        step = self.threads * (1 if self.width > 500 else _USUAL_BLOCKS)
        waves = (self._blocks[first : first + step] for first in range(0, len(self._blocks), step))
        return summed(result for wave in waves for result in map_parts(run, wave, self.threads))

    def thinned(self, stride: int) -> RowBlocks:
        return LocalBlocks(self.data.thinned(stride), self.features, self.width, self.threads)


class ResidentBlock(RowBlocks):
    """One block whose features are made once: for a device, where the samples should stay."""

    def __init__(self, data: Block, features: FeatureMap, width: int) -> None:
        self.data, self.features, self.width, self.size = data, features, width, data.size
        self._block = data.part(slice(0, data.size))
        self._made = features(self._block.X)

    def total(self, function: Pass, *args: Any) -> tuple[Array, ...]:
        return function(self._block, self._made, *args)

    def thinned(self, stride: int) -> RowBlocks:
        return ResidentBlock(self.data.thinned(stride), self.features, self.width)


def expand(
    block: Block, features: Features, loss: Loss, W: Array, before: Array | None, matrices: bool
) -> tuple[Array, Array, Array]:
    """The loss, minus its gradient, and its Hessians' diagonals or their lower triangles' change since `before`.

    If all problems have the same Hessian, there is only one.
    """
    models = W if before is None or not matrices else np.vstack([W, before])
    block, features = _without_idle(block, features, loss, models)
    F = block.values(features, models)
    totals, pull, bend = block.respond(loss, F[: len(W)])
    descent = np.column_stack([features.back(pull), pull.sum(axis=1)])
    if not matrices:
        return totals, descent, np.column_stack([features.squares(bend), bend.sum(axis=1)])
    if before is not None:
        bend -= block.respond(loss, F[len(W) :])[2]
    if not bend.any():
        return totals, descent, np.zeros((1, 1, 1))
    lines = bend[:1] if (bend == bend[0]).all() else bend
    hessians = np.zeros((len(lines), features.width + 1, features.width + 1))
    for H, line in zip(hessians, lines, strict=True):
        features.add_squares(H, line)
    return totals, descent, hessians


def _without_idle(block: Block, features: Features, loss: Loss, W: Array) -> tuple[Block, Features]:
    """Leave out the samples that float32 shows to have no loss, if a probe finds that they are many."""
    if block.size * features.width < _FEWEST_SCREENED or (loss.boost is None and not loss.epsilon):
        return block, features
    for rows in (slice(0, None, _PROBE_STRIDE), slice(0, block.size)):
        if (rough := features.roughly(W[:, :-1], rows)) is None:
            return block, features
        part = block.part(rows)
        felt = loss.felt(rough[0] + W[:, -1:] + part.offset, rough[1], part.target)
        if rows.step and len(felt) > part.size / 2:
            return block, features
    felt = felt if len(felt) else np.arange(1)
    return block.part(felt), features.part(felt)


def along(block: Block, features: Features, loss: Loss, W: Array, D: Array, lengths: Array) -> tuple[Array]:
    """The loss at W + t D, for each t."""
    F, change = np.split(block.values(features, np.vstack([W, D])), 2)
    return (np.array([block.respond(loss, F + t * (change - block.offset))[0] for t in lengths]),)


def curve(block: Block, features: Features, loss: Loss, W: Array, V: Array) -> tuple[Array]:
    """The loss's Hessians at W, times V."""
    F, change = np.split(block.values(features, np.vstack([W, V])), 2)
    bent = block.respond(loss, F)[2] * (change - block.offset)
    return (np.column_stack([features.back(bent), bent.sum(axis=1)]),)


def deviations(block: Block, _: Any, level: float) -> tuple[Array]:
    """The total weight, and the weighted sums of the first target's differences from `level` and of their sizes."""
    differences = block.target[0] - level
    return (
        np.array([block.weight.sum(), np.sum(block.weight * differences), np.sum(block.weight * np.abs(differences))]),
    )
