"""Figures of the penalized spline and the varying-coefficient model."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparseadd import style
from sparseadd.penalized.splines.design import INTERCEPT
from sparseadd.style import literal, styled

_MOST_POINTS = 5000


@styled
def spline(table: pd.DataFrame, outcome: str, derivative: int, rows: pd.DataFrame | None) -> Figure:
    """A curve over its data (a sample of them, if there are many), or a derivative."""
    figure, (ax,) = style.panels(1)
    x = str(table.index.name)
    if derivative:
        ax.axhline(0, color=style.GREY, linewidth=0.8)
    elif rows is not None:
        shown = rows.sample(min(len(rows), _MOST_POINTS), random_state=0)
        size = 12 if len(shown) < 500 else 2
        ax.scatter(shown[x], shown[outcome], s=size, color=style.GREY, alpha=0.7, linewidth=0)
    labels = [outcome, f"Change in {outcome} per unit of {x}"]
    _draw(
        ax, table, labels[derivative] if derivative < 2 else f"Derivative {derivative} of {outcome}"
    )
    return figure


@styled
def coefficients(tables: Mapping[str, pd.DataFrame], outcome: str) -> Figure:
    """One panel for each term's coefficient."""
    figure, axes = style.panels(len(tables), columns=2 if len(tables) == 4 else 3)
    for ax, (term, table) in zip(axes, tables.items(), strict=True):
        if term != INTERCEPT:
            ax.axhline(0, color=style.GREY, linewidth=0.8)
        _draw(ax, table, outcome if term == INTERCEPT else f"Change in {outcome} per unit")
        ax.set_title(literal(term))
    return figure


def _draw(ax: Axes, table: pd.DataFrame, label: str) -> None:
    style.band(ax, table.index, table)
    ax.set(xlabel=literal(table.index.name), ylabel=literal(label))
