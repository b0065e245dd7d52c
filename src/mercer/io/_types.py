"""The only classes that a model file can name, and the parameters and state that describe each.

A name in a file never changes. A class that moves changes rows here, and one whose parameters or fitted attributes
change needs a new format, and `decode` must convert the old. A new parameter needs neither: old files take its default.
"""

import dataclasses
import inspect
import sys
from importlib import import_module
from typing import Any

Fields = dict[str, Any]

_ROWS = [
    ("", "mercer.svm", "SVC NuSVC SVR NuSVR OneClassSVM"),
    ("", "mercer.linear", "LinearSVC LinearSVR StreamingSVC"),
    ("", "mercer.approximation", "Nystroem RBFSampler ApproxSVC ApproxSVR ApproxKernelRidge"),
    ("", "mercer.tuning", "TunedSVC TunedSVR"),
    ("", "mercer.ridge", "KernelRidge"),
    ("", "mercer.decomposition", "KernelPCA"),
    ("", "mercer.gaussian_process", "GaussianProcessRegressor GaussianProcessClassifier"),
    ("", "mercer.gaussian_process._classifier", "Kernels"),
    ("", "mercer.gaussian_process._laplace", "Posterior"),
    ("", "mercer._estimator.calibration", "Curve"),
    ("", "mercer.io._libsvm_models", "LibsvmSVC LibsvmNuSVC LibsvmSVR LibsvmNuSVR LibsvmOneClassSVM"),
    ("", "mercer.tables", "TableEncoder Decision"),
    ("", "mercer.tables._notation", "Notation"),
    ("", "mercer.tables._codes", "NumberCode CategoryCode TextCode SparseCode"),
    ("kernels.", "mercer.kernels", "Linear Polynomial Sigmoid Cosine Substring Constant White"),
    ("kernels.", "mercer.kernels", "RBF Laplacian Chi2 Matern RationalQuadratic Periodic"),
    ("kernels.", "mercer.kernels._algebra", "Sum Product Power Exp Normalized Columns"),
    ("kernels.", "mercer.kernels._given", "Precomputed"),
    ("sklearn.", "sklearn.pipeline", "Pipeline"),
    ("sklearn.", "sklearn.preprocessing", "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler"),
    ("sklearn.", "sklearn.preprocessing", "Normalizer QuantileTransformer"),
    ("sklearn.", "sklearn.model_selection", "KFold StratifiedKFold GroupKFold StratifiedGroupKFold TimeSeriesSplit"),
    ("sklearn.", "sklearn.model_selection", "ShuffleSplit StratifiedShuffleSplit GroupShuffleSplit PredefinedSplit"),
    ("sklearn.", "sklearn.model_selection", "RepeatedKFold RepeatedStratifiedKFold"),
    ("sklearn.", "sklearn.model_selection", "LeaveOneOut LeavePOut LeaveOneGroupOut LeavePGroupsOut"),
    ("sklearn.", "sklearn.gaussian_process.kernels", "Sum Product Exponentiation ConstantKernel WhiteKernel"),
    ("sklearn.", "sklearn.gaussian_process.kernels", "RBF Matern RationalQuadratic ExpSineSquared DotProduct"),
]
HOMES = {prefix + name: (module, name) for prefix, module, names in _ROWS for name in names.split()}

OUTPUT_SETTING = "_sklearn_output_config"  # where `set_output` keeps its choice
_UNSAVED = {"_derived", "_metadata_request"}
_WITH_CLASS_DEFAULTS = {"_any_width", "_listed"}


def name_of(kind: type) -> str | None:
    """A subclass has no name, since it would come back as its parent."""
    for name, (module, attribute) in HOMES.items():
        if attribute == kind.__name__ and getattr(sys.modules.get(module), attribute, None) is kind:
            return name
    return None


def taken_apart(name: str, value: Any) -> tuple[Fields, Fields]:
    """The constructor's arguments, and for an estimator that has any, the fitted attributes."""
    # The repeated splitters keep n_splits in `cvargs`.
    held = vars(value) | getattr(value, "cvargs", {})
    params = {key: held[key] for key in _parameters(name, type(value))}
    state = {key: held[key] for key in held if key not in params and _is_state(name, type(value), key)}
    return params, state


def put_together(name: str, params: Fields, state: Fields) -> Any:
    if name not in HOMES:
        raise ValueError(f"The type {name!r} is unknown. If a newer release wrote the file, upgrade mercer.")
    module, attribute = HOMES[name]
    kind = getattr(import_module(module), attribute)
    known = _parameters(name, kind)
    if name.startswith("sklearn."):  # another version of scikit-learn may lack an option that is switched off
        params = {key: value for key, value in params.items() if key in known or not (value is None or value is False)}
    if unknown := params.keys() - set(known):
        raise ValueError(
            f"{name} has no parameter {min(unknown)!r}. If a newer release wrote the file, upgrade to that release."
        )
    if unknown := {key for key in state if key in known or not _is_state(name, kind, key)}:
        raise ValueError(f"{name} cannot have the fitted attribute {min(unknown)!r}.")
    value = kind(**params)
    vars(value).update(state)
    if dataclasses.is_dataclass(kind) and any(key.endswith("_") for key in state):
        value._derived = {}
    return value


def _parameters(name: str, kind: type) -> list[str]:
    """A pipeline's `memory` is left out: it names a folder of pickles, which the next fit would run."""
    return [key for key in inspect.signature(kind).parameters if (name, key) != ("sklearn.Pipeline", "memory")]


def _is_state(name: str, kind: type, key: str) -> bool:
    """Only estimators have state, and it never stands in for a method or a constant of the class."""
    if not hasattr(kind, "fit") or key in _UNSAVED or (hasattr(kind, key) and key not in _WITH_CLASS_DEFAULTS):
        return False
    public = key.endswith("_") and not key.startswith("_")
    return public or key == OUTPUT_SETTING or not (name.startswith("sklearn.") or key.startswith("__"))
