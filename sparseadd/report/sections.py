"""What a report holds, in order. The page, the notebook and the Word file all draw from here."""

from collections.abc import Callable, Iterator

import pandas as pd

from sparseadd import plots
from sparseadd.report import appendix, effects, figures, findings, methods, tables
from sparseadd.report.blocks import Block, Bullets, Data, Picture, Table, Text, intervals, rounded
from sparseadd.report.effects import TOGETHER
from sparseadd.report.results import Results
from sparseadd.report.wording import sentence, some_of

_MOST_IN_FOREST = 45
_LARGE_TIE = 10  # percent
_FEW = (
    f"A dash ({tables.WITHHELD}) stands for a figure that would describe, or let one work out, "
    "very few people."
)


def main_findings(results: Results) -> Iterator[Block]:
    analysis, fit = results.analysis, results.fit
    for message in [*results.troubles, *analysis.doubts]:
        yield Text(message, "warning")
    yield Text(f"{findings.scale(analysis)} Brackets hold 95% intervals.")
    yield Bullets(list(findings.findings(results)))
    yield Text(
        f"{findings.rows(analysis)} {findings.convergence(fit)} "
        f"{findings.fit_checks(results.checks[1])} These are associations, adjusted for the other "
        "columns of the model and for nothing else."
    )
    if fit.notes:
        yield Text(" ".join(fit.notes))
    table = results.effects.loc[list(results.leading)].head(_MOST_IN_FOREST)
    shown = table.index.unique(0).difference([TOGETHER])
    yield Picture.of(
        "forest",
        figures.forest(table, list(results.moves_of(fit.selected)), analysis.label),
        f"The effects of {some_of(len(shown), len(results.moves) - len(results.together))}, with "
        f"95% intervals. {findings.spans(results)} Selected exposures are in bold.",
    )
    yield Text(
        "The shrunk estimate is the model's best guess, and pulls a weak effect toward none. The "
        "unshrunk one is close to that of ordinary regression with all the exposures. Quote it to "
        "say how large an effect the data can rule out.",
        "guidance",
    )
    if results.numeric:
        yield from _mixture(results)
    yield from _curves(results)
    if fit.outcome.time is not None:
        yield from _survival(results)


def _survival(results: Results) -> Iterator[Block]:
    fit, label = results.fit, results.analysis.label
    key, (low, high, _) = next(iter(results.moves.items()))
    table = fit.survival(high, low)
    yield Data("survival", table)
    moved = "every numeric exposure" if key == TOGETHER else label(next(iter(low)))
    yield Picture.of(
        "survival",
        figures.survival(
            table, label.with_unit(str(fit.outcome.time)), label(fit.outcome.names[0])
        ),
        "Standardised survival curves, with 95% intervals. They average over the people, had "
        f"{moved} been at the low or the high end of the range in the table of effects.",
    )


def _mixture(results: Results) -> Iterator[Block]:
    analysis, fit = results.analysis, results.fit
    yield Data("mixture", effects.rescaled(analysis, fit.mixture_effect()))
    figure = figures.by_label(plots.mixture_effect(fit), fit.design.by, analysis.label)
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
    analysis, fit = results.analysis, results.fit
    featured = [name for name in results.featured if name in results.numeric]
    if not featured:
        return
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
    pairs = {name: pair for name, pair in pairs.items() if set(pair) <= set(results.numeric)}
    for k, pair in enumerate([pairs[name] for name in fit.selected if name in pairs][:4], 1):
        joint = fit.design.by is None
        figure = plots.surface(results.drawn, *pair, main_effects=joint)
        for axis in "xy":
            for name in pair:
                figures.in_words(figure, [name], label, axis)
        yield Picture.of(
            f"interaction_{k}",
            figure,
            f"The selected interaction of {label.all(pair)}{', with their main effects' * joint}. "
            "It is blank where there are no data.",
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
            caption += f" Percentages are of the known values.{_weighted(results)}"
            caption += f" {_FEW}" if table.eq(tables.WITHHELD).any(axis=None) else ""
            yield Table(name, table, table.rename_axis(["", ""]), caption)
    yield from map(Text, findings.withheld(analysis))


def _weighted(results: Results) -> str:
    weighted = (results.analysis.settings["survey"] or {}).get("weights")
    return " Counts are of rows, and all other figures are weighted." if weighted else ""


def exposures(results: Results) -> Iterator[Block]:
    table = tables.exposures(results.analysis, results.fit)
    if table.empty:
        return
    cells = rounded(table.drop(columns="distinct values"))
    caption = f"Geometric means and percentiles of the exposures.{_weighted(results)}"
    for name, level in tables.PERCENTILES.items():
        cells.loc[table[tables.BELOW] >= 100 * level, name] = "<\xa0limit"
    if table[tables.BELOW].notna().any():
        caption += " Geometric means use one imputation of the values below a detection limit."
    if table["measured"].eq(len(results.completed)).all():
        cells = cells.drop(columns="measured")
    if table["% in largest tie"].max() < _LARGE_TIE:
        cells = cells.drop(columns="% in largest tie")
    yield Table("exposures", table, cells.rename(results.analysis.label.with_unit), caption)
    if "% in largest tie" in cells:
        yield Text(
            "A large tie is usually a heap of zeros. The model can tell the tied rows from the "
            "others, but learns nothing about differences among them.",
            "guidance",
        )


def estimates(results: Results) -> Iterator[Block]:
    analysis, fit, label = results.analysis, results.fit, results.analysis.label
    alone = results.alone.rename(columns=lambda name: name.replace("unshrunk", "alone"))
    table, unit = results.effects.join(alone), results.effects.attrs["unit"]
    table.attrs = results.effects.attrs
    moves = [results.moves[key] for key in table.index.get_level_values(0)]
    for place, (name, side) in enumerate([("from", "low"), ("to", "high")]):
        values = [list(getattr(move, side).values()) for move in moves]
        table.insert(place, name, [value[0] if len(value) == 1 else None for value in values])
    cells = _both(table).assign(alone=intervals(table, "alone"))
    ends = rounded(table[["from", "to"]])
    cells.insert(0, "range", (ends["from"] + " to " + ends["to"]).replace(" to ", ""))
    caption = (
        f"{sentence(unit)}, with 95% intervals. {findings.spans(results)} {methods.alone(results)}"
    )
    yield Table("exposure_effects", table, cells.rename(label.with_unit, level=0), caption)
    what = "ratio of ratios" if table.attrs["no_effect"] else unit
    if (by := fit.design.by) is not None:
        yield Table(
            "modification",
            results.modification,
            _both(results.modification).rename(label, level=0),
            f"Effect modification by {label(by)}: how each effect differs from that where it is "
            f"{fit.design.factors[by].levels[0]}, as a {what}.",
        )
    yield from _by_outcome(results)
    if fit.outcome.levels is not None and (fit.outcome.time or not fit.outcome.strata):
        yield _risks(results)
    if analysis.model.specification.interactions:
        table = fit.interaction_effects(results.exposures).query("lower < upper")
        table = effects.rescaled(analysis, table[table.index.isin(results.moves, level=0)])
        yield Table(
            "interaction_effects",
            table,
            rounded(table, what).rename(label, level=0),
            "How each exposure's effect between its quartiles changes as all the others rise from "
            "their 25th to their 75th percentiles.",
        )


def _both(table: pd.DataFrame) -> pd.DataFrame:
    return intervals(table).to_frame("shrunk").assign(unshrunk=intervals(table, "unshrunk"))


def _risks(results: Results) -> Table:
    table, label, time = results.risks, results.analysis.label, results.fit.outcome.time
    cells = rounded(table.iloc[:, :5], "difference in % points")
    ratios = table.copy()
    ratios.attrs = {"no_effect": 1}
    cells["risk ratio (95% interval)"] = intervals(ratios, "ratio")
    until = f" by {label(time)} = {label.amount(time, results.horizon or 0)}" if time else ""
    return Table(
        "risk_differences",
        table,
        cells.rename(label),
        f"The average risk{until}, had the exposures been at the low or the high end of those "
        "ranges. Everything else stays as it was observed. These estimates are shrunk.",
    )


def _by_outcome(results: Results) -> Iterator[Block]:
    if not results.several:
        return
    label, parts = results.analysis.label, results.by_outcome
    table = pd.concat(parts, names=["outcome"])
    cells = {
        sentence(part.attrs["unit"]): _both(part).rename(label, level=0) for part in parts.values()
    }
    caption = "The same for each outcome, for the leading exposures."
    yield Table("exposure_effects_by_outcome", table.swaplevel(0, 1), pd.concat(cells), caption)
    chosen = [name for name in results.numeric if name in results.fit.selected][:6]
    for k, name in enumerate(results.several if chosen else [], 1):
        caption = f"The leading selected curves for {label(label.source(name))}."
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
        cells = _both(part)
        cells["shrunk"] += part["selected"].map({True: "*", False: ""})
        columns[f"{title} (n = {part['rows'].iloc[0]:,}{other})"] = cells.stack(future_stack=True)
    cells = pd.concat(columns, axis=1, sort=False).fillna("").loc[list(results.leading)]
    yield Table(
        "sensitivity",
        table,
        cells[cells.ne("").any(axis=1)].rename(results.analysis.label, level=0),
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
