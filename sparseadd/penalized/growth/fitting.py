"""Estimate the self-modeling regression by minimising one approximate REML deviance.

The deviance is that of the linear mixed model which touches the curves at the estimate. Its log
determinant depends on the shape and the parameters. Ignoring that, as alternating algorithms do,
leaves nothing that every step lowers, and on real growth data they cycle or diverge. Here a round
takes a Newton step in the variances and a Gauss-Newton step in the rest, sped up by Anderson
mixing and cut back until the deviance falls.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sparseadd.penalized.growth.design import GrowthStudy, interact
from sparseadd.penalized.growth.mixed import GrowthVariances, Layout, NestedModel, Solution
from sparseadd.penalized.growth.reml import VarianceStep, penalty
from sparseadd.storage.records import stored_as
from sparseadd.support.types import Floats

MOST_ROUNDS = 400
TOLERANCE = 1e-3  # on the deviance, in two rounds running
STALLED = 0.05  # a promised fall so small is no loss, if rounding keeps every step from it
REMEMBERED_ROUNDS = 9


@stored_as("growth_estimate")
@dataclass(frozen=True, eq=False)
class GrowthEstimate:
    """The fit, or a point on the way to it."""

    coefficients: Floats
    effects: tuple[Floats, ...]  # of subjects, then of clusters if any
    variances: GrowthVariances

    def theta(self, study: GrowthStudy) -> Floats:
        """Each subject's parameters: model (2)."""
        theta = study.design @ study.split(self.coefficients)[1] + self.effects[0]
        return theta if study.cluster is None else theta + self.effects[1][study.cluster]

    def centred(self, study: GrowthStudy) -> Self:
        """The same, with the subjects' and clusters' effects together averaging zero."""
        own, *shared = self.effects
        if study.cluster is None:
            return replace(self, effects=(own - own.mean(axis=0),))
        # Each level gives way in proportion to its covariance, which disturbs the deviance least.
        shares = [
            root @ root.T / len(level)
            for root, level in zip(self.variances.roots, self.effects, strict=True)
        ]
        excess = np.linalg.solve(sum(shares), (own + shared[0][study.cluster]).mean(axis=0))
        return replace(self, effects=(own - shares[0] @ excess, shared[0] - shares[1] @ excess))

    def packed(self) -> Floats:
        """One vector, with standardised effects, in which a mixture of estimates is an estimate."""
        sds = [self.variances.noise, self.variances.serial_range or 1, *self.variances.smoothing]
        parts = [self.coefficients, np.log(sds)]
        for root, effects in zip(self.variances.roots, self.effects, strict=True):
            axes, lengths, _ = np.linalg.svd(root)
            parts += [(axes * lengths) @ axes.T, effects @ (axes / lengths) @ axes.T]
        return np.concatenate([part.ravel() for part in parts])

    def unpacked(self, vector: Floats, study: GrowthStudy) -> Self:
        """The estimate, of the same sizes as this one, that `vector` stands for."""
        count = len(study.curve.parameters)
        sizes = [len(self.coefficients), 2 + len(self.variances.smoothing)]
        sizes += [count**2 + effects.size for effects in self.effects]
        coefficients, logs, *levels = np.split(vector, np.cumsum(sizes)[:-1])
        levels = [level.reshape(-1, count) for level in levels]
        effects = [level[count:] @ level[:count] for level in levels]
        sds = np.exp(logs)
        roots = tuple(level[:count] for level in levels)
        serial_range = float(sds[1]) if study.serial else None
        variances = GrowthVariances(roots, sds[2:], float(sds[0]), serial_range)
        return type(self)(coefficients, tuple(effects), variances).centred(study)


@stored_as("growth_uncertainty")
@dataclass(frozen=True, eq=False)
class GrowthUncertainty:
    """Posterior covariances."""

    coefficients: Floats
    shared: Floats  # of each subject's parameters with the shape
    own: Floats  # of each subject's parameters
    shrinkage: Floats | None = None  # what the penalty is estimated to have taken from the shape

    def of(self, x: Floats, z: Floats, subject: np.ndarray) -> tuple[Floats, Floats]:
        """The covariance of x·shape + z·parameters with the shape, and with the parameters."""
        shared = self.shared[subject]
        size = x.shape[1]
        with_shape = x @ self.coefficients[:size, :size] + (z[:, None] @ shared)[:, 0]
        return with_shape, np.vecdot(shared, x[:, None]) + np.vecdot(self.own[subject], z[:, None])


class Tangent:
    """The curves at an estimate, and the linear model that touches them there."""

    def __init__(
        self, study: GrowthStudy, estimate: GrowthEstimate, layout: Layout | None = None
    ) -> None:
        self.study = study
        self.estimate = estimate
        self.layout = layout or study.layout()
        theta = estimate.theta(study)[study.subject]
        variances = estimate.variances
        self.points = points = study.at(estimate.coefficients, study.time, theta)
        x = np.hstack([points.x, interact(study.design[study.subject], points.z)])
        self.y = study.y - points.fitted + points.size + np.vecdot(points.z, theta)
        self.model = model = NestedModel(self.layout, x, points.z, variances)
        self.errors = model.whitener @ (study.y - points.fitted)
        parts = [self.errors, estimate.coefficients / model.prior_sds]
        for root, effects in zip(variances.roots, estimate.effects, strict=True):
            parts.append(effects @ np.linalg.inv(root).T)
        misfit = sum(float(np.square(part).sum()) for part in parts)
        self.deviance = misfit + model.log_determinant + penalty(variances, self.layout)

    @cached_property
    def uncertainty(self) -> GrowthUncertainty:
        """The posterior covariances in the linear model."""
        model = self.model
        size = len(self.points.shape)
        link = -model.levels[0].link
        link[..., size:] += np.kron(self.study.design[:, None], np.eye(link.shape[1]))
        shared = np.tensordot(link, model.covariance, 1)
        own = model.levels[0].covariance + shared @ link.mT
        shrinkage = model.covariance[:size] @ (self.estimate.coefficients / model.prior_sds**2)
        return GrowthUncertainty(model.covariance, shared[..., :size].copy(), own, shrinkage)

    @cached_property
    def determinant_score(self) -> tuple[Floats, Floats]:
        """Minus half the gradient of the log determinant, by the coefficients and the subjects."""
        model = self.model
        study = self.study
        back = model.whitener.T
        x = back @ model.x[:, : len(self.points.shape)]
        z = back @ model.z
        by_shape, by_theta = self.points.second_order(*self.uncertainty.of(x, z, study.subject))
        by_theta = self.layout.total(0, by_theta)
        return -np.append(by_shape, study.design.T @ by_theta), -by_theta

    @cached_property
    def solution(self) -> Solution:
        """Where a whole Gauss-Newton step leads, if the variances stay."""
        return self.model.solve(self.y, self.determinant_score)

    @cached_property
    def step(self) -> VarianceStep:
        """The Newton step in the variances."""
        return VarianceStep(self.model, self.solution)

    def ahead(self, share: float, *, hold_variances: bool = False) -> GrowthEstimate:
        """The estimate a share of the way along both steps."""
        variances = self.step.moved(self.step.step * (0 if hold_variances else share))
        now = self.estimate
        here = self.solution
        there = self.model.under(variances).solve(self.y, self.determinant_score)
        triples = zip(*([at.coefficients, *at.effects] for at in (now, here, there)), strict=True)
        coefficients, *effects = (end + (1 - share) * (old - new) for old, new, end in triples)
        return GrowthEstimate(coefficients, tuple(effects), variances)


def minimize_deviance(
    study: GrowthStudy, start: GrowthEstimate | None = None, layout: Layout | None = None
) -> tuple[Tangent, bool]:
    """Lower the deviance until it stops falling, and say whether it did stop."""
    tangent = Tangent(study, start or starting_values(study), layout)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=REMEMBERED_ROUNDS)
    small_rounds = 0
    for _ in range(MOST_ROUNDS):
        lower = _first_lower(tangent, _proposals(tangent, history))
        fall = tangent.deviance - lower.deviance
        small_rounds = small_rounds + 1 if tangent.step.gain + fall < TOLERANCE else 0
        if small_rounds == 2 or lower is tangent:
            return lower, tangent.step.gain < STALLED
        tangent = lower
    return tangent, False


def _proposals(tangent: Tangent, history: deque[tuple[Floats, Floats]]) -> Iterator[GrowthEstimate]:
    """The mixture of recent rounds whose step would be shortest, then ever shorter plain steps."""
    halfway = tangent.ahead(0.5)
    place = tangent.estimate.packed()
    move = halfway.packed() - place
    history.append((place, move))
    if len(history) > 1:
        places, moves = np.diff(history, axis=0).transpose(1, 0, 2)
        weights = np.ones(len(place))
        weights[: len(halfway.coefficients)] = tangent.model.covariance.diagonal() ** -0.5
        mixture = np.linalg.lstsq((moves * weights).T, move * weights, rcond=1e-6)[0]
        yield halfway.unpacked(place + move - mixture @ (places + moves), tangent.study)
    yield halfway
    yield from map(tangent.ahead, 0.5 ** np.arange(2, 12))
    # The variances' step is for the mode, and need not descend from a point far from it.
    yield from (tangent.ahead(share, hold_variances=True) for share in 0.5 ** np.arange(12))


def _first_lower(tangent: Tangent, proposals: Iterator[GrowthEstimate]) -> Tangent:
    # A step that is far too long overflows, or leaves a matrix that rounding has made indefinite.
    with np.errstate(all="ignore"):
        for proposal in proposals:
            try:
                trial = Tangent(tangent.study, proposal, tangent.layout)
            except np.linalg.LinAlgError:
                continue
            if -np.inf < trial.deviance < tangent.deviance:
                return trial
    return tangent


def starting_values(study: GrowthStudy) -> GrowthEstimate:
    """Starting values, with every subject on one curve.

    The curve must be smooth. A bend that a few large subjects put into it would let them slide
    along it in time, and hold the fit in a poor local minimum.
    """
    layout = study.layout()
    count = len(study.curve.parameters)
    basis = study.curve.spline.columns(study.time)[0]
    size = basis.shape[1]
    coefficients = np.zeros(len(layout.prior))
    scatter = 0.04
    # The first pass takes a guess at the scatter, and the second what the first has left.
    for _ in range(2):
        ridge = np.diag((scatter / layout.prior_sds(layout.jump_sds)[:size]) ** 2)
        coefficients[:size] = np.linalg.solve(basis.T @ basis + ridge, basis.T @ study.y)
        scatter = max(float(np.std(study.y - basis @ coefficients[:size])), 1e-3)

    # The scatter is shared equally among the parameters and the noise.
    share = scatter / (count + 1) ** 0.5
    z = study.at(coefficients, study.time).z
    root = np.diag(share / np.maximum(np.sqrt(np.square(z).mean(axis=0)), share / 0.2))
    serial_range = layout.usual_gap if study.serial else None
    variances = GrowthVariances((root,) * len(layout.parents), layout.jump_sds, share, serial_range)
    effects = tuple(np.zeros((parent.max() + 1, count)) for parent in layout.parents)
    pooled = Tangent(study, GrowthEstimate(coefficients, effects, variances), layout)
    # Unlike the pooled curve, the mixed model's knows which rows belong to one subject.
    coefficients[:size] = pooled.model.solve(pooled.y).coefficients[:size]
    return GrowthEstimate(coefficients, effects, variances)
