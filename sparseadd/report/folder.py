"""The output folder, in which a report replaces the last one and touches nothing else.

No system renames several files at once. So the earlier report is moved aside, page first, and the
new one moved in, page last: the folder never mixes two reports, and with a page it is complete.
Until the last move a journal allows all of it to be undone, if need be by the next run.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from filelock import BaseFileLock, FileLock

from sparseadd.support.messages import listed

# The names of the files that the last report wrote, one a line.
MANIFEST = ".sparseadd-files"
PAGE, WORD, FIT, SETTINGS = "report.html", "report.docx", "fit.nc", "settings.yaml"
TABLES, FIGURES = "tables", "figures"
_LOCK, _WORK = ".sparseadd-lock", ".sparseadd-work"
_NEW, _OLD, _JOURNAL = f"{_WORK}/new", f"{_WORK}/old", f"{_WORK}/journal"
_ITEMS = (f"{TABLES}/*.csv", f"{FIGURES}/*.png", f"{FIGURES}/*.pdf")
_PATTERNS = (MANIFEST, FIT, SETTINGS, *_ITEMS, WORD, PAGE)


def check(out: Path, names: Iterable[str] = (PAGE, WORD, FIT, SETTINGS)) -> None:
    """Refuse a folder that cannot be written, or where `names` would replace other files."""
    for folder in (out, out / TABLES, out / FIGURES):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise ValueError(f"{str(nearest)!r} is not a folder that you can write to.")
    with _locked(out) if (out / _LOCK).exists() else nullcontext():
        _settle(out)
        ours = _named_in(out / MANIFEST, out)
        foreign = [name for name in names if os.path.lexists(out / name) and name not in ours]
    if foreign:
        raise ValueError(
            f"{str(out)!r} already holds {listed(foreign)}, which no report wrote there. "
            "Move that, or choose another folder."
        )


def publish(source: Path, out: Path) -> None:
    """Replace the report in `out` by the one in `source`: all of it or, after an error, none."""
    new = [name for name in _report_files(source) if name != MANIFEST]
    check(out, new)
    out.mkdir(parents=True, exist_ok=True)
    with _locked(out):
        _settle(out)
        try:
            # Copying first leaves only renames, which a full disk cannot stop.
            _write(out / _NEW / MANIFEST, "\n".join(new).encode())
            for name in new:
                _write(out / _NEW / name, (source / name).read_bytes())
            _write(out / _JOURNAL, "\n".join(new).encode())
            _move(reversed(_named_in(out / MANIFEST, out)), out, out / _OLD)
            _move([MANIFEST, *new], out / _NEW, out)
            (out / _JOURNAL).unlink()
        finally:
            _settle(out)


def _settle(out: Path) -> None:
    """Undo a replacement that was not finished, and clear up."""
    if (out / _JOURNAL).exists():
        waiting = _report_files(out / _NEW)
        arrived = [name for name in _named_in(out / _JOURNAL, out) if name not in waiting]
        _move(reversed(arrived), out, out / _NEW)
        _move(_report_files(out / _OLD), out / _OLD, out)
        (out / _JOURNAL).unlink()
    if (out / _WORK).exists():
        shutil.rmtree(out / _WORK)


def _locked(out: Path) -> BaseFileLock:
    # The system releases it when a process dies. A colleague must be able to take it too.
    return FileLock(out / _LOCK, mode=0o666)


def _write(path: Path, content: bytes) -> None:
    # A new file in an ordinary folder inherits the permissions of `out`. One that is copied with
    # its own, or made in a temporary folder on Windows, would lock co-authors out.
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def _move(names: Iterable[str], start: Path, end: Path) -> None:
    for name in names:
        (end / name).parent.mkdir(parents=True, exist_ok=True)
        (start / name).replace(end / name)


def _report_files(folder: Path) -> list[str]:
    """The files in a folder that a report could have written, with the page last."""
    paths = [path for pattern in _PATTERNS for path in folder.glob(pattern) if path.is_file()]
    return [path.relative_to(folder).as_posix() for path in paths]


def _named_in(listing: Path, out: Path) -> list[str]:
    """The report files in `out` that a manifest or journal names. It cannot claim any others."""
    names = listing.read_text("utf-8").splitlines() if listing.exists() else []
    return [name for name in _report_files(out) if name in (MANIFEST, *names)]
