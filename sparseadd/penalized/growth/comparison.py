"""Do several responses of one growth study share a shape, and react alike to the treatment?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from sparseadd.columns.names import fold
from sparseadd.penalized.growth import resampling
from sparseadd.penalized.growth import summary as tables
from sparseadd.penalized.growth.fit import GrowthFit, GrowthRows
from sparseadd.penalized.growth.fitting import GrowthEstimate
from sparseadd.penalized.intervals import interval
from sparseadd.support import parallel
from sparseadd.support.arguments import check_count, check_level
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats, Integers

GRID = 51


@dataclass(frozen=True, eq=False)
class GrowthComparison:
    """What `compare_growth` returns. Differences are the `first` response less the `second`.

    Attributes
    ----------
    shapes
        Each response's shape with a pointwise band, over the times that all of them share. It is
        standardised to a mean of zero and an SD of one over those times.
    shape_tests
        For each pair, the root mean square `distance` between those shapes, and its `p_value`.
    effects
        For each pair, the differences in the treatment's effects, with intervals and p-values. The
        shift is left out, since it has each response's own units.

    Examples
    --------
    >>> birds = sa.simulate_nestlings(12).data.eval("mass = tarsus ** 2 / 20")
    >>> fits = [sa.SelfModeling(birds, y, "age", "bird").fit() for y in ("tarsus", "mass")]
    >>> list(sa.compare_growth(fits, 19, workers=1).shapes.index.names)
    ['outcome', 'age']
    """

    shapes: pd.DataFrame
    shape_tests: pd.DataFrame
    effects: pd.DataFrame


def compare_growth(
    fits: Sequence[GrowthFit],
    replicates: int = 199,
    *,
    level: float = 0.95,
    seed: int | None = 0,
    workers: int | None = None,
) -> GrowthComparison:
    """Compare the shapes and the treatment effects of responses measured on the same subjects.

    Each bootstrap sample draws the same clusters (or subjects) for every response, which allows
    for the correlation between responses.

    Parameters
    ----------
    fits
        Two or more fits that differ in their outcome. Each may lack some of the others' rows.
    replicates
        The number of bootstrap samples.
    level, seed, workers
        The intervals' probability, the random seed, and the number of cores (by default all).

    Examples
    --------
    >>> birds = sa.simulate_nestlings(12).data.eval("mass = tarsus ** 2 / 20")
    >>> fits = [sa.SelfModeling(birds, y, "age", "bird").fit() for y in ("tarsus", "mass")]
    >>> sa.compare_growth(fits, 19, workers=1).shape_tests["p_value"].tolist()
    [0.05]
    """
    check_count("replicates", replicates, least=2)
    check_level(level)
    _check_alike(fits)
    times = _shared_times(fits)
    studies = [fit.measurements for fit in fits]
    groups = [_groups(fit) for fit in fits]
    everyone = pd.concat(groups).groupby(level=0).first()
    places = [own.index.get_indexer(everyone.index) for own in groups]
    job = partial(_refits, studies, everyone.to_numpy(), places)
    streams = parallel.streams(seed, replicates)
    refits = tables.usable(list(parallel.run(job, streams, workers=workers, label="Bootstrap")))

    # In each array the fit comes first, and its replicates follow.
    shapes = {}
    effects = {}
    df = min(fit.df for fit in fits)
    rows = _compared(fits[0])
    for fit, own in zip(fits, zip(*refits, strict=True), strict=True):
        study = fit.measurements.study
        name = fit.names["outcome"]
        estimates = [fit.measurements.estimate, *own]
        curves = np.array([study.shape(each.coefficients, times.to_numpy()) for each in estimates])
        shapes[name] = ((curves.T - curves.mean(axis=1)) / curves.std(axis=1)).T
        values = np.array([tables.quantities(study, each) for each in estimates])
        effects[name] = values[:, fit.estimates.index.get_indexer(rows)]
    bands = {
        name: interval(draws[0], draws[1:].std(axis=0, ddof=1), df, level)
        for name, draws in shapes.items()
    }
    pairs = list(combinations(shapes, 2))
    tests = [_shape_test(shapes[a] - shapes[b]) for a, b in pairs]
    gaps = {(a, b): _effect_test(effects[a] - effects[b], df, level) for a, b in pairs}
    return GrowthComparison(
        pd.concat({name: band.set_axis(times) for name, band in bands.items()}, names=["outcome"]),
        pd.DataFrame(tests, pd.MultiIndex.from_tuples(pairs, names=["first", "second"])),
        pd.concat({k: gap.set_axis(rows) for k, gap in gaps.items()}, names=["first", "second"]),
    )


def _check_alike(fits: Sequence[GrowthFit]) -> None:
    outcomes = [fit.names["outcome"] for fit in fits]
    if len(set(outcomes)) < max(len(fits), 2):
        raise ValueError(f"fits must be of two or more different outcomes, not {listed(outcomes)}.")
    settings = [
        {role: fit.names.get(role) for role in ("time", "subject", "cluster", "treatment")}
        | {"parameters": fit.form.curve.parameters, "treatment levels": _levels(fit)}
        for fit in fits
    ]
    differing = [key for key in settings[0] if len({each[key] for each in settings}) > 1]
    if differing:
        raise ValueError(f"The fits of {listed(outcomes)} must agree in {listed(differing)}.")


def _levels(fit: GrowthFit) -> tuple[str, ...]:
    """The labels of the treatment's contrasts."""
    return tuple(fit.form.terms[0].labels) if "treatment" in fit.names else ()


def _compared(fit: GrowthFit) -> pd.MultiIndex:
    """The rows of the summary whose units do not depend on the response."""
    parameters = [name for name in fit.form.curve.parameters if name != "shift"]
    return pd.MultiIndex.from_product([_levels(fit), parameters], names=["term", "parameter"])


def _shared_times(fits: Sequence[GrowthFit]) -> pd.Index:
    bases = [fit.form.curve.spline.powers for fit in fits]
    name = fits[0].names["time"]
    low, high = max(basis.low for basis in bases), min(basis.high for basis in bases)
    if low >= high:
        raise ValueError(f"The responses share no range of {name!r} to compare their shapes on.")
    return pd.Index(np.linspace(low, high, GRID), name=name)


def _groups(fit: GrowthFit) -> pd.Series:
    """Each independent unit's stratum, indexed by the unit's label."""
    study = fit.measurements.study
    names = fit.names
    first = np.unique(study.units[study.subject], return_index=True)[1]
    labels = fit.measurements.table[names.get("cluster", names["subject"])].iloc[first]
    return pd.Series(resampling.strata(study, "treatment" in names), [fold(k) for k in labels])


def _refits(
    studies: list[GrowthRows], groups: Integers, places: list[Integers], rng: np.random.Generator
) -> list[GrowthEstimate] | None:
    """Every response's fit to one sample of units. `places` is −1 where a response lacks one."""
    drawn = resampling.draw_units(groups, rng)
    refits = []
    for rows, place in zip(studies, places, strict=True):
        refit = resampling.refit_units(rows.study, rows.estimate, place[drawn][place[drawn] >= 0])
        if refit is None:
            return None
        refits.append(refit)
    return refits


def _shape_test(gaps: Floats) -> dict[str, float]:
    """The observed gap between two shapes, against the bootstrap's gaps from the observed one."""
    distances = np.sqrt(np.square([gaps[0], *(gaps[1:] - gaps[0])]).mean(axis=1))
    return {"distance": distances[0], "p_value": (distances >= distances[0]).mean()}


def _effect_test(gaps: Floats, df: int, level: float) -> pd.DataFrame:
    se = gaps[1:].std(axis=0, ddof=1)
    table = interval(gaps[0], se, df, level).rename(columns={"mean": "difference"})
    return table.assign(p_value=2 * special.stdtr(df, -np.abs(gaps[0]) / se))
