"""The report's settings: the same in a YAML file, on the command line and in papermill."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from sparseadd.model.additive import MEMORY_LIMIT
from sparseadd.model.options import Options
from sparseadd.model.survey import Survey
from sparseadd.support.arguments import as_names, check_choice
from sparseadd.support.messages import listed

Settings = dict[str, Any]
_TRUTH = {"true": True, "yes": True, "all": True, "false": False, "no": False, "none": False}


def _text(value: Any) -> str:
    """one value, in quotes if it is a word such as yes or no"""
    (value,) = value if isinstance(value, list) else [value]
    if isinstance(value, bool | list | dict | None):
        raise ValueError
    return str(value)


def _names(value: Any) -> list[str]:
    """a list of names, in quotes if they hold a colon or are words such as yes or no"""
    return [_text(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _values(value: Any) -> list[str]:
    """a list of values"""
    return [part.strip() for item in _names(value) for part in item.split(",")]


def _count(value: Any) -> int:
    """one whole number"""
    return int(_text(value))


def _counts(value: Any) -> list[int]:
    """a list of whole numbers"""
    return [int(item) for item in _values(value) if item]


def _number(value: Any) -> float:
    """one number, with a decimal point"""
    return float(_text(value))


def _truth(value: Any) -> bool:
    """true or false"""
    return value if isinstance(value, bool) else _TRUTH[_text(value).lower()]


def _pairs(value: Any) -> bool | list[list[str]]:
    """all, or pairs such as lead:zinc"""
    items = as_names(value)
    if len(items) == 1 and str(items[0]).lower() in _TRUTH:
        return _TRUTH[str(items[0]).lower()]
    pairs = []
    for item in items:
        pairs += [p.split(":") for p in _values(item)] if isinstance(item, str) else [_names(item)]
    if isinstance(value, dict) or any(len(pair) != 2 for pair in pairs):
        raise ValueError
    return pairs


def _mapping(value: Any) -> dict[str, str]:
    """pairs of a name and a value, written name=value on the command line"""
    if isinstance(value, dict):
        return {_text(name): _text(item) for name, item in value.items()}
    pairs = [item.split("=", 1) for item in _names(value)]
    return {name.strip(): item.strip() for name, item in pairs}


def _survey(value: Any) -> dict[str, str]:
    """the columns of weights, strata, clusters and subset, as in weights=w,clusters=psu"""
    value = vars(value) if isinstance(value, Survey) else value
    if isinstance(value, dict):
        value = {part: name for part, name in value.items() if name is not None}
    parts = _mapping(value if isinstance(value, dict) else _values(value))
    if not parts.keys() <= vars(Survey()).keys():
        raise ValueError
    return parts


def _limits(value: Any) -> bool | str | dict[str, Any]:
    """the suffix of the flags, false, or each exposure's flags or limit, as in lead=0.05"""

    def one(text: Any) -> bool | float | str:
        if text is False or _text(text).lower() == "false":
            return False
        return float(text) if re.fullmatch(r"\d*\.?\d+(e[-+]?\d+)?", str(text)) else str(text)

    if isinstance(value, dict):
        return {_text(name): one(item) for name, item in value.items()}
    if value is not False and "=" in _names(value)[0]:
        return {name: one(item) for name, item in _mapping(value).items()}
    return value is not False and _text(value).lower() != "false" and _text(value)


def _variants(value: Any) -> dict[str, Settings]:
    """a name for each variant and the settings that it changes, as in 'Women: {subset: sex=F}'"""
    if not isinstance(value, dict):
        value = yaml.load("\n".join(_names(value)), _Loader)
    if not isinstance(value, dict) or not all(isinstance(v, dict) for v in value.values()):
        raise ValueError
    return {_text(name): changes for name, changes in value.items()}


class Option(NamedTuple):
    read: Callable[[Any], Any]  # whose docstring tells the user what it takes
    help: str
    default: Any = None


GENERAL = {
    "data": Option(_text, "the data file, or the name of a bundled table"),
    "out": Option(_text, "the folder to write to (default: report)"),
    "title": Option(_text, "the report's title"),
    "exclude": Option(_names, "columns that patterns should not match"),
    "labels": Option(_mapping, "a column's name in the report, as in 'lead=Blood lead'"),
    "units": Option(_mapping, "a column's unit, as in lead=ug/dL"),
    "per": Option(_text, "effects per iqr (interquartile range) or per doubling", "iqr"),
    "horizon": Option(_number, "for cox, the time of the risks (default: the median follow-up)"),
    "sensitivity": Option(_variants, "a variant to compare, as in 'Paper: {prior: paper}'"),
}
DERIVED = {
    "subset": Option(_names, "a condition on the rows, such as 'age >= 60' or 'site = north|east'"),
    "log": Option(_names, "outcomes, covariates or an offset to take the logarithm of"),
    "reference": Option(_mapping, "a column's reference category, as in smoking=never"),
}
# How to read and explain the options of the model. Their names and defaults are the library's.
_MODEL = {
    "covariates": Option(_names, "columns to adjust for: numbers linearly, text as categories"),
    "categorical": Option(_names, "covariates or exposures whose numbers are codes"),
    "smooth_covariates": Option(_names, "covariates with a curved effect"),
    "keep": Option(_names, "exposures of prior interest, exempt from sparsity"),
    "interactions": Option(_pairs, "all, or pairs such as lead:zinc"),
    "family": Option(_text, "gaussian, binomial, negative_binomial or cox"),
    "event": Option(_text, "the level of a binary outcome that is the event"),
    "offset": Option(_text, "a column added to the link, such as log person-time"),
    "group": Option(_text, "a column of identifiers, each with a random intercept"),
    "flip": Option(_names, "those of several outcomes to reverse in the overall score"),
    "missing": Option(_text, "raise, drop to leave out incomplete rows, or impute"),
    "prior": Option(_text, "smooth or paper"),
    "transform": Option(_text, "robust, rank, minmax or unit (default: the prior's own)"),
    "errors": Option(_text, "robust or gaussian (default: the prior's own)"),
    "below_limit": Option(_limits, "the suffix of detection flags, or lead=FLAGS, or lead=0.05"),
    "filled": Option(_text, "what flagged values hold: limit/sqrt2, limit/2, limit or blank"),
    "by": Option(_text, "a categorical column that modifies the effects"),
    "survey": Option(_survey, "a survey design, as in weights=w,strata=stratum,clusters=psu"),
    "time": Option(_text, "for cox, the time at which follow-up ended"),
    "entry": Option(_text, "for cox, the time at which follow-up began"),
    "strata": Option(_text, "matched sets, or for cox the strata of the baseline hazard"),
    "residuals": Option(_text, "correlated, or independent, across several outcomes"),
}
MODEL = {
    "outcome": Option(_names, "one outcome, or several Gaussian ones"),
    "exposures": Option(_names, "the columns to select among"),
} | {
    name: _MODEL.get(name, Option(_text, ""))._replace(default=None if value == () else value)
    for name, value in Options().options().items()
}
SAMPLING = {
    "seed": Option(_count, "the seed of the random numbers", 0),
    "chains": Option(_count, "the number of chains", 4),
    "draws": Option(_count, "draws kept from each chain", 1000),
    "warmup": Option(_count, "sweeps to discard"),
    "thin": Option(_count, "sweeps for each draw kept (default: as convergence needs)"),
    "memory_limit": Option(_number, "refuse a model that needs more gigabytes", MEMORY_LIMIT),
    "progress": Option(_truth, "whether a long fit shows a bar (default: on a terminal)"),
}
READING = {
    "sheet": Option(_text, "the sheet of a workbook"),
    "header": Option(_count, "the row of column names, counting from 1"),
    "skip": Option(_counts, "rows to leave out, such as units or totals"),
    "sep": Option(_text, "the separator of a text file"),
    "decimal": Option(_text, "the decimal mark"),
    "na_values": Option(_values, "the cells that mean missing, besides empty ones"),
    "text": Option(_values, "columns to keep as typed"),
    "value_labels": Option(_truth, "whether Stata and SPSS codes become their labels", True),
    "encoding": Option(_text, "the encoding (default: UTF-8, UTF-16 or cp1252, as found)"),
}
OPTIONS = GENERAL | DERIVED | MODEL | SAMPLING | READING


def checked(given: Mapping[str, Any]) -> Settings:
    """Every setting, as its own type or at its default."""
    settings = {name: option.default for name, option in OPTIONS.items()} | _read(given)
    if absent := [name for name in ("data", "outcome", "exposures") if not settings[name]]:
        raise ValueError(f"Name the {' and the '.join(absent)}.")
    check_choice("per", settings["per"], ["iqr", "doubling"])
    if (horizon := settings["horizon"]) is not None and not (horizon > 0 and settings["time"]):
        raise ValueError('horizon must be a positive time, and needs family="cox".')
    if variants := settings["sensitivity"]:
        settings["sensitivity"] = {name: _changes(name, variants[name]) for name in variants}
    return settings


def _read(given: Mapping[str, Any]) -> Settings:
    check_names(given)
    settings = {}
    for name, value in given.items():
        option = OPTIONS[name]
        # An empty na_values or skip says that there is none to look for, which is not the default.
        empty = value is None or (value in ([], {}) and name not in ("na_values", "skip"))
        try:
            settings[name] = option.default if empty else option.read(value)
        except (ValueError, KeyError, yaml.YAMLError):
            shown = value[0] if isinstance(value, list) and len(value) == 1 else value
            raise ValueError(f"{name} takes {option.read.__doc__}, not {shown!r}.") from None
    return settings


def _changes(variant: str, given: Mapping[str, Any]) -> Settings:
    changes = _read(given)
    if fixed := [name for name in changes if name in GENERAL | READING and name != "exclude"]:
        raise ValueError(f"The variant {variant!r} cannot change {listed(fixed)}.")
    return changes


def check_names(names: Iterable[str]) -> None:
    """Refuse a misspelt setting."""
    for name in names:
        if name not in OPTIONS:
            nearest = difflib.get_close_matches(str(name).lower(), OPTIONS, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else "See sparseadd report --help."
            raise ValueError(f"There is no setting {name!r}. {hint}")


def from_notebook(variables: Mapping[str, Any]) -> Settings:
    """The settings among a notebook's variables."""
    # papermill only warns of a misspelt name, so look for one in the cell that it injected.
    for cell in variables["In"]:
        if cell.startswith("# Parameters\n"):
            check_names(re.findall(r"^(?!PAPERMILL_)(\S+) = ", cell, re.MULTILINE))
    return checked({name: variables[name] for name in OPTIONS})


class _Loader(yaml.BaseLoader):
    """Keeps names such as no, 010 and 1.10 as typed, and refuses a setting given twice."""

    def construct_scalar(self, node: Any) -> Any:
        empty = node.style is None and node.value in ("", "~", "null", "Null", "NULL")
        return None if empty else super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        names = [name.value for name, _ in node.value]
        if twice := [name for name in names if names.count(name) > 1]:
            raise yaml.YAMLError(f"{twice[0]!r} is given twice.")
        return super().construct_mapping(node, deep)


def read(path: str) -> Settings:
    """The settings in a YAML file, unchecked."""
    with Path(path).expanduser().open("rb") as stream:
        try:
            given = yaml.load(stream, _Loader)
        except yaml.YAMLError as error:
            raise ValueError(f"Cannot read {path!r} as YAML in UTF-8: {error}") from None
    if not isinstance(given, dict):
        raise ValueError(f"{path!r} should hold settings, one a line, such as 'outcome: memory'.")
    return given


def to_yaml(settings: Settings) -> str:
    """The settings that decide the results, without the folders above the working one."""
    kept = {k: v for k, v in settings.items() if v is not None and k not in ("out", "progress")}
    if (path := Path(kept.get("data", "")).expanduser()).is_absolute():
        here = Path.cwd()
        inside = path.is_relative_to(here) and here != here.parent
        kept["data"] = path.relative_to(here).as_posix() if inside else path.name
    return yaml.safe_dump(kept, sort_keys=False, allow_unicode=True)
