import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.kernel_approximation as peer
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import RANDOM_FOLD_CHECKS, blobs, passes_estimator_checks, rbf, values

from mercer import SVR, ApproxKernelRidge, ApproxSVC, ApproxSVR, LinearSVC, Nystroem, RBFSampler
from mercer.kernels import RBF, Linear, Substring


@pytest.mark.parametrize("kind", [Nystroem, RBFSampler, ApproxSVC, ApproxSVR, ApproxKernelRidge])
def test_estimator_checks(kind):
    assert passes_estimator_checks(kind(), RANDOM_FOLD_CHECKS)


@pytest.mark.parametrize("name", ["Nystroem", "RBFSampler"])
def test_same_features_as_scikit_learn(name):
    X, params = blobs(4000)[0], {"gamma": 2.0, "n_components": 80, "random_state": 3}
    assert_allclose(
        globals()[name](**params).fit_transform(X), getattr(peer, name)(**params).fit_transform(X), atol=1e-7
    )


@pytest.mark.parametrize("landmarks", ["uniform", "cholesky"])
def test_every_row_as_a_landmark_reproduces_the_kernel(landmarks):
    X = np.tile(blobs(30)[0], (2, 1))
    model = Nystroem(gamma=0.5, n_components=500, landmarks=landmarks)
    Z = model.fit_transform(X)
    assert_allclose(Z @ Z.T, rbf(X, X, 0.5), atol=1e-9)
    assert model.kernel_error(X) < 1e-9


def test_nystroem_on_any_kernel():
    X, texts = blobs()[0], ["abab", "abc", "cbc", "bab"]
    for kernel, samples, K in (("precomputed", X @ X.T, X @ X.T), (Substring(2), texts, Substring(2)(texts))):
        Z = Nystroem(kernel, n_components=10, random_state=0).fit_transform(samples)
        assert_allclose(Z @ Z.T, K, atol=1e-9)


@pytest.mark.parametrize("landmarks", ["kmeans", "cholesky"])
def test_a_rare_region_is_not_missed(landmarks):
    X = blobs(1200, d=1)[0]
    X[:15] += 50
    assert Nystroem(gamma=0.1, n_components=30, landmarks=landmarks, random_state=0).fit(X).kernel_error(X[:15]) < 0.1


def test_too_many_landmarks_are_refused_at_once():
    with pytest.raises(ValueError, match=r"500,000 landmarks needs .* GB"):
        Nystroem(n_components=500_000).fit(np.zeros((1_000_000, 1)))


def test_random_features_estimate_the_kernel():
    X = blobs(50, d=16)[0]
    errors = []
    for orthogonal in (False, True):
        maps = [
            RBFSampler(gamma=0.02, n_components=63, orthogonal=orthogonal, random_state=seed).fit(X)
            for seed in range(300)
        ]
        assert_allclose(
            np.mean([each.transform(X) @ each.transform(X).T for each in maps], axis=0), rbf(X, X, 0.02), atol=0.04
        )
        errors.append(np.mean([each.kernel_error(X) for each in maps[:30]]))
    assert errors[1] < 0.7 * errors[0]


def test_random_features_on_moons():
    X, y = make_moons(360, noise=0.18, random_state=7)
    X, T, y, truth = train_test_split(X, y, stratify=y, random_state=11)
    model = make_pipeline(StandardScaler(), RBFSampler(n_components=256, random_state=3), LinearSVC())
    grid = {"linearsvc__C": [0.1, 1, 10], "rbfsampler__gamma": [0.1, 1, 10]}
    assert np.mean(GridSearchCV(model, grid, cv=3, scoring="roc_auc").fit(X, y).predict(T) == truth) > 0.8


@pytest.mark.parametrize(
    ("n", "d", "storage"), [(20_000, 4, np.asarray), (600, 250, np.asarray), (600, 40, sp.csr_array)]
)
def test_models_are_linear_models_on_nystroem_features(n, d, storage):
    X, y = blobs(n, 3, d)
    X, weights = storage(X * (X > 1) if storage is sp.csr_array else X), 1 + np.arange(n) % 2
    params = {"kernel": RBF(gamma=1 / d) + 0.01 * Linear(), "n_components": 60, "random_state": 0}
    Z, Y = Nystroem(**params).fit_transform(X), np.column_stack([y, y**2])
    for model, head, target in ((ApproxSVC(C=2), LinearSVC(C=2), y), (ApproxKernelRidge(alpha=0.3), Ridge(0.3), Y)):
        model.set_params(tol=1e-6, **params).fit(X, target, weights)
        assert_allclose(values(model, X), values(head.fit(Z, target, weights), Z), atol=2e-3)


def test_regression_is_near_the_exact_model():
    X, noise = blobs(2000)[0], np.random.default_rng(1).standard_t(2, 2000)
    y = 1000 + np.sin(X[:, 0]) + 0.2 * noise
    assert np.abs(ApproxSVR(n_components=200).fit(X, y).predict(X) - SVR().fit(X, y).predict(X)).mean() < 0.02


def test_memory_mapped_input_and_any_number_of_threads(tmp_path):
    X, y = blobs(30_000)
    np.save(tmp_path / "X.npy", np.float32(X))
    mapped = ApproxSVC(n_components=50, n_jobs=1).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    assert_array_equal(mapped.dual_coef_, ApproxSVC(n_components=50, n_jobs=3).fit(np.float32(X), y).dual_coef_)
