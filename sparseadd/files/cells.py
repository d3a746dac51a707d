"""What the cells of a text file or spreadsheet mean: numbers, labels or missing values."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparseadd.columns.names import match
from sparseadd.support.messages import listed, warn

# So many rows at the top decide the separator and the header.
TOP = 60
# These never stand for a measurement, whereas "ND", "<LOD", "None" and "." may.
MISSING_MARKERS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
CENSORED = r"(?i:[<≤].+|n\.?d\.?|b[dq]l|bl?o[dq]|no[nt][- ]?detect.*)"
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '’\u00a0\u202f\u2009"
_IDENTIFIER = "0[0-9]+|[0-9]{16,}"  # A float would lose the first or the last digits.
_SIGN = "([<≤]=? ?)?[-+−]?"
_TWO_READINGS = _SIGN + "[1-9][0-9]{0,2}[.,][0-9]{3}"
_NUMBER = {
    mark: f"{_SIGN}(([0-9]+|[1-9][0-9]{{0,2}}([{other}{_SPACERS}][0-9]{{3}})+)([{mark}][0-9]*)?"
    f"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|[-+]?([iI]nf(inity)?|INF)"
    for mark, other in _OTHER_MARK.items()
}


class Options(NamedTuple):
    """What the user said about a file. `read_table` describes each."""

    header: int | None
    skip: Collection[int]
    decimal: str | None
    na_values: Collection[str]
    finds_markers: bool  # whether NA and the like may mean missing too
    text: Collection[str]


def spell(cell: object) -> str:
    """A cell as a spreadsheet would show it in full, without spaces around it, even invisible."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell).strip().strip("\u200b\ufeff").strip()


def marks_of(cell: object) -> set[str]:
    """The decimal marks with which a cell reads as a number or a limit: none, one or both."""
    return {mark for mark, pattern in _NUMBER.items() if re.fullmatch(pattern, str(cell))}


def form_of(cell: str) -> str:
    """What cells of one kind share: S7 and P12 are both "a0", and any measurement is "0"."""
    if marks_of(cell) or re.fullmatch(CENSORED, cell):
        return "0"
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", cell))


class Column:
    """One column, studied through its distinct cells, which are often far fewer than its rows."""

    def __init__(self, cells: pd.Series, na_values: Collection[str]) -> None:
        self.name = cells.name
        self.codes, distinct = pd.factorize(cells)
        values = distinct.to_numpy(dtype=object)
        self.typed = np.array([isinstance(value, str) for value in values], dtype=bool)
        self.text = pd.Series([spell(value) for value in values], dtype="string")
        codes = [re.escape(code) + "([.,]00?)?" for code in na_values]  # -999 is also -999.00
        self.blank = self.text.str.fullmatch(f"(?:{'|'.join(codes)})?").to_numpy(dtype=bool)
        self.marker = self.text.isin(MISSING_MARKERS).to_numpy(dtype=bool) & ~self.blank
        self.reads = {mark: self._matches(pattern) for mark, pattern in _NUMBER.items()}
        self.readable = self.reads["."] | self.reads[","]
        censored = self._matches(CENSORED)
        self.number = self.readable & ~censored
        # A stray "1,2" among remarks is not a number. A stray "pending" among numbers is no label.
        self.numeric = 2 * self.number.sum() >= (~self.blank & ~self.marker & ~censored).sum()

    def _matches(self, pattern: str) -> np.ndarray:
        return self.text.str.fullmatch(pattern).to_numpy(dtype=bool) & ~self.blank

    def only_with(self, mark: str) -> list[str]:
        """A few cells that are numbers only if `mark` is the decimal mark."""
        telling = self.typed & self.reads[mark] & ~self.reads[_OTHER_MARK[mark]]
        return list(self.text[telling][:3]) if self.numeric else []

    def doubtful(self, mark: str | None) -> list[str]:
        """A few cells such as 1,234 that might not be thousands, for all that `mark` tells."""
        unsure = self.numeric & self.typed & self._matches(_TWO_READINGS)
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
            text = text.mask(self.typed & self.readable, plain.str.replace("−", "-"))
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


def interpret(cells: pd.DataFrame, options: Options, usual_mark: str | None) -> pd.DataFrame:
    """Give each column its type. `usual_mark` is the decimal mark if no cell tells."""
    text = [match(name, list(cells.columns)) for name in options.text]
    table, columns = {}, {}
    for name, column in cells.reset_index(drop=True).items():
        if name not in text and (numbers := _plain_decimals(column, options)) is not None:
            table[name] = numbers
            # Its top and its gaps still tell how the file writes decimals and missing values.
            column = column[numbers.isna() | (column.index < TOP)]
        elif name not in text and pd.api.types.infer_dtype(column.dropna()) in ("date", "datetime"):
            table[name] = pd.to_datetime(column)
        columns[name] = Column(column, options.na_values)
    measured = [column for name, column in columns.items() if name not in text]
    mark = options.decimal or _decimal_mark(measured, usual_mark)
    markers = _markers_in_use(columns.values()) if options.finds_markers else set()
    for name in columns.keys() - table.keys():
        table[name] = columns[name].values(mark, markers, as_text=name in text)
    return pd.DataFrame({name: table[name] for name in columns}, copy=False)


def _plain_decimals(column: pd.Series, options: Options) -> pd.Series | None:
    """A column of nothing but decimals and missing values, converted at once for speed."""
    told = {marks.pop() for marks in map(marks_of, column.head(TOP).dropna()) if len(marks) == 1}
    if len(told) != 1 or options.decimal not in (None, *told):
        return None
    markers = MISSING_MARKERS if options.finds_markers else ()
    cells = column[column.notna() & ~column.isin([*options.na_values, *markers])]
    # Spoil the other mark, and also 1_0 and nan, which float() would take.
    spelling = str.maketrans(dict.fromkeys(".,_nN", "?") | {told.pop(): "."})
    try:
        numbers = map(float, "\n".join(cells.tolist()).translate(spelling).split("\n"))
        return pd.Series(np.fromiter(numbers, float), cells.index).reindex(column.index)
    except (TypeError, ValueError):
        return None


def _decimal_mark(columns: list[Column], usual_mark: str | None) -> str:
    """The one decimal mark that the cells allow."""
    choose = 'Pass decimal="." or decimal="," to say which is the decimal mark.'
    evidence = {
        mark: f"column {column.name!r}: {listed(examples)}"
        for column in columns
        for mark in _OTHER_MARK
        if (examples := column.only_with(mark))
    }
    if len(evidence) > 1:
        both = f"both decimal points ({evidence['.']}) and decimal commas ({evidence[',']})"
        raise ValueError(f"The file has {both}. {choose} Cells with the other mark then stay text.")
    mark = next(iter(evidence), usual_mark)
    for column in columns:
        if examples := column.doubtful(mark):
            found = f"Column {column.name!r} has {listed(examples)}"
            raise ValueError(f"{found}, which may be decimals or thousands. {choose}")
    return mark or "."


def _markers_in_use(columns: Collection[Column]) -> set[str]:
    """The markers that the file uses among numbers. Among labels alone, "NA" may be a label."""
    markers = {cell for column in columns if column.numeric for cell in column.text[column.marker]}
    for column in columns:
        if kept := sorted(set(column.text[column.marker]) - markers):
            found = f"Column {column.name!r} has {listed(kept)}, read as a label"
            missing, label = f"na_values={sorted(markers) + kept}", f"na_values={sorted(markers)}"
            warn(f"{found}. Pass {missing} if it means missing, or {label} if it is a label.")
    return markers
