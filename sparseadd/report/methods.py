"""The methods paragraph of a manuscript, from the model as it was fitted, and its references."""

from collections.abc import Iterator
from importlib.metadata import version

from sparseadd.report import findings
from sparseadd.report.options import Settings
from sparseadd.report.results import Results
from sparseadd.report.wording import counted, joined
from sparseadd.results import thresholding

_MODELS = {
    "gaussian": "regression",
    "binomial": "logistic regression",
    "negative_binomial": "negative binomial regression with a log link",
    "cox": "proportional hazards regression",
}
_TRANSFORMS = {
    "robust": "rescaled to the unit interval, after a log-like transformation where skewed and "
    "with outlying values drawn in",
    "rank": "replaced by their ranks, rescaled to the unit interval",
    "minmax": "rescaled linearly to the unit interval",
    "unit": "used as given, in the unit interval",
}
_REFERENCES = {
    "Bartlett et al.": "Bartlett, J. W., Seaman, S. R., White, I. R. and Carpenter, J. R. (2015). "
    "Multiple imputation of covariates by fully conditional specification: accommodating the "
    "substantive model. Statistical Methods in Medical Research 24, 462–487.",
    "Efron (": "Efron, B. (1977). The efficiency of Cox's likelihood function for censored data. "
    "Journal of the American Statistical Association 72, 557–565.",
    "Grambsch and": "Grambsch, P. M. and Therneau, T. M. (1994). Proportional hazards tests and "
    "diagnostics based on weighted residuals. Biometrika 81, 515–526.",
    "Vehtari et al.": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: an improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis 16, 667–718.",
    "Wei et al.": "Wei, R., Reich, B. J., Hoppin, J. A. and Ghosal, S. (2020). Sparse Bayesian "
    "additive nonparametric regression with application to health effects of pesticides mixtures. "
    "Statistica Sinica 30, 55–79.",
    "Yiu et al.": "Yiu, A., Fong, E., Holmes, C. and Rousseau, J. (2025). Semiparametric posterior "
    "corrections. Journal of the Royal Statistical Society, Series B 87, 1025–1054.",
}


def paragraphs(results: Results) -> list[str]:
    return [" ".join(part(results)) for part in (_data, _model, _estimates, _computation)]


def references(results: Results) -> list[str]:
    """The works that the methods cite."""
    text = " ".join(paragraphs(results))
    return [entry for citation, entry in _REFERENCES.items() if citation in text]


def rule(results: Results) -> str:
    fit, highest = results.fit, results.summary["threshold"].max()
    higher = f" Some terms had higher thresholds, of up to {highest:.3f}."
    return (
        "For each term we found the posterior probability that its size (its root mean square "
        f"over the rows, in units of the noise) exceeded {fit.threshold:.3f}. Terms with a "
        f"probability above {thresholding.CUTOFF} were selected, provided that at least one "
        f"reached {thresholding.FIRST_CUTOFF}.{higher if highest > fit.threshold + 5e-4 else ''}"
    )


def alone(results: Results) -> str:
    text = "“Alone” is the unshrunk effect in a model of that exposure and the covariates."
    if "imputations" in results.fit.settings:
        text += (
            " It uses the rows in which the exposure was measured, with one imputation of any "
            "other unknown values, so its interval may be a little short."
        )
    return text


def variants(settings: Settings) -> str:
    """Each variant, with the settings that it changes."""

    def spelled(value: object) -> str:
        if isinstance(value, dict):
            value = [f"{name} = {item}" for name, item in value.items()]
        return joined(map(spelled, value)) if isinstance(value, list) else str(value or "none")

    described = []
    for title, changes in settings["sensitivity"].items():
        parts = [f"{name.replace('_', ' ')}: {spelled(value)}" for name, value in changes.items()]
        described.append(f"“{title}” ({'; '.join(parts)})")
    return joined(described)


def _data(results: Results) -> Iterator[str]:
    analysis, levels = results.analysis, results.fit.outcome.levels
    spec, label = analysis.model.specification, analysis.label
    event = "" if levels is None else f" ({levels.levels[1]} against {levels.levels[0]})"
    conditional = "conditional " if spec.strata and not spec.time else ""
    yield (
        f"We related {label.all(spec.outcomes)}{event} to {label.all(spec.exposures)} by sparse "
        f"Bayesian additive {conditional}{_MODELS[spec.family]}, following Wei et al. (2020)."
    )
    yield findings.rows(analysis)
    yield f"We adjusted for {analysis.adjusted()}."
    if label.logged:
        yield f"We took the natural logarithm of {label.all(label.logged.values())}."
    if spec.offset:
        yield f"The offset was {label(spec.offset)}."
    if spec.group:
        yield f"Each value of {label(spec.group)} had a random intercept."
    if spec.time:
        entry = f", with delayed entry at {label(spec.entry)}" if spec.entry else ""
        yield f"Follow-up ended at {label(spec.time)}{entry}, and ties followed Efron (1977)."
    if spec.time and spec.strata:
        yield "Each stratum had its own baseline hazard."
    if survey := analysis.settings["survey"]:
        parts = [f"{part} ({label(name)})" for part, name in survey.items()]
        yield (
            f"We allowed for the survey's {joined(parts)}. Intervals are design-based, by "
            f"linearisation, with {results.fit.settings['design_df']:,} degrees of freedom."
        )
    if censored := list(results.fit.below_limit.index):
        yield f"Values below a detection limit were treated as censored for {label.all(censored)}."
    if "imputations" in results.fit.settings:
        yield (
            "Unknown values were drawn within the sampler, given the other exposures, the "
            "covariates and the outcome model (Bartlett et al., 2015)."
            + " This assumes that values are missing at random."
            * (spec.missing == "impute")
        )


def _model(results: Results) -> Iterator[str]:
    spec, label = results.analysis.model.specification, results.analysis.label
    prior, paper = spec.prior, spec.prior.basis == "paper"
    yield f"Exposures were {_TRANSFORMS[spec.transform]}."
    shapes = "a B-spline curve" if paper else "a straight line or a smooth curve"
    yield f"Each entered as {shapes}, with up to {prior.m - 1} spline coefficients."
    if spec.interactions:
        pairs = joined(" × ".join(map(label, pair)) for pair in spec.pairs)
        pairs = "all pairs of exposures" if spec.interactions is True else pairs
        yield f"The model included interaction surfaces for {pairs}."
    alpha = "learned from the data" if prior.alpha is None else f"fixed at {prior.alpha:g}"
    yield (
        "A multivariate Dirichlet-Laplace prior shrank whole terms toward zero, with its sparsity "
        f"parameter {alpha}."
    )
    if not paper:
        yield (
            "A second stage added a common slope to the exposures' straight lines, so "
            "that many weak effects were not shrunk away."
        )
    if spec.errors == "robust":
        yield (
            "We checked the errors for heavy tails and unequal spread, and "
            + (
                "found neither."
                if results.fit.errors is None
                else "winsorised or weighted them to suit."
            )
        )
    elif spec.family == "gaussian":
        yield "Errors were Gaussian, with a constant variance."
    if spec.categorical_exposures:
        yield f"The categories of {label.all(spec.categorical_exposures)} were selected as a whole."
    if spec.by:
        yield f"Each level of {label(spec.by)} had its own curves, shrunk toward common ones."
    if spec.keep:
        trend = "" if paper else "the linear trend of "
        yield f"We exempted {trend}{label.all(spec.keep)} from this shrinkage."
    if spec.partners:
        yield f"To adjust fully, we did the same for the correlated {label.all(spec.partners)}."
    if results.several:
        yield (
            f"The outcomes were standardised and modelled jointly, with {spec.residuals} residuals "
            "and with each outcome's curves shrunk toward shared ones. A row that lacked some "
            "outcomes contributed the others."
        )
    if spec.flip:
        yield f"We reversed the sign of {label.all(spec.flip)}."
    yield rule(results)


def _estimates(results: Results) -> Iterator[str]:
    analysis = results.analysis
    yield findings.spans(results)
    geometric = results.effects.attrs["no_effect"] == 1 or "%" in results.effects.attrs["unit"][:1]
    yield (
        f"Estimates are posterior means{' (found on the log scale)' if geometric else ''} with 95% "
        "equal-tailed credible intervals."
    )
    if results.fit.unshrunk is not None:
        yield (
            "Unshrunk estimates free each exposure's straight line from the prior, by a one-step "
            "correction of each draw (Yiu et al., 2025)."
        )
        yield alone(results)
    if results.fit.outcome.time:
        yield "We tested proportional hazards as in Grambsch and Therneau (1994)."
    if analysis.variants:
        yield f"As sensitivity analyses we fitted {variants(analysis.settings)}."


def _computation(results: Results) -> Iterator[str]:
    used = results.fit.settings
    thinned = f", one in every {used['thin']} sweeps" if used["thin"] > 1 else ""
    yield (
        f"We ran {counted(used['chains'], 'chain')} of a collapsed Markov chain sampler (seed "
        f"{used['seed']}), discarded {used['warmup']:,} sweeps of each, and kept "
        f"{used['draws']:,} draws from each{thinned}."
    )
    yield "We judged convergence as Vehtari et al. (2021) advise."
    yield findings.convergence(results.fit)
    yield f"We used sparseadd {version('sparseadd')}."
