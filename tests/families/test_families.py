"""Binary, count, grouped and multiple outcomes, against statsmodels where the truth is linear."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit

import sparseadd as sa

ROLES = {"exposures": ["x", "inert"], "covariates": ["z", "arm"]}
FORMULA = "y ~ x + z + arm"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def linear(rng):
    n = 1200
    table = pd.DataFrame(rng.uniform(-1, 1, (n, 2)), columns=["x", "inert"]).assign(
        z=rng.normal(50, 10, n),
        arm=rng.choice(["a", "b"], n),
        time=rng.random(n),
        g=np.arange(n) // 6,
    )
    return table.assign(link=table["x"] + 0.03 * (table["z"] - 50) - 0.5 * table["arm"].eq("b"))


def assert_agrees(fit, peer):
    """Estimates and standard errors agree to within the Monte Carlo error of 1000 effective draws.

    That is 0.03 standard errors for a mean and 2% for a standard deviation. Four times as much is
    allowed, and as much again because a posterior mean is not a maximum.
    """
    draws = fit.posterior["covariate_effect"].to_numpy().reshape(-1, 2)
    estimates, errors = (values[["z", "arm[T.b]"]].to_numpy() for values in (peer.params, peer.bse))
    assert np.abs((draws.mean(axis=0) - estimates) / errors).max() < 0.25
    np.testing.assert_allclose(draws.std(axis=0), errors, rtol=0.1)


def test_gaussian_against_least_squares(linear, rng, quick):
    table = linear.assign(y=linear["link"] + rng.normal(size=len(linear)))
    fit = quick(sa.SparseAdditive(table, "y", **ROLES), draws=700)
    assert_agrees(fit, smf.ols(FORMULA, table).fit())


def test_binary_against_glm(linear, rng, quick):
    table = linear.assign(y=rng.binomial(1, expit(linear["link"])))
    fit = quick(sa.SparseAdditive(table, "y", **ROLES, family="binomial"), draws=700)
    assert_agrees(fit, smf.glm(FORMULA, table, family=sm.families.Binomial()).fit())


def test_counts_against_negative_binomial_regression(linear, rng, quick):
    means = np.exp(linear["link"] + linear["time"]) * rng.gamma(2, 0.5, len(linear))
    table = linear.assign(y=rng.poisson(means))
    model = sa.SparseAdditive(table, "y", **ROLES, family="negative_binomial", offset="time")
    fit = quick(model, draws=700)
    peer = smf.negativebinomial(FORMULA, table, offset=table["time"]).fit(disp=False, maxiter=200)
    assert_agrees(fit, peer)
    assert abs((1 / fit.posterior["dispersion"]).mean() - peer.params["alpha"]) < peer.bse["alpha"]


def test_poisson_counts_against_glm(linear, rng, quick):
    table = linear.assign(y=rng.poisson(np.exp(linear["link"])))
    fit = quick(sa.SparseAdditive(table, "y", **ROLES, family="negative_binomial"), draws=700)
    assert_agrees(fit, smf.glm(FORMULA, table, family=sm.families.Poisson()).fit())
    assert fit.noise().loc[("dispersion", "y"), "median"] > 20


def test_random_intercepts_against_mixedlm(linear, rng, quick):
    intercepts = rng.normal(0, 8, 200)
    table = linear.assign(y=10 * linear["link"] + intercepts[linear["g"]] + rng.normal(0, 5, 1200))
    table["z"] += rng.normal(0, 20, 200)[table["g"]]
    fit = quick(sa.SparseAdditive(table, "y", **ROLES, group="g"), draws=700)
    peer = smf.mixedlm(FORMULA, table, groups="g").fit()
    assert_agrees(fit, peer)
    for name, variance in [("sigma", peer.scale), ("group_sd", peer.cov_re.iloc[0, 0])]:
        assert abs(fit.posterior[name].mean() - variance**0.5) < fit.posterior[name].std() / 2


def test_a_missing_outcome_is_informed_by_the_others(linear, rng, quick):
    """Values missing where a correlated outcome is high would bias a fit to that outcome alone."""
    noise = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], len(linear)).T
    table = linear.assign(y=linear["link"] + noise[0], partial=linear["link"] + noise[1])
    table["partial"] = table["partial"].mask(noise[0] > 0.5)
    assert (table["partial"] - table["link"]).mean() < -0.3
    fit = quick(sa.SparseAdditive(table, ["y", "partial"], **ROLES))
    assert fit.settings["rows"] == len(table)
    average = fit.predict_draws().sel(outcome="partial").mean("row")
    assert abs(average.mean() - table["link"].mean()) < 4 * average.std() < 0.2


def test_independent_residuals_narrow_the_overall_interval(model_of, fit_of, quick):
    fits = fit_of("several"), quick(model_of("several", residuals="independent"))
    wide, narrow = (fit.contrast({"lead": 3.0}).eval("upper - lower").item() for fit in fits)
    # With three outcomes correlated at 0.5, the ratio is about √2.
    assert 1.15 < wide / narrow < 1.7


@pytest.mark.parametrize(
    ("levels", "event"),
    [((0, 1), None), ((False, True), None), (("No", " YES"), None), ((1, 2), 2), (("b", "a"), "a")],
)
def test_any_coding_of_a_binary_outcome_gives_the_same_event(people, model_of, levels, event):
    cases = people["case"].eq("yes")
    model = model_of(
        "binary",
        people.assign(case=cases.map(dict(zip([False, True], levels, strict=True)))),
        event=event,
    )
    np.testing.assert_array_equal(model.outcome.observed(model.data)[0], cases)


def test_the_fit_says_which_level_is_the_event(fit_of):
    assert "event 'yes'" in repr(fit_of("binary"))


@pytest.mark.parametrize(
    ("values", "family", "message"),
    [
        ([1, 2], "binomial", "'y' holds '1', '2'. Say which is the event"),
        (["ill", "well"], "binomial", "'y' holds 'ill', 'well'. Say which"),
        ([0, 1, 9], "binomial", "'y' must have two values"),
        ([0], "binomial", "'y' must have two values"),
        ([0, 1.5], "negative_binomial", "'y' must hold counts"),
        ([-1, 3], "negative_binomial", "'y' must hold counts"),
        ([0], "negative_binomial", "'y' is zero in every row"),
        (["yes", "no"], "gaussian", "'y' should hold numbers.*binomial"),
    ],
)
def test_an_outcome_of_the_wrong_kind_is_refused(linear, values, family, message):
    with pytest.raises(ValueError, match=message):
        sa.SparseAdditive(linear.assign(y=np.resize(values, 1200)), "y", **ROLES, family=family)


def test_person_time_in_place_of_its_logarithm_is_refused(people, model_of):
    with pytest.raises(ValueError, match="give its logarithm"):
        model_of("counts", people.assign(log_time=365 * people["log_time"]))


@pytest.mark.parametrize("separator", ["x", "z"])
def test_complete_separation_is_finite_and_named(linear, quick, separator):
    table = linear.head(150).assign(y=lambda rows: rows[separator] > rows[separator].median())
    with pytest.warns(sa.ConvergenceWarning, match="separation"):
        fit = quick(sa.SparseAdditive(table, "y", **ROLES, family="binomial"))
    for values in (
        fit.predict(),
        fit.exposure_effects(),
        fit.covariate_effects(),
        fit.loo()["elpd"],
    ):
        assert np.isfinite(values).all(axis=None)


def test_a_category_without_events_has_a_finite_odds_ratio(linear, rng):
    table = linear.head(300).assign(y=lambda rows: rows["arm"].eq("a") & (rng.random(300) < 0.4))
    fit = sa.SparseAdditive(table, "y", **ROLES, family="binomial").fit(workers=1)
    assert 0 < fit.covariate_effects().loc["arm[b]", "upper"] < 0.2


def test_a_rare_outcome_converges(linear, rng):
    table = linear.assign(y=rng.binomial(1, expit(linear["link"] - 3.9)))
    assert 0.01 < table["y"].mean() < 0.03
    fit = sa.SparseAdditive(table, "y", **ROLES, family="binomial").fit(workers=1)
    risk = fit.predict_draws().mean("row")
    assert abs(risk.mean() - table["y"].mean()) < risk.std() / 2


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
def test_every_chain_finds_a_strong_effect_beside_random_intercepts(linear, rng, quick, family):
    link = 3 + 2 * linear["x"] + 0.5 * rng.normal(size=len(linear))[linear["g"]]
    y = link + rng.normal(0, 0.1, len(link)) if family == "gaussian" else rng.poisson(np.exp(link))
    model = sa.SparseAdditive(linear.assign(y=y), "y", "x", family=family, group="g")
    assert (quick(model, chains=16, draws=10, warmup=10).posterior["size"] > 0.5).all()


def test_one_wild_count_does_not_derail_the_chains(linear, rng):
    table = linear.head(300).assign(y=[9999, *rng.poisson(2, 299)])
    with pytest.warns(UserWarning, match="look like codes"):
        fit = sa.SparseAdditive(table, "y", "x", family="negative_binomial").fit()
    assert fit.diagnostics["r_hat"].max() < 1.01


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
def test_strong_effects_between_groups_do_not_trap_the_chains(rng, quick, family):
    member = np.arange(600) // 6
    data = pd.DataFrame(rng.normal(size=(100, 3))[member], columns=["a", "b", "z"]).assign(g=member)
    link = data["a"] + 0.7 * data["z"] + rng.normal(0, 0.1, 100)[member]
    data["y"] = rng.normal(link, 0.3) if family == "gaussian" else rng.poisson(np.exp(1 + link))
    fit = quick(sa.SparseAdditive(data, "y", ["a", "b"], covariates="z", group="g", family=family))
    assert fit.diagnostics["r_hat"].max() < 1.1


@pytest.mark.parametrize(("n", "p"), [(30, 4), (50, 20)])
def test_the_residual_covariance_does_not_collapse_with_few_rows(quick, n, p):
    for seed in range(3):
        cohort = sa.cohort.Cohort(n, p, effect=0)(seed)
        roles = {"covariates": cohort.covariates, "smooth_covariates": cohort.smooth_covariates}
        fit = quick(sa.SparseAdditive(cohort.data, cohort.outcomes, cohort.exposures, **roles))
        assert np.linalg.eigvalsh(fit.posterior["correlation"]).min() > 1e-3


@pytest.mark.parametrize("outcome", ["score", ["errors", "score"]])
def test_a_wild_outcome_is_named(people, quick, outcome):
    table = people.assign(score=people["score"].mask(people.index == "record-007", 9876))
    with pytest.warns(UserWarning, match="One value of 'score' makes up .* such as 9999") as caught:
        quick(sa.SparseAdditive(table, outcome, ["lead", "zinc"], errors="gaussian"))
    assert len(caught) == 1
