"""`fagtb audit` within strata, on prices, and on groups that are probabilities."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fagtb import GroupProbabilities, InputError, fairness_report
from service.cli import app
from tests.reports import assert_same_figures

DECIDED = "--decision approved --positive-label 1"
SHARES = "--probability f=p_f --probability m=p_m"


@pytest.fixture(scope="module")
def loans():
    """Approval depends on the loan's size alone, and men ask for more."""
    random = np.random.default_rng(0)
    p = random.beta(0.5, 0.5, 6000).round(3)
    is_man = random.random(6000) < p
    large = random.random(6000) < np.where(is_man, 0.75, 0.25)
    price = random.gamma(9, np.where(is_man, 60, 40)).round(2)
    return pd.DataFrame(
        {
            "sex": np.where(is_man, "m", "f"),
            "p_m": p,
            "p_f": (1 - p).round(3),
            "county": random.choice(["01", "02"], 6000),
            "ltv": np.where(large, 0.9, 0.6) + random.uniform(0, 0.04, 6000).round(3),
            "approved": (random.random(6000) < np.where(large, 0.4, 0.8)) * 1,
            "price": price,
            "cost": (price * random.exponential(size=6000)).round(2),
            "years": random.choice([0.5, 1], 6000),
            "kind": np.where(is_man & (p > 0.999), "<b>=x\x1b[31m", "usual"),
        }
    )


@pytest.fixture(scope="module")
def run(loans, tmp_path_factory):
    loans.to_csv(path := tmp_path_factory.mktemp("audit") / "loans.csv", index=False)

    def invoke(flags):
        arguments = ["audit", str(path), *flags.split()]
        return CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": "120"})

    return invoke


def test_both_the_overall_and_the_conditional_verdict_can_fail_an_audit(run):
    flags = f"{DECIDED} --by sex --given ltv:0.8,0.95"
    result = run(f"{flags} --fail-on-breach")
    assert (result.exit_code, result.stderr.startswith("Breach of p_rule by sex")) == (1, True)
    assert "ltv [0.8, 0.95)" in result.stdout
    assert run(f"{flags} --fail-on conditional.p_rule --fail-unless-within").exit_code == 0
    result = run(f"{DECIDED} --by sex --given county --fail-on-breach")
    assert "Breach of conditional.p_rule by sex: Given county" in result.stderr


def test_strata_of_one_group_are_named_as_text_in_every_format(run):
    flags = f"{DECIDED} --by sex --given kind --format"
    page, table, lines = (run(f"{flags} {kind}").stdout for kind in ("html", "table", "csv"))
    assert all("Only one group is in 1 of the 2 strata" in text for text in (page, table, lines))
    assert ("kind &lt;b&gt;=x" in page, "<b>=x" in page, "\x1b" in table) == (True, False, False)
    assert "p-rule given kind" in page.partition("<h2>Summary")[2].partition("</table>")[0]
    assert pd.read_csv(io.StringIO(lines)).conditional_impact_ratio[0] == 1


def test_outcomes_that_are_amounts_give_a_regression_audit(run, loans):
    flags = "--score price --outcome cost --exposure years --lower-is-better --by sex"
    expected = fairness_report(
        None,
        scores=loans.price,
        y_true=loans.cost,
        exposure=loans.years,
        sensitive_features=loans.sex,
        lower_is_better=True,
        audit=True,
    )
    assert_same_figures(
        json.loads(run(f"{flags} --format json").stdout), {"model": None} | expected
    )
    result = run(f"{flags} --format html --fail-on mean_score_ratio")
    assert (result.exit_code, "m is worse off" in result.stderr) == (1, True)
    assert all(text in result.stdout for text in ("Mean error gap", "strictly below the median"))
    assert not any(text in result.stdout for text in ("False positive", "calibration", "p-rule"))
    lines = pd.read_csv(
        io.StringIO(run("--score price --outcome cost --by sex --format csv").stdout)
    )
    assert lines.mean_outcome[:2].tolist() == pytest.approx(
        loans.groupby("sex").cost.mean().tolist()
    )


def test_probabilities_are_audited_with_what_they_assume(run, loans):
    flags = f"{DECIDED} {SHARES} --area county"
    groups = GroupProbabilities({"f": loans.p_f, "m": loans.p_m}, loans.county)
    expected = fairness_report(loans.approved, sensitive_features=groups, audit=True)
    assert_same_figures(
        json.loads(run(f"{flags} --format json").stdout), {"model": None} | expected
    )
    for kind in ("html", "table", "csv"):
        result = run(f"{flags} --by kind --reference m --format {kind} --fail-on-breach")
        assert "The probabilities are calibrated in each area" in result.stdout
        assert "Breach of p_rule by group" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (DECIDED, "give --by, or --probability"),
        (f"{DECIDED} --probability m=p_m", "two groups or more"),
        (f"{DECIDED} --probability m=p_m --probability f=years", "row 1: the probabilities 'p_m'"),
        (f"{DECIDED} --probability m=p_m --probability f=p_w", "'p_w' is not in the table"),
        (f"{DECIDED} {SHARES} --given kind", "--given needs known groups"),
        (f"{DECIDED} {SHARES} --by sex --format json", "JSON holds one report"),
        (f"{DECIDED} --by sex --given sex", "one that is in --by"),
        (f"{DECIDED} --by sex --given ltv:0.9,0.8", "finite and rising"),
        (f"{DECIDED} --by sex --fail-on conditional.p_rule", "needs --given"),
        (f"{DECIDED} --by sex --fail-on mean_score_ratio", "needs --regression"),
        (f"{DECIDED} --by sex --lower-is-better", "give --score"),
        (f"{DECIDED} --by sex --score price --exposure years", "take no decisions"),
        ("--score price --by sex --exposure approved", "'approved' must be above 0"),
        ("--score price --by sex --outcome approved", "give --positive-outcome"),
        ("--score price --by sex --outcome kind", "give --positive-outcome"),
    ],
)
def test_bad_flags_name_the_cause(run, flags, message):
    with pytest.raises(InputError, match=message):
        run(flags)


def test_an_area_needs_probabilities(run):
    result = run(f"{DECIDED} --by sex --area county")
    assert (result.exit_code, "needs --probability" in result.stderr) == (2, True)
