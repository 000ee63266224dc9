"""Answers as frames and as displays."""

import json
import pickle
import re

import numpy as np
import pytest

from fagtb import InputError, fairness_report
from fagtb.client import Result, Results

SCRIPT = "<script>$1$\x1b[2J</script>"


def report_of(groups, selected, rows, column="sex"):
    decisions = np.concatenate([np.arange(n) < k for k, n in zip(selected, rows, strict=True)])
    document = fairness_report(decisions, sensitive_features={column: np.repeat(groups, rows)})
    return Result(document, "groups")


def test_a_report_is_its_json():
    report = report_of(["f", "m"], [30, 50], [100, 100])
    assert json.loads(json.dumps(report)) == report == pickle.loads(pickle.dumps(report))
    assert report.rows == report["rows"] == 200
    with pytest.raises(AttributeError, match="the fields are"):
        _ = report.row


def test_a_frame_has_a_row_a_group_with_bounds_and_reasons():
    report = report_of(["f", "m"], [30, 50], [100, 100], column="rows")
    frame = report.to_frame()
    assert frame["group.rows"].tolist() == ["f", "m"]
    assert frame["selection_rate"].tolist() == [0.3, 0.5]
    assert frame["selection_rate_low"][0] == report["groups"][0]["selection_rate"]["low"]
    assert np.isnan(frame["tpr"]).all()
    assert frame["tpr_reason"][0] == report["groups"][0]["tpr"]["reason"]

    p_rule = report.to_frame("metrics").set_index("metric").loc["p_rule"]
    assert (p_rule["value"], p_rule["verdict"]) == (0.6, report["metrics"]["p_rule"]["verdict"])
    with pytest.raises(InputError, match="no part 'series'"):
        report.to_frame("series")


@pytest.mark.parametrize("show", [repr, Result._repr_html_])
class TestDisplay:
    def test_users_text_stays_text(self, show):
        shown = show(report_of([SCRIPT, "m"], [30, 50], [100, 100], column=SCRIPT))
        assert ("\x1b" if show is repr else "<script>") not in shown
        assert "$1$" in shown

    def test_a_good_figure_on_few_rows_is_no_pass(self, show):
        shown = show(report_of(["f", "m", None], [5, 5, 0], [10, 10, 4321]))
        assert "inconclusive" in shown
        assert not re.search(r"(?<!\w )\bwithin\b", shown)
        assert "4321" in shown.partition("unknown_group")[2][:60]

    def test_rounding_does_not_reach_the_threshold(self, show):
        assert "0.79999" in show(report_of(["f", "m"], [79_999, 100_000], [200_000] * 2))

    def test_rows_that_are_left_out_are_counted(self, show):
        assert "10 more rows" in show(report_of(list(map(str, range(70))), [20] * 70, [40] * 70))

    def test_a_list_shows_each_verdict(self, show):
        versions = [report_of(["f", "m"], [k, 5000], [10_000] * 2) for k in (2000, 5000)]
        shown = show(Result({"versions": versions, "warnings": ["a caveat"]}))
        assert shown.index("breach") < shown.index("within")
        assert "a caveat" in shown


def test_an_empty_list():
    assert (repr(Results([])), len(Results([]).to_frame())) == ("[]", 0)
