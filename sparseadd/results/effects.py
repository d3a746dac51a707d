"""Curves, surfaces and mixture summaries, as tidy tables in the exposures' own units."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd.columns.checks import warn_outside
from sparseadd.columns.names import match
from sparseadd.results.posterior import evaluate, exposures_named, interval, name_among
from sparseadd.support.arguments import check_count
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats
from sparseadd.terms.design import PERCENTILES
from sparseadd.terms.kinds import Term
from sparseadd.terms.transforms import FEW_VALUES

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


Outcomes = str | Sequence[str] | None
QUARTILES = (0.25, 0.5, 0.75)


def curve(
    fit: "SparseAdditiveFit",
    name: str,
    at: ArrayLike | None = None,
    *,
    reference: float | None = None,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """The main effect of an exposure or a smooth covariate, indexed by its values.

    It is relative to its average over the data, or to its value at `reference`. `lower` and
    `upper` are pointwise. `band_lower` and `band_upper` hold the whole curve at once.

    Examples
    --------
    >>> fit.curve("x2").columns.tolist()
    ['mean', 'lower', 'upper', 'band_lower', 'band_upper']
    >>> fit.curve("x2", at=[0.8], reference=0.3)["lower"].item() > 0
    True
    """
    name = name_among(fit, name, list(fit.design.variables), "exposure or smooth covariate")
    term = next(term for term in fit.design.terms if term.names == (name,))
    points = _grid(fit, name, 100) if at is None else _numbers(at, name)
    values = {name: points if reference is None else np.append(points, _number(reference, name))}
    check_range(fit, values)
    matrix = fit.design.term_columns(values, [term])
    origin = fit.design.variables[name].center if reference is None else matrix[:, -1]
    draws = evaluate(fit, [term], matrix[:, : len(points)] - origin[:, None])
    return _table(fit, draws, pd.Index(points, name=name), level, outcome, ratio, bands=True)


def surface(
    fit: "SparseAdditiveFit",
    first: str,
    second: str,
    *,
    main_effects: bool = False,
    points: int = 30,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """The interaction of two exposures on a grid, with the columns of `curve`.

    With `main_effects`, their two curves are added to give the joint effect.

    Examples
    --------
    >>> fit.surface("x1", "x2").index.names
    FrozenList(['x1', 'x2'])
    """
    names = exposures_named(fit, [first, second])
    check_count("points", points, 2)
    terms = [term for term in fit.design.terms if set(term.names) <= set(names)]
    if len(terms) < 3 - main_effects:
        raise ValueError(f"The model has no interaction of {listed(names)}.")
    terms = terms if main_effects else terms[2:]
    index = pd.MultiIndex.from_product([_grid(fit, name, points) for name in names], names=names)
    values = {name: index.get_level_values(name).to_numpy() for name in names}
    matrix = fit.design.term_columns(values, terms)
    if main_effects:
        centers = np.concatenate([fit.design.variables[t.label].center for t in terms[:2]])
        matrix[: len(centers)] -= centers[:, None]
    return _table(fit, evaluate(fit, terms, matrix), index, level, outcome, ratio, bands=True)


def mixture_effect(
    fit: "SparseAdditiveFit",
    exposures: Sequence[str] | None = None,
    quantiles: ArrayLike = PERCENTILES[5:16],
    *,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """The effect of moving every exposure from its median to its own quantile q.

    With `exposures`, only those move and the others stay at their medians. Quantiles are
    multiples of 0.05, by default from 0.25 to 0.75. An exposure that is mostly one value does
    not move over that range, and `attrs["equal_quartiles"]` lists any such.

    Examples
    --------
    >>> fit.mixture_effect().loc[0.5].tolist()
    [0.0, 0.0, 0.0]
    >>> fit.mixture_effect(["x2", "x4"]).loc[0.75, "lower"].item() > 0
    True
    """
    quantiles = _numbers(quantiles, "quantiles").round(10)
    moved = {
        name: _quantiles(fit, name, [*quantiles, 0.5]) for name in exposures_named(fit, exposures)
    }
    matrix, terms = _at_profiles(fit, moved)
    draws = evaluate(fit, terms, matrix[:, :-1] - matrix[:, -1:])
    table = _table(fit, draws, pd.Index(quantiles, name="quantile"), level, outcome, ratio)
    return _with_ties(fit, table, list(moved))


def exposure_effects(
    fit: "SparseAdditiveFit",
    exposures: Sequence[str] | None = None,
    *,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """Each exposure's effect from its 25th to its 75th percentile.

    The index level `others_at` is the quantile at which all other exposures are held. An
    exposure that is mostly one value has equal quartiles and so no effect here: use `contrast`.
    `attrs["equal_quartiles"]` lists such exposures.

    Examples
    --------
    >>> fit.exposure_effects().loc["x2"].index.tolist()
    [0.25, 0.5, 0.75]
    """
    names = exposures_named(fit, exposures)
    index = pd.Index(QUARTILES, name="others_at")
    tables = [
        _table(fit, evaluate(fit, terms, change), index, level, outcome, ratio)
        for change, terms in (_quartile_changes(fit, name) for name in names)
    ]
    return _with_ties(fit, pd.concat(tables, keys=names, names=["exposure"]), names)


def interaction_effects(
    fit: "SparseAdditiveFit",
    exposures: Sequence[str] | None = None,
    *,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """How each of `exposure_effects` changes as the others rise from their 25th to their 75th.

    It is zero by construction in a model without interactions.

    Examples
    --------
    >>> fit.interaction_effects().columns.tolist()
    ['mean', 'lower', 'upper']
    """
    names = exposures_named(fit, exposures)
    changes = [
        evaluate(fit, terms, change[:, 2:] - change[:, :1])
        for change, terms in (_quartile_changes(fit, name) for name in names)
    ]
    index = pd.Index(names, name="exposure")
    table = _table(fit, np.concatenate(changes, axis=1), index, level, outcome, ratio)
    return _with_ties(fit, table, names)


def contrast(
    fit: "SparseAdditiveFit",
    profile: Mapping[str, float],
    reference: Mapping[str, float] | None = None,
    *,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """The effect of moving from a `reference` profile of exposures to `profile`, in real units.

    An exposure that a profile does not name is at its median.

    Examples
    --------
    >>> fit.contrast({"x2": 0.9}).index.tolist()
    ['profile against reference']
    >>> fit.contrast({"x2": 0.9, "x4": 0.9}, {"x2": 0.1, "x4": 0.1})["lower"].item() > 0
    True
    """
    both = [
        checked_profile(fit, profile),
        checked_profile(fit, {} if reference is None else reference),
    ]
    moved = {
        name: np.array([side.get(name, _quantiles(fit, name, 0.5)) for side in both])
        for name in exposures_named(fit, [*both[0], *both[1]])
    }
    check_range(fit, moved)
    matrix, terms = _at_profiles(fit, moved)
    draws = evaluate(fit, terms, matrix[:, :1] - matrix[:, 1:])
    index = pd.Index(["profile against reference"], name="contrast")
    return _table(fit, draws, index, level, outcome, ratio)


def covariate_effects(
    fit: "SparseAdditiveFit", *, level: float = 0.95, outcome: Outcomes = None, ratio: bool = True
) -> pd.DataFrame:
    """Each linear covariate's effect per unit, and each category's against the reference level.

    Examples
    --------
    >>> fit.covariate_effects().index.tolist()
    ['x6']
    """
    labels = fit.design.covariate_labels[1:]
    draws = np.zeros((len(fit.outcome.names), 0, 1))
    if labels:
        draws = fit.draws("covariate_effect").transpose(1, 2, 0)
    index = pd.Index(labels, name="covariate")
    return _table(fit, draws / fit.outcome.scale[:, None, None], index, level, outcome, ratio)


def _grid(fit: "SparseAdditiveFit", name: str, points: int) -> Floats:
    """Values over the whole range, even on the unit scale so that a long tail takes few."""
    variable = fit.design.variables[name]
    ends = variable.quantiles[[0, -1]]
    levels, counts = np.unique(variable.quantiles, return_counts=True)
    # A percentile that occurs once may lie between two of the exposure's values.
    for values in (np.union1d(levels[counts > 1], ends), levels):
        if variable.distinct == len(values) <= FEW_VALUES:
            return values
    first, last = variable.unit(ends)
    positions = np.linspace(first, last, points)
    return variable.unit.inverse(positions).clip(*ends)


def _quantiles(fit: "SparseAdditiveFit", name: str, quantiles: ArrayLike) -> Any:
    steps = np.asarray(quantiles) * (len(PERCENTILES) - 1)
    if not ((np.abs(steps - steps.round()) < 1e-6) & (np.abs(steps - 10) <= 10)).all():
        raise ValueError(
            "A fit keeps each exposure's quantiles at multiples of 0.05 from 0 to 1. "
            "For other values, use contrast."
        )
    return fit.design.variables[name].quantiles[steps.round().astype(int)]


def checked_profile(fit: "SparseAdditiveFit", profile: Mapping[str, float]) -> dict[str, float]:
    if not hasattr(profile, "items"):
        example = {fit.design.exposures[0]: 1.5}
        raise ValueError(f"A profile gives exposures their values, as in {example}.")
    values: dict[str, float] = {}
    for key, value in profile.items():
        if (name := exposures_named(fit, [key])[0]) in values:
            raise ValueError(f"A profile names {name!r} twice.")
        values[name] = _number(value, key)
    return values


def check_range(fit: "SparseAdditiveFit", values: Mapping[str, Floats]) -> None:
    outside = {
        name: (values[name] < low) | (values[name] > high)
        for name, (low, high) in _ranges(fit).items()
        if name in values
    }
    warn_outside(outside, "Each curve stays level from about the end of that range.")


def _ranges(fit: "SparseAdditiveFit") -> dict[str, Floats]:
    """Each curve's training range. A fit without its rows knows only its maps' wider ones."""
    if fit.data is None or fit.settings["transform"] == "unit":
        return {name: v.unit.values[[0, -1]] for name, v in fit.design.variables.items()}
    rows = {name: fit.data[name].to_numpy() for name in fit.design.variables}
    return {name: np.array([x.min(), x.max()]) for name, x in rows.items()}


def _at_profiles(
    fit: "SparseAdditiveFit", moved: Mapping[str, Floats], others_at: ArrayLike = 0.5
) -> tuple[Floats, list[Term]]:
    """The terms that involve the exposures `moved`, and their columns at those values."""
    terms = [t for t in fit.design.exposure_terms if not moved.keys().isdisjoint(t.names)]
    others_at = np.broadcast_to(others_at, len(next(iter(moved.values()))))
    still = {name for term in terms for name in term.names} - moved.keys()
    values = {name: _quantiles(fit, name, others_at) for name in still} | dict(moved)
    return fit.design.term_columns(values, terms), terms


def _quartile_changes(fit: "SparseAdditiveFit", name: str) -> tuple[Floats, list[Term]]:
    moved = {name: _quantiles(fit, name, np.repeat([0.75, 0.25], 3))}
    matrix, terms = _at_profiles(fit, moved, QUARTILES * 2)
    return matrix[:, :3] - matrix[:, 3:], terms


def _with_ties(fit: "SparseAdditiveFit", table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    tied = [name for name in names if np.ptp(_quantiles(fit, name, QUARTILES)) == 0]
    table.attrs["equal_quartiles"] = tied
    return table


def _table(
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
        tables = [_table(fit, draws, index, level, name, ratio, bands) for name in outcome]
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


def _numbers(values: Any, name: str) -> Floats:
    numbers = pd.to_numeric(np.ravel(values), errors="coerce").astype(float)
    if not numbers.size or not np.isfinite(numbers).all():
        raise ValueError(f"The values given for {name!r} must be finite numbers, and at least one.")
    return numbers


def _number(value: Any, name: str) -> float:
    if np.size(value) > 1:
        raise ValueError(f"Give one value for {name!r}, not {np.size(value)}.")
    return _numbers(value, name).item()


def _band(draws: Floats, pointwise: Mapping[str, Floats], level: float) -> dict[str, Floats]:
    """Widen the pointwise intervals about their middle until they hold `level` of whole curves."""
    middle = (pointwise["upper"] + pointwise["lower"]) / 2
    half = (pointwise["upper"] - pointwise["lower"]) / 2
    # A term that is nearly always off has an interval of no width, which no factor could widen.
    unit = np.where(half > 0, half, draws.std(axis=1))
    distance = np.abs(draws - middle[:, None]) / np.where(unit > 0, unit, 1)[:, None]
    reach = np.maximum(np.quantile(distance.max(axis=0), level) * unit, half)
    return {"band_lower": middle - reach, "band_upper": middle + reach}
