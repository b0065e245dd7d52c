"""A response table as a picture in a file."""

from pathlib import Path
from typing import Any

from mercer._estimator.parameters import ParameterError
from mercer.io._atomic import atomic_write
from mercer.plot import response_surface
from mercer.plot._canvas import matplotlib
from mercer.workflow._files import FilePath, check_output
from mercer.workflow._metrics import METRICS

_FORMATS = ".png", ".svg", ".pdf"


def check_picture(path: FilePath, *inputs: FilePath) -> None:
    """Refuse, before the search, a picture that could not be drawn after it."""
    check_output(path, *inputs)
    if Path(path).suffix.lower() not in _FORMATS:
        raise ParameterError(f"The picture's name must end in one of {', '.join(_FORMATS)}.")
    matplotlib("figure")


def draw_response(search: Any, metric: str, path: FilePath) -> None:
    figure = matplotlib("figure").Figure(figsize=(7, 5), layout="constrained")
    response_surface(search, ax=figure.subplots())
    figure.suptitle(metric if METRICS[metric].sign > 0 else f"minus {metric}")
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)
