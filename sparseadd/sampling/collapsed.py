"""The collapsed sampler: one sweep over all the moves, compiled, and a chain that runs it."""

import hashlib
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg

from sparseadd.sampling import groups, likelihood, moves, noise, scales, single
from sparseadd.sampling.arrays import (
    Blocks,
    Hyperpriors,
    Noise,
    Pairs,
    Problem,
    Rows,
    State,
    Trace,
    Work,
)
from sparseadd.sampling.kernels import copy
from sparseadd.support import compiling

_SETTLING_SWEEPS = 15
_NOTICE = "Compiling the sampler, which takes some seconds. It is kept for later fits."


def _compile(sources: str) -> Callable[..., None]:
    # numba's cache watches this file and the closure only, so the closure names the other files.
    @partial(compiling.entry_point, notice=_NOTICE)
    def run(
        rng: np.random.Generator,
        blocks: Blocks,
        pairs: Pairs,
        hyperpriors: Hyperpriors,
        errors: Noise,
        state: State,
        work: Work,
        rows: Rows | None,
        trace: Trace,
        first: int,
        last: int,
        thin: int,
    ) -> None:
        _ = sources
        outcomes = len(state.score)
        scatter = work.scatter
        turn = max(len(state.order) // 5, 3)
        for sweep in range(first * thin, last * thin):
            if rows is not None:
                likelihood.refresh(rows, state.score)
            for visit in range(len(state.order) + len(pairs.rate)):
                k = visit - len(state.order)
                if k < 0:
                    size = 1
                    cross = blocks.gram[0]  # unused, but typed as a pair's is
                    work.members[0] = state.order[visit]
                elif rng.random() < pairs.rate[k]:
                    size = 2
                    cross = pairs.cross[k]
                    work.members[0] = pairs.members[k, 0]
                    work.members[1] = pairs.members[k, 1]
                else:
                    continue
                moves.move(rng, blocks, hyperpriors, state, work, rows, size, cross)
                # σ and the coefficients hold each other back, less so if they take short turns.
                if rows is None and outcomes == 1 and (visit + 1) % turn == 0:
                    noise.update_variance(rng, blocks, errors, state, rows)
            for b in range(outcomes):
                for c in range(outcomes):
                    scatter[b, c] = 0.0
            count = scales.update_given_coefficients(rng, blocks, state, scatter)
            scales.update_hyperparameters(rng, blocks, hyperpriors, state)
            if rows is None:
                if outcomes > 1:
                    noise.update_covariance(rng, errors, state, work, scatter, count)
                    noise.impute(rng, errors, state)
                else:
                    noise.update_variance(rng, blocks, errors, state, rows)
            else:
                if len(rows.group):
                    groups.update_intercepts(rng, rows)
                    groups.update_variance(rng, rows, state.whitening[0, 0])
                likelihood.update_nuisance(rng, blocks, errors, state, rows)
            if (sweep + 1) % thin == 0:
                _record(state, rows, trace, sweep // thin)

    return run


@compiling.kernel
def _record(state: State, rows: Rows | None, trace: Trace, draw: int) -> None:
    for b in range(len(state.theta)):
        theta, kept = state.theta[b], trace.theta[draw, b]
        for k in range(len(theta)):
            kept[k] = theta[k]
        copy(state.whitening[b], trace.whitening[draw, b])
    for level in range(trace.variance.shape[2]):
        for j in range(len(state.psi)):
            trace.variance[draw, j, level] = state.psi[j, level] * state.local[j, level]
        for pool in range(len(state.alpha)):
            trace.alpha[draw, pool, level] = state.alpha[pool, level]
    if rows is not None:
        trace.dispersion[draw] = rows.dispersion[0]
        trace.group_variance[draw] = rows.group_variance[0]
        for g in range(rows.intercept.shape[1]):
            trace.intercept[draw, g] = rows.intercept[0, g]


_files = [Path(compiling.__file__), *sorted(Path(__file__).parent.glob("*.py"))]
_run = _compile(hashlib.sha256(b"".join(map(Path.read_bytes, _files))).hexdigest())


class CollapsedChain:
    """One chain. It starts with every term off, and first visits them in an order of its own.

    Unless `exact`, a likelihood that is given row by row is replaced by its working Gaussian.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator, exact: bool = True) -> None:
        blocks, hyperpriors = problem.blocks, problem.hyperpriors
        count, shapes, width = blocks.spectrum.shape
        outcomes = len(problem.response)
        # Helmert's contrasts, then the average of the outcomes.
        whitening = np.ascontiguousarray(scipy.linalg.helmert(outcomes, full=True)[::-1].T)
        self.problem, self.rng = problem, rng
        self.state = State(
            score=whitening.T @ problem.response,
            theta=np.zeros((outcomes, len(blocks.design))),
            z=np.zeros((count, outcomes, width)),
            shape=rng.choice(shapes, (count,), p=hyperpriors.shape_probability),
            psi=blocks.known_variance.copy(),
            local=np.ones((count, 2)),
            alpha=np.repeat(hyperpriors.alpha[:, :1], 2, axis=1),
            scale=np.repeat(hyperpriors.scale[:, :1], 2, axis=1),
            whitening=whitening,
            order=np.argsort(np.where(blocks.pool < 0, -1, rng.random(count)), kind="stable"),
            moves=np.zeros((2, 2)),
        )
        self.rows: Rows | None = None
        candidates = single.FIRST_BAND + max(single.BANDS * shapes, single.BANDS_OF_ONE_SHAPE)
        side = 2 * width
        self.work = Work(
            members=np.zeros(2, dtype=np.intp),
            u=np.zeros((2, outcomes, width)),
            rotated=np.zeros((shapes, outcomes, width)),
            squares=np.zeros((shapes, 2, width)),
            psi=np.zeros((candidates, 2, 2)),
            local=np.zeros((candidates, 2, 2)),
            shape=np.zeros((candidates, 2), dtype=np.intp),
            log_prior=np.zeros(candidates),
            weight=np.zeros(candidates),
            z=np.zeros((2, outcomes, width)),
            theta=np.zeros((2, outcomes, width)),
            vector=np.zeros(side),
            factor=np.zeros((side, side)),
            scatter=np.zeros((outcomes, outcomes)),
            bartlett=np.zeros((outcomes, outcomes)),
        )
        trace = Trace.empty(problem, 1)
        if problem.rows is None:
            self.run(trace, 0, 1, 1)
        else:
            # Proposals suit the posterior's bulk, and a long jump from outside it is refused. The
            # working Gaussian, at the variance that it was built for, takes the chain there.
            self.rows = deepcopy(problem.rows)._replace(exact=False)
            for _ in range(_SETTLING_SWEEPS):
                self.rows.group_variance[:] = problem.rows.group_variance
                self.rows.dispersion[:] = problem.rows.dispersion
                self.run(trace, 0, 1, 1)
            self.rows = self.rows._replace(exact=exact)
            self.rows.log_likelihood[:] = 0
        self.state.moves[:] = 0
        # From here on, memory order lets the processor fetch a large design ahead.
        self.state.order.sort()

    @property
    def moves(self) -> np.ndarray:
        return self.state.moves

    def run(self, trace: Trace, first: int, last: int, thin: int) -> None:
        """Fill draws `first` to `last` of the trace, with `thin` sweeps for each."""
        model = self.problem[:4]
        _run(self.rng, *model, self.state, self.work, self.rows, trace, first, last, thin)
