"""The parts that a report is made of, as plain text and images, for any format to show."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from sparseadd.report.wording import decimals, estimate, number

MOST_ROWS = 40
_DPI = 200
# Many journals refuse matplotlib's Type 3 fonts, but TrueType ones are slow to embed.
_TRUE_TYPE, _TYPE_3 = 42, 3


@dataclass
class Text:
    """A paragraph. Guidance is for the page's reader, and is left out of the Word file."""

    text: str
    kind: Literal["plain", "guidance", "warning"] = "plain"


@dataclass
class Bullets:
    items: list[str]


@dataclass
class Data:
    """Numbers in full precision, for a CSV file."""

    name: str
    table: pd.DataFrame

    def to_csv(self) -> bytes:
        """A file in which a spreadsheet finds accents intact and no formula."""
        flat = self.table.reset_index(allow_duplicates=True)
        flat = flat.map(_no_formula).rename(columns=_no_formula)
        return flat.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")


@dataclass
class Table(Data):
    """Numbers, and the `cells` of text that show them. A second index level gives indented rows."""

    cells: pd.DataFrame
    caption: str
    number: int = 0

    def __post_init__(self) -> None:
        firsts = self.cells.index.get_level_values(0)
        if firsts.nunique() > MOST_ROWS + 1:
            self.cells = self.cells[firsts.isin(firsts.unique()[: MOST_ROWS + 1])]
            self.caption += f" These are the first rows of {self.name}.csv."
        self.cells = self.cells.loc[:, self.cells.ne("").any()]

    @property
    def headings(self) -> list[str]:
        texts = [self.cells.index.names[0] or "", *self.cells.columns]
        return [str(text).replace("(n = ", "(n\xa0=\xa0") for text in texts]

    def lines(self) -> Iterator[tuple[str, list[str]]]:
        """Each row's kind and its cells. A "group" has only a name, and "member" rows follow it."""
        last = None
        for key, cells in zip(self.cells.index, self.cells.to_numpy().tolist(), strict=True):
            first, *rest = map(str, key if isinstance(key, tuple) else [key])
            member = ", ".join(filter(None, rest))
            if member and first != last:
                yield "group", [first]
            yield "member" if member else "row", [member or first, *cells]
            last = first


@dataclass
class Picture:
    """A figure as a PNG image and as a vector PDF."""

    name: str
    png: bytes
    pdf: bytes
    inches: tuple[float, float]
    caption: str
    number: int = 0

    @classmethod
    def of(cls, name: str, figure: Figure, caption: str, *, check: bool = False) -> Self:
        """The images of a figure, which is closed. A `check` is not meant for a journal."""
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.set_dpi(_DPI)
        # The layout is slow, so it is found once for both files.
        if (layout := figure.get_layout_engine()) is not None:
            layout.execute(figure)
        fonts = _TYPE_3 if check else _TRUE_TYPE
        with mpl.rc_context({"pdf.fonttype": fonts, "figure.constrained_layout.use": False}):
            figure.set_layout_engine(None)
            figure.savefig(png, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        plt.close(figure)
        inches = figure.get_figwidth(), figure.get_figheight()
        return cls(name, png.getvalue(), pdf.getvalue(), inches, caption)

    @property
    def alt(self) -> str:
        return self.caption.partition(". ")[0]


Block = Text | Bullets | Data | Picture


def intervals(table: pd.DataFrame, middle: str = "mean", places: int | None = None) -> pd.Series:
    """Estimates with their intervals, from the column `middle` and the two after it.

    Each has `places` decimals, or else those of the table's `attrs` if they show its width at all.
    """
    start, ratio = list(table).index(middle), table.attrs.get("no_effect") == 1
    cells = []
    for mean, lower, upper in table.iloc[:, start : start + 3].to_numpy(float).tolist():
        own = decimals(lower, upper, ratio)
        shown = max(own - 1, table.attrs.get("places", own)) if places is None else places
        cells.append("" if pd.isna(mean) else estimate(mean, lower, upper, places=shown))
    return pd.Series(cells, table.index, dtype=object)


def rounded(table: pd.DataFrame, what: str = "estimate") -> pd.DataFrame:
    """A table as text. `what` heads the column made of an estimate, `lower` and `upper`."""
    cells = table.astype(object).map(_cell)
    for pattern, form in [("probability", "{:.2f}"), ("threshold", "{:.3f}"), ("%", "{:.1f}")]:
        for name in table.filter(like=pattern):
            cells[name] = ["" if pd.isna(value) else form.format(value) for value in table[name]]
    if "lower" in table:
        middle = table.columns[list(table).index("lower") - 1]
        # Sizes are read against one threshold, so a tiny one deserves no more decimals.
        cells[middle] = intervals(table, middle, 3 if middle == "size" else None)
        cells = cells.drop(columns=["lower", "upper"])
        cells = cells.rename(columns={middle: f"{what} (95% interval)"})
    return cells


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return "" if pd.isna(value) else number(value)
    return "" if value is None else str(value)


def _no_formula(cell: object) -> object:
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
