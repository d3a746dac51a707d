"""Run the speed benchmarks, and store them in data/results/ with the versions and the hardware.

    python benchmarks/speed.py [part ...]

It needs the `benchmarks` extra, R with mgcv and nlme, and an otherwise idle machine.
"""

import argparse
import importlib
import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from sparseadd.support.parallel import one_blas_thread

RESULTS = Path(__file__).resolve().parents[1] / "data" / "results"
# JAX comes last, as its threads outlive its work.
PARTS = ["peers", "scale", "operations", "altman_splines", "altman_growth", "samplers"]
PACKAGES = ["numpy", "scipy", "numba", "numpyro", "jax", "pygam", "kernelmix"]
R_VERSIONS = (
    'cat(format(getRversion()), sapply(c("mgcv", "nlme"), \\(p) format(packageVersion(p))))'
)


def machine() -> pd.Series:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = {"processor": (processor or [platform.machine()])[0], "cores": os.cpu_count()}
    facts |= {"Python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    printed = subprocess.check_output(["Rscript", "-e", R_VERSIONS], text=True).split()
    facts |= dict(zip(["R", "mgcv", "nlme"], printed, strict=True))
    return pd.Series(facts, name="value").rename_axis("item")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time sparseadd and its peers.")
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"some of {', '.join(PARTS)}")
    # Idle BLAS threads spin, which would count against the peers' CPU time. R inherits the limit.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    one_blas_thread()
    machine().to_csv(RESULTS / "speed_machine.csv")
    for part in parser.parse_args().parts:
        table = importlib.import_module(part).run()
        table.to_csv(RESULTS / f"speed_{part}.csv", index=False, float_format="%.7g")
        print(table.to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
