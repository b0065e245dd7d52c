"""The four commands. Each imports the library when it runs, so that --help is instant."""

import atexit
import gc
import os
import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option, Typer

import mercer
from mercer.cli._options import Modelling, Reading, with_groups
from mercer.cli._terminal import printable, reporting, say, to_json

app = Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

Data = Annotated[Path, Argument(help="A CSV, TSV, xlsx, Parquet or LIBSVM file.")]
Model = Annotated[Path, Argument(help="A file from `mercer train`.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]


def _output(help: str) -> Any:
    return Option("--output", "-o", help=help, metavar="FILE")


def _version(asked: bool) -> None:
    if asked:
        print(f"mercer {mercer.__version__}")
        raise Exit


@app.callback()
def main(version: Annotated[bool, Option("--version", callback=_version, help="Show the version.")] = False) -> None:
    """Support vector machines, from a table to an honestly scored model and its predictions."""
    # Imports and rows make many objects and few cycles. Searching them, now and at exit, is a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@app.command()
@with_groups
def train(
    data: Data,
    *,
    output: Annotated[Path | None, _output("The model file. [default: DATA's name with .mercer, here]")] = None,
    json: Json = False,
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Choose, tune, score and save a model."""
    output = output or Path(f"{Path(data.name.removesuffix('.gz')).stem}.mercer")
    with reporting():
        from mercer.cli._display import show_report

        report, _ = _train(data, output, modelling, reading, always_search=False)
        if json:
            print(to_json(asdict(report) | {"saved": output}))
        else:
            show_report(report, output)


def _train(data: Path, output: Path, modelling: Modelling, reading: Reading, always_search: bool) -> tuple[Any, Any]:
    from mercer import workflow
    from mercer._runtime.progress import progress

    recipe = workflow.Recipe(**modelling.arguments())
    workflow.check_output(output, data)
    with progress("Training", sys.stderr.isatty()) as watch:
        training = workflow.train(data, recipe, always_search=always_search, watch=watch, **reading.arguments())
    training.trained.save(output)
    return training.report, training.search


@app.command()
@with_groups
def tune(
    data: Data,
    *,
    plot: Annotated[Path | None, Option(help="Draw the table in a PNG, SVG or PDF file.", metavar="FILE")] = None,
    output: Annotated[Path | None, _output("Also score and save the best model, as train does.")] = None,
    json: Json = False,
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Show the score of every setting in a search."""
    with reporting():
        from mercer import workflow
        from mercer._runtime.progress import progress
        from mercer.cli._display import show_report, show_response

        if plot:
            workflow.check_picture(plot, data, *filter(None, [output]))
        report, search = _train(data, output, modelling, reading, always_search=True) if output else (None, None)
        if report and report.search:
            response = report.search
        else:
            with progress("Tuning", sys.stderr.isatty()):
                response, search = workflow.tune(data, workflow.Recipe(**modelling.arguments()), **reading.arguments())
        if plot:
            workflow.draw_response(search, response.metric, plot)
        if json:
            print(to_json(asdict(response) | ({"report": asdict(report), "saved": output} if report else {})))
            return
        show_response(response)
        if report:
            show_report(report, output)


@app.command()
@with_groups
def predict(
    model: Model,
    data: Data,
    *,
    output: Annotated[Path | None, _output("The CSV file. [default: standard output]")] = None,
    keep: Annotated[list[str] | None, Option(help="Copy a column of DATA. Repeatable.", metavar="COLUMN")] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    decision: Annotated[bool, Option("--decision", help="Add the decision values.")] = False,
    json: Json = False,
    reading: Reading,
) -> None:
    """Write a prediction for each row, as CSV."""
    with reporting():
        from mercer import workflow
        from mercer.cli._display import summary_line
        from mercer.io._atomic import atomic_write

        _check_destination(output, model, data)
        predictions = workflow.Predictions(
            workflow.Trained.load(model), data, keep=keep or (), proba=proba, decision=decision, **reading.arguments()
        )
        if json and not output:
            _print_json_rows(predictions)
        else:
            with atomic_write(output) if output else nullcontext(sys.stdout.buffer) as file:
                for number, table in enumerate(predictions):
                    file.write(workflow.csv_text(table, header=not number).encode())
            if json:
                print(to_json(predictions.summary | {"saved": output}))
        sys.stdout.flush()
        say(summary_line(predictions.summary))


def _check_destination(output: Path | None, *inputs: Path) -> None:
    from mercer.workflow import check_output

    if output:
        check_output(output, *inputs)
    elif sys.__stdout__ and sys.stdout is sys.__stdout__:
        for path in inputs:
            if path.is_file() and os.path.samestat(os.fstat(sys.__stdout__.fileno()), path.stat()):
                raise BadParameter(f"Standard output goes to the input {path}.")


def _print_json_rows(predictions: Any) -> None:
    before = '{"predictions": ['
    for table in predictions:
        print(before, to_json(table.to_dict("records"))[1:-1], sep="", end="")
        before = ", "
    print("], " + to_json(predictions.summary)[1:])


@app.command()
@with_groups
def diagnose(
    model: Model,
    data: Annotated[Path, Argument(help="The file that the model was trained on.")],
    *,
    valid: Annotated[Path | None, Option(help="Rows that the model has not seen.", metavar="FILE")] = None,
    target: Annotated[str | None, Option(help="[default: as in training]", metavar="COLUMN")] = None,
    prevalence: Annotated[float | None, Option(help="The second class's share in real use.", metavar="SHARE")] = None,
    json: Json = False,
    reading: Reading,
) -> None:
    """Look for faults in a model and its data, and rank the columns."""
    with reporting():
        from mercer import workflow

        diagnosis, explanation = workflow.review(
            workflow.Trained.load(model), data, valid, target=target, prevalence=prevalence, **reading.arguments()
        )
        if json:
            print(to_json(diagnosis.to_dict() | {"explanation": explanation.to_dict()}))
        else:
            print(*map(printable, f"{diagnosis}\n\n{explanation}".split("\n")), sep="\n")
