"""The log likelihood row by row, for outcomes that are not Gaussian and for random intercepts.

When a block moves, the random intercepts move against it by the amount that keeps them near their
conditional mean. The block then sees, exactly or nearly, the likelihood with them integrated out.
"""

import math

import numpy as np
from scipy.special import expit

from sparseadd.sampling import noise
from sparseadd.sampling.arrays import (
    BINOMIAL,
    COX,
    GAUSSIAN,
    MATCHED,
    NEGATIVE_BINOMIAL,
    Blocks,
    Noise,
    Rows,
    State,
)
from sparseadd.sampling.kernels import accept, copy, dot
from sparseadd.sampling.matched_sets import conditional_likelihood
from sparseadd.sampling.risk_sets import partial_likelihood
from sparseadd.support.compiling import inlined, kernel
from sparseadd.support.types import Floats

CURRENT, TRIAL = 0, 1
# Beyond r = 1e8 rounding would swamp the likelihood's last differences from the Poisson.
_LEAST_FRAILTY_SD = 1e-4
# A table and short series vectorise, which exp and log do not.
_REACH, _NODES_PER_UNIT = 64.0, 64
_NODES = np.arange(-_REACH * _NODES_PER_UNIT, _REACH * _NODES_PER_UNIT + 1) / _NODES_PER_UNIT
_SOFTPLUS, _CHANCE = np.logaddexp(0, _NODES), expit(_NODES)


@inlined
def _nearest_node(x: float) -> tuple[float, float]:
    """Its place in the table, and how far x lies above it. NaN gets the first place."""
    within = min(x, _REACH) if x > -_REACH else -_REACH
    steps = np.rint(within * _NODES_PER_UNIT)
    return steps + _REACH * _NODES_PER_UNIT, within - steps / _NODES_PER_UNIT


@inlined
def look_up(x: float) -> tuple[float, float]:
    """log(1 + eˣ) and its slope at the nearest node."""
    place = np.uint32(np.int32(_nearest_node(x)[0]))
    return _SOFTPLUS[place], _CHANCE[place]


@inlined
def logistic(x: float, softplus: float, chance: float) -> tuple[float, float]:
    """log(1 + eˣ) and its slope, to 12 digits, given `look_up(x)`."""
    d = _nearest_node(x)[1]
    rise = chance * d * (1 + d * (1 / 2 + d * (1 / 6 + d * (1 / 24 + d / 120))))
    softplus += rise * (1 - rise * (1 / 2 - rise * (1 / 3 - rise * (1 / 4 - rise / 5))))
    return softplus + max(x - _REACH, 0.0), (chance + rise) / (1 + rise)


@inlined
def _successes_in_trials(rows: Rows, eta: Floats, values: Floats, slope: Floats) -> None:
    """Binary outcomes and counts are both y successes in some trials, with log odds η − shift."""
    y, size = rows.y, rows.dispersion[0]
    shift, fixed, extra = (
        (0.0, 1.0, 0.0) if rows.family == BINOMIAL else (math.log(size), size, 1.0)
    )
    # The processor overlaps the rows of two short loops, and not those of one long one.
    for i in range(len(y)):
        values[i], slope[i] = look_up(eta[i] - shift)
    for i in range(len(y)):
        trials = fixed + extra * y[i]
        softplus, chance = logistic(eta[i] - shift, values[i], slope[i])
        values[i] = rows.multiplicity[i] * (y[i] * eta[i] - trials * softplus)
        slope[i] = rows.multiplicity[i] * (y[i] - trials * chance)


@kernel
def evaluate(rows: Rows, side: int) -> float:
    """Fill in the log likelihood and its slope from η. Return its gain over the current one.

    A likelihood of sets has no term for each row, and its total stands in the first place.
    """
    eta, values, slope, y = rows.eta[side], rows.log_likelihood[side], rows.slope[side], rows.y
    first_gaussian = len(y)
    if rows.family == GAUSSIAN or not rows.exact:
        first_gaussian = 0
    elif rows.family == COX:
        values[0] = partial_likelihood(rows.risk_sets, y, rows.multiplicity, eta, slope)
    elif rows.family == MATCHED:
        values[0] = conditional_likelihood(rows.matched_sets, y, rows.multiplicity, eta, slope)
    else:
        _successes_in_trials(rows, eta, values, slope)
    for i in range(first_gaussian, len(eta)):
        slope[i] = rows.weight[i] * (rows.working[i] - eta[i])
        values[i] = -0.5 * slope[i] * (rows.working[i] - eta[i])
    gained, current = 0.0, rows.log_likelihood[CURRENT]
    for i in range(len(eta)):
        gained += values[i] - current[i]
    return gained


@kernel
def sum_by_group(rows: Rows, values: Floats, out: Floats) -> None:
    for g in range(len(out)):
        out[g] = 0.0
    for i in range(len(rows.group)):
        out[rows.group[i]] += values[i]


@kernel
def _set_score(rows: Rows, side: int, score: Floats) -> None:
    """The slope in each row, less what the random intercepts would absorb."""
    absorbed = rows.group_slope
    precision = 1 / rows.group_variance[0]
    sum_by_group(rows, rows.slope[side], absorbed)
    for g in range(len(absorbed)):
        absorbed[g] -= precision * rows.intercept[side, g]
        absorbed[g] /= rows.group_weight[g] + precision
    copy(rows.slope[side], score)
    for i in range(len(rows.group)):
        score[i] -= rows.weight[i] * absorbed[rows.group[i]]


@kernel
def refresh(rows: Rows, score: Floats) -> None:
    """Bring everything that follows from the current η up to date."""
    evaluate(rows, CURRENT)
    _set_score(rows, CURRENT, score[0])


@kernel
def clear_trial(rows: Rows) -> None:
    score = rows.trial_score[0]
    for i in range(len(score)):
        score[i] = 0.0


@kernel
def try_step(rows: Rows) -> float:
    """Lower η by `trial_score`, put the new score there, and return the gain in log posterior."""
    step, trial, shift = rows.trial_score[0], rows.eta[TRIAL], rows.group_step
    precision, groups = 1 / rows.group_variance[0], len(shift)
    for i in range(len(rows.group)):
        rows.row_terms[i] = rows.weight[i] * step[i]
    sum_by_group(rows, rows.row_terms, shift)
    before, after = rows.intercept[CURRENT], rows.intercept[TRIAL]
    for g in range(groups):
        shift[g] /= rows.group_weight[g] + precision
        after[g] = before[g] + shift[g]
    current = rows.eta[CURRENT]
    for i in range(len(trial)):
        trial[i] = current[i] - step[i]
    for i in range(len(rows.group)):
        trial[i] += shift[rows.group[i]]
    gained = evaluate(rows, TRIAL)
    _set_score(rows, TRIAL, step)
    return gained - 0.5 * precision * (dot(after, after, groups) - dot(before, before, groups))


@kernel
def adopt_trial(rows: Rows) -> None:
    copy(rows.eta[TRIAL], rows.eta[CURRENT])
    copy(rows.log_likelihood[TRIAL], rows.log_likelihood[CURRENT])
    copy(rows.slope[TRIAL], rows.slope[CURRENT])
    copy(rows.intercept[TRIAL], rows.intercept[CURRENT])


@kernel
def update_nuisance(
    rng: np.random.Generator, blocks: Blocks, errors: Noise, state: State, rows: Rows
) -> None:
    """The family's own parameter, if it has one."""
    if rows.family == GAUSSIAN:
        noise.update_variance(rng, blocks, errors, state, rows)
    elif rows.family == NEGATIVE_BINOMIAL:
        _update_dispersion(rng, rows)


@kernel
def _update_dispersion(rng: np.random.Generator, rows: Rows) -> None:
    """Random-walk steps on the frailty's SD 1/√r, for counts with variance μ + μ²/r.

    Its prior is Exp(1), which has its mode at the Poisson model. Each step draws its own length,
    around a guess at the posterior's width that does not depend on r.
    """
    sd = rows.dispersion[0] ** -0.5
    density = -math.inf
    information = 1.0
    for i in range(len(rows.y)):
        information += rows.weight[i]
    for attempt in range(5):
        length = math.exp(3 * rng.random()) / math.sqrt(information)
        trial = abs(sd + rng.standard_normal() * length) if attempt else sd
        if trial < _LEAST_FRAILTY_SD:
            continue
        trial_density = _log_likelihood_of_dispersion(rows, trial**-2) - trial
        if accept(rng, trial_density - density):
            sd, density = trial, trial_density
    rows.dispersion[0] = sd**-2


@inlined
def _log_likelihood_of_dispersion(rows: Rows, size: float) -> float:
    """The part of the counts' log likelihood that depends on r."""
    log_size, log_gamma = math.log(size), math.lgamma(size)
    total = 0.0
    for i in range(len(rows.y)):
        x = rows.eta[CURRENT, i] - log_size
        softplus, chance = look_up(x)
        total -= rows.multiplicity[i] * (rows.y[i] + size) * logistic(x, softplus, chance)[0]
    # Small counts repeat, so each one's term is worked out once.
    known = rows.row_terms
    for i in range(len(known)):
        known[i] = math.nan
    for i in range(len(rows.y)):
        y = rows.y[i]
        k = int(min(y, len(known) - 1))
        if k == len(known) - 1 or math.isnan(known[k]):
            known[k] = math.lgamma(y + size) - log_gamma - y * log_size
        total += rows.multiplicity[i] * known[k]
    return total
