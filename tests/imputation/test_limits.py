"""How limits are stated, checked and recognised."""

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa

N = 400
RNG = np.random.default_rng(0)
LEAD = RNG.lognormal(size=N).round(5)
BELOW = LEAD < 0.6
BASE = pd.DataFrame({"zinc": RNG.normal(size=N), "y": RNG.normal(size=N), "lead_lod": BELOW * 1})


def model(lead, **options):
    return sa.SparseAdditive(BASE.assign(lead=lead, limit=0.6), "y", ["lead", "zinc"], **options)


def cells(text):
    return np.where(BELOW, text, LEAD.astype(str))


@pytest.mark.parametrize(
    ("lead", "options"),
    [
        (np.where(BELOW, 0.6 / 2**0.5, LEAD), {}),
        (np.where(BELOW, 0.3, LEAD), {}),
        (np.where(BELOW, 0.6, LEAD), {}),
        (np.where(BELOW, 0.6 / 2**0.5, LEAD), {"below_limit": "_lod"}),
        (np.where(BELOW, 0.3, LEAD), {"below_limit": {"Lead": "lead_lod"}}),
        (np.where(BELOW, 0.3, LEAD), {"below_limit": "_lod", "filled": "limit/2"}),
        (np.where(BELOW, 0.6, LEAD), {"below_limit": "_lod"}),
        (np.where(BELOW, np.nan, LEAD), {"below_limit": "_lod"}),
        (np.where(BELOW, np.nan, LEAD), {"below_limit": {"lead": 0.6}, "filled": "blank"}),
        (LEAD, {"below_limit": {"lead": 0.6}}),
        (LEAD, {"below_limit": {"lead": "limit"}}),
        (cells("<0.6"), {}),
        (cells("ND"), {"below_limit": {"lead": 0.6}}),
        (cells("< LOD"), {}),
    ],
)
def test_every_way_to_state_a_limit_gives_the_same_one(lead, options):
    limits = model(lead, **options).participants.limits["lead"]
    np.testing.assert_array_equal(np.isfinite(limits), BELOW)
    np.testing.assert_allclose(limits[BELOW], 0.6, rtol=0.02)


def test_limits_may_differ_by_row():
    limit = np.resize([0.3, 0.8], N)
    found = model(np.where(limit > LEAD, [f"<{x}" for x in limit], LEAD.astype(str)))
    np.testing.assert_array_equal(
        found.participants.limits["lead"], np.where(limit > LEAD, limit, np.nan)
    )


@pytest.mark.parametrize(
    ("lead", "options"),
    [
        (np.where(BELOW, 0, LEAD), {}),
        (np.where(BELOW, 0, LEAD), {"below_limit": {"lead": 0.6}}),
        (np.where(BELOW, 0.3, LEAD), {"below_limit": False}),
        (np.where(BELOW, 0.3, LEAD), {"prior": "paper"}),
        (np.where(BELOW, 0.01, LEAD), {}),
        (np.ceil(5 * LEAD), {}),
        (LEAD.round(1) + 0.1, {}),
    ],
)
def test_zeros_counts_and_rounded_values_are_not_censored(lead, options):
    assert not model(lead, **options).participants.limits


@pytest.mark.parametrize(
    ("lead", "options", "message"),
    [
        (
            np.where(BELOW, 0.6, LEAD),
            {"below_limit": "_lod", "filled": "limit/2"},
            "does not suit 'lead'",
        ),
        (np.where(BELOW, 0.3, LEAD), {"below_limit": "_lod", "filled": "limit"}, "suit 'limit/2'"),
        (np.where(BELOW, 0.3, LEAD), {"below_limit": "_lod", "filled": "blank"}, "hold numbers"),
        (1 / LEAD, {"below_limit": "_lod"}, "its highest"),
        (LEAD, {"below_limit": "_flag"}, "no column such as 'lead_flag'"),
        (LEAD, {"below_limit": {"led": 1}}, "Did you mean 'lead'"),
        (LEAD, {"below_limit": {"lead": 1000}}, "Almost every value of 'lead'"),
        (cells("<0.6"), {"below_limit": False}, "'lead' should hold numbers"),
    ],
)
def test_a_limit_that_cannot_be_right_is_refused(lead, options, message):
    with pytest.raises(ValueError, match=message):
        model(lead, **options)


def test_the_fit_says_what_it_did(quick):
    table = BASE.assign(lead=cells("ND"), zinc=np.where(BELOW, 0.3, LEAD)[::-1])
    fit = quick(sa.SparseAdditive(table, "y", ["lead", "zinc"]), draws=20, warmup=10)
    assert "least detected value" in fit.notes[0]
    assert "'zinc' is plainly a fill" in fit.notes[1]
    assert fit.below_limit.loc["lead"].tolist() == [BELOW.mean(), 0.6]
    assert f"{BELOW.mean():.0%} below the limit" in fit.summary().loc["lead", "note"]
    assert fit.data["lead"][BELOW].between(0, 0.61).all()
    assert len(fit.predict(table)) == N
    assert sa.plots.curves(fit, ["lead"]).legends[0].texts[-1].get_text() == "below the limit"


def test_a_column_that_is_almost_all_hidden_is_tied_and_not_imputed(quick):
    hidden = model(LEAD, below_limit={"lead": np.quantile(LEAD, 0.9)})
    fit = quick(hidden)
    assert "imputations" not in fit.settings
    assert fit.data["lead"].nunique() == N // 10 + 1
    assert fit.below_limit.loc["lead", "share"] == 0.9
    assert "share one value" in fit.notes[0]
