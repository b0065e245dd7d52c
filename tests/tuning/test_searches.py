import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_svmlight_files
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from support import RANDOM_FOLD_CHECKS, blobs, passes_estimator_checks, rbf, real_file

from mercer import SVC, ApproxSVC, LinearSVC, TunedSVC, TunedSVR
from mercer.kernels import RBF, Linear

GRID = {"Cs": [10, 0.1, 1], "gammas": [0.01, 0.3]}
PEER_GRID = {"C": GRID["Cs"], "gamma": GRID["gammas"]}


@pytest.mark.filterwarnings("ignore:The least populated class", "ignore:R.2 score is not well-defined")
@pytest.mark.parametrize("kind", [TunedSVC, TunedSVR])
def test_estimator_checks(kind):
    assert passes_estimator_checks(kind(Cs=[1, 10], gammas=[0.1], cv=2), RANDOM_FOLD_CHECKS)


def assert_same_table(ours, theirs, atol=1e-4):
    for key in ["mean_test_score", "std_test_score", "split1_test_score"]:
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=atol)


@pytest.mark.parametrize(("k", "d", "scoring"), [(2, 3, None), (2, 3, "roc_auc"), (4, 3, "f1_macro"), (3, 150, None)])
def test_table_is_grid_searchs(k, d, scoring):
    X, y = blobs(240, k, d)
    X, weights = X / np.sqrt(d / 3), 1 + np.arange(240) % 5 / 4
    X[9], y[9] = X[200], y[200]
    ours = TunedSVC(**GRID, cv=StratifiedKFold(3), scoring=scoring, tol=1e-7, class_weight={0: 2}).fit(X, y, weights)
    base = sklearn.svm.SVC(tol=1e-7, break_ties=True, class_weight={0: 2})
    theirs = GridSearchCV(base, PEER_GRID, cv=3, scoring=scoring).fit(X, y, sample_weight=weights)
    assert_same_table(ours, theirs)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.plateau_[theirs.best_index_]


@pytest.mark.parametrize("cv", [KFold(3), TimeSeriesSplit(3)])
def test_regression_table_with_a_preprocessor(cv):
    X = blobs(200)[0] * [1, 10, 100]
    y = np.sin(X[:, 0]) + X[:, 2] / 100
    ours = TunedSVR(**GRID, cv=cv, preprocessor=StandardScaler(), tol=1e-7).fit(X, y)
    grid = {f"svr__{name}": values for name, values in PEER_GRID.items()}
    theirs = GridSearchCV(make_pipeline(StandardScaler(), sklearn.svm.SVR(tol=1e-7)), grid, cv=cv).fit(X, y)
    assert_same_table(ours, theirs)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    ("params", "model", "grid"),
    [
        ({"kernel": "linear"}, LinearSVC(), {}),
        ({"kernel": RBF() + Linear()}, SVC(kernel=RBF() + Linear()), {}),
        ({"kernel": RBF(), "gammas": [0.1, 1]}, SVC(), {"gamma": [0.1, 1]}),
        ({"kernel": "precomputed"}, SVC(kernel="precomputed"), {}),
        ({"n_components": [5, 20], "gammas": [0.3]}, ApproxSVC(gamma=0.3), {"n_components": [5, 20]}),
        ({"gammas": [0.3], "scoring": "neg_log_loss", "probability": True}, SVC(gamma=0.3, probability=True), {}),
        ({"gammas": [0.3], "scoring": lambda model, X, y: -len(model.support_)}, SVC(gamma=0.3), {}),
    ],
)
def test_other_models_and_scores(params, model, grid):
    X, y = blobs(150)
    X = rbf(X, X, 0.3) if params.get("kernel") == "precomputed" else sp.csr_array(X)
    theirs = GridSearchCV(model, {"C": [0.1, 3]} | grid, cv=3, scoring=params.get("scoring")).fit(X, y)
    assert_same_table(TunedSVC(Cs=[0.1, 3], cv=StratifiedKFold(3), **params).fit(X, y), theirs)


def test_a_fold_that_lacks_a_class():
    X, y = blobs(90, 3)
    y[:5] = 3
    theirs = GridSearchCV(SVC(tol=1e-7), PEER_GRID, cv=KFold(3)).fit(X, y)
    assert_same_table(TunedSVC(**GRID, cv=KFold(3), tol=1e-7).fit(X, y), theirs)


def test_no_validation_row_reaches_the_preprocessor():
    seen = []

    class Spy(StandardScaler):
        def fit(self, X, y=None):
            self.own_ = set(X[:, 0] // 3)
            seen.append(len(X))
            return super().fit(X)

        def transform(self, X):
            groups = set(X[:, 0] // 3)
            assert groups == self.own_ or not groups & self.own_
            return super().transform(X)

    X, y = blobs(150)
    X[:, 0] = np.arange(150)
    TunedSVC(preprocessor=Spy()).fit(X, y, groups=np.arange(150) // 3)
    assert max(seen[:-1]) < 150 == seen[-1]


def test_grid_follows_the_units_and_grows_past_an_edge():
    X = np.random.default_rng(0).uniform(size=(400, 1))
    y = np.sin(60 * X[:, 0])
    plain, scaled = TunedSVR().fit(X, y), TunedSVR().fit(X * 1e3, y * 1e-4)
    assert plain.best_score_ > 0.99
    assert len(set(plain.cv_results_["param_gamma"])) > 5
    assert_allclose(scaled.predict(X * 1e3) * 1e4, plain.predict(X), atol=0.03)


def test_an_isolated_maximum_is_rechecked():
    X, y = blobs(200)
    search = TunedSVC(Cs=[1], gammas=[0.1, 1e4, 1e5]).fit(X, y)
    assert search.plateau_.tolist() == [True, False, False]
    assert search.recheck_["params"][0] == search.best_params_ == {"C": 1, "gamma": 0.1}
    assert TunedSVC(Cs=[1, 1.01], gammas=[0.1]).fit(X, y).recheck_ is None


@pytest.mark.parametrize("probability", [False, True])
def test_threshold(probability):
    rng = np.random.default_rng(0)
    y = rng.random(12_000) < 0.12
    X, params = (
        rng.normal(size=(12_000, 2)) + 0.9 * y[:, None],
        {"Cs": [0.1], "gammas": [0.02], "class_weight": "balanced"},
    )

    def predictions(threshold):
        return (
            TunedSVC(**params, threshold=threshold, probability=probability).fit(X[:3000], y[:3000]).predict(X[3000:])
        )

    assert f1_score(y[3000:], predictions("f1")) > f1_score(y[3000:], predictions(None)) + 0.01
    ideal = 0.9 * X[3000:].sum(axis=1) - 0.81 + np.log(0.12 / 0.88) > np.log(1 / 2)
    assert np.mean(predictions({"false_positive": 1, "false_negative": 2}) == ideal) > 0.96


@pytest.mark.parametrize(("name", "tested", "validated"), [("svmguide1", 0.965, 0.96), ("svmguide3", 0.75, 0.83)])
def test_the_practical_guide_without_a_grid(name, tested, validated):
    X, y, T, truth = load_svmlight_files([real_file(f"files/{name}"), real_file(f"files/{name}.t")])
    search = TunedSVC(preprocessor=MinMaxScaler((-1, 1))).fit(X.toarray(), y)
    assert search.best_score_ >= validated
    assert search.score(T.toarray(), truth) >= tested
