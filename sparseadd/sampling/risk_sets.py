"""Cox's partial likelihood, with Efron's rule for ties.

The distinct times of events are numbered stratum by stratum, so each row is at risk for one run of
them. A sum over every risk set is then one pass over the rows and one cumulative sum.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from sparseadd.support.compiling import kernel
from sparseadd.support.types import Floats, Integers


class RiskSets(NamedTuple):
    """Row i is at risk at the event times first[i] ≤ k < last[i]. Its own event is the last."""

    first: Integers
    last: Integers
    events: Integers  # (K,) how many fall at each time
    time: Floats  # (K,)
    stratum: Integers  # (K,)
    sums: Floats  # (4, K + 1) room to work in

    @classmethod
    def of(cls, event: Floats, time: Floats, entry: Floats, strata: Integers) -> Self:
        """A row is at risk after its entry, up to its time. If they are equal, at that instant."""
        times = np.unique(time)
        span = len(times) + 1
        leaving = np.searchsorted(times, time)
        entering = np.minimum(np.searchsorted(times, entry, side="right"), leaving)
        keys, events = np.unique((strata * span + leaving)[event > 0], return_counts=True)
        first = np.searchsorted(keys, strata * span + entering)
        last = np.searchsorted(keys, strata * span + leaving, side="right")
        room = np.zeros((4, len(keys) + 1))
        return cls(first, last, events, times[keys % span], keys // span, room)

    @classmethod
    def none(cls) -> Self:
        return cls.of(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, np.intp))


@kernel
def partial_likelihood(
    sets: RiskSets, event: Floats, count: Floats, eta: Floats, slope: Floats
) -> float:
    """Return the log partial likelihood, and fill in its slope: the martingale residuals."""
    change, dying, hazard, spared = sets.sums[0], sets.sums[1], sets.sums[2], sets.sums[3]
    for k in range(len(change)):
        change[k] = dying[k] = hazard[k] = 0.0
    total = 0.0
    for i in range(len(event)):
        risk = slope[i] = count[i] * math.exp(eta[i])
        change[sets.last[i]] += risk
        change[sets.first[i]] -= risk
        if event[i] > 0:
            total += count[i] * eta[i]
            dying[sets.last[i]] += risk
            hazard[sets.last[i]] += count[i]
    at_risk = 0.0
    for k in range(len(sets.events), 0, -1):
        at_risk += change[k]
        tied = sets.events[k - 1]
        mean_count = hazard[k] / tied
        hazard[k] = spared[k] = 0.0
        # Efron: the tied events leave the risk set in equal fractions.
        for gone in range(tied):
            left = at_risk - gone / tied * dying[k]
            total -= mean_count * math.log(left)
            hazard[k] += mean_count / left
            spared[k] += mean_count / left * gone / tied
    for k in range(1, len(hazard)):
        hazard[k] += hazard[k - 1]
    for i in range(len(event)):
        exposed = hazard[sets.last[i]] - hazard[sets.first[i]] - event[i] * spared[sets.last[i]]
        slope[i] = count[i] * event[i] - slope[i] * exposed
    return total
