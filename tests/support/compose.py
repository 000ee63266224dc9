"""docker-compose.yml as Docker Compose resolves it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def compose_config(**variables):
    """The finished `docker-compose config`, with every profile and only these variables."""
    program = shutil.which("docker-compose")
    if program is None:
        pytest.skip("docker-compose is absent: put it on PATH")
    command = [program, "--env-file", os.devnull, "--profile", "*", "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def compose_services(**variables):
    done = compose_config(**variables)
    assert done.returncode == 0, done.stderr
    # Compose prints a literal dollar sign escaped.
    return json.loads(done.stdout.replace("$$", "$"))["services"]
