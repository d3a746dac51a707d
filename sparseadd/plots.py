"""Figures for a sparse additive fit. Each draws the table that the fit's method of that name gives.

Options such as `level` and `outcome` go on to that method, and each function returns its figure.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.spatial import KDTree

from sparseadd import style
from sparseadd.axes import effect_axis, exposure_axis, forests, wrapped
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.style import BLUE, GREY, ORANGE, literal, styled
from sparseadd.support.arguments import as_names, check_count
from sparseadd.terms.transforms import FEW_VALUES
from sparseadd.terms.variables import Variable

_MOST_PANELS = 60
_DOTTED: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 1}


@styled
def sizes(fit: SparseAdditiveFit, top: int = 20, level: float = 0.95) -> Figure:
    """The sizes of the `top` terms of `summary`, against the selection threshold.

    Examples
    --------
    >>> figure = sa.plots.sizes(fit)
    """
    check_count("top", top)
    table = fit.summary(level).head(top).rename(columns={"size": "mean"})
    figure, (ax,) = forests(table.index)
    kinds = np.select([table["selected"], table["group"] != ""], [0, 1], 2)
    looks = [("selected", BLUE, "o"), ("in a group", ORANGE, "D"), ("not selected", GREY, ".")]
    keys = {
        label: _intervals(ax, rows, table.iloc[rows], color, marker)
        for kind, (label, color, marker) in enumerate(looks)
        if (rows := np.flatnonzero(kinds == kind)).size
    }
    edges = np.arange(len(table) + 1) - 0.5
    steps: dict[str, Any] = {"orientation": "horizontal", "baseline": None}
    keys["threshold"] = ax.stairs(table["threshold"], edges, **steps, **_DOTTED)
    unit = "residual SDs" if fit.outcome.family == "gaussian" else "standardised"
    ax.set_xlabel(f"size ({unit}), with {_percent(level)} interval")
    return _with_legend(figure, keys)


@styled
def variation_explained(fit: SparseAdditiveFit, top: int = 20, level: float = 0.8) -> Figure:
    """V_k as the largest terms enter, against the full model's mean.

    Examples
    --------
    >>> figure = sa.plots.variation_explained(fit)
    """
    check_count("top", top)
    path = fit.variation_explained(level)
    shown = path.head(top + 1)
    terms = ["none", *shown["term"].iloc[1:]]
    longest = max(len(term) for term in terms)
    figure, ax = plt.subplots(figsize=(style.WIDTH, 3.0 + 0.065 * longest))
    ax.vlines(shown.index, shown["lower"], shown["upper"])
    keys = {
        f"mean and {_percent(level)} interval": ax.plot(shown.index, shown["mean"], "o")[0],
        "all terms": ax.axhline(path["mean"].iloc[-1], **_DOTTED),
    }
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(shown.index, map(literal, terms), **slant if longest < 25 else {"rotation": 90})
    ax.set(xlabel="term added", ylabel="variation explained, $V_k$")
    return _with_legend(figure, keys)


@styled
def curves(fit: SparseAdditiveFit, names: Sequence[str] | None = None, **options: Any) -> Figure:
    """Each `curve` with its pointwise (dark) and simultaneous (light) band, over a rug.

    By default: the selected exposures, and at least the three largest. The rug marks every fifth
    percentile, a long right tail gets a log-like axis, and an exposure of few values gets points.
    Values below a detection limit are shaded. With `by`, each level has a colour and one band.

    Examples
    --------
    >>> figure = sa.plots.curves(fit)
    """
    if names is None:
        mains = fit.summary().loc[lambda table: table.index.isin(fit.design.exposures)]
        names = list(mains.index[mains["selected"] | (np.arange(len(mains)) < 3)])[:_MOST_PANELS]
    split = [_by_outcome(fit.curve(name, **options)) for name in as_names(names)]
    tables = [table for outcomes in split for table in outcomes]
    if not 0 < len(tables) <= _MOST_PANELS:
        raise ValueError(f"A figure takes 1 to {_MOST_PANELS} curves, not {len(tables)}.")
    shared = len(tables) == len(split)
    figure, axes = style.panels(len(tables), 2 if len(tables) == 4 else 3, sharey=shared)
    keys: dict[str, Any] = {}
    shaded: dict[str, Any] = {}
    for ax, table in zip(axes, tables, strict=True):
        name = str(table.index.names[0])
        variable = fit.design.variables.get(name)
        for k, (label, part) in enumerate(_by_level(fit, table).items()):
            line = _curve(ax, part, variable, f"C{k}" if label else BLUE, simultaneous=not label)
            keys |= {label: line} if label else {}
        if variable is not None:
            look: dict[str, Any] = {"color": GREY, "transform": ax.get_xaxis_transform()}
            ax.vlines(variable.quantiles, 0, 0.04, linewidth=1, **look)
        if name in fit.below_limit.index:
            low, high = ax.get_xlim()
            limit = max(fit.below_limit["limit"][name], low)
            shaded["below the limit"] = ax.axvspan(low, limit, color=GREY, alpha=0.15, linewidth=0)
            ax.set_xlim(low, high)
        ax.set_ymargin(0.08)
        if not shared:
            ax.set_ylabel(wrapped(table.attrs["unit"], 24))
    if shared:
        figure.supylabel(wrapped(tables[0].attrs["unit"]), fontsize="medium")
    level = _percent(options.get("level", 0.95))
    keys = keys or {
        f"{level} pointwise": Patch(color=BLUE, alpha=0.32, linewidth=0),
        f"{level} simultaneous": Patch(color=BLUE, alpha=0.12, linewidth=0),
    }
    return _with_legend(figure, keys | shaded)


@styled
def surface(fit: SparseAdditiveFit, first: str, second: str, **options: Any) -> Figure:
    """The mean of a `surface`. If the fit has its rows, it is blank far from them.

    If one exposure has few values, each gets a curve in the other, with its pointwise band.

    Examples
    --------
    >>> figure = sa.plots.surface(fit, "x1", "x2")
    """
    options = {"ratio": False, "points": 40} | options
    table = fit.surface(first, second, **options)
    if table.index.nlevels > 2:
        raise ValueError("A surface is drawn for one outcome, and common to any levels of by.")
    if not set(table.index.names) <= set(fit.design.variables):
        raise ValueError(
            "A surface is drawn for numeric exposures. Use plots.effects on its table."
        )
    variables = {str(name): fit.design.variables[str(name)] for name in table.index.names}
    figure, ax = plt.subplots(figsize=(5.2, 3.9))
    fewer, more = sorted(variables, key=lambda name: variables[name].distinct)
    if max(variables[fewer].distinct, len(table.index.unique(fewer))) <= FEW_VALUES:
        keys = {
            f"{value:g}": _curve(ax, part.droplevel(fewer), variables[more], f"C{k}")
            for k, (value, part) in enumerate(table.groupby(level=fewer))
        }
        ax.set_ylabel(wrapped(table.attrs["unit"]))
        return _with_legend(figure, keys, fewer)
    grid = table["mean"].copy()
    if fit.data is not None:
        rows, points = (
            np.column_stack([v.unit(frame[name].to_numpy()) for name, v in variables.items()])
            for frame in (fit.data, table.index.to_frame())
        )
        grid[KDTree(rows).query(points)[0] > 0.15] = np.nan
    wide, norm = grid.unstack(0), CenteredNorm(table.attrs["no_effect"])
    filled = ax.contourf(wide.columns, wide.index, wide, 12, cmap=style.DIVERGING, norm=norm)
    figure.colorbar(filled, label=wrapped(table.attrs["unit"], 45))
    for axis, (name, variable) in zip("xy", variables.items(), strict=True):
        exposure_axis(ax, axis, name, variable)
    return figure


@styled
def traces(fit: SparseAdditiveFit, count: int = 4) -> Figure:
    """Each chain's draws of the `count` quantities with the least effective sample size.

    Examples
    --------
    >>> figure = sa.plots.traces(fit)
    """
    check_count("count", count)
    worst = fit.diagnostics["ess_bulk"].to_numpy().argsort(kind="stable")[:count]
    quantities = fit.diagnostics.index.unique("quantity")
    shape = (fit.posterior.sizes["chain"], fit.posterior.sizes["draw"], -1)
    draws = np.dstack([fit.posterior[name].to_numpy().reshape(shape) for name in quantities])
    figure, axes = style.panels(len(worst), columns=2, sharex=True)
    for ax, k in zip(axes, worst, strict=True):
        ax.plot(draws[..., k].T, linewidth=0.5, alpha=0.7)
        (quantity, name), checks = fit.diagnostics.index[k], fit.diagnostics.iloc[k]
        ax.set_title(f"{wrapped(name)}\nR-hat {checks['r_hat']:.3f}, ESS {checks['ess_bulk']:.0f}")
        ax.set_ylabel(quantity.replace("_", " "))
    figure.supxlabel("draw (a colour for each chain)", fontsize="medium")
    return figure


@styled
def mixture_effect(fit: SparseAdditiveFit, *arguments: Any, **options: Any) -> Figure:
    """The `mixture_effect` against the quantile.

    Examples
    --------
    >>> figure = sa.plots.mixture_effect(fit)
    """
    tables = _by_outcome(fit.mixture_effect(*arguments, **options))
    figure, axes = style.panels(len(tables), 2 if len(tables) == 4 else 3)
    keys = {}
    for ax, table in zip(axes, tables, strict=True):
        for k, (label, part) in enumerate(_by_level(fit, table).items()):
            style.band(ax, part.index.sort_values(), part.sort_index(), color=f"C{k}")
            keys[label] = Patch(color=f"C{k}")
        effect_axis(ax, "y", table)
        ax.set_ylabel(wrapped(table.attrs["unit"], 30 if len(tables) < 3 else 24))
    figure.supxlabel("quantile of the exposures, against their medians", fontsize="medium")
    return _with_legend(figure, keys, fit.design.by) if fit.design.by else figure


@styled
def survival(fit: SparseAdditiveFit, *arguments: Any, **options: Any) -> Figure:
    """The `survival` curves of two profiles, and their difference.

    Examples
    --------
    >>> table = data.assign(years=np.exp(-data["y"] / 2).clip(upper=2), died=data["y"] > -1.4)
    >>> cox = sa.SparseAdditive(table, "died", ["x2", "x3"], family="cox", time="years").fit()
    >>> figure = sa.plots.survival(cox, {"x2": 0.7}, {"x2": 0.3})
    """
    table = fit.survival(*arguments, **options)
    figure, (left, right) = style.panels(2, 2)
    looks = {"profile": (left, ORANGE), "reference": (left, BLUE), "difference": (right, GREY)}
    for curve, (ax, color) in looks.items():
        part = table[table.index.isin([curve], "curve")].droplevel("curve").sort_index()
        style.band(ax, part.index, part, color=color)
        ax.set_xlabel(wrapped(table.attrs["time"]))
    effect_axis(right, "y", table)
    left.set_ylabel(wrapped(table.attrs["unit"]))
    right.set_ylabel("profile less reference")
    return _with_legend(figure, {k: Patch(color=looks[k][1]) for k in ("profile", "reference")})


@styled
def effects(table: pd.DataFrame) -> Figure:
    """Any table of `mean`, `lower` and `upper` as points with intervals.

    It suits `exposure_effects`, `interaction_effects`, `contrast`, `covariate_effects` and
    `risk_difference`. Each outcome gets a panel, and further index levels set colour and marker.
    An unshrunk estimate is drawn hollow, beneath its shrunk one.

    Examples
    --------
    >>> figure = sa.plots.effects(fit.exposure_effects())
    """
    if not isinstance(table, pd.DataFrame) or not {"mean", "lower", "upper"} <= set(table):
        raise ValueError("Pass a table of mean, lower and upper, such as fit.exposure_effects().")
    if table.empty:
        raise ValueError("The table has no rows to draw.")
    table = _without_repeats(table)
    rows, tables, keys = table.index.unique(0), _by_outcome(table), {}
    tied = table.attrs.get("equal_quartiles", [])
    labels = [f"{row} (equal quartiles)" if row in tied else row for row in rows]
    both = "unshrunk" in table and table["unshrunk"].notna().any()
    figure, axes = forests(labels, (1 + both) * len(tables[0]) / len(rows), len(tables))
    for ax, panel in zip(axes, tables, strict=True):
        index = panel.index
        series = [", ".join(map(str, key[1:])) if index.nlevels > 1 else "" for key in index]
        parts = panel.groupby(np.array(series), sort=False)
        for k, (key, part) in enumerate(parts):
            shift = 0.7 * ((k + 0.5) / len(parts) - 0.5)
            places = rows.get_indexer(part.index.get_level_values(0)) + shift
            look, step = (f"C{k}", "osD^v<>p"[k % 8]), both * 0.17 / len(parts)
            keys[str(key) or "shrunk"] = _intervals(ax, places - step, part, *look)
            if both:
                twin = part[["unshrunk", "unshrunk_lower", "unshrunk_upper"]]
                twin = twin.set_axis(["mean", "lower", "upper"], axis=1)
                hollow = _intervals(ax, places + step, twin, *look, hollow=True)
        effect_axis(ax, "x", panel)
        ax.set_xlabel(wrapped(panel.attrs.get("unit", "effect"), 60 if len(tables) == 1 else 20))
    title = ", ".join(
        str(name).replace("others_at", "others at quantile") for name in index.names[1:]
    )
    keys |= {"unshrunk (hollow)": hollow} if both else {}
    return _with_legend(figure, keys, title) if title or both else figure


@styled
def groups(fit: SparseAdditiveFit, named: Sequence[Sequence[str]] | None = None) -> Figure:
    """The probability of each set of exposures beside its members'. By default, the fit's `groups`.

    Examples
    --------
    >>> figure = sa.plots.groups(fit, [["x1", "x5"]])
    """
    sets = list(fit.groups()["exposures"] if named is None else named)
    if not sets or any(isinstance(members, str) for members in sets):
        raise ValueError("There is no group to draw. Pass sets of exposures: [['lead', 'zinc']].")
    bars = [
        bar
        for members in sets
        for bar in [(f"any of these {len(members)}", members), *((m, [m]) for m in members)]
    ]
    figure, (ax,) = forests([label for label, _ in bars])
    colors = [ORANGE if len(members) > 1 else GREY for _, members in bars]
    chances = [fit.group_probability(members) for _, members in bars]
    ax.bar_label(ax.barh(range(len(bars)), chances, 0.6, color=colors), fmt="%.2f", padding=3)
    ax.set(xlim=(0, 1), xlabel="probability of a size above the threshold")
    return figure


def _by_outcome(table: pd.DataFrame) -> list[pd.DataFrame]:
    """A table for each outcome that was asked for, as each has units of its own."""
    if "units" not in table.attrs or table.index.nlevels < 2 or table.index.names[-1] != "outcome":
        return [table]
    tables = []
    for name in table.index.unique(table.index.nlevels - 1):
        tables.append(table[table.index.get_level_values(-1) == name].droplevel(-1))
        tables[-1].attrs["unit"] = table.attrs["units"].get(name, "effect")
    return tables


def _by_level(fit: SparseAdditiveFit, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A table for each level of the modifier, or else the one table with no label."""
    if table.index.nlevels == 1:
        return {"": table}
    parts = table.groupby(level=fit.design.by, sort=False)
    return {str(label): part.droplevel(-1) for label, part in parts}


def _without_repeats(table: pd.DataFrame) -> pd.DataFrame:
    """Without interactions, an effect is the same wherever the other exposures are held."""
    if "others_at" in table.index.names:
        parts = [part.droplevel("others_at") for _, part in table.groupby(level="others_at")]
        if all(
            part.shape == parts[0].shape and np.allclose(part["mean"], parts[0]["mean"])
            for part in parts
        ):
            return parts[0]
    return table


def _curve(
    ax: Axes, table: pd.DataFrame, variable: Variable | None, color: str, simultaneous: bool = False
) -> Any:
    """Without a variable, the index holds the categories of an exposure."""
    table = table if variable is None else table.sort_index()
    x = np.arange(len(table)) if variable is None else table.index.to_numpy()
    name = str(table.index.name)
    few = variable is None or max(variable.distinct, len(x)) <= FEW_VALUES
    for prefix, alpha in [("", 0.22), ("band_", 0.12)][: 1 + simultaneous]:
        limits = table[f"{prefix}lower"], table[f"{prefix}upper"]
        if few:
            ax.vlines(x, *limits, color=color, alpha=alpha, linewidth=9)
        else:
            ax.fill_between(x, *limits, color=color, alpha=alpha, linewidth=0)
    (line,) = ax.plot(x, table["mean"], "o" if few else "-", color=color, markersize=5)
    effect_axis(ax, "y", table)
    if variable is None or few:
        labels = [wrapped(k, 10) if variable is None else f"{k:.4g}" for k in table.index]
        ax.set_xticks(x, labels)
        ax.set(xlabel=wrapped(name, 28), xmargin=0.25)
    else:
        exposure_axis(ax, "x", name, variable)
    return line


def _intervals(
    ax: Axes, places: Any, table: pd.DataFrame, color: str, marker: str, hollow: bool = False
) -> Any:
    ax.hlines(places, table["lower"], table["upper"], color=color, linewidth=0.8 if hollow else 1.5)
    look = {"color": color, "marker": marker, "markerfacecolor": "white" if hollow else color}
    return ax.plot(table["mean"], places, linestyle="", markersize=5, **look)[0]  # type: ignore[arg-type]


def _with_legend(figure: Figure, keys: Mapping[str, Any], title: str = "") -> Figure:
    labels = [wrapped(label, 24) for label in keys]
    figure.legend(keys.values(), labels, loc="outside upper center", ncols=4, title=literal(title))
    return figure


def _percent(level: float) -> str:
    return f"{100 * level:g}%"
