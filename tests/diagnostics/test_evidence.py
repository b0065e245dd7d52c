import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import blobs, rbf

from mercer import SVC, SVR, NuSVC, NuSVR, OneClassSVM, losses
from mercer.diagnostics import certificate, margins


def test_certificate_against_the_formulas():
    X, y = blobs(100)
    model = SVC(C=3, gamma=0.4).fit(X, y)
    proof, coef, K = certificate(model, X, y), model.dual_coef_[0], rbf(X, X, 0.4)
    square = coef @ K[np.ix_(model.support_, model.support_)] @ coef
    slack = losses.hinge(2 * y - 1, K[:, model.support_] @ coef + model.intercept_)
    assert_allclose([proof.primal, proof.dual], [square / 2 + 3 * slack.sum(), np.abs(coef).sum() - square / 2])
    assert_allclose(proof.slack, slack, atol=1e-12)
    assert_allclose(proof.radius_to_margin**2, square * np.max(1 - 2 * K.mean(axis=1) + K.mean()))
    assert_array_equal(proof.regime == "misclassified", model.predict(X) != y)
    assert set(proof.regime[proof.multiplier == 0]) == {"outside"}
    assert set(proof.regime[(proof.multiplier > 0) & (proof.multiplier < 3)]) == {"on"}
    assert "optimal to tol=0.001" in repr(proof)


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize("attribute", ["intercept_", "dual_coef_"])
def test_certificate_catches_a_wrong_model(kind, attribute):
    X, y = blobs(100, 3)
    model = kind().fit(X, y)
    setattr(model, attribute, getattr(model, attribute) + 0.01)
    assert not certificate(model, X, y).holds


def test_certificate_wants_the_training_data():
    X, y = blobs()
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    assert certificate(model, X, y).holds
    for rows in (slice(9), slice(None, None, -1)):
        with pytest.raises(ValueError, match="training samples"):
            certificate(model, X[rows], y[rows])


def test_margins_of_a_hyperplane():
    found = margins(([3, 4], -1), [1, 1], 1)
    assert_allclose([found.functional, found.geometric], [[6], [1.2]])
    assert "0 of them on the wrong side" in repr(found)


@pytest.mark.parametrize("k", [2, 3])
def test_margins_of_a_model_are_raw(k):
    X, y = blobs(90, k)
    model = SVC(kernel="linear", probability=True).fit(X, y)
    pair, sign = y < 2, (2 * y[y < 2] - 1) * (1 if k == 2 else -1)
    wanted = margins((model.coef_[0], model.intercept_[0]), X[pair], sign)
    assert_allclose(margins(model, X, y).geometric.reshape(90, -1)[pair, 0], wanted.geometric)


def test_losses():
    assert_allclose(losses.hinge([1, 1, -1], [2, 0.25, 0.5]), [0, 0.75, 1.5])
    assert_allclose(losses.squared_hinge([1, -1], [2, 0.5]), [0, 2.25])
    assert_allclose(losses.logistic([1, -1], [0, 1000]), [np.log(2), 1000])
    assert_allclose(losses.epsilon_insensitive([0.1, 0.5], [0, 0], epsilon=0.2), [0, 0.3])
    with pytest.raises(ValueError, match="-1 or 1"):
        losses.hinge([0, 1], [0, 0])
