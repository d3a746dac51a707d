"""What the cells of a text file or spreadsheet mean: numbers, labels or missing values."""

import datetime
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sparseadd.columns.names import match
from sparseadd.support.messages import listed, warn

# These never stand for a measurement, whereas "ND", "<LOD", "None" and "." may.
MISSING_MARKERS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '’\u00a0\u202f\u2009"
_IDENTIFIER = "0[0-9]+|[0-9]{16,}"  # A float would lose the first or the last digits.
_TWO_READINGS = "[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_NUMBER = {
    mark: f"[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}([{other}{_SPACERS}][0-9]{{3}})+)([{mark}][0-9]*)?"
    f"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|[-+]?([iI]nf(inity)?|INF)"
    for mark, other in _OTHER_MARK.items()
}


@dataclass(frozen=True)
class Options:
    """What the user said about a file. `read_table` describes each."""

    header: int | None
    skip: Collection[int]
    decimal: str | None
    na_values: Collection[str]
    finds_markers: bool  # whether NA and the like may mean missing too
    text: Collection[str]


@dataclass(frozen=True)
class Clues:
    """How a file writes numbers: by custom, and in the columns that were parsed as floats."""

    usual_mark: str | None = None
    seen_mark: str | None = None
    seen_markers: Collection[str] = ()


def strip(text: str) -> str:
    """Text without the spaces around it, the invisible ones included."""
    return text.strip().strip("\u200b\ufeff").strip()


def marks_of(cell: object) -> set[str]:
    """The decimal marks with which a cell reads as a number: none, one or both."""
    return {mark for mark, pattern in _NUMBER.items() if re.fullmatch(pattern, str(cell))}


class Column:
    """One column, studied through its distinct cells, which are often far fewer than its rows."""

    def __init__(self, cells: pd.Series, na_values: Collection[str]) -> None:
        self.name = cells.name
        self.codes, distinct = pd.factorize(cells)
        values = distinct.to_numpy(dtype=object)
        self.typed = np.array([isinstance(value, str) for value in values], dtype=bool)
        self.text = pd.Series([spell(value) for value in values], dtype="string")
        self.blank = self.text.isin(["", *na_values]).to_numpy(dtype=bool)
        self.marker = self.text.isin(MISSING_MARKERS).to_numpy(dtype=bool) & ~self.blank
        self.reads = {mark: self._matches(pattern) for mark, pattern in _NUMBER.items()}
        self.number = self.reads["."] | self.reads[","]
        # A stray "1,2" among remarks is not a number. A stray "<LOD" among numbers is no label.
        self.numeric = 2 * self.number.sum() >= (~self.blank & ~self.marker).sum()

    def _matches(self, pattern: str) -> np.ndarray:
        return self.text.str.fullmatch(pattern).to_numpy(dtype=bool) & ~self.blank

    def only_with(self, mark: str) -> list[str]:
        """A few cells that are numbers only if `mark` is the decimal mark."""
        telling = self.typed & self.reads[mark] & ~self.reads[_OTHER_MARK[mark]]
        return list(self.text[telling][:3]) if self.numeric else []

    def doubtful(self, mark: str | None) -> list[str]:
        """A few cells such as 1,234 that might not be thousands, for all that `mark` tells."""
        if not self.numeric:
            return []
        unsure = self.typed & self._matches(_TWO_READINGS)
        if mark and unsure.any():
            grouped = self.text.str.contains(_OTHER_MARK[mark], regex=False).to_numpy(dtype=bool)
            proven = (grouped & self.typed & self.reads[mark] & ~unsure).any()
            unsure &= grouped & ~proven
        return list(self.text[unsure][:3])

    def values(self, mark: str, markers: Collection[str], *, as_text: bool) -> pd.Series:
        """Numbers or truth values if every cell is one. Otherwise text, with nothing lost."""
        text = self.text.mask(self.blank | self.text.isin(markers))
        if not as_text and self.numeric and not self.only_with(_OTHER_MARK[mark]):
            grouping = f"[{_OTHER_MARK[mark]}{_SPACERS}]"
            plain = text.str.replace(grouping, "", regex=True).str.replace(mark, ".")
            text = text.mask(self.typed & self.number, plain.str.replace("−", "-"))
            identifiers = self._matches(_IDENTIFIER).any() and not self.only_with(mark)
            if (self.number | text.isna()).all() and not identifiers:
                whole = text.str.fullmatch("[-+]?[0-9]{1,15}").fillna(False).all()
                numbers = text.to_numpy(dtype=object, na_value=np.nan).astype(float)
                return self._rows(numbers.astype(np.int64) if whole else numbers)
        if not as_text and text.dropna().str.lower().isin(["true", "false"]).all():
            truth = self._rows(text.str.lower().eq("true").astype("boolean").array)
            return truth if truth.hasnans else truth.astype(bool)
        return self._rows(pd.Series(text.to_numpy(dtype=object, na_value=np.nan)).array)

    def _rows(self, distinct: np.ndarray | pd.api.extensions.ExtensionArray) -> pd.Series:
        return pd.Series(pd.api.extensions.take(distinct, self.codes, allow_fill=True))


def spell(cell: object) -> str:
    """A cell as text, as a spreadsheet would show it in full."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return strip(str(cell))


def interpret(cells: pd.DataFrame, clues: Clues, options: Options) -> pd.DataFrame:
    """Give each column its type."""
    text = [match(name, list(cells.columns)) for name in options.text]
    table, columns = {}, {}
    for name, column in cells.items():
        table[name] = column = column.reset_index(drop=True)
        if name not in text and _holds_dates(column):
            table[name] = pd.to_datetime(column)
        elif name in text or column.dtype != float:
            columns[name] = Column(column, options.na_values)
    measured = [column for name, column in columns.items() if name not in text]
    mark = options.decimal or _decimal_mark(measured, clues)
    markers = _markers_in_use(columns.values(), clues) if options.finds_markers else set()
    for name, studied in columns.items():
        table[name] = studied.values(mark, markers, as_text=name in text)
    return pd.DataFrame(table, copy=False)


def _holds_dates(column: pd.Series) -> bool:
    if column.dtype != object or not column.notna().any():
        return False
    return all(isinstance(cell, datetime.date) for cell in column.dropna())


def _decimal_mark(columns: list[Column], clues: Clues) -> str:
    """The one decimal mark that the cells allow."""
    choose = 'Pass decimal="." or decimal="," to say which is the decimal mark.'
    evidence = {clues.seen_mark: "other columns"} if clues.seen_mark else {}
    for column in columns:
        for candidate in _OTHER_MARK:
            if examples := column.only_with(candidate):
                evidence[candidate] = f"column {column.name!r}: {listed(examples)}"
    if len(evidence) > 1:
        raise ValueError(
            f"The file has both decimal points ({evidence['.']}) and decimal commas "
            f"({evidence[',']}). {choose} Cells with the other mark then stay text."
        )
    mark = next(iter(evidence), clues.usual_mark)
    for column in columns:
        if examples := column.doubtful(mark):
            raise ValueError(
                f"Column {column.name!r} has {listed(examples)}, which may be decimals or "
                f"thousands. {choose}"
            )
    return mark or "."


def _markers_in_use(columns: Iterable[Column], clues: Clues) -> set[str]:
    """The markers that the file uses among numbers. Among labels alone, "NA" may be a label."""
    marked = [column for column in columns if column.marker.any()]
    markers = {cell for column in marked if column.numeric for cell in column.text[column.marker]}
    markers.update(clues.seen_markers)
    for column in marked:
        if kept := sorted(set(column.text[column.marker]) - markers):
            warn(
                f"Column {column.name!r} has {listed(kept)}, read as a label. Pass "
                f"na_values={sorted(markers) + kept} if it means missing, or "
                f"na_values={sorted(markers)} if it is a label."
            )
    return markers
