"""The sentences of the report that depend on the run, as plain text."""

import math
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.model.specification import Specification
from sparseadd.report.analysis import Analysis
from sparseadd.report.privacy import Screen
from sparseadd.results import diagnostics, thresholding
from sparseadd.results.fit import SparseAdditiveFit

_MODELS = {
    "gaussian": "regression with Gaussian errors",
    "binomial": "logistic regression",
    "negative_binomial": "negative binomial regression with a log link",
}
_TRANSFORMS = {
    "robust": "rescaled to the unit interval, after a log-like transformation where skewed and "
    "with outlying values drawn in",
    "rank": "replaced by their ranks, rescaled to the unit interval",
    "minmax": "rescaled linearly to the unit interval",
    "unit": "used as given, in the unit interval",
}


def number(value: float) -> str:
    """Three significant digits, or all those of a whole number."""
    whole = 100 <= abs(value) < 1e12
    return (f"{value:,.0f}" if whole else f"{value:z.3g}").replace("-", "−")


def estimate(
    mean: float, lower: float, upper: float, ratio: bool = False, places: int | None = None
) -> str:
    """An estimate and its interval, by default to as many decimals as the width deserves."""
    width = min(upper - lower, lower) if ratio else upper - lower
    if places is None:
        places = 1 - math.floor(math.log10(width / 2)) if 0 < width < math.inf else 2
    form = f"z,.{max(places, 0)}f" if -9 < places < 7 else "z.3g"
    return f"{mean:{form}} ({lower:{form}} to {upper:{form}})".replace("-", "−")


def joined(names: Iterable[str], most: int = 30) -> str:
    """A list in words."""
    names = list(names)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(count: int, total: int) -> str:
    return "the exposures" if count == total else f"the {count} leading exposures of {total:,}"


def title(analysis: Analysis) -> str:
    spec = analysis.model.specification
    outcomes = joined(spec.outcomes) if len(spec.outcomes) < 3 else f"{len(spec.outcomes)} outcomes"
    return analysis.settings["title"] or f"Analysis of {outcomes}"


def rows(analysis: Analysis) -> str:
    """How many rows were used and dropped."""
    model, group = analysis.model, analysis.model.specification.group
    total, source = len(analysis.table), Path(analysis.settings["data"]).name
    text = f"The analysis used all {total:,} rows of {source}."
    if model.dropped:
        text = (
            f"The analysis used {len(model.data):,} of the {total:,} rows of {source}, leaving out "
            f"{model.dropped:,} ({model.dropped / total:.1%}) with missing or infinite values."
        )
    if group is not None:
        text += (
            f" They fall into {len(Factor.learn(model.data[group]).levels):,} groups by {group}."
        )
    return text


def scale(analysis: Analysis) -> str:
    """What the effects are effects on."""
    spec, levels = analysis.model.specification, analysis.model.outcome.levels
    within = "" if spec.group is None else f", within a value of {spec.group}"
    if levels is not None:
        return f"Effects are odds ratios for {spec.outcomes[0]} = {levels.levels[1]}{within}."
    if spec.family != "gaussian":
        return f"Effects are rate ratios for {spec.outcomes[0]}."
    if len(spec.outcomes) == 1:
        return f"Effects are differences in {spec.outcomes[0]}, in its own units."
    flipped = f", with {joined(spec.flip)} reversed" if spec.flip else ""
    return (
        "Unless an outcome is named, effects are differences in an overall score: the average of "
        f"{joined(spec.outcomes)}, each in standard deviations{flipped}."
    )


def findings(fit: SparseAdditiveFit, contrasts: pd.DataFrame) -> list[str]:
    """What was selected, and how large its effect is."""
    terms = {term.label: term.names for term in fit.design.exposure_terms}
    selected, unit, ratio = fit.selected, contrasts.attrs["unit"], contrasts.attrs["no_effect"] == 1
    total = counted(len(terms), "term")
    lines = [f"The model selected {len(selected)} of its {total}: {joined(selected, 12)}."]
    if not selected:
        lines = [
            "The model selected no exposure. That does not show that there is no effect: a weak "
            "one cannot be told from noise."
        ]
    for name in dict.fromkeys([*selected[:6], *fit.settings["keep"][:6]]):
        if len(terms[name]) > 1:
            lines.append("The association with {} depends on the level of {}.".format(*terms[name]))
            continue
        if name not in contrasts.index:
            lines.append(f"The effect of {name} rests on very few people, and is not shown.")
            continue
        low, high, mean, lower, upper = contrasts.loc[name].to_numpy()
        effect = estimate(mean, lower, upper, ratio)
        lines.append(f"For {name} at {number(high)} against {number(low)}, the {unit} is {effect}.")
        if len(fit.outcome.names) > 1 and (changes := _by_outcome(fit, name, low, high)):
            lines[-1] += changes
        elif lower <= contrasts.attrs["no_effect"] <= upper:
            lines[-1] += " This one comparison is inconclusive, so look at the whole curve."
    for members, probability in fit.groups().to_numpy():
        lines.append(
            f"{joined(members)} are strongly correlated. The probability that at least one matters "
            f"is {probability:.2f}, but the data cannot say which."
        )
    mean, lower, upper = fit.mixture_effect(quantiles=[0.75]).iloc[0]
    if lower < upper:
        lines.append(
            f"With every exposure at its 75th percentile against its median, the {unit} is "
            f"{estimate(mean, lower, upper, ratio)}."
        )
    return lines


def _by_outcome(fit: SparseAdditiveFit, name: str, low: float, high: float) -> str:
    """The outcomes that an exposure clearly moves, which may cancel in the overall score."""
    table = fit.contrast({name: high}, {name: low}, outcome=fit.outcome.names).droplevel(0)
    clear = (table["lower"] * table["upper"] > 0).to_numpy()
    if not clear.any():
        return ""
    changes = [f"{estimate(*row)} for {outcome}" for outcome, row in table[clear].iterrows()]
    text = f" In their own units, the change is {joined(changes, 5)}."
    if (table["mean"] * fit.outcome.scale > 0)[clear].nunique() > 1:
        text += (
            " These pull the overall score in opposite directions. If higher is better on some "
            "outcomes and worse on others, list one kind under the setting flip."
        )
    return text


def withheld(screen: Screen) -> list[str]:
    """What the report does not show, and why."""
    lines = []
    if names := [name for name, levels in screen.rare.items() if levels]:
        lines.append(
            f"Very few people are in some categories of {joined(names)}. The model adjusts for "
            "each, but this report withholds their labels and effects. The saved fit has them."
        )
    if screen.flat:
        lines.append(
            f"Very few people differ from the rest in {joined(screen.flat)}, so this report shows "
            "no curve or effect there."
        )
    return lines


def convergence(fit: SparseAdditiveFit) -> str:
    checks, chains = fit.diagnostics, fit.settings["chains"]
    verdict = "did not converge" if len(diagnostics.poor(checks, chains)) else "converged"
    return (
        f"The sampler {verdict}: the largest R-hat was {checks['r_hat'].max():.3f} (limit "
        f"{diagnostics.LARGEST_R_HAT}) and the least effective sample size "
        f"{int(checks['ess_bulk'].min()):,} (limit {diagnostics.LEAST_ESS_PER_CHAIN * chains})."
    )


def fit_checks(statistics: pd.DataFrame) -> str:
    failed = int((~statistics["consistent"]).sum())
    if not failed:
        return "The model checks found no departure from the model."
    return f"The model fails {failed} of {counted(len(statistics), 'check')}: see Model checks."


def rule(fit: SparseAdditiveFit) -> str:
    highest = fit.summary()["threshold"].max()
    exempt = f" Exempt exposures had higher thresholds, of up to {highest:.3f}."
    return (
        "For each term we found the posterior probability that its size (its root mean square "
        f"over the rows, in units of the noise) exceeded {fit.threshold:.3f}. Terms with a "
        f"probability above {thresholding.CUTOFF} were selected, provided that at least one "
        f"reached {thresholding.FIRST_CUTOFF}.{exempt if fit.settings['keep'] else ''}"
    )


def adjusted(spec: Specification) -> str:
    """The covariates, and how each kind enters."""
    kinds = {"smooth": spec.smooth, "linear": spec.numeric, "categorical": spec.factors}
    parts = [f"{joined(names)} ({how})" for how, names in kinds.items() if names]
    return "; ".join(parts) or "no covariates"


def methods(analysis: Analysis, fit: SparseAdditiveFit) -> str:
    """A paragraph for a manuscript, from the model as it was fitted."""
    spec, used, levels = analysis.model.specification, fit.settings, fit.outcome.levels
    prior, several = spec.prior, len(spec.outcomes) > 1
    event = "" if levels is None else f" ({levels.levels[1]} against {levels.levels[0]})"
    pairs = "all pairs of exposures" if spec.interactions is True else ""
    pairs = pairs or joined(" × ".join(pair) for pair in spec.pairs)
    shapes = "a B-spline curve" if prior.basis == "paper" else "a straight line or a smooth curve"
    alpha = "learned from the data" if prior.alpha is None else f"fixed at {prior.alpha:g}"
    trend = "" if prior.basis == "paper" else "the linear trend of "
    sentences = [
        f"We related {joined(spec.outcomes)}{event} to {joined(spec.exposures)} by sparse Bayesian "
        f"additive {_MODELS[spec.family]}, following Wei et al. (2020).",
        rows(analysis),
        f"Exposures were {_TRANSFORMS[spec.transform]}.",
        f"Each entered as {shapes}, with up to {prior.m - 1} spline coefficients.",
        pairs and f"The model included interaction surfaces for {pairs}.",
        "A multivariate Dirichlet-Laplace prior shrank whole terms toward zero, with its sparsity "
        f"parameter {alpha}.",
        spec.keep and f"We exempted {trend}{joined(spec.keep)} from this shrinkage.",
        spec.partners
        and f"To adjust fully, we did the same for the correlated {joined(spec.partners)}.",
        f"We adjusted for {adjusted(spec)}.",
        spec.offset and f"The offset was {spec.offset}.",
        spec.group and f"Each value of {spec.group} had a random intercept.",
        several
        and "The outcomes were standardised and modelled jointly, with correlated residuals and "
        "with each outcome's curves shrunk toward shared ones. A row that lacked some outcomes "
        "contributed the others.",
        spec.flip and f"We reversed the sign of {joined(spec.flip)}.",
        f"We ran {counted(used['chains'], 'chain')} of a collapsed Markov chain sampler (seed "
        f"{used['seed']}), discarded {used['warmup']:,} sweeps of each, and kept "
        f"{used['draws']:,} draws from each"
        + (f", one in every {used['thin']} sweeps." if used["thin"] > 1 else "."),
        convergence(fit),
        rule(fit),
        "Estimates are posterior means"
        + ("" if spec.family == "gaussian" else " (geometric means for ratios)")
        + " with 95% equal-tailed credible intervals.",
        f"We used sparseadd {version('sparseadd')}.",
    ]
    return " ".join(str(sentence) for sentence in sentences if sentence)
