import tracemalloc

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("single", {"outcome": []}, "at least one outcome"),
        ("grouped", {"exposures": []}, "at least one exposure"),
        ("single", {"family": "poisson"}, "family must be one of.*negative_binomial"),
        ("single", {"prior": "flat"}, "prior must be one of"),
        ("single", {"transform": "log"}, "transform must be one of"),
        ("single", {"transform": "unit"}, r"\[0, 1\], but column 'lead'"),
        ("single", {"missing": "mean"}, "missing must be one of"),
        ("single", {"keep": "bmi"}, "no exposure 'bmi'"),
        ("single", {"offset": "log_time"}, "offset is for binary and count"),
        ("single", {"flip": "score"}, "only one"),
        ("single", {"event": 1}, "event needs"),
        ("single", {"interactions": ("lead", "zinc")}, "list of pairs"),
        ("single", {"interactions": [("lead", "lead")]}, "twice"),
        ("single", {"interactions": [("lead", "zinc"), ("zinc", "lead")]}, "twice"),
        ("single", {"group": "link"}, "400 groups in 400 rows"),
        ("single", {"group": ["person", "case"]}, "group takes one column"),
        ("several", {"family": "binomial"}, "Several outcomes must be Gaussian"),
        ("several", {"group": "person"}, "group is for a single outcome"),
        ("binary", {"event": "maybe"}, "no level of 'case' called 'maybe'"),
    ],
)
def test_unsupported_models_are_refused(model_of, kind, changes, message):
    with pytest.raises(ValueError, match=message):
        model_of(kind, **changes).fit()


@pytest.mark.parametrize(
    "options",
    [
        {"draws": 1},
        {"chains": 0},
        {"warmup": -1},
        {"thin": 0.5},
        {"seed": -1},
        {"sampler": "nuts"},
        {"sampler": "gibbs"},
    ],
)
def test_bad_sampling_options_are_refused(model_of, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        model_of("binary").fit(**options)


def test_a_model_describes_itself(model_of):
    assert "400 rows, with 3 exposure(s) and 1 interaction(s)" in repr(model_of("single"))


def test_real_terms_are_selected(fit_of):
    for rule in ("size_probability", "variation_explained"):
        assert {"lead", "zinc"} <= set(fit_of("single").select(rule))
    assert set(fit_of("several").selected) == {"lead", "zinc", "lead:zinc"}
    assert fit_of("single").summary()["size"].is_monotonic_decreasing


def test_size_is_the_root_mean_square_net_of_covariates(model_of, people, quick):
    fit = quick(model_of("paper", exposures="lead", interactions=False, smooth_covariates=()))
    fitted = fit.predict_draws().to_numpy().reshape(-1, len(people)).T
    covariates = np.column_stack([np.ones(len(people)), people["bmi"], people["sex"] == "male"])
    net = fitted - covariates @ np.linalg.lstsq(covariates, fitted)[0]
    sizes = net.std(axis=0) / fit.posterior["sigma"].to_numpy().ravel()
    np.testing.assert_allclose(fit.posterior["size"].to_numpy().ravel(), sizes, rtol=1e-3)
    assert fit.summary().loc["lead", "probability"] == (sizes > fit.threshold).mean()


def test_a_kept_exposure_is_not_shrunk_to_zero(model_of, fit_of, quick):
    kept = quick(model_of("single", keep="inert"))
    assert kept.summary().loc["inert", "note"] == "kept"
    sizes = [
        fit.posterior["size"].sel(term="inert").quantile(0.25) for fit in (kept, fit_of("single"))
    ]
    assert sizes[0] > sizes[1]


def test_numeric_codes_become_contrasts_when_listed(model_of, people, quick):
    coded = people.assign(region=np.arange(len(people)) % 3 + 1.0)
    fit = quick(model_of("single", coded, categorical="region"), draws=20)
    assert list(fit.covariate_effects().index[-2:]) == ["region[2]", "region[3]"]


@pytest.mark.parametrize("prior", ["smooth", "paper"])
@pytest.mark.parametrize("keep", [(), "lead"])
def test_the_smallest_model_answers_everything(people, quick, prior, keep):
    fit = quick(sa.SparseAdditive(people, "score", "lead", keep=keep, prior=prior), chains=1)
    assert fit.selected == ["lead"]
    assert len(fit.variation_explained()) == (1 if keep else 2)
    assert fit.covariate_effects().empty
    assert fit.groups().empty
    assert (fit.interaction_effects() == 0).all(axis=None)
    assert "Selected: 'lead'" in repr(fit)


def test_the_data_are_left_alone(model_of, people, quick):
    given = people.copy()
    quick(model_of("binary", given), draws=20).risk_difference({"lead": 1.0})
    pd.testing.assert_frame_equal(given, people)


def test_a_model_too_large_is_refused_before_anything_is_built():
    wide = pd.DataFrame(np.random.default_rng(0).random((50, 1001))).add_prefix("x")
    model = sa.SparseAdditive(wide, "x0", list(wide)[1:], interactions=True)
    with pytest.raises(ValueError, match=r"about [\d,.]+ GB.*limit is 8.*499,500 interactions"):
        model.fit()
    with pytest.raises(ValueError, match="GB"):
        model.cross_validate()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_memory_estimate_is_near_the_peak(quick, family):
    data = pd.DataFrame(np.random.default_rng(0).random((500, 13))).add_prefix("x")
    model = sa.SparseAdditive(
        data.assign(x0=data["x0"] > 0.5) if family == "binomial" else data,
        "x0",
        list(data)[1:],
        interactions=True,
        family=family,
    )
    quick(model, draws=8, warmup=0)
    tracemalloc.start()
    try:
        quick(model, draws=500, warmup=0)
        peak = tracemalloc.get_traced_memory()[1] / 1e9
    finally:
        tracemalloc.stop()
    assert peak / 3 < model.check_memory(1000) < 3 * peak
