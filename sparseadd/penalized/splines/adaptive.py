"""Variable smoothing: each knot's jump has its own variance, as in Altman's second comment.

The log variances follow a random walk along the knots, so that neighbours share what they learn.
They are estimated at their posterior mode under the restricted likelihood.
"""

from dataclasses import dataclass, replace

import numpy as np

from sparseadd.penalized.mixed import MixedModel, Solution
from sparseadd.support.types import Floats

# The SD of the walk from the first knot to the last.
WALK_SD = 12.0
# The prior SD of the mean log variance. It matters only where the curve is a polynomial.
LEVEL_SD = 10.0
# The search starts from about this many degrees of freedom beyond the polynomial.
START_EDF = 10


@dataclass(frozen=True)
class AdaptiveFit:
    """The ratios at their mode, and the fit.

    `deviance` includes the walk's penalty. `complexity` is what Laplace's method adds to it when
    the ratios' departures from their mean are integrated out.
    """

    ratios: Floats
    solution: Solution
    deviance: float
    complexity: float


def fit_adaptive(root: Floats, n: int, fixed: int) -> AdaptiveFit:
    """Fit one curve whose [X Z y] has the triangular factor `root`."""
    knots = len(root) - 1 - fixed
    model = MixedModel(root, n, fixed, knots, "gml")
    steps = np.diff(np.eye(knots), axis=0)
    precision = steps.T @ steps * (knots - 1) / WALK_SD**2 + 1 / (knots * LEVEL_SD) ** 2
    # A start that is too stiff would never see a narrow peak, and so never leave the polynomial.
    singular = np.linalg.svd(model.projected[:, :-1], compute_uv=False)
    centre = -2 * np.log(max(singular[min(START_EDF, knots // 2)], 1e-9))
    ratios, deviance, hessian = _mode(model, precision, centre)
    solution = _with_uncertain_ratios(model, ratios, hessian)
    complexity = _log_volume(hessian / 2) - _log_volume(precision)
    return AdaptiveFit(ratios, solution, deviance, complexity)


def _mode(model: MixedModel, precision: Floats, centre: float) -> tuple[Floats, float, Floats]:
    """Newton's method with step halving: the ratios, and the deviance and its Hessian there."""

    def evaluate(offsets: Floats) -> tuple[float, Floats, Floats, float]:
        deviance, gradient, hessian, edf = model.derivatives(np.exp(centre + offsets))
        prior = precision @ offsets
        return deviance + float(offsets @ prior), gradient + 2 * prior, hessian, edf.sum()

    offsets = np.zeros(model.blocks)
    deviance, gradient, hessian, edf = evaluate(offsets)
    while edf > model.most_edf:
        offsets -= 1
        deviance, gradient, hessian, edf = evaluate(offsets)
    for _ in range(100):
        step = -np.linalg.solve(_absolute(hessian) + 2 * precision, gradient)
        if -gradient @ step < 1e-4:
            break
        step /= max(1, np.abs(step).max() / 5)
        for halvings in range(8):
            trial = offsets + step / 2**halvings
            found = evaluate(trial)
            if found[0] < deviance and found[3] <= model.most_edf:
                break
        else:
            break
        offsets = trial
        deviance, gradient, hessian, edf = found
    return np.exp(centre + offsets), deviance, _absolute(hessian) + 2 * precision


def _log_volume(precision: Floats) -> float:
    """The log determinant, without the direction in which all the ratios move together."""
    return float(np.linalg.slogdet(precision)[1] - np.log(precision.sum()))


def _absolute(hessian: Floats) -> Floats:
    """The matrix with its negative curvatures made positive, so that a Newton step descends."""
    curvatures, axes = np.linalg.eigh(hessian)
    return (axes * np.abs(curvatures)) @ axes.T


def _with_uncertain_ratios(model: MixedModel, ratios: Floats, hessian: Floats) -> Solution:
    """The fit, with the uncertainty of the log ratios added to its own by the delta method."""
    solution = model.solve(ratios)
    root = solution.covariance_root
    jumps = slice(model.fixed, None)
    slopes = root @ root[jumps].T * (solution.coefficients[jumps] / ratios)
    sigma = np.sqrt(solution.rss / (model.n - solution.column_edf.sum()))
    added = np.linalg.solve(np.linalg.cholesky(hessian / 2), slopes.T).T / sigma
    return replace(solution, covariance_root=np.hstack([root, added]))
