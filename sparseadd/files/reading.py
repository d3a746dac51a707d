"""Data files as people have them."""

import codecs
import gzip
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from sparseadd.files import cells, sheets
from sparseadd.files.summaries import check_no_summaries
from sparseadd.support.arguments import as_names, check_choice, check_count
from sparseadd.support.messages import warn

_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".gz")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_READSTAT = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_TYPED = (*_READSTAT, ".por", ".parquet", ".pq", ".rds")
_APPLIES_TO = {"sheet": _WORKBOOKS, "sep": _TEXT, "encoding": (*_TEXT, *_READSTAT)}
_ICONV = {"utf-8-sig": "utf-8", "mac-roman": "macintosh"}
_OPEN_ENDED = r"(?i)\b(older|younger|over|above|more|higher|or less|or fewer|and under)\b|[+≥]"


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
    """Read a text, Excel, Parquet, R, Stata, SPSS or SAS file, going by its ending.

    Titles, empty rows, footnotes and stray spaces are left out. Text among numbers, such as
    "<0.05" or "ND", stays text. A file that can be read in two ways, or has rows of means or
    totals, raises a ValueError that names the option to pass. See "File formats" in the book.

    Parameters
    ----------
    path
        The file. Formats other than text need the extra `report`.
    sheet, header, skip
        The sheet's name, the row of column names, and rows to leave out. Rows count from 1.
    sep, decimal, encoding
        The separator, the decimal mark and the encoding. By default the file decides.
    na_values
        The cells that mean missing in any column, besides empty ones, such as `[".", -999]`.
        So do NA and the like among numbers, unless this list is empty or names some of them.
    text
        Columns to keep as typed, such as identifiers like 1.10 or 2E5.
    value_labels
        Replace Stata and SPSS codes by their labels, in the order of the codes.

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
    # Whoever names a code such as -999 does not mean that NA has become a label.
    finds = na_values is None or (any(missing) and {*missing}.isdisjoint(cells.MISSING_MARKERS))
    options = cells.Options(header, as_names(skip), decimal, missing, finds, as_names(text))
    try:
        if ending in _TYPED:
            table = _tidy(_read_typed(path, encoding, missing, value_labels), missing)
            return _without_codes(table, missing)
        if ending in _WORKBOOKS:
            grid = sheets.sheet_cells(path, sheet, options)
            table = cells.interpret(grid, options, None)
        else:
            content = gzip.decompress(path.read_bytes()) if ending == ".gz" else path.read_bytes()
            file = sheets.TextFile(content, encoding, sep)
            grid = file.cells(options)
            table = cells.interpret(grid, options, "." if file.sep == "," else None)
            table.attrs["encoding"] = file.encoding
        if skip is None or options.skip:
            check_no_summaries(table, grid.index)
        return _without_codes(table, missing)
    except ImportError as error:
        extra = 'the extra "report": pip install "sparseadd[report]"'
        raise ImportError(f"Reading {ending} files needs {extra}. Or save it as CSV.") from error
    except UnicodeError as error:
        raise ValueError(f"Cannot read {path.name!r}. Name it with encoding= ({error}).") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name!r}. {error}") from None
    except (MemoryError, PermissionError, Warning):
        raise
    except Exception as error:  # Each reader has exceptions of its own.
        raise ValueError(f"Cannot read {path.name!r} as a {ending} file: {error}") from error


def _check_request(path: Path, options: dict[str, Any]) -> None:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    ending = path.suffix.lower()
    check_choice("The file's ending", ending, [*_TEXT, *_WORKBOOKS, *_TYPED])
    for option, value in options.items():
        if value is not None and ending not in _APPLIES_TO.get(option, _TEXT + _WORKBOOKS):
            raise ValueError(f"The option {option!r} does not apply to {ending} files.")
    check_choice("decimal", options["decimal"], [".", ",", None])
    for row in [*as_names(options["header"]), *as_names(options["skip"])]:
        check_count("A row in header or skip", row)
    if options["sep"] is not None and len(options["sep"]) != 1:
        raise ValueError(f"sep must be one character, not {options['sep']!r}.")


def _read_typed(
    path: Path, encoding: str | None, missing: Collection[str], value_labels: bool
) -> pd.DataFrame:
    ending = path.suffix.lower()
    if ending in (".parquet", ".pq"):
        table = pd.read_parquet(path, engine="pyarrow")
        return table.reset_index(drop=not any(table.index.names))
    if ending == ".rds":
        return _read_rds(path)
    # pandas.read_sas would turn the zeros of a transport file into 5e-79.
    import pyreadstat

    # Transport files state no row count, so the reader would take whatever follows for rows.
    if ending == ".xpt" and path.stat().st_size % 80:
        raise ValueError("It is cut short, or is not a SAS transport file.")
    if ending == ".xpt" and path.read_bytes().count(b"HEADER RECORD*******MEMB") > 1:
        raise ValueError("It holds several data sets. Export the one you need by itself.")
    read = getattr(pyreadstat, f"read_{_READSTAT.get(ending, 'por')}")
    codec = codecs.lookup(encoding or "ascii").name  # pyreadstat takes iconv's names, not Python's.
    options = {"encoding": _ICONV.get(codec, codec.replace("euc_", "euc-"))} if encoding else {}
    try:
        table, about = read(path, dates_as_pandas_datetime=True, **options)
    except (OverflowError, pd.errors.OutOfBoundsDatetime):
        warn(f"{path.name!r} has an impossible date, so its dates are left as stored numbers.")
        table, about = read(path, disable_datetime_conversion=True, **options)
    for name, labels in about.variable_value_labels.items() if value_labels else ():
        table[name] = _apply_labels(table[name], labels, missing)
    table.attrs["labels"] = {k: v.strip() for k, v in about.column_names_to_labels.items() if v}
    return table


def _read_rds(path: Path) -> pd.DataFrame:
    import rdata

    kinds: Any = dict(rdata.conversion.DEFAULT_CLASS_MAP)
    kinds |= dict.fromkeys(["tbl_df", "spec_tbl_df", "data.table"], kinds["data.frame"])
    kinds["Date"] = lambda days, _: pd.to_datetime(days, unit="D")
    kinds["POSIXct"] = lambda seconds, _: pd.to_datetime(seconds, unit="s")
    if not isinstance(table := rdata.read_rds(path, constructor_dict=kinds), pd.DataFrame):
        raise ValueError("It does not hold a data frame.")
    return table.reset_index(drop=True)


def _apply_labels(codes: pd.Series, labels: dict[Any, str], missing: Collection[str]) -> pd.Series:
    words = {code: cells.spell(label) for code, label in labels.items() if cells.spell(label)}
    absent = [code for code, word in words.items() if {word, cells.spell(code)} & {*missing}]
    codes = codes.mask(codes.isin(absent))
    shown = {code: words.get(code, cells.spell(code)) for code in sorted(codes.dropna().unique())}
    named = [code for code in shown if code in words]
    # "80 or older" stands for its number, whereas "99 Refused" does not.
    bounds = [c for c in named if cells.spell(c) in words[c] and re.search(_OPEN_ENDED, words[c])]
    if not named or len(bounds) == len(named) < len(shown):
        return codes
    uses = Counter(shown.values())
    shown = {c: f"{w} ({cells.spell(c)})" if uses[w] > 1 else w for c, w in shown.items()}
    ends = [code for code in words if not isinstance(code, str)]
    scale = ends and max(ends) - 10 <= min(ends) <= min(shown) and max(shown) <= max(ends)
    levels = pd.CategoricalDtype(list(shown.values()))
    return codes.map(shown).astype(levels) if scale or named == list(shown) else codes.map(shown)


def _tidy(table: pd.DataFrame, missing: Collection[str]) -> pd.DataFrame:
    """A table from a typed format, with numbers as numbers and no stray spaces."""
    table = table.set_axis(sheets.distinct_names(table.columns), axis=1)
    for name, column in table.items():
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        distinct = column.cat.categories if categorical else column.dropna()
        kind = pd.api.types.infer_dtype(distinct)
        if column.dtype == object and kind in ("decimal", "integer", "floating", "empty"):
            table[name] = column.astype(float)
        elif kind == "string":
            spelled = {label: cells.spell(label) for label in distinct.unique()}
            spelled = {k: word for k, word in spelled.items() if word not in ("", *missing)}
            table[name] = column.astype(object).map(spelled)
            if categorical:
                levels = pd.CategoricalDtype([*dict.fromkeys(spelled.values())], column.cat.ordered)
                table[name] = table[name].astype(levels)
    return table


def _without_codes(table: pd.DataFrame, missing: list[str]) -> pd.DataFrame:
    """A code is the same number however the file spells it, and in Stata's single precision too."""
    codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()
    codes = pd.concat([codes, codes[codes % 1 > 0].astype("float32")])
    for name in table.select_dtypes(["number", "category"]) if len(codes) else ():
        table[name] = table[name].mask(table[name].isin(codes))
    return table
