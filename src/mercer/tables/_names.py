"""When two spellings mean the same column or the same category."""

import difflib
import unicodedata
from collections.abc import Iterable
from typing import Any

_LISTED = 12
_LONGEST_CODE = 2


def tidy(text: str) -> str:
    """Without padding, and with accents in their composed form."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff\u200b").strip())


def folded(text: str) -> str:
    """Without differences of case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split())


def category_key(text: str) -> str:
    """Equal for the spellings of one category. Short codes keep their case: Aa and AA are different genotypes."""
    key = folded(text).rstrip(".")
    return key if len(key) > _LONGEST_CODE or key == "no" else unicodedata.normalize("NFKC", tidy(text))


def _name_key(name: str) -> str:
    return folded(name).replace(" ", "").replace("_", "")


class Names:
    """A table's column names, looked up exactly, or else regardless of case, spaces and underscores."""

    def __init__(self, names: Iterable[Any]) -> None:
        self.exact = {str(name): name for name in names}
        self.loose: dict[str, list[Any]] = {}
        for text, name in self.exact.items():
            self.loose.setdefault(_name_key(text), []).append(name)

    def matches(self, wanted: str) -> list[Any]:
        return [self.exact[wanted]] if wanted in self.exact else self.loose.get(_name_key(wanted), [])

    def find(self, wanted: str) -> Any:
        matches = self.matches(wanted)
        if len(matches) == 1:
            return matches[0]
        close = matches or difflib.get_close_matches(wanted, self.exact, 1)
        listed = ", ".join(map(repr, list(self.exact)[:_LISTED])) + (", ..." if len(self.exact) > _LISTED else "")
        hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else f"The columns are {listed}."
        raise ValueError(f"There is no column {wanted!r}. {hint}")


def find_column(table: Any, name: str) -> Any:
    """The table's own spelling of a column's name. If it has no such column, the error offers the nearest."""
    return Names(table.columns).find(name)
