"""Self-modeling regression: from a table of repeated measurements to a checked growth study."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from sparseadd.columns.checks import check_independent, check_varies
from sparseadd.columns.factors import Factor
from sparseadd.columns.names import check_roles, fold, match
from sparseadd.columns.values import holds_labels, select
from sparseadd.penalized.basis import TruncatedPowers
from sparseadd.penalized.growth.design import (
    PARAMETERS,
    GrowthCurve,
    GrowthSpline,
    GrowthStudy,
    GrowthTerm,
)
from sparseadd.penalized.growth.fit import GrowthFit
from sparseadd.penalized.growth.fitting import minimize_deviance
from sparseadd.penalized.growth.peaks import find_spurt
from sparseadd.support import parallel
from sparseadd.support.arguments import as_names
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats

MOST_KNOTS = 200
MOST_COLUMNS = 100
FEWEST_TIMES = 14  # enough for a cubic with ten knots
# Distances from zero to the observed times, in spans of those times, that get a note and an error.
NOTED_ORIGIN, FAR_ORIGIN = 0.5, 2


class SelfModeling:
    """Growth curves that share one shape, which each subject shifts, scales and speeds up.

    This is Altman's model (1), y = shift + exp(log_scale) · μ(exp(log_rate) · time) + error, with
    μ a penalized spline. By her model (2), each parameter is a sum of the effects of the treatment
    and the covariates, and of correlated normal effects of the cluster and the subject. The
    parameters average zero, so μ is the curve of a typical subject. Beyond the observed times, the
    curvature of μ fades within about a tenth of their span, and μ goes on as a straight line.

    Parameters
    ----------
    data
        One row a measurement.
    outcome, time, subject
        Column names.
    cluster
        The nest, litter or other group that each subject belongs to.
    treatment
        A column of groups. The first in sorted or categorical order is the reference.
    covariates
        Columns with one value a subject, and a linear effect. Text becomes contrasts.
    categorical
        Covariates whose numbers are codes.
    quadratic_covariates, smooth_covariates
        Columns with one value a subject, and a quadratic or penalized-spline effect.
    parameters
        Those that vary among subjects, out of "shift", "log_scale", "log_rate" and "time_shift".
        The last makes the curve μ(origin + time_shift + exp(log_rate) · (time − origin)). A subject
        with a time shift of 1 is then one unit of time ahead at the origin, whatever its rate.
    origin
        The time from which the rate stretches time. With a time shift, the default is the time of
        the shape's peak velocity, or the mean time if there is no clear peak. Without one, it is
        the start of growth, by default zero. Times that lie more than twice their span from zero,
        as dates do, are refused until you give it.
    serial
        Let a subject's errors correlate, less and less with the time between them (AR(1)).
    knots, placement
        The knots of the cubic shape, as a count or as times, and "quantile" or "equal" spacing.
        Quantile knots number at most the distinct times less four, or ten if that is more.
    missing
        "raise" refuses missing values, and "drop" leaves their rows out.

    Examples
    --------
    >>> birds = sa.simulate_nestlings().data
    >>> growth = sa.SelfModeling(birds, outcome="tarsus", time="age", subject="bird").fit()
    >>> list(growth.subjects.columns)
    ['shift', 'log_scale', 'log_rate']
    """

    def __init__(
        self,
        data: pd.DataFrame,
        outcome: str,
        time: str,
        subject: str,
        *,
        cluster: str | None = None,
        treatment: str | None = None,
        covariates: Sequence[str] = (),
        categorical: Sequence[str] = (),
        quadratic_covariates: Sequence[str] = (),
        smooth_covariates: Sequence[str] = (),
        parameters: Sequence[str] = PARAMETERS[:3],
        origin: float | None = None,
        serial: bool = False,
        knots: int | Sequence[float] | Floats = 20,
        placement: str = "quantile",
        missing: str = "raise",
    ) -> None:
        if not isinstance(outcome, str):
            raise ValueError("outcome must name one column. Fit each, then use sa.compare_growth.")
        coded = {fold(name): name for name in as_names(categorical)}
        linear = as_names(covariates)
        linear += [name for key, name in coded.items() if key not in map(fold, linear)]
        roles = {
            "outcome": [outcome],
            "time": [time],
            "subject": [subject],
            "cluster": as_names(cluster),
            "treatment": as_names(treatment),
            "covariates": linear,
            "quadratic_covariates": as_names(quadratic_covariates),
            "smooth_covariates": as_names(smooth_covariates),
        }
        check_roles(data, roles)
        forms = dict.fromkeys(roles["treatment"], "categorical")
        for name in linear:
            labelled = fold(name) in coded or holds_labels(data, name)
            forms[name] = "categorical" if labelled else "linear"
        forms |= dict.fromkeys(roles["quadratic_covariates"], "quadratic")
        forms |= dict.fromkeys(roles["smooth_covariates"], "smooth")
        numbers = [outcome, time, *(name for name in forms if forms[name] != "categorical")]
        labels = [subject, *roles["cluster"], *(name for name in forms if name not in numbers)]
        table = select(data, numbers, labels, missing=missing)
        check_varies(table, numbers)

        codes = Factor.learn(table[subject], identifiers=True).codes(table[subject])
        order = np.lexsort((table[outcome], table[time], codes))
        table = table.iloc[order]
        codes = codes[order]
        traits = _traits(table, codes, subject, [*roles["cluster"], *forms], numbers)
        terms = tuple(GrowthTerm.learn(traits[name], form) for name, form in forms.items())
        design = [np.empty((len(traits), 0)), *(term.columns(traits[term.name]) for term in terms)]
        clusters = None
        if cluster is not None:
            clusters = Factor.learn(table[cluster], identifiers=True).codes(traits[cluster])
        y = table[outcome].to_numpy()
        times = table[time].to_numpy()
        curve = _curve(y, TruncatedPowers.learn(_filled(times), 3, knots, placement), parameters)
        curve = curve.about(_origin(curve, times, time, origin))
        y = (y - curve.floor) / curve.unit
        roughness = curve.spline.roughness(times, y)
        self._study = GrowthStudy(
            curve, terms, y, times, codes, clusters, np.hstack(design), serial, roughness
        )
        _check_visits(self._study, time, subject, traits.index)
        _check_terms(self._study, cluster or subject)
        self._names = {"outcome": outcome, "time": time, "subject": subject}
        self._names |= {role: roles[role][0] for role in ("cluster", "treatment") if roles[role]}
        self._table = table
        self._default_origin = origin is None
        self._notes = _notes(self._study, forms, time, len(data) - len(table))

    @parallel.on_one_blas_thread
    def fit(self) -> GrowthFit:
        """Estimate the shape, the effects and the variances. No starting values are needed.

        Warns of gross errors, of parameters that the data can barely tell apart, and of estimates
        that do not settle.

        Examples
        --------
        >>> birds = sa.simulate_nestlings().data
        >>> sa.SelfModeling(birds, outcome="tarsus", time="age", subject="bird").fit().converged
        True
        """
        study = self._study
        notes = list(self._notes)
        parameters = study.curve.parameters
        time = self._names["time"]
        if self._default_origin and "log_rate" in parameters:
            if "time_shift" in parameters:
                study, note = _timed_at_peak(study, time)
                notes.append(note)
            elif _spans_from_zero(study.curve) > NOTED_ORIGIN:
                notes.append(f"Growth is taken to start at {time} 0. If it does not, set `origin`.")
        return GrowthFit.learn(study, self._names, self._table, notes)


def _traits(
    table: pd.DataFrame, codes: np.ndarray, subject: str, names: list[str], numbers: list[str]
) -> pd.DataFrame:
    """One row a subject, with the columns that must not change between its visits."""
    first = np.flatnonzero(np.diff(codes, prepend=-1))
    for name in names:
        column = table[name]
        values = column.to_numpy() if name in numbers else Factor.learn(column).codes(column)
        changes = values != values[first][codes]
        if changes.any():
            raise ValueError(
                f"Column {name!r} must have one value for each subject, but it changes within "
                f"{subject!r} {listed(table[subject][changes].unique(), 3)}. If identifiers "
                "repeat from one group to the next, make them unique."
            )
        if values.min() == values.max():
            raise ValueError(f"Column {name!r} is constant in the rows used. Leave it out.")
    return table.iloc[first].set_index(subject)[names]


def _filled(times: Floats) -> Floats:
    """The distinct times, with more between them if they are few.

    Subjects run on their own clocks, so even four scheduled visits see the shape at many times.
    """
    distinct = np.unique(times)
    if not 4 <= len(distinct) < FEWEST_TIMES:
        return distinct
    return np.quantile(distinct, np.linspace(0, 1, FEWEST_TIMES))


def _curve(y: Floats, powers: TruncatedPowers, parameters: Sequence[str]) -> GrowthCurve:
    asked = [match(name, PARAMETERS, "parameter") for name in as_names(parameters)]
    if not asked:
        raise ValueError(f"parameters must hold at least one of {listed(PARAMETERS)}.")
    if len(powers.knots) > MOST_KNOTS:
        raise ValueError(f"knots must number at most {MOST_KNOTS}, not {len(powers.knots)}.")
    floor = float(np.quantile(y, 0.02)) if "shift" in asked else 0.0
    unit = float(np.sqrt(np.mean((y - floor) ** 2)))
    active = tuple(name for name in PARAMETERS if name in asked)
    return GrowthCurve(active, GrowthSpline.learn(powers), floor, unit, 0.0)


def _origin(curve: GrowthCurve, times: Floats, name: str, given: float | None) -> float:
    """The origin to start from. `fit` moves that of a time shift to the peak velocity."""
    if given is not None:
        if not (isinstance(given, Real) and np.isfinite(given)):
            raise ValueError(f"origin must be a number in the units of {name!r}, not {given!r}.")
        return float(given)
    if "time_shift" in curve.parameters:
        return float(times.mean())
    if "log_rate" in curve.parameters and _spans_from_zero(curve) > FAR_ORIGIN:
        raise ValueError(
            f"Column {name!r} runs from {times.min():g} to {times.max():g}, far from zero. "
            "'log_rate' stretches time away from the start of growth, and a wrong start makes "
            "false effects. Give that time as `origin` (0 for an age from birth), or add "
            "'time_shift' to `parameters`."
        )
    return 0.0


def _spans_from_zero(curve: GrowthCurve) -> float:
    """How far the times lie from zero, as a multiple of their span."""
    powers = curve.spline.powers
    return max(powers.low, -powers.high, 0) / (powers.high - powers.low)


def _timed_at_peak(study: GrowthStudy, time: str) -> tuple[GrowthStudy, str]:
    """The study with its origin at the peak velocity, and a note that says where that is."""
    # This fit does not see the treatment, so that the permutation test stays exact.
    plain = minimize_deviance(replace(study, terms=(), design=study.design[:, :0]))[0]
    shape = plain.estimate.coefficients
    spurt = find_spurt(study.curve, shape, plain.model.covariance)
    place = "the mean, since the velocity has no clear peak"
    if spurt is not None:
        study = replace(study, curve=study.curve.about(spurt.peaks(shape[None])[0].item()))
        place = "where the velocity peaks"
    origin = study.curve.origin
    return study, f"'time_shift' is how far ahead a subject is at {time} {origin:.6g}, {place}."


def _notes(study: GrowthStudy, forms: dict[str, str], time: str, dropped: int) -> list[str]:
    """What was left out, or is simpler than was asked for."""
    least = {"quadratic": 2, "smooth": 3}
    cut = [term.name for term in study.terms if len(term.centre) < least.get(forms[term.name], 0)]
    cut += [time] * (study.curve.spline.powers.degree < 3)
    notes = [f"{name!r} has few distinct values, and so a smaller basis." for name in cut]
    return notes + [f"{dropped} rows with missing values were dropped."] * bool(dropped)


def _check_visits(study: GrowthStudy, time: str, subject: str, subjects: pd.Index) -> None:
    """Refuse visits that cannot identify the parameters."""
    parameters = study.curve.parameters
    most = np.bincount(study.subject).max()
    distinct = len(np.unique(study.time))
    if most == 1:
        raise ValueError(
            f"Each subject in {subject!r} has one row, so {listed(parameters)} cannot be "
            "identified apart from noise. A growth study needs repeated measurements."
        )
    supported = min(most, distinct - 1)
    if supported < len(parameters):
        raise ValueError(
            f"{listed(parameters[supported:])} cannot be identified from {distinct} distinct "
            f"values of {time!r} and at most {most} visits a subject. Pass "
            f"parameters={list(parameters[:supported])}."
        )
    repeated = (np.diff(study.subject) == 0) & (np.diff(study.time) == 0)
    if study.serial and repeated.any():
        raise ValueError(
            f"Serial errors need distinct times, but {time!r} repeats within {subject!r} "
            f"{listed(subjects[np.unique(study.subject[1:][repeated])], 3)}. Average those rows."
        )


def _check_terms(study: GrowthStudy, unit: str) -> None:
    """Refuse effects that the subjects or clusters cannot support."""
    names = [term.name for term in study.terms for _ in term.widths]
    if study.design.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"{listed(dict.fromkeys(names))} make {study.design.shape[1]} columns, and the limit "
            f"is {MOST_COLUMNS}. A treatment is a set of groups: list a dose among the covariates."
        )
    if study.between_df < 2:
        raise ValueError(
            f"Column {unit!r} has {study.units.max() + 1} distinct values, too few to estimate "
            "how they vary"
            + (f" beside the effects of {listed(dict.fromkeys(names))}." if names else ".")
        )
    check_independent(study.design[:, study.unpenalized], names)
    if study.cluster is not None and np.bincount(study.cluster).max() == 1:
        raise ValueError(f"Each cluster in {unit!r} holds one subject. Leave `cluster` out.")
