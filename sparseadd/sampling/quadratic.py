"""A likelihood that is not Gaussian, sampled through one fixed quadratic and then corrected.

With many rows the log likelihood is nearly quadratic wherever the posterior has mass. The
compressed Gaussian sampler runs on that quadratic, at a cost that does not grow with the rows.
The gap between the two is the log of each draw's importance weight.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
from scipy.interpolate import CubicSpline
from scipy.special import softmax

from sparseadd.sampling import blocks, pilot, problems
from sparseadd.sampling.arrays import BINOMIAL, GAUSSIAN, NEGATIVE_BINOMIAL, Problem
from sparseadd.sampling.blocks import Projection
from sparseadd.sampling.draws import Draws
from sparseadd.sampling.regression import Regression
from sparseadd.support import parallel
from sparseadd.support.types import Floats, Integers

LEAST_ROWS = 1000
_LEAST_EVENTS = 50
_LARGEST_FREE_SD = 0.5
_ROUNDS = 10
_CELLS = 1_000_000
_CHECKED_DRAWS = 200
# The weights are left out if they would move no mean, or mean departure, by this many SDs.
NEGLIGIBLE = 0.1
_SMALL_SD = 0.3
# Resampling keeps about exp(−SD²) of the draws' worth.
_LARGEST_SD = 0.9


@dataclass(frozen=True)
class Quadratic:
    """θ'linear − ½ θ'information θ, which stands in for the log likelihood near `centre`."""

    regression: Regression
    matrix: Floats  # the design, as (columns, rows) in single precision
    linear: Floats
    information: Floats
    centre: Floats

    @classmethod
    def search(cls, regression: Regression, rng: np.random.Generator) -> Self | None:
        """Newton's method with a pilot chain as each step. None if no quadratic is close enough."""
        if regression.family.code == GAUSSIAN or regression.group is not None:
            return None
        if regression.rows < max(LEAST_ROWS, 3 * regression.width):
            return None
        events = np.count_nonzero(regression.y)
        if events < _LEAST_EVENTS or (
            regression.family.code == BINOMIAL and regression.rows - events < _LEAST_EVENTS
        ):
            return None
        matrix = regression.matrix(np.float32)
        draws: Floats = np.zeros((1, regression.width))
        dispersion, gap, settled = 2.0, np.inf, False
        for _ in range(_ROUNDS):
            quadratic = cls._about(regression, matrix, draws, dispersion)
            # Once near, a longer pilot finds the centre better.
            length = 120 if settled else 30
            draws = pilot.run(regression, quadratic.prepare(), rng, length).coefficients[:, 0]
            moved = draws.mean(axis=0) - quadratic.centre
            if moved @ quadratic.information @ moved > regression.width:
                ends = np.array([quadratic.centre, draws.mean(axis=0)], np.float32) @ matrix
                before, after = ends + regression.offset
                share = regression.safe_share(before, after, dispersion)
                draws = quadratic.centre + share * (draws - quadratic.centre)
                if share < 1:
                    continue
            dispersions = np.full(len(draws), dispersion)
            gaps = quadratic._gaps(draws, dispersions)
            # Only draws of too much weight do harm, so a long lower tail is not counted.
            previous, gap = gap, np.sqrt(np.log(len(gaps) * (softmax(gaps) ** 2).sum()) + 1e-9)
            if not np.isfinite(gap):
                return None
            if regression.family.code == NEGATIVE_BINOMIAL:
                dispersion = float(np.median(quadratic._dispersions(rng, 200, draws)[0]))
            settled = moved @ quadratic.information @ moved < 0.1 * regression.width + 10
            if settled and (gap < _SMALL_SD or 0.7 * previous < gap < 0.6):
                break
        # A category with hardly any events has a long tail, which no draw would reach to show.
        loose = draws[:, regression.free[1:]].std(axis=0).max(initial=0) > _LARGEST_FREE_SD
        return quadratic if gap < _LARGEST_SD and not loose else None

    @classmethod
    def _about(
        cls, regression: Regression, matrix: Floats, draws: Floats, dispersion: float
    ) -> Self:
        """With the slope and curvature averaged over some draws, to suit the whole posterior."""
        centre, width = draws.mean(axis=0, dtype=float), regression.width
        # Draws and their mirror images have the centre as their exact mean.
        some = draws[:: max(len(draws) // 16, 1)]
        some = np.vstack([some, 2 * centre - some]).astype(np.float32)
        slope, information = np.zeros(width), np.zeros((width, width))
        for rows, part in regression.parts():
            eta = np.clip(some @ matrix[:, rows] + part.offset, -30, 30).astype(float)
            expansion = regression.family.expand(part, eta, dispersion)
            columns = matrix[:, rows].astype(float)
            slope += columns @ expansion.slope / regression.temperature
            information += expansion.information(columns) / regression.temperature
        information[np.diag_indices(width)] += 1e-10 * information.diagonal().max()
        return cls(regression, matrix, slope + information @ centre, information, centre)

    def prepare(self) -> tuple[Problem, Projection]:
        """The Gaussian problem, with σ fixed at one, whose log likelihood is this quadratic."""
        regression, order = self.regression, self.regression.order
        root = scipy.linalg.cholesky(self.information[np.ix_(order, order)], lower=True)
        response = scipy.linalg.solve_triangular(root, self.linear[order], lower=True)
        response = np.r_[np.zeros(len(regression.free)), response][None]
        matrix = np.hstack([blocks.prior_rows(regression), root])
        built, pairs, projection = blocks.build(regression, matrix)
        noise = problems.noise_of(regression)
        return Problem(built, pairs, regression.hyperpriors, noise, response, None), projection

    def correct(
        self, reader: Draws, rng: np.random.Generator, workers: int | None
    ) -> tuple[float, bool] | None:
        """Correct the trace, and return the log weights' SD and whether the draws were changed.

        None means that the weights are too uneven, and that the trace must not be used.
        """
        trace, draws = reader.trace, reader.coefficients_of_one_outcome()
        dispersion, allowance = np.ones(len(draws)), np.zeros(len(draws))
        if self.regression.family.code == NEGATIVE_BINOMIAL:
            dispersion, allowance = self._dispersions(rng, len(draws), draws)
        trace.dispersion[:] = dispersion.reshape(trace.dispersion.shape)

        def log_weights(some: Integers) -> Floats:
            return self._gaps(draws[some], dispersion[some]) - allowance[some]

        every = np.arange(len(draws))
        checked = every[:: max(len(draws) // _CHECKED_DRAWS, 1)]
        found = log_weights(checked)
        if found.std() < _SMALL_SD and _largest_shift(draws, checked, found) < NEGLIGIBLE:
            return float(found.std()), self.regression.family.code == NEGATIVE_BINOMIAL
        batches = np.array_split(every, -(-len(draws) // _CHECKED_DRAWS))
        jobs = parallel.run(log_weights, batches, workers=workers, progress=False, prefer="threads")
        found = np.concatenate(list(jobs))
        if not (softmax(found) ** 2).sum() * len(found) < np.exp(_LARGEST_SD**2):
            return None
        # Systematic resampling keeps each chain's order, so its diagnostics still apply.
        for chain, weights in enumerate(softmax(found.reshape(trace.dispersion.shape), axis=1)):
            points = (np.arange(len(weights)) + rng.random()) / len(weights)
            kept = np.searchsorted(weights.cumsum()[:-1], points)
            for values in trace:
                values[chain] = values[chain, kept]
        return float(found.std()), True

    def _log_likelihood(self, draws: Floats, dispersion: Floats) -> Floats:
        total = np.zeros(len(dispersion))
        for rows, part in self.regression.parts():
            batches = min(-(-len(total) * part.rows // _CELLS), len(total))
            for some in np.array_split(np.arange(len(total)), batches):
                eta = draws[some].astype(np.float32) @ self.matrix[:, rows]
                eta += np.asarray(part.offset, np.float32)
                total[some] += part.family.log_likelihood(part, eta, dispersion[some])
        return total / self.regression.temperature

    def _gaps(self, draws: Floats, dispersion: Floats) -> Floats:
        quadratic = draws @ self.linear - ((draws @ self.information) * draws).sum(axis=1) / 2
        with np.errstate(all="ignore"):
            return self._log_likelihood(draws, dispersion) - quadratic

    def _dispersions(
        self, rng: np.random.Generator, count: int, draws: Floats
    ) -> tuple[Floats, Floats]:
        """Draws of r given a few draws of θ, and the log likelihood that chose them.

        The grid is in the frailty's SD 1/√r, whose prior is Exp(1).
        """
        some = draws[:: max(len(draws) // 3, 1)][:3]

        def profile(sds: Floats) -> Floats:
            sizes = np.repeat(sds**-2, len(some))
            found = self._log_likelihood(np.tile(some, (len(sds), 1)), sizes)
            return found.reshape(len(sds), -1).mean(axis=1)

        grid = np.geomspace(1e-3, 30, 13)
        for _ in range(3):
            values = profile(grid)
            coarse, near = grid, np.flatnonzero(values - grid > (values - grid).max() - 12)
            grid = np.linspace(grid[max(near[0] - 1, 0)], grid[min(near[-1] + 1, 12)], 13)
        curve, fine = CubicSpline(coarse, values), np.linspace(grid[0], grid[-1], 2000)
        sds = rng.choice(fine, count, p=softmax(curve(fine) - fine))
        return sds**-2, curve(sds)


def _largest_shift(draws: Floats, checked: Integers, log_weights: Floats) -> float:
    """How far weighting would move any coefficient, or its distance from its mean, in its SDs."""
    weights = softmax(log_weights) - 1 / len(checked)
    departures = draws - draws.mean(axis=0)
    both = np.hstack([departures, np.abs(departures)])
    return float(np.max(np.abs(weights @ both[checked]) / both.std(axis=0).clip(1e-30)))
