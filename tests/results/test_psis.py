import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from sparseadd.results import psis


@pytest.mark.parametrize("draws", [30, 225, 226, 4000])
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_the_values_are_those_of_arviz(draws, precision):
    """From rows that hardly vary to ones whose Pareto k is far above 1."""
    rng, spreads = np.random.default_rng(0), np.geomspace(1e-3, 7, 30)[:, None]
    values = -0.5 * (rng.normal(size=(30, 1)) + spreads * rng.normal(size=(30, draws))) ** 2 - 20
    expected = array_stats.loo(values[:, None])
    elpd, pareto_k = psis.leave_one_out(values.copy(), precision)
    assert pareto_k.min() < 0.3 < 3 < pareto_k.max()
    np.testing.assert_allclose(elpd, expected[0], rtol=0, atol=1e3 * np.finfo(precision).eps)
    np.testing.assert_allclose(pareto_k, expected[1], rtol=0, atol=1e-7)


def test_a_tail_that_cannot_be_fitted_is_left_alone_and_its_k_says_why():
    level, wild = np.full(1000, -2.0), -1e4 * np.arange(1000.0)
    values = np.array([level, wild])
    elpd, pareto_k = psis.leave_one_out(values.copy())
    np.testing.assert_allclose(elpd, np.log(1000) - logsumexp(-values, axis=1))
    assert pareto_k.tolist() == [-np.inf, np.inf]
