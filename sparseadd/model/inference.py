"""Run the chains until they converge, and label their draws."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from sparseadd.families.outcome import Outcome
from sparseadd.results import diagnostics
from sparseadd.sampling import problems
from sparseadd.sampling.arrays import SHARED, SPECIFIC, Problem, Regression
from sparseadd.sampling.chains import Chains
from sparseadd.sampling.draws import Draws
from sparseadd.support import parallel
from sparseadd.support.types import Floats
from sparseadd.terms.design import AdditiveDesign

_WARMUP = {"collapsed": 150, "gibbs": 1000}
_LONGEST_THIN = 32
# Runs are lengthened up to about a minute's work. Counting work, not time, keeps them repeatable.
_WORK_BUDGET = 5e11


class Result(NamedTuple):
    posterior: xr.Dataset
    diagnostics: pd.DataFrame
    variation: pd.DataFrame  # draws of (15), with a column for each term in the order of entry
    intercepts: Any
    warmup: int
    thin: int


def sample(
    regression: Regression,
    design: AdditiveDesign,
    outcome: Outcome,
    *,
    by_coefficients: bool,
    seed: int | None,
    chains: int,
    draws: int,
    warmup: int | None,
    thin: int | None,
    sampler: str,
    workers: int | None,
    progress: bool | None,
) -> Result:
    """Sample the posterior. Without `thin`, the collapsed sampler runs on while that would help."""
    pilot, *streams = parallel.streams(seed, chains + 1)
    problem, projection = problems.prepare(regression, pilot, workers)
    runner = Chains(problem, sampler, streams, draws, workers, progress)
    warmup = _WARMUP[sampler] if warmup is None else warmup
    runner.sample(warmup, thin or 1)
    longest = _longest_thin(problem, chains * draws) if not thin and sampler == "collapsed" else 0
    while True:
        reader = Draws(regression, problem, projection, runner.trace)
        posterior = _monitored(reader, design, outcome)
        checks = _check(posterior)
        failing = diagnostics.poor(checks, chains)
        # Thinning cannot mend a run that is only too short for R-hat to be precise.
        if runner.thin >= longest or not failing["ess_bulk"].lt(0.8 * chains * draws).any():
            break
        runner.lengthen()
    terms = [k for k, term in enumerate(design.exposure_terms) if term.role != "kept"]
    ranked = _coefficient_norms(reader, terms) if by_coefficients else posterior["size"][..., terms]
    order = np.array(terms, dtype=np.intp)[_by_median(np.asarray(ranked))]
    path = reader.variation_explained(order).astype(np.float32)
    variation = pd.DataFrame(path, columns=["", *(design.terms[k].label for k in order)])
    posterior = posterior.assign(_variances(reader, outcome))
    posterior["coefficient"] = (("chain", "draw", "outcome", "column"), reader.take_coefficients())
    intercepts = runner.trace.intercept
    intercepts *= reader.coloring[..., 0, :1].astype(np.float32)
    return Result(posterior, checks, variation, intercepts, warmup, runner.thin)


def _longest_thin(problem: Problem, draws: int) -> float:
    per_sweep = (
        problem.blocks.design.size * len(problem.response) * (1 if problem.rows is None else 6)
    )
    per_sweep += 15_000 * len(problem.blocks.pool)
    return float(np.clip(_WORK_BUDGET / (per_sweep * draws), 2, _LONGEST_THIN))


def _monitored(reader: Draws, design: AdditiveDesign, outcome: Outcome) -> xr.Dataset:
    """The quantities whose convergence is checked, in the units that users read."""
    trace, labels = reader.trace, design.covariate_labels
    effects = reader.free_coefficients()[..., 1 : len(labels)] * outcome.scale[:, None]
    effects[..., : len(design.numeric)] /= [sd for _, sd in design.numeric.values()]
    found: dict[str, Any] = {"size": (("term",), reader.sizes())}
    if len(labels) > 1:
        found["covariate_effect"] = (("outcome", "covariate"), effects)
    if outcome.family == "gaussian":
        variances = np.diagonal(reader.covariance(), axis1=2, axis2=3)
        found["sigma"] = (("outcome",), np.sqrt(variances) * np.abs(outcome.scale))
    if outcome.family == "negative_binomial":
        found["dispersion"] = ((), trace.dispersion)
    if reader.regression.group is not None:
        unit = reader.coloring[..., 0, 0] * np.abs(outcome.scale)
        found["group_sd"] = ((), np.sqrt(trace.group_variance) * unit)
    chains, draws = trace.dispersion.shape
    coords = {
        "chain": np.arange(chains),
        "draw": np.arange(draws),
        "term": [term.label for term in design.terms],
        "outcome": outcome.names,
    } | ({"covariate": labels[1:]} if len(labels) > 1 else {})
    return xr.Dataset({k: (("chain", "draw", *d), v) for k, (d, v) in found.items()}, coords)


def _check(posterior: xr.Dataset) -> pd.DataFrame:
    parts, labels = [], []
    for quantity, values in posterior.items():
        parts.append(values.to_numpy().reshape(*values.shape[:2], -1))
        names = posterior[values.dims[-1] if values.ndim > 2 else "outcome"].to_numpy().tolist()
        if values.ndim > 3 and posterior.sizes["outcome"] > 1:
            names = [f"{name} on {on}" for on in posterior["outcome"].to_numpy() for name in names]
        labels += [(str(quantity), name) for name in names]
    return diagnostics.table(np.concatenate(parts, axis=-1), labels)


def _coefficient_norms(reader: Draws, terms: list[int]) -> Floats:
    norms = np.zeros((*reader.trace.dispersion.shape, len(terms)))
    for k, term in enumerate(terms):
        theta = reader.trace.theta[..., reader.span(reader.projection.block[term])]
        norms[..., k] = np.sqrt((theta**2).sum(axis=(2, 3)))
    return norms


def _by_median(values: Floats) -> np.ndarray:
    """Largest first. The mean ranks those whose median is zero."""
    flat = np.concatenate(list(values))
    return np.lexsort((-flat.mean(axis=0), -np.median(flat, axis=0)))


def _variances(reader: Draws, outcome: Outcome) -> dict[str, Any]:
    """The prior's own unknowns, under the paper's names, and the residual correlation."""
    block, several = reader.projection.block, len(outcome.names) > 1
    variance = np.where((block >= 0)[:, None], reader.trace.variance[:, :, block], np.inf)
    per_term = ("chain", "draw", "term")
    found: dict[str, Any] = {"lambda": (per_term, variance[..., SPECIFIC if several else SHARED])}
    if several:
        covariance = reader.covariance()
        sd = np.sqrt(np.diagonal(covariance, axis1=2, axis2=3)) * np.sign(outcome.scale)
        correlation = covariance / (sd[..., :, None] * sd[..., None, :])
        found["omega"] = (per_term, variance[..., SHARED])
        found["correlation"] = (("chain", "draw", "outcome", "other_outcome"), correlation)
        found["other_outcome"] = outcome.names
    if reader.regression.hyperpriors.alpha[0, 1] > 0:
        found["alpha"] = (("chain", "draw"), reader.trace.alpha[:, :, 0, SHARED])
    return found
