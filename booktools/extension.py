"""The Sphinx extension that fits executed chapters into the book."""

import copy
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from sphinx.application import Sphinx

from booktools import BOOK, ROOT, api_links, chapters, portable, remote


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", _prepare)
    app.connect("doctree-resolved", api_links.link_calls)
    # The theme makes its own buttons at priority 501.
    app.connect("html-page-context", _add_buttons, priority=600)
    app.connect("build-finished", _write_downloads)
    return {"parallel_read_safe": True}


def with_captions(cell: NotebookNode) -> list[NotebookNode]:
    """Move each computed caption to where MyST-NB reads it, in the cell's metadata.

    MyST-NB would give that caption to every output of the cell, so a captioned output gets a cell
    of its own. Only the first of these cells shows the code.
    """
    outputs = cell.get("outputs", [])
    captions = [output.get("metadata", {}).get("caption") for output in outputs]
    # In a solution the caption stays as it is, so that one fold holds everything.
    if not any(captions) or portable.is_solution(cell):
        return [cell]
    options = cell.metadata.pop("mystnb", {})
    label = options.pop("figure", {})
    parts: list[NotebookNode] = []
    for output, caption, following in zip(outputs, captions, [*captions[1:], None], strict=True):
        if caption:
            continue
        part = nbformat.v4.new_code_cell(cell.source, outputs=[output])
        part.metadata = copy.deepcopy(cell.metadata) | {"mystnb": dict(options)}
        if parts:
            part.metadata["tags"] = ["remove-input"]
        if following:
            part.metadata["mystnb"]["figure"] = {**label, "caption": following}
            label = {}
        parts.append(part)
    return parts


def _prepare(app: Sphinx, docname: str, source: list[str]) -> None:
    if docname not in chapters.names():
        return
    notebook = nbformat.reads(source[0], 4)
    for cell in filter(portable.is_solution, notebook.cells):
        options = cell.metadata.setdefault("mystnb", {})
        options["code_prompt_show"] = "Show the solution"
        options["code_prompt_hide"] = "Hide the solution"
    notebook.cells = [part for cell in notebook.cells for part in with_captions(cell)]
    notebook.nbformat_minor = 5
    for number, cell in enumerate(notebook.cells):
        cell.id = str(number)
    source[0] = nbformat.writes(notebook)


def _add_buttons(
    app: Sphinx, name: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    origin = remote.origin()
    if origin is None or doctree is None:
        return
    runs = name in chapters.names()
    file = chapters.sources(name)[0] if runs else BOOK / f"{name}.md"
    links = [("Source", "fas fa-code", origin.source(file.relative_to(ROOT).as_posix()))]
    if runs:
        links.append(("Run on Binder", "fas fa-rocket", origin.binder(name)))
    context["header_buttons"][:0] = [
        {"type": "link", "url": url, "tooltip": tooltip, "icon": icon}
        for tooltip, icon, url in links
    ]


def _write_downloads(app: Sphinx, error: Exception | None) -> None:
    """Make each page's download button give a notebook that stands on its own."""
    note = nbformat.v4.new_markdown_cell(remote.install_line(remote.origin()))
    for path in Path(app.outdir, "_sources").glob("*.ipynb"):
        if path.stem in chapters.names():
            notebook = portable.notebook(path.stem)
            notebook.cells.insert(0, note)
            nbformat.write(notebook, path)
