"""From chapters to the book, to one page, or to a folder of notebooks."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import nbformat
import papermill
import yaml

from booktools import BOOK, BUILD, ROOT, chapters, checks, portable, references

STAGE = BUILD / "stage"


def book() -> None:
    """Run the chapters that are out of date, and build _build/html."""
    files = [path for folder in ("sparseadd", "data") for path in (ROOT / folder).rglob("*.*")]
    library = [path for path in files if "__pycache__" not in path.parts]
    library += [ROOT / "pyproject.toml", chapters.REPORT_EXAMPLE]
    stale = [
        name
        for name in chapters.names()
        if _is_older(STAGE / f"{name}.ipynb", [*library, *chapters.sources(name)])
    ]
    _for_each(_stage, stale)
    for path in [*STAGE.glob("*.md"), *STAGE.glob("*.ipynb")]:
        if path.stem not in references.titles():
            path.unlink()
    skipped = shutil.ignore_patterns("*.ipynb", "small", "exercises")
    shutil.copytree(BOOK, STAGE, ignore=skipped, dirs_exist_ok=True)
    _jupyter_book(STAGE, ROOT, "--warningiserror", "--keep-going")


def rerun(names: list[str]) -> None:
    """Run chapters with the parameters in book/small, and check that they can be read."""
    _for_each(_rerun, names or chapters.names())


def page(name: str, values: dict[str, Any], out: Path) -> Path:
    """Run one chapter, and write it to the folder `out` as a web page."""
    notebook = chapters.execute(name, chapters.book_values(name) | values, Path.cwd())
    portable.write_out_references(notebook, name, reachable=[name])
    for cell in notebook.cells:
        if "injected-parameters" in chapters.tags(cell):
            cell.source = cell.source.replace("# Parameters", "# The parameters of this run")
        for output in cell.get("outputs", []):
            for holder, key in (("data", "text/markdown"), ("metadata", "caption")):
                if key in output.get(holder, {}):
                    output[holder][key] = portable.relink(output[holder][key], name, [name])
    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        nbformat.write(notebook, stage / f"{name}.ipynb")
        (stage / "_toc.yml").write_text(f"format: jb-article\nroot: {name}\n")
        shutil.copytree(BOOK / "_static", stage / "_static")
        for bibliography in BOOK.glob("*.bib"):
            shutil.copy(bibliography, stage)
        _jupyter_book(stage, stage, "-q", "-q", alone=True)
        shutil.copytree(stage / "_build/html", out, dirs_exist_ok=True)
    return out / f"{name}.html"


def notebooks(folder: Path) -> list[str]:
    """Write a plain copy of each page, and return the names of those that were already there."""
    shutil.copytree(BOOK / "_static", folder / "_static", dirs_exist_ok=True)
    kept = []
    for name in references.portable_pages():
        path = folder / f"{name}.ipynb"
        if path.exists():
            kept.append(name)
        else:
            nbformat.write(portable.notebook(name), path)
    return kept


def _is_older(target: Path, inputs: list[Path]) -> bool:
    newest = max(path.stat().st_mtime for path in inputs)
    return not target.exists() or target.stat().st_mtime < newest


def _stage(name: str) -> list[str]:
    notebook = chapters.execute(name, chapters.book_values(name), STAGE)
    problems = list(checks.in_output(notebook))
    if not problems:
        nbformat.write(notebook, STAGE / f"{name}.ipynb")
    return problems


def _rerun(name: str) -> list[str]:
    values = chapters.read_values(BOOK / "small" / f"{name}.yaml")
    notebook = chapters.execute(name, values, BUILD / "rerun")
    nbformat.write(notebook, BUILD / "rerun" / f"{name}.ipynb")
    return [*checks.in_source(name), *checks.in_output(notebook)]


def _for_each(job: Callable[[str], list[str]], names: list[str]) -> None:
    """Do a job for two chapters at a time, and report every problem at the end."""
    # Unlike joblib's default, this backend does not limit the threads of the chapters' kernels.
    pool = joblib.Parallel(n_jobs=min(2, len(names) or 1), backend="multiprocessing", batch_size=1)
    results = pool(joblib.delayed(_attempt)(job, name) for name in names)
    if problems := [problem for result in results for problem in result]:
        raise ValueError("\n".join(["Some chapters failed.", *problems]))


def _attempt(job: Callable[[str], list[str]], name: str) -> list[str]:
    start = time.perf_counter()
    try:
        problems = job(name)
    except (ValueError, papermill.PapermillExecutionError) as error:
        problems = [str(error)]
    print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
    return [f"{name}: {problem}" for problem in dict.fromkeys(problems)]


def _jupyter_book(stage: Path, output: Path, *options: str, alone: bool = False) -> None:
    config = yaml.safe_load((ROOT / "_config.yml").read_text(encoding="utf-8"))
    config["bibtex_bibfiles"] = sorted(path.name for path in BOOK.glob("*.bib"))
    if alone:
        # A reader's parameters may well bring a warning, which belongs on the page.
        config["sphinx"]["config"]["nb_output_stderr"] = "show"
        # The download would be the chapter with its defaults, and not this run.
        config["sphinx"]["config"]["html_theme_options"]["use_download_button"] = False
        config["sphinx"]["config"]["html_copy_source"] = False
    (stage / "_config.yml").write_text(yaml.safe_dump(config))
    start = "from jupyter_book.cli.main import main; main()"
    arguments = ["build", str(stage), "--path-output", str(output), "--all", *options]
    # Started in the clone, Python finds this package's extension.
    subprocess.run(
        [sys.executable, "-c", start, *arguments],
        cwd=ROOT,
        check=True,
        stdout=subprocess.DEVNULL if alone else None,
    )
