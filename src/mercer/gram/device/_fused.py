"""Triton kernels that take a tile from the samples to its weighted sum without leaving the registers.

Array operations move each value through the GPU's memory eight times, and that is all their time. A formula's own
metric and profile are compiled in, with Triton's elementary functions standing in for ours.
"""

from functools import cache
from types import FunctionType
from typing import Any

import torch
import triton
import triton.language as tl

from mercer._runtime import elementary
from mercer._tiles.formula import DOT
from mercer.gram.device._leaf import Leaf
from mercer.gram.device._place import FEATURE_ALIGNMENT, Tensor

_PROGRAMS = 2048  # enough to keep a large GPU busy to the end
_LAYOUTS = {
    (True, 4): (128, 64, 4, 3),
    (True, 8): (64, 64, 4, 3),
    (False, 4): (128, 32, 4, 1),
    (False, 8): (128, 32, 4, 1),
}
"""A tile's rows and centres, its warps and its pipeline's stages: by whether it is a product, and a value's bytes."""


@triton.jit
def _abs(x: tl.tensor) -> tl.tensor:
    return tl.abs(x)


@triton.jit
def _exp2(x: tl.tensor) -> tl.tensor:
    return tl.exp2(x)


@triton.jit
def _log2(x: tl.tensor) -> tl.tensor:
    return tl.log2(x)


@triton.jit
def _maximum(x: tl.tensor, y: tl.constexpr) -> tl.tensor:
    return tl.where(x < y, y, x)


@triton.jit
def _sqrt(x: tl.tensor) -> tl.tensor:
    return tl.sqrt(x)


@triton.jit
def _power(x: tl.tensor, degree: tl.constexpr) -> tl.tensor:
    result = tl.full(x.shape, 1, x.dtype)
    for bit in tl.static_range(31):
        if degree >= 2**bit:
            if degree // 2**bit % 2 == 1:
                result *= x
            x *= x
    return result


_ELEMENTARY = {
    abs: _abs,
    elementary.exp2: _exp2,
    elementary.log2: _log2,
    elementary.maximum: _maximum,
    elementary.sqrt: _sqrt,
    elementary.power: _power,
}


@cache
def _translated(value: Any) -> Any:
    """An `inlined` function, or a function or constant that it names, as Triton needs it."""
    if not callable(value):
        return tl.constexpr(value)
    if value in _ELEMENTARY:
        return _ELEMENTARY[value]
    known = {"abs": abs} | value.__globals__
    names = {name: _translated(known[name]) for name in value.__code__.co_names if name in known}
    annotations = dict.fromkeys(["Any", "Vector"], tl.tensor)
    return triton.jit(FunctionType(value.__code__, names | annotations | {"tl": tl, "__name__": value.__module__}))


@triton.jit(do_not_specialize=["n_rows", "n_centres", "share"])
def _sweep(
    out: tl.tensor,
    weights: tl.tensor,
    V: tl.tensor,
    other: tl.tensor,
    rows: tl.tensor,
    n_rows: int,
    U: tl.tensor,
    own: tl.tensor,
    n_centres: int,
    share: int,
    stride: int,
    width: int,
    formula: tl.constexpr,
    add: tl.constexpr,
    profile: tl.constexpr,
    layout: tl.constexpr,
) -> None:
    """A strip of rows against one `share` of the centres: their sum under the `weights`, or else their values."""
    sign: tl.constexpr = formula[0]
    span: tl.constexpr = layout[0]
    depth: tl.constexpr = layout[1]
    step: tl.constexpr = layout[2]
    lanes, part = tl.program_id(0) * span + tl.arange(0, span), tl.program_id(1).to(tl.int64)
    i = tl.load(rows + lanes, lanes < n_rows, 0)
    strip, offsets, total = V + i * stride, tl.load(other + i), tl.zeros((span,), tl.float64)
    for first in range(part * share, tl.minimum((part + 1) * share, n_centres), depth):
        j = first + tl.arange(0, depth)
        centres, t = U + j * stride, tl.zeros((span, depth), V.dtype.element_ty)
        if sign:
            for feature in range(0, step if layout[4] else stride, step):
                k = feature + tl.arange(0, step)
                v, u = tl.load(strip[:, None] + k[None, :]), tl.load(centres[None, :] + k[:, None])
                t = tl.dot(v, u, t, input_precision=layout[3], out_dtype=t.dtype)
            t = offsets[:, None] + tl.load(own + j)[None, :] + t * sign
        else:
            for feature in range(width):
                t = add(t, tl.load(centres + feature)[None, :], tl.load(strip + feature)[:, None])
            t *= formula[1]
        tile = profile(t, formula[2])
        if weights is None:
            inside = (lanes < n_rows)[:, None] & (j < n_centres)[None, :]
            tl.store(out + j[None, :] * n_rows + lanes[:, None], tile, inside)
        else:
            total += tl.sum(tile * tl.load(weights + j, j < n_centres, 0)[None, :], 1).to(tl.float64)
    if weights is not None:
        tl.store(out + part * n_rows + lanes, total, lanes < n_rows)


def sweep(leaf: Leaf, centres: Tensor, rows: Tensor, weights: Tensor = None) -> Tensor:
    """The block of centres by rows, or `weights` times it in float64."""
    mine, theirs, metric = leaf.mine, leaf.theirs, leaf.metric
    stride, size = mine.values.shape[1], mine.values.element_size()
    span, depth, warps, stages = _LAYOUTS[metric.product, size]
    strips, tiles = triton.cdiv(len(rows), span), triton.cdiv(len(centres), depth)
    share = triton.cdiv(tiles, triton.cdiv(_PROGRAMS, strips))
    parts = triton.cdiv(tiles, share)
    whole = torch.cat([centres, centres[:1].expand(-len(centres) % depth)])
    shape, real = ((len(centres), len(rows)), None) if weights is None else ((parts, len(rows)), torch.float64)
    out = mine.values.new_empty(shape, dtype=real)
    step = FEATURE_ALIGNMENT * (2 if size == 4 and stride % (2 * FEATURE_ALIGNMENT) == 0 else 1)
    with torch.cuda.device_of(out):
        _sweep[strips, parts](
            *(out, weights, theirs.values, theirs.offsets, rows, len(rows)),
            *(mine.values[whole], mine.offsets[whole], len(centres), share * depth, stride, leaf.width),
            formula=(metric.product * (1 if metric is DOT else -1), metric.factor, float(leaf.formula.shape)),
            add=_translated(metric.add),
            profile=_translated(leaf.formula.profile),
            layout=(span, depth, step, "tf32x3" if size == 4 else "ieee", step == stride),
            num_warps=warps,
            num_stages=stages,
        )
    return out if weights is None else out.sum(0)
