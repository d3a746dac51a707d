"""The methods paragraph of a manuscript, from the model as it was fitted, and its references."""

from collections.abc import Iterator
from importlib.metadata import version

from sparseadd.report import findings
from sparseadd.report.effects import Results
from sparseadd.report.options import Settings
from sparseadd.report.wording import counted, joined
from sparseadd.results import thresholding
from sparseadd.results.fit import SparseAdditiveFit

_MODELS = {
    "gaussian": "regression",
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
_REFERENCES = {
    "Vehtari et al.": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: an improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis 16, 667–718.",
    "Wei et al.": "Wei, R., Reich, B. J., Hoppin, J. A. and Ghosal, S. (2020). Sparse Bayesian "
    "additive nonparametric regression with application to health effects of pesticides mixtures. "
    "Statistica Sinica 30, 55–79.",
}


def paragraphs(results: Results) -> list[str]:
    return [" ".join(part(results)) for part in (_data, _model, _estimates, _computation)]


def references(results: Results) -> list[str]:
    """The works that the methods cite."""
    text = " ".join(paragraphs(results))
    return [entry for citation, entry in _REFERENCES.items() if citation in text]


def rule(fit: SparseAdditiveFit) -> str:
    highest = fit.summary()["threshold"].max()
    exempt = f" Exempt exposures had higher thresholds, of up to {highest:.3f}."
    return (
        "For each term we found the posterior probability that its size (its root mean square "
        f"over the rows, in units of the noise) exceeded {fit.threshold:.3f}. Terms with a "
        f"probability above {thresholding.CUTOFF} were selected, provided that at least one "
        f"reached {thresholding.FIRST_CUTOFF}.{exempt if fit.settings['keep'] else ''}"
    )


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
    yield (
        f"We related {label.all(spec.outcomes)}{event} to {label.all(spec.exposures)} by sparse "
        f"Bayesian additive {_MODELS[spec.family]}, following Wei et al. (2020)."
    )
    yield findings.rows(analysis)
    yield f"We adjusted for {analysis.adjusted()}."
    if label.logged:
        yield f"We took the natural logarithm of {label.all(label.logged.values())}."
    if spec.offset:
        yield f"The offset was {label(spec.offset)}."
    if spec.group:
        yield f"Each value of {label(spec.group)} had a random intercept."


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
    yield rule(results.fit)


def _estimates(results: Results) -> Iterator[str]:
    analysis = results.analysis
    yield f"We give the effects of raising the exposures, {findings.spans(results)}."
    geometric = results.effects.attrs["no_effect"] == 1 or "%" in results.effects.attrs["unit"][:1]
    yield (
        f"Estimates are posterior means{' (found on the log scale)' if geometric else ''} with 95% "
        "equal-tailed credible intervals."
    )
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
