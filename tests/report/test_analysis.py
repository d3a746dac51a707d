import pytest

from sparseadd.report.analysis import expand

KNOWN = ["PCB1", "pcb2", "2,4-D", "lead [ug]", "lead u", "a*b", "axb"]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (["pcb*"], ["PCB1", "pcb2"]),
        (["pcb2, pcb?,"], ["pcb2", "PCB1"]),
        (["2,4-d", "pcb1"], ["2,4-d", "pcb1"]),
        (["pcb1", "pcb*"], ["pcb1", "pcb2"]),
        (["*[ug]"], ["lead [ug]"]),
        (["a*b"], ["a*b"]),
    ],
)
def test_expand(entries, expected):
    assert expand(entries, KNOWN) == expected


def test_patterns_pass_over_other_roles_and_exclusions(prepare):
    settings = prepare(exposures="pcb*", exclude="*_flag", covariates="pcb1", keep="*").settings
    assert settings["exposures"] == settings["keep"] == ["pcb2"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"exposures": "pbc*"}, "No further column matches 'pbc\\*'"),
        ({"outcome": "memroy"}, "Did you mean 'memory'"),
        ({"keep": "age"}, "no exposure 'age'"),
        ({"exposures": "memory"}, "named twice"),
        ({"covariates": "id"}, "'id' has 80 small categories"),
        ({"log": "pcb1"}, "Exposures need none"),
        ({"outcome": "weight", "log": "weight"}, "'weight' is zero or negative"),
        ({"reference": "site=@home"}, "no categorical column in use"),
        ({"covariates": "site", "reference": "site=home"}, "Did you mean '@home'"),
        ({"labels": "memroy=Memory"}, "Did you mean 'memory'"),
        ({"sensitivity": "A: {covariates: aeg}"}, "In the variant 'A': .* Did you mean 'age'"),
        ({"sensitivity": "A: {data: b.csv}"}, "'A' cannot change 'data'"),
        ({"memory_limit": 1e-6}, "This model would need"),
        ({"out": __file__}, "not a folder"),
        ({"data": "nhanes_metals", "na_values": "9"}, "does not apply to a bundled table"),
    ],
)
def test_refusals(prepare, changes, message):
    with pytest.raises(ValueError, match=message):
        prepare(**changes)


def test_a_fit_hands_over_its_warnings(prepare):
    _, warnings = prepare(draws=10).fit()
    assert "have not converged" in warnings[0]


def test_a_variant_without_a_covariate_does_not_make_it_an_exposure(prepare):
    study = prepare(exposures="pcb?", covariates="pcb1", sensitivity="Crude: {covariates: []}")
    assert study.variants["Crude"].model.specification.exposures == ["pcb2"]


def test_the_reference_category_is_the_one_named(prepare):
    fit, _ = prepare(covariates="site", reference="SITE=@HOME", missing="drop").fit()
    assert fit.covariate_effects().index.tolist() == ["site[-north]", "site[<b>Zürich]"]


def test_the_models_cautions_reach_the_report(prepare):
    assert "binomial" in prepare(outcome="pcb2_flag").doubts[0]
    assert prepare().doubts == []


def test_the_readers_doubts_about_a_column_in_use_reach_the_report(prepare_table, cohort):
    table = cohort.assign(site=cohort["site"].replace("@home", "NA")).dropna()
    assert "'NA', read as a label" in prepare_table(table, covariates="SITE").doubts[0]
    assert prepare_table(table).doubts == []
