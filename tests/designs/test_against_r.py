"""Surveys, survival and matched sets against svyglm, coxph, svycoxph and clogit."""

import numpy as np
import pytest
from scipy import stats

SHRUNK, UNSHRUNK = ["mean", "lower", "upper"], ["unshrunk", "unshrunk_lower", "unshrunk_upper"]


def estimate_and_error(fit, table):
    freedom = fit.settings.get("design_df", np.inf)
    mean, lower, upper = np.asarray(table).T
    return mean, (upper - lower) / (2 * stats.t.ppf(0.975, freedom))


def slopes(fit, columns, **options):
    effects = fit.exposure_effects(ratio=False, **options).xs(0.5, level="others_at")
    return effects[columns].div(effects["high"] - effects["low"], axis=0)


def assert_agrees(fit, table, expected):
    mean, error = estimate_and_error(fit, table)
    np.testing.assert_array_less(np.abs(mean - expected["estimate"]), expected["se"] / 4)
    np.testing.assert_allclose(error, expected["se"], rtol=0.1)


@pytest.mark.parametrize("columns", [SHRUNK, UNSHRUNK], ids=["kept", "unshrunk"])
def test_straight_lines_agree(kind, columns, straight_fit, in_r):
    fit = straight_fit(kind)
    assert_agrees(fit, slopes(fit, columns), in_r[kind].loc[["a", "b", "c"]])


def test_the_default_s_unshrunk_columns_agree(kind, default_fit, in_r):
    fit = default_fit(kind)
    assert_agrees(fit, slopes(fit, UNSHRUNK), in_r[kind].loc[["a", "b", "c"]])


def test_covariates_agree(kind, straight_fit, in_r):
    fit = straight_fit(kind)
    assert_agrees(fit, fit.covariate_effects(ratio=False), in_r[kind].loc[["z"]])


@pytest.mark.parametrize("columns", [SHRUNK, UNSHRUNK], ids=["kept", "unshrunk"])
def test_each_of_several_outcomes_agrees(columns, straight_fit, in_r):
    fit = straight_fit("gaussian", outcome=("y", "y2"))
    for outcome, model in [("y", "gaussian"), ("y2", "second_outcome")]:
        assert_agrees(fit, slopes(fit, columns, outcome=outcome), in_r[model].loc[["a", "b", "c"]])


@pytest.mark.parametrize("name", ["gaussian", "subpopulation", "lone_units"])
def test_degrees_of_freedom(name, straight_fit, in_r):
    expected = in_r["design_df"]["estimate"].rename({"full": "gaussian"})
    assert straight_fit(name).settings["design_df"] == expected[name]


def test_quartiles_are_weighted(straight_fit, in_r, table):
    compared = straight_fit("gaussian").exposure_effects().loc[("a", 0.5), ["low", "high"]]
    expected = in_r["quartiles"]["estimate"]
    np.testing.assert_allclose(compared, expected, atol=0.02)
    assert np.abs(table["a"].quantile([0.25, 0.75]).to_numpy() - expected).min() > 0.1


def test_proportional_hazards_agree_with_cox_zph(straight_fit, in_r):
    checks = straight_fit("cox", outcome="everyone", time="fading").proportional_hazards()
    expected = np.sqrt(in_r["chi_squared"]["estimate"])
    # R tests each drift with the other terms' held at zero, and with the exact information.
    np.testing.assert_allclose(checks["z"].abs()[expected.index], expected, rtol=0.2, atol=1)
    assert checks.index[checks["p_value"] < 0.01].tolist() == ["c"]
    assert checks.loc["c", "z"] < 0


def test_standardised_survival(straight_fit, in_r):
    curves = straight_fit("cox", strata="site").survival({"a": 1}, {"a": -1}, times=[2, 5])["mean"]
    for curve, model in [("profile", "survival_high"), ("reference", "survival_low")]:
        np.testing.assert_allclose(curves[:, curve], in_r[model]["estimate"], atol=0.004)


def test_survival_of_a_new_person_agrees_with_survfit(straight_fit, in_r, table):
    fit, person = straight_fit("cox"), table[["a", "b", "c", "z"]].head(1) * 0
    curves = fit.survival({"a": 1}, data=person, times=[5])
    assert_agrees(fit, curves.loc[[(5, "profile")]], in_r["one_person"])


def test_risks_are_the_population_s(straight_fit, in_r):
    risks = straight_fit("binomial").risk_ratio({"a": 1}, {"a": -1})["mean"]
    high, low = in_r["risk"]["estimate"][["high", "low"]]
    np.testing.assert_allclose(risks, [high, low, high / low], rtol=0.01)


def test_an_average_risk_has_the_design_s_error(straight_fit, in_r):
    fit = straight_fit("binomial")
    observed = fit.risk_difference({"a": 1}).loc[["reference"]]
    assert_agrees(fit, observed, in_r["risk"].loc[["covariates_fixed"]])
