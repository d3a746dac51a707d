"""The stored results of other methods must belong to the data sets that the code makes today."""

import pytest

from sparseadd import datasets, scenarios, study
from sparseadd.cohort import Cohort


def test_the_rivals_saw_todays_data_sets():
    stored = datasets.load("results/rivals")
    assert set(stored.scenario) == set(scenarios.ALL)
    for _, methods in stored.groupby("scenario").method:
        assert set(methods) >= {"MARS", "mgcv", "Group lasso"}
    for (name, replicate), seen in stored.groupby(["scenario", "replicate"]).fingerprint:
        assert set(seen) == {study.dataset(name, scenarios.ALL[name], replicate).fingerprint}


@pytest.mark.parametrize("name", ["wei_default", "wei_paper", "wei_chains"])
def test_our_stored_scores_are_of_the_data_sets_that_the_rivals_saw(name):
    keys = ["scenario", "replicate", "fingerprint"]
    ours = datasets.load(f"results/{name}")[keys]
    theirs = datasets.load("results/rivals")[keys].drop_duplicates()
    assert len(ours.merge(theirs)) == len(ours) > 0


def test_the_rivals_saw_todays_cohort():
    stored, cohort = datasets.load("results/cohort_rivals"), Cohort()(0)
    assert set(stored.fingerprint) == {cohort.fingerprint}
    assert list(stored.outcome) == cohort.outcomes * 3


def test_each_scenario_has_six_published_rows():
    joined = scenarios.describe().merge(datasets.load("results/published"))
    assert joined.groupby("scenario").size().tolist() == [6] * 12


def test_the_published_oracle_rows_fit_the_implied_design():
    rows = scenarios.describe().merge(datasets.load("results/published"))
    for row in rows.query("method == 'DL(Oracle)' and fp > 0").itertuples():
        real, terms = (4, row.p) if row.table == 1 else (3, row.p * (row.p + 1) // 2)
        # The Oracle picks as many terms as are real. The percentages are rounded to 0.01.
        balanced = abs(row.fp * (terms - real) - row.fn * real) <= 0.005 * terms
        assert balanced == (row.design == "implied")
