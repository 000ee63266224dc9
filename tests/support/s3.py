"""A real S3 server of the tests' own: SeaweedFS on loopback, as docker-compose.yml runs it."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
import s3fs
import yaml

from tests.support.compose import ROOT
from tests.support.processes import free_port, wait_for


def point_at(port):
    """The variables that keep an S3 client to a server on loopback."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test-id",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def s3_server(folder):
    """Points this process, and those that it starts, at a new server with the bucket `fagtb`."""
    if shutil.which("weed") is None:
        pytest.skip("SeaweedFS is absent: put weed on PATH")
    ports = set()
    while len(ports) < 8:
        ports.add(free_port())
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    flags = dict(zip(names, ports, strict=True))
    variables = point_at(flags["s3.port"])
    flags |= {"dir": folder, "s3.ip.bind": "127.0.0.1", "volume.minFreeSpace": "10MiB"}
    flags |= {"master.volumeSizeLimitMB": 64, "volume.max": 16}
    flags |= {f"{part}.localSocket": f"{part}.sock" for part in ("s3", "filer")}
    service = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["s3"]
    own = [word for word in service["command"] if word[1:].partition("=")[0] not in flags]
    command = [word.replace("$$", "$") for word in service["entrypoint"]]
    command += [*own, *(f"-{name}={value}" for name, value in flags.items())]
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("wb") as log:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            wait_for(lambda: _takes_files(process, folder), what="SeaweedFS to start")
            yield
        finally:
            process.kill()
            process.wait()


def _takes_files(process, folder):
    assert process.poll() is None, (folder / "log").read_text()
    if "Start Seaweed S3 API Server" not in (folder / "log").read_text():
        return False
    try:
        # SeaweedFS makes a bucket when it is first written to.
        s3fs.S3FileSystem(skip_instance_cache=True).pipe_file("fagtb/ready", b"")
    except Exception:
        return False
    return True
