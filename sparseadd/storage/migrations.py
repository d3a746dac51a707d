"""Brings the layout of an older file up to the current schema, one version at a time."""

from collections.abc import Callable
from typing import Any

from sparseadd.storage.schema import FORMAT_VERSION, additive, penalized

# A record as a file holds it: its name, and its fields still encoded.
Record = tuple[str, dict[str, Any]]


def upgraded(record: Record, version: int) -> Record:
    """A record of a file of that version, as the current version would have written it."""
    for older in range(version, FORMAT_VERSION):
        record = _STEPS[older](record)
    return record


def _from_version_1(record: Record) -> Record:
    name, fields = record
    if name == "Term":
        if fields["role"] == "interaction":
            return "interaction", fields
        return "main_effect", {key: value for key, value in fields.items() if key != "overlap"}
    renamed = additive.NAMES_IN_VERSION_1 | penalized.NAMES_IN_VERSION_1
    return renamed.get(name, name), fields


_STEPS: dict[int, Callable[[Record], Record]] = {1: _from_version_1}
