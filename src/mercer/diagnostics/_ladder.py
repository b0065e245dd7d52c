"""How a model's time and score grow with the samples."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable

from mercer._runtime.types import Array
from mercer.diagnostics._unwrap import unwrap

_FIRST_RUNG = 500
_MOST_HELD_OUT = 5000
_RUNGS_FITTED = 3
_SHORT_SECONDS, _REPEATS = 0.1, 3


@dataclass(frozen=True, repr=False)
class Ladder:
    """A line for each subset. `support_vectors` and `scores` are NaN where the model has none.

    Time grows about as the number of samples to the power `exponent`, and `forecast` is the seconds for all of them.
    """

    sizes: Array
    seconds: Array
    support_vectors: Array
    scores: Array
    n_samples: int

    @property
    def exponent(self) -> float:
        """From the last three subsets, where fixed costs matter least. NaN if there was time for only one."""
        if len(self.sizes) < 2:
            return np.nan
        return float(np.polyfit(np.log(self.sizes[-_RUNGS_FITTED:]), np.log(self.seconds[-_RUNGS_FITTED:]), 1)[0])

    def forecast_for(self, n_samples: float) -> float:
        """The seconds that a fit on this many samples should take."""
        exponent = np.clip(np.nan_to_num(self.exponent, nan=2), 1, 3)
        return float(self.seconds[-1] * (n_samples / self.sizes[-1]) ** exponent)

    @property
    def forecast(self) -> float:
        return self.forecast_for(self.n_samples)

    def __repr__(self) -> str:
        lines = [f"{'samples':>11} {'seconds':>9} {'support vectors':>16} {'score':>8}"]
        for size, seconds, support, score in zip(
            self.sizes, self.seconds, self.support_vectors, self.scores, strict=True
        ):
            lines.append(f"{size:11,} {seconds:9.3f} {support:16,.0f} {score:8.4f}".replace("nan", "  -"))
        lines.append(
            f"Time grows as n^{self.exponent:.2f}. Forecast for {self.n_samples:,} samples: {self.forecast:.3g} s."
        )
        return "\n".join(lines)


def scaling_ladder(
    model: Any, X: Any, y: Any = None, *, budget: float = 10.0, scoring: Any = None, random_state: Any = 0
) -> Ladder:
    """Fit copies of the model to random subsets that double in size, for about `budget` seconds at most.

    All are scored on the same held-out samples: a fifth of them, up to 5,000.
    """
    X, y = indexable(X, y)
    n = X.shape[0] if hasattr(X, "shape") else len(X)
    if n < 20 or not budget > 0:
        raise ValueError(f"A ladder needs at least 20 samples and a budget above 0, not {n} and {budget}.")
    order = check_random_state(random_state).permutation(n)
    if is_classifier(model):  # every subset gets every class
        firsts = np.unique(np.ravel(y)[order], return_index=True)[1]
        order = np.concatenate([order[firsts], np.delete(order, firsts)])
    train, test = np.split(order, [n - min(n // 5, _MOST_HELD_OUT)])
    scorer = check_scoring(model, scoring, allow_none=True) if y is not None else None

    def subset(rows: Array, columns: Array) -> tuple[Any, Any]:
        part = _safe_indexing(X, rows)
        part = _safe_indexing(part, columns, axis=1) if get_tags(model).input_tags.pairwise else part
        return part, None if y is None else _safe_indexing(y, rows)

    first = max(min(_FIRST_RUNG, len(train) // 4), 2 * len(firsts) if is_classifier(model) else 0)
    sizes = [len(train) >> halvings for halvings in range(max(0, int(np.log2(len(train) / first))), -1, -1)]
    clone(model).fit(*subset(train[: sizes[0]], train[: sizes[0]]))  # it may have to compile
    deadline, lines = time.perf_counter() + budget, []
    for size in sizes:
        rows = train[:size]
        fitted, seconds = _timed_fit(model, *subset(rows, rows))
        support = getattr(unwrap(fitted, subset(rows[:1], rows)[0])[0], "support_", None)
        lines.append(
            (
                size,
                seconds,
                np.nan if support is None else len(support),
                scorer(fitted, *subset(test, rows)) if scorer else np.nan,
            )
        )
        table = np.array(lines).T
        ladder = Ladder(table[0].astype(int), table[1], table[2], table[3], n)
        if time.perf_counter() + ladder.forecast_for(2 * size) > deadline:
            break
    return ladder


def _timed_fit(model: Any, X: Any, y: Any) -> tuple[Any, float]:
    """A short fit is repeated, and its best time counts."""
    times: list[float] = []
    while sum(times) < _SHORT_SECONDS and len(times) < _REPEATS:
        fitted, start = clone(model), time.perf_counter()
        fitted.fit(X, y)
        times.append(time.perf_counter() - start)
    return fitted, min(times)
