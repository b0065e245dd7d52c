"""The groups of options that commands share, and their translation into the library's arguments."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

_METRICS = "accuracy, balanced_accuracy, f1, f1_macro, roc_auc, average_precision; r2, rmse, mae"
_Kernel = Literal["rbf", "linear", "poly", "sigmoid", "laplacian", "chi2", "cosine"]


def _option(help: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=help, metavar=metavar)


@dataclass(frozen=True)
class Reading:
    format: Annotated[Literal["csv", "parquet", "xlsx", "libsvm"] | None, _option("The file's format.")] = None
    encoding: Annotated[str | None, _option("Such as cp1252. [default: UTF-8]", "NAME", "--encoding")] = None
    separator: Annotated[str | None, _option("The character between cells, or 'tab'.", "CHAR")] = None
    quotes: Annotated[bool | None, _option('Whether " encloses cells.')] = None
    header: Annotated[int | None, _option("The header's line, or 0 for none.", "LINE")] = None
    sheet: Annotated[str | None, _option("A workbook's sheet.", "NAME")] = None
    decimal: Annotated[Literal[".", ","] | None, _option("The decimal mark.")] = None
    dayfirst: Annotated[bool | None, _option("How to read 01/02/2024.", None, "--dayfirst/--monthfirst")] = None
    missing: Annotated[list[str] | None, _option("A spelling of a missing value. Repeatable.", "WORD")] = None
    text: Annotated[list[str] | None, _option("A column to read as it is written. Repeatable.", "COLUMN")] = None

    def arguments(self) -> dict[str, Any]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return given | ({"separator": "\t"} if self.separator in ("tab", r"\t") else {})


@dataclass(frozen=True)
class Modelling:
    target: Annotated[str | None, _option("The column to predict.", "COLUMN", "--target", "-t")] = None
    task: Annotated[
        Literal["classification", "regression", "novelty"] | None, _option("[default: from the target]")
    ] = None
    metric: Annotated[str | None, _option(f"Selects the model and its threshold: {_METRICS}.", "NAME")] = None
    positive: Annotated[str | None, _option("The class that f1 is about. [default: the rarer]", "CLASS")] = None
    group: Annotated[str | None, _option("Keep rows with one value on one side of a split.", "COLUMN")] = None
    time: Annotated[str | None, _option("Score only on rows later than the training rows.", "COLUMN")] = None
    folds: Annotated[int, _option("How many folds give the score.", "N")] = 5
    column: Annotated[
        list[str] | None, _option("Take a column as number, category, date, text or drop. Repeatable.", "NAME=KIND")
    ] = None
    drop: Annotated[list[str] | None, _option("Leave a column out. Repeatable.", "COLUMN")] = None
    scale: Annotated[Literal["standard", "range", "none"], _option("range is [-1, 1], as in svm-scale.")] = "standard"
    model: Annotated[Literal["exact", "approximate", "linear"] | None, _option("[default: from the data]")] = None
    kernel: Annotated[_Kernel | None, _option("[default: rbf]")] = None
    cost: Annotated[str | None, _option("C, or several to search: 1,10,100.", "VALUES", "-C", "--C", "--cost")] = None
    gamma: Annotated[str | None, _option("Like C, or 'scale' or 'auto'.", "VALUES")] = None
    epsilon: Annotated[str | None, _option("The half-width of a regression's tube. Like C.", "VALUES")] = None
    nu: Annotated[float | None, _option("Use the nu form. [default for novelty: 0.05]", "SHARE")] = None
    degree: Annotated[int, _option("Of the poly kernel.", "N")] = 3
    coef0: Annotated[float, _option("Of the poly and sigmoid kernels.", "VALUE")] = 0.0
    components: Annotated[int, _option("The approximate model's landmarks.", "N")] = 1000
    class_weight: Annotated[
        list[str] | None, _option("'balanced', or a class's weight. Repeatable.", "CLASS=WEIGHT")
    ] = None
    proba: Annotated[bool | None, _option("Fit probabilities. [default: when tuning, unless approximate]")] = None
    seed: Annotated[int, _option("For folds and samples.", "N")] = 0
    jobs: Annotated[int | None, _option("Threads. [default: every core]", "N")] = None

    def arguments(self) -> dict[str, Any]:
        given = asdict(self)
        columns = _pairs(given.pop("column"), "--column") | dict.fromkeys(given.pop("drop") or (), "drop")
        changed = {
            "columns": columns,
            "scale": None if self.scale == "none" else self.scale,
            "C": _numbers(given.pop("cost"), "-C"),
            "gamma": self.gamma if self.gamma in ("scale", "auto") else _numbers(self.gamma, "--gamma"),
            "epsilon": _numbers(self.epsilon, "--epsilon"),
            "class_weight": _weights(self.class_weight),
            "n_jobs": given.pop("jobs"),
        }
        return given | changed


def _number(text: str, option: str) -> float:
    try:
        return float(2 ** float(text[2:])) if text.startswith("2^") else float(text)
    except ValueError, OverflowError:
        raise BadParameter(f"{text!r} is not a number such as 0.5 or 2^-3.", param_hint=option) from None


def _numbers(text: str | None, option: str) -> list[float] | None:
    return None if text is None else [_number(part.strip(), option) for part in text.split(",")]


def _pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    for text in texts or ():
        if "=" not in text:
            raise BadParameter(f"{text!r} has no '=' between a name and a value.", param_hint=option)
    return dict(text.rsplit("=", 1) for text in texts or ())


def _weights(texts: list[str] | None) -> str | dict[str, float] | None:
    if texts == ["balanced"]:
        return "balanced"
    return {name: _number(text, "--class-weight") for name, text in _pairs(texts, "--class-weight").items()} or None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}

    @wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    shown = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name, each in own.items()
        for parameter in (inspect.signature(groups[name]).parameters.values() if name in groups else [each])
    ]
    vars(gathered)["__signature__"] = inspect.Signature(shown)
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return gathered
