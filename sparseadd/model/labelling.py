"""From the sampler's arrays to labelled draws, in the units that users read."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from sparseadd.families.outcome import Outcome
from sparseadd.sampling.arrays import NEGATIVE_BINOMIAL, SHARED, SPECIFIC
from sparseadd.sampling.draws import Draws
from sparseadd.sampling.pilot import Estimate
from sparseadd.support.types import Floats
from sparseadd.terms.design import AdditiveDesign


class Sample(NamedTuple):
    """The chains' draws, with the quantities that were monitored and their diagnostics."""

    reader: Draws
    monitored: xr.Dataset
    diagnostics: pd.DataFrame
    settings: dict[str, Any]
    completions: list[dict[str, np.ndarray]]  # of a table with gaps


def monitored(reader: Draws, design: AdditiveDesign, outcome: Outcome) -> xr.Dataset:
    """The quantities whose convergence is checked, in the units that users read."""
    trace, labels = reader.trace, design.covariate_labels
    effects = covariate_effects(reader.free_coefficients(), design, outcome)
    found: dict[str, Any] = {"size": (("term",), reader.sizes())}
    if len(labels) > 1:
        found["covariate_effect"] = (("outcome", "covariate"), effects)
    if outcome.continuous:
        variances = np.diagonal(reader.covariance(), axis1=2, axis2=3)
        found["sigma"] = (("outcome",), np.sqrt(variances) * np.abs(outcome.scale))
    if reader.regression.family.code == NEGATIVE_BINOMIAL:
        found["dispersion"] = ((), trace.dispersion)
    if reader.regression.group is not None:
        unit = reader.noise_root[..., 0, 0] * np.abs(outcome.scale)
        found["group_sd"] = ((), np.sqrt(trace.group_variance) * unit)
    chains, draws = trace.dispersion.shape
    coords = {
        "chain": np.arange(chains),
        "draw": np.arange(draws),
        "term": [term.label for term in design.terms],
        "outcome": outcome.names,
    } | ({"covariate": labels[1:]} if len(labels) > 1 else {})
    return xr.Dataset({k: (("chain", "draw", *d), v) for k, (d, v) in found.items()}, coords)


def variation(sample: Sample, design: AdditiveDesign, by_coefficients: bool) -> pd.DataFrame:
    """Draws of (15), with a column for each term in the order of entry."""
    terms = [k for k, term in enumerate(design.exposure_terms) if term.role != "kept"]
    sizes = sample.monitored["size"].to_numpy()[..., terms]
    ranked = _coefficient_norms(sample.reader, terms) if by_coefficients else sizes
    order = np.array(terms, dtype=np.intp)[_by_median(ranked)]
    path = sample.reader.variation_explained(order).astype(np.float32)
    return pd.DataFrame(path, columns=["", *(design.terms[k].label for k in order)])


def completed(sample: Sample, outcome: Outcome) -> tuple[xr.Dataset, Estimate]:
    """The whole posterior, and views of its arrays to work on. This uses the sample up."""
    posterior = sample.monitored.assign(_variances(sample.reader, outcome))
    estimate = Estimate.read(sample.reader)
    chains = estimate.coefficients.reshape(
        posterior.sizes["chain"], -1, *estimate.coefficients.shape[1:]
    )
    posterior["coefficient"] = (("chain", "draw", "outcome", "column"), chains)
    return posterior, estimate


def covariate_effects(coefficients: Floats, design: AdditiveDesign, outcome: Outcome) -> Floats:
    """In the outcome's units for each of the covariate's, from (..., outcome, column)."""
    effects = coefficients[..., 1 : len(design.covariate_labels)] * outcome.scale[:, None]
    effects[..., : len(design.numeric)] /= [sd for _, sd in design.numeric.values()]
    return effects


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
