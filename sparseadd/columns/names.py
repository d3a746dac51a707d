"""How names and labels match, and the error for one that does not."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.support.messages import listed


def fold(label: object) -> str:
    """The spelling under which names and labels match: letter case and stray spaces aside."""
    return " ".join(unicodedata.normalize("NFKC", label_text(label)).split()).casefold()


def label_text(label: object) -> str:
    # A column of codes turns to floats as soon as one value is missing.
    whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return f"{label:z.0f}" if whole else str(label)


def match(name: str, known: Sequence[Any], kind: str = "column") -> Any:
    """The member of `known` that `name` means, or an error that suggests the nearest."""
    found = [k for k in known if k == name] or [k for k in known if fold(k) == fold(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"More than one {kind} is named {name!r}: {listed(found)}. Rename one.")
    spellings = {fold(k): k for k in known}
    nearest = difflib.get_close_matches(fold(name), spellings, n=1, cutoff=0.5)
    hint = f"Did you mean {spellings[nearest[0]]!r}?" if nearest else f"Found {listed(known, 12)}."
    raise ValueError(f"There is no {kind} {name!r}. {hint}")


def match_all(names: Iterable[str], known: Sequence[Any], kind: str = "column") -> list[Any]:
    """`match` for each name, without a search for those that are spelled exactly."""
    counts = Counter(known)
    return [name if counts[name] == 1 else match(name, known, kind) for name in names]


def column_names(data: pd.DataFrame) -> list[Any]:
    # Going by the name spares importing polars.
    kind = type(data)
    from_polars = kind.__module__.startswith("polars.") and kind.__name__ == "DataFrame"
    if not (isinstance(data, pd.DataFrame) or from_polars):
        raise ValueError(
            f"The data must be a pandas or polars DataFrame, not {kind.__name__}. "
            "sa.read_table reads one from a file."
        )
    return list(data.columns)


def check_roles(data: pd.DataFrame, roles: Mapping[str, Sequence[str]]) -> None:
    """Refuse a column that is given two roles, or one role twice."""
    seen: dict[Any, str] = {}
    known = column_names(data)
    for role, names in roles.items():
        for name, column in zip(names, match_all(names, known), strict=True):
            if column in seen:
                where = f"in {role}" if seen[column] == role else f"in {seen[column]} and in {role}"
                raise ValueError(f"Column {name!r} is named twice, {where}.")
            seen[column] = role
