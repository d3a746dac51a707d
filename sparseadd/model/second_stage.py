"""From the sampler's draws to the fit's: weak effects, unshrunk lines, and design-based widths."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparseadd.imputation.chain import with_values
from sparseadd.model import dense, design_effects, labelling
from sparseadd.model.linearization import Directions, Linearization, directions_for, linearize
from sparseadd.model.robust import Adapted
from sparseadd.model.survey import SurveyDesign
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.results.lines import DesignVariance, Unshrunk, simplifier
from sparseadd.results.thresholding import FIRST_CUTOFF
from sparseadd.sampling.pilot import Estimate
from sparseadd.sampling.regression import Regression


def finish(
    fit: SparseAdditiveFit,
    draws: Estimate,
    observed: Regression,
    adapted: Adapted,
    completions: Sequence[dict[str, np.ndarray]],
    survey: SurveyDesign | None,
    rng: np.random.Generator,
) -> SparseAdditiveFit:
    """`draws` are views of the fit's own arrays, which change in place."""
    design, working = fit.design, adapted.regression
    rows = int(np.isfinite(observed.y).sum(axis=1).min())
    directions = directions_for(design, rows, len(observed.y))

    def linearized(regression: Regression, estimate: Estimate) -> Linearization:
        versions = [with_values(regression, design, values) for values in completions]
        return linearize(versions or [regression], directions, estimate, survey)

    sampled = plain = linearized(working, draws)
    ratio = np.broadcast_to(adapted.sigma_ratio, len(observed.y))
    if adapted.errors is not None and directions.terms:
        # Unshrunk estimates are least squares on the outcome itself, which assumes least.
        covariance = draws.covariance * np.outer(ratio, ratio) / working.temperature
        plain = linearized(observed, draws._replace(covariance=covariance))
    changes: dict[str, Any] = {"extra_errors": adapted.extra_errors}
    if survey is not None:
        effects = design_effects.of_terms(working, design, draws, survey)
        changes["extra_errors"] += design_effects.extra_errors(effects, survey)
        fit.settings["average_stretch"] = design_effects.average_stretch(working, draws, survey)
        changes["design_variance"] = _design_variance(directions, sampled)
    curved = _curved(fit)
    if fit.settings["prior"].basis == "smooth":
        dense.add_weak_effects(draws, design, directions, sampled, rng)
    if directions.terms:
        products = {term.label for term in directions.terms if len(term.names) > 1}
        absent = sorted(products - set(fit.selected))
        projections = [(term, simplifier(term, curved, absent)) for term in design.exposure_terms]
        scores = plain.scores(draws.coefficients, projections)
        scores += plain.noise(len(scores), rng)
        stored = scores.transpose(1, 2, 0).astype(np.float32)
        changes["unshrunk"] = Unshrunk(*_lines(directions, plain), stored, curved, absent)
    if fit.outcome.distribution.in_sets:
        _centre_link(draws, working)
    if fit.outcome.continuous and (adapted.errors is not None or survey is not None):
        _restore_noise(fit, draws, adapted, rng)
    if "covariate_effect" in fit.posterior:
        effects = labelling.covariate_effects(draws.coefficients, design, fit.outcome)
        if survey is not None:
            stretch, mean = sampled.covariate_stretch[:, 1 : effects.shape[-1] + 1], effects.mean(0)
            effects = mean + stretch * (effects - mean)
        fit.draws("covariate_effect")[:] = effects
    return replace(fit, **changes)


def _curved(fit: SparseAdditiveFit) -> list[str]:
    """The terms whose departure from a straight line is clearly more than noise."""
    some = slice(None, None, max(len(fit.draws("size")) // 500, 1))
    sizes, coefficients, found = fit.draws("size")[some], fit.draws("coefficient")[some], []
    for term, size in zip(fit.design.exposure_terms, sizes.T, strict=False):
        if (size > fit.threshold).mean() > FIRST_CUTOFF:
            theta = coefficients[..., term.span].astype(float)
            # In standard errors, by the ratio of the term's size to its coefficients' length.
            unit = size.mean() / np.linalg.norm(theta, axis=(1, 2)).mean()
            bend = (theta - theta @ term.straightener) * unit * np.sqrt(fit.settings["rows"])
            signal, noise = (bend.mean(axis=0) ** 2).sum(), bend.var(axis=0).sum()
            # A strong straight effect leaves its bends unshrunk, and so about as large as noise.
            if signal > noise + 2 * np.sqrt(2 * max(noise, 1)):
                found.append(term.label)
    return found


def _lines(
    directions: Directions, linearization: Linearization
) -> tuple[list[str], int, np.ndarray, float]:
    labels = [term.label for term in directions.terms]
    mains = sum(len(term.names) == 1 for term in directions.terms)
    information = linearization.information[:, : len(labels), : len(labels)]
    return labels, mains, information, float(linearization.degrees_of_freedom)


def _design_variance(directions: Directions, linearization: Linearization) -> DesignVariance:
    assert linearization.sandwich is not None
    (outcomes, lines), count = linearization.score.shape, len(directions.terms)
    own = np.einsum("aiaj->aij", linearization.sandwich.reshape(outcomes, lines, outcomes, lines))
    relative = own[:, :count, :count] / linearization.dispersion.diagonal()[:, None, None]
    return DesignVariance(*_lines(directions, linearization), relative)


def _centre_link(draws: Estimate, regression: Regression) -> None:
    """Sets leave the intercept free, so it is chosen to make the link average zero."""
    means = regression.matrix(np.float32) @ regression.count / regression.count.sum()
    draws.coefficients[..., 0] -= draws.coefficients @ means


def _restore_noise(
    fit: SparseAdditiveFit, draws: Estimate, adapted: Adapted, rng: np.random.Generator
) -> None:
    """Make σ the outcome's own, and the intercept as uncertain as a mean of such errors."""
    regression, sigma = adapted.regression, fit.draws("sigma")
    gaps = np.isnan(regression.y).sum(axis=1)
    # The temperature at which each outcome was really sampled: see `problems.noise_of`.
    counted = (regression.rows - gaps.max()) / regression.temperature + gaps.max() - gaps
    temperature = (regression.rows - gaps) / counted
    variance = draws.covariance.mean(axis=0).diagonal()
    extra = np.sqrt(variance * np.maximum(np.square(adapted.sigma_ratio) - 1, 0) / regression.rows)
    draws.coefficients[..., 0] += extra * rng.standard_normal(sigma.shape)
    # A heavy tail leaves σ less certain than the pseudo-values suggest.
    typical, power = np.median(sigma, axis=0), np.sqrt(np.maximum((adapted.kurtosis - 1) / 2, 1))
    sigma[:] = typical * (sigma / typical) ** power * adapted.sigma_ratio / np.sqrt(temperature)
