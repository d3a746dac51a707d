"""The Gibbs sampler of Wei et al., section 3, corrected. It is here to be read, not to be fast."""

import numpy as np
from scipy.special import gammaln

from sparseadd.sampling.arrays import KNOWN, Problem, Trace
from sparseadd.sampling.gig import gig

# At small α, ψ wanders down until it would underflow. Nothing can be told from zero down there.
_SMALLEST = 1e-100


class GibbsChain:
    """One chain for a single Gaussian outcome. The first blocks hold the covariates."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        blocks = problem.blocks
        self.problem, self.rng = problem, rng
        self.columns = np.split(blocks.design.astype(float), blocks.start[1:-1])
        self.shrunk = np.flatnonzero(blocks.pool != KNOWN)
        self.pool = blocks.pool[self.shrunk]
        self.residuals = problem.response[0].copy()
        self.theta = [np.zeros(len(columns)) for columns in self.columns]
        self.squares = np.zeros(len(self.theta))  # z'z, which is β'β under the paper's prior
        self.counts = np.zeros(len(self.theta))  # the free coefficients: m − 1, not m
        self.sigma2 = 1.0
        self.moves = np.zeros((2, 2))  # no move of the coefficients is ever refused
        self.alpha = problem.hyperpriors.alpha[:, 0].copy()
        self.scale = problem.hyperpriors.scale[:, 0].copy()
        self.psi = rng.gamma(1.0, self.scale[self.pool])
        self.variance = blocks.known_variance[:, 0].copy()
        self.variance[self.shrunk] = rng.exponential(self.psi)

    def sweep(self) -> None:
        """Draw every unknown once, given the others."""
        for j in range(len(self.theta)):
            self.draw_coefficients(j)
        self.draw_noise()
        self.draw_variances()
        self.draw_psi()
        self.draw_hyperparameters()

    def draw_coefficients(self, j: int) -> None:
        """Step (i), equations (16) to (19), in coordinates that make the covariance diagonal."""
        blocks, columns, variance = self.problem.blocks, self.columns[j], self.variance[j]
        self.residuals += self.theta[j] @ columns
        rotation = blocks.rotation[j, :, :, : len(columns)]
        u = rotation @ (columns @ self.residuals)
        growth = 1 + variance * blocks.spectrum[j]
        v = variance / growth
        # The smooth prior offers several shapes: choose one with the coefficients integrated out.
        log_weight = 0.5 * (v * u**2 / self.sigma2 - np.log(growth)).sum(axis=1)
        log_weight += np.log(self.problem.hyperpriors.shape_probability)
        shape = np.argmax(log_weight + self.rng.gumbel(size=len(log_weight)))
        rank = blocks.rank[j, shape]
        u, v = u[shape, :rank], v[shape, :rank]
        z = v * u + np.sqrt(self.sigma2 * v) * self.rng.standard_normal(rank)
        self.theta[j], self.squares[j], self.counts[j] = z @ rotation[shape, :rank], z @ z, rank
        self.residuals -= self.theta[j] @ columns

    def draw_noise(self) -> None:
        """σ², for which the paper gives no step. The coefficients count, as their prior has σ²."""
        noise, shrunk = self.problem.noise, self.shrunk
        count = noise.rows + self.counts[shrunk].sum()
        total = self.residuals @ self.residuals + (self.squares / self.variance)[shrunk].sum()
        self.sigma2 = (noise.scale + total / 2) / self.rng.gamma(noise.shape + count / 2)

    def draw_variances(self) -> None:
        """Step (ii), with the order 1 − (m − 1)/2."""
        order, squares = 1 - self.counts[self.shrunk] / 2, self.squares[self.shrunk]
        self.variance[self.shrunk] = gig(self.rng, order, 2 / self.psi, squares / self.sigma2)

    def draw_psi(self) -> None:
        """Step (iii). The ψ_j = φ_j τ are independent, and give τ = Σψ and φ = ψ/τ at once."""
        order, rate = self.alpha[self.pool] - 1, 2 / self.scale[self.pool]
        self.psi = np.maximum(gig(self.rng, order, rate, 2 * self.variance[self.shrunk]), _SMALLEST)

    def draw_hyperparameters(self) -> None:
        """The scale of ψ and, by a Metropolis step, α. The paper's prior fixes both."""
        hyperpriors = self.problem.hyperpriors
        for pool in np.unique(self.pool):
            psi = self.psi[self.pool == pool]
            _, shape, scale = hyperpriors.scale[pool]
            if shape > 0:
                shape += len(psi) * self.alpha[pool]
                self.scale[pool] = (scale + psi.sum()) / self.rng.gamma(shape)
            _, shape, rate = hyperpriors.alpha[pool]
            if shape > 0:
                step = 2.4 * self.rng.standard_normal() / np.sqrt(len(psi) + shape)
                alphas = self.alpha[pool] * np.exp([0, step])
                rate -= np.log(psi / self.scale[pool]).sum()
                old, new = shape * np.log(alphas) - rate * alphas - len(psi) * gammaln(alphas)
                self.alpha[pool] = alphas[int(new - old > -self.rng.standard_exponential())]

    def run(self, trace: Trace, first: int, last: int, thin: int) -> None:
        """Fill draws `first` to `last` of the trace, with `thin` sweeps for each."""
        for draw in range(first, last):
            for _ in range(thin):
                self.sweep()
            trace.whitening[draw] = self.sigma2**-0.5
            trace.theta[draw, 0] = np.concatenate(self.theta) * self.sigma2**-0.5
            trace.variance[draw, :, 0], trace.alpha[draw, :, 0] = self.variance, self.alpha
