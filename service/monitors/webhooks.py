"""Sending alerts to webhooks and channels, side by side, and trying again when that fails."""

import asyncio
import logging
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx
import orjson
from sqlalchemy import Connection, func, select, update

from fagtb import __version__
from fagtb.errors import InputError
from service.monitors.addresses import check_webhook
from service.monitors.alerts import GONE, cancel_deliveries
from service.monitors.channels import notify
from service.monitors.signatures import sign
from service.monitors.tables import deliveries, monitors
from service.platform import clock
from service.platform.context import Platform
from service.platform.settings import Settings

logger = logging.getLogger(__name__)

# Seconds after each failure: ten attempts in about a day.
RETRY_DELAYS = (1, 5, 30, 120, 600, 1800, 7200, 18_000, 57_600)

# A slow receiver fills only its own places.
_AT_ONCE, _AT_ONCE_A_HOST, _AT_ONCE_AN_ADDRESS = 256, 32, 4
_CHANNEL_THREADS = ThreadPoolExecutor(_AT_ONCE, "channel")
_POLL_SECONDS = 0.5
# How long after its time-out an attempt is taken to have died with its worker.
_GRACE_SECONDS = 120
_OVERLOADED = (429, 502, 504)
_DEFAULT_THROTTLE_SECONDS, _LONGEST_THROTTLE_SECONDS = 30, 86_400


class _Attempt(NamedTuple):
    """What went wrong, if anything, and for how many seconds the receiver is to be left alone."""

    error: str | None = None
    throttle: float = 0
    is_gone: bool = False


def send_due_webhooks(platform: Platform) -> None:
    """Returns when nothing is due or on its way. Several workers may run it at once."""
    if claimed := _claim_due(platform, ()):
        asyncio.run(_send_until_idle(platform, claimed))


async def _send_until_idle(platform: Platform, claimed: Sequence[tuple[Any, str]]) -> None:
    under_way: dict[asyncio.Task[_Attempt], Any] = {}
    # A bare transport has no proxies, redirects or cookies, and does not log the URL.
    async with httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=None)) as transport:
        while claimed or under_way:
            for delivery, body in claimed:
                sending = _send(transport, delivery, body, platform.settings)
                under_way[asyncio.create_task(sending)] = delivery
            done, _ = await asyncio.wait(
                under_way, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            # In a thread, so that a wait for the database uses up no receiver's time.
            if ended := [(under_way.pop(task), task.result()) for task in done]:
                await asyncio.to_thread(_record_all, platform, ended)
            claimed = await asyncio.to_thread(_claim_due, platform, list(under_way.values()))


def _claim_due(platform: Platform, under_way: Collection[Any]) -> list[tuple[Any, str]]:
    """The deliveries that this worker is to attempt now, each with its body."""
    with platform.database.read() as connection:
        due = _with_room(_due(connection), under_way)
    if not due:
        return []
    bodies = platform.database.transact(
        lambda connection: [_claim(connection, each, platform.settings) for each in due]
    )
    return [(each, body) for each, body in zip(due, bodies, strict=True) if body is not None]


def _due(connection: Connection) -> Sequence[Any]:
    """Only each monitor's oldest for each receiver, so that "resolved" never overtakes "firing"."""
    columns, now = deliveries.c, clock.now()
    oldest = select(func.min(columns.id)).where(columns.status == "pending")
    query = (
        select(*(column for column in columns if column is not columns.body))
        .add_columns(monitors.c.webhook, monitors.c.webhook_secret)
        .join(monitors, monitors.c.id == columns.monitor_id)
        .where(columns.id.in_(oldest.group_by(columns.monitor_id, columns.channel).correlate(None)))
    )
    pending = connection.execute(query.order_by(columns.id)).all()
    throttled = {each.webhook for each in pending if (each.throttled_until or 0) > now}
    due = (each for each in pending if each.next_attempt_at <= now)
    return [each for each in due if each.channel or each.webhook not in throttled]


def _with_room(due: Sequence[Any], under_way: Collection[Any]) -> list[Any]:
    def places(delivery: Any) -> dict[str, int]:
        if delivery.channel:
            return {"": _AT_ONCE, f"channel {delivery.channel}": _AT_ONCE_AN_ADDRESS}
        host = urlsplit(delivery.webhook).netloc.lower()
        return {"": _AT_ONCE, host: _AT_ONCE_A_HOST, delivery.webhook: _AT_ONCE_AN_ADDRESS}

    taken, chosen = Counter(place for each in under_way for place in places(each)), []
    for delivery in due:
        needed = places(delivery)
        if all(taken[place] < most for place, most in needed.items()):
            taken.update(needed.keys())
            chosen.append(delivery)
    return chosen


def _claim(connection: Connection, delivery: Any, settings: Settings) -> str | None:
    """Of the workers that saw it due, one alone finds it unchanged, and gets its body."""
    lease = round((settings.webhook_wait_seconds + _GRACE_SECONDS) * clock.SECOND)
    claim = _if_pending(delivery.id, delivery.attempts).values(
        attempts=delivery.attempts + 1, next_attempt_at=clock.now() + lease, throttled_until=None
    )
    body: str | None = connection.scalar(claim.returning(deliveries.c.body))
    return body


def _record_all(platform: Platform, ended: Sequence[tuple[Any, _Attempt]]) -> None:
    def record(connection: Connection) -> None:
        for delivery, attempt in ended:
            _record(connection, delivery, attempt)

    platform.database.transact(record)


def _record(connection: Connection, delivery: Any, attempt: _Attempt) -> None:
    now = clock.now()
    if attempt.is_gone:
        unchanged = update(monitors).filter_by(id=delivery.monitor_id, webhook=delivery.webhook)
        disabled = unchanged.values(webhook_gone_at=now, revision=monitors.c.revision + 1)
        if connection.execute(disabled).rowcount:
            cancel_deliveries(connection, delivery.monitor_id, GONE)
            logger.warning("the webhook of monitor %s answered 410", delivery.monitor_id)
    values: dict[str, Any] = {"status": "delivered", "next_attempt_at": None}
    values["last_error"] = attempt.error
    if attempt.error and delivery.attempts < len(RETRY_DELAYS):
        delay = max(RETRY_DELAYS[delivery.attempts], attempt.throttle)
        values |= {"status": "pending", "next_attempt_at": now + round(delay * clock.SECOND)}
        if attempt.throttle:
            values["throttled_until"] = now + round(attempt.throttle * clock.SECOND)
    elif attempt.error:
        values["status"] = "failed"
        logger.warning("gave up on a delivery of alert %s", delivery.alert_id)
    connection.execute(_if_pending(delivery.id, delivery.attempts + 1).values(values))


def _if_pending(delivery_id: str, attempts: int) -> Any:
    return update(deliveries).filter_by(id=delivery_id, status="pending", attempts=attempts)


async def _send(
    transport: httpx.AsyncHTTPTransport, delivery: Any, body: str, settings: Settings
) -> _Attempt:
    try:
        async with asyncio.timeout(settings.webhook_wait_seconds):
            if not delivery.channel:
                return await _post(transport, delivery, body, settings)
            alert = orjson.loads(body)["data"]
            sending = _CHANNEL_THREADS.submit(notify, delivery.channel, alert, settings)
            return _Attempt(await asyncio.wrap_future(sending))
    except InputError as refusal:
        return _Attempt(str(refusal))
    except TimeoutError:
        return _Attempt(f"no answer within {settings.webhook_wait_seconds:g} seconds")
    except Exception as error:
        # Whatever it is, it must not cost the other attempts that are on their way.
        return _Attempt(f"the request failed with {type(error).__name__}")


async def _post(
    transport: httpx.AsyncHTTPTransport, delivery: Any, body: str, settings: Settings
) -> _Attempt:
    """The status is taken as Standard Webhooks advises. The answer's body is never read."""
    check_webhook(delivery.webhook, settings)
    request = httpx.Request(
        "POST",
        delivery.webhook,
        content=body,
        headers=_headers(delivery, body),
        extensions={"timeout": {"connect": settings.webhook_timeout_seconds}},
    )
    answer = await transport.handle_async_request(request)
    await answer.aclose()
    if answer.is_success:
        return _Attempt()
    status = answer.status_code
    return _Attempt(f"the receiver answered {status}", _throttle(answer), is_gone=status == 410)


def _throttle(answer: httpx.Response) -> float:
    """`Retry-After` holds seconds or a date."""
    asked = answer.headers.get("retry-after", "")
    seconds: float = _DEFAULT_THROTTLE_SECONDS if answer.status_code in _OVERLOADED else 0
    with suppress(ValueError, OverflowError):
        if asked.isdigit():
            seconds = float(asked)
        else:
            seconds = (clock.to_micros(parsedate_to_datetime(asked)) - clock.now()) / clock.SECOND
    return min(max(seconds, 0), _LONGEST_THROTTLE_SECONDS)


def _headers(delivery: Any, body: str) -> dict[str, str]:
    sent_at = str(clock.now() // clock.SECOND)
    return {
        "content-type": "application/json",
        "user-agent": f"fagtb/{__version__}",
        "webhook-id": delivery.id,
        "webhook-timestamp": sent_at,
        "webhook-signature": sign(delivery.webhook_secret, f"{delivery.id}.{sent_at}.{body}"),
    }
