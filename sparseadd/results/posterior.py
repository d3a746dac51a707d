"""What a fit holds, and the one way in which draws become intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sparseadd.columns.factors import Factor
from sparseadd.columns.names import match
from sparseadd.families.outcome import Outcome
from sparseadd.storage.records import private, stored_as
from sparseadd.storage.saving import Saveable
from sparseadd.support.arguments import as_names, check_level
from sparseadd.support.types import Floats
from sparseadd.terms.design import AdditiveDesign, Term


@stored_as("random_intercepts")
@dataclass(frozen=True)
class Intercepts:
    """Each group's random intercept, as (chain, draw, group) on the standardised scale."""

    groups: Factor
    draws: NDArray[np.float32]


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Saveable):
    """The draws of a fit, with all that is needed to read them."""

    posterior: xr.Dataset
    design: AdditiveDesign
    outcome: Outcome
    settings: dict[str, Any]
    diagnostics: pd.DataFrame
    variation: pd.DataFrame
    clusters: list[list[str]]
    data: pd.DataFrame | None = private()
    intercepts: Intercepts | None = private()

    def _flat(self, name: str) -> NDArray[Any]:
        """A variable of the posterior, with the chains end to end."""
        values = self.posterior[name].to_numpy()
        return values.reshape(-1, *values.shape[2:])

    def _evaluate(self, terms: Sequence[Term], matrix: Floats) -> Floats:
        """Draws of the sum of some terms, given their columns, as (outcome, point, draw)."""
        places = np.concatenate([np.arange(term.start, term.stop) for term in terms])
        coefficients = self._flat("coefficient")[..., places].astype(float)
        return matrix.T @ coefficients.transpose(1, 2, 0)

    def _exposures(self, names: str | Sequence[str] | None) -> list[str]:
        """The fit's own spelling of some exposures: by default, all."""
        known = self.design.exposures
        if names is None:
            return known
        if not len(names):
            raise ValueError("Name at least one exposure.")
        return [self._match(name, known, "exposure") for name in as_names(names)]

    def _match(self, name: str, known: list[str], kind: str) -> str:
        """The member of `known` that `name` means. A covariate is no misspelling of one."""
        design = self.design
        if name not in known and name in [*design.numeric, *design.factors, *design.variables]:
            method = "curve" if name in design.variables else "covariate_effects"
            raise ValueError(f"There is no {kind} {name!r}. It is a covariate: use {method}.")
        return match(name, known, kind)

    def _rows(self, data: pd.DataFrame | None) -> pd.DataFrame:
        """The table given, or else the training rows."""
        if data is not None:
            return data
        if self.data is None:
            raise ValueError(
                "This fit was saved without its rows. Pass the data, or save it with rows=True."
            )
        return self.data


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
