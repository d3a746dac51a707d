"""A model as the samplers get it: columns, outcomes, weights, penalties and a likelihood."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
import scipy.sparse

from sparseadd.sampling.arrays import Hyperpriors
from sparseadd.sampling.matched_sets import MatchedSets
from sparseadd.sampling.risk_sets import RiskSets
from sparseadd.support.types import Floats, Integers

_CHUNK_CELLS = 2_000_000


class Penalty(NamedTuple):
    """What the sampler needs to know of a term's prior."""

    columns: slice  # the term's columns in the design
    free: int  # how many of them, at the front, are exempt from the penalty
    factors: Floats  # (S, width, width) under shape s the others are factors[s] @ N(0, λ I)
    lead: Floats  # (width,) their coefficients for a straight line, by which terms are paired
    pool: int


@dataclass(frozen=True)
class Expansion:
    """A log likelihood to second order in the link η.

    For columns X, as (columns, rows), its information is X diag(weight) X' − AA'.
    """

    slope: Floats
    weight: Floats

    def absorbed(self, columns: Floats) -> Floats:
        """A: what unknown baselines take from the columns."""
        return columns[:, :0]

    def scores(self, columns: Floats) -> Floats:
        """Each row's share of the score, from which a sandwich variance is made."""
        return columns * self.slope

    def information(self, left: Floats, right: Floats | None = None) -> Floats:
        """Between two sets of columns, or within one."""
        absorbed = self.absorbed(left)
        if right is None:
            scaled = left * np.sqrt(self.weight)
            return scaled @ scaled.T - absorbed @ absorbed.T
        return (left * self.weight) @ right.T - absorbed @ self.absorbed(right).T


@dataclass(frozen=True)
class WithinGroups(Expansion):
    """With an intercept for each group integrated out. A precision of zero leaves them free."""

    group: Integers
    precision: float = 0.0

    @cached_property
    def root(self) -> Floats:
        """The root of each intercept's posterior precision."""
        return np.sqrt(np.bincount(self.group, self.weight) + self.precision)

    def absorbed(self, columns: Floats) -> Floats:
        return sums_by(self.group, columns, self.weight) / self.root


class Likelihood(Protocol):
    """What the set-up of a sampler needs of a family. η is (rows) or (draws, rows)."""

    code: ClassVar[int]

    def starting_link(self, y: Floats) -> Floats: ...

    def expand(self, data: "Regression", eta: Floats, dispersion: float) -> Expansion: ...

    def log_likelihood(self, data: "Regression", eta: Floats, dispersion: Floats) -> Floats: ...

    def given_the_rest(
        self,
        data: "Regression",
        eta: Floats,
        rows: Integers,
        nuisance: Floats,
        rng: np.random.Generator,
    ) -> tuple[Integers, Callable[[Floats], Floats]]: ...


@dataclass(frozen=True)
class Regression:
    """A model as the samplers get it. Columns that belong to no term are exempt from penalties."""

    columns: Callable[[Integers], Floats]  # the design at some rows, as (columns, rows)
    width: int
    y: Floats  # (N, rows), NaN where missing
    penalties: Sequence[Penalty]
    hyperpriors: Hyperpriors
    noise_prior: tuple[float, float]
    free_variance: float  # of an exempt coefficient, in units of the noise; may be infinite
    floor: float  # as a share of the variance that the data can just detect
    family: Likelihood
    correlated: bool = True
    offset: Floats | float = 0.0
    group: Integers | None = None
    weights: Floats | None = None  # how many people each row stands for, with a mean of one
    precision: Floats | None = None  # of each row's noise, relative to 1/σ²
    temperature: float = 1.0  # the likelihood counts for one over this
    sets: RiskSets | MatchedSets | None = None
    strata: Integers | None = None  # the likelihood ignores a shift of η within each

    @property
    def rows(self) -> int:
        return self.y.shape[1]

    @cached_property
    def count(self) -> Floats:
        """Each row's weight in the log likelihood, apart from the temperature."""
        factors = [x for x in (self.weights, self.precision) if x is not None]
        return np.prod([np.ones(self.rows), *factors], axis=0)

    def matrix(self, precision: type = float) -> Floats:
        """The whole design, as (columns, rows)."""
        out: Floats = np.empty((self.width, self.rows), precision)
        for rows in chunks(np.arange(self.rows), self.width):
            out[:, rows[0] : rows[-1] + 1] = self.columns(rows)
        return out

    def fitted(self, coefficients: Floats) -> Floats:
        """The design times coefficients of (..., columns), as (..., rows)."""
        parts = chunks(np.arange(self.rows), self.width)
        return np.concatenate([coefficients @ self.columns(rows) for rows in parts], axis=-1)

    def safe_share(self, before: Floats, after: Floats, dispersion: float) -> float:
        """How much of a Newton step between two links to take. A whole one can overshoot."""
        shares = 0.7 ** np.arange(12)
        with np.errstate(all="ignore"):
            eta = (before + shares[:, None] * (after - before)).clip(-30, 30)
            found = self.family.log_likelihood(self, eta, np.full(len(shares), dispersion))
        # The prior has a say too, so a step that loses a little is still taken.
        return float(shares[np.argmax(found > np.nanmax(found) - 10)])

    def part(self, rows: Integers) -> Self:
        """The same model for some of its rows, which must not be tied together in sets."""
        per_row = {
            name: getattr(self, name) for name in ("offset", "group", "weights", "precision")
        }
        cut = {name: values[rows] for name, values in per_row.items() if np.ndim(values)}
        return replace(
            self, columns=lambda some: self.columns(rows[some]), y=self.y[:, rows], **cut
        )

    def parts(self) -> Iterator[tuple[slice, Self]]:
        """Runs of rows whose log likelihoods add up to the whole, each with its place."""
        if self.sets is not None or self.group is not None:
            yield slice(None), self
        else:
            for rows in chunks(np.arange(self.rows), self.width):
                yield slice(rows[0], rows[-1] + 1), self.part(rows)

    @cached_property
    def free(self) -> Integers:
        """The positions of the exempt columns."""
        exempt = np.ones(self.width, dtype=bool)
        for penalty in self.penalties:
            exempt[penalty.columns][penalty.free :] = False
        return np.flatnonzero(exempt)

    @cached_property
    def order(self) -> Integers:
        """The design's columns as the samplers hold them: the exempt ones first."""
        return np.concatenate([self.free, np.setdiff1d(np.arange(self.width), self.free)])


def chunks(rows: Integers, width: int) -> list[Integers]:
    """Runs of rows that keep a design of this width small."""
    size = max(_CHUNK_CELLS // width, 500)
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def sums_by(
    codes: Integers, columns: Floats, weight: Floats | None = None, size: int = 0
) -> Floats:
    """Weighted sums of (columns, rows) over the rows of each code, as (columns, codes)."""
    weight = np.ones(len(codes)) if weight is None else weight
    shape = max(size, codes.max(initial=-1) + 1), len(codes)
    members = scipy.sparse.csc_array((weight, codes, np.arange(len(codes) + 1)), shape)
    return (members @ columns.T).T
