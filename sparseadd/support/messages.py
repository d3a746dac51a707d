"""Names in messages, and warnings that point at the user's own line."""

import inspect
import itertools
import sys
import traceback
import warnings
from collections.abc import Iterable
from typing import TextIO

import numpy as np


def listed(names: Iterable[object], most: int = 6) -> str:
    """A few quoted names for a message."""
    quoted = [repr(name.item() if isinstance(name, np.generic) else name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in the library the cause was found."""
    stack = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in stack)
    inside = itertools.takewhile(lambda name: name.partition(".")[0] == "sparseadd", modules)
    warnings.warn(message, category, stacklevel=len(list(inside)) + 1)


def watched_stream() -> TextIO | None:
    """Where to tell of a wait, if someone is at a terminal or a live notebook."""
    # papermill and nbconvert run kernels that take no input, and would keep every frame.
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if getattr(getattr(shell, "kernel", None), "_allow_stdin", False):
        return sys.stdout  # On stderr, a finished bar would leave a red strip in the notebook.
    return sys.stderr if sys.stderr.isatty() else None
