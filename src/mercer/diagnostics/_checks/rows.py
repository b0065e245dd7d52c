"""Training rows that do not belong, judged by their neighbours. A model that fitted them is no judge."""

from collections.abc import Iterator

import numpy as np

from mercer._runtime.types import Array
from mercer.diagnostics._case import Case
from mercer.diagnostics._findings import Finding
from mercer.diagnostics._statistics import share_interval

NEIGHBOURHOOD_ROWS = 4000
_FEWEST_ROWS = 50
_FEWEST_SUSPECTS = 3
_NEIGHBOURS = 30
_CLEAR_LEAD = 0.5
_FLATNESS = 0.45
_LARGEST_CLUMP = 0.15
_FAR = 2.0
_LEAST_CONTAMINATION = 0.01


def mislabelled(case: Case) -> Iterator[Finding]:
    """Where classes merely overlap, disagreement fades away from the border. Wrong labels are as common deep inside."""
    y = case.train.y[:NEIGHBOURHOOD_ROWS]
    if len(y) < _FEWEST_ROWS or not (case.tabular or case.has_kernel):
        return
    votes = _votes(case.distances(len(y), by_kernel=case.has_kernel), y)
    runner_up, best = np.sort(votes, axis=1)[:, -2:].T
    lead, wrong = best - runner_up, votes.argmax(axis=1) != y
    deep, by_guessing = lead >= np.quantile(lead, 2 / 3) - 1e-9, np.mean(y != np.bincount(y).argmax())
    # Neighbours that can hardly tell the classes apart are no judge either.
    if (wrong & deep).sum() < _FEWEST_SUSPECTS or wrong.mean() > min(1 / 3, 0.85 * by_guessing):
        return
    rate = float(wrong[deep].mean())
    if share_interval(rate, deep.sum(), 1)[0] > _FLATNESS * wrong.mean():
        against = best - votes[np.arange(len(y)), y]
        suspects = np.argsort(-against, kind="stable")[: np.sum(against >= _CLEAR_LEAD)]
        yield Finding(
            "mislabelled-rows",
            f"{len(suspects):,} of {len(y):,} training rows lie among rows of another class. Even deep inside a class, "
            f"{rate:.1%} of the labels disagree, which overlap at the border does not explain.",
            "Check these rows' labels, the likeliest first. Correct or drop the wrong ones; until then, keep C low.",
            {"count": len(suspects), "rate": rate},
            rows=tuple(case.train.rows[suspects].tolist()),
        )


def _votes(distances: Array, y: Array) -> Array:
    """Each class's share among each row's nearest other rows, the nearer counting for more."""
    np.fill_diagonal(distances, np.inf)
    count = int(np.clip(np.median(np.bincount(y)) // 2, 3, _NEIGHBOURS))
    nearest = np.array([np.argpartition(line, count)[:count].copy() for line in distances])
    nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(axis=1), 1)
    votes, weights = np.zeros((len(y), y.max() + 2)), 1 / np.arange(2, count + 2)
    np.add.at(votes, (np.arange(len(y))[:, None], y[nearest]), weights / weights.sum())
    return votes


def contamination(case: Case) -> Iterator[Finding]:
    train = case.train
    odd, how = (
        (_far_from_the_bulk(case), "lie far from the rest") if train.y is None else (train.y == -1, "are marked -1")
    )
    accepted = float(np.mean(train.predicted[: len(odd)][odd] == 1)) if odd.any() else 0.0
    # Stray rows that the model rejects are what nu is for.
    if odd.sum() >= _FEWEST_SUSPECTS and odd.mean() >= _LEAST_CONTAMINATION and accepted > 0.25:
        yield Finding(
            "contaminated-training",
            f"{odd.sum():,} of {len(odd):,} training rows ({odd.mean():.1%}) {how}, and the model has learned to "
            f"accept {accepted:.0%} of them as ordinary.",
            "If they are anomalies, drop them and refit, or lower gamma and raise nu well above their share.",
            {"share": odd.mean(), "accepted": accepted},
            rows=tuple(np.sort(train.rows[: len(odd)][odd]).tolist()),
        )


def _far_from_the_bulk(case: Case) -> Array:
    """Anomalies may come in clumps, so a row's distance is taken to a neighbour beyond any small clump."""
    if len(case.train.rows) < _FEWEST_ROWS or not (case.tabular or case.has_kernel):
        return np.zeros(0, bool)
    distances = case.distances(NEIGHBOURHOOD_ROWS, by_kernel=not case.tabular)
    rank = int(_LARGEST_CLUMP * len(distances))
    distances.partition(rank, axis=1)
    reach = distances[:, rank]
    core = np.flatnonzero(reach <= np.median(reach))[:500]
    return np.asarray(reach > _FAR * np.quantile(distances[core], 0.75))
