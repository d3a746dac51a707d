"""A saved fit holds nothing about a category of a few people. All the data are synthetic."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa


@pytest.fixture(scope="module")
def table(people):
    place = np.arange(len(people))
    return people.assign(
        site=np.where(place == 0, "Aardvark Lane", np.resize(["north", "south"], len(people))),
        twin=(place == 1) * 1.0,
        miner=(place == 2) * 7.25,
        job=np.where(
            place == 3, "Zeppelin pilot", np.resize(["desk", "desk", "field"], len(people))
        ),
    )


def saved(table, quick, path, **options):
    model = sa.SparseAdditive(
        table, "score", ["lead", "miner", "job"], covariates=["site", "twin", "bmi"]
    )
    fit = quick(model, draws=50)
    fit.save(path, **options)
    return fit, sa.load(path)


def test_rare_categories_are_left_out_and_everyone_else_is_predicted_as_before(
    table, quick, tmp_path
):
    fit, loaded = saved(table, quick, tmp_path / "fit.nc")
    assert fit.design.factors["site"].levels[0] == "north"
    assert loaded.covariate_effects().index.tolist() == ["bmi", "site[south]"]
    assert loaded.design.variables["miner"].quantiles.max() == 0
    assert loaded.summary().loc["miner", "size"] == 0
    content = (tmp_path / "fit.nc").read_bytes()
    for secret in (
        b"Aardvark",
        b"Zeppelin",
        "Aardvark".encode("utf-32-le"),
        np.float64(7.25).tobytes(),
    ):
        assert secret not in content
    others = table.iloc[4:]
    pd.testing.assert_frame_equal(loaded.predict(others), fit.predict(others), rtol=1e-5)
    pd.testing.assert_frame_equal(
        loaded.exposure_effects(["lead"]), fit.exposure_effects(["lead"]), rtol=1e-3
    )
    with pytest.warns(UserWarning, match="without the rare categories of 'site'"):
        rare = loaded.predict(table.head(1))
    pd.testing.assert_frame_equal(rare, loaded.predict(table.head(1).assign(site="north")))


def test_rows_keep_everything(table, quick, tmp_path):
    fit, loaded = saved(table, quick, tmp_path / "fit.nc", rows=True)
    pd.testing.assert_frame_equal(loaded.covariate_effects(), fit.covariate_effects())


def test_many_levels_take_little_memory_in_the_constructor():
    rng, n = np.random.default_rng(0), 50_000
    table = pd.DataFrame(
        {"y": rng.normal(size=n), "x": rng.normal(size=n), "site": np.arange(n) % 400}
    )
    tracemalloc.start()
    try:
        model = sa.SparseAdditive(table, "y", "x", categorical="site")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < min(n * 400 * 8 / 3, model.check_memory() * 1e9)
