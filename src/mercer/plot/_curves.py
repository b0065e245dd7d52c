"""How a model does with more rows, and how far its probabilities can be trusted."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier

from mercer.diagnostics._sampling import Sample
from mercer.diagnostics._statistics import Reliability, deployment_weights, share_interval
from mercer.diagnostics._unwrap import Inside
from mercer.plot._canvas import BLUE, INK, ORANGE, Axes, axes, colours, finish, literal, matplotlib

_MOST_ROWS = 100_000


def learning_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    ax: Axes | None = None,
    sizes: Sequence[float] = (0.1, 0.18, 0.32, 0.56, 1.0),
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
) -> Axes:
    """Training and held-out scores of copies of the model, fitted to growing `sizes`: shares, or counts of rows.

    The bands are one standard deviation over the folds. An integer `cv` shuffles, seeded, and keeps `groups` whole.
    """
    ticker = matplotlib("ticker")
    if isinstance(cv, Integral):
        plain = model_selection.StratifiedKFold if is_classifier(model) else model_selection.KFold
        cv = (plain if groups is None else model_selection.GroupKFold)(cv, shuffle=True, random_state=0)
    counts, *scores = model_selection.learning_curve(
        model, X, y, groups=groups, train_sizes=sizes, cv=cv, scoring=scoring, shuffle=True, random_state=0
    )
    ax = axes(ax)
    for folds, colour, label in zip(scores, (ORANGE, BLUE), ("training", "held out"), strict=True):
        mean, spread = folds.mean(axis=1), folds.std(axis=1)
        ax.plot(counts, mean, "o-", color=colour, markersize=4, label=label)
        ax.fill_between(counts, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)
    ax.set_xscale("log")
    ax.set_xticks(counts, [f"{count:,}" for count in counts])
    ax.xaxis.set_minor_locator(ticker.NullLocator())
    return finish(ax, "training rows", scoring if isinstance(scoring, str) else "score")


def calibration(
    model: Any,
    X: Any,
    y: Any,
    *,
    ax: Axes | None = None,
    bins: int = 10,
    prevalence: float | Mapping[Any, float] | None = None,
    label: str | None = None,
) -> Axes:
    """What happened against the stated probability, on held-out rows, with 95% intervals.

    The probability is the second class's, or with more classes the likeliest one's. `prevalence` is as in `diagnose`.
    """
    core = Inside.of(model).core
    if not hasattr(model, "predict_proba"):
        raise TypeError("calibration needs a classifier with predict_proba. Fit it with probability=True.")
    if not isinstance(bins, Integral) or bins < 1:
        raise ValueError(f"bins must be a whole number of at least 1, not {bins!r}.")
    sample, classes = Sample.of(core, X, y, _MOST_ROWS), core.classes_.tolist()
    weights = deployment_weights(classes, sample.y, prevalence)
    curve = Reliability.of(model.predict_proba(sample.X), sample.y, weights, bins)
    reach = np.abs(np.array(share_interval(curve.observed.clip(0, 1), curve.counts, 1.96)) - curve.observed)
    ax = axes(ax)
    ax.axline((0, 0), (1, 1), color=INK, linewidth=0.8, linestyle="dashed")
    name = f"{literal(label or type(core).__name__)}, mean error {curve.error:.3f}"
    colour = colours(len(ax.containers) + 1)[-1]
    ax.errorbar(curve.stated, curve.observed, reach, fmt="o-", color=colour, markersize=4, elinewidth=0.8, label=name)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    about = repr(classes[1]) if len(classes) == 2 else "the likeliest class"
    return finish(ax, f"stated probability of {about}", "observed share", "upper left")
