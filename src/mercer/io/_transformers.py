"""Whether the steps before a model fit together: scikit-learn's scalers, and TableEncoder."""

from typing import Any

import numpy as np

from mercer.io._shapes import Shapes
from mercer.io._types import name_of

_FOR_EACH_FEATURE = {"mean_", "var_", "scale_", "min_", "center_", "max_abs_", "data_min_", "data_max_", "data_range_"}
_CODES = {
    "number": "NumberCode",
    "date": "NumberCode",
    "category": "CategoryCode",
    "text": "TextCode",
    "sparse": "SparseCode",
}


def check_scaler(it: Shapes) -> None:
    """scikit-learn's other objects have no fitted arrays, and pass."""
    fitted = {name for name, value in vars(it.owner).items() if value is not None}
    for name in sorted(fitted & _FOR_EACH_FEATURE):
        it.shaped(name, it.count("n_features_in_", 1))
    if "quantiles_" in fitted:
        it.shaped("quantiles_", "quantiles", it.count("n_features_in_", 1))
        it.shaped("references_", "quantiles")


def check_encoder(it: Shapes) -> None:
    decisions, codes, notations = (it.get(name, dict) for name in ("decisions_", "_codes", "_notations"))
    it.get("sparse_output_", bool)
    for name, parts, kind in (("decisions_", decisions, "Decision"), ("_notations", notations, "Notation")):
        it.require({name_of(type(part)) for part in parts.values()} == {kind}, name, f"must hold a {kind} a column")
    it.require(len(decisions) == it.sizes["features"], "decisions_", "does not cover the columns")
    wanted = {column: _CODES.get(each.kind) for column, each in decisions.items() if each.kind != "drop"}
    found = {column: name_of(type(code)) for column, code in codes.items()}
    it.require(found == wanted and codes.keys() == notations.keys(), "_codes", "does not follow decisions_")
    for column, code in codes.items():
        _check_code(found[column], Shapes(code))


def _check_code(name: str | None, it: Shapes) -> None:
    from mercer.tables._codes import _PERIODS

    if name == "NumberCode":
        for field in ("fill", "centre", "spread"):
            it.get(field, float)
        it.get("flags_missing", bool)
        it.require(set(it.get("cycles", tuple)) <= _PERIODS.keys(), "cycles", "has one that is unknown")
    elif name == "CategoryCode":
        it.shaped("categories", "categories")
        it.get("pools_rare", bool)
    elif name == "TextCode":
        it.shaped("vocabulary", "words")
        it.numbers("idf", "words")
    else:
        it.require(name == "SparseCode", "its type", "is not a code")
        it.require((np.diff(it.numbers("indices", "used", of="integer")) > 0).all(), "indices", "must ascend")
        for field in ("spreads",) if it.get("centres") is None else ("spreads", "centres"):
            it.numbers(field, "used")


def width_after(step: Any, width: int) -> int:
    """How many features a checked transformer makes out of `width`."""
    name = name_of(type(step)) or ""
    if name == "sklearn.Pipeline":
        for _, each in step.steps:
            width = width_after(each, width)
        return width
    if name == "TableEncoder":
        return len(step.get_feature_names_out())
    return width if not name or name.startswith("sklearn.") else int(step._n_features_out)
