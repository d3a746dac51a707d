"""From the samplers' whitened traces to draws of the model's own quantities."""

import numpy as np
from numpy.typing import NDArray

from sparseadd.sampling.arrays import Problem, Trace
from sparseadd.sampling.blocks import Projection
from sparseadd.sampling.regression import Regression
from sparseadd.support.types import Floats, Integers

_VARIATION_DRAWS = 1000


class Draws:
    """Reads a trace with axes (chain, draw, ...) in the terms of the regression behind it."""

    def __init__(
        self, regression: Regression, problem: Problem, projection: Projection, trace: Trace
    ) -> None:
        self.regression, self.blocks = regression, problem.blocks
        self.projection, self.trace = projection, trace
        self.noise_root = np.linalg.inv(trace.whitening)

    def covariance(self) -> Floats:
        """The residual covariance of the outcomes."""
        return self.noise_root.mT @ self.noise_root

    def free_coefficients(self) -> Floats:
        """The exempt coefficients, with axes (chain, draw, outcome, column)."""
        theta, free = self.trace.theta, len(self.regression.free)
        flat = theta.reshape(-1, theta.shape[-1])
        overlap = flat[:, free:] @ self.projection.overlap.T.astype(np.float32)
        whitened = flat[:, :free] @ self.projection.inverse.T - overlap
        return self.noise_root.mT @ whitened.reshape(*theta.shape[:-1], free)

    def sizes(self) -> Floats:
        """Each term's root mean square, net of covariates and in units of the noise.

        It is √(θ'Iθ / n) for the term's information matrix I, so in every model a size of c/√n
        is c standard errors from zero.
        """
        regression, inverse = self.regression, self.projection.inverse
        theta = self.trace.theta.reshape(-1, *self.trace.theta.shape[2:])
        squares = np.zeros((len(regression.penalties), len(theta)))
        for total, penalty, j in zip(
            squares, regression.penalties, self.projection.block, strict=True
        ):
            if j >= 0:
                on, values = self._where_on(j)
                gram = self.blocks.gram[j, : values.shape[-1], : values.shape[-1]]
                total[on] = _quadratic(values, gram)
            if penalty.free:
                first = np.searchsorted(regression.free, penalty.columns.start)
                own = inverse[first : first + penalty.free]
                total += _quadratic(theta[..., : len(inverse)] @ own.T, np.linalg.inv(own @ own.T))
        sizes = np.sqrt(np.maximum(squares, 0) / regression.y.shape[1])
        return sizes.T.reshape(*self.trace.theta.shape[:2], -1)

    def variation_explained(self, terms: Integers) -> Floats:
        """Equation (15) with the first k = 0, 1, ... of `terms` kept, for evenly spaced draws."""
        theta = self.trace.theta.reshape(-1, *self.trace.theta.shape[2:])
        theta, measured = theta[:: -(-len(theta) // _VARIATION_DRAWS)], self.projection.measured
        lost = np.zeros((len(theta), len(terms) + 1))
        size = max(4_000_000 // (measured.shape[1] * theta.shape[1]), 1)
        for first in range(0, len(theta), size):
            part, losses = theta[first : first + size], lost[first : first + size]
            dropped = np.zeros((*part.shape[:2], measured.shape[1]), dtype=np.float32)
            for k in range(len(terms) - 1, -1, -1):
                span = self.span(self.projection.block[terms[k]])
                on = np.flatnonzero(part[..., span].any(axis=(1, 2)))
                fitted = np.tensordot(part[on, :, span], measured[span], 1)
                fitted += dropped[on]
                dropped[on], losses[:, k] = fitted, losses[:, k + 1]
                losses[on, k] = np.einsum("dbi,dbi->d", fitted, fitted)
        noise = self.regression.y.size / self.regression.temperature
        return lost[:, :1] / (lost[:, :1] + noise + lost)

    def take_coefficients(self) -> NDArray[np.float32]:
        """The design's coefficients, as (chain, draw, outcome, column). This uses the trace up."""
        width, free = self.regression.width, self.free_coefficients()
        places = np.argsort(self.regression.order)
        for theta, noise_root, exempt in zip(self.trace.theta, self.noise_root, free, strict=True):
            if theta.shape[1] == 1:
                theta *= noise_root.astype(np.float32)
            else:
                theta[:] = noise_root.mT.astype(np.float32) @ theta
            theta[..., : exempt.shape[-1]] = exempt
            if (np.diff(places) < 0).any():
                theta[..., :width] = theta[..., places]
        return self.trace.theta[..., :width]

    def coefficients_of_one_outcome(self) -> np.ndarray:
        """A copy of the design's coefficients where σ is fixed at one, as (draw, column)."""
        theta = self.trace.theta[:, :, 0].copy()
        theta[..., : len(self.regression.free)] = self.free_coefficients()[:, :, 0]
        return theta.reshape(-1, theta.shape[-1])[:, np.argsort(self.regression.order)]

    def span(self, block: int) -> slice:
        """A block's columns in the trace."""
        return slice(self.blocks.start[block], self.blocks.start[block + 1])

    def _where_on(self, block: int) -> tuple[Integers, NDArray[np.float32]]:
        variance, theta = self.trace.variance[:, :, block], self.trace.theta
        on = np.flatnonzero(variance.any(axis=-1))
        return on, theta.reshape(-1, *theta.shape[2:])[on, :, self.span(block)]


def _quadratic(values: NDArray[np.floating], matrix: NDArray[np.floating]) -> Floats:
    values = values.astype(float)
    return np.einsum("dbk,dbk->d", np.tensordot(values, matrix, 1), values)
