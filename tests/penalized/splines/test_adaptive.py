"""Variable smoothing, and the default's choice between it and one penalty."""

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa

X = np.linspace(0, 1, 301)
PEAK = 8 * np.exp(-(((X - 0.5) / 0.02) ** 2) / 2)
WAVE = 2 * np.sin(6 * X)


def model(truth, seed=0, noise=1.0, **options):
    y = truth + noise * np.random.default_rng(seed).normal(size=len(X))
    return sa.PenalizedSpline(pd.DataFrame({"x": X, "y": y}), "y", "x", **options)


def test_the_default_keeps_a_narrow_peak_that_one_penalty_flattens():
    models = [model(PEAK, seed) for seed in range(20)]
    default, single = (
        np.array([each.fit(smoothing).curve(X)["mean"] - PEAK for each in models])
        for smoothing in ("auto", "gml")
    )
    assert abs(default[:, 150].mean()) < -single[:, 150].mean() / 2
    assert np.square(default).mean() < np.square(single).mean() / 2


@pytest.mark.parametrize(("truth", "noise"), [(0 * X, 1), (WAVE, 1), (WAVE, 0.2 + 2 * X**2)])
def test_an_even_curve_keeps_one_penalty_even_in_uneven_noise(truth, noise):
    varied = [model(truth, seed, noise).fit().penalties().nunique() > 1 for seed in range(40)]
    assert sum(varied) <= 0.05 * 40 + 2 * np.sqrt(0.05 * 40)


def test_the_fit_is_a_ridge_regression_with_its_penalties():
    spline = model(PEAK, knots=15)
    fit = spline.fit("adaptive")
    penalties = fit.penalties()
    assert abs(penalties.idxmin() - 0.5) < 0.1
    columns = np.c_[np.vander(X, 3), np.maximum(X[:, None] - fit.knots, 0) ** 2]
    ridge = np.c_[np.zeros((15, 3)), np.diag(np.sqrt(penalties))]
    weights = np.linalg.lstsq(np.r_[columns, ridge], np.r_[fit.rows["y"], np.zeros(15)])[0]
    np.testing.assert_allclose(fit.curve(X)["mean"], columns @ weights, atol=1e-6)


def test_units_change_nothing_and_a_saved_fit_is_the_same(tmp_path):
    fit = model(PEAK).fit()
    assert fit.summary()["note"].item() == "the penalty varies along x"
    moved = fit.rows.assign(x=2000 + 30 * X, y=1e6 * fit.rows["y"] - 5)
    other = sa.PenalizedSpline(moved, "y", "x").fit()
    np.testing.assert_allclose((other.predict(moved) + 5) / 1e6, fit.predict(fit.rows), atol=1e-4)
    fit.save(tmp_path / "fit.nc")
    restored = sa.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(restored.curve(), fit.curve())
    pd.testing.assert_series_equal(restored.penalties(), fit.penalties())


@pytest.mark.parametrize("degree", [0, 1, 2, 3, 5])
@pytest.mark.parametrize("noise", [0, 1])
def test_every_degree_beats_one_penalty_at_a_peak(degree, noise):
    spline = model(PEAK, noise=noise, degree=degree)
    errors = [np.std(spline.fit(kind).curve(X)["mean"] - PEAK) for kind in ("adaptive", "gml")]
    assert errors[0] < errors[1]


def test_too_few_knots_are_refused():
    with pytest.raises(ValueError, match="needs 4 to 100 knots, not 2"):
        model(PEAK, knots=2).fit("adaptive")
