import numpy as np
import pandas as pd
import pytest

import sparseadd as sa
from sparseadd.model.partners import partners_of


@pytest.fixture
def chain():
    """x0 to x3 form a Markov chain with neighbours correlated at 0.8, and x4 and x5 stand apart."""
    x = np.random.default_rng(0).normal(size=(2000, 6))
    for j in range(1, 4):
        x[:, j] = 0.8 * x[:, j - 1] + 0.6 * x[:, j]
    return pd.DataFrame(np.exp(x)).add_prefix("x")


@pytest.mark.parametrize(
    ("keep", "expected"),
    [([], []), (["x4"], []), (["x0"], ["x1"]), (["x1"], ["x0", "x2"]), (["x0", "x1"], ["x2"])],
)
def test_only_direct_neighbours_are_partners(chain, keep, expected):
    assert partners_of(keep, chain, chain[[]]) == expected


def test_copies_are_not_freed_twice(chain):
    copies, none = chain.assign(x4=chain["x0"], x5=chain["x1"]), chain[[]]
    assert partners_of(["x0"], copies, none) == ["x1"]
    assert partners_of(["x0", "x5"], copies, none) == ["x2"]
    assert partners_of(["x0"], chain, 2 * chain[["x1"]]) == []
    assert partners_of(["x0"], chain[["x0"]], none) == []


def test_a_total_does_not_make_the_free_columns_collinear(chain, quick):
    data = chain.assign(total=chain["x4"] + chain["x5"])
    fit = quick(sa.SparseAdditive(data, "x0", ["x4", "x5", "total"], keep="x4"))
    assert fit.summary()["note"].str.startswith("kept").sum() == 2


@pytest.mark.parametrize(("slope", "groups"), [(0.3, ["x0 + x1 + x2"]), (0.0, [])])
def test_an_effect_shared_by_a_kept_exposure_and_its_partners_is_named(quick, slope, groups):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(500, 1)) + 0.1 * rng.normal(size=(500, 3))).add_prefix("x")
    data["y"] = rng.normal(slope * data["x1"])
    fit = quick(sa.SparseAdditive(data, "y", ["x0", "x1", "x2"], keep="x0"))
    assert fit.groups().index.tolist() == groups


def test_a_kept_exposure_takes_nothing_from_a_weak_partner(chain, quick):
    data = np.log(chain[["x0", "x1", "x4"]])
    design = np.hstack([np.polynomial.hermite_e.hermevander(data[name], 10) for name in data])
    noise = np.random.default_rng(1).normal(size=len(data))
    noise -= design @ np.linalg.lstsq(design, noise)[0]
    # The noise has no curve in it, so x0's slope is zero, with a standard error of 0.037. Left
    # shrunk, x1 would pass most of its effect on.
    model = sa.SparseAdditive(data.assign(y=0.06 * data["x1"] + noise), "y", list(data), keep="x0")
    fit = quick(model)
    assert abs(fit.contrast({"x0": 0.5}, {"x0": -0.5})["mean"].item()) < 0.037 / 2
    assert "correlated" in fit.summary().loc["x1", "note"]
