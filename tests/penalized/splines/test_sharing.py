"""What a saved varying-coefficient fit holds of rare categories. The data are synthetic."""

import numpy as np
import pandas as pd
import pytest

import sparseadd as sa


def study(counts):
    rng = np.random.default_rng(0)
    site = np.repeat(list(counts), list(counts.values()))
    z, x, noise = rng.random((3, len(site)))
    y = np.sin(5 * z) * x + pd.factorize(site)[0] * z + noise
    return pd.DataFrame({"y": y, "z": z, "x": x, "site": site})


def fitted(data, **options):
    return sa.VaryingCoefficient(data, "y", ["x", "site"], "z", **options).fit()


def saved(fit, folder, **options):
    fit.save(folder / "fit.nc", **options)
    return sa.load(folder / "fit.nc"), (folder / "fit.nc").read_bytes()


@pytest.mark.parametrize(
    ("counts", "terms"),
    [
        ({"east": 80, "secret": 4, "west": 5}, ["site[west]"]),
        ({"a secret": 3, "east": 60, "north": 40, "west": 50}, ["site[north]", "site[west]"]),
        ({"a secret": 3, "b secret": 4, "east": 90}, []),
    ],
)
def test_rare_categories_are_left_out_and_the_rest_predict_the_same(counts, terms, tmp_path):
    data = study(counts)
    fit = fitted(data)
    common = data[~data.site.str.contains("secret")]
    restored, content = saved(fit, tmp_path)
    assert b"secret" not in content
    assert list(restored.design.terms) == ["intercept", "x", *terms]
    pd.testing.assert_frame_equal(restored.predict(common), fit.predict(common))
    pd.testing.assert_frame_equal(restored.coefficient("x"), fit.coefficient("x"))
    assert "rare categories of 'site'" in restored.summary()["note"].iloc[0]
    with pytest.raises(ValueError, match=r"'site' has a level other than 'east'.*rows=True"):
        restored.predict(data)
    again, _ = saved(restored, tmp_path)
    pd.testing.assert_frame_equal(again.summary(), restored.summary())

    whole, content = saved(fit, tmp_path, rows=True)
    assert b"secret" in content
    pd.testing.assert_frame_equal(whole.predict(data), fit.predict(data))


@pytest.mark.parametrize("rare", ["a secret", "secret"])
def test_the_saved_curves_do_not_depend_on_a_rare_categorys_level(rare, tmp_path):
    data = study({rare: 3, "east": 60, "west": 50})
    raised = data.assign(y=data.y + 7 * (data.site == rare))
    before, after = (saved(fitted(table), tmp_path)[0] for table in (data, raised))
    np.testing.assert_allclose(after.coefficients, before.coefficients, atol=1e-3)


def test_a_numeric_flag_of_few_rows_is_a_rare_category(tmp_path):
    data = study({1: 100, 2: 3})
    fit = fitted(data)
    restored, _ = saved(fit, tmp_path)
    assert restored.design.terms == ("intercept", "x")
    pd.testing.assert_frame_equal(restored.predict(data[:100]), fit.predict(data[:100]))
    with pytest.raises(ValueError, match="saved without its rare categories"):
        restored.predict(data)


def test_a_predictor_with_only_rare_levels_is_averaged(tmp_path):
    data = study({f"secret {k}": 4 for k in range(8)})
    fit = fitted(data, degree=1)
    restored, content = saved(fit, tmp_path)
    assert b"secret" not in content
    each = [fit.predict(data.assign(site=site))["mean"] for site in data.site.unique()]
    np.testing.assert_allclose(restored.predict(data)["mean"], np.mean(each, axis=0))
