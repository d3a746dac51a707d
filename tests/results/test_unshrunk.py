"""Unshrunk estimates, the mixture effect, categorical exposures and effect modification."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import sparseadd as sa

N = 1200
NAMES = [f"x{k}" for k in range(10)]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = 0.7 * rng.uniform(-1.7, 1.7, (N, 10)) + 0.5 * rng.uniform(-1.7, 1.7, (N, 1))
    table = pd.DataFrame(x, columns=NAMES).assign(
        sex=rng.choice(["female", "male"], N), smoking=rng.choice(["never", "former", "current"], N)
    )
    link = 0.04 * x.sum(axis=1)
    return table.assign(
        y=link + rng.normal(size=N),
        case=rng.random(N) < expit(2 * link - 1),
        modified=0.5 * x[:, 0] * table["sex"].eq("male") + rng.normal(size=N),
        smoked=0.6 * table["smoking"].eq("current") + rng.normal(size=N),
    )


@pytest.mark.parametrize(("outcome", "family"), [("y", "gaussian"), ("case", "binomial")])
def test_unshrunk_estimates_and_the_mixture_are_those_of_plain_regression(table, outcome, family):
    fit = sa.SparseAdditive(table, outcome, NAMES, family=family).fit(workers=1)
    x, y = sm.add_constant(table[NAMES]), table[outcome].astype(float)
    plain = sm.OLS(y, x).fit(cov_type="HC1") if family == "gaussian" else sm.Logit(y, x).fit(disp=0)
    ours = fit.exposure_effects(ratio=False).xs(0.5, level="others_at")
    step = ours["high"] - ours["low"]
    assert ((ours["unshrunk"] / step - plain.params[NAMES]).abs() < 0.25 * plain.bse[NAMES]).all()
    widths = (ours["unshrunk_upper"] - ours["unshrunk_lower"]) / step
    np.testing.assert_allclose(widths, 3.92 * plain.bse[NAMES], rtol=0.1)
    whole = plain.t_test(np.r_[0, step])
    shrunk = fit.contrast(ours["high"], ours["low"], ratio=False)["mean"].item()
    assert abs(shrunk - whole.effect.item()) < whole.sd.item()


def test_the_mixture_agrees_with_curves_and_predictions(table, quick):
    fit = quick(sa.SparseAdditive(table, "y", NAMES))
    ends = pd.DataFrame({name: fit.design.variables[name].quantiles[[10, 15]] for name in NAMES})
    mixture = fit.mixture_effect().loc[0.75, "mean"]
    assert np.diff(fit.predict(ends)["mean"]).item() == pytest.approx(mixture, rel=1e-4)
    curves = [np.diff(fit.curve(name, ends[name])["mean"]).item() for name in NAMES]
    assert sum(curves) == pytest.approx(mixture)


def test_too_many_exposures_leave_the_unshrunk_columns_blank(table, quick):
    fit = quick(sa.SparseAdditive(table.head(16), "y", NAMES))
    assert fit.exposure_effects()["unshrunk"].isna().all()
    with pytest.raises(ValueError, match="no unshrunk estimates"):
        fit.mixture_effect(shrunk=False)


def test_identical_exposures_have_wide_effects_and_a_narrow_sum(table, quick):
    fit = quick(sa.SparseAdditive(table.assign(copy=table["x0"]), "y", ["x0", "copy"]))
    alone, both = (
        fit.contrast(dict.fromkeys(k, 1), shrunk=False) for k in (["x0"], ["x0", "copy"])
    )
    assert np.ptp(alone) > 20 * np.ptp(both)


def test_exposures_that_are_mostly_one_value_have_effects(table, quick):
    tied = table.assign(yes=(table["x0"] > 0.8) * 1, dose=(table["x1"] - 0.8).clip(0))
    fit = quick(sa.SparseAdditive(tied.eval("y = y + yes + 2 * dose"), "y", ["yes", "dose"]))
    effects = fit.exposure_effects().xs(0.5, level="others_at")
    assert (effects["lower"] > 0).all()
    assert effects["low"].tolist() == [0, 0]
    np.testing.assert_allclose(
        effects["high"], [1, tied["dose"][tied["dose"] > 0].median()], rtol=0.01
    )
    mixture = fit.mixture_effect()
    assert mixture.index[-1] > 0.75
    assert mixture["lower"].iloc[-1] > 0
    assert fit.mixture_effect(quantiles=[0.6]).attrs["unmoved"] == ["yes", "dose"]


def test_a_doubling_is_the_slope_on_the_log(table, quick):
    doses = table.assign(dose=2 ** (2 * table["x0"]), y=table["y"] + table["x0"])
    effects = quick(sa.SparseAdditive(doses, "y", ["dose", "x1"])).exposure_effects(per="doubling")
    plain = sm.OLS(doses["y"], sm.add_constant(doses[["x0", "x1"]])).fit()
    assert (
        effects.loc[("dose", 0.5), "lower"]
        < plain.params["x0"] / 2
        < effects.loc[("dose", 0.5), "upper"]
    )
    assert effects.attrs["not_doubled"] == ["x1"]


def test_a_categorical_exposure_is_selected_whole(table, quick):
    fit = quick(sa.SparseAdditive(table, "smoked", ["x0", "x1", "smoking", "sex"]))
    assert fit.selected == ["smoking"]
    effects = fit.exposure_effects(["smoking"]).xs(0.5, level="others_at")
    assert effects.index.tolist() == ["smoking[former]", "smoking[never]"]
    means = table.groupby("smoking")["smoked"].mean()
    np.testing.assert_allclose(effects["unshrunk"], means.iloc[1:] - means["current"], atol=0.02)
    np.testing.assert_allclose(fit.curve("smoking")["mean"], [0, *effects["mean"]], atol=1e-12)
    assert fit.contrast({"smoking": "Never"})["mean"].item() == pytest.approx(
        effects["mean"].iloc[1]
    )
    assert fit.mixture_effect().attrs["unmoved"] == ["smoking", "sex"]
    assert len(sa.plots.curves(fit).axes) >= 3


def test_each_level_has_its_own_effects(table, quick):
    fit = quick(sa.SparseAdditive(table, "modified", NAMES[:4], by="sex"), draws=1000)
    assert set(fit.selected) == {"x0", "x0:sex"}
    effects = fit.exposure_effects().xs(0.5, level="others_at")
    difference = fit.modification().loc[("x0", "male")]
    assert difference["mean"] == pytest.approx(np.diff(effects.loc["x0", "mean"]).item())
    x = table[NAMES[:4]].assign(male=table["sex"].eq("male") * 1.0).eval("product = x0 * male")
    plain = sm.OLS(table["modified"], sm.add_constant(x)).fit()
    step = np.ptp(effects.loc[("x0", "male"), ["low", "high"]])
    assert (
        abs(difference["unshrunk"] / step - plain.params["product"]) < 0.25 * plain.bse["product"]
    )
    width = (difference["unshrunk_upper"] - difference["unshrunk_lower"]) / step
    assert width == pytest.approx(3.92 * plain.bse["product"], rel=0.15)
    rows = table.iloc[[0, 0]].assign(x0=[0, 1], sex="male")
    curve = fit.curve("x0", [1], reference=0).loc[(1, "male"), "mean"]
    assert np.diff(fit.predict(rows)["mean"]).item() == pytest.approx(curve, rel=1e-4)
    assert fit.mixture_effect().index.names == ["quantile", "sex"]
    for figure in (sa.plots.curves(fit), sa.plots.mixture_effect(fit), sa.plots.effects(effects)):
        assert "male" in [text.get_text() for text in figure.legends[0].texts]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "sex", "interactions": [("x0", "sex")]}, "pass by='sex'"),
        ({"by": "x5"}, "by takes up to 8 categories"),
        ({"by": "x0"}, "named twice"),
    ],
)
def test_a_bad_modifier_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        sa.SparseAdditive(table, "y", ["x0", "x1"], **options)


def test_a_polars_frame_gives_the_same_fit(table, quick):
    polars = pytest.importorskip("polars")
    fits = [
        quick(sa.SparseAdditive(t, "y", ["x0", "smoking"], by="sex"), draws=20)
        for t in (table, polars.from_pandas(table))
    ]
    pd.testing.assert_frame_equal(
        fits[0].predict(table.head()), fits[1].predict(polars.from_pandas(table.head()))
    )


@pytest.mark.parametrize("role", ["covariates", "smooth_covariates", "categorical"])
def test_a_covariate_that_acts_by_level_is_not_taken_for_a_modification(table, quick, role):
    age = (table["x0"] + table["x1"]).round().clip(-2, 2)
    confounded = table.assign(age=age, y=table["y"] + 0.8 * age * table["sex"].eq("male"))
    fit = quick(sa.SparseAdditive(confounded, "y", ["x0", "x2"], by="sex", **{role: "age"}))
    low, high = fit.modification(level=0.999).loc[
        ("x0", "male"), ["unshrunk_lower", "unshrunk_upper"]
    ]
    assert low < 0 < high
    assert "x0:sex" not in fit.selected


def test_only_a_real_bend_is_kept_in_the_unshrunk_estimates(table, quick):
    shapes = table.eval("y = y + 2 * x0 + 0.4 * x1**2 + x2")
    assert quick(sa.SparseAdditive(shapes, "y", NAMES[:4])).unshrunk.curved == ["x1"]
