"""Geweke's test: alternating a sweep with fresh data must leave the prior invariant.

The prior's draws are made here from the model's definition, with none of the samplers' code.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import sparseadd as sa
from sparseadd.model import estimation
from sparseadd.sampling import gibbs, groups, problems
from sparseadd.sampling.arrays import (
    BINOMIAL,
    COX,
    GAUSSIAN,
    KNOWN,
    MATCHED,
    NEGATIVE_BINOMIAL,
    Pairs,
    Trace,
)
from sparseadd.sampling.collapsed import CollapsedChain
from sparseadd.sampling.draws import Draws
from sparseadd.sampling.gig import gig
from sparseadd.sampling.risk_sets import RiskSets

ROWS, NOISE, BATCHES = 12, (3.0, 2.0), 40
PAPER = sa.Prior.paper(m=5, m_star=4, noise=NOISE, covariate_variance=0.5)
SMOOTH = sa.Prior(m=6, m_star=3, noise=NOISE, covariate_variance=0.5)
TWO_OF_FOUR = np.array([k for k in np.ndindex(2, 2, 2, 2) if sum(k) == 2], float)
# With about 30 statistics in each of a dozen tests, a right sampler passes all 98% of the time.
LIMIT = stats.t.isf(0.02 / (2 * 360), BATCHES - 1)


def set_up(prior, outcome="y", **options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(ROWS, 7)), columns=["y", "y2", "y3", "a", "b", "c", "z"])
    table["b"] = table["a"] + 0.2 * table["b"]
    table = table.assign(
        event=np.arange(ROWS) % 2, count=np.arange(ROWS) % 3, g=np.arange(ROWS) % 4
    )
    table = table.assign(time=np.arange(ROWS) + 1.0, set=np.arange(ROWS) // 4)
    table.loc[[0, 1], "y2"] = table.loc[[1, 2], "y3"] = np.nan
    model = sa.SparseAdditive(
        table, outcome, ["a", "b", "c"], covariates="z", prior=prior, **options
    )
    regression = estimation.regression_for(model.specification, model.data, model.outcome)[0]
    if prior.scale is None:
        # A scale with moments keeps the effects in a range that twelve rows let the chain cross.
        tame = regression.hyperpriors._replace(
            alpha=np.tile([0.3, 3.0, 10.0], (3, 1)), scale=np.tile([0.3, 6.0, 1.5], (3, 1))
        )
        regression = replace(regression, hyperpriors=tame)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(problems, "_TALL", np.inf)
        return regression, *problems.prepare(regression, rng, 1)


def from_prior(regression, count, rng):
    """Independent draws of every unknown, laid out as `from_chain` does."""
    outcomes, hyper = len(regression.y), regression.hyperpriors
    covariance = np.ones((count, 1, 1))
    if outcomes > 1 and regression.correlated:
        sd = np.sqrt(4 * rng.gamma(0.5, size=(count, outcomes, 1)))
        covariance = sd * stats.invwishart(outcomes + 1, np.eye(outcomes)).rvs(count, rng) * sd.mT
    elif regression.family.code == GAUSSIAN:
        covariance = np.eye(outcomes) * NOISE[1] / rng.gamma(NOISE[0], size=(count, 1, 1))
    root, levels = np.linalg.cholesky(covariance), min(outcomes, 2)

    def curves(variances, width):
        own = (
            root @ rng.normal(size=(count, outcomes, width)) * np.sqrt(variances[:, -1, None, None])
        )
        common = rng.normal(size=(count, 1, width)) * np.sqrt(variances[:, :1, None])
        return own + common * (outcomes > 1)

    size = (count, levels)
    alpha = [rng.gamma(a, 1 / b, size) if a else np.full(size, s) for s, a, b in hyper.alpha]
    scale = [b / rng.gamma(a, size=size) if a else np.full(size, s) for s, a, b in hyper.scale]
    free = np.tile([100.0, regression.free_variance], (count, 1))
    coefficients, variances = [curves(free, len(regression.free))], []
    for penalty in regression.penalties:
        variances.append(rng.exponential(rng.gamma(alpha[penalty.pool], scale[penalty.pool])))
        shapes = rng.choice(len(penalty.factors), count, p=hyper.shape_probability)
        coefficients.append(curves(variances[-1], len(penalty.lead)) @ penalty.factors[shapes].mT)
    sd = np.abs(rng.normal(0, groups.SD_SCALE, count))
    return {
        "coefficients": np.concatenate(coefficients, axis=-1),
        "variances": np.stack(variances, axis=1),
        "covariance": covariance,
        "alpha": alpha[0][:, 0],
        "dispersion": rng.exponential(size=count) ** -2,
        "group_sd": sd,
        "intercept": sd * rng.normal(size=count),
    }


def renew_data(chain, rng):
    """Replace the outcomes by a draw from the likelihood at the chain's state."""
    if isinstance(chain, gibbs.GibbsChain):
        chain.residuals[-ROWS:] = rng.normal(0, np.sqrt(chain.sigma2), ROWS)
    elif (rows := chain.rows) is None:
        chain.state.score[:, -ROWS:] = rng.normal(size=(len(chain.state.score), ROWS))
    elif rows.family == GAUSSIAN:
        rows.working[:ROWS] = rng.normal(rows.eta[0, :ROWS])
    elif rows.family == BINOMIAL:
        rows.y[:] = rng.random(ROWS) < expit(rows.eta[0, :ROWS])
    elif rows.family == COX:
        # The ranks of the first nine events have the partial likelihood exactly.
        time = rng.exponential(size=ROWS) * np.exp(-rows.eta[0, :ROWS])
        rows.y[:] = time <= np.sort(time)[8]
        sets = RiskSets.of(rows.y, time, np.zeros(ROWS), np.zeros(ROWS, int))
        chain.rows = rows._replace(risk_sets=sets)
    elif rows.family == MATCHED:
        for members in np.arange(ROWS).reshape(-1, 4):
            log_odds = TWO_OF_FOUR @ rows.eta[0, members]
            rows.y[members] = TWO_OF_FOUR[np.argmax(log_odds + rng.gumbel(size=6))]
    else:
        size = rows.dispersion[0]
        rows.y[:] = rng.poisson(np.exp(rows.eta[0, :ROWS]) * rng.gamma(size, 1 / size, ROWS))


def from_chain(kind, regression, problem, projection, count, rng):
    chain, trace = kind(problem, rng), Trace.empty(problem, 1, count)
    own = Trace(*(values[0] for values in trace))
    for draw in [0] * 300 + list(range(count)):
        renew_data(chain, rng)
        chain.run(own, draw, draw + 1, 1)
    reader = Draws(regression, problem, projection, trace)
    sigma = reader.noise_root[0, :, 0, 0]
    return {
        "covariance": reader.covariance()[0],
        "coefficients": reader.take_coefficients()[0],
        "variances": own.variance[:, problem.blocks.pool != KNOWN],
        "alpha": own.alpha[:, 0, 0],
        "dispersion": own.dispersion,
        "group_sd": np.sqrt(own.group_variance) * sigma,
        "intercept": own.intercept[:, :1].sum(axis=1) * sigma,
    }


def statistics(regression, draws):
    """Functions of the unknowns, bounded or on the log scale so that their errors are Gaussian."""
    theta, covariance = draws["coefficients"], draws["covariance"]
    variance = np.log(draws["variances"] + 1e-3)
    found = {"covariate": np.tanh(theta[:, 0, 1] - (len(regression.y) > 1) * theta[:, -1, 1]) ** 2}
    for j, penalty in enumerate(regression.penalties):
        found[f"variance {j}"] = variance[:, j, 0]
        found[f"size {j}"] = np.log((theta[..., penalty.columns] ** 2).sum(axis=(1, 2)) + 1e-3)
        found[f"slope {j}"] = np.tanh(theta[:, 0, penalty.columns.start] ** 2)
    found["pair"] = (variance[:, 0, 0] + 3) * (variance[:, 1, 0] + 3)
    found["both of the pair"] = (draws["variances"][:, :2, 0] > 0.01).all(axis=1) * 1.0
    found["spread of variances"] = variance[:, :3, 0].std(axis=1)
    if regression.family.code == GAUSSIAN:
        found["noise"] = np.log(covariance[:, 0, 0])
        found["noise by variance"] = found["noise"] * variance[:, 0, 0]
    if len(regression.y) > 1:
        found |= {f"specific {j}": variance[:, j, 1] for j in range(variance.shape[1])}
        found["last noise"] = np.log(covariance[:, -1, -1])
        if regression.correlated:
            found["correlation"] = covariance[:, 0, 1] / np.sqrt(
                covariance[:, 0, 0] * covariance[:, 1, 1]
            )
            found["squared correlation"] = found["correlation"] ** 2
    if regression.hyperpriors.alpha[0, 1]:
        found["alpha"] = np.log(draws["alpha"])
    if regression.family.code == NEGATIVE_BINOMIAL:
        found["dispersion"] = np.log(draws["dispersion"])
    if regression.group is not None:
        found["group sd"], found["intercept"] = draws["group_sd"], np.tanh(draws["intercept"] ** 2)
    return pd.DataFrame(found)


def errors(chain, prior):
    """Each statistic's departure from the prior, in Monte Carlo standard errors by batch means."""
    batches = chain.groupby(np.arange(len(chain)) * BATCHES // len(chain)).mean()
    return (chain.mean() - prior.mean()) / np.hypot(batches.sem(), prior.sem())


def geweke(kind, count, prior, pair_visits=1, **options):
    regression, problem, projection = set_up(prior, **options)
    problem = problem._replace(pairs=Pairs(*(v.repeat(pair_visits, axis=0) for v in problem.pairs)))
    rng = np.random.default_rng(1)
    chain = statistics(regression, from_chain(kind, regression, problem, projection, count, rng))
    return errors(chain, statistics(regression, from_prior(regression, 100_000, rng)))


@pytest.mark.parametrize("interactions", [False, True])
@pytest.mark.parametrize("prior", [PAPER, SMOOTH], ids=["paper", "smooth"])
def test_collapsed_sampler(prior, interactions):
    assert geweke(CollapsedChain, 60_000, prior, interactions=interactions).abs().max() < LIMIT


def test_pair_moves():
    """The moves on single blocks would mask a wrong pair move, so here it is made ten times."""
    sparse = replace(SMOOTH, alpha=0.1, scale=2.0)
    assert geweke(CollapsedChain, 200_000, sparse, pair_visits=10).abs().max() < LIMIT


@pytest.mark.parametrize(
    ("prior", "interactions"), [(PAPER, False), (PAPER, [("a", "c")]), (SMOOTH, False)]
)
def test_gibbs_sampler(prior, interactions):
    assert geweke(gibbs.GibbsChain, 12_000, prior, interactions=interactions).abs().max() < LIMIT


@pytest.mark.parametrize("residuals", ["correlated", "independent"])
def test_several_outcomes(residuals):
    options = {"outcome": ["y", "y2", "y3"], "residuals": residuals, "interactions": [("a", "c")]}
    assert geweke(CollapsedChain, 60_000, SMOOTH, **options).abs().max() < LIMIT


@pytest.mark.parametrize(
    ("outcome", "family", "group"),
    [
        ("event", "binomial", None),
        ("count", "negative_binomial", None),
        ("y", "gaussian", "g"),
        ("event", "binomial", "g"),
        ("count", "negative_binomial", "g"),
    ],
)
def test_other_families_and_groups(outcome, family, group):
    options = {"outcome": outcome, "family": family, "group": group}
    assert geweke(CollapsedChain, 60_000, SMOOTH, **options).abs().max() < LIMIT


@pytest.mark.parametrize(
    "options",
    [{"family": "cox", "time": "time"}, {"family": "binomial", "strata": "set"}],
    ids=["cox", "matched"],
)
def test_likelihoods_of_sets(options):
    assert geweke(CollapsedChain, 40_000, SMOOTH, outcome="event", **options).abs().max() < LIMIT


class CountsTwice(CollapsedChain):
    def run(self, *arguments):
        self.rows.multiplicity[:] = 2
        super().run(*arguments)


def test_rejects_a_wrong_partial_likelihood():
    options = {"outcome": "event", "family": "cox", "time": "time"}
    assert geweke(CountsTwice, 10_000, SMOOTH, **options).abs().max() > LIMIT


class PrintedOrder(gibbs.GibbsChain):
    """Step (ii) as printed, with the order 1 − m/2."""

    def draw_variances(self):
        self.counts += 1
        super().draw_variances()
        self.variance = np.maximum(self.variance, 1e-100)


class PrintedSteps(gibbs.GibbsChain):
    """Step (iii) as printed: τ given φ, and then φ with τ integrated out."""

    def draw_psi(self):
        variance, alpha, phi = self.variance[self.shrunk], self.alpha[0], self.psi / self.psi.sum()
        tau = gig(self.rng, len(phi) * (alpha - 1), 1, 2 * (variance / phi).sum())
        shares = gig(self.rng, alpha - 1, 1, 2 * variance)
        self.psi = tau * shares / shares.sum()


def test_rejects_the_printed_gig_order():
    assert geweke(PrintedOrder, 3000, PAPER).abs().max() > 2 * LIMIT


@pytest.mark.parametrize(("kind", "right"), [(gibbs.GibbsChain, True), (PrintedSteps, False)])
def test_rejects_the_printed_step_order(kind, right):
    """Without data the cycle is λ given ψ, then ψ given λ, and τ must be independent of φ."""
    rng = np.random.default_rng(1)
    chain = kind(set_up(PAPER)[1], rng)
    psi = np.empty((8000, 3))
    for row in psi:
        chain.variance[chain.shrunk] = rng.exponential(chain.psi)
        chain.draw_psi()
        row[:] = chain.psi

    def dependence(psi):
        tau = psi.sum(axis=1)
        return pd.DataFrame({"τ by φ": (np.log(tau) - 0.73) * (psi.max(axis=1) / tau - 0.7)})

    error = errors(dependence(psi), dependence(rng.gamma(0.5, 2, (100_000, 3))))
    assert (error.abs().max() < LIMIT) == right
