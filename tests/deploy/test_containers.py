"""The containers' own commands and environment, run as plain processes."""

import json
import os
import re
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml

from fagtb.datasets import make_lending
from tests.support.compose import ROOT, compose_config, compose_services
from tests.support.log import send
from tests.support.models import lending_records
from tests.support.processes import free_port, wait_for

SECRETS = {"FAGTB_ADMIN_KEY": "k" * 24, "POSTGRES_PASSWORD": "p@ss:w/ord #1"}


def image():
    """The final stage's instructions, as (keyword, rest) pairs."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "").rpartition("FROM ")[2]
    return re.findall(r"^([A-Z]+) (.*)$", text, re.MULTILINE)


def test_compose_has_no_secret_of_its_own():
    for name in SECRETS:
        done = compose_config(**{other: SECRETS[other] for other in SECRETS.keys() - {name}})
        assert done.returncode != 0
        assert name in done.stderr
    s3 = compose_services(**SECRETS)["s3"]
    refused = subprocess.run([*s3["entrypoint"], "version"], env={}, capture_output=True, text=True)
    assert refused.returncode != 0
    assert "AWS_ACCESS_KEY_ID" in refused.stderr


def test_the_image_is_made_from_files_that_exist_and_are_not_ignored():
    allowed = re.findall(r"^!(.*)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copies = re.findall(
        r"^COPY (?!--from)(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE
    )
    assert sorted(" ".join(copies).split()) == sorted(allowed)
    assert [name for name in allowed if not (ROOT / name).exists()] == []


@pytest.fixture
def database(postgres):
    """A database whose owner needs the password, as in the container."""
    url, user = postgres.new_database(), f"user_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE USER {user} PASSWORD '{SECRETS['POSTGRES_PASSWORD']}'")
        connection.execute(f"ALTER DATABASE {url.rpartition('/')[2]} OWNER TO {user}")
        rules = Path(connection.execute("SHOW hba_file").fetchone()[0])
        rules.write_text(f"host all {user} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        connection.execute("SELECT pg_reload_conf()")
    return url.replace("fagtb@", f"{user}@")


def test_the_api_and_a_worker_train_serve_and_feed_the_example_rules(database, tmp_path):
    services, instructions, port = compose_services(**SECRETS), dict(image()), free_port()
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == SECRETS["POSTGRES_PASSWORD"]
    built_in = dict(p.split("=") for word, rest in image() if word == "ENV" for p in rest.split())
    # What a container's own network and volume would provide.
    local = {
        "postgresql://fagtb@postgres:5432/fagtb": database,
        "0.0.0.0": "127.0.0.1",
        str(services["api"]["ports"][0]["target"]): str(port),
        services["worker"]["volumes"][0]["target"]: str(tmp_path),
        "/opt/fagtb/bin:$PATH": f"{Path(sys.executable).parent}:{os.defpath}",
    }

    def variables(name):
        given = built_in | services[name]["environment"]
        return {key: local.get(value, value) for key, value in given.items() if value is not None}

    def is_healthy():
        check = json.loads(instructions["HEALTHCHECK"].partition("CMD ")[2])
        return subprocess.run(check, env=variables("api"), capture_output=True).returncode == 0

    def running():
        assert [each.poll() for each in processes] == [None, None], (tmp_path / "log").read_text()
        return True

    assert not is_healthy()
    with ExitStack() as stack:
        log, processes = stack.enter_context((tmp_path / "log").open("wb")), []
        for name in ("api", "worker"):
            command = json.loads(instructions["ENTRYPOINT"]) + services[name]["command"]
            process = subprocess.Popen(command, env=variables(name), stdout=log, stderr=log)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        api = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        wait_for(lambda: running() and is_healthy(), what="the health check")
        assert api.get("/models").status_code == 401
        api.headers["Authorization"] = f"Bearer {SECRETS['FAGTB_ADMIN_KEY']}"

        dataset = api.post("/datasets", content=make_lending(500, 0).to_csv(index=False)).json()
        job = {"dataset": dataset["id"], "model": "loans", "label": "approved"}
        job |= {"positive_label": "yes", "sensitive": ["sex"], "deploy": True}
        job = api.post("/jobs", json=job | {"algorithm": "demographic_parity_linear"}).json()
        wait_for(lambda: running() and api.get(f"/jobs/{job['id']}").json()["finished_at"])
        send(api, "loans", "predict", lending_records(20))
        api.post("/monitors", json={"model": "loans"}).raise_for_status()

        metrics = api.get("/metrics").text
        for group in yaml.safe_load((ROOT / "deploy/rules.yml").read_text())["groups"]:
            for name in re.findall(r"fagtb_\w+", " ".join(rule["expr"] for rule in group["rules"])):
                assert re.search(rf"^(# TYPE )?{name}\b", metrics, re.MULTILINE), name
        for process in processes:
            process.terminate()
        assert [process.wait(120) for process in processes] == [0, 0]
