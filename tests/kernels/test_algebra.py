from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import blobs, values

import mercer
from mercer.diagnostics import certificate
from mercer.kernels import RBF, Chi2, Laplacian, Linear, Matern, Polynomial, Sigmoid, Substring, White, check_kernel

COMPOSITE = 0.6 * RBF(gamma=0.2).on([0, 1]) * Matern() + Linear().on(2)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "KernelRidge", "KernelPCA"])
def test_every_model_gives_the_precomputed_answer(name):
    (X, y), T = blobs(300, 3), blobs(400, seed=1)[0]
    params = {"n_components": 4} if name == "KernelPCA" else {"tol": 1e-8}
    ours = getattr(mercer, name)(kernel=COMPOSITE, **params).fit(X, y)
    given = getattr(mercer, name)(kernel="precomputed", **params).fit(COMPOSITE(X), y)
    use = mercer.KernelPCA.transform if name == "KernelPCA" else values
    assert_allclose(use(ours, T), use(given, COMPOSITE(T, X)), atol=1e-5)


def test_white_noise_is_on_the_training_diagonal_only():
    X, y = blobs(300)
    X[1] = X[0]
    assert_array_equal(White(0.3)(X), 0.3 * np.eye(300))
    assert not White(0.3)(X, X).any()
    model, K = mercer.SVC(kernel=RBF() + White(0.5), tol=1e-7).fit(X, y), RBF()(X)
    wanted = mercer.SVC(kernel="precomputed", tol=1e-7).fit(K + 0.5 * np.eye(300), y).decision_function(K)
    assert_allclose(model.decision_function(X), wanted, atol=1e-5)
    assert certificate(model, X, y).holds


def test_substring_counts_shared_runs():
    texts = ["banana", "bandana", "", "ab", "ñandú banana 🍌🍌🍌🍌"]
    counts = [Counter(text[i : i + 3] for i in range(len(text) - 2)) for text in texts]
    assert_array_equal(
        Substring(3)(texts, texts[::-1]), [[sum(a[r] * b[r] for r in a) for b in counts[::-1]] for a in counts]
    )
    model = mercer.SVC(kernel=Substring(2).normalized()).fit(["acgtac", "acgtgt", "ttaatt", "taataa"], list("xxyy"))
    assert model.predict(["cgtacg", "aattaa"]).tolist() == ["x", "y"]
    with pytest.raises(ValueError, match="one string for each sample"):
        Substring()(np.ones((3, 2)))


def test_columns_by_name_with_text_among_them():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abc")).assign(word=np.where(y, "up up", "down"))
    kernel = RBF().on(["c", "a"]) + 2 * Substring(2).on("word")
    K = RBF()(X[:, [2, 0]]) + 2 * Substring(2)(frame["word"])
    assert_allclose(kernel(frame), K)
    wanted = mercer.SVC(kernel="precomputed").fit(K, y).decision_function(K)
    assert_allclose(mercer.SVC(kernel=kernel).fit(frame, y).decision_function(frame), wanted, atol=1e-8)
    with pytest.raises(ValueError, match="column 'c', but X is not a data frame"):
        mercer.SVC(kernel=kernel).fit(X, y)
    with pytest.raises(ValueError, match="does not have"):
        RBF().on(7)(X)


def test_searches_reach_hyperparameters():
    kernel = RBF(length_scale=5) + Linear()
    search = GridSearchCV(make_pipeline(mercer.SVC(kernel=kernel)), {"svc__kernel__k1__gamma": [1e4, 0.1]}).fit(
        *blobs()
    )
    assert search.best_estimator_[0].kernel == RBF(gamma=search.best_params_["svc__kernel__k1__gamma"]) + Linear()
    assert repr(kernel) == "RBF(length_scale=5) + Linear()"
    with pytest.raises(AttributeError):
        kernel.k1.gamma = 3


def test_bounds_and_fixed_hyperparameters():
    kernel = (2 * RBF()).fixed() + Matern(length_scale=[1, 2]).bounded(length_scale=(0.5, 4))
    assert_allclose(np.exp(kernel.theta), [1, 2])
    assert_allclose(np.exp(kernel.with_theta([0, 0]).bounds), [[0.5, 4], [0.5, 4]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: -2 * RBF(),
        lambda: RBF() - Linear(),
        lambda: -RBF(),
        lambda: RBF() + (-1),
        lambda: RBF() ** 0.5,
        lambda: RBF() ** -1,
        lambda: RBF() / RBF(),
        lambda: RBF(gamma=1, length_scale=1),
        lambda: Laplacian(gamma=[1, -1]),
        lambda: Laplacian(gamma=[1, 1])(np.ones((2, 3))),
        lambda: Chi2()([[-1.0]]),
        lambda: Linear().exp()([[100.0]]),
        lambda: RBF()(np.ones((2, 3)), np.ones((2, 4))),
    ],
)
def test_what_is_invalid_is_refused(make):
    with pytest.raises(ValueError, match=r"valid|must|not both|scales|Negative|overflows"):
        make()


@pytest.mark.parametrize(("degree", "coef0", "size"), [(2, 0, 6), (3, 1.5, 20), (0, 1, 1)])
def test_explicit_feature_map(degree, coef0, size):
    kernel, X = Polynomial(degree=degree, gamma=0.7, coef0=coef0), blobs()[0]
    assert kernel.features(X).shape[1] == kernel.n_features(3) == size
    assert_allclose(kernel.features(X) @ kernel.features(X).T, kernel(X), atol=1e-10)
    assert_allclose(Polynomial(degree=2, coef0=0).features([[2, 3]]), [[4, 6 * np.sqrt(2), 9]])


def test_check_kernel():
    X = blobs()[0]
    assert check_kernel(COMPOSITE, X)
    assert "no proof" in repr(check_kernel(np.float32(Linear()(X))))
    report = check_kernel(Sigmoid(), X)
    assert not report
    assert report.witness @ Sigmoid()(X) @ report.witness == pytest.approx(report.smallest_eigenvalue)
    assert not check_kernel(lambda A, B: A @ (B + 1).T, X).symmetric
