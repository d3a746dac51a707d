"""Run the chains until they converge."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sparseadd.families.outcome import Outcome
from sparseadd.imputation import chain
from sparseadd.imputation.chain import Gaps, ImputingChain
from sparseadd.imputation.exposures import ExposureModel
from sparseadd.model import labelling
from sparseadd.model.labelling import Sample
from sparseadd.results import diagnostics
from sparseadd.sampling import problems
from sparseadd.sampling.arrays import COX, MATCHED, Problem
from sparseadd.sampling.blocks import Projection
from sparseadd.sampling.chains import SAMPLERS, Chains
from sparseadd.sampling.draws import Draws
from sparseadd.sampling.quadratic import Quadratic
from sparseadd.sampling.regression import Regression
from sparseadd.support import parallel
from sparseadd.support.arguments import check_choice, check_count
from sparseadd.terms.design import AdditiveDesign

_WARMUP = {"collapsed": 150, "gibbs": 1000}
_LONGEST_THIN = 32
# Runs are lengthened up to about a minute's work. Counting work, not time, keeps them repeatable.
_WORK_BUDGET = 5e11


@dataclass(frozen=True)
class Run:
    """How to sample. `SparseAdditive.fit` describes each field."""

    seed: int | None
    chains: int
    draws: int
    warmup: int | None = None
    sampler: str = "collapsed"
    thin: int | None = None
    workers: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        check_choice("sampler", self.sampler, list(SAMPLERS))
        for option, least in {"seed": 0, "chains": 1, "draws": 8, "warmup": 0, "thin": 1}.items():
            if getattr(self, option) is not None or option in ("chains", "draws"):
                check_count(option, getattr(self, option), least)


def sample(
    regression: Regression,
    design: AdditiveDesign,
    outcome: Outcome,
    run: Run,
    exposures: ExposureModel | None = None,
    prepared: tuple[Problem, Projection] | None = None,
) -> Sample:
    """Sample the posterior, and with `exposures` the gaps in the table too."""
    pilot, *streams = parallel.streams(run.seed, run.chains + 1)

    def converged(prepared: tuple[Problem, Projection]) -> Sample:
        kind = SAMPLERS[run.sampler]
        if exposures is not None:
            spacing = chain.spacing(regression, exposures, run.draws)
            kind = partial(ImputingChain, Gaps(regression, design, exposures, prepared[1], spacing))
        runner = Chains(prepared[0], kind, streams, run.draws, run.workers, run.progress)
        return _until_converged(runner, regression, prepared[1], design, outcome, run)

    quadratic = None if exposures else Quadratic.search(regression, pilot)
    if quadratic is not None:
        found = converged(quadratic.prepare())
        correction = quadratic.correct(found.reader, pilot, run.workers)
        if correction is not None:
            found.settings["log_weight_sd"], changed = correction
            if not changed:
                return found
            monitored = labelling.monitored(found.reader, design, outcome)
            return found._replace(monitored=monitored, diagnostics=_check(monitored))
    return converged(prepared or problems.prepare(regression, pilot, run.workers))


def _until_converged(
    runner: Chains,
    regression: Regression,
    projection: Projection,
    design: AdditiveDesign,
    outcome: Outcome,
    run: Run,
) -> Sample:
    """Without `thin`, the collapsed sampler runs on while that would help."""
    warmup = _WARMUP[run.sampler] if run.warmup is None else run.warmup
    runner.sample(warmup, run.thin or 1)
    total, imputing = run.chains * run.draws, isinstance(runner.chains[0], ImputingChain)
    longest = _longest_thin(runner.chains[0], total) if run.sampler == "collapsed" else 0
    while True:
        reader = Draws(regression, runner.chains[0].problem, projection, runner.trace)
        monitored = labelling.monitored(reader, design, outcome)
        checks = _check(monitored)
        failing = diagnostics.poor(checks, run.chains)
        # Thinning cannot mend a run that is only too short for R-hat to be precise.
        if run.thin or runner.thin >= longest or not failing["ess_bulk"].lt(0.8 * total).any():
            break
        runner.lengthen()
    settings = {name: getattr(run, name) for name in ("seed", "chains", "draws", "sampler")}
    settings |= {"warmup": warmup, "thin": runner.thin, "acceptance": runner.acceptance()}
    completions = []
    if imputing:
        settings["imputations"] = sum(each.imputations for each in runner.chains)
        completions = [values for each in runner.chains for values in each.completions]
    return Sample(reader, monitored, checks, settings, completions)


def _longest_thin(one_chain: Any, draws: int) -> float:
    problem = one_chain.problem
    per_sweep = (
        problem.blocks.design.size * len(problem.response) * (1 if problem.rows is None else 6)
    )
    if problem.rows is not None and problem.rows.family in (COX, MATCHED):
        per_sweep *= 5
    per_sweep += 15_000 * len(problem.blocks.pool)
    if imputing := isinstance(one_chain, ImputingChain):
        per_sweep += 5 * chain.work(one_chain.regression) / one_chain.gaps.spacing
    # The run doubles while it is shorter than this.
    return float(np.clip(_WORK_BUDGET / (per_sweep * draws), 1 if imputing else 2, _LONGEST_THIN))


def _check(posterior: xr.Dataset) -> pd.DataFrame:
    parts, labels = [], []
    for quantity, values in posterior.items():
        parts.append(values.to_numpy().reshape(*values.shape[:2], -1))
        names = posterior[values.dims[-1] if values.ndim > 2 else "outcome"].to_numpy().tolist()
        if values.ndim > 3 and posterior.sizes["outcome"] > 1:
            names = [f"{name} on {on}" for on in posterior["outcome"].to_numpy() for name in names]
        labels += [(str(quantity), name) for name in names]
    return diagnostics.table(np.concatenate(parts, axis=-1), labels)
