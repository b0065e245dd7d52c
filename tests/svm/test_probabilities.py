import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from support import blobs

from mercer import SVC, NuSVC
from mercer._estimator.multiclass import scheme_for


@pytest.mark.parametrize("method", [True, "isotonic"])
def test_probabilities_are_near_the_true_ones(method):
    (X, y), (T, _) = blobs(3000), blobs(500, seed=1)
    model = SVC(probability=method, gamma=0.02).fit(X, y)
    assert np.abs(model.predict_proba(T)[:, 1] - expit(T.sum(axis=1) - 1.5)).mean() < 0.03
    weighted = SVC(probability=method, gamma=0.02, class_weight={0: 4}).fit(X, y)
    assert weighted.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("method", [True, "isotonic"])
def test_noise_gets_even_odds(method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2300, 20)), rng.integers(2, size=2300)
    model = SVC(probability=method, C=10).fit(X[:300], y[:300])
    assert log_loss(y[300:], model.predict_proba(X[300:])) == pytest.approx(0.693, abs=0.03)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True, class_weight={0: 3}),
        SVC(probability="isotonic", multiclass="ovr"),
        NuSVC(probability=True, nu=0.7),
    ],
)
def test_the_three_outputs_agree(model, k):
    X, y = blobs(300, k)
    weighted = model.fit(X, y).predict_proba(X) * model.class_weight_
    odds = np.log(weighted / (weighted.sum(axis=1, keepdims=True) - weighted))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_array_equal(model.predict(X), weighted.argmax(axis=1))
    assert_allclose(model.decision_function(X), odds[:, 1] if k == 2 else odds, atol=1e-6)


def test_coupling_recovers_consistent_probabilities():
    p, scheme = softmax(np.random.default_rng(0).normal(size=(5, 20)), axis=0), scheme_for(5, True)
    assert_allclose(scheme.probabilities(p[scheme.positive] / (p[scheme.positive] + p[scheme.negative])), p.T)


@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("method", [True, "isotonic"])
def test_classes_with_fewer_rows_than_folds(method, C):
    X, y = blobs()
    y[:3], X[:3] = [2, 3, 3], X[:3] + 9
    model = SVC(probability=method, C=C, gamma=1).fit(X, y)
    assert model.predict_proba(X).min() > 0
    assert model.score(X, y) > 0.7


def test_platt_parameters_follow_libsvm():
    X, y = blobs(200)
    model, raw = SVC(probability=True).fit(X, y), SVC().fit(X, y).decision_function(X)
    assert_allclose(model.predict_proba(X)[:, 0], 1 / (1 + np.exp(model.probA_ * -raw + model.probB_)))


def test_as_good_as_external_calibration():
    (X, y), (T, truth) = blobs(900, 3), blobs(3000, 3, seed=1)
    ours, theirs = SVC(probability=True).fit(X, y), CalibratedClassifierCV(SVC(), ensemble=False).fit(X, y)
    assert log_loss(truth, ours.predict_proba(T)) < log_loss(truth, theirs.predict_proba(T)) + 0.01
