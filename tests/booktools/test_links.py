import pytest

from booktools import api_links, remote

ENTRIES = {
    f"sparseadd.{name}"
    for name in (
        "SparseAdditive",
        "SparseAdditiveFit.predict",
        "SplineFit.predict",
        "plots.curves",
        "load",
    )
}


@pytest.mark.parametrize(
    ("code", "page", "entry"),
    [
        ("sa.plots.curves(fit)", "", "sparseadd.plots.curves"),
        ("SparseAdditive", "", "sparseadd.SparseAdditive"),
        ("fit.predict()", "SparseAdditive", "sparseadd.SparseAdditiveFit.predict"),
        ("fit.predict()", "", None),
        ("predict(rows)", "PenalizedSpline", "sparseadd.SplineFit.predict"),
        ("fit.predict()", "PenalizedSpline and SparseAdditive", None),
        ("other.predict()", "", None),
        ("np.load", "", None),
        ("load", "", None),
        ("predict", "", None),
    ],
)
def test_code_links_to_an_entry_only_when_it_names_one(code, page, entry):
    assert api_links.entry(code, ENTRIES, page) == entry


@pytest.mark.parametrize(
    "address",
    [
        "git@github.com:owner/project.git",
        "ssh://git@github.com/owner/project",
        "https://user:secret@github.com/owner/project.git",
    ],
)
def test_links_come_from_the_remote_without_its_password(address):
    origin = remote.parse(address, "abc")
    assert origin.source("book/a.md") == "https://github.com/owner/project/blob/abc/book/a.md"
    assert origin.binder("model") == (
        "https://mybinder.org/v2/gh/owner/project/abc?urlpath=lab/tree/notebooks/model.ipynb"
    )
    assert "git+https://github.com/owner/project@abc" in remote.install_line(origin)


def test_gitlab_groups_may_be_nested():
    origin = remote.parse("https://gitlab.com/a/b/c.git", "abc")
    assert "/v2/gl/a%2Fb%2Fc/abc" in origin.binder("model")


@pytest.mark.parametrize(
    "address", ["", "/srv/project.git", "https://git.example.org/github.com/owner/project"]
)
def test_no_address_is_invented(address):
    assert remote.parse(address, "abc") is None
