"""Measure the default prior on synthetic data, and store four summaries in data/results/.

    python benchmarks/accuracy.py

It takes about 3 CPU minutes, and resumes from _build/accuracy.sqlite if interrupted. Fits use one
short chain, except those of the method "full run", which shows what that costs.
"""

import argparse
import functools
import itertools
import warnings
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

import sparseadd as sa
from sparseadd import scenarios, study
from sparseadd.simulate import SHAPES, Exposures, RandomCurves, Synthetic

ROOT = Path(__file__).resolve().parents[1]
DENSITIES = {"sparse": (3, 0.4), "dense": (10, 0.15)}
SLOPE_ROWS, SLOPE_EXPOSURES, CORRELATION = 500, 10, 0.8
SLOPES = (0.0, 0.08, 0.15, 0.4)
ESTIMATES = {
    "default": ["mean", "lower", "upper"],
    "unshrunk": ["unshrunk", "unshrunk_lower", "unshrunk_upper"],
}
Row = dict[str, Any]


def short_fit(
    data: pd.DataFrame, exposures: list[str], seed: int, **options: Any
) -> sa.SparseAdditiveFit:
    model = sa.SparseAdditive(data, "y", exposures, below_limit=False, **options)
    # One short chain is below the library's limits for a single analysis, as intended.
    with warnings.catch_warnings(action="ignore", category=sa.ConvergenceWarning):
        return model.fit(seed, chains=1, draws=500, warmup=100, thin=1)


def covered(table: pd.DataFrame, truth: Any) -> float:
    """The percentage of intervals that hold the truth."""
    return 100 * float(np.mean((table["lower"] <= truth) & (truth <= table["upper"])))


def score(synthetic: Synthetic, fit: sa.SparseAdditiveFit) -> Row:
    predicted = fit.predict(synthetic.test)
    scores = study.score(synthetic, predicted["mean"], fit.selected)
    return scores | {"coverage": covered(predicted, synthetic.truth)}


def default(synthetic: Synthetic, seed: int) -> Row:
    return score(synthetic, short_fit(synthetic.data, synthetic.exposures, seed))


def real_only(synthetic: Synthetic, seed: int) -> Row:
    """The same prior, given the real exposures only."""
    return score(synthetic, short_fit(synthetic.data, synthetic.terms, seed))


def full_run(synthetic: Synthetic, seed: int) -> Row:
    return score(synthetic, sa.SparseAdditive(synthetic.data, "y", synthetic.exposures).fit(seed))


def default_with_curves(synthetic: Synthetic, seed: int) -> Row:
    """`default`, with the coverage and shrinkage of the real curves and of one null curve."""
    fit = short_fit(synthetic.data, synthetic.exposures, seed)
    points, curves = synthetic.test.head(50), []
    for name, component in synthetic.components.items():
        truth = component(points[name].to_numpy()) - component(synthetic.data[name]).mean()
        curve = fit.curve(name, points[name])
        curves.append((covered(curve, truth), 100 * (curve["mean"] @ truth / (truth @ truth) - 1)))
    null = next(name for name in synthetic.exposures if name not in synthetic.terms)
    coverage, bias = np.mean(curves, axis=0)
    return score(synthetic, fit) | {
        "curve_coverage": coverage,
        "curve_bias": bias,
        "null_coverage": covered(fit.curve(null, points[null]), 0),
    }


def nothing_found(synthetic: Synthetic, seed: int) -> Row:
    """Whether a fit to noise selects no term, and whether it reports no group either."""
    fit = short_fit(synthetic.data, synthetic.exposures, seed, interactions=synthetic.interactions)
    nothing = not fit.selected
    return {"no_term": 100.0 * nothing, "no_finding": 100.0 * (nothing and fit.groups().empty)}


def correlated_pairs(real: float, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    """Standard normal exposures in correlated pairs, and their slopes. Only x1 acts."""
    names = [f"x{j + 1}" for j in range(SLOPE_EXPOSURES)]
    slopes = pd.Series({"x1": real}).reindex(names, fill_value=0.0)
    x = rng.standard_normal((SLOPE_ROWS, SLOPE_EXPOSURES))
    x[:, 1::2] = CORRELATION * x[:, ::2] + np.sqrt(1 - CORRELATION**2) * x[:, 1::2]
    return pd.DataFrame(x, columns=names).assign(y=rng.normal(x @ slopes)), slopes


def slope_rows(keep: list[str], truth: tuple[pd.DataFrame, pd.Series], seed: int) -> list[Row]:
    """Slopes between the quartiles, shrunk and unshrunk, for x1 and for its partner x2."""
    data, slopes = truth
    fit = short_fit(data, list(slopes.index), seed, keep=keep)
    effects = fit.exposure_effects(["x1", "x2"]).xs(0.5, level="others_at")
    estimates = {"keep": ESTIMATES["default"]} if keep else ESTIMATES
    rows = []
    for name, (estimate, columns) in itertools.product(effects.index, estimates.items()):
        effect = effects.loc[name]
        mean, lower, upper = effect[columns] / (effect["high"] - effect["low"])
        rows.append(
            {
                "method": estimate,
                "term": name,
                "slope": slopes[name],
                "bias": mean - slopes[name],
                "coverage": 100.0 * (lower <= slopes[name] <= upper),
                "width": upper - lower,
            }
        )
    return rows


def ratio(pairs: pd.DataFrame) -> pd.Series:
    """The default's mean error over another method's on the same data sets (delta method)."""
    ours, theirs = pairs["default"], pairs["mse"]
    value = ours.mean() / theirs.mean()
    error = (ours - value * theirs).sem() / theirs.mean()
    return pd.Series({"ratio": value, "ratio_se": error})


def beside_default(results: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each method's scores, with the `default` error on the same data sets and their ratio."""
    ours = results.loc[results["method"] == "default", ["scenario", "replicate", "mse"]]
    pairs = results.merge(ours.rename(columns={"mse": "default"}))
    ratios = pairs.groupby([*by, "method"])[["default", "mse"]].apply(ratio)
    return study.summarize(pairs, [*by, "method"]).join(ratios, on=[*by, "method"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the default prior.")
    parser.add_argument("--replicates", type=int, default=100, help="at most this many")
    parser.add_argument("--workers", type=int, help="by default, one for each core")
    parser.add_argument("--output", type=Path, default=ROOT / "data" / "results")
    options = parser.parse_args()

    def run(designs: dict[str, Any], methods: dict[str, Any], replicates: int) -> pd.DataFrame:
        count, store = min(replicates, options.replicates), ROOT / "_build" / "accuracy.sqlite"
        return study.run(designs, methods, count, store=store, workers=options.workers)

    def save(name: str, table: pd.DataFrame) -> None:
        table.to_csv(options.output / f"accuracy_{name}.csv", index=False, float_format="%.4g")
        print(f"Stored accuracy_{name}.csv", flush=True)

    short = run(scenarios.ACCURACY, {"default": default, "real only": real_only}, 40)
    full = run(scenarios.ACCURACY, {"full run": full_run}, 5)
    save("scenarios", beside_default(pd.concat([short, full]), ["scenario"]))

    pairs = {f"x1 {slope}": functools.partial(correlated_pairs, slope) for slope in SLOPES}
    methods = {"default": functools.partial(slope_rows, [])}
    methods["keep"] = functools.partial(slope_rows, ["x1"])
    table = study.summarize(run(pairs, methods, 100), ["scenario", "method", "term", "slope"])
    save("slopes", table.assign(n=SLOPE_ROWS, p=SLOPE_EXPOSURES))

    cells = itertools.product(DENSITIES.items(), SHAPES, get_args(Exposures))
    family = {
        f"{density} {kind} {x}": RandomCurves(kind, x, real=real, signal=signal)
        for (density, (real, signal)), kind, x in cells
    }
    results = run(family, {"default": default_with_curves, "real only": real_only}, 2)
    results[["density", "truth", "exposures"]] = results["scenario"].str.split(expand=True)
    margins = [
        beside_default(results.assign(by=by, kind=results.get(by, by)), ["density", "by", "kind"])
        for by in ("truth", "exposures", "all")
    ]
    save("family", pd.concat(margins))

    noise = [RandomCurves("noise", x, p=20) for x in get_args(Exposures)]
    noise += [RandomCurves("noise", x, p=6, interactions=True) for x in get_args(Exposures)]
    table = study.summarize(run({repr(d): d for d in noise}, {"default": nothing_found}, 30))
    designs = pd.DataFrame(noise)[["exposures", "n", "p", "interactions"]]
    save("noise", designs.join(table.drop(columns=["scenario", "method"])))


if __name__ == "__main__":
    main()
