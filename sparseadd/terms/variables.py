"""A column that terms are built on."""

from dataclasses import dataclass

from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats
from sparseadd.terms.transforms import UnitMap


@stored_as("variable")
@dataclass(frozen=True)
class Variable:
    """An exposure or a smooth covariate: its map to the unit interval, and its splines there."""

    unit: UnitMap
    quantiles: Floats  # at PERCENTILES
    distinct: int
    splines: Floats  # for its main effect
    center: Floats  # their means over the data
    margin: Floats  # for its side of an interaction
