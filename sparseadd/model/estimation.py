"""From a specification and a checked table to a fit."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.columns.checks import check_independent, check_varies
from sparseadd.columns.factors import Factor
from sparseadd.families.outcome import FAMILIES, Outcome
from sparseadd.model import inference
from sparseadd.model.specification import Specification
from sparseadd.results import diagnostics, thresholding
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.results.posterior import Intercepts
from sparseadd.sampling.arrays import Regression
from sparseadd.support import parallel
from sparseadd.support.messages import listed, warn
from sparseadd.support.types import Floats
from sparseadd.terms import design
from sparseadd.terms.design import AdditiveDesign


def check_table(spec: Specification, table: pd.DataFrame) -> Outcome:
    """Refuse a table that cannot identify the model, and return its outcome."""
    counts = table[spec.outcomes].count()
    if (rows := int(counts.min())) < 4:
        raise ValueError(f"The outcome {counts.idxmin()!r} has {rows} values, too few to fit.")
    outcome = Outcome.learn(table, spec.outcomes, spec.family, spec.flip, spec.offset, spec.event)
    linear = [*spec.numeric, *spec.smooth, *spec.exempt]
    check_varies(table, [*spec.roles, *spec.numeric])
    factors = [Factor.learn(table[name]) for name in spec.factors]
    if constant := [factor.name for factor in factors if len(factor.levels) < 2]:
        raise ValueError(f"Column {listed(constant)} is constant in the rows used.")
    names = linear + [factor.name for factor in factors for _ in factor.levels[1:]]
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
    contrasts = [factor.contrasts(table[factor.name]) for factor in factors]
    check_independent(np.hstack([table[linear].to_numpy(float), *contrasts]), names)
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


def regression_for(
    spec: Specification, table: pd.DataFrame, outcome: Outcome
) -> tuple[Regression, AdditiveDesign, Factor | None]:
    """The model in the samplers' terms, with the design and the groups that label it."""
    prior, gaussian = spec.prior, spec.family == "gaussian"
    layout, penalties = design.learn(
        table, spec.roles, spec.pairs, spec.numeric, spec.factors, prior, spec.transform
    )
    if twice := [k for k, n in Counter(term.label for term in layout.terms).items() if n > 1]:
        raise ValueError(f"Two terms would both be labelled {twice[0]!r}. Rename that column.")
    groups = None if spec.group is None else Factor.learn(table[spec.group], identifiers=True)
    y, baseline = outcome.observed(table), outcome.baseline(table)
    regression = Regression(
        columns=partial(layout.matrix, layout.values(table)),
        width=layout.width,
        y=(y - baseline) / outcome.scale[:, None] if gaussian else y,
        penalties=penalties,
        hyperpriors=prior.hyperpriors(len(spec.exposures) - len(spec.exempt), spec.pair_count),
        noise_prior=prior.noise,
        free_variance=prior.free_variance(gaussian, len(spec.outcomes)),
        floor=prior.floor,
        correlated=spec.residuals == "correlated",
        family=FAMILIES[spec.family],
        offset=0.0 if gaussian else baseline[0],
        group=None if groups is None else groups.codes(table[groups.name]),
    )
    return regression, layout, groups


@parallel.on_one_blas_thread
def estimate(
    spec: Specification, table: pd.DataFrame, outcome: Outcome, dropped: int, **sampling: Any
) -> SparseAdditiveFit:
    """Sample the posterior, with the options of `inference.sample`."""
    regression, layout, groups = regression_for(spec, table, outcome)
    paper = spec.prior.basis == "paper"
    result = inference.sample(regression, layout, outcome, by_coefficients=paper, **sampling)
    some = table.iloc[design.some_rows(len(table))]
    unit = [layout.variables[name].unit(some[name].to_numpy()) for name in spec.exposures]
    clusters = thresholding.correlated_clusters(np.array(unit), spec.exposures)
    settings = {name: sampling[name] for name in ("seed", "chains", "draws", "sampler")} | {
        "warmup": result.warmup,
        "thin": result.thin,
        "rows": len(table),
        "dropped": dropped,
        "keep": spec.keep,
        "prior": spec.prior,
        "transform": spec.transform,
        "residuals": spec.residuals,
        "group": spec.group,
    }
    intercepts = None if groups is None else Intercepts(groups, result.intercepts)
    reading = result.diagnostics, result.variation, clusters
    return SparseAdditiveFit(
        result.posterior, layout, outcome, settings, *reading, table, intercepts
    )


def warn_of_trouble(fit: SparseAdditiveFit, table: pd.DataFrame) -> None:
    """Warn of poor convergence and its usual reasons, and of a wild outcome."""
    settings, name = fit.settings, fit.outcome.names[0]
    advice = f"Fit again with a longer warmup, more draws, or thin={4 * settings['thin']}."
    if settings["sampler"] == "gibbs":
        advice += ' The default sampler="collapsed" mixes far better.'
    if fit.outcome.family == "gaussian":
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
        advice += (
            f" The usual causes are a rare outcome ({name!r} has {events.sum()} events in "
            f"{len(events)} rows) and separation, as by a category with no events."
        )
    if fit.outcome.family == "negative_binomial":
        advice += f" Check {name!r} for a wild count."
    diagnostics.warn_if_poor(fit.diagnostics, settings["chains"], advice)


def _warn_if_wild(y: Floats, name: str) -> None:
    """One value that outweighs all the others is no Gaussian noise."""
    row = np.abs(y - y.mean()).argmax()
    rest = np.delete(y, row)
    if (y[row] - rest.mean()) ** 2 > max(100, len(rest)) * rest.var():
        warn(
            f"One value of {name!r} makes up most of its variance, so idle exposures can seem to "
            "matter. Look for a code such as 9999, or take the logarithm of a skewed outcome."
        )
