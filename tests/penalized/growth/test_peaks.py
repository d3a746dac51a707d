"""Velocity, its peak, and the origin of time."""

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa

BIRDS = sa.simulate_nestlings(16).data
TIMED = ["shift", "log_rate", "time_shift"]


def height(age):
    """A synthetic curve in cm. Its spurt peaks near 13 years, and infants grow faster still."""
    return 75 + 4.5 * age - 25 * np.exp(-age) + 20 / (1 + np.exp(13 - age))


def children(pace=0.0, ahead=0.0, first=8, count=120):
    rng = np.random.default_rng(0)
    ages = np.arange(first, 17.0)
    child = np.arange(count).repeat(len(ages))
    age = np.tile(ages, count) + rng.random(len(child))
    arm = child % 2
    shift, log_rate, time_shift = rng.normal(0, [4, 0.02, 0.3], (count, 3))[child].T
    aligned = 13 + time_shift + ahead * arm + np.exp(log_rate + pace * arm) * (age - 13)
    size = rng.normal(shift + height(aligned), 0.4)
    return pd.DataFrame({"child": child, "arm": arm, "age": age, "height": size})


def fit(data, **options):
    options = {"treatment": "arm", "parameters": TIMED} | options
    return sa.SelfModeling(data, "height", "age", "child", **options).fit()


@pytest.mark.parametrize(("pace", "ahead"), [(0.15, 0), (0, 0.5), (0.15, 0.5)])
def test_the_time_shift_is_timing_whatever_the_pace(pace, ahead):
    growth = fit(children(pace, ahead))
    effects = growth.summary().loc["arm[1]"].loc[["log_rate", "time_shift"]]
    np.testing.assert_array_less(abs(effects["estimate"] - [pace, ahead]), 3.5 * effects["se"])
    assert effects.loc["time_shift", "se"] < 0.1
    assert "where the velocity peaks" in growth.notes[-1]


def test_with_a_time_shift_the_zero_of_time_changes_no_effect_or_test():
    data = children(0.15, count=40)
    before, after = fit(data), fit(data.assign(age=data.age + 140))
    assert after.origin == pytest.approx(before.origin + 140)
    pd.testing.assert_frame_equal(after.summary(), before.summary(), atol=1e-3)
    pd.testing.assert_frame_equal(
        after.permutation_test(19), before.permutation_test(19), rtol=1e-3
    )


def test_without_a_time_shift_a_distant_zero_is_refused_until_the_origin_is_given():
    def birds(added, **options):
        data = BIRDS.assign(age=BIRDS.age + added)
        return sa.SelfModeling(data, "tarsus", "age", "bird", treatment="diet", **options).fit()

    with pytest.raises(ValueError, match=r"'age' runs from 141 to 154.*`origin`"):
        birds(140)
    with pytest.raises(ValueError, match="origin must be a number"):
        birds(140, origin="hatching")
    pd.testing.assert_frame_equal(birds(140, origin=140).summary(), birds(0).summary(), atol=1e-4)
    assert "start at age 0" in birds(10).notes[-1]


@pytest.mark.filterwarnings("ignore:.*are confounded")
@pytest.mark.parametrize("typical", [False, True])
def test_velocities_and_their_derivatives_are_differences_of_the_curves(typical):
    data = children(0.15, count=30)
    growth = fit(data, parameters=["log_scale", "log_rate", "time_shift"])
    new = data[data.age.between(9, 16)]
    later, earlier = (
        growth.predict(new.assign(age=new.age + step), typical=typical) for step in (1e-4, -1e-4)
    )
    velocity = growth.predict(new, typical=typical, derivative=1)
    np.testing.assert_allclose(velocity["mean"], (later - earlier)["mean"] / 2e-4, rtol=1e-5)

    def points(step):
        times = new.age.to_numpy() + step
        return growth.form.at(growth.coefficients, times, growth.theta[new.child])

    ends = [points(step).derivative(0) for step in (1e-4, -1e-4)]
    for found, after, before in zip(points(0).derivative(1), *ends, strict=True):
        np.testing.assert_allclose(found, (after - before) / 2e-4, atol=1e-5)


def test_peaks_of_the_shape_and_of_the_subjects_cover_the_truth():
    covered = []
    for seed in range(12):
        study = sa.simulate_nestlings(20, seed=seed)
        growth = sa.SelfModeling(study.data, "tarsus", "age", "bird", cluster="nest").fit()
        common = growth.peak_velocity(0.999)
        assert pd.Series([5, 2], common.index).between(common.lower, common.upper).all()
        own = growth.peak_velocity(0.9, subjects=True)
        _, log_scale, log_rate = study.subjects.to_numpy().T
        truth = np.c_[5 / np.exp(log_rate), 2 * np.exp(log_scale + log_rate)].ravel()
        covered.append(pd.Series(truth, own.index).between(own.lower, own.upper).mean())
    assert abs(np.mean(covered) - 0.9) < 3 * np.std(covered, ddof=1) / 12**0.5


@pytest.mark.parametrize("sign", [1, -1])
def test_the_peak_is_the_spurt_and_not_infancy(sign):
    data = children(first=1, count=40)
    growth = fit(data.assign(height=sign * data.height))
    velocity = sign * growth.shape(derivative=1)["mean"]
    assert velocity.idxmax() < 2
    peak = growth.peak_velocity(0.999)
    assert pd.Series([13, sign * 9.5], peak.index).between(peak.lower, peak.upper).all()


def test_a_velocity_without_a_peak_is_refused():
    data = children(count=30)
    noise = np.random.default_rng(1).normal(0, 0.05, len(data))
    growth = fit(data.assign(height=np.log(data.age) + data.child % 5 + noise), parameters="shift")
    with pytest.raises(ValueError, match="'height' has no clear peak"):
        growth.peak_velocity()
    with pytest.raises(ValueError, match="derivative must be"):
        growth.shape(derivative=2)
