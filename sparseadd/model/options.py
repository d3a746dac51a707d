"""The model's options. The constructor, the saved fit and the report all take them from here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from sparseadd.model.survey import Survey
from sparseadd.terms.priors import Prior

Names = str | Iterable[str]


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """Each is described in the docstring of `SparseAdditive`."""

    covariates: Names = ()
    categorical: Names = ()
    smooth_covariates: Names = ()
    keep: Names = ()
    interactions: bool | Iterable[tuple[str, str]] = False
    prior: str | Prior = "smooth"
    transform: str | None = None
    family: str = "gaussian"
    group: str | None = None
    offset: str | None = None
    missing: str = "raise"
    flip: Names = ()
    residuals: str = "correlated"
    event: object = None
    errors: str | None = None
    below_limit: Mapping[str, str | float | bool] | str | bool | None = None
    filled: str | None = None
    by: str | None = None
    survey: Survey | None = None
    time: str | None = None
    entry: str | None = None
    strata: str | None = None

    def options(self) -> dict[str, Any]:
        """The value of each option, by name."""
        return {field.name: getattr(self, field.name) for field in fields(Options)}
