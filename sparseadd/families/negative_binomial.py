"""Counts with variance μ + μ²/r, with the log link."""

import numpy as np
import pandas as pd
from scipy.special import expit, gammaln

from sparseadd.families.base import DrawsOf, Family
from sparseadd.families.binomial import softplus
from sparseadd.sampling.arrays import NEGATIVE_BINOMIAL
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats


class NegativeBinomial(Family):
    """A count y is like y successes in y + r trials, with log odds η − log r."""

    name = "negative_binomial"
    code = NEGATIVE_BINOMIAL
    ratio = "rate ratio"

    def check(self, values: Floats, name: str) -> None:
        if (odd := values[(values < 0) | (values != np.round(values))]).size:
            raise ValueError(
                f'Column {name!r} must hold counts for family="negative_binomial", but '
                f"has values such as {listed(odd[:3])}. For a rate, give the count as the "
                "outcome and the log of its denominator as the offset."
            )

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, link: Floats) -> Floats:
        return np.exp(link)

    def nuisance(self, draws_of: DrawsOf) -> Floats:
        return draws_of("dispersion")

    def simulate(self, rng: np.random.Generator, link: Floats, nuisance: Floats) -> Floats:
        frailty = rng.gamma(nuisance, 1 / nuisance, link.shape)
        return rng.poisson(np.exp(link) * frailty).astype(float)

    def log_density(self, y: Floats, link: Floats, nuisance: Floats) -> Floats:
        distinct, place = np.unique(y[0], return_inverse=True)
        ways = gammaln(distinct[:, None] + nuisance) - gammaln(nuisance)
        ways -= gammaln(distinct[:, None] + 1)
        log_odds = link[0] - np.log(nuisance)
        return ways[place] + y.T * log_odds - (y.T + nuisance) * softplus(log_odds)

    def starting_link(self, y: Floats) -> Floats:
        return np.log(y + min(y.mean(), 0.5))

    def linearize(self, y: Floats, eta: Floats, dispersion: float) -> tuple[Floats, Floats]:
        # The observed curvature, unlike the expected one, bounds a wild count's influence.
        share = expit(np.log(dispersion) - eta)
        curvature = (y + dispersion) * share * expit(eta - np.log(dispersion))
        return share * (y - np.exp(eta)), curvature

    def advice(self, outcome: pd.Series) -> str:
        return f" Check {outcome.name!r} for a wild count."
