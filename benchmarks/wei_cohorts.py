"""Repeat the neurobehavioral analysis on many synthetic cohorts, with and without real effects.

    python benchmarks/wei_cohorts.py [paper] [tuned] [default]

Each part writes data/results/wei_cohorts_<part>.csv, in about a minute of one core. "paper" has the
paper's prior (m = 10, α = 0.5) and its rule of variation explained. "tuned" differs in m = 5 and
α = 0.01, which cross-validation chose for `Cohort()(0)`. "default" has the default prior and rule.
Each is run with independent and with correlated errors. A row holds means over the cohorts, with
standard errors:

anything
    The percentage of cohorts in which some agent without an effect is selected.
found
    The percentage of real agents that are selected.
coverage
    The percentage of users of a real agent at whose dose the 95% band holds the true overall curve,
    measured against never having used the agent.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import sparseadd as sa
from sparseadd import study
from sparseadd.cohort import Cohort, SyntheticCohort

RESULTS = Path(__file__).resolve().parents[1] / "data" / "results"
COHORTS = {"no effect": Cohort(effect=0), "three effects": Cohort()}
RECIPES = {
    "paper": (sa.Prior.paper(), "variation_explained"),
    "tuned": (sa.Prior.paper(m=5, alpha=0.01), "variation_explained"),
    "default": (sa.Prior(), "size_probability"),
}
REPLICATES = 60


def analyse(
    cohort: SyntheticCohort, seed: int, prior: sa.Prior, rule: str, residuals: str
) -> dict[str, float]:
    """The scores of one analysis of one cohort."""
    model = sa.SparseAdditive(
        cohort.data,
        cohort.outcomes,
        cohort.exposures,
        covariates=cohort.covariates,
        smooth_covariates=cohort.smooth_covariates,
        flip=cohort.lower_is_better,
        prior=prior,
        residuals=residuals,
    )
    # One short chain is enough for averages over cohorts.
    with warnings.catch_warnings(action="ignore", category=sa.ConvergenceWarning):
        fit = model.fit(seed, chains=1, draws=400, thin=1)
    selected = set(fit.select(rule))
    scores = {"anything": 100.0 * bool(selected - set(cohort.terms))}
    covered = []
    for name, truth in cohort.components.items():
        days = cohort.data.loc[cohort.data[name] > 0, name].to_numpy()
        band = fit.curve(name, days, reference=0.0)
        change = truth(days) - truth(0.0)
        covered.append(np.mean((band["lower"] <= change) & (change <= band["upper"])))
    if covered:
        scores["found"] = 100 * np.mean([name in selected for name in cohort.terms])
        scores["coverage"] = 100 * np.mean(covered)
    return scores


def summary(part: str) -> pd.DataFrame:
    """The mean scores of one prior and rule, under both models of the errors."""
    prior, rule = RECIPES[part]
    methods = {
        residuals: partial(analyse, prior=prior, rule=rule, residuals=residuals)
        for residuals in ("independent", "correlated")
    }
    results = study.run(COHORTS, methods, REPLICATES, workers=1)
    return study.summarize(results).rename(columns={"method": "residuals"})


def main() -> None:
    parser = argparse.ArgumentParser(description="Repeat the neurobehavioral analysis.")
    parser.add_argument("parts", nargs="*", default=list(RECIPES), help=", ".join(RECIPES))
    for part in parser.parse_args().parts:
        summary(part).to_csv(RESULTS / f"wei_cohorts_{part}.csv", index=False, float_format="%.4g")
        print(f"Wrote wei_cohorts_{part}.csv", flush=True)


if __name__ == "__main__":
    main()
