import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

from sparseadd.terms.transforms import UnitMap, quantiles

HEAPS = st.lists(st.tuples(st.integers(-(10**6), 10**6), st.integers(1, 200)), min_size=2)
PERCENTILES = np.linspace(0, 1, 21)
SINGLES = st.lists(st.floats(-12, 12).map(lambda power: round(np.exp(power), 6)))


@pytest.mark.parametrize("transform", ["robust", "rank", "minmax"])
@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(HEAPS, SINGLES)
def test_any_column_maps_in_order_into_the_unit_interval(transform, heaps, singles):
    ordered = np.sort(np.concatenate([np.repeat(*np.transpose(heaps)), singles]))
    assume(np.ptp(ordered) > 0)
    unit = UnitMap.learn(ordered, transform, "x")
    positions = unit(ordered)
    assert (np.diff(positions) >= 0).all()
    assert unit.values[0] <= ordered[0] < ordered[-1] <= unit.values[-1]
    assert (np.diff(quantiles(ordered, PERCENTILES)) >= 0).all()
    assert 0 <= positions[0] < positions[-1] <= 1
    np.testing.assert_allclose(unit(unit.inverse(positions)), positions, atol=1e-6)


@pytest.mark.parametrize("zeros", [0, 700])
def test_the_rank_map_follows_the_mid_ranks(zeros):
    ordered = np.sort(
        np.r_[np.zeros(zeros), np.random.default_rng(0).lognormal(0, 2, 1000 - zeros)]
    )
    ranks = stats.rankdata(ordered)
    expected = (ranks - ranks[0]) / np.ptp(ranks)
    # The map is exact at every tenth rank or so.
    found = UnitMap.learn(ordered, "rank", "x")(ordered)
    np.testing.assert_allclose(found, expected, atol=11 / np.ptp(ranks))


def test_the_robust_map_only_rescales_a_well_behaved_column():
    ordered = np.linspace(3, 8, 500)
    positions = UnitMap.learn(ordered, "robust", "x")(ordered[25:-25])
    np.testing.assert_allclose(np.diff(positions, 2), 0, atol=1e-12)


def kept(column, transform):
    ordered = np.sort(column)
    unit = UnitMap.learn(ordered, transform, "x")
    return np.r_[unit.values, unit.positions, quantiles(ordered, PERCENTILES)]


@pytest.mark.parametrize("transform", ["robust", "rank"])
@pytest.mark.parametrize("heaps", [[], [1.0] * 700, [0.0, 0.01] * 40])
@pytest.mark.parametrize("count", [21, 301])
def test_no_value_of_one_row_is_kept(transform, heaps, count):
    singles = np.r_[np.random.default_rng(0).lognormal(0, 1, count - 1), 1e4]
    values = kept(np.r_[singles, heaps], transform)
    assert not np.isclose(values[:, None], singles, rtol=1e-9, atol=0).any()


@pytest.mark.parametrize("transform", ["robust", "rank"])
def test_what_is_kept_does_not_follow_the_largest_value_within_its_band(transform):
    bulk = np.random.default_rng(0).lognormal(0, 1, 500)
    versions = {kept(np.r_[bulk, top], transform).tobytes() for top in np.linspace(100, 120, 20)}
    assert len(versions) <= 2


@pytest.mark.parametrize("transform", ["robust", "rank"])
def test_the_bands_follow_a_change_of_units_on_rounded_data(transform):
    ordered = np.r_[0, np.repeat(np.arange(4.0, 9), 3), 12]
    unit, moved = (UnitMap.learn(x, transform, "x") for x in (ordered, 0.1 * ordered - 7))
    np.testing.assert_allclose(moved.values, 0.1 * unit.values - 7)


def test_quantiles_are_the_usual_ones_where_they_belong_to_no_single_row():
    rng = np.random.default_rng(0)
    for column, exact in [
        (rng.normal(size=500), slice(1, -1)),
        (rng.integers(20, 40, 501), slice(None)),
        (np.r_[np.zeros(100), 1], slice(None)),
    ]:
        found = quantiles(np.sort(column).astype(float), PERCENTILES)
        np.testing.assert_allclose(found[exact], np.quantile(column, PERCENTILES)[exact])
        assert column.min() <= found[0] < found[-1] <= column.max()


def test_minmax_is_the_map_of_the_paper():
    ordered = np.sort(np.random.default_rng(0).normal(size=50))
    expected = (ordered - ordered[0]) / np.ptp(ordered)
    np.testing.assert_allclose(UnitMap.learn(ordered, "minmax", "x")(ordered), expected)
