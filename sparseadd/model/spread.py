"""How the errors' spread depends on the mean, the covariates and the exposures."""

import numpy as np

from sparseadd.support.types import Floats

_MOST_SPREAD_TERMS = 6


def skew_of(errors: Floats) -> float:
    """1 or −1 if the 5th and 95th percentiles lie clearly unevenly about the median, else 0."""
    low, middle, high = np.quantile(errors, [0.05, 0.5, 0.95])
    excess = high + low - 2 * middle
    return float(
        np.sign(excess) * (abs(excess) > max(0.1, 3.5 / len(errors) ** 0.5) * (high - low))
    )


def log_spread(
    residuals: Floats, fitted_to: Floats, predictors: Floats, free: int, reach: float
) -> Floats:
    """The slopes of log s, by forward selection and scoring. The first predictor is the mean.

    That mean was fitted to `fitted_to`, with `free` unshrunk coefficients. log s is held within
    `reach` of its average.
    """
    centred = predictors - predictors.mean(axis=1, keepdims=True, dtype=float)
    left, slopes = centred.copy(), np.zeros(len(centred))
    chosen: list[int] = []
    # Chance passes these limits in about one data set of thirty.
    limits = np.full(len(centred), np.sqrt(2 * np.log(len(centred))) + 0.7)
    limits[0], skew, settling = 2.8, skew_of(residuals), 0
    fitted_to = fitted_to - fitted_to.mean()
    informed = centred[0] @ centred[0] > (2 * free + 6) * fitted_to.var() > 0
    while settling < 3:
        errors = residuals / np.exp((slopes @ centred).clip(-reach, reach))
        deviation = np.abs(errors - np.median(errors))
        cap = np.quantile(deviation, 0.95)
        sensitivity = np.mean(deviation * (deviation < cap))
        if not sensitivity > 0:
            break
        score = np.minimum(deviation, cap) - np.minimum(deviation, cap).mean()
        z = left @ score / (np.linalg.norm(left, axis=1) * score.std() + 1e-9)
        # The fitted mean shares the noise of what it was fitted to, so that part is no evidence.
        fresh = score - fitted_to * (fitted_to @ score) / (fitted_to @ fitted_to)
        z[0] = left[0] @ fresh / (np.linalg.norm(left[0]) * fresh.std() + 1e-9) if informed else 0
        excess = np.abs(z) - limits
        # Effects that multiply a skewed outcome widen it on the side of its long tail.
        excess[0] = max(excess[0], skew * z[0] - 2)
        excess[chosen] = -1
        best = int(excess.argmax())
        if excess[best] > 0 and len(chosen) < _MOST_SPREAD_TERMS:
            chosen.append(best)
            direction = left[best] / np.linalg.norm(left[best])
            left -= np.outer(left @ direction, direction)
        elif not chosen:
            break
        else:
            settling += 1
        slopes[chosen] += np.linalg.lstsq(centred[chosen].T, score / sensitivity)[0]
    return slopes
