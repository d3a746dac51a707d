"""Detection limits and missing exposures: imputation against the fill and against complete cases.

    python benchmarks/incomplete.py

All data are synthetic, with log-normal exposures unless the design says otherwise, and noise of
variance one. Each method estimates the effect of raising x1 from its median to its 90th percentile.
The yardstick is a fit to the whole table, before anything was hidden. The script takes about four
CPU minutes, and stores data/results/incomplete.csv.
"""

import argparse
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import sparseadd as sa

ROOT = Path(__file__).resolve().parents[1]
HIGH = ndtri(0.9)


class Case(NamedTuple):
    """The whole table, the one that the analyst sees, x1's 90th percentile, and its effect."""

    whole: pd.DataFrame
    seen: pd.DataFrame
    high: float
    truth: float


def normals(rng: np.random.Generator, n: int, p: int, correlation: float) -> pd.DataFrame:
    """Standard normal columns, of which each pair has the same correlation."""
    values = np.sqrt(correlation) * rng.standard_normal((n, 1))
    values = values + np.sqrt(1 - correlation) * rng.standard_normal((n, p))
    return pd.DataFrame(values, columns=[f"x{j}" for j in range(1, p + 1)])


@dataclass(frozen=True)
class BelowLimit:
    """Half of x1 is filled with its limit over √2. The null x2 is correlated with it at 0.8.

    With `skew`, the logs are skewed to the right, which the imputation model does not know.
    """

    skew: float = 0.0

    def __call__(self, rng: np.random.Generator) -> Case:
        normal = normals(rng, 1000, 5, 0.3)
        normal["x2"] = 0.8 * normal["x1"] + 0.6 * rng.standard_normal(1000)
        logs = self._logs(normal)
        whole = np.exp(logs).assign(y=0.5 * logs["x1"] + rng.standard_normal(1000))
        seen = whole.assign(x1=whole["x1"].mask(whole["x1"] < 1, 1 / np.sqrt(2)))
        return Case(whole, seen, np.exp(self._logs(HIGH)), 0.5 * self._logs(HIGH))

    def _logs(self, normal: Any) -> Any:
        return np.expm1(self.skew * normal) / self.skew if self.skew else normal


def u_shape(rng: np.random.Generator) -> Case:
    """A U in log x1, which is missing for 30% of 500 people, mostly those with a high outcome."""
    logs = normals(rng, 500, 4, 0.3)
    whole = np.exp(logs).assign(y=0.5 * logs["x1"] ** 2 + rng.standard_normal(500))
    score = (whole["y"] - whole["y"].mean()) / whole["y"].std()
    seen = whole.assign(x1=whole["x1"].mask(rng.random(500) < expit(score - 1)))
    return Case(whole, seen, np.exp(HIGH), 0.5 * HIGH**2)


def scattered_gaps(rng: np.random.Generator) -> Case:
    """A slope on log x1. Each of eight exposures is missing for a random tenth of 500 people."""
    logs = normals(rng, 500, 8, 0.3)
    whole = np.exp(logs).assign(y=0.4 * logs["x1"] + rng.standard_normal(500))
    seen = np.exp(logs).mask(rng.random(logs.shape) < 0.1).assign(y=whole["y"])
    return Case(whole, seen, np.exp(HIGH), 0.4 * HIGH)


def score(case: Case, seed: int, hidden: bool = True, **options: Any) -> dict[str, float]:
    """Percentages, but for the estimate, its truth and its interval's width."""
    data = case.seen if hidden else case.whole
    with warnings.catch_warnings(action="ignore", category=sa.ConvergenceWarning):
        model = sa.SparseAdditive(data, "y", list(data.columns.drop("y")), **options)
        fit = model.fit(seed, chains=2, draws=400, warmup=100, thin=1, workers=1)
    effect = fit.contrast({"x1": case.high}, {"x1": 1.0}).iloc[0]
    return {
        "real_selected": 100.0 * ("x1" in fit.selected),
        "neighbour_selected": 100.0 * ("x2" in fit.selected),
        "truth": case.truth,
        "estimate": effect["mean"],
        "covered": 100.0 * (effect["lower"] <= case.truth <= effect["upper"]),
        "width": effect["upper"] - effect["lower"],
    }


WHOLE = {"nothing hidden": partial(score, hidden=False)}
LIMITS = WHOLE | {"filled": partial(score, below_limit=False), "censored": score}
GAPS = WHOLE | {
    "complete cases": partial(score, missing="drop"),
    "imputed": partial(score, missing="impute"),
}
STUDIES: dict[str, tuple[Any, dict[str, Any]]] = {
    "below the limit": (BelowLimit(), LIMITS),
    "below the limit, skewed logs": (BelowLimit(skew=0.25), LIMITS),
    "U shape": (u_shape, GAPS),
    "scattered gaps": (scattered_gaps, GAPS),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Score censoring and imputation.")
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--output", type=Path, default=ROOT / "data/results/incomplete.csv")
    options = parser.parse_args()
    parts = []
    for label, (design, methods) in STUDIES.items():
        results = sa.study.run(
            {label: design},
            methods,
            options.replicates,
            store=ROOT / "_build" / "incomplete.sqlite",
            workers=options.workers,
        )
        parts.append(sa.study.summarize(results))
        print(label, flush=True)
    pd.concat(parts).to_csv(options.output, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
