"""Axes for the figures of a fit: rows of intervals, effects, and exposures in their own units."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from sparseadd.style import GREY, literal, panels
from sparseadd.terms.variables import Variable


class _RoundRatios(Locator):
    """Ticks for a log axis: the densest run of round numbers that there is room for."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        room = np.clip(axis.get_tick_space() + 1, 4, 7)
        if high < 3 * low:
            return MaxNLocator(room - 1, steps=[1, 2, 5, 10]).tick_values(low, high)
        powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        for digits in ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]):
            ticks = np.outer(10**powers, digits).ravel()
            if np.count_nonzero((low <= ticks) & (ticks <= high)) <= room:
                return ticks
        return 10 ** powers[powers % np.ceil(len(powers) / room) == 0]


def wrapped(label: object, width: int = 30) -> str:
    """A user's name as literal text, in lines short enough to leave room for the plot."""
    return literal(textwrap.fill(str(label), width))


def forests(labels: Any, lines: float = 1, count: int = 1) -> tuple[Figure, list[Axes]]:
    """Panels with a row for each of `labels` from the top down, and room for `lines` in a row."""
    labels, across = [wrapped(label, 45) for label in labels], 2 if count == 4 else 3
    row = max(0.1 + 0.11 * lines, *(0.17 * len(label.splitlines()) for label in labels))
    figure, axes = panels(count, across, sharey=True)
    figure.set_figheight(0.4 + (0.8 + len(labels) * row) * -(-count // across))
    for ax in axes:
        ax.set_yticks(range(len(labels)), labels)
        ax.set_ylim(len(labels) - 0.5, -0.5)
        ax.tick_params(axis="y", length=0)
    return figure, axes


def effect_axis(ax: Axes, axis: str, table: pd.DataFrame) -> None:
    """Mark no effect, and put ratios on a log scale."""
    no_effect = table.attrs.get("no_effect", 0.0)
    (ax.axvline if axis == "x" else ax.axhline)(no_effect, color=GREY, linewidth=0.8, zorder=0)
    if no_effect == 1:
        log_axis(ax, axis)


def exposure_axis(ax: Axes, axis: str, name: str, variable: Variable) -> None:
    """Leave most of the room to the bulk of the values, whatever their skew or outliers."""
    quantiles, line = variable.quantiles, getattr(ax, f"{axis}axis")
    least, low, middle, high, most = quantiles[[0, 1, 10, -2, -1]]
    skewed = high - middle > 2.5 * (middle - low) or least == high
    small_counts = variable.distinct <= 20 and most < 3 * variable.distinct
    if skewed and least >= 0 and most > 10 * least and not small_counts:
        if least > 0:
            log_axis(ax, axis)
        else:
            small = min(
                quantiles[quantiles > 0].min(), variable.unit.inverse(np.array(0.25)).item()
            )
            linear = 10 ** np.floor(np.log10(np.clip(small, most / 1e3, most / 30)))
            getattr(ax, f"set_{axis}scale")("symlog", linthresh=linear, linscale=0.6)
            line.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    scale, label = line.get_transform(), wrapped(name, 28)
    start, low, high, end = scale.transform(np.array([least, low, high, most]))
    # With few untied percentiles, the tail is all that there is to see.
    if len(np.unique(quantiles)) > 10:
        far = np.array([low - start, end - high]) > 2 * (high - low)
        cuts = low - 0.7 * (high - low), high + 0.7 * (high - low)
        start, end = np.where(far, cuts, [start, end])
        label += "\n(extreme values not shown)" * bool(far.any())
    limits = scale.inverted().transform([start, end] + np.array([-0.02, 0.02]) * (end - start))
    ax.set(**{f"{axis}label": label, f"{axis}lim": limits})


def log_axis(ax: Axes, axis: str) -> None:
    """A log scale with plain, round ticks."""
    ax.set(**{f"{axis}scale": "log"})
    line = getattr(ax, f"{axis}axis")
    line.set_major_locator(_RoundRatios())
    line.set_minor_locator(NullLocator())
    line.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
