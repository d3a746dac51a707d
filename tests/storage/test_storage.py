import dataclasses
import json
import os
import signal
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import sparseadd as sa
from sparseadd.storage.records import private, stored_as
from sparseadd.storage.saving import Saveable
from sparseadd.storage.schema import RECORDS

RECORDS["Box"] = ["content", "posterior", "rows"]


@stored_as("Box")
@dataclass(frozen=True)
class Box(Saveable):
    content: Any = None
    posterior: Any = None
    rows: Any = private()


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(
            found, expected, check_exact=True, check_index_type=True, check_column_type=True
        )
        assert found.attrs == expected.attrs
    elif isinstance(expected, xr.Dataset):
        xr.testing.assert_identical(found, expected)
        assert list(found.data_vars) == list(expected.data_vars)
        assert all(found[name].dtype == expected[name].dtype for name in expected.variables)
    elif isinstance(expected, np.ndarray | np.generic):
        np.testing.assert_array_equal(found, expected, strict=True)
        assert np.isfortran(found) == np.isfortran(expected)
    elif isinstance(expected, Box):
        assert_same(vars(found), vars(expected))
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert repr(found) == repr(expected)


def draws(labels=("Pb µg/dL", "a/b", "", "$x$ <y>")):
    rng = np.random.default_rng(0)
    dims = ("chain", "draw", "exposure")
    return xr.Dataset(
        {
            "beta": (dims, rng.normal(size=(2, 5, len(labels))).astype("f4"), {"unit": ("g", 1)}),
            "sigma": (dims[:2], [[np.nan, np.inf, -0.0, 1, 2]] * 2),
            "included": (dims, rng.random((2, 5, len(labels))) < 0.5),
            "a/b": (dims[:2], rng.integers(9, size=(2, 5))),
            "a_b": ((), 1.5),
            "gamma": (("chain", "draw", "pair"), np.empty((2, 5, 0))),
        },
        coords={
            "chain": [0, 1],
            "draw": np.arange(5),
            "exposure": list(labels),
            "pair": np.array([], dtype=str),
            "family": ("exposure", np.array(labels, dtype=object)),
        },
        attrs={"seed": None},
    )


TABLE = pd.DataFrame(
    {
        "µg/L": [1.5, np.nan, -np.inf],
        "count": np.array([1, 2, 3], dtype="i2"),
        "text": ["é", None, "NA"],
        "objects": pd.Series(["a", "b", "c"], dtype=object),
        "mixed": [1, "a", (2, None)],
        "flag": [True, False, True],
        "nullable": pd.array([2**60 + 1, None, 3], dtype="Int64"),
        "string": pd.array(["a", None, ""], dtype="string"),
        "level": pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True),
        "band": pd.cut([1, 2, 3], 2),
        "day": pd.to_datetime(["2020-01-01", None, "2021-02-03"]),
        "zoned": pd.to_datetime(["2020-01-01", None, "2021-02-03"], utc=True),
    }
)
TABLE.attrs["level"] = 0.95
VALUES = {
    "plain": (None, True, 2**80, -0.0, float("nan"), float("inf"), "a\0\ud800é", [(), []]),
    "looks like a description": ["record", "Box", {"tuple": ["list"]}],
    "scalars": [np.float64(0.1), np.float32(0.1), np.int8(3), np.True_, np.str_("é"), np.str_("")],
    "arrays": [np.empty((0, 3)), np.array(2), np.ones((2, 3), order="F"), np.arange(9)[::2]],
    "table": TABLE,
    "empty tables": [TABLE.iloc[:0], TABLE.iloc[:, :0], pd.DataFrame()],
    "indexes": [TABLE.set_index(name) for name in TABLE.columns],
    "multiindex": [TABLE.set_index(["text", "level"]), TABLE.set_index(["count", "level"])[[]].T],
    "repeated labels": TABLE.iloc[[0, 0, 1], [0, 0, 2]],
    "nested": {"a/b": Box(Box(draws()))},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit é.nc"


@pytest.mark.parametrize("name", VALUES)
def test_values_round_trip_exactly(name, path):
    Box(VALUES[name]).save(path)
    assert_same(sa.load(path), Box(VALUES[name]))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.recursive(
        st.none()
        | st.integers()
        | st.floats()
        | st.text()
        | hnp.arrays(hnp.scalar_dtypes(), hnp.array_shapes(min_dims=0, min_side=0)),
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_any_nesting_round_trips(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "nesting.nc"
    Box(content).save(path)
    assert_same(sa.load(path).content, content)


@pytest.mark.parametrize("posterior", [draws(), draws(["a\0b", "鉛\n"]), xr.Dataset()])
def test_posterior_round_trips(posterior, path):
    Box(posterior=posterior).save(path)
    assert_same(sa.load(path).posterior, posterior)


def test_a_file_of_format_1_still_loads():
    assert_same(sa.load(Path(__file__).with_name("format_1.nc")), Box(VALUES, draws()))


def test_xarray_and_arviz_open_the_posterior(path):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz  # announces its next major version once a day
    Box(TABLE, draws()).save(path)
    with xr.open_datatree(path) as tree:
        xr.testing.assert_equal(tree["posterior"].to_dataset().beta, draws().beta)
    xr.testing.assert_equal(arviz.from_netcdf(path).posterior.included, draws().included)


def test_private_fields_stay_out_at_any_depth(path):
    secret = np.array([123456.789])
    fit = Box([{"inner": Box(1, rows="Participant 17")}], rows=[xr.Dataset({"y": ("row", secret)})])
    for rows, expected in [(False, Box([{"inner": Box(1)}])), (True, fit)]:
        fit.save(path, rows=rows)
        assert_same(sa.load(path), expected)
        assert (b"Participant 17" in path.read_bytes()) == rows
        assert (secret.tobytes() in path.read_bytes()) == rows


def test_small_arrays_share_one_variable_and_load_writable(path):
    Box([np.arange(k % 7) for k in range(3000)]).save(path)
    with h5netcdf.File(path) as file:
        assert len(file["sparseadd"].variables) == 2
    assert all(array.flags.writeable and array.flags.aligned for array in sa.load(path).content)


@pytest.mark.parametrize("step", [(xr.Dataset, "dump_to_store"), (os, "fsync")])
def test_interrupted_save_leaves_the_old_file(step, path, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    Box("old").save(path)
    monkeypatch.setattr(*step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        Box("new", draws()).save(path)
    assert sa.load(path) == Box("old")
    assert list(path.parent.iterdir()) == [path]


def test_ctrl_c_inside_a_finaliser_is_not_swallowed(path, monkeypatch):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(xr.Dataset, "dump_to_store", lambda *args, **kwargs: bool(Finalised()))
    # A shell's background jobs start with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Box("new", draws()).save(path)
    finally:
        signal.signal(signal.SIGINT, before)
    assert not path.exists()


def test_a_full_disk_is_an_error_that_the_fit_survives(path):
    resource = pytest.importorskip("resource")
    Box("old").save(path)
    fit = Box(np.arange(50_000.0), draws())
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (1000, 100_000, 410_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                fit.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        assert sa.load(path) == Box("old")
        assert list(path.parent.iterdir()) == [path]
    fit.save(path)
    assert_same(sa.load(path), fit)


def test_the_shareable_fit_is_saved_unless_rows_are_asked_for(path, monkeypatch):
    monkeypatch.setattr(Box, "_shareable", lambda self: Box(self.content[:1]))
    for rows, expected in [(False, ["common"]), (True, ["common", "rare"])]:
        Box(["common", "rare"]).save(path, rows=rows)
        assert sa.load(path).content == expected


def test_saving_again_keeps_the_permissions(path):
    Box().save(path)
    path.chmod(0o600)
    Box(1).save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_truncated_file_is_refused(share, path):
    Box(TABLE, draws()).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="cut short"):
        sa.load(path)


def test_changed_bytes_are_refused(path):
    Box(np.array([1.25])).save(path)
    path.write_bytes(path.read_bytes().replace(np.array(1.25).tobytes(), np.array(2.5).tobytes()))
    with pytest.raises(ValueError, match="damaged"):
        sa.load(path)


def test_changed_draws_are_refused(path):
    Box(posterior=draws()).save(path)
    with h5py.File(path) as file:
        start = file["posterior/beta"].id.get_chunk_info(0).byte_offset
    content = bytearray(path.read_bytes())
    content[start + 20] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        sa.load(path)


def test_foreign_and_newer_files_are_refused(path):
    xr.Dataset({"x": 1}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="not a fit saved by sparseadd"):
        sa.load(path)
    Box().save(path)
    with h5py.File(path, "a") as file:
        file.attrs["sparseadd_format"] = 3
    with pytest.raises(ValueError, match=r"format 3.*Upgrade"):
        sa.load(path)


@pytest.mark.parametrize(
    "layout", [["record", "builtins.dict", {}], ["eval", "1"], ["array", "O", [1], "C", 0]]
)
def test_a_file_cannot_name_other_code(layout, path):
    Box("x" * 99, np.zeros(9)).save(path)
    with h5py.File(path, "a") as file:
        stored = file["sparseadd/layout"]
        stored[:] = np.frombuffer(json.dumps(layout).ljust(len(stored)).encode(), np.uint8)
    with pytest.raises(ValueError, match="not a fit"):
        sa.load(path)


def test_what_cannot_be_stored_is_refused(path):
    with pytest.raises(TypeError, match="cannot hold a set"):
        Box({1}).save(path)
    with pytest.raises(ValueError, match="folder that exists"):
        Box().save(path / "fit.nc")
    with pytest.raises(TypeError, match="differ in"):
        stored_as("Box")(dataclasses.make_dataclass("Other", ["content"]))
    assert not list(path.parent.iterdir())


def test_import_does_not_pay_for_files_or_figures():
    code = "import sys, sparseadd; print({'matplotlib', 'h5netcdf'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
