"""What a family must say about its outcome."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from sparseadd.sampling.regression import Expansion, Regression
from sparseadd.support.types import Floats, Integers

# Gives the draws of a variable of the posterior, with the chains end to end.
DrawsOf = Callable[[str], NDArray[Any]]


class Family:
    """A kind of outcome. Links have the axes (outcome, row, draw), and outcomes (outcome, row)."""

    name: ClassVar[str]
    code: ClassVar[int]  # its likelihood in the sampler
    ratio: ClassVar[str | None] = None  # what the exponential of an effect is called
    labelled: ClassVar[bool] = False  # whether the outcome is one of two labels
    quantity: ClassVar[str] = "mean"  # what the outcome's mean is called
    in_sets: ClassVar[bool] = False  # whether rows are compared within sets, and have no density

    def check(self, values: Floats, name: str) -> None:
        """Refuse values that the outcome cannot take."""

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, link: Floats) -> Floats:
        return link

    def nuisance(self, draws_of: DrawsOf) -> Floats:
        """Each draw's parameters beyond the link, as `simulate` and `log_density` take them."""
        return np.ones(len(draws_of("size")))

    def simulate(self, rng: np.random.Generator, link: Floats, nuisance: Floats) -> Floats:
        raise NotImplementedError

    def log_density(self, y: Floats, link: Floats, nuisance: Floats) -> Floats:
        """Of all the outcomes in each row, as (row, draw)."""
        raise NotImplementedError

    def starting_link(self, y: Floats) -> Floats:
        """A link near the data, from which the search for the posterior's bulk starts."""
        return y

    def linearize(self, y: Floats, eta: Floats, dispersion: float) -> tuple[Floats, Floats]:
        """The slope of each row's log likelihood in η, and minus its second derivative."""
        return y - eta, np.ones(eta.shape)

    def expand(self, data: Regression, eta: Floats, dispersion: float) -> Expansion:
        """The log likelihood to second order, averaged over the draws of η, (draw, row)."""
        slope, curvature = self.linearize(data.y[0], eta, dispersion)
        return Expansion(slope.mean(axis=0) * data.count, curvature.mean(axis=0) * data.count)

    def log_likelihood(self, data: Regression, eta: Floats, dispersion: Floats) -> Floats:
        """The total for each draw of η, (draw, row)."""
        return data.count @ self.log_density(data.y, eta.T[None], dispersion)

    def given_the_rest(
        self, data: Regression, eta: Floats, rows: Integers, nuisance: Floats, rng: Generator
    ) -> tuple[Integers, Callable[[Floats], Floats]]:
        """Those of `rows` whose η can change at once, and their log likelihoods given it.

        Here η is one draw, as (outcome, row).
        """
        return rows, lambda link: self.log_density(data.y[:, rows], link[..., None], nuisance)[:, 0]

    def advice(self, outcome: pd.Series) -> str:
        """The usual reasons why chains fail to converge."""
        return ""
