import numpy as np
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose
from support import blobs, passes_estimator_checks

from mercer import KernelPCA


def test_estimator_checks():
    assert passes_estimator_checks(KernelPCA())


@pytest.mark.parametrize("n", [100, 900])
@pytest.mark.parametrize(("kernel", "d"), [("rbf", 3), ("poly", 3), ("cosine", 9), ("rbf", 200)])
def test_matches_scikit_learn(kernel, d, n):
    X, T = blobs(n, 3, d)[0], blobs(50, 3, d, seed=1)[0]
    ours = KernelPCA(6, kernel=kernel)
    theirs = sklearn.decomposition.KernelPCA(6, kernel=kernel, eigen_solver="dense")
    assert_allclose(ours.fit_transform(X), theirs.fit_transform(X), atol=1e-5)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=1e-10)
    assert_allclose(ours.transform(T), theirs.transform(T), atol=1e-5)
    assert_allclose(ours.transform(T[:1]), ours.transform(T)[:1], atol=1e-12)


def test_three_points_on_a_line():
    X, model = [[0, 0], [1, 1], [2, 2]], KernelPCA(3)
    wanted = np.outer([np.sqrt(2), 0, -np.sqrt(2)], [1, 0, 0])
    assert_allclose(model.fit_transform(X), wanted, atol=1e-12)
    assert_allclose(model.transform(X), wanted, atol=1e-12)
    assert_allclose(model.eigenvalues_, [4, 0, 0])


@pytest.mark.parametrize("X", [blobs(900)[0], np.ones((900, 3))])
def test_more_components_than_the_rank(X):
    model = KernelPCA(6).fit(X)
    assert_allclose(model.eigenvalues_, np.r_[np.linalg.svd(X - X.mean(axis=0))[1] ** 2, 0, 0, 0])
    assert not model.transform(X)[:, 3:].any()


@pytest.mark.parametrize("n_components", [None, 1])
def test_indefinite_kernel_is_refused(n_components):
    with pytest.raises(ValueError, match="indefinite"):
        KernelPCA(n_components, kernel="precomputed").fit([[0, 1], [1, 0]])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_inverse_transform_restores_the_mean(kernel):
    X = blobs(200)[0] + 100
    model = KernelPCA(12, kernel=kernel, gamma=0.02, alpha=1e-6, fit_inverse_transform=True)
    assert_allclose(model.inverse_transform(model.fit_transform(X)), X, atol=0.05)


def test_full_decomposition_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match="GB of memory"):
        KernelPCA().fit(np.ones((2_000_000, 1)))
