"""Coverage, false selection and power for surveys, survival times and matched sets.

    python benchmarks/surveys.py

Each design gives synthetic data sets in which three of ten correlated exposures have real slopes
on their logarithms, and as many in which none has. "default" is the model that suits the design.
"weights only" leaves out a survey's strata and clusters, and "ignored" the whole design or the
matching. The script takes about six CPU minutes, and stores data/results/surveys.csv.

All scores are percentages. `mixture_coverage` is of the shrunk effect of moving every exposure from
the population's lower quartile to its upper one, and `mixture_found` says whether that interval
excludes zero. `unshrunk_coverage` is over all ten exposures, and `shrunk_coverage` over the three
real ones. `found` is the share of those that are selected, and `unshrunk_found` the share whose
unshrunk interval excludes zero.
"""

import argparse
import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

import sparseadd as sa

ROOT = Path(__file__).resolve().parents[1]
NAMES = [f"x{j + 1}" for j in range(10)]
PATTERN = np.r_[1.0, 0.7, 0.4, np.zeros(7)]
QUARTILE = ndtri(0.75)


class Case(NamedTuple):
    """A data set, its model's arguments, and the true slope on each log exposure."""

    data: pd.DataFrame
    arguments: dict[str, Any]
    slopes: np.ndarray


def clustered(rng: np.random.Generator, unit: np.ndarray, share: float, count: int) -> np.ndarray:
    """Standard normal columns, with that share of their variance between the units."""
    between = rng.standard_normal((unit.max() + 1, count))[unit]
    return np.sqrt(share) * between + np.sqrt(1 - share) * rng.standard_normal(between.shape)


def people(rng: np.random.Generator, unit: np.ndarray, share: float) -> pd.DataFrame:
    """Log-normal exposures whose logarithms are correlated at 0.3, and a covariate."""
    normal = clustered(rng, unit, share, len(NAMES) + 1)
    logs = np.sqrt(0.3) * normal[:, :1] + np.sqrt(0.7) * normal[:, 1:]
    return pd.DataFrame(np.exp(logs), columns=NAMES).assign(z=rng.standard_normal(len(unit)))


def link_of(data: pd.DataFrame, slopes: np.ndarray) -> np.ndarray:
    return (np.log(data[NAMES]) @ slopes + 0.3 * data["z"]).to_numpy()


def followed(link: np.ndarray, noise: np.ndarray, share: float) -> dict[str, np.ndarray]:
    """Times with proportional hazards, in whole months, until that share has died."""
    death = -np.log(ndtr(noise)) / np.exp(link)
    end = np.quantile(death, share)
    return {"y": death <= end, "months": np.floor(120 * np.minimum(death / end, 1))}


def arguments_for(family: str) -> dict[str, Any]:
    arguments = {"outcome": "y", "exposures": NAMES, "covariates": ["z"], "family": family}
    return arguments | ({"time": "months"} if family == "cox" else {})


@dataclass(frozen=True)
class Sample:
    """Two units in each stratum. They hold 20% of the exposures' variance, and 5% of the noise's.

    The chance of being sampled depends on the noise, and on its product with an exposure that has
    no effect. The noise is mapped to each family's own, so the slopes are the population's.
    """

    family: str
    strata: int
    rows: int
    signal: float

    def __call__(self, rng: np.random.Generator) -> Case:
        unit = rng.integers(2 * self.strata, size=2 * self.rows)
        data, slopes = people(rng, unit, 0.2), self.signal * PATTERN
        noise, link = clustered(rng, unit, 0.05, 1)[:, 0], link_of(data, slopes)
        outcomes = {
            "gaussian": {"y": link + noise},
            "binomial": {"y": link + logit(ndtr(noise)) > 1},
            "cox": followed(link, noise, 0.25),
        }
        lean = 0.4 * noise * (1 + np.log(data["x10"])) + rng.standard_normal(len(unit))
        chance = 0.1 + 0.8 * expit(lean)
        data = data.assign(**outcomes[self.family], w=1 / chance, stratum=unit // 2, psu=unit % 2)
        arguments = arguments_for(self.family) | {"survey": sa.Survey("w", "stratum", "psu")}
        return Case(data[rng.random(len(unit)) < chance], arguments, slopes)


@dataclass(frozen=True)
class FollowUp:
    """Independent people, followed until there have been so many events."""

    events: int
    rows: int
    signal: float

    def __call__(self, rng: np.random.Generator) -> Case:
        data, slopes = people(rng, np.arange(self.rows), 0), self.signal * PATTERN
        noise = rng.standard_normal(self.rows)
        outcome = followed(link_of(data, slopes), noise, self.events / self.rows)
        return Case(data.assign(**outcome), arguments_for("cox"), slopes)


@dataclass(frozen=True)
class MatchedSets:
    """One case and three controls, who share half of each exposure's variance."""

    sets: int
    signal: float

    def __call__(self, rng: np.random.Generator) -> Case:
        unit = np.arange(4 * self.sets) // 4
        data, slopes = people(rng, unit, 0.5), self.signal * PATTERN
        liability = (link_of(data, slopes) + rng.gumbel(size=len(unit))).reshape(-1, 4)
        case = liability == liability.max(axis=1, keepdims=True)
        arguments = arguments_for("binomial") | {"strata": "set"}
        return Case(data.assign(y=case.ravel(), set=unit), arguments, slopes)


DESIGNS: dict[str, Sample | FollowUp | MatchedSets] = {
    "Gaussian, 15 df": Sample("gaussian", 15, 1500, 0.25),
    "Gaussian, 90 df": Sample("gaussian", 90, 3000, 0.15),
    "binary, 15 df": Sample("binomial", 15, 1500, 0.5),
    "survival, 15 df": Sample("cox", 15, 1500, 0.4),
    "100 events": FollowUp(100, 1000, 0.5),
    "1,000 events": FollowUp(1000, 3000, 0.17),
    "700 matched sets": MatchedSets(700, 0.35),
}


def score(case: Case, seed: int, **changes: Any) -> dict[str, float]:
    """Percentages for one data set."""
    # Chains this short seldom reach the R-hat that a user's fit must.
    with warnings.catch_warnings(action="ignore", category=sa.ConvergenceWarning):
        model = sa.SparseAdditive(case.data, **case.arguments | changes)
        fit = model.fit(seed, chains=2, draws=400, warmup=60, thin=1, workers=1)
    if not case.slopes.any():
        return {"nothing_selected": 100.0 * (not fit.selected)}
    high, low = (dict.fromkeys(NAMES, np.exp(side * QUARTILE)) for side in (1, -1))
    mixture = fit.contrast(high, low, ratio=False).iloc[0]
    each = fit.exposure_effects(ratio=False).xs(0.5, level="others_at")
    truth, real = case.slopes * np.log(each["high"] / each["low"]), case.slopes != 0
    together = 2 * QUARTILE * case.slopes.sum()
    scores = {
        "mixture_coverage": mixture["lower"] <= together <= mixture["upper"],
        "unshrunk_coverage": truth.between(each["unshrunk_lower"], each["unshrunk_upper"]).mean(),
        "shrunk_coverage": truth.between(each["lower"], each["upper"])[real].mean(),
        "mixture_found": mixture["lower"] > 0,
        "unshrunk_found": (each["unshrunk_lower"] > 0)[real].mean(),
        "found": each.index[real].isin(fit.selected).mean(),
    }
    return {name: 100.0 * value for name, value in scores.items()}


def methods_for(design: Sample | FollowUp | MatchedSets) -> dict[str, Any]:
    methods: dict[str, Any] = {"default": score}
    if isinstance(design, Sample) and design.family == "gaussian":
        methods["weights only"] = partial(score, survey=sa.Survey("w"))
    if not isinstance(design, FollowUp):
        methods["ignored"] = partial(score, survey=None, strata=None)
    return methods


def summarized(name: str, replicates: int, seed: int, workers: int | None) -> pd.DataFrame:
    """One design's mean scores, with a row for each method."""
    design, parts = DESIGNS[name], []
    scenarios = {name: design, f"{name}, noise": replace(design, signal=0.0)}
    for label, method in methods_for(design).items():
        # The wrong analyses are only for comparison, and get fewer data sets.
        count = replicates // (1 if label == "default" else 4)
        results = sa.study.run(scenarios, {label: method}, count, seed=seed, workers=workers)
        summary = sa.study.summarize(results.assign(design=name), ["design", "method"])
        parts.append(summary.assign(replicates=count))
    return pd.concat(parts).round(1)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure coverage, false selection and power.")
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--output", type=Path, default=ROOT / "data/results/surveys.csv")
    options = parser.parse_args()
    parts = [
        summarized(name, options.replicates, options.seed, options.workers) for name in DESIGNS
    ]
    pd.concat(parts).to_csv(options.output, index=False)


if __name__ == "__main__":
    main()
