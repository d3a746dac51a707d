"""Effects of moving the exposures, one at a time or together, as tidy tables."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd.results.lines import widened
from sparseadd.results.posterior import exposures_named
from sparseadd.results.profiles import (
    at_quantiles,
    change,
    check_range,
    checked_profile,
    finite_numbers,
)
from sparseadd.results.tables import Outcomes, by_level, draws_of, tabulate, with_unshrunk
from sparseadd.support.arguments import check_choice
from sparseadd.support.types import Floats
from sparseadd.terms.kinds import Term
from sparseadd.terms.variables import PERCENTILES

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


QUARTILES = (0.25, 0.5, 0.75)


class _Comparison(NamedTuple):
    """One exposure's typical contrast, or one of its categories against the reference."""

    label: str
    name: str
    low: float
    high: float


def mixture_effect(
    fit: "SparseAdditiveFit",
    exposures: Sequence[str] | None = None,
    quantiles: ArrayLike | None = None,
    *,
    shrunk: bool = True,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """The effect of moving every exposure from its median to its own quantile q.

    With `exposures`, only those move and the others stay at their medians. Categorical ones stay
    at their reference. Quantiles are multiples of 0.05, by default from 0.25 to 0.75, or further
    out if no exposure would move. `attrs["unmoved"]` lists the exposures that do not move, and
    `attrs["equal_quartiles"]` those that are mostly one value.

    Examples
    --------
    >>> fit.mixture_effect().loc[0.5].tolist()
    [0.0, 0.0, 0.0]
    >>> fit.mixture_effect(["x2", "x4"]).loc[0.75, "lower"].item() > 0
    True
    """
    names = exposures_named(fit, exposures)
    points = _moving_quantiles(fit, names) if quantiles is None else quantiles
    points = finite_numbers(points, "quantiles").round(10)
    to = {name: at_quantiles(fit, name, points) for name in names}
    start = {name: at_quantiles(fit, name, np.full(len(points), 0.5)) for name in names}
    draws = draws_of(fit, *change(fit, to, start), level, shrunk)
    table = tabulate(
        fit, draws, by_level(fit, pd.Index(points, name="quantile")), level, outcome, ratio
    )
    table.attrs["unmoved"] = [name for name in names if (to[name] == start[name]).all()]
    return _with_ties(fit, table, names)


def exposure_effects(
    fit: "SparseAdditiveFit",
    exposures: Sequence[str] | None = None,
    *,
    per: str = "iqr",
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """Each exposure's effect from its 25th to its 75th percentile, shrunk and unshrunk.

    The index level `others_at` is the quantile at which all other exposures are held. `low` and
    `high` are the two values compared. Where the quartiles are one value, that is compared with
    the median of the others, and `attrs["equal_quartiles"]` lists such exposures. So it is
    where both lie below a detection limit, with the median for that value. A categorical
    exposure has a row "name[category]" for each category against the first, with no values.

    `per="doubling"` divides by the number of doublings from `low` to `high`. An exposure whose
    `low` is not positive cannot double, and keeps its contrast: `attrs["not_doubled"]` lists those.

    Examples
    --------
    >>> fit.exposure_effects().loc["x2"].index.tolist()
    [0.25, 0.5, 0.75]
    >>> list(fit.exposure_effects(per="doubling"))[3:]
    ['unshrunk', 'unshrunk_lower', 'unshrunk_upper', 'low', 'high']
    """
    check_choice("per", per, ["iqr", "doubling"])
    names = exposures_named(fit, exposures)
    rows = _comparisons(fit, names)
    doubled = [row for row in rows if per == "doubling" and row.low > 0]
    tables = []
    for first in range(0, len(rows), 100):
        some, changes = rows[first : first + 100], []
        for row in some:
            terms, matrix = _change_of(fit, row, QUARTILES)
            changes.append((terms, matrix / (np.log2(row.high / row.low) if row in doubled else 1)))
        levels = [[row.label for row in some], QUARTILES]
        index = by_level(fit, pd.MultiIndex.from_product(levels, names=["exposure", "others_at"]))
        tables.append(_both_ways(fit, changes, index, level, outcome, ratio))
    table = pd.concat(tables)
    numeric = {row.label: row for row in rows if row.name in fit.design.variables}
    for side in ("low", "high"):
        values = {label: getattr(row, side) for label, row in numeric.items()}
        table[side] = [values.get(label, np.nan) for label in table.index.get_level_values(0)]
    if per == "doubling":
        table.attrs["not_doubled"] = [row.label for row in rows if row not in doubled]
    return _with_ties(fit, table, names)


def interaction_effects(
    fit: "SparseAdditiveFit",
    exposures: Sequence[str] | None = None,
    *,
    shrunk: bool = True,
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
    if (
        not shrunk
        and fit.unshrunk is not None
        and not fit.unshrunk.covers(fit.design.terms_in(names))
    ):
        raise ValueError(
            "This fit has too many pairs for unshrunk interactions. List only those of interest."
        )
    rows, draws = _comparisons(fit, names), []
    for row in rows:
        (terms, high), (_, low) = (_change_of(fit, row, [quantile]) for quantile in (0.75, 0.25))
        draws.append(draws_of(fit, terms, high - low, level, shrunk))
    index = by_level(fit, pd.Index([row.label for row in rows], name="exposure"))
    table = tabulate(fit, np.concatenate(draws, axis=1), index, level, outcome, ratio)
    return _with_ties(fit, table, names)


def modification(
    fit: "SparseAdditiveFit",
    exposures: Sequence[str] | None = None,
    *,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """How the effects at each level of `by` differ from those at the first, shrunk and unshrunk.

    Each exposure has the contrast of `exposure_effects`, with the others at their medians. The
    row "mixture" moves them all from their 25th to their 75th percentile. For ratios, the
    difference is a ratio of ratios.

    Examples
    --------
    >>> table = data.assign(sex=np.resize(["female", "male"], 500))
    >>> modified = sa.SparseAdditive(table, "y", ["x2", "x3"], by="sex").fit()
    >>> modified.modification().index.tolist()
    [('x2', 'male'), ('x3', 'male'), ('mixture', 'male')]
    """
    if fit.design.by is None:
        raise ValueError("The model has no modifier. Name one with by.")
    names = exposures_named(fit, exposures)
    changes = {row.label: _change_of(fit, row, [0.5]) for row in _comparisons(fit, names)}
    if any(name in fit.design.variables for name in names):
        ends = _moving_quantiles(fit, names)[[-1, 0], None]
        sides = [{name: at_quantiles(fit, name, end) for name in names} for end in ends]
        changes["mixture" if "mixture" not in changes else "the mixture"] = change(
            fit, sides[0], sides[1]
        )
    differences = [(terms, matrix[:, 1:] - matrix[:, :1]) for terms, matrix in changes.values()]
    index = by_level(fit, pd.Index(list(changes), name="exposure"), first=1)
    return _both_ways(fit, differences, index, level, outcome, ratio)


def contrast(
    fit: "SparseAdditiveFit",
    profile: Mapping[str, Any],
    reference: Mapping[str, Any] | None = None,
    *,
    shrunk: bool = True,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """The effect of moving from a `reference` profile of exposures to `profile`, in real units.

    An exposure that a profile does not name is at its median, or at its first category.

    Examples
    --------
    >>> fit.contrast({"x2": 0.9}).index.tolist()
    ['profile against reference']
    >>> fit.contrast({"x2": 0.9, "x4": 0.9}, {"x2": 0.1, "x4": 0.1})["lower"].item() > 0
    True
    """
    both = [checked_profile(fit, profile), checked_profile(fit, reference)]
    moved = {
        name: np.array([side.get(name, at_quantiles(fit, name, 0.5)) for side in both])
        for name in exposures_named(fit, [*both[0], *both[1]])
    }
    check_range(fit, moved)
    to, start = ({name: values[k : k + 1] for name, values in moved.items()} for k in (0, 1))
    draws = draws_of(fit, *change(fit, to, start), level, shrunk)
    index = by_level(fit, pd.Index(["profile against reference"], name="contrast"))
    return tabulate(fit, draws, index, level, outcome, ratio)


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
    if fit.design_variance is not None:
        draws = widened(draws, 1.0, fit.design_variance.degrees_of_freedom, level)
    index = pd.Index(labels, name="covariate")
    return tabulate(fit, draws / fit.outcome.scale[:, None, None], index, level, outcome, ratio)


def _comparisons(fit: "SparseAdditiveFit", names: list[str]) -> list[_Comparison]:
    rows = []
    for name in names:
        if name in fit.design.variables:
            rows.append(_Comparison(name, name, *fit.design.variables[name].compared))
        else:
            labels = fit.design.categories[name].factor.contrast_names
            rows += [_Comparison(label, name, 0, k) for k, label in enumerate(labels, 1)]
    return rows


def _change_of(
    fit: "SparseAdditiveFit", row: _Comparison, others_at: Sequence[float]
) -> tuple[list[Term], Floats]:
    to, start = ({row.name: np.full(len(others_at), value, float)} for value in (row.high, row.low))
    return change(fit, to, start, others_at)


def _both_ways(
    fit: "SparseAdditiveFit",
    changes: list[tuple[list[Term], Floats]],
    index: pd.Index,
    level: float,
    outcome: Outcomes,
    ratio: bool,
) -> pd.DataFrame:
    def table(shrunk: bool) -> pd.DataFrame:
        draws = np.concatenate([draws_of(fit, *one, level, shrunk) for one in changes], axis=1)
        return tabulate(fit, draws, index, level, outcome, ratio)

    return with_unshrunk(table(True), None if fit.unshrunk is None else table(False))


def _moving_quantiles(fit: "SparseAdditiveFit", names: list[str]) -> Floats:
    """From 0.25 to 0.75, or as much further as it takes for some exposure to move."""
    if not any(name in fit.design.variables for name in names):
        raise ValueError("A mixture effect needs a numeric exposure. For categories, use contrast.")
    for k in range(5, -1, -1):
        quantiles = PERCENTILES[k : len(PERCENTILES) - k]
        if any(np.ptp(at_quantiles(fit, name, quantiles)) for name in names):
            break
    return quantiles


def _with_ties(fit: "SparseAdditiveFit", table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    numeric = {name: fit.design.variables[name] for name in names if name in fit.design.variables}
    tied = [
        k for k, v in numeric.items() if v.untied is not None or v.quantiles[5] == v.quantiles[15]
    ]
    table.attrs["equal_quartiles"] = tied
    return table
