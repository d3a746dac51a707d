import numpy as np
import pandas as pd
import pytest

import sparseadd as sa
from sparseadd.results import thresholding


def test_variation_explained_is_equation_15(people, quick):
    fit = quick(sa.SparseAdditive(people, "score", ["inert", "zinc", "lead"], prior="paper"))
    path, noise = fit.variation_explained(), fit.posterior["sigma"].to_numpy().ravel() ** 2
    full = fit.predict_draws().to_numpy().reshape(len(noise), -1)
    for k in path.index:
        others = path["term"].iloc[k + 1 :]
        held = people.assign(**{name: people[name].median() for name in others})
        lost = full - fit.predict_draws(held).to_numpy().reshape(full.shape)
        shares = full.var(axis=1) / (full.var(axis=1) + noise + lost.var(axis=1))
        expected = [shares.mean(), *np.quantile(shares, [0.1, 0.9])]
        assert path.loc[k, ["mean", "lower", "upper"]].tolist() == pytest.approx(expected, rel=1e-3)
    count = len(fit.select("variation_explained"))
    assert path["upper"][count - 1] < path["mean"].iloc[-1] <= path["upper"][count]


def test_a_group_matters_in_the_draws_in_which_any_member_does(people, quick):
    twins = people.assign(twin=people["lead"])
    fit = quick(sa.SparseAdditive(twins, "score", ["lead", "twin", "zinc"]))
    sizeable = fit.posterior["size"].sel(term=["lead", "twin"]) > fit.threshold
    together = fit.group_probability(["lead", "twin"])
    assert together == sizeable.any("term").mean() > fit.group_probability(["lead"])


def test_clusters_join_strong_correlations_of_either_sign():
    a, b, c = np.random.default_rng(0).normal(size=(3, 500))
    values = np.array([a, b, 0.1 * c - a, c])
    assert thresholding.correlated_clusters(values, list("wxyz")) == [["w", "y"]]


@pytest.mark.parametrize(("prior", "outcomes"), [("smooth", 6), ("paper", 1)])
def test_keeping_an_exposure_does_not_select_it(quick, prior, outcomes):
    rng, idle = np.random.default_rng(0), [f"x{j}" for j in range(12)]
    tests = [f"y{b}" for b in range(outcomes)]
    data = pd.DataFrame(rng.normal(size=(600, 13 + outcomes)), columns=["real", *idle, *tests])
    data[tests] += 0.5 * data[["real"]].to_numpy()
    fit = quick(sa.SparseAdditive(data, tests, ["real", *idle], keep=["real", *idle], prior=prior))
    assert fit.selected[0] == "real"
    # Noise passes the cutoff about one time in six, and 6 or more of 12 have a chance under 1%.
    assert len(fit.selected[1:]) < 6
