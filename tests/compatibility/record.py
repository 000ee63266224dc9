"""Record what later releases must keep: `python -m tests.compatibility.record`.

Run it before a release that adds to the surface: each run adds a folder of snapshots. A format's
stored data is made only while its folder is absent, since data that a release has written must
never be made again.
"""

import json
import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.linear_model import LogisticRegression

from fagtb import Client, FAGTBClassifier
from fagtb.datasets import make_lending
from service.backup.archive import FORMAT
from tests.compatibility.stored import ask_classifier, ask_downloads, ask_model_file, ask_service
from tests.compatibility.surface import (
    command_facts,
    openapi_document,
    python_facts,
    snapshot_folders,
)
from tests.support.foreign import fit_lightgbm, fit_pipeline
from tests.support.log import erase, send
from tests.support.processes import Process, Server, run_fagtb, wait_for

HERE = Path(__file__).parent
PARAMS = {"n_estimators": 8, "num_leaves": 4, "random_state": 0, "n_jobs": 1}


def record_snapshots():
    folder = HERE / "snapshots" / str(len(snapshot_folders()) + 1)
    folder.mkdir()
    _write_json(folder / "openapi.json", openapi_document())
    for name, facts in (("python", python_facts()), ("commands", command_facts())):
        (folder / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))


def record_stored_data(folder, scratch):
    table = make_lending(400, random_state=0)
    table.loc[1, ["age", "region"]] = None
    table.to_csv(scratch / "train.csv", index=False)
    table.head(4).drop(columns="approved").to_csv(folder / "rows.csv", index=False)
    inputs = table.drop(columns=["approved", "sex"])
    classifier = FAGTBClassifier(pos_label="yes", **PARAMS)
    classifier.fit(inputs, table["approved"], sensitive_features=table["sex"])
    classifier.save(folder / "classifier.fagtb")
    flags = ["--label=approved", "--positive-label=yes", "--sensitive=sex"]
    flags += [f"--param={name}={value}" for name, value in PARAMS.items()]
    _fagtb("train", scratch / "train.csv", *flags, "--output", folder / "model.fagtb")

    data = scratch / "data"
    key = json.loads(_fagtb("keys", "create", "--format=json", data_dir=data))["key"]
    with ExitStack() as stack:
        server = Server(scratch / "api.log", {"data_dir": data})
        worker = Process(["worker"], scratch / "worker.log", {"data_dir": data})
        for process in (server, worker):
            stack.callback(process.kill)
            process.start()
        server.client.headers["Authorization"] = f"Bearer {key}"
        with Client(server.url, key) as client:
            _fill_other_kinds(client, folder)
        _fill(server.client, table.head(60), (scratch / "train.csv").read_bytes())
        worker.terminate()
        _fagtb("backup", folder / "backup.zip", data_dir=data)
        service = ask_service(server.client, folder)
    with closing(sqlite3.connect(data / "fagtb.sqlite")) as database:
        database.execute("VACUUM")
    shutil.make_archive(folder / "data-folder", "zip", data)
    answers = {"classifier": ask_classifier(folder), "model file": ask_model_file(folder)}
    answers["downloads"] = ask_downloads(folder)
    _write_json(folder / "answers.json", {"key": key, "service": service, **answers})


def _fill(api, rows, training_file):
    dataset = api.post("/datasets", content=training_file).json()["id"]
    job = {"dataset": dataset, "model": "loans", "label": "approved", "positive_label": "yes"}
    job |= {"sensitive": ["sex"], "segments": ["region"], "params": PARAMS, "deploy": True}
    job = api.post("/jobs", json=job).raise_for_status().json()["id"]
    wait_for(lambda: api.get(f"/jobs/{job}").json()["finished_at"])
    rows = rows.rename(columns={"approved": "outcome"}).assign(
        prediction_id=[f"p{at}" for at in rows.index]
    )
    records = json.loads(rows.to_json(orient="records"))
    send(api, "loans", "predict", records)
    send(api, "loans", "outcomes", records[::2])

    definition = {"positive_label": 1, "negative_labels": [0], "sensitive": ["sex"]}
    api.put("/models/hiring", json=definition).raise_for_status()
    unfair = [{"decision": int(at % 2 or at % 10 == 0), "sex": "FM"[at % 2]} for at in range(300)]
    send(api, "hiring", "log", [*unfair, {"prediction_id": "erased", "decision": 1}])
    erase(api, "hiring", ["erased"])
    for monitor in ({"model": "hiring"}, {"model": "loans", "metric": "fnr_difference"}):
        api.post("/monitors", json=monitor).raise_for_status()
    wait_for(lambda: all(monitor["caught_up"] for monitor in api.get("/monitors").json()["items"]))


def _fill_other_kinds(client, folder):
    """Imported models, a regression, groups known as probabilities, and a dataset from the log."""
    table = make_lending(600, random_state=1)
    chance = (table["sex"] == "female") * 0.8 + table.index % 3 / 10
    table = table.assign(p_female=chance, p_male=1 - chance)
    known = client.upload(table.drop(columns=["p_female", "p_male"]))
    roles = {"label": "approved", "positive_label": "yes", "sensitive": ["sex"]}
    client.push("incumbent", fit_pipeline(LogisticRegression()), known, **roles)
    client.push("incumbent", fit_lightgbm(), known, **roles)
    client.deploy("incumbent", live=1, shadow=2, note="Trees may do better")
    prices = {"algorithm": "fagtb_regressor", "label": "loan_amount", "sensitive": ["sex"]}
    client.train("prices", known, params=PARAMS, exclude=["approved"], deploy=True, **prices)
    sex = {"name": "sex", "probabilities": {"female": "p_female", "male": "p_male"}}
    roles["sensitive"] = [sex | {"area": "region"}]
    client.train("overdrafts", table.drop(columns="sex"), params=PARAMS, deploy=True, **roles)

    labels = {"incumbent": "approved", "prices": "loan_amount", "overdrafts": "approved"}
    for model, label in labels.items():
        answers = client.predict(model, table.head(200).drop(columns=label))
        client.outcomes(model, answers[["prediction_id"]].assign(outcome=table[label]))
        client.add_monitor(model)
        client.pull(model, 1, path=folder / f"{model}-1.fagtb")
    client.dataset_from_log("incumbent")


def _fagtb(*arguments, **settings):
    done = run_fagtb(*arguments, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _write_json(path, document):
    path.write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    record_snapshots()
    if not (target := HERE / f"format-{FORMAT}").exists():
        with TemporaryDirectory() as scratch:
            (made := Path(scratch, "made")).mkdir()
            record_stored_data(made, Path(scratch))
            shutil.move(made, target)
