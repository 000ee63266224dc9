import io
import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import logit
from typer.testing import CliRunner

from fagtb import InputError, fairness_report
from fagtb.datasets import make_lending
from service.cli import app

ROLES = ["--label", "approved", "--positive-label", "YES", "--sensitive", "sex"]
SMALL = ["--param", "n_estimators=30", "--param", "learning_rate=0.2", "--param", "n_jobs=1"]
LINEAR = ["--algorithm", "demographic_parity_linear", "--no-baseline"]
NEW = make_lending(400, random_state=1)


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    make_lending(2000, random_state=0).to_csv(folder / "loans.csv", index=False)
    make_lending(1500, random_state=2, drift=1).to_csv(folder / "drifted.csv", index=False)
    NEW.to_csv(folder / "new.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def card(folder):
    files = ["--output", folder / "model", "--onnx", folder / "model.onnx"]
    result = run(
        "train",
        folder / "loans.csv",
        *ROLES,
        *SMALL,
        *files,
        "--min-ratio",
        0.85,
        "--format",
        "json",
    )
    return json.loads(result.stdout)


@pytest.fixture
def predict(folder, card):
    return lambda file, *flags, status=0: run(
        "predict", folder / "model", folder / file, *flags, status=status
    )


def test_predictions_are_those_of_the_written_graph(folder, card, predict):
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    types = {"tensor(double)": float, "tensor(string)": object}
    feed = {i.name: NEW[[i.name]].to_numpy(types[i.type]) for i in session.get_inputs()}
    scores = session.run(None, feed)[0][:, 0]

    answer = json.loads(predict("new.csv", "--format", "json").stdout)
    assert card["goal"] == {"metric": "p_rule", "min_ratio": 0.85}
    assert [row["score"] for row in answer["predictions"]] == pytest.approx(scores, abs=1e-14)
    decisions = np.where(scores >= 0.5, "yes", "no")
    assert [row["decision"] for row in answer["predictions"]] == decisions.tolist()
    expected = fairness_report(
        decisions,
        sensitive_features=NEW["sex"],
        y_true=NEW["approved"],
        scores=scores,
        min_ratio=0.85,
    )
    for name, metric in expected["metrics"].items():
        assert answer["fairness"]["metrics"][name]["value"] == pytest.approx(metric["value"])


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_rows_are_written_with_their_reasons(tmp_path, predict, ending):
    output = tmp_path / f"decisions.{ending}"
    result = predict("new.csv", "--explain", "--output", output, "--format", "json")
    assert json.loads(result.stdout).keys() == {"rows", "fairness", "warnings"}
    read = {"csv": pd.read_csv, "parquet": pd.read_parquet}
    rows = read[ending](output) if ending in read else pd.read_json(output, lines=True)
    assert rows["region"].tolist() == NEW["region"].tolist()
    assert rows["reason_1"].notna().tolist() == (rows["decision"] == "no").tolist()
    totals = rows["base_value"] + rows.filter(like="contribution:").sum(axis=1)
    np.testing.assert_allclose(totals, logit(rows["score"]), atol=1e-9)


def test_an_untidy_file_scores_as_the_tidy_one(folder, predict):
    untidy = NEW.assign(region=NEW["region"].str.upper(), score="=1+1", approved="?!")
    untidy.rename(columns={"income": " Income"}).to_csv(
        folder / "untidy.csv", index=False, sep=";", decimal=",", encoding="utf-16"
    )
    results = [predict(name, "--format", "csv") for name in ("new.csv", "untidy.csv")]
    tidy, scored = (pd.read_csv(io.StringIO(result.stdout)) for result in results)
    assert scored["score"].tolist() == tidy["score"].tolist()
    assert set(scored["input_score"]) == {"'=1+1"}
    assert "'?!' is not a label" in results[1].stderr


@pytest.mark.slow
def test_a_breach_fails_only_when_asked(folder, tmp_path, predict):
    assert "10 of 1,500 rows" in predict("drifted.csv").stdout
    assert "minimum of 0.85" in predict("drifted.csv", "--fail-on-breach", status=1).stderr
    predict("new.csv", "--fail-on-breach")

    training = ["train", folder / "loans.csv", *ROLES, *LINEAR, "-o", tmp_path / "model"]
    run(*training, "--test", folder / "drifted.csv")
    run(*training, "--test", folder / "drifted.csv", "--fail-on-breach", status=1)
    run(*training, "--fail-on-breach")


def test_without_groups_there_is_no_report_and_no_check(folder, predict):
    NEW.drop(columns=["sex", "approved"]).assign(region="abroad").to_csv(folder / "bare.csv")
    answer = json.loads(predict("bare.csv", "--format", "json").stdout)
    assert answer["fairness"] is None
    assert "'abroad'" in answer["warnings"][-1]
    assert "sensitive columns" in predict("bare.csv", "--fail-on-breach", status=2).stderr


def test_tables_show_users_text_as_text(tmp_path):
    table = NEW.rename(columns={"income": "[red]pay"}).replace({"yes": "[b]y\x1b", "male": "[/m]"})
    table.to_csv(tmp_path / "loans.csv", index=False)
    roles = ["--label", "approved", "--positive-label", "[b]y\x1b", "--by", "sex", "--by", "age"]
    flags = ["--bins", "age:40", *LINEAR[:2], "-o", tmp_path / "model"]
    trained = run("train", tmp_path / "loans.csv", *roles, *flags).stdout
    scored = run("predict", tmp_path / "model", tmp_path / "loans.csv", "--explain").stdout
    assert all(text in trained for text in ("[red]pay", "[/m]", ">=40", "What fairness cost"))
    assert all(text in scored for text in ("[b]y\\x1b", "[red]pay", ">=40"))
    assert "\x1b" not in trained + scored


def test_bad_input_is_named_and_writes_nothing(folder, tmp_path, predict):
    training = ["train", folder / "loans.csv", *ROLES, "-o", tmp_path / "model"]
    with pytest.raises(InputError, match="excluded column 'zip'"):
        run(*training, "--exclude", "zip")
    with pytest.raises(InputError, match="constraint='parity'"):
        run(*training, "--constraint", "parity")
    assert "NAME=VALUE" in run(*training, "--param", "fast", status=2).stderr
    assert "other files" in run(*training, "--onnx", folder / "loans.csv", status=2).stderr
    assert "not exist" in run(*training, "--onnx", tmp_path / "a" / "b", status=2).stderr

    NEW.drop(columns=["age", "income"]).to_csv(folder / "lacking.csv", index=False)
    with pytest.raises(InputError, match="lacks the model's input 'age', 'income'"):
        predict("lacking.csv", "-o", tmp_path / "out.csv")
    with pytest.raises(InputError, match="is not a saved model"):
        run("predict", folder / "new.csv", folder / "new.csv")
    assert ".parquet" in predict("new.csv", "-o", tmp_path / "out.xlsx", status=2).stderr
    assert list(tmp_path.iterdir()) == []
