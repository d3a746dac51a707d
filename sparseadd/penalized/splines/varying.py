"""The varying-coefficient model of Hastie and Tibshirani, fitted as Altman's mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg

from sparseadd.columns.names import match
from sparseadd.penalized.mixed import triangle
from sparseadd.penalized.splines.curves import CurveFit, CurveModel, Knots
from sparseadd.penalized.splines.design import INTERCEPT
from sparseadd.penalized.splines.hypotheses import NULLS
from sparseadd.penalized.splines.sharing import without_rare
from sparseadd.storage.records import stored_as
from sparseadd.support import parallel
from sparseadd.support.arguments import as_names
from sparseadd.support.messages import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@stored_as("varying_coefficient_fit", spread="covariance_root")
@dataclass(frozen=True, eq=False, repr=False)
class VaryingCoefficientFit(CurveFit):
    """A fitted `VaryingCoefficient` model.

    Unless it is saved with `rows=True`, a saved fit leaves out the label and the curve of every
    category with fewer than five rows. It predicts the other categories as before, and refuses a
    rare one. If the reference is rare, the next common level takes its place. If all of a
    predictor's levels are rare, the saved fit ignores it and predicts their average.

    Attributes
    ----------
    n, dropped
        The numbers of rows used and left out.
    rss
        The residual sum of squares.

    Examples
    --------
    >>> fit = sa.VaryingCoefficient(sa.datasets.load("ethanol"), "NOx", ["C"], "E").fit()
    >>> round(fit.rss, 2)
    2.34
    """

    def coefficient(
        self, term: str, at: ArrayLike | None = None, derivative: int = 0, level: float = 0.95
    ) -> pd.DataFrame:
        """One coefficient along the modifier, with a pointwise Bayesian band.

        Parameters
        ----------
        term
            A row of `summary()`: a predictor, a contrast such as "sex[M]", or "intercept", which
            is the mean outcome where every predictor is zero or at its first level.
        at
            Values of the modifier. By default, 200 across the training range.
        derivative
            0 for the coefficient, 1 for its slope, and so on up to the degree.
        level
            The band's probability.

        Examples
        --------
        >>> fit = sa.VaryingCoefficient(sa.datasets.load("ethanol"), "NOx", ["C"], "E").fit()
        >>> fit.coefficient("C").shape
        (200, 3)
        >>> fit.coefficient("C", at=[0.7, 0.9])["mean"].round(2).tolist()
        [0.11, 0.08]
        """
        design = self.design
        position = self._position(term)
        unit = np.arange(len(design.terms)) == position
        weights = (unit if position else unit - design.centres) / design.scales
        return self._along(weights, at, derivative, level)

    def test(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        replicates: int = 999,
        seed: int | None = 0,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Could each coefficient be zero, a constant, or a polynomial of the spline's degree?

        Each null is compared with the full model, the other coefficients staying free.

        Parameters
        ----------
        terms
            By default every predictor. A factor of three or more levels is tested as a whole,
            unless you name a contrast. "intercept" tests the curve at the predictors' means.
        replicates
            The number of wild bootstrap samples for each null. 0 leaves out `p_value`.
        seed, workers, progress
            The random seed, the number of cores (by default all), and whether to show a bar.

        Returns
        -------
        pandas.DataFrame
            Indexed by term and null. `lr` is the mixed models' likelihood-ratio statistic, and
            `p_value` its bootstrap p-value. `delta_aic` is the null's AIC minus the full model's,
            so a positive value speaks against the null. Both use the restricted likelihood for
            "polynomial", which keeps the fixed effects. `f`, `f_df` and `f_p_value` are the
            approximate F-test on the effective degrees of freedom gained. It is there for
            comparison, rejects too often, and is missing when none are gained.

        Examples
        --------
        >>> fit = sa.VaryingCoefficient(sa.datasets.load("ethanol"), "NOx", ["C"], "E").fit()
        >>> fit.test(replicates=39).loc["C", "p_value"].to_dict()["constant"]
        0.025
        """
        predictors = self.design.predictors
        known = {term: [k] for k, term in enumerate(self.design.terms)} | predictors
        names = [match(name, list(known), "term") for name in as_names(terms) or predictors]
        questions = {(name, null): known[name] for name in names for null in NULLS}
        # An intercept of zero would depend on the predictors' means, and answer no question.
        questions.pop((INTERCEPT, "zero"), None)
        return self._test(
            questions, replicates=replicates, seed=seed, workers=workers, progress=progress
        )

    def plot(self, terms: str | Sequence[str] | None = None, level: float = 0.95) -> "Figure":
        """Draw the table of `coefficient` for each of `terms`, by default all of them.

        Examples
        --------
        >>> fit = sa.VaryingCoefficient(sa.datasets.load("ethanol"), "NOx", ["C"], "E").fit()
        >>> figure = fit.plot()
        """
        from sparseadd.penalized.splines import plots

        names = [self.design.terms[self._position(t)] for t in as_names(terms) or self.design.terms]
        tables = {name: self.coefficient(name, level=level) for name in names}
        return plots.coefficients(tables, self.outcome)

    def _shareable(self) -> Self:
        design, mixing = without_rare(self.design, self.n)
        if design.terms == self.design.terms:
            return self
        widths = (design.basis.degree + 1, len(self.knots))
        change = linalg.block_diag(*(np.kron(mixing, np.eye(width)) for width in widths))
        kept = [self.design.terms.index(term) for term in design.terms]
        note = f"saved without the rare categories of {listed(design.withheld)}"
        return replace(
            self,
            design=design,
            note="; ".join(filter(None, [self.note, note])),
            ratios=self.ratios[kept],
            coefficients=change @ self.coefficients,
            covariance_root=triangle((change @ self.covariance_root).T).T,
            term_edf=self.term_edf[kept],
            withheld_edf=self.edf - float(self.term_edf[kept].sum()),
        )

    def _position(self, term: str) -> int:
        return self.design.terms.index(match(term, self.design.terms, "term"))


class VaryingCoefficient(CurveModel):
    """A linear regression whose intercept and slopes are smooth curves in a modifier.

    Each curve is a penalized spline with its own variance component. The penalties apply with
    the predictors centred, so a change of a predictor's origin or unit does not change the fit.

    Parameters
    ----------
    data
        The table.
    outcome
        The name of a numeric column.
    predictors
        The columns whose coefficients vary. Text and categorical columns become contrasts.
    modifier
        The numeric column along which they vary.
    categorical
        Predictors whose numbers are codes.
    degree, knots, placement, missing
        As for `PenalizedSpline`. The default leaves at least two rows for each knot of each curve.

    Examples
    --------
    >>> ethanol = sa.datasets.load("ethanol")
    >>> model = sa.VaryingCoefficient(ethanol, outcome="NOx", predictors=["C"], modifier="E")
    >>> model.fit().summary().index.tolist()
    ['intercept', 'C']
    """

    def __init__(
        self,
        data: pd.DataFrame,
        outcome: str,
        predictors: str | Sequence[str],
        modifier: str,
        *,
        categorical: str | Sequence[str] = (),
        degree: int = 2,
        knots: Knots = None,
        placement: str = "quantile",
        missing: str = "raise",
    ) -> None:
        names = as_names(predictors)
        if not names:
            raise ValueError("predictors is empty. For one curve alone, use sa.PenalizedSpline.")
        super().__init__(
            data,
            outcome,
            modifier,
            "modifier",
            names,
            as_names(categorical),
            degree=degree,
            knots=knots,
            placement=placement,
            missing=missing,
        )

    @parallel.on_one_blas_thread
    def fit(self) -> VaryingCoefficientFit:
        """Choose every curve's penalty by GML (restricted maximum likelihood), and fit.

        Examples
        --------
        >>> fit = sa.VaryingCoefficient(sa.datasets.load("ethanol"), "NOx", ["C"], "E").fit()
        >>> round(fit.sigma, 2)
        0.18
        """
        return self._fit(VaryingCoefficientFit, self._root(self.design), "gml")
