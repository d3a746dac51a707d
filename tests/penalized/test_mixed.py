import itertools

import numpy as np
import pytest

from sparseadd.penalized.mixed import MixedModel, triangle

FIXED, WIDTH = 3, 5


def problem(seed, blocks, n=50):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, FIXED))
    z = np.tile(rng.normal(size=(n, WIDTH)), blocks) + 0.5 * rng.normal(size=(n, WIDTH * blocks))
    sizes = rng.choice([0, 0.3, 1], blocks).repeat(WIDTH)
    return x, z, x.sum(axis=1) + z @ rng.normal(0, sizes) + rng.normal(size=n)


def model(x, z, y, criterion):
    return MixedModel(triangle(np.c_[x, z, y]), len(y), FIXED, z.shape[1] // WIDTH, criterion)


@pytest.mark.parametrize("criterion", ["gml", "ml"])
def test_deviance_is_the_textbook_one(criterion):
    x, z, y = problem(0, 2)
    ratios = np.array([0.4, 2.0])
    precision = np.linalg.inv(np.eye(len(y)) + z * ratios.repeat(WIDTH) @ z.T)
    residuals = y - x @ np.linalg.solve(x.T @ precision @ x, x.T @ precision @ y)
    residual_df, log_determinant = len(y), -np.linalg.slogdet(precision)[1]
    if criterion == "gml":
        residual_df -= FIXED
        log_determinant += np.log(np.linalg.det(x.T @ precision @ x) / np.linalg.det(x.T @ x))
    expected = residual_df * (
        np.log(2 * np.pi * residuals @ precision @ residuals / residual_df) + 1
    )
    assert model(x, z, y, criterion).deviance(ratios) == pytest.approx(expected + log_determinant)


def test_solution_is_ridge_regression():
    x, z, y = problem(1, 2)
    ratios, columns = np.array([0.4, 2.0]), np.c_[x, z]
    inverse = np.linalg.inv(
        columns.T @ columns + np.diag([0] * FIXED + [*1 / ratios.repeat(WIDTH)])
    )
    solution = model(x, z, y, "gml").solve(ratios)
    np.testing.assert_allclose(solution.coefficients, inverse @ columns.T @ y)
    np.testing.assert_allclose(solution.covariance_root @ solution.covariance_root.T, inverse)
    np.testing.assert_allclose(solution.column_edf, np.diag(inverse @ columns.T @ columns))
    assert solution.rss == pytest.approx(((y - columns @ solution.coefficients) ** 2).sum())


@pytest.mark.parametrize("criterion", ["gml", "ml"])
@pytest.mark.parametrize("seed", range(8))
def test_estimate_beats_a_grid_and_its_own_neighbours(seed, criterion):
    mixed = model(*problem(seed, 3), criterion)
    best = mixed.estimate()
    trials = [*itertools.product([0, 0.01, 0.05, 0.3, 1.5], repeat=3)]
    trials += [best * step for step in itertools.product([0.99, 1.01], repeat=3)]
    assert mixed.deviance(best) <= min(mixed.deviance(np.array(t)) for t in trials) + 1e-6
