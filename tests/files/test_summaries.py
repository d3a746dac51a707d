from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import sparseadd as sa
from sparseadd.files.summaries import check_no_summaries

INPUTS = Path(__file__).with_name("inputs")
CLEAN = pd.read_csv(INPUTS / "clean.csv")


def check(table):
    check_no_summaries(table, pd.RangeIndex(2, len(table) + 2))


def cohort(rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.lognormal(size=(rows, 4)).round(2), columns=list("abcd"))
    return table.assign(sex=rng.integers(2, size=rows), age=rng.integers(20, 80, rows))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("mean_and_sd_rows.csv", [42, 43]),
        ("unlabelled_mean_row.csv", [42]),
        ("limits_row.csv", [2]),
    ],
)
def test_the_refusal_names_the_extra_rows_and_no_others(name, rows):
    with pytest.raises(ValueError, match="summary") as refusal:
        sa.read_table(INPUTS / name)
    assert f"skip={rows}" in str(refusal.value)
    assert_frame_equal(sa.read_table(INPUTS / name, skip=rows), CLEAN)
    assert len(sa.read_table(INPUTS / name, skip=[])) == 40 + len(rows)


@pytest.mark.parametrize("rows", [30, 3000])
@pytest.mark.parametrize(
    "statistics", [["mean"], ["std"], ["sum"], ["count", "mean", "sem", "var"]]
)
@pytest.mark.parametrize("top", [False, True])
def test_summaries_are_found_with_no_label_at_all(rows, statistics, top):
    table = cohort(rows)
    extra = table.agg(statistics).round(2)
    first = 2 if top else rows + 2
    with pytest.raises(ValueError, match="summary") as refusal:
        check(pd.concat([extra, table] if top else [table, extra]))
    assert f"skip={list(range(first, first + len(extra)))}" in str(refusal.value)


@pytest.mark.parametrize("rows", [slice(None), slice(5, 6), slice(7, 8)])
def test_quantiles_are_found_under_a_label_in_any_language(rows):
    table = cohort(50).rename(index="P{}".format)
    extra = table.describe().round(2)[rows].rename(index=lambda _: "Сводка")
    with pytest.raises(ValueError, match="summary") as refusal:
        check(pd.concat([table, extra]).reset_index())
    assert f"skip={list(range(52, 52 + len(extra)))}" in str(refusal.value)


def test_the_lowest_participant_may_have_an_identifier_of_another_form():
    table = cohort(30).drop(columns="sex").astype(float).apply(np.sort)
    table.loc[0] = [0.01, 0.01, 0.01, 0.01, 18]
    check(table.rename(index=lambda k: f"P{k}" if k else "pilot-1").reset_index())


def test_a_mean_is_found_beside_a_row_number_and_censored_cells():
    table = cohort(50).astype(float)
    table.loc[:9, "a"] = np.nan
    table.loc[50] = table.mean().round(2)
    with pytest.raises(ValueError, match=r"skip=\[52\]"):
        check(table.astype({"a": object}).fillna("<LOD").reset_index())


@pytest.mark.parametrize("seed", range(20))
def test_participants_are_never_taken_for_summaries(seed):
    table = cohort(12 + 10 * seed, seed)
    exposures = list("abcd")
    below_limits, imputed = table.copy(), table.copy()
    below_limits.loc[0, exposures] = 0.01
    imputed.loc[0, exposures] = table.loc[1:, exposures].mean().round(2)
    gap = table.apply(np.sort)
    gap.loc[0, "a"] = np.nan
    grid = pd.DataFrame({"x": np.linspace(0, 1, len(table))}).eval("y = x ** 2")
    for each in (
        table,
        table.apply(np.sort),
        table.round(),
        table > 1,
        below_limits,
        imputed,
        gap,
        grid,
    ):
        check(each)
        check(each.rename(index="P{}".format).reset_index())
