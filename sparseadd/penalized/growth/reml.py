"""One average-information Newton step in the variances of a nested linear mixed model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from sparseadd.penalized.growth.mixed import GrowthVariances, Layout, NestedModel, Solution
from sparseadd.support.types import Floats

# −BARRIER · log|covariance| joins the deviance. It keeps every covariance invertible, and moves an
# estimate that is clear of zero by under a hundredth of its standard error.
BARRIER = 0.01
# An outcome with no noise at all would leave nothing to divide by.
LEAST_NOISE = 1e-3


def penalty(variances: GrowthVariances, layout: Layout) -> float:
    """The weak priors, as a deviance. They hold the directions that the data leave free.

    Covariance roots and the range of the serial correlation are unit normal. The SD of a spline's
    jumps is exponential: without that, the shape can grow steps onto which the subjects slide
    their errors.
    """
    serial_range = [variances.serial_range] if variances.serial_range else []
    squares = sum(np.square(root).sum() for root in variances.roots) + np.square(serial_range).sum()
    roughness = (variances.smoothing / layout.jump_sds).sum()
    logs = np.log([*variances.smoothing, variances.noise, *serial_range]).sum()
    logs += sum(np.linalg.slogdet(root)[1] for root in variances.roots)
    return float(
        squares + 2 * roughness + (LEAST_NOISE / variances.noise) ** 2 - 2 * BARRIER * logs
    )


class _Block(NamedTuple):
    """One covariance, or one single variance."""

    root: Floats  # L
    slope: Floats  # L' (∂ deviance / ∂ covariance) L
    variates: Floats  # (∂V / ∂Δ) Py, for each entry of Δ


class VarianceStep:
    """Each covariance root L, and each single SD, becomes L (I + Δ) with Δ lower triangular."""

    def __init__(self, model: NestedModel, solution: Solution) -> None:
        self.variances = model.variances
        self.blocks = _blocks(model, solution)
        gradients = []
        curvatures = []
        diagonal = []
        for _, slope, _ in self.blocks:
            row, column = np.nonzero(np.tri(len(slope)))
            values, vectors = np.linalg.eigh(slope)
            # The sign of this second-order term is dropped, so that the step always descends.
            bend = (vectors * np.abs(values)) @ vectors.T
            diagonal.append(row == column)
            barrier = BARRIER * diagonal[-1]
            gradients.append(2 * (slope[row, column] - barrier))
            bend = bend[row[:, None], row] * (column[:, None] == column)
            curvatures.append(2 * (bend + np.diag(barrier + 1e-9)))
        gradient = np.concatenate(gradients)
        self.information = model.project(np.column_stack([block.variates for block in self.blocks]))
        self.step = -np.linalg.solve(self.information + linalg.block_diag(*curvatures), gradient)
        self.gain = float(-gradient @ self.step / 2)
        stretches = self.step[np.concatenate(diagonal)]
        self.step /= max(1, stretches.max(), -stretches.min() / 0.7)

    def moved(self, step: Floats) -> GrowthVariances:
        """The variances at the entries `step` of every Δ."""
        moved = []
        start = 0
        for root, _, _ in self.blocks:
            change = np.eye(len(root))
            lower = np.tri(len(root), dtype=bool)
            change[lower] += step[start : start + lower.sum()]
            moved.append(root @ change)
            start += lower.sum()
        count = len(self.variances.roots)
        singles = [root.item() for root in moved[count:]]
        serial_range = singles.pop() if self.variances.serial_range else None
        return GrowthVariances(
            tuple(moved[:count]), np.array(singles[:-1]), singles[-1], serial_range
        )


def _blocks(model: NestedModel, solution: Solution) -> list[_Block]:
    variances = model.variances
    errors = solution.residuals
    layout = model.layout
    used = 1 - model.covariance.diagonal() / model.prior_sds**2
    unexplained = len(errors) - used.sum()
    blocks = []
    unit = np.arange(len(errors))
    for k, level in enumerate(model.levels):
        # Principal axes, largest first, keep the step well posed near a singular covariance.
        axes, lengths, _ = np.linalg.svd(variances.roots[k])
        root = axes * lengths
        unit = layout.parents[k][unit]
        information = root.T @ level.information @ root
        score = solution.scores[k] @ root
        unexplained -= np.trace(information)
        slope = information - score.T @ score + root.T @ root
        row, column = np.nonzero(np.tri(len(root)))
        z = model.z @ root
        score = score[unit]
        variates = z[:, row] * score[:, column] + z[:, column] * score[:, row]
        blocks.append(_Block(root, slope, variates))
    singles = []
    for jumps, sd, usual in zip(layout.splines, variances.smoothing, layout.jump_sds, strict=True):
        fitted = solution.coefficients[jumps]
        slope = used[jumps].sum() - fitted @ fitted / sd**2 + sd / usual
        singles.append((sd, slope, 2 * model.x[:, jumps] @ fitted))
    slope = unexplained - errors @ errors - (LEAST_NOISE / variances.noise) ** 2
    singles.append((variances.noise, slope, 2 * errors))
    if variances.serial_range:
        singles.append(_range_block(model, errors, variances.serial_range))
    return blocks + [_Block(np.array([[sd]]), np.array([[g]]), w) for sd, g, w in singles]


def _range_block(
    model: NestedModel, errors: Floats, serial_range: float
) -> tuple[float, float, Floats]:
    """The same for the range of the serial correlation, by a central difference."""
    nudge = 1e-3
    above, below = (
        model.under(replace(model.variances, serial_range=serial_range * by))
        for by in (1 + nudge, 1 - nudge)
    )
    change = (above.whitener - below.whitener) / (2 * nudge)
    variate = -change @ model.correlated(errors) - model.correlated(change.T @ errors, True)
    slope = (above.log_determinant - below.log_determinant) / (2 * nudge) - errors @ variate
    return serial_range, slope / 2 + serial_range**2, variate
