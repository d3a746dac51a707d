"""Which values lie below a detection limit, and what each one's limit is."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparseadd.columns.names import column_names, fold, match
from sparseadd.columns.values import FLAGS, as_numbers, column_of, yes_or_no
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats

# The limit as a multiple of the value that stands for it, the commonest convention first.
_FACTORS = {"limit/sqrt2": 2**0.5, "limit/2": 2.0, "limit": 1.0}
FILLS = [*_FACTORS, "blank"]
_BELOW = re.compile(r"<=? ?(\d*\.?\d+(?:e[-+]?\d+)?)")
_UNDETECTED = re.compile(r"< ?(?:l?lo[dq]|m?dl)|n\.?d\.?|bdl|not detected")
# Published fills are rounded, so a limit worked out from one is only this exact.
_ROUNDING = 1.2


class Censored(NamedTuple):
    """A column as numbers, with the limit of each value that is below one, and else NaN."""

    values: Floats
    limits: Floats
    notes: list[str]


def sources(data: pd.DataFrame, below_limit: Any, numbers: Sequence[str]) -> dict[str, Any]:
    """What `below_limit` gives for each numeric column: a column's name, a limit, or False."""
    if below_limit is None or below_limit is True:
        return {}
    if below_limit is False:
        return dict.fromkeys(numbers, False)
    if isinstance(below_limit, str):
        known = set(map(fold, column_names(data)))
        flags = {name: name + below_limit for name in numbers if fold(name + below_limit) in known}
        if not flags:
            raise ValueError(
                f"below_limit={below_limit!r} is taken as a suffix, but there is no column such as "
                f"{numbers[0] + below_limit!r}. Pass a dict of flag columns or limits."
            )
        return flags
    if not isinstance(below_limit, Mapping):
        raise ValueError(f"below_limit must be a dict, a suffix or False, not {below_limit!r}.")
    return {match(k, numbers, "numeric exposure or covariate"): v for k, v in below_limit.items()}


def read(data: pd.DataFrame, name: str, source: Any, filled: str | None) -> Censored:
    """One column, with the limits that its cells and `source` state. Zeros stay zeros."""
    values, limits, undetected = parse(column_of(data, name), name)
    flagged = np.zeros(len(values), bool)
    if isinstance(source, str) and _holds_flags(column_of(data, source)):
        flagged = yes_or_no(column_of(data, source), source) & np.isnan(limits)
    elif source is not None:
        stated = _stated_limits(data, name, source)
        below = (values < stated) & (values != 0) | undetected
        heaped = np.count_nonzero(values == stated) >= 5 and not below.any()
        if filled == "limit" or (filled is None and heaped):
            below |= values == stated
        if filled == "blank":
            below |= np.isnan(values)
        limits = np.where(below & np.isnan(limits), stated, limits)
    detected = values[~flagged & np.isnan(limits) & np.isfinite(values) & (values != 0)]
    fills = flagged & np.isfinite(values) & (values != 0)
    unknown = (flagged | undetected) & ~fills & np.isnan(limits)
    if (flagged | undetected | np.isfinite(limits)).any() and len(np.unique(detected)) < 3:
        raise ValueError(f"Almost every value of {name!r} is below its limit. Leave it out.")
    notes = []
    if fills.any():
        limits[fills] = values[fills] * _fill_factor(name, values[fills], detected, filled)
    if unknown.any():
        limits[unknown] = detected.min()
        notes.append(
            f"No limit is given for some of {name!r}, so its least detected value is used."
        )
    return Censored(np.where(np.isfinite(limits) & ~fills, stand_in(limits), values), limits, notes)


def parse(column: pd.Series, name: str) -> tuple[Floats, Floats, np.ndarray]:
    """The numbers, the limit in each cell such as "<0.05", and the cells such as "ND"."""
    limits, undetected = np.full(len(column), np.nan), np.zeros(len(column), bool)
    if not pd.api.types.is_numeric_dtype(column) and column.dtype.kind not in "mM":
        rows, labels = pd.factorize(column)
        cells = [fold(label) for label in labels] + [""]
        found = [_BELOW.fullmatch(cell) for cell in cells]
        limits = np.array([float(below[1]) if below else np.nan for below in found])[rows]
        undetected = np.array([bool(_UNDETECTED.fullmatch(cell)) for cell in cells])[rows]
        column = column.mask(undetected | np.isfinite(limits))
    return as_numbers(column, name).to_numpy(), limits, undetected


def stand_in(limits: Floats) -> Floats:
    """What a table shows for a value below its limit, until it is imputed."""
    return np.where(limits > 0, limits / 2**0.5, limits)


def plain_fill(values: Floats) -> tuple[float, float] | None:
    """The lowest value and the limit that it stands for, if its heap is plainly a fill.

    It must hold a fiftieth of an otherwise finely measured column, and tower over its neighbours.
    """
    lowest = np.fmin.reduce(values)
    heap = np.count_nonzero(values == lowest)
    if lowest == 0 or heap < max(10, 0.02 * len(values)):
        return None
    distinct, counts = np.unique(values[values > lowest], return_counts=True)
    if len(distinct) < 20:
        return None
    gap, step = distinct[0] - lowest, np.median(np.diff(distinct[:6]))
    # A limit is at most twice its fill, or one more on a log scale. Further off is another thing.
    if gap > (1.5 * lowest if lowest > 0 else 1.2) + 3 * step:
        return None
    # Coarsely rounded values just above a limit are common too, but they leave no gap.
    towers = heap > (1.5 if gap > 1.5 * step else 6) * np.median(counts[:5])
    return (float(lowest), float(distinct[0])) if towers else None


def _holds_flags(column: pd.Series) -> bool:
    numbers = pd.to_numeric(column.dropna().astype(object), errors="coerce")
    return numbers.hasnans or all(fold(label) in FLAGS for label in column.dropna().unique())


def _stated_limits(data: pd.DataFrame, name: str, source: Any) -> Floats:
    if isinstance(source, str):
        return as_numbers(column_of(data, source), source).to_numpy()
    if isinstance(source, bool) or not isinstance(source, Real) or not np.isfinite(float(source)):
        raise ValueError(f"The limit of {name!r} must be a number or a column, not {source!r}.")
    return np.full(len(data), float(source))


def _fill_factor(name: str, fills: Floats, detected: Floats, filled: str | None) -> float:
    """The convention that the detected values bear out: they begin at the lowest limit."""
    if np.median(fills) > np.quantile(detected, 0.9):
        raise ValueError(
            f"The flagged values of {name!r} are its highest. 1 must mean below the limit."
        )
    if filled == "blank":
        raise ValueError(f'filled="blank", but the flagged rows of {name!r} hold numbers.')
    if fills.min() < 0:
        raise ValueError(
            f"{name!r} has negative fills, as if logged. Pass it unlogged, or its limit."
        )
    lowest = np.sort(detected)[:10]

    def borne_out(factor: float) -> bool:
        limit = fills.min() * factor
        overlap = np.count_nonzero(detected < limit / _ROUNDING) > max(2, 0.005 * len(detected))
        gap = lowest[0] > _ROUNDING * limit and lowest[0] - limit > np.ptp(lowest)
        return not overlap and not gap

    fitting = [convention for convention, factor in _FACTORS.items() if borne_out(factor)]
    if filled is not None and fitting and filled not in fitting:
        raise ValueError(
            f"filled={filled!r} does not suit {name!r}: its detected values do not begin at the "
            f"limit that this implies. They suit {listed(fitting)}."
        )
    return _FACTORS[filled or (fitting or ["limit/sqrt2"])[0]]
