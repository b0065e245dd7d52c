import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import blobs, rbf

from mercer import (
    SVC,
    SVR,
    ApproxSVC,
    GaussianProcessRegressor,
    KernelRidge,
    LinearSVC,
    Nystroem,
    OneClassSVM,
    RBFSampler,
    StreamingSVC,
)
from mercer.diagnostics import explain

X = np.random.default_rng(0).normal(size=(300, 4))
target = 2 * X[:, 2] + X[:, 0] ** 2
y = (target > 1).astype(int)


def names(explanation, label=None):
    return [feature.name for feature in explanation.features if feature.label == label]


@pytest.mark.parametrize("topics", [2, 3])
@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_the_top_words_of_a_text_model(topics, multiclass):
    words = ["goal", "vote", "rain"][:topics] * 20
    texts = [f"the {word} of day{k % 7}" for k, word in enumerate(words)]
    model = make_pipeline(TfidfVectorizer(), SVC(kernel="linear", multiclass=multiclass)).fit(texts, words)
    assert [(each.label, each.name) for each in explain(model, texts, top=1).features] == sorted(
        (word, word) for word in words[:topics]
    )


def test_weights_rank_by_their_effect_not_their_units():
    scaled = X * [1, 0.1, 10, 1]
    model = SVR(kernel="linear").fit(scaled, 3 * X[:, 2] - X[:, 1])
    first, second = explain(model, scaled, feature_names="abcd").features[:2]
    assert (first.name, second.name) == ("c", "b")
    assert [first.value, second.value] == pytest.approx(model.coef_[0, [2, 1]])


def test_a_linear_kernel_ridge_has_weights_for_each_target():
    features = explain(KernelRidge(alpha=1e-6).fit(X, X[:, [3, 1]] * [2, -5]), X, top=1).features
    assert [(each.label, each.name) for each in features] == [("target 0", "x3"), ("target 1", "x1")]
    assert [each.value for each in features] == pytest.approx([2, -5])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize(("model", "truth", "scoring"), [(SVC(), y, "balanced_accuracy"), (SVR(), target, "r2")])
def test_permutation_importance_agrees_with_scikit_learn(form, model, truth, scoring):
    wanted = permutation_importance(model.fit(X, truth), X, truth, scoring=scoring, random_state=0).importances_mean
    found = {each.name: each.value for each in explain(model, form(X), truth, feature_names="abcd").features}
    assert [found[name] for name in "abcd"] == pytest.approx(wanted, rel=0.15, abs=0.03)


def test_a_mixed_frame_is_explained_by_its_own_columns_and_left_unchanged():
    frame = pd.DataFrame({"age": X[:, 2], "noise": X[:, 1], "town": pd.Categorical(np.where(X[:, 3] > 0, "p", "q"))})
    labels, before = (X[:, 2] > 0) ^ (X[:, 3] > 0), frame.copy()
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder=StandardScaler())
    explanation = explain(make_pipeline(encoder, SVC()).fit(frame, labels), frame, labels, row=3)
    assert names(explanation)[2] == "noise"
    assert frame.equals(before)


def test_many_features_are_screened():
    wide = np.hstack([np.random.default_rng(1).normal(0, 0.1, (100, 100)), X[:100]])
    assert names(explain(SVC().fit(wide, y[:100]), wide, y[:100]))[0] == "x102"


def test_without_targets_the_output_is_watched():
    uneven = X * [1, 1, 0.01, 0.01]
    explanation = explain(OneClassSVM().fit(uneven), uneven)
    assert explanation.method == "sensitivity"
    assert set(names(explanation)[:2]) == {"x0", "x1"}


@pytest.mark.parametrize("precomputed", [False, True])
def test_the_support_vectors_behind_a_prediction(precomputed):
    K = rbf(X, X, 0.5)
    samples = K if precomputed else X
    model = SVC(kernel="precomputed" if precomputed else "rbf", gamma=0.5).fit(samples, y)
    found = explain(model, samples, row=7, top=3).prediction
    parts = model.dual_coef_[0] * K[7, model.support_] * (1 if found.predicted else -1)
    largest = np.argsort(-np.abs(parts))[:3]
    assert [term.row for term in found.terms] == list(model.support_[largest])
    assert [term.value for term in found.terms] == pytest.approx(parts[largest])
    assert [term.label for term in found.terms] == list(y[model.support_[largest]])
    assert found.output == pytest.approx(abs(model.decision_function(samples[[7]])[0]))
    assert found.output == pytest.approx(sum(term.value for term in found.terms) + found.rest + found.intercept)


@pytest.mark.parametrize("model", [SVC(decision_function_shape="ovo"), SVC(multiclass="ovr"), LogisticRegression()])
def test_among_several_classes_the_closest_contest_is_shown(model):
    A, a = blobs(90, k=3)
    scores = model.fit(A, a).decision_function(A)
    for row in range(3):
        found = explain(model, A, row=row).prediction
        own, rival = found.predicted, found.rival
        if getattr(model, "multiclass", None) == "ovo":
            assert found.output == pytest.approx(scores[row, own + rival - 1] * np.sign(rival - own))
        else:
            assert found.output == pytest.approx(np.diff(np.sort(scores[row]))[-1])


def test_a_regressor_s_terms_add_up_to_its_prediction():
    process = GaussianProcessRegressor(alpha=0.1, normalize_y=True, optimizer=None)
    for model in (SVR(), SVR(epsilon=100), KernelRidge(kernel="rbf", fit_intercept=True), process):
        model.fit(X, target)
        assert explain(model, X[:1], row=0).prediction.output == pytest.approx(model.predict(X[:1])[0])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("model", "truth"), [(SVC(), y), (SVR(), target)])
def test_a_leak_is_flagged(form, model, truth):
    leaky = form(np.column_stack([X, np.exp(truth / 4)]))
    assert [leak.measured["feature"] for leak in explain(model.fit(leaky, truth), leaky, truth).leaks] == ["x4"]
    assert not explain(model.fit(X, truth), X, truth).leaks


def test_a_text_column_leaks_and_sorted_rows_do_not():
    order = y.argsort()
    frame = pd.DataFrame({"x": X[order, 0], "same": 1, "outcome": np.array(["stayed", "left"])[y[order]]})
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["outcome"]), remainder="passthrough"), SVC())
    (leak,) = explain(model.fit(frame, y[order]), frame, y[order]).leaks
    assert (leak.code, leak.measured) == ("likely-leak", {"feature": "outcome", "skill": 1})


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (LinearSVC(), "weights"),
        (StreamingSVC(), "weights"),
        (ApproxSVC(n_components=30), "permutation"),
        (make_pipeline(Nystroem(n_components=30, random_state=0), LinearSVC()), "permutation"),
    ],
)
def test_linear_and_approximate_models(model, method):
    explanation = explain(model.fit(X, y), X, y, row=0)
    assert explanation.method == method
    assert max(explanation.features, key=lambda feature: abs(feature.value)).name == "x2"
    assert explanation.prediction.output == pytest.approx(abs(model.decision_function(X[:1])[0]))


def test_the_weights_of_a_hidden_feature_map_are_not_the_features():
    model = StreamingSVC(feature_map=RBFSampler(gamma=0.2, random_state=0)).fit(X, y)
    assert names(explain(model, X, y))[0] == "x2"
    with pytest.raises(TypeError, match="feature map"):
        explain(model, X, row=0)
