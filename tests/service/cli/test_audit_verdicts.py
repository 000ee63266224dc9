"""An audit cannot pass by accident."""

import io
import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from service.cli import app

HIRES = "hired,sex\n" + "yes,F\nno,F\nno,F\nno,F\nyes,M\nyes,M\n" * 20
USUAL = "--decision hired --positive-label yes --by sex"


@pytest.fixture
def run(tmp_path):
    def invoke(flags, content=HIRES):
        (path := tmp_path / "log.csv").write_text(content)
        return CliRunner().invoke(app, ["audit", str(path), *flags.split()], env={"COLUMNS": "80"})

    return invoke


def metrics(run, flags, content):
    return json.loads(run(f"{flags} --format json", content).stdout)["metrics"]


def test_the_scoring_ratio_reaches_the_summary_and_the_exit_status(run):
    # A few high scores in each group make the spread wide, and the gap between means small.
    scores = {"a": [0.02] * 380 + [0.04] * 600, "b": [0.02] * 620 + [0.04] * 360}
    rows = (f"{score},{group}\n" for group in scores for score in 2 * (scores[group] + [1] * 20))
    content = "s,g\n" + "".join(rows)
    result = run("--score s --by g --fail-on-breach --format html", content)
    assert result.exit_code == 1
    assert result.stderr.startswith("Breach of scoring_impact_ratio by g")
    summary = result.stdout.partition("<h2>Summary")[2].partition("</table>")[0]
    assert "Scoring impact ratio <b>0.613</b>" in summary
    assert "verdict breach" in summary
    assert "Mean score gap 0.0048: within" in summary
    assert "Scoring impact" in run("--score s --by g", content).stdout.partition("Disparity")[2]
    assert run("--score s --by g --fail-on scoring_impact_ratio", content).exit_code == 1


@pytest.mark.parametrize(
    "watched", ["--fail-on fpr_difference", "--fail-on-breach --min-ratio 0.25 --max-gap 1"]
)
def test_a_pass_without_evidence_is_told_and_can_be_refused(run, watched):
    result = run(f"{USUAL} {watched}")
    assert (result.exit_code, "Not settled" in result.stderr) == (0, True)
    assert run(f"{USUAL} {watched} --fail-unless-within").exit_code == 1
    assert run(f"{USUAL} --min-ratio 0.1 --max-gap 1 --fail-unless-within").exit_code == 0


def test_tables_show_denominators_and_blanks_can_count(run):
    lines = "yes,a,yes,400\nno,a,no,600\nyes,b,no,200\nno,b,no,300\n,b,,500\n"
    content, flags = "hired,sex,did,n\n" + lines, f"{USUAL} --count n --outcome did"
    result = run(flags, content)
    assert "--blank-as-negative" in result.stderr
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["b", "1,000", "500", "200", "40.00%"] in [row[:5] for row in rows]
    assert ["of", "500", "of", "200", "of", "500"] in rows
    table = pd.read_csv(
        io.StringIO(run(f"{flags} --format csv", content).stdout), index_col="group"
    )
    assert table.loc["b", ["decided", "fpr_rows", "precision_rows"]].tolist() == [500, 500, 200]
    assert metrics(run, f"{flags} --blank-as-negative", content)["p_rule"]["value"] == 0.5


def test_amounts_weigh_rows_and_do_not_multiply_them(run):
    header, *lines = HIRES.splitlines()
    content = "\n".join([f"{header},loan", *(f"{line},250000" for line in lines)])
    assert metrics(run, f"{USUAL} --weight loan", content) == metrics(run, USUAL, HIRES)
    assert "give amounts as --weight" in run(f"{USUAL} --count loan", content).stderr
