"""The peak of a growth curve's velocity: when it comes, and how high it is."""

from typing import NamedTuple

import numpy as np

from sparseadd.penalized.growth.design import GrowthCurve
from sparseadd.penalized.growth.fitting import GrowthUncertainty
from sparseadd.support.types import Floats

GRID, DRAWS = 2001, 2000
# A peak counts if the velocity falls on both sides of it by this many standard errors.
CLEAR = 3


class Spurt(NamedTuple):
    """The times from the trough before a peak of the shape's velocity to the trough after it."""

    times: Floats
    slopes: Floats  # of the basis at those times
    direction: float  # −1 for a shape that falls, whose peak is its steepest descent

    def peaks(self, shapes: Floats) -> tuple[Floats, Floats]:
        """The time and the velocity at the peak, for each row of shape coefficients."""
        velocities = shapes @ self.slopes.T
        best = (self.direction * velocities).argmax(axis=1)
        return self.times[best], velocities[np.arange(len(best)), best]


def find_spurt(curve: GrowthCurve, coefficients: Floats, covariance: Floats) -> Spurt | None:
    """The most prominent clear peak inside the observed times, if there is one.

    The highest velocity would not do: children grow fastest at birth, long before their spurt.
    """
    from scipy.signal import find_peaks

    size = len(curve.spline.mixing)
    shape = coefficients[:size]
    times = curve.spline.powers.grid(GRID)
    values, slopes, _ = curve.spline.columns(times)
    direction = 1.0 if (values[-1] - values[0]) @ shape >= 0 else -1.0
    velocity = direction * slopes @ shape
    tops, found = find_peaks(velocity, prominence=0)
    for k in np.argsort(-found["prominences"]):
        troughs = [found["left_bases"][k], found["right_bases"][k]]
        falls = slopes[tops[k]] - slopes[troughs]
        se = np.sqrt(np.vecdot(falls @ covariance[:size, :size], falls))
        if (direction * falls @ shape > CLEAR * se).all():
            between = slice(troughs[0], troughs[1] + 1)
            return Spurt(times[between], slopes[between], direction)
    return None


class PeakDraws:
    """Peaks under the normal posterior of the linearised model. The first is the estimate's."""

    def __init__(
        self, curve: GrowthCurve, spurt: Spurt, shape: Floats, uncertainty: GrowthUncertainty
    ) -> None:
        self.curve = curve
        self.uncertainty = uncertainty
        size = len(shape)
        normals = np.random.default_rng(0).normal(size=(DRAWS + 1, size + len(curve.parameters)))
        normals[0] = 0
        self.of_shape, self.of_subject = np.hsplit(normals, [size])
        self.root = np.linalg.cholesky(uncertainty.coefficients[:size, :size])
        if uncertainty.shrinkage is not None:
            # Smoothing flattens a peak. Intervals centred on the estimate would lean with it.
            self.of_shape[1:] += np.linalg.solve(self.root, uncertainty.shrinkage)
        self.time, self.velocity = spurt.peaks(shape + self.of_shape @ self.root.T)

    def common(self) -> Floats:
        """Draws of the shape's peak, as (draw, time and velocity) in the user's units."""
        return np.column_stack([self.time, self.curve.unit * self.velocity])

    def own(self, subject: int, theta: Floats) -> Floats:
        """The same for one subject, whose parameters are drawn given each draw of the shape."""
        link = np.linalg.solve(self.root, self.uncertainty.shared[subject].T)
        variances, axes = np.linalg.eigh(self.uncertainty.own[subject] - link.T @ link)
        rest = self.of_subject @ (axes * np.sqrt(np.maximum(variances, 0))).T
        curve = self.curve
        _, log_scale, log_rate, time_shift = curve.complete(theta + self.of_shape @ link + rest)
        elapsed = self.time - curve.origin - time_shift * curve.spline.powers.scale
        time = curve.origin + np.exp(-log_rate) * elapsed
        return np.column_stack([time, curve.unit * np.exp(log_scale + log_rate) * self.velocity])
