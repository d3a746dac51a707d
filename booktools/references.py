"""What the chapters refer to: pages, labels and cited works."""

import functools
import re

import nbformat
from nbformat import NotebookNode
from pybtex.database import BibliographyData, parse_string
from pybtex.richtext import Text
from pybtex.style.formatting.plain import Style

from booktools import BOOK, chapters

LABEL = re.compile(r"^(?:\(([\w-]+)\)=|:(?:label|name): ([\w-]+))$", re.MULTILINE)


def page(name: str) -> NotebookNode:
    """A chapter, or a Markdown page as a notebook of one cell."""
    if name in chapters.names():
        return chapters.read(name)
    cell = nbformat.v4.new_markdown_cell((BOOK / f"{name}.md").read_text(encoding="utf-8"))
    return nbformat.v4.new_notebook(cells=[cell], metadata=chapters.read("index").metadata)


def text_of(notebook: NotebookNode) -> str:
    return "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def figure_label(cell: NotebookNode) -> str | None:
    return cell.metadata.get("mystnb", {}).get("figure", {}).get("name")


@functools.cache
def titles() -> dict[str, str]:
    """The title of every page of the book."""
    names = [*chapters.names(), *sorted(path.stem for path in BOOK.glob("*.md"))]
    return {name: re.findall(r"^# (.+)", text_of(page(name)), re.MULTILINE)[0] for name in names}


@functools.cache
def portable_pages() -> list[str]:
    """The pages that can be shown without Sphinx, which writes the others from code."""
    generated = re.compile(r"```\{(eval-rst|bibliography|tableofcontents)\}")
    return [name for name in titles() if not generated.search(text_of(page(name)))]


@functools.cache
def labels() -> dict[str, str]:
    """The page that holds each label."""
    found: dict[str, str] = {}
    for name in titles():
        notebook = page(name)
        written = ["".join(groups) for groups in LABEL.findall(text_of(notebook))]
        figures = filter(None, map(figure_label, notebook.cells))
        found |= dict.fromkeys([*written, *figures], name)
    return found


@functools.cache
def works() -> BibliographyData:
    files = sorted(BOOK.glob("*.bib"))
    return parse_string("\n".join(path.read_text(encoding="utf-8") for path in files), "bibtex")


def author_and_year(key: str) -> tuple[str, str]:
    if key not in works().entries:
        raise ValueError(f"No .bib file in book/ has an entry {key!r}.")
    entry = works().entries[key]
    people = entry.persons.get("author") or entry.persons["editor"]
    surnames = [" ".join(person.prelast_names + person.last_names) for person in people]
    authors = " and ".join(surnames) if len(surnames) < 3 else f"{surnames[0]} et al."
    return Text.from_latex(authors).render_as("text"), entry.fields["year"]


def bibliography(keys: list[str]) -> str:
    """A Markdown list of the works, by author."""
    entries = Style().format_entries([works().entries[key] for key in dict.fromkeys(keys)])
    return "\n".join(f"- {entry.text.render_as('markdown')}" for entry in entries)
