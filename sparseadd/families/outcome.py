"""The outcome: its columns, its family and its scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sparseadd.columns.checks import check_independent, check_varies
from sparseadd.columns.factors import Factor
from sparseadd.columns.names import fold, match
from sparseadd.families.base import Family
from sparseadd.families.binomial import Binomial
from sparseadd.families.gaussian import Gaussian
from sparseadd.families.negative_binomial import NegativeBinomial
from sparseadd.storage.records import stored_as
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats

FAMILIES = {family.name: family for family in (Gaussian(), Binomial(), NegativeBinomial())}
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

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        names: list[str],
        family: str,
        flip: Sequence[str],
        offset: str | None,
        event: object,
    ) -> Self:
        """Check that the outcome suits its family, and find its scale."""
        if FAMILIES[family].ratio is None:
            check_varies(table, names)
            complete = table[names].dropna().to_numpy()
            if len(complete) > len(names) > 1:
                check_independent(complete, names)
            signs = np.where(np.isin(names, flip), -1, 1)
            return cls(
                names, family, table[names].mean().to_numpy(), table[names].std().to_numpy() * signs
            )
        known = np.zeros(len(table)) if offset is None else table[offset].to_numpy()
        if np.ptp(known) > 25:
            raise ValueError(
                f"The offset {offset!r} spans {np.ptp(known):.0f} units. It is added to the link, "
                "so for person-time give its logarithm."
            )
        levels = _binary_levels(table[names[0]], event) if FAMILIES[family].labelled else None
        y = cls(names, family, np.zeros(1), np.ones(1), offset, levels).observed(table)
        if not y.any():
            raise ValueError(f"Column {names[0]!r} is zero in every row used.")
        average = FAMILIES[family].link(y.mean())
        center = average - known.max() - np.log(np.exp(known - known.max()).mean())
        return cls(names, family, np.array([center]), np.ones(1), offset, levels)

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
        return FAMILIES[self.family]

    @property
    def continuous(self) -> bool:
        """Whether effects are differences in the outcome's own units, and not ratios."""
        return self.distribution.ratio is None


def _binary_levels(column: pd.Series, event: object) -> Factor:
    name, levels = str(column.name), Factor.learn(column).levels
    if len(levels) != 2:
        raise ValueError(
            f'Column {name!r} must have two values for family="binomial", but has {len(levels)}: '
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
