import io

import pandas as pd

from sparseadd.report import blocks


def test_csv_holds_no_formula_and_keeps_its_numbers():
    names = ["=1+1", "+a", "-a", "@a", "\t=a", "blé;=a"]
    table = pd.DataFrame({"=x": -1 / 3, "note": names}, pd.Index(names, name="@term"))
    content = blocks.Data("name", table).to_csv()
    back = pd.read_csv(io.BytesIO(content))
    assert list(back) == ["'@term", "'=x", "note"]
    expected = ["'=1+1", "'+a", "'-a", "'@a", "'\t=a", "blé;=a"]
    assert back["'@term"].tolist() == back["note"].tolist() == expected
    assert back["'=x"].eq(-1 / 3).all()
    assert '"blé;=a"'.encode() in content


def test_a_table_is_rounded_and_loses_its_empty_columns():
    numbers = pd.DataFrame({"mean": 1.2345, "lower": -0.01, "upper": 2.5, "note": ""}, ["a"])
    table = blocks.Table("name", numbers, blocks.rounded(numbers, "change"), "")
    assert table.headings == ["", "change (95% interval)"]
    assert list(table.lines()) == [("row", ["a", "1.2 (0.0 to 2.5)"])]


def test_common_decimals_never_hide_an_intervals_width():
    table = pd.DataFrame({"mean": [1.0, 0.0], "lower": [-3, -0.002], "upper": [5, 0.003]})
    table.attrs["places"] = 2
    assert blocks.intervals(table).tolist() == ["1.00 (−3.00 to 5.00)", "0.000 (−0.002 to 0.003)"]


def test_a_second_index_level_gives_indented_rows():
    index = pd.MultiIndex.from_tuples([("age", ""), ("sex", "f"), ("sex", "m")])
    cells = pd.DataFrame({"all": ["1", "2", "3"]}, index)
    assert list(blocks.Table("name", cells, cells, "").lines()) == [
        ("row", ["age", "1"]),
        ("group", ["sex"]),
        ("member", ["f", "2"]),
        ("member", ["m", "3"]),
    ]
