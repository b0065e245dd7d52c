import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize
from support import LINE, LINE_LABELS, RANDOM_FOLD_CHECKS, blobs, passes_estimator_checks, values

from mercer import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, RBFSampler, StreamingSVC, losses
from mercer.diagnostics import certificate
from mercer.solvers.primal.crammer_singer import crammer_singer
from mercer.solvers.primal.features import Plain
from mercer.solvers.primal.joint_descent import joint_descent
from mercer.solvers.primal.objective import Limits, Penalty

FORMS = [
    (LinearSVC, {}),
    (LinearSVC, {"loss": "hinge"}),
    (LinearSVC, {"penalty": "l1"}),
    (LinearSVC, {"multi_class": "crammer_singer"}),
    (LinearSVR, {}),
    (LinearSVR, {"epsilon": 0.2}),
    (LinearSVR, {"epsilon": 0.2, "loss": "squared_epsilon_insensitive"}),
]


def objective(model, X, y, weights=1.0):
    w, b = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
    f, full = X @ w.T + b, np.column_stack([w, np.broadcast_to(b, len(w)) / (model.intercept_scaling or np.inf)])
    if not hasattr(model, "classes_"):
        loss = losses.epsilon_insensitive(y[:, None], f, model.epsilon) ** (1 + ("squared" in model.loss))
    elif model.multi_class == "crammer_singer":
        loss = np.max(f + (y[:, None] != model.classes_) - f[np.arange(len(y)), y][:, None], axis=1, keepdims=True)
    else:
        loss = getattr(losses, model.loss)(np.where(y[:, None] == model.classes_[-len(w) :], 1, -1), f)
    size = np.abs(full).sum() if getattr(model, "penalty", "l2") == "l1" else np.sum(full**2) / 2
    return size + model.C * np.sum(loss.T * weights)


def problem(kind, n, d, storage=np.asarray):
    X, y = blobs(n, 3, d)
    X = X * (np.random.default_rng(1).random(X.shape) < min(1, 12 / d)) / 3
    return storage(X), y if kind is LinearSVC else y + X[:, 0], 1 + np.arange(n) % 3 / 2


@pytest.mark.parametrize(
    ("model", "excused"), [(LinearSVC(), None), (LinearSVR(), None), (StreamingSVC(), RANDOM_FOLD_CHECKS)], ids=str
)
def test_estimator_checks(model, excused):
    assert passes_estimator_checks(model, excused)


@pytest.mark.filterwarnings("ignore:Liblinear failed")
@pytest.mark.parametrize("intercept", [{"intercept_scaling": 2.0}, {"fit_intercept": False}])
@pytest.mark.parametrize(
    ("n", "d", "storage"),
    [(200, 5, np.asarray), (200, 30, sp.csr_array), (150, 300, np.asarray), (300, 5000, sp.csr_array)],
)
@pytest.mark.parametrize(("kind", "params"), FORMS)
def test_penalised_form_is_liblinears(kind, params, n, d, storage, intercept):
    X, y, weights = problem(kind, n, d, storage)
    weights = np.ones(n) if "multi_class" in params else weights
    ours = kind(**params, **intercept).fit(X, y, weights)
    theirs = getattr(sklearn.svm, kind.__name__)(**params, **intercept, tol=1e-7, max_iter=20_000, random_state=0)
    theirs.fit(X, y, weights)
    assert ours.coef_.shape == theirs.coef_.shape
    assert objective(ours, X, y, weights) == pytest.approx(objective(theirs, X, y, weights), rel=1e-4)


@pytest.mark.parametrize(
    ("n", "d", "storage"), [(300, 5, np.asarray), (200, 300, np.asarray), (300, 5000, sp.csr_array)]
)
def test_free_intercept_is_the_kernel_models(n, d, storage):
    X, y, weights = problem(LinearSVR, n, d, storage)
    pairs = [(LinearSVC(loss="hinge"), SVC(), y > 1.4), (LinearSVR(epsilon=0.1), SVR(), y + 100)]
    for model, exact, target in pairs:
        proof = certificate(exact.set_params(kernel="linear", tol=1e-8).fit(X, target, weights), X, target, weights)
        assert objective(model.fit(X, target, weights), X, target, weights) == pytest.approx(proof.dual, rel=1e-4)


@pytest.mark.parametrize(
    ("n", "d", "storage"), [(20_000, 6, np.asarray), (400, 200, np.asarray), (300, 4500, sp.csr_array)]
)
@pytest.mark.parametrize(("kind", "params"), FORMS)
def test_unscaled_data_converges(kind, params, n, d, storage):
    X, y, _ = problem(kind, n, d)
    X = storage(X * np.resize([1, 1e3, 0.1, 30, 1], d))
    model = kind(**params).fit(X, y)
    best = objective(model, X, y)
    for factor in (0.99, 1.01):
        model.coef_ = model.coef_ * factor
        assert objective(model, X, y) > best * (1 - 1e-4)
        model.coef_ = model.coef_ / factor


@pytest.mark.parametrize("shift", [100, 1e8])
@pytest.mark.parametrize("model", [LinearSVC(), LinearSVC(loss="hinge"), SVC(kernel="linear"), StreamingSVC()], ids=str)
def test_shifted_data(model, shift):
    X, y = blobs(200)
    wanted = model.fit(X, y).decision_function(X)
    assert_allclose(
        model.fit(X + shift, y).decision_function(X + shift), wanted, atol=0.5 if hasattr(model, "t_") else 1e-5
    )
    assert LinearSVC().fit(X + shift, y).score(X + shift, y) == 0.785


def test_textbook_hinge_without_an_intercept():
    model = LinearSVC(loss="hinge", C=0.1, fit_intercept=False, tol=1e-12).fit(LINE, LINE_LABELS)
    assert_allclose([model.coef_[0, 0], objective(model, LINE, LINE_LABELS)], [0.5, 0.225], atol=1e-7)


@pytest.mark.parametrize("k", [2, 3])
def test_class_weights_follow_scikit_learn(k):
    X, y = blobs(200, k)
    ours, theirs = (
        kind(class_weight={0: 4}, intercept_scaling=1, tol=1e-9, random_state=0).fit(X, y)
        for kind in (LinearSVC, sklearn.svm.LinearSVC)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)


def text(n, d):
    """Unit-length rows of words with Zipf frequencies, and their ten topics."""
    topics, ranks = np.arange(n) % 10, (d ** np.random.default_rng(0).random((n, 80))).astype(np.int32) - 1
    ranks[:, :13] = (ranks[:, :13] + 97 * (1 + topics[:, None])) % d
    X = sp.csr_array((np.log(ranks.ravel() + 2.0), ranks.ravel(), np.arange(n + 1, dtype=np.int32) * 80))
    X.sum_duplicates()
    return normalize(X), topics


@pytest.mark.parametrize("topic", [4, 6])
def test_l1_goes_on_when_a_rough_solve_makes_no_move(topic):
    X, topics = text(4000, 20_000)
    assert LinearSVC(penalty="l1", max_iter=60).fit(X, topics == topic).n_iter_ < 30


@pytest.mark.filterwarnings("ignore:Liblinear failed")
def test_l1_on_text_is_no_worse_than_liblinear():
    X, topics = text(2500, 5000)
    y = topics == 0
    for C in (0.3, 1, 3):
        ours, theirs = (
            kind(penalty="l1", C=C, intercept_scaling=1, random_state=0).fit(X, y)
            for kind in (LinearSVC, sklearn.svm.LinearSVC)
        )
        assert ours.n_iter_ < 100
        assert objective(ours, X, y) <= objective(theirs, X, y) * (1 + 1e-6)


@pytest.mark.parametrize(("d", "storage"), [(8, np.asarray), (40, sp.csr_array)])
def test_both_crammer_singer_solvers_agree_on_a_free_intercept(d, storage):
    X, y, weights = problem(LinearSVC, 300, d, storage)
    weights[::7] = 0
    model = LinearSVC(multi_class="crammer_singer")
    descent = joint_descent(X, y, weights, 0.0, 1e-7, 1e5)
    found = descent, crammer_singer(Plain(X), y, weights, Penalty(), Limits(1e-6, 999))
    model.fit(X, y, weights)
    values = [objective(model, X, y, weights)]
    for each in found:
        model.coef_, model.intercept_ = each.W[:, :-1], each.W[:, -1]
        values.append(objective(model, X, y, weights))
        assert each.converged
    assert_allclose(values, min(values), rtol=1e-4)


def test_probabilities():
    (X, y), (T, truth) = blobs(1000), blobs(4000, seed=1)
    ideal = 1 / (1 + np.exp(1.5 - T.sum(axis=1)))
    assert log_loss(truth, LinearSVC(probability=True).fit(X, y).predict_proba(T)) < log_loss(truth, ideal) + 0.01


@pytest.mark.parametrize("model", [SVC(C=100), NuSVC(nu=0.7), SVR(), NuSVR(), OneClassSVM()], ids=str)
@pytest.mark.parametrize("n", [500, 6000])
def test_linear_kernel_on_unscaled_data_is_certified(model, n):
    X, y = blobs(n, 3, 5)
    X = X * [1, 1e3, 0.1, 30, 1] + [0, 0, 0, 0, 50]
    assert certificate(model.set_params(kernel="linear").fit(X, y), X, y).holds
    assert np.sum(model.n_iter_) < 200 * n
    assert np.isfinite(values(model, X)).all()


def test_streaming_nears_the_exact_optimum():
    X, y = blobs(5000, d=10)
    exact, model = LinearSVC(loss="hinge", C=1 / (1e-2 * 5000)).fit(X, y), StreamingSVC(alpha=1e-2)
    best = objective(exact, X, y)
    for rows in np.tile(np.arange(5000).reshape(10, -1), (10, 1)):
        model.partial_fit(sp.csr_array(X[rows]), y[rows], classes=[0, 1])
    for fitted in (model, StreamingSVC(alpha=1e-2).fit(X, y)):
        exact.coef_, exact.intercept_ = fitted.coef_, fitted.intercept_
        assert objective(exact, X, y) < 1.02 * best
    with pytest.raises(ValueError, match="classes are"):
        model.partial_fit(X[:2], [0, 7])


def test_streaming_with_a_feature_map():
    X = blobs(6000, d=2)[0] - 0.5
    y = np.linalg.norm(X, axis=1) > 1.3
    assert StreamingSVC(feature_map=RBFSampler(gamma=0.5, random_state=0), batch_size=500).fit(X, y).score(X, y) > 0.96
