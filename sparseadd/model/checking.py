"""Whether a table can identify a model, whether it fits in memory, and whether a fit went well."""

from collections import Counter

import numpy as np
import pandas as pd

from sparseadd.columns.checks import check_gram, check_varies
from sparseadd.columns.factors import Factor
from sparseadd.families.outcome import Outcome
from sparseadd.model.specification import Specification
from sparseadd.results import diagnostics
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.support.messages import listed, warn
from sparseadd.support.types import Floats
from sparseadd.terms import design


def check_table(spec: Specification, table: pd.DataFrame) -> Outcome:
    """Refuse a table that cannot identify the model, and return its outcome."""
    counts = table[spec.outcomes].count()
    if (rows := int(counts.min())) < 4:
        raise ValueError(f"The outcome {counts.idxmin()!r} has {rows} values, too few to fit.")
    outcome = Outcome.learn(table, spec.outcomes, spec.family, spec.flip, spec.offset, spec.event)
    check_varies(table, [*spec.roles, *spec.numeric])
    free = design.of_covariates(table, [*spec.numeric, *spec.smooth, *spec.exempt], spec.factors)
    if constant := [name for name, factor in free.factors.items() if len(factor.levels) < 2]:
        raise ValueError(f"Column {listed(constant)} is constant in the rows used.")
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
    return outcome


def memory_needed(spec: Specification, table: pd.DataFrame, draws: int) -> float:
    """A fit's peak memory beyond the data, in gigabytes, estimated before anything is built."""
    prior, outcomes = spec.prior, len(spec.outcomes)
    terms, widest = len(spec.roles) + spec.pair_count, max(prior.m - 1, (prior.m_star - 1) ** 2)
    width = len(spec.roles) * (prior.m - 1) + spec.pair_count * (prior.m_star - 1) ** 2
    width += len(spec.numeric) + sum(table[name].nunique() for name in spec.factors)
    groups = 0 if spec.group is None else table[spec.group].nunique()
    kept = draws * (5 * width * outcomes + 64 * terms + 4 * groups) + 200 * terms * widest**2
    if groups or spec.family != "gaussian":
        return (kept + 24 * width * len(table)) / 1e9
    complete = int(table[spec.outcomes].notna().all(axis=1).sum())
    rows = len(table) - complete + min(complete, 3 * width)
    return (kept + 12 * width * rows) / 1e9


def warn_of_trouble(fit: SparseAdditiveFit, table: pd.DataFrame) -> None:
    """Warn of poor convergence and its usual reasons, and of a wild outcome."""
    settings, name = fit.settings, fit.outcome.names[0]
    advice = f"Fit again with a longer warmup, more draws, or thin={4 * settings['thin']}."
    if settings["sampler"] == "gibbs":
        advice += ' The default sampler="collapsed" mixes far better.'
    if fit.outcome.continuous:
        for outcome in fit.outcome.names:
            _warn_if_wild(table[outcome].dropna().to_numpy(), outcome)
    if fit.outcome.family == "binomial":
        events = fit.outcome.observed(table)[0] == 1
        coefficients = fit.posterior["coefficient"].to_numpy().mean(axis=(0, 1))[0]
        link = coefficients @ fit.design.matrix(fit.design.values(table))
        if link[events].min() > link[~events].max():
            warn(
                f"Complete separation: the model predicts {name!r} without error. The data then "
                "give no upper limit to the odds ratios, and their size reflects the prior.",
                diagnostics.ConvergenceWarning,
            )
    advice += fit.outcome.distribution.advice(pd.Series(fit.outcome.observed(table)[0], name=name))
    diagnostics.warn_if_poor(fit.diagnostics, settings["chains"], advice)


def _warn_if_wild(y: Floats, name: str) -> None:
    """One value that outweighs all the others is no Gaussian noise."""
    row = np.abs(y - y.mean()).argmax()
    rest = np.delete(y, row)
    if (y[row] - rest.mean()) ** 2 > max(100, len(rest)) * rest.var():
        warn(
            f"One value of {name!r} makes up most of its variance, so null exposures can seem to "
            "matter. Look for a code such as 9999, or take the logarithm of a skewed outcome."
        )
