"""Explicit vectors for compiled code.

A vector is a whole number of the CPU's registers, and LLVM splits it into them. Arithmetic operators work on two
vectors, or on a vector and a number, which first takes the vector's precision.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mercer._runtime.memory import first_element


def _registers() -> tuple[int, int]:
    """The width in bytes and the number of the vector registers that Numba compiles for."""
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    enabled = features.split(",")
    if "+avx512f" in enabled:
        return 64, 32
    if "+avx" in enabled:
        return 32, 16
    return 16, 32 if binding.get_process_triple().startswith(("aarch64", "arm64")) else 16


REGISTER_BYTES, REGISTER_COUNT = _registers()
TAG_LIMIT = 4096
_INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.lanes))


def bit_width(vector: Any) -> int:
    return 32 if isinstance(vector.type.element, ir.FloatType) else 64


def integers_like(vector: Any) -> Any:
    return ir.VectorType(ir.IntType(bit_width(vector)), vector.type.count)


def constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count)


def llvm(builder: Any, name: str, *vectors: Any) -> Any:
    """Call one of LLVM's own element-wise functions."""
    kind = vectors[0].type
    symbol = f"llvm.{name}.v{kind.count}f{bit_width(vectors[0])}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * len(vectors)), symbol)
    return builder.call(function, vectors)


def larger(builder: Any, x: Any, y: Any) -> Any:
    """The maximum in one instruction: `y` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _shuffle(builder: Any, x: Any, y: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes)))


def _broadcast(builder: Any, kind: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.Constant(kind, ir.Undefined), scalar, _INT32(0))
    return _shuffle(builder, single, single, [0] * kind.count)


def elementwise(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Teach compiled code to apply `function` to vectors, by `emit(builder, *vectors)`."""

    def result(*kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, VectorType)), None)

    typers = {1: lambda x: result(x), 2: lambda x, y: result(x, y), 3: lambda x, y, z: result(x, y, z)}
    type_callable(function)(lambda context: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.return_type
        operands = [
            value
            if kind == vector
            else _broadcast(builder, context.get_value_type(vector), context.cast(builder, value, kind, vector.dtype))
            for kind, value in zip(signature.args, args, strict=True)
        ]
        return emit(builder, *operands)

    for mask in range(1, 2**arity):
        lower_builtin(function, *(VectorType if mask >> k & 1 else types.Number for k in range(arity)))(lower)


def multiply_add(x: Any, y: Any, z: Any) -> Any:
    """x y + z, in one rounding where the CPU can."""
    return x * y + z


def splat(like: Any, value: Any) -> Any:
    """`value` in every lane of a vector like `like`."""
    raise NotImplementedError("only compiled code has vectors")


elementwise(operator.add, 2, lambda builder, x, y: builder.fadd(x, y))
elementwise(operator.sub, 2, lambda builder, x, y: builder.fsub(x, y))
elementwise(operator.mul, 2, lambda builder, x, y: builder.fmul(x, y))
elementwise(operator.truediv, 2, lambda builder, x, y: builder.fdiv(x, y))
elementwise(operator.neg, 1, lambda builder, x: builder.fneg(x))
elementwise(abs, 1, lambda builder, x: llvm(builder, "fabs", x))
elementwise(multiply_add, 3, lambda builder, *operands: llvm(builder, "fmuladd", *operands))
elementwise(splat, 2, lambda builder, like, value: value)


def _lanes_at(builder: Any, start: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(start, [index]), kind.as_pointer())


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, registers: Any) -> Any:
    """The vector of a constant number of registers that starts at `array[index]`."""
    vector = VectorType(array.dtype, registers.literal_value * REGISTER_BYTES * 8 // array.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = first_element(context, builder, array, args[0])
        return builder.load(_lanes_at(builder, start, args[1], context.get_value_type(vector)), align=4)

    return vector(array, types.int64, registers), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = first_element(context, builder, array, args[0])
        builder.store(args[2], _lanes_at(builder, start, args[1], args[2].type), align=4)

    return types.void(array, types.int64, vector), emit


@intrinsic
def lanes(typing: Any, vector: Any) -> Any:
    return types.int64(vector), lambda context, builder, signature, args: ir.IntType(64)(vector.lanes)


@intrinsic
def transpose(typing: Any, values: Any, starts: Any, out: Any, stride: Any) -> Any:
    """Set out[k * stride + r] = values[starts[r] + k], for r and k below the lanes of one register."""
    size = REGISTER_BYTES * 8 // values.dtype.bitwidth
    half = size // 2

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind, word = context.get_value_type(VectorType(values.dtype, size)), ir.IntType(64)
        firsts = [builder.load(builder.gep(args[1], [word(r)])) for r in range(size)]
        rows = [builder.load(_lanes_at(builder, args[0], first, kind), align=4) for first in firsts]
        zips = [[base + k // 2 + size * (k % 2) for k in range(size)] for base in (0, half)]
        for _ in range(half.bit_length()):  # log2(size) perfect shuffles make a transpose
            rows = [_shuffle(builder, rows[r], rows[r + half], order) for r in range(half) for order in zips]
        for k, row in enumerate(rows):
            builder.store(row, _lanes_at(builder, args[2], builder.mul(args[3], word(k)), kind), align=4)

    return types.void(values, starts, out, types.int64), emit


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        vector = combine(*(_shuffle(builder, vector, vector, range(base, base + half)) for base in (0, half)))
    return builder.extract_element(vector, _INT32(0))


@intrinsic
def tagged(typing: Any, vector: Any, first: Any) -> Any:
    """Overwrite each lane's lowest bits with its index, counted from `first`, a multiple of the lanes.

    A plain maximum of tagged values then carries its own position, at the price of 12 bits of precision.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = integers_like(args[0])
        start = _broadcast(builder, kind, builder.trunc(args[1], kind.element))
        indices = builder.or_(start, ir.Constant(kind, list(range(kind.count))))
        kept = builder.and_(builder.bitcast(args[0], kind), constant(kind, -TAG_LIMIT))
        return builder.bitcast(builder.or_(kept, indices), args[0].type)

    return vector(vector, types.int64), emit


@intrinsic
def winning_tag(typing: Any, vector: Any) -> Any:
    """The index that the largest lane was `tagged` with."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(bit_width(args[0]))
        best = builder.bitcast(_fold(builder, args[0], lambda x, y: larger(builder, x, y)), word)
        return builder.zext(builder.and_(best, word(TAG_LIMIT - 1)), ir.IntType(64))

    return types.int64(vector), emit
