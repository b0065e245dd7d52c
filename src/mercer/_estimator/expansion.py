"""The one predictor: f(x) = K(x, centres) @ weights + bias."""

import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._runtime.types import Array, Rows
from mercer._tiles.source import Weights
from mercer.gram.device import OnDevice
from mercer.kernels import Kernel
from mercer.kernels._given import Precomputed
from mercer.kernels._samples import as_rows, dense

_BLOCK_VALUES = 2**22
_FEWEST_ROUGH_VALUES = 1e5

Decide = Callable[[Array, Array | None], tuple[Array, Array]]
"""From outputs by rows and a bound on their errors, a verdict on each row and the rows where it is in doubt."""


def blocks(X: Rows, width: int) -> Iterator[Rows]:
    """The samples in order, in blocks whose features, and `width` more values a row, take little memory."""
    n = X.shape[0]
    features = X.size // n if not sp.issparse(X) or X.shape[1] > 128 else X.shape[1]  # narrow ones may be densified
    count = -(-n // max(256, _BLOCK_VALUES // (features + width + 8)))
    for k in range(count):
        yield X if count == 1 else X[n * k // count : n * (k + 1) // count]


def joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Hyperplanes:
    """The predictor for f(x) = coef x + bias, perhaps after a `feature_map`."""

    def __init__(self, coef: Any, bias: Array, feature_map: Callable[[Rows], Rows] | None = None) -> None:
        self.coef, self.bias, self.feature_map = coef, bias, feature_map

    def values(self, X: Rows, threads: int, then: Callable[[Array], Array] = np.transpose) -> Array:
        width = len(self.bias) + (self.coef.shape[1] if self.feature_map else 0)
        parts = blocks(X, width) if self.feature_map is None else map(self.feature_map, blocks(X, width))
        return joined([then((dense(part @ self.coef.T) + self.bias).T) for part in parts])

    def verdicts(self, X: Rows, threads: int, decide: Decide) -> Array:
        return self.values(X, threads, lambda f: decide(f, None)[0])


class Expansion:
    """Compiled code gets only the addresses of these arrays, so their shapes are checked here."""

    def __init__(self, kernel: Kernel, centres: Rows, weights: Weights, bias: Array, threads: int) -> None:
        _check_weights(weights, centres.shape[0], bias)
        self._widths = _widths_for(kernel, centres)
        self.weights, self.bias = weights, bias[:, None]
        self.centres = np.arange(centres.shape[0])
        self.bound = kernel.bind(as_rows(centres), threads) if weights.values.size else None

    def values(self, X: Rows, threads: int, then: Callable[[Array], Array] = np.transpose) -> Array:
        """f in float64. `then` turns a block of outputs by rows into a result for each row."""
        return joined([then(self._exact(block, threads)) for block in self._blocks(X)])

    def verdicts(self, X: Rows, threads: int, decide: Decide) -> Array:
        """What `decide` makes of f, from float32 values wherever their rounding cannot change it."""
        return joined([self._verdicts(block, threads, decide) for block in self._blocks(X)])

    def _blocks(self, X: Rows) -> Iterator[Rows]:
        if _width(X) not in self._widths:
            raise ValueError(f"X has {_width(X)} features, but the model's centres call for {self._widths.start}.")
        return blocks(X, len(self.bias))

    def _verdicts(self, X: Rows, threads: int, decide: Decide) -> Array:
        rough = None
        if self.bound is not None and X.shape[0] * self.bound.size > _FEWEST_ROUGH_VALUES and self._errors is not None:
            rough = self.bound.rough_sums(self.weights, self._errors, as_rows(X), threads)
        if rough is None:
            return decide(self._exact(X, threads), None)[0]
        verdicts, doubtful = decide(np.add(rough[0], self.bias, out=rough[0]), rough[1])
        if len(doubtful):
            verdicts[doubtful] = decide(self._exact(X[doubtful], threads), None)[0]
        return verdicts

    def _exact(self, X: Rows, threads: int) -> Array:
        if self.bound is None:
            return np.repeat(self.bias, X.shape[0], axis=1)
        source = self.bound.source(self.bound.to(as_rows(X), np.float64, threads), np.float64, threads)
        sums = source.combine(self.weights, self.centres, np.arange(X.shape[0]))
        sums += self.bias
        return sums

    @cached_property
    def _errors(self) -> Array | None:
        return None if self.bound is None else self.bound.float32_errors(self.weights)


def _check_weights(weights: Weights, n_centres: int, bias: Array) -> None:
    values, segments, places = weights.values, weights.segments, weights.places
    if not (
        values.dtype == np.float64
        and segments.dtype == places.dtype == np.int64
        and values.shape[1:] == (n_centres,)
        and bias.shape == (weights.n_outputs,)
        and places.shape == (len(segments) - 1, len(values))
        and (segments[0], segments[-1]) == (0, n_centres)
        and (segments[:-1] <= segments[1:]).all()
        and ((places >= 0) & (places < weights.n_outputs)).all()
    ):
        raise ValueError(
            f"The model's arrays do not fit together: it has {n_centres} centres, counts that sum to {segments[-1]}, "
            f"{values.dtype} coefficients of shape {values.shape}, and {bias.size} intercepts for {weights.n_outputs} "
            "outputs."
        )


def _width(X: Rows) -> int:
    return int(X.shape[1]) if X.ndim > 1 else 1


def _widths_for(kernel: Kernel, centres: Rows) -> range:
    """The numbers of features that a sample may have."""
    if not isinstance(kernel.kernel if isinstance(kernel, OnDevice) else kernel, Precomputed):
        return range(_width(centres), _width(centres) + 1)
    if centres.ndim != 1 or centres.dtype.kind != "i" or centres.min(initial=0) < 0:
        raise ValueError("With a precomputed kernel, the model's centres must be the numbers of training samples.")
    return range(int(centres.max(initial=0)) + 1, sys.maxsize)
