import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from booktools import building, checks, portable, references


def written_out(text, reachable=("index", "running")):
    page = new_notebook(cells=[new_markdown_cell(text)])
    portable.write_out_references(page, "running", reachable)
    return [cell.source for cell in page.cells]


def test_citations_become_text_and_a_list_of_references():
    text, listed = written_out("{cite:t}`wei2020` and `x` {cite:p}`wei2020,hastie1993`")
    assert text == "Wei et al. (2020) and `x` (Wei et al., 2020; Hastie and Tibshirani, 1993)"
    assert listed.count("Statistica Sinica") == 1
    assert "Tibshirani" in listed


def test_a_fence_does_not_hide_the_roles_in_and_after_its_box():
    text, _ = written_out("```{note}\n{cite:t}`wei2020`\n```\n\n{cite:t}`wei2020`")
    assert text.count("Wei et al. (2020)") == 2


def test_links_lead_to_the_notebook_that_holds_their_target():
    text = "{doc}`index`, {doc}`here <index>` and [citing](#how-to-cite)"
    title = references.titles()["index"]
    assert written_out(text) == [
        f"[{title}](index.ipynb), [here](index.ipynb) and [citing](index.ipynb#how-to-cite)"
    ]
    assert written_out(text, reachable=[]) == [f"{title}, here and citing"]


def test_code_and_outside_links_are_left_alone():
    text = "`` {doc}`index` `` or `[a](#how-to-cite)` or [a](https://example.org/a.md)"
    assert written_out(text) == [text]


@pytest.mark.parametrize("role", ["{doc}`nowhere`", "{cite:t}`nowhere`"])
def test_an_unknown_target_is_refused(role):
    with pytest.raises(ValueError, match="nowhere"):
        written_out(role)


def test_a_box_becomes_a_quotation_that_keeps_its_label():
    text = portable.plain_blocks("```{prf:theorem} Rate\n:label: rate\n\nIt holds.\n```")
    assert text == '<a id="rate"></a>\n\n> **Theorem: Rate**\n>\n> It holds.\n'


def test_solutions_are_folded_and_parameters_are_not():
    page = portable.notebook("families")
    nbformat.validate(page)
    folded = {
        tag: "jupyter" in cell.metadata
        for cell in page.cells
        for tag in cell.metadata.get("tags", [])
    }
    assert folded["hide-cell"]
    assert not folded["parameters"]


def test_a_readers_copies_are_never_overwritten(tmp_path):
    (tmp_path / "index.ipynb").write_text("mine")
    assert building.notebooks(tmp_path) == ["index"]
    assert (tmp_path / "index.ipynb").read_text() == "mine"
    assert "data = 'nhanes_metals'" in (tmp_path / "report.ipynb").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "text", ["at {glue:text}`peak`.", "is {error:.2f}.", "is nan times", "is np.float64(0.5)"]
)
def test_placeholders_are_found(text):
    assert checks.placeholders(text)


def test_mathematics_and_code_are_no_placeholders():
    assert not checks.placeholders("$x_{ij}$, $$\n\\hat{f}\n$$ and `{name: 1}` in finance")
