"""What the user asked for, checked against the table and against what the samplers can do."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from sparseadd.columns.names import check_roles, fold, label_text, match_all
from sparseadd.columns.values import column_of, holds_labels
from sparseadd.families.outcome import FAMILIES
from sparseadd.imputation.limits import FILLS
from sparseadd.model.options import Names, Options
from sparseadd.model.survey import Survey
from sparseadd.support.arguments import as_names, check_choice
from sparseadd.support.messages import listed
from sparseadd.terms.priors import Prior
from sparseadd.terms.transforms import TRANSFORMS

Pairs = list[tuple[str, str]]
_ONE_COLUMN = ("group", "offset", "time", "entry", "strata")


@dataclass(kw_only=True, eq=False)
class Specification(Options):
    """The options in their settled form, and the role of each column."""

    outcomes: list[str]
    exposures: list[str]
    numeric: list[str]  # these two divide the covariates between them
    factors: list[str]
    partners: Sequence[str] = ()  # exempt from sparsity for the sake of those in `keep`
    smooth_covariates: list[str]
    keep: list[str]
    flip: list[str]
    interactions: bool | Pairs
    prior: Prior
    transform: str
    errors: str
    categorical_exposures: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ["raise", "drop", "impute"])
        check_choice("errors", self.errors, ["robust", "gaussian"])
        check_choice("filled", self.filled, [None, *FILLS])
        check_choice("family", self.family, list(FAMILIES))
        check_choice("transform", self.transform, TRANSFORMS)
        check_choice("residuals", self.residuals, ["correlated", "independent"])
        several, gaussian = len(self.outcomes) > 1, self.family == "gaussian"
        labelled, cox = FAMILIES[self.family].labelled, self.family == "cox"
        for refused, message in [
            (not self.outcomes, "Name at least one outcome."),
            (not self.exposures, "Name at least one exposure."),
            (several and not gaussian, f"Several outcomes must be Gaussian, not {self.family}."),
            (several and self.group, "group is for a single outcome. Fit the outcomes one by one."),
            (gaussian and self.offset, "offset is for binary and count outcomes. Subtract it."),
            (self.flip and not several, "flip aligns several outcomes, and there is only one."),
            (self.event is not None and not labelled, 'event needs family="binomial" or "cox".'),
            (self.errors == "robust" and not gaussian, "errors is for continuous outcomes."),
            (cox and not self.time, 'family="cox" needs time, the column of follow-up times.'),
            ((self.time or self.entry) and not cox, 'time and entry need family="cox".'),
            (self.strata and not labelled, 'strata needs family="binomial" or "cox".'),
            (
                self.group and (cox or self.strata),
                "group does not go with survival times or matched sets. Give that column as "
                "strata, or as the clusters of a Survey.",
            ),
            (
                self.group and self.survey,
                "group does not go with survey. Give that column as the Survey's clusters.",
            ),
            (not isinstance(self.survey, Survey | None), "survey must be an sa.Survey."),
        ]:
            if refused:
                raise ValueError(message)

    @property
    def smooth(self) -> list[str]:
        return self.smooth_covariates

    @property
    def exempt(self) -> list[str]:
        return [*self.keep, *self.partners]

    @property
    def roles(self) -> dict[str, str]:
        """The role of each column that gets a curve."""
        roles = dict.fromkeys(self.exposures, "exposure") | dict.fromkeys(self.exempt, "kept")
        return roles | dict.fromkeys(self.smooth, "covariate")

    @property
    def numbers(self) -> list[str]:
        """The exposures and covariates that are numeric."""
        curved = [name for name in self.roles if name not in self.categorical_exposures]
        return [*curved, *self.numeric]

    @property
    def labels(self) -> list[str]:
        """The exposures and covariates that are categorical."""
        return [*self.categorical_exposures, *self.factors]

    @property
    def pairs(self) -> Iterator[tuple[str, str]]:
        if self.interactions is True:
            return itertools.combinations(self.exposures, 2)
        return iter(self.interactions or [])

    @property
    def pair_count(self) -> int:
        count = len(self.exposures)
        return count * (count - 1) // 2 if self.interactions is True else len(list(self.pairs))

    def without(self, names: Sequence[str]) -> Self:
        """The same model with some exposures or covariates left out."""
        roles = "exposures numeric factors smooth_covariates keep partners categorical_exposures"
        lists = {role: [k for k in getattr(self, role) if k not in names] for role in roles.split()}
        pairs = [pair for pair in self.pairs if set(pair).isdisjoint(names)]
        return replace(self, interactions=pairs, **lists)  # type: ignore[arg-type]


def specify(data: pd.DataFrame, outcome: Names, exposures: Names, asked: Options) -> Specification:
    """Check the user's call against the table's columns, and settle its defaults."""
    given = outcome, exposures, asked.covariates, asked.categorical, asked.smooth_covariates
    outcomes, exposures, covariates, categorical, smooth = (
        [str(name) for name in as_names(names)] for names in given
    )
    single = {option: _one_name(option, getattr(asked, option)) for option in _ONE_COLUMN}
    by = _one_name("by", asked.by)
    for name in [*categorical, *as_names(by)]:
        listed_as = covariates if name == by else covariates + exposures
        covariates += [] if fold(name) in map(fold, listed_as) else [name]
    roles = {"outcome": outcomes, "exposures": exposures, "covariates": covariates}
    roles |= {option: as_names(name) for option, name in single.items()}
    check_roles(data, roles | {"smooth_covariates": smooth})
    coded = among([*categorical, *as_names(by)], covariates + exposures, "covariate")
    by = None if by is None else coded[-1]
    factors = [name for name in covariates if name in coded or holds_labels(data, name)]
    prior = _prior(asked.prior)
    robust = prior.basis == "smooth" and asked.family == "gaussian"
    settled: dict[str, Any] = {
        "covariates": covariates,
        "categorical": coded[: len(categorical)],
        "by": by,
        "errors": asked.errors or ("robust" if robust else "gaussian"),
        "smooth_covariates": smooth,
        "keep": list(dict.fromkeys(among(asked.keep, exposures, "exposure"))),
        "flip": among(asked.flip, outcomes, "outcome"),
        "interactions": checked_pairs(asked.interactions, exposures, covariates + smooth),
        "prior": prior,
        "event": None if asked.event is None else label_text(asked.event),
        **single,
        "transform": prior.transform if asked.transform is None else asked.transform,
    }
    return Specification(
        outcomes=outcomes,
        exposures=exposures,
        numeric=[name for name in covariates if name not in factors],
        factors=factors,
        categorical_exposures=[name for name in exposures if name in coded or _is_text(data, name)],
        **asked.options() | settled,
    )


def _is_text(data: pd.DataFrame, name: str) -> bool:
    """Whether an exposure holds words. Numbers stay numbers, even as a categorical's labels."""
    if not holds_labels(data, name):
        return False
    labels = pd.Series(column_of(data, name).dropna().unique(), dtype=object)
    return bool(len(labels) and pd.to_numeric(labels, errors="coerce").isna().all())


def _prior(prior: str | Prior) -> Prior:
    if isinstance(prior, Prior):
        return prior
    check_choice("prior", prior, ["smooth", "paper"])
    return Prior() if prior == "smooth" else Prior.paper()


def _one_name(option: str, names: object) -> str | None:
    first, *others = as_names(names) or [None]
    if others:
        raise ValueError(f"{option} takes one column, not {listed([first, *others])}.")
    return None if first is None else str(first)


def among(names: str | Iterable[str], known: Sequence[str], kind: str) -> list[str]:
    """Some names, each of which must be one of `known`, in that list's spelling."""
    return match_all(as_names(names), known, kind)


def checked_pairs(
    interactions: object, exposures: list[str], covariates: list[str]
) -> bool | Pairs:
    """True, False, or a list of distinct pairs of exposures."""
    if interactions is None or pd.api.types.is_bool(interactions):
        return bool(interactions)
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for pair in interactions if isinstance(interactions, Iterable) else [interactions]:
        if isinstance(pair, str) or not isinstance(pair, Sequence) or len(pair) != 2:
            raise ValueError(
                "interactions must be True, False or a list of pairs such as [('lead', 'zinc')], "
                f"not {interactions!r}."
            )
        if named := [name for name in pair if fold(name) in map(fold, covariates)]:
            raise ValueError(
                f"Only exposures interact, and {named[0]!r} is a covariate. To let each of its "
                f"categories have curves of its own, pass by={named[0]!r}."
            )
        first, second = among(pair, exposures, "exposure")
        if first == second or frozenset((first, second)) in pairs:
            raise ValueError(f"The interaction of {first!r} and {second!r} names something twice.")
        pairs[frozenset((first, second))] = first, second
    return list(pairs.values())
