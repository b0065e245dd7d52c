"""How each kind of column becomes features. scikit-learn's encoders fit them, and plain arrays hold the result."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from mercer._runtime.types import Array, Rows
from mercer.tables._libsvm import feature_matrix
from mercer.tables._names import category_key, folded

IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
# Not \w+, which would cut Indic words at every vowel sign. Scripts without spaces count by the character.
_TOKEN = rf"[{IDEOGRAPHS}$£€!?%]|[^\s\x00-/:-@\[-`{{-\xbf\u2000-\u206f\u3000-\u303f€{IDEOGRAPHS}]+"
_PERIODS = {"year": 365.2425, "week": 7.0, "day": 1.0}
_DENSE_SHARE = 1 / 3
_FEWEST_TO_PRUNE = 50


@dataclass(frozen=True)
class Settings:
    scale: str | None
    impute: str
    min_count: int
    max_categories: int
    max_words: int

    def fewest(self, rows: int) -> int:
        """How often a category or a word must occur. In a tiny table everything is rare."""
        return self.min_count if rows >= _FEWEST_TO_PRUNE else 1


def category_keys(column: pd.Series) -> tuple[Array, list[str]]:
    """Each row's position in a list of keys, where 3, 3.0 and "3" are alike and a missing value is empty."""
    codes, values = pd.factorize(column)
    texts = (str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in values.tolist())
    return codes, [*map(category_key, texts), ""]


def _scaling(X: Array, scale: str | None) -> tuple[Array, Array]:
    """What to subtract from each feature, and what to divide it by."""
    if scale is None:
        return np.zeros(X.shape[1]), np.ones(X.shape[1])
    if scale == "range":
        scaler = MinMaxScaler((-1, 1)).fit(X)
        half = scaler.data_range_ / 2
        return scaler.data_min_ + half, np.where(half > 0, half, 1.0)
    # Dividing by the peak first keeps the squares of huge values finite.
    peaks = np.maximum(np.abs(X).max(axis=0), 1e-300)
    scaler = StandardScaler().fit(X / peaks)
    # Standardising a 0/1 feature would put its rare ones far from everything else.
    flags = ((X == 0) | (X == 1)).all(axis=0)
    return np.where(flags, 0.0, scaler.mean_ * peaks), np.where(flags, 1.0, scaler.scale_ * peaks)


def _as_numbers(column: pd.Series) -> Array:
    """Dates count in days since 1970."""
    if pd.api.types.is_datetime64_any_dtype(column):
        moments = column.dt.tz_convert(None) if column.dt.tz else column
        return np.asarray((moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
    values: Array = column.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        row = column.index[np.isinf(values).argmax()]
        raise ValueError(f"Row {row}, column {column.name!r}, is infinite. Correct it, or make it missing.")
    return values


@dataclass(frozen=True)
class NumberCode:
    """The scaled value, a place on the circle of each of the `cycles`, and a flag if training had missing values."""

    fill: float
    centre: float
    spread: float
    flags_missing: bool
    cycles: tuple[str, ...]

    @classmethod
    def fit(cls, column: pd.Series, settings: Settings, *, cyclic: bool = False) -> Self:
        values = _as_numbers(column)
        present = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
        fill = np.median(present) if settings.impute == "median" else present.mean()
        centre, spread = _scaling(present[:, None], settings.scale)
        # A cycle is worth having if the data goes round it twice, and not always to the same point.
        cycles = [
            name
            for name, period in (_PERIODS.items() if cyclic else ())
            if np.ptp(present) >= 2 * period and np.abs(np.exp(2j * np.pi * present / period).mean()) < 0.99
        ]
        return cls(float(fill), float(centre[0]), float(spread[0]), bool(np.isnan(values).any()), tuple(cycles))

    def encode(self, column: pd.Series) -> Rows:
        values = _as_numbers(column)
        missing = np.isnan(values)
        features = [(np.where(missing, self.fill, values) - self.centre) / self.spread]
        for cycle in self.cycles:
            angles = 2 * np.pi * values / _PERIODS[cycle]
            features += [np.nan_to_num(np.sin(angles)), np.nan_to_num(np.cos(angles))]
        return np.column_stack(features + [missing] * self.flags_missing)

    def names(self, name: str) -> list[str]:
        waves = [f"{name} ({cycle} {wave})" for cycle in self.cycles for wave in ("sin", "cos")]
        return [name, *waves] + [f"{name} (missing)"] * self.flags_missing


@dataclass(frozen=True)
class CategoryCode:
    """A 0/1 feature for each of the `categories`, and one for all the others if training had any."""

    categories: Array
    pools_rare: bool

    @classmethod
    def fit(cls, column: pd.Series, settings: Settings) -> Self:
        codes, keys = category_keys(column)
        counts = Counter(np.array(keys, object)[codes].tolist())
        ranked = sorted(counts, key=lambda key: (-counts[key], key))[: settings.max_categories]
        common = sorted(key for key in ranked if counts[key] >= settings.fewest(len(column)))
        return cls(np.array(common, object), len(common) < len(counts))

    def encode(self, column: pd.Series) -> Rows:
        codes, keys = category_keys(column)
        place, other = {key: k for k, key in enumerate(self.categories)}, len(self.categories)
        places = np.array([place.get(key, other) for key in keys])[codes, None]
        encoder = OneHotEncoder(categories=[np.arange(other + self.pools_rare)], handle_unknown="ignore")
        return encoder.set_output(transform="default").fit_transform(places)

    def unseen(self, column: pd.Series) -> Array:
        """Which rows have a value that training did not. Where training had rare values, any other is one more."""
        codes, keys = category_keys(column)
        known = {*self.categories, ""}
        return np.asarray(np.array([not (self.pools_rare or key in known) for key in keys])[codes])

    def names(self, name: str) -> list[str]:
        own = [f"{name}={key}" if key else f"{name} (missing)" for key in self.categories]
        return own + [f"{name} (other)"] * self.pools_rare


@dataclass(frozen=True)
class TextCode:
    """tf-idf with logarithmic counts, scaled to unit length."""

    vocabulary: Array
    idf: Array

    @classmethod
    def fit(cls, column: pd.Series, settings: Settings) -> Self:
        vectorizer = _vectorizer(min_df=settings.fewest(len(column)), max_features=settings.max_words)
        try:
            vectorizer.fit(_documents(column))
        except ValueError:  # no word occurs often enough
            return cls(np.empty(0, object), np.empty(0))
        return cls(vectorizer.get_feature_names_out(), np.array(vectorizer.idf_))

    def encode(self, column: pd.Series) -> Rows:
        if not len(self.idf):
            return sp.csr_matrix((len(column), 0))
        vectorizer = _vectorizer(vocabulary=self.vocabulary)
        vectorizer.idf_ = self.idf
        return vectorizer.transform(_documents(column))

    def names(self, name: str) -> list[str]:
        return [f"{name}:{word}" for word in self.vocabulary]


def _vectorizer(**options: Any) -> Any:
    return TfidfVectorizer(preprocessor=folded, token_pattern=_TOKEN, sublinear_tf=True, **options)


def _documents(column: pd.Series) -> Any:
    return column.astype("str").fillna("").tolist()


@dataclass(frozen=True)
class SparseCode:
    """The LIBSVM features that training used. Mostly zero ones have no `centres`, so that they stay sparse."""

    indices: Array
    centres: Array | None
    spreads: Array

    @classmethod
    def fit(cls, column: pd.Series, settings: Settings) -> Self:
        X = feature_matrix(column, first=0)
        indices = np.unique(X.indices)
        X = _columns_of(X, indices)
        if X.nnz and X.nnz >= _DENSE_SHARE * X.shape[0] * X.shape[1]:
            return cls(indices, *_scaling(X.toarray(), settings.scale))
        # Values within [-1, 1] are left alone: they may be tf-idf, which rescaling each word would undo.
        spreads = np.ones(len(indices))
        if settings.scale is not None:
            np.maximum.at(spreads, X.indices, np.abs(X.data))
        return cls(indices, None, spreads)

    def encode(self, column: pd.Series) -> Rows:
        X = _columns_of(feature_matrix(column, first=0), self.indices)
        if self.centres is not None:
            return (X.toarray() - self.centres) / self.spreads
        X.data /= self.spreads[X.indices]
        return X

    def names(self, name: str) -> list[str]:
        return [f"{name}:{index}" for index in self.indices]


def _columns_of(X: Rows, indices: Array) -> Rows:
    """X[:, indices] for sorted indices, which may lie beyond X, in memory that does not depend on their size."""
    places = indices.searchsorted(X.indices)
    known = np.append(indices, -1)[places] == X.indices
    starts = np.append(0, np.cumsum(known))[X.indptr]
    return sp.csr_matrix((X.data[known], places[known], starts), shape=(X.shape[0], len(indices)))


Code = NumberCode | CategoryCode | TextCode | SparseCode
