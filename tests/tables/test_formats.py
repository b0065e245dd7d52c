"""Workbooks, Parquet and LIBSVM text, whole and in chunks."""

import datetime
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from mercer.tables import TableEncoder, TableWarning, feature_matrix, read_chunks, read_table

TABLE = pd.DataFrame(
    {
        "id": [f"{k:04}" for k in range(30)],
        "size": np.arange(30) * 1.125,
        "grade": ["1", "2", "1", "2", "A", "B"] * 5,
        "day": pd.date_range("2024-01-01", periods=30, freq="3D", unit="us"),
    }
)
WRITERS = {"t.csv": "to_csv", "t.csv.gz": "to_csv", "t.parquet": "to_parquet", "t.xlsx": "to_excel"}


def written(path, text):
    path.write_text(text)
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_table_whole_or_in_chunks(tmp_path, name):
    getattr(TABLE, WRITERS[name])(path := tmp_path / name, index=False)
    assert_frame_equal(read_table(path), TABLE)
    encoder = TableEncoder().fit(read_table(path))
    chunks = list(read_chunks(path, like=encoder, keep=["ID"], rows=4))
    assert max(len(chunk.table) for chunk in chunks) == 4
    assert_array_equal(np.vstack([encoder.transform(chunk.table) for chunk in chunks]), encoder.transform(TABLE))
    assert_frame_equal(pd.concat(chunk.written for chunk in chunks), TABLE[["id"]])


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_a_damaged_or_absent_file(tmp_path, name):
    with pytest.raises(FileNotFoundError):
        read_table(path := tmp_path / name)
    getattr(TABLE, WRITERS[name])(path, index=False)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="damaged"):
        read_table(path)


def test_bad_bytes_in_a_parquet_string(tmp_path):
    pd.DataFrame({"x": ["first", "second"]}).to_parquet(path := tmp_path / "t.parquet", compression=None)
    path.write_bytes(path.read_bytes().replace(b"second", b"sec\xffnd"))
    with pytest.raises(ValueError, match="damaged"):
        read_table(path)


def test_the_sheet_with_a_table_is_read(tmp_path):
    rows = [["Orders"], [], [None, "a", "b"], [None, 1.234, datetime.date(2024, 2, 1)], [None, "#N/A"]]
    path = workbook(tmp_path / "t.xlsx", cover=[["Read me"]], data=rows, other=[["c", "d"], [1, 2]])
    with pytest.warns(TableWarning, match="sheet 'data'|title"):
        table = read_table(path)
    assert (table.shape, table.iloc[0].tolist()) == ((2, 2), [1.234, pd.Timestamp("2024-02-01")])
    assert list(read_table(path, sheet="other")) == ["c", "d"]


def test_a_formula_gives_its_result(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["a", "b"], [1, 2], [3, "=A3*2"]])
    with pytest.raises(ValueError, match="Cell B3 has a formula that was never calculated"):
        read_table(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v />", b"<v>6</v>").replace(b"<v></v>", b"<v>6</v>"))
    assert read_table(tmp_path / "saved.xlsx")["b"].tolist() == [2, 6]


def test_a_new_file_is_read_as_in_training(tmp_path):
    old = written(tmp_path / "old.csv", "x;day;land\n0,5;31/01/2024;NA\n1,5;01/03/2024;US\n2;01/03/2024;US\n")
    encoder = TableEncoder().fit(read_table(old).iloc[::-1])
    new = written(tmp_path / "new.csv", "land;X;day;other\nNA;1,250;01/02/2024;1.000\n")
    ((table, kept),) = read_chunks(new, like=encoder, keep=["x", "other"])
    assert table.iloc[0].tolist() == ["NA", 1.25, pd.Timestamp("2024-02-01"), "1.000"]
    assert kept.iloc[0].tolist() == ["1,250", "1.000"]
    resaved = written(tmp_path / "resaved.csv", "x,day,land\n1.25,45323,NA\n")
    assert_array_equal(encoder.transform(read_table(resaved, like=encoder)), encoder.transform(table))
    with pytest.raises(ValueError, match="Line 3, column 'x', has '2 lb', but the column needs a number"):
        read_table(written(new, "x,day,land\n1,,\n2 lb,,\n"), like=encoder)
    with pytest.raises(ValueError, match="no column 'land'"):
        read_table(written(new, "x,day\n1,\n"), like=encoder)


def test_a_style_holds_for_later_chunks(tmp_path):
    chunks = read_chunks(written(tmp_path / "t.csv", "k;x\na;0,5\nb;1,250\nc;0.5\n"), rows=1)
    assert [next(chunks).table["x"].item() for _ in range(2)] == [0.5, 1.25]
    with pytest.raises(ValueError, match=r"Line 4.*decimal mark ','"):
        next(chunks)


def test_chunks_take_the_same_memory_in_a_longer_file(tmp_path):
    def peak(rows):
        path = written(tmp_path / "t.csv", "k,x\n" + "".join(f"{'n' * 200}{k},{k}.5\n" for k in range(rows)))
        tracemalloc.start()
        assert sum(len(chunk.table) for chunk in read_chunks(path, rows=500)) == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(8000) < 1.5 * peak(2000)


def test_libsvm_text(tmp_path):
    path = written(tmp_path / "train", "# a comment\n-1\n+1 1:0.5\t3:-2e1 # more\r\n\n+1 qid:3 1:.5 2:0 3:-20")
    table = read_table(path)
    assert table["label"].tolist() == [-1, 1, 1]
    assert table.duplicated().tolist() == [False, False, True]
    assert_array_equal(feature_matrix(table["features"]).toarray(), [[0, 0, 0], [0.5, 0, -20], [0.5, 0, -20]])
    assert [feature_matrix(table["features"], n).shape for n in (2, 5)] == [(3, 2), (3, 5)]
    assert [chunk.written["label"].tolist() for chunk in read_chunks(path, keep=["label"], rows=2)] == [
        ["-1", "+1"],
        ["+1"],
    ]
    with pytest.raises(ValueError, match="first=0"):
        feature_matrix(read_table(written(path, "1 0:4\n"))["features"])


@pytest.mark.parametrize(
    "line", ["1 3:1 2:1", "1 1:1 1:2", "1 1:x", "1 1:nan", "1:1 2:1", "1,2 1:1", "1 99999999999:1"]
)
def test_a_bad_libsvm_line_is_named(tmp_path, line):
    with pytest.raises(ValueError, match="Line 6 is not of the form"):
        read_table(written(tmp_path / "train", "1 1:1\n" * 5 + line + "\n1 1:1\n"))


def test_a_libsvm_test_file_may_have_fewer_or_more_features(tmp_path):
    train = read_table(written(tmp_path / "train", "1 1:2 2:10\n-1 1:4 2:30\n"))[["features"]]
    encoder = TableEncoder(scale="range").fit(train)
    for text, expected in [("1 1:3", [[0, -2]]), ("1 1:4 2:20 9:1", [[1, 0]])]:
        assert_allclose(encoder.transform(read_table(written(tmp_path / "test", text))), expected)


def test_wide_libsvm_features_stay_sparse(tmp_path):
    table = read_table(written(tmp_path / "train", "".join(f"1 {k}:0.6 {k + 50_000_000}:8\n" for k in range(1, 21))))
    X = TableEncoder().fit_transform(table[["features"]])
    assert sp.issparse(X)
    assert_allclose(X.toarray(), np.hstack([0.6 * np.eye(20), np.eye(20)]))
