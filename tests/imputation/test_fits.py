"""Whole fits to tables with gaps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa
from sparseadd.model import estimation

HERE = Path(__file__).parent


@pytest.mark.parametrize("shrunk", [True, False])
def test_a_linear_model_agrees_with_smcfcs(shrunk, quick):
    table = pd.read_csv(HERE / "smcfcs_table.csv")
    theirs = pd.read_csv(HERE / "smcfcs_reference.csv", index_col=0)
    options = {"keep": ["a", "b"], "prior": sa.Prior(m=2), "transform": "minmax"} if shrunk else {}
    model = sa.SparseAdditive(table, "y", ["a", "b"], covariates="z", missing="impute", **options)
    fit = quick(model, chains=4, draws=1000)
    for name, (estimate, se) in theirs.iterrows():
        mean, lower, upper = fit.contrast({name: 0.5}, {name: -0.5}, shrunk=shrunk).iloc[0]
        assert abs(mean - estimate) < 0.3 * se
        assert (upper - lower) / (2 * 1.96) == pytest.approx(se, rel=0.15)


def test_a_censored_exposure_keeps_its_effect_from_its_neighbour(quick):
    chosen = {False: [], None: []}
    for seed in range(4):
        rng = np.random.default_rng(seed)
        real, other = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 2000).T
        filled = np.where(real < 0, 2**-0.5, np.exp(real))
        table = pd.DataFrame(
            {"real": filled, "other": np.exp(other), "y": 0.5 * real + rng.normal(size=2000)}
        )
        for below_limit, found in chosen.items():
            model = sa.SparseAdditive(table, "y", ["real", "other"], below_limit=below_limit)
            found += quick(model).selected
    assert chosen[False].count("other") == chosen[None].count("real") == 4
    assert chosen[None].count("other") <= 1


@pytest.mark.parametrize("kind", ["single", "several", "grouped binary", "counts"])
def test_one_ordinary_fit_that_saves_no_imputed_value(kind, model_of, people, quick, tmp_path):
    gaps = np.arange(len(people)) % 7
    table = people.assign(
        lead=people["lead"].mask(gaps == 0),
        zinc=people["zinc"].clip(3).sub(3).mask(gaps == 1),
        bmi=people["bmi"].mask(gaps == 2),
        sex=people["sex"].mask(gaps == 3),
        inert=(people["inert"] > 0).astype(float).mask(gaps == 4),
    )
    model = model_of(kind, table, missing="impute")
    fit = quick(model, draws=100, warmup=60)
    assert (fit.settings["rows"], model.dropped) == (len(people), 0)
    assert "lead" in fit.selected
    assert set(fit.data["inert"]) == {0, 1}
    assert (fit.data["zinc"][gaps == 1] == 0).any()
    pd.testing.assert_series_equal(fit.data["lead"][gaps != 0], people["lead"][gaps != 0])
    assert np.isfinite(fit.exposure_effects()).all().all()
    fit.save(tmp_path / "fit.nc")
    assert sa.load(tmp_path / "fit.nc").data is None


def test_threads_do_not_change_the_draws(model_of, people, quick):
    model = model_of(
        "single", people.assign(lead=people["lead"].mask(people["inert"] > 1)), missing="impute"
    )
    one, two = (quick(model, draws=30, warmup=20, workers=workers) for workers in (1, 2))
    np.testing.assert_array_equal(one.draws("size"), two.draws("size"))
    assert model.cross_validate(folds=2, draws=20)["rows"].item() == len(people)


def test_exposures_never_measured_together_are_named(model_of, people):
    half = np.arange(len(people)) < 200
    table = people.assign(lead=people["lead"].mask(half), zinc=people["zinc"].mask(~half))
    (note,) = model_of("single", table, missing="impute").participants.notes
    assert "'lead and zinc' were never measured together" in note


def test_an_empty_column_is_refused(model_of, people):
    with pytest.raises(ValueError, match="'lead' is missing in every row"):
        model_of("single", people.assign(lead=np.nan), missing="impute")


def test_an_exposure_that_a_whole_category_lacks_does_not_drift(model_of, people):
    men = people["sex"] == "male"
    model = model_of("single", people.assign(inert=people["inert"].mask(men)), missing="impute")
    rng = np.random.default_rng(0)
    start = estimation.exposure_model(model.specification, model.participants, rng)
    means = []
    for _ in range(300):
        start.sweep(rng)
        means.append(start.values["inert"][men].mean())
    # A mean of 200 imputed values about a mean of 200 seen has a standard error of 0.1.
    assert np.std(means) < 0.15
