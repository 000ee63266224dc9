"""Which addresses may be sent webhooks: only those that the operator lists."""

import re
from typing import NamedTuple

from fagtb.errors import InputError, show
from service.platform.settings import Settings

# Deliberately narrower than any URL parser, so that no parser can read an address another way:
# no user name, fragment, backslash, space or character beyond ASCII.
_URL = re.compile(
    r"(?:(?P<scheme>(?i:https?))://)?"
    r"(?P<host>[A-Za-z0-9_][A-Za-z0-9._-]*|\[[0-9A-Fa-f:]+\])"
    r"(?::(?P<port>[0-9]{1,5}))?"
    r"(?P<path>/[A-Za-z0-9._~!$&'()*+,=:@%/-]*)?"
    r"(?P<query>\?[A-Za-z0-9._~!$&'()*+,;=:@%/?-]*)?",
    re.ASCII,
)
# What a receiver might resolve to a place outside the allowed path.
_LEAVES_PATH = re.compile(r"/\.\.?(/|$)|%(2e|2f|5c|25|00|3b)", re.IGNORECASE)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SETTING = "FAGTB_WEBHOOK_ALLOWLIST"


class _Address(NamedTuple):
    scheme: str | None
    host: str
    port: int | None
    path: str

    def allows(self, other: "_Address") -> bool:
        default_port = _DEFAULT_PORTS[str(other.scheme)]
        return (
            self.scheme in (None, other.scheme)
            and self.host == other.host
            and (self.port or default_port) == (other.port or default_port)
            and f"{other.path}/".startswith(self.path.rstrip("/") + "/")
        )


def allowlist(settings: Settings) -> list[str]:
    return settings.webhook_allowlist.replace(",", " ").split()


def check_webhook(url: str, settings: Settings) -> None:
    """Raises InputError unless the allow-list covers `url`. It makes no connection or look-up."""
    address = _read(url)
    if address is None or address.scheme is None:
        raise InputError(
            "webhook: expected a plain http or https URL, with no user name, fragment or dot "
            f"segment, got {show(url)}"
        )
    entries = allowlist(settings)
    if not entries:
        raise InputError(f"webhook: no address is allowed until the operator sets {_SETTING}")
    allowed = [None if "?" in entry else _read(entry) for entry in entries]
    if not any(entry and entry.allows(address) for entry in allowed):
        unread = ", some of whose entries are not a host or a URL" if None in allowed else ""
        raise InputError(f"webhook: {show(url)} is not allowed by {_SETTING}{unread}")


def _read(text: str) -> _Address | None:
    parts = _URL.fullmatch(text)
    if parts is None or _LEAVES_PATH.search(parts["path"] or ""):
        return None
    port = int(parts["port"]) if parts["port"] else None
    if port is not None and not 0 < port < 65536:
        return None
    scheme = parts["scheme"].lower() if parts["scheme"] else None
    return _Address(scheme, parts["host"].lower(), port, parts["path"] or "")
