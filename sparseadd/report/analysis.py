"""From the settings to a model of the user's table."""

import fnmatch
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sparseadd import datasets
from sparseadd.columns.names import fold, match
from sparseadd.files.reading import read_table
from sparseadd.model.additive import SparseAdditive
from sparseadd.report import folder, options, privacy
from sparseadd.report.options import Settings
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.support.arguments import as_names
from sparseadd.support.messages import listed


class Analysis(NamedTuple):
    settings: Settings  # with patterns spelled out, and the data file's full path
    table: pd.DataFrame  # as it was read
    model: SparseAdditive
    screen: privacy.Screen
    doubts: list[str]  # the reader's warnings about the model's columns

    def fit(self) -> tuple[SparseAdditiveFit, list[str]]:
        """The fit, and the warnings that its reader must see."""
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            fit = self.model.fit(**{name: self.settings[name] for name in options.SAMPLING})
        return fit, list(dict.fromkeys(self.screen.scrub(str(w.message)) for w in caught))


def prepare(settings: Settings) -> Analysis:
    """Check the folder, read the data and check the model, which is quick."""
    settings, path = dict(settings), Path(settings["data"]).expanduser()
    if settings["out"] is not None:
        folder.check(Path(settings["out"]).expanduser())
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        if settings["data"].isidentifier() and not path.is_file():
            if idle := [name for name, o in options.READING.items() if settings[name] != o.default]:
                raise ValueError(f"{listed(idle)} does not apply to a bundled table.")
            table = datasets.load(settings["data"])
        else:
            table = read_table(path, **{name: settings[name] for name in options.READING})
            settings["data"] = str(path.absolute())
    known = list(table.columns)
    taken = expand(settings.pop("exclude"), known) + expand(settings["group"], known)
    taken += expand(settings["offset"], known)
    for role in ("outcome", "smooth_covariates", "covariates"):
        settings[role] = expand(settings[role], known, taken)
        taken += settings[role]
    settings["categorical"] = expand(settings["categorical"], known)
    settings["exposures"] = expand(settings["exposures"], known, taken + settings["categorical"])
    settings["keep"] = expand(settings["keep"], settings["exposures"], kind="exposure")
    settings["flip"] = expand(settings["flip"], settings["outcome"], kind="outcome")
    roles = {name: settings[name] for name in options.MODEL}
    model = SparseAdditive(table, **roles)
    model.check_memory(settings["chains"] * settings["draws"], settings["memory_limit"])
    screen = privacy.Screen.learn(model)
    if screen.aliases:
        model = SparseAdditive(privacy.with_common_references(table, model, screen), **roles)
    used = tuple(f"Column {match(name, known)!r} " for name in model.data.columns)
    doubts = [str(w.message) for w in caught if str(w.message).startswith(used)]
    return Analysis(settings, table, model, screen, doubts)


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
