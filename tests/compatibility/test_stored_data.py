"""Data that each earlier format wrote opens whole, and gives the answers that it gave then."""

import json
import shutil
from pathlib import Path

import pytest

from service.backup.archive import FORMAT
from service.backup.restoring import restore_backup
from service.monitors.runner import run_monitoring
from service.platform.settings import Settings
from tests.compatibility.stored import ask_classifier, ask_downloads, ask_model_file, ask_service
from tests.support.log import assert_counts_match_rows, send


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request):
    return Path(__file__).parent / f"format-{request.param}"


@pytest.fixture
def answers(folder):
    return json.loads((folder / "answers.json").read_text())


def assert_holds(found, recorded, path="the answer"):
    """Fields may have been added since."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert key in found, f"{path} lacks {key}"
            assert_holds(found[key], value, f"{path} > {key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), path
        for at, (item, value) in enumerate(zip(found, recorded, strict=True)):
            assert_holds(item, value, f"{path} > {at}")
    else:
        expected = pytest.approx(recorded, abs=1e-9) if isinstance(recorded, float) else recorded
        assert found == expected, path


def assert_service_goes_on(site, folder, answers):
    api, platform = site.serve().client, site.platform()
    assert api.get("/models").status_code == 401
    api.headers["Authorization"] = f"Bearer {answers['key']}"
    assert_holds(ask_service(api, folder), answers["service"])

    def counted():
        return sum(monitor["rows"] for monitor in api.get("/monitors").json()["items"])

    before = counted()
    send(api, "hiring", "log", [{"decision": 1, "sex": sex} for sex in "FM" * 150])
    send(api, "loans", "outcomes", [{"prediction_id": "p1", "outcome": "yes"}])
    run_monitoring(platform)
    assert counted() == before + 300
    for model in api.get("/models").json()["items"]:
        assert_counts_match_rows(platform, model["name"])


def test_a_data_folder(sqlite_site, folder, answers):
    shutil.unpack_archive(folder / "data-folder.zip", sqlite_site.settings["data_dir"])
    assert_service_goes_on(sqlite_site, folder, answers)


def test_a_backup(postgres_site, folder, answers):
    restore_backup(Settings(**postgres_site.settings), folder / "backup.zip")
    assert_service_goes_on(postgres_site, folder, answers)


def test_a_saved_classifier(folder, answers):
    assert_holds(ask_classifier(folder), answers["classifier"])


def test_a_model_file(folder, answers):
    assert_holds(ask_model_file(folder), answers["model file"])
    assert_holds(ask_downloads(folder), answers.get("downloads", {}))
