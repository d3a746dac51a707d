"""The numbers that describe a growth fit, in the user's units, with their uncertainty."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from sparseadd.penalized.growth.design import GrowthStudy
from sparseadd.penalized.growth.fitting import GrowthEstimate, Tangent
from sparseadd.penalized.growth.mixed import GrowthVariances
from sparseadd.penalized.intervals import interval, sd_limits
from sparseadd.support.messages import warn
from sparseadd.support.types import Floats

T = TypeVar("T")


class GrowthWarning(UserWarning):
    """A growth fit did not converge, met a gross error, or can barely tell its parameters apart."""


@dataclass(frozen=True, eq=False)
class GrowthBootstrap:
    """Percentile intervals from refitting the model to bootstrap samples.

    Attributes
    ----------
    summary
        The rows of the fit's summary, with bootstrap `se`, `lower` and `upper`.
    shape
        The common shape over the observed times, with a pointwise band.
    replicates
        One row a sample, with a column for each row of `summary`.

    Examples
    --------
    >>> birds = sa.simulate_nestlings(12).data
    >>> growth = sa.SelfModeling(birds, "tarsus", "age", "bird").fit()
    >>> growth.bootstrap(10, workers=1).replicates.shape
    (10, 4)
    """

    summary: pd.DataFrame
    shape: pd.DataFrame
    replicates: pd.DataFrame


def effects(study: GrowthStudy, coefficients: Floats) -> Floats:
    """The unpenalized effects, as (column, parameter)."""
    widths = np.concatenate([[], *(term.widths for term in study.terms)])
    fixed = study.split(coefficients)[1][study.unpenalized]
    return fixed @ study.curve.reporting.T / widths[:, None]


def standard_deviations(study: GrowthStudy, variances: GrowthVariances) -> Floats:
    """The SDs among subjects, among clusters and of the errors, then any serial correlation."""
    sds = [np.linalg.norm(study.curve.reporting @ root, axis=1) for root in variances.roots]
    serial = (
        [np.exp(-study.layout().usual_gap / variances.serial_range)]
        if variances.serial_range
        else []
    )
    return np.concatenate([*sds, [variances.noise * study.curve.unit], serial])


def quantities(study: GrowthStudy, estimate: GrowthEstimate) -> Floats:
    """The estimate of each row of the summary."""
    return np.append(
        effects(study, estimate.coefficients), standard_deviations(study, estimate.variances)
    )


def labels(study: GrowthStudy) -> pd.MultiIndex:
    """The term and the parameter of each row of the summary."""
    terms = [label for term in study.terms for label in term.labels]
    terms += ["subject SD"] + ["cluster SD"] * (study.cluster is not None)
    rows = [(term, parameter) for term in terms for parameter in study.curve.parameters]
    rows += [("error", "SD")] + [("error", "serial correlation")] * study.serial
    # Levels in order of appearance keep the index sorted, so that looking a row up is silent.
    codes, levels = zip(
        *(pd.factorize(np.array(part)) for part in zip(*rows, strict=True)), strict=True
    )
    return pd.MultiIndex(list(levels), list(codes), names=["term", "parameter"])


def estimates(tangent: Tangent) -> pd.DataFrame:
    """Each row's estimate, standard error, degrees of freedom and range in the linearised model."""
    study = tangent.study
    variances = tangent.estimate.variances
    identity = np.eye(len(tangent.model.covariance))
    slopes = np.column_stack([effects(study, column).ravel() for column in identity])
    fixed_se = np.sqrt(np.vecdot(slopes @ tangent.model.covariance, slopes))

    # Standard errors are found for the variances, where they stay finite as an SD nears zero.
    step = tangent.step
    squares = standard_deviations(study, variances) ** 2
    nudge = 1e-3
    slopes = np.column_stack(
        [
            (
                standard_deviations(study, step.moved(move)) ** 2
                - standard_deviations(study, step.moved(-move)) ** 2
            )
            / 2
            for move in nudge * np.eye(len(step.step))
        ]
    )
    covariance = np.linalg.inv(step.information / 2 + 1e-8 * np.eye(len(step.step)))
    square_se = np.sqrt(np.vecdot(slopes @ covariance, slopes)) / nudge
    se = np.append(fixed_se, np.sqrt(squares + square_se) - np.sqrt(squares))

    between = study.between[study.unpenalized]
    count = len(study.curve.parameters)
    within = max(len(study.design) - study.units.max() - 1 - (~between).sum(), 1)
    levels = [within] * (study.cluster is not None) + [study.between_df]
    terms = np.append(np.where(between, study.between_df, within), levels)
    # Satterthwaite's degrees of freedom for the errors.
    error = count * len(levels)
    errors = [max(2 * (squares[error] / square_se[error]) ** 2, 1)] * (1 + study.serial)
    table = {
        "estimate": quantities(study, tangent.estimate),
        "se": se,
        # Saved fits hold the degrees of freedom under this label.
        "freedom": np.append(terms.repeat(count), errors),
        "least": np.where(np.arange(len(se)) < len(fixed_se), -np.inf, 0),
        "most": np.append(np.full(len(se) - 1, np.inf), 1 if study.serial else np.inf),
    }
    return pd.DataFrame(table, labels(study))


def summary(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """The table of `estimates` with intervals: χ² for the SDs, and t for the rest."""
    estimate, se, df, least, most = table.to_numpy().T
    limits = interval(estimate, se, df, level)[["lower", "upper"]].set_axis(table.index)
    sd = (least == 0) & (most == np.inf)
    limits.loc[sd] = sd_limits(estimate[sd], se[sd], df[sd], level)
    return table[["estimate", "se"]].join(limits.clip(least, most, axis=0))


def usable(replicates: list[T | None]) -> list[T]:
    """The bootstrap replicates that gave a fit, with a warning if more than a few did not."""
    kept = [replicate for replicate in replicates if replicate is not None]
    message = (
        f"{len(replicates) - len(kept)} of {len(replicates)} bootstrap samples did not converge or "
        "lacked a level of a covariate. Merge rare levels, or use fewer parameters."
    )
    if len(kept) < 2:
        raise ValueError(message)
    if len(kept) < 0.95 * len(replicates):
        warn(message, GrowthWarning)
    return kept
