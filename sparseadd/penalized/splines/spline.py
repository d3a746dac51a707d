"""The penalized regression spline of Altman's section 2."""

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd.penalized.splines.curves import CurveFit, CurveModel, Knots
from sparseadd.storage.records import stored_as

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@stored_as("spline_fit", spread="covariance_root")
@dataclass(frozen=True, eq=False, repr=False)
class SplineFit(CurveFit):
    """A fitted `PenalizedSpline`.

    Attributes
    ----------
    n, dropped
        The numbers of rows used and left out.
    rss
        The residual sum of squares.

    Examples
    --------
    >>> fit = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E").fit()
    >>> round(fit.sigma, 2)
    0.33
    """

    def curve(
        self, at: ArrayLike | None = None, derivative: int = 0, level: float = 0.95
    ) -> pd.DataFrame:
        """The curve or one of its derivatives, with a pointwise Bayesian band.

        Parameters
        ----------
        at
            Values of x. By default, 200 across the training range.
        derivative
            0 for the curve, 1 for its slope, and so on up to the degree.
        level
            The band's probability.

        Examples
        --------
        >>> fit = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E").fit()
        >>> fit.curve().shape
        (200, 3)
        >>> (fit.curve([0.8, 1.0], derivative=1)["mean"] > 0).tolist()
        [True, False]
        """
        return self._along(np.ones(1), at, derivative, level)

    def test(
        self,
        *,
        replicates: int = 999,
        seed: int | None = 0,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Would a constant do, or a polynomial of the spline's degree?

        The arguments and columns are those of `VaryingCoefficientFit.test`. Every comparison
        estimates the smoothing afresh by likelihood, however this fit chose it.

        Examples
        --------
        >>> fit = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E").fit()
        >>> fit.test(replicates=99)["p_value"].tolist()
        [0.01, 0.01]
        """
        questions = {(self.design.modifier, null): [0] for null in ("constant", "polynomial")}
        return self._test(
            questions, replicates=replicates, seed=seed, workers=workers, progress=progress
        )

    def plot(self, derivative: int = 0, level: float = 0.95) -> "Figure":
        """Draw the table of `curve`, over the data if the fit still holds them.

        Examples
        --------
        >>> fit = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E").fit()
        >>> figure = fit.plot()
        """
        from sparseadd.penalized.splines import plots

        table = self.curve(derivative=derivative, level=level)
        return plots.spline(table, self.outcome, derivative, self.rows)


class PenalizedSpline(CurveModel):
    """A smooth curve: a polynomial plus truncated powers whose coefficients are shrunk to zero.

    Parameters
    ----------
    data
        The table.
    outcome, x
        The names of two numeric columns.
    degree
        The degree of the polynomial pieces.
    knots
        How many knots, or where they lie. By default 20, or one for every four rows if fewer.
    placement
        "quantile", for equal quantiles of the distinct values of x, or "equal" spacing.
    missing
        "raise", or "drop" to leave out incomplete rows before placing the knots.

    Examples
    --------
    >>> ethanol = sa.datasets.load("ethanol")
    >>> fit = sa.PenalizedSpline(ethanol, outcome="NOx", x="E").fit()
    >>> cubic = sa.PenalizedSpline(ethanol, "NOx", "E", degree=3, knots=[0.7, 0.9, 1.1]).fit()
    """

    def __init__(
        self,
        data: pd.DataFrame,
        outcome: str,
        x: str,
        *,
        degree: int = 2,
        knots: Knots = None,
        placement: str = "quantile",
        missing: str = "raise",
    ) -> None:
        super().__init__(
            data, outcome, x, "x", degree=degree, knots=knots, placement=placement, missing=missing
        )

    def fit(self, smoothing: str | float = "gml") -> SplineFit:
        """Choose the penalty and fit the curve.

        Parameters
        ----------
        smoothing
            "gml" (restricted maximum likelihood of the mixed model), "gcv", or the penalty itself
            in the data's units, from 0 (least squares on the knots) to infinity (a polynomial).

        Examples
        --------
        >>> model = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E")
        >>> fit = model.fit()
        >>> model.fit("gcv").gcv < fit.gcv
        True
        """
        if not (smoothing in ("gml", "gcv") or (isinstance(smoothing, Real) and smoothing >= 0)):
            raise ValueError(
                f"smoothing must be 'gml', 'gcv' or a penalty of at least 0, not {smoothing!r}."
            )
        return self._fit(SplineFit, smoothing)
