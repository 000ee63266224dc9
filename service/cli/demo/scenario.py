"""The demo's story, told over HTTP as any client would."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from fagtb.client.client import Client
from fagtb.client.errors import ServiceError
from fagtb.client.jobs import polls
from fagtb.client.results import Result
from fagtb.datasets import make_lending
from fagtb.errors import FagtbError
from fagtb.figures import Report
from fagtb.metrics.sequential import BLOCK_ROWS
from service.monitors.schemas import CAUSES_PENDING

PLAIN, FAIR, MONTH = "demo-plain", "demo-fair", "demo-month"
TRAINING_ROWS, TRAFFIC_ROWS = 10_000, 5_000
DAYS, DRIFTING_DAYS = 30, 10
_ROWS_PER_DAY, _DRIFT = 600, 0.7
_TABLE_NAME, _RETRAINING_NAME = "lending (synthetic).csv", "demo-fair's log (synthetic)"
_COLUMNS: dict[str, Any] = {"positive_label": "yes", "sensitive": ["sex"], "segments": ["region"]}
_MONITOR = {"name": "Four-fifths ratio"}
_WAIT_SECONDS, _MOST_BATCHES = 120, 10


class Scenario:
    def __init__(self, client: Client) -> None:
        self._client, self._seeds = client, count(1)

    def clear(self) -> None:
        """Remove what an earlier demo left."""
        request = self._client.request
        for model in self._client.models():
            if model["name"] in (PLAIN, FAIR, MONTH):
                request("DELETE", f"/models/{model['name']}")
        for dataset in request("GET", "/datasets").json()["items"]:
            if dataset["name"] in (_TABLE_NAME, _RETRAINING_NAME):
                # Refused while an interrupted demo's job still needs it, which does no harm.
                with suppress(ServiceError):
                    request("DELETE", f"/datasets/{dataset['id']}")

    def serve_two_models(self, path: Path) -> dict[str, Report]:
        """Train a plain and a fair model, send both the same applicants, and give their reports."""
        client, seed = self._client, next(self._seeds)
        make_lending(TRAINING_ROWS, random_state=0).to_csv(path, index=False)
        data = client.upload(path, name=_TABLE_NAME)
        for model, params in ((PLAIN, {"constraint": None}), (FAIR, {"min_ratio": 0.9})):
            client.train(model, data, deploy=True, label="approved", params=params, **_COLUMNS)
            self._send(model, make_lending(TRAFFIC_ROWS, random_state=seed))
            self._watch(model)
        return {model: cast("Report", client.fairness(model)) for model in (PLAIN, FAIR)}

    def simulate_month(self) -> None:
        """Log the fair model's decisions over a month in which applicants drift.

        /predict stamps the present, so past days are logged as a model served elsewhere.
        """
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        drifts = np.clip((np.arange(DAYS) + 1 - (DAYS - DRIFTING_DAYS)) / DRIFTING_DAYS, 0, 1)
        days = (
            make_lending(_ROWS_PER_DAY, random_state=100 + day, drift=_DRIFT * drift).assign(
                timestamp=pd.date_range(
                    today - timedelta(DAYS - day), periods=_ROWS_PER_DAY, freq="2min"
                )
            )
            for day, drift in enumerate(drifts)
        )
        table = pd.concat(days, ignore_index=True).rename(columns={"approved": "outcome"})
        records = table.drop(columns=["outcome", "timestamp"])
        answers = self._client.predict(FAIR, records, log=False)
        features = list(records.columns.drop(["sex", "region"]))
        self._client.declare(MONTH, negative_labels=["no"], features=features, **_COLUMNS)
        self._client.log(MONTH, table.join(answers[["decision", "score"]]))
        self._watch(MONTH)

    def fix_a_breach(self) -> Iterator[str]:
        """From a shift in the fair model's applicants to the end of its alert, a line a step."""
        client = self._client
        yield "Women's credit scores fall, and their debts rise."
        alert = self._send_until("firing")
        yield f"An alert fires. {alert['summary']}"
        # On a busy machine the alert comes first, and its causes follow.
        for _ in polls(_WAIT_SECONDS):
            [alert] = client.alerts(FAIR)
            if alert["causes_reason"] != CAUSES_PENDING:
                break
        causes = " ".join(cause["summary"] for cause in alert["causes"])
        yield f"It names the cause: {causes or alert['causes_reason']}"

        client.acknowledge(alert["id"], "Retraining from the log.")
        self._send_shifted()
        wanted = {"model": FAIR, "since": alert["began_at"], "name": _RETRAINING_NAME}
        data = client.request("POST", "/datasets/from-log", json=wanted).json()
        version = client.train(FAIR, data["id"], like=1, deploy=False).version
        yield f"The {data['rows']:,} labelled rows since then train version {version}, like 1."

        client.deploy(FAIR, shadow=version)
        since = datetime.now(UTC)
        self._send_shifted()
        reports = client.fairness_by_version(FAIR, since=since)["versions"]
        ratios = {each["deployed"]: each["metrics"]["p_rule"]["value"] for each in reports}
        note = f"its p-rule is {ratios['shadow']:.3f}, against the live {ratios['live']:.3f}"
        yield f"It runs as a shadow: {note}."

        client.deploy(FAIR, live=version, note=f"As a shadow, {note}.")
        yield "It is promoted, with those figures as the deployment's note."
        yield f"The alert resolves. {self._send_until('resolved')['resolution']}"

    def _watch(self, model: str) -> None:
        self._client.request("POST", "/monitors", json={"model": model, **_MONITOR})

    def _send(self, model: str, table: pd.DataFrame) -> None:
        """Predict these applicants, and post what became of them."""
        answers = self._client.predict(model, table.drop(columns="approved"))
        self._client.outcomes(model, answers[["prediction_id"]].assign(outcome=table["approved"]))

    def _send_shifted(self) -> None:
        self._send(FAIR, make_lending(TRAFFIC_ROWS, random_state=next(self._seeds), drift=_DRIFT))

    def _send_until(self, state: str) -> Result:
        """Send shifted applicants until the fair model has an alert in this state."""
        for _ in range(_MOST_BATCHES):
            self._send_shifted()
            sent = self._client.fairness(FAIR)["rows"]
            for _ in polls(_WAIT_SECONDS):
                [monitor] = self._client.monitors(FAIR)
                if monitor["state"] == state:
                    return self._client.alerts(FAIR)[0]
                if monitor["rows"] > sent - BLOCK_ROWS:
                    break
        raise FagtbError(f"the demo's monitor is {monitor['state']}, and should be {state}")
