"""The tables that describe the data."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sparseadd.columns.names import match
from sparseadd.model.additive import SparseAdditive
from sparseadd.report import derived, privacy
from sparseadd.report.analysis import Analysis
from sparseadd.report.privacy import RARE
from sparseadd.report.wording import decimals, fixed, number, percent

_MOST_ROWS = 10_000
WITHHELD = "–"
PERCENTILES = {"5th": 0.05, "25th": 0.25, "median": 0.5, "75th": 0.75, "95th": 0.95}


def some_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, or a random sample of them that is large enough for any average."""
    return rows if len(rows) <= _MOST_ROWS else rows.sample(_MOST_ROWS, random_state=0)


def rows(analysis: Analysis) -> pd.DataFrame:
    used, eligible = len(analysis.model.data), len(analysis.table)
    counts = {"used": used, "dropped": eligible - used}
    if analysis.settings["subset"]:
        counts["outside the subset"] = len(analysis.source) - eligible
    return pd.DataFrame({"rows": counts}).rename_axis("status")


def sample(analysis: Analysis) -> pd.DataFrame:
    """Table 1: the outcomes and covariates in the rows used."""
    used = analysis.model.data.index
    return _describe(analysis, {"All": used}, across=False)


def left_out(analysis: Analysis) -> pd.DataFrame:
    """The rows used against those dropped for missing values. Empty if those are only a few."""
    used = analysis.model.data.index
    dropped = analysis.table.index.difference(used)
    if not len(dropped) or analysis.screen.few(_people(analysis).loc[dropped]):
        return pd.DataFrame()
    return _describe(analysis, {"Included": used, "Left out": dropped}, across=False)


def _describe(analysis: Analysis, parts: Mapping[str, pd.Index], across: bool) -> pd.DataFrame:
    """A column for each part of the rows. If `across`, their total is shown elsewhere."""
    spec, label = analysis.model.specification, analysis.label
    people, blocks = _people(analysis), {}
    for name in [*spec.outcomes, *spec.smooth, *spec.numeric, *spec.factors]:
        source = label.source(name)
        if name in analysis.screen.flat:
            continue
        if name in spec.factors or _two_valued(analysis, name):
            heading = f"{label(source)}, n (%)"
            block = _counts(analysis, name, parts, people, across)
        else:
            skewed = name in label.logged
            heading = (
                f"{label.with_unit(source)}, {'median (quartiles)' if skewed else 'mean (SD)'}"
            )
            values = derived.numbers(analysis.table, source)
            cells = [
                _centre(analysis, values[at].dropna(), people, skewed) for at in parts.values()
            ]
            block = pd.DataFrame([cells], [""], list(parts))
        blocks[heading] = block
    table = pd.concat(blocks, names=["column", "category"])
    return table.set_axis([f"{name} (n = {len(at):,})" for name, at in parts.items()], axis=1)


def _people(analysis: Analysis) -> pd.DataFrame:
    """What `Screen.few` needs to know of each row."""
    group, table = analysis.screen.group, analysis.table
    return table[[]] if group is None else derived.categories(table, group).to_frame()


def _two_valued(analysis: Analysis, name: str) -> bool:
    values = analysis.model.data[name].dropna()
    return bool(values.dtype != float or set(values.unique()) <= {0, 1}) or (
        analysis.model.specification.family == "binomial" and name in analysis.model.outcome.names
    )


def _counts(
    analysis: Analysis, name: str, parts: Mapping[str, pd.Index], people: pd.DataFrame, across: bool
) -> pd.DataFrame:
    """Counts and percentages of the known values, with rare categories together."""
    values = derived.categories(analysis.table, name)
    used = values[analysis.model.data.index]
    levels = list(values.cat.categories)
    rare = [level for level in levels if (used == level).sum() == 0]
    rare += analysis.screen.rare.get(name, [])
    levels = [level for level in levels if level not in rare] + [RARE] * bool(rare)
    values = values.astype(object).mask(values.isin(rare), RARE)
    counts, hidden = (pd.DataFrame(start, levels, list(parts)) for start in (0, False))
    for part, at in parts.items():
        for level, members in people.loc[at].groupby(values[at]):
            counts.loc[str(level), part] = len(members)
            whole = len(at) == len(used) and at.equals(used.index)
            hidden.loc[str(level), part] = not whole and analysis.screen.few(members)
    shares = (counts / counts.sum()).fillna(0)
    cells = counts.map("{:,}".format) + " (" + shares.map(percent) + ")"
    cells = cells.mask(privacy.with_complements(hidden, counts, across), WITHHELD)
    cells = cells[counts.sum(axis=1) > 0]
    # A column of zeros and ones needs only its ones.
    return cells.loc[["1"]].set_axis([""]) if sorted(cells.index) == ["0", "1"] else cells


def _centre(analysis: Analysis, values: pd.Series, people: pd.DataFrame, skewed: bool) -> str:
    if values.empty:
        return ""
    differing = values.index[values != values.mode().iloc[0]]
    if any(analysis.screen.few(people.loc[at]) for at in (values.index, differing)):
        return WITHHELD
    if not skewed:
        places = decimals(0, values.std() / 2)
        return f"{fixed(values.mean(), places)} ({fixed(values.std(), places)})"
    low, middle, high = map(number, values.quantile([0.25, 0.5, 0.75]))
    # In a small part, the quartiles are among its few most extreme rows.
    return f"{middle} ({low} to {high})" if len(values) >= 4 * privacy.FEWEST_ROWS else middle


def missing(analysis: Analysis) -> pd.DataFrame:
    """How many values each column of the model lacks in the file, where it lacks any."""
    counts = {}
    for name in analysis.model.data.columns:
        column = analysis.table[match(name, list(analysis.table.columns))]
        if column.dtype.kind == "f":
            counts[analysis.label.source(name)] = (~np.isfinite(column.astype(float))).sum()
        else:
            counts[name] = derived.categories(analysis.table, name).isna().sum()
    table = pd.DataFrame({"missing": counts}).rename_axis("column").query("missing > 0")
    table["% of rows"] = 100 * table["missing"] / len(analysis.table)
    return table.sort_values("missing", ascending=False, kind="stable")


def exposures(analysis: Analysis) -> pd.DataFrame:
    """Geometric means, ties, and those percentiles that are not among the most extreme rows."""
    screen, found = analysis.screen, {}
    for name in analysis.model.specification.exposures:
        values = analysis.model.data[name].dropna()
        percentiles = values.quantile(list(PERCENTILES.values()))
        shown = percentiles.where(percentiles.between(*screen.bounds[name]))
        positive = values.min() > 0 and name not in screen.flat
        found[name] = {
            "geometric mean": np.exp(np.log(values).mean()) if positive else np.nan,
            **dict(zip(PERCENTILES, shown, strict=True)),
            "distinct values": values.nunique(),
            "% in largest tie": 100 * values.value_counts(normalize=True).max(),
        }
    return pd.DataFrame.from_dict(found, orient="index").rename_axis("exposure")


def correlations(model: SparseAdditive) -> pd.DataFrame:
    """Spearman's correlations between the exposures."""
    ranks = model.data[model.specification.exposures].rank()
    matrix = np.atleast_2d(np.corrcoef(ranks.to_numpy().T))
    return pd.DataFrame(matrix, ranks.columns.rename("exposure"), ranks.columns)
