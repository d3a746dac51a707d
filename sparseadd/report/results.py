"""What the report takes from the main fit, and from the further fits that stand beside it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.columns.values import column_of
from sparseadd.model.additive import SparseAdditive
from sparseadd.report import checks, effects, tables
from sparseadd.report.analysis import Analysis, recorded
from sparseadd.report.effects import SHRUNK, TOGETHER, UNSHRUNK, Move
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.support import parallel

MAIN = "Main analysis"
# The page has room for this many effects, and only they are fitted alone or in the variants.
_LEADING = 40
_MOST_CURVES, _LEAST_CURVES, _MOST_RISKS = 24, 3, 6
_NEAR_MISS = 0.4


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
    def completed(self) -> pd.DataFrame:
        """The rows used, with one imputation in any gaps."""
        assert self.fit.data is not None
        return self.fit.data

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Enough of those rows for an average, with any survey weights."""
        name = (self.analysis.settings["survey"] or {}).get("weights")
        weights = {name: self.fit.weights} if name else {}
        return tables.some_rows(self.completed.assign(**weights))

    @cached_property
    def checks(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Points to draw, and statistics. Either is empty where the family has none."""
        if self.fit.outcome.time is not None:
            return pd.DataFrame(), checks.hazards(self.fit, self.analysis.screen.withheld)
        if self.fit.outcome.distribution.in_sets:
            return pd.DataFrame(), pd.DataFrame()
        return checks.compare(self.fit, self.rows)

    @cached_property
    def drawn(self) -> SparseAdditiveFit:
        return self.analysis.screen.for_drawing(self.fit, self.analysis.model.data)

    @cached_property
    def several(self) -> list[str]:
        names = self.fit.outcome.names
        return names if len(names) > 1 else []

    @cached_property
    def exposures(self) -> list[str]:
        """Those whose effects may be shown, largest first."""
        shown = self.analysis.screen.shown(self.fit.design.exposures)
        return list(self.summary.index.intersection(shown, sort=False))

    @cached_property
    def numeric(self) -> list[str]:
        return [name for name in self.exposures if name in self.fit.design.variables]

    @cached_property
    def moves(self) -> dict[str, Move]:
        """What is compared: for all numeric exposures together, and then for each exposure."""
        design, each = self.drawn.design, {}
        for name in self.exposures:
            if name in design.variables:
                low, high = design.variables[name].compared
                doubled = self.analysis.settings["per"] == "doubling" and low > 0
                each[name] = Move({name: low}, {name: high}, np.log2(high / low) if doubled else 1)
                continue
            first, *levels = design.categories[name].factor.levels
            for level in levels:
                each[f"{name}[{level}]"] = Move({name: first}, {name: level})
        each = {key: move for key, move in each.items() if key not in self.analysis.screen.aliases}
        lows = {name: each[name].low[name] for name in self.numeric}
        highs = {name: each[name].high[name] for name in self.numeric}
        return ({TOGETHER: Move(lows, highs)} if len(lows) > 1 else {}) | each

    def doubled(self, key: str) -> bool:
        """Whether an effect is per doubling."""
        wanted = self.analysis.settings["per"] == "doubling"
        return bool(wanted and key in self.numeric and self.moves[key].low[key] > 0)

    def moves_of(self, names: list[str]) -> dict[str, Move]:
        """Those of some single exposures."""
        moves = self.moves.items()
        return {key: move for key, move in moves if key != TOGETHER and set(move.low) <= set(names)}

    @cached_property
    def together(self) -> dict[str, Move]:
        return {key: move for key, move in self.moves.items() if key == TOGETHER}

    @cached_property
    def leading(self) -> dict[str, Move]:
        return dict(list(self.moves.items())[: _LEADING + len(self.together)])

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The effect of every move."""
        each = self.drawn.exposure_effects(
            self.exposures, per=self.analysis.settings["per"], ratio=False
        )
        parts = [effects.contrasts(self.fit, self.together)] if self.together else []
        parts.append(each[each.index.get_level_values(1) == 0.5].droplevel(1))
        table = pd.concat(parts)
        return effects.finished(self.analysis, table[table.index.isin(self.moves, level=0)])

    @cached_property
    def by_outcome(self) -> dict[str, pd.DataFrame]:
        moves = self.together | self.moves_of(self.featured)
        return {
            name: effects.finished(self.analysis, effects.contrasts(self.fit, moves, name), name)
            for name in self.several
        }

    @cached_property
    def modification(self) -> pd.DataFrame:
        """Each level's effects against those of the first, the mixture's before the others."""
        logs = self.drawn.modification(self.exposures, ratio=False)
        logs = logs[~logs.index.isin(self.analysis.screen.aliases, level=0)]
        keys = logs.index.get_level_values(0)
        logs = logs.div([self.moves[k].doublings if k in self.moves else 1 for k in keys], axis=0)
        mixture = logs[~keys.isin(self.moves)].rename(lambda _: TOGETHER, level=0)
        parts = [mixture] * len(self.together) + [logs[keys.isin(self.moves)]]
        return effects.finished(self.analysis, pd.concat(parts))

    @cached_property
    def near_misses(self) -> list[str]:
        others = self.summary[~self.summary["selected"]]
        chances = others["probability"].sort_values(ascending=False, kind="stable")
        return list(chances.index[chances >= _NEAR_MISS])

    @cached_property
    def featured(self) -> list[str]:
        """The exposures that are selected, nearly so, grouped or kept, and at least three."""
        mains, named = self.summary.loc[self.exposures], {*self.fit.selected, *self.near_misses}
        involved = [name for t in self.fit.design.terms if t.label in named for name in t.names]
        wanted = mains["group"].ne("") | mains.index.isin([*involved, *self.fit.settings["keep"]])
        spare = (~wanted).cumsum() <= _LEAST_CURVES - wanted.sum()
        return list(mains.index[wanted | spare][:_MOST_CURVES])

    def curves(self, names: list[str], outcome: str | None = None) -> pd.DataFrame:
        """Several curves in one long table."""
        parts = {name: self.drawn.curve(name, outcome=outcome) for name in names}
        if self.fit.design.by is not None:
            parts = {name: _with_level(part) for name, part in parts.items()}
        table = pd.concat(parts)
        table.index.names = ["column", "value", "level"][: table.index.nlevels]
        return effects.rescaled(self.analysis, table, outcome)

    @cached_property
    def alone(self) -> pd.DataFrame:
        """The unshrunk effects of the leading exposures, each in a model without the others."""
        moves = [move for key, move in self.leading.items() if key != TOGETHER]
        names = list(dict.fromkeys(name for move in moves for name in move.low))
        with recorded():
            found = parallel.run(self._fitted_alone, names, progress=False, prefer="threads")
            parts = [part for part in found if part is not None]
        if not parts:
            return self.effects[UNSHRUNK] * np.nan
        return effects.finished(self.analysis, pd.concat(parts))[UNSHRUNK]

    def _fitted_alone(self, name: str) -> pd.DataFrame | None:
        try:
            model = self._model_of(name)
        except ValueError:
            return None  # its own rows cannot bear the covariates
        # Unshrunk estimates hardly depend on the sampler's mixing, so one chain serves.
        fit = model.fit(self.analysis.settings["seed"], 1, thin=1, workers=1, progress=False)
        return effects.contrasts(fit, self.moves_of([name]))

    def _model_of(self, name: str) -> SparseAdditive:
        """One exposure and the covariates, in the rows in which that exposure was measured."""
        model, spec = self.analysis.model, self.analysis.model.specification
        data, survey = self.completed[model.data[name].notna()], spec.survey
        covariates = [k for k in spec.numeric + spec.factors if data[k].nunique() > 1]
        if survey is not None:
            # The design needs all its units, even those with no row left.
            source = self.analysis.source
            survey = replace(survey, subset=source.index.isin(data.index))
            design = {k: column_of(source, k) for k in self.analysis.settings["survey"].values()}
            data = data.reindex(source.index).assign(**design)
        changes: dict[str, Any] = {"keep": [], "interactions": False, "below_limit": False}
        changes |= {"survey": survey, "covariates": covariates}
        changes["categorical"] = [k for k in spec.labels if k in [name, *covariates]]
        return SparseAdditive(data, spec.outcomes, [name], **spec.options() | changes)

    @cached_property
    def sensitivity(self) -> tuple[pd.DataFrame, list[str]]:
        """The same comparisons under each variant of the settings, and the variants' warnings."""
        main = self.effects.loc[list(self.leading)]
        parts, troubles = {MAIN: _beside(self.analysis, self.fit, self.leading, main)}, []
        for title, variant in self.analysis.variants.items():
            fit, warnings = variant.fit()
            moves = {k: move for k, move in self.leading.items() if _can_show(variant, fit, move)}
            with recorded() as outside:
                if moves:
                    table = effects.finished(variant, effects.contrasts(fit, moves))
                    parts[title] = _beside(variant, fit, moves, table)
            warnings += outside if moves else ["it has none of the leading exposures."]
            troubles += [f"In the variant “{title}”: {text}" for text in warnings]
        if any(part.index.nlevels > 1 for part in parts.values()):
            parts = {title: _with_level(part) for title, part in parts.items()}
        table = pd.concat(parts, names=["variant"])
        table.attrs = self.effects.attrs
        return table, troubles

    @cached_property
    def horizon(self) -> float | None:
        """The time by which risks are given: by default the median follow-up, rounded."""
        if (name := self.fit.outcome.time) is None:
            return None
        times = self.completed[name]
        return self.analysis.settings["horizon"] or min(float(f"{times.median():.2g}"), times.max())

    @cached_property
    def risks(self) -> pd.DataFrame:
        """Risks in percent at both ends of the leading moves, their difference and their ratio."""
        # The baseline hazard needs every row.
        rows, found = self.rows if self.horizon is None else None, {}
        moves = self.together | dict(list(self.moves_of(self.featured).items())[:_MOST_RISKS])
        for key, (low, high, _) in moves.items():
            risks = 100 * self.fit.risk_difference(high, low, rows, time=self.horizon)
            ratio = [np.nan] * 3
            if risks["mean"].iloc[:2].all():
                ratio = list(self.fit.risk_ratio(high, low, rows, time=self.horizon).iloc[2])
            found[key] = [*risks["mean"].iloc[[1, 0]], *risks.iloc[2], *ratio]
        headings = ["risk at low (%)", "risk at high (%)", *SHRUNK]
        headings += ["ratio", "ratio_lower", "ratio_upper"]
        return pd.DataFrame(found, headings).T.rename_axis("exposure")


def _with_level(table: pd.DataFrame) -> pd.DataFrame:
    """A table whose index has the modifier's level, which is blank where none applies."""
    return (
        table if table.index.nlevels > 1 else table.assign(level="").set_index("level", append=True)
    )


def _can_show(variant: Analysis, fit: SparseAdditiveFit, move: Move) -> bool:
    for name in move.low:
        if name not in variant.screen.shown(fit.design.exposures):
            return False
        categories, rare = fit.design.categories.get(name), variant.screen.rare.get(name, [])
        values = {move.low[name], move.high[name]}
        if categories is not None and not values <= set(categories.factor.levels) - set(rare):
            return False
    return True


def _beside(
    analysis: Analysis, fit: SparseAdditiveFit, moves: dict[str, Move], table: pd.DataFrame
) -> pd.DataFrame:
    chosen = set(fit.selected)
    selected = [
        k != TOGETHER and chosen >= set(moves[k].low) for k in table.index.get_level_values(0)
    ]
    return table.assign(
        selected=selected, rows=len(analysis.model.data), unit=effects.unit(analysis)
    )
