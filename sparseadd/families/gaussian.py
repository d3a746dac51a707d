"""Continuous outcomes, one or several."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from sparseadd.families.base import DrawsOf, Family
from sparseadd.sampling.arrays import GAUSSIAN
from sparseadd.sampling.regression import Regression
from sparseadd.support.types import Floats, Integers


class Gaussian(Family):
    """The nuisance parameter is the residual covariance."""

    name = "gaussian"
    code = GAUSSIAN

    def nuisance(self, draws_of: DrawsOf) -> Floats:
        sigma = draws_of("sigma")
        correlation = draws_of("correlation") if sigma.shape[1] > 1 else 1.0
        return sigma[:, :, None] * sigma[:, None] * correlation

    def simulate(self, rng: np.random.Generator, link: Floats, nuisance: Floats) -> Floats:
        noise = np.linalg.cholesky(nuisance) @ rng.standard_normal(np.roll(link.shape, 1))
        return link + np.moveaxis(noise, 0, -1)

    def log_density(self, y: Floats, link: Floats, nuisance: Floats) -> Floats:
        return normal_log_density(y[..., None] - link, nuisance)

    def given_the_rest(
        self, data: Regression, eta: Floats, rows: Integers, nuisance: Floats, rng: Generator
    ) -> tuple[Integers, Callable[[Floats], Floats]]:
        y, inverse = data.y[:, rows], np.linalg.inv(nuisance[0])
        precision = 1.0 if data.precision is None else data.precision[rows]
        return rows, lambda link: -precision * ((y - link) * (inverse @ (y - link))).sum(axis=0) / 2


def normal_log_density(residuals: Floats, covariance: Floats) -> Floats:
    """For residuals of (outcome, row, draw), jointly over those in a row that are not NaN."""
    out = np.empty(residuals.shape[1:])
    patterns, pattern_of = np.unique(~np.isnan(residuals[..., 0].T), axis=0, return_inverse=True)
    for k, seen in enumerate(patterns):
        rows = np.flatnonzero(pattern_of == k) if len(patterns) > 1 else slice(None)
        root = np.linalg.cholesky(covariance[:, seen][:, :, seen]).transpose(1, 2, 0).copy()
        scores = [residuals[b, rows] for b in np.flatnonzero(seen)]
        total = np.log(np.sqrt(2 * np.pi) * root.diagonal()).sum(axis=1)
        # Forward substitution, with the draws innermost.
        for a in range(len(scores)):
            for b in range(a):
                scores[a] = scores[a] - root[a, b] * scores[b]
            scores[a] = scores[a] / root[a, a]
            total = total + scores[a] ** 2 / 2
        out[rows] = -total
    return out
