"""Links from a call in the book's prose to its entry in the API."""

import re
from collections.abc import Collection

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

_CALL = re.compile(r"(?P<name>[A-Za-z_][\w.]*)(?P<arguments>\(.*\))?")
# `fit.predict` could be a method of several classes. The models in a page's code decide.
_CLASSES = {
    "SparseAdditive": ("SparseAdditive", "SparseAdditiveFit"),
    "PenalizedSpline": ("PenalizedSpline", "SplineFit"),
    "VaryingCoefficient": ("VaryingCoefficient", "VaryingCoefficientFit"),
    "SelfModeling": ("SelfModeling", "GrowthFit"),
}
_NOT_PROSE = (nodes.reference, nodes.title, addnodes.desc_signature)


def entry(code: str, entries: Collection[str], page_code: str) -> str | None:
    """The one entry that a piece of inline code names, if there is one."""
    call = _CALL.fullmatch(code)
    if call is None:
        return None
    name = call["name"].removeprefix("sa.")
    owner, _, member = name.rpartition(".")
    # A bare word in lower case is more often an option or a column.
    bare = name == code and not owner and name.islower()
    if f"sparseadd.{name}" in entries and not (bare and "_" not in name):
        return f"sparseadd.{name}"
    if owner not in ("fit", "model") and (owner or not call["arguments"]):
        return None
    models = [model for model in _CLASSES if model in page_code] or list(_CLASSES)
    methods = [f"sparseadd.{kind}.{member}" for model in models for kind in _CLASSES[model]]
    found = [method for method in methods if method in entries]
    return found[0] if len(found) == 1 else None


def link_calls(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    objects = app.env.domaindata["py"]["objects"]
    page_code = "\n".join(block.astext() for block in doctree.findall(nodes.literal_block))
    for literal in list(doctree.findall(nodes.literal)):
        if isinstance(literal.parent, _NOT_PROSE):
            continue
        if name := entry(literal.astext(), objects, page_code):
            target = objects[name]
            link = make_refnode(
                app.builder, docname, target.docname, target.node_id, literal.deepcopy(), name
            )
            literal.replace_self(link)
