"""The findings in words."""

import math
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.report import blocks, effects
from sparseadd.report.analysis import Analysis
from sparseadd.report.effects import TOGETHER, Results
from sparseadd.report.wording import counted, joined, number
from sparseadd.results import diagnostics, thresholding
from sparseadd.results.fit import SparseAdditiveFit

_MOST = 6


def scale(analysis: Analysis) -> str:
    """What the effects are effects on."""
    spec, label, levels = (
        analysis.model.specification,
        analysis.label,
        analysis.model.outcome.levels,
    )
    name = label.source(spec.outcomes[0])
    if len(spec.outcomes) > 1:
        flipped = f", with {label.all(spec.flip)} reversed" if spec.flip else ""
        return (
            "Unless an outcome is named, effects are differences in an overall score: the average "
            f"of {label.all(spec.outcomes)}, each in standard deviations{flipped}."
        )
    if effects.in_percent(analysis):
        return f"Effects are percentage differences in {label(name)}, analysed as its logarithm."
    if spec.family == "gaussian":
        return (
            f"Effects are differences in {label(name)}, in {label.unit(name) or 'its own units'}."
        )
    event = "" if levels is None else f" = {levels.levels[1]}"
    within = "" if spec.group is None else f", within a value of {label(spec.group)}"
    return f"Effects are {effects.unit(analysis)}s for {label(name)}{event}{within}."


def rows(analysis: Analysis) -> str:
    """How many rows were used, and why not the others."""
    model, settings = analysis.model, analysis.settings
    used, eligible, total = len(model.data), len(analysis.table), len(analysis.source)
    source = Path(settings["data"]).name if settings["data"] else "the data"
    share = f"all {total:,}" if used == total else f"{used:,} of the {total:,}"
    text = f"The analysis used {share} rows of {source}."
    if settings["subset"]:
        text += f" It was restricted to the {eligible:,} with {joined(settings['subset'])}."
    if dropped := eligible - used:
        text += (
            f" It left out {dropped:,} ({dropped / eligible:.1%}) with missing or infinite values."
        )
    if (group := model.specification.group) is not None:
        count = len(Factor.learn(model.data[group]).levels)
        text += f" The rows fall into {count:,} groups by {analysis.label(group)}."
    return text


def findings(results: Results) -> Iterator[str]:
    """What was selected, how large its effect is, and what came close."""
    fit, label = results.fit, results.analysis.label
    selected, summary = fit.selected, results.summary
    terms = {term.label: term.names for term in fit.design.exposure_terms}
    total = counted(len(terms), "exposure" if len(terms) == len(fit.design.exposures) else "term")
    if selected:
        yield f"The model selected {len(selected)} of its {total}: {label.all(selected, 12)}."
    else:
        yield (
            f"The model selected none of its {total}. That does not show that there is no effect: "
            "a weak one cannot be told from noise."
        )
    for name in dict.fromkeys([*selected[:_MOST], *fit.settings["keep"][:_MOST]]):
        if len(terms[name]) > 1:
            first, second = map(label, terms[name])
            yield f"The association with {first} depends on the level of {second}."
        elif name not in results.moves:
            yield f"The effect of {label(name)} rests on very few people, and is not shown."
        else:
            yield _effect(results, name) + _reading(results, name)
    closest = [] if selected else [str(summary["probability"].idxmax())]
    for name in results.near_misses[:3] or closest:
        how = "was a near miss" if results.near_misses else "came closest"
        # Rounded down, so that a miss never reads as the cutoff itself.
        probability = math.floor(100 * summary["probability"][name]) / 100
        yield (
            f"{label(name)} {how}: its probability was {probability:.2f}, and "
            f"selection needs {cutoff(fit)}."
            + (f" {_effect(results, name)}" if name in results.moves else "")
        )
    for members, probability in fit.groups().to_numpy():
        yield (
            f"{label.all(members)} are strongly correlated. The probability that at least one "
            f"matters is {probability:.2f}, but the data cannot say which."
        )
    if TOGETHER in results.moves:
        yield (
            f"With all {len(results.ranges)} exposures raised together, {spans(results)}, "
            f"{_is(results, TOGETHER)}.{_by_outcome(results, TOGETHER)}"
        )


def spans(results: Results) -> str:
    """What the effects are effects of."""
    return "each from its 25th to its 75th percentile"


def cutoff(fit: SparseAdditiveFit) -> float:
    return thresholding.CUTOFF if fit.selected else thresholding.FIRST_CUTOFF


def _effect(results: Results, name: str) -> str:
    label, (low, high) = results.analysis.label, results.ranges.loc[[name]].to_numpy()[0]
    where = f"For {label(name)} at {number(high)} against {label.amount(name, low)}"
    return f"{where}, {_is(results, name)}."


def _is(results: Results, name: str) -> str:
    return _spoken(results.analysis, results.effects.loc[[name]])


def _spoken(analysis: Analysis, row: pd.DataFrame) -> str:
    what = row.attrs["unit"] if row.attrs["no_effect"] else "difference"
    return f"the {what} is {_amount(analysis, row)}"


def _amount(analysis: Analysis, row: pd.DataFrame, outcome: str | None = None) -> str:
    """An estimate with its unit, and its interval."""
    names, text = analysis.model.specification.outcomes, str(blocks.intervals(row).iloc[0])
    unit = (
        " SD" if len(names) > 1 and not outcome else f" {analysis.label.unit(outcome or names[0])}"
    )
    unit = "%" if effects.in_percent(analysis, outcome) else unit.rstrip()
    return text if row.attrs["no_effect"] else text.replace(" (", f"{unit} (", 1)


def _reading(results: Results, name: str) -> str:
    """Why an exposure is selected, if the one comparison that stands for it does not show that."""
    changes = _by_outcome(results, name)
    if name not in results.fit.selected or effects.clear(results.effects.loc[[name]]).any():
        return changes
    if changes:
        return f" That interval includes no effect, but selection judges each outcome.{changes}"
    curve = results.drawn.curve(name)["mean"]
    low, high = sorted(curve.sort_values().index[[0, -1]])
    peak = effects.compare(results.analysis, results.fit, {name: ({name: low}, {name: high})})
    if effects.clear(peak).any():
        return (
            " That interval includes no effect, but selection judges the whole curve. Between its "
            f"extremes, at {number(low)} and {results.analysis.label.amount(name, high)}, "
            f"{_spoken(results.analysis, peak)}."
        )
    return (
        " That interval includes no effect, because a 95% interval asks for more evidence than "
        f"selection does. The probability was {results.summary['probability'][name]:.2f}."
    )


def _by_outcome(results: Results, name: str) -> str:
    """The outcomes that an exposure clearly moves, which may cancel in the overall score."""
    label, changes, signs = results.analysis.label, [], set()
    for sign, (outcome, table) in zip(
        results.fit.outcome.scale, results.by_outcome.items(), strict=False
    ):
        if name in table.index and effects.clear(row := table.loc[[name]]).all():
            change = _amount(results.analysis, row, outcome)
            changes.append(f"{change} for {label(label.source(outcome))}")
            signs.add(row["mean"].iloc[0] * sign > 0)
    text = f" In their own units, the difference is {joined(changes, 5)}." if changes else ""
    if len(signs) > 1:
        text += (
            " These pull the overall score in opposite directions. If higher is better on some "
            "outcomes and worse on others, list one kind under the setting flip."
        )
    return text


def withheld(analysis: Analysis) -> Iterator[str]:
    """What the report does not show, and why."""
    screen, label = analysis.screen, analysis.label
    if names := [name for name, levels in screen.rare.items() if levels]:
        yield (
            f"Very few people are in some categories of {label.all(names)}. The model adjusts for "
            "each, but this report withholds their labels and effects."
        )
    if screen.flat:
        yield (
            f"Very few people differ from the rest in {label.all(screen.flat)}, so this report "
            "shows no summary, curve or effect there."
        )


def convergence(fit: SparseAdditiveFit) -> str:
    checks, chains = fit.diagnostics, fit.settings["chains"]
    verdict = "did not converge" if len(diagnostics.poor(checks, chains)) else "converged"
    return (
        f"The sampler {verdict}: the largest R-hat was {checks['r_hat'].max():.3f} (limit "
        f"{diagnostics.LARGEST_R_HAT}) and the least effective sample size "
        f"{int(checks['ess_bulk'].min()):,} (limit {diagnostics.LEAST_ESS_PER_CHAIN * chains})."
    )


def fit_checks(statistics: pd.DataFrame) -> str:
    passed = int(statistics["consistent"].sum())
    more = "" if passed == len(statistics) else ": see Model checks"
    return f"The model passed {passed} of {counted(len(statistics), 'check')}{more}."
