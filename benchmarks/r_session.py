"""Calls the methods of rivals.R in one R process, since loading mgcv costs more than most fits."""

import functools
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sparseadd.support.types import Floats

ROOT = Path(__file__).resolve().parents[1]
R_SOURCE = (ROOT / "benchmarks" / "rivals.R").read_text(encoding="utf-8")


class Problem(NamedTuple):
    """Training and test rows of the predictors, each of which is an exposure, linear or smooth."""

    y: Floats
    train: pd.DataFrame
    test: pd.DataFrame
    roles: dict[Any, str]
    pairs: bool = False


@functools.cache
def r_process(source: str) -> subprocess.Popen[str]:
    """R, running `source`. Passing the text makes an edit to it void the stored results."""
    script = ROOT / "_build" / "rivals.R"
    script.parent.mkdir(exist_ok=True)
    script.write_text(source, encoding="utf-8")
    pipe = subprocess.PIPE
    return subprocess.Popen(["Rscript", script], stdin=pipe, stdout=pipe, text=True)


def ask(method: str, problem: Problem) -> dict[str, list[str]]:
    """Each vector that the method returns, as text, and its `cpu_seconds`."""
    process = r_process(R_SOURCE)
    assert process.stdin
    assert process.stdout
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        problem.train.assign(y=problem.y).to_csv(folder / "train.csv", index=False)
        problem.test.to_csv(folder / "test.csv", index=False)
        (folder / "roles.txt").write_text("".join(f"{problem.roles[c]}\n" for c in problem.test))
        print(method, problem.pairs, folder, sep="\t", file=process.stdin, flush=True)
        if "done\n" not in process.stdout:
            raise RuntimeError(f"R stopped while fitting {method}. Its message is above.")
        return {path.stem: path.read_text().split() for path in folder.glob("*.out")}
