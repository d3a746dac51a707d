"""The joint model of the exposures and covariates, from which their gaps are proposed.

Numeric columns, logged where that suits them, and the indicators of categories are taken as jointly
normal. A number is then normal given the rest, and a category follows linear discriminant analysis.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.linalg
from scipy.special import log_ndtr, ndtri, ndtri_exp

from sparseadd.columns.factors import Factor
from sparseadd.support.types import Floats, Integers
from sparseadd.terms.learning import levels_of
from sparseadd.terms.transforms import FEW_VALUES

MOST_COLUMNS = 300


@dataclass(frozen=True)
class Number:
    """A numeric column on the standardised scale where it is near normal."""

    place: slice  # among the normal variables
    unknown: Integers  # the rows to draw
    upper: Floats  # their bounds on that scale
    floored: Integers  # rows at the lowest heap, which the normal variable lies anywhere below
    shift: float | None  # added before taking logarithms; None takes none
    mean: float
    sd: float
    low: float
    high: float

    @classmethod
    def learn(cls, place: int, x: Floats, limits: Floats) -> Self:
        unknown = np.flatnonzero(np.isnan(x) | np.isfinite(limits))
        seen = x[np.isfinite(x)]
        heap = (seen == seen.min()).mean() > (0.02 if seen.min() == 0 else 0.5)
        heap &= seen.min() == 0 or np.isnan(limits).all()
        detected = np.delete(x, unknown)
        shift = _shift(np.sort(detected[detected > seen.min()] if heap else detected), seen)
        scaled = seen if shift is None else np.log(seen + shift)
        # A missing value stays within the range seen, and one below a limit need only be possible.
        low = seen.min() if np.isnan(limits).all() else (0.0 if seen.min() >= 0 else -np.inf)
        floored = np.flatnonzero((x == seen.min()) & heap & bool(len(unknown)))
        fields = floored, shift, scaled.mean(), scaled.std(), low, seen.max()
        plain = cls(slice(place, place + 1), unknown, np.zeros(0), *fields)
        upper = np.nan_to_num(plain.normal(limits[unknown]), nan=np.inf)
        return cls(plain.place, unknown, upper, *fields)

    def normal(self, values: Floats) -> Floats:
        scaled = values if self.shift is None else np.log(values + self.shift)
        return (scaled - self.mean) / self.sd

    def values(self, normal: Floats) -> Floats:
        scaled = self.mean + self.sd * normal[0]
        values = scaled if self.shift is None else np.exp(scaled) - self.shift
        return values.clip(self.low, self.high)


@dataclass(frozen=True)
class Category:
    """A column of labels, or a numeric one with gaps and only a few values."""

    place: slice
    unknown: Integers
    levels: np.ndarray  # the value of each: its code, or its number
    coding: Floats  # (levels − 1, levels) standardised indicators

    def values(self, normal: Floats) -> np.ndarray:
        return self.levels[
            (self.coding.T @ normal - (self.coding**2).sum(0)[:, None] / 2).argmax(0)
        ]


def _shift(detected: Floats, seen: Floats) -> float | None:
    """What to add before logging, or None if the plain values make a straighter normal plot."""
    if seen.min() < 0 or len(np.unique(detected)) < 3:
        return None
    shift = 0.0 if seen.min() > 0 else float(np.median(seen[seen > 0]) / 4)
    scores = ndtri((np.arange(len(seen) - len(detected), len(seen)) + 0.5) / len(seen))
    plain, logged = (np.corrcoef(scores, x)[0, 1] for x in (detected, np.log(detected + shift)))
    # Only the top of a censored column shows, and concentrations are log-normal as a rule.
    return shift if logged > plain - 0.01 * (len(detected) < len(seen)) else None


def _hides_a_column(labels: pd.Series, gaps: pd.DataFrame) -> bool:
    """Whether some number was never measured in a whole category, such as a survey's cycle.

    Its mean there could be anything, so such a column of labels takes no part in the model.
    """
    if labels.hasnans:
        return False
    categories = gaps.groupby(labels.to_numpy(), sort=False)
    return bool(categories.all()[categories.size() >= 20].any(axis=None))


class ExposureModel:
    """The current completion of a table, and a draw of the joint normal's parameters."""

    def __init__(
        self,
        table: pd.DataFrame,
        numbers: Sequence[str],
        labels: Sequence[str],
        limits: Mapping[str, Floats],
        weights: Floats | None,
        rng: np.random.Generator,
    ) -> None:
        self.weights = np.ones(len(table)) if weights is None else weights
        self.factors: dict[str, Factor] = {name: levels_of(table[name]) for name in labels}
        self.values: dict[str, np.ndarray] = {}
        self.columns: dict[str, Number | Category] = {}
        parts: list[Floats] = []
        gaps = table[list(numbers)].isna()
        for name in [*numbers, *labels]:
            bounds = limits.get(name, np.full(len(table), np.nan))
            normal = self._add(name, table[name], bounds, sum(map(len, parts)), rng)
            if name not in labels or not _hides_a_column(table[name], gaps):
                parts.append(normal)
        self.normal = np.vstack(parts)
        if len(self.normal) > 2 * MOST_COLUMNS:
            raise ValueError(
                f"Imputation takes up to {2 * MOST_COLUMNS} exposures, covariates and categories, "
                f"not {len(self.normal)}."
            )
        self.incomplete = [name for name, column in self.columns.items() if len(column.unknown)]
        self.draw_parameters(rng)

    def _add(
        self, name: str, column: pd.Series, limits: Floats, place: int, rng: np.random.Generator
    ) -> Floats:
        """Take in a column with its gaps filled at random, and return its normal variables."""
        gaps = column.isna().to_numpy()
        seen = column[~gaps].to_numpy()
        seen = self.factors[name].codes(column[~gaps]) if name in self.factors else seen
        values = self.values[name] = np.empty(len(column), seen.dtype)
        values[~gaps], values[gaps] = seen, rng.choice(seen, gaps.sum())
        few = gaps.any() and np.isnan(limits).all() and len(np.unique(seen)) <= FEW_VALUES
        if name not in self.factors and not few:
            number = self.columns[name] = Number.learn(place, column.to_numpy(), limits)
            return number.normal(values.astype(float))[None]
        levels, codes = np.unique(values, return_inverse=True)
        shares = np.bincount(codes)[1:, None] / len(codes)
        coding = (np.eye(len(levels))[1:] - shares) / np.sqrt(shares * (1 - shares))
        span = slice(place, place + len(coding))
        self.columns[name] = Category(span, np.flatnonzero(gaps), levels, coding)
        return coding[:, codes]

    def fork(self) -> Self:
        """A copy that can go its own way. Complete columns are shared."""
        twin = copy(self)
        twin.normal = self.normal.copy()
        twin.values = self.snapshot()
        return twin

    def snapshot(self) -> dict[str, np.ndarray]:
        """The values as they now are."""
        return self.values | {name: self.values[name].copy() for name in self.incomplete}

    def completed(
        self, table: pd.DataFrame, snapshot: Mapping[str, np.ndarray] | None = None
    ) -> pd.DataFrame:
        """The table with a snapshot's values in its gaps, or else the current ones."""
        table = table.copy(deep=False)
        for name in self.incomplete:
            values = (snapshot or self.values)[name].copy()
            levels = pd.Index(self.factors[name].levels) if name in self.factors else None
            table[name] = values if levels is None else pd.Categorical.from_codes(values, levels)
        return table

    def draw_parameters(self, rng: np.random.Generator) -> None:
        """The mean and precision given the completed table, under a weak Wishart prior."""
        count, rows = self.normal.shape
        mean = self.normal @ self.weights / rows
        centred = (self.normal - mean[:, None]) * np.sqrt(self.weights)
        # The prior is worth a few rows of independent columns.
        root = np.linalg.cholesky(centred @ centred.T + (1 + count / 10) * np.eye(count))
        bartlett = np.tril(rng.standard_normal((count, count)), -1)
        bartlett[np.diag_indices(count)] = np.sqrt(rng.chisquare(rows + count - np.arange(count)))
        factor = scipy.linalg.solve_triangular(root.T, bartlett)
        self.precision = factor @ factor.T
        self.covariance = np.linalg.inv(self.precision)
        self.mean = mean + self.covariance @ factor @ rng.standard_normal(count) / np.sqrt(rows)

    def propose(self, name: str, some: Integers, rng: np.random.Generator) -> Floats:
        """Normal variables for `some` of a column's unknown rows, given all the other columns."""
        column = self.columns[name]
        rows = column.unknown[some]
        if isinstance(column, Number):
            return self._below(column, rows, column.upper[some], rng)
        # p(level | rest) ∝ p(level) p(rest | level), which is the joint over the indicators' own.
        place, coding = column.place, column.coding - self.mean[column.place, None]
        own = self.precision[place, place] - np.linalg.inv(self.covariance[place, place])
        codes = np.searchsorted(column.levels, self.values[name])
        shares = rng.dirichlet(np.bincount(codes, self.weights, len(column.levels)) + 0.5)
        scores = np.log(shares) - (coding * (own @ coding)).sum(axis=0) / 2
        scores = scores[:, None] - coding.T @ self._from_others(place, rows)
        return column.coding[:, (scores + rng.gumbel(size=scores.shape)).argmax(axis=0)]

    def adopt(self, name: str, rows: Integers, normal: Floats) -> None:
        column = self.columns[name]
        self.normal[column.place, rows] = normal
        self.values[name][rows] = column.values(normal)

    def draw_floored(self, name: str, rng: np.random.Generator) -> None:
        """The normal variables behind a heap, which the outcome cannot tell apart."""
        column = self.columns[name]
        if isinstance(column, Number) and len(rows := column.floored):
            bound = column.normal(np.full(len(rows), column.low))
            self.normal[column.place, rows] = self._below(column, rows, bound, rng)

    def sweep(self, rng: np.random.Generator) -> None:
        """Draw every gap and the parameters once, with no regard to the outcome."""
        for name in self.incomplete:
            rows = self.columns[name].unknown
            self.adopt(name, rows, self.propose(name, np.arange(len(rows)), rng))
            self.draw_floored(name, rng)
        self.draw_parameters(rng)

    def _from_others(self, place: slice, rows: Integers) -> Floats:
        precision = self.precision[place].copy()
        precision[:, place] = 0
        return precision @ self.normal[:, rows] - (precision @ self.mean)[:, None]

    def _below(
        self, column: Number, rows: Integers, upper: Floats, rng: np.random.Generator
    ) -> Floats:
        """Draws of the conditional normal, truncated above."""
        variance = 1 / self.precision[column.place, column.place]
        mean = self.mean[column.place] - variance * self._from_others(column.place, rows)
        log_mass = log_ndtr((upper - mean) / np.sqrt(variance))
        return mean + np.sqrt(variance) * ndtri_exp(log_mass - rng.standard_exponential(len(rows)))
