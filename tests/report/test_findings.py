import re

import numpy as np
import pandas as pd
import pytest

from sparseadd.report import findings, methods
from sparseadd.results import thresholding


def test_methods_follow_the_settings(fitted):
    counts = {"outcome": "visits", "family": "negative_binomial", "offset": "log_years"}
    results = fitted(**counts, prior="paper", covariates="age", missing="drop", seed=7, draws=20)
    text = " ".join(methods.paragraphs(results))
    for part in [
        "negative binomial",
        "offset was log_years",
        "317 of the 320 rows",
        "their ranks",
        "fixed at 0.5",
        "age (linear)",
        "2 chains",
        "seed 7",
        "did not converge",
    ]:
        assert part in text
    for part in ["random intercept", "interaction", "logarithm", "sensitivity"]:
        assert part not in text
    assert "the rate ratio is" in list(findings.findings(results))[1]


@pytest.mark.parametrize("flip", [None, '_speed "$a$"'])
def test_outcomes_that_cancel_in_the_overall_score_are_named(fitted, flip):
    line = list(findings.findings(fitted(outcome=["memory", '_speed "$a$"'], flip=flip)))[1]
    assert re.search(r"is 1\.[^)]*\) for memory and −[^)]*\) for _speed", line)
    assert ("opposite directions" in line) == (flip is None)


def test_a_selected_exposure_with_no_effect_between_its_quartiles_is_explained(fitted):
    x = np.tile(np.linspace(-2, 2, 200), 2)
    noise = np.random.default_rng(0).normal(size=200)
    # The noise is mirrored too, so that the two quartiles have the same mean.
    table = pd.DataFrame({"x": x, "y": x**2 + np.r_[noise, noise[::-1]]})
    line = list(findings.findings(fitted(table, outcome="y", exposures="x")))[1]
    assert "selection judges the whole curve. Between its extremes" in line


def test_with_nothing_selected_the_closest_is_named(fitted):
    results = fitted(exposures="pcb1,pcb2")
    first, second, *_ = findings.findings(results)
    closest = results.summary["probability"].idxmax()
    assert "selected none of its 2 exposures" in first
    assert re.match(rf"{closest} .*probability was 0\.\d\d, and selection needs", second)
    assert f"needs {thresholding.FIRST_CUTOFF}." in second


def test_checks_are_counted():
    statistics = pd.DataFrame({"consistent": [True, True, True]})
    assert findings.fit_checks(statistics) == "The model passed 3 of 3 checks."
