"""Inputs that break tools of this kind, and the changes to a table that must change nothing."""

import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sparseadd as sa
from sparseadd.model import estimation

N = 300
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=12)


def noise(seed):
    return np.random.default_rng(seed).normal(size=N)


@pytest.fixture(scope="module")
def table():
    columns = {name: noise(k) for k, name in enumerate(["lead", "zinc", "age"])}
    site = pd.Categorical(np.resize(["north", "south"], N), ["east", "north", "south"])
    return pd.DataFrame(columns).assign(site=site, y=columns["lead"] + noise(3))


def model(table, **changes):
    roles = {"outcome": "y", "exposures": ["lead", "zinc"], "covariates": ["age", "site"]}
    return sa.SparseAdditive(table, **roles | changes)


def layout(model):
    return estimation.regression_for(model.specification, model.data, model.outcome)[1]


def matrix(model):
    design = layout(model)
    return design.matrix(design.values(model.data))


def assert_finds(table, truth):
    """Within two half-widths of the 95% interval, which must itself be informative."""
    half = (table["upper"] - table["lower"]).to_numpy() / 2
    assert (np.abs(table["mean"] - truth) < 2 * half).all()
    assert (half < np.abs(truth)).all()


@pytest.fixture(scope="module")
def fit(table, quick):
    return quick(model(table))


@pytest.mark.parametrize("prior", ["smooth", "paper"])
@pytest.mark.parametrize(("share", "fill"), [(0.7, 0.0), (0.97, 0.0), (0.9, 0.07)])
def test_an_exposure_that_is_mostly_one_value(table, quick, prior, share, fill):
    lead = np.where(np.arange(N) < share * N, fill, 1 + np.exp(noise(4)))
    tied = table.assign(lead=lead, y=3 * (lead > fill) + noise(3))
    fit = quick(model(tied, prior=prior))
    assert fit.selected[0] == "lead"
    assert_finds(fit.contrast({"lead": np.median(lead[lead > fill])}, {"lead": fill}), 3)
    unit = fit.design.variables["lead"].unit
    shuffled = layout(model(tied.sample(frac=1, random_state=0), prior=prior))
    np.testing.assert_allclose(shuffled.variables["lead"].unit(lead), unit(lead))
    assert (np.diff(unit(np.unique(lead))) > 0).all()


@pytest.mark.parametrize("prior", ["smooth", "paper"])
@pytest.mark.parametrize("values", [(0, 1), (0, 1, 5)])
def test_an_exposure_of_few_values_gets_a_smaller_basis(table, quick, prior, values):
    lead = np.random.default_rng(0).choice(values, N)
    data = table.assign(lead=lead, y=2 * (lead == 1) + noise(3))
    fit = quick(model(data, prior=prior, interactions=True))
    assert f"smaller basis of {len(values) - 1}" in fit.summary().loc["lead", "note"]
    assert list(fit.curve("lead").index) == list(values)
    assert_finds(fit.contrast({"lead": 1}, {"lead": 0}), 2)


@pytest.mark.parametrize("prior", ["smooth", "paper"])
@pytest.mark.parametrize("ends", [None, [1000], [-1000], [-1000, 1000]])
def test_tails_and_outliers_leave_room_for_the_curve(table, quick, prior, ends):
    lead = np.exp(2.5 * table["lead"]) if ends is None else np.r_[ends, table["lead"][len(ends) :]]
    fit = quick(
        model(table.assign(lead=lead, y=np.sin(2 * table["lead"]) + noise(3) / 2), prior=prior)
    )
    assert np.ptp(fit.design.variables["lead"].unit(np.quantile(lead, [0.1, 0.9]))) > 0.25
    low, high = np.exp(2.5 * np.array([-0.8, 0.8])) if ends is None else (-0.8, 0.8)
    assert_finds(fit.contrast({"lead": high}, {"lead": low}), 2 * np.sin(1.6))


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({"zinc": 1.0}, {}, "'zinc' is constant"),
        ({"age": 0}, {}, "'age' is constant"),
        ({"site": "north"}, {}, "'site' is constant"),
        ({"y": 2.0}, {}, "'y' is constant"),
        ({"y2": np.nan}, {"outcome": ["y", "y2"]}, "'y2' has 0 values"),
        ({"y2": lambda t: 2 * t["y"]}, {"outcome": ["y", "y2"]}, "'y', 'y2' are exactly collinear"),
        ({}, {"exposures": ["lead", "Lead "]}, "'Lead ' is named twice"),
        ({}, {"exposures": ["lead", "y"]}, "'y' is named twice, in outcome and in exposures"),
        ({}, {"exposures": ["laed"]}, "no column 'laed'. Did you mean 'lead'"),
        (
            {"born": lambda t: 2020 - t["age"]},
            {"covariates": ["age", "site", "born"]},
            "Columns 'age', 'born' are exactly collinear",
        ),
        (
            {"north": lambda t: t["site"] == "north"},
            {"covariates": ["site", "north"]},
            "Columns 'north', 'site' are exactly collinear",
        ),
        (
            {"zinc": np.r_[np.nan, np.nan, noise(1)[2:]], "y": np.r_[np.inf, noise(3)[1:]]},
            {},
            r"'y' \(1\), 'zinc' \(2\). Pass missing=\"drop\"",
        ),
        ({"zinc": ["pending", ".", *noise(1)[2:]]}, {"missing": "drop"}, "'zinc'.*'pending', '.'"),
        ({"age": [".", *noise(1)[1:]]}, {"missing": "drop"}, r"'age' should hold numbers.*'\.'"),
        ({"site": [f"id{k}" for k in range(N)]}, {}, "'site' has 300 levels: pass it as group"),
    ],
)
def test_a_bad_column_is_refused_by_name(table, columns, roles, message):
    with pytest.raises(ValueError, match=message):
        model(table.assign(**columns), **roles)


def test_a_heading_that_appears_twice_is_refused(table):
    with pytest.raises(ValueError, match="More than one column is named 'lead'"):
        model(pd.concat([table, table["lead"]], axis=1))


def test_percentages_that_nearly_sum_to_100_fit(table, quick):
    shares = np.random.default_rng(0).dirichlet(np.ones(3), N) * 100
    data = table.assign(**dict(zip("abc", shares.round(1).T, strict=True)))
    assert_finds(quick(model(data, covariates=list("abc"))).contrast({"lead": 1}, {"lead": -1}), 2)


@pytest.mark.parametrize(("count", "spread"), [(2, 0.0), (3, 0.1)])
def test_exposures_that_cannot_be_told_apart(table, count, spread):
    twins = {f"pcb{k}": table["lead"] + spread * noise(10 + k) for k in range(count)}
    fit = model(table.assign(**twins), exposures=[*twins, "zinc"]).fit(workers=1)
    assert_finds(fit.contrast(dict.fromkeys(twins, 1), dict.fromkeys(twins, -1)), 2)
    assert fit.group_probability(list(twins)) > 0.99
    summary = fit.summary().loc[list(twins)]
    assert summary["selected"].any() or (summary["group"] != "").sum() > 1
    if not spread:
        assert np.ptp(summary["probability"]) < 4 / np.sqrt(2 * summary["ess_bulk"].min())


def test_dropped_rows_are_counted_and_leave_no_trace(table, quick):
    holed = table.assign(
        lead=np.r_[50, table["lead"][1:]], age=np.r_[np.nan, np.inf, table["age"][2:]]
    )
    fit = quick(model(holed, missing="drop"), draws=20)
    assert "298 rows (2 dropped)" in repr(fit)
    pd.testing.assert_frame_equal(fit.predict(), quick(model(table[2:]), draws=20).predict())


def test_odd_names_are_shown_as_typed(table, quick, tmp_path):
    names = {"lead": "Pb: µg/dL", "zinc": "_$zinc$ <5", "y": "durée", "age": "mean"}
    exposures, data = [names["lead"], names["zinc"]], table.rename(columns=names)
    roles = {"outcome": "durée", "exposures": exposures, "covariates": "mean"}
    quick(model(data, **roles, interactions=True), draws=20).save(tmp_path / "fit.nc")
    fit = sa.load(tmp_path / "fit.nc")
    assert set(fit.summary().index) == {*exposures, "Pb: µg/dL:_$zinc$ <5"}
    assert fit.surface(*exposures, points=2).index.names == exposures
    assert fit.mixture_effect().attrs["unit"] == "change in durée"


def test_columns_named_by_numbers(table, quick):
    fit = quick(sa.SparseAdditive(pd.DataFrame(table.to_numpy()), 4, [0, 1], covariates=[2, 3]))
    assert fit.selected[0] == "0"
    assert_finds(fit.contrast({0: 1}, {0: -1}), 2)
    assert fit.curve(0).index.name == "0"


@seeded
@given(
    power=st.integers(-8, 8),
    shift=st.floats(-1e4, 1e4),
    transform=st.sampled_from(["robust", "rank", "minmax"]),
    seed=st.integers(0, 99),
)
def test_units_and_row_order_leave_the_design_alone(table, power, shift, transform, seed):
    data = table.assign(zinc=np.exp(noise(seed)).round(1))
    moved = data.assign(**{k: 10.0**power * (data[k] + shift) for k in ["lead", "zinc", "age"]})
    order, options = (
        np.random.default_rng(seed).permutation(N),
        {"transform": transform, "interactions": True},
    )
    found = matrix(model(moved.iloc[order], **options))
    np.testing.assert_allclose(found, matrix(model(data, **options))[:, order], atol=1e-4)


@settings(seeded, max_examples=3)
@given(a=st.integers(-8, 8).map(lambda power: 10.0**power), b=st.floats(-1e3, 1e3))
@example(a=1e-8, b=1e3)
@example(a=1e8, b=-1e3)
@example(a=1.0, b=1e8)
def test_units_change_the_answers_by_that_map_alone(table, fit, quick, a, b):
    data = table.assign(y=a * (table["y"] + b), lead=(table["lead"] + b) / a)
    moved = quick(model(data))
    assert moved.selected == fit.selected
    np.testing.assert_allclose(
        moved.curve("lead").index * a - b, fit.curve("lead").index, atol=1e-5
    )
    for found, expected in [
        (moved.curve("lead") / a, fit.curve("lead")),
        (moved.predict() / a - b, fit.predict()),
    ]:
        # Rounding can part the chains, and a quantile of 600 draws has an error of 0.03 widths.
        gaps = (found.to_numpy() - expected)[["mean", "lower", "upper"]].abs().mean()
        assert gaps.max() < 0.12 * (expected["upper"] - expected["lower"]).mean()


@seeded
@given(
    st.permutations(["lead", "zinc", "age", "site", "y"]),
    st.lists(st.integers(0, N - 1), min_size=1),
)
def test_prediction_matches_columns_by_name_and_rows_one_by_one(table, fit, order, rows):
    new = table.iloc[rows][order].rename(columns=str.upper).assign(remark="extra")
    pd.testing.assert_frame_equal(fit.predict(new), fit.predict().iloc[rows])


def test_unused_levels_are_ignored_and_unseen_ones_refused(table, fit):
    assert list(fit.covariate_effects().index) == ["age", "site[south]"]
    with pytest.raises(ValueError, match="'site' has the level 'east'"):
        fit.predict(table.assign(site="east"))


def test_missing_values_at_prediction_are_refused(table, fit):
    with pytest.raises(ValueError, match=r"'lead' \(300\)"):
        fit.predict(table.assign(lead=np.nan))


def test_prediction_beyond_the_range_warns_once_with_the_count(table, fit):
    new = table.head(5).assign(lead=[-9, 0, 0, 9, 9], zinc=[9, 9, 0, 0, 0])
    with pytest.warns(sa.ExtrapolationWarning, match="^4 row.*'lead', 'zinc'") as caught:
        predicted = fit.predict(new)
    assert len(caught) == 1
    assert np.isfinite(predicted).all(axis=None)


def test_the_warning_starts_at_the_last_training_value(table, fit):
    new = table.head(3).assign(lead=table["lead"].max() + np.array([0, 1e-9, 1e-6]))
    with pytest.warns(sa.ExtrapolationWarning, match="^2 row"):
        fit.predict(new)


def test_a_million_rows_never_hold_rows_by_draws(table, quick):
    fit, rows = quick(model(table), chains=1, draws=200), np.arange(1_000_000) % N
    new = table.iloc[rows]
    tracemalloc.start()
    try:
        with joblib.parallel_config("sequential"):
            predicted = fit.predict(new)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(new) * 200 * 4 / 2
    np.testing.assert_allclose(predicted, fit.predict().to_numpy()[rows], atol=1e-4)


@pytest.mark.parametrize("prior", ["smooth", "paper"])
@pytest.mark.parametrize(("rows", "count", "slope"), [(50, 80, 2), (200, 10, 0)])
def test_noise_survives_wide_data_and_pure_noise(quick, prior, rows, count, slope):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, count))).add_prefix("x")
    wide = data.assign(y=slope * data["x0"] + rng.normal(size=rows))
    # With more curves than rows σ moves slowly, and 600 sweeps would give it ten effective draws.
    fit = quick(sa.SparseAdditive(wide, "y", list(data), prior=prior), thin=8)
    # The paper's α = 0.5 is hardly sparse, and gives much of the noise to 80 curves.
    assert (0.6 if prior == "smooth" else 0.1) < fit.noise()["median"].item() < 1.4


def test_an_almost_noise_free_outcome(table, quick):
    data = table.assign(y=table["lead"] + 1e-3 * noise(3))
    assert_finds(quick(model(data)).noise(), 1e-3)
    exact = quick(model(table.assign(y=table["lead"])))
    assert 0 < exact.noise()["median"].item() < 1e-3
    np.testing.assert_allclose(exact.predict()["mean"], table["lead"], atol=1e-3)


def test_a_run_that_is_too_short_warns_and_says_what_to_do(table):
    message = r"not converged.* of '.*R-hat.*more draws"
    with pytest.warns(sa.ConvergenceWarning, match=message) as caught:
        model(table).fit(draws=10, warmup=0, thin=1, workers=1)
    assert [warning.filename for warning in caught] == [__file__]
