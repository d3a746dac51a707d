"""Several chains on parallel threads, in batches short enough for Ctrl-C and a progress bar."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import joblib
import numpy as np

from sparseadd.sampling.arrays import Problem, Trace
from sparseadd.sampling.collapsed import CollapsedChain
from sparseadd.sampling.gibbs import GibbsChain
from sparseadd.support import parallel

SAMPLERS: dict[str, Callable[[Problem, np.random.Generator], Any]] = {
    "collapsed": CollapsedChain,
    "gibbs": GibbsChain,
}
_BATCH_SECONDS = 0.1


class Chains:
    """The chains of one fit. Each has its own stream, so threads and batches change no draw."""

    def __init__(
        self,
        problem: Problem,
        kind: Callable[[Problem, np.random.Generator], Any],
        streams: list[np.random.Generator],
        draws: int,
        workers: int | None,
        progress: bool | None,
    ) -> None:
        # Any compiling happens here, on the thread that Ctrl-C reaches.
        self.chains = [kind(problem, rng) for rng in streams]
        self.trace = Trace.empty(problem, len(streams), draws)
        self.draws, self.thin, self.progress = draws, 1, progress
        self.workers = min(joblib.effective_n_jobs(workers or -1), len(streams))

    def sample(self, warmup: int, thin: int) -> None:
        """Discard `warmup` sweeps, then fill the trace with every `thin`-th sweep."""
        self.thin = thin
        self._advance(warmup, 0)

    def lengthen(self) -> None:
        """Double the run: keep every other draw so far, and refill the trace at the new spacing."""
        kept = self.draws // 2
        for values in self.trace:
            for chain in values:
                chain[:kept] = chain[self.draws % 2 + 1 :: 2]
        self.thin *= 2
        self._advance(0, kept)

    def acceptance(self) -> dict[str, float]:
        """The share of Metropolis-Hastings moves accepted. A Gibbs step has none to refuse."""
        made, accepted = np.sum([chain.moves for chain in self.chains], axis=0)
        rates = np.divide(accepted, made, out=np.ones(2), where=made > 0)
        return dict(zip(["one term", "two terms"], rates.tolist(), strict=True))

    def _trace_of(self, chain: int) -> Trace:
        return Trace(*(values[chain] for values in self.trace))

    def _advance(self, warmup: int, first: int) -> None:
        sweeps = warmup + (self.draws - first) * self.thin
        done, stop = [0] * len(self.chains), threading.Event()

        def work(k: int) -> None:
            trace, batch = self._trace_of(k), 1
            while done[k] < sweeps and not stop.is_set():
                began = time.perf_counter()
                if done[k] < warmup:
                    count = min(batch, warmup - done[k])
                    self.chains[k].run(trace, 0, 1, count)
                else:
                    draw = first + (done[k] - warmup) // self.thin
                    last = min(draw + max(batch // self.thin, 1), self.draws)
                    self.chains[k].run(trace, draw, last, self.thin)
                    count = (last - draw) * self.thin
                done[k] += count
                pace = count / max(time.perf_counter() - began, 1e-6)
                batch = max(int(pace * _BATCH_SECONDS), 1)

        bar = parallel.progress_bar(sweeps * len(done), "Sampling", self.progress)
        with ThreadPoolExecutor(self.workers) as pool, bar:
            try:
                jobs = [pool.submit(work, k) for k in range(len(done))]
                while wait(jobs, timeout=_BATCH_SECONDS).not_done:
                    bar.update(sum(done) - bar.n)
                for job in jobs:
                    job.result()
            finally:
                stop.set()
