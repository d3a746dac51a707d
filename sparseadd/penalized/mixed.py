"""Linear mixed models with one variance for each block of penalized columns.

The model is y = Xβ + Σ Z_k γ_k + ε. `ratios` are the var(γ_k) / var(ε), the inverses of Altman's
penalties. Everything works on the triangular factor of [X Z y], so no step costs more with more
rows, and none forms cross-products, which would square the poor conditioning of truncated powers.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from sparseadd.support.types import Floats

# Beyond this ratio × ‖Z‖², rounding errors in Z would start to be fitted as if they were columns.
_CEILING = 1e28
# With as many columns as rows a fit could interpolate, and σ² collapse. It leaves this share.
_KEPT_FOR_NOISE = 0.25
# A ratio × ‖Z‖² that gives a curve several degrees of freedom beyond its polynomial.
_FLEXIBLE = 1e3


def triangle(matrix: Floats) -> Floats:
    """The square upper triangular matrix with the same cross-products as `matrix`."""
    rows, columns = matrix.shape
    packed = lapack.dgeqrf(matrix, lwork=32 * columns)[0][:columns]
    upper = packed * _upper_mask(columns)[:rows]
    return upper if rows >= columns else np.vstack([upper, np.zeros((columns - rows, columns))])


@dataclass(frozen=True)
class Solution:
    """A fit at given ratios. The posterior covariance is σ² R Rᵀ, with R the `covariance_root`."""

    coefficients: Floats
    covariance_root: Floats
    column_edf: Floats
    rss: float


class MixedModel:
    """The model for `n` rows whose [X Z y] has the factor `root`, with y of about unit size.

    X has `fixed` columns, and Z has `blocks` blocks of equal width. `criterion` is "gml" (REML),
    "ml", or for a single block "gcv".
    """

    def __init__(self, root: Floats, n: int, fixed: int, blocks: int, criterion: str) -> None:
        self.root = root.copy()
        self.n = n
        self.fixed = fixed
        self.criterion = criterion
        # An outcome without any noise would otherwise give log(0).
        self.root[-1, -1] = np.hypot(root[-1, -1], 1e-13 * n**0.5)
        columns = len(root) - 1 - fixed
        self.blocks = blocks if columns else 0
        self.block_of = np.repeat(np.arange(blocks), columns // max(blocks, 1))
        self.members = (self.block_of == np.arange(self.blocks)[:, None]).astype(float)
        sizes = self.members @ (root[:, fixed:-1] ** 2).sum(axis=0)
        self.ceilings = _CEILING / np.maximum(sizes, 1e-100)
        self.most_edf = (1 - _KEPT_FOR_NOISE) * (n - fixed)
        self.residual_df = n if criterion == "ml" else n - fixed
        # Z and y with X projected out. ML differs from REML in taking Z whole in the determinant.
        self.projected = self.root[fixed:, fixed:]
        self.whole = triangle(self.root[:, fixed:]) if criterion == "ml" else None

    def estimate(self) -> Floats:
        """The best ratios, zero included.

        Correlated blocks can stand in for each other, which gives the likelihood several modes.
        So the search starts both from stiff curves and from flexible ones.
        """
        ratios, score = self._descend(np.zeros(self.blocks))
        if self.blocks < 2:
            return ratios
        sizes = self.members @ (self.projected[:, :-1] ** 2).sum(axis=0)
        start, start_score = self._newton(
            np.minimum(_FLEXIBLE / np.maximum(sizes, 1e-9), self.ceilings)
        )
        if abs(start_score - score) < 1e-7:
            return ratios
        other, other_score = self._descend(start)
        return other if other_score < score - 1e-6 else ratios

    def solve(self, ratios: Floats) -> Solution:
        """Penalized least squares at `ratios`."""
        scales = np.concatenate([np.ones(self.fixed), np.sqrt(ratios)[self.block_of]])
        upper = _penalize(self.root, scales, free=self.fixed)
        inverse = _invert(upper[:-1, :-1])
        scaled = inverse @ upper[:-1, -1]
        edf = np.ones(len(scales))
        edf[self.fixed :] -= (inverse[self.fixed :] ** 2).sum(axis=1)
        rss = upper[-1, -1] ** 2 - (scaled[self.fixed :] ** 2).sum()
        rss = max(rss, self.root[-1, -1] ** 2)
        return Solution(scales * scaled, scales[:, None] * inverse, edf, float(rss))

    def deviance(self, ratios: Floats) -> float:
        """−2 log likelihood, with β and σ² at their best. For REML a constant is left out."""
        scales = np.sqrt(ratios)[self.block_of]
        upper = _penalize(self.projected, scales)
        determinant = upper if self.whole is None else _penalize(self.whole, scales)
        return float(self._profiled(upper[-1, -1] ** 2, _log_determinant(determinant[:-1, :-1])))

    def _profiled(self, penalized_rss: Floats, log_determinant: Floats | float) -> Floats:
        return (
            self.residual_df * (np.log(2 * np.pi / self.residual_df * penalized_rss) + 1)
            + log_determinant
        )

    def _descend(self, ratios: Floats) -> tuple[Floats, float]:
        """Search each ratio in turn over its whole range, then settle them jointly, and repeat."""
        best = np.inf
        for _ in range(30):
            reached = best
            for block in range(self.blocks):
                ratio, score = self._search(block, ratios)
                if score <= reached:
                    ratios[block] = ratio
                    reached = score
            if self.blocks < 2 or reached >= best - 1e-6:
                break
            ratios, best = self._newton(ratios)
        return ratios, reached

    def _search(self, block: int, ratios: Floats) -> tuple[float, float]:
        """The best ratio of one block with the others held, and its score.

        One singular value decomposition makes each trial ratio cost as little as a sum.
        """
        others = np.flatnonzero((self.block_of != block) & (ratios[self.block_of] > 0))
        order = np.concatenate([others, np.flatnonzero(self.block_of == block), [-1]])
        scales = np.sqrt(ratios)[self.block_of[others]]
        held = len(others)

        def block_last(root: Floats) -> Floats:
            return _penalize(triangle(root[:, order]), scales) if self.blocks > 1 else root

        upper = block_last(self.projected)
        left, singular, right = np.linalg.svd(upper[held:-1, held:-1])
        spectrum = singular**2
        signal = (upper[held:-1, -1] @ left) ** 2
        rest = upper[-1, -1] ** 2
        if self.whole is None:
            volume = spectrum
            base = _log_determinant(upper[:held, :held])
        else:
            whole = block_last(self.whole)
            volume = np.linalg.svd(whole[held:-1, held:-1], compute_uv=False) ** 2
            base = _log_determinant(whole[:held, :held])
        crowded = len(order) - 1 > self.most_edf
        held_edf = 0.0
        gain = spectrum
        if crowded and held:
            # This block takes over some of the degrees of freedom of the others.
            inverse = _invert(upper[:held, :held])
            held_edf = held - (inverse**2).sum()
            gain = spectrum - ((inverse @ upper[:held, held:-1] @ right.T) ** 2).sum(axis=0)

        def score(trials: Floats) -> Floats:
            shrink = 1 / (1 + trials[:, None] * spectrum)
            edf = held_edf + trials * (shrink @ gain)
            if self.criterion == "gcv":
                scores = (rest + shrink**2 @ signal) / np.maximum(self.residual_df - edf, 1e-3) ** 2
            else:
                log_determinant = base + np.log1p(trials[:, None] * volume).sum(axis=1)
                scores = self._profiled(rest + shrink @ signal, log_determinant)
            return np.where(edf > self.most_edf, np.inf, scores) if crowded else scores

        top = np.log(self.ceilings[block])
        bottom = min(np.log(1e-5 / max(volume[0], 1e-200)), top - 1)
        trials = np.concatenate([[0], np.exp(np.arange(bottom, top, 0.5))])
        for width in (0.5, 0.5 / 20, 0.5 / 400, 0):
            scores = score(trials)
            ratio = trials[scores.argmin()]
            if not ratio or not width:
                break
            trials = ratio * np.exp(width / 20 * np.arange(-20, 21))
        return float(ratio), float(scores.min())

    def _newton(self, ratios: Floats) -> tuple[Floats, float]:
        """Newton's method on the logarithms of the ratios, with step halving."""
        score, gradient, hessian, edf = self.derivatives(ratios)
        for _ in range(50):
            # A ratio on its way to zero would take endless steps. `_search` finishes it off.
            free = (edf > 1e-2) & (ratios < self.ceilings)
            curvatures, axes = np.linalg.eigh(hessian[free][:, free])
            step = np.zeros(self.blocks)
            step[free] = -axes @ (gradient[free] @ axes / np.maximum(np.abs(curvatures), 1e-6))
            if -gradient @ step < 1e-9:
                break
            step /= max(1, np.abs(step).max() / 3)
            for halvings in range(8):
                trial = ratios * np.exp(step / 2**halvings)
                found = self.derivatives(trial)
                if found[0] < score and found[3].sum() <= self.most_edf:
                    break
            else:
                break
            ratios = trial
            (score, gradient, hessian, edf) = found
        return ratios, score

    def derivatives(self, ratios: Floats) -> tuple[float, Floats, Floats, Floats]:
        """The deviance, its gradient and Hessian in the log ratios, and each block's edf."""
        scales = np.sqrt(ratios)[self.block_of]
        members = self.members
        upper = _penalize(self.projected, scales)
        inverse = _invert(upper[:-1, :-1])
        covariance = inverse @ inverse.T
        edf = members @ (1 - covariance.diagonal())
        # Each row holds one block's coefficients, over the root of the penalized sum of squares.
        parts = members * (inverse @ upper[:-1, -1] / upper[-1, -1])
        share = (parts**2).sum(axis=1)
        gradient = -self.residual_df * share
        hessian = np.diag(share) - 2 * parts @ covariance @ parts.T - np.outer(share, share)
        penalized_rss = upper[-1, -1] ** 2
        if self.whole is not None:
            upper = _penalize(self.whole, scales)
            inverse = _invert(upper[:-1, :-1])
            covariance = inverse @ inverse.T
        gradient += members @ (1 - covariance.diagonal())
        hessian *= self.residual_df
        hessian += np.diag(members @ covariance.diagonal()) - members @ covariance**2 @ members.T
        score = self._profiled(penalized_rss, _log_determinant(upper[:-1, :-1]))
        return float(score), gradient, hessian, edf


def _penalize(upper: Floats, scales: Floats, free: int = 0) -> Floats:
    """A factor after scaling its leading columns, with a unit ridge on all but `free` of them."""
    count = len(scales)
    size = len(upper)
    scaled = np.array(upper, order="F")
    scaled[:, :count] *= scales
    if count == free:
        return scaled
    # Knowing that both parts are triangular saves four fifths of the work.
    ridge = np.eye(count - free, size, free, order="F")
    return lapack.dtpqrt(len(ridge), min(8, size), scaled, ridge, True, True)[0]


@lru_cache(maxsize=16)
def _upper_mask(size: int) -> np.ndarray:
    # np.triu builds its mask anew, which takes as long as a small decomposition.
    return np.asfortranarray(np.tri(size, dtype=bool).T)


def _invert(upper: Floats) -> Floats:
    return lapack.dtrtri(upper)[0]


def _log_determinant(upper: Floats) -> float:
    return 2 * np.log(np.abs(upper.diagonal())).sum()
