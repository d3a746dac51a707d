"""Whether a table can identify a model, whether it fits in memory, and whether a fit went well."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import chdtr

from sparseadd.columns.checks import check_gram, check_varies
from sparseadd.columns.factors import Factor
from sparseadd.families.binomial import Binomial
from sparseadd.families.outcome import Outcome
from sparseadd.model.specification import Specification
from sparseadd.results import diagnostics
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.results.links import mean_link
from sparseadd.results.posterior import rows_of
from sparseadd.sampling.matched_sets import MatchedSets
from sparseadd.support.messages import listed, warn
from sparseadd.support.types import Floats
from sparseadd.terms import learning
from sparseadd.terms.design import FEWEST_ROWS

_MOST_CATEGORIES, _MOST_MODIFIER_LEVELS, _LARGEST_SET = 25, 8, 5000


def check_table(spec: Specification, table: pd.DataFrame, weights: Floats | None = None) -> Outcome:
    """Refuse a table that cannot identify the model, and return its outcome."""
    counts = table[spec.outcomes].count()
    if (rows := int(counts.min())) < 4:
        raise ValueError(f"The outcome {counts.idxmin()!r} has {rows} values, too few to fit.")
    sets = {"time": spec.time, "entry": spec.entry, "strata": spec.strata}
    outcome = Outcome.learn(
        table, spec.outcomes, spec.family, spec.flip, spec.offset, spec.event, weights, **sets
    )
    check_varies(table, spec.numbers)
    _check_categories(spec, table)
    kept = [name for name in spec.exempt if name not in spec.categorical_exposures]
    factors = [*spec.factors, *(name for name in spec.exempt if name not in kept)]
    free = learning.of_covariates(table, [*spec.numeric, *spec.smooth, *kept], factors)
    names = [*free.numeric, *(name for name, f in free.factors.items() for _ in f.levels[1:])]
    needed = len(names) + len(spec.outcomes) + 3
    if rows < needed or len(names) > 1000:
        largest = Counter(names).most_common(1)
        hint = ""
        if largest and largest[0][1] > 20:
            hint = f" {largest[0][0]!r} has {largest[0][1] + 1} levels: pass it as group instead."
        raise ValueError(
            f"The covariates take {len(names)} columns, of at most 1000, and so need {needed} "
            f"rows. {counts.idxmin()!r} has {rows}.{hint}"
        )
    check_gram(free.covariate_gram(table), names)
    if spec.group is not None:
        count = len(Factor.learn(table[spec.group], identifiers=True).levels)
        if count < 2 or count == len(table):
            raise ValueError(
                f"Column {spec.group!r} has {count} groups in {len(table)} rows. A random "
                "intercept needs at least two groups, and some with more than one row."
            )
        if spec.family == "binomial":
            _refuse_matched_sets(outcome.observed(table)[0], table[spec.group])
    if outcome.distribution.in_sets:
        _check_sets(spec, table, outcome, weights)
    return outcome


def _check_categories(spec: Specification, table: pd.DataFrame) -> None:
    for name in spec.labels:
        counts = np.bincount(Factor.learn(table[name]).codes(table[name]))
        if len(counts) < 2:
            raise ValueError(f"Column {name!r} is constant in the rows used.")
        if name in spec.categorical_exposures and len(counts) > _MOST_CATEGORIES:
            raise ValueError(
                f"The exposure {name!r} has {len(counts)} categories, and the limit is "
                f"{_MOST_CATEGORIES}. Merge some."
            )
        if name == spec.by and (len(counts) > _MOST_MODIFIER_LEVELS or counts.min() < FEWEST_ROWS):
            raise ValueError(
                f"by takes up to {_MOST_MODIFIER_LEVELS} categories of at least {FEWEST_ROWS} "
                f"rows, but {name!r} has {len(counts)}, the smallest of {counts.min()}. Merge "
                "some, or cut a number into bands."
            )


def _refuse_matched_sets(case: Floats, column: pd.Series) -> None:
    """Random intercepts make the groups' numbers of cases vary more. Matching fixes them."""
    group = Factor.learn(column).codes(column)
    size, cases = np.bincount(group), np.bincount(group, case)
    size, cases, share = size[size > 1], cases[size > 1], case.mean()
    if len(size) < 10:
        return
    scatter = ((cases - size * share) ** 2 / (size * share * (1 - share))).sum()
    too_even = scatter < 0.5 * len(size) and chdtr(len(size), scatter) < 1e-4
    if too_even or (len(size) >= 20 and (cases == 1).mean() > 0.9):
        raise ValueError(
            f"The groups of {column.name!r} look like matched sets: their numbers of cases hardly "
            "vary. A random intercept would bias the odds ratios towards one. Pass "
            f"strata={column.name!r} in place of group, for conditional logistic regression."
        )


def _check_sets(
    spec: Specification, table: pd.DataFrame, outcome: Outcome, weights: Floats | None
) -> None:
    if spec.time is not None:
        start = 0 if spec.entry is None else table[spec.entry]
        if count := int((table[spec.time] < start).sum()):
            fault = "negative" if spec.entry is None else f"before the entry {spec.entry!r}"
            raise ValueError(f"The time {spec.time!r} is {fault} in {count} rows.")
    sets, strata = outcome.sets(table)
    assert strata is not None
    informative = np.ones(len(table), bool)
    if isinstance(sets, MatchedSets):
        size = np.diff(sets.bounds)
        informative = ((sets.cases > 0) & (sets.cases < size))[strata]
        if not informative.any():
            raise ValueError(f"No set of {spec.strata!r} has both a case and a control.")
        if (size * sets.cases)[sets.cases > 1].max(initial=0) > _LARGEST_SET:
            raise ValueError(
                f"A set of {spec.strata!r} has more than {_LARGEST_SET} members times cases. Sets "
                "that large need no conditioning: list the column as categorical instead."
            )
        if weights is not None and (pd.Series(weights).groupby(strata).nunique() > 1).any():
            raise ValueError(f"The members of each set of {spec.strata!r} must share one weight.")
    if spec.strata is not None:
        columns = table.loc[informative, [*spec.numbers, *spec.labels]]
        varies = columns.groupby(strata[informative]).nunique().max() > 1
        if not varies.all():
            raise ValueError(
                f"Column {listed(varies.index[~varies])} never varies within {spec.strata!r}, "
                "which already adjusts for it. Leave it out."
            )


def memory_needed(spec: Specification, table: pd.DataFrame, draws: int) -> float:
    """A fit's peak memory beyond the data, in gigabytes, estimated before anything is built."""
    prior, outcomes = spec.prior, len(spec.outcomes)
    terms, widest = len(spec.roles) + spec.pair_count, max(prior.m - 1, (prior.m_star - 1) ** 2)
    width = len(spec.roles) * (prior.m - 1) + spec.pair_count * (prior.m_star - 1) ** 2
    levels = 0 if spec.by is None else table[spec.by].nunique() - 1
    width += len(spec.exposures) * (prior.m_star - 1) * levels
    width += len(spec.numeric) + sum(table[name].nunique() for name in spec.factors)
    groups = 0 if spec.group is None else table[spec.group].nunique()
    kept = draws * (5 * width * outcomes + 64 * terms + 4 * groups) + 200 * terms * widest**2
    if groups or spec.survey or spec.family != "gaussian":
        return (kept + 24 * width * len(table)) / 1e9
    complete = int(table[spec.outcomes].notna().all(axis=1).sum())
    rows = len(table) - complete + min(complete, 3 * width)
    # Each core holds a chunk of the design, and a few matrices of its products.
    working = 2 * (8 * min(len(table) * width, 4e6) + 24 * min(width, len(table)) ** 2)
    return (kept + 12 * width * rows + working) / 1e9


def warn_of_trouble(fit: SparseAdditiveFit) -> None:
    """Warn of poor convergence and its usual reasons."""
    table = rows_of(fit, None)
    settings, name = fit.settings, fit.outcome.names[0]
    advice = f"Fit again with a longer warmup, more draws, or thin={4 * settings['thin']}."
    if settings["sampler"] == "gibbs":
        advice += ' The default sampler="collapsed" mixes far better.'
    if isinstance(fit.outcome.distribution, Binomial) and not fit.outcome.distribution.in_sets:
        events = fit.outcome.observed(table)[0] == 1
        link = mean_link(fit, table)[0] - fit.outcome.baseline(table)[0]
        if link[events].min() > link[~events].max():
            warn(
                f"Complete separation: the model predicts {name!r} without error. The data then "
                "give no upper limit to the odds ratios, and their size reflects the prior.",
                diagnostics.ConvergenceWarning,
            )
    advice += fit.outcome.distribution.advice(pd.Series(fit.outcome.observed(table)[0], name=name))
    diagnostics.warn_if_poor(fit.diagnostics, settings["chains"], advice)
