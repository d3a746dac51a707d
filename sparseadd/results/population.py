"""The people over whom a risk is averaged, under two profiles of the exposures."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from sparseadd.columns.values import as_numbers, column_of, select
from sparseadd.results.lines import widened
from sparseadd.results.posterior import rows_of
from sparseadd.results.prediction import checked_rows
from sparseadd.results.profiles import check_range, checked_profile
from sparseadd.support.types import Floats
from sparseadd.terms.design import some_rows

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


class Population(NamedTuple):
    """Checked rows, their weights with a mean of one, and the rows under each profile."""

    table: pd.DataFrame
    weights: Floats
    sides: list[pd.DataFrame]


def under_profiles(
    fit: "SparseAdditiveFit",
    profiles: Sequence[Mapping[str, Any] | None],
    data: pd.DataFrame | None,
) -> Population:
    """Each person keeps their covariates, and their own value of an exposure that is not named."""
    # A fit without its rows learns the baseline hazard from these.
    table = checked_rows(fit, data, observed=fit.outcome.time is not None and fit.data is None)
    if (strata := fit.outcome.strata) is not None:
        table[strata] = select(rows_of(fit, data), [], [strata], missing=None)[strata].array
    checked = [checked_profile(fit, profile) for profile in profiles]
    names = {name for side in checked for name in side}
    check_range(fit, {k: np.array([side.get(k, np.nan) for side in checked]) for k in names})
    sides = []
    for side in checked:
        sides.append(table.copy(deep=False))
        for name, value in side.items():
            factor = fit.design.labelled.get(name)
            sides[-1][name] = value if factor is None else factor.levels[int(value)]
    return Population(table, weights_of(fit, data, len(table)), sides)


def weights_of(fit: "SparseAdditiveFit", data: pd.DataFrame | None, count: int) -> Floats:
    """The training rows' survey weights, or those in the same column of another table."""
    name = (fit.settings.get("survey") or {}).get("weights")
    if name is None:
        return np.ones(count)
    if data is None and fit.weights is not None:
        return fit.weights
    assert data is not None
    weights = as_numbers(column_of(data, name), name).to_numpy()
    if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise ValueError(f"The weights {name!r} must be numbers, none negative and not all zero.")
    return weights / weights.mean()


def design_based(
    fit: "SparseAdditiveFit", population: Population, draws: Floats, level: float, compared: bool
) -> Floats:
    """Draws widened for a survey design. A comparison of the profiles widens as its contrast."""
    if (survey := fit.design_variance) is None:
        return draws
    stretch = fit.settings.get("average_stretch", 1.0)
    if compared:
        terms, some = fit.design.exposure_terms, some_rows(len(population.table))
        after, before = (
            fit.design.term_columns(fit.design.values(side.iloc[some]), terms)
            @ population.weights[some]
            for side in population.sides
        )
        stretch = survey.stretch(terms, (after - before)[:, None]).item()
    return widened(draws, stretch, survey.degrees_of_freedom, level)
