"""A search's score at every setting that it tried."""

from dataclasses import dataclass
from typing import Any

from mercer.workflow._fitting import Fitted
from mercer.workflow._metrics import Metric
from mercer.workflow._recipe import AXES


@dataclass(frozen=True)
class Setting:
    """`plateau` says that the score is within one standard error of the best."""

    params: dict[str, Any]
    score: float
    spread: float
    plateau: bool


@dataclass(frozen=True)
class Response:
    """The `best` was chosen for its score, which therefore flatters it."""

    metric: str
    rows: int
    folds: int
    best: Setting
    settings: list[Setting]


def response_of(fitted: Fitted, metric: Metric) -> Response | None:
    if (search := fitted.search) is None:
        return None
    columns = [search.cv_results_[name] for name in ("params", "mean_test_score", "std_test_score")]
    settings = [
        Setting({name: params[name] for name in AXES if name in params}, metric.sign * float(mean), float(std), near)
        for params, mean, std, near in zip(*columns, search.plateau_.tolist(), strict=True)
    ]
    return Response(metric.name, fitted.searched, search.n_splits_, settings[search.best_index_], settings)
