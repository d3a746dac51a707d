"""Risks averaged over people, which are easier to read than odds or hazard ratios."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sparseadd.results import hazards
from sparseadd.results.links import ROWS, over_rows
from sparseadd.results.population import Population, design_based, under_profiles
from sparseadd.results.posterior import interval
from sparseadd.results.profiles import finite_numbers
from sparseadd.support.types import Floats

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


def risk_difference(
    fit: "SparseAdditiveFit",
    profile: Mapping[str, Any],
    reference: Mapping[str, Any] | None = None,
    data: pd.DataFrame | None = None,
    *,
    time: float | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The outcome's mean, averaged over people, under two profiles, and the difference.

    Each person keeps their covariates, and their own value of any exposure that a profile does
    not name, so by default the reference is the exposures as they are. For a binary outcome the
    means are risks, and for survival times they are risks by `time`. Without the group column,
    each row counts as a new group of its own. Under a survey, `data` needs its column of weights,
    and all its rows count, whatever the fit's subpopulation. The intervals take the people's
    covariates as fixed.

    Examples
    --------
    >>> fit.risk_difference({"x2": 0.7}, {"x2": 0.3}).index.tolist()
    ['profile', 'reference', 'difference']
    """
    population, risks = _risks(fit, profile, reference, data, time)
    difference = design_based(fit, population, risks[:1] - risks[1:], level, compared=True)
    draws = np.vstack([design_based(fit, population, risks, level, compared=False), difference])
    table = pd.DataFrame(interval(draws, level), ["profile", "reference", "difference"])
    table.attrs = {"unit": _unit(fit, time), "no_effect": 0.0}
    return table


def risk_ratio(
    fit: "SparseAdditiveFit",
    profile: Mapping[str, Any],
    reference: Mapping[str, Any] | None = None,
    data: pd.DataFrame | None = None,
    *,
    time: float | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """As `risk_difference`, with the `ratio` of the two means, whose "mean" is geometric.

    Examples
    --------
    >>> table = data.assign(high=data["y"] > data["y"].median())
    >>> binary = sa.SparseAdditive(table, "high", ["x2", "x3"], family="binomial").fit()
    >>> binary.risk_ratio({"x2": 0.7}, {"x2": 0.3}).index.tolist()
    ['profile', 'reference', 'ratio']
    """
    population, risks = _risks(fit, profile, reference, data, time)
    if not (risks > 0).all():
        raise ValueError("A ratio needs two positive means or risks. Use risk_difference.")
    logs = design_based(fit, population, np.log(risks[:1] / risks[1:]), level, compared=True)
    each = design_based(fit, population, risks, level, compared=False)
    ratio = pd.DataFrame(interval(logs, level), ["ratio"]).apply(np.exp)
    table = pd.concat([pd.DataFrame(interval(each, level), ["profile", "reference"]), ratio])
    table.attrs = {"unit": _unit(fit, time), "no_effect": 1.0}
    return table


def _unit(fit: "SparseAdditiveFit", time: float | None) -> str:
    until = "" if time is None else f" by {fit.outcome.time} {time:g}"
    return f"{fit.outcome.distribution.quantity} {fit.outcome.names[0]}{until}"


def _risks(
    fit: "SparseAdditiveFit",
    profile: Mapping[str, Any],
    reference: Mapping[str, Any] | None,
    data: pd.DataFrame | None,
    time: float | None,
) -> tuple[Population, Floats]:
    """Draws of the mean under each profile, as (2, draw)."""
    family = fit.outcome.distribution
    if len(fit.outcome.names) > 1:
        raise ValueError("Risks are for a single outcome. For several, use contrast.")
    if time is None and fit.outcome.time is not None:
        raise ValueError(f"Give time, the {fit.outcome.time!r} by which the risk is wanted.")
    if time is not None and fit.outcome.time is None:
        raise ValueError('time needs a fit with family="cox".')
    if time is None and family.in_sets:
        raise ValueError("Matched sets fix the share of cases, and so give no risks. Use contrast.")
    population = under_profiles(fit, [profile, reference], data)
    if time is not None:
        if np.size(time) != 1:
            raise ValueError("Give one time. For several, use survival.")
        alive = hazards.standardised(fit, population, finite_numbers(time, "time"))
        return population, 1 - alive[:, 0]
    weights = population.weights
    # A continuous outcome's link can be averaged first, unless its rows are weighted.
    quick = fit.outcome.continuous and (weights == 1).all()

    def total(link: Floats, rows: slice) -> Floats:
        shares = weights[rows].sum(keepdims=True) if quick else weights[rows]
        return (shares @ family.mean(link))[:, None]

    totals = [
        over_rows(fit, side, total, averaging=ROWS, linear=quick) for side in population.sides
    ]
    return population, np.sum(totals, axis=(1, 2)) / len(weights)
