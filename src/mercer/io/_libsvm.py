"""Between mercer's kernel SVMs and LIBSVM's model files.

With two classes, our margin favours the second and LIBSVM's the first, so the signs turn round. With more, they agree.
"""

import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from mercer._estimator.calibration import Curve
from mercer._runtime.types import Array, Rows
from mercer.io._atomic import atomic_write
from mercer.io._libsvm_file import CLASSIFIERS, KERNEL_PARAMETERS, ModelFile
from mercer.io._libsvm_models import LibsvmNuSVC, LibsvmNuSVR, LibsvmOneClassSVM, LibsvmSVC, LibsvmSVR
from mercer.kernels import RBF, Linear, Polynomial, Sigmoid
from mercer.kernels._given import Precomputed
from mercer.kernels._samples import as_rows, dense
from mercer.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mercer.tables._lines import text_lines

_MODELS: dict[str, tuple[Any, Any]] = {
    "c_svc": (SVC, LibsvmSVC),
    "nu_svc": (NuSVC, LibsvmNuSVC),
    "one_class": (OneClassSVM, LibsvmOneClassSVM),
    "epsilon_svr": (SVR, LibsvmSVR),
    "nu_svr": (NuSVR, LibsvmNuSVR),
}
_KERNELS = {"linear": Linear, "polynomial": Polynomial, "rbf": RBF, "sigmoid": Sigmoid, "precomputed": Precomputed}
_DENSE_SHARE = 1 / 3
_LARGEST_INT = 2**31 - 1


def read_libsvm_model(path: str | PathLike[str], *, n_features: int | None = None, probability: bool = True) -> Any:
    """A fitted SVM that predicts as svm-predict does from this file. LIBSVM's feature 1 is column 0.

    The file does not give the number of features, so the model takes samples of any width, unless `n_features` fixes
    it. A classifier that was trained with `-b 1` predicts from its probabilities, unless `probability` is False.
    """
    try:
        with closing(text_lines(Path(path), "utf-8-sig")) as lines:
            file = ModelFile.parse(lines)
        return _model_from(file if probability else replace(file, platt=None), n_features)
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


def write_libsvm_model(model: Any, path: str | PathLike[str], *, labels: Sequence[int] | None = None) -> None:
    """Write a fitted kernel SVM for svm-predict, atomically. Column 0 is LIBSVM's feature 1.

    LIBSVM's classes are integers. `labels` gives one for each of `classes_`, if these are not.
    """
    file = _file_from(model, labels)
    with atomic_write(path) as out:
        out.writelines(line.encode() for line in file.lines())


def _model_from(file: ModelFile, n_features: int | None) -> Any:
    kernel = "poly" if file.kernel_type == "polynomial" else file.kernel_type
    model = _MODELS[file.svm_type][1](kernel=kernel, **file.parameters)
    model.kernel_ = _KERNELS[file.kernel_type](**file.parameters)
    sign = 1
    if file.labels is not None:
        order = file.labels.argsort()
        file, sign = file.reordered(order), -1 if len(order) == 2 else 1
        model.set_params(break_ties=False, probability=file.platt is not None)
        model.classes_, model.class_weight_ = file.labels, np.ones(len(order))
        model._pairwise, model._listed = True, order.argsort()
        model._curves = None if file.platt is None else [Curve(-a, -sign * b) for a, b in file.platt.T.tolist()]
    model.dual_coef_, model.intercept_ = np.ascontiguousarray(sign * file.coef), -sign * file.rho
    model.n_support_ = np.array([file.coef.shape[1]] if file.counts is None else file.counts, np.int32)
    if file.svm_type == "one_class":
        model.offset_ = file.rho
    _set_support(model, file.vectors, n_features)
    model.fit_status_, model._fitted_C, model._derived = 0, 1.0, {}
    return model


def _set_support(model: Any, vectors: Rows, n_features: int | None) -> None:
    count, serials = vectors.shape[0], dense(vectors[:, :1]).ravel()
    if model._precomputed:
        if not np.all((serials >= 1) & (serials <= _LARGEST_INT) & (serials == np.rint(serials))):
            raise ValueError("With a precomputed kernel, each support vector must be 0:n, for training sample n.")
        least = int(serials.max(initial=1))
    elif serials.any():
        raise ValueError("A support vector has a feature 0. Number the training file's features from 1.")
    else:
        least = max(1, vectors.shape[1] - 1)
    if n_features is not None and n_features < least:
        raise ValueError(f"n_features is {n_features}, but the model uses feature {least}.")
    model.n_features_in_, model._any_width = n_features or least, n_features is None
    width = model.n_features_in_
    model.shape_fit_ = (width if model._precomputed else count, width)
    if model._precomputed:
        model.support_, model.support_vectors_ = serials.astype(np.int32) - 1, np.empty((0, 0))
    else:
        X = sp.csr_matrix((vectors.data, vectors.indices - 1, vectors.indptr), shape=(count, width))
        model.support_ = np.arange(count, dtype=np.int32)
        model.support_vectors_ = X.toarray() if X.nnz >= _DENSE_SHARE * count * width else X


def _file_from(model: Any, labels: Sequence[int] | None) -> ModelFile:
    svm_type = next((name for name, (kind, _) in _MODELS.items() if isinstance(model, kind)), None)
    if svm_type is None:
        raise ValueError(
            f"LIBSVM's format holds one SVC, NuSVC, SVR, NuSVR or OneClassSVM, not a {type(model).__name__}. If that "
            "wraps such a model, write the model itself, and prepare svm-predict's input in the same way."
        )
    model._check_fitted()
    file = ModelFile(
        svm_type, *_kernel_of(model.kernel_), _vectors_of(model), dense(model.dual_coef_), -model.intercept_
    )
    if svm_type not in CLASSIFIERS:
        return file
    if len(model.classes_) == 2:
        file = replace(file, coef=-file.coef, rho=-file.rho)
    elif not model._pairwise:
        raise ValueError("LIBSVM's format has no one-vs-rest models. Fit with multiclass='ovo'.")
    file = replace(file, labels=_labels_of(model, labels), counts=model.n_support_, platt=_platt_of(model))
    listed = getattr(model, "_listed", None)
    return file if listed is None else file.reordered(listed)


def _kernel_of(kernel: Any) -> tuple[str, dict[str, Any]]:
    name = next((name for name, kind in _KERNELS.items() if type(kernel) is kind), None)
    values = {key: getattr(kernel, key) for key in KERNEL_PARAMETERS.get(name or "", ())}
    if name == "rbf" and kernel.gamma is None:
        values["gamma"] = 0.5 / np.square(kernel.length_scale)
    if name is None or any(np.ndim(value) for value in values.values()):
        raise ValueError(
            f"LIBSVM's format cannot express the kernel {kernel!r}. It has the linear, polynomial, RBF and sigmoid "
            "kernels, with one gamma for all features. For any other, fit with kernel='precomputed'."
        )
    return name, {key: kind(values[key]) for key, kind in KERNEL_PARAMETERS[name].items()}


def _vectors_of(model: Any) -> Rows:
    if isinstance(model.kernel_, Precomputed):
        return sp.csr_matrix(model.support_[:, None] + 1.0)
    X = as_rows(sp.csr_matrix(model.support_vectors_))
    return sp.csr_matrix((X.data, X.indices + 1, X.indptr), shape=(X.shape[0], X.shape[1] + 1))


def _labels_of(model: Any, labels: Sequence[int] | None) -> Array:
    values, k = np.array(model.classes_.tolist() if labels is None else labels), len(model.classes_)
    numeric = values.dtype.kind in "biuf" and values.shape == (k,) and len(set(values)) == k
    if not numeric or not all(abs(value) <= _LARGEST_INT and value == int(value) for value in values.tolist()):
        raise ValueError(
            f"LIBSVM's format needs a different 32-bit integer for each of {k} classes, not {values.tolist()[:10]}. "
            f"Pass them in the order of classes_, as in labels=range({k})."
        )
    return values.astype(np.int64)


def _platt_of(model: Any) -> Array | None:
    if model._curves is None:
        return None
    if any(curve.knots is not None for curve in model._curves):
        raise ValueError("LIBSVM's format has no isotonic probabilities. Fit with probability=True.")
    if np.ptp(model.class_weight_):
        warnings.warn(
            "svm-predict -b 1 will give this model's probabilities, but will pick the likeliest class without "
            "weighing it by class_weight, as predict does.",
            stacklevel=4,
        )
    return np.array([model.probA_, model.probB_])
