"""Checks of the options that users pass."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sparseadd.support.messages import listed


def as_names(names: object) -> list[Any]:
    """One name, several or none, as a list."""
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(names)
    return [] if names is None else [names]


def check_choice(option: str, value: object, allowed: Sequence[object]) -> None:
    """Refuse a value that an option does not take."""
    if value not in allowed:
        raise ValueError(f"{option} must be one of {listed(allowed, 20)}, not {value!r}.")


def check_level(level: float) -> None:
    """Refuse an interval level that is not a probability."""
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def check_count(option: str, value: object, least: int = 1) -> None:
    """Refuse a number of draws, chains or the like that is not a large enough whole number."""
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < least:
        raise ValueError(f"{option} must be a whole number of at least {least}, not {value!r}.")
