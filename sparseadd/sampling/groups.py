"""Random intercepts and their variance, at a cost linear in rows and groups."""

import math

import numpy as np

from sparseadd.sampling.arrays import GAUSSIAN, Rows
from sparseadd.sampling.kernels import accept, copy
from sparseadd.sampling.likelihood import CURRENT, TRIAL, adopt_trial, evaluate, sum_by_group
from sparseadd.support.compiling import kernel

# The intercepts' standard deviation is half-normal with this scale, on the scale of the link or of
# the standardised outcome.
SD_SCALE = 2.0


@kernel
def update_intercepts(rng: np.random.Generator, rows: Rows) -> None:
    """A Newton proposal for each intercept, accepted group by group. It is exact for a Gaussian."""
    before, after = rows.intercept[CURRENT], rows.intercept[TRIAL]
    slope, log_ratio, gained = rows.group_slope, rows.group_step, rows.group_gain
    precision = 1 / rows.group_variance[0]
    # Far out in a tail a full step is always refused, so a quarter of the steps are short ones.
    stiffness = 8.0 if rows.exact and rows.family != GAUSSIAN and rng.random() < 0.25 else 1.0
    sum_by_group(rows, rows.slope[CURRENT], slope)
    for g in range(len(before)):
        v = 1 / (stiffness * rows.group_weight[g] + precision)
        noise = rng.standard_normal()
        after[g] = before[g] + v * (slope[g] - precision * before[g]) + math.sqrt(v) * noise
        log_ratio[g] = 0.5 * (noise**2 - precision * (after[g] ** 2 - before[g] ** 2))
    _try_intercepts(rows)
    sum_by_group(rows, rows.slope[TRIAL], slope)
    for i in range(len(rows.group)):
        rows.row_terms[i] = rows.log_likelihood[TRIAL, i] - rows.log_likelihood[CURRENT, i]
    sum_by_group(rows, rows.row_terms, gained)
    for g in range(len(before)):
        v = 1 / (stiffness * rows.group_weight[g] + precision)
        back = before[g] - after[g] - v * (slope[g] - precision * after[g])
        if not accept(rng, gained[g] + log_ratio[g] - 0.5 * back**2 / v):
            after[g] = before[g]
    _try_intercepts(rows)
    adopt_trial(rows)


@kernel
def update_variance(rng: np.random.Generator, rows: Rows, whitening: float) -> None:
    """Random-walk steps on the log variance that carry the intercepts along.

    Each intercept keeps its standard score under the working Gaussian model. For a Gaussian outcome
    that is the same as integrating the intercepts out.
    """
    before, after = rows.intercept[CURRENT], rows.intercept[TRIAL]
    total = rows.group_slope
    for i in range(len(rows.group)):
        without = rows.eta[CURRENT, i] - before[rows.group[i]]
        rows.row_terms[i] = rows.weight[i] * (rows.working[i] - without)
    sum_by_group(rows, rows.row_terms, total)
    for _ in range(4):
        # The posterior is wide when the variance is near zero, and narrow when it is not.
        length = 4 * (1 + len(before) / 4) ** (-rng.random() / 2)
        step = rng.standard_normal() * length
        variance = rows.group_variance[0]
        trial = variance * math.exp(step)
        log_ratio = 0.5 * (step - (trial - variance) / (SD_SCALE * whitening) ** 2)
        for g in range(len(before)):
            old, new = 1 + variance * rows.group_weight[g], 1 + trial * rows.group_weight[g]
            stretch = math.sqrt(trial * old / (variance * new))
            after[g] = total[g] * trial / new + stretch * (before[g] - total[g] * variance / old)
            log_ratio += 0.5 * (math.log(old / new) + before[g] ** 2 / variance)
            log_ratio -= 0.5 * after[g] ** 2 / trial
        if accept(rng, log_ratio + _try_intercepts(rows)):
            rows.group_variance[0] = trial
            adopt_trial(rows)


@kernel
def _try_intercepts(rows: Rows) -> float:
    copy(rows.eta[CURRENT], rows.eta[TRIAL])
    for i in range(len(rows.group)):
        g = rows.group[i]
        rows.eta[TRIAL, i] += rows.intercept[TRIAL, g] - rows.intercept[CURRENT, g]
    return evaluate(rows, TRIAL)
