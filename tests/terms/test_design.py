import numpy as np
import pandas as pd
import pytest

import sparseadd as sa
from sparseadd.terms import learning


def plain_product(correlation):
    """The first column of an interaction, which is that of u times v, with u and v."""
    u, other = np.random.default_rng(0).normal(size=(2, 400))
    table = pd.DataFrame({"u": u, "v": correlation * u + np.sqrt(1 - correlation**2) * other})
    roles = dict.fromkeys(table, "exposure")
    layout, _ = learning.learn(table, roles, [("u", "v")], [], [], sa.Prior(), "minmax")
    column = layout.matrix(layout.values(table))[layout.terms[-1].start]
    return column, *((table - table.mean()) / table.std(ddof=0)).to_numpy().T


def test_independent_exposures_keep_their_plain_product():
    column, u, v = plain_product(0)
    # Ten slopes fitted by chance would change it by about 10/400 of its variance.
    assert np.var(column - u * v) < 2 / 400
    assert column.mean() == pytest.approx(0, abs=1e-12)


def test_correlated_exposures_lose_what_a_main_effect_could_imitate():
    column, u, v = plain_product(0.9)
    assert np.corrcoef(u * v, u**2)[0, 1] > 0.9
    assert abs(np.corrcoef(column, u**2)[0, 1]) < 3 / 400**0.5


def test_the_straight_shape_holds_a_line_in_the_dose_and_one_in_its_logarithm():
    table = pd.DataFrame({"x": np.random.default_rng(0).lognormal(size=500)})
    layout, (penalty,) = learning.learn(table, {"x": "exposure"}, [], [], [], sa.Prior(), "robust")
    straight = layout.matrix(layout.values(table))[1:].T @ penalty.factors[0]
    assert np.linalg.matrix_rank(straight) == 2
    for line in (table["x"], layout.variables["x"].unit(table["x"].to_numpy())):
        left = line - straight @ np.linalg.lstsq(straight, line)[0]
        assert np.var(left) < 0.01 * np.var(line)
