"""One request's records on their way to the log: checked, then scored, then written as rows."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

import orjson

from fagtb.errors import InputError
from fagtb.model.encoder import Row
from fagtb.parsing.columns import Place
from service.log.codes import NONE
from service.log.fields import Placement
from service.log.rows import LogRow
from service.platform import clock
from service.predictions.catalog import Route
from service.predictions.loaded import LoadedVersion
from service.web.bodies import Record

logger = logging.getLogger(__name__)

T = TypeVar("T")
Answer = dict[str, Any]
_NO_SHADOW = (None, None, None)
_NO_SHADOWS = (repeat(None),) * 3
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
    callers_ids: Sequence[str] = ()
    claim: Claim | None = None

    @property
    def shadow_failures(self) -> int:
        scored = len(self.shadow.scores) if self.shadow else 0
        return len(self.ids) - scored if self.route.has_shadow else 0

    def log_rows(self, log_features: bool) -> Sequence[LogRow]:
        now = clock.now()
        return self._in_order([self._rows_of(part, now, log_features) for part in self.served])

    def _rows_of(self, part: Part, now: int, log_features: bool) -> list[LogRow]:
        """Zipped from columns, since a loop over the records would take several times as long."""
        features, shadow = list(map(orjson.dumps, part.rows)), self.shadow
        shadows: Iterable[Iterable[Any]] = _NO_SHADOWS
        if shadow and shadow.scores:
            scored = zip(repeat(shadow.version.number), shadow.scores, shadow.decisions)
            by_position = dict(zip(shadow.positions, scored, strict=True))
            shadows = zip(*(by_position.get(at, _NO_SHADOW) for at in part.positions), strict=True)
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
            *shadows,
        )
        return list(map(_log_row, fields))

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
    return Draft(route, ids, served, shadow, Placement(route.cohorts, records, place))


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
    """Score with one call a version, however many requests there are."""
    served, shadows = defaultdict(list), defaultdict(list)
    for draft in drafts:
        for part in draft.served:
            served[part.version].append(part)
        if draft.shadow:
            shadows[draft.shadow.version].append(draft.shadow)
    for version, parts in served.items():
        _score_parts(version, parts)
    for version, parts in shadows.items():
        try:
            _score_parts(version, parts)
        except Exception as error:
            logger.error("shadow version %d failed with %s", version.number, type(error).__name__)


def _score_parts(version: LoadedVersion, parts: Sequence[Part]) -> None:
    scored = version.scorer.score_rows([row for part in parts for row in part.rows])
    scores, decisions, end = scored.tolist(), version.scorer.task.decide(scored).tolist(), 0
    for part in parts:
        start, end = end, end + len(part.rows)
        part.scores, part.decisions = scores[start:end], decisions[start:end]
