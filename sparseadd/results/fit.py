"""The result of `SparseAdditive.fit`."""

import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from sparseadd.results.posterior import interval
from sparseadd.results.prediction import Prediction
from sparseadd.results.thresholding import Selection
from sparseadd.storage.records import stored_as
from sparseadd.support.messages import listed


@stored_as("additive_fit")
@dataclass(frozen=True, eq=False, repr=False)
class SparseAdditiveFit(Selection, Prediction):
    """The posterior of a sparse additive model.

    The tables of effects share three options. `level` is the interval's probability. With several
    outcomes, `outcome=None` gives the overall effect, which is the average over the standardised
    outcomes; a name gives that outcome in its own units; and a list adds an index level. For binary
    and count outcomes effects are odds ratios and rate ratios, whose "mean" is the geometric mean,
    and `ratio=False` gives their logarithms.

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
        The prior and options as used, with `rows` used, rows `dropped`, and the final `thin`.
    data : pandas.DataFrame or None
        The rows used. A saved fit has them only if it was saved with `rows=True`.

    Examples
    --------
    >>> fit.settings["rows"], fit.posterior["size"].dims
    (500, ('chain', 'draw', 'term'))
    """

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
                self._flat(quantity).T.reshape(len(self.outcome.names), -1),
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
        )
