import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fagtb import InformationFilter, InputError
from tests.real_data import data_file

# From scikit-lego's fairness guide: as is, with b and lstat dropped, and with them filtered out.
GUIDE_COEFFICIENTS = """
-0.928146 1.081569 0.140900 0.681740 -2.056718 2.674230 0.019466 -3.104044 2.662218 -2.076782 -2.060607 0.849268 -3.743627
-1.581396 0.911004 -0.290074 0.884936 -2.567870 4.264702 -1.270735 -3.331836 2.215737 -2.056246 -2.154600
-0.763568 1.028051 0.061393 0.697504 -1.605464 6.846774 -0.057920 -2.537602 1.935058 -1.779825 -2.793069
"""  # noqa: E501
SMALL = pd.DataFrame({"s": [0, 0, 1, 1], "x": [1, 3, 1, 3]})


def test_the_guides_table_of_coefficients():
    table = pd.read_csv(data_file("boston.csv"))
    y = table.pop("medv")
    filtered = InformationFilter(["lstat", "b"]).fit_transform(table)
    inputs = [table, table.drop(columns=["lstat", "b"]), filtered]
    for X, row in zip(inputs, GUIDE_COEFFICIENTS.strip().splitlines(), strict=True):
        model = make_pipeline(StandardScaler(), LinearRegression()).fit(X, y)
        assert [f"{coefficient:.6f}" for coefficient in model[-1].coef_] == row.split()


def test_whole_numbers_are_filtered_as_floats_are():
    table = SMALL.assign(x=[1, 3, 1, 2])
    for given in (table, table.astype(float)):
        assert InformationFilter("s").fit_transform(given)[:, 0] == pytest.approx([1, 3, -0.5, 0.5])


@pytest.mark.parametrize(("center", "correlation"), [(False, -0.7071), (True, 0)])
def test_only_the_centred_form_leaves_no_correlation(center, correlation):
    filtered = InformationFilter("s", center=center).fit_transform(SMALL)[:, 0]
    assert np.corrcoef(filtered, SMALL["s"])[0, 1] == pytest.approx(correlation, abs=1e-4)


def test_alpha_blends_the_filtered_columns_with_the_originals():
    filtered = [InformationFilter("s", alpha).fit_transform(SMALL)[:, 0] for alpha in (0, 0.25, 1)]
    np.testing.assert_allclose(filtered, [[1, 3, 1, 3], [1, 3, 0.5, 2.5], [1, 3, -1, 1]])


def test_dependent_and_tiny_sensitive_columns_are_all_removed():
    X = np.random.default_rng(0).normal(1, 1, size=(50, 5))
    X[:, 1], X[:, 2] = 2 * X[:, 0], X[:, 2] * 1e-17
    filtered = InformationFilter([0, 1, 2]).fit_transform(X)
    units = X[:, :3] / np.linalg.norm(X[:, :3], axis=0)
    np.testing.assert_allclose(units.T @ filtered, 0, atol=1e-12)


def test_new_rows_get_the_fitted_projection_and_keep_their_names():
    fitted = InformationFilter("s").set_output(transform="pandas").fit(SMALL)
    filtered = fitted.transform(pd.DataFrame({"s": [1], "x": [10]}))
    assert filtered.to_dict("list") == {"x": [pytest.approx(8)]}


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"columns": "z"}, SMALL, "'z' is not in the table"),
        ({"columns": "s"}, SMALL.to_numpy(), "have no names"),
        ({"columns": 2}, SMALL, "out of range"),
        ({"columns": ["s", "x"]}, SMALL, "some but not all"),
        ({"columns": "s", "alpha": 2}, SMALL, "alpha"),
    ],
)
def test_bad_settings_are_named(options, X, message):
    with pytest.raises(InputError, match=message):
        InformationFilter(**options).fit(X)


def test_it_passes_scikit_learns_checks():
    results = check_estimator(InformationFilter([0]), on_fail=None, on_skip=None)
    assert [r["exception"] for r in results if r["status"] == "failed"] == []
