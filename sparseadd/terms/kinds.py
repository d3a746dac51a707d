"""The kinds of term. Each knows where its columns lie, and how to fill them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats
from sparseadd.terms.variables import Categories, Variable

_CHANCE = 6  # a slope within this many squared standard errors of zero is dropped


class Points:
    """Some values of the variables. Each margin is evaluated once, however many pairs use it."""

    def __init__(
        self, variables: Mapping[str, Variable | Categories], values: Mapping[str, Floats]
    ) -> None:
        self.variables = variables
        self.values = values
        self._margins: dict[str, Floats] = {}

    def margin(self, name: str) -> Floats:
        if name not in self._margins:
            self._margins[name] = self.variables[name].margin_columns(self.values[name])
        return self._margins[name]


@dataclass(frozen=True)
class Term:
    """A run of the design's columns."""

    label: str
    names: tuple[str, ...]
    role: str  # "exposure", "kept", "interaction", "modification" or "covariate"
    start: int
    stop: int
    # (lines, width) its straight line, or one for each contrast. Format 1 kept none.
    lines: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @property
    def span(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def width(self) -> int:
        return self.stop - self.start

    @cached_property
    def straightener(self) -> Floats:
        """The projection of its coefficients onto its lines."""
        return self.lines.T @ (self.lines / (self.lines**2).sum(axis=1, keepdims=True))

    def fill(self, points: Points, out: Floats) -> None:
        """Write the term's columns at some points, as (columns, points)."""
        raise NotImplementedError


@stored_as("main_effect")
@dataclass(frozen=True)
class MainEffect(Term):
    """A curve in one variable, or the effects of its categories."""

    def fill(self, points: Points, out: Floats) -> None:
        points.variables[self.label].columns(points.values[self.label], out)


@stored_as("interaction")
@dataclass(frozen=True)
class Interaction(Term):
    """All products of two margins, less what their main effects explain.

    Where the second margin is the modifier's, this is each level's departure from the common curve.
    """

    overlap: Floats | None = None  # the products' regression on a constant and the margins

    def fill(self, points: Points, out: Floats) -> None:
        out[:], parents = _tensor(*map(points.margin, self.names))
        if self.overlap is not None:
            out -= self.overlap @ parents


@stored_as("covariate_by_level")
@dataclass(frozen=True, kw_only=True)
class CovariateByLevel(Term):
    """How a linear covariate's effect departs from its average at each level of the modifier."""

    codes: tuple[int, ...]  # the categories that take part, or none for a number
    centre: Floats
    scale: Floats

    def fill(self, points: Points, out: Floats) -> None:
        name, by = self.names
        if name not in points.values:
            out[:] = 0  # A saved fit left the covariate out.
            return
        values = points.values[name]
        columns = values == np.array(self.codes)[:, None] if self.codes else values[None]
        out[:] = _tensor((columns - self.centre[:, None]) / self.scale[:, None], points.margin(by))[
            0
        ]


def _tensor(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """All products of two margins, equation (7), and the constant and margins that they overlap."""
    count = left.shape[1]
    return (left[:, None] * right).reshape(-1, count), np.vstack([np.ones(count), left, right])


def overlap_of(left: Floats, right: Floats) -> Floats:
    """What main effects explain of the products, which is much for correlated exposures.

    What they explain by chance is left out, as it would pass to the main effects as wiggles.
    """
    products, parents = _tensor(left, right)
    means, parent_means = products.mean(axis=1), parents[1:].mean(axis=1)
    products, parents = products - means[:, None], parents[1:] - parent_means[:, None]
    variances, directions = np.linalg.eigh(parents @ parents.T)
    # The ridge keeps nearly identical margins from cancelling each other with huge coefficients.
    whitening = directions / np.sqrt(variances + 1e-3 * left.shape[1]) @ directions.T
    axes = whitening @ parents
    slopes = products @ axes.T
    errors = (products - slopes @ axes) ** 2 @ axes.T**2
    slopes *= np.maximum(1 - _CHANCE * errors / np.maximum(slopes**2, 1e-30), 0)
    slopes = slopes @ whitening
    return np.column_stack([means - slopes @ parent_means, slopes])
