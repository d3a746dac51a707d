"""What a report holds, in order. The page, the notebook and the Word file all draw from here."""

from collections.abc import Callable, Iterator

import pandas as pd

from sparseadd import plots
from sparseadd.report import appendix, cautions, effects, figures, findings, methods, tables
from sparseadd.report.blocks import Block, Bullets, Data, Picture, Table, Text, intervals, rounded
from sparseadd.report.effects import LEADING, Results
from sparseadd.report.wording import number, sentence, some_of

_FEW = (
    f"A dash ({tables.WITHHELD}) stands for a figure that would describe, or let one work out, "
    "very few people."
)


def main_findings(results: Results) -> Iterator[Block]:
    analysis, fit = results.analysis, results.fit
    for message in [*results.troubles, *cautions.of(analysis)]:
        yield Text(message, "warning")
    yield Text(f"{findings.scale(analysis)} Brackets hold 95% intervals.")
    yield Bullets(list(findings.findings(results)))
    yield Text(
        f"{findings.rows(analysis)} {findings.convergence(fit)} "
        f"{findings.fit_checks(results.checks[1])} These are associations, adjusted for the other "
        "columns of the model and for nothing else."
    )
    leading = list(results.some_moves(list(results.ranges.index[:LEADING])))
    yield Picture.of(
        "forest",
        figures.forest(results.effects.loc[leading], fit.selected, analysis.label),
        f"The effects of {some_of(len(results.ranges[:LEADING]), len(results.ranges))}, "
        f"{findings.spans(results)}, with 95% intervals. Selected exposures are in bold.",
    )
    yield from _mixture(results)
    yield from _curves(results)


def _mixture(results: Results) -> Iterator[Block]:
    analysis, fit = results.analysis, results.fit
    yield Data("mixture", effects.rescaled(analysis, fit.mixture_effect()))
    figure = plots.mixture_effect(fit)
    yield Picture.of(
        "mixture",
        figures.effects_as(figure, effects.unit(analysis), effects.in_percent(analysis)),
        "The effect of every exposure being at a given quantile, against all at their medians, "
        "with a 95% interval. An exposure does not move while it is within a tie.",
    )
    if results.several:
        parts = {
            name: effects.rescaled(analysis, fit.mixture_effect(outcome=name), name)
            for name in results.several
        }
        yield Data("mixture_by_outcome", pd.concat(parts, names=["outcome"]))


def _curves(results: Results) -> Iterator[Block]:
    analysis, fit, featured = results.analysis, results.fit, results.featured
    spec, label, screen = analysis.model.specification, analysis.label, analysis.screen
    caption = f"The curves of {some_of(len(featured), len(spec.exposures))}."
    yield appendix.curves(results, "curves", featured, caption)
    yield Text(
        "The model pulls weak curves toward no effect. A flat curve with a narrow band therefore "
        "does not rule out a weak effect. By default the model also draws outlying exposures in. A "
        "curve may then level off far out in a tail, which is no evidence that the effect does.",
        "guidance",
    )
    names = featured + screen.shown(spec.smooth)
    yield Data("curves", results.curves(names))
    if results.several:
        parts = {name: results.curves(names, name) for name in results.several}
        yield Data("curves_by_outcome", pd.concat(parts, names=["outcome"]))
    pairs = {term.label: term.names for term in fit.design.terms if term.role == "interaction"}
    pairs = {name: pair for name, pair in pairs.items() if len(screen.shown(pair)) == 2}
    for k, pair in enumerate([pairs[name] for name in fit.selected if name in pairs][:4], 1):
        figure = plots.surface(results.drawn, *pair, main_effects=True)
        for axis in "xy":
            for name in pair:
                figures.in_words(figure, [name], label, axis)
        yield Picture.of(
            f"interaction_{k}",
            figure,
            f"The joint effect of {label.all(pair)}, whose interaction was selected. It is blank "
            "where there are no data.",
        )


def participants(results: Results) -> Iterator[Block]:
    analysis = results.analysis
    yield Text(findings.rows(analysis))
    yield Data("rows", tables.rows(analysis))
    for name, table, caption in [
        ("sample", tables.sample(analysis), "The outcomes and covariates in the rows used."),
        ("left_out", tables.left_out(analysis), "The rows used, and those left out."),
    ]:
        if len(table):
            caption += " Percentages are of the known values."
            caption += f" {_FEW}" if table.eq(tables.WITHHELD).any(axis=None) else ""
            yield Table(name, table, table.rename_axis(["", ""]), caption)
    yield from map(Text, findings.withheld(analysis))


def exposures(results: Results) -> Iterator[Block]:
    table = tables.exposures(results.analysis)
    cells = rounded(table.drop(columns="distinct values")).rename(results.analysis.label.with_unit)
    yield Table("exposures", table, cells, "Geometric means and percentiles of the exposures.")
    yield Text(
        "A large tie is usually a heap of zeros. The model can tell the tied rows from the others, "
        "but learns nothing about differences among them.",
        "guidance",
    )


def estimates(results: Results) -> Iterator[Block]:
    analysis, label = results.analysis, results.analysis.label
    table, unit = results.effects, results.effects.attrs["unit"]
    names = table.index.get_level_values("exposure")
    ends = results.ranges.reindex(names).set_axis(table.index)
    cells = pd.DataFrame(
        {
            "from, to": ["" if pd.isna(a) else f"{number(a)}, {number(b)}" for a, b in ends.values],
            "shrunk": intervals(table),
        },
        table.index,
    )
    yield Table(
        "exposure_effects",
        pd.concat([ends, table], axis=1),
        cells.rename(label.with_unit, level="exposure"),
        f"{sentence(unit)} for raising the exposures, {findings.spans(results)}, with 95% "
        "intervals. If the two percentiles are equal, the range is between that value and the "
        "median of the rest.",
    )
    yield from _by_outcome(results)
    if analysis.model.specification.family == "binomial":
        yield Table(
            "risk_differences",
            results.risks,
            rounded(results.risks, "difference in % points").rename(label),
            f"The average risk of {len(results.rows):,} rows, had the exposures been at the low or "
            "the high end of those ranges. Everything else stays as it was observed.",
        )
    if analysis.model.specification.interactions:
        table = results.fit.interaction_effects(list(results.ranges.index)).query("lower < upper")
        table = effects.rescaled(analysis, table)
        what = "ratio of ratios" if table.attrs["no_effect"] else unit
        yield Table(
            "interaction_effects",
            table,
            rounded(table, what).rename(label, level="exposure"),
            "How each exposure's effect between its quartiles changes as all the others rise from "
            "their 25th to their 75th percentiles.",
        )


def _by_outcome(results: Results) -> Iterator[Block]:
    if not results.several:
        return
    analysis, parts = results.analysis, results.by_outcome
    table = pd.concat(parts, names=["outcome"])
    cells = pd.concat({part.attrs["unit"]: intervals(part) for part in parts.values()})
    cells = cells.rename(sentence, level=0).rename(analysis.label, level="exposure")
    yield Table(
        "exposure_effects_by_outcome",
        table.swaplevel(0, 1),
        cells.to_frame("shrunk"),
        "The same for each outcome, for the leading exposures.",
    )
    chosen = [name for name in results.featured if name in results.fit.selected][:6]
    for k, name in enumerate(results.several if chosen else [], 1):
        caption = f"The leading selected curves for {analysis.label(analysis.label.source(name))}."
        yield appendix.curves(results, f"curves_outcome_{k}", chosen, caption, name)


def sensitivity(results: Results) -> Iterator[Block]:
    if not results.analysis.variants:
        return
    table, troubles = results.sensitivity
    for message in troubles:
        yield Text(message, "warning")
    columns = {}
    for title in table.index.unique("variant"):
        part = table.loc[[title]].droplevel("variant")
        other = "" if part["unit"].iloc[0] == table.attrs["unit"] else f", {part['unit'].iloc[0]}"
        heading = f"{title} (n = {part['rows'].iloc[0]:,}{other})"
        columns[heading] = intervals(part) + part["selected"].map({True: "*", False: ""})
    cells = pd.concat(columns, axis=1, sort=False).fillna("")
    yield Table(
        "sensitivity",
        table,
        cells.rename(results.analysis.label, level="exposure"),
        f"{sentence(table.attrs['unit'])} between the same values of the exposures under each "
        "variant of the settings, with 95% intervals. A star marks a selected exposure. The "
        f"variants are {methods.variants(results.analysis.settings)}.",
    )


SECTIONS: dict[str, Callable[[Results], Iterator[Block]]] = {
    "Findings": main_findings,
    "Participants": participants,
    "Exposures": exposures,
    "Effects": estimates,
    "Sensitivity": sensitivity,
    "Selection": appendix.selection,
    "Covariates": appendix.covariates,
    "Data checks": appendix.data_checks,
    "Convergence": appendix.convergence,
    "Model checks": appendix.model_checks,
    "Methods": lambda results: map(Text, methods.paragraphs(results)),
    "References": lambda results: map(Text, methods.references(results)),
}
