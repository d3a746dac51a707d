"""Yes-or-no outcomes within matched sets: conditional logistic regression."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sparseadd.families.binomial import Binomial, softplus
from sparseadd.sampling.arrays import MATCHED
from sparseadd.sampling.matched_sets import MatchedSets, conditional_likelihood_from_python
from sparseadd.sampling.regression import Expansion, Regression, WithinGroups, sums_by
from sparseadd.support.types import Floats, Integers


@dataclass(frozen=True)
class _WithinSets(WithinGroups):
    def scores(self, columns: Floats) -> Floats:
        """A set is one observation, so its first member holds the score of all."""
        scores, first = np.zeros(columns.shape), np.unique(self.group, return_index=True)[1]
        scores[:, first] = sums_by(self.group, columns, self.slope)
        return scores


class Matched(Binomial):
    """Each set's own intercept is conditioned away, so the "mean" is the relative odds."""

    code = MATCHED
    in_sets = True

    def link(self, mean: Floats) -> Floats:
        return 0 * mean

    def mean(self, link: Floats) -> Floats:
        return np.exp(link)

    def starting_link(self, y: Floats) -> Floats:
        return np.zeros(len(y))

    def expand(self, data: Regression, eta: Floats, dispersion: float) -> Expansion:
        """The curvature is exact for one case or one control, and else Hájek's approximation."""
        assert isinstance(data.sets, MatchedSets)
        assert data.strata is not None
        slope = np.mean([_evaluate(data, draw)[1] for draw in eta], axis=0)
        chance = data.y[0] - slope / data.count
        size, cases = np.diff(data.sets.bounds)[data.strata], data.sets.cases[data.strata]
        general = chance * (1 - chance) * size / np.maximum(size - 1, 1)
        weight = np.select([cases == 1, cases == size - 1], [chance, 1 - chance], general)
        return _WithinSets(slope, data.count * weight.clip(1e-9), data.strata)

    def log_likelihood(self, data: Regression, eta: Floats, dispersion: Floats) -> Floats:
        return np.array([_evaluate(data, draw)[0] for draw in eta])

    def given_the_rest(
        self, data: Regression, eta: Floats, rows: Integers, nuisance: Floats, rng: Generator
    ) -> tuple[Integers, Callable[[Floats], Floats]]:
        """Given its set's other members a row is binary, so one row of each set can change."""
        assert data.strata is not None
        rows = rng.permutation(rows)
        rows = rows[np.unique(data.strata[rows], return_index=True)[1]]
        case = data.y[0, rows]
        chance = (case - (_evaluate(data, eta[0])[1] / data.count)[rows]).clip(1e-15, 1 - 1e-15)
        offset = np.log(chance / (1 - chance)) - eta[0, rows]
        return rows, lambda link: -softplus((1 - 2 * case) * (link[0] + offset))


def _evaluate(data: Regression, eta: Floats) -> tuple[float, Floats]:
    assert isinstance(data.sets, MatchedSets)
    return conditional(data.sets, data.y[0], data.count, eta)


def conditional(
    sets: MatchedSets, case: Floats, count: Floats, eta: Floats
) -> tuple[float, Floats]:
    """The conditional log likelihood at one draw of η, and its slope."""
    # Chains on other threads share the sets, and so must not share their room.
    sets = sets._replace(before=sets.before.copy(), after=sets.after.copy())
    slope = np.empty(len(eta))
    total = conditional_likelihood_from_python(sets, case.copy(), count, eta.astype(float), slope)
    return total, slope
