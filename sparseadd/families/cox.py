"""Times to an event, by Cox's partial likelihood. The NumPy twin of `sampling.risk_sets`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from sparseadd.families.base import Family
from sparseadd.families.binomial import Binomial
from sparseadd.sampling.arrays import COX
from sparseadd.sampling.regression import Expansion, Regression, sums_by
from sparseadd.sampling.risk_sets import RiskSets
from sparseadd.support.types import Floats, Integers


class Hazards:
    """Efron's denominators at some draws of η, (draw, row): one for each event, in order."""

    def __init__(self, sets: RiskSets, event: Floats, count: Floats, eta: Floats) -> None:
        self.sets, self.event, self.count = sets, event, count
        self.time_of = np.repeat(np.arange(len(sets.events)), sets.events)
        rank = np.arange(len(self.time_of)) - (np.cumsum(sets.events) - sets.events)[self.time_of]
        self.gone = rank / sets.events[self.time_of]  # the share of its ties that left before it
        self.mean_count = (self._by_exit(event * count[None])[0, 1:] / sets.events)[self.time_of]
        self.risk = count * np.exp(eta, dtype=float)
        self.denominators = np.maximum(self.totals(self.risk), 1e-300)
        self.increments = self.mean_count / self.denominators

    def totals(self, values: Floats) -> Floats:
        """The sum of (..., row) over each event's risk set, as (..., event)."""
        size = len(self.sets.events) + 1
        change = self._by_exit(values) - sums_by(self.sets.first, values, size=size)
        at_risk = np.cumsum(change[:, :0:-1], axis=1)[:, ::-1]
        dying = self._by_exit(values, self.event)[:, 1:]
        return at_risk[:, self.time_of] - self.gone * dying[:, self.time_of]

    def accumulated(self, increments: Floats) -> Floats:
        """The sum of (..., event) over the events at which each row is at risk, as (..., row)."""
        cumulative = np.cumsum(self.by_time(increments), axis=1)
        spared = self.by_time(increments * self.gone)[:, self.sets.last] * self.event
        return cumulative[:, self.sets.last] - cumulative[:, self.sets.first] - spared

    def by_time(self, values: Floats) -> Floats:
        """Sums of (..., event) over ties, after a leading zero."""
        return sums_by(self.time_of + 1, values, size=len(self.sets.events) + 1)

    def means(self, columns: Floats) -> Floats:
        """Each column's mean over each event's risk set, at the first draw."""
        return self.totals(columns * self.risk[0]) / self.denominators[0]

    def schoenfeld(self, columns: Floats, means: Floats) -> Floats:
        """Each row's columns less their `means` at its event, or zero if it had none."""
        expected = self.by_time(means / self.sets.events[self.time_of])[:, self.sets.last]
        return (columns - expected) * self.event * self.count

    def _by_exit(self, values: Floats, weight: Floats | None = None) -> Floats:
        return sums_by(self.sets.last, values, weight, len(self.sets.events) + 1)


@dataclass(frozen=True)
class _CoxExpansion(Expansion):
    hazards: Hazards

    def absorbed(self, columns: Floats) -> Floats:
        return self.hazards.means(columns) * np.sqrt(self.hazards.mean_count)

    def scores(self, columns: Floats) -> Floats:
        hazards, means = self.hazards, self.hazards.means(columns)
        expected = hazards.risk * hazards.accumulated(means * hazards.increments)
        return hazards.schoenfeld(columns, means) - columns * self.weight + expected


class Cox(Family):
    """The outcome is whether the event happened. The "mean" is the relative hazard."""

    name = "cox"
    code = COX
    ratio = "hazard ratio"
    labelled = True
    quantity = "risk of"
    in_sets = True

    def link(self, mean: Floats) -> Floats:
        return 0 * mean

    def mean(self, link: Floats) -> Floats:
        return np.exp(link)

    def starting_link(self, y: Floats) -> Floats:
        return np.zeros(len(y))

    def expand(self, data: Regression, eta: Floats, dispersion: float) -> Expansion:
        each = hazards_of(data, eta)
        expected = (each.risk * each.accumulated(each.increments)).mean(axis=0)
        # The weights and what is absorbed must come from one η, or their difference has no sign.
        centre = hazards_of(data, eta.mean(axis=0, keepdims=True))
        weight = (centre.risk * centre.accumulated(centre.increments))[0].clip(1e-9)
        return _CoxExpansion(data.count * data.y[0] - expected, weight, centre)

    def log_likelihood(self, data: Regression, eta: Floats, dispersion: Floats) -> Floats:
        hazards = hazards_of(data, eta)
        return eta @ (data.count * data.y[0]) - np.log(hazards.denominators) @ hazards.mean_count

    def given_the_rest(
        self, data: Regression, eta: Floats, rows: Integers, nuisance: Floats, rng: Generator
    ) -> tuple[Integers, Callable[[Floats], Floats]]:
        """Given a gamma draw of each increment of the baseline hazard, the rows are Poisson."""
        hazards = hazards_of(data, eta)
        increments = rng.standard_gamma(hazards.mean_count) / hazards.denominators
        exposed, event = hazards.accumulated(increments)[0, rows], data.y[0, rows]
        return rows, lambda link: event * link[0] - exposed * np.exp(link[0])

    def advice(self, outcome: pd.Series) -> str:
        return Binomial().advice(outcome)


def hazards_of(data: Regression, eta: Floats) -> Hazards:
    assert isinstance(data.sets, RiskSets)
    return Hazards(data.sets, data.y[0], data.count, eta)
