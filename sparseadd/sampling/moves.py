"""A move on one block or a pair: choose the variances, draw the coefficients, update the rows.

With a Gaussian likelihood the move is a Gibbs step. Otherwise the same move, made on a quadratic
with the log likelihood's present slope and a fixed curvature, is a Metropolis-Hastings proposal.
"""

import numpy as np

from sparseadd.sampling import likelihood, pair, single
from sparseadd.sampling.arrays import Blocks, Hyperpriors, Rows, State, Work
from sparseadd.sampling.kernels import accept, choose, copy, dot, multiply, subtract
from sparseadd.support.compiling import inlined, merged
from sparseadd.support.types import Floats


@merged
def move(
    rng: np.random.Generator,
    blocks: Blocks,
    hyperpriors: Hyperpriors,
    state: State,
    work: Work,
    rows: Rows | None,
    size: int,
    cross: Floats,
) -> None:
    """Update the first `size` of `work.members`. `cross` is a pair's cross product."""
    levels = min(len(state.score), 2)
    gain = single.shared_gain(state.whitening)
    count = 0
    if size == 2:
        count = pair.propose(rng, blocks, hyperpriors, state, work, int(rng.random() * levels))
        if count == 0:
            return
    was_on = _gather(blocks, state, work, size)
    curvature = _read(blocks, work, size, cross, state.score)
    # Choose the variances with the coefficients integrated out, and then draw the coefficients.
    if size == 2:
        evidence = pair.weigh(rng, blocks, cross, work, gain)
        chosen = choose(rng, work.weight, count)
        pair.solve(rng, blocks, cross, work, chosen, gain, True)
    else:
        count, chosen, evidence = _draw_single(rng, blocks, hyperpriors, state, work, gain)
    is_on = _unrotate(blocks, work, size, chosen)
    if was_on or is_on:
        if rows is None:
            _write(blocks, state, work, size, state.score)
        elif not _metropolis(
            rng, blocks, state, work, rows, size, cross, count, evidence - curvature
        ):
            return
        _adopt_coefficients(blocks, state, work, size)
    _adopt_variances(state, work, size, chosen)


@merged
def _draw_single(
    rng: np.random.Generator,
    blocks: Blocks,
    hyperpriors: Hyperpriors,
    state: State,
    work: Work,
    gain: float,
) -> tuple[int, int, float]:
    """Return the number of candidates, the one chosen, and the log of their total weight."""
    levels = min(len(state.score), 2)
    count, chosen, evidence = 0, 0, 0.0
    single.rotate(blocks, work)
    for level in range(levels):
        count = single.propose(rng, blocks, hyperpriors, state, work, level)
        evidence = single.weigh(blocks, work, count, gain)
        chosen = choose(rng, work.weight, count)
        if level < levels - 1:
            _adopt_variances(state, work, 1, chosen)
    single.draw(rng, blocks, work, chosen, gain)
    return count, chosen, evidence


@merged
def _metropolis(
    rng: np.random.Generator,
    blocks: Blocks,
    state: State,
    work: Work,
    rows: Rows,
    size: int,
    cross: Floats,
    count: int,
    forward: float,
) -> bool:
    """Accept the proposed θ′ in place of θ, and update the rows, or refuse it.

    Let Q be the quadratic about θ, Q′ that about θ′, and E and E′ the candidates' total weights
    under them. The log acceptance ratio is ℓ(θ′) − ℓ(θ) + [log E − Q(θ′)] − [log E′ − Q′(θ)],
    with Q(θ) = u'θ − ½ θ'Z'Zθ. `forward` arrives as log E − ½ θ'Z'Zθ.
    """
    forward -= _dot_u(blocks, state, work, size, True)
    likelihood.clear_trial(rows)
    _write(blocks, state, work, size, rows.trial_score)
    gained = likelihood.try_step(rows)
    forward += _read(blocks, work, size, cross, rows.trial_score)
    if size == 2:
        backward = pair.weigh(rng, blocks, cross, work, 1.0)
    else:
        single.rotate(blocks, work)
        backward = single.weigh(blocks, work, count, 1.0)
    backward -= _dot_u(blocks, state, work, size, False)
    state.moves[0, size - 1] += 1
    if not accept(rng, gained + forward - backward):
        return False
    state.moves[1, size - 1] += 1
    likelihood.adopt_trial(rows)
    copy(rows.trial_score[0], state.score[0])
    return True


@inlined
def _gather(blocks: Blocks, state: State, work: Work, size: int) -> bool:
    """Copy the members' coefficients to `work.theta`, and say whether any block is on."""
    on = False
    for member in range(size):
        j = work.members[member]
        on |= state.psi[j, 0] + state.psi[j, 1] > 0
        for b in range(len(state.theta)):
            present = state.theta[b, blocks.start[j] : blocks.start[j + 1]]
            for k in range(len(present)):
                work.theta[member, b, k] = present[k]
    return on


@inlined
def _read(blocks: Blocks, work: Work, size: int, cross: Floats, score: Floats) -> float:
    """Set u = Z'score + Z'Zθ, for θ in `work.theta`, and return ½ θ'Z'Zθ."""
    curvature = 0.0
    for member in range(size):
        j = work.members[member]
        columns = blocks.design[blocks.start[j] : blocks.start[j + 1]]
        width = len(columns)
        for b in range(len(score)):
            u, theta = work.u[member, b], work.theta[member, b]
            multiply(columns, blocks.reach[j], score[b], u)
            for k in range(width):
                if theta[k] != 0:
                    row, factor = blocks.gram[j, k], theta[k]
                    for a in range(width):
                        u[a] += factor * row[a]
                    curvature += 0.5 * factor * dot(row, theta, width)
    if size == 2:
        j, k = work.members[0], work.members[1]
        for b in range(len(score)):
            for a in range(blocks.start[j + 1] - blocks.start[j]):
                for c in range(blocks.start[k + 1] - blocks.start[k]):
                    work.u[0, b, a] += cross[a, c] * work.theta[1, b, c]
                    work.u[1, b, c] += cross[a, c] * work.theta[0, b, a]
                    curvature += cross[a, c] * work.theta[0, b, a] * work.theta[1, b, c]
    return curvature


@inlined
def _unrotate(blocks: Blocks, work: Work, size: int, chosen: int) -> bool:
    """Set `work.theta` from `work.z`, and say whether any block is on."""
    on = False
    for member in range(size):
        j, s = work.members[member], work.shape[chosen, member]
        width = blocks.start[j + 1] - blocks.start[j]
        on |= work.psi[chosen, member, 0] + work.psi[chosen, member, 1] > 0
        for b in range(work.z.shape[1]):
            theta = work.theta[member, b]
            for a in range(width):
                theta[a] = 0.0
            for k in range(blocks.rank[j, s]):
                z, direction = work.z[member, b, k], blocks.rotation[j, s, k]
                if z != 0:
                    for a in range(width):
                        theta[a] += z * direction[a]
    return on


@inlined
def _write(blocks: Blocks, state: State, work: Work, size: int, residuals: Floats) -> None:
    """Take the change in the members' fitted values from `residuals`."""
    for member in range(size):
        j = work.members[member]
        first, last = blocks.start[j], blocks.start[j + 1]
        for b in range(len(residuals)):
            present = state.theta[b, first:last]
            for k in range(len(present)):
                work.vector[k] = work.theta[member, b, k] - present[k]
            subtract(blocks.design[first:last], blocks.reach[j], work.vector, residuals[b])


@inlined
def _dot_u(blocks: Blocks, state: State, work: Work, size: int, proposed: bool) -> float:
    """u'θ, for the proposed or the present θ of a single outcome."""
    total = 0.0
    for member in range(size):
        j = work.members[member]
        present = state.theta[0, blocks.start[j] : blocks.start[j + 1]]
        theta = work.theta[member, 0] if proposed else present
        total += dot(work.u[member, 0], theta, len(present))
    return total


@inlined
def _adopt_coefficients(blocks: Blocks, state: State, work: Work, size: int) -> None:
    for member in range(size):
        j = work.members[member]
        for b in range(len(state.theta)):
            present = state.theta[b, blocks.start[j] : blocks.start[j + 1]]
            for k in range(len(present)):
                present[k] = work.theta[member, b, k]
                state.z[j, b, k] = work.z[member, b, k]


@inlined
def _adopt_variances(state: State, work: Work, size: int, chosen: int) -> None:
    for member in range(size):
        j = work.members[member]
        state.shape[j] = work.shape[chosen, member]
        for level in range(2):
            state.psi[j, level] = work.psi[chosen, member, level]
            state.local[j, level] = work.local[chosen, member, level]
