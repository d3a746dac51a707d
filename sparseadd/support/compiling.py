"""How functions are compiled with numba."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

from sparseadd.support.messages import watched_stream

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {
    # Sums may be reordered, which vectorises them. Infinity and NaN keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    # No kernel allocates, and counting references to every array would cost more than the moves.
    "_nrt": False,
}


class _Cache(FunctionCache):
    """numba's cache, except that a damaged file or a full disk only costs a compilation."""

    notice = ""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = None
        try:
            found = super().load_overload(sig, target_context)
        except (pickle.UnpicklingError, EOFError):
            with suppress(OSError):
                self.flush()
        if found is None and self.notice and (stream := watched_stream()):
            print(self.notice, file=stream, flush=True)
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, pickle.UnpicklingError, EOFError):
            super().save_overload(sig, data)


def entry_point(function: F, notice: str = "") -> F:
    """Compile a function that Python calls from threads, and keep the result on disk.

    Someone who has to wait for that is shown the `notice`.
    """
    compiled: Any = numba.njit(nogil=True, **OPTIONS)(function)
    # With no folder that can be written, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
        compiled._cache.notice = notice
    return compiled


def kernel(function: F, **options: Any) -> F:
    """Compile a function that only other kernels call."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**OPTIONS, **options)(function)
    return compiled


def inlined(function: F) -> F:
    """A kernel of the innermost loop, where passing its many arrays would cost too much."""
    return kernel(function, forceinline=True)


def merged(function: F) -> F:
    """A large kernel with one caller, compiled as part of it and so once rather than twice."""
    return kernel(function, inline="always")
