"""Text files as people save them."""

import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mercer.tables import TableWarning, _lines, _reading, find_column, read_table

CLEAN = """\
zip,placed,amount,units,region,paid,note
01234,2024-01-05,1234.5,3,North,true,"Left at the door, as asked"
90210,2024-02-17,-20.25,,South,false,Café was shut
00501,2024-03-09,310.75,12,North,true,"She said ""thanks"" twice"
10001,2024-11-23,7.5,1500,North,false,
"""
EXPECTED = pd.DataFrame(
    {
        "zip": ["01234", "90210", "00501", "10001"],
        "placed": np.array(["2024-01-05", "2024-02-17", "2024-03-09", "2024-11-23"], "datetime64[us]"),
        "amount": [1234.5, -20.25, 310.75, 7.5],
        "units": [3, np.nan, 12, 1500],
        "region": ["North", "South", "North", "North"],
        "paid": [True, False, True, False],
        "note": ["Left at the door, as asked", "Café was shut", 'She said "thanks" twice', None],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv", /, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / name, **options)

    return read


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"door{separator}", "door,")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n \n,,,,,,\n"),
        CLEAN.replace("é", "e\u0301").replace("true", "TRUE").replace("South", " South "),
        CLEAN.replace("1500", '"1,500"').replace("-20.25", "(20.25)").replace("7.5", "75e-1"),
        CLEAN.replace("\n90210", f"\n{HEADER}\n90210"),
        f"```csv\n{CLEAN}```\n",
        *(CLEAN.replace(",,", f",{word},") for word in ("NA", "n/a", "NULL", "?", "-", "#DIV/0!", "None")),
        *(separated(separator) for separator in (";", "\t", "|", ", ")),
        "sep=;\n" + separated(";"),
        separated(";").replace(".", ",").replace("1234,5", "1.234,5").replace("1500", "1.500"),
        separated(";").replace(".", ",").replace("1500", "1\xa0500"),
    ],
)
def test_ordinary_differences_give_the_clean_table(read, text):
    assert_frame_equal(read(text), EXPECTED)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (f"Orders, 2024\n\n{CLEAN}", "above line 3"),
        (f"Exported,2024-12-01,,,,,\nRows,4,,,,,\n{CLEAN}", "above line 3"),
        (f"Where,,Money,,,,\n{CLEAN}", "above line 2"),
        (f"a,a,b,b,c,c,c\n{CLEAN}", "names from line 2"),
        (f"{HEADER}\n,,EUR,pieces,,,\n{BODY}", "skipped line 2"),
        (f"{HEADER}\n-,-,-,-,,,\n{BODY}", "skipped line 2"),
        (f"{CLEAN}Total,,1532.5,1515,,,\n", "line 6, a row of totals"),
        (CLEAN.replace("1500,North", "1500,NORTH."), "'NORTH.', which is read as 'North'"),
    ],
)
def test_what_is_skipped_or_respelled_is_noted(read, text, note):
    with pytest.warns(TableWarning, match=note):
        assert_frame_equal(read(text), EXPECTED)


def test_gzip_and_other_encodings(read):
    assert_frame_equal(read(gzip.compress(separated("\t").encode()), "table.TSV.GZ"), EXPECTED)
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(ValueError, match=r"Line \d is not UTF-8 text.*encoding="):
            read(CLEAN.encode(encoding))
        assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding), EXPECTED)
    with pytest.raises(ValueError, match="damaged or cut short"):
        read(gzip.compress(CLEAN.encode())[:-20], "table.csv.gz")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200.50", "($3)", "-$4", "5"], [1200.5, -3, -4, 5]),
        (["12 kg", "0.5kg", "0"], [12, 0.5, 0]),
        (["12%", "0,5 %"], [0.12, 0.005]),
        (["\u22121.5", "2.5-", "\uff13"], [-1.5, -2.5, 3]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["31/01/2024", "1/2/24"], ["2024-01-31", "2024-02-01"]),
        (["1/31/2024 1:05 PM", "1/2/2024 12:00 AM"], ["2024-01-31 13:05", "2024-01-02"]),
        (["01.02.2024", "3 Sept 2024", "Mar 5, 2024"], ["2024-02-01", "2024-09-03", "2024-03-05"]),
        (["19580329", "2024-01-01T01:00:00+02:00"], ["1958-03-29", "2023-12-31 23:00"]),
    ],
)
def test_numbers_and_dates_as_people_write_them(read, cells, expected):
    column = read("".join(f"k;{cell}\n" for cell in ["x", *cells]))["x"]
    assert column.tolist() == [pd.Timestamp(each) if isinstance(each, str) else each for each in expected]


@pytest.mark.parametrize(
    "cells",
    [["007", "12"], ["4111111111111111", "4111111111111112"], ["US", "NA"], ["None", "Some", "-"], ["Aa", "AA"] * 3],
)
def test_text_stays_text(read, cells):
    assert read("".join(f"k,{cell}\n" for cell in ["x", *cells]))["x"].tolist() == cells


def test_an_ambiguous_cell_needs_an_option_or_evidence(read):
    with pytest.raises(ValueError, match=r"Line 2, column 'b', has '1.234', which may mean 1.234 or 1234.*decimal="):
        read("a;b\nx;1.234\n")
    assert read("a;b\nx;1.234\n", decimal=",")["b"][0] == read("a;b\n0,5;1.234\n")["b"][0] == 1234
    assert read("a,b\nx,1.234\n")["b"][0] == 1.234
    with pytest.raises(ValueError, match=r"may mean 2024-02-01 or 2024-01-02.*dayfirst="):
        read("a,b\nx,01/02/2024\n")
    assert read("a,b\nx,01/02/2024\n", dayfirst=False)["b"][0].month == 1
    assert read("a,b\n13/01/2024,01/02/2024\n")["b"][0].month == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "table.csv: The file is empty"),
        (HEADER, "no rows of data"),
        (CLEAN + "10002,2024-12", "Line 6 has 2 cells, but the table has 7 columns"),
        (CLEAN.replace("was shut", "was, alas, shut"), "Line 3 has 9 cells"),
        (CLEAN.replace("Café", '"Café'), "Line 3 has a quote that is not closed"),
        (CLEAN.replace("310.75", "about 310"), "Line 4, column 'amount', has 'about 310'"),
        (CLEAN.replace("310.75", "inf"), "Line 4, column 'amount', has 'inf'"),
        (CLEAN.replace("03-09", "02-30"), "Line 4, column 'placed', has '2024-02-30', where most cells have a date"),
        (CLEAN.replace("Café", "x" * 200_000), "Line 3 has a cell of more than 131,072"),
        ("a," * 20_000 + "b\n", "the limit is 20,000"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_size_limits(read, monkeypatch):
    for module, name in [(_lines, "LONGEST_LINE"), (_reading, "MOST_BYTES"), (_reading, "MOST_CELLS")]:
        with monkeypatch.context() as patch:
            patch.setattr(module, name, 20)
            with pytest.raises(ValueError, match="limit"):
                read(CLEAN)


def test_options_override_the_contents(read):
    assert read(CLEAN, text=["Amount"])["amount"].tolist() == ["1234.5", "-20.25", "310.75", "7.5"]
    assert read(CLEAN, missing=["1500"])["units"].isna().tolist() == [False, True, False, True]
    assert list(read("a,b\nc,d\ne,f\n", header=2)) == ["c", "d"]
    assert read("a,b\nc,d\n", header=0).shape == (2, 2)
    with pytest.raises(ValueError, match="'decimal' must be"):
        read(CLEAN, decimal=";")
    with pytest.raises(ValueError, match="Save the table as CSV"):
        read(CLEAN, "table.xls")


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("5.1,3.5,a\n4.9,3.0,b\n", ["column 1", "column 2", "column 3"], 2),
        ("1.5  2\n3  4\n", ["column 1", "column 2"], 2),
        ("land,2019,2020\na,1,2\nb,3,4\n", ["land", "2019", "2020"], 2),
        (",x\n0,1.5\n1,2.5\n", ["column 1", "x"], 2),
        ("x,x\n1,2\n", ["x", "x (2)"], 1),
        ("By,Ann\nFor,Bob\n\nname,x\na,1\nb,2\nc,3\n", ["name", "x"], 3),
        ('note\n"one, two"\nthree; four\nfive\nsix\n', ["note"], 4),
        ('kind\tnote\na\t"Hi" he said\nb\t5" nail\n', ["kind", "note"], 2),
        ("name,n\na,0\nb,1\nc,2\nd,3+\n", ["name", "n"], 4),
    ],
)
def test_other_shapes_of_table(read, text, columns, rows):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TableWarning)
        table = read(text)
    assert (list(table), len(table)) == (columns, rows)


def test_columns_are_found_despite_case_and_spacing():
    table = pd.DataFrame(columns=["Body Mass", "x", "X"])
    assert [find_column(table, name) for name in ("body_mass", "X")] == ["Body Mass", "X"]
    with pytest.raises(ValueError, match="Did you mean 'Body Mass'"):
        find_column(table, "Body Mas")
