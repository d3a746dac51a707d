"""Set a regression up for sampling: compress Gaussian data, or find a curvature for the rest."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import scipy.linalg
import scipy.sparse

from sparseadd.sampling import blocks
from sparseadd.sampling.arrays import GAUSSIAN, Noise, Pairs, Problem, Rows, Trace
from sparseadd.sampling.blocks import Projection
from sparseadd.sampling.collapsed import CollapsedChain
from sparseadd.sampling.matched_sets import MatchedSets
from sparseadd.sampling.regression import Regression, chunks, sums_by
from sparseadd.sampling.risk_sets import RiskSets
from sparseadd.support import parallel
from sparseadd.support.types import Floats, Integers

# A triangle is half zeros, which the sampler passes over, so it pays even for fewer rows.
_TALL = 0.6
_PILOT_ROUNDS, _PILOT_SWEEPS = 6, 30


def prepare(
    regression: Regression, rng: np.random.Generator, workers: int | None
) -> tuple[Problem, Projection]:
    """The problem that chains run on, and the way back from its coefficients."""
    if regression.family.code == GAUSSIAN and regression.group is None:
        return compressed(regression, workers)
    return _row_by_row(regression, rng)


def compressed(
    regression: Regression, workers: int | None, pairs: Pairs | None = None
) -> tuple[Problem, Projection]:
    """Replace the complete rows by a triangular factor with the same products, where it is smaller.

    A sweep then costs the same for any number of rows. Wide data never form a Gram matrix.
    """
    outcomes, count = regression.y.shape
    missing, width = np.isnan(regression.y), regression.width + outcomes
    complete = np.flatnonzero(~missing.any(axis=0))
    if len(complete) < _TALL * width:
        complete = complete[:0]
    plain = np.setdiff1d(np.arange(count), complete, assume_unique=True)
    root = np.sqrt(regression.count)
    weighted = (root != 1).any()

    def stacked(rows: Integers) -> Floats:
        both = np.vstack([regression.columns(rows), np.nan_to_num(regression.y[:, rows])])
        return both * root[rows]

    def products(rows: Integers) -> Floats:
        design, y = regression.columns(rows), regression.y[:, rows]
        if weighted:
            design, y = design * root[rows], y * root[rows]
        cross = design @ y.T
        return np.block([[design @ design.T, cross], [cross.T, y @ y.T]])

    prior, free = blocks.prior_rows(regression), len(regression.free)
    matrix = np.zeros((len(prior) + outcomes, free + len(plain) + width * bool(len(complete))))
    matrix[: len(prior), :free] = prior
    order = np.concatenate([regression.order, np.arange(regression.width, width)])
    places = np.concatenate([np.arange(regression.width), np.arange(len(prior), len(matrix))])
    for part in chunks(np.arange(len(plain)), width):
        matrix[places, free + part[0] : free + part[-1] + 1] = stacked(plain[part])[order]
    if len(complete):
        parts = chunks(complete, width)
        jobs: Iterable[Floats] = map(products, parts)
        if len(parts) > 1 and workers != 1:
            jobs = parallel.run(products, parts, workers=workers, progress=False, prefer="threads")
        gram = sum(jobs, np.zeros((width, width)))[np.ix_(order, order)]
        # Identical exposures make the matrix singular. This lifts it just clear of rounding.
        gram[np.diag_indices(width)] += 1e-12 * gram.diagonal().max()
        matrix[places, -width:] = scipy.linalg.cholesky(gram, lower=True, overwrite_a=True)
    built, pairs, projection = blocks.build(regression, matrix[:-outcomes], pairs=pairs)
    cells = np.argwhere(missing[:, plain].T) + np.array([free, 0])
    noise = noise_of(regression, np.ascontiguousarray(cells))
    problem = Problem(built, pairs, regression.hyperpriors, noise, matrix[-outcomes:].copy(), None)
    return problem, projection


def _row_by_row(regression: Regression, rng: np.random.Generator) -> tuple[Problem, Projection]:
    """Find the weights by reweighted least squares, with a short pilot chain as each fit.

    The weights shape the proposals alone: the posterior is the same whatever they are.
    """
    matrix = with_prior_rows(regression)
    dispersion, group_variance = 2.0, 0.25
    visited = regression.family.starting_link(regression.y[0])[None]
    for _ in range(2 if regression.family.code == GAUSSIAN else _PILOT_ROUNDS):
        rows = _linearized(regression, visited, dispersion, group_variance)
        problem, _ = on_rows(regression, matrix, rows)
        chain = CollapsedChain(problem, rng, exact=False)
        trace = Trace.empty(problem, _PILOT_SWEEPS)
        assert chain.rows is not None
        links = np.empty((_PILOT_SWEEPS, regression.rows))
        for sweep in range(_PILOT_SWEEPS):
            chain.run(trace, sweep, sweep + 1, 1)
            links[sweep] = chain.rows.eta[0, : regression.rows]
        kept = slice(_PILOT_SWEEPS // 2, None)
        before, visited = visited.mean(axis=0), links[kept]
        if regression.sets is not None:
            # These start from no effect at all, and not from a link near the data.
            share = regression.safe_share(before, visited.mean(axis=0), dispersion)
            visited = before + share * (visited - before)
        dispersion = float(np.median(trace.dispersion[kept]))
        group_variance = float(np.median(trace.group_variance[kept]))
    return on_rows(regression, matrix, _linearized(regression, visited, dispersion, group_variance))


def with_prior_rows(regression: Regression) -> Floats:
    """The design in the sampler's order, followed by the rows that state the covariates' prior."""
    matrix = np.hstack(
        [np.empty((regression.width, regression.rows)), blocks.prior_rows(regression)]
    )
    for rows in chunks(np.arange(regression.rows), regression.width):
        matrix[:, rows[0] : rows[-1] + 1] = regression.columns(rows)[regression.order]
    return matrix


def on_rows(
    regression: Regression, matrix: Floats, rows: Rows, pairs: Pairs | None = None
) -> tuple[Problem, Projection]:
    """The problem whose likelihood is taken row by row. This may centre the matrix."""
    if regression.strata is not None:
        # The baselines would absorb each stratum's mean, so the proposals must not count it.
        weight, data = rows.weight[: regression.rows], matrix[:, : regression.rows]
        means = sums_by(regression.strata, data, weight) / np.bincount(regression.strata, weight)
        data -= means[:, regression.strata]
    built, pairs, projection = blocks.build(regression, matrix, partial(_weigh, rows), pairs)
    response = np.zeros((1, matrix.shape[1]))
    problem = Problem(built, pairs, regression.hyperpriors, noise_of(regression), response, rows)
    return problem, projection


def _linearized(
    regression: Regression, visited: Floats, dispersion: float, group_variance: float
) -> Rows:
    """Rows whose working Gaussian has the slope and curvature seen at the η `visited`."""
    y, length = regression.y[0], regression.rows + len(regression.free)
    weight, working, eta = np.ones(length), np.zeros(length), np.zeros((2, length))
    eta[0, : len(y)] = regression.offset
    if regression.family.code == GAUSSIAN:
        weight[: len(y)] = regression.count
        working[: len(y)] = y
    else:
        points = np.clip(visited, -30, 30)
        expansion = regression.family.expand(regression, points, dispersion)
        curvature = np.maximum(expansion.weight, 1e-300)
        if regression.sets is not None:
            # A row that the link misses badly has almost no curvature, and would throw Newton off.
            curvature = np.maximum(curvature, np.abs(expansion.slope) / 20)
        weight[: len(y)] = curvature / regression.temperature
        working[: len(y)] = points.mean(axis=0) + expansion.slope / curvature
    group = np.zeros(0, dtype=np.intp) if regression.group is None else regression.group
    group_weight = np.bincount(group, weight[: len(group)]).astype(float)
    sets = regression.sets
    return Rows(
        family=regression.family.code,
        exact=True,
        y=y.copy(),
        multiplicity=regression.count / regression.temperature,
        risk_sets=sets if isinstance(sets, RiskSets) else RiskSets.none(),
        matched_sets=sets if isinstance(sets, MatchedSets) else MatchedSets.none(),
        weight=weight,
        working=working,
        eta=eta,
        log_likelihood=np.zeros((2, length)),
        slope=np.zeros((2, length)),
        trial_score=np.zeros((1, length)),
        dispersion=np.array([dispersion]),
        group=group,
        group_weight=group_weight,
        group_variance=np.array([group_variance]),
        intercept=np.zeros((2, len(group_weight))),
        group_slope=np.zeros(len(group_weight)),
        group_step=np.zeros(len(group_weight)),
        group_gain=np.zeros(len(group_weight)),
        row_terms=np.zeros(length),
    )


def _weigh(rows: Rows, columns: Floats) -> Floats:
    """Columns times the root of the working precision, with random intercepts integrated out."""
    count = len(rows.group)
    if count:
        share = (1 - (1 + rows.group_variance * rows.group_weight) ** -0.5) / rows.group_weight
        columns = columns.copy()
        totals = sums_by(rows.group, columns[:, :count], rows.weight[:count])
        columns[:, :count] -= (totals * share)[:, rows.group]
    return columns * np.sqrt(rows.weight)


def noise_of(regression: Regression, missing: Integers | None = None) -> Noise:
    """The residuals' model. A tempered Gaussian has fewer rows, and so a larger σ²."""
    # A value that is drawn afresh has the tempered variance already.
    drawn = np.isnan(regression.y).sum(axis=1).max()
    rows = (regression.rows - drawn) / regression.temperature + drawn
    # A flat prior carries no factor of σ, so its rows do not count.
    rows += len(regression.free) * (regression.free_variance < np.inf)
    shape, scale = regression.noise_prior
    known = regression.family.code != GAUSSIAN
    cells = np.zeros((0, 2), dtype=np.intp) if missing is None else missing
    return Noise(float(shape), float(scale), float(rows), known, bool(regression.correlated), cells)
