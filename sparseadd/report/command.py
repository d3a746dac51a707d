"""The `sparseadd` command: check the settings, run the notebook, and publish what it made."""

import argparse
import html
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import Any, NoReturn

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbconvert import HTMLExporter

from sparseadd.report import NOTEBOOK, analysis, folder, options, wording
from sparseadd.support.messages import listed

_USAGE = "%(prog)s DATA --outcome NAMES --exposures NAMES [options]\n       %(prog)s -f study.yaml"
_ABOUT = """Fit a sparse additive model to a data file, and write an HTML report with its tables,
figures, fit and settings. Give several names with commas, by repeating the option, or by a pattern
in quotes such as 'pcb*'."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


class _OwnKernel(AsyncKernelManager):
    """Runs this very Python, whichever one the user's Jupyter calls python3, and encrypted."""

    def __init__(self, **traits: Any) -> None:
        own = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=own, transport_encryption="auto", **traits)


def run(arguments: list[str]) -> int:
    """Carry out a command line, and return its exit status."""
    try:
        if (settings := parse(arguments)) is None:
            print(NOTEBOOK)
        else:
            print(write_report(settings))
    except (ValueError, OSError) as error:
        _say(f"sparseadd: {_as_flags(str(error))}")
        return 2
    except papermill.PapermillExecutionError as error:
        bad_input = error.ename == "ValueError"
        _say(f"sparseadd: {'' if bad_input else error.ename + ':'} {_as_flags(error.evalue)}")
        return 2 if bad_input else 1
    except DeadKernelError:
        _say("sparseadd: The analysis was killed, most likely for lack of memory.")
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
    sections = {"general": options.GENERAL, "model": options.MODEL}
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
    out = Path(settings["out"] or "report").expanduser()
    settings = _previewed(analysis.prepare(settings | {"out": str(out)}))
    if settings["progress"] is None:
        settings["progress"] = sys.stderr.isatty()
    with tempfile.TemporaryDirectory() as draft:
        notebook = papermill.execute_notebook(
            NOTEBOOK,
            None,
            settings | {"out": draft},
            cwd=draft,  # so that no Python file of the user's shadows a library
            progress_bar=False,
            stderr_file=sys.stderr,
            kernel_manager_class=_OwnKernel,
            # Shutting a kernel down interrupts it, which it may log as an error.
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
            on_cell_start=_announce,
        )
        Path(draft, folder.PAGE).write_text(to_html(notebook), "utf-8")
        folder.publish(Path(draft), out)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if message := output.get("metadata", {}).get("warning"):
                _say(f"Warning: {_as_flags(message)}")
    return out / folder.PAGE


def _previewed(study: analysis.Analysis) -> options.Settings:
    """Say how the columns were understood, and return the settings without the data."""
    _say(f"Exposures: {listed(study.settings['exposures'], 60)}")
    _say(f"Adjusting for {wording.adjusted(study.model.specification)}")
    return study.settings


def to_html(notebook: Any) -> str:
    """An executed notebook as one page, with no code, no script and no link to another file."""
    notebook.cells = [cell for cell in notebook.cells if "guide" not in cell.metadata["tags"]]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.output_type != "stream"]
    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_anchor_links=True)
    exporter.exclude_output_prompt = exporter.exclude_input_prompt = True
    body = exporter.from_notebook_node(notebook)[0]
    headings = re.findall(r'<h2 id="(.*?)">(.*?)</h2>', body)
    contents = "".join(f'<a href="#{html.escape(anchor)}">{text}</a>' for anchor, text in headings)
    page = Template(NOTEBOOK.with_name("page.html").read_text("utf-8"))
    title = re.findall("<h1>(.*?)</h1>", body, re.DOTALL)[0]
    return page.substitute(title=title, contents=contents, body=body)


def _announce(cell: Any, cell_index: int) -> None:
    if step := cell.metadata.get("step"):
        _say(f"{step} ...")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _as_flags(message: str) -> str:
    """The library's advice, such as missing="drop", in the command's own terms."""

    def as_flag(found: re.Match[str]) -> str:
        flag, value = _flag(found[1]), found[2] or re.sub("[ ']", "", found[3] or "")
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
