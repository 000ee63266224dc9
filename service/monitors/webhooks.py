"""Sending alerts, and trying again when that fails."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

import httpx
from sqlalchemy import Connection, func, select, update

from fagtb import __version__
from fagtb.errors import InputError
from service.monitors.addresses import check_webhook
from service.monitors.signatures import sign
from service.monitors.tables import deliveries, monitors
from service.platform import clock
from service.platform.context import Platform
from service.platform.settings import Settings

logger = logging.getLogger(__name__)

# Seconds after each failure: ten attempts in about a day.
RETRY_DELAYS = (1, 5, 30, 120, 600, 1800, 7200, 18_000, 57_600)

_AT_ONCE = 32
# How long after its time-out an attempt is taken to have died with its worker.
_GRACE_SECONDS = 120


def send_due_webhooks(platform: Platform) -> bool:
    """One attempt at each delivery that is due, side by side. Says whether there were any."""
    with platform.database.read() as connection:
        due = _due(connection)
    if not due:
        return False
    with platform.database.write() as connection:
        claimed = [each for each in due if _claim(connection, each, platform.settings)]
    errors = asyncio.run(_send_all(claimed, platform.settings))
    with platform.database.write() as connection:
        for delivery, error in zip(claimed, errors, strict=True):
            _record(connection, delivery, error)
    return bool(claimed)


def _due(connection: Connection) -> Sequence[Any]:
    """Only each monitor's oldest, so that "resolved" never overtakes "firing"."""
    columns = deliveries.c
    oldest = select(func.min(columns.id)).where(columns.status == "pending")
    query = (
        select(deliveries, monitors.c.webhook, monitors.c.webhook_secret)
        .join(monitors, monitors.c.id == columns.monitor_id)
        .where(columns.id.in_(oldest.group_by(columns.monitor_id).correlate(None)))
        .where(columns.next_attempt_at <= clock.now())
    )
    return connection.execute(query.order_by(columns.id).limit(_AT_ONCE)).all()


def _claim(connection: Connection, delivery: Any, settings: Settings) -> bool:
    """Of the workers that saw it due, one alone finds it unchanged."""
    lease = round((settings.webhook_timeout_seconds + _GRACE_SECONDS) * clock.SECOND)
    claim = _if_pending(delivery.id, delivery.attempts).values(
        attempts=delivery.attempts + 1, next_attempt_at=clock.now() + lease
    )
    return connection.execute(claim).rowcount == 1


def _record(connection: Connection, delivery: Any, error: str | None) -> None:
    status, retry_at = "delivered", None
    if error and delivery.attempts < len(RETRY_DELAYS):
        status, retry_at = "pending", clock.now() + RETRY_DELAYS[delivery.attempts] * clock.SECOND
    elif error:
        status = "failed"
        logger.warning("gave up on a webhook of alert %s", delivery.alert_id)
    outcome = {"status": status, "next_attempt_at": retry_at, "last_error": error}
    connection.execute(_if_pending(delivery.id, delivery.attempts + 1).values(outcome))


def _if_pending(delivery_id: str, attempts: int) -> Any:
    return update(deliveries).filter_by(id=delivery_id, status="pending", attempts=attempts)


async def _send_all(claimed: Sequence[Any], settings: Settings) -> list[str | None]:
    # A bare transport has no proxies, redirects or cookies, and does not log the URL.
    async with httpx.AsyncHTTPTransport() as transport:
        return await asyncio.gather(*(_send(transport, each, settings) for each in claimed))


async def _send(
    transport: httpx.AsyncHTTPTransport, delivery: Any, settings: Settings
) -> str | None:
    """What went wrong, if anything. The answer's body is never read."""
    try:
        check_webhook(delivery.webhook, settings)
        request = httpx.Request(
            "POST", delivery.webhook, content=delivery.body, headers=_headers(delivery)
        )
        async with asyncio.timeout(settings.webhook_timeout_seconds):
            answer = await transport.handle_async_request(request)
            await answer.aclose()
    except InputError as refusal:
        return str(refusal)
    except TimeoutError:
        return f"no answer within {settings.webhook_timeout_seconds:g} seconds"
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        return f"the request failed with {type(error).__name__}"
    return None if answer.is_success else f"the receiver answered {answer.status_code}"


def _headers(delivery: Any) -> dict[str, str]:
    sent_at = str(clock.now() // clock.SECOND)
    return {
        "content-type": "application/json",
        "user-agent": f"fagtb/{__version__}",
        "webhook-id": delivery.id,
        "webhook-timestamp": sent_at,
        "webhook-signature": sign(
            delivery.webhook_secret, f"{delivery.id}.{sent_at}.{delivery.body}"
        ),
    }
