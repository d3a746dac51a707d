"""Whole fits through a file: what comes back, and what stays out."""

import json
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sparseadd as sa
from sparseadd.storage.schema import FORMAT_VERSION

FIXTURES = sorted(Path(__file__).parent.glob("saved_fits/format_*/*.nc"))
ANSWERS = """[
    fit.predict(rows), fit.predict(rows, interval="predictive"), fit.log_score(rows), fit.summary(),
    fit.variation_explained(), fit.curve("lead"), fit.mixture_effect(), fit.exposure_effects(),
    fit.covariate_effects(), fit.noise(), fit.diagnostics, pd.Series([repr(fit)]),
]"""
READER = f"""
import pathlib, pickle, sys
import pandas as pd, sparseadd as sa
folder = pathlib.Path(sys.argv[1])
rows = pd.read_pickle(folder / "rows")
fits = {{path.stem: sa.load(path) for path in folder.glob("*.nc")}}
sys.stdout.buffer.write(pickle.dumps({{kind: {ANSWERS} for kind, fit in fits.items()}}))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def stored_bytes(path):
    """The file as it is, and every variable in it after any decompression."""
    parts = [path.read_bytes()]
    with h5py.File(path) as file:
        file.visititems(
            lambda _, item: parts.append(
                np.asarray(item).tobytes() if isinstance(item, h5py.Dataset) else b""
            )
        )
    return b"".join(parts)


def values_found(values, content):
    """Those of the values that the bytes hold, as binary numbers or as text."""
    binary = np.ndarray(len(content) - 7, np.uint64, content, strides=1)
    text = np.array(re.findall(rb"\d+\.\d{9,}", content), float)
    present = binary[pd.Index(binary).isin(values.view(np.uint64))].view(float)
    return values[np.isin(values, present) | np.isin(np.abs(values), text)].tolist()


def test_a_new_process_gives_identical_answers(fit_of, people, tmp_path):
    kinds = ["single", "several", "paper", "grouped", "binary", "grouped binary", "counts"]
    rows = people.head(10).drop(columns="person")
    rows.to_pickle(tmp_path / "rows")
    for kind in kinds:
        fit_of(kind).save(tmp_path / f"{kind}.nc")
    answers = pickle.loads(subprocess.check_output([sys.executable, "-c", READER, tmp_path]))
    for kind in kinds:
        expected = eval(ANSWERS, {"fit": fit_of(kind), "rows": rows, "pd": pd})
        for found, table in zip(answers[kind], expected, strict=True):
            assert found.equals(table)
            assert found.attrs == table.attrs


def test_arviz_opens_the_file_and_it_is_little_more_than_the_draws(any_fit, path):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz  # announces its next major version once a day
    any_fit.save(path)
    posterior = arviz.from_netcdf(path)["posterior"]
    xr.testing.assert_equal(posterior["size"], any_fit.posterior["size"])
    assert path.stat().st_size < any_fit.posterior.nbytes + 120_000


def test_no_participant_is_in_the_file_by_default(any_fit, people, path):
    any_fit.save(path)
    content = stored_bytes(path)
    assert b"participant-" not in content
    assert b"record-" not in content
    for name in ["score", "errors", "visit_score", "bmi", "log_time", "lead", "zinc", "age"]:
        assert not values_found(people[name].to_numpy(), content), name
    if any_fit.intercepts is not None:
        assert any_fit.intercepts.draws[0, 0, :2].tobytes() not in content


@pytest.mark.parametrize("kind", ["single", "several", "grouped binary"])
def test_the_file_does_not_grow_with_the_participants(model_of, people, quick, path, kind):
    """So it can hold no residuals, likelihoods or intercepts, in whatever form."""
    copies = [people.assign(person=people["person"] + str(k)) for k in range(5)]
    sizes = []
    for data in (people, pd.concat(copies)):
        quick(model_of(kind, data, errors="gaussian"), draws=10, warmup=10).save(path)
        sizes.append(len(stored_bytes(path)) - path.stat().st_size)
    assert sizes[1] - sizes[0] < len(people)


def test_what_needs_the_rows_asks_for_them(fit_of, people, path):
    fit = fit_of("binary")
    fit.save(path)
    loaded = sa.load(path)
    for method in (loaded.predict, loaded.loo, loaded.simulate, loaded.log_likelihood):
        with pytest.raises(ValueError, match="saved without its rows"):
            method()
    pd.testing.assert_frame_equal(loaded.loo(people), fit.loo())
    assert sa.plots.surface(loaded, "lead", "zinc").axes[0].get_xlabel() == "lead"


def test_groups_are_new_unless_the_rows_were_saved(fit_of, people, path):
    fit = fit_of("grouped")
    fit.save(path)
    with pytest.warns(UserWarning, match="every group counts as new"):
        predicted = sa.load(path).predict(people)
    np.testing.assert_allclose(
        predicted["mean"], fit.predict(people.drop(columns="person"))["mean"], atol=1
    )
    fit.save(path, rows=True)
    pd.testing.assert_frame_equal(sa.load(path).predict(), fit.predict(), check_exact=True)
    content = stored_bytes(path)
    assert b"participant-" in content
    assert len(values_found(people["bmi"].to_numpy(), content)) == len(people)
    assert not values_found(people["link"].to_numpy(), content)


def test_every_format_has_its_fixtures():
    assert {file.parent.name for file in FIXTURES} == {
        f"format_{k + 1}" for k in range(FORMAT_VERSION)
    }


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_files_of_every_format_still_predict_the_same(file):
    expected, fit = json.loads(file.with_suffix(".json").read_text()), sa.load(file)
    predicted = fit.predict(pd.DataFrame(expected["rows"]))
    np.testing.assert_allclose(predicted, pd.DataFrame(expected["predictions"]), rtol=1e-6)
    assert len(fit.summary())
