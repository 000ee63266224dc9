import json

import pandas as pd
import pytest
import typer
from rich.console import Console
from typer.testing import CliRunner

from fagtb import InputError, fairness_report
from service.cli.commands.audit import audit
from service.cli.report_tables import comparison_table
from tests.real_data import data_file
from tests.reports import report_of, values

HIRES = "hired,sex,age\n" + "yes,F,30\nno,F,70\nno,F,20\nno,F,60\nyes,M,25\nyes,M,20\n" * 20
USUAL = "--decision hired --positive-label yes --by sex"

app = typer.Typer()
app.command()(audit)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(flags, content=HIRES):
        (tmp_path / "log.csv").write_text(content, encoding="utf-8")
        arguments = ["log.csv", *flags.split()]
        return CliRunner().invoke(app, arguments, catch_exceptions=False, env={"COLUMNS": "80"})

    return invoke


@pytest.fixture
def report(run):
    return lambda flags, content=HIRES: json.loads(run(f"{flags} --format json", content).stdout)


def test_compas_gives_propublicas_table_in_every_format(run, report):
    path = data_file("compas_decisions.csv")
    flags = "--decision decision --positive-label 1 --outcome outcome --score score --by race"
    for format in ("table", "html"):
        text = run(f"{flags} --format {format}", path.read_text()).stdout
        for expected in ("African-American", "44.85%", "27.99%", "23.45%", "47.72%"):
            assert expected in text
    run(f"{flags} -o audit.csv", path.read_text())
    table = pd.read_csv("audit.csv", index_col="group")
    assert table.loc["Caucasian", ["fpr", "fnr"]].tolist() == pytest.approx([0.2345, 0.4772], 1e-3)

    log = pd.read_csv(path)
    assert report(flags, path.read_text()) == {"model": None} | fairness_report(
        log.decision, sensitive_features=log.race, y_true=log.outcome, scores=log.score, audit=True
    )


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("", 0),
        ("--fail-on-breach", 1),
        ("--fail-on p_rule", 1),
        ("--fail-on fpr_difference", 0),
        ("--fail-on p_rule --min-ratio 0.1", 0),
    ],
)
def test_exit_status(run, flags, status):
    result = run(f"{USUAL} {flags} --format json")
    assert result.exit_code == status
    assert ("Breach of p_rule by sex" in result.stderr) == bool(status)
    assert json.loads(result.stdout)["metrics"]["p_rule"]["value"] == 0.25


def test_bins_reference_and_min_share(report):
    result = report("--decision HIRED --positive-label Yes --by age --bins age:25,60")
    assert result["positive_label"] == "yes"
    assert [group["group"]["age"] for group in result["groups"]] == ["<25", "[25, 60)", ">=60"]
    assert values(result, "selection_rate") == [0.5, 1, 0]
    assert values(report(f"{USUAL} --reference f"), "impact_ratio") == [1, 4]
    assert values(report(f"{USUAL} --min-share 0.4"), "impact_ratio") == [None, None]
    both = report(f"{USUAL} --by age --reference M --reference 20")
    assert both["reference"] == {"sex": "M", "age": "20"}


def test_unknown_values_and_codes(report):
    content = "hired,sex\n007,01\n7,1\n007,NA\n7,Declined\n7,\n"
    result = report(
        "--decision hired --positive-label 007 --by sex --unknown-value declined", content
    )
    assert [group["group"]["sex"] for group in result["groups"]] == ["01", "1", "NA"]
    assert (result["positive_label"], result["selected"], result["unknown_group"]) == ("007", 2, 2)


def test_scores_alone(report):
    content = "s,g\n.9,a\n.7,a\n.5,a\n.8,b\n.5,b\n.2,b\n.95,\n"
    result = report("--score s --by g", content)
    assert (result["median_score"], values(result, "scoring_rate")) == (0.7, [1 / 3, 1 / 3])


def test_several_negative_decisions_are_named(run):
    content = HIRES + "withdrew,F,30\n"
    assert "'no', 'withdrew' in 'hired' all count as negative" in run(USUAL, content).stderr
    with pytest.raises(InputError, match="'withdrew' is not a label"):
        run(f"{USUAL} --negative-label no", content)


def test_lookalike_groups_and_gaps_are_named(run):
    warnings = run(f"{USUAL} --score age", HIRES + "no,F.,\n,M,30\n").stderr
    assert "'F', 'F.' in 'sex' look alike" in warnings
    assert "no score in 1 of the rows" in warnings
    assert "no decision in 1 of the rows" in warnings


def test_outcomes_with_labels_of_their_own(run, report):
    content = "hired,sex,did\nyes,F,good\nno,F,good\nno,M,bad\nyes,M,bad\nno,M,\n"
    result = report(f"{USUAL} --outcome did --positive-outcome good", content)
    assert (result["labeled"], values(result, "tpr")) == (4, [0.5, None])
    with pytest.raises(InputError, match="--positive-outcome"):
        run(f"{USUAL} --outcome did", content)


@pytest.mark.parametrize(
    ("flags", "content", "message"),
    [
        (f"{USUAL} --by sexx", HIRES, "did you mean 'sex'"),
        (f"{USUAL} --by SEX", HIRES, "names a column twice"),
        ("--by sex", HIRES, "give --decision, --score or both"),
        ("--by sex --decision hired", HIRES, "give --positive-label"),
        ("--by sex --decision hired --positive-label 1", HIRES, "which holds 'no', 'yes'|'yes', "),
        (f"{USUAL} --negative-label YES", HIRES, "both positive and negative"),
        (f"{USUAL} --reference X", HIRES, "is not a group"),
        (f"{USUAL} --fail-on prule", HIRES, "'prule' is not one of"),
        (f"{USUAL} --min-share 2", HIRES, "min_share"),
        (f"{USUAL} --outcome y", "hired,sex,y\nyes,F,yes\nno,M,yes.\n", "'yes.' is not a label"),
        (USUAL, "hired,sex\n", "no rows"),
        (USUAL, "hired,sex\nyes,F\n" + "".join(f"{n},M\n" for n in range(30)), "too many"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_input_names_its_cause(run, flags, content, message):
    with pytest.raises(InputError, match=message):
        run(flags, content)


@pytest.mark.parametrize("flags", ["--bins age:25", "--bins sex:x", "--output log.csv"])
def test_bad_flags(run, tmp_path, flags):
    result = run(f"{USUAL} {flags}")
    assert (result.exit_code, flags.split()[0] in result.stderr) == (2, True)
    assert (tmp_path / "log.csv").read_text() == HIRES


def test_users_text_is_neither_markup_nor_control_codes(run):
    text = run(USUAL, "hired,sex\nyes,[/b]:dog:\nno,\x1b[2J\n").stdout
    assert "[/b]:dog:" in text
    assert "\x1b" not in text


def test_reports_side_by_side():
    reports = {"[plain]": {"a": (100, 1000), "b": (400, 1000)}, "fair": {"a": (4, 9), "b": (4, 9)}}
    console = Console(record=True, width=100)
    console.print(comparison_table({name: report_of(counts) for name, counts in reports.items()}))
    header, _, _, p_rule, _ = console.export_text().splitlines()
    assert header.split() == ["[plain]", "fair"]
    assert p_rule.split()[1::3] == ["0.250", "1.000"]
