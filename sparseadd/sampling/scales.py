"""The variances given the coefficients, and the hyperparameters given the variances."""

import math

import numpy as np

from sparseadd.sampling.arrays import SHARED, SPECIFIC, Blocks, Hyperpriors, State
from sparseadd.sampling.kernels import accept, dot
from sparseadd.sampling.single import log_density, log_mass_off, shared_gain
from sparseadd.support.compiling import inlined, kernel
from sparseadd.support.types import Floats


@kernel
def update_given_coefficients(
    rng: np.random.Generator, blocks: Blocks, state: State, scatter: Floats
) -> int:
    """Move each block's ψ and local factor given z, which suits terms that the data pin down.

    With several outcomes this splits z into its shared and specific parts. The specific parts have
    covariance λΣ, so their scatter is added to `scatter` and their number returned, for Σ's update.
    """
    outcomes, gain, count = len(state.score), shared_gain(state.whitening), 0
    for j in range(len(blocks.pool)):
        rank, z = blocks.rank[j, state.shape[j]], state.z[j]
        shared = gain * state.psi[j, SHARED] * state.local[j, SHARED]
        specific = state.psi[j, SPECIFIC] * state.local[j, SPECIFIC]
        if blocks.pool[j] < 0 or shared + specific == 0:
            continue
        shared_squares = dot(z[-1], z[-1], rank)
        if specific > 0:
            # z is drawn afresh before its next use, so it can be left holding the specific part.
            share, shared_squares = shared / (shared + specific), 0.0
            for k in range(rank):
                part = share * z[-1, k] + math.sqrt(share * specific) * rng.standard_normal()
                shared_squares += part**2
                z[-1, k] -= part
            squares = 0.0
            for b in range(outcomes):
                squares += dot(z[b], z[b], rank)
            _update(rng, blocks, state, j, SPECIFIC, squares, rank * outcomes)
            specific = state.psi[j, SPECIFIC] * state.local[j, SPECIFIC]
            count += rank
            for b in range(outcomes):
                for c in range(b + 1):
                    scatter[b, c] += dot(z[b], z[c], rank) / specific
        if shared > 0:
            _update(rng, blocks, state, j, SHARED, shared_squares / gain, rank)
    return count


@inlined
def _update(
    rng: np.random.Generator,
    blocks: Blocks,
    state: State,
    j: int,
    level: int,
    squares: float,
    count: int,
) -> None:
    """Two random-walk steps on the log scale: ψ alone, then ψ against the local factor."""
    alpha, scale = state.alpha[blocks.pool[j], level], state.scale[blocks.pool[j], level]
    psi, local = state.psi[j, level], state.local[j, level]
    step = rng.standard_normal() * 3 / math.sqrt(count + 1)
    trial = psi * math.exp(step)
    fit = -0.5 * (count * step + squares / local * (1 / trial - 1 / psi))
    if trial > blocks.floor and accept(rng, fit + log_density(step, trial - psi, alpha, scale)):
        psi = trial
    state.psi[j, level] = psi
    # The step's size may depend on λ, which the step leaves unchanged.
    step = rng.standard_normal() * 2 / math.sqrt(math.sqrt(1 + psi * local / scale))
    factor = math.exp(step)
    prior = log_density(step, psi * (factor - 1), alpha, scale) - step - local * (1 / factor - 1)
    if psi * factor > blocks.floor and accept(rng, prior):
        state.psi[j, level], state.local[j, level] = psi * factor, local / factor


@kernel
def update_hyperparameters(
    rng: np.random.Generator, blocks: Blocks, hyperpriors: Hyperpriors, state: State
) -> None:
    """Each pool's α and scale, where they are learned. A ψ that is off is integrated out."""
    log_floor = math.log(blocks.floor)
    for pool in range(len(state.alpha)):
        _, alpha_shape, alpha_rate = hyperpriors.alpha[pool]
        _, scale_shape, scale_scale = hyperpriors.scale[pool]
        if alpha_shape == 0 and scale_shape == 0:
            continue
        for level in range(min(len(state.score), 2)):
            on, off, total, log_total = 0, 0, 0.0, 0.0
            for j in range(len(blocks.pool)):
                if blocks.pool[j] == pool:
                    psi = state.psi[j, level]
                    if psi > 0:
                        on, total, log_total = on + 1, total + psi, log_total + math.log(psi)
                    else:
                        off += 1
            alpha = state.alpha[pool, level]
            if scale_shape > 0:
                shape = scale_shape + (on + off) * alpha
                state.scale[pool, level] = (scale_scale + total) / rng.standard_gamma(shape)
            if alpha_shape > 0:
                rate = alpha_rate - log_total + (on + off) * math.log(state.scale[pool, level])
                density, trial = -math.inf, alpha
                for attempt in range(4):
                    if attempt:
                        step = rng.standard_normal() * 2.4 / math.sqrt(on + alpha_shape)
                        trial = alpha * math.exp(step)
                    trial_density = (
                        alpha_shape * math.log(trial)
                        - rate * trial
                        + off * log_mass_off(log_floor, trial)
                        - (on + off) * math.lgamma(trial)
                    )
                    if accept(rng, trial_density - density):
                        alpha, density = trial, trial_density
                state.alpha[pool, level] = alpha
