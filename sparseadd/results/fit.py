"""The result of `SparseAdditive.fit`."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sparseadd.columns.factors import Factor
from sparseadd.families.errors import Errors
from sparseadd.families.outcome import Outcome
from sparseadd.results import curves, effects, hazards, prediction, risks, sharing, thresholding
from sparseadd.results.lines import DesignVariance, Unshrunk
from sparseadd.results.posterior import interval
from sparseadd.storage.records import private, stored_as
from sparseadd.storage.saving import Saveable
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats
from sparseadd.terms.design import AdditiveDesign


@stored_as("random_intercepts")
@dataclass(frozen=True)
class Intercepts:
    """Each group's random intercept, as (chain, draw, group) on the standardised scale."""

    groups: Factor
    draws: NDArray[np.float32]


@stored_as("additive_fit")
@dataclass(frozen=True, eq=False, repr=False)
class SparseAdditiveFit(Saveable):
    """The posterior of a sparse additive model.

    The tables of effects share three options. `level` is the interval's probability. With several
    outcomes, `outcome=None` gives the overall effect, which is the average over the standardised
    outcomes; a name gives that outcome in its own units; and a list adds an index level. For the
    other families effects are odds, rate or hazard ratios, whose "mean" is the geometric mean,
    and `ratio=False` gives their logarithms. With `by`, they gain an index level of that name.

    `shrunk=False`, and the `unshrunk` columns, free each term's straight line from the prior. For
    a positive, skewed exposure that line is in the logarithm. The
    result is near that of ordinary regression with robust standard errors, though a term that
    clearly bends keeps its curve. It needs at least twice as many rows as lines, and at most 2,000
    lines over all outcomes. Pairs are freed only if all the lines number at most 400.

    The methods that take rows match columns by name, and use the training rows by default. Beyond
    its training range a curve stays at its end value, with one warning. An end of that range that
    only one row has is moved out a little, so that the fit does not hold that person's value. Each
    group that the fit has not seen gets a new random intercept in each draw. Rows without the group
    column share one.

    Attributes
    ----------
    posterior : xarray.Dataset
        The draws: `size` and `lambda` of each term, `coefficient` on the standardised scale, and
        where they apply `sigma`, `covariate_effect`, `alpha`, `omega`, `correlation`, `dispersion`
        and `group_sd`.
    diagnostics : pandas.DataFrame
        `r_hat` and `ess_bulk` of every size, covariate effect and noise parameter.
    settings : dict
        The prior and options as used, with `rows` used, rows `dropped`, the final `thin`,
        and the `acceptance` rates of the sampler's moves on one term and on two.
    below_limit : pandas.DataFrame
        Each censored column's `share` below its detection limit, and that `limit`.
    notes : list of str
        What the fit decided for itself, such as censoring a fill or winsorising the errors.
    data : pandas.DataFrame or None
        The rows used, with one imputation in any gaps. A saved fit has them only if it was saved
        with `rows=True`.

    Examples
    --------
    >>> fit.settings["rows"], fit.posterior["size"].dims
    (500, ('chain', 'draw', 'term'))
    """

    posterior: xr.Dataset
    design: AdditiveDesign
    outcome: Outcome
    settings: dict[str, Any]
    diagnostics: pd.DataFrame
    variation: pd.DataFrame
    clusters: list[list[str]]
    errors: Errors | None = None
    unshrunk: Unshrunk | None = None
    design_variance: DesignVariance | None = None
    extra_errors: Floats | float = 0.0  # that a survey design adds to each term's threshold
    below_limit: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["share", "limit"])
    )
    notes: list[str] = field(default_factory=list)
    data: pd.DataFrame | None = private()
    weights: Floats | None = private()
    intercepts: Intercepts | None = private()

    threshold = property(thresholding.threshold)
    selected = property(thresholding.selected)
    select = thresholding.select
    variation_explained = thresholding.variation_explained
    group_probability = thresholding.group_probability
    groups = thresholding.groups
    summary = thresholding.summary

    curve = curves.curve
    surface = curves.surface
    mixture_effect = effects.mixture_effect
    exposure_effects = effects.exposure_effects
    interaction_effects = effects.interaction_effects
    modification = effects.modification
    contrast = effects.contrast
    covariate_effects = effects.covariate_effects

    predict = prediction.predict
    predict_draws = prediction.predict_draws
    simulate = prediction.simulate
    log_likelihood = prediction.log_likelihood
    log_score = prediction.log_score
    loo = prediction.loo

    risk_difference = risks.risk_difference
    risk_ratio = risks.risk_ratio
    survival = hazards.survival
    proportional_hazards = hazards.proportional_hazards

    _shareable = sharing.shareable

    def draws(self, name: str) -> NDArray[Any]:
        """A variable of the posterior, with the chains end to end.

        Examples
        --------
        >>> fit.draws("sigma").shape
        (4000, 1)
        """
        values = self.posterior[name].to_numpy()
        return values.reshape(-1, *values.shape[2:])

    def noise(self, level: float = 0.95) -> pd.DataFrame:
        """Each outcome's residual `sigma`, the `dispersion` r and the `group_sd`, as they apply.

        Counts have variance μ + μ²/r, so a large r means nearly Poisson. Its mean may then be
        huge, and the `median` is the figure to read.

        Examples
        --------
        >>> fit.noise().index.tolist()
        [('sigma', 'y')]
        """
        rows = {
            (quantity, name): {"median": pd.Series(draws).median(), **interval(draws, level)}
            for quantity in ("sigma", "dispersion", "group_sd")
            if quantity in self.posterior
            for name, draws in zip(
                self.outcome.names,
                self.draws(quantity).T.reshape(len(self.outcome.names), -1),
                strict=True,
            )
        }
        index = pd.MultiIndex.from_tuples(rows, names=["quantity", "of"])
        return pd.DataFrame(rows.values(), index, ["median", "mean", "lower", "upper"], float)

    def to_arviz(self, *, log_likelihood: bool = False) -> Any:
        """The draws for ArviZ, which must be installed, with the `log_likelihood` if asked.

        The result is an `xarray.DataTree`, or before ArviZ 1.0 an `InferenceData`.

        Examples
        --------
        >>> fit.to_arviz()["posterior"]["sigma"].shape
        (4, 1000, 1)
        """
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            import arviz  # announces its next major version once a day
        groups = {"posterior": self.posterior}
        if log_likelihood:
            groups["log_likelihood"] = self.log_likelihood().to_dataset(name="y")
        tree = xr.DataTree.from_dict(groups)
        return arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree

    def __repr__(self) -> str:
        settings, levels = self.settings, self.outcome.levels
        event = "" if levels is None else f", event {levels.levels[1]!r}"
        dropped = f" ({settings['dropped']} dropped)" if settings["dropped"] else ""
        return (
            f"Sparse additive fit of {listed(self.outcome.names)} "
            f"({self.outcome.family}{event}) on {settings['rows']} rows{dropped}\n"
            f"Selected: {listed(self.selected, 12) or 'nothing'}\n"
            + "".join(f"Matters as a group: {group}\n" for group in self.groups().index)
            + f"Largest R-hat: {self.diagnostics['r_hat'].max():.3f}"
            + "".join(f"\n{note}" for note in self.notes)
        )
