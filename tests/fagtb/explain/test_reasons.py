import numpy as np
import pytest

from fagtb.explain.reasons import ReasonRanker

NAMES, ROW = ["income", "debt", "tenure", "job"], [31000.0, 0.45, np.nan, "office"]
DEBT = {"code": "R04", "text": "Debt is high for the income"}


def rank(contributions, reference, codes=None):
    return ReasonRanker(NAMES, codes or {}).rank(np.array(contributions), np.array(reference), ROW)


def test_reasons_are_ranked_by_their_shortfall_and_quote_the_row():
    reasons = rank([-0.6, -0.1, -0.05, -0.3], [-0.5, 0.4, 0.0, -0.4])
    assert [(r["feature"], r["value"]) for r in reasons] == [
        ("debt", 0.45),
        ("income", 31000),
        ("tenure", None),
    ]
    expected = {"contribution": -0.1, "reference": 0.4, "shortfall": 0.5}
    assert reasons[0] == {"feature": "debt", "value": 0.45} | expected


def test_what_raised_the_score_is_no_reason_while_anything_lowered_it():
    assert [r["feature"] for r in rank([0.2, -0.1, 0, 0], [2.0, 0, 0, 0])] == ["debt"]
    assert [r["feature"] for r in rank([0.2, 0.1, 0, 0], [2.0, 0, 0, 0])] == ["income"]


def test_there_are_at_most_four_reasons():
    reasons = ReasonRanker(list("abcdef"), {}).rank(-np.arange(1.0, 7), np.zeros(6), [0] * 6)
    assert [reason["feature"] for reason in reasons] == list("fedc")


def test_inputs_that_share_a_code_are_one_reason():
    shared, other = rank([-0.2, -0.3, 0.0, -0.4], [0.0] * 4, {"income": DEBT, "debt": DEBT})
    assert (shared["feature"], shared["code"], shared["text"]) == ("debt", *DEBT.values())
    assert shared["shortfall"] == pytest.approx(0.5)
    assert shared["values"] == {"income": 31000, "debt": 0.45}
    assert (other["value"], "code" in other) == ("office", False)


def test_inputs_of_one_code_that_cancel_are_no_reason():
    reasons = rank([0.4, -0.3, 0.0, -0.1], [0.0] * 4, {"income": DEBT, "debt": DEBT})
    assert [reason["feature"] for reason in reasons] == ["job"]


def test_reasons_as_columns():
    codes = {"income": DEBT}
    columns = ReasonRanker(NAMES, codes).columns([rank([-1.0, 0, 0, 0], [0.0] * 4, codes), []])
    first = {name: cells[0] for name, cells in columns.items() if cells[0] is not None}
    assert first == {
        "reason_1": "income",
        "reason_1_value": "31000",
        "reason_1_code": "R04",
        "reason_1_text": DEBT["text"],
    }
    assert {cells[1] for cells in columns.values()} == {None}
