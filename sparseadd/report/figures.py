"""The figures that only the report needs, and the user's words on the library's figures."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sparseadd import style
from sparseadd.axes import effect_axis, forests, wrapped
from sparseadd.report import blocks
from sparseadd.report.checks import PERCENTILES
from sparseadd.report.effects import SHRUNK, UNSHRUNK
from sparseadd.report.labels import Labels
from sparseadd.report.wording import number
from sparseadd.style import BLUE, GREY, ORANGE, styled


def in_words(figure: Figure, names: Sequence[str], label: Labels, axis: str = "x") -> Figure:
    """Put labels and units in the place of the columns' names along an axis of each panel."""
    for ax, name in zip(figure.axes, names, strict=False):
        text = getattr(ax, f"{axis}axis").label
        text.set_text(
            text.get_text().replace(wrapped(name, 28), wrapped(label.with_unit(name), 28), 1)
        )
    return figure


def by_label(figure: Figure, by: str | None, label: Labels) -> Figure:
    """Head the legend with the modifier's label, if the colours are its levels."""
    if by is not None:
        figure.legends[0].set_title(wrapped(label(by), 60))
    return figure


def effects_as(figure: Figure, unit: str, percent: bool) -> Figure:
    """Name the vertical axis. With `percent`, differences in a logarithm are marked as such."""
    for ax in figure.axes:
        if percent:
            low, high = 100 * np.expm1(ax.get_ylim())
            ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
            ticks = ticks[(low <= ticks) & (ticks <= high)]
            ax.set_yticks(np.log1p(ticks / 100), [number(tick) for tick in ticks])
        ax.set_ylabel("")
    unit = re.sub(r"\(.*\)$", lambda found: found[0].replace(" ", "\xa0"), unit)
    width = round(11 * figure.get_figheight())
    figure.supylabel(wrapped(unit, width), fontsize="medium", multialignment="center")
    return figure


@styled
def forest(table: pd.DataFrame, selected: Sequence[str], label: Labels) -> Figure:
    """Shrunk and unshrunk effects, with their numbers at the side. Selected ones are in bold."""
    keys = [key if isinstance(key, tuple) else (key,) for key in table.index]
    figure, (ax,) = forests([", ".join([label(key), *level]) for key, *level in keys], lines=1.4)
    kinds = [("shrunk", SHRUNK, BLUE, "o"), ("unshrunk", UNSHRUNK, ORANGE, "s")]
    kinds = kinds[: 1 + table["unshrunk"].notna().any()]
    offset = 8.0
    for k, (name, (middle, lower, upper), color, marker) in enumerate(kinds):
        places = np.arange(len(table)) + 0.3 * (k - (len(kinds) - 1) / 2)
        ax.hlines(places, table[lower], table[upper], color=color, linewidth=1.4)
        ax.plot(table[middle], places, marker, color=color, markersize=3.5)
        texts = list(blocks.intervals(table, middle))
        beside: dict[str, Any] = {"xycoords": ax.get_yaxis_transform(), "size": 8, "va": "center"}
        beside |= {"xytext": (offset, 0), "textcoords": "offset points", "annotation_clip": False}
        ax.annotate(name, (1, -1), color=color, **beside)
        for place, text in enumerate(texts):
            ax.annotate(text, (1, place), **beside)
        offset += 10 + 4.6 * max(map(len, texts))
    for (key, *_), tick in zip(keys, ax.get_yticklabels(), strict=True):
        tick.set(fontweight="bold" if key in selected else "normal", fontsize=9)
    effect_axis(ax, "x", table)
    ax.set_xlabel(wrapped(table.attrs["unit"], 45))
    return figure


@styled
def survival(table: pd.DataFrame, time: str, event: str) -> Figure:
    """The two curves of a fit's `survival`, whose profile is the higher exposure."""
    figure, ax = plt.subplots(figsize=(style.WIDTH, 3))
    for curve, name, color in [("reference", "low", BLUE), ("profile", "high", ORANGE)]:
        part = 100 * table[table.index.get_level_values("curve") == curve].droplevel("curve")
        style.band(ax, part.index, part, color, f"{name} exposure")
    ax.set(xlabel=wrapped(time, 60), ylabel=wrapped(f"% free of the event ({event})", 32))
    ax.legend()
    return figure


@styled
def distributions(columns: Mapping[str, pd.Series]) -> Figure:
    """A histogram of each column, on a log axis if it is positive and skewed.

    They share one set of axes, since a set for each would take longer than the rest of the report.
    """
    across = min(len(columns), 3 if len(columns) <= 9 else 4)
    down = -(-len(columns) // across)
    figure = plt.figure(figsize=(style.WIDTH, 1.25 * down), layout="none")
    ax = figure.add_axes((0, 0, 1, 1), xlim=(0, across), ylim=(0, down), xticks=[], yticks=[])
    ax.set_axis_off()
    for k, (name, column) in enumerate(columns.items()):
        _histogram(ax, name, column.dropna(), k % across + 0.1, down - k // across - 0.55)
    return figure


def _histogram(ax: Axes, name: str, column: pd.Series, left: float, base: float) -> None:
    # The extremes would squeeze everybody else into one bar.
    low, middle, high = column.quantile([0.01, 0.5, 0.99])
    if low == high:
        low, high = column.min(), column.max()
    logarithmic = high > 10 * low > 0 and high - middle > middle - low
    edges = np.geomspace(low, high, 21) if logarithmic else np.linspace(low, high, 21)
    counts = np.histogram(column.clip(low, high), edges)[0]
    places = left + np.linspace(0, 0.8, 21)
    ax.stairs(base + 0.5 * counts / counts.max(), places, baseline=base, fill=True, color=BLUE)
    for k, side in [(0, "left"), (10, "center"), (20, "right")]:
        ax.text(places[k], base - 0.03, number(edges[k]), ha=side, va="top", size=7, color=GREY)
    title = wrapped(name + ", log axis" * bool(logarithmic), 28)
    ax.text(places[10], base - 0.15, title, ha="center", va="top", size=8)


@styled
def correlations(table: pd.DataFrame) -> Figure:
    """A heat map, with the names and numbers where they fit."""
    count = len(table)
    figure, ax = plt.subplots(figsize=(style.WIDTH, min(1.8 + 0.2 * count, 6)))
    edges = np.arange(count + 1) + 0.5
    colors = {"vmin": -1, "vmax": 1, "cmap": style.DIVERGING, "rasterized": count > 40}
    mesh = ax.pcolormesh(edges, edges, table.to_numpy(), **colors)  # type: ignore[arg-type]
    figure.colorbar(mesh, label="Spearman correlation", aspect=30, ticks=[-1, 0, 1])
    if count <= 40:
        labels = [wrapped(f"{name} ({k})", 40) for k, name in enumerate(table, 1)]
        ax.set_yticks(range(1, count + 1), labels)
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    for (row, column), value in np.ndenumerate(table if count <= 12 else []):
        ink = "white" if abs(value) > 0.6 else "black"
        text = "" if np.isnan(value) else f"{value:z.2f}"
        ax.text(column + 1, row + 1, text, ha="center", va="center", size=8, color=ink)
    ax.invert_yaxis()
    ax.tick_params(length=0, labelsize=8)
    return figure


@styled
def checks(points: pd.DataFrame, label: Labels) -> Figure:
    """One row of panels for each outcome, from the first table of `checks.compare`."""
    parts = list(points.groupby(["outcome", "check"], sort=False))
    figure, axes = style.panels(len(parts))
    for ax, ((outcome, check), part) in zip(axes, parts, strict=True):
        style.band(ax, part["x"], part, GREY)
        ax.plot(part["x"], part["observed"], "o", markersize=3.5)
        ax.locator_params(nbins=4)
        if check == PERCENTILES:
            ax.set(xlabel=check, ylabel=wrapped(label(str(outcome)), 24))
        else:
            ax.set(xlabel=wrapped(f"predicted {label(str(outcome))}", 26), ylabel=check)
    return figure
