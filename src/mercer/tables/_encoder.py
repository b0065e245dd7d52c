"""TableEncoder."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.api import types
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from mercer._estimator.base import estimator, fitting
from mercer._estimator.parameters import NONE, Rule, one_of, whole
from mercer._runtime.types import Array, Rows
from mercer.kernels._samples import dense
from mercer.tables._codes import CategoryCode, Code, NumberCode, Settings, SparseCode, TextCode
from mercer.tables._decisions import KINDS, Decision, decide
from mercer.tables._names import Names
from mercer.tables._notation import AS_WRITTEN, Notation, attached
from mercer.tables._values import conformed, interpreted

_MOST_DENSE_CATEGORIES = 256
_OVERRIDES = Rule(
    f"a dict from column names to {', '.join(map(repr, KINDS))}",
    lambda value: isinstance(value, dict) and all(kind in KINDS for kind in value.values()),
)


@estimator
class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, categories, dates and text into features, and drop its identifiers.

    `decisions_` says what each column was taken for and why, and `columns` overrides that, as in
    `{"zip": "category", "notes": "drop"}`. Numbers get unit variance, or with `scale="range"` span [-1, 1].
    Categories and words seen fewer than `min_count` times get no feature of their own.
    """

    columns: dict[Any, str] | None = None
    scale: str | None = "standard"
    impute: str = "median"
    min_count: int = 2
    max_categories: int = 1000
    max_words: int = 100_000

    _rules: ClassVar[dict[str, Rule]] = {
        "columns": NONE | _OVERRIDES,
        "scale": one_of("standard", "range", None),
        "impute": one_of("median", "mean"),
        "min_count": whole(1),
        "max_categories": whole(1),
        "max_words": whole(1),
    }

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide on each column, and learn its scale, categories or words. `y` is ignored."""
        table, named = _as_table(X)
        names, written = Names(table.columns), attached(table)
        chosen = {names.find(str(name)): kind for name, kind in (self.columns or {}).items()}
        self.decisions_: dict[str, Decision] = {}
        self._notations: dict[str, Notation] = {}
        self._codes: dict[str, Code] = {}
        for position, (name, column) in enumerate(table.items()):
            self._fit_column(column, chosen.get(name), written.get(name), leads=position == 0 and table.shape[1] > 1)
        if not self._codes:
            reasons = "; ".join(
                f"{name!r} is dropped ({each.reason})" for name, each in list(self.decisions_.items())[:10]
            )
            raise ValueError(
                f"No column is left to learn from in {len(table)} sample{'s' * (len(table) > 1)}: {reasons}. "
                "To keep one, give its kind in columns=."
            )
        self.n_features_in_ = table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(table.columns, object)
        self.sparse_output_ = _needs_sparse(list(self._codes.values()))
        return self

    def _fit_column(self, column: pd.Series, kind: str | None, written: Notation | None, *, leads: bool) -> None:
        name = column.name
        column, notation = interpreted(column, kind, written)
        decision = self.decisions_[name] = Decision(kind, "as asked") if kind else decide(column, leads=leads)
        if decision.kind == "drop":
            return
        if decision.kind == "date":
            notation = replace(notation, kind="date")
        code = self._fit_code(conformed(column, decision.kind, notation), decision.kind)
        if code.names(name):
            self._codes[name], self._notations[name] = code, notation
        else:
            self.decisions_[name] = Decision(
                "drop", "without a word that recurs" if decision.kind == "text" else "empty"
            )

    def _fit_code(self, column: pd.Series, kind: str) -> Code:
        settings = Settings(self.scale, self.impute, self.min_count, self.max_categories, self.max_words)
        if kind in ("number", "date"):
            return NumberCode.fit(column, settings, cyclic=kind == "date")
        codes: dict[str, Any] = {"category": CategoryCode, "text": TextCode, "sparse": SparseCode}
        code: Code = codes[kind].fit(column, settings)
        return code

    def transform(self, X: Any) -> Rows:
        """The features: a CSR matrix if `sparse_output_`, else an array. Columns are found by name, in any order."""
        check_is_fitted(self)
        blocks = [code.encode(column) for code, column in self._columns(X, self._codes)]
        if self.sparse_output_:
            return sp.hstack([sp.csr_matrix(block) for block in blocks], format="csr")
        return np.hstack([dense(block) for block in blocks])

    def _unseen(self, X: Any) -> Iterator[pd.Series]:
        """For each column of categories, its cells that no feature stands for."""
        codes = {name: code for name, code in self._codes.items() if isinstance(code, CategoryCode)}
        return (column[code.unseen(column)] for code, column in self._columns(X, codes))

    def _columns(self, X: Any, codes: dict[str, Any]) -> Iterator[tuple[Any, pd.Series]]:
        """Each code with its column of X, read as in training."""
        table, named = _as_table(X)
        if not (named and hasattr(self, "feature_names_in_")):
            if table.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {table.shape[1]} features, but TableEncoder is expecting {self.n_features_in_} features "
                    "as input. Without column names, they are matched by position."
                )
            table = table.set_axis(list(self.decisions_), axis=1)
        names = Names(table.columns)
        for name, code in codes.items():
            yield code, conformed(table[names.find(name)], self.decisions_[name].kind, self._notations[name])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names such as `age`, `age (missing)`, `port=dover` and `notes:urgent`."""
        check_is_fitted(self)
        own = list(self.decisions_)
        given = own if input_features is None else list(input_features)
        if len(given) != len(own):
            raise ValueError(f"input_features should have length equal to the {len(own)} columns, not {len(given)}.")
        if given != own and hasattr(self, "feature_names_in_"):
            raise ValueError("input_features is not equal to feature_names_in_.")
        renamed = dict(zip(own, given, strict=True))
        return np.array([each for name, code in self._codes.items() for each in code.names(renamed[name])], object)

    def _notations_for(self, names: Names) -> dict[str, Notation]:
        """How to read a new file's columns, under that file's own names."""
        check_is_fitted(self)
        if not hasattr(self, "feature_names_in_"):
            return {}
        dropped = {found: AS_WRITTEN for name in self.decisions_ for found in names.matches(name)}
        return dropped | {names.find(name): notation for name, notation in self._notations.items()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _as_table(X: Any) -> tuple[pd.DataFrame, bool]:
    """A table whose column names are strings, and whether they are the caller's own."""
    if isinstance(X, pd.Series):
        X = X.to_frame()
    elif not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    elif not isinstance(X, pd.DataFrame):
        X = np.array(X, object) if isinstance(X, list | tuple) else X
        X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False))
    if 0 in X.shape:
        raise ValueError(f"The table has {X.shape[0]} rows and {X.shape[1]} columns. It needs at least one of each.")
    table = X.set_axis([str(name) for name in X.columns], axis=1)
    if not table.columns.is_unique:
        raise ValueError(f"Two columns are called {table.columns[table.columns.duplicated()][0]!r}. Rename one.")
    return table, not types.is_integer_dtype(X.columns)


def _needs_sparse(codes: list[Code]) -> bool:
    categories = sum(len(code.categories) for code in codes if isinstance(code, CategoryCode))
    return categories > _MOST_DENSE_CATEGORIES or any(
        isinstance(code, TextCode) or (isinstance(code, SparseCode) and code.centres is None) for code in codes
    )
