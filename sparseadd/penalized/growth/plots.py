"""Altman's three figures of a self-modeling regression."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sparseadd import style
from sparseadd.penalized.splines.spline import PenalizedSpline
from sparseadd.style import literal, styled
from sparseadd.support.types import Integers

_MOST_CURVES = 500
_FEWEST_MEANS = 8


@styled
def alignment(
    rows: pd.DataFrame, subject: Integers, shape: pd.DataFrame, names: Mapping[str, str]
) -> Figure:
    """Subjects' curves (a sample, if there are many) before and after aligning, and the shape."""
    figure, axes = style.panels(3, sharex=True, sharey=True)
    shown = subject % -(-(subject[-1] + 1) // _MOST_CURVES) == 0
    # A missing value between subjects lifts the pen, so that one line draws them all.
    breaks = np.flatnonzero(np.diff(subject[shown])) + 1
    for ax, prefix in zip(axes, ["", "aligned_"], strict=False):
        points = rows.loc[shown, [f"{prefix}time", f"{prefix}outcome"]].to_numpy()
        x, y = np.insert(points, breaks, np.nan, axis=0).T
        ax.plot(x, y, color=style.GREY, linewidth=0.4, alpha=0.5)
        ax.scatter(x, y, s=3, color=style.BLUE, alpha=0.6, linewidth=0, zorder=2)
    style.band(axes[2], shape.index, shape)
    for ax, title in zip(axes, ["Raw curves", "Aligned curves", "Common shape"], strict=True):
        ax.set(title=title, xlabel=literal(names["time"]))
    axes[0].set_ylabel(literal(names["outcome"]))
    return figure


@styled
def individuals(
    panels: Mapping[Any, tuple[pd.DataFrame, pd.DataFrame]],
    shape: pd.DataFrame,
    names: Mapping[str, str],
) -> Figure:
    """One panel for each subject's rows and curve."""
    figure, axes = style.panels(len(panels), columns=4, sharey=True)
    for ax, (subject, (rows, curve)) in zip(axes, panels.items(), strict=True):
        ax.plot(shape["mean"], "--", color=style.GREY, linewidth=1, label="common")
        style.band(ax, shape.index, curve, label="own")
        ax.scatter(rows["time"], rows["outcome"], s=12, color="black", zorder=3)
        ax.set(title=literal(f"{names['subject']} {subject}"), xlabel=literal(names["time"]))
    for ax in axes[::4]:
        ax.set_ylabel(literal(names["outcome"]))
    axes[0].legend(handlelength=1.2)
    return figure


@styled
def parameters(subjects: pd.DataFrame, covariate: pd.Series, names: Mapping[str, str]) -> Figure:
    """One panel for each parameter."""
    name = str(covariate.name)
    points = subjects.assign(**{name: covariate.to_numpy()})
    # Nest mates share a hatch day and much else. GML would take that likeness for detail.
    means = points.groupby(name, as_index=False).mean()
    smoothed = means if len(means) >= _FEWEST_MEANS else points
    smooths = [PenalizedSpline(smoothed, key, name).fit("gml") for key in subjects.columns]
    units = {"shift": names["outcome"], "time_shift": names["time"]}
    figure, axes = style.panels(len(smooths), columns=2 if len(smooths) == 4 else 3)
    for ax, smooth in zip(axes, smooths, strict=True):
        key = smooth.outcome
        ax.scatter(covariate, subjects[key], s=8, color=style.GREY, alpha=0.6, linewidth=0)
        ax.plot(smooth.curve()["mean"])
        label = f"{key} ({units[key]})" if key in units else key
        ax.set(xlabel=literal(name), ylabel=literal(label))
    return figure
