"""Ids that sort by time, which keeps inserts at the end of their index."""

import random

from service.platform import clock

# Seeded by the system. Ids are no secrets, and a system call for each would slow predictions.
_random = random.Random()


def new_ids(count: int) -> list[str]:
    """`count` rising ids of 32 hex digits."""
    first = clock.now() << 72 | _random.getrandbits(72)
    return [number.to_bytes(16).hex() for number in range(first, first + count)]


def new_id() -> str:
    return new_ids(1)[0]
