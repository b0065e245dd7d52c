"""The optimality of a fitted SVM, worked out again from its public attributes and the data. No solver code runs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._estimator.validation import real_targets, sample_weights
from mercer._runtime.types import Array, Rows
from mercer.diagnostics._margins import by_row, known_labels, own_values
from mercer.diagnostics._unwrap import unwrap
from mercer.gram import Gram
from mercer.kernels._samples import as_rows, dense
from mercer.svm import SVC, SVR, NuSVC, NuSVR
from mercer.svm._base import KernelSVM

_EDGE = 1e-9  # a multiplier within this share of its box from a bound is at the bound
_CENTRE_SAMPLES = 1000


@dataclass(frozen=True, repr=False)
class Certificate:
    """`violation` is the largest KKT violation, and `infeasibility` the largest breach of a constraint on the
    multipliers, as a share of their sum. `margin_width` is 2 / |w|. `radius_to_margin` is R |w|, where R is the radius
    of a ball around the samples' mean in feature space that holds them all.

    With several binary problems the objectives are summed, the other figures are the worst, and the arrays have a
    column for each problem that a sample is in, as in the rows of `dual_coef_`.
    """

    primal: float
    dual: float
    violation: float
    infeasibility: float
    tol: float
    margin_width: float
    radius_to_margin: float
    multiplier: Array
    slack: Array
    regime: Array

    @property
    def gap(self) -> float:
        """The primal objective is within this of its optimum."""
        return self.primal - self.dual

    @property
    def holds(self) -> bool:
        """Whether the model is feasible and optimal to its tolerance."""
        return self.violation <= self.tol * (1 + 1e-3) and self.infeasibility <= _EDGE

    def __repr__(self) -> str:
        regimes = ", ".join(
            f"{count:,} {name}" for name, count in zip(*np.unique(self.regime, return_counts=True), strict=True)
        )
        return (
            f"Certificate: {'optimal' if self.holds else 'NOT optimal'} to tol={self.tol:g}\n"
            f"  KKT violation     {self.violation:.3g}\n"
            f"  infeasibility     {self.infeasibility:.3g}\n"
            f"  primal, dual      {self.primal:.8g}, {self.dual:.8g}\n"
            f"  duality gap       {self.gap:.3g}\n"
            f"  margin width      {self.margin_width:.4g}\n"
            f"  radius to margin  {self.radius_to_margin:.4g}\n"
            f"  samples           {regimes}"
        )


@dataclass(frozen=True)
class _Problem:
    """One problem's samples of weight above zero. `square` is |w|^2."""

    target: Array
    weight: Array
    coef: Array
    f: Array
    intercept: float
    square: float


@dataclass(frozen=True)
class _Verdict:
    """`depth` is how far each sample is past its margin or its tube's edge."""

    primal: float
    dual: float
    violation: float
    breach: float
    depth: Array
    regimes: tuple[str, ...] = ("outside", "on", "inside", "misclassified")


def certificate(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
    """Check one of the five kernel SVMs against the data that it was fitted to, in float64."""
    model, X = unwrap(model, X)
    if not isinstance(model, KernelSVM):
        raise TypeError(f"certificate needs one of mercer's five kernel SVMs, not {type(model).__name__}.")
    X = _training_samples(model, X)
    n = X.shape[0]
    weight, places = sample_weights(sample_weight, n), np.zeros((n, 1), np.int64)
    if isinstance(model, SVC | NuSVC):
        factors = model.class_weight if isinstance(model.class_weight, dict) else {}
        removed = [label for label, factor in factors.items() if factor == 0]
        weight = weight * ~np.isin(np.ravel(y), removed) if removed else weight
        labels = known_labels(model, y, n, weight > 0)
        weight, places = weight * model.class_weight_[labels], model._scheme.places[labels]
        target, judge = np.where(model._scheme.positive[places] == labels[:, None], 1.0, -1.0), _classifier
    elif isinstance(model, SVR | NuSVR):
        target, judge = real_targets(y, n)[:, None], _regressor
    else:
        target, judge = np.ones((n, 1)), _one_class
    coef, f = np.zeros(places.shape), own_values(model, X, places)
    coef[model.support_] = dense(model.dual_coef_).T
    if not model.kernel_.repeatable:  # white noise counts in training, and not in prediction
        bound = model.kernel_.bind(as_rows(X), 1)
        f += coef * (bound.diagonal() - bound.diagonal(bound.to(as_rows(X), np.float64, 1)))[:, None]

    slack, regime = np.zeros(places.shape), np.full(places.shape, "removed", "U13")
    order = np.flatnonzero(np.repeat(weight > 0, places.shape[1]))
    order = order[places.flat[order].argsort(kind="stable")]
    verdicts, squares = [], []
    for own, intercept in zip(
        np.split(order, np.cumsum(np.bincount(places.flat[order]))[:-1]), model.intercept_, strict=True
    ):
        squares.append(max(float(np.sum(coef.flat[own] * (f.flat[own] - intercept))), 0.0))
        problem = _Problem(
            target.flat[own], weight[own // places.shape[1]], coef.flat[own], f.flat[own], intercept, squares[-1]
        )
        verdicts.append(verdict := judge(model, problem))
        slack.flat[own] = verdict.depth.clip(0)
        regime.flat[own] = np.take(
            verdict.regimes, np.digitize(verdict.depth, [-2 * model.tol, min(2 * model.tol, 1), 1], True)
        )
    norm = math.sqrt(max(squares))
    return Certificate(
        primal=sum(verdict.primal for verdict in verdicts),
        dual=sum(verdict.dual for verdict in verdicts),
        violation=max(0.0, *(verdict.violation for verdict in verdicts)),
        infeasibility=max(0.0, *(verdict.breach for verdict in verdicts)) / (float(np.abs(coef).sum()) or 1),
        tol=model.tol,
        margin_width=2 / norm if norm else math.inf,
        radius_to_margin=_radius(model, X, np.flatnonzero(weight)) * norm,
        multiplier=by_row(np.abs(coef)),
        slack=by_row(slack),
        regime=by_row(regime),
    )


def _training_samples(model: KernelSVM, X: Any) -> Rows:
    X = model._samples(X)
    if X.shape[0] != model.shape_fit_[0]:
        raise ValueError(f"A certificate needs the {model.shape_fit_[0]:,} training samples, but X has {X.shape[0]:,}.")
    if not model._precomputed and X.dtype.kind != "O" and len(model.support_):
        ours = sp.csr_array(model.support_vectors_)
        if abs(sp.csr_array(X[model.support_]) - ours).max() > 1e-6 * abs(ours).max():
            raise ValueError("A certificate needs the training samples, in their order, but X does not match them.")
    return X


def _extremes(rise: Array, fall: Array, coef: Array, low: Array, high: Array) -> tuple[float, float]:
    """The strongest pulls upwards and downwards on coefficients that have room to follow them."""
    edge = _EDGE * np.minimum(high - low, np.abs(coef).max())
    return float(rise[coef < high - edge].max(initial=-np.inf)), float(-fall[coef > low + edge].min(initial=np.inf))


def _classifier(model: Any, p: _Problem) -> _Verdict:
    alpha, depth = p.coef * p.target, 1 - p.target * p.f
    C = alpha.sum() / (model.nu * p.weight.sum()) if isinstance(model, NuSVC) else model.C
    low, high = np.where(p.target > 0, 0, -C * p.weight), np.where(p.target > 0, C * p.weight, 0)
    up, down = _extremes(p.target - p.f, p.target - p.f, p.coef, low, high)
    if math.inf == C:  # stretched until every margin is met
        primal = p.square / 2 / (1 - max(depth.max(), 0)) ** 2 if depth.max() < 1 else math.inf
    else:
        primal = p.square / 2 + C * (p.weight * depth.clip(0)).sum()
    # Where the classes' sums are fixed one by one, so are their biases, and the pulls do not add up.
    apart = isinstance(model, NuSVC) or math.inf == C
    breach = max(abs(p.coef.sum()), (p.coef - high).max(), (low - p.coef).max())
    return _Verdict(primal, alpha.sum() - p.square / 2, max(up, down, 0 if apart else up + down), breach, depth)


def _regressor(model: Any, p: _Problem) -> _Verdict:
    residual, size = p.target - p.f, np.abs(p.coef)
    box = p.weight * (model.C if model.C < math.inf else 2 * (size / p.weight).max() + 1e-300)  # it must not bind
    if isinstance(model, NuSVR):
        (up, down), (up2, down2) = (
            _extremes(s * residual, s * residual, (s * p.coef).clip(0), 0 * box, box) for s in (1, -1)
        )
        violation = max(up + down, up2 + down2, (up + down2) / 2, (up2 + down) / 2)
        budget = model.nu * box.sum()
        order = np.argsort(-np.abs(residual))
        epsilon = np.append(np.abs(residual[order]), 0)[np.cumsum(box[order]).searchsorted(budget)]
        cost, price, excess = budget * epsilon, 0.0, size.sum() - budget
    else:
        epsilon, edge = model.epsilon, _EDGE * box
        rise, fall = (
            residual - np.where(p.coef >= -edge, epsilon, -epsilon),
            residual - np.where(p.coef > edge, epsilon, -epsilon),
        )
        up, down = _extremes(rise, fall, p.coef, -box, box)
        violation, cost, price, excess = max(up, down, up + down), 0.0, epsilon * size.sum(), 0.0
    depth = np.abs(residual) - epsilon
    primal = p.square / 2 + cost + (box * depth.clip(0)).sum()
    dual = (p.coef * (p.target - p.intercept)).sum() - price - p.square / 2
    breach = max(abs(p.coef.sum()), (size - box).max(), excess)
    return _Verdict(
        primal, dual, violation, breach, depth, ("in the tube", "on the tube", "off the tube", "off the tube")
    )


def _one_class(model: Any, p: _Problem) -> _Verdict:
    total = model.nu * p.weight.sum()
    up, down = _extremes(-p.f, -p.f, p.coef, 0 * p.weight, p.weight)
    primal = p.square / 2 + (p.weight * (-p.f).clip(0)).sum() + p.intercept * total
    breach = max(abs(p.coef.sum() - total), (p.coef - p.weight).max(), -p.coef.min())
    violation = max(up + down, up, down - model.tol)  # the offset was lowered by up to tol
    return _Verdict(primal, -p.square / 2, violation, breach, -p.f, ("inlier", "on", "outlier", "outlier"))


def _radius(model: KernelSVM, X: Rows, rows: Array) -> float:
    bound = model.kernel_.bind(np.ascontiguousarray(X) if model._precomputed else as_rows(X), model._threads)
    gram, mean = Gram(bound, model._threads, 0), np.zeros(X.shape[0])
    sample = rows[:: len(rows) // _CENTRE_SAMPLES + 1]
    mean[sample] = 1 / len(sample)
    pull = gram.matmul(mean)
    return math.sqrt(max((bound.diagonal() - 2 * pull)[rows].max() + (mean * pull).sum(), 0))
