import csv
import io
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from fagtb.audit import charts
from fagtb.audit.render import audit_csv, audit_html
from fagtb.audit.sections import Audit, Section, audit_sections
from fagtb.groups import encode_groups
from fagtb.metrics.distributions import distributions_from_rows
from fagtb.metrics.report import ReportOptions, report_from_rows
from fagtb.metrics.rows import read_rows
from tests.reports import report_of

MARKUP = '"><script>alert(1)</script><img src=x>'


def audit_of(groups, decisions, outcomes=None, scores=None, subject="log", **options):
    frame, rows = pd.DataFrame(groups), read_rows(decisions, outcomes, scores)
    sections = audit_sections(
        list(frame),
        ReportOptions(**options),
        lambda by, chosen: report_from_rows(
            rows, encode_groups(frame[list(by)]), chosen, audit=True
        ),
        lambda by: distributions_from_rows(rows, encode_groups(frame[list(by)])),
    )
    return Audit(subject, ReportOptions(**options), sections, {subject: subject}, [subject])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_sections_are_each_attribute_each_pair_and_all():
    groups = {"a": list("xxyy"), "b": list("uvuv"), "c": list("ppqq")}
    audit = audit_of(groups, [1, 1, 0, 1], reference="y,v,q")
    titles = ["a", "b", "c", "a × b", "a × c", "b × c", "a × b × c"]
    assert [section.title for section in audit.sections] == titles
    assert audit.sections[0].report["reference"] == {"a": "y"}
    assert audit.sections[5].report["reference"] == {"b": "v", "c": "q"}


def test_a_row_is_unknown_only_where_its_missing_attribute_counts():
    audit = audit_of({"a": list("xxyy"), "b": ["u", "v", "u", None]}, [1, 0, 1, 0])
    assert [section.report["unknown_group"] for section in audit.sections] == [0, 1, 1]


def test_the_page_is_self_contained_and_users_text_stays_text():
    groups = {MARKUP: [MARKUP, "b"] * 4}
    page = Page(audit_html(audit_of(groups, [1, 0] * 4, [1, 1, 0, 0] * 2, range(8), MARKUP)))
    assert {"svg", "circle", "rect", "table"} <= page.tags
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert all(value[0] == "#" for name, value in page.attributes if name in ("href", "src"))
    assert f"By {MARKUP}" in page.text
    assert "does not establish compliance" in page.text


@pytest.mark.parametrize(
    ("groups", "decisions", "scores", "expected"),
    [
        ([], [], None, "there are no rows with a known group"),
        (["a", "a"], [1, 0], [7, 7], "there is only one group"),
        (["a", "b"], [0, 0], None, "is 0 in every group"),
        (["a", "b"], None, [-1.7e308, 1.7e308], "too large to average"),
        (["a", "b"], None, [None, 0.5], "one score is too few"),
    ],
)
def test_awkward_reports_say_why(groups, decisions, scores, expected):
    audit = audit_of({"g": groups}, decisions, scores=scores)
    page = Page(audit_html(audit))
    assert expected in page.text
    assert not any("nan" in value or "inf" in value for _, value in page.attributes)
    assert "nan" not in audit_csv(audit)


def test_a_report_without_the_audits_figures_renders():
    audit = Audit("log", ReportOptions(), [Section(report_of({"a": (3, 10), "b": (6, 10)}))])
    assert "30.00%" in Page(audit_html(audit)).text


def test_marks_sit_on_their_scale_and_low_ratios_are_flagged():
    rates, ratios = charts.panels(report_of({"a": (300, 1000), "b": (450, 1000)}), "selection", 0.8)
    assert (rates.ticks[-1], [mark.at for mark in rates.marks]) == ((100, "60%"), [50, 75])
    assert ratios.marks[0].at < ratios.threshold < ratios.marks[1].at
    assert [mark.flagged for mark in ratios.marks] == [True, False]


def test_only_the_largest_groups_get_a_histogram():
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    section = audit_of({"g": groups}, None, scores=groups / 20).sections[0]
    assert [profile.rows for profile in charts.profiles(section.distributions)] == [*range(9, 21)]


def test_csv_has_the_figures_and_no_formulas():
    audit = audit_of({"=g": ["=1+1", "=1+1", "b", "b", None]}, [1, 0, 1, 1, 0], scores=[-3.0] * 5)
    first, _, unknown = csv.DictReader(io.StringIO(audit_csv(audit)))
    assert (first["by"], first["group"]) == ("'=g", "'=1+1")
    assert (first["impact_ratio"], first["mean_score"], first["fpr"]) == ("0.5", "-3.0", "")
    assert "no decision has an outcome yet" in first["notes"]
    assert (unknown["group"], unknown["rows"]) == ("", "1")


def test_groups_that_are_set_aside_are_named_and_every_row_is_in_the_csv(monkeypatch):
    monkeypatch.setattr("fagtb.metrics.small_groups.MAX_COMPARED", 15)
    audit = audit_of({"g": [*"ab" * 100, *range(20)]}, [1, 0] * 110, scores=range(220))
    text = Page(audit_html(audit)).text
    assert "20 small groups, of 20 rows in all, are set aside: 'g 0'" in text
    assert "No group is left out" not in text
    assert sum(int(row["rows"]) for row in csv.DictReader(io.StringIO(audit_csv(audit)))) == 220
