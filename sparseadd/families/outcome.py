"""The outcome: its columns, its family and its scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from sparseadd.columns.checks import check_independent, check_varies
from sparseadd.columns.factors import Factor
from sparseadd.columns.names import fold, match
from sparseadd.families.base import Family
from sparseadd.families.binomial import Binomial
from sparseadd.families.cox import Cox
from sparseadd.families.gaussian import Gaussian
from sparseadd.families.matched import Matched
from sparseadd.families.negative_binomial import NegativeBinomial
from sparseadd.sampling.matched_sets import MatchedSets
from sparseadd.sampling.risk_sets import RiskSets
from sparseadd.storage.records import stored_as
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats, Integers

FAMILIES = {family.name: family for family in (Gaussian(), Binomial(), NegativeBinomial(), Cox())}
_MATCHED = Matched()
# Spellings that leave no doubt about which level is the event, which comes second.
_EVENT_CODINGS = [("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("control", "case")]


@stored_as("outcome")
@dataclass(frozen=True)
class Outcome:
    """The link is center + scale × (what is sampled) + offset. A flipped scale is negative."""

    names: list[str]
    family: str
    center: Floats
    scale: Floats
    offset: str | None = None
    levels: Factor | None = None  # of a binary outcome, with the event second
    time: str | None = None
    entry: str | None = None
    strata: str | None = None

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        names: list[str],
        family: str,
        flip: Sequence[str],
        offset: str | None,
        event: object,
        weights: Floats | None = None,
        **sets: str | None,
    ) -> Self:
        """Check that the outcome suits its family, and find its scale.

        `sets` names any time, entry and strata.
        """
        if FAMILIES[family].ratio is None:
            check_varies(table, names)
            complete = table[names].dropna().to_numpy()
            if len(complete) > len(names) > 1:
                check_independent(complete, names)
            signs = np.where(np.isin(names, flip), -1, 1)
            center, sd = table[names].mean().to_numpy(), table[names].std().to_numpy()
            if weights is not None:
                values = np.ma.masked_invalid(table[names].to_numpy())
                center = np.asarray(np.ma.average(values, 0, weights))
                sd = np.asarray(np.ma.average((values - center) ** 2, 0, weights)) ** 0.5
            return cls(names, family, center, sd * signs)
        known = np.zeros(len(table)) if offset is None else table[offset].to_numpy()
        if np.ptp(known) > 25:
            raise ValueError(
                f"The offset {offset!r} spans {np.ptp(known):.0f} units. It is added to the link, "
                "so for person-time give its logarithm."
            )
        levels = (
            _binary_levels(table[names[0]], event, family) if FAMILIES[family].labelled else None
        )
        outcome = cls(names, family, np.zeros(1), np.ones(1), offset, levels, **sets)
        y = outcome.observed(table)
        if not y.any():
            raise ValueError(f"Column {names[0]!r} is zero in every row used.")
        average = outcome.distribution.link(y.mean())
        center = average - known.max() - np.log(np.exp(known - known.max()).mean())
        return replace(outcome, center=np.array([center]))

    def sets(self, table: pd.DataFrame) -> tuple[RiskSets | MatchedSets | None, Integers | None]:
        """The sets within which rows are compared, if any, and each row's stratum."""
        if not self.distribution.in_sets:
            return None, None
        event, strata = self.observed(table)[0], np.zeros(len(table), np.intp)
        if self.strata is not None:
            strata = Factor.learn(table[self.strata]).codes(table[self.strata])
        if self.time is None:
            return MatchedSets.of(event, strata), strata
        time = table[self.time].to_numpy()
        entry = np.full(len(time), -np.inf) if self.entry is None else table[self.entry].to_numpy()
        return RiskSets.of(event, time, entry, strata), strata

    def observed(self, table: pd.DataFrame) -> Floats:
        """The outcomes in their own units, as (outcomes, rows). A binary one is 1 for the event."""
        if self.levels is not None:
            return self.levels.codes(table[self.names[0]])[None].astype(float)
        y = table[self.names].to_numpy().T
        self.distribution.check(y, self.names[0])
        return y

    def baseline(self, table: pd.DataFrame) -> Floats:
        """The part of the link that is not fitted, as (outcomes, rows)."""
        known = np.zeros(len(table)) if self.offset is None else table[self.offset].to_numpy()
        return self.center[:, None] + known

    @property
    def distribution(self) -> Family:
        matched = self.strata is not None and self.time is None
        return _MATCHED if matched else FAMILIES[self.family]

    @property
    def continuous(self) -> bool:
        """Whether effects are differences in the outcome's own units, and not ratios."""
        return self.distribution.ratio is None


def _binary_levels(column: pd.Series, event: object, family: str) -> Factor:
    name, levels = str(column.name), Factor.learn(column).levels
    if family == "cox" and len(levels) == 1:
        # Nobody need be censored.
        pair = next((pair for pair in _EVENT_CODINGS if fold(levels[0]) in pair), None)
        levels = levels if pair is None else pair
    if len(levels) != 2:
        raise ValueError(
            f'Column {name!r} must have two values for family="{family}", but has {len(levels)}: '
            f"{listed(levels)}."
        )
    if event is None:
        spellings = set(map(fold, levels))
        event = next((pair[1] for pair in _EVENT_CODINGS if set(pair) == spellings), None)
    if event is None:
        raise ValueError(
            f"Column {name!r} holds {listed(levels)}. Say which is the event, as in "
            f"event={levels[0]!r}, or code it 0 and 1."
        )
    chosen = match(event, levels, f"level of {name!r} called")  # type: ignore[arg-type]
    return Factor(name, levels if chosen == levels[1] else levels[::-1])
