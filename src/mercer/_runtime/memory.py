"""Addresses, typed pointers, indirect calls and atomics for compiled code.

Compiled parts that are built separately exchange records of integers. Whoever stores an array's address in a
record keeps the array alive.
"""

import ctypes
import platform
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from mercer._runtime.types import Array

CACHE_LINE = 64
_WORD = ir.IntType(64)


def layout(integers: str, reals: str = "") -> np.dtype[np.void]:
    """A record type with the named int64 and float64 fields."""
    return np.dtype([(name, np.int64) for name in integers.split()] + [(name, np.float64) for name in reals.split()])


def address(array: Any) -> int:
    """Where an array's data starts. In compiled code, a record or a pointer will do too."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # far quicker, but only for writable C order
    except TypeError, ValueError:
        return int(array.ctypes.data)


type_callable(address)(lambda context: lambda array: types.int64)


@lower_builtin(address, types.Any)
def _emit_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.ptrtoint(first_element(context, builder, signature.args[0], args[0]), _WORD)


def read_only(array: Array) -> Array:
    """A read-only view. Numba would otherwise compile once for writable input and again for read-only input."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def first_element(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The LLVM pointer behind an array, a pointer or a record."""
    return context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value


@intrinsic
def at(typing: Any, where: Any, dtype: Any) -> Any:
    """The record at an address or, for a number type, a pointer to the numbers there."""
    kind = dtype.dtype if isinstance(dtype.dtype, types.Record) else types.CPointer(dtype.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(kind))

    return kind(types.int64, dtype), emit


@intrinsic
def offset(typing: Any, array: Any, count: Any) -> Any:
    """A pointer `count` elements into an array or past another pointer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(first_element(context, builder, array, args[0]), [args[1]])

    return types.CPointer(array.dtype)(array, types.int64), emit


@intrinsic(prefer_literal=True)
def on_stack(typing: Any, size: Any) -> Any:
    """The address of a constant number of aligned bytes that last until the function returns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            space = builder.alloca(ir.IntType(8), size.literal_value)
        space.align = CACHE_LINE
        return builder.ptrtoint(space, _WORD)

    return types.int64(size), emit


def aligned(array: Array) -> int:
    """The first address in an array that starts a cache line."""
    return -(-address(array) & -CACHE_LINE)


@intrinsic
def call(typing: Any, code: Any, arguments: Any) -> Any:
    """Call the `compiler.routine` at an address with a tuple of integers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        function = ir.FunctionType(ir.VoidType(), [_WORD] * len(arguments))
        builder.call(builder.inttoptr(args[0], function.as_pointer()), cgutils.unpack_tuple(builder, args[1]))

    return types.void(types.int64, types.UniTuple(types.int64, len(arguments))), emit


@intrinsic
def atomic_read(typing: Any, words: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "acquire", 8, typ=_WORD)

    return types.int64(words, types.int64), emit


@intrinsic
def atomic_add(typing: Any, words: Any, index: Any, amount: Any) -> Any:
    """Add to a word and return what it held before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", builder.gep(args[0], [args[1]]), args[2], "acq_rel")

    return types.int64(words, types.int64, types.int64), emit


@intrinsic
def atomic_replace(typing: Any, words: Any, index: Any, old: Any, new: Any) -> Any:
    """Write `new` if the word still holds `old`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = builder.cmpxchg(builder.gep(args[0], [args[1]]), args[2], args[3], "acq_rel", "acquire")
        return builder.extract_value(result, 1)

    return types.boolean(words, types.int64, types.int64, types.int64), emit


def _instruction(name: str | None, returns: Any) -> Any:
    @intrinsic
    def instruction(typing: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            if name:
                builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(returns, []), name), [])

        return types.void(), emit

    return instruction


pause = _instruction("llvm.x86.sse2.pause" if platform.machine() in ("x86_64", "AMD64") else None, ir.VoidType())
yield_core = _instruction("SwitchToThread" if sys.platform == "win32" else "sched_yield", ir.IntType(32))


@intrinsic
def keep_alive(typing: Any, arrays: Any) -> Any:
    """Numba frees an array after its last mention, even if its address is still in use. This is a mention."""
    return types.void(arrays), lambda context, builder, signature, args: None
