import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import sparseadd as sa
from sparseadd.report import findings, privacy, tables


@pytest.fixture
def table(cohort):
    """The first person, who has four rows, stands out in every way."""
    table = cohort.fillna({"age": 50, "site": "@home"}).assign(mirex=0.0, transplant=0)
    table.loc[:3, ["site", "age", "mirex", "transplant"]] = "!Atoll", 103.0, 3.217, 1
    return table


@pytest.mark.parametrize("outcome", [["memory"], ["memory", "weight"]])
def test_a_rare_category_is_adjusted_for_but_never_named(prepare_table, table, outcome):
    study = prepare_table(table, outcome=outcome, covariates="site", draws=10)
    fit, (warning,) = study.fit()
    assert fit.design.factors["site"].levels == ("-north", "<b>Zürich", "@home", "!Atoll")
    assert study.screen.withheld == ["site[!Atoll]"]
    assert tables.sample(study).loc["site, n (%)"].iloc[-1:, 0].to_dict() == {"(rare)": "4 (1.2)"}
    assert "Atoll" not in warning + fit.diagnostics.rename(study.screen.scrub, level="of").to_csv()
    assert "categories of site" in next(findings.withheld(study))
    drawn = study.screen.for_drawing(fit, table)
    figure = sa.plots.traces(drawn, len(fit.diagnostics) - len(outcome))
    assert not [ax for ax in figure.axes if "Atoll" in ax.get_title()]
    plt.close(figure)


def test_curves_and_rugs_stop_short_of_the_extreme_rows(prepare_table, table):
    study = prepare_table(table, smooth_covariates="age")
    fit, _ = study.fit()
    drawn, ends = study.screen.for_drawing(fit, table), np.sort(table["age"])[[4, -5]]
    curve = drawn.curve("age")
    np.testing.assert_allclose(curve.index[[0, -1]], ends)
    np.testing.assert_allclose(drawn.design.variables["age"].quantiles[[0, -1]], ends)
    np.testing.assert_allclose(curve, fit.curve("age", at=curve.index))


def test_a_column_in_which_few_people_differ_shows_no_effect(fitted, prepare_table, table):
    results = fitted(table, exposures="pcb1,mirex", keep="mirex")
    assert list(results.moves) == results.featured == ["pcb1"]
    assert "mirex rests on very few" in " ".join(findings.findings(results))
    assert "transplant" not in tables.sample(prepare_table(table, covariates="transplant")).to_csv()
    assert prepare_table(table, covariates="transplant").screen.withheld == ["transplant"]
    with pytest.raises(ValueError, match="Too few rows differ in 'mirex'"):
        prepare_table(table, exposures="mirex")


def test_repeated_visits_do_not_make_two_people_many(prepare_table, table):
    table.loc[4:7, ["site", "age"]] = "!Atoll", 103.0
    roles = {"covariates": "site", "smooth_covariates": "age"}
    assert prepare_table(table, **roles).screen.withheld == []
    screen = prepare_table(table, group="id", **roles).screen
    assert screen.withheld == ["site[!Atoll]"]
    assert screen.bounds["age"][1] < 80


def test_a_small_study_has_no_outer_percentiles(fitted, table):
    results = fitted(table.head(40))
    row = tables.exposures(results.analysis, results.fit).loc["pcb1", list(tables.PERCENTILES)]
    assert row.isna().tolist() == [True, False, False, False, True]


def test_a_rare_category_cannot_be_chosen_as_the_reference(prepare, table):
    with pytest.raises(ValueError, match="Too few of the rows used have site"):
        prepare(table, covariates="site", reference={"site": "!Atoll"})


def test_no_hidden_count_follows_from_a_total():
    counts = pd.DataFrame([[2, 30, 9], [40, 50, 60], [20, 25, 70]])
    hidden = privacy.with_complements(counts < 5, counts, across=True)
    assert hidden.iloc[0, 0]
    assert 1 not in [*hidden.sum(axis=0), *hidden.sum(axis=1)]
    assert not hidden.all(axis=None)
