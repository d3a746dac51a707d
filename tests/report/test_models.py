"""Each kind of model, from the settings to the page."""

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa
from sparseadd.report import Report, command, findings, methods, tables

QUICK = {"chains": 2, "draws": 400}
SURVEY = {"weights": "w", "strata": "stratum", "clusters": "psu"}


@pytest.fixture(scope="module")
def population():
    """A synthetic survey with follow-up, in which lead is harmful and partly below its limit."""
    rng = np.random.default_rng(1)
    n = 600
    lead, zinc = rng.normal(size=(2, n))
    sex, job = rng.choice(["f", "m"], n), rng.choice(["desk", "farm", "mine"], n)
    event = rng.exponential(10 * np.exp(-0.6 * lead))
    table = pd.DataFrame(
        {
            "x_lead": np.where(lead < -0.6, np.exp(-0.6) / 2**0.5, np.exp(lead)),
            "x_lead_low": (lead < -0.6).astype(int),
            "x_zinc": np.where(rng.random(n) < 0.1, np.nan, np.exp(zinc)),
            "job": job,
            "sex": sex,
            "age": rng.uniform(20, 80, n),
            "w": rng.uniform(1, 2, n) * np.where(sex == "f", 3, 1),
            "stratum": np.arange(n) % 20,
            "psu": np.arange(n) // 20 % 2,
            "years": event.clip(max=12),
            "died": (event < 12).astype(int),
            "y": lead * (sex == "m") + (job == "mine") + rng.normal(size=n),
        }
    )
    table.loc[:1, "job"] = "astronaut"
    return table


def test_survival_with_a_design_limits_and_imputation(population, tmp_path):
    population.to_csv(tmp_path / "a.csv", index=False)
    words = "--outcome died --family cox --time years --exposures x_* --covariates age,sex "
    words += "--below-limit _low --missing impute --survey weights=w,strata=stratum,clusters=psu "
    words += "--per doubling --horizon 5 --chains 2 --draws 400 --subset age>25"
    variant = ["--sensitivity", "Plain: {survey: null, missing: drop, below_limit: false}"]
    settings = command.parse(["report", str(tmp_path / "a.csv"), *words.split(), *variant])
    report = Report(**settings)
    page = report.save(tmp_path / "out").read_text("utf-8")
    assert report.settings["exposures"] == ["x_lead", "x_zinc"]
    for part in [
        "Per doubling of x_lead, the hazard ratio",
        "&lt;\xa0limit",
        "risk ratio",
        "Efron",
    ]:
        assert part in page
    assert "20 degrees of freedom" in page
    assert "checks of proportional hazards" in page
    found = report.tables
    lead = found["exposure_effects"].loc["x_lead"]
    assert lead["unshrunk_lower"] < 2**0.6 < lead["unshrunk_upper"]
    assert lead["alone_lower"] < lead["unshrunk"] < lead["alone_upper"]

    used = population.query("age > 25")
    women = 100 * used["w"][used["sex"] == "f"].sum() / used["w"].sum()
    cell = found["sample"].loc[("sex, n (%)", "f")].item()
    assert cell == f"{(used['sex'] == 'f').sum()} ({women:.1f})"
    below = 100 * np.average(used["x_lead_low"], weights=used["w"])
    assert found["exposures"].loc["x_lead", tables.BELOW] == pytest.approx(below)
    assert found["exposures"].loc["x_zinc", "measured"] == used["x_zinc"].count()
    assert found["sensitivity"].loc[("Plain", "x_lead"), "rows"] == len(used.dropna())
    risk = report.fit.risk_ratio({"x_lead": lead["to"]}, {"x_lead": lead["from"]}, time=5)
    assert found["risk_differences"].loc["x_lead", "ratio"] == pytest.approx(risk["mean"]["ratio"])
    again = command.parse(["report", str(tmp_path / "out/settings.yaml")])
    assert [again[name] for name in ("survey", "below_limit")] == [SURVEY, "_low"]


def test_a_modifier_and_a_categorical_exposure(population, tmp_path):
    variants = {"Women": {"subset": "sex = f"}}
    roles = {"outcome": "y", "exposures": "x_lead,job", "by": "sex", "below_limit": False}
    report = Report(population, **roles, reference="job=farm", sensitivity=variants, **QUICK)
    out = report.save(tmp_path).parent
    found = report.tables
    assert not [path for path in out.rglob("*.*") if b"astronaut" in path.read_bytes()]
    men = (population["sex"] == "m").sum()
    assert list(found["sample"])[2] == f"sex: m (n = {men})"
    effects = found["exposure_effects"]
    assert effects.loc[("x_lead", "m"), "lower"] > effects.loc[("x_lead", "f"), "upper"]
    assert effects.loc[("job[mine]", "f"), ["from", "to"]].tolist() == ["farm", "mine"]
    assert found["modification"].loc[("x_lead", "m"), "unshrunk_lower"] > 0
    text = " ".join(findings.findings(report.results))
    assert "depends on sex" in text
    assert "where sex is m" in text


def test_an_unshrunk_effect_of_few_people_at_one_level_is_withheld(fitted, population):
    few = population.index[population["sex"] == "m"][:2]
    exposed = (population["sex"] == "f") & (population["age"] > 60) | population.index.isin(few)
    results = fitted(population.assign(x=1.0 * exposed), outcome="y", exposures="x", by="sex")
    assert results.effects["unshrunk"].isna().tolist() == [False, True]
    assert results.modification["unshrunk"].isna().all()


def test_a_modifier_with_a_level_of_two_people_is_refused(population):
    person = np.arange(600) // 4
    table = population.assign(id=person, ward=np.where(person < 2, "small", "large"))
    with pytest.raises(ValueError, match="category of the modifier 'ward'"):
        Report(table, outcome="y", exposures="age", by="ward", group="id")


def test_matched_sets(population):
    table = population.assign(pair=np.arange(600) // 2)
    table["case"] = table.groupby("pair")["years"].rank(method="first") == 1
    roles = {"outcome": "case", "exposures": "x_lead", "family": "binomial", "strata": "pair"}
    report = Report(table, **roles, below_limit=False, **QUICK)
    text = " ".join(methods.paragraphs(report.results))
    assert "conditional logistic" in text
    assert "300 matched sets" in text
    assert "risk_differences" not in report.tables
    assert report.tables["exposure_effects"].loc["x_lead", "lower"] > 1


def test_a_survey_object_is_taken_as_its_columns(prepare, population):
    study = prepare(population, outcome="y", exposures="age", survey=sa.Survey(weights="w"))
    assert study.settings["survey"] == {"weights": "w"}
