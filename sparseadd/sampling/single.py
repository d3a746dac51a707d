"""One block with its coefficients integrated out: candidates for its variance, and their weights.

The axis of log ψ is cut into cells: off (below the floor), low (too small to detect), and bands
above that, one set for each shape. The current value stands for its own cell and every other cell
gets a fresh draw. Choosing among them by posterior weight is a Gibbs step (conditional importance
sampling), and it lets a term switch on or off in one move however small α is.
"""

import math

import numpy as np

from sparseadd.sampling.arrays import SHARED, SPECIFIC, Blocks, Hyperpriors, State, Work
from sparseadd.sampling.kernels import choose, dot, normalize
from sparseadd.support.compiling import inlined
from sparseadd.support.types import Floats

OFF, LOW, FIRST_BAND = 0, 1, 2
# Each shape has two bands, and a prior with a single shape can afford more and narrower ones.
BANDS, BANDS_OF_ONE_SHAPE = 2, 6


@inlined
def shared_gain(whitening: Floats) -> float:
    """The factor by which the shared variance reaches the last whitened outcome."""
    if len(whitening) == 1:
        return 1.0  # As in (3), the prior of a single outcome scales with σ.
    total = 0.0
    for b in range(len(whitening)):
        total += whitening[b, -1]
    return total**2


@inlined
def variances(psi: Floats, local: Floats, gain: float) -> tuple[float, float]:
    """A block's prior variance in the last whitened outcome, and in each of the others."""
    specific = psi[SPECIFIC] * local[SPECIFIC]
    return specific + gain * psi[SHARED] * local[SHARED], specific


@inlined
def log_density(log_psi: float, psi: float, alpha: float, scale: float) -> float:
    """The density of log ψ, for ψ ~ Gamma(α, scale), without its factor 1/(Γ(α) scale^α)."""
    return alpha * log_psi - psi / scale


@inlined
def log_mass_off(log_floor: float, alpha: float) -> float:
    """The integral of that density below the floor."""
    return alpha * log_floor - math.log(alpha)


@inlined
def log_ceiling(log_detectable: float, scale: float) -> float:
    """The top of the highest cell. Above it ψ moves by `scales.update_given_coefficients` alone."""
    return max(math.log(8 * scale), log_detectable + 1)


@inlined
def hold(state: State, work: Work, candidate: int, member: int, block: int) -> None:
    """Give one member of a candidate the present variances and shape of a block."""
    for level in range(2):
        work.psi[candidate, member, level] = state.psi[block, level]
        work.local[candidate, member, level] = state.local[block, level]
    work.shape[candidate, member] = state.shape[block]


@inlined
def propose(
    rng: np.random.Generator,
    blocks: Blocks,
    hyperpriors: Hyperpriors,
    state: State,
    work: Work,
    level: int,
) -> int:
    """Fill in one candidate for each cell, with its prior weight. Return their number."""
    j = work.members[0]
    pool, psi = blocks.pool[j], state.psi[j, level]
    hold(state, work, 0, 0, j)
    work.log_prior[0] = 0.0
    if pool < 0:
        return 1
    alpha, scale = state.alpha[pool, level], state.scale[pool, level]
    log_floor, log_detectable = math.log(blocks.floor), math.log(blocks.detectable)
    probability = hyperpriors.shape_probability
    shapes = len(probability)
    bands = BANDS if shapes > 1 else BANDS_OF_ONE_SHAPE
    band = (log_ceiling(log_detectable, scale) - log_detectable) / bands
    current, log_current = OFF, 0.0
    if psi > 0:
        current, log_current = LOW, math.log(psi)
        if log_current >= log_detectable + bands * band:
            return 1
        if log_current >= log_detectable:
            current = (
                FIRST_BAND + int((log_current - log_detectable) / band) * shapes + state.shape[j]
            )
    else:
        state.local[j, level] = rng.standard_exponential()
    count = FIRST_BAND + bands * shapes
    log_low, log_band = math.log(log_detectable - log_floor), math.log(band)
    for c in range(count):
        hold(state, work, c, 0, j)
        if c < FIRST_BAND:
            left, width, log_mass = log_floor, log_detectable - log_floor, log_low
            if c != current and shapes > 1:
                work.shape[c, 0] = choose(rng, probability, shapes)
        else:
            shape = work.shape[c, 0] = (c - FIRST_BAND) % shapes
            left, width = log_detectable + (c - FIRST_BAND) // shapes * band, band
            log_mass = log_band + (math.log(probability[shape]) if shapes > 1 else 0.0)
        if c == OFF:
            work.psi[c, 0, level] = 0.0
            work.log_prior[c] = log_mass_off(log_floor, alpha)
        else:
            log_psi = log_current if c == current else left + width * rng.random()
            value = work.psi[c, 0, level] = math.exp(log_psi)
            work.log_prior[c] = log_density(log_psi, value, alpha, scale) + log_mass
    return count


@inlined
def rotate(blocks: Blocks, work: Work) -> None:
    """Express u in the coordinates that diagonalise the block, under each shape."""
    j, outcomes = work.members[0], work.u.shape[1]
    width = blocks.start[j + 1] - blocks.start[j]
    for s in range(blocks.rank.shape[1]):
        for k in range(blocks.rank[j, s]):
            others = value = 0.0
            for b in range(outcomes):
                others += value**2
                value = work.rotated[s, b, k] = dot(blocks.rotation[j, s, k], work.u[0, b], width)
            work.squares[s, 0, k], work.squares[s, 1, k] = value**2, others


@inlined
def _log_evidence(
    spectrum: Floats, squares: Floats, rank: int, variance: float, outcomes: int
) -> float:
    """½ Σ_k [λu_k² / (1 + λe_k) − log(1 + λe_k)], summed over outcomes of one variance λ."""
    if variance == 0:
        return 0.0
    explained, product = 0.0, 1.0
    for k in range(rank):
        growth = 1 + variance * spectrum[k]
        explained += squares[k] / growth
        product *= growth
    log_product = math.log(product)
    if product == math.inf:
        log_product = 0.0
        for k in range(rank):
            log_product += math.log1p(variance * spectrum[k])
    return 0.5 * (variance * explained - outcomes * log_product)


@inlined
def weigh(blocks: Blocks, work: Work, count: int, gain: float) -> float:
    """Set the candidates' posterior probabilities, and return the log of their total weight."""
    j, others = work.members[0], work.u.shape[1] - 1
    for c in range(count):
        s = work.shape[c, 0]
        spectrum, rank = blocks.spectrum[j, s], blocks.rank[j, s]
        last, specific = variances(work.psi[c, 0], work.local[c, 0], gain)
        work.weight[c] = (
            work.log_prior[c]
            + _log_evidence(spectrum, work.squares[s, 0], rank, last, 1)
            + _log_evidence(spectrum, work.squares[s, 1], rank, specific, others)
        )
    return normalize(work.weight, count)


@inlined
def draw(rng: np.random.Generator, blocks: Blocks, work: Work, chosen: int, gain: float) -> None:
    """Draw z_k ~ N(v u_k, v), with v = λ / (1 + λe_k): equations (16) and (17), diagonalised."""
    j, s, outcomes = work.members[0], work.shape[chosen, 0], work.u.shape[1]
    last, specific = variances(work.psi[chosen, 0], work.local[chosen, 0], gain)
    for b in range(outcomes):
        variance = last if b == outcomes - 1 else specific
        for k in range(blocks.rank[j, s]):
            work.z[0, b, k] = 0.0
            if variance > 0:
                v = variance / (1 + variance * blocks.spectrum[j, s, k])
                work.z[0, b, k] = v * work.rotated[s, b, k] + math.sqrt(v) * rng.standard_normal()
