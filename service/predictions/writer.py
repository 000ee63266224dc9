"""A thread that commits predictions. Concurrent requests share its inference and commit."""

import asyncio
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from queue import SimpleQueue

from sqlalchemy import Connection

from service.log.appending import Batch, append_batches
from service.log.counts import CountChanges
from service.log.rows import LogRow, find_erasures, find_rows
from service.platform import telemetry
from service.platform.context import Platform
from service.platform.database import OUTAGES
from service.platform.exceptions import Conflict
from service.platform.futures import settle
from service.platform.revision import read_revision
from service.predictions.drafts import Draft, score_drafts
from service.web.idempotency import earlier_answer, remember_answer

_MOST_MERGED_REQUESTS = 512
# A request needs a few turns of the event loop to get from its socket to the queue. Waiting for
# those on their way makes fewer, larger commits, and costs a lone request some microseconds.
_GATHERING_TURNS = 8


class AlreadyLogged(Exception):
    """One of a request's ids is in the log or was erased, so none of its rows was written."""


class KeyTaken(Exception):
    """Another request with this Idempotency-Key came first, so none of the rows was written."""


class Outdated(Exception):
    """Keys or deployments are newer than the request assumed, so none of its rows was written."""


@dataclass(slots=True)
class _Entry:
    draft: Draft
    done: "asyncio.Future[None]"
    rows: Sequence[LogRow] = ()
    counted: CountChanges | None = None
    error: Exception | None = None


class LogWriter:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._loop = asyncio.get_running_loop()
        self._small: deque[_Entry] = deque()
        self._large: deque[_Entry] = deque()
        self._idle = asyncio.Event()
        self._idle.set()
        self._groups: SimpleQueue[list[list[_Entry]]] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="log-writer", daemon=True)
        self._thread.start()

    def score_and_commit(self, draft: Draft) -> "asyncio.Future[None]":
        return self._enqueue(self._small, _Entry(draft, self._loop.create_future()))

    def commit(
        self, draft: Draft, rows: Sequence[LogRow], counted: CountChanges
    ) -> "asyncio.Future[None]":
        """For a large request, whose scoring here would hold up the small ones."""
        return self._enqueue(self._large, _Entry(draft, self._loop.create_future(), rows, counted))

    async def close(self) -> None:
        """Commit what is queued, then stop."""
        await self._idle.wait()
        self._groups.put([])
        await asyncio.to_thread(self._thread.join)

    def _enqueue(self, queue: deque[_Entry], entry: _Entry) -> "asyncio.Future[None]":
        queue.append(entry)
        if self._idle.is_set():
            self._idle.clear()
            self._gather()
        return entry.done

    def _gather(self, turns: int = _GATHERING_TURNS) -> None:
        """After `turns` turns of the event loop, hand the thread its next work."""
        if turns:
            self._loop.call_soon(self._gather, turns - 1)
        elif self._small or self._large:
            # Turn about, so that a small request waits for one large one at most.
            turn_about = ((self._small, _MOST_MERGED_REQUESTS), (self._large, 1))
            self._groups.put(
                [[q.popleft() for _ in range(min(len(q), most))] for q, most in turn_about if q]
            )
        else:
            self._idle.set()

    def _run(self) -> None:
        while groups := self._groups.get():
            for entries in groups:
                self._process(entries)
                self._loop.call_soon_threadsafe(_answer, entries)
            self._loop.call_soon_threadsafe(self._gather)

    def _process(self, entries: list[_Entry]) -> None:
        try:
            unscored = [entry for entry in entries if not entry.rows]
            score_drafts(entry.draft for entry in unscored)
            for entry in unscored:
                entry.error = entry.draft.failure
                if entry.error is None:
                    entry.rows = entry.draft.log_rows(self._platform.settings.log_features)
            entries = [entry for entry in entries if entry.rows]
            with telemetry.COMMITS.time():
                written = self._platform.database.transact(lambda c: _write(c, entries))
        except Exception as error:
            # A fault may belong to one model, such as one just deleted; an outage belongs to all.
            by_model = _by_model(entries)
            if len(by_model) > 1 and not isinstance(error, OUTAGES):
                for some in by_model.values():
                    self._process(some)
                return
            for entry in entries:
                entry.error = error
            return
        _note(written)


def _write(connection: Connection, entries: list[_Entry]) -> list[_Entry]:
    accepted = []
    for model_id, some in _by_model(_still_current(connection, entries)).items():
        ids = [prediction_id for entry in some for prediction_id in entry.draft.callers_ids]
        taken = {*find_rows(connection, model_id, ids), *find_erasures(connection, model_id, ids)}
        for entry in some:
            is_new = taken.isdisjoint(entry.draft.callers_ids)
            entry.error = _take_key(connection, entry.draft) if is_new else AlreadyLogged()
            if entry.error is None:
                taken.update(entry.draft.callers_ids)
                accepted.append(entry)
    if accepted:
        append_batches(connection, [Batch(e.rows, e.draft.placement, e.counted) for e in accepted])
    return accepted


def _still_current(connection: Connection, entries: list[_Entry]) -> list[_Entry]:
    if all(entry.draft.route.assumed_revision is None for entry in entries):
        return entries
    current = read_revision(connection)
    for entry in entries:
        assumed = entry.draft.route.assumed_revision
        entry.error = Outdated() if assumed is not None and current > assumed else None
    return [entry for entry in entries if entry.error is None]


def _take_key(connection: Connection, draft: Draft) -> Exception | None:
    if claim := draft.claim:
        try:
            if earlier_answer(connection, claim.scope, claim.key, claim.fingerprint):
                return KeyTaken()
        except Conflict as error:
            return error
        remember_answer(connection, *claim)
    return None


def _by_model(entries: list[_Entry]) -> dict[int, list[_Entry]]:
    grouped = defaultdict(list)
    for entry in entries:
        grouped[entry.draft.route.model.id].append(entry)
    return grouped


def _note(written: list[_Entry]) -> None:
    logged: Counter[str] = Counter()
    for entry in written:
        route = entry.draft.route
        route.is_confirmed = True
        logged[route.model.name] += len(entry.rows)
        if route.shadow_number and (failures := entry.draft.shadow_failures):
            telemetry.SHADOW_FAILURES.labels(route.model.name).inc(failures)
    for name, rows in logged.items():
        telemetry.PREDICTIONS.labels(name).inc(rows)


def _answer(entries: list[_Entry]) -> None:
    for entry in entries:
        settle(entry.done, entry.error)
