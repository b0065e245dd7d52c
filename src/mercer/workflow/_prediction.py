"""Predictions for a file of any length, a chunk at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_outlier_detector

from mercer._runtime.types import Array
from mercer.tables import read_chunks
from mercer.tables._names import Names
from mercer.tables._options import note
from mercer.tables._values import interpreted
from mercer.workflow._files import FilePath
from mercer.workflow._targets import class_numbers
from mercer.workflow._training import Trained


class Predictions:
    """Iterating gives tables with the `keep` columns, any probabilities and decision values, and the prediction.

    Afterwards `summary` has the number of rows and, if the file has the target too, the score.
    """

    def __init__(
        self,
        trained: Trained,
        path: FilePath,
        *,
        keep: Sequence[str] = (),
        proba: bool = False,
        decision: bool = False,
        **reading: Any,
    ) -> None:
        self.trained, self.path, self.reading = trained, path, reading
        self.keep, self.proba, self.decision = list(dict.fromkeys(keep)), proba, decision
        self._classes = getattr(trained.model, "classes_", None)
        self._labels = trained.facts.get("classes") or self._classes
        if self._classes is None and (proba or (decision and not is_outlier_detector(trained.model))):
            raise ValueError(f"Only a classifier has {'probabilities' if proba else 'decision values'}.")
        if proba and not hasattr(trained.model, "predict_proba"):
            raise ValueError("This model has no probabilities. Train it again with proba=True.")

    def __iter__(self) -> Iterator[pd.DataFrame]:
        self._rows, self._tally = 0, _Tally(self.trained.facts.get("target"), self._classes)
        unseen = _Unseen()
        for table, written in read_chunks(self.path, like=self.trained.encoder, keep=self.keep, **self.reading):
            model, X = self.trained.model, table
            if hasattr(model, "steps"):  # encode once for all the outputs
                model, X = model[-1], model[:-1].transform(table)
            predicted = model.predict(X)
            self._rows += len(table)
            self._tally.add(table, predicted)
            unseen.add(self.trained.encoder._unseen(table))
            added = self._extras(model, X) | {"prediction": self._spelled(predicted)}
            yield written.assign(**{_unused(name, written.columns): values for name, values in added.items()})
        unseen.report()

    @property
    def summary(self) -> dict[str, Any]:
        return {"rows": self._rows} | self._tally.scores()

    def _extras(self, model: Any, X: Any) -> dict[str, Array]:
        extras: dict[str, Array] = {}
        if self.proba:
            extras |= self._by_class("probability", model.predict_proba(X))
        if self.decision:
            values = model.decision_function(X)
            extras |= {"decision": values} if values.ndim == 1 else self._by_class("decision", values)
        return extras

    def _by_class(self, prefix: str, values: Any) -> dict[str, Array]:
        labels: Any = self._labels
        return {f"{prefix}_{label}": column for label, column in zip(labels, values.T, strict=True)}

    def _spelled(self, predicted: Array) -> Array:
        if is_outlier_detector(self.trained.model):
            return np.where(predicted == 1, "inlier", "outlier")
        if self._classes is None:
            return predicted
        return np.asarray(np.array(self._labels, object)[self._classes.searchsorted(predicted)])


class _Unseen:
    """Categories that training did not have. They get a prediction, but may be old ones under new names."""

    def __init__(self) -> None:
        self.counts, self.examples = Counter[str](), dict[str, str]()

    def add(self, columns: Iterable[pd.Series]) -> None:
        for cells in filter(len, columns):
            self.counts[cells.name] += len(cells)
            self.examples.setdefault(cells.name, str(cells.iloc[0])[:40])

    def report(self) -> None:
        for name, count in self.counts.items():
            rows = f"{count:,} row{'s' * (count > 1)}"
            note(f"In {rows}, {name!r} has a value that training did not, such as {self.examples[name]!r}.")


class _Tally:
    """Running sums for a score, over the rows that have a target."""

    def __init__(self, target: str | None, classes: Array | None) -> None:
        self.target, self.classes = target, classes
        self.rows, self.correct = 0, 0
        self.origin: float | None = None
        self.sums = np.zeros(3)

    def add(self, table: pd.DataFrame, predicted: Array) -> None:
        if self.target is None or len(names := Names(table.columns).matches(self.target)) != 1:
            return
        try:
            self._count(table[names[0]], predicted)
        except ValueError:
            note(f"The predictions are not scored, because {self.target!r} has cells that cannot be read.")
            self.target, self.rows = None, 0

    def _count(self, column: pd.Series, predicted: Array) -> None:
        if self.classes is not None:
            truth = class_numbers(column, self.classes)
            self.rows += int(np.sum(truth >= 0))
            self.correct += int(np.sum(truth == self.classes.searchsorted(predicted)))
            return
        truth = interpreted(column, "number", None)[0].to_numpy(float, na_value=np.nan)
        if (known := np.isfinite(truth)).any():
            # Measured from a typical value, the squares do not cancel.
            self.origin = truth[known].mean() if self.origin is None else self.origin
            errors, offsets = (truth - predicted)[known], truth[known] - self.origin
            self.rows += len(errors)
            self.sums += errors @ errors, offsets.sum(), offsets @ offsets

    def scores(self) -> dict[str, Any]:
        if not self.rows:
            return {}
        if self.classes is not None:
            return {"scored": self.rows, "correct": self.correct, "accuracy": self.correct / self.rows}
        errors, total, squares = self.sums.tolist()
        variation = squares - total**2 / self.rows
        r2 = {"r2": 1 - errors / variation} if variation > 0 else {}
        return {"scored": self.rows, "rmse": (errors / self.rows) ** 0.5} | r2


def _unused(name: str, taken: Any) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
