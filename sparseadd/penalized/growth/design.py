"""A growth study as arrays: the curve of model (1), and the regressors of model (2)."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.penalized.basis import TruncatedPowers
from sparseadd.penalized.growth.mixed import Layout
from sparseadd.penalized.mixed import MixedModel, triangle
from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats, Integers

PARAMETERS = ("shift", "log_scale", "log_rate", "time_shift")
# Prior SDs on the standardised scale. They matter only where the data say next to nothing.
FLAT = 1e3
EFFECT = 2.0
# The prior mean of a spline's roughness, the SD of the sum of its jumps.
PRIOR_ROUGHNESS = 0.2


@stored_as("growth_spline")
@dataclass(frozen=True, eq=False)
class GrowthSpline:
    """A penalized spline whose curvature fades away beyond the range it was learnt on."""

    powers: TruncatedPowers
    mixing: Floats

    @classmethod
    def learn(cls, powers: TruncatedPowers) -> Self:
        """Make the truncated powers orthogonal, which changes the rounding but not the model."""
        grid = powers.grid(5 * (len(powers.knots) + 2))
        free = powers.polynomial(grid)
        jumps = powers.truncated(grid)
        overlap = np.linalg.lstsq(free, jumps)[0]
        turn = np.linalg.svd(jumps - free @ overlap, full_matrices=False)[2].T
        blank = np.zeros(overlap.T.shape)
        return cls(powers, np.block([[np.eye(len(overlap)), -overlap @ turn], [blank, turn]]))

    @property
    def free(self) -> int:
        """The number of leading columns, the monomials, that go unpenalized."""
        return self.powers.degree + 1

    def outside(self, x: pd.Series) -> np.ndarray:
        """Which values lie beyond the range that the spline was learnt on."""
        return ~x.between(self.powers.low, self.powers.high).to_numpy()

    def roughness(self, x: Floats, y: Floats) -> float:
        """The SD of the sum of the jumps, by GML, when this spline smooths `y` along `x`."""
        if len(np.unique(x)) <= self.free:
            return 0.0
        root = triangle(np.column_stack([self.columns(x)[0], y]))
        model = MixedModel(root, len(y), self.free, 1, "gml")
        ratios = model.estimate()
        noise = model.solve(ratios).rss / len(y)
        return float(np.sqrt(len(self.powers.knots) * ratios.sum() * noise))

    def columns(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The basis at `x`, and its first two derivatives, which are continuous for a cubic."""
        powers = self.powers
        inside = np.clip(x, powers.low, powers.high)
        values, slopes, curvatures = (
            np.hstack([powers.polynomial(inside, k), powers.truncated(inside, k)]) @ self.mixing
            for k in range(3)
        )
        out = np.flatnonzero(x != inside)
        past = (x - inside)[out, None]
        reach = np.copysign((powers.high - powers.low) / 10, past)
        faded = -np.expm1(-past / reach)
        values[out] += slopes[out] * past + curvatures[out] * reach * (past - reach * faded)
        slopes[out] += curvatures[out] * reach * faded
        curvatures[out] *= 1 - faded
        return values, slopes, curvatures


@stored_as("growth_curve")
@dataclass(frozen=True, eq=False)
class GrowthCurve:
    """Model (1), for the standardised outcome (y − floor) / unit.

    With a shift in the model, the scale acts on growth above `floor`, so that a change of units or
    zero changes nothing else. The rate acts on time since `origin`. The time shift is reported at
    `reference`, which is the origin except in fits of format 1.
    """

    parameters: tuple[str, ...]
    spline: GrowthSpline
    floor: float
    unit: float
    origin: float
    reference: float = 0.0

    def about(self, origin: float) -> Self:
        """The same curve, with time stretched away from `origin` and shifted there."""
        return replace(self, origin=origin, reference=origin)

    def reported(self, theta: Floats) -> Floats:
        """The parameters as they stand in model (1), in the user's units."""
        shift, log_scale, log_rate, time_shift = self.complete(theta)
        shift = self.unit * shift - self.floor * np.expm1(log_scale)
        lever = self.reference - self.origin
        time_shift = self.spline.powers.scale * time_shift + lever * np.expm1(log_rate)
        return np.column_stack([shift, log_scale, log_rate, time_shift])[:, self.active]

    @property
    def reporting(self) -> Floats:
        """The derivative of `reported` at zero, which converts effects and covariances."""
        matrix = np.diag([self.unit, 1, 1, self.spline.powers.scale])
        matrix[0, 1] = -self.floor
        matrix[3, 2] = self.reference - self.origin
        return matrix[np.ix_(self.active, self.active)]

    @property
    def active(self) -> list[int]:
        """The positions of the parameters in use among all four."""
        return [PARAMETERS.index(name) for name in self.parameters]

    def complete(self, theta: Floats) -> Floats:
        """One row for each of the four parameters, with zeros for those not in use."""
        complete = np.zeros((len(PARAMETERS), len(theta)))
        complete[self.active] = theta.T
        return complete


class Linearised(NamedTuple):
    """Values at some times, with their derivatives `x` by the shape and `z` by the parameters."""

    fitted: Floats
    x: Floats
    z: Floats


class CurvePoints:
    """Curves at given times, with their derivatives `x` by the shape and `z` by the parameters."""

    def __init__(self, curve: GrowthCurve, time: Floats, theta: Floats, shape: Floats) -> None:
        self.curve = curve
        self.shape = shape
        shift, log_scale, log_rate, time_shift = curve.complete(theta)
        self.rate = np.exp(log_rate)
        self.elapsed = self.rate * (time - curve.origin)
        self.aligned = curve.origin + self.elapsed + time_shift * curve.spline.powers.scale
        scale = np.exp(log_scale)[:, None]
        self.x, self.slopes, self.curvatures = (
            scale * b for b in curve.spline.columns(self.aligned)
        )
        self.size = self.x @ shape
        self.slope = self.slopes @ shape
        self.fitted = shift + self.size
        self.z = self._by_parameter(np.ones_like(shift), self.size, self.slope)

    def derivative(self, order: int) -> Linearised:
        """The curves (0), or their velocities (1)."""
        if order == 0:
            return Linearised(self.fitted, self.x, self.z)
        velocity = self.rate * self.slope
        curvature = self.rate * (self.curvatures @ self.shape)
        z = self._by_parameter(np.zeros_like(velocity), velocity, curvature)
        if "log_rate" in self.curve.parameters:
            z[:, self.curve.parameters.index("log_rate")] += velocity
        return Linearised(velocity, self.rate[:, None] * self.slopes, z)

    def second_order(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """The derivative of Σ (x·a + z·b) by the shape, and by each row's parameters."""
        _, by_scale, by_rate, by_time = self.curve.complete(b)
        moved = by_rate * self.elapsed + by_time * self.curve.spline.powers.scale
        size = np.vecdot(self.x, a) + by_scale * self.size + moved * self.slope
        slope = (
            np.vecdot(self.slopes, a)
            + by_scale * self.slope
            + moved * (self.curvatures @ self.shape)
        )
        by_theta = self._by_parameter(np.zeros_like(size), size, slope, by_rate * self.slope)
        return by_scale @ self.x + moved @ self.slopes, by_theta

    def _by_parameter(
        self, shift: Floats, size: Floats, slope: Floats, stretch: Floats | float = 0.0
    ) -> Floats:
        every = [
            shift,
            size,
            (slope + stretch) * self.elapsed,
            slope * self.curve.spline.powers.scale,
        ]
        return np.column_stack([every[k] for k in self.curve.active])


@stored_as("growth_term")
@dataclass(frozen=True, eq=False)
class GrowthTerm:
    """The treatment or one covariate, as columns that average zero over the subjects."""

    name: str
    coding: Factor | GrowthSpline
    centre: Floats
    widths: Floats  # what one unit of each unpenalized column is in the user's units

    @classmethod
    def learn(cls, column: pd.Series, form: str) -> Self:
        """Code one value a subject as "categorical", "linear", "quadratic" or "smooth"."""
        coding: Factor | GrowthSpline
        widths: Floats
        if form == "categorical":
            coding = Factor.learn(column)
            widths = np.ones(len(coding.levels) - 1)
        else:
            knots = 10 if form == "smooth" else 0
            powers = TruncatedPowers.learn(column, 1 if form == "linear" else 2, knots)
            coding = GrowthSpline.learn(replace(powers, centre=float(column.mean())))
            widths = powers.scale ** np.arange(1, coding.free, dtype=np.float64)
        term = cls(str(column.name), coding, np.zeros(1), widths)
        return replace(term, centre=term.columns(column).mean(axis=0))

    @property
    def labels(self) -> list[str]:
        """A name for each unpenalized column."""
        if isinstance(self.coding, Factor):
            return self.coding.contrast_names
        return [self.name, f"{self.name}²"][: len(self.widths)]

    def columns(self, column: pd.Series) -> Floats:
        """The unpenalized columns, then any jumps."""
        if isinstance(self.coding, Factor):
            return self.coding.contrasts(column) - self.centre
        return self.coding.columns(column.to_numpy(dtype=float))[0][:, 1:] - self.centre


@stored_as("growth_form")
@dataclass(frozen=True, eq=False)
class GrowthForm:
    """Models (1) and (2), apart from any data.

    The coefficients are the shape's, and then a row of effects for each column of the design.
    """

    curve: GrowthCurve
    terms: tuple[GrowthTerm, ...]  # the treatment, if there is one, comes first

    @property
    def spans(self) -> list[Integers]:
        """The columns of the design that belong to each term."""
        ends = np.cumsum([0, *(len(term.centre) for term in self.terms)])
        return [np.arange(start, end) for start, end in pairwise(ends)]

    @property
    def unpenalized(self) -> list[int]:
        """The columns of the design that are not jumps."""
        pairs = zip(self.terms, self.spans, strict=True)
        return [int(k) for term, span in pairs for k in span[: len(term.widths)]]

    def split(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shape's coefficients, and the effects as (column, parameter)."""
        size = len(self.curve.spline.mixing)
        return coefficients[:size], coefficients[size:].reshape(-1, len(self.curve.parameters))

    def design_for(self, rows: pd.DataFrame) -> Floats:
        """The design of new rows."""
        return np.hstack([np.empty((len(rows), 0)), *(t.columns(rows[t.name]) for t in self.terms)])

    def at(self, coefficients: Floats, time: Floats, theta: Floats | None = None) -> CurvePoints:
        """The curves with parameters `theta`, or else the common shape."""
        theta = np.zeros((len(time), len(self.curve.parameters))) if theta is None else theta
        return CurvePoints(self.curve, time, theta, self.split(coefficients)[0])

    def shape(self, coefficients: Floats, time: Floats) -> Floats:
        """The common shape, in the user's units."""
        return self.curve.floor + self.curve.unit * self.at(coefficients, time).fitted


@stored_as("growth_study")
@dataclass(frozen=True, eq=False)
class GrowthStudy(GrowthForm):
    """All that fitting needs. Rows are sorted by subject, and then by time."""

    y: Floats
    time: Floats
    subject: Integers  # of each row
    cluster: Integers | None  # of each subject
    design: Floats  # one row a subject
    serial: bool
    roughness: float  # of one GML curve through all the rows

    @property
    def units(self) -> Integers:
        """Each subject's independent unit: its cluster, or else itself."""
        return np.arange(len(self.design)) if self.cluster is None else self.cluster

    @property
    def first_subjects(self) -> Integers:
        """One subject of each unit."""
        return np.unique(self.units, return_index=True)[1]

    @property
    def between(self) -> np.ndarray:
        """Whether each column of `design` is the same for all the subjects of a unit."""
        return np.all(np.isclose(self.design, self.design[self.first_subjects][self.units]), axis=0)

    @property
    def between_df(self) -> int:
        """The degrees of freedom among the independent units."""
        return int(self.units.max() - self.between[self.unpenalized].sum())

    def layout(self) -> Layout:
        """The nesting of the rows, and the prior of each coefficient."""
        size = len(self.curve.spline.mixing) + self.design.shape[1] * len(self.curve.parameters)
        shape, effects = self.split(np.arange(size))
        prior = np.full(size, EFFECT)
        prior[shape] = FLAT
        splines = [shape[self.curve.spline.free :]]
        for term, span in zip(self.terms, self.spans, strict=True):
            if len(span) > len(term.widths):
                splines += list(effects[span[len(term.widths) :]].T)
        gaps = np.where(np.diff(self.subject), np.inf, np.diff(self.time) / np.ptp(self.time))
        parents = [self.subject] + ([] if self.cluster is None else [self.cluster])
        # A sharp shape shows in the pooled curve, and may then be as rough as that suggests.
        roughness = [max(PRIOR_ROUGHNESS, self.roughness / 4)] + [PRIOR_ROUGHNESS] * (
            len(splines) - 1
        )
        jump_sds = roughness / np.sqrt([max(len(jumps), 1) for jumps in splines])
        return Layout(parents, gaps, prior, splines, jump_sds)


def interact(design: Floats, z: Floats) -> Floats:
    """The derivative of each row's curve by the effects of its `design` columns."""
    return (design[:, :, None] * z[:, None, :]).reshape(len(z), design.shape[1] * z.shape[1])
