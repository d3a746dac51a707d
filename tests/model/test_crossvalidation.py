import numpy as np
import pandas as pd
import pytest

from sparseadd.model import crossvalidation

FAST = {"folds": 3, "draws": 30, "workers": 1}


@pytest.mark.filterwarnings("ignore::sparseadd.ExtrapolationWarning")
@pytest.mark.parametrize("kind", ["single", "several", "grouped binary", "counts"])
def test_scores_are_those_of_separate_fits_to_each_training_set(model_of, people, quick, kind):
    """A separate fit cannot have learned its transforms from the rows that it never saw."""
    model = model_of(kind)
    fold_of = crossvalidation.assign_folds(model.specification, model.participants, 3, 0)
    errors, scores = np.empty((2, len(people)))
    for held in fold_of == np.arange(3)[:, None]:
        fit, test = quick(model_of(kind, people[~held]), chains=1, draws=30), people[held]
        y = test[fit.outcome.names].replace({"no": 0, "yes": 1}).to_numpy(float)
        unit = people[fit.outcome.names].std().to_numpy() if kind in ("single", "several") else 1
        residuals = (y - fit.predict(test)["mean"].to_numpy().reshape(y.shape)) / unit
        errors[held], scores[held] = np.nanmean(residuals**2, axis=1), fit.log_score(test)
    found = model.cross_validate(**FAST).iloc[0]
    units = people["person"] if "grouped" in kind else people.index
    for name, values in [("mse", errors), ("log_score", scores)]:
        means = pd.Series(values).groupby(units.to_numpy()).mean()
        assert found[name] == pytest.approx(values.mean())
        assert found[f"{name}_se"] == pytest.approx(means.sem(ddof=0))


def test_a_group_stays_in_one_fold(people, model_of):
    shuffled = people.sample(frac=1, random_state=0)
    model = model_of("grouped", shuffled)
    folds = crossvalidation.assign_folds(model.specification, model.participants, 5, 0)
    folds = pd.Series(folds, shuffled.index)
    assert folds.groupby(shuffled["person"]).nunique().eq(1).all()
    assert folds.value_counts().eq(80).all()


def test_the_grid_is_labelled_and_the_same_for_any_workers(model_of):
    grid = {"m": [2, 8], "alpha": ["learned", 0.5]}
    serial = model_of("single").cross_validate(**grid, **FAST)
    assert serial.index.tolist() == [(2, "learned"), (2, 0.5), (8, "learned"), (8, 0.5)]
    # Straight lines cannot follow a sine.
    assert serial.loc[2, "mse"].min() > serial.loc[8, "mse"].max()
    threaded = model_of("single").cross_validate(**grid, **FAST | {"workers": 3})
    pd.testing.assert_frame_equal(threaded, serial, check_exact=True)


def test_a_column_that_varies_in_one_row_does_not_stop_it(model_of, people):
    first = np.arange(len(people)) == 0
    rare = people.assign(inert=first * 1.0, sex=people["sex"].mask(first, "other"))
    assert model_of("single", rare).cross_validate(**FAST)["rows"].item() == len(people) - 1


def test_a_fold_that_cannot_be_fitted_is_named_as_the_cause(model_of, people):
    model = model_of("binary", people.assign(case=np.arange(len(people)) == 0))
    with pytest.raises(ValueError, match=r"without one of the folds.*'case'"):
        model.cross_validate(**FAST)


def test_a_category_for_each_group_leaves_nothing_to_score(model_of, people):
    model = model_of("grouped", people.assign(sex=people["person"]))
    with pytest.raises(ValueError, match="no other fold has its categories of 'sex'"):
        model.cross_validate(**FAST)


@pytest.mark.parametrize("options", [{"folds": 1}, {"folds": 81}, {"m": []}, {"alpha": -1}])
def test_bad_options_are_refused(model_of, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        model_of("grouped").cross_validate(**options)
