"""Awkward inputs to self-modeling regression."""

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa

STUDY = sa.simulate_nestlings(16)
BIRDS = STUDY.data
ROLES = {"outcome": "tarsus", "time": "age", "subject": "bird", "cluster": "nest"}


def fit(data=BIRDS, **options):
    return sa.SelfModeling(data, **ROLES | {"treatment": "diet"} | options).fit()


def changed(column, row, value):
    data = BIRDS.astype({column: object if isinstance(value, str) else float})
    data.loc[row, column] = value
    return data


@pytest.fixture(scope="module")
def plain():
    return fit()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (BIRDS, {"outcome": "tarsas"}, "Did you mean 'tarsus'"),
        (BIRDS, {"outcome": ["tarsus", "age"]}, "compare_growth"),
        (BIRDS, {"covariates": ["tarsus"]}, "'tarsus' is named twice"),
        (BIRDS, {"covariates": ["hatch_day"] * 2}, "'hatch_day' is named twice"),
        (BIRDS.assign(c=1), {"covariates": ["c"]}, "'c' is constant"),
        (BIRDS.assign(diet="control"), {}, "'diet' is constant"),
        (BIRDS.eval("c = 2 * hatch_day"), {"covariates": ["hatch_day", "c"]}, "'c' are exactly"),
        (BIRDS.eval("c = age"), {"covariates": ["c"]}, "'c' must have one value for each subject"),
        (BIRDS.eval("bird = bird % 5"), {}, "'nest' must have one value.*make them unique"),
        (BIRDS.eval("nest = bird"), {}, "'nest' holds one subject"),
        (BIRDS.query("nest < 3"), {"treatment": None}, "'nest' has 2 distinct values, too few"),
        (changed("tarsus", 3, np.nan), {}, r"'tarsus' \(1\).*missing=\"drop\""),
        (changed("age", 3, np.inf), {}, r"'age' \(1\)"),
        (changed("tarsus", 3, "<LOD"), {}, "'tarsus' should hold numbers.*<LOD"),
        (changed("hatch_day", 3, "ND"), {"covariates": ["hatch_day"]}, "'hatch_day' should hold"),
        (pd.concat([BIRDS, BIRDS[:1]]), {"serial": True}, "'age' repeats within 'bird' 1"),
        (BIRDS.groupby("bird").head(1), {}, "one row.*cannot be identified"),
        (BIRDS.groupby("bird").head(2), {}, "'log_rate' cannot be identified"),
        (BIRDS, {"parameters": ["lograte"]}, "Did you mean 'log_rate'"),
        (BIRDS, {"parameters": []}, "at least one"),
        (BIRDS, {"knots": 201, "placement": "equal"}, "at most 200"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        fit(data, **options)


def test_rows_are_dropped_before_the_knots_are_placed(plain):
    extra = BIRDS[:2].assign(age=90.0, tarsus=np.nan)
    dropped = fit(pd.concat([extra, BIRDS]), missing="drop")
    assert dropped.notes == ("2 rows with missing values were dropped.",)
    pd.testing.assert_frame_equal(dropped.shape(), plain.shape())


def test_row_order_and_unused_levels_change_nothing(plain):
    diet = pd.Categorical(BIRDS["diet"], ["unused", "control", "supplement"])
    shuffled = fit(BIRDS.assign(diet=diet).sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(shuffled.summary(), plain.summary())
    pd.testing.assert_frame_equal(shuffled.subjects, plain.subjects)


@pytest.mark.parametrize(("a", "b"), [(1e-8, 0), (1e8, -3e9), (1, 1000)])
def test_a_change_of_units_changes_the_curves_by_that_map_only(a, b):
    data = BIRDS.assign(tarsus=a * BIRDS.tarsus + b, age=a * BIRDS.age)
    data["hatch_day"] = a * BIRDS.hatch_day + b
    before, after = (fit(table, quadratic_covariates=["hatch_day"]) for table in (BIRDS, data))
    np.testing.assert_allclose((after.predict(data) - b) / a, before.predict(BIRDS), atol=1e-4)
    logs = ["log_scale", "log_rate"]
    np.testing.assert_allclose(after.subjects[logs], before.subjects[logs], atol=1e-5)


def test_with_a_time_shift_the_zero_of_time_is_arbitrary():
    options = {"parameters": ["log_scale", "log_rate", "time_shift"]}
    years = BIRDS.assign(age=BIRDS.age + 2000)
    before, after = fit(**options), fit(years, **options)
    np.testing.assert_allclose(after.predict(years), before.predict(BIRDS), atol=1e-4)


@pytest.mark.parametrize(("values", "terms"), [(2, ["c"]), (3, ["c", "c²"])])
def test_a_smooth_covariate_with_few_values_gets_a_smaller_basis(values, terms):
    growth = fit(BIRDS.assign(c=BIRDS.nest % values), smooth_covariates=["c"], treatment=None)
    assert list(growth.summary().index.unique("term")[:-3]) == terms
    assert growth.notes == ("'c' has few distinct values, and so a smaller basis.",)


def test_a_mostly_tied_covariate_fits():
    c = np.maximum(BIRDS.bird - 0.85 * BIRDS.bird.max(), 0)
    growth = fit(BIRDS.assign(c=c, tarsus=BIRDS.tarsus + c), smooth_covariates=["c"])
    shift = growth.effect("c", level=0.999).loc["shift"]
    truth = shift.index.to_series() - c.groupby(BIRDS.bird).first().mean()
    assert truth.between(shift["lower"], shift["upper"]).all()
    assert shift["upper"].iloc[0] < 0 < shift["lower"].iloc[-1]


def test_one_extreme_time_leaves_the_rest_of_the_shape(plain):
    ages = np.arange(2, 13)
    shape = fit(changed("age", BIRDS["age"].idxmax(), 14_000)).shape(ages)
    usual = plain.shape(ages)
    assert shape["mean"].between(usual["lower"], usual["upper"]).all()


@pytest.mark.parametrize("factor", [0.1, 10])
def test_a_slipped_decimal_point_is_named_first(factor):
    row = BIRDS.loc[BIRDS["age"].idxmax()]
    with pytest.warns(sa.GrowthWarning) as caught:
        fit(changed("tarsus", row.name, factor * row["tarsus"]))
    assert f"curves: 'bird {row['bird']} at age {row['age']:g}'" in str(caught[0].message)


def test_pure_noise_is_taken_for_noise():
    noise = np.random.default_rng(0).normal(size=len(BIRDS))
    growth = fit(BIRDS.assign(tarsus=noise), parameters=["shift", "log_scale"])
    error = growth.summary().loc[("error", "SD"), "estimate"]
    assert error == pytest.approx(1, abs=3 / np.sqrt(2 * len(BIRDS)))


def test_an_outcome_without_noise_gives_the_true_parameters():
    study = sa.simulate_nestlings(16, visits=(5, 8), noise=0)
    growth = fit(study.data)
    assert 0 < growth.summary().loc[("error", "SD"), "estimate"] < 0.01
    assert (growth.subjects - study.subjects)[["log_scale", "log_rate"]].std().max() < 0.002


def test_subjects_with_few_visits_shrink_to_the_mean():
    full = sa.simulate_nestlings(16, visits=(8, 8)).data
    cut = full[(full.bird % 2 == 0) | ~full.bird.duplicated()]
    many, one = (fit(data, cluster=None, treatment=None) for data in (full, cut))
    assert (one.subjects[::2].std() < many.subjects[::2].std()).all()
    late = pd.DataFrame({"bird": many.subjects.index[::2], "age": 12})
    wide, narrow = (growth.predict(late).eval("upper - lower") for growth in (one, many))
    assert (wide > 2 * narrow).all()


def test_odd_names_fit_plot_and_save(tmp_path, plain):
    names = {"tarsus": "länge: $mm$", "age": "a_b <d>", "bird": "$ ring $", "hatch_day": "$\\x$"}
    data = BIRDS.rename(columns=names)
    growth = sa.SelfModeling(
        data, *list(names.values())[:3], cluster="nest", treatment="diet"
    ).fit()
    growth.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(sa.load(tmp_path / "fit.nc").predict(data), plain.predict(BIRDS))
    figures = [growth.plot(), growth.plot_subjects(), growth.plot_parameters(data, "$\\x$")]
    for figure in figures:
        figure.draw_without_rendering()
    assert figures[0].axes[0].get_ylabel() == r"länge: \$mm\$"
