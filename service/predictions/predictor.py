"""The predict-and-log path, which every protocol shares. Nothing is answered before its commit."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from fagtb.errors import InputError, show_all
from fagtb.parsing.columns import Place, read_column, record_place
from service.log.counts import CountChanges
from service.log.fields import match_columns, read_id
from service.log.rows import LogRow
from service.platform.context import Platform
from service.platform.exceptions import Unavailable
from service.platform.ids import new_ids
from service.predictions import repeats
from service.predictions.catalog import Catalog, Route
from service.predictions.drafts import Answer, Claim, Draft, draft_records, score_drafts
from service.predictions.writer import AlreadyLogged, KeyTaken, LogWriter
from service.web.bodies import Record

T = TypeVar("T")

# Up to this many records are checked on the event loop and scored by the writer.
SMALL = 32
_THREADS_PER_LANE = 2


@dataclass(slots=True)
class Call:
    """One request. `warnings` is filled on the way."""

    route: Route
    records: list[Record]
    explain: bool = False
    log: bool = True
    place: Place = record_place
    warnings: list[str] = field(default_factory=list)
    key: str = ""
    claim: Claim | None = None


class _Lane:
    def __init__(self, writer: LogWriter) -> None:
        self.writer = writer
        self.threads = ThreadPoolExecutor(_THREADS_PER_LANE, "predict")
        self.queued_records = 0


class Predictor:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        # Large requests can neither fill the small ones' queue nor hold their threads. They share
        # the small ones' writer only on SQLite, which commits one transaction at a time anyway.
        self._small = _Lane(writer := LogWriter(platform))
        self._large = _Lane(writer if platform.database.is_sqlite else LogWriter(platform))
        self.catalog = Catalog(platform)

    async def close(self) -> None:
        for lane in (self._small, self._large):
            await lane.writer.close()
            lane.threads.shutdown()

    async def predict(self, call: Call) -> list[Answer]:
        settings, size = self._platform.settings, len(call.records)
        if size > settings.max_batch_records:
            raise settings.exceeded("max_batch_records", f"the request has {size:,} records")
        if call.explain and size > settings.max_explained_records:
            raise settings.exceeded(
                "max_explained_records", f"{size:,} records are to be explained"
            )
        lane = self._lane(call)
        if lane.queued_records and lane.queued_records + size > settings.max_queued_records:
            raise Unavailable("the prediction queue is full; retry shortly", kind="queue-full")
        lane.queued_records += size
        try:
            match = partial(match_columns, call.records, call.route.known_columns)
            call.records, ignored = match() if size <= SMALL else await self._in_thread(call, match)
            if ignored:
                call.warnings.append(f"these columns were ignored: {show_all(ignored, 50)}")
            if call.key and call.log:
                return await self._answer_once(call)
            return await self._answer(call, new_ids(size))
        finally:
            lane.queued_records -= size

    async def _answer_once(self, call: Call) -> list[Answer]:
        """A retry is given the ids of the first request with its key, and so is a repeat."""
        size, scope = len(call.records), call.route.model.idempotency_scope
        fingerprint = partial(repeats.digest_of, call.records, call.route.pinned)
        digest, database = await self._in_thread(call, fingerprint), self._platform.database
        find = partial(repeats.ids_under_key, database, scope, call.key, digest, size)
        while not (earlier := await asyncio.to_thread(find)):
            made = new_ids(size)
            with suppress(KeyTaken):
                claim = Claim(scope, call.key, digest, made[0])
                return await self._answer(replace(call, claim=claim), made)
        return await self._answer_named(call, self._ids(call, earlier))

    async def _answer(self, call: Call, made: list[str]) -> list[Answer]:
        if [record.get("prediction_id") for record in call.records].count(None) == len(made):
            return await self._answer_new(call, made, ())
        return await self._answer_named(call, self._ids(call, made))

    def _ids(self, call: Call, made: list[str]) -> list[str]:
        given = [record.get("prediction_id") for record in call.records]
        read = partial(read_id, settings=self._platform.settings)
        own = read_column(given, read, "prediction_id", call.place)
        return [mine or ours for mine, ours in zip(own, made, strict=True)]

    async def _answer_named(self, call: Call, ids: list[str]) -> list[Answer]:
        """Answer records under ids of which any may be a repeat."""
        first_at: dict[str, int] = {}
        for at, prediction_id in enumerate(ids):
            first = first_at.setdefault(prediction_id, at)
            if first != at:
                repeats.check_repeat_within(
                    call.route.live, call.records[first], call.records[at], call.place(at)
                )
        answers: dict[int, Answer] = {}
        waiting = list(first_at.values())
        while waiting:
            waiting_ids = [ids[at] for at in waiting]
            try:
                new = await self._answer_new(_subset(call, waiting), waiting_ids, waiting_ids)
            except (AlreadyLogged, InputError) as error:
                # A repeat need not suit today's version, so a refusal also looks in the log.
                repeated = await self._answer_repeats(call, waiting, ids) if call.log else {}
                if not repeated and isinstance(error, InputError):
                    raise
                answers |= repeated
                waiting = [at for at in waiting if at not in repeated]
            else:
                answers.update(zip(waiting, new, strict=True))
                break
        return [answers[first_at[prediction_id]] for prediction_id in ids]

    async def _answer_new(
        self, call: Call, ids: Sequence[str], callers_ids: Sequence[str]
    ) -> list[Answer]:
        route, records = call.route, call.records
        small = len(records) <= SMALL
        check = partial(draft_records, route, records, ids, call.place, call.warnings)
        draft = check() if small else await self._in_thread(call, check)
        draft.callers_ids, draft.claim = callers_ids, call.claim
        if call.log and not draft.placement.is_known:
            await self._in_thread(call, draft.placement.look_up)
        if not call.log:
            answers = await self._in_thread(call, partial(_score, draft, call.explain))
        elif small and not call.explain:
            await self._small.writer.score_and_commit(draft)
            answers = draft.answers(explain=False)
        else:
            answers, rows, counted = await self._in_thread(
                call, partial(self._prepare, draft, call)
            )
            await self._lane(call).writer.commit(draft, rows, counted)
        call.warnings += draft.placement.finish()
        return answers

    def _prepare(
        self, draft: Draft, call: Call
    ) -> tuple[list[Answer], Sequence[LogRow], CountChanges]:
        answers = _score(draft, call.explain)
        rows = draft.log_rows(self._platform.settings.log_features)
        return answers, rows, CountChanges().add(rows)

    async def _answer_repeats(
        self, call: Call, positions: Sequence[int], ids: Sequence[str]
    ) -> dict[int, Answer]:
        model = call.route.model
        found = await asyncio.to_thread(
            repeats.find_logged, self._platform.database, model.id, [ids[at] for at in positions]
        )
        logged = {at: found[ids[at]] for at in positions if ids[at] in found}
        numbers = {row.version for row in logged.values()}
        versions = {number: await self.catalog.versions.get(model, number) for number in numbers}
        return await self._in_thread(
            call,
            partial(
                repeats.first_answers, call.records, logged, versions, call.place, call.explain
            ),
        )

    def _lane(self, call: Call) -> _Lane:
        return self._small if len(call.records) <= SMALL else self._large

    def _in_thread(self, call: Call, work: Callable[[], T]) -> "asyncio.Future[T]":
        return asyncio.get_running_loop().run_in_executor(self._lane(call).threads, work)


def _score(draft: Draft, explain: bool) -> list[Answer]:
    score_drafts([draft])
    if draft.failure:
        raise draft.failure
    return draft.answers(explain=explain)


def _subset(call: Call, positions: Sequence[int]) -> Call:
    if len(positions) == len(call.records):
        return call
    records = [call.records[at] for at in positions]
    return replace(call, records=records, place=lambda at: call.place(positions[at]))
