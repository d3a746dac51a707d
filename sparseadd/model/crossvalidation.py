"""K-fold cross-validation over a grid of priors. Each fold learns its own transforms and knots."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.columns.checks import ExtrapolationWarning
from sparseadd.columns.factors import Factor
from sparseadd.model import checking, estimation
from sparseadd.model.inference import Run
from sparseadd.model.participants import Participants
from sparseadd.model.specification import Specification
from sparseadd.results import hazards
from sparseadd.support import parallel
from sparseadd.support.arguments import check_count
from sparseadd.support.types import Floats, Integers


def assign_folds(spec: Specification, people: Participants, folds: int, seed: int) -> Integers:
    """Each row's fold, with the rows of a group, a matched set or a survey's unit together."""
    units = _units(spec, people)
    check_count("folds", folds, 2)
    if folds > units.max() + 1:
        raise ValueError(f"{folds} folds need as many rows or groups, not {units.max() + 1}.")
    return (np.random.default_rng(seed).permutation(units.max() + 1) % folds)[units]


def _units(spec: Specification, people: Participants) -> Integers:
    name = spec.group or (spec.strata if spec.family == "binomial" else None)
    if name is not None:
        return Factor.learn(people.table[name]).codes(people.table[name])
    if people.survey is not None:
        return np.unique(people.survey.unit, return_inverse=True)[1]
    return np.arange(len(people.table))


def cross_validate(
    spec: Specification,
    people: Participants,
    ms: Sequence[int],
    alphas: Sequence[float | None],
    fold_of: Integers,
    run: Run,
) -> pd.DataFrame:
    """The mean held-out scores for each m and α, with their standard errors over rows or groups."""
    grid, folds = list(itertools.product(ms, alphas)), range(fold_of.max() + 1)
    specs = [replace(spec, prior=replace(spec.prior, m=m, alpha=alpha)) for m, alpha in grid]
    # The gaps of a held-out row are filled without its outcome.
    exposures = estimation.exposure_model(spec, people, np.random.default_rng(run.seed))
    table = people.table if exposures is None else exposures.completed(people.table)
    unit = np.abs(checking.check_table(spec, table, people.weights).scale)
    units, alone = _units(spec, people), replace(run, workers=1, progress=False)

    def held_out(job: tuple[Specification, int]) -> pd.DataFrame:
        scores = _scores(job[0], people, table, fold_of == job[1], unit, alone)
        weight = 1.0 if people.weights is None else people.weights[scores.index]
        marks = {"weight": weight, "unit": units[scores.index], "setting": specs.index(job[0])}
        return scores.mul(weight, axis=0).assign(**marks)

    jobs = list(itertools.product(specs, folds))
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        # Some held-out rows always lie beyond their training rows, and the scores include them.
        label = "Cross-validating"
        parts = list(
            parallel.run(
                held_out,
                jobs,
                workers=run.workers,
                label=label,
                progress=run.progress,
                prefer="threads",
            )
        )
    totals = pd.concat(parts).assign(rows=1).groupby(["setting", "unit"]).sum()
    rows, weights = totals.pop("rows").groupby("setting").sum(), totals.pop("weight")
    whole = weights.groupby("setting").sum()
    means = totals.groupby("setting").sum().div(whole, axis=0)
    squares = (totals - means.mul(weights, axis=0, level="setting")) ** 2
    errors = squares.groupby("setting").sum().pow(0.5).div(whole, axis=0).add_suffix("_se")
    result = means.join(errors)[["mse", "mse_se", "log_score", "log_score_se"]]
    labels = [(m, "learned" if alpha is None else alpha) for m, alpha in grid]
    return result.assign(rows=rows).set_axis(
        pd.MultiIndex.from_tuples(labels, names=["m", "alpha"])
    )


def _scores(
    spec: Specification,
    people: Participants,
    table: pd.DataFrame,
    held: Any,
    unit: Floats,
    run: Run,
) -> pd.DataFrame:
    """The squared error and log predictive density of each held-out row, by its position."""
    training = people.part(~held)
    train = training.roughly_filled(spec)
    # A rare exposure or category can fall wholly among the held-out rows.
    levels = {name: Factor.learn(train[name]) for name in spec.labels}
    for name, factor in levels.items():
        held = held & (factor.codes(table[name], allow_new=True) >= 0)
        if not held.any():
            raise ValueError(
                f"A fold cannot be scored, as no other fold has its categories of {name!r}. "
                "Use fewer folds, or merge the rare categories."
            )
    constant = [name for name in spec.numbers if np.ptp(train[name].to_numpy()) == 0]
    try:
        spec = spec.without(constant + [name for name, f in levels.items() if len(f.levels) < 2])
        outcome = checking.check_table(spec, train, training.weights)
    except ValueError as error:
        raise ValueError(f"The model cannot be fitted without one of the folds. {error}") from error
    fit, test = estimation.estimate(spec, training, outcome, run), table[held]
    if outcome.distribution.in_sets:
        errors, log_score = hazards.within_sets(fit, test)
    else:
        predicted = fit.predict(test, interval=None)["mean"].to_numpy().reshape(len(test), -1)
        errors = (outcome.observed(test).T - predicted) / unit
        log_score = fit.log_score(test).to_numpy()
    scores = {"mse": np.nanmean(errors**2, axis=1), "log_score": log_score}
    return pd.DataFrame(scores, np.flatnonzero(held))
