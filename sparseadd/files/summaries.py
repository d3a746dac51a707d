"""Finds rows of means, totals or detection limits at either end of a table, by arithmetic."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.files.cells import TOP, form_of, spell
from sparseadd.support.messages import listed

_EDGE = 10  # So many rows at either end may summarise the rest.
# A total that is out of date no longer adds up, so only its name can give it away.
_NAMED = r"(?i)((grand |sub)?totals?|sum|mean|average|median|min|max|sd|n|l?lo[dq])\s*(\(.*\))?:?"


def check_no_summaries(table: pd.DataFrame, rows: pd.Index) -> None:
    """Refuse a table with summary rows. `rows` has the number of each row in the file."""
    # In a large table a few columns say enough.
    columns = table.iloc[:, :: 1 + table.size // 300_000].select_dtypes(exclude="datetime")
    numbers = columns.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    first = table.iloc[:, 0]  # A gap among numbers is a missing value, and no sign of a summary.
    labels = first.astype(object).fillna("0" if first.dtype == float else "").map(spell).to_numpy()
    found = {*rows[::-1][_leading(numbers[::-1], labels[::-1])], *rows[_leading(numbers, labels)]}
    if shown := listed(sorted(found), 2 * _EDGE):
        raise ValueError(
            f"Row {shown} looks like a summary of the others, or like detection limits. Pass "
            f"skip=[{shown}] to leave it out, or skip=[] if every row is an observation."
        )


def _leading(numbers: np.ndarray, labels: np.ndarray) -> list[int]:
    """Which of the first rows summarise the rest. An odd label looks like no identifier."""
    edge = min(_EDGE, (len(labels) - 1) // 2)
    usual = set(map(form_of, labels[edge : edge + 10 * TOP]))
    odd = [form not in usual and not form.endswith("0") for form in map(form_of, labels[:edge])]
    for size in range(edge, 0, -1):
        found = _summaries(numbers[:size], numbers[size:], odd[:size])
        if any(found) and (found[-1] or odd[size - 1]):
            return [k for k in range(size) if found[k] or odd[k]]
    named = [k for k in range(edge) if re.fullmatch(_NAMED, labels[k])]
    # "SD" is also a state, and "Max" a name.
    return [k for k in named if odd[k] or (len(labels[k]) > 3 and (labels == labels[k]).sum() == 1)]


@np.errstate(all="ignore")
def _summaries(block: np.ndarray, body: np.ndarray, odd: list[bool]) -> list[bool]:
    """Whether each row of `block` is one statistic of `body`, beyond coincidence."""
    varies = (np.fmin.reduce(body) < np.fmax.reduce(body)) & ~np.isinf(body).any(0)
    block, body = block[:, varies], body[:, varies]
    count, mean, sd = np.isfinite(body).sum(0), np.nanmean(body, 0), np.nanstd(body, 0, ddof=1)
    moments = [count, mean, mean * count, sd, sd**2, sd / count**0.5, sd * (1 - 1 / count) ** 0.5]
    # A participant can be the lowest in everything, so a quantile counts only under an odd label.
    quantiles: Any = np.nanquantile(body, np.arange(5) / 4, 0) if any(odd) and body.size else []
    lowest = np.fmin.reduce(body)
    second = np.fmin.reduce(np.where(body > lowest, body, np.nan))
    found = []
    for row, digit, is_odd in zip(block, _last_digit(block), odd, strict=True):
        statistics = np.array([*moments, *(quantiles if is_odd else [])])
        error, filled = np.abs(statistics - row), np.isfinite(row)
        agrees = error <= 0.51 * digit + 1e-9 * np.abs(row)
        # The chance that a participant has such a value. Coarse agreement is no evidence.
        density = digit * sd / (2 * (sd**2 + (row - mean) ** 2))
        chance = np.maximum(density, (body == row).sum(0) / count)
        telling = agrees & (chance < 0.1) & (error <= 0.1 * np.minimum(sd, np.abs(row)))
        chances = np.where(telling, chance, 1).prod(1)
        # One column may number the rows. Under an odd label, half may hold something else.
        fits = (filled & ~agrees)[:, int(varies[0]) :].sum(1) <= is_odd * (filled.sum() - 1) / 2
        limits = is_odd and 1 < (row < second).sum() == filled.sum() > (row == lowest).sum()
        found.append(bool(limits or (fits & (chances < (1e-3 if is_odd else 1e-6))).any()))
    return found


def _last_digit(numbers: np.ndarray) -> np.ndarray:
    """The unit of the last digit of each number: 0.01 for 4.96, and 1 for 40."""
    exponents = [Decimal(spell(float(x))).as_tuple().exponent for x in np.nan_to_num(numbers).flat]
    return 10.0 ** np.array(exponents, dtype=float).reshape(numbers.shape)
