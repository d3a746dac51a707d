"""Time and memory of a default fit through `summary()`, on large problems.

Each fit has a process of its own. Its memory is the rise of that process's peak, once the data are
made and the sampler is loaded. This needs Linux.
"""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from cases import Size, case
from stopwatch import timed

SIZES = [
    Size(1_000_000, 50),
    Size(1000, 50, interactions=True),
    Size(701, 20, outcomes=8),
    Size(20_000, 20, groups=5000),
]


def peak_gigabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-9


def measure(size: Size) -> dict[str, object]:
    case(size._replace(n=300, p=5, groups=min(size.groups, 50))).analyse()
    given = case(size)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak to the present use.
    before = peak_gigabytes()
    fit, times = timed(given.analyse)
    checks = {"r_hat": fit.diagnostics["r_hat"].max(), "ess": fit.diagnostics["ess_bulk"].min()}
    return size._asdict() | times | {"gigabytes": peak_gigabytes() - before} | checks


def run() -> pd.DataFrame:
    """One row for each size."""
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        return pd.DataFrame(pool.map(measure, SIZES))
