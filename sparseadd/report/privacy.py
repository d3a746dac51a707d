"""What the report leaves out because it would describe only a few people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.columns.names import fold, match
from sparseadd.model.additive import SparseAdditive
from sparseadd.report import derived
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.results.sharing import FEWEST_GROUPS, MANY_GROUPS
from sparseadd.support.messages import listed
from sparseadd.support.types import Integers
from sparseadd.terms.design import FEWEST_ROWS
from sparseadd.terms.learning import levels_of

RARE = "(rare)"
# More categories than this, with fewer rows than this in each on average, are likely to be people.
_MANY_SMALL_CATEGORIES = 20


@dataclass(frozen=True)
class Screen:
    """The parts of a model's data that enough people share."""

    bounds: dict[str, tuple[float, float]]  # of each numeric column, short of its extreme rows
    rare: dict[str, list[str]]  # the categories of each covariate that few people are in
    group: str | None  # the column that tells people apart, if each has several rows
    sparse: set[tuple[str, str]]  # the effects that rest on few people at a level of the modifier

    @classmethod
    def learn(cls, model: SparseAdditive) -> Self:
        spec, rows, groups = model.specification, model.data, None
        if spec.group is not None:
            people = Factor.learn(rows[spec.group])
            groups = people.codes(rows[spec.group]) if len(people.levels) >= MANY_GROUPS else None
        bounds = {
            name: (-_high(-rows[name], groups), _high(rows[name], groups)) for name in spec.numbers
        }
        rare = {name: _rare(rows[name], groups) for name in spec.labels}
        screen = cls(bounds, rare, None if groups is None else spec.group, set())
        if spec.by is not None:
            if rare[spec.by]:
                raise ValueError(
                    f"Very few people are in a category of the modifier {spec.by!r}, and its "
                    "effects would describe them. Merge it, or leave it out with subset."
                )
            screen.sparse.update(screen._sparse(model))
        if not screen.shown(spec.exposures):
            raise ValueError(
                f"Too few rows differ in {listed(spec.exposures)} for a report, which "
                "would describe single people."
            )
        return screen

    def _sparse(self, model: SparseAdditive) -> Iterator[tuple[str, str]]:
        spec, rows = model.specification, model.data
        by = derived.categories(rows, str(spec.by))
        levels = list(by.cat.categories)
        for name in spec.exposures:
            values = rows[name] if name in self.bounds else derived.categories(rows, name)
            for level in levels:
                here = values[by == level].dropna()
                if name in self.bounds:
                    sides = {name: [here != here.mode().max()]}
                else:
                    first, *others = levels_of(rows[name]).levels
                    sides = {f"{name}[{k}]": [here == k, here == first] for k in others}
                for key, masks in sides.items():
                    if any(self.few(rows.loc[here.index[mask]]) for mask in masks):
                        yield key, level

    def shown(self, names: Sequence[str]) -> list[str]:
        """Some columns, without the numeric ones that vary among only a few people."""
        bounds = self.bounds
        return [name for name in names if name not in bounds or bounds[name][0] < bounds[name][1]]

    @property
    def flat(self) -> list[str]:
        """The numeric columns that are not `shown`."""
        return [name for name in self.bounds if not self.shown([name])]

    @property
    def aliases(self) -> dict[str, str]:
        """A stand-in for the label of each rare category's effect."""
        return {
            f"{name}[{level}]": f"{name}[{RARE}]"
            for name, levels in self.rare.items()
            for level in levels
        }

    @property
    def withheld(self) -> list[str]:
        """The labels of the effects that would be little more than a few people's residuals."""
        return [*self.flat, *self.aliases]

    def few(self, rows: pd.DataFrame) -> bool:
        """Whether some rows of the table are those of a few people, rather than none or many."""
        people = len(rows) if self.group is None else rows[self.group].nunique()
        return 0 < len(rows) < FEWEST_ROWS or 0 < people < FEWEST_GROUPS

    def inner(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Numeric columns with their extreme values drawn in to the bounds."""
        return rows.apply(lambda column: column.clip(*self.bounds[column.name]))

    def scrub(self, text: str) -> str:
        """A warning or a diagnostic's name, without the labels of rare categories."""
        for label, alias in self.aliases.items():
            text = text.replace(label, alias).replace(repr(label)[1:-1], alias)
        return text

    def for_drawing(self, fit: SparseAdditiveFit, rows: pd.DataFrame) -> SparseAdditiveFit:
        """The same fit, whose curves, rugs and surfaces end at the bounds."""
        variables = dict(fit.design.variables)
        for name, values in self.inner(rows[self.shown(list(variables))]).items():
            whole = variables[str(name)]
            low, high = values.min(), values.max()
            if name in fit.below_limit.index:
                # Imputed values are nobody's, and may lie below all that were recorded.
                low = min(low, whole.quantiles[1])
            variables[str(name)] = replace(
                whole,
                quantiles=whole.quantiles.clip(low, high),
                distinct=whole.distinct if name in fit.below_limit.index else values.nunique(),
                untied=whole.untied and float(np.clip(whole.untied, low, high)),
            )
        # Traces are drawn for the least effective sample sizes.
        diagnostics, hidden = fit.diagnostics.copy(), self.withheld
        hidden += [f"{label} on {outcome}" for label in hidden for outcome in fit.outcome.names]
        diagnostics.loc[diagnostics.index.isin(hidden, "of"), "ess_bulk"] = np.inf
        return replace(
            fit, design=replace(fit.design, variables=variables), diagnostics=diagnostics
        )


def with_common_references(
    table: pd.DataFrame, model: SparseAdditive, screen: Screen
) -> pd.DataFrame:
    """The table with the categories of few groups last. The model itself counts only rows."""
    table = table.copy(deep=False)
    for name, rare in screen.rare.items():
        column = match(name, list(table.columns))
        levels = sorted(Factor.learn(model.data[name]).levels, key=rare.__contains__)
        place = {fold(level): k for k, level in enumerate(levels)}
        labels = list(table[column].dropna().unique())
        labels.sort(key=lambda label: place.get(fold(label), len(place)))
        table[column] = pd.Categorical(table[column].astype(object), labels)
    return table


def with_complements(hidden: pd.DataFrame, counts: pd.DataFrame, across: bool) -> pd.DataFrame:
    """Hide more counts, until none follows from its column's total or, if `across`, its row's."""
    mask, sizes = hidden.to_numpy(copy=True), counts.to_numpy(float)
    sizes = np.where(sizes > 0, sizes, np.finfo(float).max)
    lines = [*zip(mask.T, sizes.T, strict=True), *(zip(mask, sizes, strict=True) if across else ())]
    while lone := [(line, size) for line, size in lines if line.sum() == 1 < len(line)]:
        line, size = lone[0]
        line[np.where(line, np.inf, size).argmin()] = True
    return pd.DataFrame(mask, hidden.index, hidden.columns)


def _high(values: pd.Series, groups: Integers | None) -> float:
    """The greatest value that enough rows, and enough groups, reach."""
    high = values.nlargest(FEWEST_ROWS).min()
    if groups is not None:
        high = min(high, values.groupby(groups).max().nlargest(FEWEST_GROUPS).min())
    return float(high)


def _rare(labels: pd.Series, groups: Integers | None) -> list[str]:
    groups = None if groups is None else groups[labels.notna()]
    labels = labels.dropna()
    factor = Factor.learn(labels)
    codes, count = factor.codes(labels), len(factor.levels)
    if count > _MANY_SMALL_CATEGORIES > len(labels) / count:
        raise ValueError(
            f"Column {labels.name!r} has {count} small categories, which the report would list. "
            "If they are identifiers, give it as the group. Otherwise merge some."
        )
    few = np.bincount(codes) < FEWEST_ROWS
    if groups is not None:
        few |= pd.Series(groups).groupby(codes).nunique().to_numpy() < FEWEST_GROUPS
    return [level for level, rare in zip(factor.levels, few, strict=True) if rare]
