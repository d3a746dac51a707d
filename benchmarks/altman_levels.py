"""How often the varying-coefficient tests reject a true null at the 5% level.

In every synthetic study the predictor has no effect, so all three nulls hold. Takes about five
CPU minutes, and stores data/results/varying_levels.csv for the chapter on Altman's warnings.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import chi2

import sparseadd as sa
from sparseadd.support import parallel

STUDIES, ROWS = 600, 100
SCENARIOS = ("flat intercept", "wavy intercept", "wavy, uneven noise")
# Each null's missing parameters: three polynomial coefficients and one variance in the full model.
PARAMETERS = [4, 3, 1]
RESULTS = Path(__file__).parents[1] / "data" / "results" / "varying_levels.csv"


def study(job: tuple[str, np.random.Generator]) -> pd.DataFrame:
    scenario, rng = job
    z, x, noise = rng.random(ROWS), rng.normal(size=ROWS), rng.normal(size=ROWS)
    if scenario == "wavy, uneven noise":
        noise *= 0.5 + np.abs(x) * z
    y = noise + (0 if scenario == "flat intercept" else 2 * np.sin(4 * np.pi * z))
    fit = sa.VaryingCoefficient(pd.DataFrame({"y": y, "x": x, "z": z}), "y", "x", "z").fit()
    # With 19 replicates, p ≤ 0.05 is a 5% test. More would add power, and leave the level alone.
    tests = fit.test(replicates=19, seed=int(rng.integers(2**32))).loc["x"]
    rejected = {
        "bootstrap": tests["p_value"] <= 0.05,
        "approximate F": tests["f_p_value"] <= 0.05,
        "chi-squared": chi2.sf(tests["lr"], PARAMETERS) <= 0.05,
        "AIC": tests["delta_aic"] > 0,
    }
    return pd.DataFrame(rejected).assign(scenario=scenario).reset_index()


def run(workers: int | None = None) -> pd.DataFrame:
    """The share of studies in which each method rejects each null."""
    jobs = list(zip(SCENARIOS * STUDIES, parallel.streams(0, 3 * STUDIES), strict=True))
    studies = pd.concat(parallel.run(study, jobs, workers=workers, label="Studies"))
    shares = studies.groupby(["scenario", "null"], sort=False).mean()
    return shares.round(4).assign(studies=STUDIES, rows=ROWS).reset_index()


if __name__ == "__main__":
    RESULTS.parent.mkdir(exist_ok=True)
    run().to_csv(RESULTS, index=False)
