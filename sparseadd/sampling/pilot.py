"""A short chain, whose rough answer shapes the run that counts."""

from typing import NamedTuple

import numpy as np

from sparseadd.sampling.arrays import Problem, Trace
from sparseadd.sampling.blocks import Projection
from sparseadd.sampling.collapsed import CollapsedChain
from sparseadd.sampling.draws import Draws
from sparseadd.sampling.regression import Regression
from sparseadd.support.types import Floats


class Estimate(NamedTuple):
    """Some draws, on the standardised scale, with the chains end to end."""

    coefficients: Floats  # (draw, outcome, column)
    covariance: Floats  # (draw, outcome, outcome) of the noise; one where it is not Gaussian
    dispersion: Floats  # (draw,)
    intercepts: np.ndarray  # (draw, group)
    group_variance: Floats  # (draw,)

    @classmethod
    def read(cls, reader: Draws) -> "Estimate":
        """This uses the reader's trace up."""
        trace, sigma = reader.trace, reader.noise_root[..., 0, 0]
        intercepts = trace.intercept
        intercepts *= sigma[..., None].astype(np.float32)
        parts: list[np.ndarray] = [reader.take_coefficients(), reader.covariance()]
        parts += [trace.dispersion, intercepts, trace.group_variance * sigma**2]
        return cls(*(part.reshape(sigma.size, *part.shape[2:]) for part in parts))

    def link(self, regression: Regression, matrix: Floats | None = None) -> Floats:
        """The link's mean at each row, as (outcome, row). `matrix` is the design, if at hand."""
        mean = self.coefficients.mean(axis=0, dtype=float)
        link = regression.offset + (regression.fitted(mean) if matrix is None else mean @ matrix)
        if regression.group is not None:
            link += self.intercepts.mean(axis=0)[regression.group]
        return link


def run(
    regression: Regression,
    prepared: tuple[Problem, Projection],
    rng: np.random.Generator,
    draws: int = 30,
) -> Estimate:
    """The draws of one chain, after as many sweeps of warm-up."""
    problem, projection = prepared
    chain, trace = CollapsedChain(problem, rng), Trace.empty(problem, 1, draws)
    own = Trace(*(values[0] for values in trace))
    chain.run(own, 0, 1, draws)
    chain.run(own, 0, draws, 1)
    return Estimate.read(Draws(regression, problem, projection, trace))
