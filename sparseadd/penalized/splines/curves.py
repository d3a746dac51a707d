"""What the spline and the varying-coefficient model share: set-up, fitting and evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd.columns.checks import check_varies
from sparseadd.columns.factors import Factor
from sparseadd.columns.names import check_roles, match
from sparseadd.columns.values import holds_labels, select
from sparseadd.penalized import intervals
from sparseadd.penalized.basis import TruncatedPowers
from sparseadd.penalized.mixed import MixedModel, Solution
from sparseadd.penalized.splines.design import Design
from sparseadd.penalized.splines.hypotheses import Questions, compare
from sparseadd.storage.records import private
from sparseadd.storage.saving import Saveable
from sparseadd.support.arguments import check_choice, check_count
from sparseadd.support.types import Floats

Knots = int | Sequence[float] | Floats | None
_MOST_COLUMNS = 2000
_CHUNK_CELLS = 2**17


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(Saveable):
    """A fitted sum of curves in one variable, each multiplied by a predictor."""

    outcome: str
    design: Design
    n: int
    dropped: int
    note: str
    ratios: Floats
    coefficients: Floats
    covariance_root: Floats
    term_edf: Floats
    rss: float
    rows: pd.DataFrame | None = private()
    withheld_edf: float = 0.0  # of the rare categories that a saved fit left out

    def __repr__(self) -> str:
        dropped = f" ({self.dropped} dropped)" if self.dropped else ""
        return (
            f"{type(self).__name__} of {self.outcome} along {self.design.modifier}: {self.n} rows"
            f"{dropped}, {self.edf:.1f} effective degrees of freedom, sigma {self.sigma:.3g}"
        )

    @property
    def knots(self) -> Floats:
        """The knots, in the data's units.

        Examples
        --------
        >>> spline = sa.PenalizedSpline(sa.datasets.load("ethanol"), "NOx", "E").fit()
        >>> len(spline.knots)
        20
        """
        return self.design.basis.knots

    @property
    def edf(self) -> float:
        """The effective degrees of freedom, or the trace of the smoother matrix.

        Examples
        --------
        >>> spline = sa.PenalizedSpline(sa.datasets.load("ethanol"), "NOx", "E").fit()
        >>> round(spline.edf, 1)
        7.6
        """
        return float(self.term_edf.sum()) + self.withheld_edf

    @property
    def sigma(self) -> float:
        """The errors' standard deviation, √(rss / (n − edf)). Under GML it is the REML estimate.

        Examples
        --------
        >>> spline = sa.PenalizedSpline(sa.datasets.load("ethanol"), "NOx", "E").fit()
        >>> round(spline.sigma, 2)
        0.33
        """
        return (self.rss / (self.n - self.edf)) ** 0.5

    @property
    def aic(self) -> float:
        """−2 log likelihood at the fitted curve + 2 (edf + 1), comparable with a linear model's.

        Examples
        --------
        >>> spline = sa.PenalizedSpline(sa.datasets.load("ethanol"), "NOx", "E").fit()
        >>> round(spline.aic)
        61
        """
        return float(self.n * (np.log(2 * np.pi * self.rss / self.n) + 1) + 2 * (self.edf + 1))

    @property
    def gcv(self) -> float:
        """The generalized cross-validation score, n rss / (n − edf)².

        Examples
        --------
        >>> spline = sa.PenalizedSpline(sa.datasets.load("ethanol"), "NOx", "E").fit()
        >>> round(spline.gcv, 2)
        0.12
        """
        return self.n * self.rss / (self.n - self.edf) ** 2

    def summary(self) -> pd.DataFrame:
        """One row for each curve: its basis, effective degrees of freedom and smoothing.

        `penalty` is Altman's f = σ² / σ²_γ, and `jump_sd` is σ_γ, both in the data's units. An
        infinite penalty means a polynomial. Under variable smoothing both are geometric means over
        the knots. A `note` column reports that, and dropped rows or a cut basis.

        Examples
        --------
        >>> fit = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E").fit()
        >>> fit.summary()[["degree", "knots"]].to_numpy().tolist()
        [[2, 20]]
        """
        ratios = self.ratios / self.design.penalty_units
        table = {
            "degree": self.design.basis.degree,
            "knots": len(self.knots),
            "edf": self.term_edf,
            "penalty": np.divide(1, ratios, out=np.full(len(ratios), np.inf), where=ratios > 0),
            "jump_sd": self.sigma * np.sqrt(ratios),
        }
        note = {"note": self.note} if self.note else {}
        terms = self.design.terms if len(self.design.terms) > 1 else [self.design.modifier]
        return pd.DataFrame(table | note, index=pd.Index(terms, name="term"))

    def predict(
        self, new: pd.DataFrame, level: float = 0.95, *, interval: str = "credible"
    ) -> pd.DataFrame:
        """The regression function at each row of `new`, with a pointwise Bayesian interval.

        A "credible" `interval` is for the mean. A "predictive" one is for a new observation, and
        assumes normal errors of one variance.

        Beyond the training range every curve continues along its tangent, with one warning.

        Examples
        --------
        >>> fit = sa.PenalizedSpline(sa.datasets.load("ethanol"), outcome="NOx", x="E").fit()
        >>> fit.predict(pd.DataFrame({"E": [0.9]})).round(1)
           mean  lower  upper
        0   3.8    3.6    3.9
        """
        check_choice("interval", interval, ["credible", "predictive"])
        z, weights = self.design.read(new)
        self.design.warn_beyond(z, weights)
        return self._evaluate(z, weights, 0, level, new.index, predictive=interval == "predictive")

    def _along(
        self, weights: Floats, at: ArrayLike | None, derivative: int, level: float
    ) -> pd.DataFrame:
        """One combination of the curves, by default at 200 points across the training range."""
        name = self.design.modifier
        basis = self.design.basis
        check_count("derivative", derivative, least=0)
        if derivative > basis.degree:
            raise ValueError(
                f"A spline of degree {basis.degree} has no derivative of order {derivative}."
            )
        points = np.linspace(basis.low, basis.high, 200) if at is None else np.ravel(at)
        z = select(pd.DataFrame({name: points}), [name], missing=None)[name].to_numpy()
        self.design.warn_beyond(z)
        every = np.broadcast_to(weights, (len(z), len(weights)))
        return self._evaluate(z, every, derivative, level, pd.Index(z, name=name))

    def _evaluate(
        self,
        z: Floats,
        weights: Floats,
        derivative: int,
        level: float,
        index: pd.Index,
        *,
        predictive: bool = False,
    ) -> pd.DataFrame:
        mean, error = np.empty(len(z)), np.empty(len(z))
        step = max(256, _CHUNK_CELLS // len(self.coefficients))
        for start in range(0, len(z), step):
            chunk = slice(start, start + step)
            rows = self.design.matrix(z[chunk], weights[chunk], derivative)
            parts = rows @ self.covariance_root
            mean[chunk] = rows @ self.coefficients
            error[chunk] = np.sqrt(np.einsum("ij,ij->i", parts, parts))
        se = self.sigma * (np.hypot(error, 1) if predictive else error)
        return intervals.interval(mean, se, self.n - self.edf, level).set_axis(index)

    def _test(self, questions: Questions, **options: Any) -> pd.DataFrame:
        if self.rows is None:
            raise ValueError(
                "Tests need the data, and this fit was saved without them. Fit the model again, "
                "or save it with rows=True."
            )
        return compare(self.design, self.rows, self.outcome, questions, **options)


Fit = TypeVar("Fit", bound=CurveFit)


class CurveModel:
    """Checked columns and their design. `role` is what the user's call names the modifier."""

    def __init__(
        self,
        data: pd.DataFrame,
        outcome: str,
        modifier: str,
        role: str,
        predictors: Sequence[str] = (),
        categorical: Sequence[str] = (),
        *,
        degree: int,
        knots: Knots,
        placement: str,
        missing: str,
    ) -> None:
        check_roles(data, {"outcome": [outcome], role: [modifier], "predictors": predictors})
        coded = [match(name, predictors, "predictor") for name in categorical]
        labels = [name for name in predictors if name in coded or holds_labels(data, name)]
        numbers = [name for name in predictors if name not in labels]
        table = select(data, [outcome, modifier, *numbers], labels, missing=missing)
        # The fit keeps these rows, and must not change when the user's table does.
        table = table.copy()
        self.table = table
        factors = [Factor.learn(table[name]) for name in labels]
        codes = {factor.name: factor.codes(table[factor.name]) for factor in factors}
        check_varies(table.assign(**codes) if codes else table, list(table.columns))
        terms = 1 + len(numbers) + sum(len(factor.levels) - 1 for factor in factors)
        if knots is None:
            knots = max(1, min(20, len(table) // max(4, 2 * terms)))
        z = table[modifier].to_numpy()
        basis = TruncatedPowers.learn(z, degree, knots, placement)
        _check_size(basis, z, modifier, terms)
        self.outcome = outcome
        self.dropped = len(data) - len(table)
        self.design = Design.learn(table, modifier, basis, numbers, factors)
        notes = [f"{self.dropped} incomplete rows dropped"] if self.dropped else []
        asked = len(np.unique(knots)) if np.ndim(knots) else np.asarray(knots)
        if basis.degree < degree or len(basis.knots) < asked:
            notes.append(f"smaller basis: {modifier} has {len(np.unique(z))} distinct values")
        self.note = "; ".join(notes)

    def _root(self, design: Design) -> Floats:
        """The triangular factor of [X Z y], with y standardised."""
        y = self.table[self.outcome].to_numpy()
        z = self.table[design.modifier].to_numpy()
        return design.root(z, design.weights(self.table), (y - y.mean()) / y.std())

    def _package(self, kind: type[Fit], design: Design, ratios: Floats, solution: Solution) -> Fit:
        """The fit in the outcome's own units."""
        y = self.table[self.outcome].to_numpy()
        scale = y.std()
        coefficients = scale * solution.coefficients
        coefficients[0] += y.mean()
        return kind(
            outcome=self.outcome,
            design=design,
            n=len(y),
            dropped=self.dropped,
            note=self.note,
            ratios=ratios,
            coefficients=coefficients,
            covariance_root=solution.covariance_root,
            term_edf=np.bincount(design.term_of, solution.column_edf).astype(float),
            rss=float(solution.rss * scale**2),
            rows=self.table,
        )

    def _fit(self, kind: type[Fit], root: Floats, smoothing: str | float) -> Fit:
        """The fit with one penalty for each curve."""
        design = self.design
        n = len(self.table)
        criterion = smoothing if isinstance(smoothing, str) else "gml"
        model = MixedModel(root, n, design.fixed, len(design.terms), criterion)
        if not model.blocks:
            ratios = np.zeros(len(design.terms))
        elif isinstance(smoothing, str):
            ratios = model.estimate()
        else:
            ratios = 1 / np.maximum(smoothing / design.penalty_units, 1 / model.ceilings)
        solution = model.solve(ratios)
        if n - solution.column_edf.sum() < 0.5:
            raise ValueError(f"smoothing={smoothing!r} interpolates the {n} rows. Raise it.")
        return self._package(kind, design, ratios, solution)


def _check_size(basis: TruncatedPowers, z: Floats, name: str, terms: int) -> None:
    fixed = terms * (basis.degree + 1)
    if len(z) < fixed + 2:
        raise ValueError(
            f"{terms} curve(s) of degree {basis.degree} in {name!r} need at least {fixed + 2} "
            f"rows, and there are {len(z)}."
        )
    count = fixed + terms * len(basis.knots)
    if count > _MOST_COLUMNS:
        raise ValueError(
            f"{terms} curve(s) with {len(basis.knots)} knots in {name!r} make {count} columns, "
            f"past the limit of {_MOST_COLUMNS}. Use fewer knots or predictors."
        )
    distances = np.abs(z[z != basis.centre] - basis.centre)
    # Rows whose powers are this far below the largest row's are lost in its rounding error.
    if (distances < distances.max() * 1e-12 ** (1 / max(basis.degree, 1))).mean() > 0.5:
        raise ValueError(
            f"Column {name!r} has values too far from the rest for an accurate spline of degree "
            f"{basis.degree}. Take its logarithm, check its extremes, or lower the degree."
        )
