"""The forms of model and data that diagnose takes, and the forms of its report."""

import dataclasses
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import blobs, rbf, real_file

from mercer import SVC, SVR, GaussianProcessRegressor, KernelRidge, LinearSVC, Nystroem, OneClassSVM
from mercer.diagnostics import diagnose, explain
from mercer.kernels import RBF, Substring, White

X, y = blobs(240, k=3)
# Unscaled, shifted, and with ten training rows among the validation rows.
X = X * [1, 1, 500]
X_valid = np.vstack([X[:10], X[10:] + np.array([4, 0, 0])])
PLANTED = {"unscaled-features", "duplicates-across-split", "shifted-validation"}


@pytest.mark.parametrize("form", [sp.csr_matrix, sp.coo_array, pd.DataFrame, np.ndarray.tolist, np.float32])
def test_every_form_of_input_gives_the_same_findings(form):
    wanted = diagnose(SVC().fit(X, y), X, y, X_valid, y)
    assert set(wanted.codes) >= PLANTED
    assert diagnose(SVC().fit(form(X), y), form(X), list(y), form(X_valid), pd.Series(y)).codes == wanted.codes


def test_dense_training_and_sparse_validation_rows():
    assert set(diagnose(SVC().fit(X, y), X, y, sp.csr_array(X_valid), y).codes) >= PLANTED


def test_a_search_over_a_pipeline_on_a_mixed_frame():
    frame = pd.DataFrame(X, columns=["a", "b", "pay"], index=np.arange(240)[::-1]).assign(town=["p", "q"] * 120)
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    labels = pd.Series(["x", "y", "z"], dtype="category").iloc[y]
    search = GridSearchCV(make_pipeline(encoder, SVC()), {"svc__C": [1, 2]}, cv=2).fit(frame, labels)
    diagnosis = diagnose(search, frame, labels, frame, labels)
    assert diagnosis["unscaled-features"].measured["widest"] == "remainder__pay"
    assert diagnosis["duplicates-across-split"].measured["share"] == 1


@pytest.mark.parametrize(
    ("gamma", "codes"), [(0.3, set()), (300, {"gram-near-identity"}), (1e-6, {"gram-near-constant"})]
)
def test_a_precomputed_kernel(gamma, codes):
    (A, a), (B, b) = blobs(200), blobs(150, seed=1)
    K, K_valid = rbf(A, A, gamma), rbf(B, A, gamma)
    model = SVC(kernel="precomputed").fit(K, a)
    found = set(diagnose(model, K, a, K_valid, b).codes)
    assert found >= codes if codes else not found
    assert "duplicates-across-split" not in found
    with pytest.raises(ValueError, match="square matrix"):
        diagnose(model, K_valid, b)


@pytest.mark.parametrize("gamma", [0.3, 300])
def test_ridge_and_gaussian_processes(gamma):
    A, B = np.random.default_rng(0).normal(size=(2, 150, 3))
    process = GaussianProcessRegressor(kernel=RBF(gamma=gamma) + White(0.1), optimizer=None)
    for model in (KernelRidge(kernel="rbf", gamma=gamma, alpha=0.1), process):
        diagnosis = diagnose(model.fit(A, A[:, :2] ** 2), A, A[:, :2] ** 2, B, B[:, :2] ** 2)
        assert diagnosis.codes == ([] if gamma < 1 else ["gram-near-identity", "overfit", "no-gain-over-constant"])


def test_a_feature_map_counts_as_the_model_s_kernel():
    model = make_pipeline(Nystroem(gamma=1e3, n_components=20, random_state=0), LinearSVC()).fit(X, y)
    assert diagnose(model, X, y).codes == ["unscaled-features", "gram-near-identity"]


def test_strings():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abc" if label else "bcd"), 12)) for label in np.arange(120) % 2]
    labels = np.arange(120) % 2
    model = SVC(kernel=Substring()).fit(words[:80], labels[:80])
    diagnosis = diagnose(model, words[:80], labels[:80], words[70:], labels[70:])
    assert diagnosis["duplicates-across-split"].rows == tuple(range(10))
    assert explain(model, words, labels, row=0).method == "none"


def test_another_library_s_model_with_missing_values():
    holed = np.where(np.arange(240)[:, None] % 7, X, np.nan)
    model = HistGradientBoostingClassifier(max_iter=3).fit(holed, y)
    assert "unscaled-features" not in diagnose(model, holed, y, holed[::-1] + 1e-3, y[::-1])


def test_degenerate_data():
    same, model = np.ones((60, 2)), SVC()
    assert "no-gain-over-constant" in diagnose(model.fit(same, y[:60]), same, y[:60], same, y[:60])
    json.dumps(diagnose(SVR().fit(X, 0 * y), X, 0 * y, X_valid, 0 * y).to_dict(), allow_nan=False)
    assert diagnose(model.fit(X[:3], y[:3]), X[:3], y[:3], X[:1], y[:1]).limits
    assert diagnose(model.fit(X, y % 2), X, y % 2, X_valid, y).scores["validation"] < 2 / 3


def test_a_large_input_is_sampled():
    (A, a), (B, b) = blobs(100_000), blobs(50_000, seed=1)
    B[:5000] = A[-5000:]
    model = SVC().fit(A[:200], a[:200])
    tracemalloc.start()
    diagnosis = diagnose(model, A, a, B, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 2**20
    assert diagnosis["duplicates-across-split"].measured["share"] == pytest.approx(0.1, abs=0.01)
    assert "20,000 of the 100,000" in diagnosis.limits[0]


def test_the_report_in_a_terminal_a_notebook_and_json():
    frame = pd.DataFrame(X, columns=["a", "b", "<script>\x1b[2J"])
    model = SVC().fit(frame, y)
    for report in (diagnose(model, frame, y), explain(model, frame, y, row=0)):
        assert "\x1b" not in repr(report)
        assert max(map(len, repr(report).splitlines())) <= 100
        assert "<script>" not in report._repr_html_()
        assert "&lt;script&gt;" in report._repr_html_()
        assert json.loads(json.dumps(report.to_dict(), allow_nan=False)) == report.to_dict()
    diagnosis = diagnose(model, frame, y)
    assert diagnosis == diagnose(model, frame, y)
    assert "warning: unscaled-features" in repr(diagnosis)
    with pytest.raises(dataclasses.FrozenInstanceError):
        diagnosis.findings[0].code = "other"


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda model: diagnose(SVC(), X, y), NotFittedError, "not fitted"),
        (lambda model: diagnose(StandardScaler().fit(X), X), TypeError, "needs a classifier"),
        (lambda model: diagnose(model, X), ValueError, "needs targets"),
        (lambda model: diagnose(model, X, y[1:]), ValueError, "y has 239"),
        (lambda model: diagnose(model, X, y + 5), ValueError, "model's classes"),
        (lambda model: diagnose(model, X, y, y_valid=y), ValueError, "without X_valid"),
        (lambda model: diagnose(model, X, y, X, y, prevalence=0.1), ValueError, "must be a dict"),
        (lambda model: diagnose(model, X, y, X, y, prevalence={0: 1}), ValueError, "share above 0"),
        (lambda model: diagnose(model, X, y, feature_names=["a"]), ValueError, "3 columns"),
        (lambda model: diagnose(OneClassSVM().fit(X), X, y), ValueError, "-1 for an outlier"),
        (lambda model: explain(model, X, row=240), ValueError, "among the 240 rows"),
        (lambda model: explain(model, X, top=0), ValueError, "at least 1"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(SVC().fit(X, y))


@pytest.mark.parametrize("name", ["magic", "phoneme", "cod_rna", "pendigits", "kin8nm", "power_plant"])
def test_no_false_alarm_on_a_tuned_model(name):
    data = np.load(real_file(f"{name}.npz"))
    rows = np.random.default_rng(0).permutation(len(data["y"]))[:1600]
    A, a = data["X"][rows].astype(float), data["y"][rows]
    model, a = (SVR(), (a - a.mean()) / a.std()) if name in ("kin8nm", "power_plant") else (SVC(), a)
    grid = {"C": [1, 10, 100], "gamma": np.array([0.1, 0.5, 2]) / A.shape[1]}
    tuned = make_pipeline(StandardScaler(), GridSearchCV(model, grid, cv=3)).fit(A[:1000], a[:1000])
    diagnosis = diagnose(tuned, A[:1000], a[:1000], A[1000:], a[1000:])
    assert diagnosis.ok, diagnosis
    assert not explain(tuned, A[1000:1200], a[1000:1200]).leaks
