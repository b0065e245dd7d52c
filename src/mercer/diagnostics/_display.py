"""One layout for every report, as text for a terminal and as HTML for a notebook."""

import dataclasses
import textwrap
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

_WIDTH = 100
_COLOURS = {"warning": "#d55e00", "note": "#0072b2", "": "#8888"}
_CELL = "text-align:left;padding:0 1.5em 0 0"


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: tuple[str, ...] = ()
    table: tuple[tuple[str, ...], ...] = ()
    tone: str = ""

    def text(self) -> str:
        lines = [_printable(self.title)]
        for paragraph in self.paragraphs:
            lines += textwrap.wrap(
                _printable(paragraph), _WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
            )
        table = [[_printable(cell) for cell in line] for line in self.table]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join(
            lines + [("  " + "  ".join(map(str.ljust, line, widths, strict=True))).rstrip() for line in table]
        )

    def html(self) -> str:
        paragraphs = "".join(f'<div style="margin-top:.3em">{escape(text)}</div>' for text in self.paragraphs)
        lines = "".join(
            "<tr>" + "".join(f'<td style="{_CELL}">{escape(cell)}</td>' for cell in line) + "</tr>"
            for line in self.table
        )
        style = f"border-left:4px solid {_COLOURS[self.tone]};padding-left:.8em;margin:.8em 0;max-width:55em"
        table = f'<table style="margin:.3em 0">{lines}</table>' if lines else ""
        return f'<div style="{style}"><b>{escape(self.title)}</b>{paragraphs}{table}</div>'


class Report:
    """A dataclass that lays itself out in `_sections`."""

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(section.text() for section in self._sections())

    def _repr_html_(self) -> str:
        # Jupyter would otherwise typeset whatever lies between two dollar signs in a name.
        sections = "".join(section.html() for section in self._sections())
        return f'<div class="tex2jax_ignore mathjax_ignore">{sections}</div>'

    def to_dict(self) -> dict[str, Any]:
        """The same content as dicts, lists, strings and finite numbers, ready for `json.dumps`."""
        return dict(_plain(self))


def _printable(text: str) -> str:
    """Names come from data files, and a terminal obeys control characters."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
