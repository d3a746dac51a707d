"""Altman's three questions about a coefficient, by AIC, the bootstrap and approximate F-tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from sparseadd.penalized.mixed import MixedModel, triangle
from sparseadd.penalized.splines.design import Design
from sparseadd.support import parallel
from sparseadd.support.arguments import check_count
from sparseadd.support.types import Floats

NULLS = ("zero", "constant", "polynomial")
# For each label and null, the positions of the terms that the null cuts down.
Questions = Mapping[tuple[str, str], Sequence[int]]
_BATCH = 100


@dataclass(frozen=True)
class _Submodel:
    """Some columns of the full design, in orthonormal coordinates of the full design's span."""

    columns: Floats
    n: int
    fixed: int
    blocks: int

    def model(self, outcome: Floats, criterion: str) -> MixedModel:
        """`outcome` is y in those coordinates, and then the length of the rest of y."""
        root = triangle(np.column_stack([self.columns, outcome]))
        return MixedModel(root, self.n, self.fixed, self.blocks, criterion)

    def deviance(self, outcome: Floats, criterion: str) -> float:
        """−2 log likelihood at its maximum."""
        model = self.model(outcome, criterion)
        return model.deviance(model.estimate())


@parallel.on_one_blas_thread
def compare(
    design: Design,
    table: pd.DataFrame,
    outcome: str,
    questions: Questions,
    *,
    replicates: int,
    seed: int | None,
    workers: int | None,
    progress: bool | None,
) -> pd.DataFrame:
    """One row for each question, comparing its null with the full model."""
    check_count("replicates", replicates, least=0)
    y = table[outcome].to_numpy()
    y = (y - y.mean()) / y.std()
    n = len(y)
    axes, upper = np.linalg.qr(
        design.matrix(table[design.modifier].to_numpy(), design.weights(table))
    )
    upper = np.vstack([upper, np.zeros(upper.shape[1])])
    observed = np.append(y @ axes, np.linalg.norm(y - axes @ (y @ axes)))
    full = _submodel(design, upper, n, np.ones(upper.shape[1], dtype=bool))
    full_model = full.model(observed, "gml")
    full_fit = full_model.solve(full_model.estimate())
    residual_df = n - full_fit.column_edf.sum()
    rows = []
    jobs = []
    for (_, name), terms in questions.items():
        null = _submodel(design, upper, n, _kept(design, terms, name))
        model = null.model(observed, "gml")
        fit = model.solve(model.estimate())
        extra = full.fixed + full.blocks - null.fixed - null.blocks
        (lr,) = _statistics(full, (null, observed[None]))
        f_df = max(n - residual_df - fit.column_edf.sum(), 0)
        f = np.nan
        if f_df > 1e-3:
            f = max(fit.rss - full_fit.rss, 0) / f_df / (full_fit.rss / residual_df)
        rows.append((lr - 2 * extra, lr, f, f_df, fdtrc(f_df, residual_df, f)))
        if replicates:
            mean = null.columns @ fit.coefficients
            leverage = ((axes @ (null.columns[:-1] @ fit.covariance_root)) ** 2).sum(axis=1)
            residuals = (y - axes @ mean[:-1]) / np.sqrt(np.maximum(1 - leverage, 1e-8))
            outcomes = mean + _wild_noise(axes, residuals, replicates, seed)
            jobs += [(null, outcomes[k : k + _BATCH]) for k in range(0, replicates, _BATCH)]
    index = pd.MultiIndex.from_tuples(list(questions), names=["term", "null"])
    result = pd.DataFrame(rows, index, ["delta_aic", "lr", "f", "f_df", "f_p_value"])
    if replicates:
        workers = workers if replicates > _BATCH else 1
        batches = parallel.run(
            partial(_statistics, full), jobs, workers=workers, label="Bootstrap", progress=progress
        )
        draws = np.concatenate(list(batches)).reshape(len(questions), replicates)
        # The statistic is often exactly zero, and rounding must not break those ties.
        reached = (draws >= result[["lr"]].to_numpy() - 1e-5).sum(axis=1)
        result.insert(2, "p_value", (1 + reached) / (1 + replicates))
    return result


def _kept(design: Design, terms: Sequence[int], null: str) -> np.ndarray:
    """Which columns remain when some terms are cut down to `null`."""
    kept = ~np.isin(design.term_of, terms)
    width = design.basis.degree + 1
    powers = {"zero": 0, "constant": 1, "polynomial": width}[null]
    for term in terms:
        kept[term * width : term * width + powers] = True
    return kept


def _submodel(design: Design, upper: Floats, n: int, kept: np.ndarray) -> _Submodel:
    blocks = len(np.unique(design.term_of[design.fixed :][kept[design.fixed :]]))
    return _Submodel(upper[:, kept], n, int(kept[: design.fixed].sum()), blocks)


def _wild_noise(axes: Floats, residuals: Floats, replicates: int, seed: int | None) -> Floats:
    """Residuals with random signs, in the coordinates that `_Submodel.model` takes.

    Each residual stays in its own row, so the test survives a variance that changes with the
    predictors, which resampled residuals or normal errors would not.
    """
    rng = np.random.default_rng(seed)
    n = len(residuals)
    weighted = axes * residuals[:, None]
    inside = []
    step = max(1, 2**22 // n)
    for start in range(0, replicates, step):
        flips = rng.integers(2, size=(min(step, replicates - start), n), dtype=bool)
        inside.append(flips.astype(float) @ weighted)
    along = 2 * np.vstack(inside) - weighted.sum(axis=0)
    rest = np.sqrt(np.maximum(residuals @ residuals - (along**2).sum(axis=1), 0))
    return np.column_stack([along, rest])


def _statistics(full: _Submodel, job: tuple[_Submodel, Floats]) -> list[float]:
    """The likelihood-ratio statistic for each of a null's outcomes."""
    null, outcomes = job
    # REML cannot compare different fixed effects. Where they agree it has the more power, since ML
    # estimates a small variance as zero far more often.
    criterion = "gml" if null.fixed == full.fixed else "ml"
    return [max(null.deviance(y, criterion) - full.deviance(y, criterion), 0) for y in outcomes]
