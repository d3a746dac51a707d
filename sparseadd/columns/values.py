"""A table's columns as numbers or labels, in the rows that can be used."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.columns.lookalikes import are_amounts, are_dates
from sparseadd.columns.names import column_names, fold, match, match_all
from sparseadd.support.arguments import check_choice
from sparseadd.support.messages import listed

FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def column_of(data: pd.DataFrame, name: str) -> pd.Series:
    """The column that `name` means, as a pandas Series even if the frame is from polars."""
    # A search for each of thousands of names would take quadratic time.
    exact = isinstance(data, pd.DataFrame) and data.columns.is_unique and name in data.columns
    return _as_pandas(data[name if exact else match(name, column_names(data))])


def _as_pandas(column: Any) -> pd.Series:
    if isinstance(column, pd.Series):
        return column
    column = column.to_pandas()
    # Only an Enum has an order of its own. Other categories come in the order of the rows.
    unordered = isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered
    if unordered:
        return column.cat.reorder_categories(sorted(column.cat.categories, key=fold))
    return column


def holds_labels(data: pd.DataFrame, name: str) -> bool:
    """Whether a column holds categories. Dates, amounts and numbers mixed with text are not."""
    column = column_of(data, name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(column) or column.dtype.kind in "mM":
        return False
    counts = _spellings(column)
    return not (are_dates(counts) or are_amounts(counts))


def _spellings(column: pd.Series) -> pd.Series:
    """The number of rows with each folded spelling, blanks aside."""
    counts = column.astype(object).value_counts()
    return counts.groupby(counts.index.map(fold)).sum().drop("", errors="ignore")


def select(
    data: pd.DataFrame,
    numbers: Sequence[str],
    labels: Sequence[str] = (),
    *,
    missing: str | None = "raise",
    may_miss: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> pd.DataFrame:
    """The named columns, under the names asked for, with `numbers` as finite floats.

    `missing` is "raise", "drop", or None for an error that does not offer `missing="drop"`.
    A row may lack some, though not all, of the columns in `may_miss`, and any that are `optional`.
    """
    check_choice("missing", missing, ["raise", "drop", None])
    names = [*numbers, *labels]
    found = match_all(names, column_names(data))
    source = {name: _as_pandas(data[key]) for name, key in zip(names, found, strict=True)}
    columns = {name: as_numbers(source[name], name) for name in numbers}
    columns |= {name: _blanks_missing(source[name]) for name in labels}
    index = data.index if isinstance(data, pd.DataFrame) else range(len(data))
    table = pd.DataFrame({k: v.array for k, v in columns.items()}, index=index, copy=True)
    unusable = np.zeros(len(table), dtype=bool)
    counts = {}
    none_seen = table[list(may_miss)].isna().all(axis=1).to_numpy()
    for name, column in table.items():
        bad = ~np.isfinite(column.to_numpy()) if name in numbers else column.isna().to_numpy()
        if name in may_miss:
            bad = np.isinf(column.to_numpy()) | none_seen
        if name in optional:
            bad = bad & column.notna().to_numpy()
        if bad.any():
            counts[name] = int(bad.sum())
            unusable |= bad
    tally = ", ".join(f"{name!r} ({count})" for name, count in counts.items())
    if unusable.all():
        raise ValueError(
            f"No row is complete. Missing or infinite values: {tally}."
            if counts
            else "The table has no rows."
        )
    if counts and missing != "drop":
        how = 'Pass missing="drop" to leave out' if missing else "Fill in or remove"
        raise ValueError(
            f"Missing or infinite values in {tally}. {how} the {unusable.sum()} rows with them."
        )
    return table[~unusable] if counts else table


def yes_or_no(column: pd.Series, what: str) -> np.ndarray:
    """A column of flags. A blank means no."""
    labels = [label for label in column.dropna().unique() if fold(label)]
    if odd := [label for label in labels if fold(label) not in FLAGS]:
        raise ValueError(
            f"{what} must be 1 or 0, true or false, or yes or no, not {listed(odd, 3)}."
        )
    return column.isin([label for label in labels if FLAGS[fold(label)]]).to_numpy()


def _blanks_missing(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    blanks = [label for label in column.dropna().unique() if not fold(label)]
    return column.mask(column.isin(blanks)) if blanks else column


def as_numbers(column: pd.Series, name: str) -> pd.Series:
    """A column as floats, or an error that shows the text in it."""
    if column.dtype.kind in "mM":
        raise ValueError(f"Column {name!r} holds dates or durations. Convert it to a number first.")
    if pd.api.types.is_numeric_dtype(column):
        return column if column.dtype == np.float64 else column.astype(np.float64)
    cells = _blanks_missing(column.astype(object))
    numbers = pd.to_numeric(cells, errors="coerce")
    text = cells[numbers.isna() & cells.notna()]
    if len(text) and are_dates(_spellings(cells)):
        raise ValueError(
            f"Column {name!r} holds dates, such as {listed(text.astype(str).unique(), 3)}. Convert "
            "it to a number, such as days since the study began. If it is a covariate with a few "
            "periods, list it as categorical."
        )
    if len(text):
        advice = "Replace them with numbers or empty cells."
        if isinstance(column.dtype, pd.CategoricalDtype):
            advice += " For the codes of a Stata or SPSS file, read it with value_labels=False."
        raise ValueError(
            f"Column {name!r} should hold numbers, but {len(text)} of its values are text, such as "
            f"{listed(text.unique(), 3)}. {advice} If it is a covariate of categories, list it as "
            "categorical."
        )
    return numbers.astype(np.float64)
