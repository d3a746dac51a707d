"""Intervals for a study with few degrees of freedom."""

import numpy as np
import pandas as pd
from scipy import special

from sparseadd.support.arguments import check_level
from sparseadd.support.types import Floats


def interval(mean: Floats, se: Floats, df: float | Floats, level: float) -> pd.DataFrame:
    """Student's t intervals."""
    check_level(level)
    margin = special.stdtrit(df, (1 + level) / 2) * se
    return pd.DataFrame({"mean": mean, "lower": mean - margin, "upper": mean + margin})


def sd_limits(sd: Floats, se: Floats, df: Floats, level: float) -> Floats:
    """Lower and upper limits for SDs. One standard error in the variance raises an SD by `se`.

    A variance is estimated as a mean square less the noise in it. The mean square is a multiple
    of a χ², and its size follows from the standard error.
    """
    mean_square = ((sd + se) ** 2 - sd**2) * np.sqrt(df / 2)
    ratios = df / special.chdtri(df, [[(1 - level) / 2], [(1 + level) / 2]])
    return np.sqrt(np.maximum(sd**2 + mean_square * (ratios - 1), 0)).T


def percentiles(draws: Floats, level: float, df: float) -> Floats:
    """Lower and upper limits for each column of draws, widened from normal to t."""
    tail = special.ndtr(special.stdtrit(df, (1 - level) / 2))
    return np.quantile(draws, [tail, 1 - tail], axis=0, method="weibull").T
