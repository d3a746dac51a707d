"""Effective draws per CPU second: our sampler, and NumPyro's NUTS on the same posterior.

The effective sample size is the worst over σ and the fitted mean at 20 rows. Every time includes
warm-up, and ours also set-up and diagnostics. NUTS is non-centred, in single precision and on one
thread, and 500 iterations of warm-up serve 2,000 draws. Compiling is left out for both.
"""

import os
from collections.abc import Callable
from functools import partial

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from arviz_stats.base import array_stats
from numpyro.infer import MCMC, NUTS
from stopwatch import median_of, timed

import sparseadd as sa
from sparseadd.support.types import Floats

ROWS = 20


def cases() -> dict[str, sa.SparseAdditive]:
    """The design of section 5.1 under both of the paper's transforms, and a binary version."""
    gaussian, binary = sa.simulate.MainEffects(500, 50)(1), sa.simulate.MainEffects(2000, 20)(1)
    events = binary.data.assign(y=binary.data["y"] > binary.data["y"].median())
    paper = partial(sa.SparseAdditive, outcome="y", prior="paper")
    wide = partial(paper, gaussian.data, exposures=gaussian.exposures)
    return {
        "Gaussian, min-max": wide(transform="minmax"),
        "Gaussian, ranks": wide(transform="rank"),
        "binary": paper(events, exposures=binary.exposures, family="binomial"),
    }


def monitored(fit: sa.SparseAdditiveFit) -> Floats:
    """The fitted mean at the first rows, and σ if there is one, as (quantity, chain, draw)."""
    sigma = [fit.posterior["sigma"]] if "sigma" in fit.posterior else []
    parts = [fit.predict_draws(fit.data.head(ROWS)), *sigma]
    return np.moveaxis(np.dstack(parts), -1, 0)


def nuts(fit: sa.SparseAdditiveFit, warmup: int, draws: int) -> Callable[[jax.Array], jax.Array]:
    """A NUTS run on the design, outcome and prior of a fit, with the axes of `monitored`."""
    prior, outcome, gaussian = fit.settings["prior"], fit.outcome, fit.outcome.family == "gaussian"
    design = jnp.asarray(fit.design.matrix(fit.design.values(fit.data))[1:].T)
    y, center, scale = outcome.observed(fit.data)[0], outcome.center[0], outcome.scale[0]
    terms = len(fit.design.terms)

    def model() -> None:
        sigma = (
            numpyro.sample("variance", dist.InverseGamma(*prior.noise)) ** 0.5 if gaussian else 1
        )
        psi = numpyro.sample("psi", dist.Gamma(prior.alpha, 1 / prior.scale).expand([terms]))
        local = numpyro.sample("local", dist.Exponential().expand([terms]))
        z = numpyro.sample("z", dist.Normal().expand([terms, prior.m - 1]))
        mu = numpyro.sample("mu", dist.Normal(0, sigma * prior.free_variance(gaussian, 1) ** 0.5))
        link = center + scale * (mu + design @ (sigma * (psi * local)[:, None] ** 0.5 * z).ravel())
        likelihood = dist.Normal(link, sigma * scale) if gaussian else dist.Bernoulli(logits=link)
        numpyro.sample("y", likelihood, obs=y)
        means = likelihood.mean[:ROWS]
        numpyro.deterministic("seen", jnp.append(means, sigma * scale) if gaussian else means)

    def sample(key: jax.Array) -> jax.Array:
        chain = MCMC(NUTS(model), num_warmup=warmup, num_samples=draws, progress_bar=False)
        chain.run(key)
        return chain.get_samples()["seen"].T[:, None]

    return sample


def compare(task: str, model: sa.SparseAdditive) -> list[dict[str, object]]:
    model.fit()
    fit, times = median_of(5, model.fit)
    runs, key = {"sparseadd": (monitored(fit), times)}, jax.random.key(0)

    def finished(sample: Callable[[jax.Array], jax.Array]) -> Floats:
        return np.asarray(sample(key), float)

    precompiled = jax.jit(nuts(fit, 500, 2000)).lower(key).compile()
    runs["NumPyro"] = timed(partial(finished, precompiled))
    ours, rows = runs["sparseadd"][0], []
    for tool, (draws, times) in runs.items():
        error = np.hypot(array_stats.mcse(draws), array_stats.mcse(ours))
        # The gaps between posterior means, in Monte Carlo errors, show that the target is shared.
        gap = np.abs(draws.mean(axis=(1, 2)) - ours.mean(axis=(1, 2))) / error
        ess = array_stats.ess(draws).min()
        rows.append({"task": task, "tool": tool, **times, "ess": ess, "gap": gap.max()})
    return rows


def run() -> pd.DataFrame:
    """One row for each posterior and sampler."""
    return pd.DataFrame([row for case in cases().items() for row in compare(*case)])
