"""Synthetic outcomes on real exposures: four kinds of truth, drawn afresh for each data set.

The exposures are the first 20 of nhanes_cognition_metals.csv, which data/README.md describes. It is
read from the folder that SPARSEADD_SHARED_DATA names. The default prior was not tuned on these
truths, and must not be.
"""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from sparseadd.support.types import Floats

EXPOSURES, TRAIN, TEST = 20, 600, 400
COVARIATES = ["age", "male", "log_creatinine"]
Truth = Callable[[np.random.Generator, Floats], Floats]


class Trial(NamedTuple):
    """One data set. After its test rows, `new` has all exposures at each of their quartiles."""

    y: Floats
    train: pd.DataFrame
    new: pd.DataFrame
    train_mean: Floats
    new_mean: Floats
    pairs: bool

    @property
    def exposures(self) -> list[str]:
        return list(self.train.columns[:EXPOSURES])


@functools.cache
def people() -> pd.DataFrame:
    table = pd.read_csv(Path(os.environ["SPARSEADD_SHARED_DATA"], "nhanes_cognition_metals.csv"))
    exposures = list(table.loc[:, "urine_antimony":].columns[:EXPOSURES])
    table = table.assign(log_creatinine=np.log(table["urine_creatinine"]))
    return table[exposures + COVARIATES].dropna().astype(float)


def scaled(values: Floats, size: float) -> Floats:
    return size * (values - values.mean()) / values.std()


def dose_response(rng: np.random.Generator, z: Floats) -> Floats:
    """One of five shapes in a standardised log dose, with a random place and width."""
    shifted = (z - rng.uniform(-0.6, 0.8)) / rng.uniform(0.5, 1.2)
    shapes = [
        expit(2 * shifted),  # Hill's equation
        np.logaddexp(0, 4 * shifted),  # a rounded threshold
        np.exp(rng.uniform(0.1, 0.4) * z),  # a power of the dose
        np.exp(-(shifted**2) / 2),  # an inverted U
        np.logaddexp(-shifted, 2 * shifted),  # a J
    ]
    return shapes[rng.integers(len(shapes))]


def sparse(rng: np.random.Generator, z: Floats) -> Floats:
    """Three to five curves of either sign, each with a standard deviation of 0.15 to 0.4."""
    real = rng.permutation(EXPOSURES)[: rng.integers(3, 6)]
    sizes = rng.uniform(0.15, 0.4, len(real)) * rng.choice([-1, 1], len(real))
    curves = [scaled(dose_response(rng, z[:, j]), s) for j, s in zip(real, sizes, strict=True)]
    return np.sum(curves, axis=0)


def dense(rng: np.random.Generator, z: Floats) -> Floats:
    """Eight to 14 weak monotone effects, of which a random 60 to 100% are expected to be harmful.

    Each is linear in the log dose, in a small power of the dose, or in a percentile.
    """
    harmful = rng.uniform(0.6, 1)
    total = np.zeros(len(z))
    for column in z.T[rng.permutation(EXPOSURES)[: rng.integers(8, 15)]]:
        shape = [column, np.exp(0.2 * column), ndtr(column)][rng.integers(3)]
        sign = 1 if rng.random() < harmful else -1
        total += scaled(shape, sign * rng.uniform(0.02, 0.08))
    return total


def not_additive(rng: np.random.Generator, z: Floats) -> Floats:
    """One of four surfaces in three exposures, with a standard deviation of 0.5 to 0.9."""
    a, b, c = z.T[rng.permutation(EXPOSURES)[:3]] - rng.uniform(-0.5, 0.5, (3, 1))
    surfaces = [
        expit(2 * np.log((np.exp(a) + np.exp(b) + np.exp(c)) / 3)),  # doses add, then saturate
        expit(2 * a) * expit(2 * b) + 0.3 * expit(2 * c),  # synergy
        (np.exp(a) + np.exp(b)) / (1 + np.exp(a) + np.exp(b) + 2 * np.exp(c)),  # antagonism
        np.logaddexp(0, 2 * (a + b + c)),  # a threshold in the sum of the logs
    ]
    return scaled(surfaces[rng.integers(len(surfaces))], rng.uniform(0.5, 0.9))


def draw(truth: Truth, skewed: bool, rng: np.random.Generator) -> Trial:
    """A random split of the people, a truth and noise of variance 1. No test row is clipped."""
    rows = people().sample(TRAIN + TEST, random_state=rng)
    quartiles = rows[:TRAIN].quantile([0.25, 0.75])
    quartiles[COVARIATES] = rows[COVARIATES].median().to_numpy()
    rows = pd.concat([rows, quartiles], ignore_index=True)
    z = standard_logs(rows).to_numpy()
    mean = truth(rng, z[:, :EXPOSURES]) + z[:, EXPOSURES:] @ rng.normal(0, 0.2, len(COVARIATES))
    noise = rng.standard_normal(TRAIN)
    if skewed:
        noise = (np.exp(noise) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
    train, new = rows[:TRAIN], rows[TRAIN:]
    pairs = truth is not_additive
    return Trial(mean[:TRAIN] + noise, train, new, mean[:TRAIN], mean[TRAIN:], pairs)


def standard_logs(rows: pd.DataFrame) -> pd.DataFrame:
    """Log exposures and the covariates, standardised over the training rows, which come first."""
    logs = np.log(rows.iloc[:, :EXPOSURES]).join(rows[COVARIATES])
    return (logs - logs[:TRAIN].mean()) / logs[:TRAIN].std()


TRUTHS = {
    "sparse curves": functools.partial(draw, sparse, False),
    "skewed noise": functools.partial(draw, sparse, True),
    "dense weak": functools.partial(draw, dense, False),
    "not additive": functools.partial(draw, not_additive, False),
}
