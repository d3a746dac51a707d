"""Make the table of pesticide markers and cognitive scores in NHANES 2011-2014.

    python data/scripts/make_nhanes_pesticides.py nhanes/ --download

CDC's SAS transport files are read from the folder. With --download, those it lacks are fetched
first. Needs the extra `report`.
"""

import cdc
import pandas as pd

SCORES = {
    "cerad_trial1": "CFDCST1",
    "cerad_trial2": "CFDCST2",
    "cerad_trial3": "CFDCST3",
    "cerad_delayed": "CFDCSR",
    "animal_fluency": "CFDAST",
    "digit_symbol": "CFDDS",
}
URINE = {
    "d24": "URX24D",
    "pba3": "URXOPM",
    "fpba4": "URX4FP",
    "trans_dcca": "URXTCC",
    "pnp": "URXPAR",
    "impy": "URXOXY",
    "tcpy": "URXCPM",
    "deet": "URXDEE",
    "deet_acid": "URXDEA",
    "deet_dhmb": "URXDHD",
    "dmp": "URXOP1",
    "dep": "URXOP2",
    "dmtp": "URXOP3",
    "detp": "URXOP4",
    "dmdtp": "URXOP5",
    "dedtp": "URXOP6",
}
EXPOSURES = URINE | {
    "blood_lead": "LBXBPB",
    "blood_cadmium": "LBXBCD",
    "blood_mercury": "LBXTHG",
    "blood_selenium": "LBXBSE",
    "blood_manganese": "LBXBMN",
    "cotinine": "LBXCOT",
}
RACE = {1: "mexican_american", 2: "other_hispanic", 3: "white", 4: "black", 6: "asian", 7: "other"}
PESTICIDES = cdc.flagged("URX24D", "URXOPM", "URX4FP", "URXTCC", "URXPAR", "URXOXY")
BOTH_CYCLES = {
    "CFQ": [*SCORES.values(), "CFALANG"],
    "DEMO": ["RIDAGEYR", "RIAGENDR", "RIDRETH3", "DMDEDUC2", "INDFMPIR", "SDMVSTRA", "SDMVPSU"],
    "SMQ": ["SMQ020", "SMQ040"],
    "ALQ": ["ALQ110", "ALQ120Q", "ALQ120U", "ALQ130"],
    "BMX": ["BMXBMI"],
    "ALB_CR": ["URXUCR"],
    "DEET": ["WTSC2YR", *cdc.flagged("URXDEE", "URXDEA", "URXDHD")],
    "PBCD": cdc.flagged("LBXBPB", "LBXBCD", "LBXTHG", "LBXBSE", "LBXBMN"),
}
# The variables to take from each table, by the first year of its cycle.
TABLES = {
    2011: {f"{table}_G": variables for table, variables in BOTH_CYCLES.items()}
    | {
        "UPHOPM_G": ["WTSC2YR", *PESTICIDES],
        "OPD_G": ["WTSC2YR", *cdc.flagged(*(f"URXOP{k}" for k in range(1, 7)))],
        "COTNAL_G": cdc.flagged("LBXCOT"),
    },
    2013: {f"{table}_H": variables for table, variables in BOTH_CYCLES.items()}
    | {
        "UPHOPM_H": ["WTSC2YR", *PESTICIDES, *cdc.flagged("URXCPM")],
        "COT_H": cdc.flagged("LBXCOT"),
    },
}


def read_cycle(archive: cdc.Archive, year: int) -> pd.DataFrame:
    survey = archive.cycle(year, TABLES[year])
    # A laboratory table has weight 0 for someone it has no result for, whom another may have.
    weight = survey[["WTSC2YR"]].max(axis=1)
    return survey.drop(columns="WTSC2YR").assign(WTSC2YR=weight)


def drinks_per_year(survey: pd.DataFrame) -> pd.Series:
    """Drinking days in the past year times drinks on such a day."""
    answers = survey[["ALQ120Q", "ALQ130"]]
    answers = answers.mask(answers.isin([777, 999]))  # Refused, and don't know.
    days = answers["ALQ120Q"] * survey["ALQ120U"].map({1: 52, 2: 12, 3: 1})
    # Those with no drinking day, or under 12 drinks in their life, were asked no further.
    return (days * answers["ALQ130"]).mask((survey["ALQ120Q"] == 0) | (survey["ALQ110"] == 2), 0)


def build(archive: cdc.Archive) -> pd.DataFrame:
    """Everyone with at least one cognitive score and one urinary pesticide marker."""
    survey = pd.concat([read_cycle(archive, year) for year in TABLES])
    table = pd.DataFrame(
        {
            "cycle": survey["cycle"],
            **{name: survey[code] for name, code in SCORES.items()},
            "age": survey["RIDAGEYR"],
            "male": survey["RIAGENDR"].map({1: 1, 2: 0}),
            "race_ethnicity": survey["RIDRETH3"].map(RACE),
            **cdc.background(survey),
            "drinks_per_year": drinks_per_year(survey),
            "bmi": survey["BMXBMI"],
            "urine_creatinine": survey["URXUCR"],
            "test_language": survey["CFALANG"].map({1: "english", 2: "spanish", 3: "asian"}),
            **{name: survey[code] for name, code in EXPOSURES.items()},
            **{
                f"{name}_below_lod": cdc.below_limit(survey, code)
                for name, code in EXPOSURES.items()
            },
            "survey_weight": survey["WTSC2YR"],
            "survey_stratum": survey["SDMVSTRA"],
            "survey_psu": survey["SDMVPSU"],
        }
    )
    kept = table[list(SCORES)].notna().any(axis=1) & table[list(URINE)].notna().any(axis=1)
    return table[kept]


def main(arguments: list[str] | None = None) -> None:
    cdc.run(build, "nhanes_cognition_pesticides.csv", arguments)


if __name__ == "__main__":
    main()
