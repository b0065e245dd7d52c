"""Results go to standard output; notes, progress and faults to standard error."""

import io
import json
import math
import os
import re
import shlex
import sys
import warnings
from ast import literal_eval
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

_READING = "encoding|separator|quotes|header|sheet|decimal|dayfirst|missing|text|format"
_NAMES = f"{_READING}|target|task|time|metric|proba|columns"
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_KEYWORD = re.compile(rf"(?<![\w'-])({_NAMES})=({_STRING}|\[{_STRING}(?:, {_STRING})*\]|True|False|\d+|)")
_FLAGS = {
    ("dayfirst", "True"): "--dayfirst",
    ("dayfirst", "False"): "--monthfirst",
    ("quotes", "False"): "--no-quotes",
    ("proba", "True"): "--proba",
    ("columns", ""): "--column NAME=KIND",
}


def printable(value: Any) -> str:
    """Names come from data files, and a terminal obeys control characters."""
    return re.sub(
        r"(?s)[^ -~]", lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], str(value)
    )


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def to_json(value: Any) -> str:
    return json.dumps(_finite(value), default=str)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def in_options(message: str) -> str:
    """The library's advice, such as header=0, as the command spells it."""
    return _KEYWORD.sub(lambda found: _as_option(found[1], found[2]), message)


def _as_option(name: str, value: str) -> str:
    if (name, value) in _FLAGS or not value:
        return _FLAGS.get((name, value), f"--{name}")
    values = literal_eval(value) if value[0] in "['\"" else value
    return " ".join(f"--{name} {shlex.quote(each)}" for each in (values if isinstance(values, list) else [values]))


@contextmanager
def reporting() -> Iterator[None]:
    """Show each warning once as a note. A fault in the options ends with status 2, and any other with 1."""
    from mercer._estimator.parameters import ParameterError

    seen = set[str]()

    def show(message: Any, *details: Any, **more: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            say(f"Note: {in_options(str(message))}")

    if isinstance(sys.stdout, io.TextIOWrapper):  # a report must not fail on a name that the terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show
            yield
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has what it wanted; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, MemoryError, ImportError) as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}."
        say(f"Error: {named or in_options(' '.join(str(error).splitlines())) or type(error).__name__}")
        raise typer.Exit(2 if isinstance(error, ParameterError) else 1) from None
