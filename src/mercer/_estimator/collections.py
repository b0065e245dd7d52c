"""Dask arrays and frames at the boundary: as training data, and as samples to predict lazily."""

import copy
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from mercer._estimator.validation import class_labels, real_targets, sample_weights
from mercer._runtime.cluster import is_collection
from mercer._runtime.types import Array
from mercer.kernels._samples import as_rows
from mercer.solvers.primal.blocks import Block
from mercer.solvers.primal.scattered import Scattered


def rowwise[F: Callable[..., Any]](method: F) -> F:
    """For a method with a result for each sample: given a Dask collection, return a lazy Dask array."""

    @wraps(method)
    def maybe_lazy(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_collection(X):
            return method(self, X, *args, **kwargs)
        if any([*args, *kwargs.values()]):
            raise ValueError(f"On a Dask collection, {method.__name__} takes no options. Call it inside map_blocks.")
        delayed, arrays, framed = import_module("dask").delayed, import_module("dask.array"), hasattr(X, "columns")
        X = X if framed else X.rechunk({1: -1})
        like = np.asarray(method(self, X.head(1, npartitions=-1) if framed else np.ones((1, X.shape[1]))))
        model, sizes = delayed(copy.copy(self), traverse=False), [np.nan] * X.npartitions if framed else X.chunks[0]
        parts = (delayed(_apply)(model, method.__name__, chunk, like) for chunk in np.ravel(_chunks(X)))
        pieces = [
            arrays.from_delayed(part, (size, *like.shape[1:]), like.dtype)
            for part, size in zip(parts, sizes, strict=True)
        ]
        return arrays.concatenate(pieces)

    return cast(F, maybe_lazy)


def _chunks(X: Any) -> Array:
    chunks = X.to_delayed()
    return np.fromiter(chunks if isinstance(chunks, list) else chunks.flat, object)


def _apply(model: Any, method: str, X: Any, like: Array) -> Array:
    return np.asarray(getattr(model, method)(X)) if X.shape[0] else like[:0]


class Chunked:
    """Samples, targets and weights, cut into the same chunks of whole rows. It sets the model's features."""

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any) -> None:
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        validate_data(model, X.head(0, npartitions=-1) if hasattr(X, "columns") else X, skip_check_array=True)
        X = _array(X)
        if X.ndim != 2 or not X.size:
            raise ValueError(f"X must be a table with at least one sample and one feature, but has shape {X.shape}.")
        self.sizes = np.array([size for size in X.chunks[0] if size])
        weight = (
            import_module("dask.array").ones(X.shape[0], chunks=X.chunks[:1])
            if sample_weight is None
            else sample_weight
        )
        self.X, self.y, self.weight = (
            self._aligned(_array(part), name) for part, name in ((X, "X"), (y, "y"), (weight, "sample_weight"))
        )

    def _aligned(self, values: Any, name: str) -> Array:
        if values.shape[0] != self.sizes.sum():
            raise ValueError(f"X has {self.sizes.sum():,} samples, but {name} has {values.shape[0]:,}.")
        return _chunks(values.rechunk((tuple(self.sizes.tolist()), *values.shape[1:])))

    def class_totals(self) -> tuple[Array, Array]:
        """Each chunk's classes and their weights, end to end."""
        dask = import_module("dask")
        parts = dask.compute(*map(dask.delayed(_totals), self.y, self.weight, strict=True))
        return np.concatenate([classes for classes, _ in parts]), np.concatenate([totals for _, totals in parts])

    def scattered(self, classes: Array | None = None, factors: Array | None = None) -> Scattered:
        build = import_module("dask").delayed(_block)
        return Scattered(
            [build(*parts, classes, factors) for parts in zip(self.X, self.y, self.weight, strict=True)], self.sizes
        )


def _array(values: Any) -> Any:
    if hasattr(values, "to_dask_array"):
        plain = all(
            isinstance(dtype, np.dtype) for dtype in np.ravel(values.dtypes if values.ndim == 2 else values.dtype)
        )
        return (values if plain else values.astype(object)).to_dask_array(lengths=True)
    values = import_module("dask.array").asarray(values if is_collection(values) else np.asarray(values))
    return values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values


def _weights(weight: Array) -> Array:
    return sample_weights(weight, len(weight)) if np.any(weight) else np.zeros(len(weight))


def _totals(y: Array, weight: Array) -> tuple[Array, Array]:
    classes, labels = class_labels(y, len(y))
    return classes, np.bincount(labels, _weights(weight))


def _block(X: Any, y: Array, weight: Array, classes: Array | None, factors: Array | None) -> Block:
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
    X = as_rows(X) if sp.issparse(X) else X
    if classes is None or factors is None:
        return Block(X, np.atleast_2d(real_targets(y, len(y), several=True).T), _weights(weight))
    y = np.ravel(y)
    labels = classes.searchsorted(y).clip(0, len(classes) - 1)
    return Block(X, labels[None], _weights(weight) * factors[labels] * (classes[labels] == y))
