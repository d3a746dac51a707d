"""Profiles of the exposures, and the change in the design's columns between two of them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd.columns.checks import warn_outside
from sparseadd.results.posterior import exposures_named
from sparseadd.support.types import Floats
from sparseadd.terms.kinds import Term
from sparseadd.terms.variables import PERCENTILES

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


# Each exposure's values at some points. Those of a categorical one are the codes of its levels.
Profiles = Mapping[str, Floats]


def at_quantiles(fit: "SparseAdditiveFit", name: str, quantiles: ArrayLike) -> Any:
    """A categorical exposure has no quantiles, and stays at its reference."""
    steps = np.asarray(quantiles) * (len(PERCENTILES) - 1)
    if not ((np.abs(steps - steps.round()) < 1e-6) & (np.abs(steps - 10) <= 10)).all():
        raise ValueError(
            "A fit keeps each exposure's quantiles at multiples of 0.05 from 0 to 1. "
            "For other values, use contrast."
        )
    if name in fit.design.categories:
        return np.zeros(steps.shape)
    return fit.design.variables[name].quantiles[steps.round().astype(int)]


def change(
    fit: "SparseAdditiveFit", to: Profiles, start: Profiles, others_at: ArrayLike = 0.5
) -> tuple[list[Term], Floats]:
    """The terms that a move between profiles involves, and the change in their columns.

    With a modifier, each point is repeated for every level.
    """
    design, count = fit.design, len(next(iter(to.values())))
    terms = design.terms_in(to)
    still = {name for term in terms for name in term.names} - {*to, design.by}
    others = {name: at_quantiles(fit, name, np.broadcast_to(others_at, count)) for name in still}
    after, before = (
        design.term_columns(at_levels(fit, {**others, **side}), terms) for side in (to, start)
    )
    return terms, after - before


def at_levels(fit: "SparseAdditiveFit", values: Profiles) -> Profiles:
    """Each point repeated for every level of the modifier, if there is one."""
    if (by := fit.design.by) is None:
        return values
    levels, count = len(fit.design.factors[by].levels), len(next(iter(values.values())))
    repeated = {name: np.repeat(column, levels) for name, column in values.items()}
    return repeated | {by: np.tile(np.arange(levels, dtype=float), count)}


def checked_profile(
    fit: "SparseAdditiveFit", profile: Mapping[str, Any] | None
) -> dict[str, float]:
    """A user's profile, in the fit's own spelling and with categories as their codes."""
    if profile is None:
        return {}
    if not hasattr(profile, "items"):
        example = {fit.design.exposures[0]: 1.5}
        raise ValueError(f"A profile gives exposures their values, as in {example}.")
    values: dict[str, float] = {}
    for key, value in profile.items():
        if (name := exposures_named(fit, [key])[0]) in values:
            raise ValueError(f"A profile names {name!r} twice.")
        if np.size(value) > 1:
            raise ValueError(f"Give one value for {key!r}, not {np.size(value)}.")
        values[name] = coded(fit, name, value).item()
    return values


def coded(fit: "SparseAdditiveFit", name: str, values: Any) -> Floats:
    """Values that a user gave for a variable: numbers, or the labels of its categories."""
    if name in fit.design.categories:
        labels = pd.Series(np.ravel(values), dtype=object)
        return fit.design.categories[name].factor.codes(labels).astype(float)
    return finite_numbers(values, name)


def finite_numbers(values: Any, name: str) -> Floats:
    numbers = pd.to_numeric(np.ravel(values), errors="coerce").astype(float)
    if not numbers.size or not np.isfinite(numbers).all():
        raise ValueError(f"The values given for {name!r} must be finite numbers, and at least one.")
    return numbers


def check_range(fit: "SparseAdditiveFit", values: Mapping[str, Floats]) -> None:
    outside = {
        name: (values[name] < low) | (values[name] > high)
        for name, (low, high) in _ranges(fit).items()
        if name in values
    }
    warn_outside(outside, "Each curve stays level from about the end of that range.")


def _ranges(fit: "SparseAdditiveFit") -> dict[str, Floats]:
    """Each curve's training range. A fit without its rows knows only its maps' wider ones."""
    imputed = "imputations" in fit.settings
    if fit.data is None or imputed or fit.settings["transform"] == "unit":
        return {name: v.unit.values[[0, -1]] for name, v in fit.design.variables.items()}
    rows = {name: fit.data[name].to_numpy() for name in fit.design.variables}
    return {name: np.array([x.min(), x.max()]) for name, x in rows.items()}
