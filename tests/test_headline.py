import runpy
from pathlib import Path

import pytest

from sparseadd import datasets

ROOT = Path(__file__).resolve().parents[1]


def test_the_readme_shows_the_stored_results():
    table = runpy.run_path(str(ROOT / "benchmarks" / "headline.py"))["table"]()
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert f"\n\n{table}\n" in readme, "Run python benchmarks/headline.py"


def test_every_method_saw_the_same_held_out_data_sets():
    scores = datasets.load("results/held_out")
    assert (scores.groupby(["scenario", "replicate"])["fingerprint"].nunique() == 1).all()


def test_the_stored_ratios_follow_from_the_stored_scores():
    scores = datasets.load("results/held_out").pivot_table(
        "mse", ["scenario", "replicate"], "method"
    )
    for row in datasets.load("results/held_out_ratios").itertuples():
        ours, theirs = scores.loc[row.scenario, ["default", row.method]].dropna().to_numpy().T
        assert len(ours) == row.replicates
        assert row.ratio == pytest.approx(ours.mean() / theirs.mean(), rel=2e-3)
