"""The design times every draw of the coefficients, which is most of the work of a prediction."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseadd.support.compiling import entry_point
from sparseadd.support.types import Floats, Integers

_RUN = 6  # columns whose coefficients stay in registers
_TILE = 128  # draws whose sums stay in the cache
# BLAS takes about half as long over each product, and needs no compiling.
_DENSEST = 0.5
_LEAST_PRODUCTS = 2e10


def multiplier(
    coefficients: NDArray[Any], term_starts: Sequence[int], rows: int
) -> Callable[[Floats], NDArray[Any]]:
    """What takes a design of (column, row) to (outcome, row, draw), given (draw, outcome, column).

    With many terms, most are exactly zero in most draws, and a large job passes over those.
    """
    count, outcomes, width = coefficients.shape
    precision = coefficients.dtype
    if (
        rows * coefficients.size < _LEAST_PRODUCTS
        or np.count_nonzero(coefficients) > _DENSEST * coefficients.size
        or width < _RUN
    ):
        dense = coefficients.transpose(1, 2, 0)
        return lambda matrix: matrix.T.astype(precision, copy=False) @ dense
    runs = [_nonzero_runs(coefficients[:, k], term_starts) for k in range(outcomes)]

    def multiply(matrix: Floats) -> NDArray[Any]:
        out = np.empty((outcomes, matrix.shape[1], count), precision)
        both = _aligned((width + _TILE, matrix.shape[1]), precision)
        both[:width] = matrix
        for parts, result in zip(runs, out, strict=True):
            _add_runs(both[:width], *parts, both[width:], result)
        return out

    return multiply


def _aligned(shape: tuple[int, int], precision: np.dtype[Any]) -> NDArray[Any]:
    """An empty array that starts on a cache line, which saves the kernel a quarter of its time."""
    room = np.empty(shape[0] * shape[1] * precision.itemsize + 64, np.uint8)
    return np.ndarray(shape, precision, room, -room.ctypes.data % 64)


def _nonzero_runs(
    coefficients: NDArray[Any], term_starts: Sequence[int]
) -> tuple[Integers, Integers, NDArray[Any]]:
    """The first column, draw and coefficients of each run that is in use, tile by tile."""
    width = coefficients.shape[1]
    spans = zip([0, *term_starts], [*term_starts, width], strict=True)
    starts = np.concatenate([np.arange(start, stop, _RUN) for start, stop in spans])
    draws, runs = np.nonzero(np.logical_or.reduceat(coefficients != 0, starts, axis=1))
    order = np.argsort(draws // _TILE * len(starts) + runs, kind="stable")
    # A short run is filled up with its neighbour's columns, and zeros for their coefficients.
    places = np.minimum(starts, width - _RUN)[:, None] + np.arange(_RUN)
    own = (starts[:, None] <= places) & (places < np.append(starts[1:], width)[:, None])
    draws, runs = draws[order], runs[order]
    return places[runs, 0], draws, coefficients[draws[:, None], places[runs]] * own[runs]


@entry_point
def _add_runs(
    matrix: Floats, starts: Integers, draws: Integers, weights: Floats, tile: Floats, out: Floats
) -> None:
    k = 0
    for first in range(0, out.shape[1], _TILE):
        for d in range(_TILE):
            for i in range(len(out)):
                tile[d, i] = 0
        while k < len(draws) and draws[k] < first + _TILE:
            run, sums, weight = matrix[starts[k] :], tile[draws[k] - first], weights[k]
            for i in range(len(sums)):
                total = sums[i]
                for j in range(_RUN):
                    total += weight[j] * run[j, i]
                sums[i] = total
            k += 1
        for i in range(len(out)):
            row = out[i, first : first + _TILE]
            for d in range(len(row)):
                row[d] = tile[d, i]
