"""Altman's two warnings on synthetic data: pivots as the knots grow, and knots in a growth model.

Takes about eleven CPU minutes, most of them on growth fits that do not converge. Stores
data/results/sieve_pivots.csv and sieve_knots.csv.
"""

import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import sparseadd as sa
from sparseadd.support import parallel

RESULTS = Path(__file__).parents[1] / "data" / "results"
PIVOT_STUDIES, GROWTH_STUDIES = 300, 10
# Rows and knots: the knots grow as the cube root of the rows.
SIEVE = {100: 10, 800: 20, 6400: 40}
HEIGHTS, PEAK, WIDTH = (0, 1.5, 10), 0.45, 0.04
SMOOTHING = {"no penalty": 0, "one penalty": "gml", "default": "auto"}
KNOTS = ("default", 4, 32)
SHAPES = {
    "logistic": sa.NestlingStudy.shape,
    "two spurts": lambda t: 4 + 8 * special.expit(2 * (t - 4)) + 8 * special.expit(2 * (t - 9)),
}


def pivot_study(rng: np.random.Generator) -> list[tuple[str, int, int, float, float, bool]]:
    """The t statistic at the top of a normal-shaped bump, which no set of knots draws exactly."""
    records = []
    for rows, knots in SIEVE.items():
        x = np.linspace(0, 1, rows)
        noise = rng.normal(size=rows)
        for height in HEIGHTS:
            y = height * np.exp(-(((x - PEAK) / WIDTH) ** 2) / 2) + noise
            model = sa.PenalizedSpline(pd.DataFrame({"x": x, "y": y}), "y", "x", knots=knots)
            for name, smoothing in SMOOTHING.items():
                fit = model.fit(smoothing)
                mean, lower, upper = fit.curve(PEAK).iloc[0]
                se = (upper - mean) / stats.t.ppf(0.975, fit.n - fit.edf)
                records.append(
                    (name, rows, knots, height, (mean - height) / se, lower < height < upper)
                )
    return records


def pivots(workers: int | None = None) -> pd.DataFrame:
    """The mean and SD of t, and the coverage of the 95% interval."""
    studies = parallel.run(pivot_study, parallel.streams(0, PIVOT_STUDIES), workers=workers)
    keys = ["fit", "rows", "knots", "height"]
    table = pd.DataFrame([row for study in studies for row in study], columns=[*keys, "t", "hit"])
    summary = table.groupby(keys, sort=False).agg(
        mean_t=("t", "mean"), sd_t=("t", "std"), coverage=("hit", "mean"), studies=("t", "size")
    )
    return summary.round(3).reset_index()


def birds(shape: str, visits: str, rng: np.random.Generator) -> pd.DataFrame:
    """Nestlings with three or four visits: on any days, or on days 2, 6, 10 and 14."""
    study = sa.simulate_nestlings(visits=(3, 4) if visits == "any days" else (14, 14), seed=rng)
    data = study.data
    if visits == "four fixed days":
        missed = rng.choice([0, 2, 6, 10, 14], data["nest"].max() + 1)
        data = data[(data["age"] % 4 == 2) & (data["age"] != missed[data["nest"]])]
    shift, log_scale, log_rate = study.subjects.loc[data["bird"]].to_numpy().T
    mean = shift + np.exp(log_scale) * SHAPES[shape](np.exp(log_rate) * data["age"].to_numpy())
    return data.assign(tarsus=rng.normal(mean, 0.3))


def estimates(data: pd.DataFrame, knots: int | str) -> tuple[dict[str, pd.DataFrame], bool]:
    """The shape and the effects with their intervals, and whether the fit converged."""
    roles = {"cluster": "nest", "treatment": "diet", "quadratic_covariates": ["hatch_day"]}
    spacing = {} if knots == "default" else {"knots": knots, "placement": "equal"}
    model = sa.SelfModeling(data, "tarsus", "age", "bird", **roles, **spacing)
    with warnings.catch_warnings(action="ignore", category=sa.GrowthWarning):
        growth = model.fit()
    effects = growth.summary().drop(["subject SD", "cluster SD", "error"], level="term")
    tables = {"shape": growth.shape(), "effects": effects.rename(columns={"estimate": "mean"})}
    return tables, growth.converged


def growth_study(job: tuple[tuple[str, str], np.random.Generator]) -> list[dict[str, object]]:
    """How far each estimate lies from the one with 86 knots, in half-widths of its interval."""
    (shape, visits), rng = job
    data = birds(shape, visits, rng)
    records = []
    reference, settled = estimates(data, 86)
    for knots in KNOTS:
        tables, converged = estimates(data, knots)
        for part, table in tables.items():
            change = (table["mean"] - reference[part]["mean"]).abs()
            half_width = reference[part]["upper"] - reference[part]["mean"]
            records.append(
                {"shape": shape, "visits": visits, "part": part, "knots": str(knots)}
                | {"change": (change / half_width).max(), "converged": settled and converged}
            )
    return records


def knot_changes(workers: int | None = None) -> pd.DataFrame:
    """The median and the largest change over the studies."""
    designs = list(product(SHAPES, ["any days", "four fixed days"])) * GROWTH_STUDIES
    jobs = list(zip(designs, parallel.streams(1, len(designs)), strict=True))
    studies = parallel.run(growth_study, jobs, workers=workers)
    table = pd.DataFrame([row for study in studies for row in study])
    summary = table.groupby(["shape", "visits", "part", "knots"], sort=False).agg(
        median=("change", "median"),
        largest=("change", "max"),
        converged=("converged", "mean"),
        studies=("change", "size"),
    )
    return summary.round(5).reset_index()


if __name__ == "__main__":
    pivots().to_csv(RESULTS / "sieve_pivots.csv", index=False)
    knot_changes().to_csv(RESULTS / "sieve_knots.csv", index=False)
