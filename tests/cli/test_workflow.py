import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from sklearn import metrics
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import blobs

from mercer.tables import TableEncoder, TableWarning
from mercer.workflow import Recipe, Trained, _evaluation, _fitting, _plan, train
from mercer.workflow._metrics import choose_metric
from mercer.workflow._problem import pose
from mercer.workflow._targets import infer_task

pytestmark = pytest.mark.filterwarnings("ignore::mercer.tables.TableWarning")


def table_of(X, y, **more):
    return pd.DataFrame(X).add_prefix("x").assign(y=y, **more)


def score(table, **options):
    return train(table, Recipe(target="y", **options)).report.evaluation.score


@pytest.mark.parametrize(
    ("values", "libsvm", "task"),
    [
        (["a", "b", "c"] * 5, False, "classification"),
        ([0.5, 1.5] * 5, False, "classification"),
        ([3, 4, 8] * 5, False, "classification"),
        ([3, 4, 8, 20, 21], False, "regression"),
        ([0.5, 1.5, 2] * 5, False, "regression"),
        (list(range(26)) * 5, False, "regression"),
        (list(range(26)) * 5, True, "classification"),
    ],
)
def test_the_task_follows_the_target(values, libsvm, task):
    assert infer_task(pd.Series(values), libsvm)[0] == task


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("f1", lambda y, p: metrics.f1_score(y, p, pos_label="a")),
        ("f1_macro", lambda y, p: metrics.f1_score(y, p, average="macro")),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
    ],
)
def test_metrics_are_scikit_learns(name, peer):
    y, predicted = np.random.default_rng(0).choice(["a", "b"], (2, 99), p=[0.3, 0.7]).astype(object)
    assert choose_metric(name, "classification", y, None)(y, predicted) == pytest.approx(peer(y, predicted))


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_the_score_is_scikit_learns_on_the_same_folds(metric):
    X, y = blobs(100)
    recipe = Recipe(target="y", C=2, gamma=0.3, metric=metric, positive="0" if metric == "roc_auc" else None)
    found = train(table_of(X, y), recipe).report.evaluation
    splits = pose(table_of(X, y), recipe).splits(np.arange(100), 5, 0)
    peer = make_pipeline(StandardScaler(), sklearn.svm.SVC(C=2, gamma=0.3))
    assert found.scores == pytest.approx(cross_val_score(peer, X, y, cv=splits, scoring=metric))
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        y, cross_val_predict(peer, X, y, cv=splits), average=None
    )
    assert [(each.precision, each.recall) for each in found.classes] == list(zip(precision, recall, strict=True))
    assert found.baseline == 0.5


def test_neither_encoder_nor_search_sees_the_rows_that_score_them(monkeypatch):
    encoded, searched, fit, search = [], [], TableEncoder.fit, _fitting.Procedure._search
    monkeypatch.setattr(TableEncoder, "fit", lambda self, X: encoded.append(set(X.index)) or fit(self, X))
    monkeypatch.setattr(
        _fitting.Procedure,
        "_search",
        lambda self, X, rows, *args, **more: searched.append(set(rows)) or search(self, X, rows, *args, **more),
    )
    train(table_of(*blobs(50)), Recipe(target="y", C=[1, 2], gamma=1))
    assert encoded[1:] == searched[:-1]
    assert sorted(row for rows in encoded[1:] for row in set(range(50)) - rows) == list(range(50))


def test_copies_and_groups_do_not_flatter_noise():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(60, 4)), (4, 1)), np.tile(rng.integers(2, size=60), 4)
    assert score(table_of(X, y, id=np.arange(240)), C=100, gamma=5) < 0.7
    visits = table_of(X + rng.normal(0, 0.01, X.shape), y, patient=np.arange(240) % 60)
    assert score(visits, C=100, gamma=5, group="patient") < 0.7 < 0.95 < score(visits, C=100, gamma=5)


def test_rows_without_a_group_are_split_freely():
    table = table_of(*blobs(50), ward=["a"] * 5 + [None] * 45)
    with pytest.warns(TableWarning, match="45 rows have no group"):
        problem = pose(table, Recipe(target="y", group="ward", columns={"ward": "drop"}))
    tests = [set(test) for _, test in problem.splits(np.arange(50), 5, 0)]
    assert all(8 <= len(test) <= 12 for test in tests)
    assert any(test >= set(range(5)) for test in tests)


def test_one_split_gives_no_spread():
    found = train(
        table_of(*blobs(40), year=np.arange(40) // 20), Recipe(target="y", time="year", C=1)
    ).report.evaluation
    assert (len(found.scores), found.spread) == (1, None)


def test_the_exact_model_is_searched_as_itself_with_a_linear_kernel(tmp_path):
    recipe = Recipe(target="y", model="exact", kernel="linear", C=[1, 2], metric="f1", folds=2)
    trained, report, search = train(table_of(*blobs(60)), recipe)
    trained.save(tmp_path / "model")
    saved = Trained.load(tmp_path / "model").model[-1]
    assert {type(each.best_estimator_).__name__ for each in (search, saved)} == {report.estimator} == {"SVC"}


def test_rows_that_must_repeat_are_split_freely():
    table = pd.DataFrame({"colour": ["red", "green", "blue"] * 20, "y": ["stop", "go", "go"] * 20})
    assert score(table, C=10) == 1


def test_dates_prompt_the_split_by_time():
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=90), "y": np.arange(90.0) ** 1.5})
    table = table.sample(frac=1, random_state=0)
    with pytest.warns(TableWarning, match="time='day'"):
        assert score(table, C=1000) > 0.9
    assert score(table, C=1000, time="day") < 0
    for past, future in pose(table, Recipe(target="y", time="day")).splits(np.arange(90), 5, 0):
        assert table.day.iloc[past].max() < table.day.iloc[future].min()


@pytest.mark.parametrize("options", [{}, {"proba": True}, {"model": "linear"}])
def test_the_metric_moves_the_threshold(tmp_path, options):
    rng = np.random.default_rng(0)
    rare = rng.random(500) < 0.1
    table = table_of(rng.normal(size=(500, 1)) + rare[:, None], np.where(rare, "fraud", "honest"))
    trained, report, _ = train(table, Recipe(target="y", C=0.1, metric="f1", folds=2, **options))
    trained.save(tmp_path / "model")
    predicted = Trained.load(tmp_path / "model").model.predict(table)
    assert report.positive == "fraud"
    assert predicted.tolist() == trained.model.predict(table).tolist()
    assert np.mean(predicted == "fraud") > 0
    if options.get("model"):
        assert metrics.f1_score(rare, predicted == "fraud") > 0.3


def test_free_text_gets_a_linear_model():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    texts = [" ".join([*rng.choice(list("abcdefghij"), 5), ("good", "bad")[k]]) for k in y]
    report = train(pd.DataFrame({"note": texts, "y": y}), Recipe(target="y", C=10)).report
    assert (report.estimator, report.evaluation.score) == ("LinearSVC", 1)


def test_a_large_table_takes_the_cheaper_ways(monkeypatch):
    monkeypatch.setattr(_plan, "MOST_EXACT_ROWS", 300)
    monkeypatch.setattr(_evaluation, "LARGE", 300)
    monkeypatch.setitem(_fitting._SEARCHED_ROWS, "approximate", 100)
    trained, report, _ = train(table_of(*blobs(600)), Recipe(target="y", C=[1, 4], gamma=0.1, components=20))
    assert not hasattr(trained.model, "predict_proba")
    assert (report.estimator, report.search.rows, report.evaluation.rows) == ("ApproxSVC", 100, 120)
    assert report.evaluation.score > 0.7


@pytest.mark.parametrize(("components", "searched"), [(20, "ApproxSVC"), (1000, "SVC")])
def test_the_exact_model_stands_in_for_many_landmarks_in_a_search(components, searched):
    recipe = Recipe(target="y", model="approximate", components=components, C=[1, 4], gamma=0.1, folds=2)
    trained, _, search = train(table_of(*blobs(60)), recipe)
    assert [type(each).__name__ for each in (search.best_estimator_, trained.model[-1])] == [searched, "ApproxSVC"]


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 1], [0, 0, 0, 0, 0, 1], [0, 0, 1, 1, 1, 2], [0.1, 0.7, 0.9]])
def test_tiny_tables_train(y):
    table = table_of(blobs(len(y))[0], y)
    assert len(train(table, Recipe(target="y", C=[1, 2], gamma=1)).trained.model.predict(table)) == len(y)
