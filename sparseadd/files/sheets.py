"""Finds the table in a text file or a spreadsheet, among titles, empty rows and footnotes.

Rows are numbered from 1, as a spreadsheet shows them. A grid is a DataFrame with those numbers as
its index, and with missing values for empty cells.
"""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.columns.names import fold, match
from sparseadd.files.cells import MISSING_MARKERS, Clues, Options, marks_of, spell
from sparseadd.support.messages import listed

# So many rows at the top decide the separator and the header.
_TOP = 60
# So many rows at either end of the table may summarise it.
_EDGE = 10
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|median|sd|min(imum)?|max(imum)?|n|count|l?lo[dq])"
    r"\s*(\(.*\))?:?",
    re.IGNORECASE,
)


class TextFile:
    """A delimited file and its separator."""

    def __init__(self, path: Path, encoding: str, sep: str | None) -> None:
        try:
            text = path.read_text(encoding).removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise ValueError(
                f"It is not {encoding} text ({error}). Save it as CSV UTF-8, or name its encoding, "
                'such as encoding="cp1252" or encoding="utf-16".'
            ) from None
        if "\0" in text:
            raise ValueError(f"It is not {encoding} text: it has null bytes. Check encoding=.")
        self.content = text.rstrip("\x1a").encode()
        # With equal claims the comma loses, since it also turns up in names and numbers.
        self.sep = sep or max("\t;|,", key=self._rows_split_alike)

    def _rows(self, sep: str, *, strict: bool = True) -> Any:
        lines = io.TextIOWrapper(io.BytesIO(self.content), "utf-8")
        return csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)

    def _rows_split_alike(self, sep: str) -> int:
        try:
            widths = Counter(map(len, islice(self._rows(sep, strict=False), _TOP)))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    def _widths(self) -> Iterator[int]:
        rows, line = self._rows(self.sep), 0
        try:
            for row in rows:
                yield len(row)
                line = rows.line_num
        except csv.Error as error:
            raise ValueError(f"Line {line + 1} has a stray quotation mark ({error}).") from None

    def cells(self, options: Options) -> tuple[pd.DataFrame, Clues]:
        """The table's cells. Columns of plain decimals come as floats, and the rest as text."""
        widths = pd.Series(np.fromiter(self._widths(), int))
        widths.index += 1
        rows, lines = self._rows(self.sep), [0]
        top = []
        for row in islice(rows, _TOP + (options.header or 0)):
            top.append(row)
            lines.append(rows.line_num)
        header, names = find_header(top, options)
        body = b"".join(self.content.split(b"\n", lines[header])[lines[header] :])
        as_text = [k for k, name in enumerate(names) if fold(name) in map(fold, options.text)]
        marks = {
            k: mark.pop()
            for row in top[header:]
            for k, cell in enumerate(row)
            if k not in as_text and len(mark := marks_of(cell)) == 1
        }
        grid, clues = self._parse(body, int(widths.max()), marks, options)
        grid = trim(grid.set_axis(widths.index[header:]), options.skip)
        # Rows may all have more or fewer separators than the header, if nothing is in the excess.
        usual = int(widths[grid.index].mode().min())
        if any(names[usual:]) or grid.iloc[:, len(names) :].notna().to_numpy().any():
            usual = len(names)
        ragged = grid.index[widths[grid.index] != usual]
        if len(ragged):
            raise ValueError(
                f"Row {ragged[0]} has {widths[ragged[0]]} cells where {usual} are expected, with "
                f"the names in row {header} and the separator {self.sep!r}. Look for a lost or "
                f"unquoted separator, or pass skip=[{listed(ragged)}], header= or sep=."
            )
        return label(grid, names), clues

    def _parse(
        self, body: bytes, width: int, marks: dict[int, str], options: Options
    ) -> tuple[pd.DataFrame, Clues]:
        """Columns that begin with plain decimals go straight to floats if they can, for speed."""

        def parse(floats: Collection[int], mark: str, missing: Collection[str]) -> pd.DataFrame:
            empty: Any = {k: ["", *missing] if k in floats else [""] for k in range(width)}
            return pd.read_csv(
                io.BytesIO(body),
                sep=self.sep,
                names=range(width),
                dtype={k: float if k in floats else object for k in range(width)},
                decimal=mark,
                na_values=empty,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )

        usual = "." if self.sep == "," else None
        if marks and len({*marks.values(), options.decimal} - {None}) == 1:
            mark = min(marks.values())
            given = options.na_values
            for missing in [given, [*given, "NA"]] if options.finds_markers else [given]:
                with contextlib.suppress(ValueError):
                    return parse(marks, mark, missing), Clues(usual, mark, missing)
        return parse((), ".", ()), Clues(usual)


def sheet_cells(path: Path, sheet: str | None, options: Options) -> tuple[pd.DataFrame, Clues]:
    """The cells of the table on one sheet of a workbook."""
    import python_calamine as calamine

    merges = path.suffix.lower() != ".ods"
    with calamine.load_workbook(path) as book:
        visible = [
            about.name
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        wanted = visible if sheet is None else [match(sheet, book.sheet_names, "sheet")]
        pages = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in wanted]
    # A sheet without a single number is a cover or a page of notes.
    tables = [page for page in pages if any(map(_count_numbers, page.to_python(nrows=_TOP)))]
    pages = tables or [page for page in pages if page.height] or pages[:1]
    if len(pages) > 1:
        names = [page.name for page in pages]
        raise ValueError(f"It has the sheets {listed(names, 12)}. Choose one with sheet=.")
    rows: list[list[Any]] = pages[0].to_python(skip_empty_area=False, preserve_errors=True)
    for row in rows:
        for k, cell in enumerate(row):
            if isinstance(cell, calamine.CellError):
                row[k] = cell.value
            elif isinstance(cell, bool):  # Otherwise True and 1 would count as one value.
                row[k] = str(cell)
    # A cell merged downwards speaks for each row that it covers.
    for (first, left), (last, right) in (pages[0].merged_cell_ranges or ()) if merges else ():
        for row in rows[first + 1 : last + 1]:
            if left == right < len(row):
                row[left] = rows[first][left]
    header, names = find_header(rows[: _TOP + (options.header or 0)], options)
    grid = pd.DataFrame(rows[header:], index=range(header + 1, len(rows) + 1), dtype=object)
    return label(trim(grid.mask(grid == ""), options.skip), names), Clues()


def _count_numbers(row: Collection[object]) -> int:
    return sum(bool(marks_of(cell)) for cell in row)


def find_header(top: list[Any], options: Options) -> tuple[int, list[str]]:
    """The number of the row of names, and the names. A title fills fewer cells than they do."""
    header, skip = options.header, options.skip
    rows = {k: [spell(cell) for cell in row] for k, row in enumerate(top, 1) if k not in skip}
    rows = {k: row for k, row in rows.items() if any(row)}
    if not rows:
        raise ValueError("It is empty.")
    if header is not None:
        if header not in rows:
            raise ValueError(
                f"header={header}, but that row is empty or skipped. Rows count from 1."
            )
        return header, rows[header]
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
    names = rows[header]
    if 2 * numbers[header] >= filled[header]:
        raise ValueError(
            f"Row {header} should name the columns, but has {listed(names, 4)}. Add a row of "
            f"names, or pass header= with the number of that row (header={header} if this is it)."
        )
    below = [k for k in rows if k > header]
    if len(below) > 1 and not numbers[below[0]] and all(numbers[k] for k in below[1:4]):
        missing = ("", *MISSING_MARKERS, *options.na_values)
        pairs = zip(rows[below[0]], rows[below[1]], strict=False)
        words = [cell for cell, under in pairs if cell not in missing and marks_of(under)]
        if len(words) > 1:
            raise ValueError(
                f"Rows {header} and {below[0]} both look like headings ({listed(words, 4)}). Pass "
                f"skip=[{below[0]}] to leave out units, or header= with the row of names."
            )
    return header, names


def trim(grid: pd.DataFrame, skip: Collection[int]) -> pd.DataFrame:
    """The rows of data: not the empty ones, nor the footnotes under the table."""
    filled = grid.notna().to_numpy(copy=True)
    empty = np.ones(len(grid), dtype=bool)
    for k in range(grid.shape[1]):
        # Only a row that has no number or word so far can turn out to be all spaces.
        unsure = np.flatnonzero(filled[:, k] & empty)
        if grid[k].dtype == object:
            filled[unsure, k] = [not str(cell).isspace() for cell in grid[k].to_numpy()[unsure]]
        empty &= ~filled[:, k]
    kept = np.flatnonzero(~empty & ~grid.index.isin(skip))
    end = len(kept)
    if filled[kept].sum(axis=1).max(initial=0) > 1:
        while _is_note(grid.iloc[kept[end - 1]], grid.iloc[kept[0]]):
            end -= 1
    if not end:
        raise ValueError("It has no rows under the column names.")
    grid = grid if end == len(grid) else grid.iloc[kept[:end]]
    _check_summaries(grid)
    return grid


def _check_summaries(grid: pd.DataFrame) -> None:
    """Refuse rows such as Mean or LOD, at the top or the bottom."""
    edge = grid.loc[grid.index[:_EDGE].union(grid.index[-_EDGE:])]
    firsts = {row: cells.dropna().head(1) for row, cells in edge.iterrows()}
    words, suspect = {}, False
    for row, first in firsts.items():
        word, column = spell(first.item()), grid[first.index[0]]
        if _SUMMARY.fullmatch(word) and column.eq(first.item()).sum() == 1:
            words[row] = word
            # "SD" is also a state, so only an outer row or a word among numbers is suspect.
            outer = row == grid.index[-1] or (row == grid.index[0] and "LO" in word.upper())
            suspect |= (outer and len(word) > 2) or bool(marks_of(column.iloc[len(grid) // 2]))
    if suspect:
        raise ValueError(
            f"Row {listed(words, 20)} begins with {listed(words.values())}, so it looks like a "
            f"summary. Pass skip=[{listed(words, 20)}] to leave it out, or reword that cell."
        )


def check_totals(table: pd.DataFrame, rows: pd.Index) -> None:
    """Refuse a last row that adds up the others, whatever it is called."""
    numbers = table.select_dtypes("number")
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    # A sum of a few numbers may be a coincidence.
    telling = (above.abs().gt(0).sum() >= 5) & last.abs().gt(0)
    # A total in a text file is rounded as the sheet showed it.
    sums = np.isclose(above.loc[:, telling].sum(), last[telling], rtol=1e-3, atol=0)
    if 2 * sums.sum() > len(sums):
        raise ValueError(
            f"Row {rows[-1]} holds the sums of the rows above, so it looks like a summary. "
            f"Pass skip=[{rows[-1]}] to leave it out."
        )


def _is_note(row: pd.Series, first_row: pd.Series) -> bool:
    """Whether a row has one cell only, with words under numbers or under fewer words."""
    cells = row.dropna().map(spell)
    cells = cells[cells != ""]
    if len(cells) != 1 or marks_of(cells.iloc[0]) or not isinstance(row[cells.index[0]], str):
        return False
    above = spell(first_row[cells.index[0]])
    return bool(marks_of(above)) or len(cells.iloc[0].split()) > len(above.split())


def label(grid: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The grid under its column names, without the columns that have neither name nor content."""
    named = {
        k: name or f"Unnamed: {k}"
        for k, name in enumerate([*names, *[""] * grid.shape[1]][: grid.shape[1]])
        if name or any(spell(cell) for cell in grid[k].dropna())
    }
    return grid[list(named)].set_axis(distinct_names(named.values()), axis=1)


def distinct_names(names: Collection[object]) -> list[str]:
    """The column names without stray spaces. One that is used twice is refused."""
    spelled = [spell(name) for name in names]
    repeated = [name for name, count in Counter(spelled).items() if count > 1]
    if repeated:
        raise ValueError(f"More than one column is named {listed(repeated)}. Rename them.")
    return spelled
