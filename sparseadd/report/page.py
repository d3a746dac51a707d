"""The report as HTML. Users' text is escaped here, and only here."""

import base64
import re
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from string import Template

from sparseadd.report.blocks import Block, Bullets, Picture, Table, Text

# A table of more columns than this shows each row as a card on a phone.
_NARROW = 3
_ESTIMATE = re.compile(r"\S+ \([^()]{1,30}\)\W?")


def whole(title: str, sections: Mapping[str, list[Block]]) -> str:
    """One page, with no script and no link to another file."""
    links = [f'<a href="#{_anchor(name)}">{name}</a>' for name in sections if sections[name]]
    template = Template(Path(__file__).with_name("page.html").read_text("utf-8"))
    return template.substitute(title=escape(title), contents="\n".join(links), body=body(sections))


def body(sections: Mapping[str, list[Block]]) -> str:
    """The sections that hold something, under their headings."""
    return "\n".join(
        f'<h2 id="{_anchor(heading)}">{heading}</h2>\n{fragment(blocks)}'
        for heading, blocks in sections.items()
        if blocks
    )


def _anchor(heading: str) -> str:
    return heading.lower().replace(" ", "-")


def fragment(blocks: Iterable[Block]) -> str:
    """Some blocks, for the page or a notebook."""
    # The classes stop Jupyter from reading the text between two dollar signs as mathematics.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(map(_block, blocks)) + "</div>"


def _block(block: Block) -> str:
    match block:
        case Text(text, "warning"):
            return f'<p class="warning"><b>Warning.</b> {escape(text)}</p>'
        case Text(text):
            return f"<p>{escape(text)}</p>"
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"
        case Table():
            return f"<figure>{_caption('Table', block)}{_table(block)}</figure>"
        case Picture():
            source = "data:image/png;base64," + base64.b64encode(block.png).decode()
            size = f"width: {100 * block.inches[0]:.0f}px; max-width: 100%"
            image = f'<img alt="{escape(block.alt)}" style="{size}" src="{source}">'
            return f"<figure>{image}{_caption('Figure', block)}</figure>"
    return ""


def _caption(kind: str, block: Table | Picture) -> str:
    return f"<figcaption><b>{kind} {block.number}.</b> {escape(block.caption)}</figcaption>"


def _table(table: Table) -> str:
    # Styles are inline where a notebook, which lacks the page's own, needs them too.
    headings, left = [escape(text) for text in table.headings], "text-align: left"
    head = "".join(f'<th scope="col" style="{left}">{text}</th>' for text in headings)
    rows = []
    for kind, (name, *cells) in table.lines():
        style = {"row": "", "group": "", "member": "; padding-left: 1.5em"}[kind]
        span = f' colspan="{len(headings)}"' if kind == "group" else ""
        row = (
            f'<th scope="row"{span} style="{left}; font-weight: inherit{style}">{escape(name)}</th>'
        )
        for heading, cell in zip(headings[1:], cells, strict=False):
            style = "; white-space: nowrap" if _ESTIMATE.fullmatch(cell) else ""
            row += f'<td data-heading="{heading}" style="{left}{style}">{escape(cell)}</td>'
        rows.append(f'<tr class="{kind}">{row}</tr>')
    classes = "table wide" if len(headings) > _NARROW else "table"
    return (
        f'<div style="overflow-x: auto"><table class="{classes}"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div>"
    )
