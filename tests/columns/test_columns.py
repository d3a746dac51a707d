import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparseadd.columns.checks import (
    ExtrapolationWarning,
    check_independent,
    check_varies,
    warn_outside,
)
from sparseadd.columns.factors import Factor
from sparseadd.columns.names import check_roles, fold, match
from sparseadd.columns.values import holds_labels, select
from sparseadd.support.arguments import as_names, check_choice, check_count, check_level
from sparseadd.support.messages import listed


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (" Blood\u00a0 LEAD\n", "blood lead"),
        ("Sa\u0303o", "São"),
        ("ｍａｌｅ", "male"),
        ("µg", "μg"),
        (2.0, 2),
        (-0.0, "0"),
    ],
)
def test_spellings_that_look_alike_match(one, other):
    assert fold(one) == fold(other)


def test_different_labels_do_not_match():
    labels = ["007", "7", 7.5, "a b", "ab", "é", "e"]
    assert len(set(map(fold, labels))) == len(labels)


def test_match_prefers_the_exact_name_and_suggests_the_nearest():
    known = ["Age", "age", "Lead ", 3]
    assert [match(name, known) for name in ("age", "lead", "3")] == ["age", "Lead ", 3]
    for name, message in [("AGE", "More than one"), ("laed", "mean 'Lead '"), ("z", "Found 'Age'")]:
        with pytest.raises(ValueError, match=message):
            match(name, known)


def test_names_and_lists_for_messages():
    given_names = [None, "ab", 3, ("a", "b")]
    assert list(map(as_names, given_names)) == [[], ["ab"], [3], ["a", "b"]]
    assert listed(np.arange(5), most=2) == "0, 1 and 3 more"


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        (check_level, [0.95, np.float32(0.5)], [0, 1, 95, np.nan, "95%", None]),
        (lambda v: check_count("draws", v), [1, np.int8(5)], [0, 2.5, "3", True]),
        (lambda v: check_choice("missing", v, ["drop", None]), ["drop", None], ["omit"]),
    ],
)
def test_option_checks(check, good, bad):
    for value in good:
        check(value)
    for value in bad:
        with pytest.raises(ValueError, match=f"must .* not {value!r}"):
            check(value)


def test_a_column_takes_one_role():
    data = pd.DataFrame(columns=["y", "x"])
    check_roles(data, {"outcome": ["y"], "exposures": ["x"]})
    with pytest.raises(ValueError, match="'Y' is named twice, in outcome and in exposures"):
        check_roles(data, {"outcome": ["y"], "exposures": ["x", "Y"]})
    with pytest.raises(ValueError, match="twice, in exposures"):
        check_roles(data, {"exposures": ["x", "x"]})


@pytest.mark.parametrize(
    "values",
    [
        ["a", "b", None],
        ["<25", "25-30", "30+"],
        ["(0, 5]", "(5, 9]"],
        ["2011-2012"],
        ["2007-08", "2009-10", "2011-12"],
        ["January", "May"],
        ["November 1 through April 30", "May 1 through October 31"],
        ["MAR01", "LYO01", "PAR02"],
        ["1 child", "2 children", "3 or more"],
        ["10 mg", "20 mg", "placebo"] * 5,
        [f"{age}-{age + 4} years" for age in range(0, 90, 5)],
        [f"{grade}th grade" for grade in range(4, 17)],
        [f"Site {k}" for k in range(30)],
        [None],
        pd.Categorical([1, 2]),
    ],
)
def test_labels_are_categories(values):
    assert holds_labels(pd.DataFrame({"x": values}), "X")


@pytest.mark.parametrize(
    "values",
    [
        ["1.5", "<LOD"],
        ["1,5", "2,5"],
        ["1.234,5", "2.000,1"],
        ["12%", "15.5 %"],
        ["$1,200", "$900"],
        ["(0.5)", "1.5-"],
        ["2020-01-15", "2020-02-03"],
        ["15/01/2020", "03/02/2020"],
        ["15/01/2020", "unknown", "pending"],
        ["#DIV/0!", "#REF!"],
        [datetime.date(2020, 1, 15)],
        pd.to_datetime(["2020-01-15"]),
    ],
)
def test_dressed_up_numbers_and_dates_are_refused_not_made_categories(values):
    data = pd.DataFrame({"x": values})
    assert not holds_labels(data, "x")
    with pytest.raises(ValueError, match=r"'x' .*(are text|dates)"):
        select(data, ["x"])


@pytest.mark.parametrize(
    "values",
    [
        [1, 0, None],
        [" 1", "0.0", " "],
        [Decimal(1), Decimal(0), None],
        [True, False, None],
        pd.array([1, 0, None], dtype="Int64"),
        pd.array([True, False, None], dtype="boolean"),
        pd.array(["1", "0", None], dtype="string"),
        pd.array([1, 0, None], dtype="double[pyarrow]"),
        pd.Categorical([1, 0, None]),
    ],
)
def test_select_gives_floats_under_the_name_asked_for(values):
    data = pd.DataFrame({"Lead ": values}, index=["p", "p", "q"])
    expected = pd.DataFrame({"lead": [1.0, 0.0]}, index=["p", "p"])
    pd.testing.assert_frame_equal(select(data, ["lead"], missing="drop"), expected)


def test_missing_values_are_counted_or_dropped():
    data = pd.DataFrame({"x": [1, np.inf, np.nan, 4], "g": ["a", "b", " ", "a"], "unused": None})
    with pytest.raises(ValueError, match=r"""'x' \(2\), 'g' \(1\).*missing="drop".* 2 rows"""):
        select(data, ["x"], ["g"])
    with pytest.raises(ValueError, match="Fill in or remove"):
        select(data, ["x"], missing=None)
    assert select(data, ["x"], ["g"], missing="drop").index.tolist() == [0, 3]
    with pytest.raises(ValueError, match=r"No row is complete.*'unused' \(4\)"):
        select(data, ["x", "unused"], missing="drop")


def test_a_row_may_lack_some_outcomes_but_not_all():
    data = pd.DataFrame({"a": [1, np.nan, np.nan, np.inf], "b": [np.nan, 2, np.nan, 1]})
    kept = select(data, ["a", "b"], missing="drop", may_miss=["a", "b"])
    assert kept.index.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("cohort.csv", "not str. sa.read_table"),
        (pd.DataFrame({"x": []}), "no rows"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "More than one column"),
    ],
)
def test_unusable_tables_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        select(data, ["x"])


def test_later_edits_to_the_data_leave_the_selection_alone():
    data = pd.DataFrame({"x": [1.0, 2.0]})
    table = select(data, ["x"])
    data.loc[0, "x"] = 9.0
    assert table.x.tolist() == [1, 2]


def test_constant_columns_are_named():
    table = pd.DataFrame({"tiny": [1e-12, 2e-12, 1e-12], "flat": [3, np.nan, 3]})
    with pytest.raises(ValueError, match="Column 'flat' is constant"):
        check_varies(table, table)


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_only_the_collinear_columns_are_named(scale):
    a, b, c = np.random.default_rng(0).normal(size=(3, 50))
    with pytest.raises(ValueError, match="Columns 'a', 'b', 'sum' are"):
        check_independent(np.c_[a, b, c, scale * (a + b + 7)], ["a", "b", "c", "sum"])
    with pytest.raises(ValueError, match="Columns 'flat' are"):
        check_independent(np.c_[a, np.full(50, 0.1 * scale)], ["a", "flat"])


def test_percentages_pass_only_thanks_to_their_rounding():
    shares = 100 * np.random.default_rng(0).dirichlet([30, 8, 55, 3, 1], 500)
    check_independent(shares.round(1), list("abcde"))
    with pytest.raises(ValueError, match="collinear"):
        check_independent(shares, list("abcde"))


def test_one_warning_counts_each_outside_row_once():
    outside = {"a": np.array([1, 1, 0]) > 0, "b": np.array([0, 1, 0]) > 0, "c": np.zeros(3, bool)}
    warn_outside({"c": outside["c"]}, "Held flat.")
    with pytest.warns(ExtrapolationWarning, match=r"^2 row.*'a', 'b'\. Held flat") as caught:
        warn_outside(outside, "Held flat.")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["b", "Male", "male ", " male", "A"], ("A", "b", "male")),
        ([10.0, 2.0, 2.5], ("2", "2.5", "10")),
        (pd.Categorical(["low", "high"], ["none", "low", "high"]), ("low", "high")),
        ([True, False], ("False", "True")),
    ],
)
def test_levels(values, levels):
    assert Factor.learn(pd.Series(values)).levels == levels


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.sampled_from(["a", "A", " a", "b", "B ", "c d", "C  d"]), min_size=1))
def test_factor_ignores_row_order_and_codes_every_row(labels):
    column = pd.Series(labels)
    factor = Factor.learn(column)
    assert Factor.learn(column[::-1]) == factor
    decoded = [factor.levels[code] for code in factor.codes(column)]
    assert list(map(fold, decoded)) == list(map(fold, labels))


def test_contrasts_and_unseen_levels():
    factor = Factor("site", ("a", "b", "c"))
    assert factor.contrasts(pd.Series(["C", "a", "b"])).tolist() == [[0, 1], [0, 0], [1, 0]]
    with pytest.raises(ValueError, match="'site' has the level 'd'"):
        factor.codes(pd.Series(["a", "d"]))
    assert factor.codes(pd.Series(["b", "d"]), allow_new=True).tolist() == [1, -1]


def test_a_missing_label_is_never_given_a_level():
    with pytest.raises(ValueError, match="'site' has missing"):
        Factor("site", ("a", "b")).codes(pd.Series(["a", None, "b"]))


def test_identifiers_that_differ_in_case_are_refused():
    with pytest.raises(ValueError, match="'a1', 'A1'"):
        Factor.learn(pd.Series(["a1", "A1"], name="bird"), identifiers=True)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d-%b-%y", "%d%b%Y", "%d %B %Y", "%B %d, %Y", "%b. %dth, %Y", "%A, %d %B %Y", "%d-%b"),
        *("%Y-%m", "%Y/%m", "%m/%Y", "%Ym%m", "%b-%y", "%B %Y", "%Y-%b-%d", "%d.%m.%Y %H:%M"),
        *("%d%b%Y:%H:%M:%S", "%b %d %Y %I:%M %p", "%Y-%m-%dT%H:%M:%SZ"),
    ],
)
def test_dates_in_any_spelling_are_refused_as_dates(spelling):
    days = pd.date_range("2011-01-04", periods=40, freq="9D").strftime(spelling)
    data = pd.DataFrame({"seen": [*days, *days, "unknown", None]})
    assert not holds_labels(data, "seen")
    with pytest.raises(ValueError, match="'seen' holds dates"):
        select(data, ["seen"])


@pytest.mark.parametrize(
    "form",
    ["{} kg", "{}kg", "{},5 µg/dL", "-{} °C", "5 ft {} in", "1{}/80", "08:{}", "{}. März 2020"],
)
@pytest.mark.parametrize(("distinct", "repeats"), [(2, 1), (20, 30)])
def test_measurements_with_units_are_not_categories(form, distinct, repeats):
    data = pd.DataFrame({"x": [form.format(10 + k) for k in range(distinct)] * repeats})
    assert not holds_labels(data, "x")
    with pytest.raises(ValueError, match="'x' should hold numbers"):
        select(data, ["x"])


def test_a_polars_frame_gives_the_same_columns():
    data = pl.DataFrame(
        {
            "Lead": [1, None, 3],
            "sex": pl.Series(["male", "female", "female"], dtype=pl.Categorical),
            "dose": pl.Series(["high", "low", "low"], dtype=pl.Enum(["low", "high"])),
        }
    )
    table = select(data, ["lead"], ["sex", "dose"], missing="drop")
    assert table.lead.to_dict() == {0: 1.0, 2: 3.0}
    assert holds_labels(data, "sex")
    assert Factor.learn(table.sex).levels == ("female", "male")
    assert Factor.learn(table.dose).levels == ("low", "high")
    with pytest.raises(ValueError, match="not LazyFrame"):
        select(data.lazy(), ["lead"])
