"""The second stage: many weak effects, which the sparse prior would shrink away one by one.

Given each draw of the sparse posterior, what it leaves is regressed on the exposures' straight
lines. Their slopes are N(γ, τ²): the common slope γ is barely shrunk, and τ is most likely zero.
The result is added to the draw, so every curve, contrast and prediction includes it. Nothing
flows back, so sizes and selection are those of the sparse posterior.
"""

import numpy as np
import scipy.linalg
from scipy.special import softmax

from sparseadd.model.linearization import Directions, Linearization, sharing_a_slope
from sparseadd.sampling.pilot import Estimate
from sparseadd.support.types import Floats
from sparseadd.terms.design import AdditiveDesign

# τ, in standard errors of one exposure's slope, and its prior.
_TAUS = np.array([0, 0.5, 1, 1.5, 2.5])
_TAU_PRIOR = np.array([0.85, 0.05, 0.05, 0.03, 0.02])
# γ's prior SD is three standard errors, so it keeps this share of what the data suggest.
_KEPT = 0.9


def add_weak_effects(
    estimate: Estimate,
    design: AdditiveDesign,
    directions: Directions,
    linearization: Linearization,
    rng: np.random.Generator,
) -> None:
    """Change the estimate's coefficients, and any random intercepts, in place."""
    if not sharing_a_slope(design):
        return
    kept, common, own = _axes(design, directions)
    coefficients = estimate.coefficients
    scores = linearization.scores(coefficients)
    noise = linearization.model_noise(len(scores), rng)
    for k, information in enumerate(linearization.information):
        variance = linearization.dispersion[k, k]
        # The kept lines, like the covariates, follow whatever is added to the others.
        shared = _net_of(common, kept, information)
        apart = _net_of(_net_of(own, kept, information), shared, information)
        gram = shared @ information @ shared.T
        damped = _KEPT * scores[:, k] + np.sqrt(_KEPT) * noise[:, k]
        step = np.linalg.solve(gram, shared @ damped.T).T @ shared
        if len(own) > 1:
            unit = variance / np.median((own @ information @ own.T).diagonal())
            both = scores[:, k] / variance, noise[:, k] / variance
            step += _ridge(apart, information / variance, *both, unit, rng)
        step = np.hstack([-step @ linearization.follow[k].T, step])
        used = np.unique(directions.matrix.indices)
        coefficients[:, k, used] += step @ directions.matrix[:, used]
        if linearization.group_means is not None:
            estimate.intercepts[:] -= step.astype(np.float32) @ linearization.group_means.astype(
                np.float32
            )


def _axes(design: AdditiveDesign, directions: Directions) -> tuple[Floats, Floats, Floats]:
    """In terms of the lines: those that are kept, each common slope, and each exposure's own."""
    identity = np.eye(directions.matrix.shape[0] - directions.covariates)
    if not directions.terms:
        return identity[:0], identity, identity[:0]
    labels = np.array([term.label for term in directions.terms], object)
    common = [
        sum(identity[labels == term.label] for term in group) for group in sharing_a_slope(design)
    ]
    roles = np.array([term.role for term in directions.terms])
    return identity[roles == "kept"], np.vstack(common), identity[roles == "exposure"]


def _net_of(axes: Floats, others: Floats, information: Floats) -> Floats:
    """Axes less their regression on others."""
    gram = others @ information @ others.T
    return axes - axes @ information @ others.T @ np.linalg.solve(gram, others)


def _ridge(
    axes: Floats,
    precision: Floats,
    scores: Floats,
    noise: Floats,
    unit: float,
    rng: np.random.Generator,
) -> Floats:
    """For each draw, τ with the slopes integrated out, and then the slopes."""
    spectrum, vectors = scipy.linalg.eigh(axes @ precision @ axes.T)
    axes = vectors.T @ axes
    scores, noise = scores @ axes.T, noise @ axes.T
    prior = unit * _TAUS[:, None] ** 2
    posterior = prior / (1 + prior * spectrum.clip(0))
    evidence = (scores**2 @ posterior.T - np.log1p(prior * spectrum.clip(0)).sum(axis=1)) / 2
    chances = softmax(evidence + np.log(_TAU_PRIOR), axis=1)
    chosen = (rng.random((len(scores), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    from_prior = np.sqrt(prior[chosen]) * rng.standard_normal(scores.shape)
    return (from_prior + posterior[chosen] * (scores + noise - spectrum * from_prior)) @ axes
