import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sparseadd import digest, study
from sparseadd.simulate import Interaction, MainEffects, RandomCurves

SCENARIOS = {"a": MainEffects(30, 4), "b": RandomCurves(n=30, p=4)}


def portable():
    """A method that workers can run without importing this file."""

    def method(synthetic, seed):
        from threadpoolctl import threadpool_info

        slopes = np.linalg.lstsq(synthetic.data[synthetic.exposures], synthetic.data.y)[0]
        return study.score(synthetic, synthetic.test @ slopes, ["x1"]) | {
            "data": synthetic.fingerprint,
            "draw": np.random.default_rng(seed).random(),
            # threadpoolctl sees no pool where the BLAS is Apple's Accelerate.
            "threads": max((pool["num_threads"] for pool in threadpool_info()), default=1),
        }

    return method


def stamp(synthetic, seed, shift=0):
    return {"when": time.perf_counter_ns() + shift}


def run(scenarios=SCENARIOS, methods=None, replicates=3, workers=1, **options):
    return study.run(
        scenarios, methods or {"m": portable()}, replicates, workers=workers, **options
    )


def test_data_sets_depend_on_the_seed_scenario_and_replicate_alone():
    whole = run(methods={"first": portable(), "m": portable()})
    part = run({"b": SCENARIOS["b"]}, replicates=2)
    same = whole.query("scenario == 'b' and method == 'm' and replicate < 2")
    assert_frame_equal(part, same.reset_index(drop=True))
    assert whole.data.nunique() == whole.draw.nunique() == 6
    assert part.data[1] == study.dataset("b", SCENARIOS["b"], 1).fingerprint
    assert set(run(seed=1).data).isdisjoint(whole.data)


def test_processes_give_the_same_table_on_one_blas_thread(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    results = run(workers=2, store=tmp_path / "s.db")
    assert_frame_equal(results, run(), check_exact=True)
    assert (results.threads == 1).all()


def test_a_dask_cluster_gives_the_same_table():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:

        def where(synthetic, seed):
            return {"worker": distributed.get_worker().address}

        address = cluster.scheduler_address
        assert_frame_equal(run(scheduler=address, workers=None), run(), check_exact=True)
        workers = run(methods={"m": where}, scheduler=address).worker
        assert workers.str.startswith("tcp://127.0.0.1").all()


def test_one_fit_can_give_several_rows():
    results = run(methods={"m": lambda s, seed: [{"method": "x", "v": np.int64(1)}, {"v": 2}]})
    assert list(results.method[:2]) == ["x", "m"]
    assert list(results.v) == [1, 2] * 6


def test_an_interrupted_study_resumes(tmp_path):
    log, stop = tmp_path / "log", tmp_path / "stop"

    def method(synthetic, seed):
        if stop.exists() and len(log.read_text()) == 4:
            raise KeyboardInterrupt
        log.write_text(log.read_text() + ".")
        return {"value": synthetic.truth[0]}

    log.touch()
    stop.touch()
    with pytest.raises(KeyboardInterrupt):
        run(methods={"m": method}, store=tmp_path / "s.db")
    stop.unlink()
    resumed = run(methods={"m": method}, store=tmp_path / "s.db")
    assert len(log.read_text()) == 6
    assert_frame_equal(resumed, run(methods={"m": method}), check_exact=True)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"scenarios": {"a": MainEffects(31, 4)}},
        {"methods": {"m": partial(stamp, shift=1)}},
        {"methods": {"m": lambda synthetic, seed: stamp(synthetic, 0)}},
        "library",
    ],
)
def test_a_changed_setting_reuses_nothing(change, tmp_path, monkeypatch):
    settings = {"methods": {"m": partial(stamp, shift=0)}, "store": tmp_path / "new" / "s.db"}
    first = run(**settings)
    assert set(first.when) < set(run(**settings, replicates=4).when)
    if change == "library":
        monkeypatch.setattr(digest, "LIBRARY", "edited")
        change = {}
    assert set(first.when).isdisjoint(run(**settings | change).when)


@pytest.mark.parametrize(
    ("result", "message"),
    [(1.0, "must return a dict"), ({"replicate": 1}, "belong to"), ({"v": {1}}, "not a set")],
)
def test_a_bad_result_names_its_job(result, message):
    with pytest.raises(ValueError, match=message) as caught:
        run(methods={"m": lambda synthetic, seed: result})
    assert "'scenario': 'a', 'replicate': 0, 'method': 'm'" in caught.value.__notes__[-1]


@pytest.mark.parametrize(
    "setting", [{"scenarios": [MainEffects()]}, {"methods": {"m": 1}}, {"seed": None}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        run(**setting)


def test_another_file_is_not_overwritten_by_a_store(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="cannot serve as a store"):
        run(store=path)
    assert path.read_text() == "a,b\n1,2\n"


def test_scores_count_main_effects_and_pairs():
    synthetic = Interaction(p=5)(0)
    scores = study.score(synthetic, synthetic.truth + 2, ["x1", "x3", "x2:x4"])
    expected = {"mse": 4, "fp": 100 / 12, "fn": 100 / 3, "true_model": 0}
    assert scores == pytest.approx(expected | {"true_main": 100, "true_interaction": 0})
    scores = study.score(synthetic, synthetic.truth, ["x1", "x1:x3"])
    assert (scores["true_main"], scores["true_interaction"]) == (0, 100)


def test_pure_noise_has_no_false_negative_rate():
    scores = study.score(RandomCurves("noise")(0), np.zeros(500), [])
    assert np.isnan(scores["fn"])
    assert scores["true_model"] == 100


def test_scores_refuse_what_they_would_miscount():
    synthetic = MainEffects()(0)
    with pytest.raises(ValueError, match="500 finite"):
        study.score(synthetic, synthetic.truth[:, None], [])
    with pytest.raises(ValueError, match="x1:x2"):
        study.score(synthetic, synthetic.truth, ["x1:x2"])


def test_the_summary_gives_means_and_standard_errors():
    results = run(replicates=5)
    summary = study.summarize(results).set_index("scenario")
    errors = results.mse[results.scenario == "b"].to_numpy()
    assert summary.loc["b", ["replicates", "mse", "mse_se"]].tolist() == pytest.approx(
        [5, errors.mean(), errors.std(ddof=1) / np.sqrt(5)]
    )
    assert not {"replicate", "data"} & set(summary)
    assert study.summarize(pd.DataFrame({"k": 0, "hit": [True, False]}), "k").hit[0] == 0.5
