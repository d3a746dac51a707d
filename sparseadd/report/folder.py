"""The output folder, in which a report replaces the last one and touches nothing else."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from sparseadd.support.messages import listed

# The names of the files that the last report wrote, one a line.
MANIFEST = ".sparseadd-files"
PAGE, FIT, SETTINGS, TABLES, FIGURES = "report.html", "fit.nc", "settings.yaml", "tables", "figures"
WORD = "report.docx"


def check(out: Path, names: Iterable[str] = (PAGE, WORD, FIT, SETTINGS)) -> None:
    """Refuse a folder that cannot be written, or where `names` would replace other files."""
    for folder in (out, out / TABLES, out / FIGURES):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise ValueError(f"{str(nearest)!r} is not a folder that you can write to.")
    ours = _earlier_files(out)
    if foreign := [name for name in names if os.path.lexists(out / name) and name not in ours]:
        raise ValueError(
            f"{str(out)!r} already holds {listed(foreign)}, which no report wrote there. "
            "Move that, or choose another folder."
        )


def publish(source: Path, out: Path) -> None:
    """Replace the report in `out` by the one in `source`: all of it or, after an error, none."""
    new = _candidates(source)
    check(out, new)
    for folder in (TABLES, FIGURES):
        (out / folder).mkdir(parents=True, exist_ok=True)
    # Copying first leaves only renames, which a full disk cannot stop and which can be undone.
    with tempfile.TemporaryDirectory(prefix=".sparseadd-", dir=out) as work, ExitStack() as undo:
        draft = Path(shutil.copytree(source, Path(work, "new")))
        (draft / MANIFEST).write_text("\n".join(new), "utf-8")
        old = [out / name for name in (*_earlier_files(out), MANIFEST) if (out / name).exists()]
        moves = [(path, Path(work, str(k))) for k, path in enumerate(old)]
        for start, end in moves + [(draft / name, out / name) for name in (MANIFEST, *new)]:
            start.replace(end)
            undo.callback(end.replace, start)
        undo.pop_all()


def _candidates(folder: Path) -> list[str]:
    patterns = (
        FIT,
        SETTINGS,
        f"{TABLES}/*.csv",
        f"{FIGURES}/*.png",
        f"{FIGURES}/*.pdf",
        WORD,
        PAGE,
    )
    paths = [path for pattern in patterns for path in folder.glob(pattern) if path.is_file()]
    return [path.relative_to(folder).as_posix() for path in paths]


def _earlier_files(out: Path) -> list[str]:
    manifest = out / MANIFEST
    written = manifest.read_text("utf-8").splitlines() if manifest.exists() else []
    return [name for name in _candidates(out) if name in written]
