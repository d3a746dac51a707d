import numpy as np
import pytest
import statsmodels.api as sm

from sparseadd.report import effects

LEAD = "<script>lead</script>"


def test_effects_span_the_quartiles_or_leave_a_tie(fitted, cohort):
    results = fitted(outcome="ill", family="binomial")
    fit, columns = results.fit, effects.SHRUNK + effects.UNSHRUNK
    quartiles = fit.exposure_effects().loc[(LEAD, 0.5), columns]
    np.testing.assert_allclose(results.effects.loc[LEAD, columns], quartiles)
    low, high, _ = results.moves["=1+1"]
    assert low == {"=1+1": 0}
    share = (cohort["=1+1"][cohort["=1+1"] > 0] <= high["=1+1"]).mean()
    assert share == pytest.approx(0.5, abs=0.02)
    low, high = (
        100 * fit.predict(results.rows.assign(**side))["mean"].mean()
        for side in results.moves[LEAD][:2]
    )
    risks = results.risks.loc[LEAD]
    np.testing.assert_allclose(risks.iloc[:3], [low, high, high - low], rtol=1e-5)
    assert risks["ratio_lower"] < high / low < risks["ratio_upper"]


def test_every_fit_compares_the_same_values_per_doubling(fitted):
    results = fitted(per="doubling")
    assert [results.doubled(name) for name in (LEAD, "=1+1", "pcb1")] == [True, False, False]
    again = effects.finished(results.analysis, effects.contrasts(results.fit, results.moves))
    np.testing.assert_allclose(again, results.effects, atol=1e-9)


def test_an_exposure_alone_takes_on_its_neighbours_effect(fitted, cohort):
    table = cohort.dropna().assign(twin=np.log(cohort[LEAD]) + 0.5 * cohort["pcb1"])
    results = fitted(table, exposures=[LEAD, "twin"], covariates="age")
    low, high, _ = results.moves["twin"]
    simple = sm.OLS(table["memory"], sm.add_constant(table[["twin", "age"]])).fit()
    width = high["twin"] - low["twin"]
    alone = results.alone.loc["twin", "unshrunk"] / width
    assert alone == pytest.approx(simple.params["twin"], abs=simple.bse["twin"])
    assert results.effects.loc["twin", "unshrunk_upper"] / width < alone
