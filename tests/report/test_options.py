import json
import re
from pathlib import Path

import papermill.iorw
import pytest

from sparseadd.report import NOTEBOOK, analysis, options, sections

ROOT = Path(__file__).parents[2]
LEAST = {"data": "a.csv", "outcome": "y", "exposures": "x"}


def from_yaml(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "study.yaml"
    path.write_bytes(text.encode(encoding))
    return options.checked(LEAST | options.read(str(path)))


def test_the_notebook_has_the_same_settings_and_defaults():
    cells = json.loads(NOTEBOOK.read_text("utf-8"))["cells"]
    (cell,) = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
    defaults = {}
    exec("".join(cell["source"]), {}, defaults)
    assert defaults == {name: option.default for name, option in options.OPTIONS.items()}
    shown = re.findall(r'report.section\("(.*?)"\)', "".join("".join(c["source"]) for c in cells))
    assert shown == list(sections.SECTIONS)


def test_the_manual_lists_every_setting():
    manual = (ROOT / "book/your-data.md").read_text("utf-8")
    settings = options.OPTIONS.keys() - options.READING.keys()
    assert [name for name in settings if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.stem)
def test_examples_mean_the_same_to_the_command_and_to_papermill(path):
    settings = options.checked(options.read(str(path)))
    assert settings == options.checked(papermill.iorw.read_yaml_file(str(path)))
    assert len(analysis.prepare(settings).model.data) > 4000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_stay_as_typed(tmp_path, encoding):
    text = "exposures: [no, 010, 1.10, 'null', blé]\r\nevent: yes\r\ngroup:\r\nsheet: 2019\r\n"
    settings = from_yaml(tmp_path, text, encoding)
    assert settings["exposures"] == ["no", "010", "1.10", "null", "blé"]
    assert (settings["event"], settings["group"], settings["sheet"]) == ("yes", None, "2019")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("All", True),
        ("false", False),
        ("a:b, a:c", [["a", "b"], ["a", "c"]]),
        ("[['a:1', b], 'a:c']", [["a:1", "b"], ["a", "c"]]),
    ],
)
def test_interactions(tmp_path, text, expected):
    assert from_yaml(tmp_path, f"interactions: {text}")["interactions"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("covariate: age", "no setting 'covariate'. Did you mean 'covariates'"),
        ("smooth-covariates: age", "Did you mean 'smooth_covariates'"),
        ("covariates: age\ncovariates: sex", "'covariates' is given twice"),
        ("draws: 1.5", "draws takes one whole number, not '1.5'"),
        ("group: [a, b]", "group takes one value"),
        ("covariates: {age: linear}", "covariates takes a list of names"),
        ("interactions: [a, b]", "interactions takes all, or pairs"),
        ("value_labels: perhaps", "true or false"),
        ("exposures: *_ng", "Cannot read .* as YAML"),
        ("survey: {weight: w}", "survey takes the columns of weights"),
        ("horizon: 5", "needs family"),
        ("- age", "should hold settings"),
        ("outcome:", "Name the outcome"),
    ],
)
def test_bad_settings_are_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        from_yaml(tmp_path, text)


def test_a_word_that_papermill_read_as_a_truth_value_is_refused():
    with pytest.raises(ValueError, match="in quotes"):
        options.checked(LEAST | {"exposures": ["no2", False]})


def test_saved_settings_read_back_alike(tmp_path):
    given = {"exposures": ["no", "*", "a: b", "~", "1e3", "µ\n"], "na_values": "-9, .", "sep": "\t"}
    settings = options.checked(LEAST | given)
    assert settings["na_values"] == ["-9", "."]
    assert from_yaml(tmp_path, options.to_yaml(settings)) == settings
    assert options.checked(papermill.iorw.read_yaml_file(str(tmp_path / "study.yaml"))) == settings


def test_a_misspelt_papermill_parameter_is_refused():
    variables = options.checked(LEAST)
    cell = papermill.translators.translate_parameters("python3", "python", LEAST | {"famly": "x"})
    assert options.from_notebook(variables | {"In": ["mine = 1"], "mine": 1}) == variables
    with pytest.raises(ValueError, match="Did you mean 'family'"):
        options.from_notebook(variables | {"In": ["", cell]})


def test_saved_settings_name_no_folder_above_the_working_one(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    for given, saved in [("work/data/a.csv", "data/a.csv"), ("secret/a.csv", "a.csv")]:
        settings = options.checked(LEAST | {"data": tmp_path / given})
        assert f"data: {saved}\n" in options.to_yaml(settings)


def test_an_empty_list_of_missing_codes_is_passed_on(tmp_path):
    settings = from_yaml(tmp_path, "na_values: []\nskip: []")
    assert settings["na_values"] == settings["skip"] == []
    assert from_yaml(tmp_path, options.to_yaml(settings)) == settings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("_below_lod", "_below_lod"),
        ("false", False),
        ("[a=0.05, b=flag]", {"a": 0.05, "b": "flag"}),
        ("{a: 1e-3, b: flag, c: false}", {"a": 0.001, "b": "flag", "c": False}),
    ],
)
def test_detection_limits(tmp_path, text, expected):
    settings = from_yaml(tmp_path, f"below_limit: {text}")
    assert settings["below_limit"] == expected
    assert from_yaml(tmp_path, options.to_yaml(settings)) == settings
