"""One exposure's basis under each prior, and how the prior spreads its variance over that basis."""

from functools import cache
from typing import NamedTuple

import numpy as np

from sparseadd.support.types import Floats
from sparseadd.terms import bases

_BINS = 256


class Shape(NamedTuple):
    """A Gaussian process for a curve: two straight lines plus a squared-exponential process."""

    probability: float
    linear: float  # the share of the variance for a line on the unit interval
    in_dose: float  # and for one in the exposure's own units, which differs if that is skewed
    length: float  # the distance on the unit interval over which the rest bends


# A straight line, a gentle bend, a U or a hump, and a curve with several turns.
SHAPES = (
    Shape(0.15, 0.3, 0.7, 1.0),
    Shape(0.57, 0.64, 0.16, 0.4),
    Shape(0.1, 0.0, 0.0, 0.5),
    Shape(0.18, 0.0, 0.0, 0.12),
)


class Basis(NamedTuple):
    """Some splines on the unit interval, and the prior on their coefficients."""

    splines: Floats  # (B-splines, width) each column is one spline
    covariances: Floats  # (shapes, width, width) up to the term's variance λ
    line: Floats  # (width,) the coefficients that come closest to a straight line


def paper_basis(x: Floats, m: int) -> Basis:
    """The m − 1 constrained B-splines, with independent coefficients: equations (3) and (12).

    For an exposure with fewer than m distinct values, only the directions that vary over them.
    """
    splines, distinct = bases.null_space(m), np.unique(x)
    if len(distinct) < m:
        values = bases.evaluate(splines, distinct)
        directions = np.linalg.svd(values - values.mean(axis=1, keepdims=True))[0]
        splines = splines @ directions[:, : len(distinct) - 1]
    return Basis(
        splines, np.eye(splines.shape[1])[None], splines.T @ (bases.straight_line(m) - 0.5)
    )


def smooth_basis(x: Floats, m: int, dose: Floats | None = None) -> Basis:
    """A straight line and up to m − 2 curves, smoothest first, orthonormal over the data.

    The curves are the leading components of a cubic smoothing spline, so they put their detail
    where the data are. Each shape is projected onto them and scaled to unit mean square. `dose`
    is x in the exposure's own units.
    """
    fine = max(2 * m, 26)
    bins = np.minimum(x * _BINS, _BINS - 1).astype(np.intp)
    counts = np.bincount(bins)
    points = np.bincount(bins, x)[counts > 0] / counts[counts > 0]
    root = np.sqrt(counts[counts > 0] / len(x))
    values = bases.bsplines(points, fine) * root[:, None]
    plain = np.column_stack([np.ones(fine), bases.straight_line(fine)])
    triangle = np.linalg.qr(values @ plain).R
    plain = plain @ np.linalg.inv(triangle * np.sign(triangle.diagonal())[:, None])
    bends = _bends(fine) - plain @ ((values @ plain).T @ values @ _bends(fine))
    measured = values @ bends
    variances, directions = np.linalg.eigh(measured.T @ measured)
    width = min(m - 2, len(points) - 2, int((variances > 1e-12).sum()))
    curves = bends @ directions[:, ::-1][:, :width] / np.sqrt(variances[::-1][:width])
    splines = np.column_stack([plain[:, 1], curves * np.sign(curves[-1])])
    projector = (values @ splines).T @ values
    covariances = projector @ np.array([_process(fine, shape) for shape in SHAPES]) @ projector.T
    dose = x if dose is None else dose
    totals = np.bincount(bins, dose - dose.mean())[counts > 0]
    line = (totals / root) @ values @ splines
    for covariance, shape in zip(covariances, SHAPES, strict=True):
        covariance *= (1 - shape.linear - shape.in_dose) / covariance.trace()
        covariance += shape.in_dose * np.outer(line, line) / (line @ line)
        covariance[0, 0] += shape.linear
    return Basis(splines, covariances, np.eye(width + 1)[0])


@cache
def _bends(fine: int) -> Floats:
    """Splines, other than straight lines, that are orthonormal in their second differences."""
    line = bases.straight_line(fine)
    slopes = np.diff(np.eye(fine), axis=0) / np.diff(line)[:, None]
    differences = np.diff(slopes, axis=0) / np.sqrt(line[2:] - line[:-2])[:, None]
    return np.linalg.pinv(differences).astype(float)


@cache
def _process(fine: int, shape: Shape) -> Floats:
    """The covariance of the B-spline coefficients under a shape's stationary process."""
    grid = np.linspace(0, 1, 4 * fine)
    kernel = np.exp(-(((grid[:, None] - grid) / shape.length) ** 2) / 2)
    fit = np.linalg.pinv(bases.bsplines(grid, fine))
    return fit @ kernel @ fit.T
