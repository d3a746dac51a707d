"""Awkward inputs, for both the spline and the varying-coefficient model."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparseadd as sa
from sparseadd.columns.checks import ExtrapolationWarning

NOISE = 0.1


def spline(data, outcome="y", z="z", **options):
    return sa.PenalizedSpline(data, outcome, z, **options).fit()


def varying(data, outcome="y", z="z", **options):
    return sa.VaryingCoefficient(data, outcome, ["x"], z, **options).fit()


pytestmark = pytest.mark.parametrize("fit", [spline, varying])


def table(z=None, curve=lambda z: np.sin(6 * z), noise=NOISE, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.random(400) if z is None else np.asarray(z, dtype=float)
    columns = {"z": z, "x": rng.normal(size=len(z)), "truth": curve(z)}
    return pd.DataFrame(columns).assign(y=curve(z) + rng.normal(0, noise, len(z)))


def assert_recovers(fitted, data):
    # Least squares on every column would miss by NOISE × √(columns / rows), on average.
    error = np.sqrt(((fitted.predict(data)["mean"] - data.truth) ** 2).mean())
    assert error < 1.5 * NOISE * np.sqrt(len(fitted.coefficients) / len(data))


@pytest.mark.parametrize("share", [0.7, 0.97])
def test_a_mostly_tied_variable(fit, share):
    data = table(np.maximum(np.linspace(0, 1, 1200) - share, 0) / (1 - share))
    fitted = fit(data)
    assert_recovers(fitted, data)
    assert len(set(fitted.knots)) == 20
    shuffled = fit(data.sample(frac=1, random_state=0))
    np.testing.assert_allclose(shuffled.predict(data), fitted.predict(data), atol=1e-6)


@pytest.mark.parametrize("values", [2, 3])
def test_few_distinct_values_give_group_means_and_a_note(fit, values):
    data = table(np.arange(120) % values)
    fitted = fit(data)
    assert fitted.summary()["note"].iloc[0] == f"smaller basis: z has {values} distinct values"
    assert fitted.summary()["edf"].iloc[0] == values
    means = data.assign(mean=fitted.predict(data)["mean"]).groupby("z").mean()
    np.testing.assert_allclose(means["mean"], means["y"])


@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize("extreme", [-1000, 1000])
@pytest.mark.parametrize("n", [400, 2000])
def test_one_extreme_value_leaves_the_rest_of_the_curve(fit, degree, extreme, n):
    data = table(np.r_[extreme, np.linspace(0, 1, n)])
    assert_recovers(fit(data, degree=degree), data[1:])


def test_a_heavy_tail(fit):
    data = table(np.random.default_rng(1).lognormal(0, 1.5, 1000), lambda z: np.log1p(z) / 2)
    assert_recovers(fit(data), data)


def test_a_value_too_extreme_for_the_arithmetic_is_refused(fit):
    with pytest.raises(ValueError, match="'z' has values too far from the rest"):
        fit(table(np.r_[1e9, np.linspace(0, 1, 99)]))


@pytest.mark.parametrize(
    ("change", "names", "message"),
    [
        ({"z": 1.0}, {}, "'z' is constant"),
        ({"y": 1.0}, {}, "'y' is constant"),
        ({}, {"z": "y"}, "'y' is named twice"),
        ({}, {"outcome": "trooth"}, "Did you mean 'truth'"),
        ({"z": ["<LOD", *range(399)]}, {}, "'z' should hold numbers.*'<LOD'"),
        ({"z": [np.nan, np.inf, *range(398)]}, {}, r"'z' \(2\).*missing=\"drop\""),
    ],
)
def test_bad_columns_are_named(fit, change, names, message):
    with pytest.raises(ValueError, match=message):
        fit(table().assign(**change), **names)


def test_knots_are_placed_after_dropping_rows(fit):
    data = table()
    holed = data.assign(y=data.y.where(data.z < 0.6))
    fitted = fit(holed, missing="drop")
    np.testing.assert_array_equal(fitted.knots, fit(holed.dropna()).knots)
    assert fitted.summary()["note"].iloc[0] == f"{(data.z >= 0.6).sum()} incomplete rows dropped"


def test_odd_names_fit_plot_and_save(fit, tmp_path):
    outcome, z = r"cost: $\bad_$", "âge <$5_ or $x^^"
    fit(table().rename(columns={"y": outcome, "z": z}), outcome, z).save(tmp_path / "fit.nc")
    figure = sa.load(tmp_path / "fit.nc").plot()
    figure.draw_without_rendering()
    labels = figure.axes[0].get_ylabel(), figure.axes[0].get_xlabel()
    assert [label.replace(r"\$", "$") for label in labels] == [outcome, z]


@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(st.integers(-8, 8), st.integers(-8, 8), st.floats(-1e4, 1e4))
def test_units_change_results_by_that_map_only(fit, y_power, z_power, shift):
    data, scale = table(), 10.0**y_power
    moved = data.assign(y=scale * (data.y + shift), z=10.0**z_power * (data.z + shift))
    back = fit(moved).predict(moved) / scale - shift
    np.testing.assert_allclose(back, fit(data).predict(data), atol=1e-5)


def test_prediction_matches_by_name_and_gives_the_fitted_values(fit):
    data = table().set_axis(range(1000, 1400))
    fitted = fit(data)
    predicted = fitted.predict(data.iloc[::-1, ::-1].assign(extra="a"))
    assert ((data.y - predicted["mean"]) ** 2).sum() == pytest.approx(fitted.rss)


def test_one_warning_counts_the_rows_beyond_the_range(fit):
    with pytest.warns(ExtrapolationWarning, match="2 row") as caught:
        fit(table()).predict(pd.DataFrame({"z": [-1, 0.5, 2], "x": 0.0}))
    assert len(caught) == 1


def test_a_million_rows_are_predicted_in_chunks(fit):
    fitted = fit(table(), knots=8)
    new = pd.DataFrame({"z": np.linspace(0.1, 0.9, 10**6), "x": 0.0})
    tracemalloc.start()
    predicted = fitted.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The whole design and its product with the covariance would take 22 numbers a row or more.
    assert peak < 15 * 8 * len(new)
    np.testing.assert_allclose(predicted[-5:], fitted.predict(new[-5:]))


def test_sigma_survives_more_columns_than_rows(fit):
    tables = [table(np.linspace(0, 1, 30), seed=seed) for seed in range(20)]
    fits = [fit(data, knots=86, placement="equal") for data in tables]
    assert all(0.4 * NOISE < fitted.sigma < 2 * NOISE for fitted in fits)
    assert np.isfinite(fits[0].test(replicates=5)[["lr", "p_value"]]).all(axis=None)


@pytest.mark.parametrize(
    ("curve", "noise"), [(np.zeros_like, 1), (lambda z: np.maximum(z - 0.5, 0) ** 2, 1e-9)]
)
def test_sigma_for_pure_noise_and_almost_none(fit, curve, noise):
    sigma = fit(table(curve=curve, noise=noise), knots=[0.2, 0.5, 0.7]).sigma
    assert sigma == pytest.approx(noise, rel=3 / 800**0.5)


def test_an_exact_polynomial_stays_one(fit):
    data = table(curve=np.square, noise=0)
    fitted = fit(data)
    assert (fitted.summary()["edf"] == 3).all()
    np.testing.assert_allclose(fitted.predict(data)["upper"], data.y, atol=1e-10)


def test_later_edits_to_the_table_do_not_reach_the_fit(fit):
    data = table()
    fitted = fit(data)
    before = fitted.test(replicates=0)
    data.loc[:50, "y"] = 9.0
    pd.testing.assert_frame_equal(fitted.test(replicates=0), before)


def test_a_saved_fit_holds_rows_only_on_request(fit, tmp_path):
    fitted, path = fit(table()), tmp_path / "fit.nc"
    fitted.save(path)
    assert fitted.rows["y"].to_numpy()[7].tobytes() not in path.read_bytes()
    pd.testing.assert_frame_equal(sa.load(path).summary(), fitted.summary(), check_exact=True)
    with pytest.raises(ValueError, match="rows=True"):
        sa.load(path).test()
    fitted.save(path, rows=True)
    pd.testing.assert_frame_equal(sa.load(path).test(replicates=5), fitted.test(replicates=5))


def test_a_new_process_predicts_the_same(fit, tmp_path):
    fitted = fit(table())
    fitted.save(tmp_path / "fit.nc")
    script = (
        "import numpy, pandas, sparseadd; new = pandas.DataFrame({'z': [0.3], 'x': [1.0]}); "
        "numpy.save('out.npy', sparseadd.load('fit.nc').predict(new))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = fitted.predict(pd.DataFrame({"z": [0.3], "x": [1.0]}))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)
