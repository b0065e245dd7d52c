"""On a real cluster of two worker processes, on loopback."""

import os
import signal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, values

from mercer import SVC, ApproxKernelRidge, ApproxSVC, ApproxSVR, KernelPCA, LinearSVC, LinearSVR, TunedSVC

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        yield client


def sorted_by_class(n=3000):
    X, y = blobs(n, 3)
    order = y.argsort(kind="stable")
    return X[order] + [0, 0, 1e3], y[order], 1.0 + np.arange(n) % 3


LANDMARKS = {"landmarks": sorted_by_class()[0][::100], "gamma": 0.3, "tol": 1e-6}


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(class_weight="balanced", tol=1e-7),
        LinearSVC(penalty="l1", tol=1e-7),
        LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1, tol=1e-7),
        ApproxSVC(class_weight={0: 2}, **LANDMARKS),
        ApproxSVR(**LANDMARKS),
        ApproxKernelRidge(**LANDMARKS),
    ],
    ids=lambda model: type(model).__name__,
)
def test_same_model_as_on_one_machine(client, model):
    X, y, weights = sorted_by_class()
    wanted = values(model.fit(X, y, weights), X)
    model.fit(da.from_array(X, chunks=(1100, 2)), da.from_array(y, chunks=700), weights)
    assert_allclose(values(model, X), wanted, atol=1e-5)


def test_frames_and_landmarks_from_every_block(client):
    X, y, _ = sorted_by_class()
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abc")).assign(label=np.array(list("xyz"))[y]), npartitions=3)
    model = ApproxSVC(n_components=30, gamma=0.3).fit(frame[list("abc")], frame["label"])
    assert {y[(landmark == X).all(axis=1)][0] for landmark in model.components_} == {0, 1, 2}
    assert_array_equal(model.predict(frame[list("abc")]).compute(), model.predict(frame[list("abc")].compute()))


def test_any_model_predicts_lazily(client):
    X, y = blobs(300, 3)
    for use in (SVC(probability=True).fit(X, y).predict_proba, SVC().fit(X, y).predict, KernelPCA(2).fit(X).transform):
        lazy = use(da.from_array(X, chunks=(128, 1)))
        assert lazy.shape == use(X).shape
        assert_allclose(lazy.compute(), use(X))


def test_what_cannot_fit_on_dask_says_what_can(client):
    X, y = map(da.from_array, blobs())
    for model in (SVC(), TunedSVC()):
        with pytest.raises(TypeError, match="ApproxSVC"):
            model.fit(X, y)
    with pytest.raises(ValueError, match="squared"):
        LinearSVC(loss="hinge").fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        LinearSVC().fit(X * np.nan, y)


@pytest.mark.parametrize("model", [SVC(probability=True), TunedSVC(Cs=[0.1, 1], gammas=[0.1, 1])], ids=str)
def test_joblib_spreads_pairs_and_searches(client, model):
    X, y = blobs(400, 5)
    wanted = model.fit(X, y).decision_function(X)
    with joblib.parallel_config(backend="dask"), get_task_stream() as tasks:
        model.fit(X, y)
    assert len(tasks.data) >= 2
    assert_allclose(model.decision_function(X), wanted, atol=1e-9)


def test_a_worker_killed_mid_fit(client, tmp_path):
    def load(block, log):
        with open(log, "a") as file:
            file.write("x")
        if Path(log).stat().st_size >= 12 and not Path(log).with_suffix(".killed").exists():
            Path(log).with_suffix(".killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    X, y, _ = sorted_by_class()
    chunks = [
        da.from_delayed(dask.delayed(load)(part, str(tmp_path / "log")), part.shape, float) for part in np.split(X, 4)
    ]
    model = ApproxSVC(**LANDMARKS).fit(da.concatenate(chunks), y)
    assert (tmp_path / "log.killed").exists()
    assert_allclose(model.decision_function(X), ApproxSVC(**LANDMARKS).fit(X, y).decision_function(X), atol=1e-5)
