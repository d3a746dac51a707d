"""The quadratic path against the exact one, which takes the likelihood row by row."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import sparseadd as sa
from sparseadd.sampling import quadratic

N = 1500
FAMILIES = {
    "binomial": {"outcome": "case", "family": "binomial"},
    "counts": {"outcome": "count", "family": "negative_binomial"},
    "cox": {"outcome": "died", "family": "cox", "time": "months"},
    "matched": {"outcome": "chosen", "family": "binomial", "strata": "set"},
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(N, 4)), columns=["a", "b", "c", "z"])
    link = 0.5 * table["a"] + 0.15 * np.sin(2 * table["b"]) + 0.8 * table["z"]
    time, utility = rng.exponential(size=N) * np.exp(-link), link + rng.gumbel(size=N)
    return table.assign(
        case=rng.random(N) < expit(link - 1.5),
        count=rng.poisson(np.exp(link) * rng.gamma(2, 0.5, N)),
        months=np.floor(30 * time.clip(upper=0.5)),
        died=time < 0.5,
        set=np.arange(N) // 3,
        chosen=utility == utility.groupby(np.arange(N) // 3).transform("max"),
    )


def monitored(fit):
    """Not the sizes, which each path measures by the curvature that its own pilot found."""
    first = [term.start + k for term in fit.design.terms for k in range(2)]
    parts = [fit.draws("coefficient")[:, 0, [1, *first]], fit.draws("lambda") > 1e-3]
    parts += [fit.draws(name) for name in ["dispersion"] if name in fit.posterior]
    return np.column_stack(parts)


@pytest.mark.parametrize("resampled", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_it_agrees_with_the_exact_path(table, family, resampled, monkeypatch):
    model = sa.SparseAdditive(table, exposures=["a", "b", "c"], covariates="z", **FAMILIES[family])
    if resampled:
        monkeypatch.setattr(quadratic, "NEGLIGIBLE", 0)
    quick = model.fit(workers=1)
    monkeypatch.setattr(quadratic, "LEAST_ROWS", np.inf)
    exact = model.fit(workers=1)
    assert "log_weight_sd" in quick.settings
    assert "log_weight_sd" not in exact.settings
    error = np.sqrt(sum(1 / fit.diagnostics["ess_bulk"].min() for fit in (quick, exact)))
    ours, theirs = monitored(quick), monitored(exact)
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) <= 4 * error * theirs.std(axis=0)).all()
    # A heavy tail makes its SD noisier than a normal's, so the mean departure is compared.
    ours, theirs = (np.abs(x - theirs.mean(axis=0)) for x in (ours, theirs))
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) <= 4 * error * theirs.std(axis=0)).all()


def test_few_events_go_row_by_row(table, quick):
    rare = table.assign(case=table["z"] > 2.5)
    with pytest.warns(sa.ConvergenceWarning, match="separation"):
        fit = quick(sa.SparseAdditive(rare, "case", ["a", "b"], covariates="z", family="binomial"))
    assert "log_weight_sd" not in fit.settings
    assert 0 < fit.settings["acceptance"]["one term"] < 1


@pytest.mark.parametrize("rows", [900, N])
def test_a_strong_hazard_does_not_throw_newton_off(table, rows, quick):
    time = np.random.default_rng(1).exponential(size=N) * np.exp(-2.5 * table["z"])
    strong = table.assign(months=time.clip(upper=0.05), died=time < 0.05).head(rows)
    fit = quick(sa.SparseAdditive(strong, exposures=["a", "b"], covariates="z", **FAMILIES["cox"]))
    low, high = fit.covariate_effects(ratio=False, level=0.999).loc["z", ["lower", "upper"]]
    assert 0 < low < 2.5 < high
    assert fit.settings["acceptance"]["one term"] > 0.5


def test_a_category_without_events_goes_row_by_row(table, quick):
    spared = table.assign(site=np.where(~table["case"] & (table.index < 30), "small", "large"))
    fit = quick(sa.SparseAdditive(spared, "case", ["a", "b"], covariates="site", family="binomial"))
    assert "log_weight_sd" not in fit.settings
