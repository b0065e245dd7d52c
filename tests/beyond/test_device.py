"""The PyTorch Gram: on a GPU if there is one, and otherwise the same code on PyTorch's CPU."""

import sys
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from kernels.test_contract import every_kernel, samples
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, rbf, values

import mercer
from mercer.diagnostics import certificate
from mercer.gram import Gram
from mercer.gram.device import OnDevice
from mercer.kernels import RBF, Laplacian, Linear, Polynomial, Substring, White

pytestmark = pytest.mark.device


@pytest.fixture
def device():
    return "cuda" if pytest.importorskip("torch").cuda.is_available() else "torch:cpu"


@every_kernel
@pytest.mark.parametrize(("storage", "density"), [(np.asarray, 1), (np.asarray, 0.2), (sp.csr_array, 0.2)])
def test_contract(device, kernel, pair, storage, density):
    A, B, everyone = samples(37, 0, density), samples(70, 1, density), np.arange(37)
    placed, weights = OnDevice(kernel + White(0.5), device), np.random.default_rng(0).normal(size=(37, 2))
    K = np.array([[pair(a, b) for b in A] for a in A]) + 0.5 * np.eye(37)
    assert_allclose(placed(storage(A), storage(B)), [[pair(a, b) for b in B] for a in A], rtol=1e-11, atol=1e-13)
    gram = Gram(placed.bind(storage(A), 1), 1, 0)
    assert_allclose(gram.matmul(weights), K @ weights, rtol=1e-10, atol=1e-11)
    noise = gram.bound.noise(np.float32)
    assert np.all(np.abs(gram.block(everyone, everyone, gram.fastest) - K) <= 16 * 2.0**-24 * np.outer(noise, noise))


@pytest.mark.parametrize(("kind", "width"), [*product([RBF, Polynomial], [3, 20, 70, 1500]), (Laplacian, 20)])
def test_contract_across_tiles(device, kind, width):
    """Several tiles each way, none of them whole, with errors inside the bound that the float64 check relies on."""
    rng, kernel = np.random.default_rng(width), kind(gamma=1 / width)
    n = 1111 if device == "cuda" else 150
    X, weights = rng.normal(size=(n, width)) + 2 * rng.normal(size=(3, width))[np.arange(n) % 3], rng.normal(size=n)
    gram, K, order = Gram(OnDevice(kernel, device).bind(X, 1), 1, 0), kernel(X), rng.permutation(n)
    for real, unit in ((np.float32, 2.0**-24), (np.float64, 2.0**-48)):
        noise = gram.bound.noise(real)
        errors = gram.block(order[:70], order, real) - K[np.ix_(order[:70], order)]
        assert np.all(np.abs(errors) <= 16 * unit * np.outer(noise[order[:70]], noise[order]))
        errors = gram.matmul(weights, real) - K @ weights
        assert np.all(np.abs(errors) <= 16 * unit * noise * np.linalg.norm(weights * noise))


def test_sparse_and_dense_samples_meet(device):
    """Sparse samples are stored dense if they are full enough, so each side may be stored either way."""
    full, thin = (sp.random_array((40, 3000), density=share, format="csr", rng=0) for share in (0.05, 0.001))
    for A, B in ((full, thin), (thin, full), (thin, thin)):
        assert_allclose(OnDevice(RBF(gamma=0.05), device)(A, B), rbf(A.toarray(), B.toarray(), 0.05), rtol=1e-12)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize(("n", "kernel"), [(5000, "rbf"), (300, RBF().on([0, 1]) + Linear()), (300, "linear")])
def test_same_certified_models(device, name, n, kernel):
    X, y = blobs(n, 3)
    params = {"kernel": kernel, "tol": 1e-5} | ({"nu": 0.7} if name == "NuSVC" else {})
    ours, host = (getattr(mercer, name)(device=place, **params).fit(X, y) for place in (device, "cpu"))
    assert_allclose(values(ours, X[:500]), values(host, X[:500]), atol=2e-3)
    assert certificate(ours.set_params(device="cpu"), X, y).holds


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("KernelRidge", {"kernel": "rbf", "cache_size": 1}),
        ("KernelPCA", {"kernel": "rbf", "n_components": 3}),
        ("Nystroem", {"n_components": 20, "random_state": 0}),
        ("ApproxSVC", {"n_components": 40}),
        ("ApproxSVR", {"n_components": 40}),
        ("ApproxKernelRidge", {"n_components": 40}),
        ("TunedSVC", {"Cs": [0.1, 1], "gammas": [0.3], "cv": 2, "tol": 1e-6}),
        ("SVC", {"probability": True, "tol": 1e-7}),
    ],
)
def test_other_models(device, name, params):
    X, y = blobs(600, 3)
    models = [getattr(mercer, name)(device=place, **params).fit(X, y) for place in (device, "cpu")]
    assert_allclose(
        *(model.transform(X) if hasattr(model, "transform") else values(model, X) for model in models), atol=1e-4
    )


def test_kernels_that_live_on_the_host(device):
    X, y = blobs()
    for kernel, rows in (("precomputed", rbf(X, X, 1)), (Substring(1), ["ab" * (1 + label) + "c" for label in y])):
        assert_array_equal(
            *(mercer.SVC(kernel=kernel, device=place).fit(rows, y).predict(rows) for place in (device, "cpu"))
        )


def test_reduced_precision_is_noticed(device, monkeypatch):
    torch = sys.modules["torch"]
    bound = OnDevice(RBF(), device).bind(blobs()[0], 1)
    assert bound.allows_float32()
    monkeypatch.setattr(torch.Tensor, "__matmul__", lambda x, y: torch.mm(x.half().float(), y))
    assert not bound.allows_float32()


def test_tf32_leaves_the_model_certified(device, request):
    allow = sys.modules["torch"].set_float32_matmul_precision
    request.addfinalizer(lambda: allow("highest"))
    allow("high")
    X, y = blobs(600, 3)
    model = mercer.SVC(kernel=RBF() + Linear(), tol=1e-5, device=device).fit(X, y)
    assert_array_equal(model.predict(X), model.set_params(device="cpu").predict(X))
    assert certificate(model, X, y).holds


def test_nothing_falls_back_silently(device, monkeypatch):
    with pytest.raises(RuntimeError, match="CUDA build of PyTorch"):
        mercer.SVC(device="cuda:99").fit(*blobs())
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="device='cuda' needs PyTorch: pip install torch"):
        mercer.SVC(device="cuda").fit(*blobs())
