"""Survey designs: who each row stands for, and the variance of a total."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparseadd.columns.names import fold
from sparseadd.columns.values import as_numbers, column_of, yes_or_no
from sparseadd.sampling.regression import sums_by
from sparseadd.support.types import Floats, Integers


@dataclass(frozen=True, eq=False)
class Survey:
    """How the rows were sampled. Pass the whole table, and name a subpopulation in `subset`.

    Variances are those of sampling primary units with replacement within strata. A stratum with
    one unit is centred at the grand mean, which errs on the safe side. Units whose rows are all
    left out still count.

    Parameters
    ----------
    weights
        A column of sampling or inverse-probability weights. Their scale does not matter. A row of
        weight zero is left out, and a negative or missing weight is an error.
    strata, clusters
        Columns of labels. Clusters are numbered within their strata, as in NHANES. Without
        `clusters`, each row is a unit.
    subset
        A true-or-false column, or one such value for each row.

    Examples
    --------
    >>> table = data.assign(w=1 + data["x5"], psu=np.arange(500) % 40)
    >>> survey = sa.Survey(weights="w", clusters="psu")
    >>> sa.SparseAdditive(table, "y", ["x2", "x3"], survey=survey).fit().settings["design_df"]
    39
    """

    weights: str | None = None
    strata: str | None = None
    clusters: str | None = None
    subset: Any = None

    def described(self) -> dict[str, str | None]:
        """The names of its columns, which say nothing about any person."""
        subset = self.subset if isinstance(self.subset, str | None) else "(rows given)"
        return vars(self) | {"subset": subset}

    def design(self, data: pd.DataFrame) -> "SurveyDesign":
        """The design of every row of the table. Those outside the subpopulation weigh nothing."""
        weights = self._inside(data).astype(float)
        if self.weights is not None:
            given = as_numbers(column_of(data, self.weights), self.weights).to_numpy()
            if count := np.count_nonzero((weights > 0) & ~(np.isfinite(given) & (given >= 0))):
                raise ValueError(
                    f"The weights {self.weights!r} are missing or negative in {count} rows. Give "
                    "rows outside the sample a weight of zero, or leave them out with subset."
                )
            weights = np.where(weights > 0, given, 0)
        if not weights.any():
            raise ValueError("No row of the survey's subset has a positive weight.")
        stratum = _codes(data, self.strata, weights > 0, np.zeros(len(data), np.intp))
        cluster = _codes(data, self.clusters, weights > 0, np.arange(len(data)))
        sampled = (stratum >= 0) & (cluster >= 0)
        keys, unit = np.unique((stratum * len(data) + cluster)[sampled], return_inverse=True)
        units = np.zeros(len(data), np.intp)
        units[sampled] = unit
        return SurveyDesign(weights, units, keys // len(data))

    def _inside(self, data: pd.DataFrame) -> NDArray[np.bool_]:
        if self.subset is None:
            return np.ones(len(data), bool)
        named = isinstance(self.subset, str)
        column = column_of(data, self.subset) if named else pd.Series(self.subset)
        if isinstance(self.subset, pd.Series) and isinstance(data, pd.DataFrame):
            column = column if column.index.equals(data.index) else column.reindex(data.index)
        if len(column) != len(data):
            raise ValueError(f"The survey's subset has {len(column)} values for {len(data)} rows.")
        return yes_or_no(column, "The survey's subset")


def _codes(
    data: pd.DataFrame, name: str | None, needed: NDArray[np.bool_], default: Integers
) -> Integers:
    if name is None:
        return default
    rows, labels = pd.factorize(column_of(data, name))
    spellings = pd.Series([fold(label) or None for label in labels] + [None], dtype=object)
    codes = pd.factorize(spellings)[0][rows]
    if count := np.count_nonzero(needed & (codes < 0)):
        raise ValueError(f"The survey's column {name!r} is missing in {count} rows that it uses.")
    return codes


@dataclass(frozen=True)
class SurveyDesign:
    """Each row's weight and primary unit, and each unit's stratum."""

    weights: Floats
    unit: Integers
    stratum: Integers  # of every unit that was sampled, even one with no row left

    def part(self, rows: Any) -> Self:
        """The design of some rows, whose weights get a mean of one."""
        weights = self.weights[rows]
        return replace(self, weights=weights / weights.mean(), unit=self.unit[rows])

    @property
    def degrees_of_freedom(self) -> int:
        """Units less strata, among those that have rows."""
        used = np.unique(self.unit)
        return len(used) - len(np.unique(self.stratum[used]))

    @property
    def lone_units(self) -> int:
        return int((np.bincount(self.stratum) == 1).sum())

    def deviations(self, scores: Floats) -> Floats:
        """From (quantity, row) to D, (quantity, unit), such that DD' is their totals' variance."""
        totals = sums_by(self.unit, scores, size=len(self.stratum))
        size = np.bincount(self.stratum)[self.stratum]
        means = sums_by(self.stratum, totals)[:, self.stratum] / size
        centres = np.where(size > 1, means, totals.mean(axis=1, keepdims=True))
        return (totals - centres) * np.sqrt(size / np.maximum(size - 1, 1))
