"""Ids that sort by time, which keeps inserts at the end of their index."""

import os

from service.platform import clock

_RANDOM_DIGITS = 18


def new_ids(count: int) -> list[str]:
    """`count` rising ids of 32 hex digits."""
    prefix = f"{clock.now():014x}"
    # Leaving the top bit clear gives the count room to rise.
    first = int.from_bytes(os.urandom(_RANDOM_DIGITS // 2)) >> 1
    return [f"{prefix}{number:018x}" for number in range(first, first + count)]


def new_id() -> str:
    return new_ids(1)[0]
