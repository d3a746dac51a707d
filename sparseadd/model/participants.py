"""From the user's table to the rows that a model uses, with their limits and their design."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.columns.values import column_of, holds_labels, select
from sparseadd.families.outcome import FAMILIES
from sparseadd.imputation import limits as detection
from sparseadd.imputation.exposures import MOST_COLUMNS
from sparseadd.model import cautions
from sparseadd.model.specification import Specification
from sparseadd.model.survey import SurveyDesign
from sparseadd.support.arguments import as_names
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats
from sparseadd.terms.design import FEWEST_ROWS
from sparseadd.terms.learning import levels_of

_MOST_IMPUTED = 0.8  # of a column's values, below its limit


@dataclass(frozen=True)
class Participants:
    """The rows of a model. Values to be imputed are NaN, or stand in for one below a limit."""

    table: pd.DataFrame
    limits: dict[str, Floats] = field(default_factory=dict)  # NaN where a value was detected
    survey: SurveyDesign | None = None
    dropped: int = 0
    notes: list[str] = field(default_factory=list)  # what was decided on the user's behalf
    cautions: list[str] = field(default_factory=list)  # what is probably not what was meant

    @property
    def weights(self) -> Floats | None:
        return None if self.survey is None else self.survey.weights

    @property
    def censored(self) -> dict[str, Floats]:
        """The limits of the columns whose values are imputed below them."""
        return {k: v for k, v in self.limits.items() if not _mostly_hidden(self.table[k], v)}

    def part(self, rows: Any) -> Self:
        """Some of the rows, by position or by a mask."""
        limits = {name: values[rows] for name, values in self.limits.items()}
        return replace(
            self,
            table=self.table.iloc[rows],
            limits={name: values for name, values in limits.items() if np.isfinite(values).any()},
            survey=self.survey and self.survey.part(rows),
        )

    def incomplete(self, spec: Specification) -> list[str]:
        """The exposures and covariates with values to impute."""
        names = [*spec.numbers, *spec.labels]
        gaps, censored = spec.missing == "impute", self.censored
        return [k for k in names if k in censored or (gaps and self.table[k].hasnans)]

    def roughly_filled(self, spec: Specification) -> pd.DataFrame:
        """The table with each gap given some other row's value, which is enough for checks."""
        table = self.table.copy(deep=False)
        for name in self.incomplete(spec):
            seen = table[name].notna().to_numpy()
            if not seen.any():
                raise ValueError(f"Column {name!r} is missing in every row. Leave it out.")
            donors = np.arange(len(table))
            donors[~seen] = np.random.default_rng(0).choice(donors[seen], (~seen).sum())
            table[name] = table[name].array[donors]
        return table

    def below_limit(self) -> pd.DataFrame:
        """Each censored column's share below its limit, and the limit that covers most of those."""
        weights, rows = np.ones(len(self.table)) if self.weights is None else self.weights, {}
        for name, limits in self.limits.items():
            share = weights[np.isfinite(limits)].sum() / weights[self.table[name].notna()].sum()
            # A limit may be some person's value, so it is rounded.
            rows[name] = share, float(f"{np.nanquantile(limits, 0.9):.2g}")
        table = pd.DataFrame(rows.values(), list(rows), ["share", "limit"], float)
        return table.rename_axis("exposure")


def enrol(spec: Specification, data: pd.DataFrame) -> Participants:
    """Check the columns, and keep the rows that can be used."""
    numbers, labels = _columns(spec, data)
    frame: dict[str, Any] = {name: column_of(data, name).array for name in [*numbers, *labels]}
    limits, notes = {}, []
    sources = detection.sources(data, spec.below_limit, spec.numbers)
    for name in spec.numbers:
        stated = name in sources or not pd.api.types.is_numeric_dtype(frame[name])
        if stated and sources.get(name) is not False:
            censored = detection.read(data, name, sources.get(name), spec.filled)
            frame[name], limits[name] = censored.values, censored.limits
            notes += censored.notes
    survey = None if spec.survey is None else spec.survey.design(data)
    table = pd.DataFrame(frame, copy=False)
    table = table if survey is None else table.loc[survey.weights > 0]
    eligible = len(table)
    table = select(
        table,
        numbers,
        labels,
        missing="raise" if spec.missing == "raise" else "drop",
        may_miss=spec.outcomes if len(spec.outcomes) > 1 else [],
        optional=[*spec.numbers, *spec.labels] if spec.missing == "impute" else [],
    )
    warnings: list[str] = []
    if spec.errors == "robust":
        table, warnings = cautions.without_wild_outcomes(table, spec.outcomes)
    rows = table.index.to_numpy()
    table.index = data.index[rows] if isinstance(data, pd.DataFrame) else table.index
    limits = {name: found[rows] for name, found in limits.items() if np.isfinite(found[rows]).any()}
    if spec.prior.basis == "smooth" and len(spec.numbers) + len(spec.labels) <= MOST_COLUMNS:
        unstated = [k for k in spec.numbers if k in spec.exposures and k not in [*sources, *limits]]
        notes += _censor_plain_fills(table, unstated, limits)
    notes += _tie_mostly_hidden(table, limits)
    notes += _merge_rare_categories(table, list(spec.categorical_exposures))
    survey = survey and survey.part(rows)
    if survey and survey.lone_units:
        notes.append(f"{survey.lone_units} of the strata have one unit, centred at the grand mean.")
    found = Participants(table, limits, survey, eligible - len(table), notes, warnings)
    notes += _never_together(table, found.incomplete(spec))
    return found


def _columns(spec: Specification, data: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The names of all the model's numeric columns, and of its columns of labels."""
    events = spec.outcomes if FAMILIES[spec.family].labelled else []
    for name in [] if events else spec.outcomes:
        column = column_of(data, name)
        if column.dtype.kind == "O" and column.nunique() == 2 and holds_labels(data, name):
            raise ValueError(
                f"Column {name!r} should hold numbers, but has the two labels "
                f'{listed(column.dropna().unique())}. Pass family="binomial".'
            )
    numbers = [*([] if events else spec.outcomes), *spec.numbers]
    numbers += [name for name in (spec.offset, spec.time, spec.entry) if name is not None]
    return numbers, [*events, *spec.labels, *as_names(spec.group), *as_names(spec.strata)]


def _censor_plain_fills(
    table: pd.DataFrame, names: list[str], limits: dict[str, Floats]
) -> list[str]:
    found = {name: fill for name in names if (fill := detection.plain_fill(table[name].to_numpy()))}
    for name, (lowest, limit) in found.items():
        limits[name] = np.where(table[name] == lowest, limit, np.nan)
    note = (
        f"The lowest value of {listed(found, 30)} is plainly a fill for a detection limit, so it "
        "is treated as censored. below_limit=False takes the numbers as they are."
    )
    return [note] if found else []


def _mostly_hidden(column: pd.Series, limits: Floats) -> bool:
    return bool(np.isfinite(limits).sum() > _MOST_IMPUTED * column.count())


def _tie_mostly_hidden(table: pd.DataFrame, limits: dict[str, Floats]) -> list[str]:
    """So many imputed values would be free to follow the noise, and could be selected for it."""
    names = [name for name, found in limits.items() if _mostly_hidden(table[name], found)]
    for name in names:
        below = np.isfinite(limits[name])
        table[name] = np.where(below, detection.stand_in(limits[name][below]).min(), table[name])
    note = (
        f"Over {_MOST_IMPUTED:.0%} of {listed(names, 30)} is below the limit. Those rows share one "
        "value, and are not imputed."
    )
    return [note] if names else []


def _merge_rare_categories(table: pd.DataFrame, exposures: list[str]) -> list[str]:
    """A category of a few people has no effect that could be estimated, or shown."""
    notes = []
    for name in exposures:
        factor: Factor = levels_of(table[name])
        codes = np.full(len(table), -1)
        codes[table[name].notna()] = factor.codes(table[name].dropna())
        common = np.count_nonzero(np.bincount(codes[codes >= 0]) >= FEWEST_ROWS)
        if common < len(factor.levels):
            if common < 2:
                raise ValueError(
                    f"The exposure {name!r} needs two categories of at least {FEWEST_ROWS} rows."
                )
            codes[codes >= common] = 0
            table[name] = pd.Categorical.from_codes(codes, pd.Index(factor.levels[:common]))
            notes.append(
                f"Categories of {name!r} with under {FEWEST_ROWS} rows count as its reference."
            )
    return notes


def _never_together(table: pd.DataFrame, names: list[str]) -> list[str]:
    seen = table[names].notna().to_numpy(np.float32)
    pairs = [f"{names[a]} and {names[b]}" for a, b in np.argwhere(np.triu(seen.T @ seen == 0))]
    note = (
        f"{listed(pairs, 3)} were never measured together, so the data cannot show how they are "
        "related, and neither is truly adjusted for the other."
    )
    return [note] if pairs else []
