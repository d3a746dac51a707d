import itertools

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import sparseadd as sa
from sparseadd.families.matched import conditional
from sparseadd.sampling.matched_sets import MatchedSets


def test_the_likelihood_sums_over_every_placing_of_the_cases():
    case, eta = np.array([1.0, 0, 1, 0, 0, 1, 0]), np.random.default_rng(0).normal(size=7)
    placings = np.array([p for p in itertools.product([0, 1], repeat=7) if sum(p) == 3])
    total, slope = conditional(MatchedSets.of(case, np.zeros(7, np.intp)), case, np.ones(7), eta)
    assert total == pytest.approx(case @ eta - logsumexp(placings @ eta))
    np.testing.assert_allclose(slope, case - softmax(placings @ eta) @ placings)


@pytest.mark.parametrize(("name", "sets"), [("one_to_three", "four"), ("several_cases", "eight")])
def test_matched_sets_given_as_groups_are_sent_to_strata(name, sets, design_model):
    with pytest.raises(ValueError, match=f"Pass strata='{sets}' in place of group"):
        design_model(name, strata=None, group=sets)


def test_real_groups_are_not_taken_for_matched_sets(design_model):
    model = design_model("binomial", survey=None, group="four")
    assert model.specification.group == "four"


def test_a_shift_of_a_whole_set_changes_no_weighted_interval(design_model, table, quick):
    """Conditioning removes what a set shares, so its members are not independent units."""
    shifted = table.assign(z=table["z"] + table["four"] % 10)
    fits = [quick(design_model("weighted_sets", data), draws=1000) for data in (table, shifted)]
    effects = [fit.covariate_effects(ratio=False).loc["z"] for fit in fits]
    first, second = (effect["upper"] - effect["lower"] for effect in effects)
    assert second == pytest.approx(first, rel=0.12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "y", "family": "gaussian"}, "strata needs family"),
        ({"strata": "psu"}, "more than 5000 members times cases"),
        ({"survey": sa.Survey("w")}, "each set of 'four' must share one weight"),
        ({"covariates": ["eight"]}, "'eight' never varies within 'four'"),
    ],
)
def test_bad_sets_are_refused(options, message, design_model):
    with pytest.raises(ValueError, match=message):
        design_model("one_to_three", **options)


def test_sets_need_a_case_and_a_control(design_model, table):
    with pytest.raises(ValueError, match="No set of 'four' has both a case and a control"):
        design_model("one_to_three", table.assign(one_case=table["four"] % 2))
