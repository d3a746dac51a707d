"""Copies of the chapters in plain Markdown, which any notebook viewer can show."""

import re
from collections.abc import Container

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from booktools import chapters, references

# Code comes first in each pattern, so that an example of the syntax is left as it is.
_CODE = r"```\w+\n.*?```|(?<!`)``[^`\n].*?``|(?<!`)`[^`]+`"
_ROLE = re.compile(rf"\{{(?P<role>doc|cite:[tp])\}}`(?P<target>[^`]+)`|{_CODE}", re.DOTALL)
_LINK = re.compile(
    rf"\[(?P<text>[^][]+)\]\((?:(?P<page>[\w-]+)\.(?:ipynb|md))?(?:#(?P<label>[\w.-]+))?\)|{_CODE}",
    re.DOTALL,
)
_BOX = re.compile(
    r"^(?P<fence>`{3,}|:{3,})\{(?:prf:)?(?P<kind>\w+)\}(?P<title>[^\n]*)\n"
    r"(?P<options>(?::[\w-]+:[^\n]*\n)*)(?P<body>.*?)^(?P=fence)$",
    re.DOTALL | re.MULTILINE,
)


def notebook(name: str) -> NotebookNode:
    """A page with its citations, links and boxes written out, and its solutions folded."""
    page = references.page(name)
    write_out_references(page, name, references.portable_pages())
    cells = []
    for cell in page.cells:
        if label := references.figure_label(cell):
            cells.append(new_markdown_cell(_anchor(label)))
        cells.append(cell)
        if cell.cell_type == "markdown":
            cell.source = plain_blocks(cell.source)
        elif "parameters" in chapters.tags(cell):
            cells += _book_parameters(name)
        elif chapters.tags(cell) & {"hide-input", "remove-input", "hide-cell", "remove-cell"}:
            _fold(cell)
    page.cells = cells
    # The new cells have ids, which older formats forbid.
    page.nbformat_minor = 5
    for number, cell in enumerate(cells):
        cell.id = f"{name}-{number}"
    return page


def write_out_references(page: NotebookNode, name: str, reachable: Container[str]) -> None:
    """Replace roles by text and links, and list the cited works at the end.

    A link to a page that is not `reachable` keeps only its text.
    """
    cited: list[str] = []
    for cell in page.cells:
        if cell.cell_type == "markdown":
            text = _ROLE.sub(lambda found: _role(found, cited), cell.source)
            cell.source = relink(text, name, reachable)
    if cited:
        page.cells.append(new_markdown_cell(f"## References\n\n{references.bibliography(cited)}"))


def relink(text: str, name: str, reachable: Container[str]) -> str:
    """Point each link in the page `name` at the notebook that holds its target."""

    def link(found: re.Match[str]) -> str:
        if not found["text"]:
            return found[0]
        target = found["page"] or references.labels().get(found["label"], name)
        if target not in reachable:
            return found["text"]
        file = "" if target == name and found["label"] else f"{target}.ipynb"
        fragment = f"#{found['label']}" if found["label"] else ""
        return f"[{found['text']}]({file}{fragment})"

    return _LINK.sub(link, text)


def plain_blocks(text: str) -> str:
    """Turn MyST's boxes into quotations, and its labels into anchors."""
    text = _BOX.sub(_quotation, text)
    return references.LABEL.sub(lambda found: _anchor(found[1] or found[2]) + "\n", text)


def is_solution(cell: NotebookNode) -> bool:
    return "hide-cell" in chapters.tags(cell) and "parameters" not in chapters.tags(cell)


def _role(found: re.Match[str], cited: list[str]) -> str:
    if not found["role"]:
        return found[0]
    if found["role"] == "doc":
        text, _, name = found["target"].removesuffix(">").rpartition("<")
        if name not in references.titles():
            raise ValueError(f"The book has no page {name!r}.")
        return f"[{text.strip() or references.titles()[name]}]({name}.ipynb)"
    keys = [key.strip() for key in found["target"].split(",")]
    cited += keys
    works = [references.author_and_year(key) for key in keys]
    if found["role"] == "cite:t":
        return ", ".join(f"{author} ({year})" for author, year in works)
    return f"({'; '.join(f'{author}, {year}' for author, year in works)})"


def _quotation(box: re.Match[str]) -> str:
    kind = "" if box["kind"] in ("admonition", "dropdown") else box["kind"].capitalize()
    heading = ": ".join(filter(None, [kind, box["title"].strip()]))
    labels = [found[0] for found in references.LABEL.finditer(box["options"])]
    lines = [f"**{heading}**", "", *plain_blocks(box["body"]).strip().splitlines()]
    return "\n".join([*labels, *(f"> {line}".rstrip() for line in lines), ""])


def _anchor(label: str) -> str:
    return f'<a id="{label}"></a>'


def _fold(cell: NotebookNode) -> None:
    cell.metadata["jupyter"] = {"source_hidden": True}
    # JupyterLab shows the first line of a folded cell.
    if is_solution(cell):
        cell.source = f"# Show the solution\n{cell.source}"
    else:
        cell.source = f"# Show the code\n{cell.source}"


def _book_parameters(name: str) -> list[NotebookNode]:
    """A cell with the book's values, which papermill replaces when it is given others."""
    lines = [f"{key} = {value!r}" for key, value in chapters.book_values(name).items()]
    cell = new_code_cell("\n".join(lines), metadata={"tags": ["injected-parameters"]})
    return [cell] if lines else []
