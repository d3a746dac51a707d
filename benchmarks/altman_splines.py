"""The penalized spline and the varying-coefficient model, timed beside mgcv and nlme.

Every tool goes from a table in memory to a fit with its smoothing chosen. Each time is the mean
over a second of repeats, after a warm-up. The spline has one penalty, as its peers do.
"""

from functools import partial
from pathlib import Path

import altman_timing as timing
import numpy as np
import pandas as pd

import sparseadd as sa

SIZES = (100, 100_000)
TASKS = {
    "penalized spline": lambda data: sa.PenalizedSpline(data, "y_spline", "z").fit("gml"),
    "varying coefficients": lambda data: sa.VaryingCoefficient(data, "y_varying", "x", "z").fit(),
}


def synthetic(n: int) -> pd.DataFrame:
    """A smooth curve in z, alone and with a smoothly varying slope on x."""
    rng = np.random.default_rng(n)
    z, x = rng.random(n), rng.normal(size=n)
    y = np.sin(2 * np.pi * z) + rng.normal(0, 0.3, n)
    return pd.DataFrame({"z": z, "x": x, "y_spline": y, "y_varying": y + x * np.cos(5 * z)})


def run() -> pd.DataFrame:
    """One row for each task, number of rows and tool."""
    tables = []
    for n in SIZES:
        data = synthetic(n)
        rows = [timing.ours(task, partial(fit, data)) for task, fit in TASKS.items()]
        rows.append(timing.peers(Path(__file__).with_suffix(".R"), data))
        tables.append(pd.concat(rows).assign(size=n))
    return pd.concat(tables, ignore_index=True)[timing.COLUMNS]
