"""Permutations, the bootstrap, and the comparison of responses that rests on it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparseadd as sa

STUDY = sa.simulate_nestlings(24)
BIRDS = STUDY.data


def fit(data=BIRDS, outcome="tarsus", **options):
    roles = {"cluster": "nest", "treatment": "diet"} | options
    return sa.SelfModeling(data, outcome, "age", "bird", **roles).fit()


def second_response(shape=STUDY.shape, rate=0.0):
    """Another measurement of the same birds, in other units, which two nests lack."""
    shift, log_scale, log_rate = STUDY.subjects.loc[BIRDS["bird"]].to_numpy().T
    time = np.exp(log_rate + rate * (BIRDS["diet"] == "supplement") - rate / 2) * BIRDS["age"]
    wing = 3 * np.random.default_rng(1).normal(shift + np.exp(log_scale) * shape(time), 0.3)
    return fit(BIRDS.assign(wing=wing).query("nest > 2"), "wing")


@pytest.fixture(scope="module")
def growth():
    return fit()


def test_permuting_nests_holds_the_level_and_permuting_birds_does_not():
    studies = [sa.simulate_nestlings(12, visits=(3, 4), effects={}, seed=k) for k in range(30)]

    def evenness(cluster):
        tests = [fit(study.data, cluster=cluster).permutation_test(49) for study in studies]
        return stats.kstest([test.loc["all", "p_value"] for test in tests], "uniform").pvalue

    assert evenness("nest") > 0.01 > evenness(None)


def test_the_test_finds_the_parameter_that_the_treatment_moves():
    tests = fit(sa.simulate_nestlings(effects={"log_rate": 0.2}).data).permutation_test(199)
    assert tests.loc[["all", "log_rate"], "p_value"].tolist() == [0.005, 0.005]
    assert tests.loc["log_scale", "p_value"] > 0.01


def test_four_nests_cannot_give_a_p_value_under_a_third():
    birds = sa.simulate_nestlings(4, visits=(6, 8), effects={"shift": 3}).data
    assert fit(birds).permutation_test().loc["all", "p_value"] > 1 / 3 - 3 * np.sqrt(2 / 9 / 999)


def test_a_treatment_within_nests_moves_within_them():
    # Only the first nest has both diets, and two birds, so there are two allocations.
    birds = BIRDS.query("nest > 1 or bird < 3").copy()
    birds.loc[birds["nest"] == 1, "diet"] = birds["bird"].map({1: "control", 2: "supplement"})
    p_value = fit(birds).permutation_test().loc["all", "p_value"]
    assert p_value > 1 / 2 - 3 * np.sqrt(1 / 4 / 999)
    mixed = BIRDS.assign(diet=BIRDS.bird % 3, tarsus=BIRDS.tarsus * 1.1 ** (BIRDS.bird % 3))
    assert fit(mixed).permutation_test(99).loc["all", "p_value"] == 0.01


def test_without_a_treatment_there_is_nothing_to_test():
    with pytest.raises(ValueError, match="no treatment"):
        fit(treatment=None).permutation_test()


@pytest.mark.parametrize("method", ["cluster", "semiparametric"])
def test_on_normal_data_the_bootstrap_agrees_with_the_linearised_errors(growth, method):
    result, summary = growth.bootstrap(60, method=method, workers=1), growth.summary()
    # Each of the two standard errors is itself estimated, from 60 samples and from 24 nests.
    margin = 3 * np.sqrt(1 / 120 + 1 / 48)
    assert abs(np.log(result.summary["se"] / summary["se"])[:3]).max() < margin
    assert summary["estimate"].between(result.summary["lower"], result.summary["upper"]).all()
    assert result.shape.eval("lower < mean < upper").all()


def test_results_do_not_depend_on_the_workers(growth):
    one, two = (growth.bootstrap(4, workers=workers).replicates for workers in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert not one.duplicated().any()
    pd.testing.assert_frame_equal(*(growth.permutation_test(39, workers=k) for k in (1, 2)))


def test_samples_that_lack_a_rare_level_are_counted():
    rare = fit(BIRDS.assign(site=BIRDS.nest == 1), categorical=["site"])
    with pytest.warns(sa.GrowthWarning, match="of 12 bootstrap samples"):
        assert len(rare.bootstrap(12, workers=1).replicates) < 12


def test_a_response_with_the_same_shape_but_its_own_treatment_effect(growth):
    result = sa.compare_growth([growth, second_response(rate=0.15)], 39, level=0.999, workers=1)
    assert result.shape_tests["p_value"].item() > 0.025
    scale, rate = result.effects.loc["tarsus", "wing", "diet[supplement]"].itertuples()
    assert scale.lower < 0 < scale.upper
    assert rate.lower < -0.15 < rate.upper < 0


def test_a_response_with_another_shape(growth):
    later = second_response(lambda age: STUDY.shape(age - 2))
    result = sa.compare_growth([growth, later], 19, workers=1)
    assert result.shape_tests["p_value"].item() == 0.05
    np.testing.assert_allclose(result.shapes["mean"].groupby("outcome").std(ddof=0), 1)


def test_only_alike_fits_are_compared(growth):
    with pytest.raises(ValueError, match="two or more different outcomes"):
        sa.compare_growth([growth, growth])
    with pytest.raises(ValueError, match="must agree in 'cluster'"):
        sa.compare_growth([growth, fit(BIRDS.eval("wing = tarsus"), "wing", cluster=None)])
