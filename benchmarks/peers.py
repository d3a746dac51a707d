"""A default fit through `summary()`, beside mgcv, pyGAM and kernelmix on the same synthetic data.

Each tool is timed from a table in memory to its fit, and scored by its error against the true
linear predictor, both centred. peers.R has mgcv's settings. pyGAM searches its default grid of one
shared penalty. kernelmix selects exposures one by one, in one chain of 1,000 draws, which is a
quarter of its default run.
"""

import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import kernelmix
import numpy as np
import pandas as pd
import pygam
from cases import Case, Size, case
from scipy.special import logit
from stopwatch import median_of, timed

import sparseadd as sa
from sparseadd.support.types import Floats

Result = tuple[Floats, dict[str, float]]


def ours(given: Case) -> Result:
    sa.SparseAdditive(**case(given.size._replace(n=1000, p=4)).arguments).fit()
    fit, times = median_of(3 if given.size.n <= 1000 else 1, given.analyse)
    link = {"gaussian": np.asarray, "binomial": logit}.get(given.size.family, np.log)
    predicted = link(fit.predict_draws(given.test).to_numpy()).mean(axis=(0, 1))
    return predicted, times | {"r_hat": fit.diagnostics["r_hat"].max()}


def bam(given: Case) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        given.data[["y0", "time", *given.test]].to_numpy(float).T.tofile(Path(folder, "train.bin"))
        given.test.to_numpy().T.tofile(Path(folder, "test.bin"))
        script = Path(__file__).with_suffix(".R")
        subprocess.run(
            ["Rscript", script, folder, str(given.size.p), given.size.family], check=True
        )
        result = np.fromfile(Path(folder, "result.bin"))
    return result[2:], {"seconds": result[0], "cpu_seconds": result[1]}


def gam(given: Case) -> Result:
    x, y = given.data[given.test.columns].to_numpy(), given.data["y0"].to_numpy()
    fit, times = timed(lambda: pygam.LinearGAM(n_splines=10).gridsearch(x, y, progress=False))
    return fit.predict(given.test.to_numpy()), times


def bkmr(given: Case) -> Result:
    x, y = given.data[given.test.columns].to_numpy(), given.data["y0"].to_numpy()
    with warnings.catch_warnings(action="ignore"):
        fit, times = timed(lambda: kernelmix.fit(y, x, selection="component", chains=1, seed=0))
    return fit.predict(given.test.to_numpy(), max_draws=100, seed=0).mean, times


TOOLS: dict[str, Callable[[Case], Result]] = {
    "sparseadd": ours,
    "mgcv bam": bam,
    "pyGAM": gam,
    "kernelmix": bkmr,
}
FAMILIES = ("gaussian", "binomial", "negative_binomial", "cox")
# Each size, and how many of the tools are run on it.
SIZES = {Size(200, 10): 4, Size(1000, 20): 3, Size(500, 50): 3}
SIZES |= {Size(n, 20, family=family): 2 for family in FAMILIES for n in (20_000, 100_000)}


def run() -> pd.DataFrame:
    """One row for each size and tool."""
    rows = []
    for size, count in SIZES.items():
        given = case(size)
        for tool, fit in list(TOOLS.items())[:count]:
            predicted, times = fit(given)
            labels = {"family": size.family, "n": size.n, "p": size.p, "tool": tool}
            rows.append(labels | times | {"error": np.var(predicted - given.truth)})
            print(rows[-1], flush=True)
    return pd.DataFrame(rows)
