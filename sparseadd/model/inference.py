"""Run the chains until they converge."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from sparseadd.families.outcome import Outcome
from sparseadd.model import labelling
from sparseadd.model.labelling import Sample
from sparseadd.results import diagnostics
from sparseadd.sampling import problems
from sparseadd.sampling.arrays import Problem
from sparseadd.sampling.chains import SAMPLERS, Chains
from sparseadd.sampling.draws import Draws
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


def sample(regression: Regression, design: AdditiveDesign, outcome: Outcome, run: Run) -> Sample:
    """Sample the posterior. Without `thin`, the collapsed sampler runs on while that would help."""
    pilot, *streams = parallel.streams(run.seed, run.chains + 1)
    problem, projection = problems.prepare(regression, pilot, run.workers)
    runner = Chains(problem, run.sampler, streams, run.draws, run.workers, run.progress)
    warmup = _WARMUP[run.sampler] if run.warmup is None else run.warmup
    runner.sample(warmup, run.thin or 1)
    total = run.chains * run.draws
    longest = _longest_thin(problem, total) if not run.thin and run.sampler == "collapsed" else 0
    while True:
        reader = Draws(regression, problem, projection, runner.trace)
        monitored = labelling.monitored(reader, design, outcome)
        checks = _check(monitored)
        failing = diagnostics.poor(checks, run.chains)
        # Thinning cannot mend a run that is only too short for R-hat to be precise.
        if runner.thin >= longest or not failing["ess_bulk"].lt(0.8 * total).any():
            break
        runner.lengthen()
    settings = {name: getattr(run, name) for name in ("seed", "chains", "draws", "sampler")}
    settings |= {"warmup": warmup, "thin": runner.thin, "acceptance": runner.acceptance()}
    return Sample(reader, monitored, checks, settings)


def _longest_thin(problem: Problem, draws: int) -> float:
    per_sweep = (
        problem.blocks.design.size * len(problem.response) * (1 if problem.rows is None else 6)
    )
    per_sweep += 15_000 * len(problem.blocks.pool)
    return float(np.clip(_WORK_BUDGET / (per_sweep * draws), 2, _LONGEST_THIN))


def _check(posterior: xr.Dataset) -> pd.DataFrame:
    parts, labels = [], []
    for quantity, values in posterior.items():
        parts.append(values.to_numpy().reshape(*values.shape[:2], -1))
        names = posterior[values.dims[-1] if values.ndim > 2 else "outcome"].to_numpy().tolist()
        if values.ndim > 3 and posterior.sizes["outcome"] > 1:
            names = [f"{name} on {on}" for on in posterior["outcome"].to_numpy() for name in names]
        labels += [(str(quantity), name) for name in names]
    return diagnostics.table(np.concatenate(parts, axis=-1), labels)
