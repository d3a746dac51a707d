"""The `sparseadd` command: read the settings, make the report, and say what went wrong."""

import argparse
import io
import re
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

import matplotlib as mpl

from sparseadd.report import NOTEBOOK, options
from sparseadd.report.document import Report
from sparseadd.support.messages import listed

_USAGE = "%(prog)s DATA --outcome NAMES --exposures NAMES [options]\n       %(prog)s -f study.yaml"
_ABOUT = """Fit a sparse additive model to a data file, and write a report as a page and a Word
file, with its tables, figures, fit and settings. Give several names with commas, by repeating the
option, or by a pattern in quotes such as 'pcb*'."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


def run(arguments: list[str]) -> int:
    """Carry out a command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A path may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if (settings := parse(arguments)) is None:
            print(NOTEBOOK)
        else:
            print(write_report(settings))
    except (ValueError, OSError) as error:
        _say(f"sparseadd: {_as_flags(str(error))}")
        return 2
    except MemoryError:
        _say("sparseadd: The analysis ran out of memory. Reduce the interactions or the draws.")
        return 1
    except KeyboardInterrupt:
        _say("sparseadd: Interrupted.")
        return 130
    return 0


def parse(arguments: list[str]) -> options.Settings | None:
    """The settings of `sparseadd report`, or None for `sparseadd notebook`."""
    parser = _Parser(prog="sparseadd", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=version("sparseadd"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="{report,notebook}")
    report = commands.add_parser(
        "report", help="write a report", usage=_USAGE, description=_ABOUT, allow_abbrev=False
    )
    commands.add_parser("notebook", help="print the path of the report's notebook, for papermill")
    report.add_argument("-f", "--settings", metavar="YAML", help="a file of these same settings")
    sections = {"general": options.GENERAL, "data": options.DERIVED, "model": options.MODEL}
    for title, section in (sections | {"fit": options.SAMPLING, "file": options.READING}).items():
        group = report.add_argument_group(f"{title} settings")
        for name, option in section.items():
            if name == "data":
                group.add_argument(name, nargs="?", metavar="DATA", help=option.help)
                continue
            alone: Any = {"nargs": "?", "const": "all"} if name == "interactions" else {}
            shown = f" (default: {option.default})" if option.default is not None else ""
            group.add_argument(
                _flag(name), action="append", metavar="X", help=option.help + shown, **alone
            )
    known, rest = parser.parse_known_args(arguments)
    options.check_names(w[2:].partition("=")[0].replace("-", "_") for w in rest if w[:2] == "--")
    if rest:
        raise ValueError(
            f"Did not expect {listed(rest)}. Join names by commas, and quote patterns."
        )
    given = {name: value for name, value in vars(known).items() if value is not None}
    if given.pop("command") == "notebook":
        return None
    if given.get("data", "").lower().endswith((".yaml", ".yml")) and "settings" not in given:
        given["settings"] = given.pop("data")
    from_file = options.read(given.pop("settings")) if "settings" in given else {}
    return options.checked(from_file | given)


def write_report(settings: options.Settings) -> Path:
    """Write the whole report, and return the path of its page."""
    mpl.use("agg")
    report = Report(**settings | {"out": settings["out"] or "report"}, announce=_say)
    page = report.save()
    for message in report.warnings:
        _say(f"Warning: {_as_flags(message)}")
    return page


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _as_flags(message: str) -> str:
    """The library's advice, such as missing="drop", in the command's own terms."""

    def as_flag(found: re.Match[str]) -> str:
        flag, value = _flag(found[1]), found[2] or re.sub("[ ']", "", found[3] or "")
        value = '""' if found[3] == "" else value
        # Without the equals sign, a list such as -9,-8 would pass for an option.
        return (
            f"{flag}={value}"
            if found[3] is not None and found[1] == "na_values"
            else f"{flag} {value}"
        )

    keyword = rf"(?<= )({'|'.join(options.OPTIONS)})=(?:\"(\w+)\"|\[(.*?)\])?"
    return re.sub(keyword, as_flag, message)


def _say(message: str) -> None:
    print(" ".join(message.split()), file=sys.stderr, flush=True)
