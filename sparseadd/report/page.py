"""What the notebook shows and saves. Users' text is escaped here, and only here."""

import base64
import csv
import io
import re
import tempfile
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from sparseadd.report import folder, options
from sparseadd.report.wording import estimate, number
from sparseadd.results.fit import SparseAdditiveFit

_MOST_ROWS = 40
_DPI = 200


class Page:
    """Shows each part of the report as HTML, and keeps its file until `save`."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.counts = {"Table": 0, "Figure": 0}

    def text(self, text: str, tag: str = "p") -> None:
        _show(f"<{tag}>{escape(text)}</{tag}>")

    def bullets(self, *items: str) -> None:
        _show(f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>")

    def warn(self, *messages: str) -> None:
        for message in messages:
            _show(f'<p class="warning"><b>Warning.</b> {escape(message)}</p>', warning=message)

    def keep(self, name: str, table: pd.DataFrame) -> None:
        """Keep a table for its CSV file, without showing it."""
        self.files[f"{folder.TABLES}/{name}.csv"] = to_csv(table)

    def table(self, name: str, table: pd.DataFrame, caption: str, what: str = "estimate") -> None:
        """Show and keep a table. `what` heads the column made of `mean`, `lower` and `upper`."""
        self.keep(name, table)
        if len(table) > _MOST_ROWS:
            caption += (
                f" These are the first {_MOST_ROWS} of the {len(table):,} rows in {name}.csv."
            )
        body = f'<div style="overflow-x: auto">{to_html(table.head(_MOST_ROWS), what)}</div>'
        _show(f"<figure>{self._caption('Table', caption)}{body}</figure>")

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Show and keep a figure. The first sentence of the caption is also its alt text."""
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=_DPI)
        plt.close(figure)
        self.files[f"{folder.FIGURES}/{name}.png"] = image.getvalue()
        source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
        alt, width = escape(caption.partition(". ")[0]), round(100 * figure.get_figwidth())
        body = f'<img alt="{alt}" style="width: {width}px; max-width: 100%" src="{source}">'
        _show(f"<figure>{body}{self._caption('Figure', caption)}</figure>")

    def save(self, fit: SparseAdditiveFit, settings: options.Settings) -> None:
        """Write the tables, figures, fit and settings, if the settings name a folder."""
        if settings["out"] is None:
            return
        files = self.files | {folder.SETTINGS: options.to_yaml(settings).encode()}
        with tempfile.TemporaryDirectory() as draft:
            for name, content in files.items():
                Path(draft, name).parent.mkdir(exist_ok=True)
                Path(draft, name).write_bytes(content)
            fit.save(Path(draft, folder.FIT))
            folder.publish(Path(draft), Path(settings["out"]).expanduser())

    def _caption(self, kind: str, caption: str) -> str:
        self.counts[kind] += 1
        return f"<figcaption><b>{kind} {self.counts[kind]}.</b> {escape(caption)}</figcaption>"


def to_csv(table: pd.DataFrame) -> bytes:
    """A table in full precision, in which a spreadsheet finds accents intact and no formula."""
    flat = table.reset_index(allow_duplicates=True).map(_no_formula).rename(columns=_no_formula)
    return flat.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")


def to_html(table: pd.DataFrame, what: str) -> str:
    """A table rounded for reading, without its empty columns."""
    shown = table.astype(object).map(_cell)
    for pattern, form in [("probability", "{:.2f}"), ("threshold", "{:.3f}"), ("%", "{:.1f}")]:
        for name in table.filter(like=pattern):
            shown[name] = table[name].map(form.format, na_action="ignore").fillna("")
    if "lower" in table:
        middle = table.columns[list(table).index("lower") - 1]
        ratio, rows = (
            table.attrs.get("no_effect") == 1,
            table[[middle, "lower", "upper"]].to_numpy(),
        )
        # Sizes are read against one threshold, so a tiny one deserves no more decimals.
        places = 3 if middle == "size" else None
        shown[middle] = [estimate(mean, lower, upper, ratio, places) for mean, lower, upper in rows]
        shown = shown.drop(columns=["lower", "upper"])
        shown = shown.rename(columns={middle: f"{what}, with 95% interval"})
    # pandas would spell out the line break in a spreadsheet's wrapped heading.
    shown = shown.reset_index().replace(r"\s+", " ", regex=True)
    first = shown.iloc[:, 0]
    shown.iloc[:, 0] = first.mask(first == first.shift(), "")
    html = shown.loc[:, shown.ne("").any()].to_html(index=False, border=0, classes="table")
    # Any plain DataFrame on the same page brings a style that sets all headings to the right.
    html = html.replace("<th>", '<th style="text-align: left">')
    return re.sub(r"<td>(?=\S+ \(\S+ to \S+\)<)", '<td style="white-space: nowrap">', html)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if pd.isna(value) else value if isinstance(value, str) else number(value)


def _no_formula(cell: Any) -> Any:
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def _show(html: str, **metadata: str) -> None:
    # The classes stop Jupyter from reading the text between two dollar signs as mathematics.
    wrapped = f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
    display({"text/html": wrapped}, raw=True, metadata=metadata)
