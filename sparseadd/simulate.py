"""Synthetic data with a known truth. A scenario is called with a seed or a random generator."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from sparseadd.support.arguments import check_choice, check_count
from sparseadd.support.types import Floats

Curve = Callable[..., Floats]
Seed = np.random.Generator | int | None
Covariates = Literal["gaussian", "ar1", "uniform"]
Kind = Literal["linear", "saturating", "threshold", "u_shaped", "wiggly", "mixed", "noise"]
Exposures = Literal["gaussian", "uniform", "skewed", "tied", "correlated"]

TEST_ROWS = 500
SHAPES = ("linear", "saturating", "threshold", "u_shaped", "wiggly")


@dataclass(frozen=True, eq=False)
class Synthetic:
    """One synthetic data set, with the truth behind it.

    Attributes
    ----------
    data
        The outcome "y" and the exposures.
    test
        500 new rows of exposures, clipped to the range of `data`, so that an error on them
        measures the fit and not a method's rule for extrapolating.
    truth
        The true mean at the rows of `test`.
    components
        The true function of each real term. It takes the term's column, or its two columns.
    noise_variance
        The variance of "y" about its mean.
    interactions
        Whether every pair of exposures is a candidate term.

    Examples
    --------
    >>> synthetic = sa.simulate.MainEffects()(0)
    >>> synthetic.terms
    ['x1', 'x2', 'x3', 'x4']
    >>> synthetic.components["x2"](np.array([0.0, 1.0]))
    array([-1.,  1.])
    """

    data: pd.DataFrame
    test: pd.DataFrame
    truth: Floats
    components: dict[str, Curve]
    noise_variance: float
    interactions: bool = False

    @property
    def exposures(self) -> list[str]:
        """The names of the exposure columns.

        Examples
        --------
        >>> sa.simulate.MainEffects(p=4)(0).exposures
        ['x1', 'x2', 'x3', 'x4']
        """
        return list(self.test.columns)

    @property
    def terms(self) -> list[str]:
        """The labels of the real terms.

        Examples
        --------
        >>> sa.simulate.Interaction()(0).terms
        ['x1', 'x3', 'x1:x3']
        """
        return list(self.components)

    @property
    def fingerprint(self) -> str:
        """Eight hexadecimal digits that identify the data, the test rows and their truth.

        Examples
        --------
        >>> scenario = sa.simulate.MainEffects()
        >>> scenario(0).fingerprint == scenario(1).fingerprint
        False
        """
        return fingerprint(self.data, self.test, self.truth)


@dataclass(frozen=True)
class MainEffects:
    """The design of Wei et al., section 5.1: four real curves, and noise of variance 1.5.

    `covariates` are independent "gaussian", Gaussian with correlation 0.5^|j−k| ("ar1"), or
    independent "uniform". All rows are scaled by the minimum and maximum of the training rows, and
    the test rows are then clipped to the unit interval. (The paper leaves this open.)

    Examples
    --------
    >>> sa.simulate.MainEffects()(0).data.shape
    (200, 51)
    >>> sa.simulate.MainEffects(n=500, p=20, covariates="ar1")(0).test.shape
    (500, 20)
    """

    n: int = 200
    p: int = 50
    covariates: Covariates = "gaussian"

    def __post_init__(self) -> None:
        check_count("n", self.n, 2)
        check_count("p", self.p, 4)
        check_choice("covariates", self.covariates, get_args(Covariates))

    def __call__(self, rng: Seed = None) -> Synthetic:
        rng = np.random.default_rng(rng)
        x = _unit_rows(rng, self.n, self.p, self.covariates)
        return _assemble(rng, x, {(0,): _f1, (1,): _f2, (2,): _f3, (3,): _f4}, 1.5, False)


@dataclass(frozen=True)
class Interaction:
    """The design of Wei et al., section 5.3: f₁(x1) + f₂(x3) + f₃(x1·x3), and unit noise.

    Covariates are drawn and scaled as in `MainEffects`.

    Examples
    --------
    >>> sa.simulate.Interaction()(0).terms
    ['x1', 'x3', 'x1:x3']
    """

    n: int = 200
    p: int = 10
    covariates: Covariates = "gaussian"

    def __post_init__(self) -> None:
        check_count("n", self.n, 2)
        check_count("p", self.p, 3)
        check_choice("covariates", self.covariates, get_args(Covariates))

    def __call__(self, rng: Seed = None) -> Synthetic:
        rng = np.random.default_rng(rng)
        x = _unit_rows(rng, self.n, self.p, self.covariates)
        return _assemble(rng, x, {(0,): _f1, (2,): _f2, (0, 2): lambda u, v: _f3(u * v)}, 1.0, True)


@dataclass(frozen=True)
class RandomCurves:
    """An additive truth whose curves, and the exposures they act on, are new in each data set.

    Parameters
    ----------
    kind
        "linear", "saturating", "threshold" (a hinge or a steep step), "u_shaped", "wiggly",
        "mixed" (each curve one of those five) or "noise" (no curve at all).
    exposures
        Independent "gaussian" or "uniform"; "skewed" (log-normal); "tied" (log-normal, with 30 to
        85% of each column recorded as zero); or "correlated" (Gaussian, 0.9^|j−k|). The logarithms
        of skewed and tied exposures have correlation 0.4^|j−k|, and a coin decides whether each
        curve takes its shape on the dose or on the log dose.
    real, signal
        The number of real exposures, and the standard deviation of each one's curve. The noise has
        variance 1, so the default is sparse and strong, `real=10, signal=0.15` dense and weak.
    interactions
        Whether pairs are candidate terms. None of them is real.

    Examples
    --------
    >>> len(sa.simulate.RandomCurves()(0).terms)
    3
    >>> sa.simulate.RandomCurves("noise", "tied")(0).terms
    []
    """

    kind: Kind = "mixed"
    exposures: Exposures = "gaussian"
    n: int = 300
    p: int = 20
    real: int = 3
    signal: float = 0.4
    interactions: bool = False

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, get_args(Kind))
        check_choice("exposures", self.exposures, get_args(Exposures))
        check_count("n", self.n, 2)
        check_count("real", self.real)
        check_count("p", self.p, 1 if self.kind == "noise" else self.real)
        if not 0 < self.signal < np.inf:
            raise ValueError('signal must be a positive number. For none, use kind="noise".')

    def __call__(self, rng: Seed = None) -> Synthetic:
        rng = np.random.default_rng(rng)
        x = _clip_test_rows(self._doses(rng, self.n + TEST_ROWS))
        curves: dict[tuple[int, ...], Curve] = {}
        for j in np.sort(rng.permutation(self.p)[: 0 if self.kind == "noise" else self.real]):
            shape = rng.choice(SHAPES) if self.kind == "mixed" else self.kind
            logged = self.exposures in ("skewed", "tied") and rng.random() < 0.5
            size = self.signal * rng.choice([-1, 1])
            curves[j,] = standardized(_random_curve(rng, shape, x[:, j], logged), x[:, j], size)
        return _assemble(rng, x, curves, 1.0, self.interactions)

    def _doses(self, rng: np.random.Generator, rows: int) -> Floats:
        if self.exposures == "uniform":
            return rng.random((rows, self.p))
        if self.exposures in ("gaussian", "correlated"):
            return _ar1(rng, rows, self.p, 0.9 if self.exposures == "correlated" else 0.0)
        doses = np.exp(_ar1(rng, rows, self.p, 0.4))
        if self.exposures == "tied":
            ranks = (rng.uniform(0.3, 0.85, self.p) * self.n).astype(int)
            doses[doses < np.sort(doses[: self.n], axis=0)[ranks, np.arange(self.p)]] = 0
        return doses


def standardized(curve: Curve, x: Floats, size: float) -> Curve:
    """`curve`, shifted and scaled to mean zero and standard deviation |size| over `x`."""
    values = curve(x)
    centre, scale = values.mean(), size / values.std()
    return lambda at: (curve(np.asarray(at, dtype=float)) - centre) * scale


def fingerprint(*tables: pd.DataFrame | Floats) -> str:
    """A short hash of some numbers, rounded so that a processor's last bits do not matter."""
    rounded = (np.rint(np.asarray(table) * 1e4).astype("<i8").tobytes() for table in tables)
    return hashlib.blake2s(b"".join(rounded), digest_size=4).hexdigest()


def _random_curve(rng: np.random.Generator, shape: str, x: Floats, logged: bool) -> Curve:
    # Half the least detected value stands in for zero, as it does for a detection limit.
    offset = x[x > 0].min() / 2 if logged else 0.0
    dose: Curve = (lambda at: np.log(np.maximum(at, offset))) if logged else np.asarray
    spread, distinct = dose(x).std(), np.unique(dose(x))
    low, high = {"saturating": (0.05, 0.4), "threshold": (0.3, 0.8)}.get(shape, (0.3, 0.7))
    turn = np.quantile(distinct, rng.uniform(low, high))
    width, steep = rng.uniform(0.5, 1.5), rng.random() < 1 / 3
    frequency, phase = rng.uniform([1.0, 2.0], [2.0, 4.0]), rng.uniform(0, 2 * np.pi, 2)
    forms: dict[str, Curve] = {
        "linear": lambda z: z,
        "saturating": lambda z: np.tanh(z / width),
        "threshold": lambda z: np.tanh(5 * z / width) if steep else np.maximum(z, 0),
        "u_shaped": lambda z: np.hypot(z, width**2),
        "wiggly": lambda z: np.sin(z[..., None] * frequency + phase).sum(axis=-1),
    }
    return lambda at: forms[shape]((dose(at) - turn) / spread)


def _ar1(rng: np.random.Generator, rows: int, p: int, correlation: float) -> Floats:
    x = rng.standard_normal((p, rows))
    for j in range(1, p):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    return x.T


def _clip_test_rows(x: Floats) -> Floats:
    return x.clip(x[:-TEST_ROWS].min(axis=0), x[:-TEST_ROWS].max(axis=0))


def _unit_rows(rng: np.random.Generator, n: int, p: int, covariates: Covariates) -> Floats:
    rows, correlation = n + TEST_ROWS, 0.5 if covariates == "ar1" else 0.0
    x = rng.random((rows, p)) if covariates == "uniform" else _ar1(rng, rows, p, correlation)
    x = _clip_test_rows(x)
    return (x - x.min(axis=0)) / np.ptp(x, axis=0)


def _assemble(
    rng: np.random.Generator,
    x: Floats,
    curves: dict[tuple[int, ...], Curve],
    noise_variance: float,
    interactions: bool,
) -> Synthetic:
    """Split the rows of `x` into training and test rows. `curves` is keyed by column numbers."""
    n = len(x) - TEST_ROWS
    names = [f"x{j + 1}" for j in range(x.shape[1])]
    mean = sum((f(*x.T[list(term)]) for term, f in curves.items()), np.zeros(len(x)))
    y = mean[:n] + np.sqrt(noise_variance) * rng.standard_normal(n)
    data = pd.DataFrame(np.column_stack([y, x[:n]]), columns=["y", *names])
    components = {":".join(names[j] for j in term): f for term, f in curves.items()}
    test = pd.DataFrame(x[n:], columns=names)
    return Synthetic(data, test, mean[n:], components, noise_variance, interactions)


def _f1(x: Floats) -> Floats:
    return np.exp(1.1 * x**3) - 2


def _f2(x: Floats) -> Floats:
    return 2 * x - 1


def _f3(x: Floats) -> Floats:
    return np.sin(4 * np.pi * x)


def _f4(x: Floats) -> Floats:
    return np.log(np.expm1(2) * x + 1) - 1
