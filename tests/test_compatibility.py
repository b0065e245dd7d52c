"""Less common things that programs written for scikit-learn do."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.gaussian_process
import sklearn.kernel_ridge
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import kernels as gp
from support import blobs

import mercer
from mercer import SVC, SVR, GaussianProcessRegressor, KernelRidge, LinearSVC, Nystroem


class Cauchy(gp.StationaryKernelMixin, gp.NormalizedKernelMixin, gp.Kernel):
    def __init__(self, width=1.0, width_bounds=(1e-2, 1e2)):
        self.width, self.width_bounds = width, width_bounds

    @property
    def hyperparameter_width(self):
        return gp.Hyperparameter("width", "numeric", self.width_bounds)

    def __call__(self, X, Y=None, eval_gradient=False):
        K = 1 / (1 + cdist(X, X if Y is None else Y, "sqeuclidean") / self.width)
        return (K, (K * (1 - K))[:, :, None]) if eval_gradient else K


class Noise(gp.WhiteKernel):
    pass


class Stretched(gp.RBF):
    pass


@pytest.mark.parametrize("n", [40, 270])
@pytest.mark.parametrize(
    "kernel",
    [
        Cauchy(),
        2.0 * Cauchy() + Noise(0.1),
        Stretched([1.0, 2.0]) + gp.WhiteKernel(0.1),
        gp.PairwiseKernel(metric="laplacian"),
        gp.RationalQuadratic() ** 0.5,
    ],
    ids=repr,
)
def test_kernels_without_a_counterpart_are_tuned(kernel, n):
    X, _ = blobs(n, d=2)
    y, T = np.sin(X).sum(axis=1) + 0.3 * np.cos(1e3 * X[:, 0]), X[:5] + 0.1
    ours = pickle.loads(pickle.dumps(GaussianProcessRegressor(kernel, alpha=0.01).fit(X, y)))
    tuned = kernel.clone_with_theta(ours.kernel_.theta)
    theirs = sklearn.gaussian_process.GaussianProcessRegressor(tuned, alpha=0.01, optimizer=None).fit(X, y)
    assert ours.log_marginal_likelihood_value_ > theirs.log_marginal_likelihood(kernel.theta)
    assert_allclose(ours.predict(T, return_std=True), theirs.predict(T, return_std=True), atol=1e-6)
    found, wanted = (np.hstack(model.log_marginal_likelihood(kernel.theta, True)) for model in (ours, theirs))
    assert_allclose(found, wanted, rtol=1e-4)
    assert_allclose(ours.kernel_.bounds, kernel.bounds)
    assert not len(ours.kernel_.fixed().theta)


def test_a_borrowed_kernel_works_in_an_svm():
    X, y = blobs(300)
    ours, plain = SVC(kernel=Cauchy(), tol=1e-8).fit(X, y), SVC(kernel="precomputed", tol=1e-8).fit(Cauchy()(X), y)
    assert_allclose(ours.decision_function(X), plain.decision_function(Cauchy()(X)), atol=1e-6)


def test_the_likelihood_is_a_numpy_scalar():
    for model in (GaussianProcessRegressor(alpha=0.1), mercer.GaussianProcessClassifier()):
        assert type(model.fit(*blobs(10)).log_marginal_likelihood()) is np.float64


@pytest.mark.filterwarnings("ignore:Singular matrix")
@pytest.mark.parametrize("params", [{"kernel": "additive_chi2"}, {"kernel": "poly", "degree": 2.5}])
def test_every_pairwise_kernel(params):
    X, y = blobs()
    X = np.abs(X)
    ours, theirs = (model(**params).fit(X, y) for model in (KernelRidge, sklearn.kernel_ridge.KernelRidge))
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)


def test_a_function_of_two_samples_is_called_once_for_each_pair():
    calls = []
    Nystroem(lambda x, z: calls.append(1) or x @ z, n_components=20).fit(blobs()[0])
    assert len(calls) == 20 * 21 / 2


def test_nystroem_refuses_a_gamma_that_it_would_ignore():
    with pytest.raises(ValueError, match="gamma"):
        Nystroem(mercer.kernels.RBF(), gamma=2).fit(blobs()[0])


def test_sparsify_and_densify_keep_the_decisions():
    X, y = blobs(k=3, d=20)
    model = LinearSVC("l1", C=0.1).fit(X, y)
    coef, before = model.coef_, model.decision_function(X)
    assert model.sparsify().coef_.nnz == np.count_nonzero(coef) < coef.size
    for samples in (X, sp.csr_array(X)):
        assert_allclose(model.decision_function(samples), before)
    assert_array_equal(model.densify().coef_, coef)


def test_probability_can_be_set_on_a_fitted_model():
    X, y = blobs()
    model = SVC().fit(X, y).set_params(probability=True)
    with pytest.raises(NotFittedError, match="Fit again"):
        model.predict_proba(X)
    assert StackingClassifier([("svc", model)]).fit(X, y).stack_method_ == ["predict_proba"]


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_an_infinite_C_keeps_every_target_in_the_tube(scale):
    X, _ = blobs(d=5)
    y, model = scale * np.sin(X).sum(axis=1), SVR(C=np.inf, epsilon=0.1 * scale)
    assert np.abs(model.fit(X, y).predict(X) - y).max() == pytest.approx(0.1 * scale)
    with pytest.raises(ValueError, match="finite C"):
        model.set_params(kernel="linear").fit(X, y)
