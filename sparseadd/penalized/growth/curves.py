"""The curves and effects of a self-modeling regression, which need none of its measurements."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparseadd.columns.checks import warn_outside
from sparseadd.columns.factors import Factor
from sparseadd.columns.names import match
from sparseadd.columns.values import select
from sparseadd.penalized.growth import summary as growth_summary
from sparseadd.penalized.growth.design import GrowthForm, GrowthSpline, Linearised, interact
from sparseadd.penalized.growth.fitting import GrowthUncertainty
from sparseadd.penalized.growth.peaks import PeakDraws, find_spurt
from sparseadd.penalized.intervals import interval, percentiles
from sparseadd.storage.saving import Saveable
from sparseadd.support.arguments import check_choice, check_level
from sparseadd.support.types import Floats, Integers

CHUNK = 20_000
GRID = 101
BEYOND = "There the curvature fades, and the curve goes on as a straight line."


@dataclass(frozen=True, eq=False, repr=False)
class GrowthCurves(Saveable):
    """The part of a `GrowthFit` that every saved file holds."""

    form: GrowthForm
    names: dict[str, str]  # the column in each role
    identifiers: pd.Index
    coefficients: Floats
    theta: Floats
    uncertainty: GrowthUncertainty
    estimates: pd.DataFrame
    df: int

    @property
    def subjects(self) -> pd.DataFrame:
        """Each subject's parameters in model (1). Those with few visits shrink to their group.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> sa.SelfModeling(birds, "tarsus", "age", "bird").fit().subjects.index.name
        'bird'
        """
        curve = self.form.curve
        return pd.DataFrame(curve.reported(self.theta), self.identifiers, list(curve.parameters))

    @property
    def origin(self) -> float:
        """The time from which `log_rate` stretches time, and at which `time_shift` is measured.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> sa.SelfModeling(birds, "tarsus", "age", "bird").fit().origin
        0.0
        """
        return self.form.curve.reference

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The effects on each parameter, and the SDs among subjects, clusters and errors.

        An effect of 0.05 on a log parameter is about 5%. A squared term is centred at the
        covariate's mean, and a smooth covariate shows its quadratic trend. The serial correlation
        is for the median time between visits. Intervals come from the linearised model. Those of
        the SDs lean on normality. Those of `bootstrap` do not, but need many clusters.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> list(sa.SelfModeling(birds, "tarsus", "age", "bird").fit().summary().columns)
        ['estimate', 'se', 'lower', 'upper']
        """
        return growth_summary.summary(self.estimates, level)

    def predict(
        self, new: pd.DataFrame, level: float = 0.95, *, typical: bool = False, derivative: int = 0
    ) -> pd.DataFrame:
        """The `mean` of known subjects' curves, with pointwise `lower` and `upper` limits.

        `new` needs the subject and the time. With `typical=True` it needs the time, the treatment
        and the covariates, and gives the curve of a subject whose own and cluster effects are zero.
        With `derivative=1` it gives the curves' velocities.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> list(sa.SelfModeling(birds, "tarsus", "age", "bird").fit().predict(birds).columns)
        ['mean', 'lower', 'upper']
        """
        form = self.form
        time = self.names["time"]
        subject = self.names["subject"]
        splines = {time: form.curve.spline}
        if typical:
            splines |= {t.name: t.coding for t in form.terms if isinstance(t.coding, GrowthSpline)}
        labels = [t.name for t in form.terms if t.name not in splines] if typical else [subject]
        rows = select(new, list(splines), labels, missing=None)
        warn_outside({k: spline.outside(rows[k]) for k, spline in splines.items()}, BEYOND)
        known = None if typical else self._positions(rows[subject])
        parts = []
        for start in range(0, len(rows), CHUNK):
            chunk = rows.iloc[start : start + CHUNK]
            times = chunk[time].to_numpy()
            if known is None:
                parts.append(self._typical(times, form.design_for(chunk), level, derivative))
            else:
                parts.append(
                    self._individual(times, known[start : start + CHUNK], level, derivative)
                )
        return pd.concat(parts).set_axis(rows.index)

    def shape(
        self, at: ArrayLike | None = None, level: float = 0.95, *, derivative: int = 0
    ) -> pd.DataFrame:
        """The common shape μ with a pointwise band, by default over the observed times.

        With `derivative=1` it is the velocity, in units of the outcome for each unit of time.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> sa.SelfModeling(birds, "tarsus", "age", "bird").fit().shape().index.name
        'age'
        """
        times = _places(self.form.curve.spline, self.names["time"], at)
        average = np.zeros((len(times), sum(map(len, self.form.spans))))
        return self._typical(times.to_numpy(), average, level, derivative).set_axis(times)

    def peak_velocity(self, level: float = 0.95, *, subjects: bool = False) -> pd.DataFrame:
        """The `time` at which the common shape grows fastest, and its `velocity` there.

        With `subjects=True` the table has both rows for each subject. The peak is the most
        prominent one inside the observed times. For a shape that falls, it is the steepest descent.
        A velocity with no clear peak raises a ValueError. The intervals come from 2,000 draws of
        the linearised model's posterior, corrected for the smoothing's estimated bias.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> growth = sa.SelfModeling(birds, "tarsus", "age", "bird").fit()
        >>> growth.peak_velocity()["estimate"].round().to_dict()
        {'time': 5.0, 'velocity': 2.0}
        """
        check_level(level)
        curve = self.form.curve
        spurt = find_spurt(curve, self.coefficients, self.uncertainty.coefficients)
        if spurt is None:
            raise ValueError(
                f"The velocity of {self.names['outcome']!r} has no clear peak inside the observed "
                f"range of {self.names['time']!r}. Look at shape(derivative=1)."
            )
        peaks = PeakDraws(curve, spurt, self.form.split(self.coefficients)[0], self.uncertainty)
        index = pd.Index(["time", "velocity"], name="quantity")
        every: Iterable[Floats] = [peaks.common()]
        if subjects:
            index = pd.MultiIndex.from_product([self.identifiers, index])
            every = (peaks.own(k, theta) for k, theta in enumerate(self.theta))
        df = self._subject_df if subjects else self.df
        rows = [np.column_stack([draws[0], percentiles(draws[1:], level, df)]) for draws in every]
        return pd.DataFrame(np.vstack(rows), index, ["estimate", "lower", "upper"])

    def effect(
        self, covariate: str, at: ArrayLike | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The function g of model (2): what a numeric covariate adds to each parameter.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> model = sa.SelfModeling(birds, "tarsus", "age", "bird", smooth_covariates=["hatch_day"])
        >>> list(model.fit().effect("hatch_day").index.names)
        ['parameter', 'hatch_day']
        """
        form = self.form
        curved = {
            term.name: (term, term.coding, span)
            for term, span in zip(form.terms, form.spans, strict=True)
            if isinstance(term.coding, GrowthSpline)
        }
        term, spline, span = curved[match(covariate, list(curved), "numeric covariate")]
        values = _places(spline, term.name, at)
        design = term.columns(values.to_series())
        parts = {}
        covariance = self.uncertainty.coefficients
        own = form.split(np.arange(len(covariance)))[1][span].ravel()
        for name, row in zip(form.curve.parameters, form.curve.reporting, strict=True):
            x = np.kron(design, row)
            se = np.sqrt(np.vecdot(x @ covariance[np.ix_(own, own)], x))
            mean = x @ self.coefficients[own]
            parts[name] = interval(mean, se, self.df, level).set_axis(values)
        return pd.concat(parts, names=["parameter"])

    def _positions(self, subjects: pd.Series, *, allow_new: bool = False) -> Integers:
        return Factor.learn(self.identifiers.to_series()).codes(subjects, allow_new=allow_new)

    @property
    def _subject_df(self) -> float:
        """A known subject's curve rests on its own visits, however few the clusters are."""
        return max(self.df, self.estimates.xs("subject SD")["freedom"].max())

    def _individual(
        self, times: Floats, subject: np.ndarray, level: float, derivative: int = 0
    ) -> pd.DataFrame:
        points = self._points(times, self.theta[subject], derivative)
        by_shape, by_theta = self.uncertainty.of(points.x, points.z, subject)
        variance = np.vecdot(points.x, by_shape) + np.vecdot(points.z, by_theta)
        return interval(points.fitted, np.sqrt(variance), self._subject_df, level)

    def _typical(
        self, times: Floats, design: Floats, level: float, derivative: int
    ) -> pd.DataFrame:
        points = self._points(times, design @ self.form.split(self.coefficients)[1], derivative)
        x = np.hstack([points.x, interact(design, points.z)])
        variance = np.vecdot(x @ self.uncertainty.coefficients, x)
        return interval(points.fitted, np.sqrt(variance), self.df, level)

    def _points(self, times: Floats, theta: Floats, derivative: int) -> Linearised:
        """Curves or their velocities, in the user's units."""
        check_choice("derivative", derivative, [0, 1])
        curve = self.form.curve
        fitted, x, z = self.form.at(self.coefficients, times, theta).derivative(derivative)
        floor = 0 if derivative else curve.floor
        return Linearised(floor + curve.unit * fitted, curve.unit * x, curve.unit * z)


def _places(spline: GrowthSpline, name: str, at: ArrayLike | None) -> pd.Index:
    """The checked values at which to evaluate a spline."""
    values = np.linspace(spline.powers.low, spline.powers.high, GRID) if at is None else at
    column = select(pd.DataFrame({name: np.ravel(values)}), [name], missing=None)[name]
    warn_outside({name: spline.outside(column)}, BEYOND)
    return pd.Index(column)
