"""Text that stands for a date or an amount, and so must not pass for category labels.

Each function takes the number of rows with each spelling, indexed by the folded spelling.
"""

import pandas as pd

_NUMBER = r"[-−($€£ ]*\d[\d.,' ]*[-%)$€£ ]*"
_FAILED_FORMULA = r"#(div/0!|value!|ref!|name\?|num!|formula .*)"
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DAY_OR_YEAR = r"([-/., ]*\d{1,4}(st|nd|rd|th| of)*[-/., ]*)"
_TIME = r"([ t:]\d{1,2}:\d\d.*)?"
_FULL_DATE = r"(\d{1,4}[-/]\d{1,2}[-/]\d{1,4}|\d{1,2}\.\d{1,2}\.\d{4})([ t].*)?"
_OTHER_DATE = "|".join(
    [
        r"(19|20)\d\d[-/m](0?[1-9]|1[0-2])|(0?[1-9]|1[0-2])[-/](19|20)\d\d",
        rf"([a-z]+,? )?{_DAY_OR_YEAR}?{_MONTH}{_DAY_OR_YEAR}{{1,2}}{_TIME}",
        _DAY_OR_YEAR + _MONTH,
    ]
)
# 2011-12 is a survey cycle or a school year, unless the rest of its column holds months.
_CYCLES = [f"{2000 + year}{dash}{year + 1:02}" for year in range(12) for dash in "-/"]
_BAND_OR_RANK = r"# ?(-|–|to) ?<? ?#|#(st|nd|rd|th)\b"
# Up to so many amounts, each in several rows, are the arms of a trial or the visits of a study.
_MOST_ARMS = 10


def are_dates(counts: pd.Series) -> bool:
    """Whether the column holds dates. A lone MAR01 among the codes of sites is not one."""
    spellings = counts.index.astype("string")
    dates = spellings.str.fullmatch(_OTHER_DATE) & ~spellings.isin(_CYCLES)
    return bool(spellings.str.fullmatch(_FULL_DATE).any() or 2 * dates.sum() > len(spellings))


def are_amounts(counts: pd.Series) -> bool:
    """Whether there are numbers, such as "12%" or "$1,200", or measurements, such as "60 kg"."""
    spellings = counts.index.astype("string").str.replace(",", ".")
    if pd.to_numeric(spellings.to_series(), errors="coerce").notna().any():
        return True
    if spellings.str.fullmatch(f"{_NUMBER}|{_FAILED_FORMULA}").any():
        return True
    # Measurements differ in their numbers alone, whatever the unit or the language.
    forms = spellings.str.replace(r"(^[-−+~])?\d+(\.\d+)?", "#", regex=True)
    measured = forms.str.startswith("#") & ~forms.str.match(_BAND_OR_RANK)
    alike = counts[measured].groupby(forms[measured]).agg(["size", "mean"])
    unrepeated = (alike["size"] > 1) & (alike["mean"] < 2)
    return bool((unrepeated | (alike["size"] > _MOST_ARMS)).any())
