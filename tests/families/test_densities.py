import numpy as np
from scipy.special import log_expit

from sparseadd.families.binomial import Binomial


def test_a_nearly_certain_outcome_keeps_its_digits_in_single_precision():
    link = np.linspace(-60, 60, 2001, dtype=np.float32)[None, None]
    found = Binomial().log_density(np.ones((1, 1)), link, np.ones(2001))
    np.testing.assert_allclose(found, log_expit(link[0].astype(float)), rtol=1e-6)
