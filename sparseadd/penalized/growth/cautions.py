"""Reasons to distrust a growth fit. Each is judged at the starting values and at the estimate.

Neither would do alone. The start's shape is rough, and the estimate's may have been bent by the
very fault that is looked for.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sparseadd.penalized.growth.design import GrowthStudy
from sparseadd.penalized.growth.fitting import Tangent
from sparseadd.support.messages import listed
from sparseadd.support.types import Floats

# A parameter whose effect on the curves the others can mimic this well is reported as confounded.
# It is the usual line for collinearity, a variance inflation of ten.
CONFOUNDED = 0.9
# A residual is gross if it is this many times the size that a tenth of the residuals exceed.
GROSS = 7


def confounding(tangents: Sequence[Tangent], time: str) -> list[str]:
    """A note, if one parameter does to the shape almost what the others do."""
    study = tangents[0].study
    names = [name for name in study.curve.parameters if name != "shift"]
    mimicked = np.max([_mimicked(study, each.estimate.coefficients) for each in tangents], axis=0)
    culprits = [name for name, share in zip(names, mimicked, strict=True) if share > CONFOUNDED]
    if not culprits:
        return []
    return [
        f"{listed(culprits)} are confounded (R² = {mimicked.max():.3f}): they change this shape in "
        f"nearly the same way, as happens when it is close to a power of {time!r}. The fitted "
        "curves and the joint test of the treatment stand, but the separate parameters mean "
        "little. Leave one out of `parameters`."
    ]


def gross_errors(
    tangents: Sequence[Tangent], table: pd.DataFrame, names: dict[str, str]
) -> list[str]:
    """A note that names the rows far from the curves, the farthest first."""
    sizes = np.abs([each.model.solve(each.y).residuals for each in tangents])
    usual = np.quantile(sizes, 0.9, axis=1, keepdims=True)
    # Residuals are in SDs. Without the floor, a fit that has no noise would report its rounding.
    distance = (sizes / np.maximum(usual, 0.1)).max(axis=0)
    far = np.argsort(-distance)[: (distance > GROSS).sum()]
    if not len(far):
        return []
    subject = names["subject"]
    time = names["time"]
    pairs = zip(table[subject].iloc[far], table[time].iloc[far], strict=True)
    rows = [f"{subject} {who} at {time} {when:g}" for who, when in pairs]
    return [
        f"{len(far)} value(s) of {names['outcome']!r} lie very far from the curves: "
        f"{listed(rows, 3)}. One gross error can distort the whole fit. Correct or remove those "
        "that are errors, starting with the first, and fit again."
    ]


def _mimicked(study: GrowthStudy, coefficients: Floats) -> Floats:
    """For each parameter but the shift, the R² of its effect on those of the others."""
    z = study.at(coefficients, study.time).z
    if "shift" in study.curve.parameters:
        z = (z - z.mean(axis=0))[:, 1:]
    z = z / np.maximum(np.linalg.norm(z, axis=0), 1e-12)
    return 1 - 1 / np.linalg.inv(z.T @ z + 1e-9 * np.eye(z.shape[1])).diagonal()
