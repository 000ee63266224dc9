import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fagtb import FagtbWarning, InputError
from fagtb.containers import as_table
from fagtb.model import features as inference
from fagtb.model.encoder import Encoder, UnseenValues, warning_of_unseen
from fagtb.model.features import Feature, infer_features, infer_read_as

NAN = np.nan


def encode(X, features):
    with warning_of_unseen() as unseen:
        return Encoder(features).matrix(X, unseen)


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
    monkeypatch.setattr(inference, "MAX_CATEGORIES", 2)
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


@pytest.mark.slow
def test_what_serving_imports_stays_light():
    code = (
        "import sys, fagtb.model.encoder, fagtb.model.archive, fagtb.boosting.params;"
        "print({'torch', 'lightgbm', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


FEATURES = (
    Feature("amount", "number"),
    Feature("code", "category", ("01", "7")),
    Feature("flag", "category", ("false", "true")),
)


@pytest.mark.parametrize(
    ("codes", "flags"),
    [
        (pa.array([" 7", None, "8 "]), pa.array([1, None, 0])),
        (pa.array([7, None, 8]), pa.array([True, None, False])),
        (pa.array([7.0, np.nan, 8.0]), pa.array(["TRUE", "", "False"])),
        (pa.array(["7.0", None, "8"]).dictionary_encode(), pa.array(["true", None, "false"])),
    ],
)
def test_columns_are_read_as_in_training_whatever_their_type(codes, flags):
    table = pa.table({"FLAG": flags, "code": codes, "amount": [2**53 + 1, None, 0], "x": [1, 2, 3]})
    for given in (table, table.to_batches()[0]):
        amount, code, flag = Encoder(FEATURES).columns(given)
        np.testing.assert_array_equal(amount, [2.0**53, np.nan, 0])
        assert code.tolist() == ["7", "", "8"]
        assert flag.tolist() == ["true", "", "false"]


def test_long_codes_beside_a_missing_one_keep_their_digits():
    encoder = Encoder([Feature("id", "category", (str(2**53), str(2**53 + 1)))])
    assert_array_equal(encoder.matrix(pa.table({"id": [2**53 + 1, None]})), [[1], [NAN]])


def test_a_spelling_that_could_mean_two_categories_means_neither():
    encoder = Encoder([Feature("x", "category", ("US", "us", "1", "true"))])
    values = pd.Series(["US", "us", "Us", 1.0, "TRUE"], dtype=object)
    assert_array_equal(encoder.matrix({"x": values})[:, 0], [0, 1, NAN, 2, 3])


@pytest.mark.parametrize(("name", "value"), [("amount", True), ("amount", np.inf), ("flag", 7)])
def test_a_strict_encoder_refuses_a_likely_mistake_in_records_and_tables_alike(name, value):
    records = [{"amount": 1.0, "code": "7", "flag": True, name: value}]
    assert Encoder(FEATURES).matrix(records).shape == (1, 3)
    strict = Encoder(FEATURES, strict=True)
    with pytest.raises(InputError, match=f"row 5, '{name}'"):
        strict.columns(records, first_row=5)
    with pytest.raises(InputError, match=f"here, '{name}'"):
        strict.rows(records, lambda _: "here", [])


def test_unseen_categories_are_collected_over_batches():
    unseen = UnseenValues()
    for code in ("1", "7", "", "9"):
        Encoder(FEATURES).columns([{"amount": 1, "code": code, "flag": True}], unseen)
    (warning,) = unseen.warnings()
    assert warning.startswith("'code'")
    assert warning.endswith("'1', '9'")


RANGED = infer_features({"age": [18, None, 75], "ratio": [0.02, 0.9, np.inf], "flat": [1, 1, 1]})


def test_a_number_keeps_its_finite_training_range():
    assert [feature.to_json().get("range") for feature in RANGED] == [[18, 75], [0.02, 0.9], None]
    assert Feature.from_json(RANGED[0].to_json()).range == (18, 75)


@pytest.mark.parametrize(
    ("change", "warned"),
    [
        ({"age": -5}, "'age' has values far outside its range in training, 18 to 75, such as -5"),
        ({"age": "150"}, "such as 150"),
        ({"ratio": 25.0}, "0.02 to 0.9, such as 25"),
        ({"age": 90, "ratio": 0, "flat": 7}, None),
        ({"age": None}, None),
    ],
)
def test_a_number_far_outside_its_range_is_warned_of_by_every_way_in(change, warned):
    usual = {"age": 40, "ratio": 0.25, "flat": 1}
    record, encoder = usual | change, Encoder(RANGED)
    found = [[], []]
    encoder.rows([record], str, found[0])
    encoder.rows([usual, record], str, found[1])
    for read in (encoder.columns, encoder.matrix):
        for table in ([usual, record], pd.DataFrame([usual, record]).astype(float)):
            read(table, unseen := UnseenValues())
            found.append(unseen.warnings())
    assert all(messages == found[0] for messages in found)
    assert [warned in message for message in found[0]] == [True] * bool(warned)


def test_a_stored_model_without_ranges_warns_of_none():
    stored = Encoder([Feature.from_json({"name": "age", "type": "number"})])
    stored.rows([{"age": -5}, {"age": 1e300}], str, messages := [])
    stored.matrix(np.array([[np.inf]]), unseen := UnseenValues())
    assert messages == unseen.warnings() == []


@pytest.mark.parametrize("hold", [list, pa.array, lambda days: pa.array(days, pa.date64())])
def test_a_date_is_a_time(hold):
    table = as_table({"day": hold([date(1970, 1, 2), None, date(9999, 12, 31)])})
    features = infer_features(table)
    encoder = Encoder(features, infer_read_as(table, features))
    assert_array_equal(encoder.matrix(table)[:, 0], [86_400, NAN, 253_402_214_400])
    assert_array_equal(
        encoder.matrix({"day": ["1970-01-03", date(1970, 1, 2)]}), [[172_800], [86_400]]
    )
    encoder.rows([{"day": "1960-05-01"}], str, messages := [])
    assert "1970-01-02 to 9999-12-31, such as 1960-05-01" in messages[0]


def test_dates_that_an_older_model_took_for_categories_still_match():
    features = [Feature("day", "category", ("2024-01-01", "2024-01-02"))]
    assert_array_equal(encode(pa.table({"day": [date(2024, 1, 2)]}), features), [[1]])
