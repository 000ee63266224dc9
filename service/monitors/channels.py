"""Alerts for people, through Apprise. A channel's address holds a secret, so it is never shown."""

import logging
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from fagtb.errors import InputError, show, show_all
from service.platform.settings import Settings

if TYPE_CHECKING:
    from apprise import Apprise

_SETTING = "FAGTB_CHANNELS"
_ENTRY = re.compile(r"([A-Za-z0-9][\w.-]{0,63})=([\w+-]+://.+)", re.ASCII)
# How Apprise's plugins report an HTTP status. The rest of their message may quote the address.
_STATUS = re.compile(r"\berror=(\d{3})\b")
_HEADLINES = {"breach": "Fairness breach", "fault": "A monitor cannot work"}
_NOTIFY_TYPES = {"breach": "failure", "fault": "warning"}


def channel_names(settings: Settings) -> list[str]:
    return list(_addresses(settings))


def check_channel_names(names: Collection[str], settings: Settings) -> None:
    known = channel_names(settings)
    if unknown := [name for name in names if name not in known]:
        listed = f"expected one of {show_all(known, 32)}" if known else "it has none"
        given = "an address, in place of a name," if "://" in unknown[0] else show(unknown[0])
        raise InputError(f"channels: {given} is not in {_SETTING}; {listed}")


def check_channels(settings: Settings) -> None:
    """For a worker's start. It makes no connection."""
    for name in _addresses(settings):
        _open(name, settings)


def notify(name: str, alert: dict[str, Any], settings: Settings) -> str | None:
    """Send a webhook's `data` as a message. Says what went wrong, if anything."""
    is_over = alert["state"] != "firing"
    title = f"{_HEADLINES[alert['kind']]}: {alert['model']}"
    if is_over:
        title = f"{'Resolved' if alert.get('ending') == 'recovered' else 'Closed'}: {title}"
    link = alert["link"] if settings.public_url else None
    causes = (f"Likely cause: {cause['summary']}" for cause in alert.get("causes", ()))
    lines = alert["monitor_name"], alert["resolution"], alert["summary"], *causes, link
    # Apprise escapes a plain-text body for each service's markup, but not every title.
    with _open(name, settings, alert["id"]).notify(
        # A line break in a group's name must not pass for a line of ours.
        "\n".join(" ".join(line.split()) for line in lines if line),
        title,
        notify_type="success" if is_over else _NOTIFY_TYPES[alert["kind"]],
        body_format="text",
    ) as result:
        if result:
            return None
        status = _STATUS.search(" ".join(entry.message for entry in result.logs()))
    return f"the channel answered {status[1]}" if status else "the channel did not take the message"


def _addresses(settings: Settings) -> dict[str, str]:
    addresses: dict[str, str] = {}
    entries = settings.channels.get_secret_value().split() if settings.channels else []
    for number, entry in enumerate(entries, 1):
        parts = _ENTRY.fullmatch(entry)
        if parts is None or parts[1] in addresses:
            raise InputError(f"{_SETTING}: entry {number} must be name=URL, with a name of its own")
        addresses[parts[1]] = parts[2]
    return addresses


def _open(name: str, settings: Settings, alert_id: str = "") -> "Apprise":
    # Its plugins take a second to load, and most processes never need them.
    from apprise import Apprise, AppriseAsset

    # Both log addresses, Apprise at every level.
    logging.getLogger("apprise").propagate = False
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    check_channel_names([name], settings)
    address, _, options = _addresses(settings)[name].partition("?")
    defaults = f"rto={settings.webhook_wait_seconds}"
    if address.lower().startswith("pagerduty:"):
        # Or the end of an alert would open a second incident instead of closing the first.
        defaults += f"&action=map&dedup={alert_id}"
        # PagerDuty refuses a long message, and nobody would be paged.
        defaults += "&overflow=truncate"
    asset = AppriseAsset(
        app_id="fagtb",
        app_desc="fagtb",
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
        # Either would move the call to a small pool of threads, which a slow channel could fill.
        async_mode=False,
        service_timeout=0,
    )
    service = Apprise.instantiate(f"{address}?{defaults}&{options}", asset)
    if service is None:
        raise InputError(f"{_SETTING}: Apprise cannot use the URL of {show(name)}")
    return Apprise(service, asset)
