"""From a data file to the results, tables and figures of a paper."""

from pathlib import Path

from sparseadd.report.document import Report

__all__ = ["NOTEBOOK", "Report"]

NOTEBOOK = Path(__file__).with_name("report.ipynb")
