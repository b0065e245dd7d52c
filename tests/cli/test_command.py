import os
import subprocess
import sys
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from support import real_file
from typer import BadParameter
from typer.testing import CliRunner

import mercer
from mercer.cli import app
from mercer.tables import TableEncoder

QUICK = "train shop.csv --target churn -C 1"


def table_in(result):
    return pd.read_csv(StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_help_imports_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "mercer", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "predict" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "numba", "rich"}


def test_train_then_predict(run, shop):
    report = run("train shop.csv --target churn").stdout
    assert all(words in report for words in ("identifier", "Recall", "Baseline", "refitted on all 120 rows"))
    result = run("predict shop.mercer shop.csv --keep id --proba")
    written, model = table_in(result), mercer.load("shop.mercer")
    assert list(written) == ["id", "probability_no", "probability_yes", "prediction"]
    assert written.id.tolist() == shop.id.tolist()
    assert written.prediction.tolist() == model.predict(shop).tolist()
    assert_allclose(written.iloc[:, 1:3].astype(float), model.predict_proba(shop))
    assert f"({sum(written.prediction == shop.churn)}/120)" in result.stderr


def test_the_same_table_gives_the_same_model(run, shop):
    shop.to_csv("other.csv", sep=";", decimal=",", index=False)
    for name in ("shop", "other"):
        run(f"train {name}.csv --target churn -C 1,10 --gamma 2^-2,1")
    first, second = (run(f"predict {name}.mercer shop.csv --proba").stdout for name in ("shop", "other"))
    assert first == second
    run("train shop.csv --target churn -C 1,10 --gamma 2^-2,1 --jobs 1 -o again")
    assert run("predict again shop.csv --proba").stdout == first


def test_regression_is_scikit_learns_across_chunks(run):
    X = np.random.default_rng(0).normal(size=(20_050, 2)).round(4)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": X[:, 0] * X[:, 1]})
    table[:80].to_csv("few.csv", index=False)
    table[["y", "b", "a"]].to_csv("many.csv", index=False)
    run("train few.csv --target y -C 3 --gamma 0.5 --scale none")
    summary = run("predict few.mercer many.csv -o out.csv --json")
    predicted = pd.read_csv("out.csv").prediction
    assert_allclose(predicted, sklearn.svm.SVR(C=3, gamma=0.5).fit(X[:80], table.y[:80]).predict(X), atol=0.01)
    assert summary["r2"] == pytest.approx(r2_score(table.y, predicted))


@pytest.mark.parametrize("labels", [("+1", "-1"), ("TRUE", "FALSE"), ("1.0", "2.0"), ("0.5", "1.5"), ("01", "1")])
def test_classes_keep_their_spelling(run, labels):
    Path("t.csv").write_text("x,y\n" + "".join(f"{k % 2 * 9 + k / 50},{labels[k % 2]}\n" for k in range(20)))
    run("train t.csv --target y -C 1")
    result = run("predict t.mercer t.csv --json")
    assert [row["prediction"] for row in result["predictions"]] == list(labels) * 10
    assert result["accuracy"] == 1


def test_text_stays_text(run, shop):
    notes = ["=1+1", "@x", "-5", "+a", "a;=b", 'say "hi",\nthen'] * 20
    shop.assign(churn=shop.churn.map({"yes": "=cmd()", "no": "[/bold]\x1b[2J"}), **{"=note": notes}).to_csv("shop.csv")
    report = run(QUICK).stdout
    assert r"[/bold]\x1b[2J" in report
    result = run("predict shop.mercer shop.csv --keep =note")
    assert table_in(result)["'=note"][:6].tolist() == ["'=1+1", "'@x", "-5", "'+a", "a;=b", 'say "hi",\nthen']
    assert "'=cmd()" in set(table_in(result).prediction)
    assert '"a;=b"' in result.stdout


def test_rows_without_a_target_are_counted_and_still_predicted(run, shop):
    shop.assign(churn=shop.churn.mask(shop.index < 7)).to_csv("shop.csv", index=False)
    assert "Skipped 7 of 120 rows" in run(QUICK).stderr
    result = run("predict shop.mercer shop.csv --json")
    assert (len(result["predictions"]), result["scored"]) == (120, 113)


def test_unseen_categories_are_predicted_and_counted(run, shop):
    run(QUICK)
    Path("new.csv").write_text("spend,plan\n50,gold\n50,PLUS\n50,\n50,silver\n")
    result = run("predict shop.mercer new.csv")
    assert len(table_in(result)) == 4
    assert "In 2 rows, 'plan' has a value that training did not, such as 'gold'" in result.stderr


def test_a_second_header_row_that_holds_the_names_gets_its_cure(run):
    Path("t.csv").write_text("Details,Values\nx,y\n" + "".join(f"{k / 7},{k % 2}\n" for k in range(20)))
    assert "pass --header 2" in run("train t.csv --target y -C 1", status=1).stderr
    run("train t.csv --target y -C 1 --header 2")


def test_a_report_suits_an_ascii_terminal(run, shop):
    shop.rename(columns={"plan": "Größe"}).to_csv("shop.csv", index=False)
    result = CliRunner(charset="ascii").invoke(app, QUICK.split(), catch_exceptions=False)
    assert (result.exit_code, "Saved" in result.stdout) == (0, True)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs a path to a pipe")
def test_a_table_can_come_through_a_pipe(run):
    reader, writer = os.pipe()
    with open(reader, "rb"):
        with open(writer, "w") as pipe:
            pipe.write("".join(f"{k % 2} 1:{k % 2 + k / 50}\n" for k in range(20)))
        assert run(f"train /dev/fd/{reader} -C 1 -o model --json")["classes"] == ["0", "1"]


def test_predictions_stream(run, shop):
    run(QUICK)
    shop.loc[np.arange(20_100) % 120].to_csv("long.csv", index=False)
    with open("long.csv", "a") as file:
        file.write("9999,lots,plus,no\n")
    result = run("predict shop.mercer long.csv", status=1)
    assert len(table_in(result)) == 20_000
    assert "Line 20102" in result.stderr


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("train shop.csv", 2, "--target, or pass --task novelty"),
        ("train shop.csv --target chrun", 1, "Did you mean 'churn'?"),
        ("train absent.csv --target churn", 1, "absent.csv: No such file"),
        ("train shop.csv --target id", 1, "too many for classes"),
        ("train shop.csv --target churn --task regression", 1, "needs numbers"),
        ("train shop.csv --target churn -C -1", 2, "above 0"),
        ("train shop.csv --target churn -C big", 2, "not a number"),
        (f"{QUICK} --metric r2", 2, "choose from accuracy"),
        (f"{QUICK} --epsilon 1", 2, "no epsilon"),
        (f"{QUICK} --time plan", 1, "dates or numbers"),
        (f"{QUICK} --column plan=word", 2, "category"),
        (f"{QUICK} --column churn=category", 2, "is the target"),
        (f"{QUICK} --group plan --column plan=category", 2, "is the group"),
        (f"{QUICK} --positive yes", 2, "such as --metric f1"),
        (f"{QUICK} --kernel cosine --gamma 1", 2, "no gamma"),
        (f"{QUICK} --encoding latin-0", 2, "no text encoding"),
        (f"{QUICK} -o absent/model", 2, "does not exist"),
        ("predict shop.csv shop.csv", 1, "shop.csv"),
    ],
)
def test_mistakes_get_a_message(run, shop, line, status, words):
    result = run(line, status=status)
    assert words in result.stderr
    assert not result.stdout
    assert os.listdir() == ["shop.csv"]


def test_an_output_replaces_no_input_and_a_failure_no_output(run, shop):
    run(QUICK)
    os.link("shop.csv", "alias.csv")
    Path("bad.csv").write_text("spend,plan\n1,plus\nlots,plus\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for line in (f"{QUICK} -o alias.csv", "predict shop.mercer shop.csv -o ./shop.mercer"):
        assert "would replace" in run(line, status=2).stderr
    assert "Line 3" in run("predict shop.mercer bad.csv -o shop.csv", status=1).stderr
    assert "again with --proba" in run("predict shop.mercer shop.csv --proba", status=1).stderr
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_standard_output_is_not_appended_to_an_input(shop, monkeypatch):
    with open("shop.csv", "a") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        patch.setattr(sys, "__stdout__", file)
        with pytest.raises(BadParameter, match="goes to the input"):
            app(["predict", "model", "shop.csv"], standalone_mode=False)


def test_tune_prints_and_draws_every_setting(run, shop):
    line = "tune shop.csv --target churn -C 1,10,100 --gamma 0.1,1"
    response, printed = run(f"{line} --json"), run(f"{line} --plot table.png -o best.mercer").stdout
    assert len(response["settings"]) == 6
    assert all(f"{setting['score']:.4f}" in printed for setting in response["settings"])
    assert response["best"]["score"] == max(setting["score"] for setting in response["settings"])
    assert response["best"]["params"]["C"] == mercer.load("best.mercer")[-1].C
    assert Path("table.png").read_bytes().startswith(b"\x89PNG")


def test_novelty_needs_no_target(run, shop):
    report = run("train shop.csv --task novelty --drop churn --json")
    Path("new.csv").write_text("spend,plan\n50,basic\n500,basic\n")
    assert "A smaller gamma" in run("train shop.csv --task novelty --gamma 100 -o tight").stderr
    assert 0.75 < report["evaluation"]["score"] <= 1
    assert table_in(run("predict shop.mercer new.csv --decision")).prediction.tolist() == ["inlier", "outlier"]
    assert "OneClassSVM" in run("diagnose shop.mercer shop.csv").stdout


def test_diagnose_finds_a_leaky_split(run, shop):
    run("train shop.csv --target churn -C 1000 --gamma 1000")
    shop[:40].drop(columns="id").to_csv("valid.csv", index=False)
    result = run("diagnose shop.mercer shop.csv --valid valid.csv --json")
    findings = {finding["code"]: finding for finding in result["findings"]}
    assert findings["duplicates-across-split"]["rows"] == list(range(1, 41))


def test_a_model_saved_from_python_predicts(run, shop):
    model = make_pipeline(TableEncoder(), mercer.SVC()).fit(shop.drop(columns="churn"), shop.churn)
    mercer.save(model, "own")
    assert table_in(run("predict own shop.csv")).prediction.tolist() == model.predict(shop).tolist()
    mercer.save(model[-1], "bare")
    assert "TableEncoder" in run("predict bare shop.csv", status=1).stderr


@pytest.mark.parametrize(
    ("name", "options", "percent"),
    [
        ("svmguide1", "--scale none --gamma auto", 66.925),
        ("svmguide1", "--scale range --gamma auto", 96.15),
        ("svmguide1", "--scale range -C 2 --gamma 2", 96.875),
        ("svmguide3", "--scale none --gamma auto", 2.439),
        ("svmguide3", "--scale range --gamma auto", 12.195),
        ("svmguide3", "--scale range -C 128 --gamma 0.125", 87.805),
    ],
)
def test_figures_of_the_practical_guide(run, name, options, percent):
    run(f"train {options} --folds 2 -o model", real_file(f"files/{name}"))
    summary = run("predict --json -o out.csv model", real_file(f"files/{name}.t"))
    # One of svmguide1's 4,000 rows is so near the boundary that its side depends on where the solver stops.
    assert 100 * summary["accuracy"] == pytest.approx(percent, abs=0.026)


@pytest.mark.parametrize(
    ("name", "target", "least"),
    [("penguins.csv", "species", 0.97), ("titanic.csv", "Survived", 0.79), ("heart_scale", "label", 0.8)],
)
def test_real_files_need_only_a_target(run, name, target, least):
    assert run(f"train --json --target {target}", real_file(f"files/{name}"))["evaluation"]["score"] >= least
