"""The exact conditional likelihood of matched sets, given each set's number of cases."""

import math
from typing import NamedTuple, Self

import numpy as np

from sparseadd.support.compiling import entry_point, kernel
from sparseadd.support.types import Floats, Integers


class MatchedSets(NamedTuple):
    """Set s has the rows members[bounds[s] : bounds[s + 1]]."""

    members: Integers
    bounds: Integers
    cases: Integers
    before: Floats  # (largest set + 1, most cases + 1) this and the next are room to work in
    after: Floats  # (most cases + 1,)

    @classmethod
    def of(cls, case: Floats, strata: Integers) -> Self:
        sizes, cases = np.bincount(strata), np.bincount(strata, case).astype(np.intp)
        before = np.zeros((sizes.max(initial=0) + 1, cases.max(initial=0) + 1))
        members = np.argsort(strata, kind="stable")
        return cls(members, np.r_[0, np.cumsum(sizes)], cases, before, before[0].copy())

    @classmethod
    def none(cls) -> Self:
        return cls.of(np.zeros(0), np.zeros(0, np.intp))


def _conditional_likelihood(
    sets: MatchedSets, case: Floats, count: Floats, eta: Floats, slope: Floats
) -> float:
    """Return the log likelihood, and fill in its slope. A set's members share one `count`.

    before[j, k] sums the odds of every way to place k cases among a set's first j members, and
    after[k] among the members beyond the one in hand.
    """
    before, after, total = sets.before, sets.after, 0.0
    for s in range(len(sets.cases)):
        rows, cases = sets.members[sets.bounds[s] : sets.bounds[s + 1]], sets.cases[s]
        centre = 0.0
        for i in rows:
            centre += eta[i] / len(rows)
        for k in range(cases + 1):
            before[0, k] = after[k] = k == 0
        for j in range(len(rows)):
            i = rows[j]
            odds = slope[i] = math.exp(eta[i] - centre)
            total += count[i] * case[i] * (eta[i] - centre)
            before[j + 1, 0] = 1.0
            for k in range(1, cases + 1):
                before[j + 1, k] = before[j, k] + odds * before[j, k - 1]
        ways = before[len(rows), cases]
        for j in range(len(rows) - 1, -1, -1):
            i = rows[j]
            odds, without = slope[i], 0.0
            for k in range(cases):
                without += before[j, k] * after[cases - 1 - k]
            slope[i] = count[i] * (case[i] - odds * without / ways)
            for k in range(cases, 0, -1):
                after[k] += odds * after[k - 1]
        if len(rows):
            total -= count[rows[0]] * math.log(ways)
    return total


conditional_likelihood = kernel(_conditional_likelihood)
conditional_likelihood_from_python = entry_point(_conditional_likelihood)
