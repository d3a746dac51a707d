"""Ties each class that is saved to its record in the schema."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from sparseadd.storage.schema import RECORDS

T = TypeVar("T", bound=type)


class Binding(NamedTuple):
    """The class of a record, and the attribute that holds each of the record's fields."""

    record: str
    cls: type
    attributes: dict[str, str]


BINDINGS: dict[str, Binding] = {}


def stored_as(record: str, **renamed: str) -> Callable[[T], T]:
    """Save a dataclass as `record`. `renamed` gives the attribute of a field with another name."""

    def bind(cls: T) -> T:
        attributes = {field: renamed.get(field, field) for field in RECORDS[record]}
        own = {field.name for field in dataclasses.fields(cls) if field.init}
        if differing := own ^ set(attributes.values()):
            raise TypeError(f"{cls.__name__} and the record {record!r} differ in {differing}.")
        BINDINGS[record] = Binding(record, cls, attributes)
        cls._record = record  # type: ignore[attr-defined]
        return cls

    return bind


def binding_of(value: object) -> Binding:
    """How a value is saved. A subclass does not inherit its parent's record."""
    record = vars(type(value)).get("_record")
    if record is None:
        raise TypeError(f"A saved fit cannot hold a {type(value).__name__}: it has no record.")
    return BINDINGS[record]


def private() -> Any:
    """A field about participants, which loads as None unless it was saved with `rows=True`."""
    return dataclasses.field(default=None, repr=False, metadata={"private": True})
