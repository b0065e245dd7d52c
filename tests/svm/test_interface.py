"""The estimator contract, every kind of input, and the errors for bad input."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_predict
from support import RANDOM_FOLD_CHECKS, blobs, passes_estimator_checks, rbf

from mercer import SVC, SVR, NuSVC, NuSVR, OneClassSVM


@pytest.mark.parametrize(
    ("model", "excused"),
    [
        (SVC(), None),
        (SVC(probability=True), RANDOM_FOLD_CHECKS),
        (NuSVC(nu=0.3), {"check_class_weight_classifiers": "its weights make nu infeasible"}),
        (SVR(), None),
        (NuSVR(), None),
        (OneClassSVM(), None),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The margin between")
def test_estimator_checks(model, excused):
    assert passes_estimator_checks(model, excused)


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


STORAGES = [np.asfortranarray, np.float32, list, sp.csr_matrix, sp.csc_array, sp.coo_array, wide_indices]


@pytest.mark.parametrize("density", [0.1, 0.9])
@pytest.mark.parametrize("storage", STORAGES)
def test_any_storage_at_fit_and_predict(storage, density):
    X, y = blobs(120, 3, 30)
    X = np.float32(X * (np.random.default_rng(1).random(X.shape) < density)).astype(float)
    plain, model = SVC().fit(X, y), SVC().fit(storage(X), y)
    for fitted, rows in ((model, X), (model, storage(X)), (plain, storage(X))):
        assert_allclose(fitted.decision_function(rows), plain.decision_function(X), atol=1e-8)


def test_read_only_input_is_left_alone(tmp_path):
    X, y = blobs(d=20)
    X[X < 1] = 0
    np.save(tmp_path / "X.npy", X)
    backwards = sp.csr_array(X[:, ::-1])
    unsorted = sp.csr_array((backwards.data, 19 - backwards.indices, backwards.indptr), shape=X.shape)
    before = unsorted.indices.copy()
    for part in (unsorted.data, unsorted.indices, unsorted.indptr):
        part.flags.writeable = False
    for rows in (unsorted, np.load(tmp_path / "X.npy", mmap_mode="r")):
        assert_allclose(SVC().fit(rows, y).decision_function(rows), SVC().fit(X, y).decision_function(X), atol=1e-9)
    assert_array_equal(unsorted.indices, before)


def test_very_wide_sparse_data_stays_sparse():
    X, y = blobs(200, d=40)
    narrow = sp.csr_array(X * (X > 1.5))
    wide = sp.csr_array((narrow.data, narrow.indices.astype(np.int64) * 2**35, narrow.indptr), shape=(200, 2**41))
    wanted = SVC(gamma=0.1).fit(narrow[:20], y[:20]).decision_function(narrow)
    assert_allclose(SVC(gamma=0.1).fit(wide[:20], y[:20]).decision_function(wide), wanted, atol=1e-9)


def test_precomputed_kernel():
    X, y = blobs(300, 3)
    K = rbf(X, X, 0.5)
    wanted = cross_val_predict(SVC(gamma=0.5, tol=1e-6), X, y)
    assert_array_equal(cross_val_predict(SVC(kernel="precomputed", tol=1e-6), K, y), wanted)
    assert_array_equal(cross_val_predict(SVC(kernel="precomputed", tol=1e-6), np.float32(K), y), wanted)
    with pytest.raises(ValueError, match=r"\(n_test, n_train\) = \(50, 250\)"):
        SVC(kernel="precomputed").fit(K[50:, 50:], y[50:]).predict(K[:50, :50])
    with pytest.raises(ValueError, match="square"):
        SVC(kernel="precomputed").fit(K[:, :9], y)
    with pytest.raises(ValueError, match="symmetric"):
        SVC(kernel="precomputed").fit(np.triu(K), y)


@pytest.mark.parametrize("cache_size", [0.001, 200])
def test_callable_kernel(cache_size):
    X, y = blobs(500, 3)
    model = SVC(kernel=lambda A, B: rbf(A, B, 0.5), tol=1e-7, cache_size=cache_size).fit(X, y)
    assert_allclose(model.decision_function(X), SVC(gamma=0.5, tol=1e-7).fit(X, y).decision_function(X), atol=1e-5)


def test_callable_kernel_on_text():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "wxy"], [0, 0, 1, 1])
    assert model.predict(["cab", "zzy"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (lambda A, B: A @ A.T[:, :1], ValueError, "a value for each pair"),
        (lambda A, B: A @ B.T * np.nan, ValueError, "NaN"),
        (lambda A, B: A @ B.T if len(A) < 40 else 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_faults_of_a_callable_kernel_reach_the_caller(kernel, error, message):
    with pytest.raises(error, match=message):
        SVC(kernel=kernel).fit(*blobs(300))


@pytest.mark.parametrize("names", [["b", "a", "c"], [True, False], [2.0, -7.0, 5.0]])
@pytest.mark.parametrize("holder", [list, np.array, pd.Series, pd.Categorical])
def test_any_labels(names, holder):
    X, y = blobs(k=len(names))
    predicted = SVC().fit(X, holder([names[label] for label in y])).predict(X)
    assert predicted.tolist() == [names[label] for label in SVC().fit(X, y).predict(X)]


def spoilt(X, value):
    X = X.copy()
    X.iloc[3, 1] = value
    return X


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"X": spoilt(X, np.nan).to_numpy()}, "NaN"),
        (lambda X, y: {"X": spoilt(X, np.inf)}, "infinity"),
        (lambda X, y: {"X": spoilt(X, 1e200)}, "overflows"),
        (lambda X, y: {"X": X[:0], "y": y[:0]}, "0 sample"),
        (lambda X, y: {"X": X["a"].to_numpy()}, "2D array"),
        (lambda X, y: {"y": y * 0}, "one class"),
        (lambda X, y: {"y": y[1:]}, "inconsistent"),
        (lambda X, y: {"y": X["a"]}, "continuous"),
        (lambda X, y: {"y": np.where(y, np.nan, 1)}, "NaN"),
        (lambda X, y: {"y": np.where(y, None, "a")}, "missing or of mixed types"),
        (lambda X, y: {"X": np.ones((1001, 1)), "y": np.arange(1001)}, "limit is 1,000"),
        (lambda X, y: {"sample_weight": y - 0.5}, "negative"),
        (lambda X, y: {"sample_weight": y + np.inf}, "infinity"),
    ],
)
def test_bad_data_leaves_a_fitted_model_usable(change, message):
    X, y = blobs()
    X = pd.DataFrame(X, columns=list("abc"))
    model = SVC().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": y} | change(X, y))
    assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize(
    "params",
    [
        {"C": 0},
        {"C": np.nan},
        {"gamma": -1},
        {"kernel": "rfb"},
        {"degree": 2.5},
        {"n_jobs": 0},
        {"class_weight": {7: 1}},
    ],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        SVC(**params).fit(*blobs())


def test_features_must_match():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match="feature names"):
        SVC().fit(frame, y).predict(frame[list("bac")])
    with pytest.raises(ValueError, match="expecting 3 features"):
        SVC().fit(X, y).predict(X[:, :2])


def test_pickle_after_use():
    X, y = blobs(k=3)
    model = SVC(probability=True).fit(X, y)
    before = model.predict_proba(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), before)
