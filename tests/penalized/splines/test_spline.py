import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.interpolate import BSpline, make_lsq_spline

import sparseadd as sa
from sparseadd.columns.checks import ExtrapolationWarning


def sine(n=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return pd.DataFrame({"x": x, "y": np.sin(6 * x) + rng.normal(0, 0.2, n)})


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
@pytest.mark.parametrize("n", [400, 3000])
def test_86_knots_on_calendar_years_match_b_splines(degree, n):
    data = sine(n).sort_values("x").assign(x=lambda d: 1990 + 30 * d.x)
    data["y"] += np.sin(data.x)
    fit = sa.PenalizedSpline(data, "y", "x", degree=degree, knots=86).fit("gml")
    knots = np.r_[[1990] * (degree + 1), fit.knots, [2020] * (degree + 1)]
    splines = BSpline(knots, np.eye(87 + degree), degree)
    edges = np.r_[1990, fit.knots, 2020]
    # A truncated power's coefficient is the jump in the top derivative, over degree factorial.
    top = splines((edges[1:] + edges[:-1]) / 2, degree) / np.prod(np.arange(1, degree + 1))
    penalty = fit.summary()["penalty"].item() ** 0.5 * np.diff(top, axis=0)
    weights = np.linalg.lstsq(np.r_[splines(data.x), penalty], np.r_[data.y, np.zeros(86)])[0]
    assert fit.edf > degree + 1.2
    np.testing.assert_allclose(fit.predict(data)["mean"], splines(data.x) @ weights, atol=1e-6)


def test_no_penalty_is_least_squares_with_its_derivatives():
    data, at = sine().sort_values("x"), [0.1, 0.45, 0.8]
    fit = sa.PenalizedSpline(data, "y", "x", degree=3, knots=[0.3, 0.6]).fit(0)
    exact = make_lsq_spline(data.x, data.y, [0, 0, 0, 0, 0.3, 0.6, 1, 1, 1, 1])
    for order in range(4):
        np.testing.assert_allclose(fit.curve(at, order)["mean"], exact(at, order))


def test_an_infinite_penalty_is_the_polynomial_with_its_interval_and_aic():
    data = sine()
    fit = sa.PenalizedSpline(data, "y", "x").fit(np.inf)
    polynomial = sm.OLS(data.y, np.vander(data.x, 3)).fit()
    interval = polynomial.get_prediction().conf_int(alpha=0.2)
    np.testing.assert_allclose(fit.predict(data, level=0.8)[["lower", "upper"]], interval)
    # statsmodels does not count σ as a parameter.
    assert fit.aic == pytest.approx(polynomial.aic + 2)


def test_the_reported_penalty_gives_the_fit_back():
    model = sa.PenalizedSpline(sine().assign(x=lambda d: 40 * d.x), "y", "x")
    fit = model.fit()
    assert model.fit(fit.summary()["penalty"].item()).edf == pytest.approx(fit.edf)


@pytest.mark.parametrize("derivative", [0, 1])
def test_bands_cover_curves_drawn_from_the_prior(derivative):
    rng, x, knots = np.random.default_rng(0), np.linspace(0, 1, 200), np.linspace(0.1, 0.9, 9)
    past, covered = np.maximum(x[:, None] - knots, 0), []
    for _ in range(150):
        jumps = rng.normal(0, 30, 9)
        data = pd.DataFrame({"x": x, "y": past**2 @ jumps + rng.normal(0, 0.1, 200)})
        band = sa.PenalizedSpline(data, "y", "x", knots=knots).fit().curve(x, derivative, 0.9)
        truth = (2 * past if derivative else past**2) @ jumps
        covered.append(((band["lower"] < truth) & (truth < band["upper"])).mean())
    assert abs(np.mean(covered) - 0.9) < 3 * np.std(covered) / 150**0.5


def test_beyond_the_data_the_curve_follows_its_tangent():
    data = sine()
    fit, end = sa.PenalizedSpline(data, "y", "x").fit(), data.x.max()
    height, slope = (fit.curve(end, order)["mean"].item() for order in (0, 1))
    with pytest.warns(ExtrapolationWarning):
        found = [fit.curve(end + 2, order)["mean"].item() for order in range(3)]
    assert found == pytest.approx([height + 2 * slope, slope, 0])


def test_plots_draw_the_curve_table():
    data = sine()
    fit = sa.PenalizedSpline(data, "y", "x").fit()
    for order in range(3):
        (ax,) = fit.plot(order).axes
        np.testing.assert_array_equal(ax.lines[-1].get_ydata(), fit.curve(None, order)["mean"])
    np.testing.assert_array_equal(
        np.sort(fit.plot().axes[0].collections[0].get_offsets()[:, 1]), np.sort(data.y)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": -1}, "degree must be"),
        ({"knots": 2.5}, "knots must be a whole number"),
        ({"knots": [0.5, 3]}, "strictly inside"),
        ({"knots": [0.5, np.nan]}, "strictly inside"),
        ({"knots": 5000, "placement": "equal"}, "limit of 2000"),
        ({"placement": "even"}, "placement must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        sa.PenalizedSpline(sine(), "y", "x", **options)


def test_bad_requests():
    model = sa.PenalizedSpline(sine(12), "y", "x")
    for call, message in [
        (lambda: model.fit("aic"), "smoothing must be"),
        (lambda: model.fit(-1), "smoothing must be"),
        (lambda: model.fit().curve(derivative=3), "no derivative of order 3"),
        (lambda: model.fit().curve(level=95), "level must"),
        (lambda: model.fit().curve([np.nan, 0.5]), "Missing or infinite values in 'x'"),
        (lambda: sa.PenalizedSpline(sine(4), "y", "x"), "at least 5 rows"),
        (lambda: sa.PenalizedSpline(sine(12), "y", "x", knots=9).fit(0), "interpolates"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_predictive_intervals_are_those_of_least_squares():
    data = sine()
    fit = sa.PenalizedSpline(data, "y", "x").fit(np.inf)
    expected = sm.OLS(data.y, np.vander(data.x, 3)).fit().get_prediction().conf_int(obs=True)
    found = fit.predict(data, interval="predictive")
    np.testing.assert_allclose(found[["lower", "upper"]], expected)
    with pytest.raises(ValueError, match="interval must be"):
        fit.predict(data, interval="prediction")


def test_predictive_intervals_cover_new_rows():
    covered = []
    for seed in range(40):
        data = sine(400, seed).sort_values("x")
        new = data[1:-1:2]
        fit = sa.PenalizedSpline(data.drop(new.index), "y", "x").fit()
        band = fit.predict(new, 0.9, interval="predictive")
        covered.append(new.y.between(band["lower"], band["upper"]).mean())
    assert abs(np.mean(covered) - 0.9) < 3 * np.std(covered) / 40**0.5
