import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import sparseadd as sa


def study(slope, seed=0, n=300):
    rng = np.random.default_rng(seed)
    z, x = rng.random(n), rng.normal(size=n)
    return pd.DataFrame({"z": z, "x": x, "y": np.sin(6 * z) + slope(z) * x + rng.normal(0, 0.3, n)})


@pytest.mark.parametrize(
    ("slope", "false_nulls"),
    [(np.zeros_like, 0), (np.ones_like, 1), (np.square, 2), (lambda z: np.sin(12 * z), 3)],
)
def test_rejects_the_false_nulls_only(slope, false_nulls):
    fit = sa.VaryingCoefficient(study(slope), "y", "x", "z", knots=8).fit()
    tests = fit.test(replicates=49).loc["x"]
    assert tests.index.tolist() == ["zero", "constant", "polynomial"]
    assert (tests["p_value"] == 1 / 50).tolist() == [k < false_nulls for k in range(3)]
    assert (tests["delta_aic"] > 10).tolist() == [k < false_nulls for k in range(3)]


def test_without_knots_the_tests_are_those_of_least_squares():
    data = study(lambda z: 0.1 * z)
    tests = sa.VaryingCoefficient(data, "y", "x", "z", knots=0).fit().test(replicates=0).loc["x"]
    full = smf.ols("y ~ x * (z + I(z**2))", data).fit()
    for name, formula in {"zero": "", "constant": "+ x"}.items():
        null = smf.ols(f"y ~ z + I(z**2) {formula}", data).fit()
        f, p_value, df = full.compare_f_test(null)
        expected = [null.aic - full.aic, 2 * (full.llf - null.llf), f, df, p_value]
        np.testing.assert_allclose(tests.loc[name], expected)
    assert np.isnan(tests.loc["polynomial", "f"])


def test_a_factor_is_tested_as_a_whole():
    data = study(np.zeros_like).assign(g=list("abc") * 100)
    fit = sa.VaryingCoefficient(data, "y", "g", "z", knots=0).fit()
    full = smf.ols("y ~ g * (z + I(z**2))", data).fit()
    for name, formula in {"zero": "", "constant": "+ g"}.items():
        expected = full.compare_f_test(smf.ols(f"y ~ z + I(z**2) {formula}", data).fit())
        found = fit.test(replicates=0).loc[("g", name), ["f", "f_p_value", "f_df"]]
        np.testing.assert_allclose(found, expected)
    assert fit.test("g[c]", replicates=0).loc[("g[c]", "zero"), "f_df"] == pytest.approx(3)


def test_p_values_are_uniform_under_uneven_noise():
    rng, p_values = np.random.default_rng(0), []
    for seed in range(80):
        x = rng.uniform(-1, 1, 150)
        data = pd.DataFrame({"x": x, "y": rng.normal(0, 0.1 + 2 * x**4)})
        tests = sa.PenalizedSpline(data, "y", "x", knots=3).fit().test(replicates=9, seed=seed)
        p_values.append(tests.loc[("x", "constant"), "p_value"])
    assert stats.binomtest(sum(p <= 0.3 for p in p_values), 80, 0.3).pvalue > 0.003


def test_results_depend_on_the_seed_and_not_on_the_workers():
    data = study(np.zeros_like, n=60)
    fit = sa.PenalizedSpline(data, "y", "x", knots=3).fit()
    serial = fit.test(replicates=150, workers=1)
    pd.testing.assert_frame_equal(fit.test(replicates=150, workers=2), serial)
    assert not fit.test(replicates=150, workers=1, seed=1).equals(serial)


def test_the_intercept_is_not_tested_for_zero():
    fit = sa.VaryingCoefficient(study(np.square), "y", "x", "z").fit()
    tests = fit.test("intercept", replicates=0).loc["intercept"]
    assert (tests["delta_aic"] > 10).to_dict() == {"constant": True, "polynomial": True}
