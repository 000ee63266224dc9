"""`fagtb demo`, then the manual's walk-through against it, both from another folder."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import Server, run_fagtb, wait_for

PAGE = Path(__file__).parents[3] / "docs/http.md"
SHIFTED = ("credit_score", "debt_ratio")


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = Server(tmp_path / "demo.log", {"training_threads": 1}, command="demo")
    try:
        demo.start()
        wait_for(lambda: "Ctrl+C" in demo.log or demo.process.poll() is not None, 300, "the demo")
        yield demo
    finally:
        demo.kill()


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
@pytest.mark.slow
def test_the_demo_and_the_walk_through(demo):
    def get(route, **query):
        return demo.client.get(route, params=query).raise_for_status().json()

    def p_rule(model, **query):
        return get("/fairness", model=model, **query)["metrics"]["p_rule"]

    assert "synthetic" in demo.log
    assert p_rule("demo-plain")["verdict"] == "breach"
    assert f"{p_rule('demo-plain')['value']:.3f}" in demo.log

    # The fair model's story: a shift, an alert that names it, retraining, a shadow, a promotion.
    [alert] = get("/alerts", model="demo-fair")["items"]
    assert p_rule("demo-fair", until=alert["began_at"])["verdict"] == "within"
    assert p_rule("demo-fair", since=alert["began_at"], version=1)["verdict"] == "breach"
    assert alert["causes"][0]["input"] in SHIFTED
    assert alert["causes"][0]["input"] in demo.log
    assert get("/models/demo-fair/versions/2")["settings"]["params"]["min_ratio"] == 0.9
    history = get("/models/demo-fair/deployment")["history"]
    assert [(each["live"], each["shadow"]) for each in history] == [(2, None), (1, 2), (1, None)]
    assert p_rule("demo-fair", role="shadow", version=2)["verdict"] == "within"
    assert (alert["state"], alert["ending"]) == ("resolved", "recovered")

    [unfixed] = get("/alerts", model="demo-month")["items"]
    assert unfixed["state"] == "firing"
    assert unfixed["causes"][0]["input"] in SHIFTED
    assert re.fullmatch(r"For female, .*% in this window\.", unfixed["causes"][0]["summary"])
    assert "in use" in run_fagtb("demo", port=demo.settings["port"]).stderr

    [script] = re.findall(r"```bash\n(API=.*?)```", PAGE.read_text(), re.DOTALL)
    script = script.replace("http://127.0.0.1:8000", demo.url)
    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], capture_output=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout.splitlines()[-1])["value"] == p_rule("loans")["value"] > 0.8
    assert demo.terminate() == 0
