import datetime
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import model_selection as splitters
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer, RobustScaler, StandardScaler

import mercer
from mercer import SVC, kernels
from mercer.io._types import name_of

from .saved_models import (
    CASES,
    EVERY_KERNEL,
    FIXTURES,
    FRAME,
    NAMES,
    REAL,
    SPARSE,
    TABLE,
    TEXT,
    THREE,
    TWO,
    X,
    fitted,
    outputs,
    outputs_for,
)

ESTIMATORS = [name for name in mercer.__all__ if name[0].isupper()]
OPTIONS = {
    "probability": True,
    "n_components": 5,
    "random_state": 0,
    "optimizer": None,
    "Cs": [1],
    "gammas": [1],
    "cv": 2,
}

KILLED_AFTER_LOADING = """
import os, sys, mercer
from mercer.io import _saving

model = mercer.load(sys.argv[1])
assert not {"mercer.tables", "mercer.gaussian_process", "mercer.tuning"} & sys.modules.keys()

def dying(*args, pack=_saving.pack):
    yield from list(pack(*args))[:3]
    os._exit(9)

_saving.pack = dying
mercer.save(model, sys.argv[2])
"""


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(model):
        mercer.save(model, tmp_path / "any name.é")
        return mercer.load(tmp_path / "any name.é")

    return save_and_load


def assert_same(a, b):
    assert type(a) is type(b)
    if name_of(type(a)):
        assert_same(*({key: each for key, each in vars(value).items() if key != "_derived"} for value in (a, b)))
    elif isinstance(a, dict):
        assert a.keys() == b.keys()
        assert_same(list(a.values()), [b[key] for key in a])
    elif isinstance(a, list | tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif isinstance(a, np.random.RandomState):
        assert_same(a.get_state(), b.get_state())
    elif sp.issparse(a):
        assert_same(a.toarray(), b.toarray())
    elif isinstance(a, np.ndarray):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        assert not a.flags.forc or a.flags.f_contiguous == b.flags.f_contiguous
        assert_same(a.tolist(), b.tolist())
    else:
        assert repr(a) == repr(b)


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_is_whole_and_predicts_bit_for_bit(name, reloaded):
    model = fitted(name)
    before, loaded = outputs(name, model), reloaded(model)
    assert_same(model, loaded)
    assert getattr(loaded, "_derived", {}) == {}
    assert_same(before, outputs(name, loaded))


@pytest.mark.parametrize("samples", [SPARSE, FRAME, TABLE], ids=["sparse", "frame", "table"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_on_every_kind_of_samples(name, samples, reloaded):
    model = getattr(mercer, name)()
    model.set_params(**{key: OPTIONS[key] for key in OPTIONS.keys() & model.get_params().keys()})
    if samples is TABLE:
        model = make_pipeline(mercer.tables.TableEncoder(), model)
    model.fit(samples, NAMES if is_classifier(model) else REAL)
    assert_same(outputs_for(samples, model), outputs_for(samples, reloaded(model)))


@pytest.mark.parametrize("name", CASES)
def test_an_unfitted_model_stays_unfitted(name, reloaded):
    model = CASES[name][0]()
    assert_same(model, reloaded(model))


def test_a_loaded_model_can_be_fitted(reloaded):
    model = reloaded(SVC(C=3))
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert_same(model.fit(X, THREE), clone(reloaded(model)).fit(X, THREE))


def test_a_kernel_alone(reloaded):
    assert reloaded(EVERY_KERNEL) == EVERY_KERNEL


@pytest.mark.parametrize(
    "labels",
    [
        TWO,
        THREE.astype(np.uint8),
        THREE - 1.0,
        THREE.astype(">i4"),
        np.array(["", "é", "猫猫"])[THREE],
        pd.Series(THREE).map(str).astype("category"),
        np.datetime64("2020-01-01") + THREE,
    ],
)
def test_labels_keep_their_type(labels, reloaded):
    model = SVC(class_weight={np.unique(labels).tolist()[0]: np.float32(2)}).fit(X, labels)
    assert_same(model.predict(X).tolist(), reloaded(model).predict(X).tolist())


@pytest.mark.parametrize(
    "samples", [X.astype(np.float32), np.asfortranarray(X), X[:, ::2], sp.csr_array(SPARSE), SPARSE.astype(np.float32)]
)
@pytest.mark.parametrize(
    "model",
    [
        mercer.KernelPCA(2, kernel="rbf", copy_X=False, fit_inverse_transform=True),
        mercer.KernelRidge(),
        mercer.GaussianProcessRegressor(optimizer=None, alpha=0.1),
        mercer.Nystroem(n_components=5, landmarks="kmeans", random_state=0),
        mercer.RBFSampler(),
        mercer.LinearSVR(loss="squared_epsilon_insensitive"),
        mercer.SVR(kernel="linear"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_layout_of_samples(model, samples, reloaded):
    model = clone(model).fit(samples, REAL)
    method = "predict" if hasattr(model, "predict") else "transform"
    assert_same(getattr(model, method)(samples), getattr(reloaded(model), method)(samples))


def test_samples_that_are_rows_of_a_mixed_table(reloaded):
    cells = [pd.Timestamp("2020-01-01"), pd.NA, pd.NaT, None, np.nan, decimal.Decimal("1.10"), b"\0", datetime.date.min]
    table = FRAME.assign(text=TEXT, unused=pd.Series(cells * 3, dtype=object))
    model = mercer.KernelRidge(kernel=kernels.RBF().on(["a", "b"]) + kernels.Substring().on("text")).fit(table, REAL)
    assert_same(model, loaded := reloaded(model))
    assert_same(model.predict(table), loaded.predict(table))


def test_parameters_from_pandas(reloaded):
    assert reloaded(mercer.Nystroem(landmarks=FRAME)).landmarks.equals(FRAME)
    assert reloaded(mercer.TunedSVC(Cs=pd.Series([1, 2]))).Cs.tolist() == [1, 2]


@pytest.mark.parametrize(
    "cv",
    [
        splitters.KFold(3, shuffle=True, random_state=np.random.RandomState(3)),
        splitters.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        splitters.TimeSeriesSplit(2, gap=1),
        splitters.ShuffleSplit(2, test_size=0.3, random_state=1),
        splitters.PredefinedSplit(THREE),
        splitters.LeaveOneOut(),
    ],
)
def test_splitters_split_as_before(cv, reloaded):
    loaded = reloaded(mercer.TunedSVC(cv=cv)).cv
    assert_same(list(cv.split(X, TWO)), list(loaded.split(X, TWO)))


@pytest.mark.parametrize(
    "feature_map",
    [None, Normalizer(), make_pipeline(StandardScaler(), mercer.Nystroem(n_components=5, random_state=0))],
)
def test_a_stream_goes_on(feature_map, reloaded):
    model = mercer.StreamingSVC(feature_map=feature_map, random_state=np.random.RandomState(0))
    loaded = reloaded(model.partial_fit(X[:12] + 100, THREE[:12], classes=[0, 1, 2]))
    assert_same(*(each.partial_fit(X[12:] + 100, THREE[12:]).coef_ for each in (model, loaded)))


@pytest.mark.parametrize(
    "scaler",
    [
        StandardScaler(with_mean=False),
        StandardScaler(with_std=False),
        RobustScaler(with_centering=False, with_scaling=False),
        MaxAbsScaler(),
    ],
)
def test_scalers_with_steps_switched_off(scaler, reloaded):
    assert_same(scaler.fit(X.astype(np.float32)).transform(X), reloaded(scaler).transform(X))


def test_a_pipeline_forgets_its_folder_of_pickles(reloaded):
    assert reloaded(make_pipeline(SVC(), memory="cache")).memory is None


def test_metadata(tmp_path):
    mercer.save(SVC(), path := tmp_path / "model", {"target": "é", "scores": np.array([0.5, np.nan]), "n": np.int8(3)})
    assert mercer.io.read_metadata(path) == {"target": "é", "scores": [0.5, None], "n": 3}
    with pytest.raises(ValueError, match=r"metadata.*set"):
        mercer.save(SVC(), path, {"tags": {1}})
    mercer.save(SVC(), path)
    assert mercer.io.read_metadata(path) == {}


class Mine(kernels.RBF):
    pass


def cyclic():
    model = mercer.TunedSVC()
    return model.set_params(preprocessor=model)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (SVC(kernel=lambda A, B: A @ B.T), r"SVC\.kernel, which is the function <lambda>"),
        (SVC(kernel=kernels.Linear() + Mine()), r"SVC\.kernel\.k2, .*Mine"),
        (kernels.RBF().weighted(len), "Weighted"),
        (mercer.TunedSVC(scoring=lambda *args: 0), r"TunedSVC\.scoring"),
        (mercer.TunedSVC(cv=splitters.KFold().split(X)), r"TunedSVC\.cv"),
        (make_pipeline(PCA(), SVC()), r"Pipeline\.steps\[0\]\[1\], .*sklearn.*PCA"),
        (type("SVC", (SVC,), {})(), "class"),
        (cyclic(), "contains itself"),
        ([SVC()], "not a list"),
        ("model.mercer", "model comes first"),
    ],
    ids=range(10),
)
def test_code_is_refused_before_anything_is_written(model, named, tmp_path):
    with pytest.raises(ValueError, match=named):
        mercer.save(model, tmp_path / "no such folder" / "model")


def test_the_deepest_kernel_that_saves_also_loads(reloaded):
    kernel = sum(kernels.Linear() for _ in range(195))
    assert isinstance(reloaded(kernel), type(kernel))


def test_loading_imports_little_and_a_killed_save_leaves_the_old_file(tmp_path):
    mercer.save(SVC(C=7), path := tmp_path / "model")
    command = [sys.executable, "-c", KILLED_AFTER_LOADING, FIXTURES / "format-1" / "svc.mercer", path]
    assert subprocess.run(command, timeout=60).returncode == 9
    assert mercer.load(path).C == 7
