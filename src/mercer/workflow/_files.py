"""Where tables come from, and where results may go."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from mercer._estimator.parameters import ParameterError
from mercer.tables import read_table

type FilePath = str | os.PathLike[str]
type Source = FilePath | pd.DataFrame


def table_of(source: Source, **options: Any) -> pd.DataFrame:
    return source.reset_index(drop=True) if isinstance(source, pd.DataFrame) else read_table(source, **options)


def check_output(output: FilePath, *inputs: FilePath) -> None:
    """Refuse, before any work is done, an output that cannot be written or is an input under any name."""
    path = Path(output)
    if path.is_dir():
        raise ParameterError(f"The output {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise ParameterError(f"The output's folder {path.parent} does not exist.")
    if not path.exists() and not os.access(path.parent, os.W_OK):
        raise ParameterError(f"The output's folder {path.parent} is read-only. Choose another.")
    for each in map(Path, inputs):
        if path.resolve() == each.resolve() or (path.exists() and each.exists() and path.samefile(each)):
            raise ParameterError(f"The output {path} would replace {each}. Choose another name.")
