"""Groups compared within strata."""

import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.contingency_tables import StratifiedTable, Table2x2
from statsmodels.stats.proportion import confint_proportions_2indep

from fagtb import InputError, fairness_report
from fagtb.metrics.counts import Cell
from fagtb.metrics.report import conditional_from_cells
from tests.real_data import data_file
from tests.reports import assert_same_figures


def table(**strata):
    """`x={"a": (3, 10)}` is three selected in ten rows of group a in stratum x."""
    lines = [
        (stratum, group, decision)
        for stratum, groups in strata.items()
        for group, (hits, rows) in groups.items()
        for decision in [1] * hits + [0] * (rows - hits)
    ]
    return pd.DataFrame(lines, columns=["product", "group", "decision"])


def given(frame, **options):
    return fairness_report(
        frame.decision, sensitive_features=frame.group, given=frame["product"], **options
    )


def drawn(seed, rows, strata, ratio=0.8):
    random = np.random.default_rng(seed)
    product = random.integers(strata, size=rows)
    is_a = random.random(rows) < 0.25 + 0.5 * product / strata
    chance = (0.7 - 0.5 * product / strata) * np.where(is_a, ratio, 1)
    frame = pd.DataFrame({"product": product, "group": np.where(is_a, "a", "b")})
    score = product / strata + 0.3 * is_a + random.normal(size=rows)
    return frame.assign(decision=(random.random(rows) < chance) * 1, score=score)


def test_berkeley():
    frame = pd.read_csv(data_file("berkeley.csv"))
    report = fairness_report(
        frame.decision, pos_label="Admitted", sensitive_features=frame.sex, given=frame.department
    )
    overall, within = report["metrics"]["p_rule"], report["conditional"]["p_rule"]
    assert (round(overall["value"], 4), overall["verdict"]) == (0.6818, "breach")
    assert (round(within["value"], 4), within["verdict"]) == (0.9449, "within")
    women = report["conditional"]["groups"][0]["impact_ratio"]
    assert [round(part, 4) for part in women.values()] == [1.0583, 0.9704, 1.1541]


def test_pooled_figures_are_those_of_statsmodels():
    frame = drawn(0, 3000, 7)
    figures = given(frame, scores=frame.score)["conditional"]
    tables = [
        pd.crosstab(part.group, 1 - part.decision).to_numpy()
        for _, part in frame.groupby("product")
    ]
    assert figures["p_rule"]["value"] == pytest.approx(StratifiedTable(tables).riskratio_pooled)
    # With these weights, a pooled gap is the coefficient beside a level for each stratum.
    for name, column in {"demographic_parity": "decision", "mean_score": "score"}.items():
        fit = smf.ols(f"{column} ~ group + C(product)", frame).fit(cov_type="HC1")
        gap = figures[f"{name}_difference"]
        assert gap["value"] == pytest.approx(abs(fit.params["group[T.b]"]))
        assert gap["high"] - gap["value"] == pytest.approx(1.96 * fit.bse["group[T.b]"], rel=0.02)


def test_one_stratum_has_the_usual_large_sample_intervals():
    figures = given(table(x={"a": (30, 200), "b": (150, 400)}))["conditional"]
    ratio, gap = figures["p_rule"], figures["demographic_parity_difference"]
    limits = Table2x2([[30, 170], [150, 250]]).riskratio_confint()
    assert (ratio["low"], ratio["high"]) == pytest.approx(limits)
    limits = confint_proportions_2indep(150, 400, 30, 200, method="wald")
    assert (gap["low"], gap["high"]) == pytest.approx(limits)
    assert (ratio["verdict"], ratio["clearest_pair"]) == (
        "breach",
        [{"group": "a"}, {"group": "b"}],
    )


def test_intervals_cover_with_many_small_strata():
    ratios = [given(drawn(seed, 600, 150))["conditional"]["p_rule"] for seed in range(60)]
    assert np.mean([each["low"] <= 0.8 <= each["high"] for each in ratios]) >= 0.88
    assert np.mean([each["value"] for each in ratios]) == pytest.approx(0.8, abs=0.03)


EVEN = {"a": (500, 1000), "b": (500, 1000)}


def test_strata_of_one_group_are_counted_and_named():
    figures = given(table(x=EVEN, y={"a": (1, 40)}, z={"b": (50, 60)}))["conditional"]
    named = [{"product": "z"}, {"product": "y"}]
    assert figures["single_group"] == {"count": 2, "rows": 100, "strata": named}
    assert (figures["p_rule"]["verdict"], figures["p_rule"]["value"]) == ("within", 1)
    assert "100 rows are in strata of one group" in figures["p_rule"]["summary"]
    assert figures["compared_share"] == pytest.approx(2000 / 2100)


@pytest.mark.parametrize(
    ("strata", "why"),
    [
        ({"x": EVEN, "y": {"a": (100, 3000)}}, "only 25% of those of a are in a stratum with b"),
        (
            {"x": EVEN, "y": {"a": (90, 3000), "b": (0, 1)}, "z": {"a": (1, 1), "b": (2900, 3000)}},
            "mostly in different strata",
        ),
        (
            {"x": {"a": (300, 1000), "b": (600, 1000)}, "y": {"a": (600, 1000), "b": (300, 1000)}},
            "hides a clear breach in 'product x', 'product y'",
        ),
        ({"x": EVEN, "y": {"b": (50, 100), "c": (50, 100)}}, "only 0% of those of"),
        ({"x": {"a": (3, 3), "b": (3, 3)}, "y": {"a": (0, 9), "b": (0, 9)}}, "too few rows"),
    ],
)
def test_a_pooled_figure_that_hides_something_is_not_within(strata, why):
    figures = given(table(**strata))["conditional"]
    for name in ("p_rule", "demographic_parity_difference"):
        assert (figures[name]["met"], figures[name]["verdict"]) == (True, "inconclusive")
        assert why in figures[name]["summary"]


def test_nobody_selected_in_one_group_is_a_breach():
    figures = given(table(x={"a": (0, 100), "b": (50, 100)}, y={"a": (0, 9), "b": (1, 5)}))
    ratio = figures["conditional"]["p_rule"]
    assert (ratio["value"], ratio["verdict"]) == (0, "breach")
    assert 0 < ratio["high"] < 0.1
    json.dumps(figures, allow_nan=False)


def test_stray_groups_do_not_hide_a_breach():
    real = {"a": (355, 1000), "b": (500, 1000)}
    strays = {f"typo{at}": (1, 2) for at in range(9)}
    assert given(table(x=real | strays))["conditional"]["p_rule"]["verdict"] == "breach"


def test_a_stratum_for_each_row_compares_nothing():
    frame = table(x=EVEN).assign(product=range(2000))
    figures = given(frame)["conditional"]
    assert "put numbers in bands" in figures["p_rule"]["reason"]
    assert (figures["strata_count"], len(figures["strata"])) == (2000, 500)
    with pytest.raises(InputError, match="50,001 strata"):
        fairness_report([1] * 50_001, sensitive_features=[0] * 50_001, given=range(50_001))
    with pytest.raises(InputError, match="given has 3 rows"):
        fairness_report(frame.decision, sensitive_features=frame.group, given=[1, 2, 3])


def test_rows_cells_and_counted_lines_agree():
    frame = drawn(1, 800, 4).assign(region=["north", "south", None, "north"] * 200)
    columns = ["product", "region"]
    report = fairness_report(frame.decision, sensitive_features=frame.group, given=frame[columns])
    assert report["conditional"]["strata"][2]["stratum"] == {"product": "0", "region": None}
    cells = defaultdict(list)
    for row in frame.itertuples():
        key = str(row.product), None if pd.isna(row.region) else row.region
        cells[key].append(Cell((row.group,), row.decision, -1, 1))
    assert_same_figures(conditional_from_cells(report, cells, columns), report["conditional"])
    lines = frame.value_counts([*columns, "group", "decision"], dropna=False).reset_index()
    counted = fairness_report(
        lines.decision,
        sensitive_features=lines.group,
        given=lines[columns],
        sample_weight=lines["count"],
        weights_are_counts=True,
    )
    assert_same_figures(counted["conditional"], report["conditional"])


def test_uneven_weights_widen_the_interval():
    frame = drawn(2, 3000, 5)
    weights = np.random.default_rng(2).lognormal(size=3000)
    plain, weighted = (
        given(frame, sample_weight=each)["conditional"]["demographic_parity_difference"]
        for each in (None, weights)
    )
    kish = np.sqrt(np.mean(weights**2)) / weights.mean()
    margin = plain["high"] - plain["value"]
    assert weighted["high"] - weighted["value"] == pytest.approx(kish * margin, rel=0.2)
