"""What the methods of a fit share: finding its names, rows and draws, and forming intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparseadd.columns.names import match
from sparseadd.support.arguments import as_names, check_level
from sparseadd.support.types import Floats
from sparseadd.terms.kinds import Term

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


def evaluate(fit: "SparseAdditiveFit", terms: Sequence[Term], matrix: Floats) -> Floats:
    """Draws of the sum of some terms, given their columns, as (outcome, point, draw)."""
    places = np.concatenate([np.arange(term.start, term.stop) for term in terms])
    coefficients = fit.draws("coefficient")[..., places].astype(float)
    return matrix.T @ coefficients.transpose(1, 2, 0)


def exposures_named(fit: "SparseAdditiveFit", names: str | Sequence[str] | None) -> list[str]:
    """The fit's own spelling of some exposures: by default, all."""
    known = fit.design.exposures
    if names is None:
        return known
    if not len(names):
        raise ValueError("Name at least one exposure.")
    return [name_among(fit, name, known, "exposure") for name in as_names(names)]


def name_among(fit: "SparseAdditiveFit", name: str, known: list[str], kind: str) -> str:
    """The member of `known` that `name` means. A covariate is no misspelling of one."""
    design = fit.design
    if name not in known and name in [*design.numeric, *design.factors, *design.variables]:
        method = "curve" if name in design.variables else "covariate_effects"
        raise ValueError(f"There is no {kind} {name!r}. It is a covariate: use {method}.")
    return match(name, known, kind)


def rows_of(fit: "SparseAdditiveFit", data: pd.DataFrame | None) -> pd.DataFrame:
    """The table given, or else the training rows."""
    if data is not None:
        return data
    if fit.data is None:
        raise ValueError(
            "This fit was saved without its rows. Pass the data, or save it with rows=True."
        )
    return fit.data


def interval(draws: NDArray[Any], level: float) -> dict[str, Floats]:
    """The mean and the equal-tailed interval of draws along the last axis."""
    check_level(level)
    table, last = {"mean": draws.mean(axis=-1, dtype=float)}, draws.shape[-1] - 1
    ordered = draws.copy()
    for name, probability in [("lower", (1 - level) / 2), ("upper", (1 + level) / 2)]:
        below, share = divmod(probability * last, 1)
        # NumPy vectorises the selection of one rank, but not of the several that np.quantile asks.
        ordered.partition(int(below), axis=-1)
        low, high = ordered[..., int(below)], ordered[..., min(int(below) + 1, last) :].min(axis=-1)
        table[name] = low + share * (high.astype(float) - low)
    return table
