"""The steps of a fit: learn the design, shape the likelihood, sample, and summarise."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.families.outcome import Outcome
from sparseadd.imputation.chain import Gaps, ImputingChain, with_values
from sparseadd.imputation.exposures import ExposureModel
from sparseadd.model import design_effects, inference, labelling, robust, second_stage
from sparseadd.model.inference import Run
from sparseadd.model.participants import Participants
from sparseadd.model.specification import Specification
from sparseadd.results import thresholding
from sparseadd.results.fit import Intercepts, SparseAdditiveFit
from sparseadd.sampling import pilot, problems
from sparseadd.sampling.arrays import Trace
from sparseadd.sampling.regression import Regression
from sparseadd.support import parallel
from sparseadd.support.types import Floats
from sparseadd.terms import learning
from sparseadd.terms.design import AdditiveDesign, some_rows
from sparseadd.terms.transforms import untied_median

_FIRST_IMPUTATIONS = 50
_PILOT_SWEEPS = 60


@parallel.on_one_blas_thread
def estimate(
    spec: Specification, people: Participants, outcome: Outcome, run: Run
) -> SparseAdditiveFit:
    """Fit a model to checked rows."""
    # The chains have streams of their own, so no step here changes their draws by itself.
    rng = parallel.streams(run.seed, run.chains + 2)[-1]
    exposures = exposure_model(spec, people, rng)
    table = people.table if exposures is None else exposures.completed(people.table)
    observed, design, groups = regression_for(spec, table, outcome, people.weights)
    _compare_with_detected(design, people)
    if exposures is not None and (spec.errors == "robust" or people.survey):
        exposures = _completed_with_the_outcome(observed, design, exposures, rng)
        observed = with_values(observed, design, exposures.values)

    adapted = robust.Adapted(observed)
    if spec.errors == "robust":
        signs = np.sign(outcome.scale)
        adapted = robust.adapt(observed, design, outcome.names, signs, rng, run.workers)
    if people.survey is not None:
        adapted = _tempered(adapted, design, people, rng, run.workers)

    sample = inference.sample(adapted.regression, design, outcome, run, exposures, adapted.prepared)
    variation = labelling.variation(sample, design, by_coefficients=spec.prior.basis == "paper")
    posterior, draws = labelling.completed(sample, outcome)
    if exposures is not None:
        table = exposures.completed(people.table, sample.completions[-1])
    intercepts = draws.intercepts.reshape(run.chains, run.draws, -1)
    fit = SparseAdditiveFit(
        posterior=posterior,
        design=design,
        outcome=outcome,
        settings=_settings(spec, people) | sample.settings,
        diagnostics=sample.diagnostics,
        variation=variation,
        clusters=_clusters(design, table),
        errors=adapted.errors,
        below_limit=people.below_limit(),
        notes=[*people.notes, *adapted.notes],
        data=table,
        weights=people.weights,
        intercepts=None if groups is None else Intercepts(groups, intercepts),
    )
    return second_stage.finish(
        fit, draws, observed, adapted, sample.completions, people.survey, rng
    )


def exposure_model(
    spec: Specification, people: Participants, rng: np.random.Generator
) -> ExposureModel | None:
    """A first completion of a table with gaps, made without the outcome."""
    if not people.incomplete(spec):
        return None
    names = spec.numbers, spec.labels
    exposures = ExposureModel(people.table, *names, people.censored, people.weights, rng)
    for _ in range(_FIRST_IMPUTATIONS):
        exposures.sweep(rng)
    return exposures


def regression_for(
    spec: Specification, table: pd.DataFrame, outcome: Outcome, weights: Floats | None = None
) -> tuple[Regression, AdditiveDesign, Factor | None]:
    """Learn the design of a complete table: the model in the samplers' terms, and its labels."""
    prior = spec.prior
    columns = spec.roles, spec.pairs, spec.numeric, spec.factors
    options: dict[str, Any] = {"categorical": spec.categorical_exposures, "by": spec.by}
    design, penalties = learning.learn(
        table, *columns, prior, spec.transform, weights=weights, **options
    )
    groups = None if spec.group is None else Factor.learn(table[spec.group], identifiers=True)
    y, baseline = outcome.observed(table), outcome.baseline(table)
    shrunk, modified = len(spec.exposures) - len(spec.exempt), len(spec.exposures) * bool(spec.by)
    sets, strata = outcome.sets(table)
    regression = Regression(
        columns=partial(design.matrix, design.values(table)),
        width=design.width,
        y=(y - baseline) / outcome.scale[:, None] if outcome.continuous else y,
        penalties=penalties,
        hyperpriors=prior.hyperpriors(shrunk, spec.pair_count, modified),
        noise_prior=prior.noise,
        free_variance=prior.free_variance(outcome.continuous, len(spec.outcomes)),
        floor=prior.floor,
        correlated=spec.residuals == "correlated",
        family=outcome.distribution,
        offset=0.0 if outcome.continuous else baseline[0],
        group=None if groups is None else groups.codes(table[groups.name]),
        weights=weights,
        sets=sets,
        strata=strata,
    )
    return regression, design, groups


def _compare_with_detected(design: AdditiveDesign, people: Participants) -> None:
    """Two quartiles that both lie below a limit would compare values that nobody saw."""
    for name, share in people.below_limit()["share"].items():
        if share >= 0.75 and name in design.variables:
            detected = people.table[name][np.isnan(people.limits[str(name)])].dropna()
            median = untied_median(np.sort(detected), -np.inf)
            design.variables[str(name)] = replace(design.variables[str(name)], untied=median)


def _completed_with_the_outcome(
    regression: Regression, design: AdditiveDesign, start: ExposureModel, rng: np.random.Generator
) -> ExposureModel:
    """Gaps filled without the outcome would show in the residuals as unequal spread."""
    problem, projection = problems.prepare(regression, rng, 1)
    chain = ImputingChain(Gaps(regression, design, start, projection, _PILOT_SWEEPS), problem, rng)
    chain.run(Trace.empty(problem, 1), 0, 1, _PILOT_SWEEPS)
    return chain.exposures


def _tempered(
    adapted: robust.Adapted,
    design: AdditiveDesign,
    people: Participants,
    rng: np.random.Generator,
    workers: int | None,
) -> robust.Adapted:
    """Flatten a weighted likelihood, so that a typical term's posterior has the design's width."""
    assert people.survey is not None
    regression = adapted.regression
    # Kish's design effect keeps the pilot from taking a few heavy rows for a signal.
    rough = replace(regression, temperature=float(np.mean(people.survey.weights**2)))
    estimate = pilot.run(rough, problems.prepare(rough, rng, workers), rng)
    effects = design_effects.of_terms(rough, design, estimate, people.survey)
    temperature = max(rough.temperature * design_effects.typical(effects, design), 0.5)
    return adapted._replace(regression=replace(regression, temperature=temperature), prepared=None)


def _settings(spec: Specification, people: Participants) -> dict[str, Any]:
    settings = spec.options() | {"rows": len(people.table), "dropped": people.dropped}
    if spec.survey is not None and people.survey is not None:
        settings |= {
            "survey": spec.survey.described(),
            "design_df": people.survey.degrees_of_freedom,
        }
    if isinstance(spec.below_limit, Mapping):
        settings["below_limit"] = dict(spec.below_limit)
    return settings


def _clusters(design: AdditiveDesign, table: pd.DataFrame) -> list[list[str]]:
    some = table.iloc[some_rows(len(table))]
    names = [name for name in design.exposures if name in design.variables]
    unit = [design.variables[name].unit(some[name].to_numpy()) for name in names]
    return thresholding.correlated_clusters(np.array(unit), names) if names else []
