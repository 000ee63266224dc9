"""Ids that sort by time, which keeps inserts at the end of their index."""

import random

from service.platform import clock

# Seeded by the system. Ids are no secrets, and a system call for each would slow predictions.
_random = random.Random()


def new_ids(count: int) -> list[str]:
    """`count` rising ids of 32 hex digits."""
    prefix = f"{clock.now():014x}"
    # One bit short of 18 digits, which gives the count room to rise.
    first = _random.getrandbits(71)
    return [f"{prefix}{number:018x}" for number in range(first, first + count)]


def new_id() -> str:
    return new_ids(1)[0]
