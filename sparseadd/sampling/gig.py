"""Generalized inverse Gaussian draws, for arrays of parameters."""

import numpy as np
from numpy.typing import ArrayLike

from sparseadd.support.types import Floats


def gig(rng: np.random.Generator, order: ArrayLike, a: ArrayLike, b: ArrayLike) -> Floats:
    """Draw from the density proportional to x^(order − 1) exp(−(a·x + b/x) / 2).

    The density of log x is log-concave, so a flat top between two tangents covers it tightly for
    any parameters. This is the idea of Devroye (2014), Statistics and Computing 24, 239-246.
    """
    order, a, b = np.broadcast_arrays(order, a, b)
    if not (np.isfinite(order + a + b) & (a > 0) & (b > 0)).all():
        raise ValueError("The GIG distribution needs a finite order, and finite positive a and b.")
    # A negative order gives the reciprocal of a draw with the positive one.
    power, omega = np.abs(order).ravel(), (np.sqrt(a) * np.sqrt(b)).ravel()
    peak = np.hypot(power, omega) + power
    steepness = omega * (omega / peak)
    with np.errstate(divide="ignore", over="ignore"):
        # Points on either side of the mode at which the log density has fallen by about one.
        by_cosh = 2 * np.arcsinh(np.sqrt(0.5 / steepness))
        by_power = 1 / power + np.sqrt(2 / power)
    sides = np.array([-np.minimum(by_cosh, by_power), np.minimum(by_cosh, np.log1p(by_power))])
    sides = np.clip(sides, -700, 700)
    slopes = -steepness * np.sinh(sides) - power * np.expm1(sides)
    left, right = sides - _log_density(sides, steepness, power) / slopes
    edges = np.cumsum([1 / slopes[0], right - left, -1 / slopes[1]], axis=0)
    offset, waiting = np.empty(len(power)), np.arange(len(power))
    while len(waiting):
        place = rng.random(len(waiting)) * edges[2, waiting]
        depth, slack = rng.standard_exponential((2, len(waiting)))
        below, above = place < edges[0, waiting], place > edges[1, waiting]
        trial = left[waiting] + place - edges[0, waiting]
        trial = np.where(below, left[waiting] - depth / slopes[0, waiting], trial)
        trial = np.where(above, right[waiting] - depth / slopes[1, waiting], trial)
        log_envelope = np.where(below | above, -depth, 0.0)
        taken = _log_density(trial, steepness[waiting], power[waiting]) > log_envelope - slack
        offset[waiting[taken]] = trial[taken]
        waiting = waiting[~taken]
    log_standard = (offset + np.log(peak) - np.log(omega)).reshape(order.shape)
    return np.exp(np.where(order < 0, -log_standard, log_standard) + (np.log(b) - np.log(a)) / 2)


def _log_density(offset: Floats, steepness: Floats, power: Floats) -> Floats:
    """The log density of log x, at an offset from its mode and relative to the mode."""
    with np.errstate(over="ignore", invalid="ignore"):
        return -2 * steepness * np.sinh(offset / 2) ** 2 - power * (np.expm1(offset) - offset)
