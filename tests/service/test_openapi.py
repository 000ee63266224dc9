"""Schemathesis, against the OpenAPI document of a real server that holds data."""

import subprocess
import sys
from pathlib import Path

from fagtb.datasets import make_lending
from tests.support.models import lending_records, register

KEY = "an-operators-own-long-secret"
CONFIG = """
[dictionaries.models]
values = ["served", "declared"]

[parameters]
"path.name" = {{ dictionary = "models", probability = 0.9 }}
"query.model" = {{ dictionary = "models", probability = 0.9 }}
"path.dataset_id" = "{dataset}"
"""


def test_no_request_gets_a_server_error(site, tmp_path):
    server = site.serve(admin_key=KEY)
    api = server.client
    api.headers["Authorization"] = f"Bearer {KEY}"
    register(site.platform(), name="served")
    api.post("/models/served/predict", json={"records": lending_records(50)}).raise_for_status()
    declared = {"positive_label": 1, "negative_labels": [0], "sensitive": ["sex"]}
    api.put("/models/declared", json=declared).raise_for_status()
    dataset = api.post("/datasets", content=make_lending(200).to_csv(index=False)).json()["id"]
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(dataset=dataset))

    def fuzz(*selection):
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        command += ["--checks=not_a_server_error", "--phases=examples,fuzzing", "--seed=0"]
        command += ["--max-examples=8", "--suppress-health-check=all", "--no-shrink"]
        command += [f"--header=Authorization: Bearer {KEY}", *selection]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr

    # Deletions go last, so that the other routes have something to work on.
    fuzz("--exclude-method=DELETE")
    fuzz("--include-method=DELETE")
