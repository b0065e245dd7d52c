"""What every kernel and composite must do, against a formula for one pair at a time."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import gamma, kv

from mercer import kernels as k
from mercer.gram import Gram

D = 18
SCALES = np.linspace(1, 3, D)


@dataclass(frozen=True)
class Cauchy(k.Kernel):
    width: float = 1.0
    hyperparameters = ("width",)

    def block(self, A, B):
        A, B = (X.toarray() if sp.issparse(X) else X for X in (A, B))
        return 1 / (1 + cdist(A, B, "sqeuclidean") / self.width**2)


def gauss(x, z, g=0.2):
    return np.exp(-np.sum(g * (x - z) ** 2))


def matern(nu, scale):
    def pair(x, z):
        r = np.sqrt(2 * nu) * norm((x - z) / scale)
        return 2 ** (1 - nu) / gamma(nu) * r**nu * kv(nu, r) if r else 1.0

    return pair


def cubic(x, z):
    return (0.3 * x @ z + 2) ** 3


def row_sums(X):
    return 1 + np.ravel(X.sum(axis=1))


RBF, CUBIC = k.RBF(gamma=0.2), k.Polynomial(degree=3, gamma=0.3, coef0=2)
CASES = [
    (k.Linear(), np.dot),
    (CUBIC, cubic),
    (k.Sigmoid(gamma=0.1, coef0=0.5), lambda x, z: np.tanh(0.1 * x @ z + 0.5)),
    (k.Cosine(), lambda x, z: x @ z / (norm(x) * norm(z) or 1)),
    (k.Constant(2.5), lambda x, z: 2.5),
    (RBF, gauss),
    (k.RBF(length_scale=SCALES), lambda x, z: gauss(x, z, 0.5 / SCALES**2)),
    (k.Laplacian(gamma=0.1), lambda x, z: np.exp(-0.1 * norm(x - z, 1))),
    (k.Laplacian(gamma=SCALES / 9), lambda x, z: np.exp(-norm((x - z) * SCALES / 9, 1))),
    (k.Chi2(gamma=0.3), lambda x, z: np.exp(-0.3 * np.sum((x - z) ** 2 / np.where(x + z, x + z, 1)))),
    *((k.Matern(length_scale=SCALES, nu=nu), matern(nu, SCALES)) for nu in (0.5, 1.5, 2.5, 0.8)),
    (k.Matern(length_scale=2, nu=np.inf), lambda x, z: gauss(x, z, 1 / 8)),
    *(
        (
            k.RationalQuadratic(length_scale=2, alpha=a),
            lambda x, z, a=a: np.exp(-a * np.log1p(norm(x - z) ** 2 / 8 / a)),
        )
        for a in (0.7, 1e4)
    ),
    (
        k.Periodic(length_scale=3, periodicity=SCALES),
        lambda x, z: np.exp(-2 * norm(np.sin(np.pi * (x - z) / SCALES)) ** 2 / 9),
    ),
    (Cauchy(2.0), lambda x, z: 1 / (1 + norm(x - z) ** 2 / 4)),
    (
        0.6 * RBF.on([0, 3]) + k.Linear().on(slice(5, None)),
        lambda x, z: 0.6 * gauss(x[[0, 3]], z[[0, 3]]) + x[5:] @ z[5:],
    ),
    (RBF * CUBIC + 1, lambda x, z: gauss(x, z) * cubic(x, z) + 1),
    ((RBF + 2) ** 3, lambda x, z: (gauss(x, z) + 2) ** 3),
    ((RBF * 2).exp(), lambda x, z: np.exp(2 * gauss(x, z))),
    (CUBIC.normalized(), lambda x, z: cubic(x, z) / np.sqrt(cubic(x, x) * cubic(z, z))),
    (RBF.weighted(row_sums), lambda x, z: (1 + x.sum()) * gauss(x, z) * (1 + z.sum())),
    (Cauchy(1.0) * RBF, lambda x, z: gauss(x, z) / (1 + norm(x - z) ** 2)),
]
every_kernel = pytest.mark.parametrize(("kernel", "pair"), CASES, ids=[repr(kernel)[:40] for kernel, _ in CASES])


def samples(n, seed, density=0.3):
    rng = np.random.default_rng(seed)
    X = 2 * rng.random((n, D)) * (rng.random((n, D)) < density)
    X[1], X[2] = 0, X[3]
    return X


@every_kernel
@pytest.mark.parametrize("density", [0.2, 1])
def test_values(kernel, pair, density):
    A, B = samples(37, 0, density), samples(70, 1, density)
    wanted, square = np.array([[pair(a, b) for b in B] for a in A]), np.array([[pair(a, b) for b in A] for a in A])
    for first, second in ((A, B), (sp.csr_array(A), B), (A, sp.csc_matrix(B)), (sp.csr_matrix(A), sp.csr_array(B))):
        assert_allclose(kernel(first, second), wanted, rtol=1e-11, atol=1e-13)
    assert_allclose(kernel(A), square, rtol=1e-11, atol=1e-13)
    assert_allclose(kernel(A), kernel(A).T, rtol=1e-12, atol=1e-14)
    assert_allclose(kernel.diagonal(A), square.diagonal(), rtol=1e-11)


@every_kernel
def test_float32_stays_within_its_stated_noise(kernel, pair):
    X, everyone = samples(150, 0, 1), np.arange(150)
    gram = Gram(kernel.bind(X, 1), 1, 0)
    noise = gram.bound.noise(np.float32)
    assert np.all(
        np.abs(gram.block(everyone, everyone, gram.fastest) - kernel(X)) <= 16 * 2.0**-24 * np.outer(noise, noise)
    )


@every_kernel
@pytest.mark.parametrize("square", [True, False])
def test_gradient(kernel, pair, square):
    kernel, A = kernel + k.White(0.3), samples(20, 0, 1)
    B, W = None if square else samples(20, 1, 1), np.random.default_rng(0).normal(size=(20, 20))
    steps = 1e-5 * np.eye(len(kernel.theta))
    sides = np.array(
        [[np.sum(W * kernel.with_theta(kernel.theta + s * step)(A, B)) for s in (1, -1)] for step in steps]
    )
    wanted = (sides[:, 0] - sides[:, 1]) / 2e-5
    assert_allclose(kernel.gradient(W, A, B), wanted, rtol=1e-5, atol=1e-6 * max(1, np.abs(wanted).max()))
