"""Seeded random problems, against a general QP solver, scikit-learn and the certificate."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from support import blobs, rbf, real_file, solve_qp, values

import mercer
from mercer import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mercer.diagnostics import certificate

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def random_problem(name, seed, n):
    rng = np.random.default_rng(seed)
    X, y = blobs(n, k=2 + seed % 3, d=[2, 7, 40, 150][seed % 4], seed=seed)
    X = X * (rng.random(X.shape) < (0.2 if X.shape[1] > 7 and seed % 3 else 1))
    params = {"kernel": ["rbf", "poly", "linear"][seed % 5 % 3], "coef0": 1.0, "gamma": 0.5 / X.shape[1]}
    if name in ("SVC", "SVR", "NuSVR"):
        params["C"] = 10 ** rng.uniform(-1.5, 0.7)
    if name not in ("SVC", "SVR"):
        params["nu"] = rng.uniform(0.65, 0.75) if name == "NuSVC" else rng.uniform(0.05, 0.8)
    y = y + X[:, 0] if name.endswith("SVR") else y
    return X, y, rng.uniform(0.5, 2, n) if seed % 2 else None, params


@pytest.mark.parametrize("seed", range(6))
def test_duals_match_a_general_solver(seed):
    X, y = blobs(24, seed=seed)
    K, sign, w = rbf(X, X, 0.4), 2.0 * y - 1, np.random.default_rng(seed).uniform(0.5, 2, 24)
    ones, box, target = np.ones((1, 24)), [(0, weight) for weight in w], X[:, 0] ** 2
    twins, both, budget = np.block([[K, -K], [-K, K]]), np.c_[ones, -ones], 0.4 * w.sum()
    wanted = [
        (SVC(), y, solve_qp(K * np.outer(sign, sign), ones[0], box, sign[None], 0)),
        (SVR(), target, solve_qp(twins, np.r_[target, -target] - 0.1, 2 * box, both, 0)),
        (NuSVR(nu=0.4), target, solve_qp(twins, np.r_[target, -target], 2 * box, np.r_[both, abs(both)], [0, budget])),
        (OneClassSVM(nu=0.4), None, solve_qp(K, np.zeros(24), box, ones, budget)),
    ]
    for model, targets, optimum in wanted:
        proof = certificate(model.set_params(gamma=0.4, tol=1e-9).fit(X, targets, w), X, targets, w)
        assert_allclose([proof.dual, proof.primal], -optimum, rtol=1e-6)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", NAMES)
def test_matches_scikit_learn(name, seed):
    X, y, weights, params = random_problem(name, seed, 90 if seed % 3 else 320)
    shape = {"decision_function_shape": "ovo"} if name.endswith("SVC") else {}
    storage = [np.asarray, sp.csr_matrix, sp.csc_array][seed // 2 % 3]
    ours = getattr(mercer, name)(tol=1e-7, **params, **shape).fit(storage(X), y, weights)
    theirs = getattr(sklearn.svm, name)(tol=1e-7, **params, **shape).fit(X, y, weights)
    assert certificate(ours, X, y, weights).holds
    wanted = values(theirs, X)
    assert_allclose(values(ours, X), wanted, atol=5e-4 * max(1, np.abs(wanted).max()))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", NAMES)
def test_large_problems_are_certified(name, seed):
    X, y, weights, params = random_problem(name, seed, 7000 if seed < 2 else 1500)
    assert certificate(getattr(mercer, name)(**params).fit(X, y, weights), X, y, weights).holds


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("name", NAMES)
def test_attributes_match_scikit_learn(name, k):
    X, y = blobs(80, k)
    y = y if name.endswith("SVC") else y + X[:, 0]
    ours, theirs = (getattr(home, name)(tol=1e-9).fit(X, y) for home in (mercer, sklearn.svm))
    for attribute in ["support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "shape_fit_"]:
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-3, rtol=1e-3)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-4)


@pytest.mark.parametrize("k", [2, 4])
def test_linear_weights_and_libsvm_ties(k):
    X, y = blobs(200, k)
    y, T = np.random.default_rng(0).permutation(y), blobs(3000, seed=1)[0]
    ours, theirs = SVC(C=10, break_ties=False, tol=1e-8).fit(X, y), sklearn.svm.SVC(C=10, tol=1e-8).fit(X, y)
    assert_array_equal(ours.predict(T), theirs.predict(T))
    assert not hasattr(ours, "coef_")
    X, y = blobs(100, k)
    assert_allclose(
        SVC(kernel="linear").fit(X, y).coef_, sklearn.svm.SVC(kernel="linear", tol=1e-8).fit(X, y).coef_, atol=1e-4
    )


@pytest.mark.parametrize("d", [3, 120])
def test_one_against_the_rest(d):
    X, y = blobs(500, 4, d)
    ours = SVC(multiclass="ovr", tol=1e-7).fit(X, y)
    theirs = OneVsRestClassifier(sklearn.svm.SVC(tol=1e-7)).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert certificate(ours, X, y).holds


def test_many_classes_share_their_blocks():
    X, y = blobs(1400, 14, 120)
    assert certificate(SVC(gamma=0.004).fit(X, y), X, y).holds


@pytest.mark.parametrize("seed", range(4))
def test_sigmoid_kernel_meets_its_kkt_conditions(seed):
    X, y = blobs(400, seed=seed)
    assert certificate(SVC(kernel="sigmoid", coef0=seed - 2).fit(X, y), X, y).holds


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("change", ["strength", "gamma", "weights", "rows"])
def test_warm_start_gives_the_cold_answer(name, change):
    X, y = blobs(500, 3)
    params = {"gamma": 0.3, "tol": 1e-7}
    model = getattr(mercer, name)(warm_start=True, **params).fit(
        *(part[: 450 if change == "rows" else 500] for part in (X, y))
    )
    params |= {"strength": {"C": 2} if hasattr(model, "C") else {"nu": 0.6}, "gamma": {"gamma": 0.4}}.get(change, {})
    weights = 1.0 + (np.arange(500) % 7 == 0) if change == "weights" else None
    cold = getattr(mercer, name)(**params).fit(X, y, weights)
    assert_allclose(values(model.set_params(**params).fit(X, y, weights), X), values(cold, X), atol=1e-4)
    assert np.sum(model.fit(X, y, weights).n_iter_) < np.sum(cold.n_iter_) / 2


def test_one_class_ranks_anomalies_as_scikit_learn_does():
    data = np.load(real_file("mammography.npz"))
    models = OneClassSVM(nu=0.1), sklearn.svm.OneClassSVM(nu=0.1)
    ours, theirs = (roc_auc_score(data["y"], -model.fit(data["X"]).score_samples(data["X"])) for model in models)
    assert ours == pytest.approx(theirs, abs=0.002)


def test_nu_margin_equals_the_soft_margin_at_its_C():
    X, y = blobs(300)
    model = NuSVC(tol=1e-8).fit(X, y)
    same = SVC(C=np.abs(model.dual_coef_).max(), tol=1e-8).fit(X, y)
    assert_allclose(model.decision_function(X), same.decision_function(X), atol=1e-5)
