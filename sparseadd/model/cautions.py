"""Data and settings that run, but are probably not what was meant."""

import re

import numpy as np
import pandas as pd

from sparseadd.model.specification import Specification
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats

_CODE = re.compile(r"-([789])\1*|99|([789])\2{2,}")


def of(spec: Specification, table: pd.DataFrame) -> list[str]:
    """A sentence for each doubt about the input."""
    numeric = [name for name in spec.outcomes if spec.family in ("gaussian", "negative_binomial")]
    coded = {k: found for k in [*numeric, *spec.numbers] if (found := codes(table[k].to_numpy()))}
    lines = []
    if coded:
        lines.append(
            f"Values that look like codes were used as numbers in {listed(coded)}. If they mean "
            f"missing, pass na_values={sorted(set().union(*coded.values()))} when reading the file."
        )
    for name in spec.outcomes if spec.family == "gaussian" else []:
        y = table[name].dropna().to_numpy()
        if ((y == y.min()) | (y == y.max())).all():
            lines.append(
                f'{name!r} has only two values, but is modelled as Gaussian. Use family="binomial" '
                "for odds ratios."
            )
        elif spec.errors == "gaussian" and _one_value_dominates(y):
            lines.append(
                f"One value of {name!r} makes up most of its variance, so null exposures can seem "
                'to matter. Look for a code such as 9999, or pass errors="robust".'
            )
    counted = spec.offset is not None and spec.family == "negative_binomial"
    if counted and _wants_a_logarithm(*table[[spec.offset, spec.outcomes[0]]].to_numpy().T):
        lines.append(
            f"The counts follow {spec.offset!r} itself much better than its exponential. An offset "
            "must be the logarithm of person-time, or every effect is wrong."
        )
    return lines


def codes(values: Floats) -> list[int]:
    """Values such as -9 or 999 that lie well outside all the others."""
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    if not any(end % 1 == 0 and _CODE.fullmatch(str(int(end))) for end in ends):
        return []
    values = np.unique(values[np.isfinite(values)])
    found = [int(value) for value in values[values % 1 == 0] if _CODE.fullmatch(str(int(value)))]
    rest = values[~np.isin(values, found)]
    if not len(rest):
        return []
    reach = 1.5 * np.abs(rest).max()
    # A skewed column of whole numbers can end on a lone 777 by chance.
    found = [code for code in found if code < 0 or str(code)[0] == "9" or code > 3 * reach]
    return [code for code in found if abs(code) > reach or code < 0 <= rest.min()]


def without_wild_outcomes(
    table: pd.DataFrame, outcomes: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The table with codes and the like among the outcomes made missing, and what was done."""
    lines = []
    for name in outcomes:
        y = table[name].to_numpy()
        found = codes(y)
        wild = np.isin(y, found)
        wild |= _isolated(np.where(wild, np.nan, y))
        if wild.any() and len(np.unique(y[~wild])) > 1:
            table[name] = np.where(wild, np.nan, y)
            kind = f"look like codes ({listed(found)})" if found else "lie far beyond all the rest"
            lines.append(
                f"{wild.sum()} value(s) of {name!r} {kind}, and were set aside as missing. "
                'errors="gaussian" keeps them.'
            )
    return (table.dropna(subset=outcomes, how="all").copy() if lines else table), lines


def _isolated(y: Floats) -> np.ndarray:
    """Up to three values, each ten times as far from the median as any other."""
    if np.isfinite(y).sum() < 30:
        return np.zeros(len(y), bool)
    distance = np.nan_to_num(np.abs(y - np.nanmedian(y)))
    top = np.sort(distance)[::-1][:4]
    before_a_gap = top[:-1][(top[:-1] > 10 * top[1:]) & (top[1:] > 0)]
    return distance >= before_a_gap.min(initial=np.inf)


def _one_value_dominates(y: Floats) -> bool:
    row = np.abs(y - y.mean()).argmax()
    rest = np.delete(y, row)
    return bool((y[row] - rest.mean()) ** 2 > max(100, len(rest)) * rest.var())


def _wants_a_logarithm(time: Floats, counts: Floats) -> bool:
    """Vuong's test between two Poisson models: means in proportion to t, and to exp(t)."""
    if time.min() <= 0 or np.ptp(time) == 0:
        return False
    plain, given = (counts.sum() * t / t.sum() for t in (time, np.exp(time - time.max())))
    gains = counts * np.log(plain / given) - plain + given
    return bool(gains.sum() > 3 * gains.std() * np.sqrt(len(gains)))
