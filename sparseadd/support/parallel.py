"""Independent jobs run side by side, with results that do not depend on the worker count."""

import functools
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, TypeVar

import joblib
import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS can be limited only once it is loaded)
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from sparseadd.support.messages import watched_stream

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

# Tells the calling process from its workers, whose process ids may repeat across machines.
_PROCESS = uuid.uuid4()


def streams(seed: int | None, count: int) -> list[np.random.Generator]:
    """Independent random streams, the k-th of which depends on `seed` and k alone."""
    return np.random.default_rng(seed).spawn(count)


def progress_bar(total: int, label: str, show: bool | None) -> tqdm:
    """A bar that appears after two seconds: by default on a terminal or in a live notebook."""
    watched = watched_stream()
    shown = watched is not None if show is None else show
    stream = watched or sys.stderr
    return tqdm(total=total, desc=label, delay=2, disable=not shown, leave=False, file=stream)


def run(
    job: Callable[[T], R],
    items: Sequence[T],
    *,
    workers: int | None = None,
    label: str = "",
    progress: bool | None = None,
    **options: Any,
) -> Iterator[R]:
    """Yield `job(item)` for each item in order, on `workers` cores (by default, all of them).

    `options` go to `joblib.Parallel`; `prefer="threads"` suits jobs that release the GIL.
    """
    pool = joblib.Parallel(n_jobs=workers or -1, **{"return_as": "generator", **options})
    # One BLAS thread a job keeps the cores from being oversubscribed, and the rounding the same.
    with one_blas_thread():
        results = pool(joblib.delayed(_in_worker)(job, item, _PROCESS) for item in items)
        with progress_bar(len(items), label, progress) as bar:
            for result in results:
                bar.update()
                yield result


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread from now on or, in a `with` statement, until its end."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


def on_one_blas_thread(function: Callable[P, R]) -> Callable[P, R]:
    """For many small products. BLAS threads would spin between them, and can cost twentyfold."""

    @functools.wraps(function)
    def limited(*arguments: P.args, **options: P.kwargs) -> R:
        with one_blas_thread():
            return function(*arguments, **options)

    return limited


@functools.lru_cache(maxsize=1)
def _thread_pools(imported_modules: int) -> ThreadpoolController:
    """The search for thread pools is slow, so it is repeated only after a new import."""
    return ThreadpoolController()


def _in_worker(job: Callable[[T], R], item: T, caller: uuid.UUID) -> R:
    if caller != _PROCESS:
        # Never lifted, since another thread of this worker may be in the middle of a job.
        one_blas_thread()
    return job(item)
