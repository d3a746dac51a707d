"""Categorical columns: their levels, codes and contrasts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sparseadd.columns.names import fold, label_text
from sparseadd.storage.records import stored_as
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats, Integers


@stored_as("factor")
@dataclass(frozen=True)
class Factor:
    """The levels of a categorical column. The first is the reference."""

    name: str
    levels: tuple[str, ...]

    @classmethod
    def learn(cls, column: pd.Series, *, identifiers: bool = False) -> Self:
        """The levels in use: in a categorical column's own order, else sorted.

        Labels that differ in letter case or spaces alone are one level, in its commonest spelling.
        For `identifiers`, which may really differ in case alone, that is ambiguous and refused.
        """
        counts = column.value_counts(sort=False)
        counts = counts[counts > 0]
        if not isinstance(column.dtype, pd.CategoricalDtype):
            numeric = pd.api.types.is_numeric_dtype(column)
            counts = counts.sort_index(key=None if numeric else lambda index: index.map(fold))
        spellings: dict[str, dict[str, int]] = {}
        for label, count in counts.items():
            tally = spellings.setdefault(fold(label), {})
            text = " ".join(label_text(label).split())
            tally[text] = tally.get(text, 0) + count
        clash = next((tally for tally in spellings.values() if len(tally) > 1), None)
        if identifiers and clash:
            raise ValueError(
                f"Column {column.name!r} has identifiers that differ in letter case alone, such as "
                f"{listed(clash)}. Spell them alike if they are the same, or rename one."
            )
        levels = tuple(max(sorted(tally), key=tally.__getitem__) for tally in spellings.values())
        return cls(str(column.name), levels)

    def codes(self, column: pd.Series, *, allow_new: bool = False) -> Integers:
        """Each row's position among the levels; with `allow_new`, -1 for an unseen label."""
        position = {fold(level): k for k, level in enumerate(self.levels)}
        rows, distinct = pd.factorize(column)
        if (rows < 0).any():
            raise ValueError(f"Column {self.name!r} has missing values. Fill them in.")
        found = np.array([position.get(fold(label), -1) for label in distinct], dtype=np.intp)
        if not allow_new and (found < 0).any():
            raise ValueError(
                f"Column {self.name!r} has the level {listed(distinct[found < 0])}, which the "
                f"model has not seen. It knows {listed(self.levels)}."
            )
        return found[rows]

    @property
    def contrast_names(self) -> list[str]:
        """A label for each column of `contrasts`."""
        return [f"{self.name}[{level}]" for level in self.levels[1:]]

    def contrasts(self, column: pd.Series) -> Floats:
        """One indicator column for each level but the reference."""
        return (self.codes(column)[:, None] == np.arange(1, len(self.levels))).astype(float)
