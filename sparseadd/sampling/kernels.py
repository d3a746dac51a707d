"""The random choices and the small linear algebra that the moves share.

`np.linalg` would add seconds of compile time, and its call overhead exceeds the work here.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sparseadd.support.compiling import kernel
from sparseadd.support.types import Floats


@kernel
def accept(rng: np.random.Generator, log_ratio: float) -> bool:
    """The Metropolis-Hastings decision. A ratio that is NaN is refused."""
    return log_ratio > -rng.standard_exponential()


@kernel
def choose(rng: np.random.Generator, weights: Floats, count: int) -> int:
    """One of the first `count` positions, by weights that sum to one."""
    left = rng.random()
    for k in range(count - 1):
        left -= weights[k]
        if left < 0:
            return k
    return count - 1


@kernel
def normalize(log_weights: Floats, count: int) -> float:
    """Turn log weights into probabilities in place, and return the log of their sum."""
    top = log_weights[0]
    for k in range(1, count):
        top = max(top, log_weights[k])
    total = 0.0
    for k in range(count):
        log_weights[k] = math.exp(log_weights[k] - top)
        total += log_weights[k]
    for k in range(count):
        log_weights[k] /= total
    return top + math.log(total)


@kernel
def dot(left: Floats, right: Floats, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += left[i] * right[i]
    return total


@kernel
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def multiply(columns: NDArray[np.float32], reach: int, vector: Floats, out: Floats) -> None:
    """Set out[k] to columns[k] · vector. Four columns at a time share each load of the vector."""
    whole = len(columns) - len(columns) % 4
    for k in range(0, whole, 4):
        a, b, c, d = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for i in range(reach):
            sum_a += a[i] * vector[i]
            sum_b += b[i] * vector[i]
            sum_c += c[i] * vector[i]
            sum_d += d[i] * vector[i]
        out[k], out[k + 1], out[k + 2], out[k + 3] = sum_a, sum_b, sum_c, sum_d
    for k in range(whole, len(columns)):
        out[k] = dot(columns[k], vector, reach)


@kernel
def subtract(columns: NDArray[np.float32], reach: int, factors: Floats, vector: Floats) -> None:
    """Take Σ factors[k] · columns[k] from the vector, passing over columns that stay out."""
    whole = len(columns) - len(columns) % 4
    for k in range(0, whole, 4):
        p, q, r, s = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        if p != 0 or q != 0 or r != 0 or s != 0:
            a, b, c, d = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
            for i in range(reach):
                vector[i] -= p * a[i] + q * b[i] + r * c[i] + s * d[i]
    for k in range(whole, len(columns)):
        p, a = factors[k], columns[k]
        if p != 0:
            for i in range(reach):
                vector[i] -= p * a[i]


@kernel
def cholesky(matrix: Floats, size: int) -> float:
    """Overwrite the lower triangle with its Cholesky factor L, and return log det L."""
    log_determinant = 0.0
    for i in range(size):
        row = matrix[i]
        for k in range(i):
            row[k] = (row[k] - dot(row, matrix[k], k)) / matrix[k, k]
        row[i] = math.sqrt(row[i] - dot(row, row, i))
        log_determinant += math.log(row[i])
    return log_determinant


@kernel
def solve_lower(factor: Floats, size: int, vector: Floats) -> None:
    """Overwrite the vector with L⁻¹ times it."""
    for i in range(size):
        vector[i] = (vector[i] - dot(factor[i], vector, i)) / factor[i, i]


@kernel
def solve_upper(factor: Floats, size: int, vector: Floats) -> None:
    """Overwrite the vector with L'⁻¹ times it."""
    for i in range(size - 1, -1, -1):
        value = vector[i] = vector[i] / factor[i, i]
        for k in range(i):
            vector[k] -= factor[i, k] * value
