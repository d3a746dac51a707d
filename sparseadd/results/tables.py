"""From a change in the design's columns to a tidy table of effects."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sparseadd.columns.names import match
from sparseadd.results.lines import widened
from sparseadd.results.posterior import evaluate, interval
from sparseadd.support.arguments import check_level
from sparseadd.support.types import Floats
from sparseadd.terms.kinds import Term

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


Outcomes = str | Sequence[str] | None


def draws_of(
    fit: "SparseAdditiveFit",
    terms: Sequence[Term],
    matrix: Floats,
    level: float,
    shrunk: bool = True,
) -> Floats:
    """Draws of some effects, as (outcome, point, draw), spread for an interval of that `level`."""
    check_level(level)
    if not shrunk:
        if fit.unshrunk is None:
            raise ValueError(
                "This fit has no unshrunk estimates: it has too many exposures for its rows, or "
                "was saved before they were kept. Fit again, with fewer exposures if need be."
            )
        corrected = evaluate(fit, terms, fit.unshrunk.start(terms, matrix))
        corrected += fit.unshrunk.correction(terms, matrix)
        return widened(corrected, 1.0, fit.unshrunk.degrees_of_freedom, level)
    draws = evaluate(fit, terms, matrix)
    if (survey := fit.design_variance) is not None:
        return widened(draws, survey.stretch(terms, matrix), survey.degrees_of_freedom, level)
    return draws


def by_level(fit: "SparseAdditiveFit", index: pd.Index, first: int = 0) -> pd.Index:
    """An index with a further level for the modifier, if there is one."""
    if (by := fit.design.by) is None:
        return index
    levels = fit.design.factors[by].levels[first:]
    old = [index.get_level_values(k).repeat(len(levels)) for k in range(index.nlevels)]
    return pd.MultiIndex.from_arrays([*old, list(levels) * len(index)], names=[*index.names, by])


def with_unshrunk(table: pd.DataFrame, unshrunk: pd.DataFrame | None) -> pd.DataFrame:
    """A table with the columns of its unshrunk twin, which are blank if there is none."""
    for own, name in [
        ("mean", "unshrunk"),
        ("lower", "unshrunk_lower"),
        ("upper", "unshrunk_upper"),
    ]:
        table[name] = np.nan if unshrunk is None else unshrunk[own].to_numpy()
    return table


def tabulate(
    fit: "SparseAdditiveFit",
    draws: Floats,
    index: pd.Index,
    level: float,
    outcome: Outcomes,
    ratio: bool,
    bands: bool = False,
) -> pd.DataFrame:
    """Summarise standardised draws of (outcome, point, draw), with the scale in `attrs`."""
    names, ratio_name = fit.outcome.names, fit.outcome.distribution.ratio
    if outcome is not None and not isinstance(outcome, str):
        if not (outcome := [match(name, names, "outcome") for name in outcome]):
            raise ValueError("Name at least one outcome, or leave the option out.")
        tables = [tabulate(fit, draws, index, level, name, ratio, bands) for name in outcome]
        table = pd.concat(tables, keys=outcome, names=["outcome"])
        units = {name: part.attrs["unit"] for name, part in zip(outcome, tables, strict=True)}
        table.attrs = {"no_effect": tables[0].attrs["no_effect"], "units": units}
        return table.reorder_levels([*range(1, table.index.nlevels), 0])
    if outcome is None and len(names) > 1:
        values, unit = draws.mean(axis=0), "change in overall score (SD)"
    else:
        k = 0 if outcome is None else names.index(match(outcome, names, "outcome"))
        values, unit = draws[k] * fit.outcome.scale[k], f"change in {names[k]}"
    summary = interval(values, level)
    summary |= _band(values, summary, level) if bands else {}
    table = pd.DataFrame(summary, index) + 0.0  # so that no zero prints as negative
    if ratio_name:
        table = table.apply(np.exp) if ratio else table
        unit = ratio_name if ratio else f"log {ratio_name}"
    table.attrs = {"unit": unit, "no_effect": float(bool(ratio_name and ratio))}
    return table


def _band(draws: Floats, pointwise: Mapping[str, Floats], level: float) -> dict[str, Floats]:
    """Widen the pointwise intervals about their middle until they hold `level` of whole curves."""
    middle = (pointwise["upper"] + pointwise["lower"]) / 2
    half = (pointwise["upper"] - pointwise["lower"]) / 2
    # A term that is nearly always off has an interval of no width, which no factor could widen.
    unit = np.where(half > 0, half, draws.std(axis=1))
    distance = np.abs(draws - middle[:, None]) / np.where(unit > 0, unit, 1)[:, None]
    reach = np.maximum(np.quantile(distance.max(axis=0), level) * unit, half)
    return {"band_lower": middle - reach, "band_upper": middle + reach}
