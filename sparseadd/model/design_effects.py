"""How much a survey design widens each term's standard error, which selection must allow for."""

import numpy as np
from scipy.special import ndtri, stdtrit

from sparseadd.model.linearization import expansion_at_mean
from sparseadd.model.survey import SurveyDesign
from sparseadd.results.thresholding import SELECTING_SCORE
from sparseadd.sampling.arrays import COX, GAUSSIAN
from sparseadd.sampling.pilot import Estimate
from sparseadd.sampling.regression import Regression
from sparseadd.support.types import Floats
from sparseadd.terms.design import AdditiveDesign


def of_terms(
    regression: Regression, design: AdditiveDesign, estimate: Estimate, survey: SurveyDesign
) -> Floats:
    """The design's variance of a score over the model's, as (2, exposure term).

    The first row is for the term's line, and the second for its three smoothest columns.
    """
    columns, covariates = regression.matrix(), len(design.covariate_labels)
    terms = design.exposure_terms
    places = [min(term.start + k, term.stop - 1) for term in terms for k in range(3)]
    gaussian = regression.family.code == GAUSSIAN
    covariance = estimate.covariance.mean(axis=0) * (1 if gaussian else regression.temperature)
    deviations, informations = [], []
    for k in range(len(regression.y)):
        expansion = expansion_at_mean(regression, k, columns, estimate)
        gram = expansion.information(columns[:covariates]) + 1e-6 * np.eye(covariates)
        slopes = np.linalg.solve(gram, expansion.information(columns[:covariates], columns[places]))
        net = columns[places] - slopes.T @ columns[:covariates]
        deviations.append(survey.deviations(expansion.scores(net)))
        informations.append(net**2 @ expansion.weight - (expansion.absorbed(net) ** 2).sum(axis=1))
    information = np.maximum(informations, 1e-9)
    each = np.square(deviations).sum(axis=2) / information / covariance.diagonal()[:, None]
    shared = np.square(np.mean(deviations, axis=0)).sum(axis=1)
    overall = shared / information.mean(axis=0) / covariance.mean()
    effects = np.maximum(each.mean(axis=0), overall).reshape(-1, 3)
    return np.array([effects[:, 0], effects.mean(axis=1)])


def average_stretch(regression: Regression, estimate: Estimate, survey: SurveyDesign) -> float:
    """The design's standard error of the outcome's average over the model's, if that is above one.

    Clusters widen an average more than they widen a slope, by which the likelihood is flattened.
    """
    expansion = expansion_at_mean(regression, 0, regression.matrix(np.float32), estimate)
    shown = np.square(survey.deviations(expansion.slope[None])).sum()
    if regression.family.code == GAUSSIAN:
        assumed = expansion.weight.sum() * estimate.covariance[:, 0, 0].mean()
    elif regression.family.code == COX:
        # The baseline hazard's increments are drawn later, with their weights and no flattening.
        assumed = regression.y[0] @ regression.count**2
    else:
        assumed = expansion.weight.sum() * regression.temperature
    return float(np.sqrt(max(shown / assumed, 1)))


def typical(effects: Floats, design: AdditiveDesign) -> float:
    """The main effects' mean design effect, by which the likelihood is flattened."""
    return float(effects[0, : len(design.exposures)].mean())


def extra_errors(effects: Floats, survey: SurveyDesign) -> Floats:
    """The standard errors to add to each term's threshold, for the design effect that is left."""
    student = stdtrit(survey.degrees_of_freedom, 0.975) / ndtri(0.975)
    return SELECTING_SCORE * (student * np.sqrt(np.maximum(effects.max(axis=0), 1)) - 1)
