import numpy as np
import pytest

LEAD = "<script>lead</script>"


def test_effects_span_the_quartiles_or_leave_a_tie(fitted, cohort):
    results = fitted(outcome="ill", family="binomial")
    fit, ranges, limits = results.fit, results.ranges, ["mean", "lower", "upper"]
    quartiles = fit.exposure_effects().loc[(LEAD, 0.5), limits]
    np.testing.assert_allclose(results.effects.loc[LEAD, limits], quartiles)
    low, high = ranges.loc["=1+1"]
    assert low == 0
    assert (cohort["=1+1"][cohort["=1+1"] > 0] <= high).mean() == pytest.approx(0.5, abs=0.02)
    by_hand = [
        100 * fit.predict(results.rows.assign(**{LEAD: value}))["mean"].mean()
        for value in ranges.loc[LEAD]
    ]
    expected = [*by_hand, by_hand[1] - by_hand[0]]
    np.testing.assert_allclose(results.risks.loc[LEAD].iloc[:3], expected, rtol=1e-5)
