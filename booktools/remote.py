"""Links to the repository, when its remote is on a public host."""

import functools
import re
import subprocess
from typing import NamedTuple
from urllib.parse import quote

from booktools import ROOT

# Whatever stands before the @, which may be a password, is left out of every link.
_ADDRESS = re.compile(
    r"(?:(?:https|ssh|git)://)?(?:[^/@]+@)?(github\.com|gitlab\.com)[:/]"
    r"([\w.-]+(?:/[\w.-]+?)+)(?:\.git)?/?"
)


class Remote(NamedTuple):
    host: str
    path: str
    commit: str

    @property
    def url(self) -> str:
        return f"https://{self.host}/{self.path}"

    def source(self, file: str) -> str:
        blob = "blob" if self.host == "github.com" else "-/blob"
        return f"{self.url}/{blob}/{self.commit}/{file}"

    def binder(self, name: str) -> str:
        """Opens the copy of a chapter that .binder/postBuild writes."""
        spec = f"gh/{self.path}" if self.host == "github.com" else f"gl/{quote(self.path, safe='')}"
        start = f"lab/tree/notebooks/{name}.ipynb"
        return f"https://mybinder.org/v2/{spec}/{self.commit}?urlpath={start}"


def parse(address: str, commit: str) -> Remote | None:
    found = _ADDRESS.fullmatch(address)
    return Remote(found[1], found[2], commit) if found else None


@functools.cache
def origin() -> Remote | None:
    if not (ROOT / ".git").exists():
        return None
    return parse(_git("config", "--get", "remote.origin.url"), _git("rev-parse", "HEAD"))


def install_line(remote: Remote | None) -> str:
    """What to tell a reader who has downloaded one chapter."""
    if remote is None:
        line = 'pip install ".[notebooks]"'
        return f"To run this notebook anywhere, first run `{line}` in a clone of sparseadd."
    line = f'pip install "sparseadd[notebooks] @ git+{remote.url}@{remote.commit}"'
    return f"To run this notebook anywhere, first run `{line}`."


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True)
    return done.stdout.strip()
