import json

import numpy as np
import pytest

from benchmarks.monitor_simulation import applicants, segments_found
from fagtb import InputError, fairness_report
from fagtb.metrics.rule import Rule
from fagtb.metrics.segments import find_segments

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_a_planted_segment_is_found_although_the_whole_is_fair():
    features, groups, decisions = applicants(np.random.default_rng(0), 20_000, gap=0.25)
    whole = fairness_report(decisions, sensitive_features=groups)
    assert whole["metrics"]["p_rule"]["verdict"] == "within"

    result = json.loads(json.dumps(find_segments(features, groups, ["sex"], decisions)))
    (segment,) = result["segments"]
    assert segment["conditions"][:2] == [
        {"feature": "region", "equals": "north"},
        {"feature": "age", "at_least": None, "below": pytest.approx(35, abs=2)},
    ]
    assert segment["disparity"]["lowest"] == {"sex": "F"}
    assert segment["disparity"]["low"] < 0.15 / 0.4 < segment["disparity"]["high"]
    assert segment["summary"].startswith("Where region is north and age is under 3")
    assert "as a whole" not in result["summary"]


def test_the_summary_says_when_the_whole_is_unfair_too():
    rng = np.random.default_rng(0)
    features, groups, _ = applicants(rng, 5_000, gap=0)
    decisions = (rng.random(5_000) < [0.2 if g == ("F",) else 0.6 for g in groups]).astype(int)
    assert "as a whole" in find_segments(features, groups, ["sex"], decisions)["summary"]


def test_hundreds_of_tiny_groups_do_not_hide_the_large_ones():
    features, groups, decisions = applicants(np.random.default_rng(0), 20_000, gap=0.25)
    groups[:300] = [(str(number),) for number in range(300)]
    result = find_segments(features, groups, ["sex"], decisions)
    assert result["segments"][0]["disparity"]["lowest"] == {"sex": "F"}
    assert result["search_rows"] + result["confirmation_rows"] == 20_000 - 300 + 48


@pytest.mark.slow
def test_fair_data_has_no_segments():
    rng = np.random.default_rng(1)
    assert sum(bool(segments_found(rng, 2000, gap=0)) for _ in range(20)) <= 1


@pytest.mark.slow
def test_confirmation_rejects_what_the_search_found_by_chance():
    rng, results = np.random.default_rng(2), []
    for _ in range(20):
        features, groups, decisions = applicants(rng, 2000, gap=0)
        # Under the strictest rule, chance alone gives the search candidates.
        results.append(find_segments(features, groups, ["sex"], decisions, rule=Rule("p_rule", 1)))
    assert all(result["candidates"] for result in results)
    assert sum(bool(result["segments"]) for result in results) <= 1


@pytest.mark.parametrize(
    ("inside", "outside", "description"),
    [
        ([np.nan], [1.0, 2.0], "x is missing"),
        ([None, ""], ["a", "b"], "x is missing"),
        ([3], [1, 2, 4, 5], "x is at least 3 and under 4"),
        ([True], [False], "x is True"),
    ],
)
def test_kinds_of_condition_with_an_error_rate_and_three_groups(inside, outside, description):
    rng, rows = np.random.default_rng(3), 9000
    planted, group = rng.random(rows) < 0.3, rng.choice(list("abc"), rows)
    x = np.where(planted, rng.choice(inside, rows), rng.choice(outside, rows))
    outcomes = rng.integers(-1, 2, rows)
    decisions = rng.random(rows) < np.where(planted & (group == "c") & (outcomes == 0), 0.8, 0.2)
    result = find_segments(
        {"x": x, "constant": np.ones(rows), "empty": np.full(rows, np.nan)},
        [(name,) for name in group.tolist()],
        ["g"],
        decisions,
        outcomes=outcomes,
        rule=Rule("fpr_difference"),
    )
    assert {segment["description"] for segment in result["segments"]} == {description}
    assert result["segments"][0]["disparity"]["highest"] == {"g": "c"}


@pytest.mark.parametrize("groups", [[], [("a",)] * 99, [("a",), ("b",), None]])
def test_too_few_rows_or_groups(groups):
    rows = np.arange(len(groups))
    assert find_segments({"x": rows}, groups, ["g"], rows % 2)["segments"] == []


def test_bad_input():
    with pytest.raises(InputError, match="'x' must hold a value for each of 1 rows"):
        find_segments({"x": [1, 2]}, [("a",)], ["g"], [1])
    with pytest.raises(InputError, match="searched by decisions"):
        find_segments({}, [], ["g"], [], rule=Rule("mean_score_difference"))
