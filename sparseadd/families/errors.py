"""The distribution of errors that are skewed, heavy-tailed or unequal in spread."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from sparseadd.families.gaussian import normal_log_density
from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats


@stored_as("spread")
@dataclass(frozen=True)
class Spread:
    """The errors' SD relative to σ. Its log is linear in the design's columns, within bounds."""

    coefficients: Floats  # (outcome, column)
    bounds: Floats  # (2, outcome, 1)

    def of(self, linear: Floats) -> Floats:
        """From the coefficients times the columns, as (outcome, row)."""
        return np.exp(linear.clip(*self.bounds))


@stored_as("errors")
@dataclass(frozen=True)
class Errors:
    """An error is σ s(x) ε, where γ + δ asinh((ε − ξ)/λ) is standard normal: Johnson's S_U.

    The normal variables of several outcomes have the residual correlation.
    """

    spread: Spread
    shape: Floats  # (4, outcome, 1, 1): γ, δ, ξ and λ

    def from_normal(self, normal: Floats, sigma: Floats, spread: Floats) -> Floats:
        """Errors from standard normal values of (outcome, row, draw)."""
        gamma, delta, xi, width = self.shape
        return (xi + width * np.sinh((normal - gamma) / delta)) * _sd(sigma, spread)

    def log_density(self, residuals: Floats, covariance: Floats, spread: Floats) -> Floats:
        """Of all the outcomes in each row, as (row, draw)."""
        gamma, delta, xi, width = self.shape
        sigma = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
        sd = _sd(sigma, spread)
        inner = (residuals / sd - xi) / width
        jacobian = np.nansum(np.log(delta / (width * sd * np.sqrt(1 + inner**2))), axis=0)
        correlation = covariance / (sigma[:, :, None] * sigma[:, None])
        return normal_log_density(gamma + delta * np.arcsinh(inner), correlation) + jacobian


def _sd(sigma: Floats, spread: Floats) -> Floats:
    return sigma.T[:, None] * spread[..., None]


def johnson_shape(standardised: Floats) -> Floats:
    """The γ, δ, ξ and λ whose quantiles match best. Unlike a likelihood, this bears ties."""
    scores = np.linspace(-2.6, 2.6, 53)
    quantiles = np.quantile(standardised, ndtr(scores))
    xi = np.quantile(
        standardised, [0.001, 0.01, 0.03, *np.linspace(0.1, 0.9, 17), 0.97, 0.99, 0.999]
    )
    xi = np.r_[xi[0] - [3, 1, 0.3], xi, xi[-1] + [0.3, 1, 3]][:, None, None]
    width = np.geomspace(0.03, 30, 19)[:, None]
    bent = np.arcsinh((quantiles - xi) / width)
    centred = bent - bent.mean(axis=-1, keepdims=True)
    correlation = centred @ scores / np.linalg.norm(centred, axis=-1)
    a, b = np.unravel_index(correlation.argmax(), correlation.shape)
    delta = (scores @ scores) / (centred[a, b] @ scores)
    return np.array([-delta * bent[a, b].mean(), delta, xi[a].item(), width[b].item()])
