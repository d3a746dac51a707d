"""The problems that are timed: the four curves of Wei et al., with each kind of outcome."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import sparseadd as sa
from sparseadd.support.types import Floats


class Size(NamedTuple):
    n: int
    p: int
    outcomes: int = 1
    interactions: bool = False
    family: str = "gaussian"
    groups: int = 0


class Case(NamedTuple):
    """The table, the arguments of its model, and the true linear predictor at some new rows."""

    size: Size
    data: pd.DataFrame
    arguments: dict[str, Any]
    test: pd.DataFrame
    truth: Floats

    def analyse(self) -> sa.SparseAdditiveFit:
        fit = sa.SparseAdditive(**self.arguments).fit()
        fit.summary()
        return fit


def case(size: Size) -> Case:
    """Outcomes that are not Gaussian have curves of half the height. Events are a minority."""
    synthetic, rng = sa.simulate.MainEffects(size.n, size.p, "uniform")(2), np.random.default_rng(2)
    data, height = synthetic.data, 1 if size.family == "gaussian" else 0.5
    link = height * sum(curve(data[name]) for name, curve in synthetic.components.items())
    if size.groups:
        data["id"] = np.arange(size.n) % size.groups
        link += rng.normal(size=size.groups)[data["id"]]
    death, censoring = rng.exponential(np.exp(-link)), rng.uniform(0, 0.5, size.n)
    data["time"] = np.minimum(death, censoring)
    outcomes = [f"y{k}" for k in range(size.outcomes)]
    for name in outcomes:
        data[name] = {
            "gaussian": lambda: rng.normal(link, 1.5**0.5),
            "binomial": lambda: rng.random(size.n) < expit(link - 1.3),
            "negative_binomial": lambda: rng.poisson(np.exp(link) * rng.gamma(2, 0.5, size.n)),
            "cox": lambda: death < censoring,
        }[size.family]()
    arguments = {
        "data": data,
        "outcome": outcomes,
        "exposures": synthetic.exposures,
        "interactions": size.interactions,
        "family": size.family,
        "group": "id" if size.groups else None,
        "time": "time" if size.family == "cox" else None,
    }
    return Case(size, data, arguments, synthetic.test, height * synthetic.truth)
