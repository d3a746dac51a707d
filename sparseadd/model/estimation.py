"""The steps of a fit, from a specification and a checked table."""

from functools import partial

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.families.outcome import Outcome
from sparseadd.model import inference, labelling
from sparseadd.model.inference import Run
from sparseadd.model.specification import Specification
from sparseadd.results import thresholding
from sparseadd.results.fit import Intercepts, SparseAdditiveFit
from sparseadd.sampling.regression import Regression
from sparseadd.support import parallel
from sparseadd.terms import design
from sparseadd.terms.design import AdditiveDesign


def regression_for(
    spec: Specification, table: pd.DataFrame, outcome: Outcome
) -> tuple[Regression, AdditiveDesign, Factor | None]:
    """Learn the design: the model in the samplers' terms, and what labels its results."""
    prior = spec.prior
    layout, penalties = design.learn(
        table, spec.roles, spec.pairs, spec.numeric, spec.factors, prior, spec.transform
    )
    groups = None if spec.group is None else Factor.learn(table[spec.group], identifiers=True)
    y, baseline = outcome.observed(table), outcome.baseline(table)
    regression = Regression(
        columns=partial(layout.matrix, layout.values(table)),
        width=layout.width,
        y=(y - baseline) / outcome.scale[:, None] if outcome.continuous else y,
        penalties=penalties,
        hyperpriors=prior.hyperpriors(len(spec.exposures) - len(spec.exempt), spec.pair_count),
        noise_prior=prior.noise,
        free_variance=prior.free_variance(outcome.continuous, len(spec.outcomes)),
        floor=prior.floor,
        correlated=spec.residuals == "correlated",
        family=outcome.distribution,
        offset=0.0 if outcome.continuous else baseline[0],
        group=None if groups is None else groups.codes(table[groups.name]),
    )
    return regression, layout, groups


@parallel.on_one_blas_thread
def estimate(
    spec: Specification, table: pd.DataFrame, outcome: Outcome, dropped: int, run: Run
) -> SparseAdditiveFit:
    """Learn the design, sample, and summarise."""
    regression, layout, groups = regression_for(spec, table, outcome)
    sample = inference.sample(regression, layout, outcome, run)
    variation = labelling.variation(sample, layout, by_coefficients=spec.prior.basis == "paper")
    posterior, intercepts = labelling.completed(sample, outcome)
    some = table.iloc[design.some_rows(len(table))]
    unit = [layout.variables[name].unit(some[name].to_numpy()) for name in spec.exposures]
    counts = {"rows": len(table), "dropped": dropped}
    return SparseAdditiveFit(
        posterior=posterior,
        design=layout,
        outcome=outcome,
        settings=spec.options() | sample.settings | counts,
        diagnostics=sample.diagnostics,
        variation=variation,
        clusters=thresholding.correlated_clusters(np.array(unit), spec.exposures),
        data=table,
        intercepts=None if groups is None else Intercepts(groups, intercepts),
    )
