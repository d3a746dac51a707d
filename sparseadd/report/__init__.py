"""From a data file to the results, tables and figures of a paper."""

import importlib
from pathlib import Path
from typing import Any

NOTEBOOK = Path(__file__).with_name("report.ipynb")


def __getattr__(name: str) -> Any:
    # `Report` needs the extra and is slow to import, so it loads on first use.
    if name == "Report":
        return importlib.import_module("sparseadd.report.document").Report
    raise AttributeError(f"module 'sparseadd.report' has no attribute {name!r}")
