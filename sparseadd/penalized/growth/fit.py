"""A fitted self-modeling regression, with its tests, bootstrap and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sparseadd.columns.names import check_roles
from sparseadd.columns.values import select
from sparseadd.penalized.growth import resampling
from sparseadd.penalized.growth import summary as tables
from sparseadd.penalized.growth.cautions import confounding, gross_errors
from sparseadd.penalized.growth.curves import GrowthCurves
from sparseadd.penalized.growth.design import GrowthForm, GrowthStudy
from sparseadd.penalized.growth.fitting import (
    GrowthEstimate,
    Tangent,
    minimize_deviance,
    starting_values,
)
from sparseadd.penalized.growth.summary import GrowthBootstrap, GrowthWarning
from sparseadd.penalized.intervals import percentiles
from sparseadd.storage.records import private, stored_as
from sparseadd.support import parallel
from sparseadd.support.arguments import as_names, check_choice, check_count
from sparseadd.support.messages import warn

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 24


@stored_as("growth_rows")
@dataclass(frozen=True, eq=False)
class GrowthRows:
    """The measurements behind a fit, and the estimate from which refits start."""

    study: GrowthStudy
    estimate: GrowthEstimate
    table: pd.DataFrame  # the columns used, in the study's row order


@stored_as("growth_fit", freedom="df")
@dataclass(frozen=True, eq=False, repr=False)
class GrowthFit(GrowthCurves):
    """What `SelfModeling.fit` returns.

    A saved fit holds each subject's identifier and parameters, which `predict` needs. It holds the
    measurements, which tests, the bootstrap and most plots need, only with `rows=True`.

    Attributes
    ----------
    converged
        Whether the estimates settled.
    notes
        What to know first: gross errors, confounding, no convergence, rows dropped.

    Examples
    --------
    >>> birds = sa.simulate_nestlings().data
    >>> sa.SelfModeling(birds, "tarsus", "age", "bird").fit().notes
    ()
    """

    converged: bool
    notes: tuple[str, ...]
    rows: GrowthRows | None = private()

    @classmethod
    def learn(
        cls, study: GrowthStudy, names: dict[str, str], table: pd.DataFrame, notes: list[str]
    ) -> Self:
        start = starting_values(study)
        tangent, converged = minimize_deviance(study, start)
        both = Tangent(study, start), tangent
        cautions = gross_errors(both, table, names) + confounding(both, names["time"])
        if not converged:
            cautions.append(
                f"The fit of {names['outcome']!r} did not converge. Look for gross errors with "
                "plot(), or use fewer parameters or knots."
            )
        for caution in cautions:
            warn(caution, GrowthWarning)
        first = np.unique(study.subject, return_index=True)[1]
        return cls(
            form=GrowthForm(study.curve, study.terms),
            names=names,
            identifiers=pd.Index(table[names["subject"]].iloc[first]),
            coefficients=tangent.estimate.coefficients,
            theta=tangent.estimate.theta(study),
            uncertainty=tangent.uncertainty,
            estimates=tables.estimates(tangent),
            df=study.between_df,
            converged=converged,
            notes=(*cautions, *notes),
            rows=GrowthRows(study, tangent.estimate, table),
        )

    def __repr__(self) -> str:
        title = f"Self-modeling regression of {self.names['outcome']!r}: {len(self.theta)} subjects"
        return "\n".join(
            [title, self.summary().to_string(float_format="{:.3g}".format), *self.notes]
        )

    @property
    def measurements(self) -> GrowthRows:
        if self.rows is None:
            raise ValueError(
                "This needs the measurements, and the fit was saved without them. Fit the model "
                "again, or save it with rows=True."
            )
        return self.rows

    def aligned(self) -> pd.DataFrame:
        """Each row with its fitted value, and with its subject's parameters undone.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> list(sa.SelfModeling(birds, "tarsus", "age", "bird").fit().aligned().columns)
        ['subject', 'time', 'outcome', 'fitted', 'aligned_time', 'aligned_outcome']
        """
        study = self.measurements.study
        curve = self.form.curve
        theta = self.theta[study.subject]
        points = study.at(self.coefficients, study.time, theta)
        shift, log_scale, _, _ = curve.complete(theta)
        roles = ["subject", "time", "outcome"]
        return (
            self.measurements.table[[self.names[role] for role in roles]]
            .set_axis(roles, axis=1)
            .assign(
                fitted=curve.floor + curve.unit * points.fitted,
                aligned_time=points.aligned,
                aligned_outcome=curve.floor + curve.unit * (study.y - shift) / np.exp(log_scale),
            )
        )

    def permutation_test(
        self, permutations: int = 999, *, seed: int | None = 0, workers: int | None = None
    ) -> pd.DataFrame:
        """Test the treatment by giving it out again at random, as the experiment did.

        Whole clusters swap treatments; if the treatment varies within clusters, subjects swap
        within them. The row "all" is an exact test of no effect on any parameter. The row of one
        parameter is approximate when the treatment does affect another.

        Returns
        -------
        pandas.DataFrame
            `statistic` is a score statistic: about how much the deviance would fall if the
            treatment were added. A parameter's row leaves the effects on the others free.
            `p_value` is the share of allocations, the real one included, with a statistic at least
            as large. Read "all" first, and the other rows only if it is small. They are not
            adjusted for one another, and all can be large when the parameters are confounded.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> roles = {"cluster": "nest", "treatment": "diet"}
        >>> model = sa.SelfModeling(birds, "tarsus", "age", "bird", **roles)
        >>> list(model.fit().permutation_test().index)
        ['all', 'shift', 'log_scale', 'log_rate']
        """
        check_count("permutations", permutations)
        if "treatment" not in self.names:
            raise ValueError("There is no treatment to test. Name its column in `treatment`.")
        statistics = resampling.permuted_statistics(
            self.measurements.study, permutations, seed, workers
        )
        # A shuffle that repeats or mirrors the real allocation must count, whatever the rounding.
        p_values = (statistics >= statistics[0] * (1 - 1e-7)).mean(axis=0)
        index = pd.Index(["all", *self.form.curve.parameters], name="parameter")
        return pd.DataFrame({"statistic": statistics[0], "p_value": p_values}, index)

    def bootstrap(
        self,
        replicates: int = 200,
        *,
        method: str = "cluster",
        level: float = 0.95,
        seed: int | None = 0,
        workers: int | None = None,
    ) -> GrowthBootstrap:
        """Intervals for the summary and the shape, from refits that run on `workers` cores.

        "cluster" redraws whole clusters (or subjects, if there are none) within treatment groups.
        "semiparametric" keeps the design, and redraws the fitted effects and errors, rescaled to
        their estimated covariances. Refits keep the shape's knots and smoothing.

        Examples
        --------
        >>> birds = sa.simulate_nestlings(12).data
        >>> growth = sa.SelfModeling(birds, "tarsus", "age", "bird").fit()
        >>> list(growth.bootstrap(10, workers=1).shape.columns)
        ['mean', 'lower', 'upper']
        """
        check_count("replicates", replicates, least=2)
        check_choice("method", method, ["cluster", "semiparametric"])
        study = self.measurements.study
        summary = self.summary(level)
        shape = self.shape()
        groups = resampling.strata(study, "treatment" in self.names)
        job = partial(
            resampling.replicate,
            study,
            self.measurements.estimate,
            groups if method == "cluster" else None,
        )
        streams = parallel.streams(seed, replicates)
        refits = tables.usable(list(parallel.run(job, streams, workers=workers, label="Bootstrap")))
        draws = np.array([tables.quantities(study, refit) for refit in refits])
        shapes = np.array([study.shape(r.coefficients, shape.index.to_numpy()) for r in refits])
        summary["se"] = draws.std(axis=0, ddof=1)
        summary[["lower", "upper"]] = percentiles(draws, level, self.df)
        shape[["lower", "upper"]] = percentiles(shapes, level, self.df)
        return GrowthBootstrap(summary, shape, pd.DataFrame(draws, columns=summary.index))

    def plot(self, level: float = 0.95) -> "Figure":
        """Altman's Figure 1: the raw curves, the aligned curves and the common shape.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> figure = sa.SelfModeling(birds, "tarsus", "age", "bird").fit().plot()
        """
        from sparseadd.penalized.growth import plots

        subject = self.measurements.study.subject
        return plots.alignment(self.aligned(), subject, self.shape(level=level), self.names)

    def plot_subjects(self, subjects: Sequence[Any] | None = None, level: float = 0.95) -> "Figure":
        """Altman's Figure 2: some subjects' measurements and curves, over the common shape.

        By default there are four, from the fewest visits to the most.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> figure = sa.SelfModeling(birds, "tarsus", "age", "bird").fit().plot_subjects([1, 2])
        """
        from sparseadd.penalized.growth import plots

        owner = self.measurements.study.subject
        rows = self.aligned()
        shape = self.shape()
        by_visits = np.bincount(owner).argsort(kind="stable")
        chosen = by_visits[np.unique(np.linspace(0, len(by_visits) - 1, 4).astype(int))]
        if subjects is not None:
            chosen = self._positions(pd.Series(as_names(subjects)))
        if not 0 < len(chosen) <= MOST_PANELS:
            raise ValueError(f"subjects must name 1 to {MOST_PANELS} subjects, not {len(chosen)}.")
        times = shape.index.to_numpy()
        panels = {}
        for k in chosen:
            curve = self._individual(times, np.full(len(times), k), level)
            panels[self.identifiers[k]] = rows[owner == k], curve
        return plots.individuals(panels, shape, self.names)

    def plot_parameters(self, data: pd.DataFrame, covariate: str) -> "Figure":
        """Altman's Figure 3: `subjects` against a numeric column of `data`, with a smooth.

        The covariate need not be in the model: the plot is for choosing its form. The smooth has
        no band, since the points are shrunken estimates. For a band, model it and use `effect`.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> growth = sa.SelfModeling(birds, "tarsus", "age", "bird").fit()
        >>> figure = growth.plot_parameters(birds, "hatch_day")
        """
        from sparseadd.penalized.growth import plots

        subject = self.names["subject"]
        check_roles(data, {"subject": [subject], "covariate": [covariate]})
        pairs = select(data, [covariate], [subject], missing="drop")
        position = self._positions(pairs[subject], allow_new=True)
        values = pairs[covariate][position >= 0].groupby(position[position >= 0])
        if not values.ngroups or (values.nunique() > 1).any():
            raise ValueError(f"Column {covariate!r} must have one value for each fitted subject.")
        first = values.first()
        return plots.parameters(self.subjects.iloc[first.index], first, self.names)
