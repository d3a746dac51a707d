"""Score this library on the designs of Tables 1 and 2 of Wei et al., for the book's simulations.

    python benchmarks/wei_tables.py [default] [paper] [alpha] [chains]

Each part writes data/results/wei_<part>.csv. With no argument all four run, in about 15 minutes of
one core. Only "default" and "chains" depend on the default model.

default
    The default model on 100 data sets of each scenario, with a row for each data set.
paper
    The paper's prior under both of its rules, with a row for each data set and rule. It has α = 0.5
    on 100 data sets, and α chosen by five-fold cross-validation on the first 20.
alpha
    The mean scores of the paper's prior at other values of α, in the implied design.
chains
    The first 20 data sets of a hard scenario again, with longer chains.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import sparseadd as sa
from sparseadd import scenarios, study
from sparseadd.simulate import Synthetic

RESULTS = Path(__file__).resolve().parents[1] / "data" / "results"
IMPLIED = scenarios.TABLE_1_IMPLIED | scenarios.TABLE_2_IMPLIED
BOTH = scenarios.TABLE_1_STATED | scenarios.TABLE_2_STATED | IMPLIED
HARD = "ar1 n=200 p=20"
REPLICATES, FEW = 100, 20
OTHER_ALPHAS = (0.1, 0.2, 0.3, 0.4, 0.7)
CROSS_VALIDATED_ALPHAS = (0.02, 0.06, 0.2, 0.5)

Row = dict[str, Any]


def model_of(synthetic: Synthetic, **options: Any) -> sa.SparseAdditive:
    """The model with every candidate term of a data set."""
    return sa.SparseAdditive(
        synthetic.data, "y", synthetic.exposures, interactions=synthetic.interactions, **options
    )


def sample(model: sa.SparseAdditive, seed: int, chains: int = 1, draws: int = 300) -> Any:
    """A short fit. The part "chains" checks that this is enough for averages over data sets."""
    with warnings.catch_warnings(action="ignore", category=sa.ConvergenceWarning):
        return model.fit(seed, chains, draws, warmup=100, thin=1)


def default(synthetic: Synthetic, seed: int, **length: int) -> Row:
    """The scores of the default model and rule."""
    fit = sample(model_of(synthetic), seed, **length)
    scores = study.score(synthetic, fit.predict(synthetic.test)["mean"], fit.selected)
    return {"fingerprint": synthetic.fingerprint, **scores}


def paper(
    synthetic: Synthetic, seed: int, alpha: float = 0.5, suffix: str = "", **length: int
) -> list[Row]:
    """The scores of the paper's two rules. The exposures already lie in the unit interval."""
    model = model_of(synthetic, prior=sa.Prior.paper(alpha=alpha), transform="unit")
    fit = sample(model, seed, **length)
    predicted = fit.predict(synthetic.test)["mean"]
    rules = {
        "DL(Oracle)": fit.variation_explained()["term"].iloc[1 : len(synthetic.terms) + 1],
        "DL(VarExp)": fit.select("variation_explained"),
    }
    about = {"fingerprint": synthetic.fingerprint, "alpha": alpha}
    return [
        {"method": rule + suffix, **about, **study.score(synthetic, predicted, terms)}
        for rule, terms in rules.items()
    ]


def cross_validated(synthetic: Synthetic, seed: int) -> list[Row]:
    """The paper's method at the α that predicts held-out rows best, as in its section 6.3."""
    model = model_of(synthetic, prior="paper", transform="unit")
    grid = model.cross_validate(alpha=CROSS_VALIDATED_ALPHAS, seed=seed, draws=100)
    _, alpha = grid["mse"].idxmin()
    return paper(synthetic, seed, alpha, suffix=", CV")


def part_default() -> pd.DataFrame:
    return study.run(BOTH, {"Default": default}, REPLICATES, workers=1)


def part_paper() -> pd.DataFrame:
    fixed = study.run(BOTH, {"fixed": paper}, REPLICATES, workers=1)
    return pd.concat([fixed, study.run(BOTH, {"tuned": cross_validated}, FEW, workers=1)])


def part_alpha() -> pd.DataFrame:
    methods = {str(alpha): partial(paper, alpha=alpha) for alpha in OTHER_ALPHAS}
    results = study.run(IMPLIED, methods, REPLICATES, workers=1)
    return study.summarize(results, ["scenario", "method", "alpha"])


def part_chains() -> pd.DataFrame:
    length = {"chains": 4, "draws": 1000}
    methods = {"Default": partial(default, **length), "paper": partial(paper, **length)}
    return study.run({HARD: BOTH[HARD]}, methods, FEW, workers=1)


PARTS = {"default": part_default, "paper": part_paper, "alpha": part_alpha, "chains": part_chains}


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the library on the paper's simulations.")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    for part in parser.parse_args().parts:
        PARTS[part]().to_csv(RESULTS / f"wei_{part}.csv", index=False, float_format="%.4g")
        print(f"Wrote wei_{part}.csv", flush=True)


if __name__ == "__main__":
    main()
