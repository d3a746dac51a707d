"""The design matrix: covariates, then one run of columns for each term."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats, Integers
from sparseadd.terms.kinds import Points, Term
from sparseadd.terms.variables import Categories, Variable

Values = Mapping[str, Floats]
# An effect of fewer rows than this would describe single people.
FEWEST_ROWS = 5


def some_rows(count: int) -> slice:
    """Up to 20,000 evenly spaced rows: enough for a mean or a correlation."""
    return slice(None, None, -(-count // 20_000))


@stored_as("additive_design")
@dataclass(frozen=True)
class AdditiveDesign:
    """All that turns a table into columns. It holds quantiles and knots, but no row of the data."""

    numeric: dict[str, tuple[float, float]]  # each linear covariate's mean and standard deviation
    factors: dict[str, Factor]
    variables: dict[str, Variable]
    terms: list[Term]
    categories: dict[str, Categories] = field(default_factory=dict)  # exposures, and the modifier
    by: str | None = None  # the modifier
    # Covariates whose rare categories a saved fit left out. Any unknown one is the reference.
    withheld: list[str] = field(default_factory=list)

    @cached_property
    def covariate_labels(self) -> list[str]:
        """The labels of the columns before the first term."""
        levels = [name for factor in self.factors.values() for name in factor.contrast_names]
        return ["intercept", *self.numeric, *levels]

    @cached_property
    def exposure_terms(self) -> list[Term]:
        """The terms that selection is about: all but the smooth covariates, which come last."""
        return [term for term in self.terms if term.role != "covariate"]

    @cached_property
    def exposures(self) -> list[str]:
        return [term.label for term in self.exposure_terms if len(term.names) == 1]

    @property
    def labelled(self) -> dict[str, Factor]:
        """Every column of labels: covariates and exposures."""
        return self.factors | {name: found.factor for name, found in self.categories.items()}

    @cached_property
    def _terms_by_name(self) -> dict[str, list[Term]]:
        found: dict[str, list[Term]] = {}
        for term in self.terms:
            for name in term.names:
                found.setdefault(name, []).append(term)
        return found

    def terms_in(self, names: Iterable[str]) -> list[Term]:
        """The terms that involve any of these columns, in the design's order."""
        found = {t.start: t for name in names for t in self._terms_by_name.get(name, [])}
        return [found[start] for start in sorted(found)]

    @property
    def width(self) -> int:
        return self.terms[-1].stop

    def values(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """A checked table's columns as arrays, with each factor as its codes."""
        values = {name: table[name].to_numpy() for name in [*self.numeric, *self.variables]}
        for name, factor in self.labelled.items():
            values[name] = factor.codes(table[name], allow_new=name in self.withheld).clip(0)
        return values

    def matrix(self, values: Values, rows: slice | Integers = slice(None)) -> Floats:
        """The design at some of the rows of `values`, as (columns, rows)."""
        part = {name: column[rows] for name, column in values.items()}
        out = self.term_columns(part, self.terms, first=len(self.covariate_labels))
        out[: len(self.covariate_labels)] = self.covariate_columns(part)
        return out

    def covariate_columns(self, values: Values) -> Floats:
        """The intercept, the standardised covariates and the indicators, as (columns, rows)."""
        parts = [np.ones(len(next(iter(values.values()))))]
        parts += [(values[name] - mean) / sd for name, (mean, sd) in self.numeric.items()]
        for name, factor in self.factors.items():
            parts += list(values[name] == np.arange(1, len(factor.levels))[:, None])
        return np.array(parts)

    def covariate_gram(self, table: pd.DataFrame) -> Floats:
        """The products of the centred covariate columns, without holding them all at once."""
        values, width = self.values(table), len(self.covariate_labels)
        gram, size = np.zeros((width, width)), 2_000_000 // width
        for first in range(0, len(table) if values else 0, size):
            part = self.covariate_columns({k: v[first : first + size] for k, v in values.items()})
            gram += part @ part.T
        return gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / len(table)

    def term_columns(self, values: Values, terms: Sequence[Term], first: int = 0) -> Floats:
        """The columns of some terms, one run after another, with room for `first` before them."""
        points = Points(ChainMap(self.variables, self.categories), values)  # type: ignore[arg-type]
        width = first + sum(term.width for term in terms)
        out = np.empty((width, len(values[terms[0].names[-1]])))
        for term in terms:
            term.fill(points, out[first : first + term.width])
            first += term.width
        return out
