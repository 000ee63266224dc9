"""However a row is spelt, and whichever way it comes in, it gets one score and one decision."""

import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from typer.testing import CliRunner

import fagtb
from fagtb import FAGTBClassifier, FagtbWarning, InputError
from fagtb.model.archive import write_model
from fagtb.tables.reader import open_table
from fagtb.training.pipeline import train_model
from fagtb.training.spec import TrainingSpec
from service.cli import app
from tests.support.jobs import submit, succeeded, upload
from tests.support.log import declare, send
from tests.support.models import register

pytestmark = pytest.mark.filterwarnings("ignore:.*training never saw")

FORMAT_1 = Path(__file__).parent / "compatibility" / "format-1"
ROLES = {"label": "approved", "positive_label": "yes", "sensitive": ["sex"]}
PARAMS = {"constraint": None, "n_estimators": 30, "num_leaves": 8, "n_jobs": 1}
INPUTS = ["income", "city", "owner", "branch", "cards"]


def make_table(rows, seed):
    random = np.random.default_rng(seed)
    city, branch = random.integers(3, size=(2, rows))
    owner, cards = random.random((2, rows)) < 0.5
    income = random.normal(5000, 1500, rows).round(1)
    odds = (income - 5000) / 1000 + city - branch + 2 * owner - 2 * cards
    return pd.DataFrame(
        {
            "income": income,
            "city": np.array(["Zürich", "New York", "None"])[city],
            "owner": owner,
            "branch": np.array([7, 20, 1000])[branch],
            "cards": cards.astype(int),
            "sex": random.choice(["f", "m"], rows),
            "approved": np.where(random.random(rows) < expit(odds), "yes", "no"),
        }
    )


def untidy_rows(seed):
    """The same rows twice: as training spelt them, and as callers might."""
    random, tidy = np.random.default_rng(seed), make_table(60, seed)[INPUTS].to_dict("records")
    spellings = {
        "income": lambda x: [x, str(x), f" {x} ", f"{x:,}", f"${x}"],
        "city": lambda x: [x, x.upper(), f" {x.lower()}  ", x.replace("ü", "u\u0308")],
        "owner": lambda x: [x, int(x), float(x), str(int(x)), str(x), str(x).upper()],
        "branch": lambda x: [x, float(x), str(x), f" {x}.0"],
        "cards": lambda x: [x, bool(x), str(x), "TRUE" if x else "false"],
    }
    absences = {name: [None, "", " ", "NA"] for name in INPUTS}
    absences |= {"city": [None, "", "Bern"], "branch": [None, "", 99, "NA"]}
    untidy = []
    for row in tidy:
        options = {name: spellings[name](value) for name, value in row.items()}
        for name in INPUTS:
            if random.random() < 0.12:
                row[name], options[name] = None, absences[name]
        untidy.append({name: some[random.integers(len(some))] for name, some in options.items()})
    return pd.DataFrame(tidy), untidy


def command_line(model, file, *flags):
    arguments = ["predict", str(model), str(file), "--format", "csv", *flags]
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return read_csv(done.stdout)


def read_csv(text):
    return pd.read_csv(io.StringIO(text))


def as_csv(records):
    return pd.DataFrame(records, dtype=object).to_csv(index=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-score")
    make_table(3000, 0).to_csv(folder / "training.csv", index=False)
    table = open_table(folder / "training.csv")
    table.write_parquet(folder / "training.parquet")
    spec = TrainingSpec(**ROLES, categorical=["branch", "cards"], params=PARAMS)
    model = train_model(folder / "training.parquet", spec, read_as=table.read_as)
    write_model(folder / "job.fagtb", model)
    return model, folder / "job.fagtb"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    table, path = make_table(3000, 0), tmp_path_factory.mktemp("fitted") / "python.fagtb"
    estimator = FAGTBClassifier(**PARAMS, categorical_features=["branch", "cards"], random_state=0)
    estimator.fit(table[INPUTS], table["approved"]).save(path)
    return estimator, path


def offline_answers(estimator, path, untidy, folder):
    (folder / "rows.csv").write_text(as_csv(untidy))
    (folder / "rows.json").write_text(json.dumps(untidy))
    loaded, frame = fagtb.load_model(path), pd.DataFrame(untidy)
    return {
        "estimator": {
            "score": estimator.predict_proba(frame)[:, 1],
            "decision": estimator.predict(frame),
        },
        "load_model": {"score": loaded.score(untidy), "decision": loaded.predict(frame)},
        "command line, CSV": command_line(path, folder / "rows.csv"),
        "command line, JSON": command_line(path, folder / "rows.json"),
    }


def assert_one_answer(answers, estimator, tidy):
    scores, decisions = estimator.predict_proba(tidy)[:, 1], estimator.predict(tidy).tolist()
    assert set(decisions) == {"yes", "no"}
    for way, answer in answers.items():
        assert_allclose(answer["score"], scores, atol=1e-12, err_msg=way)
        assert list(answer["decision"]) == decisions, way


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_job_s_model_gives_one_answer_by_every_way_in(trained, seed, api, platform, tmp_path):
    (model, path), (tidy, untidy) = trained, untidy_rows(seed)
    estimator, name = FAGTBClassifier.load(path), register(platform, model)
    answers = offline_answers(estimator, path, untidy, tmp_path)

    def predict(**body):
        return api.post(f"/models/{name}/predict", **body).raise_for_status().json()["predictions"]

    answers["JSON"] = pd.DataFrame(predict(json={"records": untidy}))
    answers["one by one"] = pd.DataFrame(predict(json={"records": [row]})[0] for row in untidy)
    answers["a file"] = pd.DataFrame(predict(content=as_csv(untidy)))
    tensors = [
        {
            "name": each,
            "datatype": "BYTES",
            "shape": [len(untidy)],
            "data": [r[each] for r in untidy],
        }
        for each in INPUTS
    ]
    inferred = api.post(f"/v2/models/{name}/infer", json={"inputs": tensors}).raise_for_status()
    answers["v2"] = {output["name"]: output["data"] for output in inferred.json()["outputs"]}
    job = {"model": name, "dataset": upload(api, as_csv(untidy).encode())}
    result = succeeded(api, submit(api, job, "/jobs/scoring"))["result"]
    answers["a scoring job"] = read_csv(api.get(result["url"]).text)
    assert_one_answer(answers, estimator, tidy)


@pytest.mark.parametrize("seed", range(4, 10))
@pytest.mark.slow
def test_a_model_fitted_in_python_gives_one_answer(fitted, seed, tmp_path):
    tidy, untidy = untidy_rows(seed)
    assert_one_answer(offline_answers(*fitted, untidy, tmp_path), fitted[0], tidy)


@pytest.mark.parametrize("source", ["trained", "fitted"])
def test_explanations_are_the_command_line_s(source, request, tmp_path):
    path = request.getfixturevalue(source)[1]
    rows = make_table(40, 1)[INPUTS].set_axis(range(140, 100, -1))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    expected = command_line(path, tmp_path / "rows.csv", "--explain").drop(columns=INPUTS)
    models = [fagtb.load_model(path), FAGTBClassifier.load(path)]
    for model in models + [request.getfixturevalue("fitted")[0]] * (source == "fitted"):
        explained = model.explain(rows)
        assert explained.index.equals(rows.index)
        pd.testing.assert_frame_equal(read_csv(explained.to_csv(index=False)), expected)
    assert (expected["reason_1"].notna() == (expected["decision"] == "no")).all()
    log_odds = expected["base_value"] + expected.filter(like="contribution:").sum(axis=1)
    assert_allclose(expit(log_odds), expected["score"])


def test_only_an_evaluated_model_has_a_card(trained, fitted):
    assert fagtb.load_model(trained[1]).card == trained[0].card
    assert fagtb.load_model(fitted[1]).card is None


def test_a_linear_model_loads_but_not_as_trees(trained, tmp_path):
    spec = TrainingSpec(**ROLES, algorithm="demographic_parity_linear")
    model = train_model(trained[1].with_name("training.parquet"), spec, plain_baseline=False)
    write_model(tmp_path / "linear.fagtb", model)
    rows = make_table(500, 1)
    assert (fagtb.load_model(tmp_path / "linear.fagtb").predict(rows) == rows.approved).mean() > 0.7
    with pytest.raises(InputError, match="linear model, not trees"):
        FAGTBClassifier.load(tmp_path / "linear.fagtb")


def test_a_date_is_its_seconds_in_a_frame_and_in_a_file(tmp_path):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=200)})
    estimator = FAGTBClassifier(**PARAMS).fit(days, days["day"] > "2024-04-01")
    estimator.save(tmp_path / "model")
    days.to_csv(tmp_path / "days.csv", index=False)
    scores = command_line(tmp_path / "model", tmp_path / "days.csv")["score"]
    assert_allclose(scores, estimator.predict_proba(days)[:, 1])


@pytest.mark.parametrize("name", ["classifier.fagtb", "model.fagtb"])
def test_both_first_formats_load_by_every_way_in(name):
    path, rows = FORMAT_1 / name, pd.read_csv(FORMAT_1 / "rows.csv")
    recorded = json.loads((FORMAT_1 / "answers.json").read_text())
    expected = {
        "classifier.fagtb": [row[1] for row in recorded["classifier"]["scores"]],
        "model.fagtb": [row["score"] for row in recorded["model file"]["predictions"]],
    }[name]
    assert_allclose(fagtb.load_model(path).score(rows), expected)
    assert_allclose(FAGTBClassifier.load(path).predict_proba(rows)[:, 1], expected)
    assert_allclose(command_line(path, FORMAT_1 / "rows.csv", "--explain")["score"], expected)


def test_an_estimator_that_the_first_release_pickled_still_works(fitted):
    estimator, rows = pickle.loads(pickle.dumps(fitted[0])), make_table(20, 1)
    for later in ("_read_as", "_card", "_explainer"):
        delattr(estimator, later)
    former = pickle.dumps(estimator, protocol=2)
    former = former.replace(b"fagtb.model.ensemble", b"fagtb.boosting.ensemble")
    former = former.replace(b"fagtb.model.features", b"fagtb.tables.encoding")
    assert_allclose(
        pickle.loads(former).explain(rows)["score"], fitted[0].predict_proba(rows)[:, 1]
    )


@pytest.mark.slow
def test_loading_and_scoring_need_no_training_library(fitted):
    script = (
        "import sys; sys.modules.update(torch=None, lightgbm=None, sklearn=None); import fagtb;"
        "rows = [{'income': 1, 'city': 'None', 'owner': 1, 'branch': 7, 'cards': 0}];"
        "print(fagtb.load_model(sys.argv[1]).explain(rows).shape)"
    )
    shown = subprocess.check_output([sys.executable, "-c", script, fitted[1]], text=True)
    assert shown.strip() == "(1, 16)"


def test_a_number_far_outside_its_range_is_scored_and_warned_of_by_every_way_in(
    trained, api, platform, tmp_path
):
    path, name = trained[1], register(platform, trained[0])
    record = {"income": 500_000, "city": "None", "owner": True, "branch": 7, "cards": 0}
    warning = "'income' has values far outside its range in training"
    with pytest.warns(FagtbWarning, match=warning):
        score = fagtb.load_model(path).score([record])[0]
    for body in ({"json": {"records": [record]}}, {"content": as_csv([record])}):
        reply = api.post(f"/models/{name}/predict", **body).json()
        assert reply["predictions"][0]["score"] == score
        assert warning in str(reply["warnings"])
    tensors = [
        {"name": each, "datatype": "BYTES", "shape": [1], "data": [str(value)]}
        for each, value in record.items()
    ]
    assert warning in api.post(f"/v2/models/{name}/infer", json={"inputs": tensors}).text
    job = {"model": name, "dataset": upload(api, as_csv([record]).encode())}
    assert warning in str(succeeded(api, submit(api, job, "/jobs/scoring")))
    (tmp_path / "row.csv").write_text(as_csv([record]))
    printed = CliRunner().invoke(app, ["predict", str(path), str(tmp_path / "row.csv")]).stderr
    assert warning in " ".join(printed.split())


def test_true_and_1_are_one_label_and_one_group_by_every_way_in(api):
    name = declare(api, positive_label=True, negative_labels=[False], sensitive=["veteran"])
    spellings = [(True, False), (1, 0), ("1", "0"), ("TRUE", "false"), (1.0, 0.0)]
    records = [
        {"decision": value, "outcome": value, "veteran": value}
        for pair in spellings
        for value in pair
    ]
    send(api, name, "log", records)
    send(api, name, "log", as_csv(records))
    groups = api.get("/fairness", params={"model": name}).json()["groups"]
    assert sorted((g["rows"], g["selected"], g["accuracy"]["value"]) for g in groups) == [
        (10, 0, 1),
        (10, 10, 1),
    ]
