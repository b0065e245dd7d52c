"""Values that can be worked out by hand, and figures that have been published."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_svmlight_files, make_moons
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from support import LINE, LINE_LABELS, blobs, rbf, real_file

from mercer import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mercer.diagnostics import certificate

XOR, XOR_LABELS = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), [0, 0, 1, 1]


@pytest.mark.parametrize("C", [10, np.inf])
@pytest.mark.parametrize("stretch", [1, 10])
def test_four_points_on_a_line(C, stretch):
    model = SVC(kernel="linear", C=C, tol=1e-10).fit(LINE * stretch, LINE_LABELS)
    proof = certificate(model, LINE * stretch, LINE_LABELS)
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [1 / stretch, 0], atol=1e-7)
    assert_allclose(proof.multiplier * stretch**2, [0, 0.5, 0.5, 0], atol=1e-7)
    assert_allclose([proof.margin_width, proof.gap, proof.radius_to_margin], [2 * stretch, 0, 2], atol=1e-7)


@pytest.mark.parametrize("C", [1e6, np.inf])
def test_support_vectors_of_separable_data_are_on_the_margin(C):
    X, y = np.array([[1, 2], [2, 3], [3, 3], [1, 0], [2, 1], [0, 1]]), np.array([1, 1, 1, -1, -1, -1])
    model = SVC(kernel="linear", C=C).fit(X, y)
    assert_allclose((y * model.decision_function(X))[model.support_], 1, atol=1e-7)


def test_xor_needs_a_kernel():
    assert SVC(gamma=5).fit(XOR, XOR_LABELS).score(XOR, XOR_LABELS) == 1
    assert SVC(gamma=5, C=np.inf).fit(XOR, XOR_LABELS).score(XOR, XOR_LABELS) == 1
    with pytest.raises(ValueError, match="not separable"):
        SVC(kernel="linear", C=np.inf).fit(XOR, XOR_LABELS)


@pytest.mark.parametrize("n", [60, 3000])
def test_overlapping_classes_have_no_hard_margin(n):
    with pytest.raises(ValueError, match="not separable"):
        SVC(kernel="linear", C=np.inf).fit(*blobs(n))


def test_hard_margin_is_the_limit_of_large_C():
    X, y = blobs(400, k=3)
    hard, soft = SVC(C=np.inf, gamma=3, tol=1e-6).fit(X, y), SVC(C=1e9, gamma=3, tol=1e-6).fit(X, y)
    assert hard.score(X, y) == 1
    assert_allclose(hard.decision_function(X + 0.1), soft.decision_function(X + 0.1), atol=1e-3)
    assert certificate(hard, X, y).holds


def test_multipliers_match_regimes():
    X, y = blobs(150)
    model = SVC(C=2).fit(X, y)
    alpha, margin = np.zeros(len(y)), (2 * y - 1) * model.decision_function(X)
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    assert margin[alpha == 0].min() >= 1 - 1e-9
    assert_allclose(margin[(alpha > 0) & (alpha < 2)], 1)
    assert margin[alpha == 2].max() <= 1 + 1e-9
    assert_array_equal(model.predict(X) != y, 1 - margin > 1)


def test_intercept_without_free_support_vectors_is_the_middle_of_its_interval():
    X, y = np.array([[-5.0], [-1], [1], [2]]), LINE_LABELS
    model = SVC(kernel="linear", C=0.01).fit(X, y)
    assert_array_equal(np.abs(model.dual_coef_), 0.01)
    assert_allclose(model.intercept_, ((1 - 0.09 * 2) + (-1 + 0.09 * 5)) / 2)


def test_one_point_under_both_labels():
    model = SVC(C=3).fit([[1.0], [1.0]], [0, 1])
    assert_array_equal(model.dual_coef_, [[-3, 3]])
    assert_allclose(model.decision_function([[1.0]]), 0, atol=1e-12)


def test_equivalent_problems_give_one_model():
    X, y = blobs()
    model, K = SVC(C=2, gamma=0.3).fit(X, y), rbf(X, X, 0.3)
    wanted = model.decision_function(X)
    assert_allclose(SVC(C=1, gamma=0.3).fit(np.tile(X, (2, 1)), np.tile(y, 2)).decision_function(X), wanted, atol=1e-8)
    assert_allclose(SVC(C=2 / 7, kernel="precomputed").fit(7 * K, y).decision_function(7 * K), wanted, atol=1e-8)
    only_support = SVC(C=2, gamma=0.3).fit(model.support_vectors_, y[model.support_])
    assert_allclose(only_support.decision_function(X), wanted, atol=1e-8)


def test_linear_regression_stays_in_its_tube():
    model = SVR(kernel="linear", C=10, epsilon=0.1).fit(LINE, LINE[:, 0])
    assert np.abs(model.predict(LINE) - LINE[:, 0]).max() <= 0.1001


@pytest.mark.parametrize("nu", [0.55, 0.7, 0.9])
@pytest.mark.parametrize("kind", [NuSVC, NuSVR, OneClassSVM])
def test_nu_lies_between_margin_errors_and_support_vectors(kind, nu):
    X, y = blobs(300)
    y = y + X[:, 0] if kind is NuSVR else y
    model = kind(nu=nu).fit(X, y)
    assert np.mean(certificate(model, X, y).slack > 2e-3) <= nu <= len(model.support_) / len(y)


def test_tuned_on_moons():
    X, y = make_moons(360, noise=0.18, random_state=7)
    X, T, y, truth = train_test_split(X, y, stratify=y, random_state=11)
    grid = {"svc__C": [0.1, 1, 10], "svc__gamma": [0.1, 1, 10]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=3, scoring="roc_auc").fit(X, y)
    assert np.mean(search.predict(T) == truth) > 0.85


@pytest.mark.parametrize(
    ("name", "percent", "tuned"),
    [
        ("svmguide1", [66.925, 96.15, 96.875], {"C": 2, "gamma": 2}),
        ("svmguide3", [2.439, 12.195, 87.805], {"C": 128, "gamma": 0.125}),
    ],
)
def test_figures_of_the_practical_guide(name, percent, tuned):
    X, y, T, truth = load_svmlight_files([real_file(f"files/{name}"), real_file(f"files/{name}.t")])
    X, T = X.toarray()[:, :21], T.toarray()[:, :21]
    scaled = [make_pipeline(MinMaxScaler((-1, 1)), model) for model in (SVC(gamma="auto"), SVC(**tuned))]
    right = [np.sum(model.fit(X, y).predict(T) == truth) for model in (SVC(gamma="auto"), *scaled)]
    assert_allclose(right, np.array(percent) * len(truth) / 100, atol=1.001)
