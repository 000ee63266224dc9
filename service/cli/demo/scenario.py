"""The demo's story, told over HTTP as any client would."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast

import httpx
import numpy as np
import pandas as pd

from fagtb.datasets import make_lending
from fagtb.errors import FagtbError
from fagtb.figures import Report

Json = dict[str, Any]

PLAIN, FAIR, MONTH = "demo-plain", "demo-fair", "demo-month"
TRAINING_ROWS, TRAFFIC_ROWS = 10_000, 5_000
DAYS, DRIFTING_DAYS = 30, 10
_ROWS_PER_DAY = 600
_TABLE_NAME = "lending (synthetic).csv"
_JOB = {"label": "approved", "positive_label": "yes", "sensitive": ["sex"], "segments": ["region"]}
_POLL_SECONDS = 0.2
_ALERT_WAIT_SECONDS = 120


class Scenario:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def clear(self) -> None:
        """Remove what an earlier demo left."""
        for name in (PLAIN, FAIR, MONTH):
            if self._client.get(f"/models/{name}").status_code != httpx.codes.NOT_FOUND:
                self._call("DELETE", f"/models/{name}")
        for dataset in self._call("GET", "/datasets")["items"]:
            if dataset["name"] == _TABLE_NAME:
                # Refused while an interrupted demo's job still needs it, which does no harm.
                self._client.delete(f"/datasets/{dataset['id']}")

    def upload(self, path: Path) -> str:
        make_lending(TRAINING_ROWS, random_state=0).to_csv(path, index=False)
        query = {"name": _TABLE_NAME}
        return str(self._call("POST", "/datasets", params=query, content=path.read_bytes())["id"])

    def train(self, dataset: str, model: str, report: Callable[[float], None]) -> None:
        params = {"constraint": None} if model == PLAIN else {"min_ratio": 0.9}
        request = _JOB | {"dataset": dataset, "model": model, "params": params, "deploy": True}
        job = self._call("POST", "/jobs", json=request)
        while not job["finished_at"]:
            time.sleep(_POLL_SECONDS)
            job = self._call("GET", f"/jobs/{job['id']}")
            report(job["progress"])
        if job["status"] != "succeeded":
            raise FagtbError(f"training {model} {job['status']}: {job['error']}")

    def send_traffic(self, model: str) -> Report:
        """Predict new applicants, post what became of them, and return the model's fairness."""
        table = make_lending(TRAFFIC_ROWS, random_state=1)
        ids = [answer["prediction_id"] for answer in self._predict(model, table, log=True)]
        outcomes = pd.DataFrame({"prediction_id": ids, "outcome": table["approved"]})
        self._call("POST", f"/models/{model}/outcomes", content=outcomes.to_csv(index=False))
        self._call("POST", "/monitors", json={"model": model, "name": "Four-fifths ratio"})
        return cast("Report", self._call("GET", "/fairness", params={"model": model}))

    def simulate_month(self, report: Callable[[float], None]) -> Json:
        """Log the fair model's decisions over a month in which applicants drift; return the alert.

        /predict stamps the present, so past days are logged as a model served elsewhere.
        """
        definition = {"positive_label": "yes", "negative_labels": ["no"], "sensitive": ["sex"]}
        self._call("PUT", f"/models/{MONTH}", json=definition | {"segments": ["region"]})
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        for day in range(DAYS):
            drift = float(np.clip((day + 1 - (DAYS - DRIFTING_DAYS)) / DRIFTING_DAYS, 0, 1))
            table = make_lending(_ROWS_PER_DAY, random_state=100 + day, drift=0.7 * drift)
            log = pd.DataFrame(self._predict(FAIR, table, log=False))[["decision", "score"]].assign(
                timestamp=pd.date_range(
                    today - timedelta(DAYS - day), periods=len(table), freq="2min"
                ),
                outcome=table["approved"],
                sex=table["sex"],
                region=table["region"],
            )
            self._call("POST", f"/models/{MONTH}/log", content=log.to_csv(index=False))
            report((day + 1) / DAYS)
        monitor = self._call(
            "POST", "/monitors", json={"model": MONTH, "name": "Four-fifths ratio"}
        )
        deadline = time.monotonic() + _ALERT_WAIT_SECONDS
        while time.monotonic() < deadline:
            for alert in self._call("GET", "/alerts", params={"monitor": monitor["id"]})["items"]:
                return dict(alert)
            time.sleep(_POLL_SECONDS)
        raise FagtbError("the demo's monitor did not fire")

    def _predict(self, model: str, table: pd.DataFrame, *, log: bool) -> list[Json]:
        records = table.drop(columns="approved").to_csv(index=False)
        reply = self._call("POST", f"/models/{model}/predict", params={"log": log}, content=records)
        return list(reply["predictions"])

    def _call(self, method: str, path: str, **options: Any) -> Json:
        response = self._client.request(method, path, **options)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise FagtbError("this data folder has API keys; give the demo its own with --data-dir")
        if response.is_error:
            raise FagtbError(f"{method} {path}: {response.json()['detail']}")
        return dict(response.json()) if response.content else {}
