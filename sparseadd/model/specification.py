"""What the user asked for, checked against the table and against what the samplers can do."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from sparseadd.columns.names import match, match_all
from sparseadd.columns.values import holds_labels, select
from sparseadd.families.outcome import FAMILIES
from sparseadd.support.arguments import as_names, check_choice
from sparseadd.support.messages import listed
from sparseadd.terms.priors import Prior
from sparseadd.terms.transforms import TRANSFORMS

Pairs = list[tuple[str, str]]


@dataclass(frozen=True)
class Specification:
    """The role of each column, and the model's options."""

    outcomes: list[str]
    exposures: list[str]
    numeric: list[str]
    factors: list[str]
    smooth: list[str]
    keep: list[str]
    interactions: bool | Pairs
    prior: Prior
    transform: str
    family: str
    group: str | None
    offset: str | None
    flip: list[str]
    residuals: str
    event: object
    partners: Sequence[str] = ()  # exempt from sparsity for the sake of those in `keep`

    def __post_init__(self) -> None:
        check_choice("family", self.family, list(FAMILIES))
        check_choice("transform", self.transform, TRANSFORMS)
        check_choice("residuals", self.residuals, ["correlated", "independent"])
        several, gaussian = len(self.outcomes) > 1, self.family == "gaussian"
        for refused, message in [
            (not self.outcomes, "Name at least one outcome."),
            (not self.exposures, "Name at least one exposure."),
            (several and not gaussian, f"Several outcomes must be Gaussian, not {self.family}."),
            (several and self.group, "group is for a single outcome. Fit the outcomes one by one."),
            (gaussian and self.offset, "offset is for binary and count outcomes. Subtract it."),
            (self.flip and not several, "flip aligns several outcomes, and there is only one."),
            (
                self.event is not None and self.family != "binomial",
                'event needs family="binomial".',
            ),
        ]:
            if refused:
                raise ValueError(message)

    @property
    def exempt(self) -> list[str]:
        return [*self.keep, *self.partners]

    @property
    def roles(self) -> dict[str, str]:
        """The role of each column that gets a curve."""
        roles = dict.fromkeys(self.exposures, "exposure") | dict.fromkeys(self.exempt, "kept")
        return roles | dict.fromkeys(self.smooth, "covariate")

    @property
    def pairs(self) -> Iterator[tuple[str, str]]:
        if self.interactions is True:
            return itertools.combinations(self.exposures, 2)
        return iter(self.interactions or [])

    @property
    def pair_count(self) -> int:
        count = len(self.exposures)
        return count * (count - 1) // 2 if self.interactions is True else len(list(self.pairs))

    def select(self, data: pd.DataFrame, missing: str) -> pd.DataFrame:
        """The checked columns, in the rows that can be used."""
        binary = self.outcomes if self.family == "binomial" else []
        for name in [] if binary else self.outcomes:
            column = data[match(name, list(data.columns))]
            if column.dtype.kind == "O" and column.nunique() == 2 and holds_labels(data, name):
                raise ValueError(
                    f"Column {name!r} should hold numbers, but has the two labels "
                    f'{listed(column.dropna().unique())}. Pass family="binomial".'
                )
        numbers = [] if binary else self.outcomes
        numbers = [*numbers, *self.roles, *self.numeric, *as_names(self.offset)]
        labels = [*binary, *self.factors, *as_names(self.group)]
        may_miss = self.outcomes if len(self.outcomes) > 1 else []
        return select(data, numbers, labels, missing=missing, may_miss=may_miss)

    def without(self, names: Sequence[str]) -> Self:
        """The same model with some exposures or covariates left out."""
        lists = {
            field: [name for name in getattr(self, field) if name not in names]
            for field in ("exposures", "numeric", "factors", "smooth", "keep", "partners")
        }
        pairs = [pair for pair in self.pairs if set(pair).isdisjoint(names)]
        return replace(self, interactions=pairs, **lists)  # type: ignore[arg-type]


def among(names: str | Iterable[str], known: Sequence[str], kind: str) -> list[str]:
    """Some names, each of which must be one of `known`, in that list's spelling."""
    return match_all(as_names(names), known, kind)


def checked_pairs(interactions: object, exposures: list[str]) -> bool | Pairs:
    """True, False, or a list of distinct pairs of exposures."""
    if interactions is None or pd.api.types.is_bool(interactions):
        return bool(interactions)
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for pair in interactions if isinstance(interactions, Iterable) else [interactions]:
        if isinstance(pair, str) or not isinstance(pair, Sequence) or len(pair) != 2:
            raise ValueError(
                "interactions must be True, False or a list of pairs such as [('lead', 'zinc')], "
                f"not {interactions!r}."
            )
        first, second = among(pair, exposures, "exposure")
        if first == second or frozenset((first, second)) in pairs:
            raise ValueError(f"The interaction of {first!r} and {second!r} names something twice.")
        pairs[frozenset((first, second))] = first, second
    return list(pairs.values())
