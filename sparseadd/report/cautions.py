"""Data and settings that run, but are probably not what was meant."""

import re

import numpy as np
import pandas as pd

from sparseadd.model.additive import SparseAdditive
from sparseadd.report.analysis import Analysis
from sparseadd.report.wording import joined

_CODE = re.compile(r"-([789])\1*|99|([789])\2{2,}")


def of(analysis: Analysis) -> list[str]:
    """Every warning about the input that the report's reader must see."""
    model, spec = analysis.model, analysis.model.specification
    lines = list(analysis.doubts)
    numeric = [*([] if spec.family == "binomial" else spec.outcomes), *spec.roles, *spec.numeric]
    coded = {name: codes for name in numeric if (codes := _codes(model.data[name]))}
    if coded:
        codes = sorted(set().union(*coded.values()))
        lines.append(
            f"Values that look like codes were used as numbers in {joined(coded)}. If they mean "
            f"missing, pass na_values={codes}."
        )
    lines += [
        f'{name} has only two values, but is modelled as Gaussian. Use family="binomial" for odds '
        "ratios."
        for name in spec.outcomes
        if spec.family == "gaussian" and model.data[name].nunique() == 2
    ]
    if _offset_wants_a_logarithm(model):
        lines.append(
            f"The counts follow {spec.offset} itself much better than its exponential. An offset "
            "must be the logarithm of person-time, or every effect is wrong."
        )
    if model.dropped > len(model.data):
        lines.append("Most rows were dropped for missing values, so the rest may be untypical.")
    return lines


def _codes(column: pd.Series) -> list[int]:
    """Values such as -9 or 999 that lie well outside all the others."""
    values = column.dropna().unique()
    codes = [int(value) for value in values[values % 1 == 0] if _CODE.fullmatch(str(int(value)))]
    rest = values[~np.isin(values, codes)]
    if not len(rest):
        return []
    least, reach = rest.min(), 1.5 * np.abs(rest).max()
    return [code for code in codes if abs(code) > reach or code < 0 <= least]


def _offset_wants_a_logarithm(model: SparseAdditive) -> bool:
    """Vuong's test between two Poisson models: means in proportion to t, and to exp(t)."""
    spec = model.specification
    if spec.offset is None or spec.family != "negative_binomial":
        return False
    time, counts = (model.data[name].to_numpy() for name in (spec.offset, spec.outcomes[0]))
    if time.min() <= 0 or np.ptp(time) == 0:
        return False
    plain, given = (counts.sum() * t / t.sum() for t in (time, np.exp(time - time.max())))
    gains = counts * np.log(plain / given) - plain + given
    return bool(gains.sum() > 3 * gains.std() * np.sqrt(len(gains)))
