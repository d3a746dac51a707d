"""The user's own words for the columns."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from sparseadd.columns.names import fold, match
from sparseadd.report.wording import joined, number

# A file's label often ends in a unit, as in "Blood lead (ug/dL)".
_WITH_UNIT = re.compile(
    r"(.+?)\s*[(\[]"
    r"([a-zµμ]*(?:g|mol|u)/[\w²µμ* ]+|%|years|months|days|[kmµμn]?g|[cm]m|mm ?hg)[)\]]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Labels:
    """Labels and units by folded name, and the column that each logarithm was taken of."""

    labels: dict[str, str]
    units: dict[str, str]
    logged: dict[str, str]
    columns: set[str]

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        labels: Mapping[str, str],
        units: Mapping[str, str],
        logged: dict[str, str],
    ) -> Self:
        """Those of the settings, or else those that the data file carries."""
        found = cls({}, {}, logged, set(map(fold, table.columns)))
        carried = {}
        for name, text in table.attrs.get("labels", {}).items():
            if split := _WITH_UNIT.fullmatch(text):
                found.units[fold(name)] = split[2]
            carried[name] = split[1] if split else text
        uses = Counter(carried.values())
        for name, label in carried.items():
            found.labels[fold(name)] = label if uses[label] == 1 else f"{label} [{name}]"
        for given, known in [(labels, found.labels), (units, found.units)]:
            known.update({fold(match(name, list(table.columns))): given[name] for name in given})
        return found

    def source(self, name: str) -> str:
        """The column of the file that a column of the model comes from."""
        return self.logged.get(name, name)

    def __call__(self, name: str) -> str:
        """The label of a column, of one of its categories, or of a pair of columns."""
        if name in self.logged:
            return f"log {self(self.logged[name])}"
        if fold(name) in self.columns:
            return self.labels.get(fold(name), name)
        for split in re.finditer(r"[\[:]", name):
            first, rest = name[: split.start()], name[split.end() :]
            if fold(first) in self.columns:
                pair = split[0] == ":"
                return f"{self(first)} × {self(rest)}" if pair else f"{self(first)}: {rest[:-1]}"
        return name

    def all(self, names: Iterable[str], most: int = 30) -> str:
        return joined(map(self, names), most)

    def unit(self, name: str) -> str:
        return self.units.get(fold(name), "")

    def with_unit(self, name: str) -> str:
        unit = self.unit(self.source(name))
        return f"{self(name)} ({unit})" if unit else self(name)

    def amount(self, name: str, value: float | str) -> str:
        """A value of a column, with its unit."""
        return value if isinstance(value, str) else f"{number(value)} {self.unit(name)}".strip()
