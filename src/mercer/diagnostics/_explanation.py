"""What `explain` returns."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from mercer.diagnostics._display import Report, Section
from mercer.diagnostics._findings import Finding

_METHODS = {
    "weights": "The largest weights",
    "permutation": "The fall in score when a feature is shuffled",
    "sensitivity": "The change in output, in standard deviations, when a feature is shuffled",
    "none": "The model sees only kernel values or whole objects, so it has no features to rank",
}


@dataclass(frozen=True)
class Importance:
    """A feature's weight, or what shuffling it does, with a standard `error`. A weight may speak for a `label`."""

    name: str
    value: float
    error: float | None = None
    label: Any = None


@dataclass(frozen=True)
class Term:
    """A part of one output: a feature's, a landmark's, or that of the training `row`, which has this `label`."""

    name: str
    value: float
    row: int | None = None
    similarity: float | None = None
    label: Any = None


@dataclass(frozen=True, repr=False)
class Breakdown(Report):
    """One row's raw `output` is the `terms`, plus the `rest` of the terms, plus the `intercept`.

    For a classifier it is positive in favour of the `predicted` class, and negative for its closest `rival`.
    """

    row: int
    predicted: Any
    rival: Any
    output: float
    terms: tuple[Term, ...]
    rest: float
    intercept: float

    def _sections(self) -> list[Section]:
        predicted = f"{self.predicted:.6g}" if isinstance(self.predicted, float) else repr(self.predicted)
        against = "" if self.rival is None else f", not {self.rival!r}"
        lines = [(term.name, f"{term.value:+.4g}", _remark(term)) for term in self.terms]
        sums = (("the rest", self.rest), ("intercept", self.intercept), ("output", self.output))
        lines += [(name, f"{value:+.4g}", "") for name, value in sums]
        return [Section(f"Why row {self.row} gets {predicted}{against}", table=tuple(lines))]


def _remark(term: Term) -> str:
    label = "" if term.label is None else f"class {term.label!r}, "
    return "" if term.similarity is None else f"{label}kernel value {term.similarity:.3g}"


@dataclass(frozen=True, repr=False)
class Explanation(Report):
    """The `features` that matter most, found by `method`; any likely `leaks`; and one row's `prediction`."""

    model: str
    method: str
    features: tuple[Importance, ...]
    leaks: tuple[Finding, ...]
    prediction: Breakdown | None

    def _sections(self) -> list[Section]:
        sections = [Section(f"Explanation of {self.model}", (f"{_METHODS[self.method]}.",))]
        sections += [section for leak in self.leaks for section in leak._sections()]
        for label, group in groupby(self.features, lambda feature: feature.label):
            lines = tuple(
                (each.name, f"{each.value:+.4g}", "" if each.error is None else f"+- {each.error:.2g}")
                for each in group
            )
            sections.append(Section("Features" if label is None else f"Features for {label!r}", table=lines))
        return sections + (self.prediction._sections() if self.prediction else [])
