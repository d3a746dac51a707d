"""The tables that describe the data, and each exposure's effect over a typical range."""

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.columns.values import select
from sparseadd.model.additive import SparseAdditive
from sparseadd.report.analysis import Analysis
from sparseadd.report.privacy import RARE
from sparseadd.report.wording import number
from sparseadd.results.fit import SparseAdditiveFit

_MOST_ROWS = 10_000
_QUANTITIES = {
    "size": "term size",
    "covariate_effect": "covariate effect",
    "sigma": "residual SD",
    "dispersion": "dispersion (large is nearly Poisson)",
    "group_sd": "SD between groups",
}


def some_rows(model: SparseAdditive) -> pd.DataFrame:
    """The rows used, or a random sample of them that is large enough for any average."""
    rows = model.data
    return rows if len(rows) <= _MOST_ROWS else rows.sample(_MOST_ROWS, random_state=0)


def rows(model: SparseAdditive) -> pd.DataFrame:
    counts = {"used": len(model.data), "dropped": model.dropped}
    return pd.DataFrame({"rows": counts}).rename_axis("status")


def sample(analysis: Analysis) -> pd.DataFrame:
    """The outcomes and covariates in the rows used, with rare categories counted together."""
    model, spec = analysis.model, analysis.model.specification
    labels = spec.factors + (spec.outcomes if spec.family == "binomial" else [])
    rows = {}
    for name in [*spec.outcomes, *spec.smooth, *spec.numeric, *spec.factors]:
        values = model.data[name].dropna()
        if name not in labels:
            rows[name, ""] = len(values), f"{number(values.mean())} ({number(values.std())})", ""
            continue
        factor, rare = Factor.learn(values), analysis.screen.rare.get(name, [])
        shown = [RARE if level in rare else level for level in factor.levels]
        counts = pd.Series(np.bincount(factor.codes(values)), shown)
        for level, count in counts.groupby(level=0, sort=False).sum().items():
            rows[name, str(level)] = count, "", f"{count / len(values):.1%}"
    index = pd.MultiIndex.from_tuples(rows, names=["column", "category"])
    return pd.DataFrame(rows.values(), index, ["rows", "mean (SD)", "share"])


def missing(analysis: Analysis) -> pd.DataFrame:
    """How many values each column of the model lacks in the file, where it lacks any."""
    counts = {}
    for name, used in analysis.model.data.items():
        numbers, labels = ([str(name)], []) if used.dtype == float else ([], [str(name)])
        present = select(analysis.table, numbers, labels, missing="drop")
        counts[name] = len(analysis.table) - len(present)
    table = pd.DataFrame({"missing": counts}).rename_axis("column").query("missing > 0")
    table["% of rows"] = 100 * table["missing"] / len(analysis.table)
    return table.sort_values("missing", ascending=False, kind="stable")


def exposures(analysis: Analysis) -> pd.DataFrame:
    """Percentiles and ties. A percentile that lies among the few most extreme rows is left out."""
    values = analysis.model.data[analysis.model.specification.exposures]
    table = values.quantile([0.05, 0.25, 0.5, 0.75, 0.95])
    table = table.where(table == analysis.screen.inner(table)).T
    table.columns = pd.Index(["5th", "25th", "median", "75th", "95th"])
    table["distinct values"] = values.nunique()
    table["% in largest tie"] = [
        100 * x.value_counts(normalize=True).max() for _, x in values.items()
    ]
    return table.rename_axis("exposure")


def correlations(model: SparseAdditive) -> pd.DataFrame:
    """Spearman's correlations between the exposures."""
    ranks = model.data[model.specification.exposures].rank()
    matrix = np.atleast_2d(np.corrcoef(ranks.to_numpy().T))
    return pd.DataFrame(matrix, ranks.columns.rename("exposure"), ranks.columns)


def convergence(fit: SparseAdditiveFit) -> pd.DataFrame:
    """The worst diagnostics of each kind of quantity."""
    kinds = fit.diagnostics.groupby("quantity", sort=False)
    worst = {
        "number": kinds.size(),
        "largest R-hat": kinds["r_hat"].max().map("{:.3f}".format),
        "least effective sample size": kinds["ess_bulk"].min().astype(int),
    }
    return pd.DataFrame(worst).rename(_QUANTITIES)


def noise(fit: SparseAdditiveFit) -> pd.DataFrame:
    """The fit's `noise` in words, without the mean, which for a dispersion can be huge."""
    return fit.noise().drop(columns="mean").rename(_QUANTITIES, level="quantity")


def featured(fit: SparseAdditiveFit, names: pd.Index, most: int = 24) -> list[str]:
    """The exposures to draw, of `names`: those selected, grouped or kept, and at least six."""
    mains = fit.summary().loc[names]
    kept = [term.label for term in fit.design.terms if term.role == "kept"]
    wanted = mains["selected"] | mains["group"].ne("") | mains.index.isin(kept)
    spare = (~wanted).cumsum() <= 6 - wanted.sum()
    return list(mains.index[wanted | spare][:most])


def curves(
    fit: SparseAdditiveFit, names: list[str], outcomes: list[str] | None = None
) -> pd.DataFrame:
    """Several curves in one long table."""
    parts = {name: fit.curve(name, outcome=outcomes) for name in names}
    return pd.concat(parts, names=["column", "value", *(["outcome"] if outcomes else [])])


def ranges(analysis: Analysis, fit: SparseAdditiveFit) -> pd.DataFrame:
    """Each exposure's quartiles or, if they are one value, that and the median of the others."""
    ends, screen = {}, analysis.screen
    for name in fit.summary().index.intersection(screen.shown(fit.design.exposures), sort=False):
        values = analysis.model.data[name]
        low, high = values.quantile([0.25, 0.75])
        if low == high:
            values = values.clip(*screen.bounds[name])
            high = values[values != low].quantile(0.5, interpolation="lower")
        ends[name] = sorted([low, high])
    return pd.DataFrame(ends, ["from", "to"]).T.rename_axis("exposure")


def contrasts(
    fit: SparseAdditiveFit, ends: pd.DataFrame, outcome: str | None = None
) -> pd.DataFrame:
    """The effect of each exposure over its range in `ends`, with the others at their medians."""
    parts = [
        fit.contrast({name: high}, {name: low}, outcome=outcome)
        for name, (low, high) in zip(ends.index, ends.to_numpy(), strict=True)
    ]
    table = pd.concat([ends, pd.concat(parts).set_axis(ends.index)], axis=1)
    table.attrs = parts[0].attrs
    return table


def risk_differences(
    fit: SparseAdditiveFit, rows: pd.DataFrame, ends: pd.DataFrame
) -> pd.DataFrame:
    """Risks in percent at the `ends` of all exposures together, then of each featured one."""
    names, found = featured(fit, ends.index), []
    for move in [ends, *(ends.loc[[name]] for name in names)]:
        low, high = (dict(zip(move.index, side, strict=True)) for side in move.to_numpy().T)
        risks = 100 * fit.risk_difference(high, low, rows)
        found.append([*risks["mean"].iloc[[1, 0]], *risks.iloc[2]])
    index = pd.Index(["all together", *names], name="exposure")
    headings = ["risk at low (%)", "risk at high (%)", "mean", "lower", "upper"]
    return pd.DataFrame(found, index, headings)
