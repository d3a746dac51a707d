"""Predictions, plots and saved files of a growth fit."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa

BIRDS = sa.simulate_nestlings(16).data


@pytest.fixture(scope="module")
def growth():
    roles = {"cluster": "nest", "treatment": "diet", "covariates": ["hatch_day"]}
    return sa.SelfModeling(BIRDS, "tarsus", "age", "bird", **roles).fit()


@pytest.mark.filterwarnings("ignore::sparseadd.ExtrapolationWarning")
@pytest.mark.parametrize("last", ["shift", "time_shift"])
def test_subjects_and_shape_give_the_predictions_by_model_1(last):
    parameters = ["log_scale", "log_rate", last]
    growth = sa.SelfModeling(BIRDS, "tarsus", "age", "bird", parameters=parameters).fit()
    own = growth.subjects.loc[BIRDS["bird"]].reset_index()
    elapsed = np.exp(own["log_rate"]) * (BIRDS["age"] - growth.origin)
    time = growth.origin + own.get("time_shift", 0) + elapsed
    shift, scale = own.get("shift", 0), np.exp(own["log_scale"])
    by_hand = shift + scale * growth.shape(time)["mean"].to_numpy()
    np.testing.assert_allclose(growth.predict(BIRDS)["mean"], by_hand)
    expected = np.column_stack([by_hand, time, (BIRDS["tarsus"] - shift) / scale])
    np.testing.assert_allclose(growth.aligned().sort_index().iloc[:, 3:], expected)


def test_prediction_matches_columns_by_name_and_keeps_the_rows(growth):
    new = BIRDS.iloc[::-1, ::-1].assign(extra="x")
    pd.testing.assert_frame_equal(growth.predict(new), growth.predict(BIRDS)[::-1])


def test_unseen_subjects_and_levels_are_named(growth):
    with pytest.raises(ValueError, match="'bird' has the level 999"):
        growth.predict(BIRDS.assign(bird=999))
    with pytest.raises(ValueError, match="'diet' has the level 'worms'"):
        growth.predict(BIRDS.assign(diet="worms"), typical=True)


def test_typical_curves_differ_by_the_treatment_effects(growth):
    new = pd.DataFrame({"diet": ["control", "supplement"], "age": 6, "hatch_day": 150})
    shift, log_scale, log_rate = growth.summary().loc["diet[supplement]", "estimate"]
    before, size, after = growth.shape([5.99, 6, 6.01])["mean"]
    first_order = shift + log_scale * size + log_rate * 6 * (after - before) / 0.02
    gap = growth.predict(new, typical=True)["mean"].diff()[1]
    assert gap == pytest.approx(first_order, rel=abs(log_rate))


def test_beyond_the_range_the_shape_straightens_with_one_warning(growth):
    with pytest.warns(sa.ExtrapolationWarning, match="3 row") as caught:
        far = growth.predict(pd.DataFrame({"bird": 1, "age": [5, 40, 50, 60]}))["mean"]
    assert len(caught) == 1
    assert far[3] - far[2] == pytest.approx(far[2] - far[1], abs=1e-6)


def test_many_rows_are_predicted_in_chunks(growth):
    new = BIRDS[["bird", "age"]].sample(250_000, replace=True, random_state=0)
    tracemalloc.start()
    found = growth.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    np.testing.assert_allclose(found, growth.predict(BIRDS).loc[new.index])


def test_a_saved_fit_predicts_the_same_in_a_new_process(growth, tmp_path):
    growth.save(tmp_path / "fit.nc")
    script = (
        "import numpy as np, sparseadd as sa; birds = sa.simulate_nestlings(16).data;"
        "np.save('found.npy', sa.load('fit.nc').predict(birds))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), growth.predict(BIRDS))


@pytest.mark.parametrize("rows", [False, True])
def test_measurements_are_saved_only_on_request(growth, tmp_path, rows):
    growth.save(tmp_path / "fit.nc", rows=rows)
    stored, restored = (tmp_path / "fit.nc").read_bytes(), sa.load(tmp_path / "fit.nc")
    for value in (BIRDS["tarsus"][7], growth.rows.study.y[7]):
        assert (value.tobytes() in stored) == rows
    assert repr(restored) == repr(growth)
    pd.testing.assert_frame_equal(restored.effect("hatch_day"), growth.effect("hatch_day"))
    if rows:
        pd.testing.assert_frame_equal(restored.permutation_test(19), growth.permutation_test(19))
    else:
        with pytest.raises(ValueError, match="rows=True"):
            restored.bootstrap()


def test_plots_draw_the_tables(growth):
    _, aligned, shape = growth.plot().axes
    drawn = aligned.lines[0].get_xydata()
    np.testing.assert_array_equal(drawn[~np.isnan(drawn[:, 0])], growth.aligned().iloc[:, 4:])
    np.testing.assert_array_equal(shape.lines[0].get_ydata(), growth.shape()["mean"])

    (panel,) = growth.plot_subjects([7]).axes
    own = BIRDS.query("bird == 7")[["age", "tarsus"]]
    np.testing.assert_array_equal(panel.collections[-1].get_offsets(), own)
    curve = growth.predict(pd.DataFrame({"bird": 7, "age": growth.shape().index}))
    np.testing.assert_array_equal(panel.lines[1].get_ydata(), curve["mean"])

    rate = growth.plot_parameters(BIRDS[::-1], "hatch_day").axes[2]
    points = [BIRDS.groupby("bird")["hatch_day"].first(), growth.subjects["log_rate"]]
    np.testing.assert_array_equal(rate.collections[0].get_offsets(), np.column_stack(points))
    with pytest.raises(ValueError, match="'age' must have one value"):
        growth.plot_parameters(BIRDS, "age")
