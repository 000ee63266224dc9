"""The whole job from Python: from a table to a served model, and from its log to a fix."""

from collections.abc import Mapping, Sequence
from datetime import date
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import httpx
import pandas as pd

from fagtb.client.connection import Connection, Json, path_of, to_json
from fagtb.client.errors import address_of, warn
from fagtb.client.frames import FilePath, is_id, is_path, opened
from fagtb.client.jobs import Job, polls, read_card
from fagtb.client.predicting import Prediction
from fagtb.client.progress import progress_line
from fagtb.client.pushing import model_file
from fagtb.client.results import Dataset, Result, Results
from fagtb.containers import as_table
from fagtb.errors import InputError, show, show_all
from fagtb.files import replacing

if TYPE_CHECKING:
    from fagtb.scoring.scorer import Model

Data: TypeAlias = Dataset | str | Path | pd.DataFrame
Deploy = bool | Literal["unless_missed"] | None
Moment = date | str | None
Names = str | Sequence[str] | None
Where = Mapping[str, Any] | Sequence[str] | str | None

_VERSION_COLUMNS = ("version", "created_at", "algorithm", "goal_status", "goal_summary", "warnings")
_RULE_COLUMNS = ("id", "model", "state", "kind", "metric", "threshold", "by", "where", "summary")


class Client:
    """A connection to `fagtb serve`. `url` and `key` default to FAGTB_URL and FAGTB_KEY.

    Further keywords of a method are the fields or parameters of its route. A table is a DataFrame
    or anything else that the estimators take. `progress=None` shows slow work in a terminal or a
    notebook. `transport` is httpx's, for certificates and proxies.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 600.0,
        retries: int = 4,
        progress: bool | None = None,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._connection = Connection(url, key, timeout, retries, transport)
        self._call, self._progress = self._connection.call, progress

    def __repr__(self) -> str:
        return f"Client({address_of(self._connection.http.base_url)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Any other route, with httpx's keywords, and the usual retries, errors and warnings."""
        if not path.startswith("/") or path.startswith("//"):
            raise InputError(f"path: expected a route such as '/events', got {show(path)}")
        return self._connection.fetch(method, path, **options)

    # Datasets

    def upload(self, data: Any, *, name: str | None = None, **options: Any) -> Dataset:
        """Store a table or a file. `options` say how to read it, such as `sheet`."""
        source = Path(data).expanduser().resolve() if is_path(data) else as_table(data)
        name = name or (Path(data).name if is_path(data) else None)
        with opened(source if isinstance(source, Path) else source.reset_index(drop=True)) as file:
            reply = self._call("POST", "/datasets", params=options | {"name": name}, content=file)
        return Dataset(reply, source, options)

    def dataset_from_log(
        self, model: str, *, since: Moment = None, until: Moment = None, **fields: Any
    ) -> Dataset:
        """A model's logged rows that have an outcome, as a dataset to train on."""
        body = _stated(model=model, since=since, until=until, **fields)
        return Dataset(self._call("POST", "/datasets/from-log", json=body))

    # Versions

    def train(
        self,
        model: str,
        data: Data | None = None,
        *,
        deploy: Deploy = None,
        wait: bool = True,
        **fields: Any,
    ) -> Job:
        """Train a version, given `label`, `positive_label` and `sensitive`, or `like`.

        By default it goes live unless it missed its goal or another version is live. `deploy`
        is otherwise the job's: "unless_missed" and True may replace the live version.
        """
        body = self._job_fields(data, deploy, fields) | {"model": model}
        return self._submit("/jobs", wait, json=body)

    def push(
        self,
        model: str,
        source: Any,
        data: Data,
        *,
        sample: Any = None,
        deploy: Deploy = None,
        wait: bool = True,
        **fields: Any,
    ) -> Job:
        """Register `source`, a model file or a fitted model, as a version evaluated on `data`.

        A fitted model is converted here, and refused unless it then gives its own scores to 1e-5
        on the rows of `data`, or on `sample` if those are not at hand. It goes live as in `train`.
        """
        with TemporaryDirectory() as folder:
            path, fields = model_file(source, data, sample, _stated(**fields), Path(folder))
            spec = to_json(self._job_fields(data, deploy, fields))
            with opened(path) as file:
                parts = {"spec": (None, spec), "file": (path.name, file)}
                job = self._submit(path_of("models", model, "versions"), False, files=parts)
        return job.wait() if wait else job

    def new_cut_off(
        self,
        model: str,
        version: int,
        data: Data | None = None,
        *,
        threshold: float | None = None,
        selection_rate: float | None = None,
        deploy: Deploy = None,
        wait: bool = True,
        **fields: Any,
    ) -> Job:
        """A copy of a version with another cut-off, evaluated afresh. Nothing is trained."""
        fields |= _stated(from_version=version, threshold=threshold, selection_rate=selection_rate)
        spec = to_json(self._job_fields(data, deploy, fields))
        return self._submit(
            path_of("models", model, "versions"), wait, files={"spec": (None, spec)}
        )

    def compare(
        self, model: str, versions: Sequence[int], data: Data, *, wait: bool = True, **fields: Any
    ) -> Job:
        """Judge versions on the same labelled rows, against the first."""
        body = _stated(model=model, versions=versions, dataset=data, **fields)
        return self._submit("/jobs/comparison", wait, json=self._with_ids(body))

    def job(self, id: str) -> Job:
        """A job as it is now."""
        document = self._connection.read("GET", path_of("jobs", id))
        return Job(document, self._connection, self._progress)

    def models(self) -> Results:
        """Every model, with its version numbers and its deployment."""
        columns = ("name", "kind", "versions", "deployment.live", "deployment.shadow", "sensitive")
        return Results(map(Result, self._connection.items("/models")), columns)

    def versions(self, model: str) -> Results:
        """Every version's card."""
        cards = self._connection.items(path_of("models", model, "versions"))
        return Results((Result(card, "evaluation.groups") for card in cards), _VERSION_COLUMNS)

    def card(self, model: str, version: int | None = None) -> Result:
        """A version's card; by default the live one's. Its table has a row a group."""
        return read_card(self._connection, model, self._version(model, version))

    def pull(
        self, model: str, version: int | None = None, *, path: FilePath | None = None
    ) -> "Model":
        """A version, by default the live one, as `load_model` gives it. `path` keeps its file."""
        from fagtb.scoring.scorer import load_model

        route = path_of("models", model, "versions", self._version(model, version), "file")
        content = self._connection.fetch("GET", route).content
        with TemporaryDirectory() as folder:
            target = Path(path or Path(folder, "model.fagtb")).expanduser()
            with replacing(target) as file:
                file.write(content)
            return load_model(target)

    # Serving

    def deployment(self, model: str) -> Result:
        """The live, canary and shadow versions. Its table is their history."""
        return Result(self._call("GET", path_of("models", model, "deployment")), "history")

    def deploy(
        self,
        model: str,
        *,
        live: int | Literal["keep"] | None = "keep",
        canary: Mapping[str, float] | None = None,
        shadow: int | None = None,
        note: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Promote, roll back, or start a shadow or a canary, as `{"version": 3, "share": 0.1}`.

        A canary or a shadow that is not named ends. `live=None` takes the model out of service.
        """
        headers = {}
        if live == "keep":
            now = self.deployment(model)
            live, headers["If-Match"] = now["live"], f'"{now["revision"]}"'
        body = {"live": live, **_stated(canary=canary, shadow=shadow, note=note)}
        path, query = path_of("models", model, "deployment"), {"dry_run": dry_run or None}
        return Result(self._call("PUT", path, params=query, json=body, headers=headers), "history")

    def predict(
        self,
        model: str,
        data: Any,
        *,
        version: int | None = None,
        explain: bool = False,
        log: bool = True,
    ) -> pd.DataFrame:
        """Each row's `prediction_id`, `decision`, `score` and `version`, on the table's index.

        `explain` adds the columns of a local model's `explain`.
        """
        options = {"version": version, "explain": explain, "log": log}
        with progress_line(f"predicting {model}", self._progress) as report:
            return Prediction(self._connection, model, data, options).run(report)

    # The log

    def declare(self, model: str, **definition: Any) -> Result:
        """Declare a model that is served elsewhere, by its `sensitive` columns and its labels."""
        if isinstance(definition.get("sensitive"), str | Mapping):
            definition["sensitive"] = [definition["sensitive"]]
        return Result(self._call("PUT", path_of("models", model), json=definition))

    def log(self, model: str, data: Any, **options: Any) -> Result:
        """Log a table or a file of a declared model's decisions."""
        path = path_of("models", model, "log")
        with opened(data) as file:
            return Result(self._call("POST", path, params=options, content=file, keyed=True))

    def outcomes(self, model: str, data: Any, **options: Any) -> Result:
        """Attach each `prediction_id`'s `outcome`, or its groups, from a table or a file."""
        path = path_of("models", model, "outcomes")
        with opened(data) as file:
            reply = self._call("POST", path, params=options, content=file, idempotent=True)
        if reply["unknown"]:
            ids = show_all(reply["unknown_ids"], 3)
            warn([f"{reply['unknown']:,} rows changed nothing, as the log lacks their ids: {ids}"])
        return Result(reply)

    def predictions(self, model: str, *, where: Where = None, **filters: Any) -> pd.DataFrame:
        """The log's rows: all, or those that `since`, `labeled` and the like choose."""
        query = filters | {"where": _conditions(where), "format": "parquet"}
        reply = self._connection.fetch("GET", path_of("models", model, "predictions"), params=query)
        return pd.read_parquet(BytesIO(reply.content))

    # Reports. Each also takes `since`, `until` and `where`.

    def fairness(self, model: str, *, by: Names = None, **query: Any) -> Result:
        """Rates by group, disparities and verdicts. Its table has a row a group.

        `given` adds "conditional", within strata, and `interval` adds "series".
        """
        return self._report("/fairness", "groups", model, by, query)

    def fairness_by_version(self, model: str, *, by: Names = None, **query: Any) -> Result:
        """A report for each version that served or shadowed. Its table has a row a version."""
        return self._report("/fairness/versions", "versions", model, by, query)

    def causes(self, model: str, *, by: Names = None, **query: Any) -> Result:
        """The worst gap, or its change since a baseline window, shared among the inputs."""
        return self._report("/fairness/causes", "inputs", model, by, query)

    def drift(self, model: str, *, by: Names = None, **query: Any) -> Result:
        """What has shifted since training, or since a baseline window. A row an input."""
        return self._report("/fairness/drift", "inputs", model, by, query)

    # Monitors and alerts

    def add_monitor(self, model: str, **rule: Any) -> Result:
        """A standing rule on a model's log; by default, a p-rule of 0.8 over all its groups."""
        return Result(self._call("POST", "/monitors", json={"model": model, **_with_lists(rule)}))

    def monitors(self, model: str | None = None) -> Results:
        """One model's monitors or all, each with its `state`."""
        items = self._connection.items("/monitors", model=model)
        return Results(map(Result, items), (*_RULE_COLUMNS, "fault", "caught_up", "warnings"))

    def update_monitor(self, id: str, **changes: Any) -> Result:
        return Result(self._call("PATCH", path_of("monitors", id), json=_with_lists(changes)))

    def delete_monitor(self, id: str) -> None:
        self._connection.fetch("DELETE", path_of("monitors", id))

    def alerts(self, model: str | None = None, *, wait: float = 0, **filters: Any) -> Results:
        """Alerts, newest first, by `state` or `monitor`. If there is none, this waits up to
        `wait` seconds for one."""
        for _ in polls(wait):
            if items := self._connection.items("/alerts", model=model, **filters):
                break
        return Results(map(Result, items), (*_RULE_COLUMNS, "began_at", "acknowledged"))

    def acknowledge(self, id: str, note: str | None = None) -> Result:
        """Take an alert on. It fires until its cause ends."""
        body = _stated(acknowledged=True, note=note)
        return Result(self._call("PATCH", path_of("alerts", id), json=body))

    def _report(self, path: str, table: str, model: str, by: Names, query: Json) -> Result:
        params = _with_lists(query) | {"model": model, "by": by}
        return Result(self._call("GET", path, params=params), table)

    def _dataset_id(self, data: Any) -> str:
        if is_id(data):
            return str(data)
        return (data if isinstance(data, Dataset) else self.upload(data)).id

    def _with_ids(self, fields: Json) -> Json:
        named = (key for key in ("dataset", "test_dataset") if fields.get(key) is not None)
        return fields | {key: self._dataset_id(fields[key]) for key in named}

    def _job_fields(self, data: Any, deploy: Deploy, fields: Json) -> Json:
        usual = {"deploy": "unless_missed", "keep_live": True} if deploy is None else {}
        return self._with_ids(usual | _stated(dataset=data, deploy=deploy) | fields)

    def _submit(self, path: str, wait: bool, **body: Any) -> Job:
        document = self._connection.read("POST", path, keyed=True, **body)
        job = Job(document, self._connection, self._progress)
        job._warn(job["warnings"])
        return job.wait() if wait else job

    def _version(self, model: str, version: int | None) -> int:
        number: int | None = self.deployment(model)["live"] if version is None else version
        if number is None:
            raise InputError(f"{show(model)} has no live version; name the version that you want")
        return number


def _stated(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _with_lists(fields: Json) -> Json:
    """The service wants lists where one name, or a mapping of conditions, is natural."""
    listed = {k: [fields[k]] for k in ("by", "channels") if isinstance(fields.get(k), str)}
    return fields | listed | ({"where": _conditions(fields["where"])} if "where" in fields else {})


def _conditions(where: Where) -> list[str]:
    if not isinstance(where, Mapping):
        return [where] if isinstance(where, str) else list(where or ())
    choices = {k: list(v) if pd.api.types.is_list_like(v) else [v] for k, v in where.items()}
    if empty := [column for column, values in choices.items() if not values]:
        raise InputError(f"where: {show_all(empty)} needs at least one value")
    return [f"{column}:{value}" for column, values in choices.items() for value in values]
