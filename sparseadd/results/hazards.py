"""Survival curves and a check of proportional hazards, which need the baseline and so the rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from sparseadd.columns.factors import Factor
from sparseadd.families.cox import Hazards
from sparseadd.families.matched import conditional
from sparseadd.results.links import mean_link
from sparseadd.results.population import Population, design_based, under_profiles, weights_of
from sparseadd.results.posterior import interval
from sparseadd.results.prediction import checked_rows
from sparseadd.results.profiles import finite_numbers
from sparseadd.sampling.regression import sums_by
from sparseadd.sampling.risk_sets import RiskSets
from sparseadd.support.types import Floats, Integers
from sparseadd.terms.design import some_rows

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


_DRAWS, _AT_ONCE = 1000, 50
_UNFOLLOWED = 0.02  # the share of people whose stratum may end before the time of a risk


def survival(
    fit: "SparseAdditiveFit",
    profile: Mapping[str, Any],
    reference: Mapping[str, Any] | None = None,
    data: pd.DataFrame | None = None,
    *,
    times: ArrayLike | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The share still free of the event, averaged over people, under two profiles.

    The profiles are those of `risk_difference`. The index has `time`, by default 16 steps over the
    follow-up, and `curve`: "profile", "reference" and their "difference". The baseline hazard comes
    from the training rows, which a fit that was saved without them needs as `data`. With delayed
    entry, the curves are for people who are free of the event at the earliest entry. With strata,
    they stop where the shortest follow-up does, unless `data` leaves that stratum out.

    Examples
    --------
    >>> table = data.assign(years=np.exp(-data["y"] / 2).clip(upper=2), died=data["y"] > -1.4)
    >>> cox = sa.SparseAdditive(table, "died", ["x2", "x3"], family="cox", time="years").fit()
    >>> cox.survival({"x2": 0.7}, {"x2": 0.3}, times=[1]).index.tolist()
    [(1.0, 'profile'), (1.0, 'reference'), (1.0, 'difference')]
    """
    name = _time_of(fit)
    population = under_profiles(fit, [profile, reference], data)
    if times is None:
        cohort = _cohort(fit, population)[0]
        start: float = 0 if fit.outcome.entry is None else cohort[fit.outcome.entry].min()
        end = min(float(cohort[name].quantile(0.97)), _followed_until(fit, cohort, population))
        times = np.linspace(start, end, 17)[1:]
    points = finite_numbers(times, "times")
    curves = standardised(fit, population, points)
    difference = design_based(fit, population, curves[:1] - curves[1:], level, compared=True)
    draws = np.vstack([design_based(fit, population, curves, level, compared=False), difference])
    levels: Any = [points, ["profile", "reference", "difference"]]
    index = pd.MultiIndex.from_product(levels, names=["time", "curve"])
    table = pd.DataFrame(interval(draws.swapaxes(0, 1).reshape(len(index), -1), level), index)
    unit = f"share free of the event ({fit.outcome.names[0]})"
    table.attrs = {"unit": unit, "time": name, "no_effect": 0.0}
    return table


def standardised(fit: "SparseAdditiveFit", population: Population, times: Floats) -> Floats:
    """Draws of each profile's survival, as (profile, time, draw)."""
    cohort, weights = _cohort(fit, population)
    if times.max() > (longest := _followed_until(fit, cohort, population)):
        within = "" if fit.outcome.strata is None else f" in some strata of {fit.outcome.strata!r}"
        raise ValueError(
            f"Follow-up ends at {longest:g}{within}, so there is no risk by {times.max():g}."
        )
    sets, strata = fit.outcome.sets(cohort)
    assert isinstance(sets, RiskSets)
    assert strata is not None
    event, offset = fit.outcome.observed(cohort)[0], fit.outcome.baseline(cohort)
    draws = fit.draws("coefficient")[:: -(-len(fit.draws("size")) // _DRAWS), 0]
    # The baseline needs every row, and the average over people only some thousands.
    some = some_rows(len(population.table))
    people = population.table.iloc[some]
    stratum, known = _strata_of(fit, cohort, people), fit.outcome.baseline(people)
    shares = (population.weights[some] / population.weights[some].sum()).astype(np.float32)
    own, *changed = (
        fit.design.matrix(fit.design.values(rows))
        for rows in [cohort, *(side.iloc[some] for side in population.sides)]
    )
    rng, parts = np.random.default_rng(0), []
    for first in range(0, len(draws), _AT_ONCE):
        theta = draws[first : first + _AT_ONCE]
        hazards = Hazards(sets, event, weights, theta @ own + offset)
        # Each increment of the baseline is gamma given the coefficients.
        increments = hazards.increments * rng.standard_exponential(hazards.increments.shape)
        when, where = sets.time[hazards.time_of], sets.stratum[hazards.time_of]
        baseline = [sums_by(where, increments, when <= t, strata.max() + 1) for t in times]
        for_sides = []
        for matrix in changed:
            risk = np.exp(theta @ matrix + known, dtype=np.float32)
            lost = (np.expm1(-h.astype(np.float32)[:, stratum] * risk) for h in baseline)
            for_sides.append([chance @ shares for chance in lost])
        parts.append(np.array(for_sides, float))
    return (1 + np.concatenate(parts, axis=-1)).clip(0)


def _cohort(fit: "SparseAdditiveFit", population: Population) -> tuple[pd.DataFrame, Floats]:
    """The rows that give the baseline hazard, and their weights."""
    if fit.data is None:
        return population.table, population.weights
    return checked_rows(fit, None, observed=True), weights_of(fit, None, len(fit.data))


def _strata_of(fit: "SparseAdditiveFit", cohort: pd.DataFrame, people: pd.DataFrame) -> Integers:
    if (name := fit.outcome.strata) is None:
        return np.zeros(len(people), np.intp)
    return Factor.learn(cohort[name]).codes(people[name])


def _followed_until(
    fit: "SparseAdditiveFit", cohort: pd.DataFrame, population: Population
) -> float:
    """The last time with a baseline for nearly everyone. Past its end, a stratum has no events."""
    last = cohort[_time_of(fit)].groupby(_strata_of(fit, cohort, cohort)).max().to_numpy()
    ends = last[_strata_of(fit, cohort, population.table)]
    order = np.argsort(ends)
    share = population.weights[order].cumsum() / len(ends)
    return float(ends[order][np.searchsorted(share, _UNFOLLOWED)])


def proportional_hazards(
    fit: "SparseAdditiveFit", data: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Whether each covariate's or exposure's log hazard ratio drifts over the follow-up.

    It is the test of Grambsch and Therneau: a scaled Schoenfeld residual against the rank of time,
    here for each term's straight line. A positive `z` means a ratio that grows. `p_value` is for
    one row, so among many a small one is expected. It allows for weights, but not for clusters.

    Examples
    --------
    >>> table = data.assign(years=np.exp(-data["y"] / 2).clip(upper=2), died=data["y"] > -1.4)
    >>> cox = sa.SparseAdditive(table, "died", ["x2", "x3"], family="cox", time="years").fit()
    >>> cox.proportional_hazards().columns.tolist()
    ['z', 'p_value']
    """
    name, design = _time_of(fit), fit.design
    table = checked_rows(fit, data, observed=True)
    sets, event = fit.outcome.sets(table)[0], fit.outcome.observed(table)[0]
    assert isinstance(sets, RiskSets)
    matrix, labels = design.matrix(design.values(table)), design.covariate_labels[1:]
    columns = [matrix[1 : len(labels) + 1]]
    for term in (term for term in design.terms if len(term.names) == 1):
        if term.label in design.categories:
            factor = design.categories[term.label].factor
            columns.append(factor.contrasts(table[term.label]).T)
            labels = [*labels, *factor.contrast_names]
        else:
            columns.append(term.lines @ matrix[term.span])
            labels = [*labels, term.label]
    lines, weights = np.vstack(columns), weights_of(fit, data, len(table))
    hazards = Hazards(sets, event, weights, mean_link(fit, table))
    residuals = hazards.schoenfeld(lines, hazards.means(lines))[:, event > 0]
    scaled = np.linalg.pinv((residuals / weights[event > 0].clip(1e-12)) @ residuals.T) @ residuals
    ranks = table[name][event > 0].rank().to_numpy()
    terms = scaled * (ranks - np.average(ranks, weights=weights[event > 0]))
    z = terms.sum(axis=1) / np.linalg.norm(terms, axis=1).clip(1e-300)
    return pd.DataFrame({"z": z, "p_value": 2 * ndtr(-np.abs(z))}, pd.Index(labels, name="term"))


def within_sets(fit: "SparseAdditiveFit", table: pd.DataFrame) -> tuple[Floats, Floats]:
    """Each row's martingale residual, as (row, 1), and its share of the log likelihood."""
    sets, event = fit.outcome.sets(table)[0], fit.outcome.observed(table)[0]
    eta, ones = mean_link(fit, table), np.ones(len(table))
    assert sets is not None
    if isinstance(sets, RiskSets):
        hazards = Hazards(sets, event, ones, eta)
        mean_log = hazards.by_time(np.log(hazards.denominators) / sets.events[hazards.time_of])
        expected = hazards.risk * hazards.accumulated(hazards.increments)
        return (event - expected).T, event * (eta - mean_log[:, sets.last])[0]
    shares = np.zeros(len(table))
    for k in range(len(sets.cases)):
        rows = sets.members[sets.bounds[k] : sets.bounds[k + 1]]
        alone = sets.of(event[rows], np.zeros(len(rows), np.intp))
        shares[rows] = conditional(alone, event[rows], ones[rows], eta[0, rows])[0] / len(rows)
    return conditional(sets, event, ones, eta[0])[1][:, None], shares


def _time_of(fit: "SparseAdditiveFit") -> str:
    if fit.outcome.time is None:
        raise ValueError('This needs a fit with family="cox".')
    return fit.outcome.time
