"""The imputation step must leave the joint distribution of exposures and outcomes as it is.

Rows are drawn from a known model and some values are hidden. A completed table must then be like
the true one, jointly with the outcome, and each row is a replicate.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import sparseadd as sa
from sparseadd.imputation.chain import Gaps, ImputingChain
from sparseadd.model import estimation
from sparseadd.sampling import problems
from sparseadd.sampling.arrays import Trace

N, LIMIT = 6000, 4.0
MODELS = {
    "gaussian": {"outcome": "y"},
    "several": {"outcome": ["y", "y2"]},
    "grouped": {"outcome": "y", "group": "set"},
    "binomial": {"outcome": "case", "family": "binomial"},
    "counts": {"outcome": "count", "family": "negative_binomial"},
    "cox": {"outcome": "died", "family": "cox", "time": "time"},
    "matched": {"outcome": "chosen", "family": "binomial", "strata": "set"},
}


def population(rng, n=N):
    """`a` is censored, and `b` and the category `kind` are missing at random."""
    kind = rng.integers(2, size=n)
    normal = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n) + 0.6 * kind[:, None]
    table = pd.DataFrame(
        {"a": np.exp(normal[:, 0]), "b": normal[:, 1], "kind": np.array(["p", "q"])[kind]}
    )
    link = 0.7 * normal[:, 0] + np.cos(1.5 * normal[:, 1]) + 0.8 * kind - 1
    time, utility = rng.exponential(size=n) * np.exp(-link), pd.Series(link + rng.gumbel(size=n))
    return table.assign(
        y=link + 0.7 * rng.normal(size=n),
        y2=np.where(rng.random(n) < 0.2, np.nan, link + rng.normal(size=n)),
        case=rng.random(n) < expit(link),
        count=rng.poisson(np.exp(link) * rng.gamma(3, 1 / 3, n)),
        time=time.clip(max=2),
        died=time < 2,
        set=np.arange(n) // 4,
        chosen=utility == utility.groupby(np.arange(n) // 4).transform("max"),
    )


def chain_for(whole, options, rng):
    hidden = whole.assign(
        b=whole["b"].mask(rng.random(len(whole)) < 0.3),
        kind=whole["kind"].mask(rng.random(len(whole)) < 0.3),
    )
    model = sa.SparseAdditive(
        hidden,
        exposures=["a", "b"],
        covariates="kind",
        below_limit={"a": 1},
        missing="impute",
        **options,
    )
    spec = model.specification
    start = estimation.exposure_model(spec, model.participants, rng)
    regression, design, _ = estimation.regression_for(
        spec, start.completed(model.data), model.outcome
    )
    problem, projection = problems.prepare(regression, rng, 1)
    return ImputingChain(Gaps(regression, design, start, projection, 3), problem, rng), problem


def departures(whole, completed, outcome):
    """How far some moments of the completed table lie from the true one's, in standard errors."""

    def moments(table):
        y, a, b = whole[outcome].rank(pct=True) - 0.5, np.log(table["a"]), table["b"]
        kind = (table["kind"] == "q") - 0.5
        bend = np.cos(1.5 * b)
        return pd.concat(
            [a, a**2, b, b**2, a * b, a * y, bend * y, kind, kind * y, kind * a], axis=1
        )

    difference = moments(completed) - moments(whole)
    # The parameters are learned too, which adds up to as much variance again.
    return (difference.mean() / (np.sqrt(2) * difference.sem())).abs()


@pytest.mark.parametrize("kind", MODELS)
def test_imputed_values_have_the_distribution_of_the_true_ones(kind):
    rng = np.random.default_rng(0)
    whole = population(rng)
    chain, problem = chain_for(whole, MODELS[kind], rng)
    chain.run(Trace.empty(problem, 1), 0, 1, 160)
    outcome = {"cox": "time", "several": "y"}.get(kind, MODELS[kind]["outcome"])
    assert departures(whole, chain.exposures.completed(whole), outcome).max() < LIMIT


def test_rejects_an_imputation_that_ignores_the_outcome():
    rng = np.random.default_rng(0)
    whole = population(rng)
    chain, _ = chain_for(whole, MODELS["gaussian"], rng)
    assert departures(whole, chain.exposures.completed(whole), "y").max() > 2 * LIMIT


@pytest.mark.parametrize("kind", MODELS)
def test_a_rebuild_carries_the_coefficients_and_the_link_over(kind):
    rng = np.random.default_rng(1)
    chain, problem = chain_for(population(rng, 400), MODELS[kind], rng)
    chain.run(Trace.empty(problem, 1), 0, 1, 4)
    before = chain._present()[0]
    chain.impute()
    after, link, _ = chain._present()
    np.testing.assert_allclose(after, before, atol=1e-8)
    expected = chain.regression.fitted(after) + chain.regression.offset
    rest = pd.DataFrame((link - expected).T)
    # Sets and groups add a constant to each of theirs.
    within = np.arange(400) // 4 if kind in ("grouped", "matched") else np.zeros(400)
    assert rest.groupby(within).std().max().max() < 1e-4


def test_the_draws_do_not_depend_on_the_batches():
    traces = []
    for stops in ([0, 30], [0, 1, 7, 8, 30]):
        rng = np.random.default_rng(2)
        chain, problem = chain_for(population(rng, 200), MODELS["gaussian"], rng)
        chain.gaps = replace(chain.gaps, spacing=5)
        traces.append(Trace.empty(problem, 30))
        for first, last in pairwise(stops):
            chain.run(traces[-1], first, last, 3)
    np.testing.assert_allclose(traces[0].theta, traces[1].theta, atol=1e-4)
