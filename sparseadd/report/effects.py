"""A fit's effects on the reader's scale: in real units, as ratios, or as percentages."""

from collections.abc import Mapping
from functools import partial
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparseadd.report.analysis import Analysis
from sparseadd.report.wording import decimals
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.results.tables import with_unshrunk

TOGETHER = "All together"
SHRUNK = ["mean", "lower", "upper"]
UNSHRUNK = ["unshrunk", "unshrunk_lower", "unshrunk_upper"]


class Move(NamedTuple):
    """Two profiles of the exposures. Their contrast is divided by `doublings`."""

    low: Mapping[str, Any]
    high: Mapping[str, Any]
    doublings: float = 1.0


def in_percent(analysis: Analysis, outcome: str | None = None) -> bool:
    """Whether effects are on a logarithm, and so are shown as percentages."""
    names = analysis.model.specification.outcomes
    return (outcome or (names[0] if len(names) == 1 else "")) in analysis.label.logged


def unit(analysis: Analysis, outcome: str | None = None) -> str:
    """What an effect is, in the user's words."""
    names, label = analysis.model.specification.outcomes, analysis.label
    if ratio := analysis.model.outcome.distribution.ratio:
        return str(ratio)
    if outcome is None and len(names) > 1:
        return "difference in the overall score (SD)"
    name = outcome or names[0]
    if in_percent(analysis, outcome):
        return f"% difference in {label(label.source(name))}"
    return f"difference in {label.with_unit(name)}"


def rescaled(analysis: Analysis, table: pd.DataFrame, outcome: str | None = None) -> pd.DataFrame:
    """A table of the library's effects, as percentages if the outcome is a logarithm."""
    result = (100 * table.apply(np.expm1)) if in_percent(analysis, outcome) else table.copy()
    result.attrs = {"unit": unit(analysis, outcome), "no_effect": table.attrs["no_effect"]}
    return result


def finished(analysis: Analysis, logs: pd.DataFrame, outcome: str | None = None) -> pd.DataFrame:
    """Shrunk and unshrunk effects on the link's scale, as the report shows them.

    The index is the exposure and, with a modifier, its level.
    """
    ratio = not analysis.model.outcome.continuous
    table = logs[SHRUNK + UNSHRUNK].rename_axis(["exposure", "level"][: logs.index.nlevels])
    table = table.apply(np.exp) if ratio else table
    table.attrs = {"no_effect": float(ratio)}
    table = rescaled(analysis, table, outcome)
    table.loc[[key in analysis.screen.sparse for key in table.index], UNSHRUNK] = np.nan
    limits = table[UNSHRUNK[1:] if table["unshrunk"].notna().all() else SHRUNK[1:]].to_numpy()
    table.attrs["places"] = median_low(decimals(lower, upper, ratio) for lower, upper in limits)
    return table


def contrasts(
    fit: SparseAdditiveFit, moves: Mapping[str, Move], outcome: str | None = None
) -> pd.DataFrame:
    """Each move's effect on the link's scale, with the other exposures at their medians."""
    parts = {}
    for name, (low, high, doublings) in moves.items():
        contrast = partial(fit.contrast, high, low, outcome=outcome, ratio=False)
        unshrunk = None if fit.unshrunk is None else contrast(shrunk=False)
        parts[name] = with_unshrunk(contrast(), unshrunk) / doublings
    return pd.concat(parts).droplevel(1)


def clear(table: pd.DataFrame, columns: list[str] = SHRUNK) -> pd.Series:
    """Whether each interval excludes no effect."""
    null = table.attrs["no_effect"]
    return (table[columns[1]] > null) | (table[columns[2]] < null)
