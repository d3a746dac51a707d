import numpy as np
import pandas as pd
import pytest

import sparseadd as sa

AT = np.linspace(0.05, 0.95, 10)


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 3000
    z, x, w = rng.random(n), rng.normal(5, 1, n), rng.normal(size=n)
    sex = rng.choice(["F", "M"], n)
    y = z + np.sin(7 * z) * x + 0.5 * w + z**2 * (sex == "M") + rng.normal(0, 0.3, n)
    return pd.DataFrame({"y": y, "z": z, "x": x, "w": w, "sex": sex})


@pytest.fixture(scope="module")
def fit(data):
    return sa.VaryingCoefficient(data, "y", ["x", "w", "sex"], "z").fit()


def test_recovers_each_coefficient_with_its_own_smoothness(fit):
    truths = {"intercept": AT, "x": np.sin(7 * AT), "w": 0.5, "sex[M]": AT**2}
    for term, truth in truths.items():
        band = fit.coefficient(term, AT, level=0.9999)
        assert ((band["lower"] < truth) & (truth < band["upper"])).all()
    assert (fit.coefficient("x", AT).eval("upper - lower") < 0.1).all()
    assert fit.summary().loc["x", "edf"] > 2 * fit.summary().loc["w", "edf"]


def test_predictions_are_the_sum_of_coefficients_times_predictors(fit):
    new = pd.DataFrame({"z": AT, "x": 6.0, "w": -1.0, "sex": "M"})
    values = {"intercept": 1, "x": 6, "w": -1, "sex[M]": 1}
    total = sum(value * fit.coefficient(term, AT)["mean"] for term, value in values.items())
    np.testing.assert_allclose(fit.predict(new)["mean"], total)


def test_the_predictors_origin_unit_and_order_do_not_matter(data, fit):
    moved = data.assign(x=1e6 * data.x + 1e8, sex=np.where(data.sex == "M", 2, 1))
    other = sa.VaryingCoefficient(moved, "y", ["sex", "w", "x"], "z", categorical="sex").fit()
    np.testing.assert_allclose(other.predict(moved), fit.predict(data), atol=1e-4)
    np.testing.assert_allclose(1e6 * other.coefficient("x"), fit.coefficient("x"), atol=1e-4)


def test_unused_and_unseen_levels(data, fit):
    padded = data.assign(sex=pd.Categorical(data.sex, ["X", "F", "M"]))
    other = sa.VaryingCoefficient(padded, "y", ["x", "w", "sex"], "z").fit()
    pd.testing.assert_frame_equal(other.summary(), fit.summary())
    with pytest.raises(ValueError, match="'sex' has the level 'X'"):
        other.predict(data.assign(sex="X"))


def test_collinear_predictors_are_named_and_rounded_percentages_fit(data):
    shares = data.assign(rest=100 - data.x - data.w)
    with pytest.raises(ValueError, match="'x', 'w', 'rest' are exactly collinear"):
        sa.VaryingCoefficient(shares, "y", ["x", "w", "rest", "sex"], "z")
    with pytest.raises(ValueError, match="'twice', 'z' are exactly collinear"):
        sa.VaryingCoefficient(data.assign(twice=2 * data.z), "y", ["twice"], "z")
    shares["rest"] += np.random.default_rng(1).uniform(-0.2, 0.2, len(data))
    fit = sa.VaryingCoefficient(shares, "y", ["x", "w", "rest", "sex"], "z").fit()
    assert fit.sigma == pytest.approx(0.3, abs=3 * 0.3 / (2 * len(data)) ** 0.5)


def test_predictors_correlated_at_99_percent_have_the_right_summed_effect(data):
    rng = np.random.default_rng(1)
    copies = {name: data.w + rng.normal(0, 0.1, len(data)) for name in "abc"}
    y = np.sin(7 * data.z) * sum(copies.values()) / 3 + rng.normal(0, 0.3, len(data))
    fit = sa.VaryingCoefficient(data.assign(y=y, **copies), "y", list("abc"), "z").fit()
    total = sum(fit.coefficient(name, AT)["mean"] for name in "abc")
    # Four standard errors of a slope from a tenth of the rows.
    np.testing.assert_allclose(total, np.sin(7 * AT), atol=4 * 0.3 / 300**0.5)


def test_plot_draws_the_coefficient_tables(fit):
    axes = fit.plot().axes
    assert [ax.get_title() for ax in axes] == ["intercept", "x", "w", "sex[M]"]
    np.testing.assert_array_equal(axes[1].lines[-1].get_ydata(), fit.coefficient("x")["mean"])


def test_bad_terms(data, fit):
    for table, predictors, message in [
        (data, [], "predictors is empty"),
        (data, ["x", "x"], "'x' is named twice"),
        (data, ["z"], "'z' is named twice"),
        (data.assign(sex="F"), ["sex"], "'sex' is constant"),
        (data.assign(intercept=data.x), ["intercept"], "called 'intercept'"),
        (data.assign(person=data.index.map("p{}".format)), ["person"], "at least"),
    ]:
        with pytest.raises(ValueError, match=message):
            sa.VaryingCoefficient(table, "y", predictors, "z")
    with pytest.raises(ValueError, match=r"Did you mean 'sex\[M\]'"):
        fit.coefficient("sex")
