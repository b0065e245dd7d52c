"""What a target column asks for, and its values as a model takes them."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from mercer._runtime.types import Array
from mercer.tables._codes import category_keys
from mercer.tables._values import interpreted

_MOST_NUMBERED_CLASSES = 20
_ROWS_PER_CLASS = 3
_MOST_CLASSES = 1000


def infer_task(target: pd.Series, libsvm: bool) -> tuple[str, str]:
    """The task, and the reason for it."""
    counts = target.value_counts()
    if types.is_datetime64_any_dtype(target):
        raise ValueError(f"The target {target.name!r} holds dates. Predict a number, such as days from a start.")
    if types.is_bool_dtype(target) or not types.is_numeric_dtype(target) or len(counts) <= 2:
        return "classification", f"{target.name} has {np.count_nonzero(counts):,} different values"
    if (target % 1 == 0).all() and len(target) >= _ROWS_PER_CLASS * len(counts):
        # LIBSVM's format has only numbers for classes, however many. Unlike a quantity, they have no thin tails.
        numbered = libsvm and target.max() - target.min() == len(counts) - 1 and 10 * counts.min() >= counts.mean()
        if numbered or len(counts) <= _MOST_NUMBERED_CLASSES:
            return "classification", f"{target.name} has only {len(counts)} different whole numbers"
    return "regression", f"{target.name} is a number from {target.min():g} to {target.max():g}"


def target_values(target: pd.Series, task: str) -> Array:
    """Floats for a regression. Classes are flags, integers or strings."""
    if task == "regression":
        if not types.is_numeric_dtype(target):
            raise ValueError(f"Regression needs numbers, but {target.name!r} holds {str(target.iloc[0])[:40]!r}.")
        return np.asarray(target.to_numpy(float))
    if types.is_bool_dtype(target):
        return np.asarray(target.to_numpy(bool))
    if types.is_numeric_dtype(target) and (target % 1 == 0).all():
        return np.asarray(target.to_numpy(np.int64))
    return np.asarray(target.astype("str").to_numpy(object))


def check_learnable(target: pd.Series, task: str) -> None:
    count = target.nunique()
    if count < 2:
        raise ValueError(f"The target {target.name!r} is always {str(target.iloc[0])!r}: there is nothing to learn.")
    if task == "classification" and (count > _MOST_CLASSES or count > max(2, 0.75 * len(target))):
        raise ValueError(
            f"The target {target.name!r} has {count:,} different values in {len(target):,} rows, too many for classes. "
            "If it is a quantity, make every cell a number and pass task='regression'."
        )


def class_numbers(column: pd.Series, classes: Array) -> Array:
    """Each cell's position in `classes` however it is spelled, `len(classes)` if it is not there, or -1 if missing."""
    codes, keys = category_keys(pd.Series(classes))
    known = {keys[code]: position for position, code in enumerate(codes)} | {"": -1}
    numbers = np.full(len(column), len(classes))
    for reading in (interpreted(column, None, None)[0], column):
        codes, keys = category_keys(reading)
        found = np.array([known.get(key, len(classes)) for key in keys])[codes]
        numbers = np.where(found < len(classes), found, numbers)
    return numbers


def find_class(spelling: Any, classes: Array) -> Any:
    number = class_numbers(pd.Series([str(spelling)]), classes)[0]
    if not 0 <= number < len(classes):
        raise ValueError(f"There is no class {spelling!r}. The classes are {classes[:20].tolist()}.")
    return classes.tolist()[number]
