"""What each entry point may load. The API's memory and a quick --help depend on it."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from fagtb.datasets import make_lending
from tests.support.models import register

ROOT = Path(__file__).parent.parent


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "service", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded.isdisjoint({"numpy", "pandas", "pyarrow", "fastapi", "sqlalchemy", "torch"})


def test_the_api_starts_without_the_table_libraries():
    code = "import sys, service.app; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"fastapi", "pandas", "pyarrow"} & set(run.stdout.split()) == {"fastapi"}


def test_the_client_loads_no_training_library_and_no_service():
    code = "import sys; from fagtb import Client; Client().close(); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    loaded = set(run.stdout.split())
    assert "httpx" in loaded
    assert loaded.isdisjoint({"torch", "lightgbm", "sklearn", "onnxruntime", "service", "fastapi"})


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory map")
def test_the_api_process_loads_no_training_library(server, platform):
    api, name = server.client, register(platform)
    table = make_lending(300).to_csv(index=False)
    dataset = api.post("/datasets", content=table).json()["id"]
    job = {
        "dataset": dataset,
        "model": f"{name}-next",
        "label": "approved",
        "positive_label": "yes",
    }
    queued = api.post("/jobs", json=job | {"sensitive": ["sex"], "params": {"n_estimators": 5}})
    api.post(f"/jobs/{queued.json()['id']}/cancel")
    api.post(f"/models/{name}/predict?explain=true", content=table).raise_for_status()
    api.get("/fairness", params={"model": name, "audit": True}).raise_for_status()

    mapped = " ".join(region.path for region in psutil.Process(server.process.pid).memory_maps())
    assert "onnxruntime" in mapped
    assert [name for name in ("torch", "lightgbm", "sklearn") if f"/{name}/" in mapped] == []


def test_the_library_never_imports_the_service():
    sources = {path: path.read_text() for path in (ROOT / "fagtb").rglob("*.py")}
    assert [
        p for p, text in sources.items() if "from service" in text or "import service" in text
    ] == []


@pytest.mark.parametrize(("given", "expected"), [(None, "1"), ("0", "0")])
def test_onnxruntime_telemetry_is_off_unless_the_user_chose(monkeypatch, given, expected):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    if given:
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", given)
    code = "import os, sys, fagtb; print(os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    value, *loaded = run.stdout.split()
    assert value == expected
    assert "onnxruntime" not in loaded
