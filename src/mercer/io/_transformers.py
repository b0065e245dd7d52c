"""Whether the steps before a model fit together: scikit-learn's pipelines and scalers, and TableEncoder."""

from itertools import chain
from typing import Any

import numpy as np

from mercer.io._shapes import Shapes
from mercer.io._types import name_of

SCALERS = {
    "sklearn.StandardScaler": ("mean_", "scale_"),
    "sklearn.MinMaxScaler": ("min_", "scale_"),
    "sklearn.MaxAbsScaler": ("scale_",),
    "sklearn.RobustScaler": ("center_", "scale_"),
    "sklearn.QuantileTransformer": ("quantiles_", "references_"),
    "sklearn.Normalizer": (),
}
"""The arrays that each transforms with."""

_AXES = {"quantiles_": ("quantiles", "features"), "references_": ("quantiles",)}
_SWITCHES = {"with_mean": "mean_", "with_centering": "center_", "with_std": "scale_", "with_scaling": "scale_"}
_CODES = {
    "number": "NumberCode",
    "date": "NumberCode",
    "category": "CategoryCode",
    "text": "TextCode",
    "sparse": "SparseCode",
}


def check_pipeline(it: Shapes) -> None:
    steps = it.get("steps", list | tuple)
    it.require(steps, "steps", "is empty")
    for position, (name, step) in enumerate(steps, 1):
        skipped = step is None or (isinstance(step, str) and step == "passthrough")
        usable = skipped or hasattr(step, "fit" if position == len(steps) else "transform")
        it.require(isinstance(name, str) and usable, "steps", "must be named transformers, and then an estimator")


def check_scaler(it: Shapes, arrays: tuple[str, ...]) -> None:
    it.owner._validate_params()
    it.features()
    unused = {name for switch, name in _SWITCHES.items() if not getattr(it.owner, switch, True)}
    for name in arrays:
        if name not in unused:
            values = it.shaped(name, *_AXES.get(name, ("features",)))
            it.require(values.dtype.kind in "fiu", name, f"cannot be of {values.dtype}")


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
        _check_notation(Shapes(notations[column]))


def _check_notation(it: Shapes) -> None:
    from mercer.tables._notation import STYLES

    it.require(it.get("kind", str) in (*STYLES, "text"), "kind", "is unknown")
    it.require(it.get("style", str | None) in (None, *chain(*STYLES.values())), "style", "is unknown")
    it.get("unit", str)
    it.require(all(isinstance(word, str) for word in it.get("missing", tuple | None) or ()), "missing", "must be text")


def _check_code(name: str | None, it: Shapes) -> None:
    from mercer.tables._codes import _PERIODS

    if name == "NumberCode":
        for field in ("fill", "centre", "spread"):
            it.get(field, float)
        it.get("flags_missing", bool)
        it.require(set(it.get("cycles", tuple)) <= _PERIODS.keys(), "cycles", "has one that is unknown")
    elif name == "CategoryCode":
        it.text("categories", "categories")
        it.get("pools_rare", bool)
    elif name == "TextCode":
        it.text("vocabulary", "words")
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
