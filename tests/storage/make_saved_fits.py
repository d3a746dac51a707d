"""Write a tiny saved fit of each kind, with its predictions, as fixtures of the current format.

Run this file once for each new format version. Every later release must
open the files of every version, so never write again those of a format that has been released.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import sparseadd as sa
from sparseadd.storage.schema import FORMAT_VERSION


def fits():
    """Each fit's name, the fit, and some rows to predict."""
    data = sa.simulate.MainEffects(n=120, p=5, covariates="uniform")(0).data
    data = data.assign(
        y2=data["x5"] - data["y"],
        case=data["y"] > 0,
        site=np.resize(["a", "b"], 120),
        id=np.arange(120) // 4,
    )
    data["count"] = np.exp(data["y"] / 2).round()
    shared = {"exposures": ["x2", "x3"], "covariates": "site", "prior": sa.Prior(m=5, m_star=3)}
    for name, options in {
        "single": {"outcome": "y", "interactions": True, "smooth_covariates": "x1"},
        "several": {"outcome": ["y", "y2"], "flip": "y2"},
        "binary_group": {"outcome": "case", "family": "binomial", "group": "id"},
        "counts": {"outcome": "count", "family": "negative_binomial", "offset": "x4"},
    }.items():
        with warnings.catch_warnings(action="ignore", category=sa.ConvergenceWarning):
            fit = sa.SparseAdditive(data, **shared, **options).fit(chains=1, draws=10, thin=1)
        yield name, fit, data[["x1", "x2", "x3", "x4", "site"]]
    ethanol = sa.datasets.load("ethanol")
    yield "spline", sa.PenalizedSpline(ethanol, outcome="NOx", x="E").fit(), ethanol
    yield "varying", sa.VaryingCoefficient(ethanol, "NOx", ["C"], "E").fit(), ethanol
    birds = sa.simulate_nestlings().data
    birds = birds[birds["bird"].isin(birds["bird"].unique()[:12])]
    yield "growth", sa.SelfModeling(birds, "tarsus", "age", "bird").fit(), birds[["bird", "age"]]


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, fit, data in fits():
        fit.save(folder / f"{name}.nc")
        rows = data.head(3)
        expected = {"rows": rows.to_dict("list"), "predictions": fit.predict(rows).to_dict("list")}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(__file__).parent / "saved_fits" / f"format_{FORMAT_VERSION}")
