"""The penalized regression spline of Altman's section 2."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd.penalized.basis import TruncatedPowers
from sparseadd.penalized.mixed import MixedModel
from sparseadd.penalized.splines.adaptive import fit_adaptive
from sparseadd.penalized.splines.curves import CurveFit, CurveModel, Knots
from sparseadd.storage.records import stored_as
from sparseadd.support import parallel
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CRITERIA = ("auto", "gml", "gcv", "adaptive")
ADAPTIVE_KNOTS = range(4, 101)
# A penalty that varies can use many knots at a peak without following the noise elsewhere.
REFINED_KNOTS = 60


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

    knot_ratios: Floats | None = None  # under variable smoothing

    def penalties(self) -> pd.Series:
        """The penalty on the jump at each knot, in the data's units.

        Examples
        --------
        >>> model = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E")
        >>> [model.fit(smoothing).penalties().nunique() for smoothing in ("gml", "adaptive")]
        [1, 22]
        """
        knots = pd.Index(self.knots, name=self.design.modifier)
        if self.knot_ratios is None:
            return pd.Series(self.summary()["penalty"].item(), knots, name="penalty")
        return pd.Series(self.design.penalty_units / self.knot_ratios, knots, name="penalty")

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
        estimates one penalty afresh by likelihood, however this fit chose its smoothing.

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
        self._refined = knots is None
        self._placement = placement

    @parallel.on_one_blas_thread
    def fit(self, smoothing: str | float = "auto") -> SplineFit:
        """Choose the penalty and fit the curve.

        Parameters
        ----------
        smoothing
            "gml" chooses one penalty by restricted maximum likelihood, and "gcv" by generalized
            cross-validation. A number is the penalty itself in the data's units, from 0 (least
            squares on the knots) to infinity (a polynomial). "adaptive" lets the penalty vary from
            knot to knot, which keeps a narrow peak. It needs 4 to 100 knots, and by default takes
            60, or one for every four rows if fewer. "auto" is "gml", unless an approximate
            Bayes factor favours "adaptive". The summary's note then says so.

        Examples
        --------
        >>> model = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E")
        >>> fit = model.fit()
        >>> model.fit("gcv").gcv < fit.gcv
        True
        """
        if not (smoothing in CRITERIA or (isinstance(smoothing, Real) and smoothing >= 0)):
            raise ValueError(
                f"smoothing must be {listed(CRITERIA)} or a penalty of at least 0, "
                f"not {smoothing!r}."
            )
        count = len(self.design.basis.knots)
        if smoothing == "adaptive":
            if count not in ADAPTIVE_KNOTS:
                raise ValueError(f"smoothing='adaptive' needs 4 to 100 knots, not {count}.")
            return self._adaptive()
        root = self._root(self.design)
        fit = self._fit(SplineFit, root, "gml" if smoothing == "auto" else smoothing)
        if smoothing == "auto" and count in ADAPTIVE_KNOTS and self._smoothness_varies(fit, root):
            return self._adaptive()
        return fit

    def _smoothness_varies(self, constant: SplineFit, root: Floats) -> bool:
        """Whether the Bayes factor favours variable smoothing over the GML fit."""
        design = self.design
        adaptive = fit_adaptive(root, constant.n, design.fixed)
        model = MixedModel(root, constant.n, design.fixed, 1, "gml")
        gain = model.deviance(constant.ratios) - adaptive.deviance
        if gain <= adaptive.complexity:
            return False
        # A noisy stretch or an outlier would pass for detail. So the gain is measured against the
        # noise where the two curves differ, as a sandwich variance would measure it.
        varying = self._package(SplineFit, design, constant.ratios, adaptive.solution)
        fitted = varying.predict(self.table)["mean"].to_numpy()
        change = fitted - constant.predict(self.table)["mean"].to_numpy()
        squares = (self.table[self.outcome].to_numpy() - fitted) ** 2
        local_noise = np.average(squares, weights=change**2)
        return bool(gain * squares.mean() > adaptive.complexity * local_noise)

    def _adaptive(self) -> SplineFit:
        design = self.design
        n = len(self.table)
        if self._refined:
            x = self.table[design.modifier]
            knots = min(REFINED_KNOTS, n // 4)
            basis = TruncatedPowers.learn(x, design.basis.degree, knots, self._placement)
            design = replace(design, basis=basis)
        adaptive = fit_adaptive(self._root(design), n, design.fixed)
        typical = np.exp(np.log(adaptive.ratios).mean(keepdims=True))
        fit = self._package(SplineFit, design, typical, adaptive.solution)
        note = "; ".join(filter(None, [self.note, f"the penalty varies along {design.modifier}"]))
        return replace(fit, knot_ratios=adaptive.ratios, note=note)
