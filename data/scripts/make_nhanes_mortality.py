"""Make the table of metals and deaths in NHANES 2005-2016, followed to the end of 2019.

    python data/scripts/make_nhanes_mortality.py nhanes/ --download

CDC's SAS transport files and linked mortality files are read from the folder. With --download,
those it lacks are fetched first. Needs the extra `report`.
"""

import cdc
import pandas as pd

CYCLES = {2005: "D", 2007: "E", 2009: "F", 2011: "G", 2013: "H", 2015: "I"}
URINE = {
    "barium": "URXUBA",
    "cadmium": "URXUCD",
    "cobalt": "URXUCO",
    "cesium": "URXUCS",
    "molybdenum": "URXUMO",
    "lead": "URXUPB",
    "antimony": "URXUSB",
    "thallium": "URXUTL",
    "tungsten": "URXUTU",
    "uranium": "URXUUR",
}
FROM_2011 = {"manganese": "URXUMN", "tin": "URXUSN"}
RACE = {1: "mexican_american", 2: "other_hispanic", 3: "white", 4: "black", 5: "other"}
EVERY_CYCLE = {
    "DEMO": ["RIDAGEYR", "RIAGENDR", "RIDRETH1", "DMDEDUC2", "INDFMPIR", "SDMVSTRA", "SDMVPSU"],
    "SMQ": ["SMQ020", "SMQ040"],
    "BMX": ["BMXBMI"],
    "ALB_CR": ["URXUCR"],
    "PBCD": ["LBXBPB", "LBXBCD", *cdc.flagged("LBXTHG")],
}
# Where each variable stands in a line of a linked mortality file, as a slice.
LAYOUT = {
    "SEQN": (0, 6),
    "ELIGSTAT": (14, 15),
    "MORTSTAT": (15, 16),
    "UCOD_LEADING": (16, 19),
    "PERMTH_EXM": (45, 48),
}


def read_cycle(archive: cdc.Archive, year: int) -> pd.DataFrame:
    metals = URINE | FROM_2011 if year >= 2011 else URINE
    laboratory = {"UM" if year >= 2013 else "UHM": ["WTSA2YR", *cdc.flagged(*metals.values())]}
    tables = {f"{name}_{CYCLES[year]}": codes for name, codes in (EVERY_CYCLE | laboratory).items()}
    survey = archive.cycle(year, tables)
    path = archive.file(f"NHANES_{year}_{year + 1}_MORT_2019_PUBLIC.dat", cdc.LINKAGE)
    deaths = pd.read_fwf(path, colspecs=list(LAYOUT.values()), names=list(LAYOUT), na_values=".")
    # The file lists every respondent, so one that is cut short cannot pass for fewer deaths.
    if not survey.index.isin(deaths["SEQN"]).all():
        raise ValueError(f"{path} lacks some respondents. It is cut short, or of another cycle.")
    return survey.join(deaths.set_index("SEQN"))


def build(archive: cdc.Archive) -> pd.DataFrame:
    """Adults in the subsample for urinary metals who are eligible for follow-up."""
    survey = pd.concat([read_cycle(archive, year) for year in CYCLES])
    survey = survey.query("RIDAGEYR >= 20 and WTSA2YR > 0 and ELIGSTAT == 1")
    cause = survey["UCOD_LEADING"].map({1: "heart", 2: "cancer"}).astype(object).fillna("other")
    columns = {
        "cycle": survey["cycle"],
        "months": survey["PERMTH_EXM"],
        "died": survey["MORTSTAT"],
        "cause": cause.where(survey["MORTSTAT"] == 1),
        "age": survey["RIDAGEYR"],
        "sex": survey["RIAGENDR"].map({1: "male", 2: "female"}),
        "race_ethnicity": survey["RIDRETH1"].map(RACE),
        **cdc.background(survey),
        "bmi": survey["BMXBMI"],
        "urine_creatinine": survey["URXUCR"],
        "survey_weight": survey["WTSA2YR"] / len(CYCLES),
        "survey_stratum": survey["SDMVSTRA"],
        "survey_psu": survey["SDMVPSU"],
    }
    for metal, code in (URINE | FROM_2011).items():
        columns[f"urine_{metal}"] = survey[code]
        columns[f"urine_{metal}_below_lod"] = cdc.below_limit(survey, code)
    columns["blood_lead"] = survey["LBXBPB"]
    columns["blood_cadmium"] = survey["LBXBCD"]
    columns["blood_mercury"] = survey["LBXTHG"]
    columns["blood_mercury_below_lod"] = cdc.below_limit(survey, "LBXTHG")
    return pd.DataFrame(columns)


def main(arguments: list[str] | None = None) -> None:
    cdc.run(build, "nhanes_metals_mortality.csv", arguments)


if __name__ == "__main__":
    main()
