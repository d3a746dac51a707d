"""Two correlated blocks with the coefficients of both integrated out.

One block at a time, an effect passes between two near copies of an exposure only by a slow random
walk. Here the two may swap their variances, and one of them may switch on or off, in one move.
"""

import math

import numpy as np

from sparseadd.sampling.arrays import Blocks, Hyperpriors, State, Work
from sparseadd.sampling.kernels import cholesky, choose, dot, normalize, solve_lower, solve_upper
from sparseadd.sampling.single import hold, log_ceiling, log_density, log_mass_off, variances
from sparseadd.support.compiling import kernel
from sparseadd.support.types import Floats

CANDIDATES = 4
_LOW_SHARE = 0.2


@kernel
def propose(
    rng: np.random.Generator,
    blocks: Blocks,
    hyperpriors: Hyperpriors,
    state: State,
    work: Work,
    level: int,
) -> int:
    """Fill in the candidates: one block's variances kept, the other's on or off, in either place.

    Every candidate would give rise to the same set, which makes the choice among them a Gibbs step.
    Return their number, which is zero where the kept block is too small to matter.
    """
    place = 0 if rng.random() < 0.5 else 1
    kept, other = work.members[place], work.members[1 - place]
    if state.psi[kept, level] < blocks.detectable:
        return 0
    pool = blocks.pool[kept]
    alpha, scale = state.alpha[pool, level], state.scale[pool, level]
    log_floor, log_detectable = math.log(blocks.floor), math.log(blocks.detectable)
    low, high = log_detectable - log_floor, log_ceiling(log_detectable, scale) - log_detectable
    shapes = len(hyperpriors.shape_probability)
    fresh_shape = choose(rng, hyperpriors.shape_probability, shapes)
    fresh_local = rng.standard_exponential()
    was_on = state.psi[other, level] > 0
    if was_on:
        log_psi = math.log(state.psi[other, level])
        if log_psi >= log_detectable + high:
            return 0
    else:
        log_psi = log_detectable + rng.random() * (-low if rng.random() < _LOW_SHARE else high)
    psi = math.exp(log_psi)
    width = low / _LOW_SHARE if log_psi < log_detectable else high / (1 - _LOW_SHARE)
    for c in range(CANDIDATES):
        swapped, switched = c % 2, c // 2 == 1
        here = place ^ swapped
        hold(state, work, c, here, kept)
        hold(state, work, c, 1 - here, other)
        if switched:
            work.shape[c, 1 - here], work.local[c, 1 - here, level] = fresh_shape, fresh_local
        if was_on != switched:
            work.psi[c, 1 - here, level] = psi
            work.log_prior[c] = log_density(log_psi, psi, alpha, scale) + math.log(width)
        else:
            work.psi[c, 1 - here, level] = 0.0
            work.log_prior[c] = log_mass_off(log_floor, alpha)
    return CANDIDATES


@kernel
def _factorize(
    blocks: Blocks, cross: Floats, work: Work, candidate: int, sd_first: float, sd_second: float
) -> tuple[int, int, float]:
    """Factor the precision of both members' z, each divided by its prior standard deviation."""
    j, k = work.members[0], work.members[1]
    s, t = work.shape[candidate, 0], work.shape[candidate, 1]
    first = blocks.rank[j, s] if sd_first > 0 else 0
    second = blocks.rank[k, t] if sd_second > 0 else 0
    width_j, width_k = blocks.start[j + 1] - blocks.start[j], blocks.start[k + 1] - blocks.start[k]
    matrix = work.factor
    for a in range(first + second):
        for b in range(a):
            matrix[a, b] = 0.0
    for a in range(first):
        matrix[a, a] = 1 + sd_first**2 * blocks.spectrum[j, s, a]
    for a in range(second):
        matrix[first + a, first + a] = 1 + sd_second**2 * blocks.spectrum[k, t, a]
        if first:
            for b in range(width_j):
                work.vector[b] = dot(cross[b], blocks.rotation[k, t, a], width_k)
            for b in range(first):
                product = dot(blocks.rotation[j, s, b], work.vector, width_j)
                matrix[first + a, b] = sd_first * sd_second * product
    return first, second, cholesky(matrix, first + second)


@kernel
def solve(
    rng: np.random.Generator,
    blocks: Blocks,
    cross: Floats,
    work: Work,
    candidate: int,
    gain: float,
    draw: bool,
) -> float:
    """A candidate's log evidence. With `draw`, also draw both members' z under it."""
    outcomes, factor, vector = work.u.shape[1], work.factor, work.vector
    of_first = variances(work.psi[candidate, 0], work.local[candidate, 0], gain)
    of_second = variances(work.psi[candidate, 1], work.local[candidate, 1], gain)
    evidence, first, second, log_determinant = 0.0, 0, 0, 0.0
    for b in range(outcomes):
        kind = 0 if b == outcomes - 1 else 1
        sd = math.sqrt(of_first[kind]), math.sqrt(of_second[kind])
        if b == 0 or b == outcomes - 1:
            first, second, log_determinant = _factorize(blocks, cross, work, candidate, *sd)
        size = first + second
        for a in range(size):
            member = 0 if a < first else 1
            j, s = work.members[member], work.shape[candidate, member]
            width = blocks.start[j + 1] - blocks.start[j]
            direction = blocks.rotation[j, s, a - member * first]
            vector[a] = sd[member] * dot(direction, work.u[member, b], width)
        solve_lower(factor, size, vector)
        evidence += 0.5 * dot(vector, vector, size) - log_determinant
        if draw:
            for a in range(size):
                vector[a] += rng.standard_normal()
            solve_upper(factor, size, vector)
            for a in range(work.z.shape[2]):
                work.z[0, b, a] = sd[0] * vector[a] if a < first else 0.0
                work.z[1, b, a] = sd[1] * vector[first + a] if a < second else 0.0
    return evidence


@kernel
def weigh(
    rng: np.random.Generator, blocks: Blocks, cross: Floats, work: Work, gain: float
) -> float:
    """Set the candidates' posterior probabilities, and return the log of their total weight."""
    for c in range(CANDIDATES):
        work.weight[c] = work.log_prior[c] + solve(rng, blocks, cross, work, c, gain, False)
    return normalize(work.weight, CANDIDATES)
