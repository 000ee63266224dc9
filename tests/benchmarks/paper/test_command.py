"""The whole command, on tiny stand-ins for the four data sets."""

import json
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks import protocol
from benchmarks.paper import __main__ as command
from benchmarks.paper import experiments, rows, studies, tuning
from benchmarks.paper.catalog import METHODS
from benchmarks.paper.methods import boosting, networks
from fagtb import FAGTBClassifier
from fagtb.datasets import make_car_insurance


def forget_data():
    for cached in (rows._load, rows.load_split, experiments.data_digest):
        cached.cache_clear()


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    cars = make_car_insurance(400, random_state=0)
    for name, source in protocol.SOURCES.items():
        other = "no" if isinstance(source.positive, str) else 0
        table = cars[["color"]].assign(
            years=cars["age"],
            **{source.label: np.where(cars["claim"], source.positive, other)},
            **dict.fromkeys([source.sensitive, *source.not_features], cars["gender"]),
        )
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    monkeypatch.setenv("FAGTB_DATA", str(tmp_path))
    monkeypatch.setattr(experiments, "RESULTS", tmp_path / "results")
    monkeypatch.setattr(command, "DOCS", tmp_path / "docs")
    forget_data()
    yield tmp_path
    forget_data()


def run(capsys, *arguments):
    command.main(arguments)
    return capsys.readouterr().err


@pytest.mark.slow
def test_a_run_resumes_and_new_settings_or_data_rerun_only_what_they_touch(
    workspace, monkeypatch, capsys
):
    both = ("--only", "Kamishima", "--only", "zafar-dm", "--splits", "1")
    first = run(capsys, "--only", "zafar-dm", "--splits", "1")
    assert "[4/4] zafar-dm" in first
    assert "The page is not written" in first
    assert "8 to run, 4 cached" in run(capsys, *both)
    assert "0 to run, 12 cached" in run(capsys, *both)

    wider = replace(METHODS["Zafar-DM"], dial=tuning.Dial("penalty", 0.1, 1e5))
    monkeypatch.setitem(METHODS, "Zafar-DM", wider)
    assert "4 to run, 8 cached" in run(capsys, *both)

    protocol.read("bank").iloc[1:].to_csv(workspace / "bank.csv", index=False)
    forget_data()
    assert "3 to run, 9 cached" in run(capsys, *both)


@pytest.mark.filterwarnings("ignore::fagtb.FagtbWarning")  # Five trees reach no goal.
@pytest.mark.slow
def test_the_page_shows_what_was_run(workspace, monkeypatch, capsys):
    monkeypatch.setattr(boosting, "FAGTBClassifier", partial(FAGTBClassifier, n_estimators=5))
    monkeypatch.setattr(networks, "STEPS", 2)
    monkeypatch.setattr(tuning, "BISECTIONS", 0)
    monkeypatch.setattr(studies, "CAR_ROWS", 400)
    assert "out of date" not in run(capsys, "--splits", "1")

    result = workspace / "results/fagtb-nn/demographic_parity-adult-0.json"
    # 150 of 200 are right, and the groups' selection rates are 0.4 and 0.5.
    counts = [[[45, 10], [15, 30]], [[40, 15], [10, 35]]]
    result.write_text(json.dumps({"key": "older code", "strength": 1, "counts": counts}))
    progress = run(capsys, "--only", "feldman", "--splits", "1")
    assert "1 of its results are out of date, in: fagtb-nn" in progress

    page = (workspace / "docs/paper.md").read_text(encoding="utf-8").replace("\n  ", " ")
    assert "| FAGTB-NN | 75.0 / 0.800 ✗ | 84.9 / 0.903 |" in page
    assert re.search(r"we miss it in \d+ of those: .*FAGTB-NN \(Adult", page)
    assert "Fewer than ten splits were run for:** Standard GTB (1)" in page
    images = re.findall(r"\((figures/.*?)\)", page)
    assert len(images) == 4
    assert all((workspace / "docs" / image).read_bytes()[1:4] == b"PNG" for image in images)


@pytest.mark.parametrize("arguments", [("--only", "hardt"), ("--jobs", "0"), ("--splits", "11")])
def test_bad_options_are_refused(arguments, capsys):
    with pytest.raises(SystemExit):
        command.main(arguments)
    assert arguments[0] in capsys.readouterr().err.splitlines()[-1]
