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
from sparseadd.columns.names import fold
from sparseadd.model import checking, estimation
from sparseadd.model.inference import Run
from sparseadd.model.specification import Specification
from sparseadd.support import parallel
from sparseadd.support.arguments import check_count
from sparseadd.support.types import Floats, Integers


def assign_folds(table: pd.DataFrame, group: str | None, folds: int, seed: int) -> Integers:
    """Each row's fold, with the rows of a group together."""
    units = (
        np.arange(len(table)) if group is None else Factor.learn(table[group]).codes(table[group])
    )
    check_count("folds", folds, 2)
    if folds > units.max() + 1:
        raise ValueError(f"{folds} folds need as many rows or groups, not {units.max() + 1}.")
    return (np.random.default_rng(seed).permutation(units.max() + 1) % folds)[units]


def cross_validate(
    spec: Specification,
    table: pd.DataFrame,
    ms: Sequence[int],
    alphas: Sequence[float | None],
    fold_of: Integers,
    run: Run,
) -> pd.DataFrame:
    """The mean held-out scores for each m and α, with their standard errors over rows or groups."""
    grid, folds = list(itertools.product(ms, alphas)), range(fold_of.max() + 1)
    specs = [replace(spec, prior=replace(spec.prior, m=m, alpha=alpha)) for m, alpha in grid]
    unit = np.abs(checking.check_table(spec, table).scale)

    def held_out(job: tuple[Specification, int]) -> pd.DataFrame:
        scores = _scores(
            job[0], table, fold_of == job[1], unit, replace(run, workers=1, progress=False)
        )
        return scores.assign(setting=specs.index(job[0]))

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
    rows = totals.pop("rows")
    counts = rows.groupby("setting").sum()
    means = totals.groupby("setting").sum().div(counts, axis=0)
    spread = (totals - means.mul(rows, axis=0, level="setting")) ** 2
    errors = spread.groupby("setting").sum().pow(0.5).div(counts, axis=0).add_suffix("_se")
    result = means.join(errors)[["mse", "mse_se", "log_score", "log_score_se"]]
    labels = [(m, "learned" if alpha is None else alpha) for m, alpha in grid]
    return result.assign(rows=counts).set_axis(
        pd.MultiIndex.from_tuples(labels, names=["m", "alpha"])
    )


def _scores(
    spec: Specification, table: pd.DataFrame, held: Any, unit: Floats, run: Run
) -> pd.DataFrame:
    """The squared error and log predictive density of each held-out row."""
    train = table[~held]
    # A rare exposure or category can fall wholly among the held-out rows.
    levels = {name: Factor.learn(train[name]) for name in spec.factors}
    for name, factor in levels.items():
        held = held & (factor.codes(table[name], allow_new=True) >= 0)
        if not held.any():
            raise ValueError(
                f"A fold cannot be scored, as no other fold has its categories of {name!r}. "
                "Use fewer folds, or merge the rare categories."
            )
    constant = [
        name for name in [*spec.roles, *spec.numeric] if np.ptp(train[name].to_numpy()) == 0
    ]
    try:
        spec = spec.without(constant + [name for name, f in levels.items() if len(f.levels) < 2])
        outcome = checking.check_table(spec, train)
    except ValueError as error:
        raise ValueError(f"The model cannot be fitted without one of the folds. {error}") from error
    fit = estimation.estimate(spec, train, outcome, 0, run)
    test = table[held]
    predicted = fit.predict(test, interval=None)["mean"].to_numpy().reshape(len(test), -1)
    errors = (outcome.observed(test).T - predicted) / unit
    units = np.flatnonzero(held) if spec.group is None else test[spec.group].map(fold)
    mse, log_score = np.nanmean(errors**2, axis=1), fit.log_score(test).to_numpy()
    return pd.DataFrame({"unit": np.asarray(units), "mse": mse, "log_score": log_score})
