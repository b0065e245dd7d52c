import numpy as np
import pytest
import sklearn.gaussian_process as peer
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.special import expit
from scipy.stats import norm
from sklearn.gaussian_process import kernels as gp
from support import blobs, passes_estimator_checks

from mercer import GaussianProcessClassifier, GaussianProcessRegressor, KernelRidge
from mercer.gaussian_process._laplace import mean_logistic
from mercer.kernels import RBF, Linear, Matern, Substring, White

pytestmark = pytest.mark.filterwarnings("ignore:The optimal value found")
KERNELS = [
    2 * gp.RBF([1, 2, 3]) + gp.WhiteKernel(0.1),
    gp.Matern(2, nu=2.5) * gp.ConstantKernel(3, "fixed")
    + gp.RationalQuadratic(2, 3) ** 2
    + gp.WhiteKernel(0.2, (0.01, 1)),
]


@pytest.mark.parametrize("model", [GaussianProcessRegressor(), GaussianProcessClassifier()], ids=str)
def test_estimator_checks(model):
    assert passes_estimator_checks(model)


@pytest.mark.parametrize("targets", [0, [0, 1]])
@pytest.mark.parametrize("kernel", KERNELS)
def test_regression_matches_scikit_learn(kernel, targets):
    X, T = blobs(300)[0], blobs(20, seed=2)[0]
    y = (np.sin(X) + 0.3 * blobs(300, seed=1)[0])[:, targets] * 7 + 3
    params = {"optimizer": None, "normalize_y": True, "alpha": np.linspace(0.01, 0.1, 300)}
    ours, theirs = (
        GaussianProcessRegressor(kernel, **params).fit(X, y),
        peer.GaussianProcessRegressor(kernel, **params).fit(X, y),
    )
    assert_allclose(ours.kernel_.bounds, kernel.bounds)
    for use in (
        lambda model: model.log_marginal_likelihood(kernel.theta + 0.1, True),
        lambda model: model.predict(T, return_std=True),
        lambda model: model.predict(T, return_cov=True),
    ):
        for mine, wanted in zip(use(ours), use(theirs), strict=True):
            assert_allclose(mine, wanted, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("kernel", [*KERNELS, gp.DotProduct(2) + gp.WhiteKernel()])
@pytest.mark.parametrize("name", ["GaussianProcessRegressor", "GaussianProcessClassifier"])
def test_optimum_is_no_worse_than_scikit_learns(name, kernel):
    X, y = blobs(70)
    ours, theirs = globals()[name](kernel).fit(X, y), getattr(peer, name)(kernel).fit(X, y)
    assert ours.log_marginal_likelihood_value_ >= theirs.log_marginal_likelihood_value_ - 1e-3


@pytest.mark.parametrize("k", [2, 3])
def test_classification_matches_scikit_learn(k):
    (X, y), T, kernel = blobs(280, k), blobs(50, seed=1)[0], 9 * gp.RBF([1, 2, 3])
    ours = GaussianProcessClassifier(kernel, optimizer=None).fit(X, y)
    theirs = peer.GaussianProcessClassifier(kernel, optimizer=None).fit(X, y)
    assert ours.log_marginal_likelihood_value_ == pytest.approx(theirs.log_marginal_likelihood_value_)
    assert_allclose(ours.predict_proba(T), theirs.predict_proba(T), atol=2e-3)
    assert_array_equal(ours.predict(T), theirs.predict(T))
    if k == 2:
        assert_allclose(*(model.log_marginal_likelihood(kernel.theta, True)[1] for model in (ours, theirs)), atol=1e-5)
    assert ours.set_params(multi_class="one_vs_one").fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize("spread", [1e-3, 1, 1.5, 30])
def test_mean_of_the_logistic(spread):
    wanted = quad(lambda z: expit(0.8 + spread * z) * norm.pdf(z), -9, 9, points=[0])[0]
    assert_allclose(mean_logistic(np.array([0.8]), np.array([spread**2])), wanted, atol=1e-8)


def test_length_scale_far_from_the_data():
    X = np.linspace(0, 1000, 30)[:, None]
    middles = (X[1:] + X[:-1]) / 2
    model = GaussianProcessRegressor(gp.RBF(1.0)).fit(X, np.sin(X[:, 0] / 100))
    assert np.abs(model.predict(middles) - np.sin(middles[:, 0] / 100)).max() < 0.01


def test_repeated_rows_without_noise():
    X = np.repeat(np.linspace(0, 1, 40), 3)[:, None]
    mean, std = GaussianProcessRegressor(RBF(), alpha=0).fit(X, np.sin(X[:, 0])).predict(X, return_std=True)
    assert_allclose([mean - np.sin(X[:, 0]), std], 0, atol=1e-4)


def test_mean_is_kernel_ridge_for_any_kernel():
    for kernel, X in ((RBF().on(0) * Matern() + Linear(), blobs(4)[0]), (Substring(2), ["abab", "abc", "cbc", "bab"])):
        model = GaussianProcessRegressor((kernel + White(0.5)).fixed(), alpha=0).fit(X, [1, 2, 3, 4])
        assert_allclose(model.predict(X), KernelRidge(0.5, kernel=kernel).fit(X, [1, 2, 3, 4]).predict(X))


def test_samples_have_the_predicted_moments():
    X, y = blobs(20)
    for model in (GaussianProcessRegressor(RBF()), GaussianProcessRegressor(RBF(), alpha=0.3).fit(X, y)):
        mean, covariance = model.predict(X[:4] + 0.5, return_cov=True)
        draws = model.sample_y(X[:4] + 0.5, 40_000)
        assert_allclose(draws.mean(axis=1), mean, atol=0.02)
        assert_allclose(np.cov(draws), covariance, atol=0.03)


def test_what_cannot_work_is_refused():
    with pytest.raises(ValueError, match=r"GB.*ApproxKernelRidge"):
        GaussianProcessRegressor().fit(np.ones((2_000_000, 1)), np.ones(2_000_000))
    with pytest.raises(ValueError, match="not a valid kernel on more than one feature"):
        GaussianProcessRegressor(gp.ExpSineSquared()).fit(*blobs())
