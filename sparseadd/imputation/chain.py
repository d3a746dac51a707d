"""A chain that alternates between the model's unknowns and the gaps in its table.

Each gap is proposed from the exposures' joint model and accepted on the outcome's likelihood, as in
Bartlett, Seaman, White and Carpenter (2015). So the imputations bend with the curves. The blocks
are then rebuilt for the completed table, and the collapsed sampler runs some sweeps on them.
"""

from collections import deque
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sparseadd.imputation.exposures import ExposureModel
from sparseadd.sampling import problems
from sparseadd.sampling.arrays import GAUSSIAN, Problem, Trace
from sparseadd.sampling.blocks import Projection
from sparseadd.sampling.collapsed import CollapsedChain
from sparseadd.sampling.regression import Regression
from sparseadd.support.types import Floats, Integers
from sparseadd.terms.design import AdditiveDesign, Values
from sparseadd.terms.kinds import Term

# Completed tables that a chain remembers for the unshrunk estimates: more where they are cheap.
_REMEMBERED = 8, 30
_QUICK_IMPUTATIONS = 12
_WORK_PER_CHAIN = 1e10


@dataclass(frozen=True)
class Gaps:
    """What all the chains of a fit share."""

    regression: Regression
    design: AdditiveDesign
    start: ExposureModel
    projection: Projection  # the coordinates in which every chain records its draws
    spacing: int  # sweeps between imputations


def with_values(regression: Regression, design: AdditiveDesign, values: Values) -> Regression:
    """The same model on another completion of its table."""
    return replace(regression, columns=partial(design.matrix, values))


def work(regression: Regression) -> float:
    """The cost of an imputation, in the operations by which a sweep's is counted."""
    return regression.width * (regression.rows * (60 + regression.width / 8) + 100_000)


def spacing(regression: Regression, exposures: ExposureModel, draws: int) -> int:
    """Sweeps between imputations: fewer if a column has many gaps, more if they are dear."""
    share = max(len(column.unknown) for column in exposures.columns.values()) / regression.rows
    wanted = min(100 * share, _WORK_PER_CHAIN / work(regression))
    return max(int(draws / np.clip(wanted, 8, 40)), 2)


class ImputingChain:
    """It runs as a `CollapsedChain` does."""

    def __init__(self, gaps: Gaps, problem: Problem, rng: np.random.Generator) -> None:
        self.gaps, self.problem, self.rng = gaps, problem, rng
        self.exposures = gaps.start.fork()
        self.regression = with_values(gaps.regression, gaps.design, self.exposures.values)
        self.inner = CollapsedChain(problem, rng)
        self.projection = gaps.projection
        remembered = int(np.clip(_WORK_PER_CHAIN / 15 / work(gaps.regression), *_REMEMBERED))
        self.completions: deque[dict[str, np.ndarray]] = deque([gaps.start.values], remembered)
        self.imputations = 0
        self.until_next = 5

    @property
    def moves(self) -> Floats:
        return self.inner.moves

    def run(self, trace: Trace, first: int, last: int, thin: int) -> None:
        """Fill draws `first` to `last` of the trace, with `thin` sweeps for each."""
        draw, owed = first, thin
        while draw < last:
            if self.until_next == 0:
                self.impute()
            count = min(self.until_next // thin, last - draw) if owed == thin else 0
            sweeps = count * thin or min(owed, self.until_next)
            stop = draw + max(count, 1)
            self.inner.run(trace, draw, stop, thin if count else sweeps)
            theta = trace.theta[draw:stop]
            theta[:] = _converted(theta, self.projection, self.gaps.projection)
            self.until_next -= sweeps
            owed -= sweeps
            if owed <= 0:
                draw, owed = stop, thin

    def impute(self) -> None:
        """Draw the gaps given the coefficients, and carry the chain over to the new table."""
        coefficients, link, nuisance = self._present()
        data = replace(self.regression, y=self._completed_outcomes(link, nuisance))
        for name in self.exposures.incomplete:
            self._draw_column(name, data, coefficients, link, nuisance)
            self.exposures.draw_floored(name, self.rng)
        self.exposures.draw_parameters(self.rng)
        self._rebuild(data)
        self.imputations += 1
        if self.imputations == _QUICK_IMPUTATIONS:
            self.completions.clear()
        self.completions.append(self.exposures.snapshot())
        # The first imputations come quickly, so that warm-up leaves the start behind.
        self.until_next = 8 if self.imputations < _QUICK_IMPUTATIONS else self.gaps.spacing

    def _present(self) -> tuple[Floats, Floats, Floats]:
        """The coefficients, the link as (outcome, row), and the nuisance parameter."""
        state, rows, regression = self.inner.state, self.inner.rows, self.regression
        design = self.gaps.design
        root, free = np.linalg.inv(state.whitening), len(regression.free)
        theta = state.theta.copy()
        theta[:, :free] = _free_coefficients(theta, self.projection)
        coefficients = (root.T @ theta)[:, np.argsort(regression.order)]
        if rows is None:
            link = self._part_of_link(coefficients, self.exposures.values, design.terms, True)
        else:
            link = rows.eta[:1, : regression.rows] * root
        if regression.family.code == GAUSSIAN:
            return coefficients, link, (root.T @ root)[None] / regression.temperature
        assert rows is not None
        return coefficients, link, rows.dispersion

    def _completed_outcomes(self, link: Floats, covariance: Floats) -> Floats:
        """With several outcomes, each row's missing ones drawn given those that it has."""
        y = self.regression.y
        gaps = np.flatnonzero(np.isnan(y).any(axis=0))
        if not len(gaps):
            return y
        y, precision = y.copy(), self.regression.precision
        sd = np.ones(y.shape[1]) if precision is None else precision**-0.5
        patterns, pattern_of = np.unique(np.isnan(y[:, gaps].T), axis=0, return_inverse=True)
        for k, unseen in enumerate(patterns):
            rows, seen, sigma = gaps[pattern_of == k], ~unseen, covariance[0]
            noise = np.linalg.cholesky(sigma) @ self.rng.standard_normal((len(y), len(rows)))
            fresh = link[:, rows] + noise * sd[rows]
            gain = sigma[:, seen] @ np.linalg.inv(sigma[seen][:, seen])
            y[:, rows] = fresh + gain @ (y[:, rows] - fresh)[seen]
        return y

    def _draw_column(
        self, name: str, data: Regression, coefficients: Floats, link: Floats, nuisance: Floats
    ) -> None:
        """One Metropolis step for each gap of a column. `link` is kept up to date."""
        exposures, design, rng = self.exposures, self.gaps.design, self.rng
        rows = unknown = exposures.columns[name].unknown
        terms = [term for term in design.terms_in([name]) if coefficients[:, term.span].any()]
        linear = name in design.numeric or name in design.factors
        if not terms and not linear:
            exposures.adopt(name, rows, exposures.propose(name, np.arange(len(rows)), rng))
            return
        rows, log_likelihood = data.family.given_the_rest(data, link, rows, nuisance, rng)
        normal = exposures.propose(name, np.searchsorted(unknown, rows), rng)
        needed = {other for term in terms for other in term.names}
        needed |= {*design.numeric, *design.factors} if linear else set()
        twice: Integers = np.tile(rows, 2)
        values = {other: exposures.values[other][twice] for other in needed}
        values[name][len(rows) :] = exposures.columns[name].values(normal)
        both = self._part_of_link(coefficients, values, terms, linear)
        before, after = both[:, : len(rows)], both[:, len(rows) :]
        proposed = link[:, rows] + after - before
        log_ratio = log_likelihood(proposed) - log_likelihood(link[:, rows])
        accepted = log_ratio > -rng.standard_exponential(len(rows))
        exposures.adopt(name, rows[accepted], normal[:, accepted])
        link[:, rows[accepted]] = proposed[:, accepted]

    def _part_of_link(
        self, coefficients: Floats, values: Values, terms: list[Term], covariates: bool
    ) -> Floats:
        """The sum of some terms, most of which are off and need no columns."""
        design, total = self.gaps.design, np.zeros((1, 1))
        if covariates:
            columns = design.covariate_columns(values)
            total = coefficients[:, : len(columns)] @ columns
        for term in (term for term in terms if coefficients[:, term.span].any()):
            total = total + coefficients[:, term.span] @ design.term_columns(values, [term])
        return total

    def _rebuild(self, data: Regression) -> None:
        inner, first = self.inner, self.problem
        if first.rows is None:
            problem, projection = problems.compressed(data, 1, first.pairs)
        else:
            matrix = problems.with_prior_rows(data)
            problem, projection = problems.on_rows(data, matrix, first.rows, first.pairs)
        # The floor is part of the prior, and so must not move with the imputations.
        blocks = problem.blocks._replace(
            floor=first.blocks.floor, detectable=first.blocks.detectable
        )
        inner.problem = problem._replace(blocks=blocks)
        theta = inner.state.theta
        theta[:] = _converted(theta, self.projection, projection)
        self.projection = projection
        fitted = theta @ problem.blocks.design
        if inner.rows is None:
            score = inner.state.whitening.T @ problem.response - fitted
            inner.state = inner.state._replace(score=score)
        else:
            eta = inner.rows.eta[0]
            eta[:] = fitted[0]
            eta[: data.rows] += data.offset
            eta[: len(inner.rows.group)] += inner.rows.intercept[0, inner.rows.group]


def _free_coefficients(theta: np.ndarray, projection: Projection) -> Floats:
    free = len(projection.inverse)
    return theta[..., :free] @ projection.inverse.T - theta[..., free:] @ projection.overlap.T


def _converted(theta: np.ndarray, old: Projection, new: Projection) -> np.ndarray:
    """The same coefficients, with the covariates projected out of another completion."""
    free, converted = len(old.inverse), theta.copy()
    shifted = _free_coefficients(theta, old) + theta[..., free:] @ new.overlap.T
    converted[..., :free] = shifted @ np.linalg.inv(new.inverse).T
    return converted
