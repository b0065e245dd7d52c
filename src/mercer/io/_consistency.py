"""Whether a model's parts fit together. Compiled code trusts their shapes, and a checksum proves nothing about them.

Shapes follow from fitted state alone, since `set_params` may have changed the parameters after the fit. Types go by
their names in the file, so that checking one model imports no other.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._estimator.calibration import Curve
from mercer._estimator.parameters import RULES
from mercer._estimator.validation import MOST_CLASSES
from mercer.io._shapes import Shapes, Size
from mercer.io._transformers import SCALERS, check_encoder, check_pipeline, check_scaler, width_after
from mercer.io._types import OUTPUT_SETTING, name_of
from mercer.kernels import Kernel
from mercer.kernels._given import Precomputed

_USED_TO_PREDICT = {"break_ties", "decision_function_shape", "device", "n_jobs", "probability"}


def check(name: str, value: Any) -> None:
    """Raise ValueError unless this object, whose parts have been checked, is one that a fit could have made."""
    it = Shapes(value)
    for key, part in vars(value).items():
        it.require(key == "kernel_" or not isinstance(part, Precomputed), key, "cannot be a precomputed kernel")
    for choice in it.get(OUTPUT_SETTING, dict).values() if OUTPUT_SETTING in vars(value) else ():
        it.require(isinstance(choice, str), OUTPUT_SETTING, "must name a kind of table")
    if isinstance(value, Kernel):
        for key in {"k1", "k2", "kernel"} & vars(value).keys():
            it.get(key, Kernel)
    elif name == "sklearn.Pipeline":
        check_pipeline(it)
    elif name in SCALERS and any(key.endswith("_") for key in vars(value)):
        check_scaler(it, SCALERS[name])
    elif "_derived" in vars(value):
        for key in _USED_TO_PREDICT & vars(value).keys():
            it.require(RULES[key].allows(it.get(key)), key, f"must be {RULES[key].wanted}")
        if not name.startswith("Tuned"):
            it.features()
        _FITTED[name.removeprefix("Libsvm")](it)


def _samples(it: Shapes, name: str, count: Size, kernel: Any) -> None:
    """Numbers, or for a kernel that takes them, objects such as strings."""
    X = it.get(name)
    if getattr(X, "dtype", None) != np.dtype(object) or kernel.numeric:
        it.numbers(name, count, "features", of="real", sparse=True)
    elif X.ndim == 1 and it.sizes["features"] == 1:
        it.shaped(name, count)
    else:
        it.shaped(name, count, "features")


def _bound_samples(it: Shapes, name: str, count: Size, kernel: Any) -> None:
    """Samples that go to the tiles as they are."""
    it.require(not isinstance(kernel, Precomputed), "kernel_", "cannot be precomputed")
    _samples(it, name, count, kernel)
    X = it.get(name)
    it.require(X.shape[0] and (not sp.issparse(X) or X.copy().has_canonical_format), name, "is empty or unsorted")


def _training_set(it: Shapes) -> None:
    kernel = it.get("kernel_", Kernel)
    _samples(it, "X_fit_", "features" if isinstance(kernel, Precomputed) else "samples", kernel)
    it.sizes["samples"] = it.get("X_fit_").shape[0]


def _targets(it: Shapes, name: str, axes: int) -> tuple[Size, ...]:
    """The axis of targets, if this array has one beyond its usual `axes`."""
    return ("targets",) if np.ndim(it.get(name)) > axes else ()


def _problems(it: Shapes) -> int:
    classes, pairwise = it.shaped("classes_", "classes"), it.get("_pairwise", bool)
    k = len(classes)
    it.require((classes[:-1] < classes[1:]).all(), "classes_", "must ascend")
    it.require(k >= 2 and (k <= MOST_CLASSES or not pairwise), "classes_", f"cannot have {k} entries")
    return 1 if k == 2 else k * (k - 1) // 2 if pairwise else k


def _margins(it: Shapes) -> int:
    """The number of outputs of a classifier's predictor."""
    problems = _problems(it)
    it.numbers("class_weight_", "classes")
    for curve in map(Shapes, () if it.get("_curves") is None else it.each("_curves", Curve, problems)):
        for name in ("slope", "offset"):
            curve.numbers(name)
        for name in () if curve.get("knots") is None else ("knots", "log_odds"):
            curve.numbers(name, "knots")
    return problems


def _svm(it: Shapes, lines: int = 1, outputs: int = 1, groups: int = 1) -> None:
    kernel = it.get("kernel_", Kernel)
    precomputed = isinstance(kernel, Precomputed)
    count = len(it.positions("support_", "support", it.sizes["features"] if precomputed else 2**31))
    if not precomputed:
        _samples(it, "support_vectors_", count, kernel)
    it.numbers("dual_coef_", lines, count, sparse=True)
    it.numbers("intercept_", outputs)
    it.require(it.positions("n_support_", groups, count + 1).sum() == count, "n_support_", f"must sum to {count}")


def _svc(it: Shapes) -> None:
    problems, k = _margins(it), it.sizes["classes"]
    _svm(it, k - 1 if it.get("_pairwise") else problems, problems, k)
    if getattr(it.owner, "_listed", None) is not None:
        it.require(len(set(it.positions("_listed", k, k))) == k, "_listed", "repeats a class")


def _one_class(it: Shapes) -> None:
    _svm(it)
    it.numbers("offset_", 1)


def _linear(it: Shapes, outputs: int) -> None:
    """A regressor's coefficients are one line, and without an intercept there is a single 0."""
    lines = (outputs,) if outputs > 1 or np.ndim(it.get("coef_")) > 1 else ()
    it.numbers("coef_", *lines, "features", of="real", sparse=True)
    it.numbers("intercept_", *(outputs,) * bool(np.ndim(it.get("intercept_"))), of="real")


def _streaming(it: Shapes) -> None:
    problems, width = _margins(it), width_after(it.get("feature_map_"), it.sizes["features"])
    it.numbers("coef_", problems, width, of="real")
    it.numbers("intercept_", problems, of="real")
    it.numbers("_sums", 2, problems, width + 1)
    it.count("t_", 0)
    for name in ("_square", "_mean_weight"):
        it.require(it.numbers(name) > 0, name, "must be above 0")
    if it.get("_centre") is not None:
        it.numbers("_centre", width, of="real")


def _outputs(it: Shapes) -> int:
    shape = it.get("_target_shape", tuple)
    it.require(len(shape) < 2 and all(type(n) is int and n > 0 for n in shape), "_target_shape", f"cannot be {shape}")
    return int(shape[0]) if shape else 1


def _approximate(it: Shapes, outputs: int) -> None:
    _bound_samples(it, "components_", "landmarks", it.get("kernel_", Kernel))
    it.numbers("dual_coef_", outputs, "landmarks")
    it.numbers("intercept_", outputs)


def _nystroem(it: Shapes) -> None:
    it.numbers("normalization_", "landmarks", "landmarks", of="real")
    if isinstance(it.get("kernel_", Kernel), Precomputed) and it.owner._precomputed:
        it.positions("component_indices_", "landmarks", it.sizes["features"])
    else:
        _bound_samples(it, "components_", "landmarks", it.get("kernel_"))


def _sampler(it: Shapes) -> None:
    it.get("kernel_", Kernel)
    it.numbers("random_weights_", "features", "components", of="real")
    it.require(len(it.numbers("random_offset_", "components", of="real")), "random_offset_", "is empty")


def _ridge(it: Shapes) -> None:
    _training_set(it)
    targets = _targets(it, "dual_coef_", 1)
    it.numbers("dual_coef_", "samples", *targets)
    it.numbers("intercept_", *targets)


def _pca(it: Shapes) -> None:
    _training_set(it)
    it.numbers("eigenvalues_", "components")
    it.numbers("eigenvectors_", "samples", "components")
    it.numbers("_means", "samples")
    if it.get("_mean") is not None:
        it.numbers("_mean", "features")
        it.numbers("X_transformed_fit_", "samples", "components")
        it.numbers("dual_coef_", "samples", "features")


def _process_regressor(it: Shapes) -> None:
    _bound_samples(it, "X_train_", "samples", it.get("kernel_", Kernel))
    targets = _targets(it, "alpha_", 1)
    it.numbers("L_", "samples", "samples")
    for name in ("alpha_", "y_train_"):
        it.numbers(name, "samples", *targets)
    for name in ("_y_mean", "_y_std"):
        it.numbers(name, *targets)


def _process_classifier(it: Shapes) -> None:
    from mercer.gaussian_process._classifier import Kernels
    from mercer.gaussian_process._laplace import Posterior

    problems = _problems(it)
    it.require(it.count("n_classes_", 2) == it.sizes["classes"], "n_classes_", "is not the length of classes_")
    kernel = it.get("kernel_", Kernel if problems == 1 else Kernels)
    if problems > 1:
        Shapes(kernel).each("kernels", Kernel, problems)
    _bound_samples(it, "X_train_", "samples", kernel)
    for posterior in map(Shapes, it.each("_posteriors", Posterior, problems)):
        posterior.require(posterior.get("kernel", Kernel).numeric == kernel.numeric, "kernel", "takes other samples")
        posterior.require(len(posterior.positions("rows", "rows", it.sizes["samples"])), "rows", "is empty")
        for name in ("signs", "coef", "root_w"):
            posterior.numbers(name, "rows")
        posterior.numbers("factor", "rows", "rows")


def _search(it: Shapes, classifies: bool) -> None:
    best = it.get("best_estimator_")
    model = best[-1] if name_of(type(best)) == "sklearn.Pipeline" else best
    fits = (name_of(type(model)) or "").endswith("SVC" if classifies else "SVR") and "_derived" in vars(model)
    it.require(fits, "best_estimator_", "is not a fitted model of its kind")
    if classifies:
        it.shaped("classes_", len(model.classes_))
        if it.get("threshold_", float | None) is not None:
            it.require(len(model.classes_) == 2, "threshold_", "needs two classes")


_FITTED: dict[str, Callable[[Shapes], None]] = {
    "SVC": _svc,
    "NuSVC": _svc,
    "SVR": _svm,
    "NuSVR": _svm,
    "OneClassSVM": _one_class,
    "LinearSVC": lambda it: _linear(it, _margins(it)),
    "LinearSVR": lambda it: _linear(it, _outputs(it)),
    "StreamingSVC": _streaming,
    "ApproxSVC": lambda it: _approximate(it, _margins(it)),
    "ApproxSVR": lambda it: _approximate(it, _outputs(it)),
    "ApproxKernelRidge": lambda it: _approximate(it, _outputs(it)),
    "Nystroem": _nystroem,
    "RBFSampler": _sampler,
    "KernelRidge": _ridge,
    "KernelPCA": _pca,
    "GaussianProcessRegressor": _process_regressor,
    "GaussianProcessClassifier": _process_classifier,
    "TunedSVC": lambda it: _search(it, classifies=True),
    "TunedSVR": lambda it: _search(it, classifies=False),
    "TableEncoder": check_encoder,
}
