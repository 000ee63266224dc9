"""Starts fagtb and its peers, each with 300 trees of 31 leaves trained on Adult."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import lightgbm

from benchmarks import protocol
from benchmarks.peers import peer_python
from benchmarks.serving.load import Target
from fagtb.training.pipeline import train_model
from fagtb.training.spec import TrainingSpec
from service.platform.context import open_platform
from service.platform.settings import Settings
from tests.support import jobs
from tests.support.models import register
from tests.support.processes import Server, free_port, wait_for

KEY = "the-benchmark-s-own-admin-key"
TREES, LEAVES = 300, 31
JOB = {"label": "income", "positive_label": ">50K", "sensitive": ["sex"]}
_MLSERVER = ["mlserver==1.7.1", "mlserver-lightgbm==1.7.1", "fastapi<0.116", "uvloop==0.21.0"]
# Left free, pip tries releases of these that cannot be installed together, and gives up.
_MLSERVER += [f"opentelemetry-instrumentation-{part}==0.55b1" for part in ("fastapi", "grpc")]


class Contestants:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder, self._stack = folder, stack
        table = protocol.read("adult")
        train, test = (table.iloc[rows] for rows in protocol.split(len(table), 0))
        self.training_file = folder / "train.parquet"
        train.to_parquet(self.training_file, index=False)
        size = {"n_estimators": TREES, "num_leaves": LEAVES}
        spec = TrainingSpec(**JOB, params=size)
        self._trained = train_model(self.training_file, spec, plain_baseline=False)

        features = table.drop(columns=["income", "sex"])
        text = features.select_dtypes(exclude="number").columns
        features = features.astype(dict.fromkeys(text, "category"))
        plain = lightgbm.LGBMClassifier(**size, verbose=-1)
        plain.fit(features.loc[train.index], train["income"] == ">50K")
        self._text_columns = ",".join(text)
        self._peer_model = folder / "model.bst"
        plain.booster_.save_model(self._peer_model)

        records = test.drop(columns="income").to_dict("records")[:4000]
        self.singles = [{"records": [record]} for record in records[:1000]]
        self.batches = [{"records": records[at : at + 1000]} for at in range(0, 4000, 1000)]
        codes = features.assign(**{name: features[name].cat.codes for name in text})
        self._encoded = codes.loc[test.index[:1000]].to_numpy(float).tolist()

    def site(self, name: str, database_url: str | None = None):
        """A database and files that hold the model `income`."""
        settings = {"data_dir": self._folder / name, "database_url": database_url}
        platform = self._stack.enter_context(open_platform(Settings(**settings)))
        register(platform, self._trained, name="income")
        return platform, settings

    def add_model(self, platform) -> str:
        return register(platform, self._trained)

    def fagtb(self, settings: dict, **more) -> Server:
        server = Server(self._folder / f"{free_port()}.log", settings | {"admin_key": KEY} | more)
        server.client.headers["Authorization"] = f"Bearer {KEY}"
        self._stack.callback(server.kill)
        return server.start()

    def import_lightgbm(self, server: Server) -> str:
        """The peers' own model, as a live version. The server needs a worker."""
        api = server.client
        spec = JOB | {"dataset": jobs.upload(api, self.training_file.read_bytes())}
        parts = {"file": self._peer_model.read_bytes(), "spec": json.dumps(spec)}
        jobs.succeeded(api, api.post("/models/imported/versions", files=parts).json()["id"])
        return "imported"

    def predictions(
        self, server: Server, bodies: list[dict], connections: int, model: str = "income"
    ) -> Target:
        url = f"{server.url}/models/{model}/predict"
        return Target(url, bodies, connections, {"Authorization": f"Bearer {KEY}"})

    def fastapi(self) -> str:
        port = free_port()
        command = [sys.executable, "-m", "uvicorn", "benchmarks.serving.fastapi_peer:app"]
        command += ["--port", str(port), "--no-access-log"]
        self._start(
            command,
            port,
            "/docs",
            PEER_MODEL=str(self._peer_model),
            PEER_TEXT_COLUMNS=self._text_columns,
        )
        return f"http://127.0.0.1:{port}"

    def mlserver(self) -> Target:
        folder, port = self._folder / "mlserver", free_port()
        folder.mkdir()
        server = {"host": "127.0.0.1", "http_port": port, "parallel_workers": 0, "debug": False}
        server |= {"grpc_port": free_port(), "metrics_port": free_port()}
        model = {"name": "income", "implementation": "mlserver_lightgbm.LightGBMModel"}
        model["parameters"] = {"uri": str(self._peer_model)}
        (folder / "settings.json").write_text(json.dumps(server))
        (folder / "model-settings.json").write_text(json.dumps(model))
        program = peer_python("mlserver", _MLSERVER).with_name("mlserver")
        self._start([program, "start", folder], port, "/v2/models/income/ready", cwd=folder)
        bodies = [
            {"inputs": [{"name": "x", "datatype": "FP64", "shape": [1, len(row)], "data": row}]}
            for row in self._encoded
        ]
        return Target(f"http://127.0.0.1:{port}/v2/models/income/infer", bodies)

    def _start(self, command: list, port: int, ready: str, cwd: Path | None = None, **env) -> None:
        log = self._folder / f"{port}.log"
        output = self._stack.enter_context(log.open("wb"))
        # OpenMP's spinning threads would slow the peers on one-row requests.
        env = os.environ | env | {"OMP_NUM_THREADS": "1"}
        process = subprocess.Popen(command, env=env, cwd=cwd, stdout=output, stderr=output)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)

        def is_ready():
            assert process.poll() is None, log.read_text()
            try:
                return httpx.get(f"http://127.0.0.1:{port}{ready}", trust_env=False).is_success
            except httpx.TransportError:
                return False

        wait_for(is_ready)
