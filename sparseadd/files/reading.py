"""Data files as people have them."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from sparseadd.files import cells, sheets
from sparseadd.support.arguments import as_names, check_choice, check_count
from sparseadd.support.messages import listed

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_READSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_OPTION_APPLIES_TO = {
    "sheet": _WORKBOOKS,
    "header": _TEXT + _WORKBOOKS,
    "skip": _TEXT + _WORKBOOKS,
    "sep": _TEXT,
    "decimal": _TEXT + _WORKBOOKS,
    "text": _TEXT + _WORKBOOKS,
    "encoding": (*_TEXT, ".dta", ".sav", ".zsav", ".sas7bdat", ".xpt"),
}


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    header: int | None = None,
    skip: int | Iterable[int] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    na_values: str | float | Iterable[str | float] | None = None,
    text: str | Iterable[str] | None = None,
    value_labels: bool = True,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, Stata, SPSS or SAS file, going by its ending.

    Titles, empty rows, footnotes and stray spaces are left out. Text among numbers, such as
    "<LOD", "ND" or ".", stays text, so a model that uses the column names it. So do identifiers
    with leading zeros or over 15 digits. A file that can be read in two ways raises a ValueError
    that names the option to pass. Formats other than text need the extra `report`.

    Parameters
    ----------
    path
        The file: .csv, .tsv, .tab, .txt, .xlsx, .xlsm, .xls, .ods, .parquet, .pq, .dta, .sav,
        .zsav, .por, .sas7bdat or .xpt.
    sheet
        The name of the sheet, if a workbook has several visible ones with numbers.
    header
        The row of column names, counting from 1 as a spreadsheet does.
    skip
        Rows to leave out, such as units or totals, counted in the same way.
    sep
        The separator. By default, the tab, semicolon, bar or comma that splits the rows alike.
    decimal
        "." or ",". The other then separates thousands. By default the numbers in the file decide.
    na_values
        The cells that mean missing in any column, besides empty ones, such as `[".", -999]`.
        So do NA, N/A, #N/A, NaN and NULL in a text file or workbook that has them among numbers,
        unless this list is empty or names some of them.
    text
        Columns to keep as typed, such as identifiers like 1.10 or 2E5.
    value_labels
        Replace Stata and SPSS codes by their labels. A column that is labelled throughout becomes
        categorical, in the order of its codes. In any other, a label such as "Refused" becomes
        text among the numbers. Values that the file declares missing are missing either way.
    encoding
        By default UTF-8, or what a Stata, SPSS or SAS file declares.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "cohort.csv")
    ...     _ = path.write_text("Wave 2\\n\\nid;lead\\n007;1,5\\n008;0,25\\n")
    ...     sa.read_table(path)
        id  lead
    0  007  1.50
    1  008  0.25
    """
    path = Path(path).expanduser()
    ending = path.suffix.lower()
    given = {"sheet": sheet, "header": header, "skip": skip, "sep": sep, "decimal": decimal}
    _check_request(path, given | {"text": text, "encoding": encoding})
    missing = [cells.spell(marker) for marker in as_names(na_values)]
    try:
        if ending in _READSTAT:
            table = _read_labelled(path, encoding, missing, value_labels)
        elif ending in _PARQUET:
            table = pd.read_parquet(path, engine="pyarrow")
            table = _tidy(table.reset_index(drop=not any(table.index.names)), missing)
        else:
            # Whoever names a code such as -999 does not mean that NA has become a label.
            finds = na_values is None or (
                any(missing) and {*missing}.isdisjoint(cells.MISSING_MARKERS)
            )
            options = cells.Options(header, as_names(skip), decimal, missing, finds, as_names(text))
            if ending in _WORKBOOKS:
                grid, clues = sheets.sheet_cells(path, sheet, options)
            else:
                grid, clues = sheets.TextFile(path, encoding or "utf-8", sep).cells(options)
            table = cells.interpret(grid, clues, options)
            sheets.check_totals(table, grid.index)
            if ending in _TEXT:
                table.attrs["encoding"] = encoding or "utf-8"
    except ImportError as error:
        raise ImportError(
            f'Reading {ending} files needs the extra "report": pip install "sparseadd[report]". '
            "Or save the table as CSV."
        ) from error
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name!r}. {error}") from None
    except (MemoryError, PermissionError, Warning):
        raise
    except Exception as error:  # Each reader has exceptions of its own.
        raise ValueError(f"Cannot read {path.name!r} as a {ending} file: {error}") from error
    # A code is the same number however the file spells it, and in Stata's single precision too.
    codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()
    codes = pd.concat([codes, codes[codes % 1 > 0].astype("float32")])
    for name in table.select_dtypes("number") if len(codes) else ():
        table[name] = table[name].mask(table[name].isin(codes))
    return table


def _check_request(path: Path, options: dict[str, Any]) -> None:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    ending = path.suffix.lower()
    check_choice("The file's ending", ending, [*_TEXT, *_WORKBOOKS, *_PARQUET, *_READSTAT])
    idle = [k for k, v in options.items() if v is not None and ending not in _OPTION_APPLIES_TO[k]]
    if idle:
        raise ValueError(f"The option {listed(idle)} does not apply to {ending} files.")
    check_choice("decimal", options["decimal"], [".", ",", None])
    for option in ("header", "skip"):
        for row in as_names(options[option]):
            check_count(option, row)
    if options["sep"] is not None and len(options["sep"]) != 1:
        raise ValueError(f"sep must be one character, not {options['sep']!r}.")


def _read_labelled(
    path: Path, encoding: str | None, missing: Collection[str], value_labels: bool
) -> pd.DataFrame:
    # pandas.read_sas would turn the zeros of a transport file into 5e-79.
    import pyreadstat

    reader = _READSTAT[path.suffix.lower()]
    if reader == "read_xport":
        _check_transport(path.read_bytes())
    options = {"encoding": encoding} if encoding else {}
    try:
        table, about = getattr(pyreadstat, reader)(path, dates_as_pandas_datetime=True, **options)
    except UnicodeError as error:
        raise ValueError(f'Name its encoding, such as encoding="cp1252" ({error}).') from None
    for name, labels in about.variable_value_labels.items() if value_labels else ():
        table[name] = _apply_labels(table[name], labels, missing)
    table = _tidy(table, missing)
    described = zip(table.columns, about.column_labels, strict=True)
    table.attrs["labels"] = {name: cells.strip(label) for name, label in described if label}
    return table


def _check_transport(content: bytes) -> None:
    """Transport files state no row count, so the reader would take whatever follows for rows."""
    if len(content) % 80:
        raise ValueError("It is cut short, or is not a SAS transport file.")
    if content.count(b"HEADER RECORD*******MEMB") > 1:
        raise ValueError("It holds several data sets. Export the one you need by itself.")


def _apply_labels(codes: pd.Series, labels: dict[Any, str], missing: Collection[str]) -> pd.Series:
    words = {code: cells.strip(label) for code, label in labels.items() if cells.strip(label)}
    absent = [code for code, word in words.items() if {word, cells.spell(code)} & {"", *missing}]
    codes = codes.mask(codes.isin(absent))
    used = sorted(codes.dropna().unique())
    uses = Counter(words[code] for code in used if code in words)
    if not uses:
        return codes
    shown = {code: words.get(code, cells.spell(code)) for code in used}
    shown = {c: f"{w} ({cells.spell(c)})" if uses[w] > 1 else w for c, w in shown.items()}
    if uses.total() < len(used):
        return codes.map(shown)
    return codes.map(shown).astype(pd.CategoricalDtype(list(shown.values())))


def _tidy(table: pd.DataFrame, missing: Collection[str]) -> pd.DataFrame:
    """A table from a typed format, without stray spaces in its names and labels."""
    table = table.set_axis(sheets.distinct_names(table.columns), axis=1)
    for name, column in table.items():
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        distinct = column.cat.categories if categorical else column.dropna()
        kind = pd.api.types.infer_dtype(distinct)
        if kind == "decimal":
            table[name] = column.astype(float)
        elif kind == "string":
            spelled = {label: cells.strip(label) for label in distinct.unique()}
            spelled = {k: word for k, word in spelled.items() if word not in ("", *missing)}
            table[name] = column.astype(object).map(spelled)
            if categorical:
                levels = pd.CategoricalDtype([*dict.fromkeys(spelled.values())], column.cat.ordered)
                table[name] = table[name].astype(levels)
    return table
