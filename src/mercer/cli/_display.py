"""Reports laid out for a terminal. Every cell is a `Text`, so that nothing from a file is taken for markup."""

import sys
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mercer.cli._terminal import printable
from mercer.workflow import Evaluation, Report, Response, Setting

_SHOWN_COLUMNS = 30
_SHADES = " ░▒▓█"


def _print(lines: Iterable[Iterable[Any]], header: Iterable[str] = (), justify: Any = "left") -> None:
    titles = [Column(Text(title)) for title in header]
    table = Table(*titles, box=None, show_header=bool(titles), pad_edge=False)
    for line in lines:
        table.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in line))
    for column in table.columns:
        column.overflow, column.justify = "fold", "left" if column is table.columns[0] else justify
    console = Console(width=None if sys.stdout.isatty() else 240)
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), "", sep="\n")


def _params(params: dict[str, Any]) -> str:
    return ", ".join(f"{name}={v:.4g}" if isinstance(v, float) else f"{name}={v}" for name, v in params.items())


def _figure(value: float | None, beside: float | None = None) -> str:
    """With four decimals where they suit its size, or the size of the figure that it stands `beside`."""
    if value is None:
        return "-"
    size = abs(value if beside is None else beside)
    return f"{value:.4f}" if 0.001 <= size < 1000 or not size else f"{value:,.6g}"


def show_report(report: Report, saved: Any) -> None:
    columns = [(name, each["kind"], each["reason"]) for name, each in report.columns.items()]
    if len(columns) > _SHOWN_COLUMNS:
        kinds = [kind for _, kind, _ in columns]
        others = [line for line in columns if line[1] != "number"][:_SHOWN_COLUMNS]
        counts = ", ".join(f"{kinds.count(kind):,} {kind}" for kind in dict.fromkeys(kinds))
        columns = [*others, (f"({len(kinds):,} in all)", "", f"{counts}; --json lists them")]
    _print(columns, ("Column", "Taken as", "Because"))
    if report.evaluation and report.evaluation.classes:
        pairs = zip(report.classes, report.evaluation.classes, strict=True)
        lines = [(label, f"{each.rows:,}", _figure(each.recall), _figure(each.precision)) for label, each in pairs]
        _print(lines, ("Class", "Rows", "Recall", "Precision"), "right")
    scores = _scores(report, report.evaluation) if report.evaluation else []
    _print([*_choices(report), *scores, ("Saved", f"{saved}, refitted on all {report.rows:,} rows")])


def _choices(report: Report) -> Iterable[tuple[str, str]]:
    search = report.search
    how = f"the best of {len(search.settings)} settings on {search.rows:,} rows" if search else "not tuned"
    yield "Task", f"{report.task} ({report.task_reason})"
    yield "Rows", f"{report.rows:,}" + (f" ({report.skipped:,} more skipped)" if report.skipped else "")
    yield "Model", f"{report.model} {report.estimator} ({report.model_reason})"
    yield "Parameters", f"{_params(report.params)} ({how})"
    if report.threshold is not None:
        yield "Threshold", f"{report.threshold:.4g} on the decision value, fitted out of fold"


def _scores(report: Report, found: Evaluation) -> Iterable[tuple[str, str]]:
    about = "" if report.positive is None else f" of {report.positive}"
    whole = [f"each {report.group}"] * bool(report.group) + [f"{report.duplicates:,} duplicate rows"] * bool(
        report.duplicates
    )
    yield "Split", found.scheme + (f"; {' and '.join(whole)} kept on one side" if whole else "")
    spread = "" if found.spread is None else f" ± {_figure(found.spread, beside=found.score)}"
    yield "Score", f"{found.metric}{about} {_figure(found.score)}{spread} on held-out rows"
    yield "Baseline", f"{_figure(found.baseline)} ({found.baseline_rule})"


def show_response(response: Response) -> None:
    """A table for each epsilon, with C down and gamma across, shaded by rank."""
    ranked = sorted({each.score for each in response.settings}, key=lambda score: -abs(score - response.best.score))
    shades = {score: _SHADES[(len(_SHADES) * (k + 1) - 1) // len(ranked)] for k, score in enumerate(ranked)}
    if not sys.stdout.encoding.lower().startswith("utf"):
        shades = {}

    def cell(setting: Setting) -> Text:
        mark, style = (
            ("*", "bold green") if setting is response.best else ("+", "green") if setting.plateau else (" ", "")
        )
        return Text(f"{shades.get(setting.score, '') * 2} {_figure(setting.score)}{mark}", style)

    ordered = sorted(response.settings, key=lambda each: [each.params.get(n, 0) for n in ("epsilon", "C", "gamma")])
    for epsilon, sheet in groupby(ordered, lambda each: each.params.get("epsilon")):
        lines = [list(line) for _, line in groupby(sheet, lambda each: each.params["C"])]
        gammas = [f"{each.params['gamma']:.3g} " for each in lines[0] if "gamma" in each.params]
        print(response.metric + ("" if epsilon is None else f" at epsilon={epsilon:.4g}"))
        header = ["C \\ gamma", *gammas] if gammas else ["C", ""]
        _print([[f"{line[0].params['C']:.4g}", *map(cell, line)] for line in lines], header, "right")
    best = " ".join(f"{'-' if name == 'C' else '--'}{name} {value:.6g}" for name, value in response.best.params.items())
    print(f"* the best, over {response.folds} folds of {response.rows:,} rows: {best}")
    print("+ within one standard error of it")
    print("The best was picked for its score, which flatters it. `mercer train` gives a held-out score.\n")


def summary_line(summary: dict[str, Any]) -> str:
    line = f"Predicted {summary['rows']:,} rows."
    if "accuracy" in summary:
        return f"{line} Accuracy {100 * summary['accuracy']:g}% ({summary['correct']}/{summary['scored']})."
    scores = ", ".join(f"{name} {_figure(summary[name])}" for name in ("r2", "rmse") if name in summary)
    return f"{line} On the {summary['scored']:,} with a target: {scores}." if scores else line
