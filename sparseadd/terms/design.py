"""The design matrix: covariates, then one run of columns for each term."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.sampling.regression import Penalty
from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats, Integers
from sparseadd.terms import bases, transforms
from sparseadd.terms.kinds import Interaction, MainEffect, Points, Term, overlap_of
from sparseadd.terms.priors import EXEMPT, INTERACTION, MAIN, Prior
from sparseadd.terms.shapes import Basis
from sparseadd.terms.transforms import UnitMap
from sparseadd.terms.variables import Variable

Values = Mapping[str, Floats]
PERCENTILES = np.linspace(0, 1, 21)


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
        return [term.label for term in self.exposure_terms if term.role != "interaction"]

    @property
    def width(self) -> int:
        return self.terms[-1].stop

    def values(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """A checked table's columns as arrays, with each factor as its codes."""
        values = {name: table[name].to_numpy() for name in [*self.numeric, *self.variables]}
        return values | {name: f.codes(table[name]) for name, f in self.factors.items()}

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
        points = Points(self.variables, values)
        width = first + sum(term.width for term in terms)
        out = np.empty((width, len(values[terms[0].names[0]])))
        for term in terms:
            term.fill(points, out[first : first + term.width])
            first += term.width
        return out


def of_covariates(
    table: pd.DataFrame, numeric: Sequence[str], factors: Sequence[str]
) -> AdditiveDesign:
    """A design with no term yet. This is the one place where covariates get their coding."""
    return AdditiveDesign(
        numeric={name: (float(table[name].mean()), float(table[name].std())) for name in numeric},
        factors={name: Factor.learn(table[name]) for name in factors},
        variables={},
        terms=[],
    )


def learn(
    table: pd.DataFrame,
    roles: Mapping[str, str],
    pairs: Iterable[tuple[str, str]],
    numeric: Sequence[str],
    factors: Sequence[str],
    prior: Prior,
    transform: str,
) -> tuple[AdditiveDesign, list[Penalty]]:
    """The design for a checked table, and each term's prior. `roles` covers every variable."""
    design = of_covariates(table, numeric, factors)
    penalties: list[Penalty] = []
    pairs = list(pairs)
    paired = {name for pair in pairs for name in pair}
    mains, margins, sampled, some = {}, {}, {}, some_rows(len(table))
    for name in roles:
        x = table[name].to_numpy()
        ordered = np.sort(x)
        unit = UnitMap.learn(ordered, _transform_for(roles[name], transform, prior), name)
        positions = unit(ordered)
        mains[name] = margins[name] = prior.marginal(positions, prior.m, ordered)
        if name in paired:
            margins[name] = prior.marginal(positions, prior.m_star)
            sampled[name] = bases.evaluate(margins[name].splines, unit(x[some]))
        quantiles = transforms.quantiles(ordered, PERCENTILES)
        distinct = int(np.count_nonzero(np.diff(ordered))) + 1
        splines = mains[name].splines
        center = bases.evaluate(splines, positions[some]).mean(axis=1)
        design.variables[name] = Variable(
            unit, quantiles, distinct, splines, center, margins[name].splines
        )

    def add(names: tuple[str, ...], role: str, basis: Basis, overlap: Floats | None = None) -> None:
        start = design.terms[-1].stop if design.terms else len(design.covariate_labels)
        place = ":".join(names), names, role, start, start + len(basis.line)
        term = MainEffect(*place) if len(names) == 1 else Interaction(*place, overlap)
        design.terms.append(term)
        penalties.append(_penalty(term, basis, prior))

    for name in (name for name, role in roles.items() if role != "covariate"):
        add((name,), roles[name], mains[name])
    for pair in pairs:
        left, right = (margins[name] for name in pair)
        products = np.einsum("sab,scd->sacbd", left.covariances, right.covariances)
        line = np.outer(left.line, right.line).ravel()
        basis = Basis(np.zeros(0), products.reshape(-1, len(line), len(line)), line)
        overlap = overlap_of(*(sampled[name] for name in pair)) if prior.basis == "smooth" else None
        add(pair, "interaction", basis, overlap)
    for name in (name for name, role in roles.items() if role == "covariate"):
        add((name,), "covariate", mains[name])
    if twice := [k for k, n in Counter(term.label for term in design.terms).items() if n > 1]:
        raise ValueError(f"Two terms would both be labelled {twice[0]!r}. Rename that column.")
    return design, penalties


def _transform_for(role: str, transform: str, prior: Prior) -> str:
    # "unit" is a statement about the exposures. An age in years still needs mapping.
    return prior.transform if role == "covariate" and transform == "unit" else transform


def _penalty(term: Term, basis: Basis, prior: Prior) -> Penalty:
    """Exempt terms have a free straight line, or under the paper's prior are free altogether."""
    pool = {"exposure": MAIN, "interaction": INTERACTION}.get(term.role, EXEMPT)
    free = prior.free_columns(len(basis.line)) if pool == EXEMPT else 0
    covariances = basis.covariances[:, free:, free:]
    if free and covariances.size:
        # Without its line the straight shape is empty, so the gentlest curve takes its place.
        covariances = covariances[[1, *range(1, len(covariances))]]
        covariances = covariances / np.trace(covariances, axis1=1, axis2=2)[:, None, None]
    variances, directions = np.linalg.eigh(covariances)
    variances[variances < 1e-6 * variances[:, -1:]] = 0
    return Penalty(
        term.span, free, directions * np.sqrt(variances)[:, None], basis.line[free:], pool
    )
