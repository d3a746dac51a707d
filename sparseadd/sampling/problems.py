"""Set a regression up for sampling: compress Gaussian data, or find a curvature for the rest."""

from functools import partial

import numpy as np
import scipy.linalg
import scipy.sparse

from sparseadd.sampling import blocks
from sparseadd.sampling.arrays import GAUSSIAN, Noise, Problem, Regression, Rows, Trace
from sparseadd.sampling.blocks import Projection
from sparseadd.sampling.collapsed import CollapsedChain
from sparseadd.support import parallel
from sparseadd.support.types import Floats, Integers

_CHUNK_CELLS = 2_000_000
# A triangle is half zeros, which the sampler passes over, so it pays even for fewer rows.
_TALL = 0.6
_PILOT_ROUNDS, _PILOT_SWEEPS = 6, 30


def prepare(
    regression: Regression, rng: np.random.Generator, workers: int | None
) -> tuple[Problem, Projection]:
    """The problem that chains run on, and the way back from its coefficients."""
    if regression.family.code == GAUSSIAN and regression.group is None:
        return _compressed(regression, workers)
    return _row_by_row(regression, rng)


def _compressed(regression: Regression, workers: int | None) -> tuple[Problem, Projection]:
    """Replace the complete rows by a triangular factor with the same products, where it is smaller.

    A sweep then costs the same for any number of rows. Wide data never form a Gram matrix.
    """
    outcomes, count = regression.y.shape
    missing, width = np.isnan(regression.y), regression.width + outcomes
    complete = np.flatnonzero(~missing.any(axis=0))
    if len(complete) < _TALL * width:
        complete = complete[:0]
    plain = np.setdiff1d(np.arange(count), complete, assume_unique=True)

    def stacked(rows: Integers) -> Floats:
        return np.vstack([regression.columns(rows), np.nan_to_num(regression.y[:, rows])])

    def products(rows: Integers) -> Floats:
        design, y = regression.columns(rows), regression.y[:, rows]
        cross = design @ y.T
        return np.block([[design @ design.T, cross], [cross.T, y @ y.T]])

    prior, free = blocks.prior_rows(regression), len(regression.free)
    matrix = np.zeros((len(prior) + outcomes, free + len(plain) + width * bool(len(complete))))
    matrix[: len(prior), :free] = prior
    order = np.concatenate([regression.order, np.arange(regression.width, width)])
    places = np.concatenate([np.arange(regression.width), np.arange(len(prior), len(matrix))])
    for part in _chunks(np.arange(len(plain)), width):
        matrix[places, free + part[0] : free + part[-1] + 1] = stacked(plain[part])[order]
    if len(complete):
        chunks = _chunks(complete, width)
        workers = workers if len(chunks) > 1 else 1
        jobs = parallel.run(products, chunks, workers=workers, progress=False, prefer="threads")
        gram = sum(jobs, np.zeros((width, width)))[np.ix_(order, order)]
        # Identical exposures make the matrix singular. This lifts it just clear of rounding.
        gram[np.diag_indices(width)] += 1e-12 * gram.diagonal().max()
        matrix[places, -width:] = scipy.linalg.cholesky(gram, lower=True, overwrite_a=True)
    built, pairs, projection = blocks.build(regression, matrix[:-outcomes])
    cells = np.argwhere(missing[:, plain].T) + np.array([free, 0])
    noise = _noise(regression, np.ascontiguousarray(cells))
    problem = Problem(built, pairs, regression.hyperpriors, noise, matrix[-outcomes:].copy(), None)
    return problem, projection


def _row_by_row(regression: Regression, rng: np.random.Generator) -> tuple[Problem, Projection]:
    """Find the weights by reweighted least squares, with a short pilot chain as each fit.

    The weights shape the proposals alone: the posterior is the same whatever they are.
    """
    y, prior = regression.y[0], blocks.prior_rows(regression)
    matrix = np.hstack([np.empty((regression.width, len(y))), prior])
    for rows in _chunks(np.arange(len(y)), regression.width):
        matrix[:, rows[0] : rows[-1] + 1] = regression.columns(rows)[regression.order]
    dispersion, group_variance = 2.0, 0.25
    visited = [regression.family.starting_link(y)]
    for _ in range(2 if regression.family.code == GAUSSIAN else _PILOT_ROUNDS):
        problem, _ = _linearized(regression, matrix, visited, dispersion, group_variance)
        chain = CollapsedChain(problem, rng, exact=False)
        trace = Trace.empty(problem, _PILOT_SWEEPS)
        assert chain.rows is not None
        visited, kept = [], slice(_PILOT_SWEEPS // 2, None)
        for sweep in range(_PILOT_SWEEPS):
            chain.run(trace, sweep, sweep + 1, 1)
            if sweep >= kept.start:
                visited.append(chain.rows.eta[0, : len(y)].copy())
        dispersion = float(np.median(trace.dispersion[kept]))
        group_variance = float(np.median(trace.group_variance[kept]))
    return _linearized(regression, matrix, visited, dispersion, group_variance)


def _linearized(
    regression: Regression,
    matrix: Floats,
    visited: list[Floats],
    dispersion: float,
    group_variance: float,
) -> tuple[Problem, Projection]:
    """The problem whose working Gaussian has the slope and curvature seen at the η `visited`."""
    y, length = regression.y[0], matrix.shape[1]
    weight, working, eta = np.ones(length), np.zeros(length), np.zeros((2, length))
    working[: len(y)], eta[0, : len(y)] = y, regression.offset
    if regression.family.code != GAUSSIAN:
        points = np.clip(visited, -30, 30)
        slope, curvature = regression.family.linearize(y, points, dispersion)
        weight[: len(y)] = curvature.mean(axis=0)
        working[: len(y)] = points.mean(axis=0) + slope.mean(axis=0) / weight[: len(y)]
    group = np.zeros(0, dtype=np.intp) if regression.group is None else regression.group
    group_weight = np.bincount(group, weight[: len(group)]).astype(float)
    rows = Rows(
        family=regression.family.code,
        exact=True,
        y=y.copy(),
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
    built, pairs, projection = blocks.build(regression, matrix, partial(_weigh, rows))
    noise = _noise(regression, np.zeros((0, 2), dtype=np.intp))
    problem = Problem(built, pairs, regression.hyperpriors, noise, np.zeros((1, length)), rows)
    return problem, projection


def _weigh(rows: Rows, columns: Floats) -> Floats:
    """Columns times the root of the working precision, with random intercepts integrated out."""
    count = len(rows.group)
    if count:
        share = (1 - (1 + rows.group_variance * rows.group_weight) ** -0.5) / rows.group_weight
        members = scipy.sparse.csc_array((rows.weight[:count], rows.group, np.arange(count + 1)))
        columns = columns.copy()
        columns[:, :count] -= ((members @ columns[:, :count].T).T * share)[:, rows.group]
    return columns * np.sqrt(rows.weight)


def _noise(regression: Regression, missing: Integers) -> Noise:
    # A flat prior carries no factor of σ, so its rows do not count.
    rows = regression.y.shape[1] + len(regression.free) * (regression.free_variance < np.inf)
    shape, scale = regression.noise_prior
    return Noise(float(shape), float(scale), int(rows), bool(regression.correlated), missing)


def _chunks(rows: Integers, width: int) -> list[Integers]:
    size = max(_CHUNK_CELLS // width, 500)
    return [rows[first : first + size] for first in range(0, len(rows), size)]
