"""A small fitted model of every kind that can be saved, and the samples that it is tried on.

The fixtures' expected outputs are for these samples, so a case may be added but its samples never changed.
"""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.gaussian_process import kernels as theirs
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

import mercer as m
from mercer import kernels as k
from mercer.io._types import name_of, taken_apart

FIXTURES = Path(__file__).with_name("fixtures")
METHODS = "predict", "decision_function", "predict_proba", "transform"

_rng = np.random.RandomState(0)  # unlike a Generator's, its stream is frozen
THREE = np.arange(24) % 3
TWO = THREE > 0
X = _rng.normal(size=(24, 3)) + 1.5 * THREE[:, None]
REAL = np.sin(X[:, 0]) + X[:, 1] / 2 + _rng.normal(size=24) / 5
PAIR = np.column_stack([REAL, X[:, 2]])
NAMES = np.array(["ant", "bée", "猫"], object)[THREE]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
SPARSE = sp.csr_matrix(_rng.rand(24, 20) * (_rng.rand(24, 20) < 0.2))
GRAM = np.exp(-np.square(X[:, None] - X).sum(axis=2) / 4)
TEXT = [f"{name} sat on mat {row % 5} all day" for row, name in enumerate(NAMES)]


def _libsvm_features():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows")).write_text("".join(f"0 1:{a:.2f} 7:{b:.2f}\n" for a, b in X[:, :2]))
        return m.tables.read_table(path)["features"]


TABLE = pd.DataFrame(
    {
        "id": np.arange(24),
        "size": np.where(np.arange(24) == 3, np.nan, X[:, 0]),
        "price": [f"{value:.2f}".replace(".", ",") for value in X[:, 1]],
        "kind": NAMES,
        "day": pd.date_range("2020-01-01", periods=24, freq="3D"),
        "notes": TEXT,
        "features": _libsvm_features(),
    }
)
EVERY_KERNEL = (
    (2 * k.RBF(length_scale=[1, 2, 3]).bounded(length_scale=(0.1, 10)) + k.Matern(nu=2.5).fixed() + k.White(0.1))
    + k.Periodic(periodicity=3).on(0) * k.RationalQuadratic().on(slice(1, None))
    + (k.Polynomial(degree=2).normalized() + k.Cosine().exp() + k.Laplacian() ** 2 + k.Linear())
)
THEIR_KERNEL = (
    theirs.ConstantKernel(2.0, "fixed") * theirs.RBF([1.0])
    + theirs.Matern() ** 2
    + theirs.RationalQuadratic() * theirs.ExpSineSquared()
    + theirs.DotProduct()
    + theirs.WhiteKernel(0.1)
)
SCALERS = "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer"
GRID = {"Cs": [1, 10], "gammas": [0.1, 1]}

CASES = {
    "svc": (lambda: m.SVC(), X, THREE),
    "svc_platt": (lambda: m.SVC(probability=True, class_weight={"ant": 2}), FRAME, NAMES),
    "svc_isotonic": (lambda: m.SVC(probability="isotonic", multiclass="ovr"), X, THREE),
    "svc_linear": (lambda: m.SVC(kernel="linear"), X, TWO),
    "svc_sparse": (lambda: m.SVC(kernel=k.Chi2()), SPARSE, THREE),
    "svc_precomputed": (lambda: m.SVC(kernel="precomputed", C=np.inf), GRAM, THREE),
    "svc_text": (lambda: m.SVC(kernel=k.Substring(2)), TEXT, NAMES),
    "nu_svc": (lambda: m.NuSVC(nu=0.3, kernel="poly"), X, TWO),
    "svr": (lambda: m.SVR(kernel="sigmoid", gamma=0.01), X, REAL),
    "nu_svr": (lambda: m.NuSVR(), X, REAL),
    "one_class": (lambda: m.OneClassSVM(nu=0.2), X, None),
    "linear_svc": (lambda: m.LinearSVC(probability=True, random_state=np.random.RandomState(1)), X, THREE),
    "linear_svr": (lambda: m.LinearSVR(fit_intercept=False, loss="squared_epsilon_insensitive"), X, REAL),
    "streaming": (lambda: m.StreamingSVC(feature_map=m.RBFSampler(n_components=8, random_state=0)), X, THREE),
    "nystroem": (lambda: m.Nystroem(n_components=5, random_state=0), X, None),
    "nystroem_precomputed": (lambda: m.Nystroem("precomputed", n_components=5, random_state=0), GRAM, None),
    "rbf_sampler": (lambda: m.RBFSampler(n_components=6, random_state=0), X, None),
    "approx_svc": (lambda: m.ApproxSVC(n_components=6), X, THREE),
    "approx_svr": (lambda: m.ApproxSVR(n_components=6), X, REAL),
    "approx_ridge": (lambda: m.ApproxKernelRidge(landmarks=X[:5]), X, PAIR),
    "ridge": (lambda: m.KernelRidge([0.1, 1, 10], kernel=EVERY_KERNEL, fit_intercept=True), X, PAIR),
    "pca": (lambda: m.KernelPCA(2, kernel="rbf", fit_inverse_transform=True), X, None),
    "gp_regressor": (
        lambda: m.GaussianProcessRegressor(THEIR_KERNEL, optimizer=None, normalize_y=True),
        X[:, :1],
        REAL,
    ),
    "gp_classifier": (lambda: m.GaussianProcessClassifier(multi_class="one_vs_one"), X, NAMES),
    "tuned_svc": (
        lambda: m.TunedSVC(**GRID, cv=StratifiedKFold(2), scoring="f1", threshold="f1", preprocessor=_encoder()),
        TABLE,
        TWO,
    ),
    "tuned_svr": (lambda: m.TunedSVR(**GRID, cv=[(np.arange(16), np.arange(16, 24))]), X, REAL),
    "encoder": (lambda: _encoder(), TABLE, None),
    "pipeline": (
        lambda: make_pipeline(
            *(getattr(preprocessing, name)() for name in SCALERS),
            preprocessing.QuantileTransformer(n_quantiles=5),
            m.SVR(),
        ).set_output(transform="pandas"),
        FRAME,
        REAL,
    ),
    "libsvm_svc": (lambda: m.SVC(probability=True), X, THREE),
    "libsvm_nu_svc": (lambda: m.NuSVC(), X, THREE),
    "libsvm_svr": (lambda: m.SVR(kernel="precomputed"), GRAM, REAL),
    "libsvm_nu_svr": (lambda: m.NuSVR(), SPARSE, REAL),
    "libsvm_one_class": (lambda: m.OneClassSVM(), X, None),
}


def _encoder():
    return m.tables.TableEncoder(columns={"notes": "text"})


@cache
def fitted(name):
    make, samples, target = CASES[name]
    model = make().fit(samples, target)
    if not name.startswith("libsvm"):
        return model
    with tempfile.TemporaryDirectory() as folder:
        m.io.write_libsvm_model(model, Path(folder, "model"))
        return m.io.read_libsvm_model(Path(folder, "model"))


def outputs_for(samples, model):
    found = {method: getattr(model, method)(samples) for method in METHODS if hasattr(model, method)}
    return {method: np.asarray(value.toarray() if sp.issparse(value) else value) for method, value in found.items()}


def outputs(name, model):
    """Everything that the model says about its case's first samples."""
    samples = CASES[name][1][:6]
    found = outputs_for(samples, model)
    if name == "gp_regressor":
        found["std"] = model.predict(samples, return_std=True)[1]
    if name == "pca":
        found["inverse_transform"] = model.inverse_transform(found["transform"])
    return found


def named_parts(value):
    """Every object within a model that the file names, with that name."""
    if name := name_of(type(value)):
        yield name, value
        value = [*taken_apart(name, value)]
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from named_parts(part)
