"""Metals and deaths in NHANES 2005-2016: the estimates that the chapter `mortality` shows.

    python data/scripts/make_nhanes_mortality.py nhanes/ --download
    python -m benchmarks.mortality nhanes_metals_mortality.csv
    Rscript benchmarks/mortality.R nhanes_metals_mortality.csv

The models are stated in that chapter, which this script runs on the table. It stores their
estimates and times, and no participant's values, in data/results/mortality_<model>.csv.
"""

import argparse
from pathlib import Path

from booktools import ROOT, chapters

MODELS = ["plain", "design", "full"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Store the estimates of the mortality chapter.")
    parser.add_argument("table", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    values = {"table": str(options.table.resolve()), "refit": options.models}
    values["store"] = str(ROOT / "data" / "results")
    chapters.execute("mortality", values, ROOT / "_build" / "mortality")


if __name__ == "__main__":
    main()
