"""One request's records on their way to the log: checked, then scored, then written as rows."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

import numpy as np
import orjson

from fagtb.errors import GraphError, InputError, show
from fagtb.model.encoder import Row
from fagtb.parsing.columns import Place, read_column
from service.log.codes import BAD_INPUTS, GRAPH_FAILED, NONE, NOT_LOADED
from service.log.fields import Placement
from service.log.numbers import read_exposure
from service.log.probabilities import read_probabilities
from service.log.rows import LogRow
from service.platform import clock
from service.predictions.catalog import Route
from service.predictions.loaded import LoadedVersion
from service.web.bodies import Record

logger = logging.getLogger(__name__)

T = TypeVar("T")
Answer = dict[str, Any]
# A row's shadow version, score and decision, then the shadow version that failed and the cause.
_NO_SHADOWS = (repeat(None),) * 5
_NO_PROBABILITIES = (repeat(None),) * 2
# Skips the named tuple's own constructor, which is written in Python.
_log_row = partial(tuple.__new__, LogRow)


@dataclass(slots=True)
class Part:
    """The records, by position in their request, that one version scores."""

    version: LoadedVersion
    positions: Sequence[int]
    rows: Sequence[Row]
    scores: Sequence[float] = ()
    decisions: Sequence[int] = ()


class Claim(NamedTuple):
    """An Idempotency-Key. Its answer is the first of the ids made for it, which count upwards."""

    scope: str
    key: str
    fingerprint: str
    first_id: str


@dataclass(slots=True)
class Draft:
    route: Route
    ids: Sequence[str]
    served: list[Part]
    shadow: Part | None
    placement: Placement
    place: Place
    # The records' probabilities and their areas, for a model that has them.
    estimates: Sequence[Sequence[str | None]] = ()
    exposures: Sequence[float | None] = ()
    callers_ids: Sequence[str] = ()
    claim: Claim | None = None
    # Set by scoring, if a version that was to answer could not.
    failure: GraphError | None = None

    @property
    def shadow_failures(self) -> int:
        scored = len(self.shadow.scores) if self.shadow else 0
        return len(self.ids) - scored if self.route.shadow_number else 0

    def log_rows(self, log_features: bool) -> Sequence[LogRow]:
        now = clock.now()
        return self._in_order([self._rows_of(part, now, log_features) for part in self.served])

    def _rows_of(self, part: Part, now: int, log_features: bool) -> list[LogRow]:
        """Zipped from columns, since a loop over the records would take several times as long."""
        features = list(map(orjson.dumps, part.rows))
        estimates: Iterable[Iterable[Any]] = _NO_PROBABILITIES
        if self.estimates:
            estimates = [map(column.__getitem__, part.positions) for column in self.estimates]
        fields = zip(
            repeat(self.route.model.id),
            map(self.ids.__getitem__, part.positions),
            repeat(now),
            repeat(part.version.number),
            part.scores,
            part.decisions,
            repeat(NONE),
            map(self.placement.ids.__getitem__, part.positions),
            map(bytes.decode, features) if log_features else repeat(None),
            map(crc32, features),
            *(self._shadow_columns(part) if self.route.shadow_number else _NO_SHADOWS),
            *estimates,
            map(self.exposures.__getitem__, part.positions) if self.exposures else repeat(None),
        )
        return list(map(_log_row, fields))

    def _shadow_columns(self, part: Part) -> Iterable[Iterable[Any]]:
        number, shadow = self.route.shadow_number, self.shadow
        failed = (None, None, None, number)
        unread = (*failed, BAD_INPUTS if self.route.shadow else NOT_LOADED)
        by_position: dict[int, tuple[Any, ...]] = {}
        if shadow and shadow.scores:
            scored = zip(repeat(number), shadow.scores, shadow.decisions, *_NO_SHADOWS[3:])
            by_position = dict(zip(shadow.positions, scored, strict=True))
        elif shadow:
            by_position = dict.fromkeys(shadow.positions, (*failed, GRAPH_FAILED))
        return zip(*(by_position.get(at, unread) for at in part.positions), strict=True)

    def answers(self, *, explain: bool) -> list[Answer]:
        id_at = self.ids.__getitem__
        parts = [answers_of(part, map(id_at, part.positions), explain) for part in self.served]
        return list(self._in_order(parts))

    def _in_order(self, by_part: Sequence[Sequence[T]]) -> Sequence[T]:
        """Each served part's values, put back in the order of the request's records."""
        if len(by_part) == 1:
            return by_part[0]
        positions = chain.from_iterable(part.positions for part in self.served)
        by_position = dict(zip(positions, chain.from_iterable(by_part), strict=True))
        return [by_position[at] for at in range(len(self.ids))]


def fingerprint(row: Row) -> int:
    return crc32(orjson.dumps(row))


def answers_of(part: Part, ids: Iterable[str], explain: bool) -> list[Answer]:
    version = part.version
    number, labels = version.number, version.labels
    answers = [
        {
            "prediction_id": prediction_id,
            "decision": labels[decision],
            "score": score,
            "version": number,
        }
        for prediction_id, score, decision in zip(ids, part.scores, part.decisions, strict=True)
    ]
    if explain:
        explanations = version.scorer.explain_rows(part.rows, part.scores)
        for answer, explanation in zip(answers, explanations, strict=True):
            answer.update(explanation)
    return answers


def draft_records(
    route: Route, records: Sequence[Record], ids: Sequence[str], place: Place, warnings: list[str]
) -> Draft:
    """Check the records. Each must suit the live version, whichever version will answer it."""
    everyone = range(len(records))
    served = [Part(route.live, everyone, route.live.encoder.rows(records, place, warnings))]
    if route.canary:
        chosen = [route.goes_to_canary(prediction_id) for prediction_id in ids]
        canary_rows = route.canary.encoder.rows(records, place, warnings) if any(chosen) else []
        served = [
            Part(version, positions, [rows[at] for at in positions])
            for version, rows, wanted in (
                (route.live, served[0].rows, False),
                (route.canary, canary_rows, True),
            )
            if (positions := [at for at in everyone if chosen[at] is wanted])
        ]
    shadow = _shadow_part(route.shadow, records) if route.shadow else None
    draft = Draft(route, ids, served, shadow, Placement(route.cohorts, records, place), place)
    if entry := route.model.probabilities:
        draft.estimates = read_probabilities(records, entry, route.cohorts.read_area, place)
    if name := route.model.definition.exposure:
        sent = [record.get(name) for record in records]
        draft.exposures = read_column(sent, partial(read_exposure, name), name, place)
    return draft


def _shadow_part(version: LoadedVersion, records: Sequence[Record]) -> Part | None:
    try:
        return Part(version, range(len(records)), version.encoder.rows(records, str, []))
    except InputError:
        readable = {}
    for at, record in enumerate(records):
        try:
            readable[at] = version.encoder.rows([record], str, [])[0]
        except InputError:
            continue
    return Part(version, list(readable), list(readable.values())) if readable else None


def score_drafts(drafts: Iterable[Draft]) -> None:
    """Score with one call a version, however many requests there are.

    If that call fails, each request is scored alone, so that a failure is its own.
    """
    served, shadows = defaultdict(list), defaultdict(list)
    for draft in drafts:
        for part in draft.served:
            served[part.version].append((part, draft))
        if draft.shadow:
            shadows[draft.shadow.version].append(draft.shadow)
    for pairs in served.values():
        if _score_parts([part for part, _ in pairs]):
            for part, draft in pairs:
                if error := _score_parts([part]):
                    draft.failure = _located(error, part, draft)
    for version, parts in shadows.items():
        try:
            if _score_parts(parts) and len(parts) > 1:
                for part in parts:
                    _score_parts([part])
        except Exception as error:
            logger.error("shadow version %d failed with %s", version.number, type(error).__name__)


def _score_parts(parts: Sequence[Part]) -> GraphError | None:
    scorer = parts[0].version.scorer
    try:
        scored = scorer.score_rows([row for part in parts for row in part.rows])
    except GraphError as error:
        return error
    scores, decisions, end = scored.tolist(), scorer.task.decide(scored).tolist(), 0
    for part in parts:
        start, end = end, end + len(part.rows)
        part.scores, part.decisions = scores[start:end], decisions[start:end]
    return None


def _located(error: GraphError, part: Part, draft: Draft) -> GraphError:
    """The error with a record that causes it, which is found by halving."""
    version = part.version
    while (half := len(part.rows) // 2) > 0:
        halves = (Part(version, part.positions[s], part.rows[s]) for s in np.s_[:half, half:])
        if not (failed := next(((e, h) for h in halves if (e := _score_parts([h]))), None)):
            break
        error, part = failed
    what = draft.place(part.positions[0]) if len(part.rows) == 1 else "these records together"
    name = show(draft.route.model.name)
    return GraphError(f"version {version.number} of {name} cannot score {what}: {error}")
