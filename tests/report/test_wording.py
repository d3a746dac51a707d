import pytest

from sparseadd.report import wording


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((-3.31, -5.12, -1.44), "−3.3 (−5.1 to −1.4)"),
        ((1.0041, 1.0022, 1.0063, True), "1.0041 (1.0022 to 1.0063)"),
        ((0.5, 0.031, 8.1, True), "0.500 (0.031 to 8.100)"),
        ((2e-9, 1e-9, 3e-9), "2e−09 (1e−09 to 3e−09)"),
        ((0.0, 0.0, 0.0), "0.00 (0.00 to 0.00)"),
    ],
)
def test_estimate(values, expected):
    assert wording.estimate(*values) == expected


def test_joined():
    assert [wording.joined("abcde"[:k], 3) for k in (1, 2, 3, 5)] == [
        "a",
        "a and b",
        "a, b and c",
        "a, b and 3 others",
    ]
