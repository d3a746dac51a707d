import os
import re
import subprocess
import sys

import pytest
from nbformat.v4 import new_code_cell, new_output

from booktools import ROOT, chapters, extension
from booktools.__main__ import main


@pytest.fixture(autouse=True)
def _restore_path(monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("spline", "No chapter is called 'spline'"),
        ("index -p sed 1", "no parameter 'sed'"),
        ("index -p seed one", "seed must be a whole number"),
        ("index -f absent.yaml", "absent.yaml cannot be read"),
    ],
)
def test_a_wrong_request_is_explained(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["chapter", *arguments.split()])


def test_one_chapter_becomes_a_finished_page(tmp_path):
    command = [sys.executable, "-m", "booktools", "chapter", "index", "-p", "seed", "7"]
    subprocess.run([*command, "--out", tmp_path], cwd=ROOT, check=True)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    text = re.sub(r"<[^>]+>", "", page[page.index("<article") : page.index("</article>")])
    assert "seed = 7" in text
    assert "Wei et al. (2020)" in text
    assert "Statistica Sinica" in text
    assert "<figcaption>" in page
    assert not re.search(r"\{(doc|cite)", text)


def test_only_the_output_above_a_caption_gets_it():
    outputs = [
        new_output("display_data", {"image/png": ""}),
        new_output("display_data", {"text/markdown": "> Below."}, metadata={"caption": "Below."}),
        new_output("display_data", {"text/markdown": "A sentence."}),
    ]
    metadata = {"mystnb": {"figure": {"name": "fig-a"}}}
    figure, sentence = extension.with_captions(
        new_code_cell("draw()", outputs=outputs, metadata=metadata)
    )
    assert figure.metadata["mystnb"]["figure"] == {"name": "fig-a", "caption": "Below."}
    assert not chapters.tags(figure)
    assert "figure" not in sentence.metadata["mystnb"]
    assert chapters.tags(sentence) == {"remove-input"}
