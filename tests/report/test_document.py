import re
from html import escape

import docx
import numpy as np
import pandas as pd
import pytest

import sparseadd as sa
from sparseadd.report import Report, findings
from sparseadd.report.blocks import Picture, Table

LEAD = "<script>lead</script>"


def test_the_word_file_holds_what_the_page_does(report, written):
    document = docx.Document(written / "report.docx")
    blocks = [block for section in report.sections.values() for block in section]
    tables = [block for block in blocks if isinstance(block, Table)]
    page = (written / "report.html").read_text("utf-8")
    assert len(document.tables) == len(tables) == page.count("<table")
    for shown, table in zip(document.tables, tables, strict=True):
        assert [cell.text for cell in shown.rows[-1].cells] == list(table.lines())[-1][1]
    assert len(document.inline_shapes) == sum(isinstance(block, Picture) for block in blocks)
    text = "\n".join(paragraph.text for paragraph in document.paragraphs)
    for part in ["Table 1. The outcomes", "We related log <b>Memory", "Statistica Sinica", "a b"]:
        assert part in text
    assert escape("<b>Memory") in page
    assert not re.search("<b>Mem|<script", page)


def test_each_figure_has_a_vector_twin_with_embedded_fonts(written):
    images = sorted(written.glob("figures/*.png"))
    assert len(images) >= 7
    for image in images:
        content = image.with_suffix(".pdf").read_bytes()
        assert b"/Subtype /Image" not in content or image.stem == "correlations"
        if image.stem in ("forest", "mixture", "curves"):
            assert b"/FontFile2" in content
            assert b"/Type3" not in content


def test_effects_on_a_logarithm_are_percentages(report):
    row = report.tables["exposure_effects"].loc[LEAD]
    logs = report.fit.contrast({LEAD: row["to"]}, {LEAD: row["from"]}).iloc[0]
    np.testing.assert_allclose(row[["mean", "lower", "upper"]].astype(float), 100 * np.expm1(logs))
    bullets = list(findings.findings(report.results))
    assert re.match(
        r"For Blood lead at \S+ against \S+ µg/dL, the difference is \S+% \(", bullets[1]
    )


def test_a_variant_is_the_analysis_with_those_settings(report, cohort):
    table = report.tables["sensitivity"]
    assert table.index.unique("variant").tolist() == ["Main analysis", "Older <i>", "Crude"]
    older = cohort[(cohort["age"] >= 50) & (cohort["pcb1"] > -2)].dropna()
    older = older.assign(y=np.log(older["memory"]), a=np.log(older["age"]))
    older["site"] = pd.Categorical(older["site"], ["@home", "-north", "<b>Zürich"])
    covariates = ["a", "site", "pcb2_flag"]
    model = sa.SparseAdditive(older, "y", [LEAD, "=1+1", "pcb1"], covariates=covariates)
    low, high = report.tables["exposure_effects"].loc[LEAD, ["from", "to"]]
    direct = model.fit(chains=2, draws=500).contrast({LEAD: high}, {LEAD: low})["mean"].item()
    row = table.loc[("Older <i>", LEAD)]
    assert row["rows"] == len(older)
    assert row["mean"] == pytest.approx(100 * np.expm1(direct))


def test_the_saved_fit_does_not_take_raw_values_for_logarithms(written, cohort):
    with pytest.raises(ValueError, match=r"log\(age\)"):
        sa.load(written / "fit.nc").predict(cohort.dropna())


def test_the_callers_table_is_left_alone(cohort):
    table = cohort.dropna()
    before = table.copy()
    settings = {"covariates": "site", "reference": {"site": "@home"}, "log": "memory"}
    Report(table, outcome="memory", exposures="pcb1", **settings)
    pd.testing.assert_frame_equal(table, before)
