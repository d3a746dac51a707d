"""Sentences and captions that a notebook computes, shown as Markdown output."""

from inspect import cleandoc

import matplotlib.pyplot as plt
from IPython.display import publish_display_data


def say(markdown: str) -> None:
    """Show Markdown as a part of the notebook's text. Common indentation is removed."""
    text = cleandoc(markdown)
    publish_display_data({"text/markdown": text, "text/plain": text})


def caption(markdown: str) -> None:
    """Show the figure just drawn, if there is one, and then one paragraph as its caption.

    For a table, call ``display(table)`` first.
    """
    if plt.get_fignums():
        plt.show()
    text = " ".join(markdown.split())
    # A notebook sets the caption off as a quotation. The book finds it by its metadata.
    shown = {"text/markdown": f"> {text}", "text/plain": text}
    publish_display_data(shown, metadata={"caption": text})
