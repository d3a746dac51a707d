"""Each summary is recomputed the slow way, from predictions at made-up people."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import sparseadd as sa

EXPOSURES = ["lead", "zinc", "inert"]


def link_at(fit, people, profiles):
    """Draws of the link as (profile, draw), for the first person with these values put in."""
    rows = pd.DataFrame([people.iloc[0].to_dict() | dict(profile) for profile in profiles])
    draws = fit.predict_draws(rows)
    if "outcome" in draws.dims:
        weights = np.array([1, -1, 1]) / people[["score", "errors", "speed"]].std().to_numpy() / 3
        draws = draws.to_numpy() @ weights
    link = {"binomial": logit, "negative_binomial": np.log}.get(fit.outcome.family, np.asarray)
    return link(np.asarray(draws)).reshape(-1, len(rows)).T


def at_quantile(people, quantile, **others):
    return people[EXPOSURES].quantile(quantile).to_dict() | others


def assert_summarises(table, draws, level=0.95):
    limits = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    expected = np.column_stack([draws.mean(axis=1), *limits])
    if table.attrs["no_effect"] == 1:
        expected = np.exp(expected)
    np.testing.assert_allclose(table[["mean", "lower", "upper"]], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("moved", [None, ["zinc", "inert"]])
def test_mixture_effect(any_fit, people, moved):
    table = any_fit.mixture_effect(moved)
    np.testing.assert_allclose(table.index, np.linspace(0.25, 0.75, 11))
    still = {} if moved is None else {"lead": people["lead"].median()}
    link = link_at(any_fit, people, [at_quantile(people, q, **still) for q in table.index])
    assert_summarises(table, link - link[5])


def test_exposure_and_interaction_effects(any_fit, people):
    low, high = (
        link_at(any_fit, people, [at_quantile(people, q, zinc=zinc) for q in (0.25, 0.5, 0.75)])
        for zinc in people["zinc"].quantile([0.25, 0.75])
    )
    assert_summarises(any_fit.exposure_effects(level=0.8).loc["zinc"], high - low, 0.8)
    change = (high - low)[[2]] - (high - low)[[0]]
    assert_summarises(any_fit.interaction_effects().loc[["zinc"]], change)


def test_contrast_holds_unnamed_exposures_at_their_medians(any_fit, people):
    profile, reference = {"lead": 3.0, "inert": 1.0}, {"lead": 0.5, "zinc": 2.0}
    both = [at_quantile(people, 0.5, **side) for side in (profile, reference)]
    link = link_at(any_fit, people, both)
    assert_summarises(any_fit.contrast(profile, reference, ratio=False), link[:1] - link[1:])


def test_covariate_effects_are_per_unit_and_against_the_first_level(any_fit, people):
    profiles = [
        {"bmi": 25, "sex": "female"},
        {"bmi": 26, "sex": "female"},
        {"bmi": 25, "sex": "male"},
    ]
    link, table = link_at(any_fit, people, profiles), any_fit.covariate_effects()
    assert list(table.index) == ["bmi", "sex[male]"]
    assert_summarises(table, link[1:] - link[0])


def test_curve_is_relative_to_its_reference_or_its_average(any_fit, people):
    link = link_at(any_fit, people, [{"age": age} for age in people["age"]])
    at = people["age"].to_numpy()[:5]
    assert_summarises(any_fit.curve("age", at, reference=at[1]), link[:5] - link[1])
    assert_summarises(any_fit.curve("age", at), link[:5] - link.mean(axis=0))


@pytest.mark.parametrize("name", ["age", "inert"])
def test_simultaneous_band_holds_whole_curves(fit_of, people, name):
    fit, reference = fit_of("single"), people[name].median()
    table = fit.curve(name, reference=reference, level=0.9)
    link = link_at(fit, people, [{name: x} for x in [*table.index, reference]])
    draws = (link[:-1] - link[-1]).T
    inside = (table["band_lower"].to_numpy() <= draws) & (draws <= table["band_upper"].to_numpy())
    assert inside.all(axis=1).mean() == pytest.approx(0.9, abs=2 / len(draws))
    assert (table["band_lower"] <= table["lower"]).all()
    assert (table["upper"] <= table["band_upper"]).all()


@pytest.mark.parametrize("kind", ["single", "paper", "several", "binary"])
def test_surface_with_main_effects_is_the_joint_effect(fit_of, people, kind):
    fit = fit_of(kind)
    joint = fit.surface("zinc", "lead", main_effects=True, points=4, ratio=False)["mean"]
    link = link_at(fit, people, joint.index.to_frame().to_dict("records")).mean(axis=1)
    np.testing.assert_allclose(joint - joint.iloc[0], link - link[0], atol=1e-4)
    pure = fit.surface("zinc", "lead", points=4, ratio=False)["mean"]
    for name in ("zinc", "lead"):
        pure += fit.curve(name, pure.index.get_level_values(name), ratio=False)["mean"].to_numpy()
    np.testing.assert_allclose(joint, pure, atol=1e-9)


def test_each_outcome_is_in_its_own_units_and_direction(fit_of, people):
    fit, names = fit_of("several"), ["errors", "score"]
    table = fit.contrast({"lead": 3.0}, outcome=["Errors", "score"])
    rows = people.iloc[[0, 0]].assign(**at_quantile(people, 0.5))
    draws = fit.predict_draws(rows.assign(lead=[3.0, people["lead"].median()])).sel(outcome=names)
    assert_summarises(table, -np.diff(draws, axis=2).reshape(-1, 2).T)
    assert table["upper"].iloc[0] < 0 < table["lower"].iloc[1]
    assert table.attrs["units"] == {"errors": "change in errors", "score": "change in score"}


def test_flip_is_the_same_as_changing_the_sign(model_of, fit_of, people, quick):
    flipped = fit_of("several")
    negated = quick(model_of("several", people.assign(errors=-people["errors"]), flip=()))
    pd.testing.assert_frame_equal(flipped.mixture_effect(), negated.mixture_effect())
    one, other = (fit.predict().xs("errors", level="outcome") for fit in (flipped, negated))
    np.testing.assert_allclose(one, -other[["mean", "upper", "lower"]])
    one, other = (fit.posterior["correlation"][..., 0, 1] for fit in (flipped, negated))
    np.testing.assert_allclose(one, -other)
    assert abs(one.mean() + 0.5) < 4 * one.std()


def test_equal_quartiles_are_pointed_out(model_of, people, quick):
    fit = quick(model_of("single", people.assign(inert=(people["inert"] - 1).clip(0))), draws=20)
    assert fit.exposure_effects().attrs["equal_quartiles"] == ["inert"]
    assert fit.mixture_effect().attrs["equal_quartiles"] == ["inert"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.curve("led"), "Did you mean 'lead'"),
        (lambda fit: fit.curve("lead", at=[np.nan]), "'lead' must be finite"),
        (lambda fit: fit.curve("lead", at=[]), "at least one"),
        (lambda fit: fit.curve("lead", level=95), "level must lie between"),
        (lambda fit: fit.curve("lead", outcome="scor"), "Did you mean 'score'"),
        (lambda fit: fit.surface("lead", "inert"), "no interaction of 'lead', 'inert'"),
        (lambda fit: fit.mixture_effect([]), "at least one exposure"),
        (lambda fit: fit.mixture_effect(quantiles=[0.33]), "multiples of 0.05"),
        (lambda fit: fit.mixture_effect(quantiles=[25, 75]), "multiples of 0.05"),
        (lambda fit: fit.curve("lead", reference=[1, 2]), "one value for 'lead'"),
        (lambda fit: fit.contrast({"bmi": 30}), "no exposure 'bmi'.*use covariate_effects"),
        (lambda fit: fit.contrast({"age": 30}), "no exposure 'age'.*use curve"),
        (lambda fit: fit.curve("sex"), "'sex'. It is a covariate"),
        (lambda fit: fit.contrast({"lead": 1, "Lead": 2}), "names 'lead' twice"),
        (lambda fit: fit.contrast(2), "A profile gives exposures their values"),
        (lambda fit: fit.curve("lead", outcome=[]), "at least one outcome"),
        (lambda fit: fit.contrast({"lead": "<LOD"}), "'lead' must be"),
    ],
)
def test_bad_requests_are_refused(fit_of, call, message):
    with pytest.raises(ValueError, match=message):
        call(fit_of("single"))


def test_a_profile_beyond_the_data_is_warned_of(fit_of):
    with pytest.warns(sa.ExtrapolationWarning, match="'zinc'"):
        fit_of("single").contrast({"zinc": 11})
