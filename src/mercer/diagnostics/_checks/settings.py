"""Settings that do not suit the data, and the marks that they leave on a fit."""

from collections.abc import Iterator

import numpy as np

from mercer.diagnostics._case import Case
from mercer.diagnostics._findings import Finding
from mercer.diagnostics._statistics import deviations
from mercer.kernels import Kernel
from mercer.kernels._algebra import Columns
from mercer.kernels._samples import dense

_SCALE_RATIO = 30
_PROBES = 200
_LEAST_OVERLAP = 0.05
_LEAST_VARIATION = 0.01
_LEAST_REACH = 10
_SUPPORT_SHARE = {"classification": 0.95, "one-class": 0.95, "regression": 0.98}


def convergence(case: Case) -> Iterator[Finding]:
    if not getattr(case.core, "fit_status_", 0):
        return
    measured = {"iterations": int(np.max(getattr(case.core, "n_iter_", 0)))}
    message = f"The solver stopped short of the optimum, after {measured['iterations']:,} iterations"
    if hasattr(case.core, "violation_"):
        measured |= {"violation": case.core.violation_, "tol": case.core.tol}
        message += f", at a KKT violation of {case.core.violation_:.3g} with tol={case.core.tol:g}"
    cure = "Raise max_iter or max_time if you set them. Otherwise scale the features, lower C, or raise tol."
    yield Finding("not-converged", f"{message}.", cure, measured)


def scales(case: Case) -> Iterator[Finding]:
    cares = case.inside.linear or any(hasattr(case.inside.core, name) for name in ("kernel", "gamma"))
    if not case.tabular or not cares or (case.kernel is not None and _sets_own_scales(case.kernel)):
        return
    X = case.train.features
    ranges, spreads = dense(X.max(axis=0) - X.min(axis=0)).ravel(), deviations(X)
    varying = np.flatnonzero((ranges > 0) & (spreads > 1e-12 * spreads.max()))
    if len(varying) < 2:
        return
    order = varying[spreads[varying].argsort()]
    wide, narrow = order[-1], order[(len(order) - 1) // 4]
    ratio = spreads[wide] / spreads[narrow]
    # Standardising equalises the spreads and min-max scaling the ranges. Either is enough.
    if min(ratio, ranges.max() / np.quantile(ranges[varying], 0.25, method="lower")) > _SCALE_RATIO:
        yield Finding(
            "unscaled-features",
            f"The standard deviation of {case.names[wide]!r} is {spreads[wide]:.3g}, {ratio:,.0f} times that of "
            f"{case.names[narrow]!r}. The widest features drown out the rest.",
            "Put a StandardScaler before the model in a Pipeline (MaxAbsScaler for sparse input, TfidfTransformer "
            "for word counts), then tune again.",
            {"ratio": ratio, "widest": case.names[wide], "narrow": case.names[narrow]},
        )


def _sets_own_scales(kernel: Kernel) -> bool:
    per_feature = any(np.size(getattr(kernel, name)) > 1 for name in kernel.hyperparameters)
    return per_feature or isinstance(kernel, Columns) or any(map(_sets_own_scales, kernel._parts().values()))


def gram(case: Case) -> Iterator[Finding]:
    if not case.has_kernel:
        return
    rows = np.arange(len(case.train.rows))
    probes, diagonal = rows[:_PROBES], case.self_similarities(rows)
    if diagonal.min() < 0 or not diagonal[probes].any():
        return
    values, others = case.similarities(case.train, probes, rows), probes[:, None] != rows
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    overlaps = (np.abs(values) * others / lengths).sum(axis=1) / lengths[probes]
    overlap = float(np.median(overlaps[diagonal[probes] > 0])) * case.train.total / len(rows)
    if overlap < _LEAST_OVERLAP:
        yield Finding(
            "gram-near-identity",
            f"A typical row's similarities to all the other rows add up to {overlap:.2g}, against 1 to itself. The "
            "model can only memorise: it gives every new row the same answer.",
            "Lower gamma (or lengthen the length scale) by factors of ten, and scale the features.",
            {"overlap": overlap},
        )
    distance = float(diagonal[probes].mean() - values[:, probes].mean())
    variation = distance / diagonal[probes].mean()
    # A flat kernel with a large enough C is a sound, nearly linear model.
    if variation < _LEAST_VARIATION and distance * case.train.total * _strength(case) < _LEAST_REACH:
        yield Finding(
            "gram-near-constant",
            f"The kernel between two rows is on average within a share {variation:.2g} of that between a row and "
            "itself, and the penalty is too strong to use so small a difference.",
            "Raise gamma (or shorten the length scale) by factors of ten, or start from gamma='scale'.",
            {"variation": variation},
        )


def _strength(case: Case) -> float:
    """How large a coefficient can grow. The nu models have no such bound, short of rounding."""
    alpha = np.mean(getattr(case.core, "alpha_" if np.ndim(getattr(case.core, "alpha_", [])) == 0 else "alpha", 0))
    return float(getattr(case.core, "C", 1 / max(alpha, 1e-9)))


def support(case: Case) -> Iterator[Finding]:
    if not hasattr(case.core, "shape_fit_") or not hasattr(case.core, "support_"):
        return
    count, total = len(case.core.support_), case.core.shape_fit_[0]
    if count / total > max(_SUPPORT_SHARE[case.task], getattr(case.core, "nu", 0) + 0.2):
        cures = {
            "classification": "Tune C and gamma together: a tiny C or a huge gamma does this, and so do random labels.",
            "one-class": "Lower gamma, until the share of support vectors is near nu.",
            "regression": "Raise epsilon towards the size of the noise, and tune C and gamma.",
        }
        yield Finding(
            "all-support-vectors",
            f"{count:,} of the {total:,} training rows ({count / total:.1%}) are support vectors. The model found "
            "little to leave out, and predicts slowly.",
            cures[case.task],
            {"share": count / total},
            "note" if case.task == "regression" or len(getattr(case.core, "classes_", ())) > 2 else "warning",
        )


def tube(case: Case) -> Iterator[Finding]:
    epsilon = getattr(case.core, "epsilon", 0)
    if case.task != "regression" or not epsilon or not type(case.core).__name__.endswith("SVR"):
        return
    y, predicted = case.inside.targets(case.train.y), case.inside.targets(case.train.predicted)
    spread, within = float(y.std()), float(np.mean(np.abs(y - predicted) <= 1.01 * epsilon))
    if not np.ptp(y):
        return
    wide, narrow = epsilon > spread or (epsilon > 0.3 * spread and within > 0.95), epsilon < 1e-3 * spread
    if wide or (narrow and within < 0.02):
        yield Finding(
            "epsilon-too-large" if wide else "epsilon-too-small",
            f"epsilon is {epsilon:g} and the target's standard deviation is {spread:.3g}, so the tube holds "
            f"{within:.0%} of the training rows" + (" and hides the signal." if wide else "."),
            f"epsilon and C are both in the target's units: start from epsilon={0.1 * spread:.2g} and C={spread:.2g}, "
            "or standardise the target with TransformedTargetRegressor.",
            {"epsilon": epsilon, "target_std": spread, "share_in_tube": within},
        )
