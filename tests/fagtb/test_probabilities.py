"""Probabilities as users hold them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import _safe_indexing

from fagtb import GroupProbabilities, InputError, fairness_report
from fagtb.groups import SensitiveColumn, encode_groups
from fagtb.probabilities import ProbabilityColumns, sensitive_entry


def test_rounding_is_tolerated_and_a_row_without_probabilities_is_unknown():
    rows = [[0.33, 0.33, 0.33], [None, None, None], [0.5, None, 0.5], [0.5, None, 0.2], [1, 0, 0]]
    groups = GroupProbabilities(pd.DataFrame(rows, columns=["a", "b", "c"]))
    assert groups.known.tolist() == [True, False, True, False, True]
    assert groups.matrix[[0, 2]] == pytest.approx(np.array([[1 / 3] * 3, [0.5, 0, 0.5]]))
    assert fairness_report([1, 0, 1, 0, 1], sensitive_features=groups)["unknown_group"] == 2


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [0.5, 0.5], "b": [0.5, 0.47]}, "position 1: .* must sum to 1, but sum to 0.97"),
        ({"a": [0.7], "b": [0.7], "c": [None]}, "sum to 1.4"),
        ({"a": [0], "b": [0]}, "leave them blank"),
        ({"a": [-0.1], "b": [1.1]}, "'a' must be from 0 to 1, got -0.1"),
        ({"a": [30], "b": [70]}, "divide percentages by 100"),
        ({"a": [np.inf], "b": [0]}, "from 0 to 1"),
        ({"a": ["likely"], "b": [0]}, "'a' must hold numbers"),
        ({"a": [1.0]}, "two groups or more"),
        ({"a": [1], "A": [0]}, "named twice"),
        ({f"g{at}": [1 / 17] for at in range(17)}, "at most 16"),
    ],
)
def test_bad_probabilities_are_refused_with_the_cause(columns, message):
    with pytest.raises(InputError, match=message):
        GroupProbabilities(columns)


def test_areas_match_as_groups_do_and_must_cover_the_rows():
    shares = {"a": [0.2] * 4, "b": [0.8] * 4}
    groups = GroupProbabilities(shares, ["Kent", " kent", None, "Essex"])
    assert [groups.area_names[at] for at in groups.areas] == ["Kent", "Kent", "", "Essex"]
    with pytest.raises(InputError, match="areas has 1 rows"):
        GroupProbabilities(shares, ["Kent"])


def test_scikit_learn_can_split_the_rows():
    groups = GroupProbabilities({"a": [0.1, 0.2, 0.3], "b": [0.9, 0.8, 0.7]}, ["x", "y", "z"])
    part = _safe_indexing(groups, np.array([2, 0]))
    assert part.matrix[:, 0] == pytest.approx([0.3, 0.1])
    assert [part.area_names[at] for at in part.areas] == ["z", "x"]


def test_what_needs_known_groups_says_so():
    groups = GroupProbabilities({"a": [0.1], "b": [0.9]})
    with pytest.raises(InputError, match="must be known values here"):
        encode_groups(groups)
    with pytest.raises(InputError, match="given needs known groups"):
        fairness_report([1], sensitive_features=groups, given=["x"])


def test_an_entry_reads_its_columns_and_names_them_in_errors():
    entry = {"name": "race", "probabilities": {"black": "p_b", "white": "p_w"}, "area": "county"}
    columns = sensitive_entry(entry)
    assert columns.to_json() == entry
    assert sensitive_entry({"column": "age", "bins": [25]}) == SensitiveColumn("age", (25,))
    frame = pd.DataFrame({"p_w": [0.9, 0.5], "p_b": [0.1, 1.5], "county": ["a", "b"]})
    groups = columns.read(frame[:1])
    assert (groups.name, groups.names, groups.matrix[0, 0]) == ("race", ("black", "white"), 0.1)
    with pytest.raises(InputError, match="row 2: the probability 'p_b'"):
        columns.read(frame)
    with pytest.raises(InputError, match="'p' is blank or is named twice"):
        ProbabilityColumns("race", ("a", "b"), ("p", "p"))
