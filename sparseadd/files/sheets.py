"""Finds the table in a text file or a sheet, as a grid of cells with row numbers from 1."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, product
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from sparseadd.columns.names import match
from sparseadd.files.cells import MISSING_MARKERS, TOP, Options, form_of, marks_of, spell
from sparseadd.support.messages import listed

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_FORMULA = r'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v>{}</v>)?</c>'
_LETTERS = ["".join(name) for size in (1, 2, 3) for name in product(ascii_uppercase, repeat=size)]
_NO_RESULT = "#FORMULA with no stored result: open the workbook in a spreadsheet and save it"


class TextFile:
    """A delimited file, its encoding and its separator."""

    def __init__(self, content: bytes, encoding: str | None, sep: str | None) -> None:
        # The best score is no guide: it takes UTF-8 with a true minus sign for cp1252.
        fitting = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=np.inf)
        first = min((each.encoding for each in fitting), key=_ENCODINGS.index, default="utf_8")
        self.encoding = encoding or first.replace("_", "-")
        text = content.decode(self.encoding).removeprefix("\ufeff").rstrip("\x1a")
        if "\0" in text:
            raise ValueError(f"It is not {self.encoding} text: it has null bytes. Check encoding=.")
        self.content = text.replace("\r\n", "\n").replace("\r", "\n").encode()
        # With equal claims the comma loses, since it also turns up in names and numbers.
        self.sep = sep or max("\t;|, ", key=self._claim)
        if self.sep == " ":
            self.content = b"\n".join(map(bytes.strip, self.content.splitlines()))

    def _rows(self, sep: str, *, strict: bool = True) -> Any:
        lines = io.TextIOWrapper(io.BytesIO(self.content), "utf-8")
        return csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)

    def _claim(self, sep: str) -> float:
        """How many rows `sep` splits alike. A space counts for little, since labels have them."""
        widths = Counter(map(len, islice(self._rows(sep, strict=False), TOP)))
        alike = max((count for width, count in widths.items() if width > 1), default=0)
        return alike / 3 if sep == " " else alike

    def _widths(self) -> Iterator[int]:
        rows, line = self._rows(self.sep), 0
        try:
            for row in rows:
                yield len(row)
                line = rows.line_num
        except csv.Error as error:
            raise ValueError(f"Line {line + 1} has a stray quotation mark ({error}).") from None

    def cells(self, options: Options) -> pd.DataFrame:
        """The table's cells, as text."""
        widths = pd.Series(dict(enumerate(self._widths(), 1)))
        top = list(islice(self._rows(self.sep), TOP + (options.header or 0)))
        header, names = find_header(top, options)
        exactly: Any = {"dtype": object, "na_values": [""], "keep_default_na": False}
        exactly |= {"sep": self.sep, "skip_blank_lines": False, "skipinitialspace": True}
        grid = pd.read_csv(io.BytesIO(self.content), names=range(widths.max()), **exactly)
        grid = trim(grid.set_axis(widths.index).iloc[header:], options.skip)
        widths = widths[grid.index]
        usual = int(widths.mode().min())
        # R writes row names under no heading. Unquoted decimal commas would look the same.
        like_r = (self.sep != "," or self.content.startswith(b'"')) and usual == len(names) + 1
        if like_r and grid[0].is_unique and grid[usual - 1].notna().any():
            names = ["", *names]
            grid[0] = None if grid[0].str.isdigit().all() else grid[0]
        # Rows may all have more or fewer separators than the header, if nothing is in the excess.
        if any(names[usual:]) or grid.iloc[:, len(names) :].notna().to_numpy().any():
            usual = len(names)
        # An empty extra cell may be a missing last value, pushed along by an unquoted separator.
        harmless = grid.iloc[:, usual:].isna().all(axis=1) & (not grid[usual - 1].hasnans)
        ragged = grid.index[(widths < usual) | ((widths > usual) & ~harmless)]
        if len(ragged):
            raise ValueError(
                f"Row {ragged[0]} has {widths[ragged[0]]} cells where {usual} are expected, with "
                f"the names in row {header} and the separator {self.sep!r}. Look for a lost or "
                f"unquoted separator in row {listed(ragged)}, or pass header= or sep=."
            )
        return label(grid, names)


def sheet_cells(path: Path, sheet: str | None, options: Options) -> pd.DataFrame:
    """The cells of the table on one sheet of a workbook."""
    import python_calamine as calamine

    merges = path.suffix.lower() != ".ods"
    shown = (calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet)
    with calamine.load_workbook(path) as book:
        visible = [each.name for each in book.sheets_metadata if (each.visible, each.typ) == shown]
        wanted = visible if sheet is None else [match(sheet, book.sheet_names, "sheet")]
        pages = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in wanted]
    # A sheet without a single number is a cover or a page of notes.
    tables = [page for page in pages if any(map(_count_numbers, page.to_python(nrows=TOP)))]
    pages = tables or [page for page in pages if page.height] or pages[:1]
    if len(names := [page.name for page in pages]) > 1:
        raise ValueError(f"It has the sheets {listed(names, 12)}. Choose one with sheet=.")
    rows: list[list[Any]] = pages[0].to_python(skip_empty_area=False, preserve_errors=True)
    uncomputed = _uncomputed(path, book.sheet_names.index(pages[0].name))
    for number, row in enumerate(rows, 1):
        for k, cell in enumerate(row):
            if isinstance(cell, calamine.CellError):
                row[k] = cell.value
            elif isinstance(cell, bool):  # Otherwise True and 1 would count as one value.
                row[k] = str(cell)
            elif (number, k) in uncomputed:
                row[k] = _NO_RESULT
    # A cell merged downwards speaks for each row that it covers.
    for (first, left), (last, right) in (pages[0].merged_cell_ranges or ()) if merges else ():
        for row in rows[first + 1 : last + 1]:
            if left == right < len(row):
                row[left] = rows[first][left]
    header, names = find_header(rows[: TOP + (options.header or 0)], options)
    grid = pd.DataFrame(rows[header:], index=range(header + 1, len(rows) + 1), dtype=object)
    return label(trim(grid.mask(grid == ""), options.skip), names)


def _uncomputed(path: Path, sheet: int) -> set[tuple[int, int]]:
    """The row and column of each formula that a program wrote and no spreadsheet has computed."""
    part = f"xl/worksheets/sheet{sheet + 1}.xml"
    if not zipfile.is_zipfile(path) or not zipfile.Path(path, part).exists():
        return set()
    # XlsxWriter stores 0 for a result, and asks to have it computed on opening.
    zero = "0?" if b"fullCalcOnLoad" in zipfile.Path(path, "xl/workbook.xml").read_bytes() else ""
    found = re.findall(_FORMULA.format(zero), zipfile.Path(path, part).read_text(encoding="utf-8"))
    return {(int(row), _LETTERS.index(column)) for column, row in found}


def _count_numbers(row: Collection[object]) -> int:
    return sum(bool(marks_of(cell)) for cell in row)


def find_header(top: list[Any], options: Options) -> tuple[int, list[str]]:
    """The number of the row of names, and the names. A title fills fewer cells than they do."""
    header, skip = options.header, options.skip
    rows = {k: [spell(cell) for cell in row] for k, row in enumerate(top, 1) if k not in skip}
    rows = {k: row for k, row in rows.items() if any(row)}
    if not rows:
        raise ValueError("It is empty.")
    if header in rows:
        return header, rows[header]
    if header is not None:
        raise ValueError(f"header={header}, but that row is empty or skipped. Rows count from 1.")
    filled = {k: sum(map(bool, row)) for k, row in rows.items()}
    numbers = {k: _count_numbers(row) for k, row in rows.items()}
    widest = max(filled.values())
    for k, row in rows.items():
        # Row labels written by R or pandas have no name.
        filled[k] += len(row) == widest and not row[0]
    wide = [k for k in rows if 2 * filled[k] > widest]
    wide = [k for k in wide if not re.match(r"#\s*\w+\s+\w", rows[k][0])] or wide
    full = [k for k in wide if filled[k] == widest]
    header = full[0] if full and not numbers[full[0]] else wide[0]
    if 2 * numbers[header] >= filled[header]:
        raise ValueError(
            f"Row {header} should name the columns, but has {listed(rows[header], 4)}. Add a row "
            f"of names, or pass header= with its number (header={header} if this is it)."
        )
    below = [k for k in rows if k > header]
    if len(below) > 1 and all(numbers[k] for k in below[1:4]):
        pairs = list(zip(rows[below[0]], rows[below[1]], strict=False))
        # A participant has a measurement, or an identifier like the next one's.
        observed = any("0" in form_of(a) and form_of(a) in ("0", form_of(b)) for a, b in pairs)
        missing = ("", ".", *MISSING_MARKERS, *options.na_values)
        words = [cell for cell, under in pairs if cell not in missing and marks_of(under)]
        if len(words) > 1 and not observed:
            raise ValueError(
                f"Rows {header} and {below[0]} both look like headings ({listed(words, 4)}). Pass "
                f"header= with the row of names, and skip=[{below[0]}] if that row holds units."
            )
    return header, rows[header]


def trim(grid: pd.DataFrame, skip: Collection[int]) -> pd.DataFrame:
    """The rows of data: not the empty ones, nor the footnotes under the table."""
    blank = [all(pd.isna(cell) or not spell(cell) for cell in row) for row in grid.to_numpy()]
    grid = grid[~grid.index.isin(skip) & ~np.array(blank, dtype=bool)]
    if grid.empty:
        raise ValueError("It has no rows under the column names.")
    while grid.head(TOP).count(axis=1).max() > 1 and _is_note(grid.iloc[-1], grid.iloc[0]):
        grid = grid.iloc[:-1]
    return grid


def _is_note(row: pd.Series, first_row: pd.Series) -> bool:
    """Whether a row has one cell only, with words under numbers or under fewer words."""
    cells: dict[Any, Any] = {k: cell for k, cell in row.dropna().items() if spell(cell)}
    k, cell = cells.popitem()
    if cells or not isinstance(cell, str) or marks_of(spell(cell)):
        return False
    above = spell(first_row.loc[k])
    return bool(marks_of(above)) or len(cell.split()) > len(above.split())


def label(grid: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The grid under its column names, without the columns that have neither name nor content."""
    named = {k: name for k, name in enumerate(names) if name}
    kept = [k for k in range(grid.shape[1]) if k in named or any(map(spell, grid[k].dropna()))]
    return grid[kept].set_axis(distinct_names(named.get(k, f"Unnamed: {k}") for k in kept), axis=1)


def distinct_names(names: Iterable[object]) -> list[str]:
    """The column names without stray spaces. One that is used twice is refused."""
    spelled = [spell(name) for name in names]
    if repeated := [name for name, count in Counter(spelled).items() if count > 1]:
        raise ValueError(f"More than one column is named {listed(repeated)}. Rename them.")
    return spelled
