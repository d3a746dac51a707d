"""The command line of `python -m booktools`."""

import argparse
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import papermill

from booktools import BUILD, ROOT, building, chapters, parameters

NOTEBOOKS = ROOT / "notebooks"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="python -m booktools")
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("book", help="run every chapter, and build _build/html")
    commands.add_parser("notebooks", help="copy the chapters to notebooks/")
    commands.add_parser("lab", help="copy the chapters to notebooks/, and open them in JupyterLab")
    rerun = commands.add_parser("rerun", help="run chapters with book/small, and check them")
    rerun.add_argument("names", nargs="*", help="the chapters: by default, all")
    one = commands.add_parser("chapter", help="run one chapter, and write it as a web page")
    one.add_argument("name", help=f"one of {', '.join(chapters.names())}")
    one.add_argument(
        "-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="a parameter"
    )
    one.add_argument("-f", type=Path, metavar="FILE", help="a YAML file of parameters")
    one.add_argument("--out", type=Path, help="the page's folder: by default, _build/pages/<name>")
    return top


def perform(asked: argparse.Namespace) -> None:
    if asked.command == "book":
        building.book()
    elif asked.command == "rerun":
        building.rerun(asked.names)
    elif asked.command == "chapter":
        values = chapters.read_values(asked.f) if asked.f else {}
        values |= {name: parameters.parse(text) for name, text in asked.p}
        print(building.page(asked.name, values, asked.out or BUILD / "pages" / asked.name))
    else:
        if kept := building.notebooks(NOTEBOOKS):
            print(f"Kept your {len(kept)} copies in {NOTEBOOKS}. Delete one to get it afresh.")
        if asked.command == "lab":
            lab = [sys.executable, "-m", "jupyterlab", "index.ipynb"]
            subprocess.run(lab, cwd=NOTEBOOKS, check=True)


def main(arguments: list[str]) -> None:
    # A kernel starts as plain `python`, so this environment must lead the path.
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    try:
        perform(parser().parse_args(arguments))
    except ValueError as error:
        sys.exit(str(error))
    except papermill.PapermillExecutionError as error:
        sys.exit(f"The chapter stopped in cell {error.exec_count}. {error.ename}: {error.evalue}")
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main(sys.argv[1:])
