"""Score three rival methods on the book's synthetic data, and store the scores in data/results/.

    python benchmarks/rivals.py

It needs the `benchmarks` extra, and R with mgcv and polspline. It runs on one core, and resumes
from _build/rivals.sqlite if interrupted. Delete that file after upgrading R's packages or celer.

MARS
    `polspline::polymars` with its defaults, additive unless pairs are candidates. A term is
    selected if any basis function of the final model belongs to it.
mgcv
    `bam(select=TRUE, discrete=TRUE)` with default `s()` and `ti()` terms. A term is selected if its
    p-value is below 0.05 over the number of candidates.
Group lasso
    A model of the COSSO kind, in which each curve pays its norm: see `group_lasso`. A term is
    selected if its curve is not zero.
"""

import argparse
import functools
import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from celer import celer_path
from r_session import Problem, ask
from scipy.interpolate import BSpline
from scipy.linalg import cholesky, solve_triangular

from sparseadd import scenarios, study
from sparseadd.cohort import Cohort, SyntheticCohort
from sparseadd.simulate import Interaction, MainEffects, Synthetic
from sparseadd.support.types import Floats

ROOT = Path(__file__).resolve().parents[1]
FOLDS = 5
INTERVALS = 9
GROUP = INTERVALS + 2  # cubic B-splines, less one for the intercept
ROUGHNESS_WEIGHTS = (1e-5, 1e-4, 1e-3)


Rival = Callable[[Problem], tuple[Floats, list[str]]]


def in_r(method: str, problem: Problem) -> tuple[Floats, list[str]]:
    """Predictions and selected terms from one of the methods in rivals.R."""
    answer = ask(method, problem)
    return np.array(answer["predicted"], float), answer.get("selected", [])


def group_lasso(problem: Problem) -> tuple[Floats, list[str]]:
    """An adaptive group lasso on cubic splines, with the norm √(mean f² + γ∫f″²) for each curve.

    Five-fold cross-validation chooses γ and the penalty. A second fit, tuned in the same way,
    divides each surviving curve's penalty by its first size. As for COSSO in Wei et al., a pair
    enters as a curve in the product of its exposures, which is the true form and favours it.
    """
    n, rows = len(problem.y), pd.concat([problem.train, problem.test], ignore_index=True)
    exposures, linear, smooth = (
        [name for name, role in problem.roles.items() if role == wanted]
        for wanted in ("exposure", "linear", "smooth")
    )
    terms = {name: rows[name] for name in exposures}
    if problem.pairs:
        terms |= {f"{a}:{b}": rows[a] * rows[b] for a, b in itertools.combinations(exposures, 2)}
    bases = [splines(x.to_numpy(), n, INTERVALS) for x in terms.values()]

    # The intercept and confounders are not penalised, so they are projected out.
    curved = [splines(rows[name].to_numpy(), n, 1) for name in smooth]
    fixed = np.column_stack([np.ones(len(rows)), rows[linear], *curved])
    solver = np.linalg.pinv(fixed[:n])
    baseline = fixed @ (solver @ problem.y)
    y = problem.y - baseline[:n]
    designs = [np.hstack([whiten(basis, n, g) for basis in bases]) for g in ROUGHNESS_WEIGHTS]
    designs = [x - fixed @ (solver @ x[:n]) for x in designs]

    equal = np.ones((FOLDS + 1, designs[0].shape[1]))
    trials = [(*tune(x[:n], y, equal, 0.08), x) for x in designs]
    _, first, x = min(trials, key=lambda trial: trial[0])
    if not first[-1].any():
        return baseline[n:], []
    # Each fold takes its weights from its own first fit, which has not seen the held-out rows.
    sizes = np.linalg.norm(first.reshape(FOLDS + 1, -1, GROUP), axis=2)
    coefficients = tune(x[:n], y, np.repeat(sizes, GROUP, axis=1), 0.005)[1][-1]
    selected = itertools.compress(terms, coefficients.reshape(-1, GROUP).any(axis=1))
    return baseline[n:] + x[n:] @ coefficients, list(selected)


def splines(x: Floats, n: int, intervals: int) -> Floats:
    """Cubic B-splines on the range of the first `n` values and centred on them, less the first."""
    unit = np.clip((x - x[:n].min()) / np.ptp(x[:n]), 0, 1)
    basis = BSpline.design_matrix(unit, np.arange(-3, intervals + 4) / intervals, 3).toarray()
    return (basis - basis[:n].mean(axis=0))[:, 1:]


def whiten(basis: Floats, n: int, roughness_weight: float) -> Floats:
    """The basis in which a curve's norm is the length of its coefficients."""
    # Second differences of the coefficients, so scaled, approximate the integral of f″².
    differences = np.diff(np.eye(GROUP + 1), 2, axis=0)[:, 1:] * INTERVALS**1.5
    norm = basis[:n].T @ basis[:n] / n + roughness_weight * differences.T @ differences
    return solve_triangular(cholesky(norm, lower=True), basis.T, lower=True).T


def tune(x: Floats, y: Floats, weights: Floats, depth: float) -> tuple[float, Floats]:
    """The least cross-validated error, and the coefficients at its penalty.

    `weights` scale the columns. They and the coefficients have a row for each fold and a last row
    for all the data. Penalties run from the one that empties the model to `depth` times that.
    """
    top = np.linalg.norm((y @ x * weights[-1]).reshape(-1, GROUP), axis=1).max() / len(y)
    penalties = 1.001 * top * np.geomspace(1, depth, 20)
    paths, errors = np.zeros((*weights.shape, len(penalties))), np.zeros(len(penalties))
    for fold, (weight, path) in enumerate(zip(weights, paths, strict=True)):
        out, used = np.arange(len(y)) % FOLDS == fold, weight > 0
        if used.any():
            rows = np.asfortranarray((x[~out] * weight)[:, used])
            fit = celer_path(rows, y[~out], "grouplasso", alphas=penalties, groups=GROUP, tol=1e-4)
            path[used] = fit[1] * weight[used, None]
        errors += ((y[out, None] - x[out] @ path) ** 2).sum(axis=0)
    return errors.min(), paths[..., errors.argmin()]


RIVALS: dict[str, Rival] = {
    "MARS": functools.partial(in_r, "MARS"),
    "Group lasso": group_lasso,
    "mgcv": functools.partial(in_r, "mgcv"),
}


def on_simulation(rival: Rival, synthetic: Synthetic, seed: int) -> dict[str, object]:
    """The scores of Tables 1 and 2 for one data set. No rival draws random numbers."""
    data, roles = synthetic.data, dict.fromkeys(synthetic.exposures, "exposure")
    train = data[synthetic.exposures]
    problem = Problem(data["y"].to_numpy(), train, synthetic.test, roles, synthetic.interactions)
    return {"fingerprint": synthetic.fingerprint, **study.score(synthetic, *rival(problem))}


def on_cohort(rival: Rival, cohort: SyntheticCohort, seed: int) -> list[dict[str, object]]:
    """The cross-validated error of each standardised test, analysed by itself."""
    roles = dict.fromkeys(cohort.exposures, "exposure") | dict.fromkeys(cohort.covariates, "linear")
    roles |= dict.fromkeys(cohort.smooth_covariates, "smooth")
    scores = cohort.data[cohort.outcomes]
    scores = (scores - scores.mean()) / scores.std()
    errors = scores * np.nan
    folds = np.random.default_rng(0).permutation(len(scores)) % FOLDS
    for out in folds == np.arange(FOLDS)[:, None]:
        rows = cohort.data[list(roles)].copy()
        for name in cohort.exposures:
            known = rows.loc[~out, name].sort_values()
            rows[name] = np.interp(rows[name], known, known.rank(pct=True))
        for outcome, y in scores.items():
            predicted, _ = rival(Problem(y[~out].to_numpy(), rows[~out], rows[out], roles))
            errors.loc[out, str(outcome)] = (y[out] - predicted) ** 2
    return [
        {"outcome": name, "fingerprint": cohort.fingerprint, "mse": error}
        for name, error in errors.mean().items()
    ]


def affordable(rival: str, scenario: MainEffects | Interaction) -> int:
    """The paper's 100 replicates, or fewer where one mgcv fit takes many seconds."""
    if rival == "mgcv" and isinstance(scenario, Interaction) and scenario.p > 5:
        return 5
    return 10 if rival == "mgcv" and scenario.p > 20 else 100


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the rival methods.")
    parser.add_argument("--replicates", type=int, default=100, help="at most this many")
    parser.add_argument("--output", type=Path, default=ROOT / "data" / "results")
    options = parser.parse_args()
    run = functools.partial(study.run, store=ROOT / "_build" / "rivals.sqlite", workers=1)

    methods = {name: functools.partial(on_cohort, rival) for name, rival in RIVALS.items()}
    cohort = run({"cohort": lambda rng: Cohort()(0)}, methods, 1)
    cohort = cohort.drop(columns=["scenario", "replicate"])
    cohort.to_csv(options.output / "cohort_rivals.csv", index=False, float_format="%.4g")

    tables = []
    for (method, rival), (name, scenario) in itertools.product(
        RIVALS.items(), scenarios.ALL.items()
    ):
        count = min(options.replicates, affordable(method, scenario))
        tables.append(
            run({name: scenario}, {method: functools.partial(on_simulation, rival)}, count)
        )
        print(f"{method}, {name}: error {tables[-1]['mse'].mean():.3f} over {count}", flush=True)
    pd.concat(tables).to_csv(options.output / "rivals.csv", index=False, float_format="%.4g")
    print("Finished.")


if __name__ == "__main__":
    main()
