"""Residual and posterior predictive checks. Every point is a summary of many rows."""

import numpy as np
import pandas as pd

from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.results.posterior import interval
from sparseadd.support.types import Floats
from sparseadd.terms.design import FEWEST_ROWS

REPLICATES = 400
MEAN, SPREAD, PERCENTILES = "mean residual", "SD of residuals", "percentile"


def compare(fit: SparseAdditiveFit, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Summaries of the outcomes beside the same summaries of data simulated from the fit.

    The first table has points to draw against `x`, and the second single statistics.
    """
    names, group = fit.outcome.names, fit.settings["group"]
    simulated = fit.simulate(rows, draws=REPLICATES, seed=0).to_numpy()
    observed = fit.outcome.observed(rows)
    fitted = order = fit.predict(rows, interval=None)["mean"].to_numpy().reshape(len(rows), -1)
    if group is not None:
        # A group's intercept is fitted to its own residuals, so sorting by it would fake a trend.
        order = fit.predict(rows.drop(columns=group), interval=None)["mean"].to_numpy()[:, None]
    points, statistics = [], []
    for k in range(len(names)):
        seen = ~np.isnan(observed[k])
        sets = np.vstack([observed[k], simulated[..., k]])[:, seen]
        both = _summaries(sets, fitted[seen, k], order[seen, k], fit.outcome.family)
        points.append(both[0])
        statistics.append(both[1])
    return (
        pd.concat(points, keys=names, names=["outcome"]),
        pd.concat(statistics, keys=names, names=["outcome"]),
    )


def hazards(fit: SparseAdditiveFit, withheld: list[str]) -> pd.DataFrame:
    """The tests of proportional hazards, which together have a level of 5%."""
    table = fit.proportional_hazards().drop(withheld, errors="ignore")
    return table.assign(consistent=table["p_value"] > 0.05 / len(table))


def _summaries(
    sets: Floats, fitted: Floats, order: Floats, family: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`sets` is (1 + replicates, rows), with the real data first."""
    # Ties are broken at random, since a file may be sorted by its outcome.
    ranking = np.lexsort((np.random.default_rng(0).random(len(order)), order))
    bins = np.array_split(ranking, int(np.clip(len(order) // 20, 2, 10)))
    x, residuals = [order[rows].mean() for rows in bins], sets - fitted
    means = np.array([residuals[:, rows].mean(axis=1) for rows in bins])
    points = {MEAN: _beside(means).assign(x=x)}
    statistics = {"largest mean residual": np.abs(means).max(axis=0)}
    if family != "binomial":
        spreads = np.array([residuals[:, rows].std(axis=1) for rows in bins])
        outermost = np.clip((FEWEST_ROWS - 1) / (len(order) - 1), 0.02, 0.5)
        levels = np.linspace(outermost, 1 - outermost, 25)
        percentiles = _beside(np.quantile(sets, levels, axis=1))
        points[SPREAD] = _beside(spreads).assign(x=x)
        points[PERCENTILES] = percentiles.assign(x=100 * levels)
        statistics["SD in last bin less first"] = spreads[-1] - spreads[0]
    if family == "gaussian":
        centred = residuals - residuals.mean(axis=1, keepdims=True)
        cubes = (centred * centred * centred).mean(axis=1)
        statistics["skewness of residuals"] = cubes / centred.std(axis=1) ** 3
    if family == "negative_binomial":
        statistics["SD of residuals"] = residuals.std(axis=1)
        statistics["% zeros"] = 100 * (sets == 0).mean(axis=1)
    table = _beside(np.array(list(statistics.values())))
    # The first statistic is a misfit, which cannot be too small.
    table["consistent"] = table["observed"].between(np.r_[0, table["lower"][1:]], table["upper"])
    return (
        pd.concat(points, names=["check"]).droplevel(1),
        table.set_axis(pd.Index(statistics, name="statistic")),
    )


def _beside(values: Floats) -> pd.DataFrame:
    return pd.DataFrame({"observed": values[:, 0], **interval(values[:, 1:], 0.95)})
