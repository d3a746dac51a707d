"""Predictions for rows of a table, in chunks, so that rows × draws is never held at once."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import ndtri

from sparseadd.columns.names import fold, match
from sparseadd.columns.values import select
from sparseadd.results import products, psis
from sparseadd.results.densities import Densities, log_densities
from sparseadd.results.effects import Effects
from sparseadd.results.posterior import interval
from sparseadd.support import parallel
from sparseadd.support.arguments import as_names, check_choice, check_count, check_level
from sparseadd.support.messages import warn
from sparseadd.support.types import Floats, Integers

_CHUNK_CELLS = 2_000_000
# Beyond this many rows, draws are summed in single precision: twice as fast, and good to 6 digits.
_MANY_ROWS = 50_000
_MOST_CELLS = 500_000_000
_LARGEST_LINK = 30  # a count of 10 million million
_ROWS, _DRAWS = -2, -1  # the axes of the link


class Prediction(Effects):
    """The methods of a fit that take rows of data."""

    def predict(
        self,
        new: pd.DataFrame | None = None,
        level: float = 0.95,
        *,
        interval: str | None = "credible",
    ) -> pd.DataFrame:
        """The mean of the outcome at each row, with `lower` and `upper` limits.

        A "credible" `interval` is for that mean, and a "predictive" one for a new observation.
        None gives the mean alone, which for a Gaussian outcome is ten times quicker.
        Several outcomes add an index level, each in its own units.

        Examples
        --------
        >>> fit.predict(data.head(3)).shape
        (3, 3)
        >>> fit.predict(data, interval="predictive").columns.tolist()
        ['mean', 'lower', 'upper']
        """
        check_choice("interval", interval, ["credible", "predictive", None])
        check_level(level)
        table = self._checked(new)
        limits = self._limits(table, level, interval)
        headings = ["mean", "lower", "upper"][: limits.shape[-1]]
        index, names = table.index, self.outcome.names
        if len(names) > 1:
            labels = pd.Index(np.tile(np.array(names, object), len(table)), name="outcome")
            repeated = pd.DataFrame(index=index.repeat(len(names)))
            index = repeated.set_index(labels, append=True).index
        return pd.DataFrame(limits.swapaxes(0, 1).reshape(len(index), -1), index, headings)

    def predict_draws(self, new: pd.DataFrame | None = None) -> xr.DataArray:
        """Draws of the mean of the outcome, as (chain, draw, row), with `outcome` last if several.

        Examples
        --------
        >>> fit.predict_draws(data.head(3)).shape
        (4, 1000, 3)
        """
        table = self._checked(new)
        self._check_cells(len(table) * len(self.outcome.names))
        return self._labelled(
            self._over_rows(table, lambda link, _: self.outcome.mean(link)), table
        )

    def simulate(
        self, new: pd.DataFrame | None = None, *, draws: int = 100, seed: int = 0
    ) -> xr.DataArray:
        """Replicated outcomes from evenly spaced draws, as (replicate, row, outcome).

        Examples
        --------
        >>> fit.simulate().shape
        (100, 500, 1)
        """
        check_count("draws", draws)
        table = self._checked(new)
        self._check_cells(len(table) * len(self.outcome.names), draws)
        some = np.linspace(0, len(self._flat("size")) - 1, draws).astype(int)
        link = self._over_rows(table, lambda link, _: link, some)
        values = self.outcome.simulate(np.random.default_rng(seed), link, self._spread()[some])
        coords = {"row": _row_labels(table), "outcome": self.outcome.names}
        return xr.DataArray(values.T, coords, ("replicate", "row", "outcome"))

    def log_likelihood(self, data: pd.DataFrame | None = None) -> xr.DataArray:
        """Each row's log likelihood as (chain, draw, row): of all its outcomes, given its group.

        Examples
        --------
        >>> fit.log_likelihood().shape
        (4, 1000, 500)
        """
        table = self._checked(data, observed=True)
        self._check_cells(len(table))
        densities = self._log_densities(table)
        values = self._over_rows(table, lambda link, rows: densities(link, rows)[None])
        return self._labelled(values, table).rename("log_likelihood")

    def log_score(self, new: pd.DataFrame) -> pd.Series:
        """The log predictive density of the outcomes in each row of held-out data.

        Examples
        --------
        >>> fit.log_score(data.head(3)).shape
        (3,)
        """
        table = self._checked(new, observed=True)
        densities = self._log_densities(table)

        def average(link: Floats, rows: slice) -> Floats:
            return psis.log_mean_exp(densities(link, rows), link.dtype)[None]

        return pd.Series(self._over_rows(table, average)[0], table.index, name="log_score")

    def loo(self, data: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each training row's leave-one-out `elpd` by PSIS, with its `pareto_k`.

        The sum of `elpd` compares models. Where `pareto_k` exceeds 0.7 it cannot be trusted. With
        random intercepts it leaves out a row, not a group: for that, use `cross_validate`.
        `data` must be rows that the fit used. For other rows, use `log_score`.

        Examples
        --------
        >>> fit.loo().columns.tolist()
        ['elpd', 'pareto_k']
        """
        if (group := self.settings["group"]) is not None and self.intercepts is None:
            raise ValueError(
                f"loo needs the intercepts of {group!r}, and this fit was saved without them. "
                "Save it with rows=True."
            )
        table = self._checked(data, observed=True)
        if self.intercepts is not None:
            # A row's likelihood under a new intercept is not the one that the fit used.
            self.intercepts.groups.codes(table[match(group, list(table.columns))])
        densities = self._log_densities(table)
        if (count := len(self._flat("size"))) < psis.LEAST_DRAWS:
            raise ValueError(
                f"loo needs at least {psis.LEAST_DRAWS} draws, and the fit has {count}."
            )

        def leave_out(link: Floats, rows: slice) -> Floats:
            return np.column_stack(psis.leave_one_out(densities(link, rows), link.dtype))[None]

        return pd.DataFrame(self._over_rows(table, leave_out)[0], table.index, ["elpd", "pareto_k"])

    def risk_difference(
        self,
        profile: Mapping[str, float],
        reference: Mapping[str, float] | None = None,
        data: pd.DataFrame | None = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The outcome's mean, averaged over people, under two profiles, and the difference.

        Each person keeps their covariates, and their own value of any exposure that a profile does
        not name, so by default the reference is the exposures as they are. For a binary outcome the
        means are risks. Without the group column, each row counts as a new group of its own.

        Examples
        --------
        >>> fit.risk_difference({"x2": 0.7}, {"x2": 0.3}).index.tolist()
        ['profile', 'reference', 'difference']
        """
        if len(self.outcome.names) > 1:
            raise ValueError("risk_difference is for a single outcome. For several, use contrast.")
        table, means = self._checked(data), []
        sides = [self._profile(profile), self._profile({} if reference is None else reference)]
        self._check_range(
            {k: np.array([s.get(k, np.nan) for s in sides]) for k in sides[0] | sides[1]}
        )

        def total(link: Floats, rows: slice) -> Floats:
            mean = self.outcome.mean(link).mean(axis=_ROWS, keepdims=True, dtype=float)
            return mean * len(range(len(table))[rows])

        for side in sides:
            changed = table.copy(deep=False)
            for name, value in side.items():
                changed[name] = value
            totals = self._over_rows(changed, total, averaging=_ROWS)
            means.append(totals.sum(axis=(0, 1)) / len(table))
        draws = np.array([*means, means[0] - means[1]])
        result = pd.DataFrame(interval(draws, level), ["profile", "reference", "difference"])
        kind = "risk of" if self.outcome.family == "binomial" else "mean"
        result.attrs = {"unit": f"{kind} {self.outcome.names[0]}", "no_effect": 0.0}
        return result

    def _limits(self, table: pd.DataFrame, level: float, kind: str | None) -> Floats:
        """The mean, and the limits of that `kind` of interval, as (outcome, row, column)."""

        def average(link: Floats, _: slice) -> Floats:
            return self.outcome.mean(link).mean(axis=_DRAWS, keepdims=True, dtype=float)

        if kind is None:
            return self._over_rows(table, average, averaging=_DRAWS)
        spread = self._spread()

        def observations(link: Floats, rows: slice) -> Floats:
            if self.outcome.family != "gaussian":
                return self.outcome.simulate(np.random.default_rng(rows.start), link, spread)
            # The noise is mirrored for a flipped outcome, as the rest of its draws are.
            sigma = self._flat("sigma") * np.sign(self.outcome.scale)
            return link + (sigma.T * scores)[:, None].astype(link.dtype, order="C")

        scores = _normal_scores(len(spread), seed=1)

        def summarize(link: Floats, rows: slice) -> Floats:
            if kind == "credible":
                limits = interval(self.outcome.mean(link), level)
            else:
                limits = interval(observations(link, rows), level)
                limits["mean"] = average(link, rows)[..., 0]
            return np.stack(list(limits.values()), axis=-1)

        return self._over_rows(table, summarize)

    def _checked(self, data: pd.DataFrame | None, observed: bool = False) -> pd.DataFrame:
        """The columns that a prediction needs, and with `observed` the outcomes too."""
        data, outcome, group = self._rows(data), self.outcome, self.settings["group"]
        numbers = [*self.design.numeric, *self.design.variables, *as_names(outcome.offset)]
        labels = list(self.design.factors)
        if observed:
            (numbers if outcome.levels is None else labels).extend(outcome.names)
        present = map(fold, getattr(data, "columns", []))
        if group is not None and fold(group) in present:
            labels.append(group)
            if self.intercepts is None:
                warn(
                    f"This fit was saved without the intercepts of {group!r}, so every group "
                    "counts as new. Save it with rows=True to keep them, or drop that column."
                )
        may_miss = outcome.names if observed and len(outcome.names) > 1 else []
        table = select(data, numbers, labels, missing=None, may_miss=may_miss)
        if outcome.offset is not None and outcome.baseline(table).max() > _LARGEST_LINK:
            raise ValueError(
                f"The offset {outcome.offset!r} reaches {table[outcome.offset].max():g}. It is "
                "added to the link, so for person-time give its logarithm."
            )
        self._check_range({name: table[name].to_numpy() for name in self.design.variables})
        return table

    def _over_rows(
        self,
        table: pd.DataFrame,
        reduce: Callable[[Floats, slice], NDArray[Any]],
        draws: slice | Integers = slice(None),
        averaging: int | None = None,
    ) -> Floats:
        """Join what `reduce` makes of the link, (outcome, row, draw), at each chunk of rows.

        `averaging` is an axis over which `reduce` only takes the outcome's mean. For a Gaussian
        outcome that is linear, so it is taken first and the axis arrives with length one.
        """
        values, baseline = self.design.values(table), self.outcome.baseline(table)
        axis = averaging if self.outcome.family == "gaussian" else None
        precision = np.float32 if len(table) > _MANY_ROWS and axis is None else np.float64
        scale = self.outcome.scale[:, None].astype(precision)
        coefficients = self._flat("coefficient")[draws] * scale
        count, outcomes, width = coefficients.shape
        if axis == _DRAWS:
            coefficients = coefficients.mean(axis=0, keepdims=True)
        starts = [term.start for term in self.design.terms]
        multiply = products.multiplier(coefficients, starts, 1 if axis else len(table))
        intercepts = self._intercepts_at(table, draws, apart=averaging == _ROWS)

        def at(rows: slice) -> NDArray[Any]:
            matrix, known = self.design.matrix(values, rows), baseline[:, rows, None]
            if axis == _ROWS:
                matrix, known = (x.mean(axis=1, keepdims=True) for x in (matrix, known))
            link = multiply(matrix)
            # An outcome far from zero would lose its digits in single precision.
            if np.abs(known).max() > 100 * np.abs(scale).min():
                link = link.astype(float, copy=False)
            link += known.astype(link.dtype)
            if intercepts is not None:
                added = intercepts(rows)
                link += added if axis is None else added.mean(axis, keepdims=True)
            return reduce(link, rows)

        # A multiple of 32 rows fills the processor's vectors.
        size = 32 * max(_CHUNK_CELLS // (outcomes * count + width) // 32, 9)
        chunks = [slice(first, first + size) for first in range(0, len(table), size)]
        workers = None if len(chunks) > 8 else 1
        parts = parallel.run(at, chunks, workers=workers, label="Predicting", prefer="threads")
        return np.concatenate(list(parts), axis=1)

    def _intercepts_at(
        self, table: pd.DataFrame, draws: slice | Integers, apart: bool
    ) -> Callable[[slice], Floats] | None:
        """What gives the draws of the random intercept at a chunk of rows, as (row, draw).

        Rows without the group column share a new group, or if `apart` have one each.
        """
        group = self.settings["group"]
        if group is None:
            return None
        sd = self._flat("group_sd")
        scores = _normal_scores(len(sd), seed=0)
        if group not in table and not apart:
            return lambda _: (sd * scores)[draws]
        shuffles = sliding_window_view(np.tile(scores, 2), len(sd))[:, draws]
        codes, known = np.full(len(table), -1), np.zeros((1, shuffles.shape[1]), np.float32)
        starts = np.arange(len(table)) % len(sd)
        if group in table:
            # A new group enters the shuffle where its label says, whatever the other rows are.
            member, labels = pd.factorize(table[group])
            starts = np.array([zlib.crc32(fold(k).encode()) for k in labels])[member]
            starts %= len(sd)
            if self.intercepts is not None:
                codes = self.intercepts.groups.codes(table[group], allow_new=True)
                known = self.intercepts.draws.reshape(len(sd), -1)[draws].T

        def at(rows: slice) -> Floats:
            values, new = known[codes[rows]] * self.outcome.scale, codes[rows] < 0
            values[new] = shuffles[starts[rows][new]] * sd[draws]
            return values

        return at

    def _spread(self) -> Floats:
        """Each draw's residual covariance or dispersion, for `Outcome`'s distribution."""
        if self.outcome.family == "binomial":
            return np.ones(len(self._flat("size")))
        if self.outcome.family == "negative_binomial":
            return self._flat("dispersion")
        sigma = self._flat("sigma")
        correlation = self._flat("correlation") if sigma.shape[1] > 1 else 1.0
        return sigma[:, :, None] * sigma[:, None] * correlation

    def _log_densities(self, table: pd.DataFrame) -> Densities:
        return log_densities(self.outcome.family, self.outcome.observed(table), self._spread())

    def _check_cells(self, points: int, draws: int | None = None) -> None:
        if (cells := points * (draws or len(self._flat("size")))) > _MOST_CELLS:
            raise ValueError(
                f"Every draw at every row would take {cells * 8 / 1e9:.1f} GB, and the limit is "
                f"{_MOST_CELLS * 8 / 1e9:.0f}. Pass fewer rows at a time. `predict` and `loo` "
                "take any number."
            )

    def _labelled(self, values: Floats, table: pd.DataFrame) -> xr.DataArray:
        shape = (self.posterior.sizes["chain"], -1, len(table), len(values))
        coords = {name: self.posterior[name] for name in ("chain", "draw")}
        coords["row"] = _row_labels(table)
        array = xr.DataArray(values.T.reshape(shape), coords, ("chain", "draw", "row", "outcome"))
        if len(values) == 1:
            return array.squeeze("outcome")
        return array.assign_coords(outcome=self.outcome.names)


def _row_labels(table: pd.DataFrame) -> xr.DataArray:
    return xr.DataArray(table.index.to_flat_index().to_numpy(), dims="row")


def _normal_scores(count: int, seed: int) -> Floats:
    """Evenly spread normal values in a fixed shuffle, with less Monte Carlo error than draws."""
    return ndtri((np.random.default_rng(seed).permutation(count) + 0.5) / count)
