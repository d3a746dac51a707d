"""The truncated power basis: a polynomial, and one jump in its top derivative at each knot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sparseadd.storage.records import stored_as
from sparseadd.support.arguments import check_choice, check_count
from sparseadd.support.types import Floats


@stored_as("truncated_powers")
@dataclass(frozen=True, eq=False)
class TruncatedPowers:
    """The columns T and Z of a penalized spline, evaluated on (x − centre) / scale.

    `knots`, `low` and `high` (the training range) and all derivatives are in the units of x.
    """

    degree: int
    knots: Floats
    centre: float
    scale: float
    low: float
    high: float

    @classmethod
    def learn(
        cls,
        x: ArrayLike,
        degree: int = 2,
        knots: int | Sequence[float] | Floats = 20,
        placement: str = "quantile",
    ) -> Self:
        """The basis for `x`, which must vary. `knots` is a count or the knots themselves.

        Quantiles are those of the distinct values, so ties never merge knots. Too few distinct
        values lower the degree and the number of knots to what they can support.
        """
        check_count("degree", degree, least=0)
        check_choice("placement", placement, ["quantile", "equal"])
        distinct = np.unique(np.asarray(x, dtype=float))
        low, high = float(distinct[0]), float(distinct[-1])
        degree = min(int(degree), len(distinct) - 1)
        spare = len(distinct) - degree - 1
        if np.ndim(knots):
            places = np.unique(np.asarray(knots, dtype=float))
            if not ((places > low) & (places < high)).all():
                raise ValueError(
                    f"knots must lie strictly inside the range of the data, {low:g} to {high:g}."
                )
        else:
            check_count("knots", knots, least=0)
            count = int(np.asarray(knots))
            if placement == "quantile":
                places = np.quantile(distinct, np.linspace(0, 1, min(count, spare) + 2)[1:-1])
            else:
                places = np.linspace(low, high, count + 2)[1:-1]
        centre, scale = float(np.median(distinct)), float(distinct.std())
        return cls(degree, places if spare else places[:0], centre, scale, low, high)

    def grid(self, count: int) -> Floats:
        """Points across the training range, equally many between each pair of knots."""
        places = np.concatenate([[self.low], self.knots, [self.high]])
        return np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(places)), places)

    def polynomial(self, x: ArrayLike, derivative: int = 0) -> Floats:
        """The monomials of degree 0 to `degree`, along a new last axis."""
        powers = np.arange(self.degree + 1)
        factors = np.array([math.perm(power, derivative) for power in powers], dtype=float)
        monomials = self._scaled(x)[..., None] ** np.maximum(powers - derivative, 0)
        return monomials * (factors / self.scale**derivative)

    def truncated(self, x: ArrayLike, derivative: int = 0) -> Floats:
        """The powers (x − knot)₊, one for each knot, along a new last axis."""
        past = self._scaled(x)[..., None] - self._scaled(self.knots)
        power = self.degree - derivative
        columns = np.maximum(past, 0) ** power if power > 0 else (past > 0).astype(float)
        if derivative:
            columns *= math.perm(self.degree, derivative) / self.scale**derivative
        return columns

    def _scaled(self, x: ArrayLike) -> Floats:
        return (np.asarray(x, dtype=float) - self.centre) / self.scale
