"""Scoring a table of any size, in as many requests as the service's limits need."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from fagtb.client.connection import Connection, Json, path_of
from fagtb.client.errors import ServiceError, warn
from fagtb.client.frames import is_path, to_arrow, to_parquet
from fagtb.client.progress import Report
from fagtb.containers import index_of
from fagtb.errors import InputError
from fagtb.explain.reasons import REASON_COLUMNS, ReasonRanker

_COLUMNS = ["prediction_id", "decision", "score", "version"]
# Within the default limits. A service with lower ones answers 413, and the batches are halved.
_ROWS, _EXPLAINED_ROWS, _BYTES = 20_000, 1_000, 2**23


class Prediction:
    """One call of `Client.predict`. `options` are the route's."""

    def __init__(self, connection: Connection, name: str, data: Any, options: Json) -> None:
        if is_path(data):
            raise InputError("predict takes a table, not a path; read the file into a DataFrame")
        if isinstance(data, pd.Series):
            data = pd.DataFrame([data])  # one row, as `iloc` gives it
        self._post = partial(connection.read, "POST", path_of("models", name, "predict"))
        self._table, self._index, self._options = to_arrow(data), index_of(data), options
        fitting = _BYTES * len(self._table) // max(1, self._table.nbytes)
        self._size = max(1, min(fitting, _EXPLAINED_ROWS if options["explain"] else _ROWS))
        self._unchecked = options["log"]

    def run(self, report: Report) -> pd.DataFrame:
        answers: list[Json] = []
        notes: list[str] = []
        try:
            for batch in self._batches(self._options, report):
                answers += batch["predictions"]
                notes += batch["warnings"]
                report(len(answers) / len(self._table), f"{len(answers):,} rows")
        except ServiceError as error:
            error.answers = self._frame(answers)
            if answers and self._options["log"]:
                error.add_note(
                    f"The first {len(answers):,} rows were answered and logged, and this error's "
                    "`answers` has them. Send only the rest again."
                )
            raise
        warn(notes)
        return self._frame(answers)

    def _batches(self, options: Json, report: Report) -> Iterator[Json]:
        start, rows = 0, len(self._table)
        while start < rows:
            if self._unchecked and self._size < rows:
                self._check(report)
            batch = self._table.slice(start, self._size)
            try:
                yield self._post(
                    params=options, content=to_parquet(batch), keyed=options["log"], idempotent=True
                )
            except ServiceError as error:
                if error.status == 413 and len(batch) > 1:
                    self._size = len(batch) // 2
                    continue
                if start and error.status in (409, 422):
                    error.args = (f"{error} (row 1 here is the table's row {start + 1:,})",)
                raise
            start += len(batch)

    def _check(self, report: Report) -> None:
        """Score without logging, so that a bad row logs nothing, as in a single request."""
        self._unchecked = False
        for _ in self._batches(self._options | {"log": False, "explain": False}, report):
            report(0, "checking the rows")

    def _frame(self, answers: list[Json]) -> pd.DataFrame:
        frame = pd.DataFrame(answers, columns=_COLUMNS).astype({"score": float, "version": int})
        if self._options["explain"] and answers:
            frame = pd.concat([frame, _explanations(answers)], axis=1)
        return frame if self._index is None else frame.set_axis(self._index[: len(answers)])


def _explanations(answers: list[Json]) -> pd.DataFrame:
    """In the columns of a local model's `explain`."""
    reasons = [answer.get("reasons") or [] for answer in answers]
    shares = pd.DataFrame([answer.get("contributions") or {} for answer in answers])
    codes = {each["feature"]: each for row in reasons for each in row if "code" in each}
    details = pd.DataFrame(ReasonRanker(list(shares), codes).columns(reasons))
    ranked = details[list(REASON_COLUMNS)].assign(base_value=[a.get("base_value") for a in answers])
    rest = details.drop(columns=list(REASON_COLUMNS))
    return pd.concat([ranked, shares.add_prefix("contribution:"), rest], axis=1)
