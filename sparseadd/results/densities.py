"""Each row's log likelihood in every draw. What depends on the draw alone is worked out once."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from sparseadd.support.compiling import entry_point
from sparseadd.support.types import Floats, Integers

# From the link at some rows, as (outcome, row, draw), to (row, draw).
Densities = Callable[[NDArray[Any], slice], NDArray[Any]]


def log_densities(family: str, y: Floats, spread: Floats) -> Densities:
    """For outcomes of (outcome, row), and each draw's residual covariance or dispersion."""
    if family == "gaussian":
        return _normal(y, spread)
    if family == "binomial":
        against = (1 - 2 * y.T).astype(np.float32)
        return lambda link, rows: -_softplus(against[rows] * link[0])
    return lambda link, rows: _negative_binomial(y[0, rows], link[0], spread)


def _normal(y: Floats, covariance: Floats) -> Densities:
    """Jointly over the outcomes that a row has."""

    @lru_cache(maxsize=32)
    def factored(seen: tuple[int, ...]) -> tuple[Floats, Floats]:
        """The Cholesky factor as (outcome, outcome, draw), and the log density at the mean."""
        root = np.linalg.cholesky(covariance[:, seen][:, :, seen])
        peak = -np.log(np.sqrt(2 * np.pi) * np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        return np.ascontiguousarray(root.transpose(1, 2, 0)), peak

    def densities(link: NDArray[Any], rows: slice) -> Floats:
        out, scores = np.empty(link.shape[1:]), np.empty((len(y), link.shape[2]))
        part = y.T[rows].copy()
        patterns, pattern_of = np.unique(~np.isnan(part), axis=0, return_inverse=True)
        for k, pattern in enumerate(patterns):
            alike, seen = np.flatnonzero(pattern_of == k), np.flatnonzero(pattern)
            _fill_normal(part, link, alike, seen, *factored(tuple(seen)), scores, out)
        return out

    return densities


@entry_point
def _fill_normal(
    y: Floats,
    link: Floats,
    rows: Integers,
    seen: Integers,
    root: Floats,
    peak: Floats,
    scores: Floats,
    out: Floats,
) -> None:
    """Whiten each row's residuals by forward substitution, with the draws innermost."""
    for i in rows:
        for d in range(len(peak)):
            out[i, d] = peak[d]
        for a in range(len(seen)):
            value, means, score = y[i, seen[a]], link[seen[a], i], scores[a]
            for d in range(len(peak)):
                score[d] = value - means[d]
            for b in range(a):
                for d in range(len(peak)):
                    score[d] -= root[a, b, d] * scores[b, d]
            for d in range(len(peak)):
                score[d] /= root[a, a, d]
                out[i, d] -= score[d] * score[d] / 2


def _negative_binomial(counts: Floats, link: NDArray[Any], dispersion: Floats) -> Floats:
    distinct, place = np.unique(counts, return_inverse=True)
    ways = gammaln(distinct[:, None] + dispersion) - gammaln(dispersion)
    ways -= gammaln(distinct[:, None] + 1)
    out, log_dispersion = ways[place], np.log(dispersion)
    # Sixteen rows at a time stay in the cache.
    for first in range(0, len(out), 16):
        rows = slice(first, first + 16)
        log_odds, column = link[rows] - log_dispersion, counts[rows, None]
        out[rows] += column * log_odds - (column + dispersion) * _softplus(log_odds)
    return out


def _softplus(x: NDArray[Any]) -> NDArray[Any]:
    """log(1 + eˣ). NumPy vectorises log but not log1p, so the rounding of 1 + eˣ is undone here."""
    small = np.exp(-np.abs(x))
    rounded = 1 + small
    small -= rounded - 1
    small /= rounded
    small += np.log(rounded, out=rounded)
    small += np.maximum(x, 0, out=rounded)
    return small
