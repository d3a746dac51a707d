"""The time of each public operation around the sampler, on a small and a large synthetic study."""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from stopwatch import timed

import sparseadd as sa

SIZES = [(1000, 20), (100_000, 50)]
FIRST_FIT = """
import time
start = time.perf_counter()
import sparseadd as sa
print(time.perf_counter() - start, time.process_time())
data = sa.simulate.MainEffects(500, 20)(0).data.assign(case=lambda table: table.y > 0)
start, cpu = time.perf_counter(), time.process_time()
sa.SparseAdditive(data, {!r}, list(data)[1:-1], family={!r}).fit()
print(time.perf_counter() - start, time.process_time() - cpu)
"""


def library(n: int, p: int, folder: Path) -> dict[str, Callable[[], object]]:
    """Calls by name. Every exposure is in the model, and so is one interaction."""
    synthetic = sa.simulate.MainEffects(n, p)(3)
    data, exposures = synthetic.data, synthetic.exposures
    data.to_csv(folder / "data.csv", index=False)
    data.to_parquet(folder / "data.parquet")

    def build() -> sa.SparseAdditive:
        return sa.SparseAdditive(data, "y", exposures, interactions=[("x1", "x2")])

    def drawn(plot: Callable[..., plt.Figure], *arguments: object) -> Callable[[], None]:
        def draw() -> None:
            plot(*arguments).savefig(io.BytesIO())
            plt.close()

        return draw

    model = build()
    fit, plots = model.fit(), sa.plots
    drawn(plots.sizes, fit)()
    methods = ["summary", "groups", "variation_explained", "mixture_effect", "exposure_effects"]
    methods += ["interaction_effects", "covariate_effects", "noise", "predict", "simulate", "loo"]
    figures = [plots.sizes, plots.variation_explained, plots.curves, plots.traces]
    return {
        "read_table, CSV": lambda: sa.read_table(folder / "data.csv"),
        "read_table, Parquet": lambda: sa.read_table(folder / "data.parquet"),
        "SparseAdditive": build,
        "fit": model.fit,
        "cross_validate": model.cross_validate,
        **{name: getattr(fit, name) for name in methods},
        "select": lambda: [fit.select(), fit.select("variation_explained")],
        "curve": lambda: fit.curve("x1"),
        "surface": lambda: fit.surface("x1", "x2"),
        "contrast": lambda: fit.contrast({"x1": 0.7}),
        "risk_difference": lambda: fit.risk_difference({"x1": 0.7}),
        "predict, predictive": lambda: fit.predict(interval="predictive"),
        "predict, mean alone": lambda: fit.predict(interval=None),
        "predict_draws, 1,000 rows": lambda: fit.predict_draws(data.head(1000)),
        "log_likelihood, 1,000 rows": lambda: fit.log_likelihood(data.head(1000)),
        "log_score": lambda: fit.log_score(data),
        "save": lambda: fit.save(folder / "fit.nc"),
        "load": lambda: sa.load(folder / "fit.nc"),
        **{f"plots.{plot.__name__}": drawn(plot, fit) for plot in [*figures, plots.mixture_effect]},
        "plots.surface": drawn(plots.surface, fit, "x1", "x2"),
        "plots.effects": drawn(plots.effects, fit.exposure_effects()),
        "plots.groups": drawn(plots.groups, fit, [["x1", "x5"]]),
        "sparseadd report": lambda: subprocess.run(
            [
                sys.executable,
                "-m",
                "sparseadd",
                "report",
                "data.csv",
                "--outcome=y",
                "--exposures=x*",
            ],
            cwd=folder,
            check=True,
            capture_output=True,
        ),
    }


def starting(folder: Path) -> list[dict[str, object]]:
    """New processes, the first of which find no compiled code."""
    rows, environment = [], os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    for task, *model in [
        ("first fit ever", "y", "gaussian"),
        ("first binary fit ever", "case", "binomial"),
        ("first fit of a later process", "y", "gaussian"),
    ]:
        script = FIRST_FIT.format(*model)
        printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
        importing, fitting = (
            dict(zip(["seconds", "cpu_seconds"], map(float, line.split()), strict=True))
            for line in printed.splitlines()
        )
        rows.append({"task": task, **fitting})
    return [{"task": "import sparseadd", **importing}, *rows]


def run() -> pd.DataFrame:
    """One row for each operation and size. Starting up has no size."""
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            {"task": task, "n": n, "p": p, **timed(call)[1]}
            for n, p in SIZES
            for task, call in library(n, p, Path(folder)).items()
        ]
        return pd.DataFrame(rows + starting(Path(folder)))
