"""Leave-one-out densities by Pareto smoothed importance sampling, for many rows at once.

The steps and constants are those of Vehtari, Simpson, Gelman, Yao and Gabry (2024), and the
values are ArviZ's with `r_eff=1`. ArviZ takes one row at a time, which is over ten times slower.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.special import exprel, softmax

from sparseadd.support.compiling import entry_point
from sparseadd.support.types import Floats

LEAST_DRAWS = 30  # with fewer, the first quartile of the tail is its minimum


def leave_one_out(
    log_likelihood: NDArray[Any], precision: DTypeLike = float
) -> tuple[Floats, Floats]:
    """Each row's elpd and Pareto k, from (row, draw), which is overwritten.

    A tail that cannot be fitted stays as it is. Its k is infinite if a few draws hold all the
    weight, and minus infinity if the weights are level. The weights outside the tail are found in
    `precision`.
    """
    count = log_likelihood.shape[1]
    length = int(3 * count**0.5) if count > 225 else count // 5
    # The importance ratios are the inverse likelihoods, here as shares of the largest.
    log_likelihood.partition(length, axis=1)
    lowest = np.sort(log_likelihood[:, : length + 1], axis=1).astype(float)
    least, body = lowest[:, :1], log_likelihood[:, length:]
    log_ratios = least - lowest[:, ::-1]
    ratios = np.exp(log_ratios)
    cutoff, tail = ratios[:, :1], ratios[:, 1:]
    with np.errstate(all="ignore"):
        shape, scale = _fit_pareto(tail - cutoff)
        exponential = -np.log1p(-np.arange(0.5, length) / length)
        smoothed = cutoff + scale[:, None] * exponential * exprel(shape[:, None] * exponential)
        fitted = np.isfinite(shape)
        weights = np.where(fitted[:, None], np.minimum(smoothed, 1), tail)
        # A raw ratio times its likelihood is the same in every draw, so only changes count.
        changes = np.where(fitted[:, None], np.log(weights) - log_ratios[:, 1:], 0)
    weighted = np.logaddexp(np.log(count - length), log_mean_exp(changes) + np.log(length))
    body = np.subtract(least.astype(body.dtype), body, out=np.empty(body.shape, precision))
    total = np.exp(body, out=body).sum(axis=1) + weights.sum(axis=1)
    unfitted = np.where(cutoff[:, 0] < 0.5, np.inf, -np.inf)
    return least[:, 0] + weighted - np.log(total), np.where(fitted, shape, unfitted)


def log_mean_exp(values: NDArray[Any], precision: DTypeLike = float) -> Floats:
    """The log of the mean of exp along the last axis. SciPy's `logsumexp` is far slower."""
    top = values.max(axis=-1, keepdims=True)
    shifted = np.subtract(values, top, out=np.empty(values.shape, precision))
    return top[..., 0] + np.log(np.exp(shifted, out=shifted).mean(axis=-1), dtype=float)


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """The shape and scale for each sorted row, by Zhang and Stephens (2009) with a weak prior."""
    length = excess.shape[1]
    points = 30 + int(length**0.5)
    quartile = excess[:, int(length / 4 + 0.5) - 1, None]
    grid = (1 - np.sqrt(points / np.arange(0.5, points))) / (3 * quartile) + 1 / excess[:, -1:]
    shapes = _shapes(excess, grid)
    weights = softmax(length * (np.log(-grid / shapes) - shapes - 1), axis=1)
    best = (grid * weights).sum(axis=1, keepdims=True)
    shape = _shapes(excess, best)[:, 0]
    return (length * shape + 5) / (length + 10), -shape / best[:, 0]


def _shapes(excess: Floats, grid: Floats) -> Floats:
    """The mean of log(1 − bx) over a row's x, for each b in that row of the grid."""
    out = np.empty(grid.shape)
    _sum_logs(excess, grid, out)
    return out / excess.shape[1]


@entry_point
def _sum_logs(excess: Floats, grid: Floats, out: Floats) -> None:
    for i in range(len(grid)):
        x = excess[i]
        for k in range(grid.shape[1]):
            # One log of a product replaces many, unless a wild tail takes it out of range.
            b, product = grid[i, k], 1.0
            for j in range(len(x)):
                product *= 1 - b * x[j]
            if 1e-300 < product < 1e300:
                out[i, k] = math.log(product)
            else:
                out[i, k] = 0
                for j in range(len(x)):
                    out[i, k] += math.log(1 - b * x[j])
