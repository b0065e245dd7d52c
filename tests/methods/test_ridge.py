import numpy as np
import pytest
import sklearn.kernel_ridge
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from support import blobs, passes_estimator_checks

from mercer import KernelRidge


def problem(n, targets=2):
    X = blobs(n)[0]
    return X, np.sin(X[:, :targets]) + 0.3 * blobs(n, seed=1)[0][:, :targets] + 5, np.arange(n) % 4 / 2


def test_estimator_checks():
    assert passes_estimator_checks(KernelRidge())


@pytest.mark.parametrize("cache_size", [1000, 0.5])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian", "cosine"])
@pytest.mark.parametrize("alpha", [0.3, [0.3, 2]])
def test_matches_scikit_learn(kernel, alpha, cache_size):
    X, Y, weights = problem(500)
    ours = KernelRidge(alpha, kernel=kernel, cache_size=cache_size, tol=1e-9).fit(X, Y, weights)
    theirs = sklearn.kernel_ridge.KernelRidge(np.array(alpha) if np.ndim(alpha) else alpha, kernel=kernel).fit(
        X, Y, weights
    )
    assert (ours.n_iter_ > 1) <= (cache_size < 1)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-5)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-5)


@pytest.mark.parametrize("cache_size", [1000, 0.1])
def test_intercept_is_not_penalised(cache_size):
    X, Y, weights = problem(300)
    ours = KernelRidge(50, fit_intercept=True, cache_size=cache_size).fit(X, Y, weights)
    assert_allclose(ours.predict(X), Ridge(50).fit(X, Y, weights).predict(X), atol=1e-6)


@pytest.mark.parametrize("intercept", [False, True])
def test_leave_one_out_against_refitting(intercept):
    X, Y, _ = problem(30, 1)
    y, weights, alphas = Y[:, 0], 1 + np.arange(30) % 3, [0.01, 0.3, 10]
    model = KernelRidge(alphas, kernel="rbf", fit_intercept=intercept).fit(X, y, weights)

    def refit(alpha, left_out=None):
        return KernelRidge(alpha, kernel="rbf", fit_intercept=intercept).fit(
            X, y, weights * (np.arange(30) != left_out)
        )

    errors = [np.average([(refit(a, i).predict(X)[i] - y[i]) ** 2 for i in range(30)], weights=weights) for a in alphas]
    assert_allclose(model.loo_errors_, errors)
    assert_allclose(model.predict(X), refit(alphas[np.argmin(errors)]).predict(X))


def test_leave_one_out_past_the_memory_budget():
    X, Y, _ = problem(900)
    exact, thin = (KernelRidge([0.1, 1, 30], kernel="rbf", gamma=0.1, cache_size=size).fit(X, Y) for size in (99, 6))
    assert_allclose(thin.loo_errors_, exact.loo_errors_, rtol=1e-3)
    assert_allclose(thin.predict(X), exact.predict(X), atol=1e-4)


def test_singular_and_indefinite_systems():
    X, Y, _ = problem(300)
    assert_allclose(KernelRidge(0).fit(X, Y).predict(X), X @ np.linalg.lstsq(X, Y)[0], atol=1e-8)
    with pytest.warns(ConvergenceWarning, match="positive semi-definite"):
        KernelRidge(0.01, kernel="sigmoid", gamma=1, cache_size=0.1).fit(X, Y)


def test_function_of_two_samples():
    X, Y, _ = problem(20)
    model = KernelRidge(kernel=lambda x, z, power: (x @ z) ** power, kernel_params={"power": 2}).fit(X, Y)
    assert_allclose(model.predict(X), KernelRidge(kernel="poly", degree=2, gamma=1, coef0=0).fit(X, Y).predict(X))
