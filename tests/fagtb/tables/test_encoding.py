import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fagtb import FagtbWarning, InputError
from fagtb.tables import encoding
from fagtb.tables.encoding import Feature, encode, infer_features

NAN = np.nan


def test_column_types_are_inferred():
    table = pd.DataFrame(
        {
            "whole": pd.array([1, None, 3], dtype="Int64"),
            "boxed": pd.Series([1, 2.5, None], dtype=object),
            "text": ["b", None, "a"],
            "levels": pd.Categorical([7, 7, 5], categories=[9, 7, 5]),
            "flag": [True, True, False],
            "code": [10.0, 2.0, NAN],
            "day": pd.to_datetime(["1970-01-02", None, "1970-01-01"]),
        }
    )
    features = infer_features(table, categorical=["code"])
    assert features == (
        Feature("whole", "number"),
        Feature("boxed", "number"),
        Feature("text", "category", ("a", "b")),
        Feature("levels", "category", ("5", "7")),
        Feature("flag", "category", ("false", "true")),
        Feature("code", "category", ("10", "2")),
        Feature("day", "number"),
    )
    expected = [[1, 1, 1, 1, 1, 0, 86400], [NAN, 2.5, NAN, 1, 1, 1, NAN], [3, NAN, 0, 0, 0, NAN, 0]]
    assert_array_equal(encode(table, features), expected)
    assert tuple(Feature.from_json(feature.to_json()) for feature in features) == features


def test_text_that_looks_missing_is_a_category_and_unseen_text_is_missing():
    features = infer_features(pd.DataFrame({"city": ["None", "nan", "NA", "", "Zürich", None]}))
    assert features[0].categories == ("NA", "None", "Zürich", "nan")
    with pytest.warns(FagtbWarning, match="'city'.*'Bern'"):
        matrix = encode(pd.DataFrame({"city": ["nan", "", None, "Bern", "Zürich"]}), features)
    assert_array_equal(matrix[:, 0], [3, NAN, NAN, NAN, 2])


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"extra": [0, 0], "b": ["y", "x"], "a": [1, 2]}),
        pa.table({"b": ["y", "x"], "a": [1, 2]}),
        [[1, "y"], [2, "x"]],
        np.array([["1", "y"], ["2", "x"]]),
        [{"b": "y", "a": 1}, {"b": "x", "a": 2}],
    ],
)
def test_columns_are_found_by_name_or_else_by_position(X):
    features = [Feature("a", "number"), Feature("b", "category", ("x", "y"))]
    assert_array_equal(encode(X, features), [[1, 1], [2, 0]])


def test_flags_survive_a_trip_through_numpy():
    table = pd.DataFrame({"flag": [True, False], "size": [1.5, 2.5]})
    features = infer_features(table)
    assert_array_equal(encode(table.to_numpy(float), features), encode(table, features))


def test_an_array_of_doubles_is_not_copied():
    X = np.arange(12.0).reshape(4, 3)
    features = infer_features(X)
    assert [feature.name for feature in features] == ["x0", "x1", "x2"]
    assert np.shares_memory(encode(X, features), X)


def test_only_the_commonest_categories_are_kept(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_CATEGORIES", 2)
    assert infer_features({"c": list("zzzabb")})[0].categories == ("b", "z")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"age": ["old"]}), "'age' needs a number, got 'old'"),
        (pd.DataFrame({"aeg": [1]}), "feature 'age' is not in the table"),
        (pd.DataFrame([[1, 2]], columns=["age", "age"]), "more than one column is called 'age'"),
        (pd.DataFrame({"age": [[1]]}), "column 'age'"),
        (np.arange(3), "Reshape"),
    ],
)
def test_bad_tables_are_refused(X, message):
    with pytest.raises(InputError, match=message):
        encode(X, [Feature("age", "number")])


def test_what_serving_imports_stays_light():
    code = (
        "import sys, fagtb.tables.encoding, fagtb.boosting.ensemble, fagtb.boosting.params;"
        "print({'torch', 'lightgbm', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
