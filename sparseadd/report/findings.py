"""The findings in words."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from sparseadd.columns.factors import Factor
from sparseadd.report import blocks, effects
from sparseadd.report.analysis import Analysis
from sparseadd.report.effects import TOGETHER, UNSHRUNK, Move
from sparseadd.report.results import Results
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
    sets = spec.group or spec.strata
    within = "" if sets is None else f", within a value of {label(sets)}"
    return f"Effects are {effects.unit(analysis)}s for {label(name)}{event}{within}."


def rows(analysis: Analysis) -> str:
    """How many rows were used, and why not the others."""
    model, settings = analysis.model, analysis.settings
    used, eligible, total = len(model.data), len(analysis.table), len(analysis.source)
    source = Path(settings["data"]).name if settings["data"] else "the data"
    share = f"all {total:,}" if used == total else f"{used:,} of the {total:,}"
    text = f"The analysis used {share} rows of {source}."
    if eligible < total:
        where = (
            f"with {joined(settings['subset'])}" if settings["subset"] else "in the survey's sample"
        )
        text += f" It was restricted to the {eligible:,} {where}."
    if dropped := eligible - used:
        text += (
            f" It left out {dropped:,} ({dropped / eligible:.1%}) with missing or infinite values."
        )
    spec = model.specification
    if (
        spec.missing == "impute"
        and (gaps := model.data[spec.numbers + spec.labels].isna().any(axis=1)).any()
    ):
        text += f" Missing exposures or covariates were imputed in {gaps.sum():,}."
    for name, kind in [
        (spec.group, "groups"),
        (spec.strata, "strata" if spec.time else "matched sets"),
    ]:
        if name is not None:
            count = len(Factor.learn(model.data[name]).levels)
            text += f" The rows fall into {count:,} {kind} by {analysis.label(name)}."
    if spec.time is not None:
        text += f" There were {model.outcome.observed(model.data).sum():,.0f} events."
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
        first, *second = terms[name]
        if second:
            told = first in selected or second != [fit.design.by]
            levels = "" if told else f" {_effect(results, first)}".rstrip()
            yield f"The association with {label(first)} depends on {label(second[0])}.{levels}"
        elif name not in results.exposures:
            yield f"The effect of {label(name)} rests on very few people, and is not shown."
        else:
            yield _effect(results, name) + _reading(results, name)
    modified = {terms[name][0] for name in selected if terms[name][1:] == (fit.design.by,)}
    closest = [] if selected else [str(summary["probability"].idxmax())]
    for name in results.near_misses[:3] or closest:
        how = "was a near miss" if results.near_misses else "came closest"
        # Rounded down, so that a miss never reads as the cutoff itself.
        probability = math.floor(100 * summary["probability"][name]) / 100
        yield (
            f"{label(name)} {how}: its probability was {probability:.2f}, and "
            f"selection needs {cutoff(fit)}. {'' if name in modified else _effect(results, name)}"
        ).rstrip()
    for members, probability in fit.groups().to_numpy():
        yield (
            f"{label.all(members)} are strongly correlated. The probability that at least one "
            f"matters is {probability:.2f}, but the data cannot say which."
        )
    named = {*selected, *modified, *results.near_misses[:3], *closest, *fit.settings["keep"]}
    unnamed = results.moves_of([name for name in results.exposures if name not in named])
    clear = effects.clear(results.effects, UNSHRUNK)
    if others := [key for key in clear.index[clear].unique(0) if key in unnamed]:
        yield (
            f"Though not selected, {label.all(others, 8)} had an unshrunk interval that excludes "
            "no effect. About one interval in twenty does so by chance."
        )
    if results.together:
        yield (
            f"With all {len(results.numeric)} {_numeric(results)} raised together, each from its "
            f"25th to its 75th percentile, {_spoken(results, results.effects.loc[[TOGETHER]])}."
            f"{_by_outcome(results, TOGETHER)}"
        )


def spans(results: Results) -> str:
    """What each effect is the effect of."""
    quartiles = "from its 25th to its 75th percentile"
    text = f"Each exposure rises {quartiles}, with the others at their medians."
    if results.analysis.settings["per"] == "doubling":
        text = "Each exposure's effect is per doubling, averaged between its quartiles."
        if plain := [name for name in results.numeric if not results.doubled(name)]:
            text += (
                f" For {results.analysis.label.all(plain, 8)}, whose lower value is not positive, "
                "it is for the whole rise."
            )
        if results.together:
            text += f" Taken together, each rises {quartiles}."
    if any(
        np.ptp(results.fit.design.variables[k].quantiles[[5, 15]]) == 0 for k in results.numeric
    ):
        text += (
            " Where the quartiles are equal, that value is compared with the median of the rest."
        )
    if len(results.numeric) < len(results.exposures):
        text += " Categories are compared with the first."
    return text


def cutoff(fit: SparseAdditiveFit) -> float:
    return thresholding.CUTOFF if fit.selected else thresholding.FIRST_CUTOFF


def _numeric(results: Results) -> str:
    return "exposures" if results.numeric == results.exposures else "numeric exposures"


def _effect(results: Results, name: str) -> str:
    """A sentence for an exposure, or one for each of its first few categories."""
    label, lines = results.analysis.label, []
    for key, (low, high, _) in list(results.moves_of([name]).items())[:4]:
        value = high[name] if isinstance(high[name], str) else number(high[name])
        where = f"For {label(name)} at {value} against {label.amount(name, low[name])}"
        where = f"Per doubling of {label(name)}" if results.doubled(key) else where
        lines.append(f"{where}, {_spoken(results, results.effects.loc[[key]])}.")
    return " ".join(lines)


def _spoken(results: Results, rows: pd.DataFrame) -> str:
    what = rows.attrs["unit"] if rows.attrs["no_effect"] else "difference"
    text = f"the {what} is {_amounts(results, rows)}"
    if rows.index.nlevels == 1 and (unshrunk := blocks.intervals(rows, "unshrunk").iloc[0]):
        text += f", or unshrunk {unshrunk}"
    return text


def _amounts(results: Results, rows: pd.DataFrame, outcome: str | None = None) -> str:
    """An estimate with its unit and its interval, at each level of any modifier."""
    analysis, fit = results.analysis, results.fit
    unit = analysis.label.unit(outcome or fit.outcome.names[0])
    unit = "SD" if results.several and outcome is None else unit
    unit = "%" if effects.in_percent(analysis, outcome) else f" {unit}".rstrip()
    unit = "" if rows.attrs["no_effect"] else unit
    texts = [text.replace(" (", f"{unit} (", 1) for text in blocks.intervals(rows)]
    if outcome is not None:
        texts = [f"{text} for {analysis.label(analysis.label.source(outcome))}" for text in texts]
    if fit.design.by is not None:
        levels = zip(texts, rows.index.get_level_values(1), strict=True)
        texts = [f"{text} where {analysis.label(fit.design.by)} is {k}" for text, k in levels]
    return joined(texts)


def _reading(results: Results, name: str) -> str:
    """Why an exposure is selected, if the comparison that stands for it does not show that."""
    changes, rows = _by_outcome(results, name), results.effects.loc[[*results.moves_of([name])]]
    if name not in results.fit.selected or effects.clear(rows).any():
        return changes
    start = f" The shrunk interval includes {rows.attrs['no_effect']:g}"
    if changes:
        return f"{start}, but selection judges each outcome.{changes}"
    if name not in results.numeric:
        return f"{start}, but selection judges the differences among all the categories."
    curve = results.drawn.curve(name, ratio=False)["mean"].groupby(level=0).mean()
    low, high = sorted(curve.sort_values().index[[0, -1]])
    logs = effects.contrasts(results.fit, {name: Move({name: low}, {name: high})})
    peak = effects.finished(results.analysis, logs).assign(unshrunk=np.nan)
    if effects.clear(peak).any():
        return (
            f"{start}, but selection judges the whole curve. Between its extremes, at "
            f"{number(low)} and {results.analysis.label.amount(name, high)}, "
            f"{_spoken(results, peak)}."
        )
    return (
        f"{start}, because a 95% interval asks for more evidence than selection does. The "
        f"probability was {results.summary['probability'][name]:.2f}."
    )


def _by_outcome(results: Results, key: str) -> str:
    """The outcomes that an exposure clearly moves, which may cancel in the overall score."""
    changes, signs = [], set()
    for k, (outcome, table) in enumerate(results.by_outcome.items()):
        rows = table[table.index.get_level_values(0) == key]
        if len(rows := rows[effects.clear(rows)]):
            changes.append(_amounts(results, rows, outcome))
            signs.add(rows["mean"].iloc[0] * results.fit.outcome.scale[k] > 0)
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
    if statistics.empty:
        return "No check of the model is available for matched sets."
    kind = " of proportional hazards" if "p_value" in statistics else ""
    passed = int(statistics["consistent"].sum())
    more = "" if passed == len(statistics) else ": see Model checks"
    return f"The model passed {passed} of {counted(len(statistics), 'check')}{kind}{more}."
