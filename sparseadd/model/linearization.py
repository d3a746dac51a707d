"""The log likelihood to second order in the covariates and the terms' straight lines.

One Newton step on it frees any of those lines from the prior, draw by draw (Yiu, Fong, Holmes and
Rousseau, arXiv 2306.06059). The common slope and the unshrunk estimates are both such steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from sparseadd.model.survey import SurveyDesign
from sparseadd.sampling.arrays import GAUSSIAN
from sparseadd.sampling.pilot import Estimate
from sparseadd.sampling.regression import Expansion, Regression, WithinGroups, sums_by
from sparseadd.support.types import Floats
from sparseadd.terms.design import AdditiveDesign
from sparseadd.terms.kinds import Term

_MOST_LINES, _MOST_WITH_PAIRS = 2000, 400
# Fewer groups give too rough a sandwich variance.
_MANY_GROUPS = 50
# A vague prior, which makes a line that the data cannot identify wide instead of singular.
_VAGUE_PRECISION = 0.01


class Directions(NamedTuple):
    """Combinations of the design's columns: the covariates first, and then the lines."""

    matrix: scipy.sparse.csr_array  # (direction, column)
    covariates: int
    terms: list[Term]  # each line's term; none if the lines are only sums over the exposures


def directions_for(design: AdditiveDesign, rows: int, outcomes: int) -> Directions:
    """Each term's lines, as far as the rows can bear: pairs go first, and then all the rest."""

    def placed(terms: Sequence[Term]) -> scipy.sparse.csr_array:
        """A row for each line of these terms."""
        lines = [(term, line) for term in terms for line in term.lines]
        values = np.concatenate([np.zeros(0), *(line for _, line in lines)])
        columns = [k for term, _ in lines for k in range(term.start, term.stop)]
        starts = np.cumsum([0, *(term.width for term, _ in lines)])
        matrix = scipy.sparse.csr_array((values, columns, starts), (len(lines), design.width))
        matrix.eliminate_zeros()
        return matrix

    def owners(terms: Sequence[Term]) -> list[Term]:
        return [term for term in terms for _ in term.lines]

    free = [scipy.sparse.eye_array(len(design.covariate_labels), design.width)]
    free += [placed([term for term in design.terms if term.role == "covariate"])]
    covariates = sum(part.shape[0] for part in free)
    room = min((rows - covariates) // 2, _MOST_LINES // outcomes)
    terms = design.exposure_terms
    if len(owners(terms)) > min(room, _MOST_WITH_PAIRS):
        terms = [term for term in terms if term.role != "interaction"]
    if len(owners(terms)) <= room:
        return Directions(
            scipy.sparse.vstack([*free, placed(terms)], "csr"), covariates, owners(terms)
        )
    free += [placed([term for term in terms if term.role == "kept"])]
    covariates = sum(part.shape[0] for part in free)
    sums = []
    for group in sharing_a_slope(design):
        each = scipy.sparse.eye_array(len(group[0].lines))
        sums.append(scipy.sparse.kron(np.ones((1, len(group))), each) @ placed(group))
    return Directions(scipy.sparse.vstack([*free, *sums], "csr"), covariates, [])


def sharing_a_slope(design: AdditiveDesign) -> list[list[Term]]:
    """The numeric exposures' main effects, and their modifications."""
    numeric = [term for term in design.terms if term.names[0] in design.variables]
    groups = [[t for t in numeric if t.role == role] for role in ("exposure", "modification")]
    return [group for group in groups if group]


@dataclass(frozen=True)
class Linearization:
    """About the posterior mean, with the covariates profiled out. Axes: O outcomes, L lines."""

    centre: Floats  # (O, columns)
    score: Floats  # (O, L)
    information: Floats  # (O, L, L)
    cross: Floats  # (O, L, columns) how the score falls as the coefficients rise
    dispersion: Floats  # (O, O) the model's variance of the score, per unit of information
    sandwich: Floats | None  # (O L, O L) the score's variance as the data show it
    degrees_of_freedom: float
    follow: Floats  # (O, covariates, L) how far the covariates fall as the lines rise
    covariate_stretch: Floats  # (O, covariates) the sandwich's standard error over the model's
    group_means: Floats | None  # (directions, groups) how far the intercepts fall likewise

    def scores(
        self, coefficients: np.ndarray, projections: Sequence[tuple[Term, Floats]] = ()
    ) -> Floats:
        """At draws of (draw, outcome, column), with some terms projected."""
        out = np.empty((len(coefficients), *self.score.shape))
        for k, cross in enumerate(self.cross):
            at_zero, cross = self.score[k] + cross @ self.centre[k], cross.copy()
            for term, projection in projections:
                cross[:, term.span] = cross[:, term.span] @ projection
            used = np.flatnonzero(cross.any(axis=0))
            for first in range(0, len(out), 256):
                some = slice(first, first + 256)
                out[some, k] = at_zero - coefficients[some, k][:, used] @ cross[:, used].T
        return out

    def model_noise(self, count: int, rng: np.random.Generator) -> Floats:
        """Draws of the score's error if the model is right, as (draw, outcome, line)."""
        normal = np.linalg.cholesky(self.dispersion) @ _mirrored((count, *self.score.shape), rng)
        return np.stack([normal[:, k] @ _root(h) for k, h in enumerate(self.information)], axis=1)

    def noise(self, count: int, rng: np.random.Generator) -> Floats:
        """Likewise, by the sandwich where there is one."""
        if self.sandwich is None:
            return self.model_noise(count, rng)
        normal = _mirrored((count, len(self.sandwich)), rng)
        return (normal @ _root(self.sandwich)).reshape(count, *self.score.shape)


class _Sums(NamedTuple):
    """One outcome's totals over the rows, averaged over the completed tables."""

    score: Floats
    information: Floats
    cross: Floats
    missing: Floats  # the information lost to the gaps: the variance of the score given the data


def linearize(
    completions: Sequence[Regression],
    directions: Directions,
    estimate: Estimate,
    survey: SurveyDesign | None,
) -> Linearization:
    """For one model on one or several completions of its table."""
    first, size = completions[0], directions.matrix.shape[0]
    outcomes, gaussian = len(first.y), first.family.code == GAUSSIAN
    covariance = estimate.covariance.mean(axis=0)
    groups = estimate.intercepts.shape[1]
    robust = survey is not None or (gaussian and not 0 < groups < _MANY_GROUPS)
    centre = estimate.coefficients.mean(axis=0, dtype=float)
    shapes = (size,), (size, size), (size, first.width), (size, size)
    sums = [_Sums(*map(np.zeros, shapes)) for _ in range(outcomes)]
    meat, unit_scores, group_means = np.zeros((outcomes * size,) * 2 if robust else 0), [], None
    for parts in zip(*(regression.parts() for regression in completions), strict=True):
        shares = np.zeros((outcomes, size, parts[0][1].rows))
        for _, part in parts:
            columns = part.matrix()
            lines = directions.matrix @ columns
            for k, total in enumerate(sums):
                expansion = _expand(part, k, columns, centre, estimate)
                total.score[:] += lines @ expansion.slope / len(parts)
                total.cross[:] += expansion.information(lines, columns) / len(parts)
                if robust or len(parts) > 1:
                    scores = expansion.scores(lines)
                    shares[k] += scores / len(parts)
                if len(parts) > 1:
                    total.missing[:] += (scores / _weights(part)) @ scores.T / (len(parts) - 1)
                if groups:
                    assert isinstance(expansion, WithinGroups)
                    group_means = expansion.absorbed(lines) / expansion.root
        for share, total in zip(shares, sums if len(parts) > 1 else [], strict=False):
            total.missing[:] -= (share / _weights(part)) @ share.T * len(parts) / (len(parts) - 1)
        flat = shares.reshape(outcomes * size, -1)
        if survey is not None:
            unit_scores.append(flat)
        elif robust:
            flat = flat if part.group is None else sums_by(part.group, flat)
            meat += flat @ flat.T
    freedom = np.inf
    if survey is not None:
        deviations = survey.deviations(np.hstack(unit_scores))
        meat, freedom = deviations @ deviations.T, survey.degrees_of_freedom
    elif robust:
        units = groups or int(np.isfinite(first.y).sum(axis=1).min())
        freedom = max(units - (1 if groups else size), 1)
        meat *= units / max(units - (1 if groups else directions.covariates + 1), 1)
    variances = covariance.diagonal() / first.temperature if gaussian else np.ones(1)
    for total, variance in zip(sums, variances, strict=True):
        total.information[:] = total.cross @ directions.matrix.T
        _allow_for_gaps(total, variance, _VAGUE_PRECISION * variance)
    dispersion = covariance * (1 if gaussian else first.temperature)
    vague = np.repeat(_VAGUE_PRECISION * variances**2, size)
    sandwich = meat + np.diag(vague) if robust else None
    profiled = _profiled(sums, directions.covariates, sandwich, dispersion)
    return Linearization(centre, degrees_of_freedom=freedom, group_means=group_means, **profiled)


def expansion_at_mean(data: Regression, k: int, columns: Floats, estimate: Estimate) -> Expansion:
    """Of outcome k, given the whole design as (columns, rows)."""
    return _expand(data, k, columns, estimate.coefficients.mean(axis=0, dtype=float), estimate)


def _weights(data: Regression) -> Floats | float:
    return 1.0 if data.weights is None else data.weights


def _expand(
    data: Regression, k: int, columns: Floats, centre: Floats, estimate: Estimate
) -> Expansion:
    if len(data.y) > 1:
        seen = np.isfinite(data.y[k])
        data = replace(data, y=np.nan_to_num(data.y[k : k + 1]), weights=seen * _weights(data))
    dispersion = float(np.median(estimate.dispersion))
    if data.group is None:
        eta = (centre[k] @ columns + data.offset)[None]
        return data.family.expand(
            data, eta.clip(-30, 30) if data.family.code != GAUSSIAN else eta, dispersion
        )
    if data.family.code == GAUSSIAN:
        eta = (centre[k] @ columns + estimate.intercepts.mean(axis=0)[data.group])[None]
    else:
        # The slope with the intercepts integrated out is its mean over their draws.
        some = slice(None, None, max(len(estimate.dispersion) * data.rows // 4_000_000, 8))
        eta = estimate.coefficients[some, k] @ columns + estimate.intercepts[some][:, data.group]
    plain = data.family.expand(data, eta + data.offset, dispersion)
    precision = np.median(estimate.covariance[:, 0, 0] / estimate.group_variance)
    return WithinGroups(plain.slope, plain.weight, data.group, float(precision))


def _allow_for_gaps(total: _Sums, variance: float, vague: float) -> None:
    """Take the missing information from the complete (Louis, 1982), and add the vague prior."""
    complete = total.information + vague * np.eye(len(total.score))
    total.information[:] = complete
    if total.missing.any():
        lost, axes = scipy.linalg.eigh(total.missing / variance, complete)
        keep = (complete @ axes) * (1 - lost.clip(0, 0.97)) @ axes.T
        total.information[:] = keep @ complete
        total.cross[:] = keep @ total.cross


def _profiled(
    sums: list[_Sums], covariates: int, sandwich: Floats | None, dispersion: Floats
) -> dict:
    free, lines, size = slice(covariates), slice(covariates, None), len(sums[0].score)
    follow = np.array(
        [np.linalg.solve(t.information[free, free], t.information[free, lines]) for t in sums]
    )
    nets = [np.hstack([-k.T, np.eye(size - covariates)]) for k in follow]
    stretch = np.ones((len(sums), covariates))
    if sandwich is not None:
        for k, total in enumerate(sums):
            inverse, own = np.linalg.inv(total.information)[free], slice(k * size, (k + 1) * size)
            shown = ((inverse @ sandwich[own, own]) * inverse).sum(axis=1)
            stretch[k] = np.sqrt(shown / (inverse.diagonal() * dispersion[k, k]))
        net = scipy.linalg.block_diag(*nets)
        sandwich = net @ sandwich @ net.T
    pairs = list(zip(nets, sums, strict=True))
    return {
        "score": np.array([net @ total.score for net, total in pairs]),
        "information": np.array([net @ total.information @ net.T for net, total in pairs]),
        "cross": np.array([net @ total.cross for net, total in pairs]),
        "dispersion": dispersion,
        "sandwich": sandwich,
        "follow": follow,
        "covariate_stretch": stretch,
    }


def _root(matrix: Floats) -> Floats:
    """The symmetric square root, which is alike for like matrices."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(values.clip(0)) @ vectors.T


def _mirrored(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Standard normal draws in opposite pairs, which add no Monte Carlo error to a mean."""
    half = rng.standard_normal((-(-shape[0] // 2), *shape[1:]))
    return np.concatenate([half, -half])[: shape[0]]
