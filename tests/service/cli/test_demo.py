"""`fagtb demo`, then the manual's walk-through against it, both from another folder."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import Server, run_fagtb, wait_for

PAGE = Path(__file__).parents[3] / "docs/http.md"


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
    def p_rule(model):
        return demo.client.get("/fairness", params={"model": model}).json()["metrics"]["p_rule"]

    assert "synthetic" in demo.log
    assert (p_rule("demo-plain")["verdict"], p_rule("demo-fair")["verdict"]) == ("breach", "within")
    assert all(f"{p_rule(model)['value']:.3f}" in demo.log for model in ("demo-plain", "demo-fair"))
    alerts = demo.client.get("/alerts", params={"model": "demo-month"}).json()["items"]
    assert [alert["state"] for alert in alerts] == ["firing"]
    assert "in use" in run_fagtb("demo", port=demo.settings["port"]).stderr

    [script] = re.findall(r"```bash\n(API=.*?)```", PAGE.read_text(), re.DOTALL)
    script = script.replace("http://127.0.0.1:8000", demo.url)
    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], capture_output=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout.splitlines()[-1])["value"] == p_rule("loans")["value"] > 0.8
    assert demo.terminate() == 0
