"""The default model on exposures like a real cohort's: awkward noise, weak effects and a modifier.

    python benchmarks/cohorts.py

Every outcome is synthetic, with 1,000 rows and 20 exposures, adjusted for age, sex and log
creatinine. Slopes are per standard deviation of a log exposure, the noise has variance one, and the
real exposures are drawn afresh for each data set. The exposures are synthetic too, and the results
go to data/results/cohorts_synthetic.csv. If SPARSEADD_SHARED_DATA names a folder that holds
nhanes_cognition_metals.csv, its first 20 exposures are used instead, for cohorts_nhanes.csv.

The truth is a function of the values as recorded, fills included, so the fits censor nothing.
benchmarks/incomplete.py studies censoring. A run takes under ten CPU minutes. The column
`replicates` gives the number of data sets behind each stored row.
"""

import argparse
import os
import warnings
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm

import sparseadd as sa

ROOT = Path(__file__).resolve().parents[1]
REAL = os.environ.get("SPARSEADD_SHARED_DATA")
ROWS = 1000
EXPOSURES = [f"x{j}" for j in range(1, 21)]
COVARIATES = ["age", "male", "log_creatinine"]
SHARES_BELOW_LIMIT = [0.5, 0.35, 0.2, 0.2, 0.2, 0.08, 0.04, 0.04] + [0.0] * 12


def synthetic_exposures(rng: np.random.Generator) -> pd.DataFrame:
    """Urinary markers: all share the urine's dilution, 14 share one source and six another.

    The logs have a median correlation near 0.3, and one pair has about 0.9. They are themselves
    skewed, and up to half of a column is one filled value.
    """
    dilution, metals, smoke = rng.standard_normal((3, ROWS, 1))
    shared = dilution * rng.uniform(0.3, 0.7, 20)
    shared[:, :14] += metals * rng.uniform(0.1, 0.5, 14)
    shared[:, 14:] += smoke * rng.uniform(0.45, 0.6, 6)
    own = rng.standard_t(8, (ROWS, 20)) / np.sqrt(8 / 6)
    normal = shared + np.sqrt(1 - shared.var(axis=0)) * own
    normal[:, 19] = 0.95 * normal[:, 18] + np.sqrt(1 - 0.95**2) * rng.standard_normal(ROWS)
    skew = rng.uniform(-0.15, 0.5, 20)
    values = np.exp(rng.uniform(0.6, 1.1, 20) * (normal + skew * np.logaddexp(0, 2 * normal)))
    limits = np.quantile(values, rng.permutation(SHARES_BELOW_LIMIT), axis=0).diagonal()
    filled = np.where(values < limits, limits / np.sqrt(2), values)
    return pd.DataFrame(filled.round(3).clip(0.001), columns=EXPOSURES).assign(
        age=rng.integers(60, 81, ROWS),
        male=(0.3 * dilution[:, 0] + rng.standard_normal(ROWS) > 0).astype(int),
        log_creatinine=4.5 + 0.7 * dilution[:, 0] + 0.2 * rng.standard_normal(ROWS),
    )


@cache
def real_exposures(folder: str) -> pd.DataFrame:
    """The 1,000 adults of NHANES 2011-2014 who have all of 14 urinary metals and six PAHs."""
    survey = pd.read_csv(Path(folder) / "nhanes_cognition_metals.csv")
    table = survey.loc[:, "urine_antimony":"oh_pyrene1"].set_axis(EXPOSURES, axis=1)
    table = table.join(survey[["age", "male"]])
    table["log_creatinine"] = np.log(survey["urine_creatinine"])
    return table.dropna().reset_index(drop=True)


class Case(NamedTuple):
    """A data set, and the truth behind it."""

    design: "Design"
    data: pd.DataFrame
    outcomes: list[str]
    slopes: pd.Series  # of the real exposures, per unit of their logs
    modified: str  # the exposure whose slope may differ by sex
    effect: pd.Series  # the exposures' part of each row's mean, centred
    fresh: pd.Series  # a second outcome for each row


@dataclass(frozen=True)
class Design:
    """Some equal slopes, and a kind of noise. `difference` is men's extra slope on one of them."""

    count: int = 0
    slope: float = 0.0
    noise: str = "normal"
    keep: bool = False
    codes: int = 0
    outcomes: int = 1
    groups: bool = False
    difference: float | None = None

    def __call__(self, rng: np.random.Generator) -> Case:
        data = real_exposures(REAL).copy() if REAL else synthetic_exposures(rng)
        logs = np.log(data[EXPOSURES])
        scores = (logs - logs.mean()) / logs.std()
        order = rng.permutation(EXPOSURES).tolist()
        real = order[: self.count]
        effect = self.slope * scores[real].sum(axis=1)
        mean = effect + 0.03 * data["age"] + 0.3 * data["male"] + 0.2 * data["log_creatinine"]
        if self.difference:
            mean += self.difference * (data["male"] - 0.5) * scores[order[0]]
        if self.groups:
            data["household"] = np.arange(ROWS) // 4
            mean += rng.normal(0, 0.7, ROWS)[data["household"]]
        errors = partial(self._errors, scores[rng.choice(EXPOSURES)].to_numpy(), rng)
        outcomes = [f"y{k}" for k in range(self.outcomes)]
        common = errors() if self.outcomes > 1 else None
        for name in outcomes:
            data[name] = mean + (errors() if common is None else 0.6 * common + 0.8 * errors())
        data.loc[rng.choice(ROWS, self.codes, replace=False), "y0"] = -999
        slopes = self.slope / logs.std()[real]
        return Case(self, data, outcomes, slopes, order[0], effect, mean + errors())

    def _errors(self, widening: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        errors = rng.standard_normal(ROWS)
        if "log-normal" in self.noise:
            errors = (np.exp(errors) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
        if self.noise == "t3":
            errors = rng.standard_t(3, ROWS) / np.sqrt(3)
        spread = np.exp(0.4 * widening * ("unequal" in self.noise))
        return errors * spread / np.sqrt(np.mean(spread**2))


def selection(case: Case, selected: list[str]) -> dict[str, float]:
    """Counts, and percentages. The false discovery rate is the mean of `false_share`."""
    found = len(set(selected) & set(case.slopes.index))
    false = len(selected) - found
    return {
        "found": found,
        "any_false": 100.0 * (false > 0),
        "false_share": 100 * false / max(len(selected), 1),
    }


def verdicts(name: str, intervals: Any, truth: Any) -> dict[str, float]:
    """How often rows of (lower, upper) hold the truth and exclude zero, and their mean width."""
    lower, upper = np.atleast_2d(intervals).astype(float).T
    return {
        f"{name}_covered": 100 * np.mean((lower <= truth) & (truth <= upper)),
        f"{name}_detected": 100 * np.mean((lower > 0) | (upper < 0)),
        f"{name}_width": np.mean(upper - lower),
    }


def mixture(case: Case, estimate: float, interval: Any) -> dict[str, float]:
    """Scores of the effect of moving all the exposures from their lower to their upper quartile."""
    truth = case.slopes @ log_ranges(case)[case.slopes.index]
    scores = {"mixture_truth": truth, "mixture_bias": estimate - truth}
    return scores | verdicts("mixture", interval, truth)


def log_ranges(case: Case) -> pd.Series:
    logs = np.log(case.data[EXPOSURES].quantile([0.25, 0.75]))
    return logs.loc[0.75] - logs.loc[0.25]


def fitted(case: Case, seed: int, **options: Any) -> sa.SparseAdditiveFit:
    # Short chains may warn, and so do codes for missing values, as they should.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = sa.SparseAdditive(
            case.data,
            case.outcomes if len(case.outcomes) > 1 else "y0",
            EXPOSURES,
            covariates=[name for name in COVARIATES if name != options.get("by")],
            keep=EXPOSURES if case.design.keep else [],
            group="household" if case.design.groups else None,
            below_limit=False,
            **options,
        )
        return model.fit(seed, chains=2, draws=400, warmup=60, thin=1, workers=1)


def additive(case: Case, seed: int, errors: str) -> dict[str, float]:
    """`error` is the mean squared error of the sum of the curves, over the rows."""
    fit = fitted(case, seed, errors=errors)
    scores = selection(case, fit.selected)
    if len(case.outcomes) > 1 or case.design.groups:
        return scores
    alike = case.data.assign(**case.data[COVARIATES].iloc[0])
    curves = fit.predict(alike, interval=None)["mean"]
    scores["error"] = np.var(curves - case.effect)
    low, high = (case.data[EXPOSURES].quantile(q).to_dict() for q in (0.25, 0.75))
    whole = fit.contrast(high, low).iloc[0]
    scores |= mixture(case, whole["mean"], whole[["lower", "upper"]])
    some = case.data.sample(100, random_state=seed)
    predicted = fit.predict(some, interval="predictive")
    fresh = case.fresh[some.index]
    scores["prediction_bias"] = (predicted["mean"] - fresh).mean()
    scores["prediction_below"] = 100 * (fresh < predicted["lower"]).mean()
    scores["prediction_covered"] = 100 * fresh.between(predicted.lower, predicted.upper).mean()
    if len(case.slopes):
        table = fit.exposure_effects(list(case.slopes.index)).xs(0.5, level="others_at")
        truth = (case.slopes * np.log(table["high"] / table["low"]))[table.index].to_numpy()
        scores |= verdicts("shrunk", table[["lower", "upper"]], truth)
        scores |= verdicts("unshrunk", table[["unshrunk_lower", "unshrunk_upper"]], truth)
    return scores


def regression(case: Case, **more: pd.Series) -> Any:
    """Least squares on the logs, which is the true form, with HC3 sandwich standard errors."""
    columns = np.log(case.data[EXPOSURES]).join(case.data[COVARIATES]).assign(constant=1, **more)
    return sm.OLS(case.data["y0"], columns).fit(cov_type="HC3")


def least_squares(case: Case, seed: int) -> dict[str, float]:
    """It selects by Bonferroni's rule at 5%."""
    result = regression(case)
    scores = selection(case, [name for name in EXPOSURES if result.pvalues[name] < 0.05 / 20])
    curves = np.log(case.data[EXPOSURES]) @ result.params[EXPOSURES]
    scores["error"] = np.var(curves - case.effect)
    ranges = log_ranges(case).reindex(result.params.index, fill_value=0)
    whole = result.t_test(ranges.to_numpy())
    scores |= mixture(case, whole.effect.item(), whole.conf_int())
    if len(case.slopes):
        real = case.slopes.index
        intervals = result.conf_int().loc[real].mul(ranges[real], axis=0)
        scores |= verdicts("unshrunk", intervals, (case.slopes * ranges[real]).to_numpy())
    return scores


def modified(case: Case, seed: int) -> list[dict[str, Any]]:
    """Whether each way of asking finds that one exposure's effect differs by sex."""
    fit = fitted(case, seed, by="male")
    row = fit.modification().loc[case.modified].iloc[0]
    product = np.log(case.data[case.modified]) * case.data["male"]
    detected = {
        "least squares": regression(case, product=product).pvalues["product"] < 0.05,
        "unshrunk": row["unshrunk_lower"] > 0 or row["unshrunk_upper"] < 0,
        "shrunk": row["lower"] > 0 or row["upper"] < 0,
        "any modification selected": any(":" in term for term in fit.selected),
    }
    return [{"method": k, "difference_detected": 100.0 * v} for k, v in detected.items()]


DEFAULT = {"default": partial(additive, errors="robust")}
BOTH = DEFAULT | {"least squares": least_squares}
# The real exposures check the default. The synthetic ones also show what it mends.
ALL = BOTH if REAL else BOTH | {"gaussian": partial(additive, errors="gaussian")}
NOISES = ["normal", "log-normal", "t3", "unequal", "unequal log-normal"]
STUDIES: dict[str, tuple[Design, dict[str, Any]]] = {
    **{f"no effect, {noise}": (Design(noise=noise), ALL) for noise in NOISES},
    "three slopes, log-normal": (Design(3, 0.1, "log-normal"), ALL),
    "ten weak": (Design(10, 0.04), BOTH),
    "four strong": (Design(4, 0.25), BOTH),
    "no effect, all kept": (Design(keep=True), DEFAULT),
    "sexes differ": (Design(1, 0.1, difference=0.16), {"by": modified}),
    "sexes alike": (Design(1, 0.1, difference=0.0), {"by": modified}),
}
if not REAL:
    STUDIES |= {
        "three slopes, normal": (Design(3, 0.1), ALL),
        "four strong, codes": (Design(4, 0.25, codes=5), DEFAULT),
        "no effect, three outcomes": (Design(noise="unequal", outcomes=3), DEFAULT),
        "no effect, groups": (Design(noise="log-normal", groups=True), DEFAULT),
    }


def main() -> None:
    name = "cohorts_nhanes" if REAL else "cohorts_synthetic"
    parser = argparse.ArgumentParser(description="Score the default on cohort-like exposures.")
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--output", type=Path, default=ROOT / f"data/results/{name}.csv")
    options = parser.parse_args()
    parts = []
    for label, (design, methods) in STUDIES.items():
        results = sa.study.run(
            {label: design},
            methods,
            options.replicates,
            store=ROOT / "_build" / f"{name}.sqlite",
            workers=options.workers,
        )
        parts.append(sa.study.summarize(results))
        print(label, flush=True)
    pd.concat(parts).to_csv(options.output, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
