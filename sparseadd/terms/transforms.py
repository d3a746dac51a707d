"""Monotone maps from an exposure's own units to the unit interval.

A fit is saved with its maps and quantiles, so these avoid any value that only one row has.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparseadd.storage.records import stored_as
from sparseadd.support.compiling import entry_point
from sparseadd.support.types import Floats, Integers

TRANSFORMS = ("robust", "rank", "minmax", "unit")
# How far the 5th and 95th percentiles may be from symmetry about the median, as a share of their
# distance. A log-normal with unit log scale has 0.68, and a Gaussian sample about ±0.05.
SKEW_ALLOWED = 0.2
FEW_VALUES = 5  # so few that they are levels, which are drawn and stored as they are
_BAND = 0.2  # a band's far edge is 22% further out than its near edge


@stored_as("unit_map")
@dataclass(frozen=True)
class UnitMap:
    """A piecewise linear map through a few points, constant beyond the first and the last."""

    values: Floats
    positions: Floats

    @classmethod
    def learn(cls, ordered: Floats, transform: str, name: str) -> Self:
        """The map for the sorted values of a column."""
        ends = ordered[[0, -1]]
        if transform == "unit":
            if ends[0] < 0 or ends[1] > 1:
                raise ValueError(
                    f'transform="unit" needs values in [0, 1], but column {name!r} runs from '
                    f"{ends[0]:g} to {ends[1]:g}. Choose another transform."
                )
            return cls(np.array([0.0, 1.0]), np.array([0.0, 1.0]))
        learn = {"minmax": lambda *_: (ends, ends), "rank": _ranks, "robust": _robust}[transform]
        values, positions = learn(*_tally(ordered))
        return cls(values, (positions - positions[0]) / (positions[-1] - positions[0]))

    def __call__(self, x: Floats) -> Floats:
        points = np.array(x, dtype=float, order="C")
        _interpolate(np.array([self.values, self.positions], dtype=float), points.reshape(-1))
        return points

    def inverse(self, positions: Floats) -> Floats:
        """The values, in the exposure's own units, at positions in the unit interval."""
        return np.interp(positions, self.positions, self.values)


# np.interp gives the same values, but its search mispredicts its branches and is most of a design's
# cost.
@entry_point
def _interpolate(nodes: Floats, x: Floats) -> None:
    values, positions = nodes[0], nodes[1]
    for i in range(len(x)):
        k, left = 0, len(values) - 1
        while left > 1:
            half = left >> 1
            k += half * (values[k + half] <= x[i])
            left -= half
        if x[i] <= values[0]:
            x[i] = positions[0]
        elif x[i] >= values[-1]:
            x[i] = positions[-1]
        else:
            share = (x[i] - values[k]) / (values[k + 1] - values[k])
            x[i] = positions[k] + share * (positions[k + 1] - positions[k])


def quantiles(ordered: Floats, probabilities: Floats, weights: Floats | None = None) -> Floats:
    """Those of a sorted column, for probabilities that run from 0 to 1.

    They are `np.quantile`'s, unless that is a value of one row alone. An end then moves in to the
    near edge of its band, and any other goes a tenth of the way to the next value.
    """
    distinct, counts = _tally(ordered)
    places = (probabilities * (len(ordered) - 1)).round(6)
    if weights is not None:
        middles = np.cumsum(weights) - weights / 2
        wanted = middles[0] + probabilities * (middles[-1] - middles[0])
        places = np.interp(wanted, middles, np.arange(len(ordered))).round(6)
    alone = counts[np.searchsorted(distinct, ordered[places.astype(int)])] == 1
    places += 0.1 * (alone & (places % 1 == 0) & (len(distinct) > FEW_VALUES))
    values = np.interp(places, np.arange(len(ordered)), ordered)
    low, high = _ends(distinct, counts)[0]
    return np.r_[min(low, values[1]), values[1:-1], max(high, values[-2])]


def untied_median(ordered: Floats, tied: float) -> float:
    """The median of the values on the fuller side of a tie, or near it if that is one row's."""
    others = max(ordered[ordered > tied], ordered[ordered < tied], key=len)
    middle = (len(others) - 1) // 2
    distinct, counts = _tally(ordered)
    if len(distinct) <= FEW_VALUES or counts[np.searchsorted(distinct, others[middle])] > 1:
        return float(others[middle])
    return float(others[middle : middle + 2].mean())


def _tally(ordered: Floats) -> tuple[Floats, Integers]:
    """The distinct values and their counts, without the sort that `np.unique` would repeat."""
    first = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    return ordered[first], np.diff(first, append=len(ordered))


def _ends(distinct: Floats, counts: Integers) -> Floats:
    """The range as (inner or outer, low or high): exact if rows share an end, else its band."""
    ends = distinct[[0, -1]]
    if len(distinct) <= FEW_VALUES:
        return np.array([ends, ends])
    return np.where(counts[[0, -1]] > 1, ends, _bands(ends, _shoulders(distinct), distinct))


def _shoulders(distinct: Floats) -> Floats:
    """Where the outer twentieths of the distinct values begin."""
    k = (len(distinct) - 1) // 20
    return (distinct[[k, -k - 1]] + distinct[[k + 1, -k - 2]]) / 2


def _bands(values: Floats, origins: Floats, distinct: Floats) -> Floats:
    """The near and far edges of the bands that hold some values, as seen from their origins.

    The bands are laid out from the bulk of the column, so they follow a change of units, which
    round numbers would not, and they do not move with the value that they hide.
    """
    unit = np.ptp(_shoulders(distinct)) * np.sign(values - origins)
    # Edges at half steps are irrational, so that rounded data never lie on one.
    steps = np.round(np.log((values - origins) / unit) / _BAND) + np.array([[-0.5], [0.5]])
    return origins + unit * np.exp(_BAND * steps)


def _ranks(distinct: Floats, counts: Integers) -> tuple[Floats, Floats]:
    """Mid-ranks at up to 100 quantiles, and on both sides of each large tie."""
    total, last = np.cumsum(counts), len(distinct) - 1
    steps, ranks = int(np.clip(total[-1] // 5, 2, 100)), total - counts / 2
    nodes = np.searchsorted(total, np.linspace(0, total[-1] - 1, steps + 1), side="right")
    ties = np.flatnonzero(counts > total[-1] / steps)
    ties, sides = np.tile(ties, 2), np.r_[ties - 1, ties + 1].clip(0, last)
    exact = np.r_[0, last, sides]
    nodes, values = np.union1d(nodes, exact), distinct.copy()
    lone = (counts[sides] == 1) & (sides > 0) & (sides < last)
    values[sides[lone]] = _bands(distinct[sides[lone]], distinct[ties[lone]], distinct)[0]
    # Other nodes pass between a value of one row and the next.
    between = np.setdiff1d(nodes[counts[nodes] == 1], exact)
    values[between] = (distinct[between] + distinct[between + 1]) / 2
    ranks[between] = (ranks[between] + ranks[between + 1]) / 2
    values[[0, -1]] = _ends(distinct, counts)[1]
    return values[nodes], ranks[nodes]


def _robust(distinct: Floats, counts: Integers) -> tuple[Floats, Floats]:
    """The mildest log-like bend that makes the bulk roughly symmetric, with outliers drawn in.

    A symmetric exposure without outliers is only rescaled, so a straight line stays straight.
    """
    # A heap at zero or at the detection limit says nothing of how the other values are spread.
    total = np.cumsum(np.minimum(counts, np.partition(counts, -2)[-2]))
    bulk = distinct[np.searchsorted(total, np.array([0.01, 0.05, 0.5, 0.95, 0.99]) * total[-1])]
    if not bulk[1] < bulk[2] < bulk[3]:
        return _ranks(distinct, counts)
    origin, bend, linear = _mildest_bend(bulk)
    limits = _ends(distinct, counts)[1]
    ends = np.arcsinh((limits - origin) / bend)
    inner, outer = _fenced(ends, *np.arcsinh((bulk[[1, 3]] - origin) / bend))
    # A prime number of steps, so that none ends on the 5th or 95th percentile, which is one row's.
    positions = np.linspace(inner[0], inner[1], 2 if linear else 128)
    values = origin + bend * np.sinh(positions)
    keep = slice(int(inner[0] == ends[0]), len(values) - int(inner[1] == ends[1]))
    return (
        np.concatenate([limits[:1], values[keep], limits[1:]]),
        np.concatenate([outer[:1], positions[keep], outer[1:]]),
    )


def _mildest_bend(bulk: Floats) -> tuple[float, float, bool]:
    """The origin and scale of arcsinh that make the bulk symmetric, and whether it is straight."""
    right_skewed = bulk[3] + bulk[1] > 2 * bulk[2]
    origin = bulk[0] if right_skewed else bulk[4]
    bends = np.geomspace(1e3, 1e-6, 73) * (bulk[3] - bulk[1])
    low, middle, high = np.arcsinh((bulk[1:4, None] - origin) / bends)
    skew = (high + low - 2 * middle) / (high - low) * (1 if right_skewed else -1)
    k = np.argmax(skew <= max(SKEW_ALLOWED, skew.min() + 0.05))
    return origin, bends[k], k == 0


def _fenced(ends: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Where the fences cut the range, and the positions of its ends once they are drawn in."""
    # The fences lie 3.6 standard deviations out for a Gaussian. The rest gets 0.7 more at most.
    width = high - low
    inner = ends.clip(low - 0.6 * width, high + 0.6 * width)
    return inner, inner + 0.2 * width * np.tanh((ends - inner) / (0.2 * width))
