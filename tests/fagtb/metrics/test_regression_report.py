"""Reports on predicted amounts."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from fagtb import InputError, fairness_report
from fagtb.groups import encode_groups
from fagtb.metrics.counts import Cell
from fagtb.metrics.report import ReportOptions, report_from_cells, reports_from_parts
from fagtb.metrics.rows import Rows
from tests.reports import assert_same_figures, values


@pytest.fixture(scope="module")
def quotes():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": random.choice(["f", "m"], 2000)})
    frame["price"] = random.gamma(4, np.where(frame.sex == "m", 140, 100))
    frame["cost"] = frame.price + random.normal(np.where(frame.sex == "m", -90, 0), 150)
    frame.loc[::3, "cost"], frame.loc[::10, "price"] = np.nan, np.nan
    return frame.assign(error=frame.price - frame.cost, years=random.uniform(0.1, 2, 2000))


def report_on(frame, **options):
    return fairness_report(
        None, scores=frame.price, y_true=frame.cost, sensitive_features=frame.sex, **options
    )


def test_means_have_students_intervals(quotes):
    report = report_on(quotes)
    for figure, column in {
        "mean_score": "price",
        "mean_outcome": "cost",
        "mean_error": "error",
    }.items():
        for group, (_, part) in zip(report["groups"], quotes.groupby("sex")[column], strict=True):
            interval = stats.ttest_1samp(part.dropna(), 0).confidence_interval()
            assert list(group[figure].values()) == pytest.approx([part.mean(), *interval])
    assert (report["task"], report["labeled"]) == ("regression", quotes.cost.count())
    assert "makes no decisions" in report["metrics"]["p_rule"]["reason"]


def test_the_four_disparities(quotes):
    metrics, means = report_on(quotes)["metrics"], quotes.groupby("sex").mean()
    gap, spread = means.price.m - means.price.f, quotes.price.std()
    expected = {
        "mean_score_difference": (gap, 0.2 * spread),
        "standardized_mean_difference": (gap / spread, 0.2),
        "mean_score_ratio": (means.price.f / means.price.m, 0.8),
        "mean_error_difference": (means.error.m - means.error.f, 0.2 * spread),
    }
    for name, pair in expected.items():
        assert (metrics[name]["value"], metrics[name]["threshold"]) == pytest.approx(pair, rel=1e-5)
        assert metrics[name]["verdict"] == "breach"


def test_the_ratios_interval_is_fiellers(quotes):
    women, men = (part.dropna() for _, part in quotes.groupby("sex").price)

    def excess(ratio):
        return stats.ttest_ind(women, ratio * men, equal_var=False).pvalue - 0.05

    ratio = report_on(quotes)["metrics"]["mean_score_ratio"]
    limits = [optimize.brentq(excess, ratio["value"], end) for end in (0.1, 2)]
    assert [ratio["low"], ratio["high"]] == pytest.approx(limits, abs=1e-4)


def test_lower_is_better_turns_the_reference_and_the_scoring_rates(quotes):
    usual, turned = (report_on(quotes, lower_is_better=low, audit=True) for low in (False, True))
    ratio = usual["metrics"]["mean_score_ratio"]["value"]
    assert (usual["reference"], turned["reference"]) == ({"sex": "m"}, {"sex": "f"})
    assert values(usual, "impact_ratio") == pytest.approx([ratio, 1])
    assert values(turned, "impact_ratio") == pytest.approx([1, ratio])
    assert turned["metrics"]["mean_score_ratio"]["summary"].endswith("so m is worse off.")
    scored = quotes.dropna(subset="price")
    below = (scored.price < scored.price.median()).groupby(scored.sex).mean()
    assert values(turned, "scoring_rate") == pytest.approx(below.tolist())
    assert turned["metrics"]["scoring_impact_ratio"]["lowest"] == {"sex": "m"}


def test_exposure_weights_the_means_and_not_the_counts(quotes):
    whole = quotes.dropna()
    report = report_on(whole.assign(cost=whole.cost * whole.years), exposure=whole.years)
    for group, (_, part) in zip(report["groups"], whole.groupby("sex"), strict=True):
        assert (group["rows"], group["scored"]) == (len(part), len(part))
        for figure, column in {"mean_score": "price", "mean_outcome": "cost"}.items():
            mean = np.average(part[column], weights=part.years)
            assert group[figure]["value"] == pytest.approx(mean)
    with pytest.raises(InputError, match=r"exposure must be above 0.*position 0 holds 0"):
        report_on(whole, exposure=whole.years * 0)


def test_cells_give_the_report_of_the_rows(quotes):
    cells = []
    for row in quotes.itertuples():
        sums = np.nan_to_num([[x, x * x] for x in (row.price, row.cost, row.error)]).ravel()
        outcome = -1 if np.isnan(row.cost) else 1
        cells.append(Cell((row.sex,), -1, outcome, 1, int(not np.isnan(row.price)), *sums))
    rows = Rows.of_numbers(quotes.price.to_numpy(), quotes.cost.to_numpy())
    arguments = ["sex"], ReportOptions(regression=True)
    parts = [cells[:50], cells, list(rows.count(encode_groups(quotes.sex)).cells())]
    for report in reports_from_parts(parts, *arguments)[1:]:
        assert_same_figures(report, report_on(quotes))
    assert (
        report_from_cells([], *arguments)["metrics"]["mean_score_ratio"]["verdict"] == "undefined"
    )


def test_figures_without_a_scale_are_undefined(quotes):
    centred = report_on(quotes.assign(price=quotes.price - 480))["metrics"]
    assert "for f, the mean score is not above 0" in centred["mean_score_ratio"]["reason"]
    assert centred["standardized_mean_difference"]["verdict"] == "breach"
    flat = report_on(quotes.assign(price=0.1))["metrics"]
    assert flat["standardized_mean_difference"]["reason"] == "the scores do not vary"


def test_only_what_cannot_be_labels_is_taken_for_amounts():
    arguments = {"scores": [0.1, 0.4, 0.6, 0.9], "sensitive_features": list("abab")}
    for labels in (None, [0, 1, 1, 0]):
        assert "task" not in fairness_report(None, y_true=labels, **arguments)
    listed = {"y_true": [0, 1, 2, 0], "pos_label": 2, "neg_labels": [0, 1]}
    assert "task" not in fairness_report(None, **listed, **arguments)
    for hint in ({"y_true": [0, 1, 2, 0]}, {"regression": True}, {"lower_is_better": True}):
        assert fairness_report(None, **hint, **arguments)["task"] == "regression"
    with pytest.raises(InputError, match="has no decisions"):
        fairness_report([0, 1, 1, 0], regression=True, **arguments)
