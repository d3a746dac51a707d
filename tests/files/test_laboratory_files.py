"""One synthetic table of 40 rows, as laboratories and other programs write it."""

import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from pandas.testing import assert_frame_equal

import sparseadd as sa
from sparseadd.columns.values import holds_labels, select

INPUTS = Path(__file__).with_name("inputs")
CLEAN = pd.read_csv(INPUTS / "clean.csv")


def read_text(folder, content, **options):
    (folder / "a.csv").write_text(content, "utf-8")
    return sa.read_table(folder / "a.csv", **options)


@pytest.mark.parametrize(
    "name",
    [
        "clean.csv",
        "row_names.tsv",
        "row_names.txt",
        "aligned.txt",
        "one_trailing_comma.csv",
        "zipped.csv.gz",
        "table.rds",
    ],
)
def test_each_spelling_reads_as_the_table(name):
    assert_frame_equal(sa.read_table(INPUTS / name), CLEAN)


@pytest.mark.parametrize(
    ("name", "encoding"), [("excel_cp1252.csv", "cp1252"), ("excel_unicode.txt", "utf-16")]
)
def test_excels_encodings_are_found_and_named(name, encoding):
    table = sa.read_table(INPUTS / name)
    assert_frame_equal(table, CLEAN.rename(columns={"lead": "lead (µg/dL)"}))
    assert table.attrs["encoding"] == encoding


@pytest.mark.parametrize("word", ["−2 ≤", "°C±²³", "鉛", "Свинец"])
def test_utf8_is_never_taken_for_another_encoding(word, tmp_path):
    table = read_text(tmp_path, f"x;y\n{word};1\n")
    assert table.x.item() == word
    assert table.attrs["encoding"] == "utf-8"


def test_a_named_encoding_overrides_the_one_found(tmp_path):
    (tmp_path / "a.csv").write_text("x;y\nСвинец;1\n", "cp1251")
    assert sa.read_table(tmp_path / "a.csv", encoding="cp1251").x.item() == "Свинец"
    with pytest.raises(ValueError, match="encoding="):
        sa.read_table(tmp_path / "a.csv", encoding="utf-8")


@pytest.mark.parametrize("encoding", ["latin-1", "latin_1", "windows_1252", "iso8859_15", "L1"])
def test_pythons_names_for_encodings_work_with_stata(encoding, tmp_path):
    pd.DataFrame({"site": ["São Paulo"]}).to_stata(tmp_path / "a.dta", version=114)
    assert sa.read_table(tmp_path / "a.dta", encoding=encoding).site.item() == "São Paulo"


def test_row_names_that_are_words_are_kept(tmp_path):
    table = read_text(tmp_path, '"x","y"\n"P1",1.5,2\n"P2",2.5,3\n')
    assert table.to_dict("list") == {"Unnamed: 0": ["P1", "P2"], "x": [1.5, 2.5], "y": [2, 3]}


def test_a_first_participant_below_the_limit_is_no_heading():
    table = sa.read_table(INPUTS / "first_row_below_limit.csv")
    assert table.id.tolist() == CLEAN.id.tolist()
    assert table.lead[:2].tolist() == ["<LOD", "2.44"]


@pytest.mark.parametrize("first", ["S0,pending,pending", "Ann,ND,ND", "Ann,.,.", "Ann,<0.1,BDL"])
def test_no_message_advises_skipping_a_first_participant(first, tmp_path):
    assert len(read_text(tmp_path, f"id,a,b\n{first}\nS1,1.5,2\nS2,2.5,3\n")) == 3


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["< 0,05", "1,5", "<LOD", "ND", "NA"], ["<0.05", "1.5", "<LOD", "ND", None]),
        (["<0,1", "<0,2", "<0,3", "n.d.", "1,5"], ["<0.1", "<0.2", "<0.3", "n.d.", "1.5"]),
        (["<0,5", "2", "-999,00"], ["<0.5", "2", None]),
        (["<0.05", "<0.05"], ["<0.05", "<0.05"]),
        (["<10,000", "10,000-20,000", ">20,000"], ["<10,000", "10,000-20,000", ">20,000"]),
    ],
)
def test_censored_cells_stay_text_with_a_decimal_point(cells, expected, tmp_path):
    content = "x;y\n" + "".join(f"{cell};1\n" for cell in cells)
    found = read_text(tmp_path, content, na_values=-999).x
    assert [None if pd.isna(cell) else cell for cell in found] == expected


def test_a_limit_that_may_be_thousands_is_not_guessed(tmp_path):
    with pytest.raises(ValueError, match="decimals or thousands"):
        read_text(tmp_path, "x;y\n<1,000;1\n12;2\n")


def test_a_missing_code_in_a_stata_integer_column():
    visits = sa.read_table(INPUTS / "integer_codes.dta", na_values=[-9]).visits
    np.testing.assert_array_equal(visits[:4], [np.nan, np.nan, 1, 2], strict=True)
    assert visits.isna().sum() == 2


def test_a_missing_code_among_categories(tmp_path):
    pd.DataFrame({"x": pd.Categorical([1, -9])}).to_parquet(tmp_path / "a.parquet")
    assert sa.read_table(tmp_path / "a.parquet", na_values=-9).x.isna().tolist() == [False, True]


def test_partly_labelled_columns():
    table = sa.read_table(INPUTS / "partly_labelled.sav")
    assert select(table, ["age"]).age[:3].tolist() == [80, 80, 30]
    assert table.agree.cat.categories.tolist() == ["never", "2", "3", "4", "always"]


@pytest.mark.parametrize("label", ["Refused", "99 Refused", "99. Don't know or refused"])
def test_a_labelled_code_does_not_pass_for_a_number(label, tmp_path):
    codes = pd.DataFrame({"age": [34.0, 99, 80]})
    labels = {"age": {99: label, 80: "80 or older"}}
    pyreadstat.write_sav(codes, tmp_path / "a.sav", variable_value_labels=labels)
    table = sa.read_table(tmp_path / "a.sav")
    assert not holds_labels(table, "age")
    with pytest.raises(ValueError, match="efused"):
        select(table, ["age"])
    found = sa.read_table(tmp_path / "a.sav", na_values=99).age
    np.testing.assert_array_equal(found, [34, np.nan, 80])


def test_column_labels_come_with_the_table(tmp_path):
    pyreadstat.write_dta(CLEAN, tmp_path / "a.dta", column_labels={"lead": "Blood lead "})
    assert sa.read_table(tmp_path / "a.dta", na_values=9).attrs["labels"] == {"lead": "Blood lead"}


def test_one_impossible_date_spares_the_other_columns():
    with pytest.warns(UserWarning, match="impossible date"):
        table = sa.read_table(INPUTS / "one_wild_date.sav")
    assert_frame_equal(table[list(CLEAN)], CLEAN)


def test_dates_with_month_names_are_refused_as_a_covariate():
    table = sa.read_table(INPUTS / "month_names.csv")
    with pytest.raises(ValueError, match="'seen' holds dates"):
        sa.SparseAdditive(table, outcome="score", exposures=["lead", "zinc"], covariates=["seen"])


def test_formulas_without_results_name_the_cause():
    table = sa.read_table(INPUTS / "formulas_without_results.xlsx")
    assert_frame_equal(table[list(CLEAN)], CLEAN)
    assert not holds_labels(table, "ratio")
    with pytest.raises(ValueError, match=r"'ratio'.*no stored result"):
        select(table, ["ratio"])


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("><f>A3</f><v>4</v>", "4.0"),
        (' t="str"><f>A3</f><v></v>', "nan"),
        ("><f>A3</f><v>0</v>", "#F"),
    ],
)
def test_a_stored_result_is_kept_unless_it_is_a_placeholder(stored, expected, tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [1, 2.5], [4, "=A3"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx") as old,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new,
    ):
        for name in old.namelist():
            xml = old.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            new.writestr(name, xml.replace("><f>A3</f><v></v>", stored))
    assert str(sa.read_table(tmp_path / "b.xlsx").y[1]).startswith(expected)


def test_an_r_data_frame_keeps_its_factors_dates_and_missing_values():
    table = sa.read_table(INPUTS / "types.rds", na_values=-9)
    assert table.dose.cat.categories.tolist() == ["low", "high"]
    assert table.day[0] == table.time[0] == pd.Timestamp("2020-01-15")
    assert table.isna().sum().tolist() == [1, 1, 1, 2, 1, 1, 1]
    assert select(table, ["visits", "lead", "smokes"], missing="drop").iloc[0].tolist() == [
        2,
        1.5,
        1,
    ]


def test_an_r_object_that_is_no_table_is_refused(tmp_path):
    rdata.write_rds(tmp_path / "a.rds", np.arange(3.0))
    with pytest.raises(ValueError, match="data frame"):
        sa.read_table(tmp_path / "a.rds")
