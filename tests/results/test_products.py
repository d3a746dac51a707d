import numpy as np
import pytest

from sparseadd.results import products


@pytest.mark.parametrize("widths", [[1, 12, 12, 16], [4, 1, 9, 2], [1, 5], [1, 2]])
@pytest.mark.parametrize("draws", [1, 300])
def test_passing_over_zeros_gives_the_full_product(widths, draws, monkeypatch):
    monkeypatch.setattr(products, "_LEAST_PRODUCTS", 0)
    monkeypatch.setattr(products, "_DENSEST", 1)
    rng = np.random.default_rng(0)
    active = np.repeat(rng.random((draws, 2, len(widths))) < 0.4, widths, axis=2)
    coefficients = rng.normal(size=active.shape) * active * (rng.random(active.shape) < 0.8)
    matrix = rng.normal(size=(sum(widths), 37))
    multiply = products.multiplier(coefficients, np.cumsum(widths)[:-1].tolist(), 37)
    expected = np.einsum("doc,cr->ord", coefficients, matrix)
    np.testing.assert_allclose(multiply(matrix), expected, atol=1e-12)
