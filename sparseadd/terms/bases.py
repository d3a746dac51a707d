"""Clamped cubic B-splines on equally spaced knots, and the integrate-to-zero constraints."""

from functools import cache

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from sparseadd.support.compiling import entry_point
from sparseadd.support.types import Floats

ORDER = 4


def knots(m: int) -> Floats:
    """The knots of m basis functions on the unit interval, with each end repeated four times."""
    return np.pad(np.linspace(0, 1, m - ORDER + 2), ORDER - 1, mode="edge")


def bsplines(x: ArrayLike, m: int) -> Floats:
    """B_1, ..., B_m at points of the unit interval, as (points, m)."""
    return evaluate(np.eye(m), np.asarray(x, dtype=float)).T


def integrals(m: int) -> Floats:
    """The D_r of equation (12): each basis function's integral."""
    return (knots(m)[ORDER:] - knots(m)[:-ORDER]) / ORDER


@cache
def null_space(m: int) -> Floats:
    """An orthonormal basis N, (m, m − 1), of the coefficients whose curve integrates to zero.

    β = Nθ meets (12) for every θ, and β = (N ⊗ N)θ meets (13) and (14).
    """
    return scipy.linalg.null_space(integrals(m)[None])


@cache
def straight_line(m: int) -> Floats:
    """The coefficients of the function x."""
    return np.convolve(knots(m)[1:-1], np.ones(ORDER - 1) / (ORDER - 1), mode="valid")


def evaluate(coefficients: Floats, x: Floats, out: Floats | None = None) -> Floats:
    """The splines whose coefficients are the columns given, at points x, as (splines, points)."""
    out = np.empty((coefficients.shape[1], len(x))) if out is None else out
    _horner(np.ascontiguousarray(_pieces(len(coefficients)) @ coefficients), np.array(x), out)
    return out


@cache
def _pieces(m: int) -> Floats:
    """Each basis function as a cubic on each knot interval, with axes (interval, power, m)."""
    intervals, spline = m - ORDER + 1, BSpline(knots(m), np.eye(m), ORDER - 1)
    left = knots(m)[ORDER - 1 : m]
    factors = [1, intervals, 2 * intervals**2, 6 * intervals**3]
    return np.stack([spline(left, nu=k) / factors[k] for k in range(ORDER)], axis=1)


# SciPy's BSpline gives the same values, but ten times more slowly and holding the GIL.
@entry_point
def _horner(pieces: Floats, x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        k = max(min(int(x[i] * len(pieces)), len(pieces) - 1), 0)
        t = x[i] * len(pieces) - k
        for c in range(len(out)):
            out[c, i] = (
                (pieces[k, 3, c] * t + pieces[k, 2, c]) * t + pieces[k, 1, c]
            ) * t + pieces[k, 0, c]
