"""A synthetic feeding experiment on nestlings, with a known truth."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd.columns.names import match
from sparseadd.support.arguments import check_count
from sparseadd.support.types import Floats

LAST_AGE = 14
# For shift (mm), log scale and log rate.
NAMES = ["shift", "log_scale", "log_rate"]
BIRD_SD = (0.4, 0.05, 0.06)
NEST_SD = (0.3, 0.04, 0.05)
SEASON = (0.0, -0.03, -0.04)


@dataclass(frozen=True, eq=False)
class NestlingStudy:
    """Synthetic measurements, and the truth behind them.

    Attributes
    ----------
    data
        One row a visit: nest, bird, diet, hatch_day, age (days) and tarsus (mm).
    subjects
        Each bird's true shift, log_scale and log_rate.
    truth
        For each parameter: the diet's `effect`, the coefficient of the squared hatch day
        (`season`), and the SDs among the birds of a nest (`bird_sd`) and among nests (`nest_sd`).

    Examples
    --------
    >>> sa.simulate_nestlings().truth["effect"].tolist()
    [0.0, 0.05, 0.08]
    """

    data: pd.DataFrame
    subjects: pd.DataFrame
    truth: pd.DataFrame

    @staticmethod
    def shape(age: ArrayLike) -> Floats:
        """The true common shape: a logistic curve that levels off at 20 mm.

        Examples
        --------
        >>> float(sa.simulate_nestlings().shape(5.0))
        12.0
        """
        return 4 + 16 / (1 + np.exp(-0.5 * (np.asarray(age, dtype=float) - 5)))


def simulate_nestlings(
    nests: int = 40,
    *,
    visits: tuple[int, int] = (2, 8),
    effects: Mapping[str, float] | None = None,
    season: float = 1.0,
    noise: float = 0.3,
    seed: int | np.random.Generator | None = 0,
) -> NestlingStudy:
    """Draw a synthetic study from Altman's models (1) and (2), with nest effects.

    A nest holds three to five birds, which share a hatch day, a diet and the days of their visits.
    Half of the nests get the supplement. The design follows the paper; the numbers are ours.

    Parameters
    ----------
    nests
        The number of nests.
    visits
        The fewest and the most visits to a nest, on days drawn from ages 1 to 14. The paper's two
        studies had (2, 8) and (3, 4).
    effects
        What the supplement adds to "shift", "log_scale" and "log_rate". By default 0.05 to the
        log scale and 0.08 to the log rate; `{}` gives no effect.
    season
        The strength of the quadratic effect of hatch day, by which birds that hatch in mid-season
        are larger and grow faster. Zero removes it.
    noise
        The SD of the measurement error, in mm.
    seed
        A seed or a random generator.

    Examples
    --------
    >>> study = sa.simulate_nestlings()
    >>> list(study.data.columns)
    ['nest', 'bird', 'diet', 'hatch_day', 'age', 'tarsus']
    """
    check_count("nests", nests, least=2)
    if not 1 <= visits[0] <= visits[1] <= LAST_AGE:
        raise ValueError(f"visits must be (fewest, most), from 1 to {LAST_AGE}, not {visits!r}.")
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame({"effect": 0.0, "bird_sd": BIRD_SD, "nest_sd": NEST_SD}, index=NAMES)
    truth["season"] = season * np.array(SEASON) / 10**2
    for name, size in (
        {"log_scale": 0.05, "log_rate": 0.08} if effects is None else effects
    ).items():
        truth.loc[match(name, NAMES, "parameter"), "effect"] = size

    nest = np.repeat(np.arange(nests), rng.integers(3, 6, nests))
    fed = rng.permutation(np.arange(nests) % 2)[nest]
    hatch_day = rng.integers(135, 166, nests)[nest]
    design = np.column_stack([fed, (hatch_day - 150) ** 2])
    theta = (design - design.mean(axis=0)) @ truth[["effect", "season"]].to_numpy().T
    theta += rng.normal(0, NEST_SD, (nests, 3))[nest] + rng.normal(0, BIRD_SD, theta.shape)

    order = rng.permuted(np.tile(np.arange(LAST_AGE), (nests, 1)), axis=1)
    visited = order < rng.integers(visits[0], visits[1] + 1, (nests, 1))
    bird, day = np.nonzero(visited[nest])
    age = day + 1.0
    shift, log_scale, log_rate = theta[bird].T
    tarsus = shift + np.exp(log_scale) * NestlingStudy.shape(np.exp(log_rate) * age)
    data = pd.DataFrame(
        {
            "nest": nest[bird] + 1,
            "bird": bird + 1,
            "diet": np.where(fed[bird], "supplement", "control"),
            "hatch_day": hatch_day[bird],
            "age": age,
            "tarsus": tarsus + rng.normal(0, noise, len(bird)),
        }
    )
    birds = pd.Index(np.arange(len(nest)) + 1, name="bird")
    return NestlingStudy(data, pd.DataFrame(theta, birds, NAMES), truth)
