"""The sparse additive model, as users state it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.model import cautions, checking, crossvalidation, estimation, participants
from sparseadd.model.inference import Run
from sparseadd.model.options import Names, Options
from sparseadd.model.partners import partners_of
from sparseadd.model.specification import Specification, specify
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.support.messages import listed, warn

MEMORY_LIMIT = 8.0


@dataclass(eq=False, repr=False)
class SparseAdditive(Options):
    """An outcome as a sum of smooth curves in the exposures, most of them near zero.

    Parameters
    ----------
    data
        One row for each observation. Names and category labels match regardless of letter case
        and stray spaces.
    outcome
        A column, or a list of Gaussian outcomes that share an overall curve for each term. A row
        may miss some of several outcomes.
    exposures
        The columns to select among. One of text, or listed in `categorical`, is selected as a
        whole, and has an effect for each category against the first.
    covariates, categorical
        Columns with a linear effect that is never shrunk. Text and categorical columns become
        contrasts, and so do the numeric codes of those listed in `categorical`.
    smooth_covariates
        Columns with a curved effect that is never selected out.
    keep
        Exposures of prior interest. They are exempt from sparsity and their linear trend is not
        shrunk, so its interval has the stated coverage however weak the effect. That needs the
        exposures which predict them (by a partial rank correlation of 0.3, or more in a small
        study) to be exempt too, and the summary marks those.
    interactions
        True for all pairs of exposures, or a list of pairs.
    prior
        "smooth", "paper", or a `Prior`.
    transform
        The map of each exposure to the unit interval. "robust", the smooth prior's own, rescales,
        and also tames skew and outliers where there are any. "rank" is the paper prior's own.
        "minmax" only rescales, and "unit" takes values in [0, 1] as they are.
    family
        "gaussian", "binomial" (logit link), "negative_binomial" (log link) or "cox", for which
        `outcome` says whether the event happened.
    group
        A column of identifiers, each with a random intercept.
    offset
        A column that is added to the link of a binary or count outcome, such as log person-time.
    missing
        "raise"; "drop" to leave out rows with missing or infinite values, which `dropped` counts;
        or "impute" to draw missing exposures and covariates along with the model. Rows that lack
        the outcome, or its time, group, strata or offset, are still dropped.
    flip
        Those of several outcomes on which lower is better. They are reversed in the overall effect.
    residuals
        "correlated" across several outcomes. "independent" reproduces the paper, and makes the
        overall effect's intervals too narrow.
    event
        The level of a binary outcome that is the event. 0/1, true/false, yes/no and case/control
        need none.
    errors
        For continuous outcomes. "robust", the smooth prior's own, adapts to skew, heavy tails and
        unequal spread, and still estimates the mean. It sets aside codes such as -999, with a
        warning. "gaussian" is the paper's.
    below_limit
        Values below a detection limit are imputed there. A dict gives an exposure its column of
        flags, its column of limits, its limit, or False. A string is a suffix that finds every
        exposure's flags, and False takes all the numbers as they are. Cells such as "<0.05" need
        nothing. Nor, under the smooth prior, does a lowest value that is plainly a fill.
        Where over 80% of a column is below its limit, those rows share one value instead.
    filled
        What flagged rows hold: "limit/sqrt2", "limit/2", "limit" or "blank". It is checked against
        the detected values, and by default worked out from them.
    by
        A categorical column that modifies the effects. It is adjusted for, and each of its levels
        has its own curves, drawn towards the common ones. The covariates' effects may differ by
        level too, and are reported as averages.
    survey
        A `Survey`, for estimates about its population with design-based intervals.
    time, entry
        For "cox": when follow-up ended, and when it began if that was late. Ties follow Efron.
    strata
        For "cox", a column whose levels have baseline hazards of their own. For "binomial", the
        matched sets of a conditional logistic regression.

    Examples
    --------
    >>> model = sa.SparseAdditive(data, outcome="y", exposures=["x1", "x2", "x3", "x4", "x5"])
    >>> sorted(model.fit().selected)
    ['x1', 'x2', 'x3', 'x4']
    """

    data: pd.DataFrame
    outcome: Any
    exposures: Names

    def __post_init__(self) -> None:
        spec = specify(self.data, self.outcome, self.exposures, self)
        self.participants = people = participants.enrol(spec, self.data)
        self.data, self.dropped, self.weights = people.table, people.dropped, people.weights
        table = people.roughly_filled(spec)
        numeric = [name for name in spec.exposures if name not in spec.categorical_exposures]
        kept = [name for name in spec.keep if name in numeric]
        partners = partners_of(kept, table[numeric], table[spec.numeric + spec.smooth])
        self.specification = replace(spec, partners=partners)
        self.outcome = checking.check_table(self.specification, table, people.weights)
        if people.survey is not None and people.survey.degrees_of_freedom < 2:
            raise ValueError(
                "The survey has too few clusters: it needs at least two more than it has strata."
            )
        self.cautions = [*people.cautions, *cautions.of(spec, people.table)]
        for caution in self.cautions:
            warn(caution)

    def fit(
        self,
        seed: int | None = 0,
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        sampler: str = "collapsed",
        *,
        thin: int | None = None,
        workers: int | None = None,
        progress: bool | None = None,
        memory_limit: float = MEMORY_LIMIT,
    ) -> SparseAdditiveFit:
        """Sample the posterior, and warn if the chains have not converged.

        Parameters
        ----------
        seed, chains, draws
            Each chain has its own stream from `seed`, and keeps `draws` draws.
        warmup
            Sweeps to discard: by default 150, or 1000 for the Gibbs sampler.
        sampler
            "collapsed", or "gibbs" for the paper's own scheme (one Gaussian outcome, no groups).
        thin
            Sweeps for each draw kept. By default the collapsed sampler starts at 1, and doubles the
            run while it has not converged, up to 32 or about a minute's work.
        workers
            Threads, by default one for each core. The draws are the same for any number.
        progress
            Whether a long fit shows a bar: by default, on a terminal or in a live notebook.
        memory_limit
            A model estimated to need more gigabytes than this is refused.

        Examples
        --------
        >>> model = sa.SparseAdditive(data, outcome="y", exposures=["x1", "x2", "x3"])
        >>> model.fit().posterior["sigma"].shape
        (4, 1000, 1)
        """
        spec = self.specification
        run = Run(seed, chains, draws, warmup, sampler, thin, workers, progress)
        plain = len(spec.outcomes) == 1 and spec.family == "gaussian" and not spec.group
        if sampler == "gibbs" and (not plain or self.participants.incomplete(spec)):
            raise ValueError(
                'sampler="gibbs" is for one Gaussian outcome without groups, gaps or censoring. '
                'Use sampler="collapsed".'
            )
        self.check_memory(chains * draws, memory_limit)
        fit = estimation.estimate(spec, self.participants, self.outcome, run)
        checking.warn_of_trouble(fit)
        return fit

    def cross_validate(
        self,
        m: int | Sequence[int] | None = None,
        alpha: float | Sequence[float | str | None] | None = None,
        *,
        folds: int = 5,
        seed: int = 0,
        draws: int = 1000,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Held-out accuracy for each m and α of a grid, by default the prior's own.

        An α of None or "learned" in the list is learned from each fold's data.
        Each fold learns its own transforms and knots, and runs one chain of `draws` sweeps.
        A group, matched set or survey unit stays in one fold, and a survey weights the scores.
        Survival times and matched sets are scored by their partial likelihood within the fold.
        A row whose category no other fold has cannot be scored, and is left out.

        Returns
        -------
        pandas.DataFrame
            Indexed by m and alpha. `mse` is the mean squared error, of standardised outcomes if
            they are Gaussian. `log_score` is the mean log predictive density, and higher is better.
            Each has its standard error, and `rows` counts the rows scored.

        Examples
        --------
        >>> model = sa.SparseAdditive(data, outcome="y", exposures=["x1", "x2", "x3"])
        >>> model.cross_validate().index.tolist()
        [(13, 'learned')]
        >>> len(model.cross_validate(m=[5, 10], alpha=[0.1, 0.5], draws=100))
        4
        """
        spec = self.specification
        ms = list(dict.fromkeys(np.atleast_1d(spec.prior.m if m is None else m).tolist()))
        alphas = np.atleast_1d(np.array(spec.prior.alpha if alpha is None else alpha, dtype=object))
        alphas[alphas == "learned"] = None
        if not ms or not len(alphas):
            raise ValueError("The grid needs at least one value of m and one of alpha.")
        largest = replace(spec, prior=replace(spec.prior, m=max(ms)))
        _check_memory(largest, self.data, draws, MEMORY_LIMIT)
        fold_of = crossvalidation.assign_folds(spec, self.participants, folds, seed)
        run = Run(seed, 1, draws, thin=1, workers=workers, progress=progress)
        return crossvalidation.cross_validate(
            spec, self.participants, ms, list(dict.fromkeys(alphas)), fold_of, run
        )

    def __repr__(self) -> str:
        spec = self.specification
        return (
            f"Sparse additive model of {listed(spec.outcomes)} ({spec.family}) on "
            f"{len(self.data)} rows, with {len(spec.exposures)} exposure(s) and "
            f"{spec.pair_count} interaction(s)"
        )

    def check_memory(self, draws: int = 4000, limit: float = MEMORY_LIMIT) -> float:
        """The gigabytes that a fit with `draws` draws in all would need, or an error past `limit`.

        Examples
        --------
        >>> sa.SparseAdditive(data, outcome="y", exposures=["x1", "x2"]).check_memory() < 0.01
        True
        """
        return _check_memory(self.specification, self.data, draws, limit)


def _check_memory(spec: Specification, table: pd.DataFrame, draws: int, limit: float) -> float:
    needed = checking.memory_needed(spec, table, draws)
    if needed > limit:
        raise ValueError(
            f"This model would need about {needed:,.1f} GB of memory, and the limit is {limit:g} "
            f"GB. It has {len(spec.exposures):,} exposures, {spec.pair_count:,} interactions, "
            f"{len(table):,} rows and {draws:,} draws. Reduce those, first by listing only the "
            "interactions of interest, or raise memory_limit."
        )
    return needed
