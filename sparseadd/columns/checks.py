"""Columns that cannot identify a model, and rows beyond its range."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparseadd.support.messages import listed, warn
from sparseadd.support.types import Floats


class ExtrapolationWarning(UserWarning):
    """Some rows lie beyond the range that the model was fitted on."""


def check_varies(table: pd.DataFrame, names: Iterable[str]) -> None:
    """Refuse numeric columns that hold one value only."""
    constant = [name for name in names if not _varies(table[name].to_numpy())]
    if constant:
        raise ValueError(f"Column {listed(constant)} is constant in the rows used. Leave it out.")


def _varies(values: Floats) -> bool:
    return bool(np.fmin.reduce(values) < np.fmax.reduce(values))


def check_independent(matrix: Floats, names: Sequence[str]) -> None:
    """Refuse columns that are exactly collinear, with each other or with the intercept."""
    if not len(names):
        return
    centred = matrix - matrix[0].astype(float)  # A constant column is now exactly zero.
    centred -= centred.mean(axis=0)
    check_gram(centred.T @ centred, names)


def check_gram(gram: Floats, names: Sequence[str]) -> None:
    """`check_independent`, given the products of the centred columns."""
    norms = np.sqrt(gram.diagonal().clip(0))
    norms[norms == 0] = 1
    spectrum, directions = np.linalg.eigh(gram / np.outer(norms, norms))
    # Rounding leaves about 1e-15; percentages that sum to 100 ± 0.2 leave about 1e-5.
    involved = np.abs(directions[:, spectrum < 1e-11]).max(axis=1, initial=0) > 1e-4
    if involved.any():
        culprits = dict.fromkeys(name for name, bad in zip(names, involved, strict=True) if bad)
        raise ValueError(f"Columns {listed(culprits, 12)} are exactly collinear. Leave one out.")


def warn_outside(outside: Mapping[str, NDArray[np.bool_]], rule: str) -> None:
    """Give one warning for all the rows beyond the training range, saying what `rule` does."""
    names = [name for name, rows in outside.items() if rows.any()]
    if names:
        count = np.logical_or.reduce([outside[name] for name in names]).sum()
        message = f"{count} row(s) lie beyond the training range of {listed(names)}. {rule}"
        warn(message, ExtrapolationWarning)
