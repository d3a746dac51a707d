"""A fit without what would describe only a few people, which is how it is saved by default."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr

from sparseadd.columns.factors import Factor
from sparseadd.support.types import Integers
from sparseadd.terms.design import FEWEST_ROWS, AdditiveDesign
from sparseadd.terms.kinds import CovariateByLevel
from sparseadd.terms.transforms import UnitMap
from sparseadd.terms.variables import Variable

if TYPE_CHECKING:
    from sparseadd.results.fit import SparseAdditiveFit

FEWEST_GROUPS = 3
# Fewer groups than this are sites or batches rather than people.
MANY_GROUPS = 10


def shareable(fit: "SparseAdditiveFit") -> "SparseAdditiveFit":
    """Rare categories lose their labels and effects, and so do columns in which few rows differ.

    Predictions for everyone else stay as they were.
    """
    if fit.data is None:
        return fit
    design, groups = fit.design, _people(fit, fit.data)
    common = {name: ~_few(f.codes(fit.data[name]), groups) for name, f in design.factors.items()}
    common = {name: levels for name, levels in common.items() if not levels.all()}
    usual = {
        name: _usual_value(fit.data[name], groups) for name in [*design.numeric, *design.variables]
    }
    flat = {name: value for name, value in usual.items() if value is not None}
    common.pop(design.by or "", None)
    if not common and not flat:
        return fit
    shared, mixing, effects = _without(design, common, flat)
    changes: dict[str, Any] = {
        "design": shared,
        "posterior": _posterior(fit, shared, mixing, effects, flat),
    }
    hidden = set(design.covariate_labels) - set(shared.covariate_labels)
    hidden |= {f"{label} on {outcome}" for label in hidden for outcome in fit.outcome.names}
    checks: Any = fit.diagnostics[~fit.diagnostics.index.isin(hidden, "of")]
    changes["diagnostics"] = checks.set_axis(checks.index.remove_unused_levels())
    if fit.errors is not None:
        spread = replace(fit.errors.spread, coefficients=fit.errors.spread.coefficients @ mixing)
        changes["errors"] = replace(fit.errors, spread=spread)
    silenced = [term.label for term in design.terms_in(flat)]
    changes["variation"] = fit.variation.drop(columns=silenced, errors="ignore")
    if silenced and fit.unshrunk is not None:
        changes["unshrunk"] = fit.unshrunk.without(silenced)
    return replace(fit, **changes)


def _people(fit: "SparseAdditiveFit", table: pd.DataFrame) -> Integers | None:
    """Each row's group, if the groups are many enough to be people."""
    if fit.intercepts is None or len(fit.intercepts.groups.levels) < MANY_GROUPS:
        return None
    return fit.intercepts.groups.codes(table[fit.intercepts.groups.name])


def _few(codes: Integers, groups: Integers | None) -> np.ndarray:
    """Whether each code is that of only a few people."""
    few = np.bincount(codes) < FEWEST_ROWS
    if groups is not None:
        few |= np.bincount(np.unique([codes, groups], axis=1)[0]) < FEWEST_GROUPS
    return few


def _usual_value(column: pd.Series, groups: Integers | None) -> float | None:
    """A column's median, if only a few people differ from it."""
    middle = float(column.median())
    differs = (column != middle).to_numpy().astype(np.intp)
    return middle if _few(differs, groups)[1] else None


def _without(
    design: AdditiveDesign, common: dict[str, np.ndarray], flat: dict[str, float]
) -> tuple[AdditiveDesign, Any, Any]:
    """The smaller design, and sparse maps to its coefficients and to its covariates' effects."""
    labels = design.covariate_labels
    place = {label: k for k, label in enumerate(labels)}
    # Row j holds the old column j, for the people who remain, in terms of the old columns.
    values = scipy.sparse.eye_array(design.width, format="lil")
    factors = dict(design.factors)
    for name, levels in common.items():
        factor = design.factors[name]
        contrasts = np.array([place[label] for label in factor.contrast_names])
        if not levels.any():
            values[contrasts, 0] = 1 / len(levels)
            del factors[name]
            continue
        if not levels[0]:
            reference, *others = contrasts[levels[1:]]
            values[reference, [0, *others]] = [1, *(-1 for _ in others)]
        factors[name] = Factor(name, tuple(np.array(factor.levels, object)[levels]))
    for name in flat.keys() & design.numeric.keys():
        mean, sd = design.numeric[name]
        values[place[name], 0] = (flat[name] - mean) / sd
    variables = dict(design.variables)
    for term in design.terms_in(flat):
        values[term.span, term.span] = 0
        if len(term.names) == 1:
            usual = np.array([flat[term.label]])
            values[term.span, [0]] = design.term_columns({term.label: usual}, [term])
            variables[term.label] = _blank(design.variables[term.label], usual.item())
    terms = list(design.terms)
    for k, term in enumerate(terms):
        if isinstance(term, CovariateByLevel) and term.names[0] in common:
            levels, codes = common[term.names[0]], list(term.codes)
            terms[k] = replace(term, codes=tuple((np.cumsum(levels) - 1)[codes].tolist()))
            if not levels[codes].all():
                values[term.span, term.span] = 0
    numeric = {name: scale for name, scale in design.numeric.items() if name not in flat}
    withheld = [*design.withheld, *(name for name in common if name in factors)]
    shared = replace(
        design, numeric=numeric, factors=factors, variables=variables, withheld=withheld
    )
    kept = [place[label] for label in shared.covariate_labels]
    shift = len(kept) - len(labels)
    terms = [replace(t, start=t.start + shift, stop=t.stop + shift) for t in terms]
    mixing = values.tocsc()[:, [*kept, *range(len(labels), design.width)]]
    return replace(shared, terms=terms), mixing, mixing[1 : len(labels), 1 : len(kept)]


def _blank(variable: Variable, usual: float) -> Variable:
    """A variable that knows only its usual value."""
    unit = UnitMap(np.array([usual]), variable.unit(np.array([usual])))
    return replace(
        variable, unit=unit, quantiles=np.full(len(variable.quantiles), usual), untied=None
    )


def _posterior(
    fit: "SparseAdditiveFit",
    shared: AdditiveDesign,
    mixing: Any,
    effects: Any,
    flat: dict[str, float],
) -> xr.Dataset:
    def mixed(name: str, matrix: Any) -> tuple[Any, np.ndarray]:
        old = fit.posterior[name]
        new = old.to_numpy().reshape(-1, old.shape[-1]) @ matrix
        return old.dims, new.reshape(*old.shape[:-1], matrix.shape[1]).astype(old.dtype)

    posterior = fit.posterior.drop_vars(
        ["coefficient", "covariate_effect", "covariate"], errors="ignore"
    )
    posterior["coefficient"] = mixed("coefficient", mixing)
    if labels := shared.covariate_labels[1:]:
        posterior["covariate_effect"] = mixed("covariate_effect", effects)
        posterior = posterior.assign_coords(covariate=labels)
    shown = ~posterior["term"].isin([term.label for term in fit.design.terms_in(flat)])
    for name in {"size", "lambda", "omega"} & set(posterior):
        posterior[name] = posterior[name].where(shown, 0)
    return posterior
