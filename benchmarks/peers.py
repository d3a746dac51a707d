"""A default fit through `summary()`, beside mgcv, pyGAM and kernelmix on the same synthetic data.

Each tool is timed from a table in memory to its fit, and scored by its error against the truth.
pyGAM searches its default grid of one shared penalty. kernelmix selects exposures one by one, in
one chain of 1,000 draws, which is a quarter of its default run.
"""

import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import kernelmix
import numpy as np
import pandas as pd
import pygam
from stopwatch import median_of, timed

import sparseadd as sa
from sparseadd.simulate import Synthetic
from sparseadd.support.types import Floats

Result = tuple[Floats, dict[str, float]]


def ours(synthetic: Synthetic) -> Result:
    def analyse() -> sa.SparseAdditiveFit:
        fit = sa.SparseAdditive(synthetic.data, "y", synthetic.exposures).fit()
        fit.summary()
        return fit

    fit, times = median_of(5 if len(synthetic.data) < 100_000 else 1, analyse)
    r_hat = fit.diagnostics["r_hat"].max()
    return fit.predict(synthetic.test)["mean"].to_numpy(), times | {"r_hat": r_hat}


def bam(synthetic: Synthetic, threads: int = 1) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        synthetic.data.to_numpy().T.tofile(Path(folder, "train.bin"))
        synthetic.test.to_numpy().T.tofile(Path(folder, "test.bin"))
        script = Path(__file__).with_suffix(".R")
        counts = map(str, [len(synthetic.exposures), threads])
        subprocess.run(["Rscript", script, folder, *counts], check=True)
        result = np.fromfile(Path(folder, "result.bin"))
    return result[2:], {"seconds": result[0], "cpu_seconds": result[1]}


def gam(synthetic: Synthetic) -> Result:
    x, y = synthetic.data[synthetic.exposures].to_numpy(), synthetic.data["y"].to_numpy()
    fit, times = timed(lambda: pygam.LinearGAM(n_splines=10).gridsearch(x, y, progress=False))
    return fit.predict(synthetic.test.to_numpy()), times


def bkmr(synthetic: Synthetic) -> Result:
    x, y = synthetic.data[synthetic.exposures].to_numpy(), synthetic.data["y"].to_numpy()
    with warnings.catch_warnings(action="ignore"):
        fit, times = timed(lambda: kernelmix.fit(y, x, selection="component", chains=1, seed=0))
    return fit.predict(synthetic.test.to_numpy(), max_draws=100, seed=0).mean, times


TOOLS: dict[str, Callable[[Synthetic], Result]] = {
    "sparseadd": ours,
    "mgcv bam": bam,
    "bam, 2 threads": partial(bam, threads=2),
    "pyGAM": gam,
    "kernelmix": bkmr,
}
# Rows, exposures, and how many of the tools finish that size in minutes.
SIZES = [(200, 10, 5), (500, 50, 4), (10_000, 20, 4), (1_000_000, 50, 3)]


def run() -> pd.DataFrame:
    """One row for each size and tool."""
    rows = []
    for n, p, count in SIZES:
        synthetic = sa.simulate.MainEffects(n, p)(1)
        for tool, fit in list(TOOLS.items())[:count]:
            predicted, times = fit(synthetic)
            error = sa.study.score(synthetic, predicted, [])["mse"]
            rows.append({"n": n, "p": p, "tool": tool, **times, "error": error})
    return pd.DataFrame(rows)
