"""Finding, reading and executing the chapters."""

from pathlib import Path
from typing import Any

import nbformat
import papermill
import yaml
from nbformat import NotebookNode

from booktools import BOOK, ROOT, parameters

# The report chapter is the notebook that ships in the package, then exercises that users' reports
# do without. It runs on one of the examples.
REPORT = [ROOT / "sparseadd/report/report.ipynb", BOOK / "exercises/report.ipynb"]
REPORT_EXAMPLE = ROOT / "examples/blood-pressure.yaml"


def names() -> list[str]:
    return sorted([*(path.stem for path in BOOK.glob("*.ipynb")), "report"])


def sources(name: str) -> list[Path]:
    """The notebooks that make up a chapter."""
    if name not in names():
        raise ValueError(f"No chapter is called {name!r}. Choose from {', '.join(names())}.")
    return REPORT if name == "report" else [BOOK / f"{name}.ipynb"]


def read(name: str) -> NotebookNode:
    notebook, *rest = (nbformat.read(path, 4) for path in sources(name))
    for part in rest:
        notebook.cells += part.cells
    return notebook


def read_values(path: Path) -> dict[str, Any]:
    """The parameters in a YAML file."""
    try:
        values = yaml.safe_load(path.read_text(encoding="utf-8"))
    except (OSError, yaml.YAMLError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from error
    if not isinstance(values, dict):
        raise ValueError(f"{path} must hold lines of the form `name: value`.")
    return values


def book_values(name: str) -> dict[str, Any]:
    """The parameters that the book gives a chapter, beyond its defaults."""
    return read_values(REPORT_EXAMPLE) if name == "report" else {}


def execute(name: str, values: dict[str, Any], folder: Path) -> NotebookNode:
    """Run a chapter in `folder`, once its parameters have been checked."""
    notebook = read(name)
    # A report's setting may have several types, which the report checks for itself.
    parameters.check(parameters.declared(notebook), values, types=name != "report")
    folder.mkdir(parents=True, exist_ok=True)
    return papermill.execute_notebook(
        notebook, None, values, kernel_name="python3", progress_bar=False, cwd=folder
    )


def tags(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", []))
