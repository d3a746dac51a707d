"""From a design matrix to blocks: project out the covariates, diagonalise, and find the pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from sparseadd.sampling.arrays import KNOWN, Blocks, Pairs
from sparseadd.sampling.regression import Penalty, Regression
from sparseadd.support.types import Floats, Integers

_FLAT = 1e30
# Section 6.2: the mean of a confounder's coefficients across outcomes is N(0, 10²).
_MEAN_VARIANCE = 100.0
_MOST_PARTNERS = 10
_AT_ONCE = 32  # columns, which bounds the memory of a projection


class Projection(NamedTuple):
    """The way back from the sampler's coefficients to the design's."""

    inverse: Floats  # (q, q) from orthonormal exempt columns to the design's own
    overlap: Floats  # (q, P − q) each other column's regression on the exempt ones
    measured: NDArray[np.float32]  # (P, L) columns whose products give the information matrix
    block: Integers  # each term's block, or −1 if it is wholly exempt


def prior_rows(regression: Regression) -> Floats:
    """Rows that, with an outcome of zero, state the exempt coefficients' prior, as (columns, rows).

    With several outcomes, further columns hold each coefficient's mean across the outcomes.
    """
    free = len(regression.free)
    root = np.eye(free) / np.sqrt(min(regression.free_variance, 1e12))
    means = [-root] if len(regression.y) > 1 else []
    return np.vstack([root, np.zeros((regression.width - free, free)), *means])


def build(
    regression: Regression,
    matrix: Floats,
    weigh: Callable[[Floats], Floats] | None = None,
    pairs: Pairs | None = None,
) -> tuple[Blocks, Pairs, Projection]:
    """Blocks for a matrix of (columns, rows) in the order of `prior_rows`.

    Every other column is made orthogonal to the exempt ones, which then never slow the chain.
    `weigh` maps columns to those whose plain products are the information, where that differs.
    `pairs` are those of a like design, to be used again.
    """
    penalties = _penalties(regression, len(matrix))
    pool = np.array([penalty.pool for penalty in penalties], dtype=np.intp)
    start = np.array([*(penalty.columns.start for penalty in penalties), len(matrix)], np.intp)
    design, inverse, overlap = _project(matrix, len(regression.free), weigh or np.asarray)
    measured, gram, leads = _measure(design, penalties, weigh)
    rank, rotation, spectrum = _diagonalize(gram, penalties, regression)
    used = [np.asarray(design[penalty.columns].any(axis=0)) for penalty in penalties]
    reach = matrix.shape[1] - np.array([np.argmax(rows[::-1]) for rows in used], dtype=np.intp)
    known = np.zeros((len(pool), 2))
    known[start[:-1] < len(regression.free)] = _FLAT
    known[start[:-1] >= regression.width, 0] = _MEAN_VARIANCE
    information = float(np.max(spectrum[pool != KNOWN, :, 0], initial=1.0))
    levels = regression.floor / information, 0.3 / information
    blocks = Blocks(design, start, reach, gram, rank, rotation, spectrum, pool, known, *levels)
    block = np.full(len(regression.penalties), -1)
    block[[len(p.lead) > 0 for p in regression.penalties]] = np.flatnonzero(pool != KNOWN)
    projection = Projection(inverse, overlap, measured, block)
    members, rate = _find_pairs(blocks, leads) if pairs is None else (pairs.members, pairs.rate)
    return blocks, Pairs(members, _cross(blocks, measured, members), rate), projection


def _project(
    matrix: Floats, free: int, weigh: Callable[[Floats], Floats]
) -> tuple[NDArray[np.float32], Floats, Floats]:
    """Make the first `free` columns orthonormal, and the others orthogonal to them."""
    basis, triangle = np.linalg.qr(weigh(matrix[:free]).T)
    inverse = scipy.linalg.solve_triangular(triangle, np.eye(free))
    orthonormal = inverse.T @ matrix[:free]
    design = np.empty(matrix.shape, dtype=np.float32)
    design[:free] = orthonormal
    overlap = np.zeros((free, len(matrix)))
    for first in range(free, len(matrix), _AT_ONCE):
        span = slice(first, first + _AT_ONCE)
        overlap[:, span] = (weigh(matrix[span]) @ basis).T
        design[span] = matrix[span] - overlap[:, span].T @ orthonormal
    return design, inverse, inverse @ overlap[:, free:]


def _measure(
    design: NDArray[np.float32], penalties: list[Penalty], weigh: Callable[[Floats], Floats] | None
) -> tuple[NDArray[np.float32], Floats, NDArray[np.float32]]:
    """The weighted columns, each block's Gram matrix, and each block's straight line."""
    measured = np.empty_like(design) if weigh else design
    width = max(len(penalty.lead) for penalty in penalties)
    gram = np.zeros((len(penalties), width, width))
    leads = np.zeros((len(penalties), design.shape[1]), np.float32)
    for j, penalty in enumerate(penalties):
        columns = design[penalty.columns].astype(float)
        if weigh:
            measured[penalty.columns] = columns = weigh(columns)
        gram[j, : len(columns), : len(columns)] = columns @ columns.T
        leads[j] = penalty.lead @ columns
    return measured, gram, leads


def _penalties(regression: Regression, total: int) -> list[Penalty]:
    """One penalty for each block, with columns in the sampler's order."""

    def known(first: int, last: int) -> list[Penalty]:
        spans = [slice(k, min(k + 4, last)) for k in range(first, last, 4)]
        sizes = [span.stop - span.start for span in spans]
        return [
            Penalty(span, 0, np.eye(size), np.zeros(size), KNOWN)
            for span, size in zip(spans, sizes, strict=True)
        ]

    first, terms = len(regression.free), []
    for penalty in regression.penalties:
        if len(penalty.lead):
            terms.append(penalty._replace(columns=slice(first, first + len(penalty.lead))))
            first += len(penalty.lead)
    return known(0, len(regression.free)) + terms + known(regression.width, total)


def _diagonalize(
    gram: Floats, penalties: list[Penalty], regression: Regression
) -> tuple[Integers, Floats, Floats]:
    """Turn each factor so that the Gram matrix is diagonal. The prior is the same at any angle."""
    shapes = len(regression.hyperpriors.shape_probability)
    factors = np.zeros((len(penalties), shapes, *gram.shape[1:]))
    for padded, penalty in zip(factors, penalties, strict=True):
        padded[:, : len(penalty.lead), : len(penalty.lead)] = penalty.factors
    unused = np.asarray(~factors.any(axis=2))
    product = factors.mT @ gram[:, None] @ factors
    # A negative mark sorts the unused columns last, apart from those that the data leave at zero.
    marks = (
        unused[..., None] * np.eye(gram.shape[1]) * (1 + product.max(axis=(2, 3), keepdims=True))
    )
    spectrum, vectors = np.linalg.eigh(product - marks)
    rotation = np.ascontiguousarray((factors @ vectors[..., ::-1]).mT)
    return (~unused).sum(axis=2), rotation, np.maximum(spectrum[..., ::-1], 0.0)


def _find_pairs(blocks: Blocks, leads: NDArray[np.float32]) -> tuple[Integers, Floats]:
    """Pair each block with those of its pool whose straight lines are closest to its own."""
    leads /= np.maximum(np.linalg.norm(leads, axis=1, keepdims=True), 1e-30)
    rates: dict[tuple[int, int], float] = {}
    for first in range(0, len(leads), 512):
        shared = (leads[first : first + 512] @ leads.T) ** 2
        for j in first + np.flatnonzero((shared > 0.3).sum(axis=1) > 1):
            need = np.clip(2 * (shared[j - first] - 0.3), 0, 1) * (blocks.pool == blocks.pool[j])
            need[j] = 0
            partners = np.argsort(-need * shared[j - first], kind="stable")[:_MOST_PARTNERS]
            # A block spreads about three visits a sweep over its partners.
            for k in partners[need[partners] > 0]:
                rate = need[k] / max(1, need[partners].sum() / 3)
                key = int(min(j, k)), int(max(j, k))
                rates[key] = max(rate, rates.get(key, 0))
    members = np.array(list(rates), dtype=np.intp).reshape(-1, 2)
    return members, np.array(list(rates.values()), dtype=float)


def _cross(blocks: Blocks, measured: NDArray[np.float32], members: Integers) -> Floats:
    cross = np.zeros((len(members), *blocks.gram.shape[1:]))
    for product, pair in zip(cross, members, strict=True):
        left, right = (measured[blocks.start[j] : blocks.start[j + 1]].astype(float) for j in pair)
        product[: len(left), : len(right)] = left @ right.T
    return cross
