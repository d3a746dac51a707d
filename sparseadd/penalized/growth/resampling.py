"""Permutations and bootstrap samples of a growth study, which respect its clusters."""

from dataclasses import replace
from functools import partial

import numpy as np

from sparseadd.penalized.growth.design import GrowthStudy, interact
from sparseadd.penalized.growth.fitting import GrowthEstimate, Tangent, minimize_deviance
from sparseadd.support import parallel
from sparseadd.support.types import Floats, Integers

BATCH = 10


def permuted_statistics(
    study: GrowthStudy, count: int, seed: int | None, workers: int | None
) -> Floats:
    """Score statistics for the treatment: as observed, then under `count` permutations.

    Columns are all the parameters together, then each alone. They are computed at a fit that has
    not seen the treatment, so the first is exact, however rough the linearisation or the model.
    """
    width = len(study.spans[0])
    null_fit = minimize_deviance(
        replace(study, terms=study.terms[1:], design=study.design[:, width:])
    )[0]
    batches = parallel.streams(seed, -(-count // BATCH))
    job = partial(_permuted_batch, study, null_fit)
    shuffled = parallel.run(job, batches, workers=workers, label="Permutations", prefer="threads")
    return np.vstack([_statistics(null_fit, [study.design[:, :width]]), *shuffled])[: count + 1]


def _permuted_batch(study: GrowthStudy, null_fit: Tangent, rng: np.random.Generator) -> Floats:
    treatment = study.design[:, study.spans[0]]
    units = study.units
    if study.between[study.spans[0]].all():
        first = study.first_subjects
        orders = [rng.permutation(first)[units] for _ in range(BATCH)]
    else:
        # The treatment was given to subjects within clusters, so it moves within them.
        places = np.argsort(np.argsort(units, kind="stable"))
        orders = [np.lexsort((rng.random(len(units)), units))[places] for _ in range(BATCH)]
    return _statistics(null_fit, [treatment[order] for order in orders])


def _statistics(null_fit: Tangent, treatments: list[Floats]) -> Floats:
    model = null_fit.model
    study = null_fit.study
    # Clusters differ in size, so a shuffle needs centring again to score as its mirror image does.
    design = np.hstack(treatments)
    added = interact((design - design.mean(axis=0))[study.subject], model.z)
    products = model.project(np.column_stack([added, model.whitener @ null_fit.y]))
    blocks = np.arange(added.shape[1]).reshape(len(treatments), -1)
    scores = products[blocks, -1]
    information = products[blocks[:, :, None], blocks[:, None]]
    # A shuffle can make the treatment a copy of a covariate, which leaves it no information.
    covariance = np.linalg.inv(information + 1e-4 * np.eye(blocks.shape[1]))
    effects = np.vecdot(covariance, scores[:, None])
    statistics = [np.vecdot(effects, scores)]
    for row in study.curve.reporting:
        pick = np.kron(np.eye(treatments[0].shape[1]), row)
        part = effects @ pick.T
        solved = np.linalg.solve(pick @ covariance @ pick.T, part[..., None])
        statistics.append(np.vecdot(part, solved[..., 0]))
    return np.column_stack(statistics)


def replicate(
    study: GrowthStudy, fit: GrowthEstimate, groups: Integers | None, rng: np.random.Generator
) -> GrowthEstimate | None:
    """A refit to units redrawn within `groups`, or without groups, to redrawn residuals."""
    if groups is None:
        return _refit_residuals(study, fit, rng)
    return refit_units(study, fit, draw_units(groups, rng))


def strata(study: GrowthStudy, treated: bool) -> Integers:
    """For each unit, its treatment group if whole units were treated, and otherwise zero."""
    first = study.first_subjects
    if treated and study.between[study.spans[0]].all():
        return np.unique(study.design[first][:, study.spans[0]], axis=0, return_inverse=True)[1]
    return np.zeros(len(first), dtype=np.intp)


def draw_units(groups: Integers, rng: np.random.Generator) -> Integers:
    """Units drawn with replacement, so that each group keeps its size."""
    members = (np.flatnonzero(groups == group) for group in np.unique(groups))
    return np.concatenate([rng.choice(units, len(units)) for units in members])


def refit_units(study: GrowthStudy, fit: GrowthEstimate, drawn: Integers) -> GrowthEstimate | None:
    """The fit to the drawn units, each repeat a new unit. None if they cannot give one."""
    subjects, unit = _members(study.units, drawn)
    design = study.design[subjects]
    fixed = np.column_stack([np.ones(len(design)), design[:, study.unpenalized]])
    if np.linalg.matrix_rank(fixed) < fixed.shape[1]:
        return None
    rows, subject = _members(study.subject, subjects)
    cluster = None if study.cluster is None else unit
    sample = replace(
        study,
        y=study.y[rows],
        time=study.time[rows],
        subject=subject,
        cluster=cluster,
        design=design,
    )
    effects = tuple(
        level[kept] for level, kept in zip(fit.effects, [subjects, drawn], strict=False)
    )
    return _refit(sample, replace(fit, effects=effects))


def _refit_residuals(
    study: GrowthStudy, fit: GrowthEstimate, rng: np.random.Generator
) -> GrowthEstimate | None:
    """The fit to new outcomes, built from redrawn effects of clusters and subjects, and errors."""
    levels = zip(fit.effects, fit.variances.roots, strict=True)
    effects = tuple(_redrawn(level @ np.linalg.inv(root).T, rng) @ root.T for level, root in levels)
    truth = Tangent(study, replace(fit, effects=effects))
    errors = _redrawn(Tangent(study, fit, truth.layout).errors[:, None], rng)[:, 0]
    sample = replace(study, y=truth.points.fitted + truth.model.correlated(errors))
    return _refit(sample, truth.estimate)


def _redrawn(values: Floats, rng: np.random.Generator) -> Floats:
    """Rows drawn with replacement, after undoing their shrinkage to a unit covariance."""
    left, _, right = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    return rng.choice(left @ right * np.sqrt(len(values)), len(values))


def _refit(sample: GrowthStudy, start: GrowthEstimate) -> GrowthEstimate | None:
    # The smoothing stays, since REML would take the noise that repeated units share for detail.
    layout = sample.layout()
    none = np.empty(0)
    held = replace(
        layout, prior=layout.prior_sds(start.variances.smoothing), splines=[], jump_sds=none
    )
    start = replace(start, variances=replace(start.variances, smoothing=none))
    tangent, converged = minimize_deviance(sample, start.centred(sample), held)
    return tangent.estimate if converged else None


def _members(parent: Integers, drawn: Integers) -> tuple[Integers, Integers]:
    """The children of each drawn parent in turn, and the draw that each belongs to."""
    sizes = np.bincount(parent)
    draw = np.repeat(np.arange(len(drawn)), sizes[drawn])
    offsets = np.cumsum(sizes)[drawn] - np.cumsum(sizes[drawn])
    return np.argsort(parent, kind="stable")[np.arange(len(draw)) + offsets[draw]], draw
