"""The tables that describe the data. Under a survey design, all but the counts are weighted."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sparseadd.columns.values import column_of
from sparseadd.report import derived, privacy
from sparseadd.report.analysis import Analysis
from sparseadd.report.privacy import RARE
from sparseadd.report.wording import decimals, fixed, number, percent
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.terms.design import FEWEST_ROWS

_MOST_ROWS = 10_000
WITHHELD = "–"
PERCENTILES = {"5th": 0.05, "25th": 0.25, "median": 0.5, "75th": 0.75, "95th": 0.95}
BELOW = "% below the limit"
Parts = Mapping[str, pd.Index]


def some_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, or a random sample of them that is large enough for any average."""
    return rows if len(rows) <= _MOST_ROWS else rows.sample(_MOST_ROWS, random_state=0)


def rows(analysis: Analysis) -> pd.DataFrame:
    used, eligible = len(analysis.model.data), len(analysis.table)
    counts = {"used": used, "dropped": eligible - used}
    if eligible < len(analysis.source):
        counts["outside the subset"] = len(analysis.source) - eligible
    return pd.DataFrame({"rows": counts}).rename_axis("status")


def sample(analysis: Analysis) -> pd.DataFrame:
    """Table 1: the outcomes and covariates in the rows used, and at each level of a modifier."""
    used, by = analysis.model.data.index, analysis.model.specification.by
    table = _describe(analysis, {"All": used})
    if by is None:
        return table
    levels = derived.categories(analysis.table, by)[used]
    parts = {
        f"{analysis.label(by)}: {k}": at.index for k, at in levels.groupby(levels, observed=True)
    }
    return table.join(_describe(analysis, parts, across=True)).drop(f"{analysis.label(by)}, n (%)")


def left_out(analysis: Analysis) -> pd.DataFrame:
    """The rows used against those dropped for missing values. Empty if those are only a few."""
    used = analysis.model.data.index
    dropped = analysis.table.index.difference(used)
    if not len(dropped) or analysis.screen.few(_people(analysis).loc[dropped]):
        return pd.DataFrame()
    return _describe(analysis, {"Included": used, "Left out": dropped})


def _describe(analysis: Analysis, parts: Parts, across: bool = False) -> pd.DataFrame:
    """A column for each part of the rows. If `across`, their total is shown too."""
    spec, label, people = analysis.model.specification, analysis.label, _people(analysis)
    times = [name for name in (spec.entry, spec.time) if name is not None]
    blocks = {}
    for name in analysis.screen.shown(
        [*spec.outcomes, *times, *spec.smooth, *spec.numeric, *spec.labels]
    ):
        source, used = label.source(name), analysis.model.data[name].dropna()
        event = name in spec.outcomes and analysis.model.outcome.levels is not None
        if event or name in spec.labels or used.isin([0, 1]).all():
            blocks[f"{label(source)}, n (%)"] = _counts(analysis, name, parts, people, across)
            continue
        skewed = name in [*label.logged, *times]
        values = _numbers(analysis, source)
        cells = [_centre(analysis, values[at].dropna(), people, skewed) for at in parts.values()]
        cells = [WITHHELD] * len(cells) if across and WITHHELD in cells else cells
        heading = f"{label.with_unit(source)}, {'median (quartiles)' if skewed else 'mean (SD)'}"
        blocks[heading] = pd.DataFrame([cells], [""], list(parts))
    table = pd.concat(blocks, names=["column", "category"])
    return table.set_axis([f"{name} (n = {len(at):,})" for name, at in parts.items()], axis=1)


def _people(analysis: Analysis) -> pd.DataFrame:
    """What `Screen.few` needs to know of each row."""
    group, table = analysis.screen.group, analysis.table
    return table[[]] if group is None else derived.categories(table, group).to_frame()


def _numbers(analysis: Analysis, name: str) -> pd.Series:
    """A column in all eligible rows, as the model read it in those that it used."""
    values = pd.to_numeric(column_of(analysis.table, name), errors="coerce").astype(float)
    if name in analysis.model.data:
        values[analysis.model.data.index] = analysis.model.data[name]
    return values.where(np.isfinite(values))


def _weights(analysis: Analysis, at: pd.Index) -> pd.Series:
    return pd.Series(1.0, at) if analysis.weights is None else analysis.weights[at]


def _quantiles(analysis: Analysis, values: pd.Series, levels: list[float]) -> np.ndarray:
    if analysis.weights is None:
        return np.quantile(values, levels)
    return np.quantile(
        values, levels, weights=analysis.weights[values.index], method="inverted_cdf"
    )


def _counts(
    analysis: Analysis, name: str, parts: Parts, people: pd.DataFrame, across: bool
) -> pd.DataFrame:
    """Counts and percentages of the known values, with rare categories together."""
    values, used = derived.categories(analysis.table, name), analysis.model.data.index
    sizes = values[used].value_counts(sort=False)
    least = FEWEST_ROWS if name in analysis.screen.rare else 1
    rare = [*sizes.index[sizes < least], *analysis.screen.rare.get(name, [])]
    levels = [level for level in sizes.index if level not in rare] + [RARE] * bool(rare)
    values = values.astype(object).mask(values.isin(rare), RARE)
    counts, totals, hidden = (pd.DataFrame(start, levels, list(parts)) for start in (0, 0.0, False))
    for part, at in parts.items():
        for level, members in people.loc[at].groupby(values[at]):
            counts.loc[str(level), part] = len(members)
            totals.loc[str(level), part] = _weights(analysis, members.index).sum()
            hidden.loc[str(level), part] = not at.equals(used) and analysis.screen.few(members)
    cells = counts.map("{:,}".format) + " (" + (totals / totals.sum()).fillna(0).map(percent) + ")"
    cells = cells.mask(privacy.with_complements(hidden, counts, across), WITHHELD)
    cells = cells[(counts.sum(axis=1) > 0) | (cells.index != RARE)]
    # A column of zeros and ones needs only its ones.
    return cells.loc[["1"]].set_axis([""]) if sorted(cells.index) == ["0", "1"] else cells


def _centre(analysis: Analysis, values: pd.Series, people: pd.DataFrame, skewed: bool) -> str:
    if values.empty:
        return ""
    differing = values.index[values != values.mode().iloc[0]]
    if any(analysis.screen.few(people.loc[at]) for at in (values.index, differing)):
        return WITHHELD
    if skewed:
        low, middle, high = map(number, _quantiles(analysis, values, [0.25, 0.5, 0.75]))
        # In a small part, the quartiles are among its few most extreme rows.
        return f"{middle} ({low} to {high})" if len(values) >= 4 * FEWEST_ROWS else middle
    weights = _weights(analysis, values.index)
    mean, sd = np.average(values, weights=weights), float(np.cov(values, aweights=weights)) ** 0.5
    places = decimals(0, sd / 2)
    return f"{fixed(float(mean), places)} ({fixed(sd, places)})"


def missing(analysis: Analysis) -> pd.DataFrame:
    """How many values each column of the model lacks, where it lacks any."""
    counts, used = {}, analysis.model.data
    for name in used.columns:
        column = column_of(analysis.table, name).drop(used.index)
        blank = (
            column.isna() | column.isin([np.inf, -np.inf]) | column.astype(str).str.strip().eq("")
        )
        counts[analysis.label.source(name)] = blank.sum() + used[name].isna().sum()
    table = pd.DataFrame({"missing": counts}).rename_axis("column").query("missing > 0")
    table["% of rows"] = 100 * table["missing"] / len(analysis.table)
    return table.sort_values("missing", ascending=False, kind="stable")


def exposures(analysis: Analysis, fit: SparseAdditiveFit) -> pd.DataFrame:
    """The numeric exposures, where they were measured.

    A percentile is left out if it lies below the detection limit, or among the most extreme rows.
    """
    assert fit.data is not None
    screen, found = analysis.screen, {}
    for name in (name for name in fit.design.exposures if name in fit.design.variables):
        values = fit.data[name][analysis.model.data[name].notna()]
        below = fit.below_limit["share"].get(name, np.nan)
        percentiles = pd.Series(_quantiles(analysis, values, list(PERCENTILES.values())))
        shown = percentiles.between(*screen.bounds[name]) & ~(
            pd.Series(PERCENTILES.values()) <= below
        )
        geometric = np.nan
        if values.min() > 0 and name not in screen.flat:
            geometric = np.exp(np.average(np.log(values), weights=_weights(analysis, values.index)))
        found[name] = {
            "measured": len(values),
            BELOW: 100 * below,
            "geometric mean": geometric,
            **dict(zip(PERCENTILES, percentiles.where(shown), strict=True)),
            "distinct values": analysis.model.data[name].nunique(),
            "% in largest tie": 100 * values.value_counts(normalize=True).max(),
        }
    return pd.DataFrame.from_dict(found, orient="index").rename_axis("exposure")


def correlations(values: pd.DataFrame) -> pd.DataFrame:
    """Spearman's correlations, each in the rows that have both values."""
    if values.isna().any(axis=None):
        return values.corr("spearman", min_periods=4 * FEWEST_ROWS).rename_axis("exposure")
    # This is much quicker for many exposures.
    matrix = np.corrcoef(values.rank().to_numpy().T)
    return pd.DataFrame(matrix, values.columns.rename("exposure"), values.columns)
