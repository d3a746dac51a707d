import warnings

import numpy as np
import pandas as pd

import sparseadd as sa
from sparseadd.report import checks
from sparseadd.results.diagnostics import ConvergenceWarning


def compared(table, **settings):
    model = sa.SparseAdditive(table, "y", "x", **settings)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = model.fit(chains=1, draws=400)
    points, statistics = checks.compare(fit, model.data)
    return points.loc["y"], statistics.loc["y", "consistent"]


def test_skew_and_growing_spread_fail():
    rng = np.random.default_rng(0)
    x = rng.random(600)
    _, consistent = compared(
        pd.DataFrame({"x": x, "y": rng.lognormal(2 * x, 0.7)}), errors="gaussian"
    )
    assert not consistent[["SD in last bin less first", "skewness of residuals"]].any()


def test_excess_zeros_fail():
    rng = np.random.default_rng(0)
    x = rng.random(600)
    y = rng.poisson(10 + 10 * x) * (rng.random(600) < 0.7)
    _, consistent = compared(pd.DataFrame({"x": x, "y": y}), family="negative_binomial")
    assert not consistent["% zeros"]


def test_random_intercepts_fake_no_trend():
    rng = np.random.default_rng(0)
    person, x = np.repeat(np.arange(1000), 2), rng.random(2000)
    y = x + rng.normal(size=1000)[person] + rng.normal(size=2000)
    _, consistent = compared(pd.DataFrame({"x": x, "y": y, "id": person}), group="id")
    assert consistent["largest mean residual"]


def test_a_file_sorted_by_its_outcome_fakes_no_trend():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=600)
    table = pd.DataFrame({"x": x, "y": rng.random(600) < 0.3 + 0.3 * x}).sort_values("y")
    points, _ = compared(table, family="binomial")
    # Four standard errors of a mean of 60 residuals. Bins in the file's order would reach 0.6.
    assert points["observed"].abs().max() < 4 * 0.5 / np.sqrt(60)


def test_percentiles_of_a_small_study_stop_short_of_its_extreme_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(40), "y": rng.normal(size=40)})
    shown = compared(table)[0].loc[checks.PERCENTILES, "observed"]
    np.testing.assert_allclose([shown.min(), shown.max()], np.sort(table["y"])[[4, -5]])
