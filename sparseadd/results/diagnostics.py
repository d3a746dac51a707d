"""R-hat and effective sample sizes, and the warning when they are poor."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import fft
from scipy.special import ndtri

from sparseadd.support.messages import warn
from sparseadd.support.types import Floats

# The limits of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
LARGEST_R_HAT = 1.01
LEAST_ESS_PER_CHAIN = 100
_AT_ONCE = 8  # quantities, so that their draws stay in the cache


class ConvergenceWarning(UserWarning):
    """The draws may not represent the posterior."""


def table(draws: Floats, labels: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Rank-normalised split R-hat and bulk ESS for draws of (chain, draw, quantity).

    These are ArviZ's values, computed for many quantities at once and several times faster.
    The size of a term that is always off has nothing to converge to, and gets 1 and the number of
    draws. Any other quantity that never varies is stuck.
    """
    half, parts = draws.shape[1] // 2, []
    for first in range(0, draws.shape[2], _AT_ONCE):
        values = np.moveaxis(draws[..., first : first + _AT_ONCE], -1, 0)
        halves = np.concatenate([values[..., :half], values[..., -half:]], axis=1)
        flat = np.ascontiguousarray(halves).reshape(len(values), -1)
        folded = np.abs(flat - np.median(flat, axis=1, keepdims=True))
        bulk, tail = (_normal_scores(x).reshape(halves.shape) for x in (flat, folded))
        with np.errstate(invalid="ignore", divide="ignore"):
            found = np.column_stack([np.fmax(_r_hat(bulk), _r_hat(tail)), _ess(bulk)])
        found[np.ptp(flat, axis=1) == 0] = np.inf, 1
        found[~flat.any(axis=1)] = 1, flat.shape[1]
        found[~np.isfinite(flat).all(axis=1)] = np.nan
        parts.append(found)
    index = pd.MultiIndex.from_tuples(labels, names=["quantity", "of"])
    return pd.DataFrame(np.vstack(parts), index, ["r_hat", "ess_bulk"])


def _normal_scores(values: Floats) -> Floats:
    """The normal score of each value's rank in its row. Tied values share their middle rank."""
    count, scores = values.shape[1], np.empty(values.shape)
    by_twice_rank = ndtri((np.arange(2 * count) / 2 + 5 / 8) / (count + 1 / 4))
    for row, out in zip(values, scores, strict=True):
        order = row.argsort()
        edges = np.flatnonzero(np.diff(row[order], prepend=np.nan, append=np.nan) != 0)
        out[order] = np.repeat(by_twice_rank[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores


def _r_hat(chains: Floats) -> Floats:
    between, within = chains.mean(axis=2).var(axis=1, ddof=1), chains.var(axis=2, ddof=1)
    return np.sqrt(between / within.mean(axis=1) + 1 - 1 / chains.shape[2])


def _ess(chains: Floats) -> Floats:
    """By Geyer's initial monotone sequence of sums of neighbouring autocorrelations."""
    length, means = chains.shape[2], chains.mean(axis=2)
    padded = fft.next_fast_len(2 * length, real=True)
    waves = fft.rfft(chains - means[..., None], padded)
    covariance = fft.irfft((waves.real**2 + waves.imag**2).mean(axis=1), padded) / length
    variance = covariance[:, :1] + means.var(axis=1, ddof=1)[:, None]
    rho = 1 - (covariance[:, :1] * length / (length - 1) - covariance[:, :length]) / variance
    rho[:, 0], last = 1, (length - 3) // 2
    sums = rho[:, : 2 * last + 1 : 2] + rho[:, 1 : 2 * last + 2 : 2]
    stop = np.minimum(np.cumprod(sums > 0, axis=1).sum(axis=1), last)
    before = np.minimum.accumulate(sums, axis=1) * (np.arange(last + 1) < stop[:, None])
    time = 2 * before.sum(axis=1) - 1 + np.maximum(rho[np.arange(len(rho)), 2 * stop], 0)
    return chains[0].size / np.maximum(time, 1 / np.log10(chains[0].size))


def poor(diagnostics: pd.DataFrame, chains: int) -> pd.DataFrame:
    """The rows that fail either limit, worst first."""
    good = diagnostics["r_hat"].lt(LARGEST_R_HAT)
    good &= diagnostics["ess_bulk"].ge(LEAST_ESS_PER_CHAIN * chains)
    return diagnostics[~good].sort_values("r_hat", ascending=False)


def warn_if_poor(diagnostics: pd.DataFrame, chains: int, advice: str) -> None:
    """One warning that names the worst quantities."""
    failing = poor(diagnostics, chains)
    if len(failing):
        worst = "; ".join(
            f"{quantity} of {name!r} (R-hat {r_hat:.3f}, ESS {ess:.0f})"
            for quantity, name, r_hat, ess in failing.head(3).reset_index().to_numpy()
        )
        warn(
            f"The chains have not converged for {len(failing)} of {len(diagnostics)} quantities: "
            f"{worst}. R-hat should be under {LARGEST_R_HAT} and the effective sample size at "
            f"least {LEAST_ESS_PER_CHAIN * chains}. {advice}",
            ConvergenceWarning,
        )
