import numpy as np
import pandas as pd
import pytest

import sparseadd as sa
from sparseadd.model import crossvalidation


@pytest.mark.parametrize("name", ["gaussian", "binomial", "survey_cox"])
def test_the_scale_of_the_weights_does_not_matter(name, design_model, table, quick):
    # A power of two leaves the rounding, and so the chains, as they were.
    tables = [table, table.assign(w=table["w"] * 2**14)]
    first, second = (quick(design_model(name, data), draws=50) for data in tables)
    pd.testing.assert_frame_equal(first.exposure_effects(), second.exposure_effects())
    pd.testing.assert_frame_equal(first.summary(), second.summary())


def test_a_subset_may_be_a_column_a_mask_or_zero_weights(design_model, table):
    mask = table["inside"] == 1
    zeros = table.assign(w=table["w"] * mask, y=table["y"].where(mask))
    expected = design_model("subpopulation").participants.survey
    for data, subset in [(table, mask.to_numpy()), (table, mask[::-1]), (zeros, None)]:
        survey = sa.Survey("w", "stratum", "psu", subset)
        found = design_model("gaussian", data, survey=survey).participants.survey
        np.testing.assert_equal(vars(found), vars(expected))
    assert len(expected.stratum) == 60 > len(np.unique(expected.unit))


def test_dropped_rows_keep_their_units(design_model, table):
    gaps = table.assign(a=table["a"].where(table["inside"] == 1))
    found = design_model("gaussian", gaps, missing="drop").participants.survey
    np.testing.assert_equal(vars(found), vars(design_model("subpopulation").participants.survey))


def test_lone_units_are_noted(straight_fit):
    assert "4 of the strata have one unit" in " ".join(straight_fit("lone_units").notes)


def spoiled(name, value):
    return lambda table: table.assign(**{name: table[name].where(table.index > 1, value)})


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (spoiled("w", -1), {}, "'w' are missing or negative in 2 rows"),
        (spoiled("w", np.nan), {}, "'w' are missing or negative in 2 rows"),
        (spoiled("psu", np.nan), {}, "'psu' is missing in 2 rows"),
        (spoiled("stratum", np.nan), {}, "'stratum' is missing in 2 rows"),
        (lambda table: table.assign(w=0), {}, "No row .* has a positive weight"),
        (lambda table: table.assign(psu=1), {}, "too few clusters"),
        (lambda table: table.drop(columns="w"), {}, "'w'"),
        (pd.DataFrame.copy, {"survey": sa.Survey(subset=[True])}, "1 values for 1200 rows"),
        (pd.DataFrame.copy, {"survey": sa.Survey(subset="site")}, "subset"),
        (pd.DataFrame.copy, {"survey": "w"}, "must be an sa.Survey"),
        (pd.DataFrame.copy, {"group": "site"}, "group does not go with survey"),
    ],
)
def test_bad_designs_are_refused(change, options, message, design_model, table):
    with pytest.raises(ValueError, match=message):
        design_model("gaussian", change(table), **options)


def test_risks_on_other_rows_use_their_weights(straight_fit, table):
    fit = straight_fit("binomial")
    own = fit.risk_difference({"a": 1})
    pd.testing.assert_frame_equal(fit.risk_difference({"a": 1}, data=table), own)
    equal = fit.risk_difference({"a": 1}, data=table.assign(w=1))
    assert equal.loc["reference", "mean"] < own.loc["reference", "mean"] - 0.01
    with pytest.raises(ValueError, match="'w' must be numbers"):
        fit.risk_difference({"a": 1}, data=table.assign(w=-1))


def test_folds_keep_units_whole(design_model, table):
    model = design_model("gaussian")
    folds = crossvalidation.assign_folds(model.specification, model.participants, 5, 0)
    assert (table.assign(fold=folds).groupby(["stratum", "psu"])["fold"].nunique() == 1).all()


def test_cross_validation_scores_the_population(design_model, table):
    """The noisy half of the sample stands for few people, so it hardly counts."""
    noisy = table.index % 2 == 0
    noise = 3 * noisy * np.random.default_rng(0).standard_normal(len(table))
    data = table.assign(y=table["y"] + noise, w=np.where(noisy, 0.01, 1))
    scores = design_model("gaussian", data).cross_validate(folds=3, draws=50, workers=1)
    # Noise is 1 of the outcome's variance of 1.3 among the others, and 5.5 of 5.8 in the sample.
    assert scores["mse"].item() == pytest.approx(1.1 / 1.4, abs=0.08)


def test_a_saved_fit_gives_the_same_tables(kind, default_fit, tmp_path):
    fit = default_fit(kind)
    fit.save(tmp_path / "fit.nc")
    loaded = sa.load(tmp_path / "fit.nc")
    assert loaded.data is None
    assert loaded.weights is None
    for method in ("summary", "exposure_effects", "mixture_effect", "covariate_effects"):
        pd.testing.assert_frame_equal(getattr(loaded, method)(), getattr(fit, method)())
