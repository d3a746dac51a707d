"""Simulation studies: every method on the same synthetic data sets, scored in one tidy table."""

import hashlib
import itertools
import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import joblib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd import digest
from sparseadd.simulate import Synthetic
from sparseadd.support import parallel
from sparseadd.support.arguments import as_names, check_count
from sparseadd.support.messages import listed

Data = TypeVar("Data")
Row = Mapping[str, Any]
Scenario = Callable[[np.random.Generator], Data]
Method = Callable[[Any, int], Row | Sequence[Row]]


def run(
    scenarios: Mapping[str, Scenario],
    methods: Mapping[str, Method],
    replicates: int = 100,
    *,
    seed: int = 0,
    store: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Apply each method to `replicates` data sets from each scenario.

    Parameters
    ----------
    scenarios
        Callables from a random generator to a data set, by name. A data set depends on `seed`, the
        scenario, its name and the replicate, and on nothing else in the study: see `dataset`.
    methods
        Callables `(data set, seed)` that return a dict of numbers and text, or a list of such
        rows, by name. A row's own "method" entry replaces that name. Each call gets one core.
    store
        A file that keeps each result as it finishes, so that a study resumes where it stopped. A
        result is reused only if the seed, this library, and the settings and code of the scenario
        and method are unchanged. Files that a method reads, and modules that it imports inside
        its own body, are not watched.
    workers
        The number of processes: by default, one for each core.
    scheduler
        The address of a Dask scheduler to run on instead. It needs `sparseadd[dask]`.
    progress
        Whether to show a progress bar: by default, on a terminal or in a live notebook.

    Returns
    -------
    pandas.DataFrame
        Columns scenario, replicate and method, then what the methods return. The table is the same
        for any `store`, `workers` and `scheduler`.

    Examples
    --------
    >>> def mean_only(synthetic, seed):
    ...     return sa.study.score(synthetic, np.full(500, synthetic.data["y"].mean()), [])
    >>> scenarios = {"small": sa.simulate.MainEffects(n=50, p=5)}
    >>> results = sa.study.run(scenarios, {"mean": mean_only}, workers=1)
    >>> len(results), list(results)
    (100, ['scenario', 'replicate', 'method', 'mse', 'fp', 'fn', 'true_model'])
    """
    _check_named("scenarios", scenarios)
    _check_named("methods", methods)
    check_count("replicates", replicates)
    check_count("seed", seed, 0)
    library = digest.LIBRARY if store is not None or scheduler is not None else None
    jobs = [
        _Job(name, replicate, method, int(seed), scenarios[name], methods[method], library)
        for name, replicate, method in itertools.product(scenarios, range(replicates), methods)
    ]
    # Hashing code can be slow or impossible, and matters only if results outlive the call.
    identify = str if store is None else digest.digest
    codes = {id(f): identify(f) for f in (*scenarios.values(), *methods.values())}
    keys = [json.dumps([*job[:4], codes[id(job.generate)], codes[id(job.fit)]]) for job in jobs]

    with ExitStack() as stack:
        kept = stack.enter_context(closing(_open(store)))
        results = dict(kept.execute("SELECT key, rows FROM results"))
        waiting = [(key, job) for key, job in zip(keys, jobs, strict=True) if key not in results]
        if scheduler is not None and waiting:
            from distributed import Client

            client = stack.enter_context(Client(scheduler, set_as_default=False))
            stack.enter_context(joblib.parallel_config(backend="dask", client=client))
        for key, rows in parallel.run(
            _perform,
            waiting,
            workers=workers,
            label="Study",
            progress=progress,
            return_as="generator_unordered",
        ):
            results[key] = rows
            kept.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", (key, rows))
    return pd.DataFrame([row for key in keys for row in json.loads(results[key])])


def dataset(name: str, scenario: Scenario[Data], replicate: int = 0, *, seed: int = 0) -> Data:
    """The data set that `run` gives every method for one replicate of the scenario called `name`.

    Examples
    --------
    >>> sa.study.dataset("small", sa.simulate.MainEffects(n=50, p=5)).data.shape
    (50, 6)
    """
    return scenario(np.random.default_rng(_stream(name, replicate, seed, 0)))


def score(synthetic: Synthetic, predicted: ArrayLike, selected: Iterable[str]) -> dict[str, float]:
    """Score predictions at `synthetic.test` and selected term labels, as Wei et al. do.

    Returns
    -------
    dict
        "mse", the error against the true mean (their equation 24), and percentages: "fp" of the
        null terms that are selected, "fn" of the real terms that are not (each NaN if there are no
        such terms), and "true_model", 100 if the selection is exactly right and otherwise 0. Where
        pairs are candidates, "true_main" and "true_interaction" say the same of each kind of term.

    Examples
    --------
    >>> synthetic = sa.simulate.MainEffects(p=20)(0)
    >>> sa.study.score(synthetic, synthetic.truth, ["x1", "x2", "x3", "x9"])
    {'mse': 0.0, 'fp': 6.25, 'fn': 25.0, 'true_model': 0.0}
    """
    values = np.asarray(predicted, dtype=float)
    if values.shape != synthetic.truth.shape or not np.isfinite(values).all():
        raise ValueError(
            f"predicted must be {len(synthetic.truth)} finite numbers, one a test row."
        )
    mains = set(synthetic.exposures)
    pairs = itertools.combinations(synthetic.exposures if synthetic.interactions else [], 2)
    candidates = mains | {":".join(pair) for pair in pairs}
    chosen, real = set(as_names(selected)), set(synthetic.terms)
    if unknown := chosen - candidates:
        raise ValueError(f"selected holds {listed(sorted(unknown))}, which is no candidate term.")
    null, wrong = candidates - real, chosen ^ real
    scores = {
        "mse": float(np.mean((values - synthetic.truth) ** 2)),
        "fp": 100 * len(wrong & null) / len(null) if null else np.nan,
        "fn": 100 * len(wrong & real) / len(real) if real else np.nan,
        "true_model": 100.0 * (not wrong),
    }
    if synthetic.interactions:
        scores["true_main"] = 100.0 * (not wrong & mains)
        scores["true_interaction"] = 100.0 * (not wrong - mains)
    return scores


def summarize(
    results: pd.DataFrame, by: str | Sequence[str] = ("scenario", "method")
) -> pd.DataFrame:
    """Average each numeric column over the replicates, with its standard error in `<column>_se`.

    Examples
    --------
    >>> results = pd.DataFrame({"scenario": "a", "method": "b", "mse": [1.0, 3.0]})
    >>> sa.study.summarize(results)
      scenario method  replicates  mse  mse_se
    0        a      b           2  2.0     1.0
    """
    by = as_names(by)
    numbers = results.drop(columns=[*by, "replicate"], errors="ignore")
    groups = results.groupby(by, sort=False, dropna=False)
    table = {"replicates": groups.size()}
    for name in numbers.select_dtypes(["number", "bool"]).columns:
        table |= {name: groups[name].mean(), f"{name}_se": groups[name].sem()}
    return pd.DataFrame(table).reset_index()


class _Job(NamedTuple):
    scenario: str
    replicate: int
    method: str
    seed: int
    generate: Scenario
    fit: Method
    library: str | None


def _perform(keyed: tuple[str, _Job]) -> tuple[str, str]:
    key, job = keyed
    if job.library not in (None, digest.LIBRARY):
        raise RuntimeError(
            "A worker has other sparseadd code than this process. Install the same version "
            "everywhere, and restart Python after editing the library."
        )
    labels = {"scenario": job.scenario, "replicate": job.replicate, "method": job.method}
    method_seed = int(_stream(job.scenario, job.replicate, job.seed, 1).generate_state(1)[0] >> 1)
    try:
        data = dataset(job.scenario, job.generate, job.replicate, seed=job.seed)
        # The study fills the cores, so a method's own chains run one after another.
        with joblib.parallel_config(backend="sequential"):
            result = job.fit(data, method_seed)
        rows = [result] if isinstance(result, Mapping) else result
        if not isinstance(rows, list | tuple) or not all(isinstance(r, Mapping) for r in rows):
            raise ValueError(f"A method must return a dict or a list of dicts, not {result!r:.60}.")
        if any("scenario" in row or "replicate" in row for row in rows):
            raise ValueError('The columns "scenario" and "replicate" belong to the study.')
        return key, json.dumps([{**labels, **row} for row in rows], default=_plain)
    except Exception as error:
        error.add_note(f"In the study, at {labels}.")
        raise


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ValueError(f"A result must hold numbers or text, not a {type(value).__name__}.")


def _stream(name: str, replicate: int, seed: int, purpose: int) -> np.random.SeedSequence:
    scenario = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])
    return np.random.SeedSequence(seed, spawn_key=(scenario, replicate, purpose))


def _open(store: str | Path | None) -> sqlite3.Connection:
    if store is not None:
        Path(store).parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(store or ":memory:", isolation_level=None, timeout=60)
    try:
        # Each result is its own transaction, which survives a killed process without a disk flush.
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, rows TEXT)")
    except sqlite3.DatabaseError as error:
        connection.close()
        raise ValueError(f"{store} cannot serve as a store of results: {error}.") from error
    return connection


def _check_named(option: str, callables: object) -> None:
    items = callables.items() if isinstance(callables, Mapping) else ()
    if not items or not all(isinstance(name, str) and callable(f) for name, f in items):
        raise ValueError(f"{option} must be a dict from names to callables, with at least one.")
