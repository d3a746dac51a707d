import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import logsumexp

import sparseadd as sa
from sparseadd.results import links


def flat(draws):
    return draws.to_numpy().reshape(-1, *draws.shape[2:])


def test_predict_summarises_the_draws(any_fit, people):
    table, draws = any_fit.predict(people.head(9), 0.9), flat(any_fit.predict_draws(people.head(9)))
    expected = np.stack([draws.mean(axis=0), *np.quantile(draws, [0.05, 0.95], axis=0)], axis=-1)
    np.testing.assert_allclose(table, expected.reshape(-1, 3))
    assert list(table.index.unique(0)) == list(people.index[:9])


@pytest.mark.parametrize("kind", ["single", "paper"])
def test_predictions_are_closer_to_the_truth_than_the_noise_allows_a_row(fit_of, people, kind):
    errors = (fit_of(kind).predict()["mean"] - 100) / 10 - people["link"]
    # Least squares on all 50 or so columns would leave a mean square of 50 / 400.
    assert (errors**2).mean() < 50 / 400


def test_the_mean_alone_is_the_same_mean(any_fit):
    pd.testing.assert_frame_equal(any_fit.predict(interval=None), any_fit.predict()[["mean"]])


def test_the_ways_of_a_large_job_change_nothing(any_fit, people, monkeypatch):
    def answers():
        return any_fit.predict(), any_fit.loo()[["elpd"]], any_fit.log_score(people).to_frame()

    small = answers()
    monkeypatch.setattr(links, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(links, "_MANY_ROWS", 1)
    for found, expected in zip(answers(), small, strict=True):
        pd.testing.assert_frame_equal(found, expected, rtol=2e-5, atol=1e-5)


def test_log_likelihood_against_scipy(any_fit, people):
    any_fit = replace(any_fit, errors=None)
    rows, posterior, outcome = people.head(6), any_fit.posterior, any_fit.outcome
    means, y = flat(any_fit.predict_draws(rows)), rows[outcome.names].to_numpy()
    found = flat(any_fit.log_likelihood(rows))
    if outcome.family == "binomial":
        expected = stats.bernoulli(means).logpmf(y.T == "yes")
    elif outcome.family == "negative_binomial":
        size = flat(posterior["dispersion"])[:, None]
        expected = stats.nbinom(size, size / (size + means)).logpmf(y.T)
    elif len(outcome.names) == 1:
        expected = stats.norm(means, flat(posterior["sigma"])).logpdf(y.T)
    else:
        sd = flat(posterior["sigma"])[-1]
        covariance = np.outer(sd, sd) * flat(posterior["correlation"])[-1]
        expected = [
            stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(row[seen])
            for mean, row, seen in zip(means[-1], y, ~np.isnan(y), strict=True)
        ]
    np.testing.assert_allclose(found[-1] if means.ndim > 2 else found, expected, rtol=1e-8)
    np.testing.assert_allclose(any_fit.log_score(rows), logsumexp(found, 0) - np.log(len(found)))


def test_loo_is_close_to_refitting_without_the_row(model_of, people, quick):
    few, options = (
        people.head(60),
        {"exposures": "zinc", "interactions": False, "smooth_covariates": ()},
    )
    fit = quick(model_of("single", few, **options), draws=2000)
    inner = few[few["zinc"].between(1, 9)]
    loo, in_sample = fit.loo().loc[inner.index], fit.log_score(inner)
    row = (in_sample - loo["elpd"]).idxmax()
    refit = quick(model_of("single", few.drop(row), **options), draws=2000)
    density = np.exp(flat(refit.log_likelihood(few.loc[[row]])))
    error = density.std() / density.mean() * np.sqrt(2 / 2000)
    assert abs(loo.loc[row, "elpd"] - np.log(density.mean())) < 4 * error
    assert in_sample[row] - np.log(density.mean()) > 4 * error


def test_loo_is_the_psis_of_arviz(any_fit, people):
    rows = people.head(40)
    expected = array_stats.loo(any_fit.log_likelihood(rows).to_numpy(), 0, 1)[:2]
    np.testing.assert_allclose(any_fit.loo(rows).T, expected, atol=1e-7)


def test_loo_refuses_too_few_draws(model_of, quick):
    with pytest.raises(ValueError, match="at least 30 draws, and the fit has 20"):
        quick(model_of("single"), draws=10).loo()


def test_arviz_reads_the_export_and_agrees(any_fit):
    tree = any_fit.to_arviz(log_likelihood=True)
    import arviz

    r_hat = arviz.rhat(tree, var_names=["size"])["size"].sel(term="lead").item()
    assert r_hat == pytest.approx(any_fit.summary().loc["lead", "r_hat"])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter of Pareto")
        theirs = arviz.loo(tree, pointwise=True, reff=1.0)
    expected = theirs.elpd_i if hasattr(theirs, "elpd_i") else theirs.loo_i
    # Versions of ArviZ round the length of the smoothed tail differently, by one draw in 600.
    assert np.abs(any_fit.loo()["elpd"] - expected.to_numpy()).mean() < 1 / 600


@pytest.mark.parametrize("kind", ["single", "several", "grouped", "counts"])
def test_predictive_intervals_hold_replicated_outcomes(fit_of, kind):
    fit = fit_of(kind)
    table = fit.predict(level=0.8, interval="predictive")
    replicates = fit.simulate(draws=200).to_numpy().reshape(200, -1)
    lower, upper = table["lower"].to_numpy(), table["upper"].to_numpy()
    # A count can equal a limit. The margin is five standard errors of either share.
    assert ((lower < replicates) & (replicates < upper)).mean() < 0.81
    assert ((lower <= replicates) & (replicates <= upper)).mean() > 0.79
    np.testing.assert_allclose(table["mean"], fit.predict()["mean"])


def test_a_gaussian_predictive_interval_is_that_of_the_mixture_over_the_draws(fit_of, people):
    fit, rows = fit_of("several"), people.iloc[[*range(20), 0]]
    table = fit.predict(rows, 0.8, interval="predictive").to_numpy().reshape(21, 3, 3)
    mixture = stats.norm(flat(fit.predict_draws(rows)), flat(fit.posterior["sigma"])[:, None])
    shares = [mixture.cdf(table[..., k]).mean(axis=0) for k in (1, 2)]
    # Fresh noise in each of the 600 draws would leave this error.
    assert np.sqrt(np.mean((np.transpose(shares) - [0.1, 0.9]) ** 2)) < np.sqrt(0.09 / 600)
    np.testing.assert_allclose(table[0], table[-1])


def test_replicates_have_the_spread_of_the_data(any_fit):
    observed = any_fit.outcome.observed(any_fit.data).T
    replicates = np.where(np.isnan(observed), np.nan, any_fit.simulate(draws=200))
    for statistic in (np.nanmean, np.nanstd):
        replicated = statistic(replicates, axis=1)
        gap = np.abs(statistic(observed, axis=0) - replicated.mean(axis=0))
        assert (gap < 4 * replicated.std(axis=0)).all()


def test_replicates_keep_the_correlation_between_outcomes(fit_of):
    fit = fit_of("several")
    noise = fit.simulate().to_numpy() - fit.predict()["mean"].to_numpy().reshape(-1, 3)
    expected = fit.posterior["correlation"].mean(["chain", "draw"])
    np.testing.assert_allclose(np.corrcoef(noise.reshape(-1, 3).T), expected, atol=0.04)


@pytest.mark.parametrize("kind", ["grouped binary", "grouped", "counts"])
def test_risk_difference_averages_over_the_people(fit_of, people, kind, monkeypatch):
    fit = fit_of(kind)
    monkeypatch.setattr(links, "_CHUNK_CELLS", 1)
    high, low = (flat(fit.predict_draws(people.assign(lead=x))).mean(axis=1) for x in (3.0, 0.5))
    table = fit.risk_difference({"lead": 3.0}, {"lead": 0.5})
    np.testing.assert_allclose(table["mean"], [high.mean(), low.mean(), (high - low).mean()])
    np.testing.assert_allclose(table.iloc[2, 1:], np.quantile(high - low, [0.025, 0.975]))


def test_risk_difference_without_groups_is_for_the_population(fit_of, people):
    fit, profiles = fit_of("grouped binary"), ({"lead": 3.0}, {"lead": 0.5})
    found = fit.risk_difference(*profiles, people.drop(columns="person"))
    expected = fit.risk_difference(*profiles, people.assign(person=people.index))
    gaps = (found - expected).abs().max(axis=1)
    # Each limit, from 600 draws, has an error of 0.03 widths.
    assert (gaps < 0.12 * (expected["upper"] - expected["lower"])).all()


def test_known_groups_keep_their_intercepts_and_new_ones_get_their_own(fit_of, people):
    fit = fit_of("grouped")
    labels = ["participant-000", "new", "new", "other"]
    known, new, same, other = flat(fit.predict_draws(people.iloc[[0] * 4].assign(person=labels))).T
    variance = (flat(fit.posterior["group_sd"]) ** 2).mean()
    np.testing.assert_allclose(new, same)
    assert np.var(new - other) == pytest.approx(2 * variance, rel=4 * np.sqrt(2 / len(new)))
    assert np.var(known) < variance / 3
    alone = flat(fit.predict_draws(people.head(1).assign(person="other")))
    np.testing.assert_allclose(alone[:, 0], other)
    nameless = fit.predict(people.drop(columns="person"))["mean"]
    errors = [np.var(people["visit_score"] - mean) for mean in (fit.predict()["mean"], nameless)]
    assert errors[0] < errors[1] / 2


def test_the_offset_scales_the_mean(fit_of, people):
    fit, doubled = fit_of("counts"), people.assign(log_time=people["log_time"] + np.log(2))
    np.testing.assert_allclose(fit.predict(doubled), 2 * fit.predict(people))


def test_an_offset_that_was_not_logged_is_refused(fit_of, people):
    with pytest.raises(ValueError, match=r"'log_time' reaches 365.*logarithm"):
        fit_of("counts").predict(people.assign(log_time=365))


def test_loo_needs_the_intercepts_that_the_fit_used(fit_of, people, tmp_path):
    fit = fit_of("grouped")
    fit.save(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match=r"intercepts of 'person'.*rows=True"):
        sa.load(tmp_path / "fit.nc").loo(people)
    for rows in (people.drop(columns="person"), people.assign(person="new")):
        with pytest.raises(ValueError, match="'person'"):
            fit.loo(rows)


def test_any_index_is_kept(fit_of, people):
    rows = people.iloc[[3, 3, 1]].set_index(["person", "case"])
    assert fit_of("single").predict(rows).index.equals(rows.index)
    assert fit_of("several").predict(rows).index.names == ["person", "case", "outcome"]
    assert fit_of("single").predict_draws(rows).sizes["row"] == 3
    assert fit_of("single").simulate(rows)["row"].to_numpy().tolist() == rows.index.tolist()


def test_too_many_draws_to_hold_are_refused(fit_of, people):
    many = people.iloc[np.zeros(300_000, int)]
    for method in (
        fit_of("several").predict_draws,
        lambda new: fit_of("single").simulate(new, draws=9999),
    ):
        with pytest.raises(ValueError, match="GB"):
            method(many)


def test_the_extrapolation_warning_points_at_the_caller(fit_of, people):
    with pytest.warns(sa.ExtrapolationWarning) as caught:
        fit_of("single").predict(people.assign(zinc=99))
    assert caught[0].filename == __file__
