"""The exposures that must escape shrinkage if a kept exposure's interval is to be right.

What is shrunk away from an exposure goes to any correlated one that is free. So the exposures that
predict a kept one are freed with it. The outcome has no say in which they are.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sparseadd.terms.design import some_rows

# A partner that stays shrunk below this partial correlation costs about one point of coverage.
_LEAST_CORRELATION = 0.3


def partners_of(
    keep: Sequence[str], exposures: pd.DataFrame, covariates: pd.DataFrame
) -> list[str]:
    """The other exposures that forward selection, on ranks, picks to predict each kept one."""
    if not keep:
        return []
    some = some_rows(len(exposures))
    ranks = exposures.iloc[some].rank()
    standard = ((ranks - ranks.mean()) / (ranks.std() * np.sqrt(len(ranks) - 1))).fillna(0)
    # With few rows, chance alone gives large correlations.
    least, found = max(_LEAST_CORRELATION, 3.5 / np.sqrt(len(ranks))), set()
    for name in keep:
        target, others = standard[name].to_numpy(), standard.drop(columns=name)
        left = others.to_numpy(copy=True)
        for _ in range(min(others.shape[1], len(ranks) // (10 * len(keep)))):
            lengths = np.maximum(np.linalg.norm(left, axis=0), 1e-6)
            correlation = np.abs(target @ left) / (lengths * max(np.linalg.norm(target), 1e-6))
            # No data could tell an exact copy from the kept exposure.
            correlation[correlation > 1 - 1e-9] = 0
            best = int(correlation.round(12).argmax())  # Of two copies, the first.
            if correlation[best] < least:
                break
            found.add(others.columns[best])
            direction = left[:, best] / lengths[best]
            target = target - direction * (direction @ target)
            left -= np.outer(direction, direction @ left)
    partners = [name for name in exposures.columns if name in found and name not in keep]
    # One that the other free columns already add up to, such as a total, has to stay shrunk.
    free = np.hstack([covariates.iloc[some], exposures.iloc[some][[*keep, *partners]]])
    free = free - free.mean(axis=0)
    own = np.zeros(free.shape[1])
    own[: len(free)] = np.abs(np.linalg.qr(free).R.diagonal())
    new = (own > 1e-5 * np.linalg.norm(free, axis=0))[len(own) - len(partners) :]
    return [name for name, is_new in zip(partners, new, strict=True) if is_new]
