"""The report: what the command, the notebook and a Python program all make."""

import os
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from sparseadd.columns.checks import ExtrapolationWarning
from sparseadd.report import analysis, folder, options, page, word
from sparseadd.report.blocks import Block, Data, Picture, Table, Text
from sparseadd.report.results import Results
from sparseadd.report.sections import SECTIONS
from sparseadd.support.arguments import check_choice

B = TypeVar("B")


@dataclass(repr=False)
class Section:
    """Part of a report, which a notebook shows as it is on the page."""

    blocks: list[Block]

    def _repr_html_(self) -> str:
        return page.fragment(self.blocks)

    def __repr__(self) -> str:
        return f"Section of {len(self.blocks)} parts"


class Report:
    """Fit a model, and make the results, tables and figures of a paper.

    Parameters
    ----------
    data
        A data frame, the path of a data file, or the name of a bundled table.
    announce
        Called with a line of text at each step.
    **settings
        Those of `sparseadd report`, such as `outcome`, `exposures`, `labels`, `subset` and `log`.

    Attributes
    ----------
    model, fit
        The `SparseAdditive` model and its fit. The logarithm of `age` is their column `log(age)`.

    Examples
    --------
    >>> from sparseadd.report import Report
    >>> report = Report(data, outcome="y", exposures="x1,x2", subset="x6 > 0.2")
    >>> report.fit.settings["rows"] == int((data["x6"] > 0.2).sum())
    True
    """

    def __init__(
        self,
        data: pd.DataFrame | str | os.PathLike[str],
        *,
        announce: Callable[[str], object] = len,
        **settings: Any,
    ) -> None:
        if isinstance(data, pd.DataFrame):
            checked = options.checked(settings | {"data": "unnamed"}) | {"data": None}
            self.analysis = analysis.prepare(checked, data)
        else:
            self.analysis = analysis.prepare(options.checked(settings | {"data": data}))
        self.settings, self.model = self.analysis.settings, self.analysis.model
        for line in self.analysis.preview():
            announce(line)
        announce("Fitting the model ...")
        self.fit, troubles = self.analysis.fit()
        self.results, self._announce = Results(self.analysis, self.fit, troubles), announce

    @cached_property
    def sections(self) -> dict[str, list[Block]]:
        """The content under each heading, with the tables and figures numbered."""
        self._announce("Making the tables and figures ...")
        # An imputed value may lie a little beyond the range that the curves were laid out on.
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            sections = {heading: list(make(self.results)) for heading, make in SECTIONS.items()}
        numbers = {Table: count(1), Picture: count(1)}
        for block in chain(*sections.values()):
            if isinstance(block, Table | Picture):
                block.number = next(numbers[type(block)])
        return sections

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The numbers of each CSV file."""
        return {block.name: block.table for block in self._blocks(Data)}

    @property
    def warnings(self) -> list[str]:
        """What the page warns of."""
        return [block.text for block in self._blocks(Text) if block.kind == "warning"]

    @property
    def title(self) -> str:
        label = self.analysis.label
        names = [label.source(name) for name in self.fit.outcome.names]
        outcomes = label.all(names) if len(names) < 3 else f"{len(names)} outcomes"
        return self.settings["title"] or f"Analysis of {outcomes}"

    def section(self, heading: str) -> Section:
        """One section, for a notebook to show."""
        check_choice("heading", heading, list(self.sections))
        return Section(self.sections[heading] or [Text("The settings ask for none.")])

    def save(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write the page, Word file, tables, figures, fit and settings. Return the page's path."""
        out = Path(out or self.settings["out"] or "report").expanduser()
        files = {
            folder.PAGE: page.whole(self.title, self.sections).encode(),
            folder.WORD: word.whole(self.title, self.sections),
            folder.SETTINGS: options.to_yaml(self.settings).encode(),
        }
        for table in self._blocks(Data):
            files[f"{folder.TABLES}/{table.name}.csv"] = table.to_csv()
        for figure in self._blocks(Picture):
            files[f"{folder.FIGURES}/{figure.name}.png"] = figure.png
            files[f"{folder.FIGURES}/{figure.name}.pdf"] = figure.pdf
        with tempfile.TemporaryDirectory() as draft:
            for name, content in files.items():
                Path(draft, name).parent.mkdir(exist_ok=True)
                Path(draft, name).write_bytes(content)
            self.fit.save(Path(draft, folder.FIT))
            folder.publish(Path(draft), out)
        return out / folder.PAGE

    def _blocks(self, kind: type[B]) -> list[B]:
        return [block for block in chain(*self.sections.values()) if isinstance(block, kind)]

    def _repr_html_(self) -> str:
        return page.body(self.sections)
