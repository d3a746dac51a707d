import numba
import numpy as np
import pandas as pd
import pytest

import sparseadd as sa
from sparseadd.families.cox import Hazards
from sparseadd.sampling.risk_sets import RiskSets, partial_likelihood

HIGH, LOW = {"a": 1}, {"a": -1}


@numba.njit
def compiled(sets, event, count, eta, slope):
    return partial_likelihood(sets, event, count, eta, slope)


def test_the_numpy_twin_agrees_with_the_kernel(table):
    event, count, eta = (table[name].to_numpy(float, copy=True) for name in ("died", "w", "a"))
    entry, time = np.floor(table[["entry", "exit"]].to_numpy().T)
    sets, slope = RiskSets.of(event, time, entry, table["site"].to_numpy()), np.empty(len(table))
    total = compiled(sets, event, count, eta, slope)
    twin = Hazards(sets, event, count, eta[None])
    assert eta @ (count * event) - np.log(twin.denominators[0]) @ twin.mean_count == pytest.approx(
        total
    )
    expected = (twin.risk * twin.accumulated(twin.increments))[0]
    np.testing.assert_allclose(count * event - expected, slope, atol=1e-9)


def test_risks_are_one_less_survival(default_fit):
    fit = default_fit("survey_cox")
    alive = fit.survival(HIGH, LOW, times=[3]).loc[3, "mean"]
    risks = fit.risk_difference(HIGH, LOW, time=3)["mean"]
    np.testing.assert_allclose(risks, [1, 1, 0] - alive, atol=1e-6)
    ratio = fit.risk_ratio(HIGH, LOW, time=3).loc["ratio"]
    assert ratio["mean"] == pytest.approx(risks["profile"] / risks["reference"], rel=0.01)
    assert 1 < ratio["lower"] < ratio["upper"]
    assert ratio["mean"] < fit.contrast(HIGH, LOW)["mean"].item()


def test_curves_fall_from_one(default_fit):
    fit = default_fit("delayed_entry")
    assert (fit.survival(HIGH, LOW)["mean"][:, "profile"].diff().dropna() <= 0).all()
    before = fit.survival(HIGH, LOW, times=[0.5]).loc[(0.5, "profile")]
    np.testing.assert_allclose(before, 1, atol=1e-5)


def test_other_rows_change_the_people_and_not_the_baseline(default_fit, table):
    fit = default_fit("cox_strata")
    halves = [table[table["died"] == died] for died in (0, 1)]
    risks = [fit.risk_difference(HIGH, LOW, half, time=3)["mean"] * len(half) for half in halves]
    whole = fit.risk_difference(HIGH, LOW, time=3)["mean"]
    np.testing.assert_allclose(sum(risks) / len(table), whole, atol=1e-5)


def test_no_risk_outlasts_a_stratum_s_follow_up(design_model, table, quick):
    end = np.where(table["site"] == 1, 3, np.inf)
    data = table.assign(time=table["time"].clip(upper=end), died=table.eval("died * (time < @end)"))
    fit = quick(design_model("cox", data, strata="site"), draws=50)
    with pytest.raises(ValueError, match="ends at 3 in some strata of 'site'"):
        fit.risk_difference(HIGH, LOW, time=5)
    assert fit.survival(HIGH, LOW).index[-1][0] == 3
    assert fit.risk_ratio(HIGH, LOW, data[data["site"] > 1], time=5).loc["ratio", "lower"] > 1


def test_a_fit_saved_without_rows_takes_its_baseline_from_data(default_fit, table, tmp_path):
    fit = default_fit("survey_cox")
    fit.save(tmp_path / "fit.nc")
    loaded = sa.load(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="saved without its rows"):
        loaded.survival(HIGH)
    found, expected = loaded.survival(HIGH, LOW, table), fit.survival(HIGH, LOW)
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)
    pd.testing.assert_frame_equal(loaded.proportional_hazards(table), fit.proportional_hazards())


@pytest.mark.parametrize("name", ["cox_strata", "several_cases"])
def test_cross_validation_prefers_the_real_exposure(name, design_model):
    real, null = (
        design_model(name, exposures=[exposure]).cross_validate(folds=3, draws=40, workers=1)
        for exposure in ("a", "c")
    )
    assert real["log_score"].item() > null["log_score"].item()
    assert real["rows"].item() == 1200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None}, "needs time"),
        ({"family": "binomial"}, 'time and entry need family="cox"'),
        ({"time": "y"}, "'y' is negative in"),
        ({"entry": "entry"}, "before the entry 'entry'"),
        ({"outcome": "site"}, "'site' must have two values"),
        ({"group": "site"}, "Give that column as strata"),
        ({"strata": "four", "covariates": ["eight"]}, "'eight' never varies within 'four'"),
    ],
)
def test_bad_models_are_refused(options, message, design_model):
    with pytest.raises(ValueError, match=message):
        design_model("cox", **options)


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("cox", lambda fit: fit.risk_difference(HIGH), "Give time, the 'time' by which"),
        ("cox", lambda fit: fit.risk_ratio(HIGH, time=[1, 2]), "Give one time"),
        ("cox", lambda fit: fit.risk_ratio(HIGH, time=99), "Follow-up ends at"),
        ("cox", lambda fit: fit.risk_ratio(HIGH, time=-1), "two positive means or risks"),
        ("cox", lambda fit: fit.survival(HIGH, times=[np.nan]), "must be finite"),
        ("binomial", lambda fit: fit.risk_ratio(HIGH, time=1), 'time needs .* family="cox"'),
        ("binomial", lambda fit: fit.survival(HIGH), 'family="cox"'),
        ("binomial", lambda fit: fit.proportional_hazards(), 'family="cox"'),
        ("gaussian", lambda fit: fit.risk_ratio(HIGH, LOW), "two positive means"),
        ("one_to_three", lambda fit: fit.risk_ratio(HIGH), "Matched sets .* give no risks"),
    ],
)
def test_bad_questions_are_refused(name, call, message, default_fit):
    with pytest.raises(ValueError, match=message):
        call(default_fit(name))
