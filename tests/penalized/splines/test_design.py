import numpy as np
import pandas as pd
import pytest

import sparseadd as sa


@pytest.mark.parametrize("degree", [0, 1, 2, 3])
@pytest.mark.parametrize("knots", [7, [0.25, 0.2501, 0.2502, 0.5, 0.995]])
def test_condensed_rows_keep_the_cross_products(degree, knots):
    rng = np.random.default_rng(degree)
    data = pd.DataFrame(rng.random((1500, 4)).round(2), columns=["y", "z", "a", "b"])
    design = sa.VaryingCoefficient(data, "y", ["a", "b"], "z", degree=degree, knots=knots).design
    z, weights, y = data["z"].to_numpy(), design.weights(data), data["y"].to_numpy()
    root, rows = design.root(z, weights, y), np.c_[design.matrix(z, weights), y]
    np.testing.assert_allclose(root.T @ root, rows.T @ rows, atol=1e-8)


def test_a_predictor_that_varies_in_two_rows_is_refused():
    data = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["y", "z"])
    with pytest.raises(ValueError, match="cannot identify a polynomial in 'z' for 'rare'"):
        sa.VaryingCoefficient(data.assign(rare=data.index < 2), "y", "rare", "z").fit()
