"""A synthetic table and R's answers on it, both made by reference.R, and the matching fits."""

import functools
from pathlib import Path

import pandas as pd
import pytest

import sparseadd as sa

HERE = Path(__file__).parent
FULL = sa.Survey("w", "stratum", "psu")
INSIDE = sa.Survey("w", "stratum", "psu", subset="inside")
COX = {"outcome": "died", "family": "cox"}
MODELS = {
    "gaussian": {"outcome": "y", "survey": FULL},
    "binomial": {"outcome": "case", "family": "binomial", "survey": FULL},
    "subpopulation": {"outcome": "y", "survey": INSIDE},
    "binomial_subpopulation": {"outcome": "case", "family": "binomial", "survey": INSIDE},
    "lone_units": {"outcome": "y", "survey": sa.Survey("w", "lone_stratum", "psu")},
    "weights_alone": {"outcome": "y", "survey": sa.Survey("w")},
    "cox": COX | {"time": "time"},
    "ties_and_zeros": COX | {"time": "years"},
    "delayed_entry": COX | {"time": "exit", "entry": "entry"},
    "cox_strata": COX | {"time": "years", "strata": "site"},
    "survey_cox": COX | {"time": "years", "survey": FULL},
    "survey_cox_subpopulation": COX | {"time": "time", "survey": INSIDE},
    "one_to_three": {"outcome": "one_case", "family": "binomial", "strata": "four"},
    "several_cases": {"outcome": "some_cases", "family": "binomial", "strata": "eight"},
    "weighted_sets": {
        "outcome": "one_case",
        "family": "binomial",
        "strata": "four",
        "survey": sa.Survey("set_weight"),
    },
}


@pytest.fixture(scope="session")
def table():
    return pd.read_csv(HERE / "table.csv")


@pytest.fixture(scope="session")
def in_r():
    reference = pd.read_csv(HERE / "reference.csv", dtype={"term": str})
    return {model: part.set_index("term") for model, part in reference.groupby("model")}


@pytest.fixture(scope="session")
def design_model(table):
    def build(kind, data=table, **changes):
        roles = {"exposures": ["a", "b", "c"], "covariates": ["z"]}
        return sa.SparseAdditive(data, **roles | MODELS[kind] | changes)

    return build


@pytest.fixture(scope="session")
def straight_fit(design_model, quick):
    """Straight lines and no shrinkage, which is R's model."""

    def fit(kind, **changes):
        lines = {"keep": ["a", "b", "c"], "prior": sa.Prior(m=2), "transform": "minmax"}
        return quick(design_model(kind, **lines | changes), draws=1500, warmup=60)

    return functools.cache(fit)


@pytest.fixture(scope="session")
def default_fit(design_model, quick):
    return functools.cache(lambda kind: quick(design_model(kind), draws=2000, warmup=60))


@pytest.fixture(params=MODELS)
def kind(request):
    return request.param
