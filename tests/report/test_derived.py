import numpy as np
import pandas as pd
import pytest

from sparseadd.report import derived

TABLE = pd.DataFrame(
    {"age": [20, 60, 70, np.nan], "Site": ["north", "East ", None, "<5"], "a=b": [1, 0, 1, 1]}
)


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["age >= 60"], [1, 2]),
        (["age != 60"], [0, 2]),
        (["age=20|70"], [0, 2]),
        (["site == east"], [1]),
        (["site != north"], [1, 3]),
        (["site = <5 | NORTH"], [0, 3]),
        (["a=b = 1", "age < 70"], [0]),
    ],
)
def test_subsets(conditions, expected):
    assert np.flatnonzero(derived.meeting(TABLE, conditions)).tolist() == expected


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("age", "subset takes conditions"),
        ("aeg > 3", "Did you mean 'age'"),
        ("age > 3 and age < 9", "not a number"),
        ("age > len('a')", "not a number"),
        ("site = norht", "Did you mean 'north'"),
        ("age > 99", "No row is in the subset"),
    ],
)
def test_bad_subsets_are_refused(condition, message):
    with pytest.raises(ValueError, match=message):
        derived.meeting(TABLE, [condition])


def test_a_logarithm_needs_positive_values_only_in_the_subset():
    with pytest.raises(ValueError, match="'a=b' is zero or negative in 1 row"):
        derived.logarithm(TABLE, "a=b", pd.Series(True, TABLE.index))
    assert derived.logarithm(TABLE, "a=b", TABLE["a=b"] > 0).dropna().tolist() == [0, 0, 0]
