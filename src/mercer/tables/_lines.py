"""The lines of a text file, which may be gzipped."""

import gzip
import zlib
from collections.abc import Generator
from pathlib import Path

from mercer._estimator.parameters import ParameterError

LONGEST_LINE = 2**24


def text_lines(path: Path, encoding: str) -> Generator[str]:
    """Each line with its own ending. A fault in the bytes is a ValueError that names it."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    number = 0
    try:
        # Bad bytes are let through as surrogates, so that the message can name their line.
        with opener(path, "rt", encoding=encoding, errors="surrogateescape", newline="") as file:
            while line := file.readline(LONGEST_LINE + 1):
                number += 1
                if len(line) > LONGEST_LINE:
                    raise ValueError(f"Line {number} is longer than the limit of {LONGEST_LINE:,} characters.")
                if not line.isascii():
                    line.encode()
                yield line
    except UnicodeError:
        raise ValueError(
            f"Line {max(number, 1)} is not {encoding.removesuffix('-sig').upper()} text. Save the file as UTF-8, or "
            "give its encoding, such as encoding='cp1252' for Excel's plain CSV or 'utf-16' for its Unicode text."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"The gzip data is damaged or cut short after line {number}: {error}.") from None
    except LookupError:
        raise ParameterError(f"There is no text encoding called {encoding!r}.") from None
