"""Small trained models, registered without a worker so that serving tests start quickly."""

import json
import tempfile
import uuid
from functools import cache
from pathlib import Path

from fagtb.datasets import make_lending
from fagtb.training.spec import TrainingSpec
from service.jobs.training import register_fit
from service.registry.deployments import deploy
from service.registry.schemas import Deployment
from service.registry.versions import store_model


def unique_name():
    return f"m-{uuid.uuid4().hex[:10]}"


def lending_records(rows, seed=1, **options):
    """Records for /predict, with `sex` but without the label."""
    table = make_lending(rows, random_state=seed, **options).drop(columns="approved")
    return json.loads(table.to_json(orient="records"))


@cache
def lending_model(trees=20, exclude=()):
    """An unconstrained model: label `approved` (yes/no), groups by `sex`, segments by `region`."""
    from fagtb.training.pipeline import train_model

    spec = TrainingSpec(
        label="approved",
        positive_label="yes",
        sensitive=["sex"],
        segments=["region"],
        exclude=list(exclude),
        params={"constraint": None, "n_estimators": trees, "early_stopping": False, "n_jobs": 1},
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "lending.parquet"
        make_lending(2000, random_state=0).to_parquet(path)
        return train_model(path, spec, plain_baseline=False)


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
