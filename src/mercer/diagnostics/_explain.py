"""What a fitted model has learned, and why it gives one row its answer."""

from collections.abc import Sequence
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from mercer._runtime.types import Array, Rows
from mercer.diagnostics._breakdown import breakdown
from mercer.diagnostics._columns import is_table
from mercer.diagnostics._explanation import Explanation
from mercer.diagnostics._importance import by_shuffling, by_weights
from mercer.diagnostics._leaks import leaks
from mercer.diagnostics._sampling import Sample, as_features, column_names, indexable, take, task_of
from mercer.diagnostics._unwrap import Inside

_MOST_ROWS = 2000


class _Table(NamedTuple):
    """Named columns, and the model that takes them."""

    model: Any
    X: Any
    y: Array | None
    names: list[str]


def explain(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    row: int | None = None,
    top: int = 10,
    feature_names: Sequence[str] | None = None,
) -> Explanation:
    """Rank the `top` features: by weight for a linear model, and otherwise by what shuffling each does on `X`.

    With `y`, shuffling is judged by the score, and a feature that alone predicts `y` is flagged. With `row`, a
    position in `X`, that row's prediction is broken down into support vectors, or a linear model's features.
    """
    inside = Inside.of(model)
    X, task = indexable(X), task_of(inside.core)
    sample = Sample.of(inside.core, X, y, _MOST_ROWS)
    _check_options(top, row, sample.total)
    features, given = as_features(inside.features(sample.X)), column_names(X, feature_names)
    names = inside.feature_names(given, features.shape[-1])
    table = _table(model, inside, sample, given, features, names)
    if inside.linear and inside.feature_map is None:
        method, ranked = "weights", tuple(by_weights(inside.core, features, names, top))
    elif table is None:
        method, ranked = "none", ()
    else:
        method, ranked = "sensitivity" if y is None else "permutation", tuple(by_shuffling(*table, top))
    found = leaks(table.X, table.y, table.names) if table and table.y is not None and task != "one-class" else ()
    one = None if row is None else breakdown(model, take(X, np.array([row])), int(row), names, top)
    return Explanation(type(inside.core).__name__, method, ranked, tuple(islice(found, top)), one)


def _check_options(top: Any, row: Any, total: int) -> None:
    if not isinstance(top, Integral) or int(top) < 1:
        raise ValueError(f"top must be a whole number of at least 1, not {top!r}.")
    if row is not None and not (isinstance(row, Integral) and -total <= int(row) < total):
        raise ValueError(f"row must be a position among the {total:,} rows of X, not {row!r}.")


def _table(
    model: Any, inside: Inside, sample: Sample, given: list[str] | None, features: Rows, names: list[str]
) -> _Table | None:
    """The caller's own columns mean most to the caller. Text has none, so its features stand in."""
    if len(sample.rows) < 2 or (inside.precomputed and not inside.steps):
        return None
    if is_table(sample.X):
        return _Table(model, sample.X, sample.y, given or [f"x{k}" for k in range(sample.X.shape[1])])
    if not is_table(features) or inside.precomputed:
        return None
    return _Table(inside.core, features, None if sample.y is None else inside.targets(sample.y), names)
