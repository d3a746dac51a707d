"""From a table to the mixed model of Σ β_j(z) x_j. A plain spline has the intercept alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sparseadd.columns.checks import check_independent, warn_outside
from sparseadd.columns.factors import Factor
from sparseadd.columns.values import select
from sparseadd.penalized.basis import TruncatedPowers
from sparseadd.penalized.mixed import triangle
from sparseadd.storage.records import stored_as
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats

INTERCEPT = "intercept"
# Up to this many rows, one decomposition of them all beats one for each knot interval.
_FEW_ROWS = 1000


@stored_as("spline_design")
@dataclass(frozen=True, eq=False)
class Design:
    """Every term's polynomial columns, then every term's truncated powers.

    `terms` are the intercept, the numeric predictors and the contrasts of the factors. Predictors
    are centred and scaled, or the fit would depend on where their zero happens to lie.
    """

    modifier: str
    basis: TruncatedPowers
    numbers: tuple[str, ...]
    factors: tuple[Factor, ...]
    terms: tuple[str, ...]
    centres: Floats
    scales: Floats
    ranges: Floats
    withheld: tuple[str, ...] = ()  # the predictors whose rare categories a saved fit left out

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        modifier: str,
        basis: TruncatedPowers,
        numbers: Sequence[str],
        factors: Sequence[Factor],
    ) -> Self:
        """The design for checked columns, refusing predictors that cannot be told apart."""
        contrasts = [name for factor in factors for name in factor.contrast_names]
        terms = (INTERCEPT, *numbers, *contrasts)
        if len(set(terms)) < len(terms):
            twice = {term for term in terms if terms.count(term) > 1}
            raise ValueError(f"Two terms would be called {listed(twice)}. Rename that column.")
        values = _values(table, numbers, factors)
        predictors = values[:, 1:]
        if len(terms) > 1:
            together = np.vstack([predictors.T, table[modifier].to_numpy()]).T
            check_independent(together, [*terms[1:], modifier])
        centres = np.concatenate([[0], predictors.mean(axis=0)])
        scales = np.concatenate([[1], predictors.std(axis=0)])
        ranges = np.array([values.min(axis=0), values.max(axis=0)])
        return cls(modifier, basis, tuple(numbers), tuple(factors), terms, centres, scales, ranges)

    @property
    def fixed(self) -> int:
        """The number of unpenalized columns."""
        return len(self.terms) * (self.basis.degree + 1)

    @property
    def term_of(self) -> np.ndarray:
        """For each column, the position of its term."""
        terms = np.arange(len(self.terms))
        widths = (self.basis.degree + 1, len(self.basis.knots))
        return np.concatenate([terms.repeat(width) for width in widths])

    @property
    def penalty_units(self) -> Floats:
        """What turns each term's penalty on the scaled columns into one in the data's units."""
        return (self.scales * self.basis.scale**self.basis.degree) ** 2

    @property
    def predictors(self) -> dict[str, list[int]]:
        """The positions of each predictor's terms. A single contrast goes by its own name."""
        found = {name: [self.terms.index(name)] for name in self.numbers}
        for factor in self.factors:
            names = factor.contrast_names
            label = names[0] if len(names) == 1 else factor.name
            found[label] = [self.terms.index(name) for name in names]
        return found

    def weights(self, table: pd.DataFrame) -> Floats:
        """What multiplies each term's curve in each row of a checked table."""
        return (_values(table, self.numbers, self.factors) - self.centres) / self.scales

    def read(self, new: pd.DataFrame) -> tuple[Floats, Floats]:
        """The modifier and the weights of a user's new rows."""
        labels = [factor.name for factor in self.factors]
        table = select(new, [self.modifier, *self.numbers], labels, missing=None)
        for factor in self.factors:
            column = table[factor.name]
            if factor.name in self.withheld and (factor.codes(column, allow_new=True) < 0).any():
                raise ValueError(
                    f"Column {factor.name!r} has a level other than {listed(factor.levels)}. This "
                    "fit was saved without its rare categories, and cannot predict for them. Fit "
                    "the model again, or save it with rows=True."
                )
        return table[self.modifier].to_numpy(), self.weights(table)

    def warn_beyond(self, z: Floats, weights: Floats | None = None) -> None:
        """Warn once about the rows outside the training range."""
        outside = {self.modifier: (z < self.basis.low) | (z > self.basis.high)}
        if weights is not None:
            low, high = (self.ranges - self.centres) / self.scales
            outside |= dict(zip(self.terms, ((weights < low) | (weights > high)).T, strict=True))
        warn_outside(outside, "The fit continues there as a straight line.")

    def matrix(self, z: Floats, weights: Floats, derivative: int = 0) -> Floats:
        """The design's rows, or their derivatives in z. Past the data, curves are tangent lines."""
        inside = np.clip(z, self.basis.low, self.basis.high)
        rows = self._by_term(self._curve(inside, derivative), weights)
        beyond = np.flatnonzero(inside != z)
        if len(beyond) and derivative == 0:
            slopes = self._by_term(self._curve(inside[beyond], 1), weights[beyond])
            rows[beyond] += (z - inside)[beyond, None] * slopes
        elif derivative > 1:
            rows[beyond] = 0
        return rows

    def root(self, z: Floats, weights: Floats, y: Floats) -> Floats:
        """The triangular factor of [X Z y]."""
        many = len(z) > max(_FEW_ROWS, 2 * (len(self.basis.knots) + 1) * self.fixed)
        rows = self._condense(z, weights, y) if many else np.c_[self.matrix(z, weights), y]
        root = triangle(rows)
        polynomial = root[: self.fixed, : self.fixed]
        lost = np.abs(polynomial.diagonal()) <= 1e-13 * np.linalg.norm(polynomial, axis=0)
        if lost.any():
            terms = dict.fromkeys(self.terms[k] for k in self.term_of[: self.fixed][lost])
            raise ValueError(
                f"The data cannot identify a polynomial in {self.modifier!r} for {listed(terms)}: "
                "it varies in too few rows, or is collinear with other terms times powers of "
                f"{self.modifier!r}. Leave it out or lower the degree."
            )
        return root

    def _condense(self, z: Floats, weights: Floats, y: Floats) -> Floats:
        """A few rows with the same cross-products as [X Z y], which is never formed.

        Between two knots every column is a polynomial. So each interval's rows are reduced in a
        local polynomial basis, which Taylor's formula then maps to the truncated powers.
        """
        basis = self.basis
        terms = len(self.terms)
        interval = np.searchsorted(basis.knots, z).astype(np.min_scalar_type(len(basis.knots)))
        counts = np.bincount(interval)
        groups = np.split(interval.argsort(kind="stable"), counts[counts > 0].cumsum()[:-1])
        # Expanding about the innermost row keeps an outlier's rounding away from the others.
        anchors = np.array([z[g[np.abs(z[g] - basis.centre).argmin()]] for g in groups])
        powers = range(basis.degree + 1)
        taylor = [self._curve(anchors, p) * (basis.scale**p / math.factorial(p)) for p in powers]
        unit = np.tile(np.eye(terms), (len(powers), 1))
        pieces = []
        for rows, anchor, curve in zip(groups, anchors, np.stack(taylor, axis=1), strict=True):
            offsets = (z[rows] - anchor) / basis.scale
            local = np.empty((self.fixed + 1, len(rows)))
            local[:terms] = weights.T.take(rows, axis=1)
            local[-1] = y[rows]
            for start in range(terms, self.fixed, terms):
                local[start : start + terms] = local[start - terms : start] * offsets
            upper = triangle(local.T)
            columns = upper[:, :-1] @ self._by_term(curve.repeat(terms, axis=0), unit)
            pieces.append(np.column_stack([columns, upper[:, -1]]))
        return np.vstack(pieces)

    def _curve(self, z: Floats, derivative: int) -> Floats:
        parts = self.basis.polynomial(z, derivative), self.basis.truncated(z, derivative)
        return np.hstack(parts)

    def _by_term(self, curve: Floats, weights: Floats) -> Floats:
        """One curve's columns times each term's weight, in the design's order."""
        split = self.basis.degree + 1
        parts = curve[:, :split], curve[:, split:]
        return np.hstack([part * weight[:, None] for part in parts for weight in weights.T])


def _values(table: pd.DataFrame, numbers: Sequence[str], factors: Sequence[Factor]) -> Floats:
    columns = [np.ones(len(table)), *(table[name].to_numpy() for name in numbers)]
    contrasts = [factor.contrasts(table[factor.name]).T for factor in factors]
    return np.vstack([*columns, *contrasts]).T
