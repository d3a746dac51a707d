import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import sparseadd as sa
from sparseadd.columns.values import select

TABLE = pd.DataFrame(
    {
        "id": ["007", "008", "120"],
        "site": ["North Shore", "São Paulo", "None"],
        "age": [34, 51, 47],
        "lead": [1.25, np.nan, 0.0],
    }
)
CLEAN = "id,site,age,lead\n007,North Shore,34,1.25\n008,São Paulo,51,\n120,None,47,0.0\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [list(TABLE), *TABLE.astype(object).where(TABLE.notna(), None).to_numpy().tolist()]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "cohort.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return sa.read_table(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(merge=None, **pages):
        book = openpyxl.Workbook()
        for name, rows in pages.items():
            page = book.create_sheet(name)
            for row in rows:
                page.append(row)
        if merge:
            page.merge_cells(merge)
        book.save(tmp_path / "cohort.xlsx")
        return tmp_path / "cohort.xlsx"

    return workbook


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.replace("1.25", '"1,25"').replace("0.0", '"0,0"'),
    "byte-order mark": "\ufeff" + CLEAN.replace("id", '"id"'),
    "windows": CLEAN.replace("\n", "\r\n"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "classic mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": 'Cohort study, wave 2\n"Exported\nin May"\n\n' + CLEAN,
    "padded title": "Cohort study, wave 2;;;\nn;3;;\n" + GERMAN,
    "comment": "# lead in blood, urine, hair, nails\n" + CLEAN,
    "excel's hint": "sep=;\n" + GERMAN,
    "footnotes": CLEAN + "\nNotes:\n* Lead in µg/dL,,,\n",
    "spaces": CLEAN.replace(",", "\u00a0 ,  "),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after rows only": CLEAN.replace("\n", ",\n").replace("lead,", "lead"),
    "separator after names only": CLEAN.replace("lead", "lead,"),
    "NA": CLEAN.replace("51,", "51,NA"),
    "#N/A": GERMAN.replace("51;", "51;#N/A"),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_untidy_text_reads_as_the_clean_file(form, read):
    assert_frame_equal(read(SAME_AS_CLEAN[form]), TABLE, check_exact=True)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN.replace("lead\n", "lead\n,,years,µg/dL\n"), r"skip=\[2\]", {"skip": 2}),
        (CLEAN.replace("lead\n", "lead\n,,-,-\n"), r"skip=\[2\] if", {"skip": 2}),
        (CLEAN + "Total,,132,1.25\n", r"summary.*skip=\[5\]", {"skip": [5]}),
        (CLEAN + "Total (n=3),,132,1.25\n", r"summary.*skip=\[5\]", {"skip": [5]}),
        (CLEAN + "Min,,34,0\nMax,,51,1.25\n", r"summary.*skip=\[5, 6\]", {"skip": [5, 6]}),
        (CLEAN.replace("007", "LOD,,,0.05\n007"), r"limits.*skip=\[2\]", {"skip": [2]}),
        (CLEAN.replace("008", "9,East,1,2,5\n008"), "Row 3 has 5 cells.*unquoted", {"skip": 3}),
        (CLEAN.replace("008", "9,East,1,2,\n008"), "Row 3 has 5 cells", {"skip": 3}),
        (CLEAN + "121,East,4", "Row 5 has 3 cells where 4", {"skip": 5}),
        (CLEAN.encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}),
        ("a,b,c,d\n" + CLEAN, "both look like headings.*header=", {"header": 2}),
    ],
)
def test_refusals_name_the_option_that_resolves_them(content, message, options, read):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert_frame_equal(read(content, **options), TABLE)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "cohort.csv.*empty"),
        ("a,b\n\n", {}, "no rows"),
        ("a,b", {}, "no rows"),
        ("1,2.5\n3,4\n", {}, "should name the columns"),
        ("a,b, a\n1,2,3\n", {}, "More than one column is named 'a'"),
        ('a,b\n"x,1\n"y,2\nz,3\n', {}, "Line 2 has a stray quotation mark"),
        ("a,b\n1,2\x003\n", {}, "null bytes"),
        ("a,b\n1,2,5\n3,4,5\n", {}, "Row 2 has 3 cells where 2"),
        ("a;b\n0.5;0,25\n", {}, "both decimal points.*'0.5'.*'0,25'.*decimal="),
        (CLEAN, {"sheet": "Data"}, "'sheet' does not apply to .csv"),
        (CLEAN, {"header": 0}, "at least 1"),
        (CLEAN, {"header": 99}, "that row is empty"),
        (CLEAN, {"decimal": ";"}, "decimal must be"),
        (CLEAN, {"sep": ";;"}, "one character"),
        (CLEAN, {"text": "aeg"}, "Did you mean 'age'"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
    ],
)
def test_bad_files_and_options_are_refused(content, options, message, read):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("content", "with_point", "with_comma"),
    [
        ("x;y\n1.234;1\n12;2\n", 1.234, 1234),
        ("x\ty\n1,234\t1\n12\t2\n", 1234, 1.234),
        ('x,y\n"1,234",1\n12,2\n', 1234, 1.234),
        ("x;y\n1.234;0,5\n12;2\n", 1.234, 1234),
    ],
)
def test_decimals_or_thousands_is_never_guessed(content, with_point, with_comma, read):
    with pytest.raises(ValueError, match=r"'x' has '1.234'.*decimals or thousands.*decimal="):
        read(content)
    assert read(content, decimal=".").x.tolist() == [with_point, 12]
    assert read(content, decimal=",").x.tolist() == [with_comma, 12]


def test_thousands_far_down_a_column_of_decimal_commas_are_noticed(read):
    with pytest.raises(ValueError, match="decimals or thousands"):
        read("x;y\n" + "0,5;1\n" * 500 + "1.234;1\n")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1 234,5", "−2,5e-1"], [1234.5, -0.25]),
        (["1'234.5", "-inf"], [1234.5, -np.inf]),
        (["05", "1.5", "n/a"], [5, 1.5, np.nan]),
    ],
)
def test_numbers_that_explain_themselves(cells, expected, read):
    found = read("x;y\n" + "".join(f"{cell};1\n" for cell in cells)).x
    np.testing.assert_array_equal(found, np.array(expected, dtype=float))


@pytest.mark.parametrize("word", ["<LOD", "ND", ".", "None", "-", "1_0"])
@pytest.mark.parametrize("above", [1, 300])
def test_text_among_numbers_reaches_the_model(word, above, read):
    content = "lead;age\n" + "0,5;1\n" * above + f"{word};2\n1,5;3\n"
    with pytest.raises(ValueError, match=f"1 of its values are text, such as '{word}'"):
        select(read(content), ["lead"])
    np.testing.assert_array_equal(read(content, na_values=word).lead[-3:], [0.5, np.nan, 1.5])


def test_na_among_labels_follows_the_rest_of_the_file(read):
    for number in ("0.5", "5"):
        assert read(f"sex,x\nNA,{number}\nmale,NA\n").sex.isna().tolist() == [True, False]
    content = "region,x\nNA,0.5\nEU,1\n"
    with pytest.warns(UserWarning, match="'region' has 'NA', read as a label.*na_values="):
        assert read(content).region.tolist() == ["NA", "EU"]
    assert read(content, na_values=[]).region.tolist() == ["NA", "EU"]
    assert read(content, na_values="NA").region.isna().tolist() == [True, False]


def test_numeric_missing_codes(read):
    table = read("x,y\n-999.00,-999\n0.5,2\n", na_values=[-999])
    assert table.isna().to_numpy().tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize("number", ["0.5", "5"])
def test_a_missing_code_does_not_make_na_a_label(number, read):
    table = read(f"sex,x\nNA,{number}\nmale,NA\nmale,-999\n", na_values=-999)
    assert table.isna().to_numpy().tolist() == [[True, False], [False, True], [False, True]]


def test_missing_codes_in_single_precision_and_decimal_columns(tmp_path):
    pd.DataFrame({"x": np.float32([1.5, 999.9])}).to_stata(tmp_path / "a.dta")
    pd.DataFrame({"x": [Decimal("1.5"), Decimal("999.9")]}).to_parquet(tmp_path / "a.parquet")
    for name in ("a.dta", "a.parquet"):
        found = sa.read_table(tmp_path / name, na_values=999.9).x
        np.testing.assert_array_equal(found, [1.5, np.nan])


@pytest.mark.parametrize("word", [None, "Gesamt"])
def test_a_row_of_sums_is_refused_under_any_name(word, workbook):
    rows = [["id", "age", "lead"], *([f"P{k}", 30 + k, k / 4] for k in range(1, 7))]
    path = workbook(Data=[*rows, [], [word, 201, 5.25]])
    with pytest.raises(ValueError, match=r"Row 9 looks like a summary.*skip=\[9\]"):
        sa.read_table(path)
    assert len(sa.read_table(path, skip=9)) == 6
    assert len(sa.read_table(workbook(Data=[*rows, [word, 40, 0.75]]))) == 7


def test_identifiers_keep_their_digits(read):
    table = read(
        "long,code,x\n12345678901234567891,1.10,1\n12345678901234567892,1.1,2\n", text="Code"
    )
    assert table.long.tolist() == ["12345678901234567891", "12345678901234567892"]
    assert table.code.tolist() == ["1.10", "1.1"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (",a\n0,5\n1,6\n", {"Unnamed: 0": [0, 1], "a": [5, 6]}),
        ("a,,c\n1,2,3\n4,5,6\n", {"a": [1, 4], "Unnamed: 1": [2, 5], "c": [3, 6]}),
        ("x\n1.5\n2.5\n", {"x": [1.5, 2.5]}),
        ("2,4-D;age\n1,5;30\n2,5;40\n", {"2,4-D": [1.5, 2.5], "age": [30, 40]}),
        ("codes,x\na;b,1\nc;d,2\n", {"codes": ["a;b", "c;d"], "x": [1, 2]}),
        ('"a\nb",c\n"x\n\ny",TRUE\nz,false\n', {"a\nb": ["x\n\ny", "z"], "c": [True, False]}),
        ("state,x\nND,1\nSD,2\n", {"state": ["ND", "SD"], "x": [1, 2]}),
        ("id,x\nP1,1\nP2,\n", {"id": ["P1", "P2"], "x": [1, np.nan]}),
        ("i,x,y\nA,NA,NA\nB,1,2\n", {"i": ["A", "B"], "x": [np.nan, 1], "y": [np.nan, 2]}),
    ],
)
def test_data_are_not_mistaken_for_clutter(content, expected, read):
    assert_frame_equal(read(content), pd.DataFrame(expected))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    numbers=st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=5),
    label=st.text('ab,;"|é <', min_size=1).map(str.strip).filter(bool),
    style=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), (",", ",")]),
    title=st.sampled_from(["", "Study\n\n"]),
)
def test_any_written_table_reads_back(tmp_path_factory, numbers, label, style, title):
    table = pd.DataFrame({"x": [0.5, *numbers], "label": label, "n": 3})
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(title + table.to_csv(index=False, sep=style[0], decimal=style[1]), "utf-8")
    assert_frame_equal(sa.read_table(path), table, rtol=1e-15, atol=0)


def test_workbook_with_a_cover_a_title_and_a_footnote(workbook):
    rows = [["Cohort"], [], *([None, *row] for row in ROWS), [], ["Lead in µg/dL"]]
    assert_frame_equal(sa.read_table(workbook(Cover=[["Read me"]], Data=rows)), TABLE)


def test_several_tables_need_a_sheet(workbook):
    path = workbook(First=ROWS[:2], Second=ROWS)
    with pytest.raises(ValueError, match=r"'First', 'Second'.*sheet="):
        sa.read_table(path)
    assert_frame_equal(sa.read_table(path, sheet="second"), TABLE)
    with pytest.raises(ValueError, match="no rows"):
        sa.read_table(workbook(Names=ROWS[:1]))


def test_workbook_cells_keep_their_meaning(workbook):
    day = pd.Timestamp("2020-01-15")
    rows = [
        ["nest", "mixed", "error", "day", "flag"],
        ["A", 1.234, "#DIV/0!", day, True],
        [None, "0,5", 2, None, False],
    ]
    table = sa.read_table(workbook(merge="A2:A3", Data=rows))
    assert table.drop(columns="day").to_dict("list") == {
        "nest": ["A", "A"],
        "mixed": [1.234, 0.5],
        "error": ["#DIV/0!", "2"],
        "flag": [True, False],
    }
    assert table.day.tolist() == [day, pd.NaT]


WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "sas7bdat": pyreadstat.write_sas7bdat,
    "XPT": lambda table, path: pyreadstat.write_xport(table, path, file_format_version=5),
}


@pytest.mark.parametrize("ending", WRITERS)
def test_typed_formats_read_as_the_text_file(ending, tmp_path):
    path = tmp_path / f"cohort.{ending}"
    WRITERS[ending](TABLE.assign(site=" " + TABLE.site), path)
    assert_frame_equal(sa.read_table(path), TABLE, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("ending", [*WRITERS, "xlsx"])
def test_damaged_files_are_refused(ending, tmp_path):
    path = tmp_path / f"cohort.{ending}"
    WRITERS.get(ending, pd.DataFrame.to_excel)(pd.concat([TABLE] * 500), path)
    for content in (path.read_bytes()[: path.stat().st_size * 3 // 4 + 1], CLEAN.encode(), b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"Cannot read 'cohort.{ending}'"):
            sa.read_table(path)


def test_transport_file_with_two_data_sets_is_refused(tmp_path):
    path = tmp_path / "two.xpt"
    WRITERS["XPT"](TABLE, path)
    path.write_bytes(path.read_bytes() + path.read_bytes()[240:])
    with pytest.raises(ValueError, match="several data sets"):
        sa.read_table(path)


def test_parquet_keeps_its_index_and_category_order(tmp_path):
    dose = pd.Categorical([" low", "high", "low"], [" low", "low", "high"], ordered=True)
    TABLE.assign(dose=dose).set_index("id").to_parquet(tmp_path / "a.parquet")
    dose = pd.Categorical(["low", "high", "low"], ["low", "high"], ordered=True)
    assert_frame_equal(sa.read_table(tmp_path / "a.parquet"), TABLE.assign(dose=dose))


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels(ending, tmp_path):
    path = tmp_path / f"cohort.{ending}"
    codes = pd.DataFrame({"dose": [2.0, 1, np.nan], "age": [34.0, 99, 50], "site": [1.0, 2, 1]})
    labels = {"dose": {1: "low ", 2: "high"}, "age": {99: "Refused"}, "site": {1: "A", 2: "A"}}
    WRITERS[ending](codes, path, variable_value_labels=labels)
    table = sa.read_table(path)
    assert table.dose.cat.categories.tolist() == ["low", "high"]
    assert table.dose.cat.codes.tolist() == [1, 0, -1]
    assert table.site.tolist() == ["A (1)", "A (2)", "A (1)"]
    with pytest.raises(ValueError, match="'Refused'"):
        select(table, ["age"])
    with pytest.raises(ValueError, match="value_labels=False"):
        select(table, ["dose"])
    for marker in ("Refused", 99):
        np.testing.assert_array_equal(sa.read_table(path, na_values=marker).age, [34, np.nan, 50])
    assert_frame_equal(sa.read_table(path, value_labels=False), codes)


def test_values_that_spss_declares_missing_are_missing(tmp_path):
    pyreadstat.write_sav(TABLE, tmp_path / "a.sav", missing_ranges={"age": [51]})
    np.testing.assert_array_equal(sa.read_table(tmp_path / "a.sav").age, [34, np.nan, 47])


@pytest.mark.parametrize(
    ("ending", "library"),
    [("xlsx", "python_calamine"), ("sav", "pyreadstat"), ("parquet", "pyarrow")],
)
def test_absent_library_names_the_extra(ending, library, tmp_path, monkeypatch):
    (tmp_path / f"a.{ending}").touch()
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=r"sparseadd\[report\]"):
        sa.read_table(tmp_path / f"a.{ending}")


def test_absent_file_and_unknown_ending(tmp_path):
    with pytest.raises(FileNotFoundError, match="no file"):
        sa.read_table(tmp_path / "a.csv")
    (tmp_path / "a.pdf").touch()
    with pytest.raises(ValueError, match=r"\.xpt.*not '\.pdf'"):
        sa.read_table(tmp_path / "a.pdf")
