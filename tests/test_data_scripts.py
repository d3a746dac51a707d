"""The scripts in data/scripts, on synthetic files with CDC's table names, variables and codes.

Every value is invented, and no respondent number is a real one.
"""

import os
import runpy
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import sparseadd as sa

SCRIPTS = Path(__file__).parents[1] / "data/scripts"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(SCRIPTS)
    pesticides = runpy.run_path(SCRIPTS / "make_nhanes_pesticides.py")
    mortality = runpy.run_path(SCRIPTS / "make_nhanes_mortality.py")
metals = runpy.run_path(SCRIPTS / "make_nhanes_metals.py")
NA = np.nan

# Seven people a cycle. The sixth has no score, and the seventh no urinary marker.
SCORE = [0, 7, 9, NA, 5, NA, 5]
QUESTIONS = {
    "CFQ": dict.fromkeys(["CFDCST1", "CFDCST2", "CFDCST3", "CFDCSR", "CFDAST"], SCORE)
    | {"CFDDS": [40, 41, 42, 43, 44, NA, 46], "CFALANG": [1, 2, 3, 1, 1, NA, 1]},
    "DEMO": {
        "RIDAGEYR": [60, 77, 80, 61, 62, 63, 64],
        "RIAGENDR": [1, 2, 1, 2, 1, 2, 1],
        "RIDRETH3": [1, 2, 4, 6, 7, 3, 3],
        "DMDEDUC2": [1, 5, 7, 9, 3, 3, 3],
        "INDFMPIR": [0, 5, NA, 1.5, 2, 2, 2],
        "SDMVSTRA": 901,
        "SDMVPSU": 2,
    },
    "SMQ": {"SMQ020": [2, 1, 1, 1, 9, 2, 2], "SMQ040": [NA, 1, 2, 3, NA, NA, NA]},
    "ALQ": {
        "ALQ110": [2, NA, NA, 1, NA, NA, NA],
        "ALQ120Q": [NA, 0, 3, 2, 999, NA, NA],
        "ALQ120U": [NA, NA, 1, 2, 3, NA, NA],
        "ALQ130": [NA, NA, 2, 4, 1, NA, NA],
    },
    "BMX": {"BMXBMI": 25.5},
    "ALB_CR": {"URXUCR": 111.5},
}
UPHOPM = "URX24D URD24DLC URX4FP URD4FPLC URXOPM URDOPMLC URXOXY URDOXYLC URXPAR URDPARLC "
UPHOPM += "URXTCC URDTCCLC"
DEET = "URXDEE URDDEELC URXDEA URDDEALC URXDHD URDDHDLC"
PBCD = "LBXBPB LBDBPBLC LBXBCD LBDBCDLC LBXTHG LBDTHGLC LBXBSE LBDBSELC LBXBMN LBDBMNLC"
LABORATORY = {
    "UPHOPM_G": UPHOPM,
    "UPHOPM_H": UPHOPM + " URXCPM URDCPMLC",
    "OPD_G": " ".join(f"URXOP{k} URDOP{k}LC" for k in range(1, 7)),
    "DEET_G": DEET,
    "DEET_H": DEET,
    "PBCD_G": PBCD,
    "PBCD_H": PBCD,
    "COTNAL_G": "LBXCOT LBDCOTLC",
    "COT_H": "LBXCOT LBDCOTLC",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder laid out like CDC's site."""
    root = tmp_path_factory.mktemp("site")
    tables = {f"{name}_{cycle}": table for name, table in QUESTIONS.items() for cycle in "GH"}
    for name, variables in LABORATORY.items():
        urine = variables.startswith("UR")
        last = NA if urine else 1
        results, flags = [0.07, 2.5, NA, 4, 5, 6, last], [1, 0, 0, 0, 0, 0, last]
        if name.startswith("UPHOPM"):
            results[2] = 3
        tables[name] = {v: flags if v.endswith("LC") else results for v in variables.split()}
        if urine:
            tables[name]["WTSC2YR"] = [0 if np.isnan(result) else 12345.67891 for result in results]
        if name.startswith(("DEET", "COTNAL")):
            tables[name]["URXUCR"] = 1
    for name, variables in tables.items():
        year, first = (2011, 900001) if name.endswith("G") else (2013, 910001)
        table = pd.DataFrame({"SEQN": range(first, first + 7), **variables}, dtype=float)
        table = table.drop(index=[1] if name == "PBCD_H" else []).sample(frac=1, random_state=0)
        path = root / f"{year}/DataFiles/{name}.xpt"
        path.parent.mkdir(parents=True, exist_ok=True)
        pyreadstat.write_xport(table, path, file_format_version=5, column_labels={"SEQN": "SP?s"})
        path.write_bytes(path.read_bytes().replace(b"SP?s", "SP’s".encode("cp1252")))
    return root


@pytest.fixture
def folder(site, tmp_path):
    (tmp_path / "files").mkdir()
    for path in site.rglob("*.xpt"):
        shutil.copy(path, tmp_path / "files" / path.name.upper())
    return tmp_path / "files"


def run(folder, source=None, script=pesticides):
    out = folder.parent / "table.csv"
    fetch = ["--download", "--source", source.as_uri()] if source else []
    script["main"]([str(folder), "--out", str(out), *fetch])
    return pd.read_csv(out)


def test_pesticide_table(folder):
    table = run(folder)
    expected = {
        "cerad_trial1": [0, 7, 9, NA, 5],
        "digit_symbol": [40, 41, 42, 43, 44],
        "age": [60, 77, 80, 61, 62],
        "male": [1, 0, 1, 0, 1],
        "race_ethnicity": ["mexican_american", "other_hispanic", "black", "asian", "other"],
        "education": [1, 5, NA, NA, 3],
        "income_poverty_ratio": [0, 5, NA, 1.5, 2],
        "smoking": ["never", "current", "current", "former", NA],
        "drinks_per_year": [0, 0, 3 * 52 * 2, 2 * 12 * 4, NA],
        "urine_creatinine": [111.5] * 5,
        "test_language": ["english", "spanish", "asian", "english", "english"],
        "d24": [0.07, 2.5, 3, 4, 5],
        "deet": [0.07, 2.5, NA, 4, 5],
        "deet_below_lod": [1, 0, NA, 0, 0],
        "survey_weight": [12345.67891] * 5,
    }
    expected = pd.DataFrame({name: values * 2 for name, values in expected.items()})
    pd.testing.assert_frame_equal(table[list(expected)], expected, check_exact=True)
    assert table.seqn.tolist() == [*range(900001, 900006), *range(910001, 910006)]
    assert table.groupby("cycle")[["tcpy", "dmp", "blood_lead"]].count().T.to_dict("list") == {
        "2011-2012": [0, 4, 4],
        "2013-2014": [5, 0, 3],
    }


def reference_columns(name):
    if "SPARSEADD_SHARED_DATA" not in os.environ:
        pytest.skip("SPARSEADD_SHARED_DATA does not name a folder of reference tables")
    return list(pd.read_csv(Path(os.environ["SPARSEADD_SHARED_DATA"], name), nrows=0))


def test_columns_are_those_of_the_reference_table(folder):
    assert list(run(folder)) == reference_columns("nhanes_cognition_pesticides.csv")


def test_download_fetches_what_is_absent(site, folder, tmp_path, capsys):
    expected = run(folder)
    pd.testing.assert_frame_equal(run(tmp_path / "new", site), expected)
    assert capsys.readouterr().out.count("Fetching") == 21
    (folder / "COT_H.XPT").unlink()
    pd.testing.assert_frame_equal(run(folder, site), expected)
    assert capsys.readouterr().out.count("Fetching") == 1


def test_absent_and_wrong_files_end_with_one_line(folder, tmp_path):
    (folder / "CFQ_G.XPT").unlink()
    with pytest.raises(SystemExit, match=r"no CFQ_G\.xpt.*--download"):
        run(folder)
    moved = tmp_path / "moved"
    with pytest.raises(SystemExit, match=r"Could not fetch .*/2011/DataFiles/CFQ_G\.xpt"):
        run(folder, moved)
    (moved / "2011/DataFiles").mkdir(parents=True)
    (moved / "2011/DataFiles/CFQ_G.xpt").write_text("<html>Page not found</html>")
    with pytest.raises(SystemExit, match="not a SAS transport file"):
        run(folder, moved)
    assert not list(folder.glob("CFQ_G*"))
    shutil.copy(folder / "BMX_G.XPT", folder / "cfq_g.xpt")
    with pytest.raises(SystemExit, match="lacks CFDCST1"):
        run(folder)


# Eligibility, death and cause, then months from the interview and from the examination. The last
# four people are ineligible, under 20, of weight zero, and outside the subsample.
FOLLOW_UP = [
    ("10", 171, 170),
    ("11001", 13, 12),
    ("11002", 1, 0),
    ("11010", 101, 100),
    ("11", 51, 50),
    ("3.", ".", "."),
    *[("10", 61, 60)] * 3,
]


@pytest.fixture(scope="module")
def mortality_site(tmp_path_factory):
    root = tmp_path_factory.mktemp("mortality")
    for year, suffix in zip(range(2005, 2016, 2), "DEFGHI", strict=True):
        people = range(100 * year, 100 * year + 9)
        symbols = ["BA", "CD", "CO", "CS", "MO", "PB", "SB", "TL", "TU", "UR"]
        symbols += ["MN", "SN"] if year >= 2011 else []
        urine = {f"URXU{symbol}": [k + 0.5, NA, *[7] * 7] for k, symbol in enumerate(symbols)}
        urine |= {f"URDU{symbol}LC": [symbol == "CD", *[0] * 8] for symbol in symbols}
        demographics = {"RIDAGEYR": [20, 85, 50, 50, 50, 50, 19, 50, 50], "RIAGENDR": [2, *[1] * 8]}
        demographics |= {"RIDRETH1": [1, 2, 3, 4, *[5] * 5], "DMDEDUC2": [9, *[2] * 8]}
        tables = {
            "DEMO": demographics | {"INDFMPIR": 0, "SDMVSTRA": year, "SDMVPSU": 1},
            "SMQ": {"SMQ020": 1, "SMQ040": 3},
            "BMX": {"BMXBMI": 25.5},
            "ALB_CR": {"URXUCR": 111.5},
            "PBCD": {"LBXBPB": 1, "LBXBCD": 2, "LBXTHG": 3, "LBDTHGLC": 1},
            "UM" if year >= 2013 else "UHM": urine | {"WTSA2YR": [*[600] * 7, 0, NA]},
        }
        (root / f"{year}/DataFiles").mkdir(parents=True)
        for name, variables in tables.items():
            table = pd.DataFrame({"SEQN": people, **variables}, dtype=float)[::-1]
            path = root / f"{year}/DataFiles/{name}_{suffix}.xpt"
            pyreadstat.write_xport(table, path, file_format_version=5)
        lines = [
            f"{person:<14}{status:<28}{interview:<3}{examination}\r\n".encode()
            for person, (status, interview, examination) in zip(people, FOLLOW_UP, strict=True)
        ]
        (root / f"NHANES_{year}_{year + 1}_MORT_2019_PUBLIC.dat").write_bytes(b"".join(lines))
    return root


def test_mortality_table(mortality_site, tmp_path, capsys):
    table = run(tmp_path / "files", mortality_site, mortality)
    assert capsys.readouterr().out.count("Fetching") == 42
    expected = {
        "months": [170, 12, 0, 100, 50],
        "died": [0, 1, 1, 1, 1],
        "cause": [NA, "heart", "cancer", "other", "other"],
        "age": [20, 85, 50, 50, 50],
        "sex": ["female", *["male"] * 4],
        "race_ethnicity": ["mexican_american", "other_hispanic", "white", "black", "other"],
        "education": [NA, 2, 2, 2, 2],
        "survey_weight": [100] * 5,
        "urine_cadmium": [1.5, NA, 7, 7, 7],
        "urine_cadmium_below_lod": [1, NA, 0, 0, 0],
        "urine_tungsten": [8.5, NA, 7, 7, 7],
        "urine_tungsten_below_lod": [0, NA, 0, 0, 0],
        "blood_mercury": [3] * 5,
    }
    expected = pd.DataFrame({name: values * 6 for name, values in expected.items()})
    pd.testing.assert_frame_equal(table[list(expected)], expected, check_exact=True)
    assert table.groupby("cycle").urine_tin.count().tolist() == [0, 0, 0, 4, 4, 4]


def test_mortality_columns_are_those_of_the_reference_table(mortality_site, tmp_path):
    expected = reference_columns("nhanes_metals_mortality.csv")
    assert list(run(tmp_path / "files", mortality_site, mortality)) == expected


def test_a_mortality_file_that_is_cut_short_is_refused(mortality_site, tmp_path):
    name = "NHANES_2005_2006_MORT_2019_PUBLIC.dat"
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / name).write_bytes((mortality_site / name).read_bytes()[:200])
    with pytest.raises(SystemExit, match="lacks some respondents"):
        run(tmp_path / "files", mortality_site, mortality)


def test_metals_extract_repairs_the_package(tmp_path):
    zero = 5.397605346934028e-79
    answers = dict.fromkeys([*metals["SCREENER"].values(), *metals["DIAGNOSES"]], 1)
    answers |= dict.fromkeys([*metals["METALS"].values(), "BMXBMI"], 20.5)
    answers |= {
        "DPQ090": [2, NA, 1],
        "RIDAGEYR": [20, 80, 19],
        "RIAGENDR": "Male",
        "RIDRETH3": "Non-Hispanic Asian",
        "DMDEDUC2": ["Don't Know", "Less than 9th grade", NA],
        "INDFMPIR": [zero, 5, 1],
        "DIQ010": ["Borderline", "1", "0"],
        "SMQ020": [0, 1, 0],
        "SMQ040": [NA, "Not at all", NA],
        **dict.fromkeys(["BPXSY1", "BPXSY2", "BPXSY3"], 120),
        **{"BPXDI1": zero, "BPXDI2": [70, zero, 1], "BPXDI3": [80, NA, 1]},
    }
    survey = pd.DataFrame(answers).add_prefix("Long")
    about = pd.DataFrame({"Variable": list(answers)}, index=survey.columns)
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as archive:
        for part, table in [("data", survey), ("metadata", about)]:
            archive.writestr(metals["MEMBER"].format(part), table.to_csv(sep="\t"))
    survey = metals["read_package"](tmp_path / "a.whl")
    table = metals["extract"](survey)
    expected = {
        "income_poverty_ratio": [0, 5],
        "diastolic": [75, NA],
        "education": [NA, 1],
        "diabetes": [0, 1],
        "conditions": [5, 6],
        "depressed": [1, NA],
        "smoking": ["never", "former"],
    }
    pd.testing.assert_frame_equal(
        table[list(expected)], pd.DataFrame(expected), check_dtype=False, check_exact=True
    )
    assert list(table) == list(sa.datasets.load("nhanes_metals"))
    with pytest.raises(ValueError, match="DPQ010 has the unexpected"):
        metals["extract"](survey.assign(DPQ010=9))


def test_bundled_metals_extract_is_as_documented():
    table = sa.datasets.load("nhanes_metals")
    assert (len(table), len(table.dropna())) == (4659, 3893)
    numbers = table.select_dtypes("number")
    assert not ((numbers > 0) & (numbers < 0.01)).to_numpy().any()
