"""What a diagnosis returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mercer.diagnostics._display import Report, Section

_SHOWN_ROWS = 10


@dataclass(frozen=True, repr=False)
class Finding(Report):
    """One thing that is wrong. `code` is stable, and `measured` holds the figures that `message` puts in words.

    A warning is a fault. A note is a cost or a caveat, which the best model for the data may have too.
    `rows` are positions in the caller's data.
    """

    code: str
    message: str
    cure: str
    measured: dict[str, Any] = field(hash=False)
    severity: Literal["warning", "note"] = "warning"
    rows: tuple[int, ...] = ()

    def _sections(self) -> list[Section]:
        more = len(self.rows) - _SHOWN_ROWS
        rows = f"Rows: {', '.join(map(str, self.rows[:_SHOWN_ROWS]))}{f' and {more:,} more' if more > 0 else ''}."
        paragraphs = (self.message, *([rows] if self.rows else []), f"Cure: {self.cure}")
        return [Section(f"{self.severity}: {self.code}", paragraphs, tone=self.severity)]


@dataclass(frozen=True, repr=False)
class Diagnosis(Report):
    """The findings on a model, warnings first. `"code" in diagnosis` and `diagnosis["code"]` look one up.

    `scores` holds the `metric` on the training and the validation rows, and for the baselines on the latter.
    `limits` says what was not checked, and why.
    """

    model: str
    metric: str
    scores: dict[str, float] = field(hash=False)
    findings: tuple[Finding, ...]
    limits: tuple[str, ...]

    @property
    def codes(self) -> list[str]:
        return [finding.code for finding in self.findings]

    @property
    def ok(self) -> bool:
        """Whether there is no warning."""
        return all(finding.severity == "note" for finding in self.findings)

    def __contains__(self, code: str) -> bool:
        return code in self.codes

    def __getitem__(self, code: str) -> Finding:
        return {finding.code: finding for finding in self.findings}[code]

    def __iter__(self) -> Any:
        return iter(self.findings)

    def _sections(self) -> list[Section]:
        severities = [finding.severity for finding in self.findings]
        counts = [(severities.count(kind), kind) for kind in dict.fromkeys(severities)]
        verdict = ", ".join(f"{count} {kind}{'s' * (count > 1)}" for count, kind in counts) or "nothing found"
        scores = ", ".join(f"{name} {score:.3f}" for name, score in self.scores.items())
        return [
            Section(f"Diagnosis of {self.model}: {verdict}", (f"{self.metric}: {scores}",)),
            *(section for finding in self.findings for section in finding._sections()),
            *([Section("Limits", self.limits)] if self.limits else []),
        ]
