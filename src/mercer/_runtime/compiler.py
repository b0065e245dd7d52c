"""The only place that calls Numba's compilers.

Nothing compiles at import. Numba's disk cache notices edits only to a function's own file, so each cached function
is renamed after a digest of every mercer module that it can reach.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import register_jitable

_ROOT = Path(__file__).parents[1]
_FLAGS: dict[str, Any] = {"error_model": "numpy", "fastmath": False}


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile on the first call from Python. The function runs without the GIL."""
    return cast(F, _cached(numba.njit, function, (), nogil=True, no_cfunc_wrapper=True))


def summing[F: Callable[..., Any]](function: F) -> F:
    """A leaf whose sums may be reordered, and so vectorised. The order still depends on nothing but the CPU."""
    return cast(F, register_jitable(no_cfunc_wrapper=True, _nrt=False, **_FLAGS | {"fastmath": {"reassoc"}})(function))


def subroutine[F: Callable[..., Any]](function: F) -> F:
    """Make a function callable from compiled code."""
    return cast(F, register_jitable(no_cfunc_wrapper=True, **_FLAGS)(function))


def leaf[F: Callable[..., Any]](function: F) -> F:
    """A subroutine that allocates nothing, and so needs no reference counting."""
    return cast(F, register_jitable(no_cfunc_wrapper=True, _nrt=False, **_FLAGS)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A leaf that is merged into its callers, so that its vectors stay in registers."""
    return cast(F, register_jitable(no_cfunc_wrapper=True, _nrt=False, forceinline=True, **_FLAGS)(function))


def routine(function: Callable[..., None], *variant: Any) -> int:
    """Compile a function of integers now, and return the address that `memory.call` takes.

    Calling by address lets one compiled solver serve every kernel. `variant` lists what a closure was built from.
    """
    signature = numba.void(*[numba.int64] * function.__code__.co_argcount)
    _routines.append(_cached(lambda **flags: numba.cfunc(signature, **flags), function, variant, _nrt=False))
    return int(_routines[-1].address)


_routines: list[Any] = []  # an address is valid only while its owner lives


def _cached(compiler: Any, function: Any, variant: tuple[Any, ...], **flags: Any) -> Any:
    _announce_compilation()
    modules = {part.__module__ for part in (function, *variant) if hasattr(part, "__code__")}
    ours = {module for module in modules if module.startswith("mercer.")}
    key = [[getattr(part, "__qualname__", part) for part in variant], [_digest(module) for module in sorted(ours)]]
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
    try:
        # A user's function can change, with whatever it reads, and we would not know.
        return compiler(cache=modules == ours, **_FLAGS, **flags)(function)
    except RuntimeError:  # nowhere to write
        return compiler(**_FLAGS, **flags)(function)


@cache
def _digest(module: str) -> str:
    """A digest of a module's source and of the mercer modules that it imports."""
    path = _ROOT.joinpath(*module.split(".")[1:])
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8")
    imported = re.findall(r"^from (mercer\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_digest, imported)]).encode()).hexdigest()


class _Notice(event.Listener):
    """Tells a person at a terminal, once, why the first call is slow."""

    shown = False

    def on_start(self, compilation: Any) -> None:
        if not self.shown and compilation.data["dispatcher"].py_func.__module__.startswith("mercer."):
            self.shown = True
            if sys.stderr is not None and sys.stderr.isatty():
                print("mercer: compiling for this CPU; later runs reuse the result.", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


@cache
def _announce_compilation() -> None:
    event.register("numba:compile", _Notice())
