"""The estimates, against dense algebra, other programs and known truths."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM
from threadpoolctl import threadpool_info, threadpool_limits

import sparseadd as sa
from sparseadd.penalized.growth import fit as growth_fit
from sparseadd.penalized.growth import fitting
from sparseadd.penalized.growth.design import PARAMETERS
from sparseadd.penalized.growth.fitting import Tangent, starting_values

ROLES = {"cluster": "nest", "treatment": "diet"}


def fit(data, **options):
    return sa.SelfModeling(data, "tarsus", "age", "bird", **options).fit()


def assert_within_errors(summary, truth):
    rows = summary.loc[list(truth)]
    np.testing.assert_array_less(abs(rows["estimate"] - list(truth.values())), 3.5 * rows["se"])


def logistic(t):
    return 4 / (1 + np.exp(-8 * (t - 0.45)))


def curves(shape, sds, seed=0, subjects=60, visits=6, scheduled=False):
    """Model (1) with a time shift, on times from 0 to 1."""
    rng = np.random.default_rng(seed)
    theta = rng.normal(0, sds, (subjects, 4))
    bird, age = np.arange(subjects).repeat(visits), rng.random(subjects * visits)
    if scheduled:
        age = np.tile(np.linspace(0, 1, visits), subjects)
    shift, log_scale, log_rate, time_shift = (theta - theta.mean(axis=0))[bird].T
    mean = shift + np.exp(log_scale) * shape(time_shift + np.exp(log_rate) * age)
    return pd.DataFrame({"bird": bird, "age": age, "tarsus": rng.normal(mean, 0.03)})


@pytest.fixture(scope="module")
def tangent():
    """A point away from the optimum, in a model with every option."""
    options = {"smooth_covariates": ["hatch_day"], "parameters": PARAMETERS, "serial": True}
    birds = sa.simulate_nestlings(10).data
    study = sa.SelfModeling(birds, "tarsus", "age", "bird", **ROLES, **options)._study
    return Tangent(study, Tangent(study, starting_values(study)).ahead(0.3))


def test_the_nested_algebra_equals_one_dense_covariance(tangent):
    study, model, variances = tangent.study, tangent.model, tangent.estimate.variances
    x, z = model.unwhitened
    lags = abs(np.subtract.outer(study.time, study.time)) / np.ptp(study.time)
    same = [np.equal.outer(unit, unit) for unit in (study.subject, study.cluster[study.subject])]
    v = same[0] * variances.noise**2 * np.exp(-lags / variances.serial_range)
    for together, root in zip(same, variances.roots, strict=True):
        v += together * (z @ root @ root.T @ z.T)
    precision = x.T @ np.linalg.solve(v, x) + np.diag(model.prior_sds**-2)
    np.testing.assert_allclose(model.covariance, np.linalg.inv(precision), rtol=1e-5, atol=1e-9)
    dense = np.linalg.slogdet(v)[1] + np.linalg.slogdet(precision * model.prior_sds**2)[1]
    assert model.log_determinant == pytest.approx(dense)


def test_the_determinant_score_is_the_gradient_of_the_log_determinant(tangent):
    estimate, rng = tangent.estimate, np.random.default_rng(0)
    moves = [1e-6 * rng.normal(size=part.shape) for part in tangent.determinant_score]

    def log_determinant(sign):
        effects = (estimate.effects[0] + sign * moves[1], estimate.effects[1])
        moved = replace(
            estimate, coefficients=estimate.coefficients + sign * moves[0], effects=effects
        )
        return Tangent(tangent.study, moved).model.log_determinant

    promised = -2 * sum(
        (extra_score * move).sum()
        for extra_score, move in zip(tangent.determinant_score, moves, strict=True)
    )
    assert (log_determinant(1) - log_determinant(-1)) / 2 == pytest.approx(promised, rel=1e-3)


def test_shifts_of_a_cubic_are_the_linear_mixed_model_of_statsmodels():
    birds = sa.simulate_nestlings().data
    ours = fit(birds, treatment="diet", parameters=["shift"], knots=0)
    formula = "tarsus ~ diet + age + I(age**2) + I(age**3)"
    theirs = MixedLM.from_formula(formula, birds, groups="bird").fit()
    expected = [theirs.params.iloc[1], theirs.cov_re.iloc[0, 0] ** 0.5, theirs.scale**0.5]
    np.testing.assert_allclose(ours.summary()["estimate"], expected, rtol=1e-3)
    assert ours.summary()["se"].iloc[0] == pytest.approx(theirs.bse.iloc[1], rel=1e-3)
    np.testing.assert_allclose(ours.predict(birds)["mean"], theirs.fittedvalues, rtol=1e-3)


def test_is_close_to_nlme_when_nlme_is_told_the_true_family():
    theirs = pd.read_csv(Path(__file__).with_name("growth_reference.csv"))
    ours = fit(sa.simulate_nestlings().data, treatment="diet").summary()
    # The shapes differ, so the two agree to a part of a standard error and no closer.
    np.testing.assert_array_less(abs(ours["estimate"] - theirs["estimate"].array), ours["se"] / 2)
    np.testing.assert_allclose(ours["se"][:3], theirs["se"][:3], rtol=0.05)


@pytest.mark.parametrize("visits", [(2, 8), (3, 4)])
def test_recovers_the_shape_the_effects_and_the_variances(visits):
    study = sa.simulate_nestlings(200, visits=visits)
    growth = fit(study.data, **ROLES, quadratic_covariates=["hatch_day"])
    terms = ["diet[supplement]", "subject SD", "cluster SD", "hatch_day²"]
    truth = study.truth.set_axis(terms, axis=1).unstack().to_dict()
    assert_within_errors(growth.summary(), truth | {("error", "SD"): 0.3})
    shape = growth.shape(level=0.999)
    assert pd.Series(study.shape(shape.index), shape.index).between(shape.lower, shape.upper).all()

    shift, log_scale, log_rate = study.subjects.loc[study.data["bird"]].to_numpy().T
    own = pd.Series(shift + np.exp(log_scale) * study.shape(np.exp(log_rate) * study.data["age"]))
    band = growth.predict(study.data)
    margin = 3.5 * np.sqrt(0.95 * 0.05 / len(study.subjects))
    assert own.between(band["lower"], band["upper"]).mean() == pytest.approx(0.95, abs=margin)


@pytest.mark.parametrize("visits", [4, 5])
def test_a_few_scheduled_visits_still_give_a_flexible_shape(visits):
    summary = fit(curves(logistic, [0.1, 0.1, 0.12, 0], visits=visits, scheduled=True)).summary()
    assert_within_errors(summary, {("subject SD", "log_rate"): 0.12, ("error", "SD"): 0.03})


def test_very_unequal_subjects_do_not_trap_the_fit():
    """One study in twenty is enough to trap a fit that starts from a ragged curve."""
    for seed in range(20):
        data = curves(lambda t: 0.15 + logistic(t) / 4, [0.03, 0.5, 0.35, 0], seed, 40, visits=5)
        assert_within_errors(fit(data).summary(), {("error", "SD"): 0.03})


def test_sd_intervals_are_those_of_the_analysis_of_variance():
    data = curves(np.square, [1, 0, 0, 0], subjects=6, visits=10, scheduled=True)
    summary = fit(data, parameters=["shift"], knots=0).summary()
    for (sd, _, *limits), df in zip(summary.to_numpy(), [5, 60 - 6 - 3], strict=True):
        exact = sd * np.sqrt(df / stats.chi2.ppf([0.975, 0.025], df))
        np.testing.assert_allclose(limits, exact, rtol=0.05)


def test_few_clusters_do_not_widen_a_known_subjects_band():
    birds = sa.simulate_nestlings().data.eval("site = nest % 3")
    apart, together = (
        fit(birds, cluster=cluster).predict(birds).eval("upper - lower").mean()
        for cluster in (None, "site")
    )
    assert together == pytest.approx(apart, rel=0.02)


def test_recovers_a_smooth_effect():
    study = sa.simulate_nestlings(80, season=3)
    days = np.array([136, 143, 150, 157, 164])
    effect = fit(study.data, **ROLES, smooth_covariates=["hatch_day"]).effect(
        "hatch_day", days, 0.999
    )
    squares = (study.data.groupby("bird")["hatch_day"].first() - 150) ** 2
    truth = np.outer(study.truth["season"], (days - 150) ** 2 - squares.mean()).ravel()
    assert ((effect["lower"] < truth) & (truth < effect["upper"])).all()
    assert effect.loc[("log_rate", 150), "lower"] > 0 > effect.loc[("log_rate", 164), "upper"]


def test_recovers_a_serial_correlation():
    birds = sa.simulate_nestlings(visits=(14, 14), noise=0).data
    covariance = 0.3**2 * 0.6 ** abs(np.subtract.outer(range(14), range(14)))
    errors = np.random.default_rng(0).multivariate_normal([0] * 14, covariance, len(birds) // 14)
    summary = fit(birds.assign(tarsus=birds.tarsus + errors.ravel()), serial=True).summary()
    assert_within_errors(summary, {("error", "SD"): 0.3, ("error", "serial correlation"): 0.6})
    assert summary["se"].iloc[-1] < 0.1


@pytest.mark.parametrize(
    "shape", [lambda t: np.sin(6 * np.pi * t), lambda t: np.exp(-(((t - 0.5) / 0.1) ** 2))]
)
def test_recovers_a_time_shift_of_a_sharp_shape(shape):
    growth = fit(curves(shape, [0, 0.1, 0, 0.02]), parameters=["log_scale", "time_shift"])
    truth = {("subject SD", "log_scale"): 0.1, ("subject SD", "time_shift"): 0.02}
    assert_within_errors(growth.summary(), truth | {("error", "SD"): 0.03})
    fitted = growth.shape()["mean"]
    assert np.std(fitted - shape(fitted.index)) < 0.03


@pytest.mark.parametrize(
    ("name", "columns", "roles", "confounded"),
    [
        ("chickweight", ["weight", "Time", "Chick"], {}, True),
        ("chickweight", ["weight", "Time", "Chick"], {"treatment": "Diet"}, True),
        ("soybean", ["weight", "Time", "Plot"], {"treatment": "Variety"}, False),
        ("dietox", ["Weight", "Time", "Pig"], {"treatment": "Cu", "cluster": "Litter"}, True),
    ],
)
def test_converges_on_real_data_and_names_confounding(name, columns, roles, confounded):
    with warnings.catch_warnings(record=True, action="always") as caught:
        growth = sa.SelfModeling(sa.datasets.load(name), *columns, **roles).fit()
    assert growth.converged
    assert [str(warning.message) for warning in caught] == list(growth.notes)
    # One pig weighs 84, 72 and 97 kg in three weeks running.
    expected = ["'Pig 4858 at Time 10'"] * (name == "dietox")
    expected += ["'log_scale', 'log_rate' are confounded"] * confounded
    assert all(part in note for part, note in zip(expected, growth.notes, strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_straight_lines_are_named_as_confounded(seed):
    lines = curves(lambda t: t, [0.1, 0.2, 0, 0], seed, subjects=30)
    with pytest.warns(sa.GrowthWarning, match="'log_scale', 'log_rate' are confounded"):
        fit(lines)


def test_a_fit_that_has_not_settled_warns(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_ROUNDS", 2)
    with pytest.warns(sa.GrowthWarning, match="'tarsus' did not converge"):
        assert not fit(sa.simulate_nestlings(10).data).converged


@pytest.mark.skipif(not threadpool_info(), reason="threadpoolctl cannot see this BLAS")
def test_a_fit_runs_on_one_blas_thread(monkeypatch):
    seen, minimize_deviance = [], growth_fit.minimize_deviance

    def watched(*arguments):
        seen.extend(pool["num_threads"] for pool in threadpool_info())
        return minimize_deviance(*arguments)

    monkeypatch.setattr(growth_fit, "minimize_deviance", watched)
    with threadpool_limits(2):
        fit(sa.simulate_nestlings(12).data)
    assert set(seen) == {1}
