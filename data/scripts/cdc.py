"""What the scripts that build tables from CDC's public NHANES files have in common."""

import argparse
import re
import sys
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

import pandas as pd

import sparseadd as sa

SURVEY = "https://wwwn.cdc.gov/Nchs/Data/Nhanes/Public"
LINKAGE = "https://ftp.cdc.gov/pub/Health_Statistics/NCHS/datalinkage/linked_mortality"
# How each kind of file begins, which tells it from an error page.
KINDS = {".xpt": ("SAS transport", rb"HEADER RECORD"), ".dat": ("linked mortality", rb"\d+ +[123]")}


@dataclass(frozen=True)
class Archive:
    """A folder of CDC's files. With `download`, those it lacks come from CDC or from `source`."""

    folder: Path
    download: bool = False
    source: str | None = None

    def file(self, name: str, site: str, under: str = "") -> Path:
        """A file, in whatever letter case it was saved."""
        for path in self.folder.glob("*"):
            if path.name.upper() == name.upper():
                return path
        if not self.download:
            raise ValueError(f"{self.folder} has no {name}. Add it, or pass --download.")
        fetch(f"{(self.source or site).rstrip('/')}/{under}{name}", self.folder / name)
        return self.folder / name

    def cycle(self, year: int, tables: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        """Some variables of some tables of one cycle, with a row for each respondent."""
        parts = []
        for table, variables in tables.items():
            path = self.file(f"{table}.xpt", SURVEY, f"{year}/DataFiles/")
            # Only the variables' descriptions are text, and they need not be UTF-8.
            found = sa.read_table(path, encoding="latin1").rename(columns=str.upper)
            if absent := [code for code in ["SEQN", *variables] if code not in found]:
                raise ValueError(f"{path} lacks {', '.join(absent)}.")
            parts.append(found.set_index("SEQN")[list(variables)])
        return pd.concat(parts, axis=1).assign(cycle=f"{year}-{year + 1}")


def fetch(address: str, target: Path) -> None:
    """Fetch one file. Nothing else, and no part of one, is left under its name."""
    print(f"Fetching {address}")
    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise ValueError(f"Could not fetch {address}: {error}") from None
    kind, beginning = KINDS[target.suffix]
    if not re.match(beginning, content):
        raise ValueError(f"{address} is not a {kind} file. It may have moved.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_suffix(".part")
    draft.write_bytes(content)
    draft.replace(target)


def flag(code: str) -> str:
    """The variable that says whether a result is below the limit: URD24DLC for URX24D."""
    return f"{code[:2]}D{code[3:]}LC"


def flagged(*codes: str) -> list[str]:
    """Some results and their flags."""
    return [*codes, *map(flag, codes)]


def below_limit(survey: pd.DataFrame, code: str) -> pd.Series:
    return survey[flag(code)].where(survey[code].notna())


def background(survey: pd.DataFrame) -> dict[str, pd.Series]:
    """Education, income and smoking, with refused and don't-know answers as missing."""
    smoking = survey["SMQ040"].map({1: "current", 2: "current", 3: "former"})
    return {
        "education": survey["DMDEDUC2"].where(survey["DMDEDUC2"] <= 5),
        "income_poverty_ratio": survey["INDFMPIR"],
        "smoking": smoking.astype(object).mask(survey["SMQ020"] == 2, "never"),
    }


def run(build: Callable[[Archive], pd.DataFrame], name: str, arguments: list[str] | None) -> None:
    """The command line of a script that builds the table `name`."""
    parser = argparse.ArgumentParser(description=f"Make {name} from CDC's public files.")
    parser.add_argument("folder", type=Path, help="where CDC's files are kept")
    parser.add_argument("--download", action="store_true", help="fetch the files it lacks")
    parser.add_argument("--source", help="a mirror to fetch from, in place of CDC's sites")
    parser.add_argument("--out", type=Path, default=Path(name))
    options = parser.parse_args(arguments)
    try:
        table = build(Archive(options.folder, options.download, options.source))
        table = table.sort_index().rename_axis("seqn").reset_index()
        table.to_csv(options.out, index=False, float_format="%.10g", lineterminator="\n")
    except (ValueError, OSError, ImportError) as error:
        sys.exit(str(error))
    print(f"Wrote {len(table)} rows to {options.out}")
