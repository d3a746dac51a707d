import pytest
from nbformat.v4 import new_code_cell, new_notebook

from booktools import parameters

CELL = """seed = 0
alpha = 0.5
sizes = [100, 200]
clock = "cpu"
plot = True
people = None  # type: int | None
grid: list[float] = [1, 2]
"""
KINDS = parameters.declared(
    new_notebook(cells=[new_code_cell(CELL, metadata={"tags": ["parameters"]})])
)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("sizes", "[100,300]", [100, 300]),
        ("alpha", "1e-3", 0.001),
        ("alpha", "2", 2),
        ("clock", "seconds", "seconds"),
        ("plot", "false", False),
        ("people", "None", None),
        ("people", "500", 500),
        ("grid", "[0.5, 1]", [0.5, 1]),
    ],
)
def test_values_from_the_command_line_get_their_types(name, text, value):
    assert parameters.parse(text) == value
    parameters.check(KINDS, {name: parameters.parse(text)})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("sead", "1", "no parameter 'sead'. It has seed, alpha"),
        ("seed", "1.5", "seed must be a whole number, not 1.5"),
        ("seed", "true", "seed must be a whole number"),
        ("sizes", "100,300", "sizes must be a list in square brackets"),
        ("sizes", "[100, many]", "each item a whole number"),
        ("sizes", "[100", "sizes must be a list"),
        ("people", "all", "a whole number or None, not 'all'"),
    ],
)
def test_a_wrong_name_or_type_is_refused(name, text, message):
    with pytest.raises(ValueError, match=message):
        parameters.check(KINDS, {name: parameters.parse(text)})
