"""The questions that stored data is asked, when it is recorded and by every later release."""

import json

import pandas as pd
from typer.testing import CliRunner

from fagtb import FAGTBClassifier, load_model
from service.cli import app

# Sentences may be reworded; the figures beside them may not change.
_PROSE = {"summary", "goal_summary", "reason", "warnings"}


def ask_service(api, folder):
    records = json.loads(pd.read_csv(folder / "rows.csv").to_json(orient="records"))
    paths = ["/keys", "/events", "/datasets", "/jobs", "/models", "/monitors", "/alerts"]
    paths += ["/models/loans/versions/1", "/models/loans/deployment"]
    models = {model["name"]: model["kind"] for model in api.get("/models").json()["items"]}
    for model in models:
        paths += [f"/fairness?model={model}", f"/models/{model}/predictions?limit=4"]
    answers = {path: api.get(path) for path in paths}
    repeats = [record | {"prediction_id": f"p{at}"} for at, record in enumerate(records)]
    for model in (name for name, kind in models.items() if kind == "trained"):
        answers[f"the versions of {model}"] = api.get(f"/models/{model}/versions")
        trial = f"/models/{model}/predict?log=false"
        answers[f"a trial of {model}"] = api.post(trial, json={"records": repeats})
    answers["a repeat"] = api.post("/models/loans/predict?explain=true", json={"records": repeats})
    answers["a trial"] = api.post("/models/loans/predict?log=false", json={"records": repeats})
    retry = {"records": [{"prediction_id": "erased", "decision": 1}]}
    answers["an erased id"] = api.post("/models/hiring/log", json=retry)
    return _figures({name: answer.raise_for_status().json() for name, answer in answers.items()})


def ask_classifier(folder):
    model = FAGTBClassifier.load(folder / "classifier.fagtb")
    rows = pd.read_csv(folder / "rows.csv")[list(model.feature_names_in_)]
    return {
        "parameters": model.get_params(),
        "decisions": model.predict(rows).tolist(),
        "scores": model.predict_proba(rows).tolist(),
    }


def ask_model_file(folder):
    paths = [str(folder / "model.fagtb"), str(folder / "rows.csv")]
    done = CliRunner().invoke(app, ["predict", *paths, "--explain", "--format", "json"])
    assert done.exit_code == 0, done.output
    return _figures(json.loads(done.stdout))


def ask_downloads(folder):
    """The versions that were downloaded, of kinds that earlier formats did not have."""
    rows = pd.read_csv(folder / "rows.csv")
    return {path.name: load_model(path).score(rows).tolist() for path in folder.glob("*-1.fagtb")}


def _figures(value):
    if isinstance(value, dict):
        return {key: _figures(item) for key, item in value.items() if key not in _PROSE}
    return list(map(_figures, value)) if isinstance(value, list) else value
