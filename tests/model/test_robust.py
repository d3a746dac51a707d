"""Errors that are skewed, heavy-tailed or unequal in spread."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparseadd as sa

N = 1000
NAMES = list("abcde")
NOISES = {
    "skewed": lambda rng, x: (rng.lognormal(size=len(x)) - np.exp(0.5)) / 2.16,
    "heavy": lambda rng, x: rng.standard_t(3, len(x)) / 3**0.5,
    "unequal": lambda rng, x: rng.normal(size=len(x)) * np.exp(0.4 * x[:, 4]),
    "multiplied": lambda rng, x: (
        np.exp(0.4 * x[:, 0]) * (rng.lognormal(-0.25, 0.5**0.5, len(x)) - 1)
    ),
    "gaussian": lambda rng, x: rng.normal(size=len(x)),
}


def study(noise, seed=0, n=N):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 5))
    mean = np.exp(0.4 * x[:, 0])
    return pd.DataFrame(x, columns=NAMES).assign(mean=mean, y=mean + NOISES[noise](rng, x))


def test_gaussian_errors_leave_the_draws_as_they_are(quick):
    robust, plain = (
        quick(sa.SparseAdditive(study("gaussian"), "y", NAMES, errors=e))
        for e in (None, "gaussian")
    )
    assert robust.errors is None
    np.testing.assert_array_equal(robust.draws("size"), plain.draws("size"))


@pytest.mark.parametrize("noise", ["skewed", "heavy", "unequal", "multiplied"])
def test_the_mean_is_estimated_and_new_outcomes_are_covered(noise, quick):
    fit, new = quick(sa.SparseAdditive(study(noise), "y", NAMES)), study(noise, 1, 4000)
    new = new[
        (new[NAMES].ge(fit.data.min()[NAMES]) & new[NAMES].le(fit.data.max()[NAMES])).all(axis=1)
    ]
    assert fit.errors is not None
    assert fit.notes
    assert fit.selected[0] == "a"
    found = fit.predict(new, 0.9, interval="predictive")
    assert abs((found["mean"] - new["mean"]).mean()) < 3.5 / N**0.5
    _, lower, upper = fit.contrast({"a": 1}, {"a": -1}, level=0.999).iloc[0]
    assert lower < 2 * np.sinh(0.4) < upper
    # Each tail holds 5%, to within the binomial errors of the training and the new rows.
    for half in (new["e"] > 0, new["e"] < 0):
        for outside in (new["y"] < found["lower"], new["y"] > found["upper"]):
            assert outside[half].mean() == pytest.approx(
                0.05, abs=3.5 * (0.0475 * (2 / N + 2 / len(new))) ** 0.5
            )
    plain = quick(sa.SparseAdditive(study(noise), "y", NAMES, errors="gaussian"))
    assert fit.log_score(new).mean() > plain.log_score(new).mean()


def test_the_density_integrates_to_one_and_matches_the_simulation(quick):
    table = study("multiplied")
    fit, grid = quick(sa.SparseAdditive(table, "y", NAMES), draws=50), np.linspace(-5, 60, 6501)
    density = np.exp(fit.log_score(table.iloc[np.zeros(len(grid), int)].assign(y=grid))).to_numpy()
    assert density.sum() * 0.01 == pytest.approx(1, abs=1e-3)
    simulated = fit.simulate(table.iloc[np.zeros(20, int)]).to_numpy().ravel()
    assert (
        stats.kstest(
            simulated, lambda y: np.interp(y, grid + 0.005, density.cumsum() * 0.01)
        ).pvalue
        > 1e-3
    )


def exact_student(x, y, rng, freedom=3):
    """The posterior of a regression with t errors, by the Gibbs sampler of its scale mixture."""
    weights, draws = np.ones(len(y)), []
    for _ in range(1200):
        inverse = np.linalg.inv((x.T * weights) @ x)
        centre = inverse @ (x.T * weights) @ y
        variance = weights @ (y - x @ centre) ** 2 / rng.chisquare(len(y) - x.shape[1])
        draws.append(centre + np.linalg.cholesky(variance * inverse) @ rng.normal(size=len(centre)))
        weights = rng.chisquare(freedom + 1, len(y)) / (
            freedom + (y - x @ draws[-1]) ** 2 / variance
        )
    return np.array(draws[200:])


def test_the_pseudo_values_give_nearly_the_exact_posterior(quick):
    scores, ratios = [], []
    for seed in range(6):
        table = study("heavy", seed).eval("y = y - mean + 0.3 * a")
        straight = {"keep": NAMES, "prior": sa.Prior(m=2), "transform": "minmax"}
        fit = quick(sa.SparseAdditive(table, "y", NAMES, **straight), draws=1000)
        x = np.column_stack([np.ones(N), table[NAMES]])
        exact = exact_student(x, table["y"].to_numpy(), np.random.default_rng(seed))[:, 1:]
        ours = pd.concat([fit.contrast({name: 1}, {name: 0}) for name in NAMES])
        scores += list((ours["mean"] - exact.mean(axis=0)) / exact.std(axis=0))
        ratios += list((ours["upper"] - ours["lower"]) / (3.92 * exact.std(axis=0)))
    # An estimator of efficiency e differs from the best by √(1/e − 1) SEs: 1 for least squares.
    assert np.sqrt(np.mean(np.square(scores))) < 0.5
    assert np.mean(ratios) == pytest.approx(1, abs=0.12)


def test_a_few_codes_hide_no_effect_and_are_pointed_out(quick):
    table = study("gaussian")
    table.loc[:9, "y"] = -999
    with pytest.warns(UserWarning, match=r"10 value\(s\) of 'y' look like codes \(-999\)"):
        model = sa.SparseAdditive(table, "y", NAMES)
    fit = quick(model)
    assert (fit.selected, model.dropped) == (["a"], 10)
    assert fit.exposure_effects().loc["a", "unshrunk_lower"].min() > 0.3


def test_several_outcomes_and_groups_adapt_too(quick):
    table = study("skewed").assign(
        low=lambda t: -study("skewed", 1).eval("y - mean") - t["mean"], id=np.arange(N) // 4
    )
    several = quick(sa.SparseAdditive(table, ["y", "low"], NAMES, flip="low"))
    limits = several.predict(table.head(1), interval="predictive")
    above = (limits["upper"] - limits["mean"]) / (limits["mean"] - limits["lower"])
    assert above.iloc[0] > 2
    assert above.iloc[1] < 0.5
    shifted = table.assign(y=table["y"] + np.random.default_rng(0).normal(size=N)[table["id"]])
    grouped = quick(sa.SparseAdditive(shifted, "y", NAMES, group="id"))
    assert grouped.errors is not None
    low, high = grouped.noise(0.999).loc[("group_sd", "y"), ["lower", "upper"]]
    assert low < 1 < high


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"y": lambda t: t["y"] > 1}, {}, "only two values"),
        ({"b": lambda t: t["b"].mask(t.index < 3, 999)}, {}, r"codes .* 'b'.*\[999\]"),
        (
            {
                "t": np.linspace(1, 9, N),
                "y": np.random.default_rng(0).poisson(np.linspace(1, 9, N)),
            },
            {"family": "negative_binomial", "offset": "t"},
            "logarithm of person-time",
        ),
    ],
)
def test_doubtful_input_gets_a_caution(changes, options, message):
    with pytest.warns(UserWarning, match=message):
        model = sa.SparseAdditive(study("gaussian").assign(**changes), "y", NAMES, **options)
    assert len(model.cautions) == 1
