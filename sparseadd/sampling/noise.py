"""The residual variance or covariance, and the outcomes that were not observed."""

import math

import numpy as np

from sparseadd.sampling.arrays import SHARED, Blocks, Noise, Rows, State, Work
from sparseadd.sampling.kernels import cholesky, dot, solve_upper
from sparseadd.support.compiling import kernel
from sparseadd.support.types import Floats


@kernel
def update_variance(
    rng: np.random.Generator, blocks: Blocks, noise: Noise, state: State, rows: Rows | None
) -> None:
    """Draw σ² of a single outcome, holding each σ²ψ fixed rather than ψ.

    Given ψ, σ² would take a count from every coefficient, and those that the data do not inform
    would tie it to its last value. Given σ²ψ it meets only the gamma prior, and stays conjugate.
    """
    if noise.known:
        return
    squares = 0.0
    if rows is None:
        squares = dot(state.score[0], state.score[0], state.score.shape[1])
    else:
        for i in range(len(rows.weight)):
            squares += rows.slope[0, i] ** 2 / rows.weight[i]
    shape = noise.shape + noise.rows / 2
    scale = noise.scale * state.whitening[0, 0] ** 2 + squares / 2
    smallest = math.inf
    for j in range(len(blocks.pool)):
        pool, psi = blocks.pool[j], state.psi[j, SHARED]
        if pool >= 0 and psi > 0:
            shape += state.alpha[pool, SHARED]
            scale += psi / state.scale[pool, SHARED]
            smallest = min(smallest, psi)
    precision = rng.standard_gamma(shape) / scale
    if smallest * precision <= blocks.floor:
        return
    factor = math.sqrt(precision)
    for j in range(len(blocks.pool)):
        if blocks.pool[j] >= 0:
            state.psi[j, SHARED] *= precision
        _scale(state.z[j, 0], factor)
    _scale(state.whitening[0], factor)
    _scale(state.theta[0], factor)
    _scale(state.score[0], factor)
    if rows is not None:
        _scale(rows.working, factor)
        _scale(rows.eta[0], factor)
        _scale(rows.intercept[0], factor)
        _scale(rows.group_variance, precision)


@kernel
def _scale(values: Floats, factor: float) -> None:
    for i in range(len(values)):
        values[i] *= factor


@kernel
def update_covariance(
    rng: np.random.Generator, noise: Noise, state: State, work: Work, scatter: Floats, count: int
) -> None:
    """Draw Σ of several outcomes, given the `scatter` of `count` specific coefficients.

    Its prior is that of Huang and Wand (2013): inverse Wishart with N + 1 degrees of freedom and a
    scale 4 diag(g), where g ~ Gamma(½, 1). Each correlation is then uniform and each standard
    deviation half-t. A fixed small scale would pull Σ to singular when columns outnumber rows.
    The draw is an upper triangular change of whitening (Bartlett's), which keeps the shared curve
    last. Independent residuals share one σ², with its usual prior.
    """
    outcomes, change, total = len(state.score), work.bartlett, 0.0
    for b in range(outcomes):
        for c in range(b + 1):
            scatter[b, c] += dot(state.score[b], state.score[c], state.score.shape[1])
        total += scatter[b, b]
    total_count = count + noise.rows
    if noise.correlated:
        for a in range(outcomes):
            row = state.whitening[a]
            g = rng.standard_gamma(1 + outcomes / 2) / (1 + 2 * dot(row, row, outcomes))
            for b in range(outcomes):
                for c in range(b + 1):
                    scatter[b, c] += 4 * g * row[b] * row[c]
        cholesky(scatter, outcomes)
        for b in range(outcomes):
            for c in range(b):
                change[b, c] = rng.standard_normal()
            change[b, b] = math.sqrt(2 * rng.standard_gamma(1 + (total_count + b) / 2))
            solve_upper(scatter, b + 1, change[b])
    else:
        scale = noise.scale * dot(state.whitening[0], state.whitening[0], outcomes) + total / 2
        factor = math.sqrt(rng.standard_gamma(noise.shape + total_count * outcomes / 2) / scale)
        for b in range(outcomes):
            for c in range(b + 1):
                change[b, c] = factor if b == c else 0.0
    for b in range(outcomes - 1, -1, -1):
        _combine(state.score, change[b], b)
        _combine(state.theta, change[b], b)
        for a in range(outcomes):
            state.whitening[a, b] = dot(state.whitening[a], change[b], b + 1)


@kernel
def _combine(values: Floats, factors: Floats, last: int) -> None:
    """Replace row `last` by a combination of itself and the rows before it."""
    target = values[last]
    _scale(target, factors[last])
    for b in range(last):
        source, factor = values[b], factors[b]
        for i in range(len(target)):
            target[i] += factor * source[i]


@kernel
def impute(rng: np.random.Generator, noise: Noise, state: State) -> None:
    """Draw each missing outcome given the person's other outcomes. Only its residual is kept."""
    outcomes = len(state.score)
    for cell in range(len(noise.missing)):
        row, direction = noise.missing[cell, 0], state.whitening[noise.missing[cell, 1]]
        precision, along = dot(direction, direction, outcomes), 0.0
        for b in range(outcomes):
            along += state.score[b, row] * direction[b]
        step = rng.standard_normal() / math.sqrt(precision) - along / precision
        for b in range(outcomes):
            state.score[b, row] += step * direction[b]
