"""The linear mixed model that a growth curve becomes near its current estimate.

    y = X c + Z (subject effect + cluster effect) + error

Subjects are integrated out first and clusters next, each with one small matrix, so the work grows
with the number of rows and no faster.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats, Integers


@stored_as("growth_variances", memory="serial_range")
@dataclass(frozen=True, eq=False)
class GrowthVariances:
    """Everything that REML estimates, for a standardised outcome."""

    roots: tuple[Floats, ...]  # L with covariance L L': of subjects, then of clusters if any
    smoothing: Floats  # SD of the jumps of each penalized spline
    noise: float  # SD of the errors
    # Errors a share d of the study's span apart correlate at exp(−d / serial_range).
    serial_range: float | None


@dataclass(frozen=True, eq=False)
class Layout:
    """What stays the same from one linearisation to the next. Rows are sorted by subject."""

    parents: list[Integers]  # each row's subject, then each subject's cluster if any
    gaps: Floats  # from each row to the next, as a share of the span; infinite between subjects
    prior: Floats  # SD of each coefficient that is not a jump
    splines: list[Integers]  # positions of each penalized spline's jumps, the shape's first
    jump_sds: Floats  # prior mean of the SD of each spline's jumps

    @cached_property
    def totals(self) -> list[sparse.csr_array]:
        """For each level, the matrix that adds up its children."""
        return [sparse.csr_array((np.ones(len(p)), (p, np.arange(len(p))))) for p in self.parents]

    @property
    def usual_gap(self) -> float:
        """The median gap between a subject's visits."""
        return float(np.median(self.gaps[np.isfinite(self.gaps)]))

    def total(self, level: int, values: Floats) -> Floats:
        """Sum `values` over the children of each unit of a level."""
        sums = self.totals[level] @ values.reshape(len(values), -1)
        return sums.reshape(-1, *values.shape[1:])

    def prior_sds(self, smoothing: Floats) -> Floats:
        """The prior SD of every coefficient."""
        prior_sds = self.prior.copy()
        for jumps, sd in zip(self.splines, smoothing, strict=True):
            prior_sds[jumps] = sd
        return prior_sds

    def whitener(self, variances: GrowthVariances) -> sparse.dia_array:
        """The matrix that turns the errors into independent standard normals."""
        serial_range = variances.serial_range
        carried = np.exp(-self.gaps / serial_range) if serial_range else np.zeros_like(self.gaps)
        weight = 1 / (variances.noise * np.sqrt(1 - np.append(0, carried) ** 2))
        return sparse.diags_array([weight, -carried * weight[1:]], offsets=[0, -1])


class Level(NamedTuple):
    """The uncertainty about the subjects' or the clusters' effects, with P the REML projection."""

    information: Floats  # Z'PZ, summed over the units
    link: Floats  # how far a unit's effect, with its cluster's, falls as the coefficients rise
    covariance: Floats  # and its covariance when they are known


class Solution(NamedTuple):
    """The posterior mode of a linear model."""

    coefficients: Floats
    effects: list[Floats]  # for each level
    scores: list[Floats]  # Z'Py for each unit of each level
    residuals: Floats  # whitened, so that they are also Py


class NestedModel:
    """The posterior of coefficients and effects for given variances."""

    def __init__(self, layout: Layout, x: Floats, z: Floats, variances: GrowthVariances) -> None:
        self.layout = layout
        self.unwhitened = (x, z)
        self.variances = variances
        self.prior_sds = layout.prior_sds(variances.smoothing)
        self.whitener = layout.whitener(variances)
        self.x = self.whitener @ x
        self.z = self.whitener @ z
        self.log_determinant = 2 * (
            np.log(self.prior_sds).sum() - np.log(self.whitener.diagonal()).sum()
        )

        # For each unit: Z'V⁻¹Z with its own effect and those below in V, the covariance of its
        # effect given all that is above it, and the share of what is above that it leaves over.
        self.grams = []
        self.given = []
        self.kept = []
        identity = np.eye(z.shape[1])
        gram = self.z[:, :, None] * self.z[:, None, :]
        for level, root in enumerate(variances.roots):
            gram = layout.total(level, gram)
            precision = identity + root.T @ gram @ root
            self.log_determinant += np.linalg.slogdet(precision)[1].sum()
            self.given.append(root @ np.linalg.inv(precision) @ root.T)
            self.kept.append(identity - gram @ self.given[-1])
            gram = self.kept[-1] @ gram
            self.grams.append(gram)

        self.crosses = self._crosses(self.x)
        precision = self._inner(self.x, self.crosses, self.x, self.crosses)
        factor = linalg.cho_factor(precision + np.diag(self.prior_sds**-2), check_finite=False)
        self.log_determinant += 2 * np.log(factor[0].diagonal()).sum()
        self.covariance = linalg.cho_solve(factor, np.eye(x.shape[1]), check_finite=False)

    def under(self, variances: GrowthVariances) -> "NestedModel":
        """The same model with other variances."""
        return NestedModel(self.layout, *self.unwhitened, variances)

    def correlated(self, whitened: Floats, transposed: bool = False) -> Floats:
        """Undo the whitener, or its transpose."""
        diagonal = self.whitener.diagonal()
        below = self.whitener.diagonal(-1)
        if transposed:
            return linalg.solve_banded((0, 1), [np.append(0, below), diagonal], whitened)
        return linalg.solve_banded((1, 0), [diagonal, np.append(below, 0)], whitened)

    @cached_property
    def levels(self) -> list[Level]:
        """The subjects' level, then the clusters', found from the top down."""
        levels: list[Level] = []
        for level in reversed(range(len(self.grams))):
            gram = self.grams[level]
            given = self.given[level]
            kept = self.kept[level]
            cross = kept @ self.crosses[level]
            information = gram.sum(axis=0)
            link = given @ self.crosses[level]
            covariance = given
            if levels:
                parent = self.layout.parents[level + 1]
                link_above = levels[0].link[parent]
                above = levels[0].covariance[parent]
                cross -= gram @ link_above
                information -= (gram @ above @ gram).sum(axis=0)
                link += kept.mT @ link_above
                covariance = given + kept.mT @ above @ kept
            information -= (np.tensordot(cross, self.covariance, 1) @ cross.mT).sum(axis=0)
            levels.insert(0, Level(information, link, covariance))
        return levels

    def solve(self, y: Floats, extra_score: tuple[Floats, Floats] | None = None) -> Solution:
        """The mode, among effects that sum to zero over the subjects.

        `extra_score` joins the gradient of the log posterior, by the coefficients and by each
        subject's whole effect. Each constraint is one more right-hand side, times its multiplier.
        """
        count = self.z.shape[1]
        y = np.column_stack([self.whitener @ y, np.zeros((len(y), count))])
        on_coefficients = np.zeros((self.x.shape[1], count + 1))
        on_subjects = np.tile(np.eye(count, count + 1, 1), (len(self.grams[0]), 1, 1))
        if extra_score:
            on_coefficients[:, 0], on_subjects[..., 0] = extra_score
        crosses = self._crosses(y, on_subjects)
        target = self._inner(self.x, self.crosses, y, crosses) + on_coefficients
        coefficients = self.covariance @ target
        covariances = [root @ root.T for root in self.variances.roots]
        scores: list[Floats] = []
        whole = np.zeros(1)
        for level in reversed(range(len(self.grams))):
            score = self.kept[level] @ (crosses[level] - self.crosses[level] @ coefficients)
            if scores:
                whole = whole[self.layout.parents[level + 1]]
                score -= self.grams[level] @ whole
            scores.insert(0, score)
            whole = whole + covariances[level] @ score
        sums = whole.sum(axis=0)
        weights = np.append(1, -np.linalg.solve(sums[:, 1:], sums[:, 0]))
        coefficients = coefficients @ weights
        whole = whole @ weights
        scores = [score @ weights for score in scores]
        effects = [
            score @ covariance for score, covariance in zip(scores, covariances, strict=True)
        ]
        fitted = self.x @ coefficients + np.vecdot(self.z, whole[self.layout.parents[0]])
        return Solution(coefficients, effects, scores, y[:, 0] - fitted)

    def project(self, columns: Floats) -> Floats:
        """W'PW: the information in further whitened columns W, once the model is allowed for."""
        crosses = self._crosses(columns)
        shared = self._inner(columns, crosses, self.x, self.crosses)
        return self._inner(columns, crosses, columns, crosses) - shared @ self.covariance @ shared.T

    def _crosses(self, columns: Floats, extra: Floats | float = 0.0) -> list[Floats]:
        """Z'V⁻¹ · columns for the units of each level, with the levels below it in V."""
        crosses = [self.layout.total(0, self.z[:, :, None] * columns[:, None, :]) + extra]
        if len(self.kept) > 1:
            crosses.append(self.layout.total(1, self.kept[0] @ crosses[0]))
        return crosses

    def _inner(
        self, a: Floats, a_crosses: list[Floats], b: Floats, crosses: list[Floats]
    ) -> Floats:
        """a'V⁻¹b, with subjects and clusters in V."""
        inner = a.T @ b
        for left, given, right in zip(a_crosses, self.given, crosses, strict=True):
            inner -= left.reshape(-1, a.shape[1]).T @ (given @ right).reshape(-1, b.shape[1])
        return inner
