"""Predictions for rows of a table and scores."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from sparseadd.columns.names import fold, match
from sparseadd.columns.values import column_of, select
from sparseadd.imputation import limits as detection
from sparseadd.results import psis
from sparseadd.results.links import DRAWS, design_times, normal_scores, over_rows
from sparseadd.results.posterior import interval, rows_of
from sparseadd.results.profiles import check_range
from sparseadd.support.arguments import as_names, check_choice, check_count, check_level
from sparseadd.support.messages import warn
from sparseadd.support.types import Floats

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


_MOST_CELLS = 500_000_000
_LARGEST_LINK = 30  # a count of 10 million million


def predict(
    fit: "SparseAdditiveFit",
    new: pd.DataFrame | None = None,
    level: float = 0.95,
    *,
    interval: str | None = "credible",
) -> pd.DataFrame:
    """The mean of the outcome at each row, with `lower` and `upper` limits.

    A "credible" `interval` is for that mean, and a "predictive" one for a new observation.
    None gives the mean alone, which for a Gaussian outcome is ten times quicker.
    Several outcomes add an index level, each in its own units. For survival times and matched
    sets, the mean is the hazard or odds relative to that at the data's average link.

    Examples
    --------
    >>> fit.predict(data.head(3)).shape
    (3, 3)
    >>> fit.predict(data, interval="predictive").columns.tolist()
    ['mean', 'lower', 'upper']
    """
    check_choice("interval", interval, ["credible", "predictive", None])
    check_level(level)
    table = checked_rows(fit, new)
    limits = _limits(fit, table, level, interval)
    headings = ["mean", "lower", "upper"][: limits.shape[-1]]
    index, names = table.index, fit.outcome.names
    if len(names) > 1:
        labels = pd.Index(np.tile(np.array(names, object), len(table)), name="outcome")
        repeated = pd.DataFrame(index=index.repeat(len(names)))
        index = repeated.set_index(labels, append=True).index
    return pd.DataFrame(limits.swapaxes(0, 1).reshape(len(index), -1), index, headings)


def predict_draws(fit: "SparseAdditiveFit", new: pd.DataFrame | None = None) -> xr.DataArray:
    """Draws of the mean of the outcome, as (chain, draw, row), with `outcome` last if several.

    Examples
    --------
    >>> fit.predict_draws(data.head(3)).shape
    (4, 1000, 3)
    """
    table = checked_rows(fit, new)
    _check_cells(fit, len(table) * len(fit.outcome.names))
    return _labelled(
        fit, over_rows(fit, table, lambda link, _: fit.outcome.distribution.mean(link)), table
    )


def simulate(
    fit: "SparseAdditiveFit", new: pd.DataFrame | None = None, *, draws: int = 100, seed: int = 0
) -> xr.DataArray:
    """Replicated outcomes from evenly spaced draws, as (replicate, row, outcome).

    Examples
    --------
    >>> fit.simulate().shape
    (100, 500, 1)
    """
    check_count("draws", draws)
    table = checked_rows(fit, new)
    _check_cells(fit, len(table) * len(fit.outcome.names), draws)
    some = np.linspace(0, len(fit.draws("size")) - 1, draws).astype(int)
    link = over_rows(fit, table, lambda link, _: link, some)
    family, rng = fit.outcome.distribution, np.random.default_rng(seed)
    _needs_rows_of_their_own(fit)
    values = family.simulate(rng, link, family.nuisance(fit.draws)[some])
    if fit.errors is not None:
        sigma = fit.draws("sigma")[some]
        normal = (values - link) / sigma.T[:, None]
        values = link + fit.errors.from_normal(normal, sigma, _spread(fit, table))
    coords = {"row": _row_labels(table), "outcome": fit.outcome.names}
    return xr.DataArray(values.T, coords, ("replicate", "row", "outcome"))


def log_likelihood(fit: "SparseAdditiveFit", data: pd.DataFrame | None = None) -> xr.DataArray:
    """Each row's log likelihood as (chain, draw, row): of all its outcomes, given its group.

    Examples
    --------
    >>> fit.log_likelihood().shape
    (4, 1000, 500)
    """
    table = checked_rows(fit, data, observed=True)
    _check_cells(fit, len(table))
    densities = _log_densities(fit, table)
    values = over_rows(fit, table, lambda link, rows: densities(link, rows)[None])
    return _labelled(fit, values, table).rename("log_likelihood")


def log_score(fit: "SparseAdditiveFit", new: pd.DataFrame) -> pd.Series:
    """The log predictive density of the outcomes in each row of held-out data.

    Examples
    --------
    >>> fit.log_score(data.head(3)).shape
    (3,)
    """
    table = checked_rows(fit, new, observed=True)
    densities = _log_densities(fit, table)

    def average(link: Floats, rows: slice) -> Floats:
        return psis.log_mean_exp(densities(link, rows), link.dtype)[None]

    return pd.Series(over_rows(fit, table, average)[0], table.index, name="log_score")


def loo(fit: "SparseAdditiveFit", data: pd.DataFrame | None = None) -> pd.DataFrame:
    """Each training row's leave-one-out `elpd` by PSIS, with its `pareto_k`.

    The sum of `elpd` compares models. Where `pareto_k` exceeds 0.7 it cannot be trusted. With
    random intercepts it leaves out a row, not a group: for that, use `cross_validate`.
    `data` must be rows that the fit used. For other rows, use `log_score`.

    Examples
    --------
    >>> fit.loo().columns.tolist()
    ['elpd', 'pareto_k']
    """
    if (group := fit.settings["group"]) is not None and fit.intercepts is None:
        raise ValueError(
            f"loo needs the intercepts of {group!r}, and this fit was saved without them. "
            "Save it with rows=True."
        )
    table = checked_rows(fit, data, observed=True)
    if fit.intercepts is not None:
        # A row's likelihood under a new intercept is not the one that the fit used.
        fit.intercepts.groups.codes(table[match(group, list(table.columns))])
    densities = _log_densities(fit, table)
    if (count := len(fit.draws("size"))) < psis.LEAST_DRAWS:
        raise ValueError(f"loo needs at least {psis.LEAST_DRAWS} draws, and the fit has {count}.")

    def leave_out(link: Floats, rows: slice) -> Floats:
        return np.column_stack(psis.leave_one_out(densities(link, rows), link.dtype))[None]

    return pd.DataFrame(over_rows(fit, table, leave_out)[0], table.index, ["elpd", "pareto_k"])


def _limits(
    fit: "SparseAdditiveFit", table: pd.DataFrame, level: float, kind: str | None
) -> Floats:
    """The mean, and the limits of that `kind` of interval, as (outcome, row, column)."""

    def average(link: Floats, _: slice) -> Floats:
        return fit.outcome.distribution.mean(link).mean(axis=DRAWS, keepdims=True, dtype=float)

    if kind is None:
        return over_rows(fit, table, average, averaging=DRAWS)
    nuisance = fit.outcome.distribution.nuisance(fit.draws)

    def observations(link: Floats, rows: slice) -> Floats:
        if not fit.outcome.continuous:
            return fit.outcome.distribution.simulate(
                np.random.default_rng(rows.start), link, nuisance
            )
        if fit.errors is not None:
            return link + fit.errors.from_normal(
                scores[None, None], fit.draws("sigma"), spread[:, rows]
            )
        # The noise is mirrored for a flipped outcome, as the rest of its draws are.
        sigma = fit.draws("sigma") * np.sign(fit.outcome.scale)
        return link + (sigma.T * scores)[:, None].astype(link.dtype, order="C")

    scores = normal_scores(len(nuisance), seed=1)
    if kind == "predictive":
        _needs_rows_of_their_own(fit)
        spread = np.ones(0) if fit.errors is None else _spread(fit, table)

    def summarize(link: Floats, rows: slice) -> Floats:
        if kind == "credible":
            limits = interval(fit.outcome.distribution.mean(link), level)
        else:
            limits = interval(observations(link, rows), level)
            limits["mean"] = average(link, rows)[..., 0]
        return np.stack(list(limits.values()), axis=-1)

    return over_rows(fit, table, summarize)


def checked_rows(
    fit: "SparseAdditiveFit", data: pd.DataFrame | None, observed: bool = False
) -> pd.DataFrame:
    """The columns that a prediction needs, and with `observed` the outcomes too."""
    data, outcome, group = rows_of(fit, data), fit.outcome, fit.settings["group"]
    numbers = [*fit.design.numeric, *fit.design.variables, *as_names(outcome.offset)]
    labels = list(fit.design.labelled)
    if observed:
        numbers += [name for name in (outcome.time, outcome.entry) if name is not None]
        labels += as_names(outcome.strata)
        (numbers if outcome.levels is None else labels).extend(outcome.names)
    present = map(fold, getattr(data, "columns", []))
    if group is not None and fold(group) in present:
        labels.append(group)
        if fit.intercepts is None:
            warn(
                f"This fit was saved without the intercepts of {group!r}, so every group "
                "counts as new. Save it with rows=True to keep them, or drop that column."
            )
    may_miss = outcome.names if observed and len(outcome.names) > 1 else []
    table = select(
        _with_stand_ins(fit, data, [*numbers, *labels]),
        numbers,
        labels,
        missing=None,
        may_miss=may_miss,
    )
    if outcome.offset is not None and outcome.baseline(table).max() > _LARGEST_LINK:
        raise ValueError(
            f"The offset {outcome.offset!r} reaches {table[outcome.offset].max():g}. It is "
            "added to the link, so for person-time give its logarithm."
        )
    for name in fit.design.withheld:
        if count := (fit.design.factors[name].codes(table[name], allow_new=True) < 0).sum():
            warn(
                f"This fit was saved without the rare categories of {name!r}, so {count} row(s) "
                "count as its reference. Save it with rows=True to keep them."
            )
    if data is not fit.data:
        check_range(fit, {name: table[name].to_numpy() for name in fit.design.variables})
    return table


def _with_stand_ins(fit: "SparseAdditiveFit", data: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A cell such as "<0.05" is predicted at its limit over √2."""
    if fit.below_limit.empty:
        return data
    table = pd.DataFrame({name: column_of(data, name) for name in names})
    for name, usual in fit.below_limit["limit"].items():
        values, limits, undetected = detection.parse(table[name], str(name))
        limits = np.where(undetected, usual, limits)
        table[name] = np.where(np.isnan(limits), values, detection.stand_in(limits))
    return table


def _spread(fit: "SparseAdditiveFit", table: pd.DataFrame) -> Floats:
    """The errors' SD in each row relative to σ, as (outcome, row)."""
    assert fit.errors is not None
    return fit.errors.spread.of(design_times(fit, table, fit.errors.spread.coefficients))


def _needs_rows_of_their_own(fit: "SparseAdditiveFit") -> None:
    if fit.outcome.distribution.in_sets:
        raise ValueError(
            "This model compares rows within sets, and leaves their baselines unknown. So a row "
            "has no distribution of its own. To compare such models, use cross_validate."
        )


def _log_densities(
    fit: "SparseAdditiveFit", table: pd.DataFrame
) -> Callable[[Floats, slice], Floats]:
    """What takes the link at a chunk of rows to their log densities, as (row, draw)."""
    _needs_rows_of_their_own(fit)
    family, y = fit.outcome.distribution, fit.outcome.observed(table)
    nuisance = family.nuisance(fit.draws)
    if (errors := fit.errors) is not None:
        spread = _spread(fit, table)
        return lambda link, rows: errors.log_density(
            y[:, rows, None] - link, nuisance, spread[:, rows]
        )
    return lambda link, rows: family.log_density(y[:, rows], link, nuisance)


def _check_cells(fit: "SparseAdditiveFit", points: int, draws: int | None = None) -> None:
    if (cells := points * (draws or len(fit.draws("size")))) > _MOST_CELLS:
        raise ValueError(
            f"Every draw at every row would take {cells * 8 / 1e9:.1f} GB, and the limit is "
            f"{_MOST_CELLS * 8 / 1e9:.0f}. Pass fewer rows at a time. `predict` and `loo` "
            "take any number."
        )


def _labelled(fit: "SparseAdditiveFit", values: Floats, table: pd.DataFrame) -> xr.DataArray:
    shape = (fit.posterior.sizes["chain"], -1, len(table), len(values))
    coords = {name: fit.posterior[name] for name in ("chain", "draw")}
    coords["row"] = _row_labels(table)
    array = xr.DataArray(values.T.reshape(shape), coords, ("chain", "draw", "row", "outcome"))
    if len(values) == 1:
        return array.squeeze("outcome")
    return array.assign_coords(outcome=fit.outcome.names)


def _row_labels(table: pd.DataFrame) -> xr.DataArray:
    return xr.DataArray(table.index.to_flat_index().to_numpy(), dims="row")
