import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

import sparseadd as sa
from sparseadd.results import diagnostics

LABELS = [("size", name) for name in ("mixing", "sticky", "shifted", "always off")]


@pytest.mark.parametrize("chains", [1, 4])
def test_only_the_quantities_that_have_not_converged_are_named(chains):
    draws = np.random.default_rng(0).normal(size=(chains, 4000 // chains, 4))
    draws[..., 1] = lfilter([1], [1, -0.98], draws[..., 1])
    draws[0, :500, 2] += 2
    draws[..., 3] = 0
    table = diagnostics.table(draws, LABELS)
    assert table.loc[("size", "mixing"), "ess_bulk"] == pytest.approx(4000, rel=0.15)
    assert set(diagnostics.poor(table, chains).index) == set(LABELS[1:3])
    with pytest.warns(sa.ConvergenceWarning, match=r"2 of 4 quantities.*'shifted'.*Try this\.$"):
        diagnostics.warn_if_poor(table, chains, "Try this.")


@pytest.mark.parametrize(("chains", "length"), [(4, 1000), (2, 101), (3, 8)])
def test_the_values_are_those_of_arviz(chains, length):
    rng = np.random.default_rng(0)
    memories = np.linspace(-0.6, 0.999, 20)
    draws = np.array([lfilter([1], [1, -a], rng.normal(size=(chains, length))) for a in memories])
    draws[:10:2] = draws[:10:2].clip(0)
    table = diagnostics.table(np.moveaxis(draws, 0, -1), [("size", str(a)) for a in memories])
    np.testing.assert_allclose(table["r_hat"], array_stats.rhat(draws), rtol=1e-9)
    np.testing.assert_allclose(table["ess_bulk"], array_stats.ess(draws), rtol=1e-9)
