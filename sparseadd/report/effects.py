"""A fit's effects on the reader's scale, for the main analysis and for the fits beside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.model.additive import SparseAdditive
from sparseadd.report import checks, tables
from sparseadd.report.analysis import Analysis, recorded
from sparseadd.report.wording import decimals
from sparseadd.results.fit import SparseAdditiveFit

TOGETHER, MAIN = "All together", "Main analysis"
LIMITS = ["mean", "lower", "upper"]
# The page has room for this many exposures, and only they are fitted alone or in the variants.
LEADING = 40
_MOST_CURVES, _LEAST_CURVES = 24, 3
_NEAR_MISS = 0.4
Profile = Mapping[str, Any]


def in_percent(analysis: Analysis, outcome: str | None = None) -> bool:
    """Whether effects are on a logarithm, and so are shown as percentages."""
    names = analysis.model.specification.outcomes
    return (outcome or (names[0] if len(names) == 1 else "")) in analysis.label.logged


def unit(analysis: Analysis, outcome: str | None = None) -> str:
    """What an effect is, in the user's words."""
    spec, label = analysis.model.specification, analysis.label
    if spec.family != "gaussian":
        return {"binomial": "odds ratio", "negative_binomial": "rate ratio"}[spec.family]
    if outcome is None and len(spec.outcomes) > 1:
        return "difference in the overall score (SD)"
    name = outcome or spec.outcomes[0]
    if in_percent(analysis, outcome):
        return f"% difference in {label(label.source(name))}"
    return f"difference in {label.with_unit(name)}"


def rescaled(analysis: Analysis, table: pd.DataFrame, outcome: str | None = None) -> pd.DataFrame:
    """A table of the library's effects, as percentages if the outcome is a logarithm."""
    result = (100 * table.apply(np.expm1)) if in_percent(analysis, outcome) else table.copy()
    result.attrs = {"unit": unit(analysis, outcome), "no_effect": table.attrs["no_effect"]}
    return result


def clear(table: pd.DataFrame, prefix: str = "") -> pd.Series:
    """Whether each interval excludes no effect."""
    null = table.attrs["no_effect"]
    return (table[f"{prefix}lower"] > null) | (table[f"{prefix}upper"] < null)


def compare(
    analysis: Analysis,
    fit: SparseAdditiveFit,
    moves: Mapping[str, tuple[Profile, Profile]],
    outcome: str | None = None,
) -> pd.DataFrame:
    """The effect of each move from a low to a high profile, with the others at their medians."""
    parts = {name: fit.contrast(high, low, outcome=outcome) for name, (low, high) in moves.items()}
    table = pd.concat(parts, names=["exposure"]).droplevel(1)
    table = rescaled(analysis, table, outcome)
    ratio, limits = table.attrs["no_effect"] == 1, table[["lower", "upper"]].to_numpy()
    table.attrs["places"] = median_low(decimals(lower, upper, ratio) for lower, upper in limits)
    return table


@dataclass(frozen=True)
class Results:
    """A fitted analysis. Each table is computed once, when it is first needed."""

    analysis: Analysis
    fit: SparseAdditiveFit
    troubles: list[str]

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.fit.summary()

    @cached_property
    def rows(self) -> pd.DataFrame:
        return tables.some_rows(self.analysis.model.data)

    @cached_property
    def checks(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return checks.compare(self.fit, self.rows)

    @cached_property
    def drawn(self) -> SparseAdditiveFit:
        return self.analysis.screen.for_drawing(self.fit, self.analysis.model.data)

    @cached_property
    def several(self) -> list[str]:
        names = self.fit.outcome.names
        return names if len(names) > 1 else []

    @cached_property
    def ranges(self) -> pd.DataFrame:
        """The two values of each exposure that are compared, largest effect first."""
        ends, screen = {}, self.analysis.screen
        shown = screen.shown(self.fit.design.exposures)
        for name in self.summary.index.intersection(shown, sort=False):
            values = self.analysis.model.data[name]
            low, high = values.quantile([0.25, 0.75])
            if low == high:
                values = values.clip(*screen.bounds[name])
                high = values[values != low].quantile(0.5, interpolation="lower")
            ends[name] = sorted([low, high])
        return pd.DataFrame(ends, ["from", "to"]).T.rename_axis("exposure")

    @cached_property
    def moves(self) -> dict[str, tuple[Profile, Profile]]:
        """The low and the high profile of all exposures together, and then of each."""
        lows, highs = (
            dict(zip(self.ranges.index, side, strict=True)) for side in self.ranges.T.values
        )
        moves: dict[str, tuple[Profile, Profile]] = (
            {TOGETHER: (lows, highs)} if len(lows) > 1 else {}
        )
        return moves | {name: ({name: lows[name]}, {name: highs[name]}) for name in lows}

    def some_moves(self, names: list[str]) -> dict[str, tuple[Profile, Profile]]:
        return {name: self.moves[name] for name in self.moves if name in [TOGETHER, *names]}

    @cached_property
    def effects(self) -> pd.DataFrame:
        return compare(self.analysis, self.fit, self.moves)

    @cached_property
    def by_outcome(self) -> dict[str, pd.DataFrame]:
        moves = self.some_moves(self.featured)
        return {name: compare(self.analysis, self.fit, moves, name) for name in self.several}

    @cached_property
    def near_misses(self) -> list[str]:
        others = self.summary[~self.summary["selected"]]
        chances = others["probability"].sort_values(ascending=False, kind="stable")
        return list(chances.index[chances >= _NEAR_MISS])

    @cached_property
    def featured(self) -> list[str]:
        """The exposures that are selected, nearly so, grouped or kept, and at least three."""
        mains = self.summary.loc[self.ranges.index]
        wanted = mains["selected"] | mains["group"].ne("")
        wanted |= mains.index.isin([*self.near_misses, *self.fit.settings["keep"]])
        spare = (~wanted).cumsum() <= _LEAST_CURVES - wanted.sum()
        return list(mains.index[wanted | spare][:_MOST_CURVES])

    def curves(self, names: list[str], outcome: str | None = None) -> pd.DataFrame:
        """Several curves in one long table."""
        parts = {name: self.drawn.curve(name, outcome=outcome) for name in names}
        return rescaled(self.analysis, pd.concat(parts, names=["column", "value"]), outcome)

    @cached_property
    def alone(self) -> pd.DataFrame:
        """Each leading exposure's effect in a model with the covariates and no other exposure."""
        parts = []
        for name in self.ranges.index[:LEADING]:
            changes: dict[str, Any] = {"exposures": [name], "keep": [], "interactions": False}
            changes["data"] = self.analysis.table.loc[self.analysis.model.data.index]
            with recorded():
                model = SparseAdditive(**self.analysis.arguments | changes)
                fit = model.fit(self.analysis.settings["seed"], chains=1, workers=1)
                parts.append(compare(self.analysis, fit, {name: self.moves[name]}))
        return pd.concat(parts)

    @cached_property
    def sensitivity(self) -> tuple[pd.DataFrame, list[str]]:
        """The same comparisons under each variant of the settings, and the variants' warnings."""
        moves = self.some_moves(list(self.ranges.index[:LEADING]))
        parts, troubles = {MAIN: _beside(self.analysis, self.fit, self.effects.loc[[*moves]])}, []
        for title, variant in self.analysis.variants.items():
            fit, warnings = variant.fit()
            shown = set(variant.screen.shown(fit.design.exposures))
            possible = {name: move for name, move in moves.items() if shown >= set(move[0])}
            if not possible:
                raise ValueError(f"The variant {title!r} has none of the leading exposures.")
            with recorded() as outside:
                parts[title] = _beside(variant, fit, compare(variant, fit, possible))
            troubles += [f"In the variant “{title}”: {text}" for text in [*warnings, *outside]]
        table = pd.concat(parts, names=["variant"])
        table.attrs = self.effects.attrs
        return table, troubles

    @cached_property
    def risks(self) -> pd.DataFrame:
        """Risks in percent at both ends of all exposures together, then of each featured one."""
        found = {}
        for name, (low, high) in self.some_moves(self.featured).items():
            risks = 100 * self.fit.risk_difference(high, low, self.rows)
            found[name] = [*risks["mean"].iloc[[1, 0]], *risks.iloc[2]]
        headings = ["risk at low (%)", "risk at high (%)", *LIMITS]
        return pd.DataFrame(found, headings).T.rename_axis("exposure")


def _beside(analysis: Analysis, fit: SparseAdditiveFit, effects: pd.DataFrame) -> pd.DataFrame:
    selected = effects.index.get_level_values("exposure").isin(fit.selected)
    return effects.assign(selected=selected, rows=len(analysis.model.data), unit=unit(analysis))
