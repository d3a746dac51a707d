"""Rewrite the README's table of headline figures from the results in data/results/.

python benchmarks/headline.py
"""

import re
from pathlib import Path

import pandas as pd

from sparseadd.datasets import load

README = Path(__file__).resolve().parents[1] / "README.md"
TRUTHS = {
    "sparse curves": "a few curves",
    "skewed noise": "a few curves in skewed noise",
    "dense weak": "many weak effects",
    "not additive": "a truth that is not additive",
}


def span(values: pd.Series, form: str) -> str:
    return f"{values.min():{form}} to {values.max():{form}}"


def accuracy() -> dict[str, str]:
    rivals = load("results/held_out_ratios").query("method != 'default'")
    best = rivals.sort_values("ratio").groupby("scenario").last()
    rows = {}
    for truth, words in TRUTHS.items():
        ratio, error, method = best.loc[truth, ["ratio", "ratio_se", "method"]]
        rival = method.split(",")[0].replace("Elastic", "elastic")
        rows[f"Error over the best tuned rival's: {words}"] = f"{ratio:.2f} ± {error:.2f} ({rival})"
    nothing = span(load("results/accuracy_noise")["no_term"], ".0f")
    return rows | {"Pure noise: data sets in which nothing is selected": f"{nothing}%"}


def speed() -> dict[str, str]:
    times = load("results/speed_peers").pivot_table("cpu_seconds", ["family", "n", "p"], "tool")
    ratio = times["sparseadd"] / times["mgcv bam"]
    samplers = load("results/speed_samplers").eval("rate = ess / cpu_seconds")
    rates = samplers.pivot_table("rate", "task", "tool")
    versus = "CPU time over tuned `bam`'s (mgcv)"
    return {
        f"{versus}: Gaussian, 200 to 100,000 rows": span(ratio["gaussian"], ".2f"),
        f"{versus}: binary, counts and survival, 20,000 and 100,000 rows": span(
            ratio.drop("gaussian"), ".2f"
        ),
        "A full posterior at 1,000 rows and 20 exposures": (
            f"{times['sparseadd']['gaussian', 1000, 20]:.1f} CPU seconds"
        ),
        "Effective draws per CPU second over precompiled NUTS (NumPyro), Gaussian outcome": span(
            rates["sparseadd"] / rates["NumPyro"], ".0f"
        ),
    }


def table() -> str:
    rows = [f"| {measure} | {result} |\n" for measure, result in (accuracy() | speed()).items()]
    return "| Measure | Result |\n|---|---|\n" + "".join(rows)


if __name__ == "__main__":
    text = README.read_text(encoding="utf-8")
    README.write_text(
        re.sub(r"\| Measure \| Result \|\n(\|.*\n)+", table(), text), encoding="utf-8"
    )
