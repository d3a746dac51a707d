import io
import re
import shlex
import subprocess
import sys
from html import escape
from zipfile import ZipFile

import pandas as pd
import pytest
import yaml

import sparseadd as sa
from sparseadd.report import NOTEBOOK, analysis, command

NAMES = ["<script>lead</script>", "=1+1", "2,4-D $x^$ µg"]


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(cohort, tmp_path_factory):
    root, table = tmp_path_factory.mktemp("run"), cohort.copy()
    table.loc[0, ["site", "age"]] = "!Atoll", 103.4567
    table.to_csv(path := root / "my {cohort}.csv", index=False)
    arguments = [path, *(f"--exposures={name}" for name in NAMES), "--title", "<i>$a$"]
    arguments += ["--outcome", "ill", "--family", "binomial", "--group", "id", "--keep", "=1+1"]
    arguments += ["--covariates", "site", "--smooth-covariates", "age", "--missing", "drop"]
    arguments += ["--interactions", "--draws", "50", "--out", "results/{a}"]
    program = [sys.executable, "-m", "sparseadd", "report", *arguments]
    process = subprocess.run(program, cwd=root, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stderr
    return root / "results/{a}", process


def test_the_command_from_start_to_finish(finished, capsys, monkeypatch):
    """One test, so that parallel test workers do not each write the report."""
    out, process = finished
    page = (out / "report.html").read_text("utf-8")
    assert process.stdout.strip().endswith("report.html")
    assert "Adjusting for age (smooth); site (categorical)" in process.stderr
    assert "Encoding: utf-8" in process.stderr
    assert "Fitting the model" in process.stderr
    assert "Warning: The chains have not converged" in process.stderr
    assert "</b> The chains have not converged" in page
    for part in ["316 of the 320 rows", "odds ratio", "% points", "<title>&lt;i&gt;$a$</title>"]:
        assert part in page
    assert all(escape(name) in page for name in [*NAMES, "<b>Zürich"])
    assert not re.search(r'<script|<link|<b>Z|src="(?!data:)|href="(?!#)|papermill', page)
    assert page.count("<img") == len(list(out.glob("figures/*.png"))) >= 7
    terms = pd.read_csv(out / "tables/terms.csv", index_col=0)
    assert terms.index[0] == NAMES[0]
    assert terms.loc[NAMES[0], "selected"]
    assert terms.loc["'=1+1", "note"].startswith("kept")

    # No identifiers, no folder names, and not one person's category or extreme age.
    contents = {path.name: content for path, content in files(out).items()}
    contents["report.docx"] = ZipFile(out / "report.docx").read("word/document.xml")
    for secret in ["PERSON", "Atoll", str(out.parents[2])]:
        assert not [name for name, content in contents.items() if secret.encode() in content]
    curves = pd.read_csv(out / "tables/curves.csv", index_col=0)
    assert curves.loc["age", "value"].max() < 80

    # The saved settings give the saved fit again.
    monkeypatch.chdir(out.parents[1])
    again, _ = analysis.prepare(command.parse(["report", str(out / "settings.yaml")])).fit()
    pd.testing.assert_frame_equal(again.summary(), sa.load(out / "fit.nc").summary())

    # A run that fails in the fit.
    before = files(out)
    rerun = ["report", "-f", str(out / "settings.yaml"), "--out", str(out)]
    assert command.run([*rerun, "--thin", "0"]) == 2
    assert capsys.readouterr().err.splitlines()[-1].startswith("sparseadd: thin must be")
    assert files(out) == before


def test_plain_papermill_with_several_outcomes(cohort_file, tmp_path):
    outcomes = ["memory", '_speed "$a$"']
    settings = {"data": cohort_file, "outcome": outcomes, "exposures": NAMES[0], "out": "results"}
    settings |= {"flip": outcomes[1], "chains": 2, "draws": 500}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(settings))
    program = [sys.executable, "-m", "papermill", NOTEBOOK, "done.ipynb", "-f", "study.yaml"]
    process = subprocess.run(program, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stderr
    assert "unknown parameter" not in process.stderr
    assert '"stderr"' not in (tmp_path / "done.ipynb").read_text("utf-8")
    effects = pd.read_csv(tmp_path / "results/tables/exposure_effects_by_outcome.csv")
    assert (tmp_path / "results/report.docx").exists()
    assert effects["outcome"].tolist() == outcomes
    assert effects["lower"][0] > 0 > effects["upper"][1]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--covariate", "age"], "Did you mean 'covariates'?"),
        (["--covariates", "aeg"], "Did you mean 'age'?"),
        (["--covariates", "age"], "Pass --missing drop to leave out the 3 rows"),
        (["--covariates", "age", "site"], "Did not expect 'site'"),
        (["--family", "poisson"], "'negative_binomial'"),
        (["--draws", "many"], "draws takes one whole number"),
        (["--seed"], "expected one argument"),
        (["-f", "absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_input_ends_in_one_line(cohort_file, tmp_path, capsys, extra, message):
    start = ["report", cohort_file, "--outcome", "memory", "--exposures", "pcb1"]
    assert command.run([*start, "--out", str(tmp_path / "out"), *extra]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_advice_comes_as_options_that_the_command_takes():
    for values, expected in [("[-99, -9]", ["-99", "-9"]), ("['NA', 'N/A']", ["NA", "N/A"])]:
        _, flag = command._as_flags(f"Pass na_values={values}").split()
        start = ["report", "a.csv", "--outcome", "y", "--exposures", "x"]
        assert command.parse([*start, flag])["na_values"] == expected


def test_an_empty_list_has_a_spelling_on_the_command_line():
    _, *words = shlex.split(command._as_flags("Pass skip=[]"))
    start = ["report", "a.csv", "--outcome", "y", "--exposures", "x"]
    assert command.parse([*start, *words])["skip"] == []


def test_the_command_line_overrides_the_file(tmp_path):
    path = tmp_path / "study.yaml"
    path.write_text("data: a.csv\noutcome: y\nexposures: [a, b]\nseed: 3")
    settings = command.parse(["report", "b.csv", "-f", str(path), "--exposures", "c"])
    assert [settings[name] for name in ("data", "exposures", "seed")] == ["b.csv", ["c"], 3]


def test_the_notebook_can_be_found(capsys):
    assert command.run(["notebook"]) == 0
    assert capsys.readouterr().out.strip() == str(NOTEBOOK)


def test_a_path_that_the_terminal_cannot_spell_is_no_failure(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setattr(command, "write_report", lambda settings: "Łódź/report.html")
    assert command.run(["report", "a.csv", "--outcome", "y", "--exposures", "x"]) == 0
    sys.stdout.seek(0)
    assert sys.stdout.read().strip().endswith("report.html")


def test_words_and_variants_on_the_command_line():
    start = ["report", "a.csv", "--outcome", "y", "--exposures", "x"]
    words = ["--labels", "x=Lead, total", "--labels", "y=a=b", "--subset", "age >= 60"]
    variants = ["--sensitivity", "A: {prior: paper}", "--sensitivity", "B: {covariates: [a, b]}"]
    settings = command.parse([*start, *words, *variants])
    assert settings["labels"] == {"x": "Lead, total", "y": "a=b"}
    assert settings["sensitivity"] == {"A": {"prior": "paper"}, "B": {"covariates": ["a", "b"]}}
