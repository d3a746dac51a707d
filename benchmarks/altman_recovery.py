"""Does self-modeling regression recover a known truth, and do its tests hold their level?

Synthetic studies of 40 nests, with both of Altman's patterns of visits. Takes about a quarter of a
CPU hour, and stores data/results/growth_recovery.csv and growth_levels.csv for the growth chapter.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import sparseadd as sa
from sparseadd.support import parallel

Visits = tuple[int, int]
Study = Callable[[Visits, np.random.Generator], pd.DataFrame]

USUAL, SPARSE = (2, 8), (3, 4)
NOISE = 0.3
TERMS = {
    "effect": "diet[supplement]",
    "season": "hatch_day²",
    "bird_sd": "subject SD",
    "nest_sd": "cluster SD",
}
RESULTS = Path(__file__).parents[1] / "data" / "results"


def fit(data: pd.DataFrame, outcome: str = "tarsus") -> sa.GrowthFit:
    roles = {"cluster": "nest", "treatment": "diet", "quadratic_covariates": ["hatch_day"]}
    return sa.SelfModeling(data, outcome, "age", "bird", **roles).fit()


def true_curves(data: pd.DataFrame, subjects: pd.DataFrame) -> np.ndarray:
    shift, log_scale, log_rate = subjects.loc[data["bird"]].to_numpy().T
    return shift + np.exp(log_scale) * sa.NestlingStudy.shape(np.exp(log_rate) * data["age"])


def scored(study: sa.NestlingStudy, summary: pd.DataFrame, shape: pd.DataFrame) -> pd.DataFrame:
    """Each estimate and interval beside its truth. The shape is judged at three ages."""
    truth = study.truth[list(TERMS)].rename(columns=TERMS).unstack()
    truth["error", "SD"] = NOISE
    ages = [3, 7, 11]
    shape = shape.apply(lambda column: np.interp(ages, shape.index, column))
    shape = shape.rename(columns={"mean": "estimate"}).assign(truth=study.shape(ages))
    shape.index = pd.MultiIndex.from_product([["shape"], [f"day {age}" for age in ages]])
    return pd.concat([summary.loc[truth.index].assign(truth=truth), shape])


def recovery(visits: Visits, rng: np.random.Generator) -> pd.DataFrame:
    study = sa.simulate_nestlings(visits=visits, noise=NOISE, seed=rng)
    growth = fit(study.data)
    return scored(study, growth.summary(), growth.shape()).assign(converged=growth.converged)


def bootstrapped(method: str, visits: Visits, rng: np.random.Generator) -> pd.DataFrame:
    study = sa.simulate_nestlings(visits=visits, noise=NOISE, seed=rng)
    growth = fit(study.data)
    result = growth.bootstrap(49, method=method, seed=int(rng.integers(2**32)), workers=1)
    return scored(study, result.summary, result.shape).assign(converged=growth.converged)


def permuted(visits: Visits, rng: np.random.Generator) -> pd.DataFrame:
    """With 19 permutations p ≤ 0.05 is an exact 5% test. More would add power alone."""
    data = sa.simulate_nestlings(visits=visits, effects={}, seed=rng).data
    tests = fit(data).permutation_test(19, seed=int(rng.integers(2**32)), workers=1)
    return pd.concat({"treatment": tests[["p_value"]]})


def compared(visits: Visits, rng: np.random.Generator) -> pd.DataFrame:
    """A second, noisier response in other units, with the same shape and treatment effects."""
    study = sa.simulate_nestlings(visits=visits, seed=rng)
    own = rng.normal(0, study.truth["bird_sd"], study.subjects.shape)
    other = 3 * rng.normal(true_curves(study.data, study.subjects + own), 2 * NOISE)
    fits = [fit(study.data.assign(other=other), outcome) for outcome in ("tarsus", "other")]
    result = sa.compare_growth(fits, 19, seed=int(rng.integers(2**32)), workers=1)
    shapes, effects = result.shape_tests.set_axis(["all"]), result.effects.droplevel([0, 1, 2])
    return pd.concat({"equal shapes": shapes, "equal effects": effects})[["p_value"]]


def repeated(study: Study, visits: Visits, count: int, workers: int | None) -> pd.DataFrame:
    tables = parallel.run(partial(study, visits), parallel.streams(0, count), workers=workers)
    table = pd.concat(tables).rename_axis(["term", "parameter"]).reset_index()
    return table.assign(visits="{} to {}".format(*visits))


def recovery_table(workers: int | None = None) -> pd.DataFrame:
    """The mean and SD of each estimate over the studies, and how often its 95% interval covers."""
    plans = [("linearised", recovery, visits, 400) for visits in (USUAL, SPARSE)]
    plans += [(m, partial(bootstrapped, m), SPARSE, 120) for m in ("cluster", "semiparametric")]
    rows = pd.concat(repeated(*plan, workers).assign(interval=name) for name, *plan in plans)
    rows["covered"] = rows["truth"].between(rows["lower"], rows["upper"])
    return rows.groupby(["interval", "visits", "term", "parameter"], sort=False).agg(
        truth=("truth", "first"),
        mean=("estimate", "mean"),
        sd=("estimate", "std"),
        coverage=("covered", "mean"),
        converged=("converged", "mean"),
        studies=("estimate", "size"),
    )


def level_table(workers: int | None = None) -> pd.DataFrame:
    """How often each test rejects a true null at the 5% level."""
    plans = [(permuted, USUAL, 1000), (permuted, SPARSE, 1000), (compared, SPARSE, 150)]
    rows = pd.concat(repeated(*plan, workers) for plan in plans)
    rows["rejected"] = rows["p_value"] <= 0.05
    groups = rows.groupby(["visits", "term", "parameter"], sort=False)["rejected"]
    return groups.agg(rejected="mean", studies="size")


if __name__ == "__main__":
    recovery_table().to_csv(RESULTS / "growth_recovery.csv", float_format="%.4g")
    level_table().to_csv(RESULTS / "growth_levels.csv", float_format="%.4g")
