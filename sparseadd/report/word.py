"""The report as a Word file, with tables that can be edited."""

import io
import re
from collections.abc import Mapping
from html import escape
from typing import Any

import docx
import numpy as np
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Pt, RGBColor

from sparseadd.report.blocks import Block, Bullets, Picture, Table, Text

# These fit within the margins of both A4 and US Letter.
_WIDTH, _HEIGHT = 6.5, 7.5
# In letters: a table's width, a cell's margins, and the most that one column may claim.
_LETTERS, _PADDING, _LONGEST = 110, 2, 40
# XML cannot hold control characters.
_CONTROLS = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]+")
_MARGINS = '<w:left w:w="45" w:type="dxa"/><w:right w:w="45" w:type="dxa"/>'
_RULE = '<w:{} w:val="single" w:sz="8" w:color="000000"/>'


def whole(title: str, sections: Mapping[str, list[Block]]) -> bytes:
    """The findings, tables, figures, methods and references, without the page's guidance."""
    document = _styled()
    document.core_properties.title = _plain(title)[:255]
    document.add_heading(_plain(title), 0)
    for heading, blocks in sections.items():
        if blocks:
            document.add_heading(heading, 1)
        for block in blocks:
            _add(document, block)
    document.save(content := io.BytesIO())
    return content.getvalue()


def _styled() -> Any:
    document: Any = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    margins = document.sections[0]
    margins.left_margin = margins.right_margin = Inches(1)
    styles = document.styles
    cell = styles.add_style("Table Text", styles["Normal"].type)
    cell.base_style = styles["Normal"]
    cell.paragraph_format.space_before = cell.paragraph_format.space_after = Pt(1.5)
    cell.paragraph_format.line_spacing = 1
    styles["Normal"].font.name = "Arial"
    styles["Caption"].font.bold = False
    styles["Caption"].paragraph_format.space_before = Pt(10)
    for name, size in [
        ("Normal", 10),
        ("Title", 20),
        ("Heading 1", 13),
        ("Caption", 9.5),
        ("Table Text", 8),
    ]:
        styles[name].font.size = Pt(size)
        styles[name].font.color.rgb = RGBColor(0, 0, 0)
    return document


def _add(document: Any, block: Block) -> None:
    match block:
        case Text(text, "warning"):
            _led(document, "Warning.", text)
        case Text(text, "plain"):
            document.add_paragraph(_plain(text))
        case Bullets(items):
            for item in items:
                document.add_paragraph(_plain(item), "List Bullet")
        case Table():
            caption = _led(document, f"Table {block.number}.", block.caption, "Caption")
            caption.paragraph_format.keep_with_next = True
            _table(document, block)
        case Picture(inches=(width, height)):
            scale = min(1, _WIDTH / width, _HEIGHT / height)
            paragraph = document.add_paragraph()
            paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
            paragraph.paragraph_format.keep_with_next = True
            shape = paragraph.add_run().add_picture(io.BytesIO(block.png), Inches(scale * width))
            shape._inline.docPr.set("descr", _plain(block.alt))
            _led(document, f"Figure {block.number}.", block.caption, "Caption")


def _led(document: Any, lead: str, text: str, style: str | None = None) -> Any:
    paragraph = document.add_paragraph(style=style)
    paragraph.add_run(lead).bold = True
    paragraph.add_run(f" {_plain(text)}")
    return paragraph


def _table(document: Any, block: Table) -> None:
    """A journal's table: rules above, below and under the headings, which repeat on each page."""
    lines = [("headings", block.headings), *block.lines()]
    table = document.add_table(0, len(block.headings))
    table.autofit = False
    for column, share in zip(table.columns, _shares(lines), strict=True):
        column.width = Inches(_WIDTH * share)
    rules = _element("tblBorders", _RULE.format("top") + _RULE.format("bottom"))
    table._tbl.tblPr.tblLayout.addprevious(rules)
    table._tbl.tblPr.tblLayout.addnext(_element("tblCellMar", _MARGINS))
    # Adding each cell through python-docx would take as long as the fit.
    style = document.styles["Table Text"].style_id
    rows = "".join(_row(kind, texts, len(block.headings), style) for kind, texts in lines)
    table._tbl.extend(_element("tbl", rows))
    document.add_paragraph(style="Table Text")


def _row(kind: str, texts: list[str], columns: int, style: str) -> str:
    head = kind == "headings"
    cell = {
        "headings": f"<w:tcBorders>{_RULE.format('bottom')}</w:tcBorders>",
        "group": f'<w:gridSpan w:val="{columns}"/>',
    }.get(kind, "")
    paragraph = f'<w:pStyle w:val="{style}"/>' + "<w:keepNext/>" * (head or kind == "group")
    indents = ['<w:ind w:left="180"/>' * (kind == "member"), *[""] * (len(texts) - 1)]
    cells = [
        f"<w:tc><w:tcPr>{cell}</w:tcPr><w:p><w:pPr>{paragraph}{indent}</w:pPr>"
        f"<w:r><w:rPr>{'<w:b/>' * head}</w:rPr><w:t>{escape(_plain(text))}</w:t></w:r></w:p></w:tc>"
        for text, indent in zip(texts, indents, strict=True)
    ]
    return f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' * head}</w:trPr>{''.join(cells)}</w:tr>"


def _shares(lines: list[tuple[str, list[str]]]) -> list[float]:
    """Each column's share of the width: room for its longest word, then for its longest cell."""
    headings, *rows = [texts for kind, texts in lines if kind != "group"]
    columns = list(zip(headings, *rows, strict=True))
    words = np.array([max(map(len, " ".join(column).split(" "))) for column in columns])
    cells = np.array([max(map(len, column[1:])) for column in columns])
    least = words.clip(max=_LONGEST) + _PADDING
    least[0] += _PADDING
    wanted = (cells.clip(max=_LONGEST) - words).clip(0)
    widths = least + wanted * np.clip((_LETTERS - least.sum()) / max(wanted.sum(), 1), 0, 1)
    return list(widths / widths.sum())


def _element(tag: str, content: str = "") -> Any:
    return parse_xml(f"<w:{tag} {nsdecls('w')}>{content}</w:{tag}>")


def _plain(text: str) -> str:
    return _CONTROLS.sub(" ", text)
