"""Whether a chapter keeps the conventions that let a reader run it again."""

import re
from collections.abc import Iterator
from types import NoneType

from nbformat import NotebookNode

from booktools import chapters, parameters, portable, references

_LITERAL = re.compile(r"\$\$.*?\$\$|\$.*?\$|```\w+\n.*?```|(?<![}`])`[^`]+`", re.DOTALL)
# A role or directive, a field of an f-string that lacks its f, or a number that failed.
_PLACEHOLDER = re.compile(r"\{[A-Za-z_][^{}\n]*\}|\bnan\b|\bnp\.\w+\(")


def placeholders(text: str) -> list[str]:
    """Whatever a reader of this Markdown would see in place of a word or a number."""
    return _PLACEHOLDER.findall(_LITERAL.sub("", text))


def in_source(name: str) -> Iterator[str]:
    notebook = chapters.read(name)
    for found in placeholders(references.text_of(portable.notebook(name))):
        yield f"the text shows {found}"
    for cell in notebook.cells:
        if "myst_nb" in cell.source:
            yield "a cell uses myst_nb, which a reader need not have"
        if "caption" in cell.metadata.get("mystnb", {}).get("figure", {}):
            yield "a caption is in a cell's metadata, where only the book shows it"
    # The report's parameters are its settings, which have a page of their own.
    if name != "report":
        yield from undocumented(notebook)


def undocumented(notebook: NotebookNode) -> Iterator[str]:
    described = next((c.source for c in notebook.cells if "**Parameters.**" in c.source), "")
    described = " ".join(described.partition("**Parameters.**")[2].split())
    code = next(c.source for c in notebook.cells if "parameters" in chapters.tags(c))
    for parameter, kind in parameters.declared(notebook).items():
        if f"`{parameter}`" not in described:
            yield f"the paragraph on parameters does not explain {parameter}"
        if kind is NoneType:
            yield f"the parameter {parameter} needs a type comment"
        if re.search(rf"^{parameter}:[^=]*\|", code, re.MULTILINE):
            yield f"papermill cannot read the annotation of {parameter}, so use a type comment"
    if not re.search(r"runs in about \d+ seconds", described):
        yield "the paragraph on parameters does not say how long the chapter runs"


def in_output(notebook: NotebookNode) -> Iterator[str]:
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            for found in placeholders(output.get("data", {}).get("text/markdown", "")):
                yield f"a computed sentence shows {found}"
