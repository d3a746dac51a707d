"""The sections that follow the main results: selection, covariates and checks."""

from collections.abc import Iterator

import pandas as pd

from sparseadd import plots
from sparseadd.axes import wrapped
from sparseadd.report import checks, effects, figures, findings, methods, tables
from sparseadd.report.blocks import Block, Data, Picture, Table, Text, rounded
from sparseadd.report.results import Results
from sparseadd.report.wording import some_of

_MOST_HISTOGRAMS = 32
_QUANTITIES = {
    "size": "term size",
    "covariate_effect": "covariate effect",
    "sigma": "residual SD",
    "dispersion": "dispersion (large is nearly Poisson)",
    "group_sd": "SD between groups",
}


def curves(
    results: Results, name: str, columns: list[str], caption: str, outcome: str | None = None
) -> Picture:
    """The curves of some exposures or covariates, in the user's words."""
    analysis = results.analysis
    figure = plots.curves(results.drawn, columns, outcome=outcome)
    figures.in_words(figure, columns, analysis.label)
    figures.effects_as(
        figure, effects.unit(analysis, outcome), effects.in_percent(analysis, outcome)
    )
    by = results.fit.design.by if columns[0] in results.exposures else None
    bands = "Bands are 95% intervals at each point"
    bands += "." if by else " (dark), and for the whole curve (light)."
    return Picture.of(
        name,
        figures.by_label(figure, by, analysis.label),
        f"{caption} Each is relative to its average over the rows. {bands} Ticks mark every fifth "
        "percentile. A curve stops short of the few most extreme rows.",
    )


def selection(results: Results) -> Iterator[Block]:
    fit, label = results.fit, results.analysis.label
    yield Text(
        "A term is one exposure's curve, or one pair's interaction. Its size is how much it varies "
        "over the rows, relative to the noise. Terms are selected by the probability that their "
        "size exceeds a threshold of about two standard errors. That probability is not a p-value, "
        "and is not the probability that the effect differs from zero.",
        "guidance",
    )
    table = results.summary.drop(columns=["r_hat", "ess_bulk"])
    cells = rounded(table, "size").rename(label).rename(columns=lambda name: name.replace("_", " "))
    cells["group"] = [label.all(filter(None, group.split(" + "))) for group in table["group"]]
    yield Table("terms", table, cells, f"The terms, largest first. {methods.rule(results)}")
    if len(fit.groups()):
        figure = plots.groups(fit)
        names = {wrapped(name, 45): wrapped(label(name), 45) for name in fit.design.exposures}
        ticks = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
        figure.axes[0].set_yticklabels([names.get(tick, tick) for tick in ticks])
        caption = "Correlated exposures that matter together, although none can be singled out."
        yield Picture.of("groups", figure, caption)


def covariates(results: Results) -> Iterator[Block]:
    analysis, fit = results.analysis, results.fit
    label, screen = analysis.label, analysis.screen
    table = fit.covariate_effects().drop(screen.withheld, errors="ignore")
    if len(table):
        yield Text(
            "Covariates are there to adjust the exposures' effects. Their own effects may well be "
            "confounded.",
            "guidance",
        )
        table = effects.rescaled(analysis, table)
        names = {name: (label.with_unit(name), "") for name in fit.design.numeric}
        for name, factor in fit.design.factors.items():
            first = f"{name}[{factor.levels[0]}]"
            heading = label(name) + f", against {factor.levels[0]}" * (first not in screen.withheld)
            names |= {f"{name}[{level}]": (heading, level) for level in factor.levels}
        index = pd.MultiIndex.from_tuples([names[name] for name in table.index])
        cells = rounded(table, table.attrs["unit"]).set_axis(index)
        yield Table("covariates", table, cells, "Covariate effects. Those of numbers are per unit.")
    if smooth := screen.shown(analysis.model.specification.smooth):
        yield curves(results, "smooth_covariates", smooth, "The curves of the smooth covariates.")
    # The mean of a dispersion can be huge, so only the median is shown.
    if len(noise := fit.noise().drop(columns="mean").rename(_QUANTITIES, level="quantity")):
        cells = rounded(noise, "median").rename(label, level="of")
        yield Table("noise", noise, cells, "The variation that the model leaves unexplained.")


def data_checks(results: Results) -> Iterator[Block]:
    analysis = results.analysis
    model, label = analysis.model, analysis.label
    exposures = [name for name in model.specification.exposures if name in results.numeric]
    if len(gaps := tables.missing(analysis)):
        caption = "Missing or infinite values."
        caption += " A row that lacks only some outcomes is still used." if results.several else ""
        yield Table("missing", gaps, rounded(gaps).rename(label), caption)
    if not exposures:
        return
    names = [name for name in exposures if name in results.numeric[:_MOST_HISTOGRAMS]]
    censored = bool(len(results.fit.below_limit))
    values = analysis.screen.inner(model.data[names])
    yield Picture.of(
        "distributions",
        figures.distributions({label.with_unit(name): values[name] for name in names}),
        f"Distributions of {some_of(len(names), len(exposures))}. The end bars include all values "
        "beyond them." + " Values below a detection limit are drawn as one heap." * censored,
        check=True,
    )
    if len(exposures) > 1:
        table = tables.correlations(model.data[exposures])
        yield Data("correlations", table)
        yield Picture.of(
            "correlations",
            figures.correlations(table.rename(columns=label)),
            "Rank correlations between the exposures. The stronger they are, the harder it is to "
            "say which exposure carries an effect.",
            check=True,
        )


def convergence(results: Results) -> Iterator[Block]:
    fit = results.fit
    yield Text(
        "The estimates come from random draws, made by several independent chains. R-hat is near 1 "
        "when the chains agree. The effective sample size says how many independent draws they are "
        "worth.",
        "guidance",
    )
    yield Text(findings.convergence(fit))
    kinds = fit.diagnostics.groupby("quantity", sort=False)
    worst = {
        "number": kinds.size(),
        "largest R-hat": kinds["r_hat"].max().map("{:.3f}".format),
        "least effective sample size": kinds["ess_bulk"].min().astype(int),
    }
    table = pd.DataFrame(worst).rename(_QUANTITIES)
    yield Table("convergence", table, rounded(table), "The worst diagnostics of each kind.")
    yield Data("diagnostics", fit.diagnostics.rename(results.analysis.screen.scrub, level="of"))
    yield Picture.of(
        "traces",
        plots.traces(results.drawn, 2),
        "The draws of the two quantities that were hardest to sample, with a colour for each "
        "chain. The chains should overlap and show no drift.",
        check=True,
    )


def model_checks(results: Results) -> Iterator[Block]:
    (points, statistics), label = results.checks, results.analysis.label
    if "p_value" in statistics:
        yield Table(
            "checks",
            statistics,
            rounded(statistics).rename(label).rename(columns={"p_value": "p-value"}),
            "Tests of proportional hazards. A positive z means a ratio that grows with time. "
            f"A term fails if its p-value is under 0.05 / {len(statistics)}. The tests allow for "
            "weights, but not for clusters.",
        )
        yield Text(
            "If a term fails, its hazard ratio is an average over the follow-up. A categorical "
            "covariate that fails can be given as strata instead.",
            "guidance",
        )
    if points.empty:
        return
    yield Text(
        "If the model describes the data well, then data simulated from it look like the real "
        "thing. Both are summarised here in the same ways. The rows are sorted by their prediction "
        "and cut into bins, and a residual is the outcome less its prediction.",
        "guidance",
    )
    yield Data("residuals", points)
    yield Picture.of(
        "residuals",
        figures.checks(points, label),
        f"Residual checks on {len(results.rows):,} rows. Points are the real data, and bands hold "
        f"95% of {checks.REPLICATES} simulated data sets."
        + " The rows are not weighted."
        * (results.analysis.weights is not None),
        check=True,
    )
    cells = rounded(statistics, "simulated").rename(label, level="outcome")
    yield Table("checks", statistics, cells, "Posterior predictive checks.")
    yield Text(
        "About one check in twenty fails by chance, and with thousands of rows even a harmless "
        "departure shows. A pattern in the mean residual suggests a missing curve, interaction or "
        "covariate. With a continuous outcome, skewed residuals or a growing spread suggest "
        "analysing its logarithm, with the setting log.",
        "guidance",
    )
