import numpy as np
import pytest
from scipy.stats import gmean

from sparseadd.report import tables

LEAD = "<script>lead</script>"


def test_the_data_are_described_as_used(prepare, cohort):
    study = prepare(covariates="age,site,pcb2_flag", missing="drop", units="age=years")
    used = cohort.dropna()
    assert tables.missing(study)["missing"].to_dict() == {"age": 3, "site": 2}
    assert tables.rows(study)["rows"].to_dict() == {"used": 316, "dropped": 4}
    sample = tables.sample(study)["All (n = 316)"]
    for site, count in used["site"].value_counts().items():
        assert sample["site, n (%)", site] == f"{count} ({100 * count / 316:.1f})"
    flags, age = used["pcb2_flag"], used["age"]
    assert sample["pcb2_flag, n (%)", ""] == f"{flags.sum()} ({100 * flags.mean():.1f})"
    assert sample["age (years), mean (SD)", ""] == f"{age.mean():.1f} ({age.std():.1f})"
    exposures = tables.exposures(study, study.fit()[0])
    assert exposures.loc["=1+1", "% in largest tie"] == pytest.approx(
        100 * used["=1+1"].eq(0).mean()
    )
    assert exposures.loc[LEAD, "geometric mean"] == pytest.approx(gmean(used[LEAD]))
    assert exposures["geometric mean"].isna().tolist() == [False, True, True]
    expected = used[[LEAD, "=1+1", "pcb1"]].corr("spearman")
    np.testing.assert_allclose(tables.correlations(study.model.data[list(expected)]), expected)


def test_those_left_out_are_described_unless_they_are_few(prepare, cohort):
    roles = {"covariates": "age,site", "missing": "drop"}
    assert tables.left_out(prepare(**roles)).empty
    table = cohort.dropna().reset_index(drop=True)
    table.loc[:29, ["pcb1", "site"]] = np.nan, "@home"
    table.loc[:1, "site"] = "-north"
    table.loc[2:9, "site"] = "<b>Zürich"
    column = tables.left_out(prepare(table, **roles))["Left out (n = 30)"]
    assert column["age, mean (SD)", ""].startswith(f"{table['age'][:30].mean():.1f} (")
    # The two would follow from the total if the eight were shown.
    assert column["site, n (%)"].to_dict() == {
        "-north": "–",
        "<b>Zürich": "–",
        "@home": "20 (66.7)",
    }
