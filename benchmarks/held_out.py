"""Score the default fit and tuned rivals on the truths of truths.py, and store the scores.

    SPARSEADD_SHARED_DATA=nhanes python benchmarks/held_out.py [method ...]

It needs the `benchmarks` extra, and R with mgcv. Only the rows of the methods and truths that are
run are replaced, so `held_out.py default` is enough after a change to the library. Rivals get
standardised log exposures, and sparseadd gets them as measured. The `accuracy` chapter describes
each rival. held_out.csv has every score, and held_out_ratios.csv the paired comparisons.
"""

import argparse
import functools
import itertools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from accuracy import beside_default
from interpret.glassbox import ExplainableBoostingRegressor
from r_session import Problem, ask
from sklearn.linear_model import ElasticNetCV
from stochtree import BARTModel
from stopwatch import timed
from truths import COVARIATES, EXPOSURES, TEST, TRAIN, TRUTHS, Trial, standard_logs

import sparseadd as sa
from sparseadd.simulate import fingerprint
from sparseadd.support.types import Floats

RESULTS = Path(__file__).resolve().parents[1] / "data" / "results"


class Answer(NamedTuple):
    """Predictions at `Trial.new`, a 95% interval for the mixture effect, and time spent in R."""

    predicted: Floats
    interval: tuple[float, float] = (np.nan, np.nan)
    r_seconds: float = 0.0


def logs(trial: Trial) -> pd.DataFrame:
    return standard_logs(pd.concat([trial.train, trial.new]))


def from_draws(draws: Floats) -> Answer:
    """From posterior draws of the mean, as (draw, row)."""
    lower, upper = np.quantile(draws[:, -1] - draws[:, -2], [0.025, 0.975])
    return Answer(draws.mean(axis=0), (lower, upper))


def ours(trial: Trial, seed: int) -> Answer:
    # Each outcome was made from the recorded values, so none of them is censored.
    model = sa.SparseAdditive(
        trial.train.assign(y=trial.y),
        "y",
        trial.exposures,
        covariates=COVARIATES,
        interactions=trial.pairs,
        below_limit=False,
    )
    draws = model.fit(seed).predict_draws(trial.new).to_numpy()
    return from_draws(draws.reshape(-1, len(trial.new)))


def mgcv(method: str, trial: Trial, seed: int) -> Answer:
    x = logs(trial)
    roles = dict.fromkeys(trial.exposures, "exposure") | dict.fromkeys(COVARIATES, "linear")
    answer = ask(method, Problem(trial.y, x[:TRAIN], x[TRAIN:], roles, trial.pairs))
    predicted = np.array(answer["predicted"], float)
    effect, margin = predicted[-1] - predicted[-2], 1.96 * float(answer["contrast_se"][0])
    return Answer(predicted, (effect - margin, effect + margin), float(answer["cpu_seconds"][0]))


def net_parts(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """An elastic net's terms at every row: the unpenalised covariates', and the exposures'."""
    exposures, fixed = x[:, :EXPOSURES], sm.add_constant(x[:, EXPOSURES:])
    solver = np.linalg.pinv(fixed[:TRAIN])
    left = np.eye(TRAIN) - fixed[:TRAIN] @ solver
    net = ElasticNetCV(l1_ratio=[0.02, 0.1, 0.5, 0.9, 1], alphas=40, cv=10, max_iter=10_000)
    mixture = exposures @ net.fit(left @ exposures[:TRAIN], left @ y).coef_
    return fixed @ (solver @ (y - mixture[:TRAIN])), mixture


def elastic_net(trial: Trial, seed: int) -> Answer:
    adjustment, mixture = net_parts(logs(trial).to_numpy(), trial.y)
    return Answer((adjustment + mixture)[TRAIN:])


def bart(trial: Trial, seed: int) -> Answer:
    """Trees fit lines badly, so both ensembles start from the elastic net's covariate terms."""
    x = logs(trial).to_numpy()
    offset = net_parts(x, trial.y)[0]
    model = BARTModel()
    model.sample(
        x[:TRAIN],
        trial.y - offset[:TRAIN],
        X_test=x[TRAIN:],
        num_gfr=10,
        num_burnin=100,
        num_mcmc=500,
        general_params={"random_seed": seed, "num_threads": 1},
    )
    return from_draws(model.y_hat_test.T + offset[TRAIN:])


def boosting(trial: Trial, seed: int) -> Answer:
    x = logs(trial).to_numpy()
    offset = net_parts(x, trial.y)[0]
    options = {} if trial.pairs else {"interactions": 0}
    model = ExplainableBoostingRegressor(n_jobs=1, random_state=seed, **options)
    model.fit(x[:TRAIN], trial.y - offset[:TRAIN])
    return Answer(model.predict(x[TRAIN:]) + offset[TRAIN:])


def scores(method: Callable[[Trial, int], Answer], trial: Trial, seed: int) -> dict[str, object]:
    """The error against the true mean, and the effect of moving all exposures between quartiles."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        answer, times = timed(lambda: method(trial, seed))
    return {
        "fingerprint": fingerprint(trial.y),
        "mse": np.mean((answer.predicted - trial.new_mean)[:TEST] ** 2),
        "true_effect": trial.new_mean[-1] - trial.new_mean[-2],
        "effect": answer.predicted[-1] - answer.predicted[-2],
        "lower": answer.interval[0],
        "upper": answer.interval[1],
        "cpu_seconds": times["cpu_seconds"] + answer.r_seconds,
        "unconverged": sum(issubclass(w.category, sa.ConvergenceWarning) for w in caught),
    }


def g_computation(trial: Trial, seed: int) -> dict[str, object]:
    """Linear quantile g-computation, for a rise of two quartile groups in every exposure.

    That is not quite the contrast of the other methods. So it is scored against its own target,
    which is what it would estimate from the same rows without noise.
    """
    exposures = trial.train[trial.exposures]
    groups = sum(exposures >= exposures.quantile(q) for q in (0.25, 0.5, 0.75))
    x = sm.add_constant(groups.join(trial.train[COVARIATES]))
    contrast = 2.0 * x.columns.isin(trial.exposures)
    effect = sm.OLS(trial.y, x).fit().t_test(contrast)
    lower, upper = effect.conf_int()[0]
    return {
        "fingerprint": fingerprint(trial.y),
        "true_effect": sm.OLS(trial.train_mean, x).fit().params @ contrast,
        "effect": effect.effect.item(),
        "lower": lower,
        "upper": upper,
    }


PREDICTORS = {
    "default": ours,
    **{
        name: functools.partial(mgcv, name) for name in ("mgcv, k = 5", "mgcv, k = 8", "mgcv, scat")
    },
    "Elastic net": elastic_net,
    "BART": bart,
    "Explainable boosting": boosting,
}
METHODS = {name: functools.partial(scores, method) for name, method in PREDICTORS.items()}
METHODS["Quantile g-computation"] = g_computation


def affordable(method: str, truth: str) -> int:
    """The number of data sets in the stored results. Ask for the others with --replicates."""
    if method in ("BART", "Explainable boosting", "mgcv, k = 5"):
        return 0
    if method == "mgcv, scat":
        return 50 if truth == "skewed noise" else 0
    return 10 if (method, truth) == ("default", "not additive") else 50


def store(table: pd.DataFrame, folder: Path) -> None:
    """Replace the rows of one method and truth, and compare the default with each rival again."""
    path, keys = folder / "held_out.csv", ["scenario", "method"]
    if path.exists():
        stored = pd.read_csv(path, dtype={"fingerprint": str})
        table = pd.concat([stored[(stored[keys] != table[keys].iloc[0]).any(axis=1)], table])
    table.to_csv(path, index=False, float_format="%.4g")
    if (table["method"] == "default").any():
        errors = table[[*keys, "replicate", "mse", "cpu_seconds"]].dropna()
        ratios = beside_default(errors, ["scenario"])
        ratios.to_csv(folder / "held_out_ratios.csv", index=False, float_format="%.4g")


def main() -> None:
    parser = argparse.ArgumentParser(description="Score methods on the held-out truths.")
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--truths", nargs="+", default=list(TRUTHS), choices=TRUTHS)
    parser.add_argument("--replicates", type=int, help="by default, as many as are stored")
    parser.add_argument("--output", type=Path, default=RESULTS)
    options = parser.parse_args()
    for method, truth in itertools.product(options.methods, options.truths):
        if count := options.replicates or affordable(method, truth):
            table = sa.study.run(
                {truth: TRUTHS[truth]}, {method: METHODS[method]}, count, workers=1
            )
            store(table, options.output)
            print(f"Stored {method}, {truth}", flush=True)


if __name__ == "__main__":
    main()
