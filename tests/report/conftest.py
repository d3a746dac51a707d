import numpy as np
import pandas as pd
import pytest

from sparseadd.report import Report, analysis, options
from sparseadd.report.results import Results


@pytest.fixture(scope="session")
def cohort():
    """A synthetic cohort of 80 people with four visits each, and names that invite trouble."""
    rng = np.random.default_rng(0)
    n = 320
    person = np.repeat(np.arange(n // 4), 4)
    lead, level = rng.normal(size=n), rng.normal(size=n // 4)[person]
    rare = np.where(rng.random(n) < 0.85, 0, rng.lognormal(size=n))
    years = rng.uniform(1, 5, n)
    table = pd.DataFrame(
        {
            "id": [f"PERSON-{k:03}" for k in person],
            "<script>lead</script>": np.exp(lead),
            "=1+1": rare,
            "2,4-D $x^$ µg": rng.lognormal(size=n),
            "pcb1": rng.normal(size=n),
            "pcb2": rng.normal(size=n),
            "pcb2_flag": rng.integers(2, size=n),
            "age": rng.uniform(20, 80, n),
            "site": rng.choice(["@home", "<b>Zürich", "-north"], n),
            "log_years": np.log(years),
            "memory": 10 + lead + rng.normal(size=n),
            '_speed "$a$"': 50 - 5 * lead + 5 * rng.normal(size=n),
            "weight": lead + 2 * level + rng.normal(size=n),
            "ill": np.where(1.5 * lead + level > rng.logistic(size=n), "yes", "no"),
            "visits": rng.poisson(years * np.exp(0.4 * lead)),
        }
    )
    table.loc[[3, 50, 100], "age"] = np.nan
    table.loc[[3, 7], "site"] = np.nan
    return table


@pytest.fixture(scope="session")
def cohort_file(cohort, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "my {cohort}.csv"
    cohort.to_csv(path, index=False)
    return str(path)


@pytest.fixture(scope="session")
def prepare(cohort_file):
    def prepared(table=None, **changes):
        given = {"data": cohort_file, "outcome": "memory", "exposures": ["*lead*", "=1+1", "pcb1"]}
        settings = options.checked(given | {"chains": 2, "draws": 500} | changes)
        return analysis.prepare(settings, table)

    return prepared


@pytest.fixture
def prepare_table(prepare, tmp_path):
    def prepared(table, **changes):
        table.to_csv(tmp_path / "changed.csv", index=False)
        return prepare(data=str(tmp_path / "changed.csv"), **changes)

    return prepared


@pytest.fixture(scope="session")
def fitted(prepare):
    def results(table=None, **changes):
        study = prepare(table, **changes)
        return Results(study, *study.fit())

    return results


@pytest.fixture(scope="session")
def report(cohort):
    """A report from Python, with most of what the settings offer."""
    return Report(
        cohort,
        outcome="memory",
        exposures=["*lead*", "=1+1", "pcb1"],
        covariates=["age", "site", "pcb2_flag"],
        missing="drop",
        title="a\x0bb",
        labels={"memory": "<b>Memory", "<script>lead</script>": "Blood lead"},
        units={"<script>lead</script>": "µg/dL"},
        subset="pcb1 > -2",
        log=["memory", "age"],
        reference={"site": "@home"},
        sensitivity={"Older <i>": {"subset": "age >= 50"}, "Crude": {"covariates": None}},
        chains=2,
        draws=500,
    )


@pytest.fixture(scope="session")
def written(report, tmp_path_factory):
    return report.save(tmp_path_factory.mktemp("report")).parent
