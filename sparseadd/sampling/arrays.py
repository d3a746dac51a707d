"""What a chain reads and what it changes, as named tuples of arrays that numba can take.

A chain works in whitened units: outcomes, residuals and coefficients are multiplied by a matrix
that makes the noise standard normal. For one outcome that matrix is 1/σ. For several, it is chosen
so that an effect common to all outcomes shows in the last whitened outcome alone.

Axes: J blocks, S shapes, D the widest block, P columns, L rows, N outcomes, G groups.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseadd.sampling.matched_sets import MatchedSets
from sparseadd.sampling.risk_sets import RiskSets
from sparseadd.support.types import Floats, Integers

# A block has a variance for the curve that all outcomes share (λ for one outcome, ω for several),
# and with several outcomes one for their departures from it.
SHARED, SPECIFIC = 0, 1
# The pool of a block whose variances are known.
KNOWN = -1
GAUSSIAN, BINOMIAL, NEGATIVE_BINOMIAL, COX, MATCHED = range(5)


class Blocks(NamedTuple):
    """The design. Block j has coefficients θ = rotation[j, s]' z, with z ~ N(0, λ I) a priori."""

    design: NDArray[np.float32]  # (P, L); sums over it are taken in double precision
    start: Integers  # (J + 1,) the first column of each block
    reach: Integers  # (J,) the block's columns are zero from this row on
    gram: Floats  # (J, D, D)
    rank: Integers  # (J, S) the length of z
    rotation: Floats  # (J, S, D, D)
    spectrum: Floats  # (J, S, D) the Gram matrix in terms of z, which is diagonal
    pool: Integers  # (J,) blocks of one pool share α and the scale of ψ
    known_variance: Floats  # (J, 2) for the pool KNOWN
    floor: float  # a ψ below this has no effect that the data could show, and is held as zero
    detectable: float  # near this ψ the data begin to notice a block


class Pairs(NamedTuple):
    """The blocks that are correlated enough to need joint moves."""

    members: Integers  # (K, 2)
    cross: Floats  # (K, D, D) the first member's columns times the second's
    rate: Floats  # (K,) the chance of a visit in each sweep


class Hyperpriors(NamedTuple):
    """The priors above the blocks. A pool whose prior has shape zero keeps its starting value."""

    shape_probability: Floats  # (S,)
    alpha: Floats  # (pools, 3) the start, then the shape and rate of a gamma prior
    scale: Floats  # (pools, 3) the start, then the shape and scale of an inverse gamma prior


class Noise(NamedTuple):
    """The residuals' model. For one outcome, σ² ~ InvGamma(shape, scale)."""

    shape: float
    scale: float
    rows: float  # how many independent rows the design stands for
    known: bool  # whether σ is fixed at one
    correlated: bool
    missing: Integers  # (cells, 2) the row and outcome of each value that was not observed


class State(NamedTuple):
    """The unknowns. A block's variance is λ = ψ · local, with local ~ Exp(1)."""

    score: Floats  # (N, L) the residuals; in general, the log likelihood's slope in each row
    theta: Floats  # (N, P)
    z: Floats  # (J, N, D)
    shape: Integers  # (J,)
    psi: Floats  # (J, 2)
    local: Floats  # (J, 2)
    alpha: Floats  # (pools, 2)
    scale: Floats  # (pools, 2)
    whitening: Floats  # (N, N)
    order: Integers  # (J,) in which this chain visits the blocks
    moves: Floats  # (2, 2) Metropolis-Hastings moves made and accepted, on one block and on pairs


class Work(NamedTuple):
    """Room for a move on one block or two, so that no kernel allocates. C counts candidates."""

    members: Integers  # (2,)
    u: Floats  # (2, N, D) columns times the residuals that leave the members out
    rotated: Floats  # (S, N, D) u in terms of z
    squares: Floats  # (S, 2, D) its squares: in the last outcome, and summed over the others
    psi: Floats  # (C, 2, 2)
    local: Floats  # (C, 2, 2)
    shape: Integers  # (C, 2)
    log_prior: Floats  # (C,)
    weight: Floats  # (C,)
    z: Floats  # (2, N, D)
    theta: Floats  # (2, N, D)
    vector: Floats  # (2D,)
    factor: Floats  # (2D, 2D) the Cholesky factor of a pair's precision
    scatter: Floats  # (N, N)
    bartlett: Floats  # (N, N) a change of whitening


class Rows(NamedTuple):
    """The likelihood row by row, for models in which it is not one fixed Gaussian.

    Arrays with a leading axis of two hold the current state and a trial one. The rows after the
    first `len(y)` carry the covariates' prior, and are Gaussian in every family.
    """

    family: int
    exact: bool  # if not, the Gaussian with these weights and working outcome stands in
    y: Floats
    multiplicity: Floats  # how many times each of those rows counts
    risk_sets: RiskSets
    matched_sets: MatchedSets
    weight: Floats  # (L,)
    working: Floats  # (L,)
    eta: Floats  # (2, L)
    log_likelihood: Floats  # (2, L)
    slope: Floats  # (2, L)
    trial_score: Floats  # (1, L)
    dispersion: Floats  # (1,)
    group: Integers  # each row's group; empty without random intercepts
    group_weight: Floats  # (G,)
    group_variance: Floats  # (1,)
    intercept: Floats  # (2, G)
    group_slope: Floats  # (G,) this and the next three are room to work in
    group_step: Floats  # (G,)
    group_gain: Floats  # (G,)
    row_terms: Floats  # (L,)


class Trace(NamedTuple):
    """One chain's draws, in whitened units."""

    theta: NDArray[np.float32]  # (draws, N, P)
    whitening: Floats  # (draws, N, N)
    variance: Floats  # (draws, J, levels)
    alpha: Floats  # (draws, pools, levels)
    dispersion: Floats  # (draws,)
    group_variance: Floats  # (draws,)
    intercept: NDArray[np.float32]  # (draws, G)

    @classmethod
    def empty(cls, problem: "Problem", *leading: int) -> "Trace":
        """Room for draws, with `leading` in place of the first axis."""
        outcomes, levels = len(problem.response), min(len(problem.response), 2)
        groups = 0 if problem.rows is None else len(problem.rows.group_weight)
        return cls(
            theta=np.zeros((*leading, outcomes, len(problem.blocks.design)), dtype=np.float32),
            whitening=np.zeros((*leading, outcomes, outcomes)),
            variance=np.zeros((*leading, len(problem.blocks.pool), levels)),
            alpha=np.zeros((*leading, len(problem.hyperpriors.alpha), levels)),
            dispersion=np.zeros(leading),
            group_variance=np.zeros(leading),
            intercept=np.zeros((*leading, groups), dtype=np.float32),
        )


class Problem(NamedTuple):
    """One posterior, and the point from which its chains start."""

    blocks: Blocks
    pairs: Pairs
    hyperpriors: Hyperpriors
    noise: Noise
    response: Floats  # (N, L)
    rows: Rows | None
