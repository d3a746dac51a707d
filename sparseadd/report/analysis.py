"""From the settings to a model of the user's table."""

import fnmatch
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sparseadd import datasets
from sparseadd.columns.names import fold, match
from sparseadd.columns.values import column_of
from sparseadd.files.reading import read_table
from sparseadd.model.additive import SparseAdditive
from sparseadd.report import derived, folder, options, privacy
from sparseadd.report.labels import Labels
from sparseadd.report.options import Settings
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.support.arguments import as_names
from sparseadd.support.messages import listed
from sparseadd.terms.learning import levels_of

# The settings that name columns of the model, in the order in which patterns claim them.
_SINGLE_ROLES = ("group", "offset", "time", "entry", "strata", "by")
_ROLES = ("outcome", "smooth_covariates", "covariates")
_VARIANT_CHAINS = 2


class Analysis(NamedTuple):
    settings: Settings  # with patterns spelled out
    source: pd.DataFrame  # as it was read
    table: pd.DataFrame  # its rows in the subset, with logarithms and reference categories
    weights: pd.Series | None  # of those rows, under a survey design
    model: SparseAdditive
    screen: privacy.Screen
    label: Labels
    doubts: list[str]  # warnings about the model's columns
    variants: dict[str, "Analysis"]

    def fit(self) -> tuple[SparseAdditiveFit, list[str]]:
        """The fit, and the warnings that its reader must see."""
        with recorded() as caught:
            fit = self.model.fit(**{name: self.settings[name] for name in options.SAMPLING})
        return fit, [self.screen.scrub(message) for message in caught]

    def adjusted(self) -> str:
        """The covariates, and how each kind enters."""
        spec = self.model.specification
        kinds = {"smooth": spec.smooth, "linear": spec.numeric, "categorical": spec.factors}
        parts = [f"{self.label.all(names)} ({how})" for how, names in kinds.items() if names]
        return "; ".join(parts) or "no covariates"

    def preview(self) -> Iterator[str]:
        """How the file and its columns were understood."""
        if encoding := self.source.attrs.get("encoding"):
            yield f"Encoding: {encoding}"
        yield f"Exposures: {listed(self.settings['exposures'], 60)}"
        yield f"Adjusting for {self.adjusted()}"


@contextmanager
def recorded() -> Iterator[list[str]]:
    """Collect the library's warnings, for the page to show."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield messages
    ours = [str(warning.message) for warning in caught if issubclass(warning.category, UserWarning)]
    messages.extend(dict.fromkeys(ours))


def prepare(settings: Settings, source: pd.DataFrame | None = None) -> Analysis:
    """Check the folder, read the data and check the model and its variants, which is quick."""
    if settings["out"] is not None:
        folder.check(Path(settings["out"]).expanduser())
    with recorded() as caught:
        source = _read(settings, source).reset_index(drop=True)
    main = _specify(settings, source)
    names = map(main.label.source, main.model.data.columns)
    used = tuple(f"Column {match(name, list(source.columns))!r} " for name in names)
    main.doubts.extend(message for message in caught if message.startswith(used))
    if main.model.dropped > len(main.model.data):
        main.doubts.append(
            "Most rows were dropped for missing values, so the rest may be untypical."
        )
    if settings["horizon"] and settings["horizon"] > main.model.data[settings["time"]].max():
        raise ValueError(f"The horizon lies beyond the longest time in {settings['time']!r}.")
    for name, changes in (settings["sensitivity"] or {}).items():
        changed = settings | {"chains": min(settings["chains"], _VARIANT_CHAINS)} | changes
        if changes.get("subset"):
            changed["subset"] = [*as_names(settings["subset"]), *changes["subset"]]
        if "exposures" not in changes:
            # Or else a pattern would claim a covariate that the variant leaves out.
            changed["exposures"] = main.settings["exposures"]
        try:
            main.variants[name] = _specify(changed, source, main=False)
        except ValueError as error:
            raise ValueError(f"In the variant {name!r}: {error}") from None
    return main


def _read(settings: Settings, source: pd.DataFrame | None) -> pd.DataFrame:
    reading = {name: settings[name] for name in options.READING}
    if source is None and (Path(settings["data"]).is_file() or not settings["data"].isidentifier()):
        return read_table(settings["data"], **reading)
    if given := [name for name in reading if reading[name] != options.READING[name].default]:
        raise ValueError(f"{listed(given)} does not apply to a bundled table or a data frame.")
    return datasets.load(settings["data"]) if source is None else source


def _specify(settings: Settings, source: pd.DataFrame, main: bool = True) -> Analysis:
    """The model of some settings. A variant passes over those for columns that it does not use."""
    settings = _spelled_out(settings, list(source.columns))
    table, arguments = source.copy(deep=False), {name: settings[name] for name in options.MODEL}
    inside, weights = derived.meeting(source, as_names(settings["subset"])), None
    if settings["survey"]:
        arguments["survey"], weights = derived.surveyed(source, settings["survey"], inside)
        inside = weights > 0
    if settings["subset"]:
        _drop_constants(arguments, source[inside])
    logged = {}
    for name in settings["log"]:
        # A name of its own, so that the saved fit never takes raw values for logarithms.
        if _rename(arguments, name, new := f"log({name})"):
            logged[new] = name
            table[new] = derived.logarithm(source, name, inside)
        elif main and fold(name) not in map(fold, settings["covariates"]):
            raise ValueError(
                f"log is for a continuous outcome, a numeric covariate or an offset, and {name!r} "
                "is none of these. Exposures need none: the model deals with their skew."
            )
    for name, level in (settings["reference"] or {}).items():
        table[match(name, list(table.columns))] = derived.with_reference(table, name, level)

    def modelled(table: pd.DataFrame) -> SparseAdditive:
        # A survey's design needs the rows outside the subset too.
        return SparseAdditive(table[inside] if weights is None else table, **arguments)

    with recorded() as doubts:
        model = modelled(table)
        screen = privacy.Screen.learn(model)
        if screen.group and screen.aliases:
            table = privacy.with_common_references(table, model, screen)
            model = modelled(table)
    model.check_memory(settings["chains"] * settings["draws"], settings["memory_limit"])
    if main:
        _check_references(settings, model)
    label = Labels.learn(source, settings["labels"] or {}, settings["units"] or {}, logged)
    return Analysis(settings, source, table[inside], weights, model, screen, label, doubts, {})


def _drop_constants(arguments: dict[str, Any], rows: pd.DataFrame) -> None:
    """A subset such as one sex leaves nothing to adjust for in that column."""
    for role in ("covariates", "categorical", "by"):
        names = as_names(arguments[role])
        arguments[role] = [name for name in names if column_of(rows, name).nunique() > 1]


def _spelled_out(settings: Settings, known: list[str]) -> Settings:
    settings = dict(settings)
    taken = expand(settings.pop("exclude"), known)
    taken += [name for role in _SINGLE_ROLES for name in expand(settings[role], known)]
    limits = settings["below_limit"]
    if isinstance(limits, str):
        taken += [name for name in known if fold(name).endswith(fold(limits))]
    named = [
        *(settings["survey"] or {}).values(),
        *(limits.values() if isinstance(limits, dict) else ()),
    ]
    taken += [match(name, known) for name in named if isinstance(name, str)]
    for role in _ROLES:
        settings[role] = expand(settings[role], known, taken)
        taken += settings[role]
    settings["categorical"] = expand(settings["categorical"], known)
    settings["exposures"] = expand(settings["exposures"], known, taken + settings["categorical"])
    settings["keep"] = expand(settings["keep"], settings["exposures"], kind="exposure")
    settings["flip"] = expand(settings["flip"], settings["outcome"], kind="outcome")
    settings["log"] = expand(settings["log"], known)
    return settings


def _rename(arguments: dict[str, Any], name: str, new: str) -> bool:
    """Put a new column in the place of a numeric outcome, covariate or offset, if it is one."""
    if fold(name) in map(fold, arguments["categorical"]):
        return False
    roles = ["covariates", "smooth_covariates", "offset"]
    roles += ["outcome", "flip"] if arguments["family"] == "gaussian" else []
    roles = [role for role in roles if fold(name) in map(fold, as_names(arguments[role]))]
    for role in roles:
        arguments[role] = [new if fold(k) == fold(name) else k for k in as_names(arguments[role])]
    return bool(roles)


def _check_references(settings: Settings, model: SparseAdditive) -> None:
    spec = model.specification
    asked = {fold(name): level for name, level in (settings["reference"] or {}).items()}
    if unused := asked.keys() - map(fold, [*spec.labels, *settings["covariates"]]):
        raise ValueError(
            f"reference names {listed(unused)}, which is no categorical column in use."
        )
    for name in spec.labels:
        level = asked.get(fold(name))
        if level is not None and fold(levels_of(model.data[name]).levels[0]) != fold(level):
            raise ValueError(
                f"Too few of the rows used have {name} = {level} for it to be the reference: "
                "every comparison would describe those few people. Choose another category."
            )


def expand(
    entries: str | list[str] | None,
    known: Sequence[str],
    taken: Sequence[str] = (),
    kind: str = "column",
) -> list[str]:
    """The columns meant by names, lists with commas, and patterns that pass over those `taken`.

    A column's own name comes first, so that "2,4-D" is one column if the table has it.
    """
    spellings, found = set(map(fold, known)), list[str]()
    for entry in as_names(entries):
        for part in [entry] if fold(entry) in spellings else filter(str.strip, entry.split(",")):
            if fold(part) in spellings or not {"*", "?"} & set(part):
                match(part, known, kind)
                found.append(part.strip())
                continue
            pattern = fold(part).replace("[", "[[]")
            named = {match(name, known) for name in [*taken, *found]}
            free = [name for name in known if name not in named]
            if not (matches := [k for k in free if fnmatch.fnmatchcase(fold(k), pattern)]):
                raise ValueError(f"No further {kind} matches {part!r}. Found {listed(free)}.")
            found += matches
    return found
