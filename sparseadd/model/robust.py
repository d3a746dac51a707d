"""Errors that adapt: a Gaussian fit to weighted, winsorised residuals, which estimates the mean.

The model is y = μ(x) + σ s(x) ε, where ε has mean zero and any shape. Pilot fits give μ, s and the
limits at which to winsorise. The run that counts is on Huber's pseudo-values μ + σ s ψ(ε) / Eψ′,
with weights 1/s². Where the errors look Gaussian, nothing changes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseadd.families.errors import Errors, Spread, johnson_shape
from sparseadd.model.spread import log_spread, skew_of
from sparseadd.results.thresholding import SELECTING_SCORE
from sparseadd.sampling import pilot, problems
from sparseadd.sampling.arrays import Problem
from sparseadd.sampling.blocks import Projection
from sparseadd.sampling.pilot import Estimate
from sparseadd.sampling.regression import Regression
from sparseadd.support.types import Floats, Integers
from sparseadd.terms.design import AdditiveDesign, some_rows

_LEAST_ROWS = 50
_ROUNDS = 3
# The shares of each tail that may be winsorised.
_STRONG, _MILD = (0.005, 0.02, 0.05, 0.1, 0.2, 0.3), (0.005, 0.02, 0.05)
_LARGEST_LOG_SPREAD = 1.5


class Adapted(NamedTuple):
    """The regression to sample, and what turns its σ back into the outcome's."""

    regression: Regression
    errors: Errors | None = None
    sigma_ratio: Floats | float = 1.0  # of the errors' SD to that of the pseudo-values
    kurtosis: Floats | float = 3.0
    notes: tuple[str, ...] = ()
    extra_errors: Floats | float = 0.0  # to add to each term's threshold
    prepared: tuple[Problem, Projection] | None = None  # if a pilot's set-up still serves


class _Rule(NamedTuple):
    spread: Spread
    tails: Floats  # (outcome, 2) the share winsorised at each end
    entangled: np.ndarray  # (column,) those that the spread of skewed errors follows


def adapt(
    regression: Regression,
    design: AdditiveDesign,
    names: list[str],
    signs: Floats,
    rng: np.random.Generator,
    workers: int | None,
) -> Adapted:
    """Learn the errors of outcomes with these names, some of which were flipped."""
    if np.isfinite(regression.y).sum(axis=1).min() < _LEAST_ROWS:
        return Adapted(regression)
    rows = np.arange(regression.rows)[some_rows(regression.rows)]
    whole = len(rows) == regression.rows or regression.group is not None
    working = some = regression if whole else regression.part(rows)
    matrix = some.matrix(np.float32)
    # The spread may follow a covariate, or the straight line or first bend of any curve.
    mains = [term for term in design.terms if len(term.names) == 1]
    candidates = [k for term in mains for k in range(term.start, min(term.start + 2, term.stop))]
    candidates = [*range(1, len(design.covariate_labels)), *candidates]
    rule = None
    for _ in range(_ROUNDS):
        prepared = problems.prepare(working, rng, workers)
        estimate = pilot.run(working, prepared, rng)
        coefficients = estimate.coefficients.mean(axis=0)
        link, alone = _without_own_row(estimate, working, matrix)
        rule = _learn(some, link, coefficients, matrix, np.array(candidates), rule)
        if rule is None:
            return Adapted(regression, prepared=prepared if working is regression else None)
        if alone.any() and rule.tails.any():
            link -= alone * _lone_peaks(coefficients, design, matrix)
        spread = rule.spread.of(rule.spread.coefficients @ matrix)
        working, errors = _pseudo_values(some, link, spread, rule.tails)
    assert rule is not None
    if not whole:
        link = estimate.link(regression)
        spread = rule.spread.of(regression.fitted(rule.spread.coefficients))
        working, errors = _pseudo_values(regression, link, spread, rule.tails)
    sd = np.sqrt(np.nanmean(errors**2, axis=1))
    standardised = errors / (sd * signs)[:, None]
    shapes = np.array([johnson_shape(e[np.isfinite(e)]) for e in standardised])
    assert working.precision is not None
    ratio = sd / np.sqrt(np.nanmean((working.y - link) ** 2 * working.precision, axis=1))
    kurtosis = np.nanmean(standardised**4, axis=1)
    notes = tuple(_described(rule, names, signs))
    # There, an error in the spread passes to the mean, which is then as unsure as least squares.
    entangled = np.array([rule.entangled[term.span].any() for term in design.exposure_terms])
    extra = entangled * SELECTING_SCORE * max(ratio.max() - 1, 0)
    shaped = Errors(rule.spread, shapes.T[..., None, None])
    return Adapted(working, shaped, ratio, kurtosis, notes, extra)


def _without_own_row(
    estimate: Estimate, data: Regression, matrix: Floats
) -> tuple[Floats, np.ndarray]:
    """The fitted mean as it would be without each row, and the rows that largely set their own."""
    link = estimate.link(data, matrix)
    variance = (estimate.coefficients.astype(np.float32) @ matrix).var(axis=0)
    leverage = variance * data.count / estimate.covariance.mean(axis=0).diagonal()[:, None]
    # Thirty draws give a leverage only roughly, so the correction is bounded.
    bounded = np.minimum(leverage, 0.5)
    return link - np.nan_to_num(data.y - link) * bounded / (1 - bounded), leverage > 0.25


def _lone_peaks(coefficients: Floats, design: AdditiveDesign, matrix: Floats) -> Floats:
    """How far the curves go beyond their usual range. An outlier can draw a curve to itself."""
    total = np.zeros((len(coefficients), matrix.shape[1]))
    for term in (term for term in design.terms if coefficients[:, term.span].any()):
        curve = coefficients[:, term.span] @ matrix[term.span]
        total += curve - curve.clip(*np.quantile(curve, [0.005, 0.995], axis=1, keepdims=True))
    return total


def _learn(
    data: Regression,
    link: Floats,
    coefficients: Floats,
    matrix: Floats,
    candidates: Integers,
    previous: _Rule | None,
) -> _Rule | None:
    """Each outcome's spread and tails, or None if all look Gaussian."""
    slopes, bounds, tails = np.zeros(coefficients.shape), np.zeros((2, len(link), 1)), []
    entangled = np.zeros(data.width, bool)
    for k, y in enumerate(data.y):
        seen = np.isfinite(y)
        residuals, counts = (y - link[k])[seen], np.unique(y[seen], return_counts=True)[1]
        tied = counts.max() > 0.05 * seen.sum()
        predictors = np.vstack([coefficients[k] @ matrix, matrix[candidates]])[:, seen]
        if counts.max() > 0.3 * seen.sum():
            # The residuals of a large heap only mirror the fitted mean.
            predictors[1:] = 0
        reach = _LARGEST_LOG_SPREAD / (2 if tied else 1)
        found = np.zeros(len(predictors))
        # Least squares leans towards a long tail, which would then seem to follow the mean.
        if previous is not None or not skew_of(residuals):
            low, high = (0, 0) if previous is None else previous.tails[k]
            fitted_to = residuals.clip(*np.quantile(residuals, [low, 1 - high]))
            found = log_spread(residuals, fitted_to, predictors, len(data.free), reach)
        slopes[k] = found[0] * coefficients[k]
        slopes[k, candidates] += found[1:]
        linear = found @ predictors
        bounded = (linear - linear.mean()).clip(-reach, reach)
        # The intercept gives s² a mean of one, so that σ is still the residual SD.
        level = np.log(np.mean(np.exp(2 * bounded))) / 2
        slopes[k, 0] -= linear.mean() + level
        bounds[:, k, 0] = -reach - level, reach - level
        errors = residuals / np.exp(bounded)
        # Skewed errors move their tails as their spread changes, and a heap does not move with
        # the mean. Cutting deep would then estimate something other than the mean.
        mild = tied or (found.any() and skew_of(errors) != 0)
        entangled[candidates] |= (found[1:] != 0) & (skew_of(errors) != 0)
        tails.append(
            (0, 0) if len(counts) <= 10 else _best_tails(errors, _MILD if mild else _STRONG)
        )
    pending = previous is None and any(skew_of(e[np.isfinite(e)]) for e in data.y - link)
    if not np.any(tails) and not slopes[:, 1:].any() and not pending:
        return None
    return _Rule(Spread(slopes, bounds), np.array(tails, float), entangled)


def _best_tails(errors: Floats, shares: tuple[float, ...]) -> tuple[float, float]:
    """The winsorising with the least sandwich variance, if it clearly beats none."""
    skew = skew_of(errors)
    options = [(a, b) for a in shares for b in shares if a == b or (skew and a + b <= 0.35)]
    options = [pair for pair in options if sum(pair) <= 0.4]
    limits = np.quantile(errors, [(low, 1 - high) for low, high in options])
    variances = np.array([errors.clip(*pair).var() for pair in limits])
    variances /= (1 - np.sum(options, axis=1)) ** 2
    # The mildest of those that are nearly as good as the best.
    best = min(
        np.flatnonzero(variances < 1.06 * variances.min()), key=lambda k: sum(options[k]), default=0
    )
    gains = 0 < variances[best] < errors.var() * (0.95 - 10 / len(errors))
    return options[best] if gains else (0, 0)


def _pseudo_values(
    data: Regression, link: Floats, spread: Floats, tails: Floats
) -> tuple[Regression, Floats]:
    """The weighted regression on pseudo-values, and the errors over their spread."""
    # The outcomes share their rows' weights, so each is brought to the spread that is common.
    common = np.exp(np.log(spread).mean(axis=0))
    errors, y = (data.y - link) / spread, data.y.copy()
    for k, (low, high) in enumerate(tails):
        seen = np.isfinite(y[k])
        error, weights = errors[k, seen], (data.count / common)[seen]
        limits = np.quantile(error, [low, 1 - high])
        winsorised = error.clip(*limits)
        # How far the winsorised errors move, on the common scale, as the mean moves by one.
        moving = (winsorised == error) * (common / spread[k])[seen]
        slope = np.average(moving, weights=weights / common[seen])
        # Centred so that the fit's level is the errors' mean, and not their winsorised mean.
        raw = error * (spread[k] / common)[seen]
        shift = np.average(raw - winsorised / slope, weights=weights)
        y[k, seen] = link[k, seen] + common[seen] * (winsorised / slope + shift)
    return replace(data, y=y, precision=common**-2.0), errors


def _described(rule: _Rule, names: list[str], signs: Floats) -> list[str]:
    notes = []
    for name, sign, tails, slopes in zip(
        names, signs, rule.tails, rule.spread.coefficients, strict=True
    ):
        if slopes[1:].any():
            notes.append(
                f"The spread of {name!r} varies, so its rows are weighted by their precision."
            )
        if tails.any():
            low, high = 100 * tails[:: int(sign)]
            notes.append(
                f"The errors of {name!r} have a heavy tail, so the lowest {low:g}% and the highest "
                f"{high:g}% of them are winsorised."
            )
    return notes
