"""A synthetic cohort in the shape of the neurobehavioral study of Wei et al., section 6."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sparseadd.simulate import Curve, Seed, fingerprint, standardized
from sparseadd.support.arguments import check_count
from sparseadd.support.types import Floats

# Each test's made-up mean and standard deviation. A negative one marks a time: lower is better.
TESTS = {
    "verbal_learning": (22.0, 4.5),
    "attention_ms": (425.0, -45.0),
    "verbal_recall": (8.0, 1.7),
    "digit_symbol_s": (118.0, -23.0),
    "finger_taps": (54.0, 9.0),
    "sequence_a_s": (43.0, -9.0),
    "verbal_recognition": (11.0, 2.5),
    "sequence_b_s": (65.0, -14.0),
}
# The direction and shape of each real effect, over lifetime days of use.
EFFECTS: list[tuple[int, Curve]] = [
    (-1, lambda days: days / (days + 15)),
    (-1, lambda days: np.log1p(days / 20)),
    (+1, lambda days: days**2 / (days**2 + 40**2)),
]


@dataclass(frozen=True, eq=False)
class SyntheticCohort:
    """A made-up cohort, with the truth behind it.

    Attributes
    ----------
    data
        One row a person: the tests in their own units, the exposures and the confounders.
    truth
        Each person's true mean on each test, in its own units.
    outcomes, lower_is_better, exposures, covariates, smooth_covariates
        The roles of the columns.
    components
        The overall curve of each real exposure: from lifetime days to standard deviations of a
        score on which higher is better, with mean zero over the cohort. Every test shares it.
    age_curve
        The overall effect of age, in the same units.

    Examples
    --------
    >>> cohort = sa.cohort.Cohort()(0)
    >>> cohort.terms
    ['agent_04', 'agent_10', 'agent_17']
    """

    data: pd.DataFrame
    truth: pd.DataFrame
    outcomes: list[str]
    lower_is_better: list[str]
    exposures: list[str]
    covariates: list[str]
    smooth_covariates: list[str]
    components: dict[str, Curve]
    age_curve: Curve

    @property
    def terms(self) -> list[str]:
        """The real exposures.

        Examples
        --------
        >>> len(sa.cohort.Cohort()(0).terms)
        3
        """
        return list(self.components)

    @property
    def fingerprint(self) -> str:
        """Eight hexadecimal digits that identify the data.

        Examples
        --------
        >>> len(sa.cohort.Cohort()(0).fingerprint)
        8
        """
        return fingerprint(self.data)


@dataclass(frozen=True)
class Cohort:
    """`n` farmers, their lifetime days of using `p` agents, six confounders and up to eight tests.

    Most people have never used a given agent. Use is correlated across agents, more so within each
    run of four, and rises with age and farm size, which also affect the tests.

    Parameters
    ----------
    effect
        The standard deviation of each of the three real curves, in units of a test's own. At the
        default, exposures and confounders explain about an eighth of the variance. Zero means none.
    correlation
        The correlation between one person's residuals on any two tests.

    Examples
    --------
    >>> sa.cohort.Cohort()(0).data.shape
    (701, 34)
    >>> sa.cohort.Cohort(effect=0, outcomes=2)(0).terms
    []
    """

    n: int = 701
    p: int = 20
    outcomes: int = 8
    effect: float = 0.15
    correlation: float = 0.4

    def __post_init__(self) -> None:
        check_count("n", self.n, 20)
        check_count("p", self.p, len(EFFECTS))
        check_count("outcomes", self.outcomes)
        if self.outcomes > len(TESTS):
            raise ValueError(f"outcomes can be at most {len(TESTS)}, not {self.outcomes}.")
        if not 0 <= self.effect <= 0.4:
            raise ValueError(f"effect must be from 0 to 0.4, not {self.effect}.")
        if not 0 <= self.correlation < 1:
            raise ValueError(f"correlation must be at least 0 and below 1, not {self.correlation}.")

    def __call__(self, rng: Seed = None) -> SyntheticCohort:
        rng = np.random.default_rng(rng)
        confounders = _confounders(rng, self.n)
        z = (confounders - confounders.mean()) / confounders.std()
        days = self._days(rng, (z["age"] + z["farm_acres"]).to_numpy())
        real = days.columns[(self.p * np.array([1, 3, 5]) - 1) // 6]
        components = {
            name: standardized(curve, days[name].to_numpy(), sign * self.effect)
            for name, (sign, curve) in zip(real, EFFECTS, strict=True)
            if self.effect > 0
        }
        ages = confounders["age"].to_numpy()
        age_curve = standardized(lambda age: (age - 45) ** 2, ages, -0.18)
        overall = sum((f(days[name]) for name, f in components.items()), age_curve(ages))
        slopes = rng.normal([-0.05, 0.02, -0.04, 0.0, 0.1], 0.02, (self.outcomes, 5))
        mean = overall[:, None] + z.drop(columns="age").to_numpy() @ slopes.T
        noise = np.sqrt(self.correlation) * rng.standard_normal((self.n, 1))
        noise = noise + np.sqrt(1 - self.correlation) * rng.standard_normal(mean.shape)
        # Scores have variance 1, so standardising a test leaves the true curves on their scale.
        scores = mean + np.sqrt(1 - mean.var(axis=0).mean()) * noise
        names = list(TESTS)[: self.outcomes]
        centre, spread = np.array([TESTS[name] for name in names]).T
        tests = pd.DataFrame(centre + spread * scores, columns=names).round(2)
        return SyntheticCohort(
            data=pd.concat([tests, days, confounders], axis=1),
            truth=pd.DataFrame(centre + spread * mean, columns=names),
            outcomes=names,
            lower_is_better=[name for name in names if TESTS[name][1] < 0],
            exposures=list(days.columns),
            covariates=list(confounders.columns.drop("age")),
            smooth_covariates=["age"],
            components=components,
            age_curve=age_curve,
        )

    def _days(self, rng: np.random.Generator, opportunity: Floats) -> pd.DataFrame:
        habit = 0.15 * opportunity + 0.5 * rng.standard_normal(self.n)
        family = rng.standard_normal((self.n, self.p))[:, np.arange(self.p) // 4]
        use = habit[:, None] + 0.5 * family + 0.67 * rng.standard_normal((self.n, self.p))
        never = (rng.uniform(0.55, 0.85, self.p) * self.n).astype(int)
        excess = use - np.sort(use, axis=0)[never, np.arange(self.p)]
        days = np.ceil(np.exp(2.3 + 1.5 * excess + 0.7 * rng.standard_normal(use.shape)))
        names = [f"agent_{j + 1:02}" for j in range(self.p)]
        return pd.DataFrame(np.where(excess > 0, days, 0.0), columns=names)


def _confounders(rng: np.random.Generator, n: int) -> pd.DataFrame:
    site = rng.permutation(n) % 2
    columns = {
        "age": 32 + 60 * rng.beta(3, 3.2, n),
        "site": site,
        "farm_acres": rng.lognormal(6 - 0.6 * site, 0.7),
        "packs_per_year": (rng.permutation(n) < 0.4 * n) * rng.gamma(2, 90, n),
        "drinks_per_year": (rng.permutation(n) < 0.6 * n) * rng.gamma(1.2, 110, n),
        "education_years": 8 + rng.binomial(12, 0.43, n),
    }
    return pd.DataFrame(columns).round().astype(float)
