import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline

import sparseadd as sa
from sparseadd.model import estimation
from sparseadd.terms import bases, shapes

SIZES = [4, 5, 10, 26]


def reference(m):
    knots = np.concatenate([[0, 0, 0], np.linspace(0, 1, m - 2), [1, 1, 1]])
    return BSpline(knots, np.eye(m), 3)


@pytest.mark.parametrize("m", SIZES)
def test_splines_match_scipy_at_the_knots_and_between(m):
    x = np.concatenate([bases.knots(m), np.random.default_rng(0).random(200)])
    np.testing.assert_allclose(bases.bsplines(x, m), reference(m)(x), atol=1e-13)
    np.testing.assert_allclose(bases.bsplines(x, m) @ bases.straight_line(m), x, atol=1e-13)


@pytest.mark.parametrize("m", SIZES)
def test_null_space_is_every_curve_that_integrates_to_zero(m):
    exact, null = reference(m).integrate(0, 1), bases.null_space(m)
    np.testing.assert_allclose(bases.integrals(m), exact, rtol=1e-12)
    np.testing.assert_allclose(exact @ null, 0, atol=1e-14)
    np.testing.assert_allclose(null.T @ null, np.eye(m - 1), atol=1e-14)


@pytest.mark.parametrize("label", ["a", "a:b"])
def test_null_space_form_equals_the_papers_constrained_conditional(label):
    """Equations (18) and (19) condition the unconstrained Gaussian on the constraints."""
    rng, variance = np.random.default_rng(0), 0.7
    table = pd.DataFrame(rng.random((60, 3)), columns=["y", "a", "b"])
    options = {"prior": "paper", "transform": "unit", "interactions": True}
    model = sa.SparseAdditive(table, "y", ["a", "b"], **options)
    design = estimation.regression_for(model.specification, model.data, model.outcome)[1]
    term = next(term for term in design.terms if term.label == label)
    free = design.term_columns(design.values(table), [term]).T
    if label == "a":
        full, null = reference(10)(table["a"]), bases.null_space(10)
        constraints = reference(10).integrate(0, 1)[None]
    else:
        left, right = reference(5)(table["a"]), reference(5)(table["b"])
        full = np.einsum("ir,is->irs", left, right).reshape(60, -1)
        null, areas = np.kron(*[bases.null_space(5)] * 2), reference(5).integrate(0, 1)
        constraints = np.vstack([np.kron(areas, np.eye(5)), np.kron(np.eye(5), areas)])
        assert np.linalg.matrix_rank(constraints) == 9

    def conditional(columns):
        covariance = np.linalg.inv(columns.T @ columns + np.eye(columns.shape[1]) / variance)
        return covariance @ columns.T @ table["y"].to_numpy(), covariance

    mean, covariance = conditional(full)
    gain = covariance @ constraints.T
    gain = gain @ np.linalg.pinv(constraints @ gain, 1e-10) @ constraints
    free_mean, free_covariance = conditional(free)
    np.testing.assert_allclose(null @ free_mean, mean - gain @ mean, atol=1e-12)
    expected = covariance - gain @ covariance
    np.testing.assert_allclose(null @ free_covariance @ null.T, expected, atol=1e-12)


@pytest.mark.parametrize("basis", [shapes.paper_basis, shapes.smooth_basis])
@pytest.mark.parametrize("distinct", [2, 3, 6])
def test_few_values_get_exactly_the_curves_that_they_can_tell_apart(basis, distinct):
    x = np.repeat(np.linspace(0, 1, distinct), 20)
    values = bases.evaluate(basis(x, 10).splines, x)
    assert len(values) == distinct - 1
    assert np.linalg.matrix_rank(np.vstack([np.ones(len(x)), values]), 1e-6) == distinct


def test_smooth_basis_starts_with_a_line_and_is_orthonormal_over_the_data():
    x = np.repeat(np.linspace(0, 1, 50), np.arange(50) + 1)
    basis = shapes.smooth_basis(x, 10)
    values = bases.evaluate(basis.splines, x)
    np.testing.assert_allclose(values[0], (x - x.mean()) / x.std(), atol=1e-9)
    np.testing.assert_allclose(values @ values.T / len(x), np.eye(9), atol=1e-7)
    assert np.linalg.eigvalsh(basis.covariances).min() > -1e-12
