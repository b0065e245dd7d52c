"""Inputs on which SVM solvers are known to fail."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from support import blobs, rbf

from mercer import SVC, SVR, NuSVC, OneClassSVM
from mercer.diagnostics import certificate


def test_two_points_far_from_the_origin():
    X = [[0, 5e4], [1, 5e4]]
    assert_allclose(SVC(kernel="linear", C=10).fit(X, [0, 1]).decision_function(X), [-1, 1], atol=1e-5)


def test_linear_kernel_on_unscaled_features():
    X, y = blobs()
    X = X * [1, 1, 1e4]
    assert certificate(SVC(kernel="linear").fit(X, y), X, y).dual == pytest.approx(31.1668, abs=1e-3)


def test_steep_polynomial_converges_or_says_to_scale():
    X, y = blobs()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(kernel="poly", degree=5, gamma=10).fit(X + 100, y)
    messages = [str(warning.message).lower() for warning in caught]
    assert any("violation" in text and "scale" in text for text in messages) or certificate(model, X + 100, y).holds


def test_overflow_names_the_kernel():
    X, y = blobs()
    with pytest.raises(ValueError, match="polynomial kernel overflows"):
        SVC(kernel="poly", degree=200, gamma=100).fit(X, y)
    with pytest.raises(ValueError, match="polynomial kernel overflows"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e200)


def test_zero_weights_remove_rows_but_keep_their_indices():
    X, y = blobs()
    weights, K = np.arange(60) >= 20, rbf(X, X, 0.5)
    model, without = SVC().fit(X, y, weights), SVC().fit(X[20:], y[20:])
    assert_array_equal(model.support_, without.support_ + 20)
    assert_array_equal(X[model.support_], model.support_vectors_)
    assert_allclose(model.decision_function(X), without.decision_function(X), atol=1e-9)
    wanted = SVC(gamma=0.5).fit(X[20:], y[20:]).decision_function(X)
    assert_allclose(SVC(kernel="precomputed").fit(K, y, weights).decision_function(K), wanted, atol=1e-9)


def test_class_of_zero_weight_is_left_out():
    X, y = blobs(k=3)
    wanted = SVC().fit(X[y > 0], y[y > 0]).predict(X)
    for model, weights in ((SVC(), y > 0), (SVC(class_weight={0: 0}), None)):
        assert_array_equal(model.fit(X, y, weights).predict(X), wanted)
        assert certificate(model, X, y, weights).holds


def test_integer_weights_are_copies():
    X, y = blobs(k=3)
    counts = np.random.default_rng(1).integers(0, 4, 60) * (1 + (y == 0))
    weighted = SVC(class_weight="balanced").fit(X, y, counts)
    repeated = SVC(class_weight="balanced").fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-9)


def test_infeasible_nu_is_refused_before_any_kernel_work():
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.2,"):
        NuSVC(nu=0.5, kernel=lambda A, B: 1 / 0).fit(blobs()[0], np.arange(60) < 6)


def test_every_row_under_both_labels_has_no_margin():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"margin .* is zero"):
        NuSVC().fit(np.tile(X, (2, 1)), np.r_[y, 1 - y])


@pytest.mark.parametrize("nu", [1e-6, 1e-3, 0.05, 0.5, 0.99, 1])
def test_one_class_keeps_its_bound(nu):
    X = np.random.default_rng(0).uniform(size=(500, 3))
    model = OneClassSVM(nu=nu).fit(X)
    assert np.mean(model.predict(X) < 0) <= nu
    assert certificate(model, X).holds


def test_votes_agree_with_scores_and_ignore_names():
    rng = np.random.default_rng(0)
    X, y, T = rng.normal(size=(150, 2)), rng.integers(5, size=150), rng.normal(size=(4000, 2))
    model, renaming = SVC().fit(X, y), np.array([3, 0, 4, 2, 1])
    assert_array_equal(model.predict(T), model.decision_function(T).argmax(axis=1))
    assert_array_equal(SVC().fit(X, renaming[y]).predict(T), renaming[model.predict(T)])


@pytest.mark.parametrize(("shift", "dtype"), [(1e4, np.float32), (1e8, np.float64)])
def test_shifted_data(shift, dtype):
    X, y = blobs(300)
    X = (X + shift).astype(dtype)
    assert SVC(gamma=0.5).fit(X, y).score(X, y) == pytest.approx(0.82, abs=0.005)


def test_huge_C():
    X, y = blobs(300)
    proof = certificate(SVC(C=1e5, gamma=0.01).fit(X, y), X, y)
    assert proof.dual == pytest.approx(13_275_285, rel=1e-6)
    assert proof.violation <= 1e-3


def test_tube_wider_than_the_data():
    X, y = blobs()
    model = SVR(epsilon=10).fit(X, y)
    assert len(model.support_) == 0
    assert_allclose(model.predict(X), 0.5)


@pytest.mark.parametrize("n", [60, 600])
@pytest.mark.parametrize(("trouble", "gamma"), [(-9999, 0.5), (1e9, 0.5), ("clusters", 0.5), (0, 1e6), (0, 1e-9)])
def test_distances_that_cancel(n, trouble, gamma):
    X, y = blobs(n)
    if trouble == "clusters":
        X[n // 2 :] += 1e4
    else:
        X[3, 1] = trouble
    K, C = rbf(X, X, gamma), 1e8 if gamma < 1e-6 else 1
    model, wanted = SVC(gamma=gamma, C=C, tol=1e-5).fit(X, y), SVC(kernel="precomputed", C=C, tol=1e-5).fit(K, y)
    assert_allclose(model.decision_function(X), wanted.decision_function(K), atol=2e-4)
    assert_array_equal(model.predict(X), model.decision_function(X) > 0)


@pytest.mark.parametrize("n", [60, 600])
def test_tolerance_below_rounding_warns(n):
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = SVC(tol=1e-16).fit(*blobs(n))
    assert model.violation_ < 1e-12


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_few_distinct_rows(storage):
    rng = np.random.default_rng(0)
    points, picks, y = rng.normal(size=(50, 3)), rng.integers(50, size=5000), rng.integers(2, size=5000)
    model = SVC().fit(storage(points[picks]), y)
    weighted = SVC().fit(np.tile(points, (2, 1)), np.arange(100) // 50, np.bincount(picks + 50 * y, minlength=100))
    assert_allclose(model.decision_function(points), weighted.decision_function(points), atol=1e-8)
    assert model.n_iter_[0] < 5000
    assert certificate(model, points[picks], y).holds


def test_nu_honours_class_weight():
    X, y = blobs()
    by_class = NuSVC(nu=0.3, gamma=1, class_weight={0: 1, 1: 3}).fit(X, y)
    assert_allclose(by_class.decision_function(X), NuSVC(nu=0.3, gamma=1).fit(X, y, 1 + 2 * y).decision_function(X))


def test_nu_probabilities_on_seven_rows():
    for seed in range(100):
        X = np.random.default_rng(seed).normal(size=(7, 2))
        model = NuSVC(probability=True, random_state=seed).fit(X, np.arange(7) < 2)
        assert np.isfinite(model.predict_log_proba(X)).all()


@pytest.mark.parametrize("cache_size", [2, 3, 5, 8, 16])
def test_a_cache_too_small_for_a_working_set_but_not_for_its_update(cache_size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4)) @ rng.normal(size=(4, 120))
    y = X[:, 0] * X[:, 1] + rng.normal(size=4000) > 0
    assert certificate(SVC(C=100, cache_size=cache_size).fit(X, y), X, y).holds


@pytest.mark.parametrize("cache_size", [0.001, 0.5, 4096, 1e6])
def test_cache_size_changes_nothing(cache_size):
    X, y = blobs(700, d=150)
    X = X / 10 + np.random.default_rng(1).normal(size=X.shape)
    wanted = SVC(tol=1e-7).fit(X, y).decision_function(X)
    assert_allclose(SVC(tol=1e-7, cache_size=cache_size).fit(X, y).decision_function(X), wanted, atol=1e-6)


def test_targets_in_tiny_units():
    X, y = blobs(400)
    y = y + X[:, 0]
    tiny = SVR(C=1e-6, epsilon=1e-7).fit(X, y * 1e-6)
    assert_allclose(tiny.predict(X) * 1e6, SVR(tol=1e-8).fit(X, y).predict(X), atol=5e-3)


def test_one_pair_without_a_margin_goes_to_the_heavier_class():
    X = blobs(20)[0]
    X, y = np.r_[X, X, X, X + 9], np.repeat([0, 1, 1, 2], 20)
    with pytest.warns(ConvergenceWarning, match="class 0 and class 1 is zero"):
        assert_array_equal(NuSVC().fit(X, y).predict(X), np.maximum(y, 1))


def test_nu_margin_with_free_support_vectors_in_one_class_only():
    X, y = np.array([[-4.0], [-3], [-2], [-1], [1], [2], [3], [4]]), np.repeat([0, 1], 4)
    weights = np.array([1, 1, 1, 1, 1.5, 1, 1, 0.5])
    assert certificate(NuSVC(kernel="linear").fit(X, y, weights), X, y, weights).holds
