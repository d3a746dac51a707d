"""Curves and surfaces, as tidy tables in the exposures' own units."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd.results.posterior import exposures_named, name_among
from sparseadd.results.profiles import at_levels, at_quantiles, check_range, coded
from sparseadd.results.tables import Outcomes, by_level, draws_of, tabulate
from sparseadd.support.arguments import check_count
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats
from sparseadd.terms.kinds import Term
from sparseadd.terms.transforms import FEW_VALUES
from sparseadd.terms.variables import PERCENTILES

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


def curve(
    fit: "SparseAdditiveFit",
    name: str,
    at: ArrayLike | None = None,
    *,
    reference: Any = None,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """The main effect of an exposure or a smooth covariate, indexed by its values.

    It is relative to its average over the data, or to its value at `reference`. `lower` and
    `upper` are pointwise. `band_lower` and `band_upper` hold the whole curve at once. A
    categorical exposure's categories are relative to the first.

    Examples
    --------
    >>> fit.curve("x2").columns.tolist()
    ['mean', 'lower', 'upper', 'band_lower', 'band_upper']
    >>> fit.curve("x2", at=[0.8], reference=0.3)["lower"].item() > 0
    True
    """
    design = fit.design
    known = [term.label for term in design.terms if len(term.names) == 1]
    name = name_among(fit, name, known, "exposure or smooth covariate")
    terms = [term for term in design.terms_in([name]) if term.role != "interaction"]
    # A covariate has its average curve over the levels of a modifier.
    terms = [term for term in terms if name in design.exposures or len(term.names) == 1]
    points = _grid(fit, name, 100) if at is None else coded(fit, name, at)
    if np.size(reference) > 1:
        raise ValueError(f"Give one value for {name!r}, not {np.size(reference)}.")
    origin = np.zeros(0) if reference is None else coded(fit, name, reference)
    check_range(fit, {name: np.r_[points, origin]})
    index = pd.Index(_labels(fit, name, points), name=name)
    values: Mapping[str, Floats] = {name: points}
    if name in design.exposures:
        values, index = at_levels(fit, values), by_level(fit, index)
    matrix = design.term_columns(values, terms)
    if len(origin):
        matrix -= design.term_columns({**values, name: origin.repeat(len(index))}, terms)
    else:
        matrix -= _centres(fit, terms, values)
    return tabulate(
        fit, draws_of(fit, terms, matrix, level), index, level, outcome, ratio, bands=True
    )


def surface(
    fit: "SparseAdditiveFit",
    first: str,
    second: str,
    *,
    main_effects: bool = False,
    points: int = 30,
    level: float = 0.95,
    outcome: Outcomes = None,
    ratio: bool = True,
) -> pd.DataFrame:
    """The interaction of two exposures on a grid, with the columns of `curve`.

    With `main_effects`, their two curves are added to give the joint effect.

    Examples
    --------
    >>> fit.surface("x1", "x2").index.names
    FrozenList(['x1', 'x2'])
    """
    names = exposures_named(fit, [first, second])
    check_count("points", points, 2)
    terms = [t for t in fit.design.terms_in(names) if set(t.names) <= {*names, fit.design.by}]
    terms = [term for term in terms if main_effects or term.role == "interaction"]
    if not terms or names[0] == names[1]:
        raise ValueError(f"The model has no interaction of {listed(names)}.")
    grids = {name: _grid(fit, name, points) for name in names}
    index: pd.Index = pd.MultiIndex.from_product(
        [_labels(fit, *item) for item in grids.items()], names=names
    )
    mesh = [axis.ravel() for axis in np.meshgrid(*grids.values(), indexing="ij")]
    values: Mapping[str, Floats] = dict(zip(names, mesh, strict=True))
    if main_effects:
        values, index = at_levels(fit, values), by_level(fit, index)
    matrix = fit.design.term_columns(values, terms) - _centres(fit, terms, values)
    return tabulate(
        fit, draws_of(fit, terms, matrix, level), index, level, outcome, ratio, bands=True
    )


def _centres(
    fit: "SparseAdditiveFit", terms: Sequence[Term], values: Mapping[str, Floats]
) -> Floats:
    """The terms' columns at the exposure's average or reference, at each point's level."""
    design, count, parts = fit.design, len(next(iter(values.values()))), []
    for term in terms:
        name = term.names[0]
        if term.role == "interaction":
            parts.append(np.zeros((term.width, count)))
        elif len(term.names) == 1 and name in design.variables:
            parts.append(np.tile(design.variables[name].center[:, None], count))
        else:
            typical = {name: at_quantiles(fit, name, PERCENTILES[1:-1])}
            columns = design.term_columns(at_levels(fit, typical), [term])
            means = columns.reshape(term.width, len(PERCENTILES) - 2, -1).mean(axis=1)
            level = np.zeros(count) if design.by is None else values[design.by]
            parts.append(means[:, level.astype(int)])
    return np.vstack(parts)


def _labels(fit: "SparseAdditiveFit", name: str, points: Floats) -> Any:
    if name in fit.design.categories:
        return [fit.design.categories[name].factor.levels[int(code)] for code in points]
    return points


def _grid(fit: "SparseAdditiveFit", name: str, points: int) -> Floats:
    """Values over the whole range, even on the unit scale so that a long tail takes few."""
    if name in fit.design.categories:
        return np.arange(len(fit.design.categories[name].factor.levels), dtype=float)
    variable = fit.design.variables[name]
    ends = variable.quantiles[[0, -1]]
    levels, counts = np.unique(variable.quantiles, return_counts=True)
    # A percentile that occurs once may lie between two of the exposure's values.
    for values in (np.union1d(levels[counts > 1], ends), levels):
        if variable.distinct == len(values) <= FEW_VALUES:
            return values
    first, last = variable.unit(ends)
    positions = np.linspace(first, last, points)
    return variable.unit.inverse(positions).clip(*ends)
