"""The columns that terms are built on: numbers with a spline basis, and categories."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats
from sparseadd.terms import bases
from sparseadd.terms.shapes import Basis
from sparseadd.terms.transforms import UnitMap

PERCENTILES = np.linspace(0, 1, 21)


@stored_as("variable")
@dataclass(frozen=True)
class Variable:
    """An exposure or a smooth covariate: its map to the unit interval, and its splines there."""

    unit: UnitMap
    quantiles: Floats  # at PERCENTILES
    distinct: int
    splines: Floats  # for its main effect
    center: Floats  # their means over the data
    margin: Floats  # for its side of an interaction
    untied: float | None = None  # if most values are tied or censored, the median of the others

    def columns(self, values: Floats, out: Floats) -> None:
        bases.evaluate(self.splines, self.unit(values), out)

    def margin_columns(self, values: Floats) -> Floats:
        return bases.evaluate(self.margin, self.unit(values))

    @property
    def compared(self) -> Floats:
        """The two values of a typical contrast: the quartiles, unless they are equal."""
        low, high = self.quantiles[[5, 15]]
        if self.untied is not None:
            low, high = self.quantiles[10], self.untied
        elif low == high and (others := self.quantiles[self.quantiles != low]).size:
            high = np.quantile(others, 0.5, method="lower")
        return np.sort([low, high])


@stored_as("categories")
@dataclass(frozen=True)
class Categories:
    """A categorical exposure or modifier. Its values are the codes of its levels."""

    factor: Factor
    coding: Floats  # (levels − 1, levels) contrasts that are orthonormal over the data

    @classmethod
    def learn(cls, factor: Factor, column: pd.Series) -> Self:
        shares = np.bincount(factor.codes(column)) / len(column)
        centred = np.eye(len(shares))[1:] - shares[1:, None]
        root = np.linalg.cholesky((centred * shares) @ centred.T)
        return cls(factor, np.linalg.solve(root, centred).astype(float))

    def columns(self, values: np.ndarray, out: Floats) -> None:
        out[:] = self.margin_columns(values)

    def margin_columns(self, values: np.ndarray) -> Floats:
        return self.coding[:, values.astype(np.intp)]

    def basis(self, shapes: int) -> Basis:
        """No level is special, so every shape spreads the variance evenly over the contrasts."""
        identity = np.eye(len(self.coding))
        return Basis(self.coding, np.tile(identity / len(identity), (shapes, 1, 1)), identity[0])
