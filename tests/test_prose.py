import matplotlib.pyplot as plt
import pytest

from sparseadd import prose


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(plt, "show", lambda: outputs.append("figure"))
    monkeypatch.setattr(
        prose, "publish_display_data", lambda data, **_: outputs.append(data["text/markdown"])
    )
    return outputs


def test_indented_text_does_not_become_a_code_block(shown):
    prose.say("""
        One.

        - Two
    """)
    assert shown[0].strip() == "One.\n\n- Two"


def test_a_caption_is_one_paragraph_below_its_figure(shown):
    plt.subplots()
    prose.caption("One\n    two.")
    assert shown == ["figure", "> One two."]
