"""Learn a design from a table: the coding of its covariates, and each term's basis and prior."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.sampling.regression import Penalty
from sparseadd.support.types import Floats
from sparseadd.terms import bases, transforms
from sparseadd.terms.design import FEWEST_ROWS, AdditiveDesign, some_rows
from sparseadd.terms.kinds import (
    CovariateByLevel,
    Interaction,
    MainEffect,
    Points,
    Term,
    overlap_of,
)
from sparseadd.terms.priors import EXEMPT, INTERACTION, MAIN, MODIFICATION, Prior
from sparseadd.terms.shapes import Basis
from sparseadd.terms.transforms import SKEW_ALLOWED, UnitMap
from sparseadd.terms.variables import PERCENTILES, Categories, Variable

_POOLS = {"exposure": MAIN, "interaction": INTERACTION, "modification": MODIFICATION}
_LEAST_BY_LEVEL, _WIDEST_BY_LEVEL = 20, 36


def of_covariates(
    table: pd.DataFrame, numeric: Sequence[str], factors: Sequence[str]
) -> AdditiveDesign:
    """A design with no term yet. This is the one place where covariates get their coding."""
    return AdditiveDesign(
        numeric={name: (float(table[name].mean()), float(table[name].std())) for name in numeric},
        factors={name: levels_of(table[name]) for name in factors},
        variables={},
        terms=[],
    )


def levels_of(column: pd.Series) -> Factor:
    """A column's levels with the rare ones last, as every effect would betray a rare reference."""
    factor = Factor.learn(column)
    rare = np.bincount(factor.codes(column.dropna())) < FEWEST_ROWS
    return Factor(factor.name, tuple(factor.levels[k] for k in np.argsort(rare, kind="stable")))


def learn(
    table: pd.DataFrame,
    roles: Mapping[str, str],
    pairs: Iterable[tuple[str, str]],
    numeric: Sequence[str],
    factors: Sequence[str],
    prior: Prior,
    transform: str,
    *,
    categorical: Sequence[str] = (),
    by: str | None = None,
    weights: Floats | None = None,
) -> tuple[AdditiveDesign, list[Penalty]]:
    """The design for a checked table, and each term's prior. `roles` covers every variable."""
    design = replace(of_covariates(table, numeric, factors), by=by)
    exposures = [name for name, role in roles.items() if role != "covariate"]
    products = [(pair, "interaction") for pair in pairs]
    products += [((name, by), "modification") for name in exposures if by is not None]
    # A covariate whose effect differs by level would otherwise confound the modifications.
    smooth = [name for name, role in roles.items() if role == "covariate"]
    products += [((name, by), "covariate") for name in smooth if by is not None]
    paired = {name for pair, _ in products for name in pair}
    mains: dict[str, Basis] = {}
    margins: dict[str, Basis] = {}
    for name in [*roles, *([] if by is None else [by])]:
        if name in categorical or name == by:
            design.categories[name] = Categories.learn(levels_of(table[name]), table[name])
            mains[name] = margins[name] = design.categories[name].basis(prior.shape_count)
        else:
            # "unit" is a statement about the exposures. An age in years still needs mapping.
            mapping = (
                prior.transform if (roles[name], transform) == ("covariate", "unit") else transform
            )
            design.variables[name], mains[name], margins[name] = _variable(
                table[name], mapping, prior, name in paired, weights
            )
    some = design.values(table.iloc[some_rows(len(table))]) if products else {}
    points = Points({**design.variables, **design.categories}, some)
    penalties = []

    def lines_of(name: str, basis: Basis) -> Floats:
        if name in design.categories:
            return np.eye(len(basis.line))
        logged = prior.basis == "smooth" and transform == "robust" and len(basis.line) > 1
        return (_log_line(design.variables[name], table[name], basis) if logged else basis.line)[
            None
        ]

    def add(
        kind: type[Term], names: tuple[str, ...], role: str, basis: Basis, **fields: Any
    ) -> None:
        start = design.terms[-1].stop if design.terms else len(design.covariate_labels)
        design.terms.append(
            kind(":".join(names), names, role, start, start + len(basis.line), **fields)
        )
        penalties.append(_penalty(design.terms[-1], basis, prior))

    for name in exposures:
        add(MainEffect, (name,), roles[name], mains[name], lines=lines_of(name, mains[name]))
    for pair, role in products:
        left, right = (margins[name] for name in pair)
        lines = np.kron(lines_of(pair[0], left), lines_of(pair[1], right))
        overlap = overlap_of(*map(points.margin, pair)) if prior.basis == "smooth" else None
        add(Interaction, pair, role, _tensor_basis(left, right), lines=lines, overlap=overlap)
    for name in smooth:
        add(MainEffect, (name,), "covariate", mains[name], lines=mains[name].line[None])
    for name in [name for name in [*numeric, *factors] if by is not None and name != by]:
        assert by is not None
        fields = _by_level(design, table, name)
        identity = np.eye(len(fields["centre"]) * len(margins[by].line))
        if 0 < len(identity) <= _WIDEST_BY_LEVEL:
            covariances = np.tile(identity / len(identity), (prior.shape_count, 1, 1))
            basis = Basis(np.zeros(0), covariances, identity[0])
            add(CovariateByLevel, (name, by), "covariate", basis, lines=identity, **fields)
    if twice := [k for k, n in Counter(term.label for term in design.terms).items() if n > 1]:
        raise ValueError(f"Two terms would both be labelled {twice[0]!r}. Rename that column.")
    return design, penalties


def _variable(
    column: pd.Series, transform: str, prior: Prior, paired: bool, weights: Floats | None
) -> tuple[Variable, Basis, Basis]:
    """A numeric variable, with the bases of its main effect and of its margin."""
    x = column.to_numpy()
    ordered = np.sort(x)
    unit = UnitMap.learn(ordered, transform, str(column.name))
    positions = unit(ordered)
    main = prior.marginal(positions, prior.m, ordered)
    margin = prior.marginal(positions, prior.m_star) if paired else main
    if weights is None:
        center = bases.evaluate(main.splines, positions[some_rows(len(x))]).mean(axis=1)
    else:
        weights = weights[np.argsort(x, kind="stable")]
        center = bases.evaluate(main.splines, positions) @ weights / weights.sum()
    quantiles = transforms.quantiles(ordered, PERCENTILES, weights)
    distinct = int(np.count_nonzero(np.diff(ordered))) + 1
    tied = quantiles[5] == quantiles[15]
    untied = transforms.untied_median(ordered, quantiles[5]) if tied else None
    variable = Variable(unit, quantiles, distinct, main.splines, center, margin.splines, untied)
    return variable, main, margin


def _log_line(variable: Variable, column: pd.Series, basis: Basis) -> Floats:
    """The line in the logarithm, as others would regress on, if that is nearer to symmetric."""
    low, middle, high = variable.quantiles[[1, 10, 19]]
    x = column.to_numpy()[some_rows(len(column))]
    if x.min() <= 0 or not 0 < low < middle < high:
        return basis.line
    plain = (high + low - 2 * middle) / (high - low)
    logged = np.log(high * low / middle**2) / np.log(high / low)
    if plain < max(SKEW_ALLOWED, abs(logged)):
        return basis.line
    columns = bases.evaluate(basis.splines, variable.unit(x))
    # The map draws outliers in, and so does this line.
    target = np.log(x).clip(*np.log(middle) + 2 * np.log([low / middle, high / middle]))
    line = columns @ (target - target.mean())
    return line / np.linalg.norm(line)


def _by_level(design: AdditiveDesign, table: pd.DataFrame, name: str) -> dict[str, Any]:
    """The fields of a `CovariateByLevel`, without what few rows have."""
    if name in design.numeric:
        varies = (table[name] != table[name].median()).sum() >= _LEAST_BY_LEVEL
        mean, sd = design.numeric[name]
        return {
            "codes": (),
            "centre": np.full(int(varies), mean),
            "scale": np.full(int(varies), sd),
        }
    counts = np.bincount(design.factors[name].codes(table[name]))
    codes = np.flatnonzero(counts >= _LEAST_BY_LEVEL)[1:]
    shares = counts[codes] / len(table)
    return {
        "codes": tuple(codes.tolist()),
        "centre": shares,
        "scale": np.sqrt(shares * (1 - shares)),
    }


def _tensor_basis(left: Basis, right: Basis) -> Basis:
    products = np.einsum("sab,scd->sacbd", left.covariances, right.covariances)
    line = np.outer(left.line, right.line).ravel()
    return Basis(np.zeros(0), products.reshape(-1, len(line), len(line)), line)


def _penalty(term: Term, basis: Basis, prior: Prior) -> Penalty:
    """Exempt terms have a free straight line, or under the paper's prior are free altogether."""
    pool = _POOLS.get(term.role, EXEMPT)
    # A covariate's cells by level can be empty, so its departures are mildly shrunk.
    exempt = pool == EXEMPT and not isinstance(term, CovariateByLevel)
    free = prior.free_columns(term.width, len(term.lines)) if exempt else 0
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
