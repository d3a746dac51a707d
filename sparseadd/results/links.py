"""Draws of the link at rows of a table, in chunks, so that rows × draws is never held at once."""

import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import ndtri

from sparseadd.columns.names import fold
from sparseadd.sampling.regression import chunks
from sparseadd.support import parallel
from sparseadd.support.types import Floats, Integers

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit

ROWS, DRAWS = -2, -1  # the axes of the link
_CHUNK_CELLS = 2_000_000
# Beyond this many rows, draws are summed in single precision: twice as fast, and good to 6 digits.
_MANY_ROWS = 50_000


def over_rows(
    fit: "SparseAdditiveFit",
    table: pd.DataFrame,
    reduce: Callable[[Floats, slice], NDArray[Any]],
    draws: slice | Integers = slice(None),
    averaging: int | None = None,
    linear: bool = True,
) -> Floats:
    """Join what `reduce` makes of the link, (outcome, row, draw), at each chunk of rows.

    `averaging` is an axis over which `reduce` only takes the outcome's mean. For a Gaussian
    outcome that is linear, so it is taken first and the axis arrives with length one, unless
    `linear` is false.
    """
    axis = averaging if fit.outcome.continuous and linear else None
    fixed_part = _fixed_part_at(fit, table, draws, axis)
    intercepts = _intercepts_at(fit, table, draws, apart=averaging == ROWS)

    def at(rows: slice) -> NDArray[Any]:
        link = fixed_part(rows)
        if intercepts is not None:
            added = intercepts(rows)
            link += added if axis is None else added.mean(axis, keepdims=True)
        return reduce(link, rows)

    cells_per_row = len(fit.outcome.names) * len(fit.draws("size")[draws]) + fit.design.width
    size = max(_CHUNK_CELLS // cells_per_row, 288)
    runs = [slice(first, first + size) for first in range(0, len(table), size)]
    workers = None if len(runs) > 8 else 1
    parts = parallel.run(at, runs, workers=workers, label="Predicting", prefer="threads")
    return np.concatenate(list(parts), axis=1)


def design_times(fit: "SparseAdditiveFit", table: pd.DataFrame, coefficients: Floats) -> Floats:
    """Coefficients of (..., column) times the design at a checked table, as (..., row)."""
    values, parts = fit.design.values(table), chunks(np.arange(len(table)), fit.design.width)
    return np.concatenate([coefficients @ fit.design.matrix(values, rows) for rows in parts], -1)


def mean_link(fit: "SparseAdditiveFit", table: pd.DataFrame) -> Floats:
    """The posterior mean of the link without random intercepts, as (outcome, row)."""
    mean = fit.draws("coefficient").mean(axis=0, dtype=float) * fit.outcome.scale[:, None]
    return design_times(fit, table, mean) + fit.outcome.baseline(table)


def _fixed_part_at(
    fit: "SparseAdditiveFit", table: pd.DataFrame, draws: slice | Integers, axis: int | None
) -> Callable[[slice], Floats]:
    """What gives the link without random intercepts at a chunk of rows, averaged over `axis`."""
    values, baseline = fit.design.values(table), fit.outcome.baseline(table)
    precision = np.float32 if len(table) > _MANY_ROWS and axis is None else np.float64
    scale = fit.outcome.scale[:, None].astype(precision)
    coefficients = (fit.draws("coefficient")[draws] * scale).transpose(1, 2, 0)
    if axis == DRAWS:
        coefficients = coefficients.mean(axis=DRAWS, keepdims=True)

    def at(rows: slice) -> Floats:
        matrix, known = fit.design.matrix(values, rows), baseline[:, rows, None]
        if axis == ROWS:
            matrix, known = (x.mean(axis=1, keepdims=True) for x in (matrix, known))
        link = matrix.T.astype(precision, copy=False) @ coefficients
        # An outcome far from zero would lose its digits in single precision.
        if np.abs(known).max() > 100 * np.abs(scale).min():
            link = link.astype(float, copy=False)
        link += known.astype(link.dtype)
        return link

    return at


def _intercepts_at(
    fit: "SparseAdditiveFit", table: pd.DataFrame, draws: slice | Integers, apart: bool
) -> Callable[[slice], Floats] | None:
    """What gives the draws of the random intercept at a chunk of rows, as (row, draw).

    Rows without the group column share a new group, or if `apart` have one each.
    """
    group = fit.settings["group"]
    if group is None:
        return None
    sd = fit.draws("group_sd")
    scores = normal_scores(len(sd), seed=0)
    if group not in table and not apart:
        return lambda _: (sd * scores)[draws]
    shuffles = sliding_window_view(np.tile(scores, 2), len(sd))[:, draws]
    codes, known = np.full(len(table), -1), np.zeros((1, shuffles.shape[1]), np.float32)
    starts = np.arange(len(table)) % len(sd)
    if group in table:
        # A new group enters the shuffle where its label says, whatever the other rows are.
        member, labels = pd.factorize(table[group])
        starts = np.array([zlib.crc32(fold(k).encode()) for k in labels])[member]
        starts %= len(sd)
        if fit.intercepts is not None:
            codes = fit.intercepts.groups.codes(table[group], allow_new=True)
            known = fit.intercepts.draws.reshape(len(sd), -1)[draws].T

    def at(rows: slice) -> Floats:
        values, new = known[codes[rows]] * fit.outcome.scale, codes[rows] < 0
        values[new] = shuffles[starts[rows][new]] * sd[draws]
        return values

    return at


def normal_scores(count: int, seed: int) -> Floats:
    """Evenly spread normal values in a fixed shuffle, with less Monte Carlo error than draws."""
    return ndtri((np.random.default_rng(seed).permutation(count) + 0.5) / count)
