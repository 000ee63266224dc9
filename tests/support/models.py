"""Small trained models, registered without a worker so that serving tests start quickly."""

import json
import tempfile
import uuid
from functools import cache
from pathlib import Path

import numpy as np

from fagtb.datasets import make_lending, make_pricing
from fagtb.training.spec import TrainingSpec
from service.jobs.training import register_fit
from service.registry.deployments import deploy
from service.registry.schemas import Deployment
from service.registry.versions import store_model

SEX = {"name": "gender", "probabilities": {"female": "p_female", "male": "p_male"}}
# A regression of `make_pricing`, as a job's fields.
PRICING = {
    "algorithm": "fagtb_regressor",
    "label": "premium",
    "sensitive": ["sex"],
    "exclude": ["exposure", "claims", "claim_cost"],
    "lower_is_better": True,
}


def with_probabilities(table, seed=0, separation=2.0):
    """With the calibrated probabilities of `SEX`, from a signal that bears on nothing else."""
    female = (table["sex"] == "female").to_numpy()
    signal = np.random.default_rng(seed).normal(separation * female)
    odds = female.mean() / (1 - female.mean()) * np.exp(separation * (signal - separation / 2))
    return table.assign(p_female=(odds / (1 + odds)).round(4), p_male=(1 / (1 + odds)).round(4))


def train_on(table, fields, test=None, **options):
    """The model of a job's `fields` on DataFrames, with no service."""
    from fagtb.training.pipeline import train_model

    with tempfile.TemporaryDirectory() as folder:
        path, test_path = Path(folder, "table"), None if test is None else Path(folder, "test")
        table.to_parquet(path)
        if test_path:
            test.to_parquet(test_path)
        return train_model(path, TrainingSpec(**fields), test_path=test_path, **options)


@cache
def pricing_model(trees=20):
    """An unconstrained regression of `premium`, with groups by `sex`."""
    params = {"constraint": None, "n_estimators": trees, "learning_rate": 0.2, "n_jobs": 1}
    return train_on(make_pricing(2000, random_state=0), PRICING | {"params": params})


def unique_name():
    return f"m-{uuid.uuid4().hex[:10]}"


def lending_records(rows, seed=1, **options):
    """Records for /predict, with `sex` but without the label."""
    table = make_lending(rows, random_state=seed, **options).drop(columns="approved")
    return json.loads(table.to_json(orient="records"))


@cache
def lending_model(trees=20, exclude=()):
    """An unconstrained model: label `approved` (yes/no), groups by `sex`, segments by `region`."""
    fields = {
        "label": "approved",
        "positive_label": "yes",
        "sensitive": ["sex"],
        "segments": ["region"],
        "exclude": list(exclude),
        "params": {"constraint": None, "n_estimators": trees, "early_stopping": False, "n_jobs": 1},
    }
    return train_on(make_lending(2000, random_state=0), fields, plain_baseline=False)


def register(platform, *trained, name=None):
    """Register the versions under one name, make the first live, and return the name."""
    name = name or unique_name()
    for version in trained or [lending_model()]:
        stored = store_model(platform, uuid.uuid4().hex, version)
        with platform.database.write() as connection:
            model, number = register_fit(
                connection, name, stored, job_id="test", dataset_id="test", data_hash="test"
            )
            if number == 1:
                deploy(connection, model, Deployment(live=1), "test")
    return name
