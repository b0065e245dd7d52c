"""The caller's samples as points on a page, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mercer._runtime.types import Array
from mercer.diagnostics._sampling import Sample, as_features, column_names, indexable, is_numeric, row_count, take
from mercer.diagnostics._unwrap import Inside
from mercer.kernels._samples import dense

_MOST_POINTS = 5000


@dataclass(frozen=True)
class Drawn:
    """A sample small enough to draw. `support` marks the support vectors, if the samples are the training set."""

    sample: Sample
    support: Array | None

    @classmethod
    def of(cls, inside: Inside, X: Any, y: Any) -> Drawn:
        sample = Sample.of(inside.core, X, y, _MOST_POINTS)
        return cls(sample, np.isin(sample.rows, inside.core.support_) if _is_training_set(inside, X) else None)

    def points(self, width: int) -> Array | None:
        """The samples as numbers, if they have that many features."""
        if getattr(self.sample.X, "shape", ())[1:] != (width,):
            return None
        features = as_features(self.sample.X)
        return dense(features) if is_numeric(features) else None

    @property
    def names(self) -> list[str]:
        return column_names(self.sample.X) or [f"x{k}" for k in range(self.sample.X.shape[1])]

    def like(self, points: Array) -> Any:
        """New points in the caller's form, since a model fitted to a data frame wants its columns again."""
        X = self.sample.X
        return type(X)(dict(zip(X.columns, points.T, strict=True))) if hasattr(X, "columns") else points


def _is_training_set(inside: Inside, X: Any) -> bool:
    core = inside.core
    if not hasattr(core, "support_") or getattr(core, "shape_fit_", (None,))[0] != row_count(X):
        return False
    if inside.precomputed or not len(rows := core.support_[:100]):
        return True
    ours, theirs = as_features(inside.features(take(indexable(X), rows))), core.support_vectors_[: len(rows)]
    same = np.allclose if is_numeric(ours) else np.array_equal
    return bool(same(dense(ours), dense(theirs)))


def span_of(values: Array, room: float) -> tuple[float, float]:
    extra = room * float(np.ptp(values)) or 1.0
    return float(values.min()) - extra, float(values.max()) + extra
