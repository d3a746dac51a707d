"""Which terms matter: by the probability of a sizeable effect, or by variation explained."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from sparseadd.results.posterior import exposures_named, interval
from sparseadd.support.arguments import check_choice
from sparseadd.support.types import Floats
from sparseadd.terms.kinds import Term

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit


RULES = ("size_probability", "variation_explained")
STANDARD_ERRORS = 2.0
CUTOFF = 0.65
# Among many null terms one passes the cutoff too often, so a first finding needs more.
FIRST_CUTOFF = 0.75
# So a term is selected when its estimate lies about this many standard errors from zero.
SELECTING_SCORE = 3.2
_CLUSTER_CORRELATION = 0.7


def correlated_clusters(values: Floats, names: Sequence[str]) -> list[list[str]]:
    """Sets of exposures, from (exposures, rows), in which every pair is strongly correlated."""
    centred = values - values.mean(axis=1, keepdims=True)
    standard = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30)
    # Clustering is quadratic in time and memory, so exposures with no close neighbour stay out.
    parts = np.split(standard, range(512, len(standard), 512))
    close = [(np.abs(part @ standard.T) >= _CLUSTER_CORRELATION).sum(axis=1) for part in parts]
    paired = np.concatenate(close) > 1
    if paired.sum() < 2:
        return []
    distance = 1 - np.abs(standard[paired] @ standard[paired].T)
    tree = linkage(squareform(distance.clip(0), checks=False), "complete")
    labels = fcluster(tree, 1 - _CLUSTER_CORRELATION, "distance")
    sets = pd.Series(names)[paired].groupby(labels, sort=False).agg(list)
    return [members for members in sets if len(members) > 1]


def _unshrunk_limit(count: int, errors: float) -> float:
    """A limit for the squared standard scores of draws of `count` unshrunk coefficients.

    In noise each adds 2 to their sum: its estimate's error, and its draw's.
    """
    return 2 * count + errors**2 * count**0.5


def _likely(probability: Floats, cutoff: float = CUTOFF) -> NDArray[np.bool_]:
    return (probability > cutoff) & (probability.max() >= FIRST_CUTOFF)


def threshold(fit: "SparseAdditiveFit") -> float:
    """The size above which a term counts, which for one outcome is two standard errors.

    That is √(4/n). With N outcomes, noise alone gives larger sizes, and it is √(4√N/n). An
    exposure in `keep` has d unshrunk coefficients, one for each outcome (m − 1 under the
    paper's prior), and must pass √((2d + 4√d)/n). One that is exempt only as its partner must
    pass √((2d + 9√d)/n). With K exposures in `keep`, the 4 and the 9 grow by 2 log K.
    A survey design adds to each term's threshold. `summary` has them all.

    Examples
    --------
    >>> round(fit.threshold, 3)
    0.089
    """
    outcomes = len(fit.outcome.names)
    return float(STANDARD_ERRORS * np.sqrt(np.sqrt(outcomes) / fit.settings["rows"]))


def selected(fit: "SparseAdditiveFit") -> list[str]:
    """The labels of the terms that the default rule selects, largest first.

    Examples
    --------
    >>> sorted(fit.selected)
    ['x1', 'x2', 'x3', 'x4']
    """
    return fit.select()


def select(
    fit: "SparseAdditiveFit",
    rule: str = "size_probability",
    *,
    cutoff: float = CUTOFF,
    level: float = 0.8,
) -> list[str]:
    """The labels of the terms that a rule selects, largest first.

    Parameters
    ----------
    rule
        "size_probability" takes each term whose size exceeds `threshold` with a probability
        above `cutoff`, provided that one of them reaches 0.75. "variation_explained" is the rule
        of Wei et al.: the fewest terms for which the `level` interval of V_k reaches the full
        model's mean. It has no say on exposures in `keep`, which the first rule judges.

    Examples
    --------
    >>> fit.select()[0]
    'x3'
    >>> fit.select(rule="variation_explained")[0]
    'x3'
    """
    check_choice("rule", rule, RULES)
    if not 0 < cutoff < 1:
        raise ValueError(f"cutoff must lie between 0 and 1, not {cutoff!r}.")
    terms, likely = fit.design.exposure_terms, _likely(_sizeable(fit).mean(axis=0), cutoff)
    chosen = [terms[k] for k in _ranking(fit) if likely[k]]
    if rule == "size_probability":
        return [term.label for term in chosen]
    path = fit.variation_explained(level)
    count = int(np.argmax(path["upper"] >= path["mean"].iloc[-1]))
    kept = [term.label for term in chosen if term.role == "kept"]
    return [*path["term"].iloc[1 : count + 1], *kept]


def variation_explained(fit: "SparseAdditiveFit", level: float = 0.8) -> pd.DataFrame:
    """V_k of equation (15) for the k = 0, 1, ... largest terms, with the `term` that enters.

    Terms enter by their posterior median size, or under the paper's prior by that of ‖β/σ‖.
    Variation is measured net of the covariates and of exposures in `keep`, and summed over the
    whitened outcomes.

    Examples
    --------
    >>> fit.variation_explained().columns.tolist()
    ['term', 'mean', 'lower', 'upper']
    """
    table = {"term": fit.variation.columns, **interval(fit.variation.to_numpy().T, level)}
    return pd.DataFrame(table).rename_axis("k")


def group_probability(fit: "SparseAdditiveFit", exposures: Sequence[str]) -> float:
    """The probability that at least one term in these exposures is above the threshold.

    Strongly correlated exposures split their evidence, so this can be near one when no single
    member stands out. Those that are exempt from sparsity are also judged jointly.

    Examples
    --------
    >>> fit.group_probability(["x3", "x5"])
    1.0
    """
    members = set(exposures_named(fit, exposures))
    involved = [not members.isdisjoint(term.names) for term in fit.design.exposure_terms]
    return _together(fit, _sizeable(fit), np.flatnonzero(involved).tolist())


def groups(fit: "SparseAdditiveFit") -> pd.DataFrame:
    """Sets of correlated exposures that matter, although none can be singled out.

    A set qualifies if all its pairs are correlated at 0.7 or more, some member's main effect is
    above the threshold with probability 0.75, and either none is selected or the set is more
    probable than its best member by 0.1. Members with under a tenth of the best one's
    probability are left out.

    Examples
    --------
    >>> fit.groups().columns.tolist()
    ['exposures', 'probability']
    """
    sizeable, terms, found = _sizeable(fit), fit.design.terms, {}
    place = {name: k for k, name in enumerate(fit.design.exposures)}
    alone = sizeable.mean(axis=0)
    selected = _likely(alone)
    for cluster in fit.clusters:
        best = max(alone[place[name]] for name in cluster)
        places = [place[name] for name in cluster]
        places = [k for k in places if alone[k] > best / 10 or terms[k].role == "kept"]
        members, together = [terms[k].label for k in places], _together(fit, sizeable, places)
        if together >= FIRST_CUTOFF and (not selected[places].any() or together > best + 0.1):
            found[" + ".join(members)] = (members, together)
    table = pd.DataFrame(found.values(), list(found), ["exposures", "probability"])
    return table.astype({"probability": float}).rename_axis("group")


def summary(fit: "SparseAdditiveFit", level: float = 0.95) -> pd.DataFrame:
    """One row for each main effect and interaction, largest first.

    Returns
    -------
    pandas.DataFrame
        size, lower, upper
            The term's root mean square over the rows, net of the covariates, in residual
            standard deviations, with its interval.
        threshold, probability, selected
            The probability that the size exceeds its threshold, and the default rule's verdict.
            The prior is continuous, so this is not a probability of being non-zero.
        r_hat, ess_bulk
            The size's convergence checks. `diagnostics` has the other quantities.
        group, group_probability
            The set in `groups` that the exposure belongs to, if any.
        note
            Whether it was kept, has a smaller basis, or has values below a detection limit.

    Examples
    --------
    >>> fit.summary().index[0]
    'x3'
    """
    terms = fit.design.exposure_terms
    sizes = interval(np.ascontiguousarray(fit.draws("size")[:, : len(terms)].T), level)
    probability, checks = _sizeable(fit).mean(axis=0), fit.diagnostics.iloc[: len(terms)]
    groups = fit.groups()
    named = {name: label for label, members in groups["exposures"].items() for name in members}
    table = pd.DataFrame(
        {
            "size": sizes.pop("mean"),
            **sizes,
            "threshold": _thresholds(fit),
            "probability": probability,
            "selected": _likely(probability),
            **{name: checks[name].to_numpy() for name in checks.columns},
            "group": [named.get(term.label, "") for term in terms],
        },
        index=pd.Index([term.label for term in terms], name="term"),
    )
    table["group_probability"] = table["group"].map(groups["probability"])
    table["note"] = [_note(fit, k) for k in range(len(terms))]
    return table.iloc[_ranking(fit)]


def _note(fit: "SparseAdditiveFit", k: int) -> str:
    term = fit.design.terms[k]
    notes, width = [], term.stop - term.start
    if term.role == "kept":
        named = term.label in fit.settings["keep"]
        notes.append("kept" if named else "kept, as it is correlated with one that is")
    if term.label in fit.design.variables and width < fit.settings["prior"].m - 1:
        distinct = fit.design.variables[term.label].distinct
        notes.append(f"smaller basis of {width}, for {distinct} distinct values")
    if term.label in fit.below_limit.index:
        notes.append(f"{fit.below_limit['share'][term.label]:.0%} below the limit")
    return "; ".join(notes)


def _unshrunk(fit: "SparseAdditiveFit", term: Term) -> range:
    """A kept term's columns that are free of the prior."""
    count = fit.settings["prior"].free_columns(term.width, max(len(term.lines), 1))
    return range(term.start, term.start + count)


def _thresholds(fit: "SparseAdditiveFit") -> Floats:
    limits = np.full(len(fit.design.exposure_terms), fit.threshold)
    kept = len(fit.settings["keep"])
    for k, term in enumerate(fit.design.exposure_terms):
        if term.role == "kept":
            free = len(fit.outcome.names) * len(_unshrunk(fit, term))
            # Nobody asked about a term that is only a partner, so it needs one more error.
            errors = STANDARD_ERRORS + (term.label not in fit.settings["keep"])
            # The more terms are kept, the more chances there are for one to pass in noise.
            errors = np.sqrt(errors**2 + 2 * np.log(kept))
            limits[k] = np.sqrt(_unshrunk_limit(free, errors) / fit.settings["rows"])
    return limits + fit.extra_errors / np.sqrt(fit.settings["rows"])


def _sizeable(fit: "SparseAdditiveFit") -> NDArray[np.bool_]:
    return fit.draws("size")[:, : len(fit.design.exposure_terms)] > _thresholds(fit)


def _together(fit: "SparseAdditiveFit", sizeable: NDArray[np.bool_], places: list[int]) -> float:
    """The probability that some of these terms matter."""
    found = np.asarray(sizeable[:, places].any(axis=1))
    kept = [term for k in places if (term := fit.design.terms[k]).role == "kept"]
    free = [column for term in kept for column in _unshrunk(fit, term)]
    draws = fit.draws("coefficient")[..., free].reshape(len(found), -1).astype(float)
    # Each kept term's size is net of the others, so an effect that they share shows in none.
    if len(kept) > 1 and len(draws) > 10 * draws.shape[1]:
        squares = (draws * np.linalg.solve(np.cov(draws.T), draws.T).T).sum(axis=1)
        found |= squares > _unshrunk_limit(draws.shape[1], STANDARD_ERRORS + 1)
    return float(found.mean())


def _ranking(fit: "SparseAdditiveFit") -> NDArray[np.intp]:
    sizes = fit.draws("size")[:, : len(fit.design.exposure_terms)]
    return np.argsort(-sizes.mean(axis=0), kind="stable")
