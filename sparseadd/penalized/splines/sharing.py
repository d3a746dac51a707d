"""The design of a varying-coefficient fit without its rare categories."""

from dataclasses import replace

import numpy as np

from sparseadd.columns.factors import Factor
from sparseadd.columns.names import label_text
from sparseadd.penalized.splines.design import INTERCEPT, Design
from sparseadd.support.types import Floats
from sparseadd.terms.design import FEWEST_ROWS


def without_rare(design: Design, n: int) -> tuple[Design, Floats]:
    """The design of the common categories, and the matrix that maps the old curves to its own.

    The new curves give the same predictions for every common category, and say nothing of a rare
    one. A numeric predictor with two values counts as two categories.
    """
    position = {term: k for k, term in enumerate(design.terms)}
    # Row j holds the old term j, for the common categories, as a combination of the terms kept.
    values = np.eye(len(position))
    numbers, factors, withheld = [], [], []
    for name in design.numbers:
        usual = _usual_value(design, position[name], n)
        if usual is None:
            numbers.append(name)
        else:
            values[position[name]] = usual * values[0]
            factors.append(Factor(name, (label_text(usual),)))
            withheld.append(name)
    for factor in design.factors:
        contrasts = np.array([position[name] for name in factor.contrast_names], dtype=int)
        counts = np.rint(n * design.centres[contrasts])
        common = np.append(n - counts.sum(), counts) >= FEWEST_ROWS
        if not common.all():
            withheld.append(factor.name)
        if not common.any():
            values[contrasts] = np.outer(design.centres[contrasts], values[0])
            continue
        values[contrasts[~common[1:]]] = 0
        if not common[0]:
            reference, *others = contrasts[common[1:]]
            values[reference] = values[0] - values[others].sum(axis=0)
        levels = tuple(level for level, kept in zip(factor.levels, common, strict=True) if kept)
        factors.append(Factor(factor.name, levels))
    terms = (INTERCEPT, *numbers, *(name for factor in factors for name in factor.contrast_names))
    kept = [position[term] for term in terms]
    shared = replace(
        design,
        numbers=tuple(numbers),
        factors=tuple(factors),
        terms=terms,
        centres=design.centres[kept],
        scales=design.scales[kept],
        ranges=design.ranges[:, kept],
        withheld=tuple(dict.fromkeys([*design.withheld, *withheld])),
    )
    mixing = np.linalg.solve(_standardiser(shared), values[:, kept].T @ _standardiser(design))
    return shared, np.asarray(mixing, dtype=float)


def _usual_value(design: Design, term: int, n: int) -> float | None:
    """The commoner value of a predictor that has two values, if the other is rare."""
    low, high = design.ranges[:, term]
    share = (design.centres[term] - low) / (high - low)
    # Only a variable with two values has so large a variance for its mean and range.
    two_values = np.isclose((design.scales[term] / (high - low)) ** 2 / (1 - share) / share, 1)
    if two_values and round(n * min(share, 1 - share)) < FEWEST_ROWS:
        return float(high if share > 0.5 else low)
    return None


def _standardiser(design: Design) -> Floats:
    """The matrix that turns a row of the terms' values into their weights."""
    matrix = np.diag(1 / design.scales)
    matrix[0] -= design.centres / design.scales
    return matrix
