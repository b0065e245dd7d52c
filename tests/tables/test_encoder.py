import dataclasses
from io import StringIO

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from support import passes_estimator_checks, real_file

from mercer import SVC, SVR
from mercer.tables import TableEncoder, read_table

WORDS = ["late", "parcel", "great", "price", "broken", "again", "thanks", "refund", "quick", "never"]


def customers(n=100):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "n": np.arange(n) + 1,
            "CustomerId": rng.permutation(10**5)[:n],
            "ticket": [f"T{k}x" for k in range(n)],
            "age": np.where(np.arange(n) % 10, rng.integers(18, 80, n), np.nan),
            "year": 1900 + np.arange(n),
            "plan": rng.choice(["basic", "plus"], n),
            "joined": pd.date_range("2015-01-01", periods=n, freq="14D").strftime("%Y%m%d").astype(int),
            "comment": [" ".join(rng.choice(WORDS, 5)) for _ in range(n)],
            "active": rng.random(n) < 0.5,
            "same": 1,
            "nothing": np.nan,
        }
    )


def encoded(train, new=None, **parameters):
    encoder = TableEncoder(**parameters).fit(pd.DataFrame({"x": train})).set_output(transform="pandas")
    return encoder.transform(pd.DataFrame({"x": train if new is None else new})).to_dict("list")


def test_it_says_what_it_decided():
    decisions = TableEncoder().fit(customers()).decisions_
    kinds = ["drop", "drop", "drop", "number", "number", "category", "date", "text", "category", "drop", "drop"]
    assert [decision.kind for decision in decisions.values()] == kinds
    assert "identifier" in str(decisions["ticket"])
    assert "10 missing" in decisions["age"].reason


def test_every_decision_can_be_overridden():
    kinds = {"n": "number", "ticket": "category", "age": "category", "joined": "number", "plan": "text", "year": "drop"}
    encoder = TableEncoder(columns=kinds).fit(customers())
    assert {name: encoder.decisions_[name].kind for name in kinds} == kinds
    assert {"n", "ticket (other)", "age (missing)", "joined", "plan:plus"} <= set(encoder.get_feature_names_out())
    for columns, message in [({"agee": "drop"}, "Did you mean 'age'"), ({"age": "?"}, "'columns' parameter")]:
        with pytest.raises(ValueError, match=message):
            TableEncoder(columns=columns).fit(customers())
    with pytest.raises(ValueError, match="Row 0, column 'ticket', has 'T0x', but the column needs a number"):
        TableEncoder(columns={"ticket": "number"}).fit(customers())


def test_numbers_are_scaled_and_imputed():
    x = np.array([1.0, 2, 6])
    assert_allclose(encoded(x)["x"], (x - 3) / x.std())
    assert_allclose(encoded(x * 1e200)["x"], (x - 3) / x.std())
    assert_allclose(encoded(x, [1, 6, 11, None], scale="range")["x"], [-1, 1, 3, -0.6])
    assert encoded([*x, None], [None, 5], scale=None, impute="mean") == {"x": [3, 5], "x (missing)": [1, 0]}
    assert encoded([0, 0, 0, 1]) == {"x": [0, 0, 0, 1]}
    with pytest.raises(ValueError, match="Row 1, column 'x', is infinite"):
        encoded(x, [1, np.inf])


def test_rare_and_unseen_categories():
    common = ["red"] * 30 + ["blue"] * 30
    assert encoded(common, ["Red ", "pink", None]) == {"x=blue": [0, 0, 0], "x=red": [1, 0, 0]}
    assert encoded([*common, "teal", None, None], ["teal", "pink", None]) == {
        "x (missing)": [0, 0, 1],
        "x=blue": [0, 0, 0],
        "x=red": [0, 0, 0],
        "x (other)": [1, 1, 0],
    }
    assert encoded(["1", "2", "A", "B"] * 2, [2.0, None])["x=2"] == [1, 0]
    assert encoded(pd.Categorical([1, 2, 2]), [2, 1])["x=2"] == [1, 0]
    assert sp.issparse(TableEncoder().fit_transform(pd.DataFrame({"x": [f"c{k}" for k in range(300)] * 3})))


def test_dates_give_a_trend_and_their_cycles():
    days = pd.date_range("2020-01-06", periods=150, freq="7D")
    features = encoded(days, scale="range")
    assert list(features) == ["x", "x (year sin)", "x (year cos)"]
    assert_allclose(features["x"], np.linspace(-1, 1, 150), atol=1e-12)
    assert_allclose(features["x (year cos)"], np.cos(2 * np.pi * days.day_of_year / 365.25), atol=0.04)
    for form in (days.strftime("%d %b %Y"), days.strftime("%Y%m%d").astype(int), days.tz_localize("UTC"), days.date):
        assert encoded(form, days, scale="range") == encoded(days, form, scale="range") == features


def test_text_is_sparse_tf_idf_of_unit_length():
    texts = customers()[["comment"]]
    X = TableEncoder().fit_transform(texts)
    assert sp.issparse(X)
    assert_allclose(X.toarray(), TfidfVectorizer(sublinear_tf=True).fit_transform(texts["comment"]).toarray())
    names = TableEncoder().fit(pd.DataFrame({"t": ["今天很好", "नमस्ते my friend"]})).get_feature_names_out()
    assert {"t:好", "t:नमस्ते"} <= set(names)


def test_columns_match_by_name_whichever_reader_made_the_table():
    table = customers()
    encoder = TableEncoder().fit(table)
    X, text = encoder.transform(table).toarray(), table.to_csv(index=False)
    assert X.shape[1] == len(encoder.get_feature_names_out())
    for other in (
        table.iloc[:, ::-1].drop(columns="ticket").assign(extra=1).rename(columns=str.upper),
        table.convert_dtypes(),
        table.convert_dtypes(dtype_backend="pyarrow"),
        table.to_numpy(),
        table.astype({"active": int, "plan": "category"}),
        pd.read_csv(StringIO(text), dtype=str),
    ):
        assert_allclose(encoder.transform(other).toarray(), X)
    with pytest.raises(ValueError, match="no column 'plan'"):
        encoder.transform(table.drop(columns="plan"))


def is_plain(value):
    if dataclasses.is_dataclass(value):
        return value.__dataclass_params__.frozen and is_plain(vars(value))
    if isinstance(value, np.ndarray):
        return value.dtype != object or all(type(item) is str for item in value)
    if isinstance(value, dict | list | tuple):
        return all(map(is_plain, value.items() if isinstance(value, dict) else value))
    return type(value) in (type(None), bool, int, float, str)


def test_the_fitted_state_is_plain_data():
    encoder = TableEncoder().fit(customers())
    assert is_plain(encoder.__getstate__())
    assert not hasattr(clone(encoder), "decisions_")


def test_scikit_learns_checks():
    excused = {
        "check_dtype_object": "any object is a category",
        "check_transformer_data_not_an_array": "needs an array or a table",
    }
    assert passes_estimator_checks(TableEncoder(), excused)


@pytest.mark.parametrize(
    ("name", "target", "model", "least"),
    [
        ("penguins.csv", "species", SVC(), 0.97),
        ("titanic.csv", "Survived", SVC(gamma=0.1), 0.79),
        ("sms_spam.csv", "type", SVC(kernel="linear"), 0.975),
        ("heart_scale", "label", SVC(gamma=0.01), 0.80),
        ("svmguide1", "label", SVC(C=10), 0.96),
        ("mpg.csv", "mpg", SVR(C=30, gamma=0.1), 0.85),
    ],
)
def test_real_files_score_well(name, target, model, least):
    table = read_table(real_file(f"files/{name}"))
    y, folds = table.pop(target), KFold(3, shuffle=True, random_state=0)
    assert cross_val_score(make_pipeline(TableEncoder(), model), table, y, cv=folds).mean() >= least


def test_real_files_are_read_as_pandas_reads_them():
    for name, separator in [("bank", ";"), ("winequality-red", ";"), ("mpg", ","), ("penguins", ",")]:
        path = real_file(f"files/{name}.csv")
        pd.testing.assert_frame_equal(read_table(path), pd.read_csv(path, sep=separator), check_dtype=False)
    assert_array_equal(read_table(real_file("files/co2.csv"))["date"].dt.year.iloc[[0, -1]], [1958, 2001])
