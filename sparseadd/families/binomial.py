"""Yes-or-no outcomes, with the logit link."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from sparseadd.families.base import Family
from sparseadd.sampling.arrays import BINOMIAL
from sparseadd.support.types import Floats


class Binomial(Family):
    name = "binomial"
    code = BINOMIAL
    ratio = "odds ratio"
    labelled = True
    quantity = "risk of"

    def link(self, mean: Floats) -> Floats:
        return logit(mean)

    def mean(self, link: Floats) -> Floats:
        return expit(link)

    def simulate(self, rng: np.random.Generator, link: Floats, nuisance: Floats) -> Floats:
        return (rng.random(link.shape) < expit(link)).astype(float)

    def log_density(self, y: Floats, link: Floats, nuisance: Floats) -> Floats:
        return -softplus((1 - 2 * y.T).astype(np.float32) * link[0])

    def starting_link(self, y: Floats) -> Floats:
        return logit((y + y.mean()) / 2)

    def linearize(self, y: Floats, eta: Floats, dispersion: float) -> tuple[Floats, Floats]:
        chance = expit(eta)
        return y - chance, chance * (1 - chance)

    def advice(self, outcome: pd.Series) -> str:
        return (
            f" The usual causes are a rare outcome ({outcome.name!r} has {outcome.sum():.0f} "
            f"events in {len(outcome)} rows) and separation, as by a category with no events."
        )


def softplus(x: NDArray[Any]) -> NDArray[Any]:
    """log(1 + eˣ). NumPy vectorises log but not log1p, so the rounding of 1 + eˣ is undone here."""
    small = np.exp(-np.abs(x))
    rounded = 1 + small
    small -= rounded - 1
    small /= rounded
    small += np.log(rounded, out=rounded)
    small += np.maximum(x, 0, out=rounded)
    return small
