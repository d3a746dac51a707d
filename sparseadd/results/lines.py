"""What a fit keeps about its terms' straight lines: enough to unshrink them, or to widen them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats, Integers
from sparseadd.terms.kinds import Term


@dataclass(frozen=True)
class Lines:
    """The lines' information, net of the covariates. Axes: O outcomes, L lines."""

    labels: list[str]  # of each line's term
    mains: int  # how many lines, at the front, are those of main effects
    information: Floats  # (O, L, L)
    degrees_of_freedom: float

    def covers(self, terms: Sequence[Term]) -> bool:
        return all(term.label in self._places for term in terms)

    def influence(self, terms: Sequence[Term], matrix: Floats) -> tuple[Floats, Floats]:
        """The lines' part in some effects, (L, point), and the scores' part, (O, L, point).

        Every main effect's line is free, and of the other lines those of `terms`.
        """
        parts, first = np.zeros((len(self.labels), matrix.shape[1])), 0
        for term in terms:
            if term.label in self._places:
                parts[self._places[term.label]] = term.lines @ matrix[first : first + term.width]
            first += term.width
        others = [
            k for term in terms if len(term.names) > 1 for k in self._places.get(term.label, [])
        ]
        free = np.r_[: self.mains, others].astype(np.intp)
        inverse = self._inverse(free) if others else self._main_inverse
        weights = np.zeros((len(self.information), *parts.shape))
        weights[:, free] = inverse @ parts[free]
        return parts, weights

    def _inverse(self, free: Integers) -> Floats:
        return np.linalg.inv(self.information[:, free[:, None], free]).astype(float)

    @cached_property
    def _main_inverse(self) -> Floats:
        return self._inverse(np.arange(self.mains))

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for k, label in enumerate(self.labels):
            places.setdefault(label, []).append(k)
        return places


@stored_as("unshrunk")
@dataclass(frozen=True)
class Unshrunk(Lines):
    """One Newton step from each draw, with the score's own error added."""

    scores: np.ndarray  # (O, L, draw)
    curved: list[str]  # the terms that clearly bend. The others are taken as straight
    absent: list[str]  # pairs and modifications that are taken as zero, unless they are asked for

    def start(self, terms: Sequence[Term], matrix: Floats) -> Floats:
        """Some effects' columns, without the parts that the Newton step does not start from."""
        parts = np.split(matrix, np.cumsum([term.width for term in terms])[:-1])
        pairs = zip(terms, parts, strict=True)
        return np.vstack([simplifier(t, self.curved, self.absent) @ x for t, x in pairs])

    def correction(self, terms: Sequence[Term], matrix: Floats) -> Floats:
        """What to add to the draws of some effects, as (outcome, point, draw)."""
        return self.influence(terms, matrix)[1].mT @ self._scores

    def without(self, labels: Sequence[str]) -> Self:
        """With some terms' lines profiled out, so that nothing about them is left."""
        gone = np.isin(self.labels, labels)
        kept, information = ~gone, self.information
        slopes = information[:, kept][:, :, gone] @ np.linalg.inv(information[:, gone][:, :, gone])
        return replace(
            self,
            labels=[label for label in self.labels if label not in labels],
            mains=int(kept[: self.mains].sum()),
            information=(information[:, kept] - slopes @ information[:, gone])[:, :, kept],
            scores=(self.scores[:, kept] - slopes @ self.scores[:, gone]).astype(np.float32),
        )

    @cached_property
    def _scores(self) -> Floats:
        return self.scores.astype(float)


@stored_as("design_variance")
@dataclass(frozen=True)
class DesignVariance(Lines):
    """A survey design's variance of the lines' scores, in units of the model's dispersion."""

    sandwich: Floats  # (O, L, L)

    def stretch(self, terms: Sequence[Term], matrix: Floats) -> Floats:
        """Each effect's design-based standard error over the model's, as (outcome, point, 1)."""
        parts, weights = self.influence(terms, matrix)
        shown, assumed = ((self.sandwich @ weights) * weights).sum(1), (parts * weights).sum(1)
        return np.sqrt(np.divide(shown, assumed, np.ones(shown.shape), where=assumed > 0))[
            ..., None
        ]


def simplifier(term: Term, curved: Sequence[str], absent: Sequence[str]) -> Floats:
    """The projection of a term's coefficients onto nothing, its lines, or all of it."""
    if term.label in absent:
        return np.zeros((term.width, term.width))
    return np.eye(term.width) if term.label in curved else term.straightener


def widened(draws: Floats, factor: Floats | float, freedom: float, level: float) -> Floats:
    """Draws spread about their mean by a factor, and by Student's t over the normal."""
    tail = (1 + level) / 2
    factor = factor * (stdtrit(freedom, tail) / ndtri(tail) if freedom < np.inf else 1)
    mean = draws.mean(axis=-1, keepdims=True)
    return mean + factor * (draws - mean)
