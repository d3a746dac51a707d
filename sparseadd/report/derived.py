"""Subsets, logarithms and reference categories. Settings name them, and are never run as code."""

import operator
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.columns.names import fold, match
from sparseadd.columns.values import column_of, select, yes_or_no
from sparseadd.model.survey import Survey
from sparseadd.support.messages import listed

_SIGNS = re.compile(r"<=|>=|==|!=|=|<|>")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def numbers(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as numbers, with NaN where it is missing or infinite."""
    return select(table, [name], missing="drop")[name].reindex(table.index)


def categories(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as categories, each in one spelling, with NaN where it is missing."""
    column = select(table, [], [name], missing="drop")[name]
    factor = Factor.learn(column)
    values = pd.Categorical.from_codes(factor.codes(column), pd.Index(factor.levels))
    return pd.Series(values, column.index, name=name).reindex(table.index)


def meeting(table: pd.DataFrame, conditions: Sequence[str]) -> pd.Series:
    """Whether each row meets all the conditions. A missing value meets none."""
    met = pd.Series(True, table.index)
    for condition in conditions:
        met &= _meets(table, *parts(condition, list(table.columns)))
    if not met.any():
        raise ValueError(f"No row is in the subset {listed(conditions)}.")
    return met


def surveyed(
    table: pd.DataFrame, columns: dict[str, str], inside: pd.Series
) -> tuple[Survey, pd.Series]:
    """The survey of a subpopulation, and each row's weight, which is zero outside it."""
    survey = Survey(**columns)
    if not inside.all():
        own = "subset" not in columns or yes_or_no(column_of(table, survey.subset), survey.subset)
        survey = replace(survey, subset=inside.to_numpy() & own)
    return survey, pd.Series(survey.design(table).weights, table.index)


def parts(condition: str, columns: Sequence[str]) -> tuple[str, str, str]:
    """The column, the sign and the value. The column's name and the value may hold signs too."""
    splits = [
        (condition[: sign.start()].strip(), sign[0], condition[sign.end() :].strip())
        for sign in _SIGNS.finditer(condition)
    ]
    if not splits:
        raise ValueError(
            f"subset takes conditions such as 'age >= 60' or 'sex = female', not {condition!r}."
        )
    spellings = set(map(fold, columns))
    name, sign, value = next((split for split in splits if fold(split[0]) in spellings), splits[0])
    return match(name, columns), sign.replace("==", "="), value


def _meets(table: pd.DataFrame, name: str, sign: str, value: str) -> pd.Series:
    if sign in _ORDERS:
        return _ORDERS[sign](numbers(table, name), _number(value, name))
    if table[name].dtype.kind in "iuf":
        column = numbers(table, name)
        equal = column.isin([_number(part, name) for part in value.split("|")])
    else:
        column = categories(table, name)
        levels = list(column.cat.categories)
        wanted = [value] if fold(value) in map(fold, levels) else value.split("|")
        equal = column.isin([_level(part, levels, name) for part in wanted])
    return equal if sign == "=" else column.notna() & ~equal


def _number(text: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f"subset compares {name!r} with {text!r}, which is not a number. "
            "Give each condition by itself."
        ) from None


def _level(text: str, levels: Sequence[str], name: str) -> str:
    return str(match(text, levels, f"category of {name!r} called"))


def logarithm(table: pd.DataFrame, name: str, used: pd.Series) -> pd.Series:
    """The natural logarithm of a column, in the rows that are `used`."""
    values = numbers(table, name).where(used)
    if count := int((values <= 0).sum()):
        raise ValueError(
            f"Column {name!r} is zero or negative in {count} row(s), so it has no logarithm. "
            "Take it out of log, or list a code for missing values in na_values."
        )
    return pd.Series(np.log(values))


def with_reference(table: pd.DataFrame, name: str, reference: str) -> pd.Series:
    """A column as categories, with the reference first."""
    column = categories(table, name)
    levels = list(column.cat.categories)
    levels.sort(key=_level(reference, levels, name).__ne__)
    return column.cat.reorder_categories(levels)
