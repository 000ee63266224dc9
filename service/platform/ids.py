"""Ids that sort by time, which keeps inserts at the end of their index."""

import random
import struct

from service.platform import clock

# Seeded by the system. Ids are no secrets, and a system call for each would slow predictions.
_random = random.Random()


def new_ids(count: int) -> list[str]:
    """`count` rising ids of 32 hex digits."""
    prefix = f"{clock.now():014x}{_random.getrandbits(8):02x}"
    # One bit short of 16 digits, which gives the count room to rise.
    first = _random.getrandbits(63)
    digits = struct.pack(f">{count}Q", *range(first, first + count)).hex(" ", 8)
    return [prefix + own for own in digits.split()]


def new_id() -> str:
    return new_ids(1)[0]
