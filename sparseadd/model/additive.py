"""The sparse additive model, as users state it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sparseadd.columns.names import check_roles, fold
from sparseadd.columns.values import holds_labels
from sparseadd.model import crossvalidation, estimation
from sparseadd.model.partners import partners_of
from sparseadd.model.specification import Specification, among, checked_pairs
from sparseadd.results.fit import SparseAdditiveFit
from sparseadd.sampling.chains import SAMPLERS
from sparseadd.support.arguments import as_names, check_choice, check_count
from sparseadd.support.messages import listed
from sparseadd.terms.priors import Prior

Names = str | Iterable[str]
MEMORY_LIMIT = 8.0


class SparseAdditive:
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
        The columns to select among.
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
        "gaussian", "binomial" (logit link) or "negative_binomial" (log link).
    group
        A column of identifiers, each with a random intercept.
    offset
        A column that is added to the link of a binary or count outcome, such as log person-time.
    missing
        "raise", or "drop" to leave out rows with missing or infinite values. `dropped` counts them.
    flip
        Those of several outcomes on which lower is better. They are reversed in the overall effect.
    residuals
        "correlated" across several outcomes. "independent" reproduces the paper, and makes the
        overall effect's intervals too narrow.
    event
        The level of a binary outcome that is the event. 0/1, true/false, yes/no and case/control
        need none.

    Examples
    --------
    >>> model = sa.SparseAdditive(data, outcome="y", exposures=["x1", "x2", "x3", "x4", "x5"])
    >>> sorted(model.fit().selected)
    ['x1', 'x2', 'x3', 'x4']
    """

    def __init__(
        self,
        data: pd.DataFrame,
        outcome: Names,
        exposures: Names,
        *,
        covariates: Names = (),
        categorical: Names = (),
        smooth_covariates: Names = (),
        keep: Names = (),
        interactions: bool | Iterable[tuple[str, str]] = False,
        prior: str | Prior = "smooth",
        transform: str | None = None,
        family: str = "gaussian",
        group: str | None = None,
        offset: str | None = None,
        missing: str = "raise",
        flip: Names = (),
        residuals: str = "correlated",
        event: object = None,
    ) -> None:
        outcomes, exposures, covariates, categorical, smooth = (
            [str(name) for name in as_names(names)]
            for names in (outcome, exposures, covariates, categorical, smooth_covariates)
        )
        group, offset = _one_name("group", group), _one_name("offset", offset)
        folded = set(map(fold, covariates))
        covariates += [name for name in categorical if fold(name) not in folded]
        roles = {"outcome": outcomes, "exposures": exposures, "covariates": covariates}
        roles |= {"group": as_names(group), "offset": as_names(offset)}
        check_roles(data, roles | {"smooth_covariates": smooth})
        check_choice("missing", missing, ["raise", "drop"])
        if not isinstance(prior, Prior):
            check_choice("prior", prior, ["smooth", "paper"])
            prior = Prior() if prior == "smooth" else Prior.paper()
        coded = among(categorical, covariates, "covariate")
        factors = [name for name in covariates if name in coded or holds_labels(data, name)]
        spec = Specification(
            outcomes=outcomes,
            exposures=exposures,
            numeric=[name for name in covariates if name not in factors],
            factors=factors,
            smooth=smooth,
            keep=list(dict.fromkeys(among(keep, exposures, "exposure"))),
            interactions=checked_pairs(interactions, exposures),
            prior=prior,
            transform=prior.transform if transform is None else transform,
            family=family,
            group=group,
            offset=offset,
            flip=among(flip, outcomes, "outcome"),
            residuals=residuals,
            event=event,
        )
        self.data = spec.select(data, missing)
        partners = partners_of(spec.keep, self.data[exposures], self.data[spec.numeric + smooth])
        self.specification = replace(spec, partners=partners)
        self.dropped = len(data) - len(self.data)
        self.outcome = estimation.check_table(self.specification, self.data)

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
        sampling = _sampling(self.specification, seed, chains, draws, warmup, sampler, thin)
        self.check_memory(chains * draws, memory_limit)
        fit = estimation.estimate(
            self.specification,
            self.data,
            self.outcome,
            self.dropped,
            workers=workers,
            progress=progress,
            **sampling,
        )
        estimation.warn_of_trouble(fit, self.data)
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
        Each fold learns its own transforms and knots, and runs one chain of `draws` sweeps. A group
        stays in one fold. A row whose category no other fold has cannot be scored, and is left out.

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
        fold_of = crossvalidation.assign_folds(self.data, spec.group, folds, seed)
        sampling = _sampling(spec, seed, 1, draws, None, "collapsed", 1)
        return crossvalidation.cross_validate(
            spec, self.data, ms, list(dict.fromkeys(alphas)), fold_of, workers, progress, **sampling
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


def _one_name(option: str, names: object) -> str | None:
    first, *others = as_names(names) or [None]
    if others:
        raise ValueError(f"{option} takes one column, not {listed([first, *others])}.")
    return None if first is None else str(first)


def _sampling(
    spec: Specification,
    seed: int | None,
    chains: int,
    draws: int,
    warmup: int | None,
    sampler: str,
    thin: int | None,
) -> dict[str, Any]:
    check_choice("sampler", sampler, list(SAMPLERS))
    options = {"seed": seed, "chains": chains, "draws": draws, "warmup": warmup, "thin": thin}
    for (option, value), least in zip(options.items(), [0, 1, 8, 0, 1], strict=True):
        if value is not None or option in ("chains", "draws"):
            check_count(option, value, least)
    if sampler == "gibbs" and (len(spec.outcomes) > 1 or spec.family != "gaussian" or spec.group):
        raise ValueError(
            'sampler="gibbs" is for one Gaussian outcome without groups. Use sampler="collapsed".'
        )
    return options | {"sampler": sampler}


def _check_memory(spec: Specification, table: pd.DataFrame, draws: int, limit: float) -> float:
    needed = estimation.memory_needed(spec, table, draws)
    if needed > limit:
        raise ValueError(
            f"This model would need about {needed:,.1f} GB of memory, and the limit is {limit:g} "
            f"GB. It has {len(spec.exposures):,} exposures, {spec.pair_count:,} interactions, "
            f"{len(table):,} rows and {draws:,} draws. Reduce those, first by listing only the "
            "interactions of interest, or raise memory_limit."
        )
    return needed
